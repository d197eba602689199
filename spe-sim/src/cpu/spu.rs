//! The processor's state, and the contract between the two engines and the SPE around them.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::atomic::AtomicBool;

use spe_abi::image::Image;
use spe_isa::channel::{MFC_CMD, MFC_WR_TAG_UPDATE};
use spe_isa::internal::Fpscr;
use spe_isa::{Cpu, Instruction, Quad};

use crate::cpu::breakpoints::Breakpoints;
use crate::cpu::inline_channels::InlineChannels;
use crate::observe::instrumentation::Instrumentation;
use crate::observe::trace::BlockTrace;
use crate::observe::view::{Inspect, View};

/// Keeps the bits of an address that select an instruction.
pub(crate) const PC_MASK: u32 = spe_isa::LS_SIZE - 4;
/// Keeps the bits of an address that select a quadword.
pub(crate) const QUAD_MASK: u32 = spe_isa::LS_SIZE - 16;
/// `MFC_LSA`, the first of the five channels whose values are latched in [`Spu::mfc_parameters`].
pub(crate) const FIRST_MFC_PARAMETER: u8 = 16;

/// The state that instructions read and write. Compiled code addresses its fields directly.
#[derive(Clone, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Spu {
    pub(crate) regs: [Quad; 128],
    /// The last words written to `MFC_LSA`, `MFC_EAH`, `MFC_EAL`, `MFC_Size` and `MFC_TagID`.
    /// Each command resets `MFC_EAH` to 0.
    /// Compiled code stores them here without calling [`Bus::write`].
    pub(crate) mfc_parameters: [u32; 5],
    /// The next instruction; during a call to the [`Bus`], the instruction that makes the call.
    pub(crate) pc: u32,
    pub(crate) srr0: u32,
    pub(crate) interrupts_enabled: bool,
    pub(crate) fpscr: Fpscr,
    /// Whether the FPSCR's flags may be incomplete, because compiled code has run that does not set them.
    pub(crate) lacks_flags: bool,
    /// Instructions completed. Exact on both engines, during calls to the [`Bus`] too.
    pub(crate) retired: u64,
    pub(crate) inline: InlineChannels,
    pub(crate) cpu: Cpu,
    pub(crate) breakpoints: Breakpoints,
}

impl Spu {
    pub(crate) fn new(cpu: Cpu) -> Spu {
        Spu {
            regs: [Quad::ZERO; 128],
            mfc_parameters: [0; 5],
            pc: 0,
            srr0: 0,
            interrupts_enabled: false,
            fpscr: Fpscr::default(),
            lacks_flags: false,
            retired: 0,
            inline: InlineChannels::default(),
            cpu,
            breakpoints: Breakpoints::default(),
        }
    }

    /// The read-only view that observers get of this processor, and of the `spe` around it.
    #[inline(always)]
    pub(crate) fn view<'a>(&'a self, spe: &'a dyn Inspect, image: Option<&'a Image>) -> View<'a> {
        let &Spu { pc, srr0, interrupts_enabled, retired: instructions, cpu, .. } = self;
        View { registers: &self.regs, pc, srr0, interrupts_enabled, instructions, cpu, image, spe }
    }
}

/// The processor's interface to the rest of the SPE. No method waits for a channel. All but [`Self::try_fast`]
/// may run DMA, which can wait for another SPE.
///
/// When compiled code calls, `spu.regs` is not up to date.
pub(crate) trait Bus {
    /// `rdch`. `None` means that the channel is empty and nothing has changed.
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32>;

    /// `wrch`. `false` means that the channel is full and nothing has changed.
    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool;

    /// The fast case of the instructions that issue a command and wait for it: a write to one of
    /// [`FAST_WRITES`], or a read of a status or the decrementer. Returns the word read, or 0 for a write.
    /// After `None` the caller must go on to `read` or `write`, which finishes what has been begun.
    ///
    /// Compiled code calls this with the guest's floating-point mode set and with exclusive access to local
    /// store. So it must not compute floats, call an observer or wait for access to a local store.
    fn try_fast(&mut self, _spu: &mut Spu, _channel: u8, _written: u32) -> Option<u32> {
        None
    }

    /// `rchcnt`, and the test of `bisled`.
    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32;

    /// Set from any thread to make the engine return [`Exit::Requested`]: straight after the current
    /// channel instruction, or else within microseconds. Only the run loop clears it.
    fn exit_request(&self) -> &AtomicBool;

    /// Which instructions are to be observed. It does not change while an engine runs.
    fn instrumentation(&self) -> Instrumentation {
        Instrumentation::default()
    }

    /// Called by the interpreter before each instruction that is to be observed.
    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()>;

    /// Called by the JIT with the instructions that compiled code has run, under [`Instrumentation::blocks`].
    fn observe_blocks(&mut self, _spu: &Spu, _trace: &BlockTrace<'_>) {}

    /// Whether the next instruction has been observed already, and was then blocked or stopped at.
    fn has_observed(&self, _spu: &Spu) -> bool {
        false
    }
}

/// The channels that [`Bus::try_fast`] writes. It reads any other that it is given.
pub(crate) const FAST_WRITES: RangeInclusive<u8> = MFC_CMD..=MFC_WR_TAG_UPDATE;

/// Whether [`Bus::try_fast`] may be able to run the instruction.
#[cfg(target_arch = "x86_64")]
pub(crate) fn has_fast_case(instruction: Instruction) -> bool {
    use spe_isa::Op::{Rdch, Wrch};
    use spe_isa::channel::{
        MFC_RD_ATOMIC_STAT, MFC_RD_TAG_MASK, MFC_RD_TAG_STAT, SPU_RD_DEC, SPU_RD_MACH_STAT,
    };
    match (instruction.op(), instruction.ra() as u8) {
        (Wrch, channel) => FAST_WRITES.contains(&channel),
        (Rdch, MFC_RD_TAG_MASK | MFC_RD_TAG_STAT | MFC_RD_ATOMIC_STAT | SPU_RD_DEC | SPU_RD_MACH_STAT) => {
            true
        }
        _ => false,
    }
}

/// The outcome of recomputing the FPSCR flags that compiled code left out. See [`Spu::lacks_flags`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    Done,
    /// An exit was requested. Another call continues the work.
    Paused,
    /// The flags cannot be recomputed.
    Impossible,
}

/// Why an engine returned. `Spu::pc` is the next instruction to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// `Spu::retired` has reached the limit, exactly.
    Limit,
    /// [`Bus::exit_request`] is set, or a branch has just enabled interrupts.
    Requested,
    /// The channel instruction at `pc` must wait; it has not run.
    Blocked { channel: u8 },
    /// [`Bus::observe`] or a breakpoint asked to stop before the instruction at `pc`.
    Observer,
    /// `stop` or `stopd` (code 0x3FFF) ran at `pc - 4`.
    Stop { code: u16 },
    /// The condition of the halt at `pc - 4` held.
    Halt,
    /// The `fscrrd` at `pc` has not run, because [`Spu::lacks_flags`] is set.
    FlagsNeeded,
    /// The word at `pc` is not a valid instruction.
    Invalid { word: u32 },
}
