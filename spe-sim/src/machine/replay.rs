//! Runs instructions again with no machine around them: channels answer from a record, and change nothing.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_isa::{Instruction, Quad};

use crate::channel::SPU_WR_SRR0;
use crate::spu::{Bus, Exit, PC_MASK, Spu};
use crate::{Image, Spe, interp};

/// What a [`replay`] needs to know.
pub trait Script {
    /// What `rdch` gave after this many instructions.
    fn read(&mut self, instructions: u64, channel: u8) -> u32;

    /// What `rchcnt` gave.
    fn count(&mut self, instructions: u64, channel: u8) -> u32;

    /// Whether [`Self::stops_before`] is to be called, which selects the interpreter.
    fn needs_instructions(&self) -> bool;

    /// Whether to return before this instruction. It is not asked about the first.
    fn stops_before(&mut self, instruction: Instruction, pc: u32, registers: &[Quad; 128]) -> bool;
}

struct Player<'a> {
    script: &'a mut dyn Script,
    first: u64,
    no_attention: AtomicBool,
}

/// Readies an SPE that has never run to replay `image`, which its caller copies in.
pub fn prepare_replay(spe: &mut Spe, image: &Image) {
    spe.runner.program_loaded(&mut spe.spu, image);
}

/// Runs at least one instruction, and at most until `limit` have been completed or a breakpoint comes.
/// Says `false` if it met a word that is no instruction.
pub fn replay(spe: &mut Spe, script: &mut dyn Script, limit: u64) -> bool {
    let Spe { spu, channels, runner, .. } = spe;
    let (ls, observed) = (&channels.hook.port.ls, script.needs_instructions());
    let mut player = Player { script, first: spu.retired, no_attention: false.into() };
    spu.pass_breakpoint();
    let exit = if observed {
        runner.restarted();
        interp::run_observed(spu, ls, &mut player, limit)
    } else {
        runner.run(spu, ls, &mut player, limit)
    };
    if exit == Exit::FlagsNeeded {
        runner.recover_flags(spu, ls, &player.no_attention);
    }
    !matches!(exit, Exit::Invalid { .. })
}

impl Bus for Player<'_> {
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        Some(self.script.read(spu.retired, channel))
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        if channel == SPU_WR_SRR0 {
            spu.srr0 = value & PC_MASK;
        }
        true
    }

    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        self.script.count(spu.retired, channel)
    }

    fn attention(&self) -> &AtomicBool {
        &self.no_attention
    }

    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        let stops = spu.retired != self.first
            && (spu.is_at_breakpoint() || self.script.stops_before(instruction, spu.pc, &spu.regs));
        if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
