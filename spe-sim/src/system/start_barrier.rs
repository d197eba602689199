//! Holds back the SPEs that a host starts one after another, so that they begin together.
//!
//! An SPE joins the others at their current simulated time. If the first could run while the host was still
//! starting the rest, a seed would not reproduce the run, and a profile would show parallel work as serial.
//!
//! The barrier opens when the host shows that it has started them all: it waits, runs an SPE on its own
//! thread, cancels one, or keeps polling. A host can also wait where the simulator cannot see it, as in
//! `pthread_join`, so a limit on wall-clock time is the last resort.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::sync::lock;

/// How long it stays closed after an announced start. Reproducibility depends on it, so it is generous.
const ANNOUNCED_LIMIT: Duration = Duration::from_millis(200);
/// How long it stays closed after an unannounced start. A C host usually reaches this limit, so it is short.
const UNANNOUNCED_LIMIT: Duration = Duration::from_millis(10);
/// How many unannounced starts close it, so that a host which starts thousands of programs is not slowed.
const MAX_UNANNOUNCED: u32 = 200;
/// A host that polls this many times with no start in between is waiting.
const MAX_POLLS: u32 = 100;

/// The start barrier of one system.
#[derive(Debug, Default)]
pub struct StartBarrier {
    state: Mutex<State>,
    opened: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// While it is closed, when it opens by itself.
    deadline: Option<Instant>,
    /// The host's unsuccessful polls since the last announced start.
    polls: u32,
    /// Whether a start has been announced since a program last began.
    is_announced: bool,
    /// The simulated time at which a program last began.
    last_cycle: Option<u64>,
    unannounced: u32,
}

impl StartBarrier {
    /// Announces that the host has enlisted an SPE and may start more. It closes the barrier.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        (state.deadline, state.polls, state.is_announced) = (Some(Instant::now() + ANNOUNCED_LIMIT), 0, true);
    }

    /// Lets the SPEs go, because the host has started them all.
    pub fn open(&self) {
        self.open_locked(lock(&self.state));
    }

    fn open_locked(&self, mut state: MutexGuard<'_, State>) {
        if state.deadline.take().is_some() {
            self.opened.notify_all();
        }
    }

    /// Records that the host polled a mailbox and found it not ready. Enough such polls open the barrier.
    pub fn record_poll(&self) {
        let mut state = lock(&self.state);
        state.polls = state.polls.saturating_add(1);
        if state.polls >= MAX_POLLS {
            self.open_locked(state);
        }
    }

    /// Blocks the thread of an SPE until the barrier is open.
    pub fn wait(&self) {
        self.wait_locked(lock(&self.state));
    }

    fn wait_locked(&self, mut state: MutexGuard<'_, State>) {
        while let Some(left) =
            state.deadline.and_then(|deadline| deadline.checked_duration_since(Instant::now()))
        {
            state = self.opened.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// For a tool that compares SPEs' timelines: a program is about to begin at `cycle`. If it is the first
    /// to begin then, and the host announced no start, this closes the barrier briefly and waits. Its SPE has
    /// the turn, so no simulated time passes meanwhile.
    pub fn begin_program(&self, cycle: u64) {
        let mut state = lock(&self.state);
        let is_announced = std::mem::take(&mut state.is_announced);
        let is_first = state.last_cycle.replace(cycle) != Some(cycle);
        if is_first && !is_announced && state.unannounced < MAX_UNANNOUNCED {
            state.unannounced += 1;
            state.deadline = state.deadline.max(Some(Instant::now() + UNANNOUNCED_LIMIT));
            self.wait_locked(state);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{MAX_POLLS, StartBarrier, lock};

    #[test]
    fn a_host_that_keeps_polling_opens_it_and_each_start_resets_the_count() {
        let barrier = StartBarrier::default();
        for _ in 0..2 {
            barrier.close();
            (1..MAX_POLLS).for_each(|_| barrier.record_poll());
            assert!(lock(&barrier.state).deadline.is_some());
        }
        barrier.record_poll();
        assert!(lock(&barrier.state).deadline.is_none());
    }

    #[test]
    fn only_the_first_unannounced_program_of_a_cycle_closes_it() {
        let barrier = StartBarrier::default();
        barrier.close();
        barrier.open();
        [0, 0].into_iter().for_each(|cycle| barrier.begin_program(cycle));
        assert_eq!(lock(&barrier.state).unannounced, 0);
        [500, 500].into_iter().for_each(|cycle| barrier.begin_program(cycle));
        assert_eq!(lock(&barrier.state).unannounced, 1);
    }
}
