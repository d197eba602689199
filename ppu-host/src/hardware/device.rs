//! One libspe2 context.

use std::any::Any;
use std::ffi::c_void;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{io, ptr};

use libspe2_sys::{
    Libspe2, SPE_AFFINITY_MEMORY, SPE_CFG_SIGNOTIFY1_OR, SPE_CFG_SIGNOTIFY2_OR, SPE_CONTROL_AREA,
    SPE_DEFAULT_ENTRY, SPE_EVENTS_ENABLE, SPE_MAP_PS, SPE_MBOX_ANY_NONBLOCKING, SPE_NOSCHED,
    SPE_RUN_USER_REGS, SPE_SIG_NOTIFY_1_AREA, SPE_SIG_NOTIFY_2_AREA, SPE_SIG_NOTIFY_REG_1,
    SPE_SIG_NOTIFY_REG_2, SPE_TAG_ALL, spe_context_ptr_t, spe_program_handle_t, spe_sig_notify_1_area_t,
    spe_sig_notify_2_area_t, spe_spu_control_area_t, spe_stop_info_t,
};
use spe_abi::stop::StopCode;

use super::interruption::Interruption;
use super::memory::{self, Images, LowMemory};
use super::outcome::{self, Return};
use super::{HardwareBackend, HardwareGang, checked, last_error, watch};
use crate::backend::{
    self, Device, Direction, Guard, Memory, OutboundMailbox, Register, RunThread, Settings, Start,
    StopHandler,
};
use crate::{Ea, Error, LOCAL_STORE_SIZE, Program, Result, Signal, SignalMode, Stop, lock};

/// Proxy transfers are made one at a time, so one tag serves them all.
const PROXY_TAG: u32 = 0;

pub(super) struct HardwareSpe {
    pub(super) library: Arc<Libspe2>,
    pub(super) raw: spe_context_ptr_t,
    id: u32,
    images: Arc<Images>,
    local_store: *mut u8,
    interruption: Interruption,
    /// Whether a thread is in `spe_context_run`.
    is_in_run: AtomicBool,
    /// Locked for the whole of a run.
    run_arguments: Mutex<RunArguments>,
    _gang: Option<Arc<dyn Any + Send + Sync>>,
}

// SAFETY: libspe2 lets any thread use a context, and the lock on `run_arguments` keeps loads and runs apart.
unsafe impl Send for HardwareSpe {}
// SAFETY: as above.
unsafe impl Sync for HardwareSpe {}

/// What `spe_context_run` is given.
struct RunArguments {
    next_pc: u32,
    /// libspe2 sets the registers whenever it starts at the entry point, so a resumption passes them again.
    start: Start,
    /// The file, from which the program fetches its overlays and `__ea` variables.
    image: Option<Arc<LowMemory>>,
}

fn flags(settings: &Settings<'_>) -> u32 {
    let chosen = [
        // Without this, a fault would be a fatal signal to the process.
        (true, SPE_EVENTS_ENABLE),
        (settings.signal_modes[0] == SignalMode::Or, SPE_CFG_SIGNOTIFY1_OR),
        (settings.signal_modes[1] == SignalMode::Or, SPE_CFG_SIGNOTIFY2_OR),
        (settings.map_registers, SPE_MAP_PS),
        (settings.pinned, SPE_NOSCHED),
        (settings.near_memory, SPE_AFFINITY_MEMORY),
    ];
    chosen.into_iter().filter(|&(wanted, _)| wanted).fold(0, |flags, (_, flag)| flags | flag)
}

/// Explains the `errno` of a failed `spe_context_create`.
fn creation_error(settings: &Settings<'_>) -> Error {
    let cause = io::Error::last_os_error();
    Error::Unavailable(String::from(match cause.raw_os_error() {
        Some(libc::EPERM) => {
            "a pinned context needs CAP_SYS_NICE\n  help: run as root, or leave out `pinned`"
        }
        Some(libc::EINVAL | libc::ENOTSUP) if settings.has_affinity() => {
            "this machine does not know where its SPEs lie, as is so on a PS3\n  help: leave out `near` and `near_memory`"
        }
        _ => return Error::system("create a context")(cause),
    }))
}

/// Converts a value that libspe2 takes as a pointer.
fn pointer(value: u64) -> Result<*mut c_void> {
    let too_wide =
        |_| Error::Invalid(format!("the argument {value:#x} does not fit in this host's pointers"));
    usize::try_from(value).map(ptr::with_exposed_provenance_mut).map_err(too_wide)
}

