//! The boundary with compiled code: entering it, the helpers that it calls, and restoring state after a side
//! exit.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use memmap2::{MmapMut, MmapRaw};
use spe_isa::internal::fpscr::Rounding;
use spe_isa::{Cpu, Instruction, Op, Quad};

use super::entries::{EntryTable, Units};
use super::executable::Executable;
use super::exit_map::{ExitLocation, ExitMap};
use super::features::{has_avx512, is_supported};
use super::frame::{Frame, NO_UNIT, Routines, SLICE, SLOW_FLOATS, TABLES, TRACED_FUEL};
use super::routines::{self, NO_SIDE_EXIT, NOT_FAST};
use super::wide::narrowed;
use crate::cpu::interp;
use crate::cpu::jit::config::HostIsa;
use crate::cpu::local_store::LocalStore;
use crate::cpu::sharing::Access;
use crate::cpu::spu::{Bus, PC_MASK, Spu};
use crate::observe::trace::{BlockTable, BlockTrace, TraceEntry};

/// Every exception masked, and denormal operands read as zero.
const DOUBLE_MXCSR: u32 = 0x1FC0;
/// As for doubles, but truncating, and with denormal results flushed.
const SINGLE_MXCSR: u32 = DOUBLE_MXCSR | 0x6000 | 0x8000;

/// The MXCSR for doubles in a rounding mode of the FPSCR.
pub(super) fn double_mxcsr(rounding: Rounding) -> u32 {
    DOUBLE_MXCSR
        | match rounding {
            Rounding::Nearest => 0,
            Rounding::Down => 0x2000,
            Rounding::Up => 0x4000,
            Rounding::TowardZero => 0x6000,
        }
}

/// What a helper returns to make the code take its side exit.
const TAKE_EXIT: i64 = -1;

/// The assembled routines of `routines.rs`, which the whole process shares.
struct SharedRoutines {
    _code: Executable,
    enter: usize,
    routines: Routines,
}

fn shared_routines() -> Option<&'static SharedRoutines> {
    static ROUTINES: OnceLock<Option<SharedRoutines>> = OnceLock::new();
    let build = || {
        let isa = if has_avx512() { HostIsa::Avx512 } else { HostIsa::Avx2 };
        let (bytes, enter, routines) = routines::assemble(isa);
        let code = Executable::new(&bytes, 0).ok()?;
        Some(SharedRoutines {
            enter: code.address() + enter,
            routines: routines(code.address()),
            _code: code,
        })
    };
    ROUTINES.get_or_init(|| is_supported().then(build).flatten()).as_ref()
}

/// What [`helper`] works on during one run.
struct Context<'a> {
    spu: *mut Spu,
    frame: *mut Frame,
    ls: &'a LocalStore,
    bus: &'a mut dyn Bus,
    units: &'a mut dyn Units,
    writes_trace: bool,
    /// The value of `Spu::retired` at which all the fuel is used up.
    deadline: u64,
    access: Access,
    /// If a channel instruction completed just before the exit: the register that it writes, and the word
    /// read.
    completed: Option<(Option<usize>, u32)>,
    panic: Option<Box<dyn Any + Send>>,
}

/// The side exit that compiled code took.
pub(crate) struct SideExitTaken {
    pub(crate) unit: u32,
    pub(crate) index: usize,
    retired: u64,
    completed: Option<(Option<usize>, u32)>,
}

/// One SPE's frame, with its entry table, and the routine that enters compiled code.
pub(crate) struct Native {
    frame: MmapRaw,
    enter: usize,
}

impl Native {
    /// `None` if this host cannot run compiled code.
    pub(crate) fn new() -> Option<Native> {
        let shared_routines = shared_routines()?;
        let mut native = Native {
            frame: MmapMut::map_anon(size_of::<Frame>()).ok()?.into(),
            enter: shared_routines.enter,
        };
        let frame = native.frame_mut();
        frame.routines = shared_routines.routines;
        frame.helper = helper as *const () as usize;
        frame.fast_helper = fast_helper as *const () as usize;
        frame.sync_helper = sync_helper as *const () as usize;
        frame.activate_helper = activate_helper as *const () as usize;
        frame.single_mxcsr = SINGLE_MXCSR;
        frame.double_mxcsrs =
            [Rounding::Nearest, Rounding::TowardZero, Rounding::Up, Rounding::Down].map(double_mxcsr);
        for (rows, table) in frame.tables.iter_mut().zip(TABLES) {
            (0..).zip(rows).for_each(|(index, row)| *row = table.row(index));
        }
        Some(native)
    }

