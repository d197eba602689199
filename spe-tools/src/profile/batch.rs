//! Adds one batch of an SPE's timing to its row and its program, and follows its calls and returns.

use spe_isa::LsAddr;
use spe_sim::View;

use super::SpeProfile;

use super::call_stack::CallStack;
use super::overlays::Overlays;
use super::program::{BranchKind, Program};
use super::region::Checkpoint;
use super::tally::Tally;
use super::timeline::Activity;
use crate::timing::{Batch, Entry, Issue, Stall};

/// Where an SPE is in its program.
pub(super) struct Position {
    pub(super) overlays: Overlays,
    stack: CallStack,
    /// The stack pointer after the last branch.
    stack_pointer: LsAddr,
    /// The last instruction's slot, its node in the call tree, and the function for which that node stands.
    slot: usize,
    node: usize,
    function: Option<u32>,
    /// Whether the last instruction was a call.
    called: bool,
    /// The cycle in which the last taken branch's target issued.
    origin: u64,
    /// False outside the regions of a program that marks some.
    pub(super) is_counting: bool,
    /// The cycles that the SPE has spent there, in this program and earlier ones.
    pub(super) uncounted: u64,
}

impl Position {
    /// The position before a program's first instruction.
    pub(super) fn new(program: &Program, overlays: Overlays, uncounted: u64) -> Position {
        Position {
            uncounted,
            is_counting: !program.has_regions,
            overlays,
            stack: CallStack::default(),
            stack_pointer: LsAddr(0),
            slot: usize::MAX,
            node: 0,
            function: None,
            called: false,
            origin: 0,
        }
    }
}

pub(super) struct BatchRecorder<'a> {
    position: &'a mut Position,
    program: &'a mut Program,
    row: &'a mut SpeProfile,
    /// The SPE's clock, less the cycles that were not counted.
    now: u64,
    /// The cycles since this one have yet to be added to the call tree.
    in_node_since: u64,
}

