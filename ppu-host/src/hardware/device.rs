//! One context on a real Cell.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use spe_abi::calls::{CallClass, Outcome};
use spe_abi::load;
use spe_abi::stop::StopCode;
use spe_isa::{LsAddr, Quad};

use super::calls::CallServer;
use super::interruption::Interruption;
use super::memory::{Images, LowMemory};
use super::native::{Gang, NativeContext, Ports, Spu};
use super::outcome::{self, Return};
use super::{breakpoint, watch};
use crate::backend::{
    self, Device, Direction, Guard, Memory, OutboundMailbox, Register, RunThread, Settings, Start,
    StopHandler,
};
use crate::pinning::{SpeClaim, SpePool};
use crate::{Ea, Error, FaultKind, LOCAL_STORE_SIZE, Program, Result, Signal, Stop, lock};

/// The bytes in the block of a system call: its number and six arguments.
const SYSTEM_CALL_BLOCK: u32 = 56;

/// What the contexts of one machine share.
pub(super) struct Shared {
    pub(super) spes: Arc<SpePool>,
    pub(super) images: Images,
    pub(super) calls: CallServer,
}

/// The fields are dropped in order, so the context is closed before anything that it uses is released.
pub(super) struct HardwareSpe {
    id: u32,
    ports: Arc<dyn Ports>,
    spu: Arc<dyn Spu>,
    interruption: Interruption,
    /// Locked for the whole of a run.
    progress: Mutex<Progress>,
    shared: Arc<Shared>,
    claim: SpeClaim,
    _gang: Option<Gang>,
}

/// The loaded program, and how far it has got.
#[derive(Default)]
struct Progress {
    entry: u32,
    /// Where the SPU goes on. Bit 0 says whether its interrupts are enabled.
    next_pc: u32,
    /// The file, from which the program fetches its overlays and `__ea` variables.
    _image: Option<Arc<LowMemory>>,
}

impl Progress {
    fn step(&mut self, words: i32) {
        self.next_pc = self.next_pc.wrapping_add_signed(4 * words) % LOCAL_STORE_SIZE;
    }

    /// The address of the word that lies `words` after the next instruction.
    fn address(&self, words: i32) -> LsAddr {
        LsAddr((self.next_pc.wrapping_add_signed(4 * words) % LOCAL_STORE_SIZE) & !3)
    }
}

fn output_lost(cause: io::Error) -> Error {
    Error::system("deliver the program's output")(cause)
}

impl HardwareSpe {
    pub(super) fn new(
        id: u32,
        NativeContext { ports, spu }: NativeContext,
        shared: Arc<Shared>,
        settings: &Settings<'_>,
    ) -> Result<HardwareSpe> {
        Ok(HardwareSpe {
            id,
            ports,
            spu,
            interruption: Interruption::new()?,
            progress: Mutex::default(),
            claim: SpeClaim::new(&shared.spes, settings),
            shared,
            _gang: settings.gang.clone(),
        })
    }

    pub(super) fn spu(&self) -> &dyn Spu {
        &*self.spu
    }

    fn word(&self, address: LsAddr) -> u32 {
        let mut word = [0; 4];
        self.read_ls(address.0, &mut word);
        u32::from_be_bytes(word)
    }

    /// Runs the SPU once. Returns `None` if the run has been cancelled.
    fn enter(&self, progress: &mut Progress) -> Option<Return> {
        if progress.next_pc == progress.entry {
            // libspe2 would take this for a start, and set the registers again.
            progress.next_pc = load::write_branch(self.ports.local_store(), progress.entry).0;
        }
        self.interruption.unless_requested(|| {
            let returned = breakpoint::catch(|| self.spu.run(&mut progress.next_pc));
            returned.unwrap_or(Return::Code(StopCode::Breakpoint))
        })
    }

    /// Whether the next instruction is the operand of a system call. Linux leaves it so if a signal interrupts
    /// the call, or if the operand is bad.
    fn is_in_system_call(&self, progress: &Progress) -> bool {
        // The instruction `stop code` is the number `code`. The operand of a finished call may be that too.
        let is_call =
            |words| self.word(progress.address(words)) == u32::from(CallClass::SystemCall.stop_code());
        is_call(-1) && !is_call(-2)
    }

    fn serve_call(&self, code: u16, progress: &mut Progress) -> Result<()> {
        let (local_store, is_cancelled) = (self.ports.local_store(), || self.interruption.is_requested());
        let outcome = self.shared.calls.serve(code, progress.address(0), local_store, &is_cancelled);
        // A call that did not happen is made again on resuming. One that did has an operand to step over.
        progress.step(if outcome == Outcome::Interrupted { -1 } else { 1 });
        if outcome == Outcome::BrokenPipe {
            Err(output_lost(io::ErrorKind::BrokenPipe.into()))
        } else {
            Ok(())
        }
    }

    fn flush_output(&self) -> Result<()> {
        self.shared.calls.flush(&|| self.interruption.is_requested()).map_err(output_lost)
    }

