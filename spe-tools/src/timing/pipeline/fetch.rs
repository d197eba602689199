//! Sequential instruction fetch, which gets the local store's one port only when no load or store wants it.

use spe_isa::LsAddr;

use super::state::Delay;

const LINE: u32 = 128;
/// The cycles from reading a line until its instructions can issue.
const REFILL: u64 = 15;

/// Two line buffers. Instructions leave a buffer half a line at a time, so its refill can start once issue
/// reaches the middle of its line. After a branch both count as full.
#[derive(Default)]
pub(super) struct Fetch {
    /// For each buffer, the cycle in which it reads local store, plus 1; or 0 if it is full.
    read_by: [u64; 2],
}

impl Fetch {
    /// Records that issue has reached `pc` in cycle `now`. Returns the first cycle in which that instruction
    /// is available.
    #[inline]
    pub(super) fn available_at(&mut self, LsAddr(pc): LsAddr, now: u64) -> u64 {
        if !pc.is_multiple_of(LINE / 2) {
            return 0;
        }
        let buffer = (pc / LINE % 2) as usize;
        if pc.is_multiple_of(LINE) {
            return Fetch::refilled(self.read_by[buffer]);
        }
        self.read_by[buffer] = now.max(self.read_by[1 - buffer]) + 1;
        0
    }

    /// A load or store uses the port in `cycle`, which delays any refill that was due then.
    #[inline]
    pub(super) fn yield_port(&mut self, cycle: u64) {
        for read_by in &mut self.read_by {
            *read_by += u64::from(*read_by == cycle + 1);
        }
    }

    /// For each buffer, how long after `last_issue` its instructions are available.
    pub(super) fn delays(&self, last_issue: u64) -> [Delay; 2] {
        self.read_by.map(|read_by| Fetch::refilled(read_by).saturating_sub(last_issue) as Delay)
    }

    /// The inverse of [`Self::delays`].
    pub(super) fn from_delays(delays: [Delay; 2], last_issue: u64) -> Fetch {
        let read_by = |delay| if delay == 0 { 0 } else { last_issue + u64::from(delay) + 1 - REFILL };
        Fetch { read_by: delays.map(read_by) }
    }

    #[inline]
    fn refilled(read_by: u64) -> u64 {
        if read_by == 0 { 0 } else { read_by - 1 + REFILL }
    }
}
