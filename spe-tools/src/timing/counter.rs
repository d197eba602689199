//! A cycle count that any thread can read.

use std::sync::{Arc, Mutex};

use crate::lock;

/// The timing model's totals for one SPE, from `ppu_host::session::Session::count_cycles`.
///
/// They are exact once a run has returned, and a little behind during one. Clones read the same totals.
#[derive(Clone, Debug, Default)]
pub struct CycleCounter(Arc<Mutex<(u64, u64)>>);

impl CycleCounter {
    /// The cycles that the SPE has spent in runs, stalls and waits included. There are 3.2 in a nanosecond.
    pub fn cycles(&self) -> u64 {
        lock(&self.0).0
    }

    /// The instructions that it has issued.
    pub fn instructions(&self) -> u64 {
        lock(&self.0).1
    }

    pub(super) fn set(&self, cycles: u64, instructions: u64) {
        *lock(&self.0) = (cycles, instructions);
    }
}
