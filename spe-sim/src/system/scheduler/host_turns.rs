//! Lets the host take turns with the SPEs, so that a seed replays what it does too.
//!
//! While this is on, no turn begins as long as a [`Host`](crate::Host) is awake. A change wakes the hosts in the
//! middle of an SPE's turn, so each waits for the end of that turn before it looks.

use std::sync::{Arc, Condvar};
use std::time::Instant;

use super::{State, ThreadScheduler, has_passed, wait};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct HostTurns {
    is_on: bool,
    /// The awake hosts that hold no SPE back.
    bystanders: usize,
    /// The threads that wait for a pause, and what wakes them.
    waiters: usize,
    paused: Arc<Condvar>,
    /// Whether one turn may begin although a host is awake.
    is_passed: bool,
}

/// What a host waits for before it acts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// No SPE has the turn.
    OfSpes,
    /// No SPE has the turn, and no other host is awake.
    OfAll,
}

impl State {
    fn acting_hosts(&self) -> usize {
        self.awake_hosts - self.host_turns.bystanders
    }

    /// Whether the next turn must wait for a host. No SPE has the turn.
    pub(super) fn is_hosts_turn(&mut self) -> bool {
        if self.host_turns.waiters != 0 {
            self.host_turns.paused.notify_all();
        }
        self.host_turns.is_on && self.acting_hosts() != 0 && !std::mem::take(&mut self.host_turns.is_passed)
    }
}

impl ThreadScheduler {
    pub(crate) fn set_host_turns(&self, is_on: bool) {
        let mut state = lock(&self.state);
        state.host_turns.is_on = is_on;
        state.host_turns.paused.notify_all();
        state.assign_turn();
    }

    /// Makes an awake host a bystander, or with -1 undoes that.
    pub(crate) fn add_bystanders(&self, count: isize) {
        let mut state = lock(&self.state);
        state.host_turns.bystanders = state.host_turns.bystanders.strict_add_signed(count);
        state.assign_turn();
    }

    /// Returns `false` if `deadline` comes first.
    pub(crate) fn await_pause(&self, pause: Pause, deadline: Option<Instant>) -> bool {
        let mut state = lock(&self.state);
        while state.host_turns.is_on
            && (state.turn.is_some() || pause == Pause::OfAll && state.acting_hosts() > 1)
        {
            if has_passed(deadline) {
                return false;
            }
            let paused = state.host_turns.paused.clone();
            state.host_turns.waiters += 1;
            state = wait(&paused, state, deadline);
            state.host_turns.waiters -= 1;
        }
        true
    }

    /// Lets one turn begin, and says whether any SPE wanted it.
    pub(crate) fn pass_host_turn(&self) -> bool {
        let mut state = lock(&self.state);
        state.host_turns.is_passed = true;
        state.assign_turn();
        state.host_turns.is_passed = false;
        state.turn.is_some()
    }

    /// Whether an SPE could run, but none has the turn.
    pub(crate) fn is_turn_withheld(&self) -> bool {
        let state = lock(&self.state);
        state.turn.is_none() && state.threads.values().any(|thread| thread.is_runnable())
    }
}
