//! Runs instructions again with no machine around them: channels answer from a record, and change nothing.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_abi::image::Image;
use spe_isa::channel::SPU_WR_SRR0;
use spe_isa::{Instruction, Quad};

use super::Spe;
use crate::cpu::spu::{Bus, Exit, PC_MASK, Spu};
use crate::observe::instrumentation::Instrumentation;
use crate::observe::probes::ProbeSet;

/// What [`Spe::replay`] needs to know.
pub trait Recording {
    /// What `rdch` gave after this many instructions.
    fn read(&mut self, instructions: u64, channel: u8) -> u32;

    /// What `rchcnt` gave.
    fn count(&mut self, instructions: u64, channel: u8) -> u32;

    /// The [probes](Spe::probes) on whose hits [`Self::stops_before`] is to be called.
    fn probes(&self) -> Option<ProbeSet>;

    /// Whether to return before this instruction. It is not asked about the first.
    fn stops_before(&mut self, instruction: Instruction, pc: u32, registers: &[Quad; 128]) -> bool;
}

struct ReplayBus<'a> {
    recording: &'a mut dyn Recording,
    /// The instruction count at the start.
    first: u64,
    no_exit_request: AtomicBool,
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Spe {
    /// Readies an SPE that has never run to replay `image`, which the caller copies in.
    pub fn prepare_replay(&mut self, image: &Image) {
        self.executor.program_loaded(&mut self.spu, image);
    }

    /// Runs at least one instruction, and at most until `limit` have been completed or a breakpoint comes.
    /// Says `false` if it met a word that is no instruction.
    pub fn replay(&mut self, recording: &mut dyn Recording, limit: u64) -> bool {
        let Spe { spu, channels, executor, .. } = self;
        let ls = &channels.context.shared.ls;
        let mut bus = ReplayBus { recording, first: spu.retired, no_exit_request: false.into() };
        spu.pass_breakpoint();
        let exit = executor.run(spu, ls, &mut bus, limit);
        if exit == Exit::FlagsNeeded {
            executor.recover_flags(spu, ls, &bus.no_exit_request);
        }
        !matches!(exit, Exit::Invalid { .. })
    }
}

impl Bus for ReplayBus<'_> {
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        Some(self.recording.read(spu.retired, channel))
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        if channel == SPU_WR_SRR0 {
            spu.srr0 = value & PC_MASK;
        }
        true
    }

    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        self.recording.count(spu.retired, channel)
    }

    fn exit_request(&self) -> &AtomicBool {
        &self.no_exit_request
    }

    fn instrumentation(&self) -> Instrumentation {
        Instrumentation { probes: self.recording.probes(), ..Instrumentation::default() }
    }

    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        let stops = spu.retired != self.first && self.recording.stops_before(instruction, spu.pc, &spu.regs);
        if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
