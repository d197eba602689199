//! The SPEs that wait for a turn, and the choice of the next.

use std::collections::{BTreeSet, VecDeque};

use crate::random::Random;

/// The seed picks a spinning SPE from this many at the front of the queue. So each soon looks again, however
/// many there are, and yet the order varies.
const SPINNING_WINDOW: usize = 3;

/// What decides when a queued SPE gets its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// It has work to do, and the seed decides.
    Working,
    /// It waits for others, so it goes behind the SPEs that have waited for longer.
    Spinning,
    /// It takes no turn before simulated time reaches this cycle.
    Sleeping(u64),
    /// An observer's clock shows this time, and the earliest SPE goes first.
    Clocked(u64),
}

#[derive(Default)]
pub(super) struct TurnQueue {
    /// Present under a seed.
    random: Option<Random>,
    /// Sorted, so that a seed's choice does not depend on the order in which threads arrived.
    working: Vec<u32>,
    spinning: VecDeque<u32>,
    sleeping: BTreeSet<(u64, u32)>,
    clocked: BTreeSet<(u64, u32)>,
}

impl TurnQueue {
    pub(super) fn new(seed: Option<u64>) -> TurnQueue {
        TurnQueue { random: seed.map(|seed| Random::new(seed, 0)), ..TurnQueue::default() }
    }

    pub(super) fn is_seeded(&self) -> bool {
        self.random.is_some()
    }

    /// How many could run now.
    pub(super) fn ready_count(&self) -> usize {
        self.working.len() + self.spinning.len() + self.clocked.len()
    }

    pub(super) fn earliest_clock(&self) -> Option<u64> {
        self.clocked.first().map(|&(clock, _)| clock)
    }

    pub(super) fn is_sleeping(&self, id: u32) -> bool {
        self.sleeping.iter().any(|&(_, sleeper)| sleeper == id)
    }

    /// Adds an SPE that is not in the queue.
    pub(super) fn insert(&mut self, id: u32, place: Place) {
        match place {
            Place::Working => self.working.insert(self.working.partition_point(|&other| other < id), id),
            Place::Spinning => self.spinning.push_back(id),
            Place::Sleeping(cycle) => _ = self.sleeping.insert((cycle, id)),
            Place::Clocked(clock) => _ = self.clocked.insert((clock, id)),
        }
    }

    pub(super) fn remove(&mut self, id: u32) {
        self.working.retain(|&other| other != id);
        self.spinning.retain(|&other| other != id);
        self.sleeping.retain(|&(_, other)| other != id);
        self.clocked.retain(|&(_, other)| other != id);
    }

    /// Takes the SPE whose turn is next, at the simulated time `present`.
    pub(super) fn pop(&mut self, mut present: u64) -> Option<u32> {
        if self.ready_count() == 0 {
            // If all of them sleep, time skips to the end of the first sleep.
            present = present.max(self.sleeping.first()?.0);
        }
        while let Some(&(_, id)) = self.sleeping.first().filter(|&&(cycle, _)| cycle <= present) {
            self.sleeping.pop_first();
            self.insert(id, Place::Working);
        }
        // All that spin have the weight of one that works, so they cannot crowd out the one that they wait for.
        let (working, spinning) = (self.working.len(), self.spinning.len().min(1));
        let drawn = self.draw(working + spinning + self.clocked.len().min(1));
        if drawn < working {
            Some(self.working.remove(drawn))
        } else if drawn < working + spinning {
            let drawn = self.draw(self.spinning.len().min(SPINNING_WINDOW));
            self.spinning.remove(drawn)
        } else {
            self.clocked.pop_first().map(|(_, id)| id)
        }
    }

    fn draw(&mut self, choices: usize) -> usize {
        self.random.as_mut().filter(|_| choices > 1).map_or(0, |random| random.below(choices as u64) as usize)
    }
}
