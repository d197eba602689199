//! Follows the host's threads, to decide when none of them is left to end a deadlock.
//!
//! The scheduler reports a deadlock exactly, but only while every [`Host`] is asleep. Each untimed wait has a
//! `Host` of its own. A [`Bystander`], which never sleeps, stands for the threads that are outside a wait, and is
//! dropped while the [`Policy`] says that there are none.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use spe_sim::internal::{Bystander, Pause};
use spe_sim::{Host, Spe, Stop, System};

use super::errors;
use super::host_turns::{Awake, HostTurns};
use crate::worker::Worker;
use crate::{Error, Result, lock};

const DELAY: Duration = Duration::from_secs(10);
/// The steps in which [`Policy::AfterDelay`] counts its delay. Unlike a clock, they stand still while the
/// process is suspended. Each wakes a thread, even in an idle machine, so they are few.
const TICKS: u32 = 10;

/// When no host thread is left to act.
#[derive(Clone, Copy, Debug)]
pub(super) enum Policy {
    /// As soon as this many of the user's threads wait.
    Declared(usize),
    /// When every thread that has used the machine has waited this long. The delay is for a thread that has yet
    /// to use it.
    AfterDelay(Duration),
}

impl Default for Policy {
    fn default() -> Policy {
        Policy::AfterDelay(DELAY)
    }
}

impl Policy {
    /// How long a test that cannot pass is left to run.
    pub(super) fn delay(self) -> Duration {
        match self {
            Policy::Declared(_) => DELAY,
            Policy::AfterDelay(delay) => delay,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A thread of the user's, which may act at any time until it ends.
    User,
    /// A thread of this crate's or of spe-rt's, which acts only while it has [`Work`].
    Service,
}

/// A thread's role in one machine.
struct Registration(Weak<HostThreads>, Role);

thread_local! {
    static REGISTRATIONS: RefCell<Vec<Registration>> = const { RefCell::new(Vec::new()) };
    /// The machine that this thread last used, so that using it again takes one comparison.
    static LAST_USED: Cell<*const HostThreads> = const { Cell::new(std::ptr::null()) };
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let (Some(threads), Role::User) = (self.0.upgrade(), self.1) {
            // The thread may have handed its part to one that has not used the machine yet.
            threads.update(|state| (state.users, state.ticks) = (state.users - 1, 0));
        }
    }
}

pub(super) struct HostThreads {
    system: System,
    policy: Policy,
    /// Present under a seed.
    turns: Option<Arc<HostTurns>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Stands for the threads that may yet act.
    active: Option<Bystander>,
    /// The user's threads that have used the machine and not ended, and how many of them are blocked.
    users: usize,
    blocked_users: usize,
    /// How much [`Work`] there is, and how many of the threads that do it are blocked.
    work: usize,
    blocked_services: usize,
    /// The blocked threads that would be told of a deadlock. SPEs that nobody waits for are merely idle.
    waiters: usize,
    /// The blocked threads that have a deadline.
    timed: usize,
    /// The ticks since a thread last began to wait, or ended.
    ticks: u32,
}

impl HostThreads {
    pub(super) fn new(system: &System, policy: Policy, turns: Option<Arc<HostTurns>>) -> Arc<HostThreads> {
        let threads =
            Arc::new(HostThreads { system: system.clone(), policy, turns, state: Mutex::default() });
        threads.note_caller();
        threads
    }

    /// Starts the threads that count the delay and limit the host's turns, where there are such.
    pub(super) fn spawn_timers(self: &Arc<Self>) -> Result<Vec<Worker>> {
        let turns = self.turns.iter().map(HostTurns::spawn_timer);
        let Policy::AfterDelay(delay) = self.policy else { return turns.collect() };
        let threads = self.clone();
        let count = move |closed: crossbeam_channel::Receiver<()>| {
            while closed.recv_timeout(delay / TICKS) == Err(RecvTimeoutError::Timeout) {
                threads.update(|state| state.ticks = state.ticks.saturating_add(1));
            }
        };
        turns.chain([Worker::spawn("SPE deadlocks".into(), count)]).collect()
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let state = &mut *lock(&self.state);
        change(state);
        if let Some(turns) = &self.turns {
            if state.users > 1 && turns.are_taken() {
                turns.end();
            }
            let services = state.work.saturating_sub(state.blocked_services);
            turns.update(Awake { users: state.users - state.blocked_users, services });
        }
        let users_wait = match self.policy {
            Policy::Declared(count) => state.blocked_users >= count,
            Policy::AfterDelay(_) => state.blocked_users == state.users && state.ticks > TICKS,
        };
        if users_wait && state.blocked_services >= state.work && state.waiters != 0 && state.timed == 0 {
            state.active = None;
        } else if state.active.is_none() {
            state.active = Some(self.system.bystander());
        }
    }

    /// Records that the calling thread uses the machine.
    #[inline]
    pub(super) fn note_caller(self: &Arc<Self>) {
        if (LAST_USED.get() != Arc::as_ptr(self) || self.turns.is_some())
            && self.register(Role::User) == Some(Role::User)
            && let Some(turns) = &self.turns
        {
            turns.before_call();
        }
    }

    /// Whether the SPEs wait for the user's thread at the moment.
    pub(super) fn has_turn(&self) -> bool {
        self.turns.as_ref().is_some_and(|turns| turns.is_users_turn())
    }

