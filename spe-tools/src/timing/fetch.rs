//! Sequential instruction fetch, which gets the local store's one port only when no load or store wants it.

const LINE: u32 = 128;
/// The cycles from reading a line until its instructions can issue.
const REFILL: u64 = 15;

/// Two lines are buffered. Instructions leave a buffer half a line at a time, so it is free for the line
/// after next once issue is half-way through it. A branch finds both full.
#[derive(Default)]
pub(super) struct Fetch {
    /// The cycle after the one in which each buffer gets the port, or 0 if it is full.
    read_by: [u64; 2],
}

impl Fetch {
    /// Issue has reached `pc` at cycle `now`. Gives the cycle from which that instruction is there.
    #[inline]
    pub(super) fn reach(&mut self, pc: u32, now: u64) -> u64 {
        if !pc.is_multiple_of(LINE / 2) {
            return 0;
        }
        let buffer = (pc / LINE % 2) as usize;
        if pc.is_multiple_of(LINE) {
            return self.read_by[buffer].checked_sub(1).map_or(0, |read| read + REFILL);
        }
        self.read_by[buffer] = now.max(self.read_by[1 - buffer]) + 1;
        0
    }

    /// A load or store has the port in `cycle`.
    #[inline]
    pub(super) fn yield_port(&mut self, cycle: u64) {
        for read_by in &mut self.read_by {
            *read_by += u64::from(*read_by == cycle + 1);
        }
    }
}