    fn frame(&self) -> &Frame {
        // SAFETY: the mapping is page-aligned, as large as a `Frame`, and began as zeros, which is a
        // valid one. Only `run` lets anything else write to it, and that takes `&mut self`.
        unsafe { &*self.frame.as_ptr().cast() }
    }

    fn frame_mut(&mut self) -> &mut Frame {
        // SAFETY: as in `frame`.
        unsafe { &mut *self.frame.as_mut_ptr().cast() }
    }

    /// Whether the entry table has host code for `pc`.
    #[inline]
    pub(crate) fn has_code(&self, pc: u32) -> bool {
        let frame = self.frame();
        ![0, frame.routines.activate].contains(&frame.entries[(pc & PC_MASK) as usize / 4])
    }

    pub(crate) fn entries(&mut self) -> EntryTable<'_> {
        self.frame_mut().entry_table()
    }

    /// Whether the last slice called the exact float routines more than [`SLOW_FLOATS`] times.
    pub(crate) fn had_slow_floats(&self) -> bool {
        self.frame().slow_floats > SLOW_FLOATS
    }

    /// If [`Self::had_slow_floats`] and the last such call was outside all loops, the unit that made it.
    pub(crate) fn slow_unit(&self) -> Option<u32> {
        Some(self.frame().slow_unit).filter(|&unit| unit != NO_UNIT && self.had_slow_floats())
    }

    /// Not zero for each quadword that `Op::IsCode` is to report.
    pub(crate) fn code_map(&mut self) -> &mut [u8] {
        &mut self.frame_mut().code_map
    }

    /// Sets the address below which `Op::GuardStore` exits.
    pub(crate) fn set_code_end(&mut self, address: u32) {
        self.frame_mut().code_end = address;
    }

    pub(crate) fn code_end(&self) -> u32 {
        self.frame().code_end
    }

    /// Runs from `spu.pc` until an exit, at the latest until the first fuel check after `fuel` instructions.
    /// After a side exit, `spu` is valid only once [`Self::restore`] has run.
    pub(crate) fn run(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        bus: &mut dyn Bus,
        fuel: u64,
        access: Access,
        units: &mut dyn Units,
    ) -> Option<SideExitTaken> {
        spu.pc &= PC_MASK;
        let instrumentation = bus.instrumentation();
        let fuel = fuel.min(if instrumentation.blocks { TRACED_FUEL as u64 } else { 1 << 62 }) as i64;
        let frame = self.frame_mut();
        if instrumentation.probes.is_some() {
            frame.probes = &raw const *ls.probes().state;
        }
        frame.trace_end = frame.trace.as_mut_ptr();
        (frame.fuel, frame.reserve) = (fuel % SLICE, fuel - fuel % SLICE);
        frame.deadline = spu.retired + fuel as u64;
        frame.slow_floats = 0;
        frame.double_mxcsr = double_mxcsr(spu.fpscr.rounding()[0]);
        (frame.exit_request, frame.code_written) = (bus.exit_request(), ls.code_written());
        let (deadline, frame) = (spu.retired + fuel as u64, self.frame.as_mut_ptr().cast::<Frame>());
        let mut context = Context {
            spu: &raw mut *spu,
            frame,
            ls,
            bus,
            units,
            writes_trace: instrumentation.blocks,
            deadline,
            access,
            completed: None,
            panic: None,
        };
        // SAFETY: `enter` is the routine of that name, whose signature this is, and the entries hold only
        // live code (see `set_code`). That code touches the frame, `spu`, the two flags, and local store and
        // the probes under a mask. The limit on its fuel keeps the trace within its array. All outlive
        // the call, and no reference to the first two is used during it. The code restores the MXCSR before
        // any Rust that computes floats runs again.
        let number = unsafe {
            let enter: extern "sysv64" fn(*mut Frame, *mut Spu, *mut u8) -> u64 =
                std::mem::transmute(self.enter);
            let spu = context.spu;
            (*frame).context = (&raw mut context).cast();
            enter(frame, spu, ls.as_ptr())
        };
        if let Some(panic) = context.panic {
            resume_unwind(panic);
        }
        let completed = context.completed;
        spu.retired = retired(self.frame(), deadline, 0);
        let retired = spu.retired;
        (number != NO_SIDE_EXIT).then_some(SideExitTaken {
            unit: (number >> 32) as u32,
            index: number as u32 as usize,
            retired,
            completed,
        })
    }

    /// Rebuilds the guest's state after a side exit. Returns whether the interpreter must run the next
    /// instruction.
    pub(crate) fn restore(
        &mut self,
        spu: &mut Spu,
        taken: &SideExitTaken,
        map: &ExitMap,
        constants: &[Quad],
    ) -> bool {
        let frame = self.frame_mut();
        // Read all values before writing any, since one register's old value may be another's new one.
        for (value, &(_, exit_location)) in frame.gathered.iter_mut().zip(&map.regs) {
            *value = match exit_location {
                ExitLocation::Xmm(reg) => frame.vectors[usize::from(reg)][0],
                ExitLocation::Slot(slot) => frame.spills[slot as usize],
                ExitLocation::Ymm(reg) => narrowed(frame.vectors[usize::from(reg)]),
                ExitLocation::WideSlot(slot) => {
                    narrowed([0, 1].map(|half| frame.spills[slot as usize + half]))
                }
                ExitLocation::Home(reg) => spu.regs[usize::from(reg)],
                ExitLocation::Constant(index) => constants[index as usize],
            };
        }
        map.regs
            .iter()
            .zip(&frame.gathered)
            .for_each(|(&(reg, _), &value)| spu.regs[usize::from(reg)] = value);
        map.restore_halved(&mut spu.regs);
        if let Some(block) = map.untraced {
            let count = frame.trace_len();
            frame.trace[count] = TraceEntry { block, value: 0 };
            frame.trace_end = frame.trace_end.wrapping_add(1);
        }
        let rewound = if map.rolls_back { frame.saved_fuel - frame.fuel } else { 0 };
        (spu.pc, spu.retired) =
            (map.pc, taken.retired.wrapping_add_signed(i64::from(map.uncounted) - rewound));
        if let Some((written, word)) = taken.completed {
            if let Some(reg) = written {
                spu.regs[reg] = Quad::from_preferred(word);
            }
            (spu.pc, spu.retired) = ((spu.pc + 4) & PC_MASK, spu.retired + 1);
        }
        taken.completed.is_none()
    }

    /// Gives the bus what is left of the trace after a run.
    pub(crate) fn deliver_trace(&mut self, spu: &Spu, bus: &mut dyn Bus, table: &dyn BlockTable) {
        let entries = self.frame_mut().take_trace();
        if !entries.is_empty() {
            bus.observe_blocks(spu, &BlockTrace { entries, table, ends_with_current: false });
        }
    }
}