impl<'a> BatchRecorder<'a> {
    /// For a batch that begins in cycle `now`.
    pub(super) fn new(
        position: &'a mut Position,
        program: &'a mut Program,
        row: &'a mut SpeProfile,
        now: u64,
    ) -> BatchRecorder<'a> {
        let now = now - position.uncounted;
        BatchRecorder { position, program, row, now, in_node_since: now }
    }

    /// `tallies` are by the number of the transition.
    pub(super) fn record(mut self, spe: &View<'_>, batch: &Batch<'_>, tallies: &mut [Box<[Tally]>]) {
        let has_overlays = !self.position.overlays.is_empty();
        for entry in batch.entries {
            match *entry {
                Entry::Block { transition, stack_pointer } => {
                    let tallies = &mut tallies[transition as usize];
                    if tallies.is_empty() || has_overlays && !self.are_resident(spe, tallies) {
                        self.replace_tallies(spe, tallies, batch.transitions.issues(transition));
                    }
                    for tally in tallies {
                        self.run(tally);
                    }
                    self.position.stack_pointer = stack_pointer;
                }
                Entry::Instruction(ref issue) => self.instruction(spe, issue),
                Entry::StackPointer(stack_pointer) => self.position.stack_pointer = stack_pointer,
                Entry::Wait(stall, cycles) => self.wait(stall, cycles),
                Entry::Skip { to } if self.position.is_counting => self.skip(to - self.position.uncounted),
                Entry::Skip { to } => self.position.uncounted = to - self.now,
            }
        }
        self.add_cycles_to_node();
        self.row.end = self.row.end.max(self.now);
    }

    /// Whether the overlays in local store are those for which `tallies` were made. Two overlays can have the
    /// same block at the same address.
    fn are_resident(&mut self, spe: &View<'_>, tallies: &[Tally]) -> bool {
        tallies.iter().all(|tally| {
            let ends = [tally.addresses().start.0, tally.addresses().end.0 - 4];
            ends.into_iter().all(|address| self.position.overlays.at(spe, address) == tally.overlay)
        })
    }

    #[cold]
    fn replace_tallies(&mut self, spe: &View<'_>, tallies: &mut Box<[Tally]>, issues: &[Issue]) {
        tallies.iter_mut().for_each(|tally| tally.expand(self.program, &mut self.row.counts));
        let issues: Vec<_> = issues.iter().map(|issue| (self.slot(spe, issue) as u32, *issue)).collect();
        *tallies = Tally::split(self.program, &issues);
    }

    #[inline(always)]
    fn slot(&mut self, spe: &View<'_>, issue: &Issue) -> usize {
        self.program.slot(issue.pc.0, self.position.overlays.at(spe, issue.pc.0), issue.word)
    }

    #[inline(always)]
    fn run(&mut self, tally: &mut Tally) {
        if !self.position.counts_from(tally.checkpoint) {
            tally.uncounted_runs += 1;
            let cycles = u64::from(tally.issuing + tally.stalled);
            return self.pass_over(&tally.first, tally.last_slot as usize, cycles);
        }
        self.arrive(&tally.first, tally.function);
        tally.runs += 1;
        (tally.last_start, tally.last_origin) = (self.now, self.position.origin);
        let (issuing, stalled) = (tally.issuing as u64, tally.stalled as u64);
        if !self.row.timeline.add_to_one_bucket(self.now, issuing, stalled) {
            self.row.timeline.add_issues(self.now, tally.issues.iter().map(|(_, issue)| issue));
        }
        self.position.slot = tally.last_slot as usize;
        self.now += issuing + stalled;
    }

    #[inline(always)]
    fn instruction(&mut self, spe: &View<'_>, issue: &Issue) {
        let slot = self.slot(spe, issue);
        if !self.position.counts_from(self.program.slots[slot].checkpoint) {
            self.program.slots[slot].uncounted_runs += 1;
            return self.pass_over(issue, slot, issue.cycles());
        }
        self.arrive(issue, self.program.slots[slot].function);
        if !self.row.timeline.add_to_one_bucket(self.now, issue.issuing(), issue.stalled()) {
            self.row.timeline.add_issues(self.now, [issue]);
        }
        self.position.slot = slot;
        self.now += issue.cycles();
        self.program.slots[slot].count(issue, 1, (self.now - 1, self.position.origin), &mut self.row.counts);
    }

    /// Follows instructions outside the marked regions, from `first` to `last_slot`, for the call stack's sake.
    #[cold]
    fn pass_over(&mut self, first: &Issue, last_slot: usize, cycles: u64) {
        if let Some(last) = self.program.slots.get(self.position.slot)
            && last.branch_kind != BranchKind::None
            && first.follows_jump
        {
            self.position.follow_branch(last.branch_kind, LsAddr(last.address), first.pc);
        }
        let function = self.program.slots[last_slot].function;
        if self.position.function != Some(function) {
            self.add_cycles_to_node();
            self.position.node = self.program.tree.node(&self.position.stack, function) as usize;
        }
        (self.position.slot, self.position.function) = (last_slot, Some(function));
        self.position.called = false;
        self.position.uncounted += cycles;
    }

    /// Records the way from the last instruction to `next`, which lies in `function`. The cycles of a refetch
    /// belong to the last instruction and its function.
    #[inline(always)]
    fn arrive(&mut self, next: &Issue, function: u32) {
        let mut is_origin = true;
        if let Some(last) = self.program.slots.get_mut(self.position.slot) {
            last.counts.stalls[next.refetch as usize] += next.refetch_cycles as u64;
            self.row.counts.stalls[next.refetch as usize] += next.refetch_cycles as u64;
            if last.branch_kind != BranchKind::None && next.follows_jump {
                self.position.follow_branch(last.branch_kind, LsAddr(last.address), next.pc);
            }
            is_origin = next.follows_jump;
        }
        self.position.origin =
            std::hint::select_unpredictable(is_origin, self.now + next.stalled(), self.position.origin);
        if self.position.function != Some(function) {
            self.enter(function, self.now + next.refetch_cycles as u64);
        }
    }

    #[inline(always)]
    fn enter(&mut self, function: u32, cycle: u64) {
        self.add_cycles_to_node_until(cycle);
        let entered = &mut self.program.functions[function as usize];
        entered.calls += u64::from(std::mem::take(&mut self.position.called));
        entered.first_entered = entered.first_entered.min(cycle);
        self.position.function = Some(function);
        self.position.node = self.program.tree.node(&self.position.stack, function) as usize;
    }

    fn add_cycles_to_node(&mut self) {
        self.add_cycles_to_node_until(self.now);
    }

    #[inline(always)]
    fn add_cycles_to_node_until(&mut self, cycle: u64) {
        if let Some(node) = self.program.tree.nodes.get_mut(self.position.node) {
            node.cycles += cycle - self.in_node_since;
        }
        self.in_node_since = cycle;
    }

    fn wait(&mut self, stall: Stall, cycles: u64) {
        if !self.position.is_counting {
            return self.position.uncounted += cycles;
        }
        let Some(slot) = self.program.slots.get_mut(self.position.slot) else {
            return self.skip(self.now + cycles);
        };
        slot.counts.stalls[stall as usize] += cycles;
        self.row.counts.stalls[stall as usize] += cycles;
        self.row.timeline.add(self.now, cycles, Activity::during(stall));
        self.now += cycles;
    }

    /// Moves on to cycle `to`, and counts the cycles before it nowhere.
    fn skip(&mut self, to: u64) {
        self.add_cycles_to_node();
        (self.now, self.in_node_since) = (to, to);
    }
}

impl Position {
    /// Obeys the next instruction if it is a checkpoint, and returns whether that instruction is counted.
    #[inline(always)]
    fn counts_from(&mut self, checkpoint: Option<Checkpoint>) -> bool {
        if let Some(checkpoint) = checkpoint {
            (self.is_counting, self.function) = (checkpoint == Checkpoint::Start, None);
        }
        self.is_counting
    }

    #[inline(always)]
    fn follow_branch(&mut self, kind: BranchKind, from: LsAddr, to: LsAddr) {
        if kind == BranchKind::Call {
            self.stack.call(self.node as u32, from.offset(4), self.stack_pointer);
            (self.function, self.called) = (None, true);
        } else if self.stack.branch(to, self.stack_pointer) {
            self.function = None;
        }
    }
}
