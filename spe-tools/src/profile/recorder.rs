//! Adds one SPE's timing to the profile.

use std::sync::{Arc, Mutex};

use spe_isa::LsAddr;
use spe_sim::{Direction, Event, View};

use super::overlays::Overlays;
use super::program::{BranchKind, Program};
use super::timeline::Activity;
use super::{Profile, SpeProfile};
use crate::call_stack::CallStack;
use crate::lock;
use crate::timing::{Batch, Entry, EventTiming, Listener, Pairing, Stall};

pub(crate) struct Recorder {
    profile: Arc<Mutex<Profile>>,
    row: usize,
    /// `None` until the program has run its first instructions.
    position: Option<Position>,
    now: u64,
}

/// Where the SPE is in its program.
#[derive(Default)]
struct Position {
    program: usize,
    overlays: Overlays,
    /// Each frame holds its caller's node in the call tree.
    stack: CallStack<u32>,
    /// The last instruction's slot, its node in the call tree, and the function for which that node stands.
    slot: usize,
    node: usize,
    function: Option<u32>,
    /// Whether the last instruction was a call.
    called: bool,
    /// The slot and issue cycle of the last taken branch's target. The slot is `None` until that has issued.
    target: (Option<usize>, u64),
}

impl Recorder {
    pub(crate) fn new(profile: &Arc<Mutex<Profile>>, name: &str) -> Recorder {
        Recorder { profile: profile.clone(), row: lock(profile).add_row(name), position: None, now: 0 }
    }
}

impl Listener for Recorder {
    fn needs_entries(&self) -> bool {
        true
    }

    /// Entries are attributed to the overlay that is in local store, so they must come before a get replaces it.
    fn needs_batch_before(&self, event: &Event<'_>) -> bool {
        let in_overlay =
            |ls, size| self.position.as_ref().is_none_or(|position| position.overlays.overlap(ls, size));
        match event {
            Event::DmaIssued(command) => {
                command.opcode.direction() == Some(Direction::Get) && in_overlay(command.ls, command.size)
            }
            _ => false,
        }
    }

    fn event(&mut self, _: &View<'_>, event: &Event<'_>, _: &EventTiming) {
        let written = match *event {
            Event::Loaded(_) => return self.position = None,
            Event::DmaIssued(_) => return lock(&self.profile).rows[self.row].dma_commands += 1,
            Event::DmaMoved { command, ls, size, .. } => {
                lock(&self.profile).rows[self.row].dma_bytes += u64::from(size);
                (command.opcode.direction() == Some(Direction::Get)).then_some((ls, size))
            }
            Event::WrittenFromOutside { ls, size } => Some((ls, size)),
            _ => None,
        };
        if let (Some(position), Some((ls, size))) = (&mut self.position, written)
            && position.overlays.overlap(ls, size)
        {
            position.overlays.forget();
        }
    }

    fn batch(&mut self, spe: &View<'_>, batch: &Batch<'_>) {
        let profile = &mut *lock(&self.profile);
        let position = self.position.get_or_insert_with(|| Position {
            program: profile.program(spe.image(), spe.cpu()),
            overlays: Overlays::of(spe.image()),
            slot: usize::MAX,
            ..Position::default()
        });
        let (program, row) = (&mut profile.programs[position.program], &mut profile.rows[self.row]);
        let mut recorder = BatchRecorder {
            position,
            program,
            row,
            now: self.now,
            issuing_since: self.now,
            in_node_since: self.now,
        };
        for &entry in batch.entries {
            match entry {
                Entry::Instruction { pc, word, pairing } => recorder.instruction(spe, pc.0, word, pairing),
                Entry::Before(stall, cycles) => recorder.wait_to_issue(stall, cycles.into()),
                Entry::After(stall, cycles) => recorder.stall(stall, cycles),
                Entry::Skip { to } => recorder.skip(to),
                Entry::Jump { to, stack } => recorder.jump(to, stack),
            }
        }
        recorder.skip(recorder.now);
        (self.now, recorder.row.end) = (recorder.now, recorder.row.end.max(recorder.now));
    }
}

