//! A cycle count that any thread can read.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use portable_atomic::AtomicU64;

/// The timing model's totals for one SPE, from `ppu_host::session::Session::count_cycles`.
///
/// They are exact once a run has returned, and a little behind during one. Clones read the same totals.
#[derive(Clone, Debug, Default)]
pub struct CycleCounter(Arc<Totals>);

#[derive(Debug, Default)]
struct Totals {
    cycles: AtomicU64,
    instructions: AtomicU64,
}

impl CycleCounter {
    /// The cycles that the SPE has spent in runs, stalls and waits included. There are 3.2 in a nanosecond.
    pub fn cycles(&self) -> u64 {
        self.0.cycles.load(Ordering::Relaxed)
    }

    /// The instructions that it has issued.
    pub fn instructions(&self) -> u64 {
        self.0.instructions.load(Ordering::Relaxed)
    }

    pub(super) fn set(&self, cycles: u64, instructions: u64) {
        self.0.cycles.store(cycles, Ordering::Relaxed);
        self.0.instructions.store(instructions, Ordering::Relaxed);
    }
}
