//! Enters one SPE's ledger into the profile.

use std::sync::{Arc, Mutex};

use spe_sim::{Direction, Event, View};

use super::Profile;
use super::calls::Stack;
use super::overlays::Overlays;
use super::program::Link;
use super::strip::Activity;
use crate::lock;
use crate::timing::{Entry, Pairing};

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

    /// Whether what has run so far must be recorded before the event takes its course.
    pub(crate) fn changes_code(&self, event: &Event<'_>) -> bool {
        let in_overlay = |ls, size| self.place.as_ref().is_none_or(|place| place.overlays.overlap(ls, size));
        match event {
            Event::DmaIssued(command) => {
                command.opcode.direction() == Some(Direction::Get) && in_overlay(command.ls, command.size)
            }
            _ => false,
        }
    }

    pub(crate) fn event(&mut self, event: &Event<'_>) {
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
            && place.overlays.overlap(ls, size)
        {
            place.overlays.forget();
        }
    }

    pub(crate) fn record(&mut self, spe: &View<'_>, entries: &[Entry]) {
        let profile = &mut *lock(&self.profile);
        let place = self.place.get_or_insert_with(|| Place {
            program: profile.program(spe.image(), spe.cpu()),
            overlays: Overlays::of(spe.image()),
            slot: usize::MAX,
            ..Place::default()
        });
        let (program, row) = (&mut profile.programs[place.program], &mut profile.rows[self.row]);
        let mut now = self.now;
        for &entry in entries {
            let (cycles, activity) = match entry {
                Entry::Instruction { pc, word, pairing } => {
                    place.slot = program.slot(pc, place.overlays.at(spe, pc), word);
                    let slot = &mut program.slots[place.slot];
                    if place.function != Some(slot.function) {
                        let called = std::mem::take(&mut place.called);
                        program.functions[slot.function as usize].calls += u64::from(called);
                        place.function = Some(slot.function);
                        place.node = place.stack.node(&mut program.tree, slot.function) as usize;
                    }
                    let dual = u64::from(pairing == Pairing::Dual);
                    for counts in [&mut slot.counts, &mut row.counts] {
                        counts.instructions += 1;
                        counts.dual += dual;
                        counts.flops += u64::from(slot.flops);
                    }
                    slot.misaligned += u64::from(pairing == Pairing::Misaligned);
                    if place.target.0.is_none() {
                        place.target = (Some(place.slot), now);
                    }
                    slot.issue_cycle = (now - dual).saturating_sub(place.target.1);
                    (1 - dual, Activity::Issuing)
                }
                Entry::Before(stall, cycles) => {
                    let (slot, cycles) = (&mut program.slots[place.slot], u64::from(cycles));
                    *if place.target.0 == Some(place.slot) {
                        &mut place.target.1
                    } else {
                        &mut slot.issue_cycle
                    } += cycles;
                    slot.counts.stalls[stall as usize] += cycles;
                    row.counts.stalls[stall as usize] += cycles;
                    (cycles, Activity::during(stall))
                }
                Entry::After(stall, cycles) if place.slot != usize::MAX => {
                    program.slots[place.slot].counts.stalls[stall as usize] += cycles;
                    row.counts.stalls[stall as usize] += cycles;
                    (cycles, Activity::during(stall))
                }
                Entry::After(_, cycles) => {
                    now += cycles;
                    continue;
                }
                Entry::Skip { to } => {
                    now = to;
                    continue;
                }
                Entry::Jump { to, stack } => {
                    place.target.0 = None;
                    let from = program.slots.get(place.slot).map(|slot| (slot.link, slot.address));
                    if let Some((Link::Call, address)) = from {
                        place.stack.call(place.node as u32, address + 4, stack);
                        (place.function, place.called) = (None, true);
                    } else if matches!(from, Some((Link::Indirect, _))) && place.stack.branch(to, stack) {
                        place.function = None;
                    }
                    continue;
                }
            };
            program.tree.nodes[place.node].cycles += cycles;
            row.strip.add(now, cycles, activity);
            now += cycles;
        }
        (self.now, row.end) = (now, row.end.max(now));
    }
}