/// Records one batch. The timeline and the call tree are updated once for each stretch of cycles, not for
/// each instruction.
struct BatchRecorder<'a> {
    position: &'a mut Position,
    program: &'a mut Program,
    row: &'a mut SpeProfile,
    now: u64,
    issuing_since: u64,
    in_node_since: u64,
}

impl BatchRecorder<'_> {
    #[inline(always)]
    fn instruction(&mut self, spe: &View<'_>, pc: u32, word: u32, pairing: Pairing) {
        let number = self.program.slot(pc, self.position.overlays.at(spe, pc), word);
        let slot = &mut self.program.slots[number];
        let dual = u64::from(pairing == Pairing::Dual);
        for counts in [&mut slot.counts, &mut self.row.counts] {
            counts.instructions += 1;
            counts.dual += dual;
            counts.flops += u64::from(slot.flops);
        }
        slot.misaligned += u64::from(pairing == Pairing::Misaligned);
        if self.position.target.0.is_none() {
            self.position.target = (Some(number), self.now);
        }
        slot.issue_cycle = (self.now - dual).saturating_sub(self.position.target.1);
        self.position.slot = number;
        let function = slot.function;
        if self.position.function != Some(function) {
            self.enter(function);
        }
        self.now += 1 - dual;
    }

    #[inline(always)]
    fn enter(&mut self, function: u32) {
        self.add_cycles_to_node();
        self.program.functions[function as usize].calls +=
            u64::from(std::mem::take(&mut self.position.called));
        self.position.function = Some(function);
        self.position.node = self.program.tree.node(&self.position.stack, function) as usize;
    }

    #[inline(always)]
    fn add_cycles_to_node(&mut self) {
        if let Some(node) = self.program.tree.nodes.get_mut(self.position.node) {
            node.cycles += self.now - self.in_node_since;
        }
        self.in_node_since = self.now;
    }

    #[inline(always)]
    fn wait_to_issue(&mut self, stall: Stall, cycles: u64) {
        if self.position.target.0 == Some(self.position.slot) {
            self.position.target.1 += cycles;
        } else {
            self.program.slots[self.position.slot].issue_cycle += cycles;
        }
        self.stall(stall, cycles);
    }

    #[inline(always)]
    fn stall(&mut self, stall: Stall, cycles: u64) {
        let Some(slot) = self.program.slots.get_mut(self.position.slot) else {
            return self.skip(self.now + cycles);
        };
        slot.counts.stalls[stall as usize] += cycles;
        self.row.counts.stalls[stall as usize] += cycles;
        self.row.timeline.add(self.issuing_since, self.now - self.issuing_since, Activity::Issuing);
        self.row.timeline.add(self.now, cycles, Activity::during(stall));
        self.now += cycles;
        self.issuing_since = self.now;
    }

    /// Adds the current stretch to the timeline and the call tree, and begins a new one at cycle `to`.
    #[inline(always)]
    fn skip(&mut self, to: u64) {
        self.add_cycles_to_node();
        self.row.timeline.add(self.issuing_since, self.now - self.issuing_since, Activity::Issuing);
        (self.now, self.issuing_since, self.in_node_since) = (to, to, to);
    }

    #[inline(always)]
    fn jump(&mut self, to: LsAddr, stack_pointer: LsAddr) {
        let position = &mut *self.position;
        position.target.0 = None;
        match self.program.slots.get(position.slot).map(|slot| (slot.branch_kind, slot.address)) {
            Some((BranchKind::Call, address)) => {
                position.stack.call(position.node as u32, LsAddr(address + 4), stack_pointer);
                (position.function, position.called) = (None, true);
            }
            Some((BranchKind::Indirect, _)) if position.stack.branch(to, stack_pointer) => {
                position.function = None
            }
            _ => {}
        }
    }
}