    /// If the SPEs wait for the calling thread, lets one take a turn. Returns whether one did.
    pub(super) fn pass_turn(self: &Arc<Self>) -> bool {
        let Some(turns) = &self.turns else { return false };
        if self.register(Role::User) != Some(Role::User) {
            // A callback needs another SPE to run, and the user's thread may be waiting for the callback.
            turns.end();
        }
        turns.pass()
    }

    /// Records that the calling thread, which has not used the machine yet, acts only while it has [`Work`].
    pub(super) fn note_service_thread(self: &Arc<Self>) {
        self.register(Role::Service);
    }

    /// Gives the calling thread `role` unless it has one, and returns the one that it has. A thread that is
    /// ending has none.
    fn register(self: &Arc<Self>, role: Role) -> Option<Role> {
        let register = |all: &RefCell<Vec<Registration>>| {
            let all = &mut *all.borrow_mut();
            LAST_USED.set(Arc::as_ptr(self));
            if let Some(known) = all.iter().find(|known| known.0.as_ptr() == Arc::as_ptr(self)) {
                return known.1;
            }
            all.retain(|other| other.0.strong_count() != 0);
            all.push(Registration(Arc::downgrade(self), role));
            self.update(|state| state.users += usize::from(role == Role::User));
            role
        };
        REGISTRATIONS.try_with(register).ok()
    }

    /// Announces work for a service thread. It must be called before that thread is woken.
    pub(super) fn begin_work(self: &Arc<Self>) -> Work {
        self.update(|state| state.work += 1);
        Work(self.clone())
    }

    /// Waits until `ready` returns `true`, or until `deadline`. With none, it fails if nobody is left to act.
    pub(super) fn wait(
        self: &Arc<Self>,
        deadline: Option<Instant>,
        ready: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        self.note_caller();
        let (role, turns) =
            (self.register(Role::User), self.turns.as_ref().filter(|turns| turns.are_taken()));
        if let (Some(deadline), None) = (deadline, turns) {
            let timeout = deadline.saturating_duration_since(Instant::now());
            self.system.wait_until(Some(timeout), || ready().then_some(()));
            return Ok(());
        } else if turns.is_none() && ready() {
            return Ok(());
        }
        let mut blocked = Blocked::new(self, role, deadline.map_or(Wait::Untimed, |_| Wait::Timed));
        let mut look = || {
            let pause = if role == Some(Role::User) { Pause::OfAll } else { Pause::OfSpes };
            turns.inspect(|turns| turns.await_pause(pause));
            ready().then_some(())
        };
        loop {
            match blocked.host.wait_before(deadline, &mut look) {
                Ok(Some(())) => return Ok(()),
                Ok(None) => break,
                Err(deadlock) if deadlock.waiters.is_empty() => return Err(self.error(&deadlock)),
                // Each blocked SPE's run is about to end with this deadlock, which the wait then reports.
                Err(_) => {}
            }
        }
        drop(blocked);
        // No seed replays a time-out, and a host that polls with short ones must not hold the SPEs back.
        turns.inspect(|turns| turns.lapse());
        Ok(())
    }

    /// Runs `spe` on the calling thread, which can do nothing else meanwhile.
    pub(super) fn run(self: &Arc<Self>, spe: &mut Spe) -> Stop {
        let role = self.register(Role::User);
        Blocked::new(self, role, if role == Some(Role::User) { Wait::Untimed } else { Wait::Run })
            .host
            .run(spe)
    }

    pub(super) fn error(&self, deadlock: &spe_sim::Deadlock) -> Error {
        let mut report = deadlock.report();
        if let Policy::AfterDelay(delay) = self.policy {
            let seconds = delay.as_secs_f64();
            report = report
                .note(format_args!("every thread that has used the simulator has waited for {seconds} s"))
                .help("`Simulator::builder().report_deadlocks(threads)` reports a deadlock at once");
        }
        errors::deadlock(deadlock, report.to_string())
    }
}

/// Something that a service thread is doing or is about to do. It may end another thread's wait.
pub(super) struct Work(Arc<HostThreads>);

impl Drop for Work {
    fn drop(&mut self) {
        self.0.update(|state| state.work -= 1);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Untimed,
    Timed,
    /// A service thread runs an SPE.
    Run,
}

/// A thread that is in a wait, or runs an SPE.
struct Blocked<'a> {
    threads: &'a HostThreads,
    role: Option<Role>,
    wait: Wait,
    /// It is awake from before the counts rise until the thread sleeps, and from the wake-up until after they
    /// have fallen.
    host: Host,
}

impl Blocked<'_> {
    fn new(threads: &HostThreads, role: Option<Role>, wait: Wait) -> Blocked<'_> {
        let blocked = Blocked { threads, role, wait, host: threads.system.host() };
        threads.update(|state| {
            blocked.for_each_count(state, |count| *count += 1);
            if wait == Wait::Untimed {
                state.ticks = 0;
            }
        });
        blocked
    }

    fn for_each_count(&self, state: &mut State, change: impl Fn(&mut usize)) {
        match self.role {
            Some(Role::User) => change(&mut state.blocked_users),
            Some(Role::Service) => change(&mut state.blocked_services),
            None => {}
        }
        match self.wait {
            Wait::Untimed => change(&mut state.waiters),
            Wait::Timed => change(&mut state.timed),
            Wait::Run => {}
        }
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.threads.update(|state| self.for_each_count(state, |count| *count -= 1));
    }
}
