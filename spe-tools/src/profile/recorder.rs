//! Adds one SPE's timing to the profile.

use std::sync::{Arc, Mutex};

use spe_isa::LsAddr;
use spe_sim::{Direction, Event, View};

use super::Profile;
use super::batch::{BatchRecorder, Position};
use super::overlays::Overlays;
use super::tally::Tallies;
use crate::lock;
use crate::timing::{Batch, EventTiming, Listener, misalignment_cycles};

pub(crate) struct Recorder {
    profile: Arc<Mutex<Profile>>,
    /// The key of its tallies in the profile.
    number: u64,
    row: usize,
    /// The index of the program, and the position in it. `None` until the program has started.
    place: Option<(usize, Position)>,
    now: u64,
    /// The cycles so far that lay outside marked regions.
    uncounted: u64,
    has_regions: bool,
}

impl Recorder {
    pub(crate) fn new(shared: &Arc<Mutex<Profile>>, name: &str, system: u32) -> Recorder {
        let mut profile = lock(shared);
        profile.recorders += 1;
        let (number, row) = (profile.recorders, profile.add_row(name, system));
        Recorder {
            profile: shared.clone(),
            number,
            row,
            place: None,
            now: 0,
            uncounted: 0,
            has_regions: false,
        }
    }

    /// Whether `event` tells of a write, now or soon, to where overlays lie.
    fn replaces_overlay(&self, event: &Event<'_>) -> bool {
        let Some((_, position)) = self.place.as_ref().filter(|(_, position)| !position.overlays.is_empty())
        else {
            return false;
        };
        written_range(event).is_some_and(|(ls, size)| position.overlays.overlap(ls, size))
    }
}

/// The address and size of what `event` writes to local store, or is going to.
fn written_range(event: &Event<'_>) -> Option<(LsAddr, u32)> {
    let (command, ls, size) = match *event {
        Event::DmaIssued(command) => (command, command.ls, command.size),
        Event::DmaMoved { command, ls, size, .. } => (command, ls, size),
        Event::WrittenFromOutside { ls, size } => return Some((ls, size)),
        _ => return None,
    };
    (command.opcode.direction() == Some(Direction::Get)).then_some((ls, size))
}

impl Listener for Recorder {
    fn needs_entries(&self) -> bool {
        true
    }

    /// Entries are attributed to the overlay that is in local store, so they must come before a get replaces it.
    /// Programs are numbered at their first batches, which thus come in the order of their starts.
    /// Whether DMA is counted depends on the checkpoints before it.
    fn needs_batch_before(&self, event: &Event<'_>) -> bool {
        let is_dma = matches!(event, Event::DmaIssued(_) | Event::DmaMoved { .. });
        self.has_regions && is_dma
            || self.replaces_overlay(event)
            || self.place.is_none() && matches!(event, Event::Started)
    }

    fn event(&mut self, _: &View<'_>, event: &Event<'_>, _: &EventTiming) {
        let is_counting = self.place.as_ref().is_none_or(|(_, position)| position.is_counting);
        match *event {
            Event::Loaded(_) => return self.place = None,
            Event::DmaIssued(_) => {
                return lock(&self.profile).rows[self.row].dma_commands += u64::from(is_counting);
            }
            Event::DmaMoved { command, ls, ea, size } if is_counting => {
                let (mut profile, cycles) = (lock(&self.profile), misalignment_cycles(ls, ea, size));
                profile.rows[self.row].dma_bytes += u64::from(size);
                if let Some(&(program, _)) = self.place.as_ref().filter(|_| cycles != 0) {
                    let all = profile.programs[program].misaligned_dma.entry(command.pc.0).or_default();
                    (all.transfers, all.cycles) = (all.transfers + 1, all.cycles + cycles);
                    all.offsets = [ls.0.into(), ea.0].map(|address: u64| address % 128);
                }
            }
            _ => {}
        }
        if self.replaces_overlay(event)
            && let Some((_, position)) = &mut self.place
        {
            position.overlays.forget();
        }
    }

    fn batch(&mut self, spe: &View<'_>, batch: &Batch<'_>) {
        let profile = &mut *lock(&self.profile);
        let &mut (program, ref mut position) = self.place.get_or_insert_with(|| {
            let program = profile.program(spe.image(), spe.cpu());
            // A program that is loaded again keeps its tallies.
            if profile.tallies.get(&self.number).is_some_and(|tallies| tallies.program != program) {
                profile.close_tallies(self.number);
            }
            self.has_regions = profile.programs[program].has_regions;
            (program, Position::new(&profile.programs[program], Overlays::of(spe.image()), self.uncounted))
        });
        let new = || Tallies { row: self.row, program, by_transition: Vec::new() };
        let tallies = &mut profile.tallies.entry(self.number).or_insert_with(new).by_transition;
        tallies.resize_with(batch.transitions.count(), Box::default);
        let (program, row) = (&mut profile.programs[program], &mut profile.rows[self.row]);
        BatchRecorder::new(position, program, row, self.now).record(spe, batch, tallies);
        (self.now, self.uncounted) = (batch.now, position.uncounted);
    }

    fn forget_transitions(&mut self) {
        lock(&self.profile).close_tallies(self.number);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        lock(&self.profile).close_tallies(self.number);
    }
}