impl HardwareSpe {
    pub(super) fn new(cell: &HardwareBackend, settings: &Settings<'_>) -> Result<HardwareSpe> {
        let library = cell.library.clone();
        let interruption = Interruption::new()?;
        let gang = settings.gang.as_ref().and_then(|gang| gang.downcast_ref::<HardwareGang>());
        let gang = gang.map_or(ptr::null_mut(), |gang| gang.raw);
        let neighbour =
            settings.neighbour.and_then(|device| (device as &dyn Any).downcast_ref::<HardwareSpe>());
        // SAFETY: the gang and the neighbour are null or alive.
        let raw = unsafe {
            if settings.has_affinity() {
                let neighbour = neighbour.map_or(ptr::null_mut(), |neighbour| neighbour.raw);
                library.spe_context_create_affinity(flags(settings), neighbour, gang)
            } else {
                library.spe_context_create(flags(settings), gang)
            }
        };
        if raw.is_null() {
            return Err(creation_error(settings));
        }
        let run_arguments = RunArguments {
            next_pc: SPE_DEFAULT_ENTRY,
            start: Start::Pointers { argp: 0, envp: 0 },
            image: None,
        };
        let spe = HardwareSpe {
            // SAFETY: the context is alive.
            local_store: unsafe { library.spe_ls_area_get(raw) }.cast(),
            library,
            raw,
            id: cell.next_id.fetch_add(1, Ordering::Relaxed),
            images: cell.images.clone(),
            interruption,
            is_in_run: false.into(),
            run_arguments: Mutex::new(run_arguments),
            _gang: settings.gang.clone(),
        };
        if spe.local_store.is_null() { Err(last_error("map local store")) } else { Ok(spe) }
    }

    fn ls_at(&self, address: u32, len: usize) -> *mut u8 {
        assert!(u64::from(address) + len as u64 <= LOCAL_STORE_SIZE.into(), "the caller checks ranges");
        self.local_store.wrapping_add(address as usize)
    }

    /// Calls `spe_context_run` once, and returns its outcome and the SPU's status word. Returns `None` if the
    /// run has been cancelled.
    fn enter(&self, RunArguments { next_pc, start, .. }: &mut RunArguments) -> Result<Option<(Return, i32)>> {
        let (flags, argp, envp) = match start {
            Start::Pointers { argp, envp } => (0, pointer(*argp)?, pointer(*envp)?),
            Start::Registers(registers) => {
                (SPE_RUN_USER_REGS, registers.as_mut_ptr().cast(), ptr::null_mut())
            }
        };
        Ok(self.interruption.unless_requested(|| {
            let mut info = spe_stop_info_t::default();
            self.is_in_run.store(true, Ordering::SeqCst);
            // SAFETY: the pointers outlive the call, and the caller of `Machine::hardware` guarantees the
            // program's behaviour.
            unsafe { self.library.spe_context_run(self.raw, next_pc, flags, argp, envp, &mut info) };
            let errno = io::Error::last_os_error();
            self.is_in_run.store(false, Ordering::SeqCst);
            (Return::of(&info, errno), info.spu_status)
        }))
    }

    /// Reads the operand word after a `stop 0x21nn`, and advances `next_pc` past it.
    fn take_operand(&self, next_pc: &mut u32) -> u32 {
        let mut word = [0; 4];
        self.read_ls((*next_pc % LOCAL_STORE_SIZE) & !3, &mut word);
        *next_pc = next_pc.wrapping_add(4) % LOCAL_STORE_SIZE;
        u32::from_be_bytes(word)
    }
}

impl Device for HardwareSpe {
    fn id(&self) -> u32 {
        self.id
    }

    fn load(&self, program: &Program) -> Result<()> {
        let image =
            self.images.get_or_copy(program).map_err(Error::system("allocate memory for a program"))?;
        let mut toe = vec![[image.ea().get(), 0]; program.toe_entries()];
        let mut handle = spe_program_handle_t {
            handle_size: size_of::<spe_program_handle_t>() as u32,
            elf_image: image.at(0, 0).cast(),
            toe_shadow: if toe.is_empty() { ptr::null_mut() } else { toe.as_mut_ptr().cast() },
        };
        let mut run_arguments = lock(&self.run_arguments);
        // SAFETY: `Program` has checked that its segments lie within the file and within local store.
        checked(unsafe { self.library.spe_program_load(self.raw, &mut handle) }, "load a program")?;
        run_arguments.image = Some(image);
        Ok(())
    }

    fn prepare(&self, start: Option<Start>, _: RunThread) -> Result<Guard> {
        if let Some(start) = start {
            let mut run_arguments = lock(&self.run_arguments);
            (run_arguments.start, run_arguments.next_pc) = (start, SPE_DEFAULT_ENTRY);
        }
        self.interruption.reset();
        Ok(Box::new(()))
    }

    fn run(&self, _: &mut Guard, handle_stop: StopHandler<'_>) -> Result<Stop> {
        let mut run_arguments = lock(&self.run_arguments);
        while let Some((returned, status)) = self.enter(&mut run_arguments)? {
            let stopped_at = run_arguments.next_pc;
            let fault = |kind| outcome::fault(self.id, kind, stopped_at, status);
            match returned {
                Return::Exit(status) => return Ok(Stop::Exit(status)),
                Return::Fault(kind) => return Err(fault(kind)),
                Return::Failed(error) => return Err(error),
                // If the signal came from `request_stop`, the next `enter` returns `None`.
                Return::Interrupted => {}
                Return::Code(code) => {
                    let operand = if matches!(code, StopCode::Call(_)) {
                        self.take_operand(&mut run_arguments.next_pc)
                    } else {
                        0
                    };
                    match handle_stop(code.encode(), operand) {
                        Some(served) => served?,
                        None => return backend::unhandled_stop(code).map_err(fault),
                    }
                }
            }
        }
        Ok(Stop::Cancelled)
    }