impl Frame {
    fn entry_table(&mut self) -> EntryTable<'_> {
        EntryTable { entries: &mut self.entries, activate: self.routines.activate }
    }

    fn trace_len(&self) -> usize {
        (self.trace_end.addr() - self.trace.as_ptr().addr()) / size_of::<TraceEntry>()
    }

    fn take_trace(&mut self) -> &[TraceEntry] {
        let count = self.trace_len();
        self.trace_end = self.trace.as_mut_ptr();
        &self.trace[..count]
    }
}

fn retired(frame: &Frame, deadline: u64, uncounted: i32) -> u64 {
    deadline.wrapping_add_signed(i64::from(uncounted) - frame.fuel - frame.reserve)
}

impl Context<'_> {
    /// The context, its SPU and its frame.
    ///
    /// # Safety
    /// `context` is the frame's, and the compiled code that passed it waits until the results are dropped.
    unsafe fn open<'a>(context: *mut c_void) -> (&'a mut Context<'a>, &'a mut Spu, &'a mut Frame) {
        // SAFETY: `Native::run` stored this pointer and the two in it, and waits, using none of them, until
        // that code returns.
        unsafe {
            let context = &mut *context.cast::<Context<'_>>();
            let (spu, frame) = (&mut *context.spu, &mut *context.frame);
            (context, spu, frame)
        }
    }

    /// Runs `access`, and catches a panic, which cannot unwind through compiled code. `Native::run` resumes
    /// it.
    #[inline(always)]
    fn catch_panic<T>(&mut self, access: impl FnOnce(&mut dyn Bus, &dyn BlockTable) -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(|| access(self.bus, self.units)))
            .map_err(|panic| self.panic = Some(panic))
            .ok()
    }

    /// A helper's result once the channel instruction `word` has completed: the word `read`, unless the code
    /// must exit.
    #[inline(always)]
    fn finish_channel(&mut self, spu: &Spu, frame: &mut Frame, word: u32, read: u32) -> i64 {
        // SAFETY: `Native::run` took the flag from the bus, which it still borrows.
        let exit_is_requested = unsafe { &*frame.exit_request }.load(Ordering::Relaxed);
        if exit_is_requested
            || self.ls.code_written().load(Ordering::Relaxed) && !self.survives_writes(spu, frame)
        {
            return self.exit_after_channel(word, read);
        }
        read.into()
    }

    /// Suspends the units whose guest code has been written to, and returns whether the running one can go on.
    #[inline(never)]
    fn survives_writes(&mut self, spu: &Spu, frame: &mut Frame) -> bool {
        if self.access == Access::Exclusive && self.ls.sharing().is_shared() {
            return false;
        }
        let Some(suspended) = self.units.suspend_written(&mut frame.entry_table(), spu, self.ls) else {
            return false;
        };
        // A return into a suspended unit must go through the entry table instead. The oldest address, which is
        // in `enter`, does that already.
        let depth = ((frame.stack_base - frame.stack_top.addr()) / size_of::<usize>()).saturating_sub(2);
        // SAFETY: the routine that called this helper set `stack_top`. Only return addresses lie between it and
        // `stack_base`, and the code that will use them waits.
        let callers = unsafe { std::slice::from_raw_parts_mut(frame.stack_top.add(1), depth) };
        for address in callers.iter_mut().filter(|address| suspended.contains(address)) {
            *address = frame.routines.goto;
        }
        true
    }

    /// Records that the channel instruction `word` has completed, and makes the code take its side exit.
    #[inline(always)]
    fn exit_after_channel(&mut self, word: u32, read: u32) -> i64 {
        self.completed = Some((Instruction::decode(word, Cpu::Cell).and_then(Instruction::writes), read));
        TAKE_EXIT
    }
}

