//! Under a seed, has the host take turns with the SPEs, so that the seed replays its mail and its starts too.
//!
//! The SPEs stand still from the end of one of the host's waits to the beginning of the next, and the user's thread
//! acts only while the service threads rest. That cannot work for a host with several threads, or one that waits in
//! a way that we cannot see. The SPEs then run alongside it, and only their own order is replayed.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use spe_sim::internal::Pause;
use spe_sim::{Host, System};

use crate::session::internal::Termination;
use crate::worker::Worker;
use crate::{Result, lock};

const TICK: Duration = Duration::from_millis(50);
/// After holding an SPE back for this many ticks, the user's thread loses its turn until it next waits.
const USER_TICKS: u32 = 10;
/// After this many such lapses, or this many ticks of a service thread, the host takes no more turns.
const MAX_LAPSES: u32 = 4;
const SERVICE_TICKS: u32 = 40;
/// The longest wait for a turn to end. It may be in a library call that waits for the host.
const LONGEST_TURN: Duration = Duration::from_secs(2);
/// The user's thread passes a turn after this many calls, since it may be polling a flag.
const CALLS_PER_TURN: u32 = 256;

pub(super) struct HostTurns {
    system: System,
    /// There is none under a debugger, which may hold an SPE for any time.
    longest_turn: Option<Duration>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_ended: bool,
    /// These hold the SPEs back while the user's thread, or any service thread, is awake.
    user: Option<Host>,
    services: Option<Host>,
    has_lapsed: bool,
    lapses: u32,
    /// For how long an SPE has been held back since the user's thread last waited.
    ticks: u32,
    calls: u32,
}

/// How many threads of each kind are outside a wait.
pub(super) struct Awake {
    pub(super) users: usize,
    pub(super) services: usize,
}

impl HostTurns {
    pub(super) fn new(system: &System, is_debugged: bool) -> Arc<HostTurns> {
        system.begin_host_turns();
        let longest_turn = (!is_debugged).then_some(LONGEST_TURN);
        Arc::new(HostTurns { system: system.clone(), longest_turn, state: Mutex::default() })
    }

    /// Starts the thread that frees the SPEs from a host which keeps its turn.
    pub(super) fn spawn_timer(self: &Arc<Self>) -> Result<Worker> {
        let turns = self.clone();
        Worker::spawn("SPE host turns".into(), move |closed| {
            while turns.are_taken() && closed.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                turns.tick();
            }
        })
    }

    fn tick(&self) {
        let mut state = lock(&self.state);
        state.ticks = if self.system.is_turn_withheld() { state.ticks + 1 } else { 0 };
        if state.ticks >= USER_TICKS && state.user.take().is_some() {
            (state.has_lapsed, state.lapses) = (true, state.lapses + 1);
        }
        if state.lapses >= MAX_LAPSES || state.ticks >= SERVICE_TICKS || Termination::requested().is_some() {
            drop(state);
            self.end();
        }
    }

    /// Lets the SPEs run alongside the host from now on.
    pub(super) fn end(&self) {
        self.system.end_host_turns();
        *lock(&self.state) = State { has_ended: true, ..State::default() };
    }

    pub(super) fn are_taken(&self) -> bool {
        !lock(&self.state).has_ended
    }

    /// Whether the SPEs wait for the user's thread at the moment.
    pub(super) fn is_users_turn(&self) -> bool {
        lock(&self.state).user.is_some()
    }

    /// Lets the SPEs run alongside the user's thread until it next waits.
    pub(super) fn lapse(&self) {
        let mut state = lock(&self.state);
        (state.has_lapsed, state.user) = (true, None);
    }

    /// Holds the SPEs back for as long as any thread is `awake`.
    pub(super) fn update(&self, awake: Awake) {
        let state = &mut *lock(&self.state);
        if awake.users == 0 {
            (state.has_lapsed, state.ticks) = (false, if state.user.is_some() { 0 } else { state.ticks });
        }
        let user = (&mut state.user, awake.users != 0 && !state.has_lapsed);
        for (host, is_awake) in [user, (&mut state.services, awake.services != 0)] {
            *host = (is_awake && !state.has_ended).then(|| host.take().unwrap_or_else(|| self.system.host()));
        }
    }

    /// Waits until the calling thread, which is awake, may act.
    pub(super) fn await_pause(&self, pause: Pause) {
        if !self.system.await_pause(pause, self.longest_turn.map(|limit| Instant::now() + limit)) {
            self.end();
        }
    }

    /// Precedes each use of the machine by the user's thread.
    pub(super) fn before_call(&self) {
        let mut state = lock(&self.state);
        if state.user.is_none() {
            return;
        }
        state.calls = (state.calls + 1) % CALLS_PER_TURN;
        let is_due = state.calls == 0;
        drop(state);
        self.await_pause(Pause::OfAll);
        if is_due {
            self.pass();
        }
    }

    /// Has the user's thread let one SPE take a turn. Returns whether one did.
    pub(super) fn pass(&self) -> bool {
        let has_passed = self.is_users_turn() && self.system.pass_host_turn();
        if has_passed {
            self.await_pause(Pause::OfAll);
        }
        has_passed
    }
}
