//! Chooses the `putllc` commands that fail although no store has reached their line, as any may on the chip.

use rustc_hash::FxHashSet;
use spe_isa::LsAddr;

use crate::random::Random;

/// Apart from the first from each instruction, one `putllc` in about this many fails.
const PERIOD: u64 = 32;
/// This many succeed after each failure, so that even a loop which needs several in a row ends.
const RESPITE: u64 = 8;

pub(crate) struct SpuriousFailures {
    random: Random,
    /// The instructions whose `putllc` has been made to fail.
    failed_sites: FxHashSet<u32>,
    /// How many more succeed before the next failure at one of those.
    successes_left: u64,
    has_just_failed: bool,
}

impl SpuriousFailures {
    pub(crate) fn new(random: Random) -> SpuriousFailures {
        SpuriousFailures {
            random,
            failed_sites: FxHashSet::default(),
            successes_left: 0,
            has_just_failed: false,
        }
    }

    /// Whether the `putllc` at `pc`, which holds its reservation, is to fail. Two never fail in a row.
    pub(super) fn strikes(&mut self, pc: LsAddr) -> bool {
        let fails = !self.has_just_failed && (self.failed_sites.insert(pc.0) || self.successes_left == 0);
        self.successes_left = match fails {
            true => RESPITE + self.random.below(2 * (PERIOD - RESPITE)),
            false => self.successes_left.saturating_sub(1),
        };
        self.has_just_failed = fails;
        fails
    }
}