    fn request_stop(&self) {
        self.interruption.request();
    }

    fn write_inbound(&self, mut word: u32) -> Result<bool> {
        // SAFETY: the count is that of the one word.
        let written =
            unsafe { self.library.spe_in_mbox_write(self.raw, &mut word, 1, SPE_MBOX_ANY_NONBLOCKING) };
        Ok(checked(written, "write a mailbox")? == 1)
    }

    fn inbound_free(&self) -> Result<usize> {
        // SAFETY: the context is alive.
        checked(unsafe { self.library.spe_in_mbox_status(self.raw) }, "read a mailbox's status")
    }

    fn read_outbound(&self, mailbox: OutboundMailbox) -> Result<Option<u32>> {
        let mut word = 0;
        // SAFETY: the count is that of the one word.
        let read = unsafe {
            match mailbox {
                OutboundMailbox::Plain => self.library.spe_out_mbox_read(self.raw, &mut word, 1),
                OutboundMailbox::Interrupt => {
                    self.library.spe_out_intr_mbox_read(self.raw, &mut word, 1, SPE_MBOX_ANY_NONBLOCKING)
                }
            }
        };
        Ok((checked(read, "read a mailbox")? == 1).then_some(word))
    }

    fn signal(&self, signal: Signal, word: u32) -> Result<()> {
        let register = if signal == Signal::One { SPE_SIG_NOTIFY_REG_1 } else { SPE_SIG_NOTIFY_REG_2 };
        // SAFETY: the context is alive.
        checked(unsafe { self.library.spe_signal_write(self.raw, register, word) }, "write a signal")
            .map(drop)
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        // SAFETY: `ls_at` checks the range, and the context serialises the host threads' use of local store.
        unsafe { memory::copy(self.ls_at(address, bytes.len()), bytes.as_mut_ptr(), bytes.len()) }
    }

    fn write_ls(&self, address: u32, bytes: &[u8]) {
        // SAFETY: as in `read_ls`.
        unsafe { memory::copy(bytes.as_ptr(), self.ls_at(address, bytes.len()), bytes.len()) }
    }

    fn ls_ea(&self) -> Ea {
        Ea::new(self.local_store.addr() as u64)
    }

    fn register_ea(&self, register: Register) -> Result<Ea> {
        let (area, offset) = match register {
            Register::Inbound => (SPE_CONTROL_AREA, offset_of!(spe_spu_control_area_t, SPU_In_Mbox)),
            Register::Signal(Signal::One) => {
                (SPE_SIG_NOTIFY_1_AREA, offset_of!(spe_sig_notify_1_area_t, SPU_Sig_Notify_1))
            }
            Register::Signal(Signal::Two) => {
                (SPE_SIG_NOTIFY_2_AREA, offset_of!(spe_sig_notify_2_area_t, SPU_Sig_Notify_2))
            }
        };
        // SAFETY: the context is alive.
        match unsafe { self.library.spe_ps_area_get(self.raw, area) }.addr() {
            0 => Err(last_error("map an SPE's registers")),
            start => Ok(Ea::new((start + offset) as u64)),
        }
    }

    fn transfer(&self, direction: Direction, ls: u32, memory: &dyn Memory, part: Range<usize>) -> Result<()> {
        // The kernel delays a proxy command until the context is scheduled on an SPU, which a stopped one may
        // never be. So the bytes are copied directly.
        if !self.is_in_run.load(Ordering::SeqCst) {
            let mut bytes = vec![0; part.len()];
            if direction == Direction::Get {
                memory.read(part.start, &mut bytes);
                self.write_ls(ls, &bytes);
            } else {
                self.read_ls(ls, &mut bytes);
                memory.write(part.start, &bytes);
            }
            return Ok(());
        }
        let ea = pointer(memory.ea().get() + part.start as u64)?;
        let issue = if direction == Direction::Get { Libspe2::spe_mfcio_get } else { Libspe2::spe_mfcio_put };
        // SAFETY: the memory is borrowed until this returns, by when the transfer has finished.
        let issued = unsafe { issue(&self.library, self.raw, ls, ea, part.len() as u32, PROXY_TAG, 0, 0) };
        checked(issued, "do proxy DMA")?;
        loop {
            // SAFETY: the status is written to a temporary.
            let done = unsafe {
                self.library.spe_mfcio_tag_status_read(self.raw, 1 << PROXY_TAG, SPE_TAG_ALL, &mut 0)
            };
            if done == 0 || io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return checked(done, "wait for proxy DMA").map(drop);
            }
        }
    }

    fn watch(self: Arc<Self>, changed: Arc<dyn Fn() -> bool + Send + Sync>) -> Result<Guard> {
        Ok(Box::new(watch::spawn(self, changed)?))
    }
}

impl Drop for HardwareSpe {
    fn drop(&mut self) {
        // SAFETY: no run or event handler is using the context, since each holds a reference to `self`.
        unsafe { self.library.spe_context_destroy(self.raw) };
    }
}