    /// Runs the SPU, and resumes it after each call and each stop that a callback handles.
    fn run_to_end(&self, progress: &mut Progress, handle_stop: StopHandler<'_>) -> Result<Stop> {
        while let Some(returned) = self.enter(progress) {
            let stopped_at = progress.address(0);
            let fault = |kind| outcome::fault(self.id, kind, stopped_at.0);
            match returned {
                Return::Fault(kind) => return Err(fault(kind)),
                Return::Interrupted | Return::Failed(_)
                    if self.is_in_system_call(progress)
                        && self.word(stopped_at) > LOCAL_STORE_SIZE - SYSTEM_CALL_BLOCK =>
                {
                    progress.step(1);
                    return Err(fault(FaultKind::UnservedCall));
                }
                Return::Failed(cause) => return Err(Error::system("run an SPE")(cause)),
                // If the signal came from `request_stop`, the next `enter` returns `None`.
                Return::Interrupted if self.is_in_system_call(progress) => progress.step(-1),
                Return::Interrupted => {}
                Return::Code(code) if CallClass::of(code.encode()).is_some() => {
                    self.serve_call(code.encode(), progress)?;
                }
                Return::Code(code) => {
                    let has_operand = matches!(code, StopCode::Call(_));
                    progress.step(has_operand.into());
                    self.flush_output()?;
                    match handle_stop(code.encode(), if has_operand { self.word(stopped_at) } else { 0 }) {
                        Some(served) => served?,
                        None => return backend::unhandled_stop(code).map_err(fault),
                    }
                }
            }
        }
        Ok(Stop::Cancelled)
    }
}

impl Device for HardwareSpe {
    fn id(&self) -> u32 {
        self.id
    }

    fn load(&self, program: &Program) -> Result<()> {
        let image = self.shared.images.get_or_copy(program);
        let image = image.map_err(Error::system("allocate memory for a program"))?;
        let mut progress = lock(&self.progress);
        self.spu.load(program, &image, self.ports.local_store()).map_err(Error::system("load a program"))?;
        let entry = program.image().entry();
        *progress = Progress { entry, next_pc: entry, _image: Some(image) };
        Ok(())
    }

    fn prepare(&self, start: Option<Start>, _: RunThread) -> Result<Guard> {
        self.claim.begin_run(self.id)?;
        if let Some(start) = start {
            let (local_store, ls_ea) = (self.ports.local_store(), spe_isa::Ea(self.ls_ea().get()));
            let start = match start {
                Start::Pointers { argp, envp } => load::Start::Argp { id: ls_ea.0, argp, envp },
                Start::Registers(registers) => load::Start::Registers(registers.map(Quad::from_bytes)),
            };
            let registers = load::start(local_store, ls_ea, start, |_| unreachable!("there is no `argv`"));
            let mut progress = lock(&self.progress);
            progress.next_pc =
                load::write_start_code(local_store, &registers.map_err(Error::program)?, progress.entry).0;
        }
        self.interruption.reset();
        Ok(Box::new(()))
    }

    fn run(&self, _: &mut Guard, handle_stop: StopHandler<'_>) -> Result<Stop> {
        let outcome = self.run_to_end(&mut lock(&self.progress), handle_stop);
        self.claim.end_run();
        let flushed = self.flush_output();
        outcome.and_then(|stop| flushed.map(|()| stop))
    }

    fn request_stop(&self) {
        self.interruption.request();
    }

    fn write_inbound(&self, word: u32) -> Result<bool> {
        self.ports.write_inbound(word).map_err(Error::system("write a mailbox"))
    }

    fn inbound_free(&self) -> Result<usize> {
        self.ports.inbound_free().map_err(Error::system("read a mailbox's status"))
    }

    fn read_outbound(&self, mailbox: OutboundMailbox) -> Result<Option<u32>> {
        self.ports.read_outbound(mailbox).map_err(Error::system("read a mailbox"))
    }

    fn signal(&self, signal: Signal, word: u32) -> Result<()> {
        self.ports.signal(signal, word).map_err(Error::system("write a signal"))
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.ports.local_store().read(address as usize, bytes);
    }

    fn write_ls(&self, address: u32, bytes: &[u8]) {
        self.ports.local_store().write(address as usize, bytes);
    }

    fn ls_ea(&self) -> Ea {
        self.ports.local_store().ea()
    }

    fn register_ea(&self, register: Register) -> Result<Ea> {
        self.ports.register_ea(register).map_err(Error::system("map an SPE's registers"))
    }

    /// Linux holds a proxy command until the context has an SPE, and serves its page faults only on a thread that
    /// is running the SPU. The SPU may stop at any moment, and a command cannot be withdrawn, so this copies.
    fn transfer(&self, direction: Direction, ls: u32, memory: &dyn Memory, part: Range<usize>) -> Result<()> {
        let mut bytes = vec![0; part.len()];
        if direction == Direction::Get {
            memory.read(part.start, &mut bytes);
            self.write_ls(ls, &bytes);
        } else {
            self.read_ls(ls, &mut bytes);
            memory.write(part.start, &bytes);
        }
        Ok(())
    }

    fn watch(self: Arc<Self>, changed: Arc<dyn Fn() -> bool + Send + Sync>) -> Result<Guard> {
        let wait = self.ports.clone().interrupt_waiter().map_err(Error::system("watch an SPE's mailbox"))?;
        Ok(Box::new(watch::spawn(self.id, wait, changed)?))
    }
}
