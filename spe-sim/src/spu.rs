//! The processor's state, and the contract between the two engines and the machine around them.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_isa::internal::Fpscr;
use spe_isa::{Cpu, Instruction, Quad};

use crate::breakpoints::Breakpoints;

/// Keeps the bits of an address that select an instruction.
pub(crate) const PC_MASK: u32 = spe_isa::LS_SIZE - 4;
/// Keeps the bits of an address that select a quadword.
pub(crate) const QUAD_MASK: u32 = spe_isa::LS_SIZE - 16;
/// `MFC_LSA`, the first of the five channels whose values wait in [`Spu::mfc_parameters`].
pub(crate) const FIRST_MFC_PARAMETER: u8 = 16;

/// The state that instructions read and write. Compiled code addresses its fields directly.
#[derive(Clone, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Spu {
    pub(crate) regs: [Quad; 128],
    /// The last words written to `MFC_LSA`, `MFC_EAH`, `MFC_EAL`, `MFC_Size` and `MFC_TagID`.
    /// Compiled code stores them here without calling [`Bus::write`].
    pub(crate) mfc_parameters: [u32; 5],
    /// The next instruction; during a call to the [`Bus`], the instruction that makes the call.
    pub(crate) pc: u32,
    pub(crate) srr0: u32,
    pub(crate) interrupts_enabled: bool,
    pub(crate) fpscr: Fpscr,
    /// Whether compiled code may have left out some of the flags.
    pub(crate) lacks_flags: bool,
    /// Instructions completed. Exact on both engines, during calls to the [`Bus`] too.
    pub(crate) retired: u64,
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
            cpu,
            breakpoints: Breakpoints::default(),
        }
    }
}

/// Everything beyond the processor and its local store. No method sleeps.
///
/// When compiled code calls, `spu.regs` is not up to date.
pub(crate) trait Bus {
    /// `rdch`. `None` means that the channel is empty and nothing has changed.
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32>;

    /// `wrch`. `false` means that the channel is full and nothing has changed.
    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool;

    /// An instruction that `is_often_quick`, where nothing is unusual. `None` means that
    /// nothing has changed, and the full method must be called.
    ///
    /// Compiled code calls it with its own floating-point mode, and with local store still private. So
    /// it computes no float, calls no observer and waits for no other SPE.
    #[cfg(target_arch = "x86_64")]
    fn quickly(&mut self, _spu: &mut Spu, _channel: u8, _written: u32) -> Option<u32> {
        None
    }

    /// `rchcnt`, and the test of `bisled`.
    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32;

    /// Set from any thread to make the engine return [`Exit::Attention`]: straight after the current
    /// channel instruction, or else within microseconds. Only the machine clears it.
    fn attention(&self) -> &AtomicBool;

    /// The instructions for which [`Self::observe`] is needed, if not all.
    fn interest(&self) -> Option<crate::interest::Interest> {
        None
    }

    /// Called before each instruction, by the observed interpreter alone.
    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()>;
}

/// Whether the instruction is one of those that start a transfer and wait for it.
#[cfg(target_arch = "x86_64")]
pub(crate) fn is_often_quick(instruction: Instruction) -> bool {
    use spe_isa::Op::{Rdch, Wrch};

    use crate::channel::*;
    matches!(
        (instruction.op(), instruction.ra() as u8),
        (Wrch, MFC_CMD..=MFC_WR_TAG_UPDATE) | (Rdch, MFC_RD_TAG_STAT | SPU_RD_MACH_STAT)
    )
}

/// How far an engine got with setting the flags that [`Spu::lacks_flags`] tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    Done,
    /// The machine wants attention; another call goes on.
    Paused,
    /// They are lost.
    Impossible,
}

/// Why an engine returned. `Spu::pc` is the next instruction to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// `Spu::retired` has reached the limit, exactly.
    Limit,
    /// The attention flag is set, or a branch has just enabled interrupts.
    Attention,
    /// The channel instruction at `pc` must wait; it has not run.
    Blocked { channel: u8 },
    /// [`Bus::observe`] or a breakpoint asked to stop before the instruction at `pc`.
    Observer,
    /// `stop` or `stopd` (code 0x3FFF) ran at `pc - 4`.
    Stop { code: u16 },
    /// The condition of the halt at `pc - 4` held.
    Halt,
    /// The `fscrrd` at `pc` has not run, since [`Spu::lacks_flags`].
    FlagsNeeded,
    /// The word at `pc` is no instruction.
    Invalid { word: u32 },
}
