//! Counts how often the interpreter has started a block at each address.

use spe_isa::LS_SIZE;

/// The visits for which compiled code is not entered at an address, after it has returned too soon from there.
const BACK_OFF: u8 = 64;

/// The interpreter counts down an address's passes, and returns to the dispatcher when it has none left. It has
/// none at the first visit, when it is hot, and wherever there may be compiled code.
pub(super) struct Profile {
    /// An address is hot after this many visits.
    pub(super) hot: u8,
    /// Indexed by word.
    pub(super) passes: Vec<u8>,
    /// The visits so far plus the passes that are left.
    granted: Vec<u8>,
}

/// What [`Profile::visit`] found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visit {
    First,
    Cold,
    /// The count starts again.
    Hot,
}

fn index(pc: u32) -> usize {
    pc as usize / 4
}

impl Profile {
    pub(super) fn new(hot: u8) -> Profile {
        Profile { hot, passes: vec![0; index(LS_SIZE)], granted: vec![0; index(LS_SIZE)] }
    }

    /// Counts a visit if `pc` has a pass left, as the interpreter would.
    #[inline]
    pub(super) fn take_pass(&mut self, pc: u32) -> bool {
        let passes = &mut self.passes[index(pc)];
        passes.checked_sub(1).map(|left| *passes = left).is_some()
    }

    /// Counts a visit to an address with no passes.
    pub(super) fn visit(&mut self, pc: u32) -> Visit {
        let granted = &mut self.granted[index(pc)];
        let visit;
        (visit, *granted) = match *granted {
            0 => (Visit::First, 1),
            visits if visits >= self.hot => (Visit::Hot, 1),
            visits => (Visit::Cold, visits + 1),
        };
        visit
    }

    /// Gives an address with no passes those that last until it is hot.
    pub(super) fn grant_passes(&mut self, pc: u32) {
        self.passes[index(pc)] = self.hot - std::mem::replace(&mut self.granted[index(pc)], self.hot);
    }

    /// The visits since `pc` was last hot, that one included.
    pub(super) fn visits(&self, pc: u32) -> u8 {
        self.granted[index(pc)] - self.passes[index(pc)]
    }

    /// Has the interpreter pass `pc` for a while, although it has compiled code.
    pub(super) fn back_off(&mut self, pc: u32) {
        let passes = BACK_OFF.min(self.hot - 1);
        (self.passes[index(pc)], self.granted[index(pc)]) = (passes, passes + 1);
    }

    /// Makes the next visit to `pc` a hot one.
    pub(super) fn make_hot(&mut self, pc: u32) {
        self.set_visits(pc, self.hot);
    }

    /// Takes away the passes of `pc`, and sets its count of visits.
    pub(super) fn set_visits(&mut self, pc: u32, visits: u8) {
        (self.passes[index(pc)], self.granted[index(pc)]) = (0, visits);
    }
}
