//! Counts the runs of compiled blocks, and adds them to their instructions only when a report needs that.

use std::ops::Range;

use spe_isa::LsAddr;

use super::SpeProfile;
use super::counts::Counts;
use super::program::Program;
use super::region::Checkpoint;
use crate::timing::Issue;

/// The runs of a series of instructions that always issue in the same way. They lie in one function and one
/// overlay, and only the first can follow a jump or a refetch, or be a checkpoint.
pub(super) struct Tally {
    /// The runs that have not been added to the slots.
    pub(super) runs: u64,
    /// The same, outside the marked regions.
    pub(super) uncounted_runs: u64,
    pub(super) checkpoint: Option<Checkpoint>,
    /// The cycle at which the last run began, and that at which the last taken branch's target had issued.
    pub(super) last_start: u64,
    pub(super) last_origin: u64,
    pub(super) first: Issue,
    pub(super) function: u32,
    pub(super) last_slot: u32,
    /// The cycles of one run in which something issues, and the rest.
    pub(super) issuing: u32,
    pub(super) stalled: u32,
    pub(super) overlay: Option<u32>,
    /// Each instruction, with its slot.
    pub(super) issues: Box<[(u32, Issue)]>,
}

impl Tally {
    /// Divides the instructions of a block, each with its slot, into as few tallies as possible.
    pub(super) fn split(program: &Program, issues: &[(u32, Issue)]) -> Box<[Tally]> {
        let place = |slot: u32| (program.slots[slot as usize].function, program.slots[slot as usize].overlay);
        let checkpoint = |slot: u32| program.slots[slot as usize].checkpoint;
        let parts = issues.chunk_by(|&(previous, _), &(slot, issue)| {
            place(previous) == place(slot)
                && !issue.follows_jump
                && issue.refetch_cycles == 0
                && checkpoint(slot).is_none()
        });
        let tallies = parts.map(|issues| {
            let ((slot, first), (last_slot, _)) = (issues[0], issues[issues.len() - 1]);
            let (function, overlay) = place(slot);
            let sum = |cycles: fn(&Issue) -> u64| issues.iter().map(|(_, issue)| cycles(issue) as u32).sum();
            Tally {
                runs: 0,
                uncounted_runs: 0,
                checkpoint: checkpoint(slot),
                last_start: 0,
                last_origin: 0,
                first,
                function,
                last_slot,
                issuing: sum(Issue::issuing),
                stalled: sum(Issue::stalled),
                overlay,
                issues: issues.into(),
            }
        });
        tallies.collect()
    }

    pub(super) fn addresses(&self) -> Range<LsAddr> {
        self.first.pc..self.first.pc.offset(4 * self.issues.len() as u32)
    }

    /// Adds the runs to the slots of `program`, and to `total`.
    pub(super) fn expand(&mut self, program: &mut Program, total: &mut Counts) {
        let uncounted_runs = std::mem::take(&mut self.uncounted_runs);
        for (slot, _) in &self.issues {
            program.slots[*slot as usize].uncounted_runs += uncounted_runs;
        }
        let (runs, mut now) = (std::mem::take(&mut self.runs), self.last_start);
        if runs == 0 {
            return;
        }
        for (slot, issue) in &self.issues {
            now += issue.cycles();
            program.slots[*slot as usize].count(issue, runs, (now - 1, self.last_origin), total);
        }
    }
}

/// The tallies of one SPE.
pub(super) struct Tallies {
    /// Indices of the profile's rows and programs.
    pub(super) row: usize,
    pub(super) program: usize,
    /// By the number of the timing model's transition. Empty for one that this program has not made.
    pub(super) by_transition: Vec<Box<[Tally]>>,
}

impl Tallies {
    pub(super) fn expand(&mut self, rows: &mut [SpeProfile], programs: &mut [Program]) {
        for tally in self.by_transition.iter_mut().flatten() {
            tally.expand(&mut programs[self.program], &mut rows[self.row].counts);
        }
    }
}
