//! When the engine must return to the run loop, so that queued commands run on time.
//!
//! Every channel instruction runs the commands that are due, so the deadline matters only while the SPU computes.
//! Without a clock it is exact. Under an observer's clock it is an estimate, and takes several returns to reach.

use std::sync::atomic::Ordering::Relaxed;

use spe_isa::mfc::{CommandKind, DmaCommand};

use super::execute::list_element;
use super::{Mfc, MfcContext};
use crate::cpu::spu::Spu;
use crate::memory::LINE_SIZE;

/// Under a clock, the cycles that are allowed for each instruction before a deadline.
const CYCLES_PER_INSTRUCTION: u64 = 16;
/// Under a clock, the fewest instructions before a deadline that is to be met punctually.
const PUNCTUAL_SLICE: u64 = 32;
/// The fewest before any other. The JIT interprets the last instructions before a deadline, so each is costly.
const LATE_SLICE: u64 = 1 << 16;
/// This many of a program's commands are all punctual, so that a missing wait has the effect that the clock gives it.
const PUNCTUAL_COMMANDS: u64 = 256;

/// How many instructions can run before simulated time reaches `cycle`.
pub(crate) fn instructions_until(spu: &Spu, context: &impl MfcContext, cycle: u64) -> u64 {
    cycle.saturating_sub(context.now(spu)) / if context.has_clock() { CYCLES_PER_INSTRUCTION } else { 1 }
}

impl Mfc {
    /// Whether another SPE could be waiting for `command`, or it for another SPE. Under a clock, such a command
    /// takes effect in the exact order of time. Any other only moves data whose arrival the program must announce.
    pub(super) fn is_urgent(&mut self, kind: CommandKind, command: &DmaCommand) -> bool {
        let ea = match kind {
            CommandKind::NoData => return false,
            CommandKind::List(_) => list_element(self.dmac.ls(), command, 0).1,
            _ => command.ea,
        };
        let mmu = &mut self.dmac.mmu;
        if kind == CommandKind::GetLine {
            mmu.is_polled().store(true, Relaxed);
        }
        !mmu.announce_access(ea)
            || match kind {
                CommandKind::List(_) => false,
                CommandKind::Transfer(_) => {
                    command.size as usize <= LINE_SIZE && mmu.is_polled().load(Relaxed)
                }
                _ => true,
            }
    }

    fn deadline(&self, spu: &Spu, context: &impl MfcContext) -> u64 {
        let Some(due) = self.next_due() else { return u64::MAX };
        let least = if !context.has_clock() {
            0
        } else if self.urgent_entries != 0
            || self.is_awaited_by_event
            || self.issued - self.first_id <= PUNCTUAL_COMMANDS
            || !context.allows_late_dma()
        {
            PUNCTUAL_SLICE
        } else {
            LATE_SLICE
        };
        spu.retired.saturating_add(instructions_until(spu, context, due).max(least))
    }

    /// Follows a change to the queue. If the engine would return too late for it, this makes it return now.
    pub(crate) fn plan_check(&mut self, spu: &Spu, context: &mut impl MfcContext) {
        let deadline = self.deadline(spu, context);
        if deadline < self.check_at {
            self.check_at = deadline;
            context.request_exit();
        }
    }

    /// For the run loop: runs the commands that are due, if the deadline has come. The engines also return at
    /// other times, which differ between them and so must change nothing.
    #[inline]
    pub(crate) fn check_queue(&mut self, spu: &Spu, context: &mut impl MfcContext) {
        if spu.retired >= self.check_at {
            self.run_due(spu, context);
            self.check_at = self.deadline(spu, context);
        }
    }
}