/// Runs `Op::Channel` and `Op::Interpret`. Returns the word read, or [`TAKE_EXIT`].
extern "sysv64" fn helper(context: *mut c_void, word: u32, written: u32, pc: u32, uncounted: i32) -> i64 {
    // SAFETY: only compiled code calls this, with the frame's context.
    let (context, spu, frame) = unsafe { Context::open(context) };
    let Some(instruction) = Instruction::decode(word, spu.cpu) else { return TAKE_EXIT };
    if !matches!(instruction.op(), Op::Rdch | Op::Wrch | Op::Rchcnt) {
        let [a, b, c] = frame.operands;
        frame.operands[0] = interp::compute(instruction, a, b, c, &mut spu.fpscr).unwrap_or_default();
        return 0;
    }
    (spu.pc, spu.retired) = (pc, retired(frame, context.deadline, uncounted));
    let (sharing, channel) = (context.ls.sharing(), instruction.ra() as u8);
    // Release local store: a transfer may wait for another SPE's compiled code, which may be waiting for
    // ours.
    sharing.release();
    let writes_trace = context.writes_trace;
    let outcome = context.catch_panic(|bus, table| {
        if writes_trace {
            bus.observe_blocks(
                spu,
                &BlockTrace { entries: frame.take_trace(), table, ends_with_current: true },
            );
        }
        match instruction.op() {
            Op::Rdch => bus.read(spu, channel),
            Op::Rchcnt => Some(bus.count(spu, channel)),
            _ => bus.write(spu, channel, written).then_some(0),
        }
    });
    // The bus panicked, or the channel is not ready. In the second case the interpreter tries the instruction
    // again, and returns `Exit::Blocked`.
    let Some(Some(read)) = outcome else { return TAKE_EXIT };
    if context.access == Access::Exclusive && !sharing.try_acquire() {
        return context.exit_after_channel(word, read);
    }
    context.finish_channel(spu, frame, word, read)
}

/// Like [`helper`], but calls [`Bus::try_fast`], and may return [`NOT_FAST`]. The MXCSR is still the
/// guest's.
extern "sysv64" fn fast_helper(
    context: *mut c_void,
    word: u32,
    written: u32,
    pc: u32,
    uncounted: i32,
) -> i64 {
    // SAFETY: as in `helper`.
    let (context, spu, frame) = unsafe { Context::open(context) };
    (spu.pc, spu.retired) = (pc, retired(frame, context.deadline, uncounted));
    // The channel number is the RA field, read here without the cost of a full decode.
    let channel = (word >> 7 & 0x7F) as u8;
    match context.catch_panic(|bus, _| bus.try_fast(spu, channel, written)) {
        Some(Some(read)) => context.finish_channel(spu, frame, word, read),
        Some(None) => NOT_FAST,
        None => TAKE_EXIT,
    }
}

/// Like [`fast_helper`], for `sync`.
extern "sysv64" fn sync_helper(context: *mut c_void, word: u32, _: u32, pc: u32, _: i32) -> i64 {
    // SAFETY: as in `helper`.
    let (context, spu, frame) = unsafe { Context::open(context) };
    spu.pc = pc;
    context.ls.fence();
    context.ls.note_message();
    context.finish_channel(spu, frame, word, 0)
}

/// Returns the code for `Spu::pc`, whose units are suspended, or zero if none of them matches.
extern "sysv64" fn activate_helper(context: *mut c_void) -> usize {
    // SAFETY: as in `helper`.
    let (context, spu, frame) = unsafe { Context::open(context) };
    context.units.activate(&mut frame.entry_table(), spu, context.ls).unwrap_or(0)
}
