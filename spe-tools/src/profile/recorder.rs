//! Enters one SPE's ledger into the profile.

use std::sync::{Arc, Mutex};

use spe_sim::{Direction, Event, View};

use super::calls::Stack;
use super::overlays::Overlays;
use super::program::{Link, Program};
use super::strip::Activity;
use super::{Profile, Row};
use crate::lock;
use crate::timing::{Batch, Entry, EventTiming, Listener, Pairing, Stall};

pub(crate) struct Recorder {
    profile: Arc<Mutex<Profile>>,
    row: usize,
    /// Found when it first runs.
    place: Option<Place>,
    now: u64,
}

/// Where the SPE is in its program.
#[derive(Default)]
struct Place {
    program: usize,
    overlays: Overlays,
    stack: Stack,
    /// The last instruction's slot, its node in the call tree, and the function for which that node stands.
    slot: usize,
    node: usize,
    function: Option<u32>,
    /// Whether the last instruction was a call.
    called: bool,
    /// The slot and issue cycle of the last taken branch's target; no slot until it has come.
    target: (Option<usize>, u64),
}

impl Recorder {
    pub(crate) fn new(profile: &Arc<Mutex<Profile>>, name: &str) -> Recorder {
        Recorder { profile: profile.clone(), row: lock(profile).add_row(name), place: None, now: 0 }
    }
}

impl Listener for Recorder {
    fn needs_entries(&self) -> bool {
        true
    }

    /// Entries are attributed to the overlay that is in local store, so they must come before a get replaces it.
    fn needs_batch_before(&self, event: &Event<'_>) -> bool {
        let in_overlay = |ls, size| self.place.as_ref().is_none_or(|place| place.overlays.overlap(ls, size));
        match event {
            Event::DmaIssued(command) => {
                command.opcode.direction() == Some(Direction::Get) && in_overlay(command.ls.0, command.size)
            }
            _ => false,
        }
    }

    fn event(&mut self, _: &View<'_>, event: &Event<'_>, _: &EventTiming) {
        let written = match *event {
            Event::Loaded(_) => return self.place = None,
            Event::DmaIssued(_) => return lock(&self.profile).rows[self.row].dma_commands += 1,
            Event::DmaMoved { command, ls, size, .. } => {
                lock(&self.profile).rows[self.row].dma_bytes += u64::from(size);
                (command.opcode.direction() == Some(Direction::Get)).then_some((ls, size))
            }
            Event::WrittenFromOutside { ls, size } => Some((ls, size)),
            _ => None,
        };
        if let (Some(place), Some((ls, size))) = (&mut self.place, written)
            && place.overlays.overlap(ls.0, size)
        {
            place.overlays.forget();
        }
    }

    fn batch(&mut self, spe: &View<'_>, batch: &Batch<'_>) {
        let profile = &mut *lock(&self.profile);
        let place = self.place.get_or_insert_with(|| Place {
            program: profile.program(spe.image(), spe.cpu()),
            overlays: Overlays::of(spe.image()),
            slot: usize::MAX,
            ..Place::default()
        });
        let (program, row) = (&mut profile.programs[place.program], &mut profile.rows[self.row]);
        let mut tally =
            Tally { place, program, row, now: self.now, issuing_since: self.now, in_node_since: self.now };
        for &entry in batch.entries {
            match entry {
                Entry::Instruction { pc, word, pairing } => tally.instruction(spe, pc, word, pairing),
                Entry::Before(stall, cycles) => tally.wait_to_issue(stall, cycles.into()),
                Entry::After(stall, cycles) => tally.stall(stall, cycles),
                Entry::Skip { to } => tally.skip(to),
                Entry::Jump { to, stack } => tally.jump(to, stack),
            }
        }
        tally.skip(tally.now);
        (self.now, tally.row.end) = (tally.now, tally.row.end.max(tally.now));
    }
}

/// One batch being entered. The timeline and the call tree are given whole stretches of cycles.
struct Tally<'a> {
    place: &'a mut Place,
    program: &'a mut Program,
    row: &'a mut Row,
    now: u64,
    issuing_since: u64,
    in_node_since: u64,
}

impl Tally<'_> {
    #[inline(always)]
    fn instruction(&mut self, spe: &View<'_>, pc: u32, word: u32, pairing: Pairing) {
        let number = self.program.slot(pc, self.place.overlays.at(spe, pc), word);
        let slot = &mut self.program.slots[number];
        let dual = u64::from(pairing == Pairing::Dual);
        for counts in [&mut slot.counts, &mut self.row.counts] {
            counts.instructions += 1;
            counts.dual += dual;
            counts.flops += u64::from(slot.flops);
        }
        slot.misaligned += u64::from(pairing == Pairing::Misaligned);
        if self.place.target.0.is_none() {
            self.place.target = (Some(number), self.now);
        }
        slot.issue_cycle = (self.now - dual).saturating_sub(self.place.target.1);
        self.place.slot = number;
        let function = slot.function;
        if self.place.function != Some(function) {
            self.enter(function);
        }
        self.now += 1 - dual;
    }

    #[inline(always)]
    fn enter(&mut self, function: u32) {
        self.charge_node();
        self.program.functions[function as usize].calls += u64::from(std::mem::take(&mut self.place.called));
        self.place.function = Some(function);
        self.place.node = self.place.stack.node(&mut self.program.tree, function) as usize;
    }

    #[inline(always)]
    fn charge_node(&mut self) {
        if let Some(node) = self.program.tree.nodes.get_mut(self.place.node) {
            node.cycles += self.now - self.in_node_since;
        }
        self.in_node_since = self.now;
    }

    #[inline(always)]
    fn wait_to_issue(&mut self, stall: Stall, cycles: u64) {
        if self.place.target.0 == Some(self.place.slot) {
            self.place.target.1 += cycles;
        } else {
            self.program.slots[self.place.slot].issue_cycle += cycles;
        }
        self.stall(stall, cycles);
    }

    #[inline(always)]
    fn stall(&mut self, stall: Stall, cycles: u64) {
        let Some(slot) = self.program.slots.get_mut(self.place.slot) else {
            return self.skip(self.now + cycles);
        };
        slot.counts.stalls[stall as usize] += cycles;
        self.row.counts.stalls[stall as usize] += cycles;
        self.row.strip.add(self.issuing_since, self.now - self.issuing_since, Activity::Issuing);
        self.row.strip.add(self.now, cycles, Activity::during(stall));
        self.now += cycles;
        self.issuing_since = self.now;
    }

    /// Ends both stretches, and begins new ones at `to`.
    #[inline(always)]
    fn skip(&mut self, to: u64) {
        self.charge_node();
        self.row.strip.add(self.issuing_since, self.now - self.issuing_since, Activity::Issuing);
        (self.now, self.issuing_since, self.in_node_since) = (to, to, to);
    }

    #[inline(always)]
    fn jump(&mut self, to: u32, stack_pointer: u32) {
        let place = &mut *self.place;
        place.target.0 = None;
        match self.program.slots.get(place.slot).map(|slot| (slot.link, slot.address)) {
            Some((Link::Call, address)) => {
                place.stack.call(place.node as u32, address + 4, stack_pointer);
                (place.function, place.called) = (None, true);
            }
            Some((Link::Indirect, _)) if place.stack.branch(to, stack_pointer) => place.function = None,
            _ => {}
        }
    }
}
