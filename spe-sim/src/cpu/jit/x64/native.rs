//! Running compiled code. All of the JIT's `unsafe` is here.

use std::any::Any;
use std::ffi::c_void;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use memmap2::{Mmap, MmapMut, MmapRaw};
use spe_isa::{Cpu, Instruction, Op, Quad};

use super::frame::{Frame, NO_UNIT, Routines, SLICE, SLOW_FLOATS, TABLES};
use super::runtime::{self, NO_SIDE_EXIT, NOT_QUICK};
use super::wide::narrowed;
use super::{ExitMap, Whereabouts};
use crate::cpu::interp;
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, PC_MASK, Spu};

/// Every exception masked, and denormal operands read as zero.
const DOUBLE_MXCSR: u32 = 0x1FC0;
/// The same, truncating, and with denormal results flushed.
const SINGLE_MXCSR: u32 = DOUBLE_MXCSR | 0x6000 | 0x8000;

/// What a helper returns to make the code take its side exit.
const LEAVE: i64 = -1;

/// Whether this processor can run compiled code.
pub(crate) fn is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("movbe")
}

pub(crate) fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512cd")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vbmi")
}

/// Code in pages of its own, which were writable and are now executable, never both.
pub(crate) struct Executable {
    pages: Mmap,
    start: usize,
}

impl Executable {
    /// `colour` spreads small units over their pages, so that they do not compete for one cache set.
    pub(crate) fn new(code: &[u8], colour: usize) -> io::Result<Executable> {
        let size = code.len().next_multiple_of(4096);
        let start = colour.wrapping_mul(37) % ((size - code.len()) / 64 + 1) * 64;
        let mut pages = MmapMut::map_anon(size)?;
        pages[start..start + code.len()].copy_from_slice(code);
        Ok(Executable { pages: pages.make_exec()?, start })
    }

    pub(crate) fn address(&self) -> usize {
        self.pages.as_ptr() as usize + self.start
    }

    pub(crate) fn size(&self) -> usize {
        self.pages.len()
    }
}

struct Runtime {
    _code: Executable,
    enter: usize,
    routines: Routines,
}

fn runtime() -> Option<&'static Runtime> {
    static RUNTIME: OnceLock<Option<Runtime>> = OnceLock::new();
    let build = || {
        let (bytes, enter, routines) = runtime::assemble(has_avx512());
        let code = Executable::new(&bytes, 0).ok()?;
        Some(Runtime { enter: code.address() + enter, routines: routines(code.address()), _code: code })
    };
    RUNTIME.get_or_init(|| is_supported().then(build).flatten()).as_ref()
}

/// What [`helper`] works on during one run.
struct Context<'a> {
    spu: *mut Spu,
    frame: *mut Frame,
    ls: &'a LocalStore,
    bus: &'a mut dyn Bus,
    /// `Spu::retired` when all the fuel is gone.
    deadline: u64,
    /// Whether the code relies on local store being private.
    private: bool,
    /// If a channel instruction ran just before the code left: the register that it writes, and the word.
    completed: Option<(Option<usize>, u32)>,
    panic: Option<Box<dyn Any + Send>>,
}

/// Where compiled code gave up.
pub(crate) struct SideExitTaken {
    pub(crate) unit: u32,
    pub(crate) index: usize,
    retired: u64,
    completed: Option<(Option<usize>, u32)>,
}

/// One SPE's means of running compiled code: its frame, with the table of entries.
pub(crate) struct Native {
    frame: MmapRaw,
    enter: usize,
}

