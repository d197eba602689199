//! The bandwidth that the SPEs of one system share.

use std::collections::BTreeMap;
use std::ops::Range;

use spe_sim::Direction;

/// The cycles for which a 128-byte request holds an SPE's port in one direction: 25.6 GB/s.
const PORT_CYCLES: u64 = 16;
/// The same for main memory, in both directions together: the 22.8 GB/s measured on a PS3.
const MEMORY_CYCLES: u64 = 18;
/// The busy periods that are remembered. SPEs keep close in time, so older ones are past for all of them.
const REMEMBERED: usize = 256;

/// When something is busy, in order. A transfer is many small requests, so it can use any gap.
#[derive(Default)]
struct Calendar(Vec<Range<u64>>);

impl Calendar {
    /// Takes the first `cycles` free cycles from `start` on, and gives the end of the last.
    fn reserve(&mut self, start: u64, cycles: u64) -> u64 {
        let first = self.0.partition_point(|busy| busy.end < start);
        let (mut merged, mut next) = (start..start + cycles, first);
        while let Some(busy) = self.0.get(next).filter(|busy| busy.start < merged.end) {
            merged = merged.start.min(busy.start)..merged.end + (busy.end - busy.start.max(start));
            next += 1;
        }
        let end = merged.end;
        self.0.splice(first..next, [merged]);
        if self.0.len() == 2 * REMEMBERED {
            self.0.drain(..REMEMBERED);
        }
        end
    }
}

#[derive(Default)]
pub(crate) struct Bus {
    memory: Calendar,
    /// The way into and the way out of each SPE.
    ports: BTreeMap<u32, [Calendar; 2]>,
}

impl Bus {
    /// Books `requests` between SPE `own` and SPE `other`, or else main memory. Gives the end of the last.
    pub(super) fn carry(
        &mut self,
        own: u32,
        other: Option<u32>,
        way: Direction,
        start: u64,
        requests: u64,
    ) -> u64 {
        let outward = way == Direction::Put;
        let mut through = |spe: u32, outward: bool| {
            self.ports.entry(spe).or_default()[usize::from(outward)].reserve(start, requests * PORT_CYCLES)
        };
        let near_end = through(own, outward);
        near_end.max(match other {
            Some(spe) => through(spe, !outward),
            None => self.memory.reserve(start, requests * MEMORY_CYCLES),
        })
    }

    pub(super) fn forget(&mut self, spe: u32) {
        self.ports.remove(&spe);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_fills_the_gaps_between_earlier_ones() {
        let mut calendar = Calendar::default();
        assert_eq!(calendar.reserve(100, 10), 110);
        assert_eq!(calendar.reserve(120, 10), 130);
        assert_eq!(calendar.reserve(90, 10), 100);
        assert_eq!(calendar.reserve(105, 15), 135);
        assert_eq!(calendar.reserve(0, 91), 136);
    }

    #[test]
    fn old_periods_are_forgotten() {
        let mut calendar = Calendar::default();
        for n in 0..10_000 {
            assert_eq!(calendar.reserve(n * 10, 5), n * 10 + 5);
        }
        assert!(calendar.0.len() < 2 * REMEMBERED);
    }
}
