//! The bandwidth that the SPEs of one system share.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spe_sim::Direction;

/// The cycles for which a 128-byte request holds an SPE's port in one direction: 25.6 GB/s.
const PORT_CYCLES: u64 = 16;
/// The cycles for which a request holds main memory, whose two directions share the 22.8 GB/s that has been
/// published for a PS3.
pub(super) const MEMORY_CYCLES: u64 = 18;
/// How many busy periods are kept. The SPEs' clocks stay close together, so older periods are past for all of
/// them.
const MAX_PERIODS: usize = 256;
/// How many of them are searched first.
const RECENT_PERIODS: usize = 4;

/// The periods in which a resource is busy, in order. A transfer is many small requests, so it can fill any
/// gap.
#[derive(Default)]
struct BusyPeriods(Vec<Range<u64>>);

impl BusyPeriods {
    /// Reserves the first `cycles` free cycles from `start` on, and returns the cycle after the last.
    fn reserve(&mut self, start: u64, cycles: u64) -> u64 {
        // Nearly every reservation lands among the last few periods.
        let recent = self.0.len().saturating_sub(RECENT_PERIODS);
        let from = if self.0.get(recent).is_some_and(|busy| busy.end < start) { recent } else { 0 };
        let first = from + self.0[from..].partition_point(|busy| busy.end < start);
        let (mut merged, mut next) = (start..start + cycles, first);
        while let Some(busy) = self.0.get(next).filter(|busy| busy.start < merged.end) {
            merged = merged.start.min(busy.start)..merged.end + (busy.end - busy.start.max(start));
            next += 1;
        }
        let end = merged.end;
        if next == first {
            self.0.insert(first, merged);
        } else {
            self.0[first] = merged;
            self.0.drain(first + 1..next);
        }
        if self.0.len() == 2 * MAX_PERIODS {
            self.0.drain(..MAX_PERIODS);
        }
        end
    }
}

#[derive(Default)]
struct Ports {
    inbound: BusyPeriods,
    outbound: BusyPeriods,
}

#[derive(Default)]
pub(crate) struct Bus {
    memory: BusyPeriods,
    /// By the SPE's id.
    ports: FxHashMap<u32, Ports>,
}

impl Bus {
    /// Reserves `requests` bus requests between SPE `own` and SPE `other`, or main memory for `None`. Returns
    /// the cycle at which the last ends.
    pub(super) fn transfer(
        &mut self,
        own: u32,
        other: Option<u32>,
        direction: Direction,
        start: u64,
        requests: u64,
    ) -> u64 {
        let mut reserve_port = |spe: u32, direction: Direction| {
            let ports = self.ports.entry(spe).or_default();
            let port = match direction {
                Direction::Get => &mut ports.inbound,
                Direction::Put => &mut ports.outbound,
            };
            port.reserve(start, requests * PORT_CYCLES)
        };
        let opposite = if direction == Direction::Get { Direction::Put } else { Direction::Get };
        let near_end = reserve_port(own, direction);
        near_end.max(match other {
            Some(spe) => reserve_port(spe, opposite),
            None => self.memory.reserve(start, requests * MEMORY_CYCLES),
        })
    }

    pub(super) fn forget(&mut self, spe: u32) {
        self.ports.remove(&spe);
    }
}

#[cfg(test)]
mod tests {
    use super::{BusyPeriods, MAX_PERIODS};

    #[test]
    fn a_reservation_fills_the_gaps_between_earlier_ones() {
        let mut periods = BusyPeriods::default();
        assert_eq!(periods.reserve(100, 10), 110);
        assert_eq!(periods.reserve(120, 10), 130);
        assert_eq!(periods.reserve(90, 10), 100);
        assert_eq!(periods.reserve(105, 15), 135);
        assert_eq!(periods.reserve(0, 91), 136);
    }

    #[test]
    fn old_periods_are_forgotten() {
        let mut periods = BusyPeriods::default();
        for n in 0..10_000 {
            assert_eq!(periods.reserve(n * 10, 5), n * 10 + 5);
        }
        assert!(periods.0.len() < 2 * MAX_PERIODS);
    }
}