impl Native {
    /// `None` if this host cannot run compiled code.
    pub(crate) fn new() -> Option<Native> {
        let runtime = runtime()?;
        let mut native =
            Native { frame: MmapMut::map_anon(size_of::<Frame>()).ok()?.into(), enter: runtime.enter };
        let frame = native.frame_mut();
        frame.routines = runtime.routines;
        frame.helper = helper as *const () as usize;
        frame.quick_helper = quick_helper as *const () as usize;
        (frame.single_mxcsr, frame.double_mxcsr) = (SINGLE_MXCSR, DOUBLE_MXCSR);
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

    /// The host address of the code for guest address `pc`, or zero.
    pub(crate) fn entry(&self, pc: u32) -> usize {
        self.frame().entries[(pc & PC_MASK) as usize / 4]
    }

    /// # Safety
    /// `address` is zero, or an entry of code from [`super::emit`] that stays mapped until it is replaced.
    pub(crate) unsafe fn set_entry(&mut self, pc: u32, address: usize) {
        self.frame_mut().entries[(pc & PC_MASK) as usize / 4] = address;
    }

    /// Whether the last slice made much use of the exact float routines.
    pub(crate) fn had_slow_floats(&self) -> bool {
        self.frame().slow_floats > SLOW_FLOATS
    }

    /// The unit whose code outside loops did so.
    pub(crate) fn slow_unit(&self) -> Option<u32> {
        Some(self.frame().slow_unit).filter(|&unit| unit != NO_UNIT && self.had_slow_floats())
    }

    /// Not zero for each quadword that `Op::CodeAt` is to report.
    pub(crate) fn code_map(&mut self) -> &mut [u8] {
        &mut self.frame_mut().code_map
    }

    /// Sets the address below which `Op::GuardStore` leaves.
    pub(crate) fn set_code_end(&mut self, address: u32) {
        self.frame_mut().code_end = address;
    }

    pub(crate) fn code_end(&self) -> u32 {
        self.frame().code_end
    }

    /// Runs from `spu.pc`, until the first look at the budget after `fuel` instructions at the latest.
    /// After a side exit, `spu` is whole again only once [`Self::restore`] has run.
    pub(crate) fn run(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        bus: &mut dyn Bus,
        fuel: u64,
        private: bool,
    ) -> Option<SideExitTaken> {
        spu.pc &= PC_MASK;
        let fuel = fuel.min(1 << 62) as i64;
        let frame = self.frame_mut();
        (frame.fuel, frame.reserve) = (fuel % SLICE, fuel - fuel % SLICE);
        frame.slow_floats = 0;
        (frame.exit_request, frame.code_written) = (bus.exit_request(), ls.code_written());
        let (deadline, frame) = (spu.retired + fuel as u64, self.frame.as_mut_ptr().cast::<Frame>());
        let mut context =
            Context { spu: &raw mut *spu, frame, ls, bus, deadline, private, completed: None, panic: None };
        // SAFETY: `enter` is the routine of that name, whose signature this is, and the entries hold only
        // live code (see `set_entry`). That code touches the frame, `spu`, the two flags, and local store
        // under a mask; all outlive the call, and no reference to the first two is used during it. It
        // restores the MXCSR before any Rust that computes floats runs again.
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

    /// Rebuilds the guest's state after a side exit. Tells whether an instruction is left to the interpreter.
    pub(crate) fn restore(
        &mut self,
        spu: &mut Spu,
        taken: &SideExitTaken,
        map: &ExitMap,
        constants: &[Quad],
    ) -> bool {
        let frame = self.frame_mut();
        // One register's old value may be another's new one.
        for (value, &(_, whereabouts)) in frame.gathered.iter_mut().zip(&map.regs) {
            *value = match whereabouts {
                Whereabouts::Xmm(reg) => frame.vectors[usize::from(reg)][0],
                Whereabouts::Slot(slot) => frame.spills[slot as usize],
                Whereabouts::Ymm(reg) => narrowed(frame.vectors[usize::from(reg)]),
                Whereabouts::WideSlot(slot) => {
                    narrowed([0, 1].map(|half| frame.spills[slot as usize + half]))
                }
                Whereabouts::Home(reg) => spu.regs[usize::from(reg)],
                Whereabouts::Constant(index) => constants[index as usize],
            };
        }
        map.regs
            .iter()
            .zip(&frame.gathered)
            .for_each(|(&(reg, _), &value)| spu.regs[usize::from(reg)] = value);
        let rewound = if map.rewinds { frame.mark - frame.fuel } else { 0 };
        (spu.pc, spu.retired) =
            (map.pc, taken.retired.wrapping_add_signed(i64::from(map.uncounted) - rewound));
        if let Some((written, word)) = taken.completed {
            written.into_iter().for_each(|reg| spu.regs[reg] = Quad::from_preferred(word));
            (spu.pc, spu.retired) = ((spu.pc + 4) & PC_MASK, spu.retired + 1);
        }
        taken.completed.is_none()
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

    /// Runs `access`, unless it panics: that cannot unwind through compiled code, and is kept for later.
    #[inline(always)]
    fn guarded<T>(&mut self, access: impl FnOnce(&mut dyn Bus) -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(|| access(self.bus))).map_err(|panic| self.panic = Some(panic)).ok()
    }

    /// What a helper returns after the channel instruction `word` has taken effect.
    #[inline(always)]
    fn conclude(&mut self, frame: &Frame, word: u32, read: u32, may_go_on: bool) -> i64 {
        // SAFETY: `Native::run` took the flag from the bus, which it still borrows.
        let exit_is_requested = unsafe { &*frame.exit_request }.load(Ordering::Relaxed);
        if may_go_on && !exit_is_requested && !self.ls.code_written().load(Ordering::Relaxed) {
            return read.into();
        }
        self.completed = Some((Instruction::decode(word, Cpu::Cell).and_then(Instruction::writes), read));
        LEAVE
    }
}

/// Runs `Op::Channel` and `Op::Compute`. Gives the word read, or [`LEAVE`].
extern "sysv64" fn helper(context: *mut c_void, word: u32, written: u32, pc: u32, uncounted: i32) -> i64 {
    // SAFETY: only compiled code calls this, with the frame's context.
    let (context, spu, frame) = unsafe { Context::open(context) };
    let Some(instruction) = Instruction::decode(word, spu.cpu) else { return LEAVE };
    if !matches!(instruction.op(), Op::Rdch | Op::Wrch | Op::Rchcnt) {
        let [a, b, c] = frame.operands;
        frame.operands[0] = interp::compute(instruction, a, b, c, &mut spu.fpscr).unwrap_or_default();
        return 0;
    }
    (spu.pc, spu.retired) = (pc, retired(frame, context.deadline, uncounted));
    let (sharing, channel) = (context.ls.sharing(), instruction.ra() as u8);
    // A transfer may have to wait for another SPE's compiled code, which may be waiting for ours.
    sharing.release();
    let outcome = context.guarded(|bus| match instruction.op() {
        Op::Rdch => bus.read(spu, channel),
        Op::Rchcnt => Some(bus.count(spu, channel)),
        _ => bus.write(spu, channel, written).then_some(0),
    });
    let Some(Some(read)) = outcome else { return LEAVE };
    let may_go_on = !context.private || sharing.try_acquire();
    context.conclude(frame, word, read, may_go_on)
}

/// [`helper`] for [`Bus::try_fast`], which may also give [`NOT_QUICK`]. The MXCSR is still the SPU's.
extern "sysv64" fn quick_helper(
    context: *mut c_void,
    word: u32,
    written: u32,
    pc: u32,
    uncounted: i32,
) -> i64 {
    // SAFETY: as in `helper`.
    let (context, spu, frame) = unsafe { Context::open(context) };
    (spu.pc, spu.retired) = (pc, retired(frame, context.deadline, uncounted));
    // The channel's number is where other instructions have RA.
    let channel = (word >> 7 & 0x7F) as u8;
    match context.guarded(|bus| bus.try_fast(spu, channel, written)) {
        Some(Some(read)) => context.conclude(frame, word, read, true),
        Some(None) => NOT_QUICK,
        None => LEAVE,
    }
}
