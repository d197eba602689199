//! Dispatches each instruction that hits a probe to its checks.
//!
//! The checker may be shown other instructions too, and must then find nothing in them. It asks for every
//! instruction only while it is tracking a loaded value, or at the deeper level.

use std::ops::ControlFlow;

use spe_isa::Op::{A, Ai, Lqa, Lqd, Lqr, Lqx, Ori, Sf, Stqa, Stqd, Stqr, Stqx, Sync};
use spe_isa::{Instruction, LsAddr};
use spe_sim::View;

use super::Checker;

impl Checker {
    #[inline(always)]
    pub(super) fn check_instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        if self.shadow.is_fetch_marked(LsAddr(spe.pc())) {
            self.check_fetch(spe);
        }
        if self.loads.is_tracking() {
            self.track_loads(spe, instruction);
        }
        match instruction.op() {
            Lqd | Lqx | Lqa | Lqr => self.check_load(spe, instruction),
            Stqd | Stqx | Stqa | Stqr => self.check_store(spe, instruction),
            Ai | A | Sf | Ori if instruction.rt() == 1 => self.check_stack_pointer(spe, instruction),
            Sync => self.synchronise(),
            _ => {}
        }
        self.shadow.set_hits_everything(self.needs_every_instruction());
        self.take_stop_request()
    }

    /// Whether the instructions that hit a probe are not enough.
    #[inline(always)]
    pub(super) fn needs_every_instruction(&self) -> bool {
        self.loads.is_tracking() || self.definedness.is_some()
    }

    /// Models `sync`.
    pub(super) fn synchronise(&mut self) {
        let transfers = &self.queue.transfers;
        self.shadow.synchronise(|quad| transfers.iter().any(|transfer| transfer.uses_quad(quad)));
    }
}
