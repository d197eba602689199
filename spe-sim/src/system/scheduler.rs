//! Puts SPEs and host threads to sleep, detects deadlocks, and assigns turns.
//!
//! SPEs take turns under a seed, and also when observers keep their time: then the one whose clock is
//! furthest behind goes next, so that what they do to each other happens in the order of simulated time. The
//! [`TurnQueue`] chooses, and `spe/turn.rs` says when a turn ends.
//!
//! A thread that ends another's wait marks it as runnable before it can block itself. So when no thread is
//! marked runnable, no wake-up is on its way either, and that is a deadlock.

pub(crate) mod host_turns;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, fence};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use self::host_turns::HostTurns;
use super::turn_queue::{Place, TurnQueue};
use crate::observe::deadlock::{Deadlock, Waiter};
use crate::spe::environment::{Others, Readiness, Scheduler, ThreadRole};
use crate::spe::shared::Shared;
use crate::sync::{lock, spin};

/// How long an SPE with a clock keeps its turn during a library call, which may be waiting for another SPE.
const SLOW_CALL: Duration = Duration::from_millis(50);

enum Status {
    Runnable,
    /// Asleep, but with a deadline, and so no part of a deadlock.
    TimedWait,
    Blocked(Waiter),
    /// Woken to report this.
    Deadlocked(Deadlock),
}

/// An SPE that is running or about to.
struct SpeThread {
    status: Status,
    condvar: Arc<Condvar>,
    /// The time that it last recorded, if an observer keeps that.
    clock: Option<u64>,
    /// When the host began to serve the library call that it is in, if it has a clock.
    in_call_since: Option<Instant>,
}

impl SpeThread {
    fn is_runnable(&self) -> bool {
        matches!(self.status, Status::Runnable | Status::Deadlocked(_))
    }
}

#[derive(Default)]
struct State {
    threads: BTreeMap<u32, SpeThread>,
    /// The declared hosts that are outside a wait, and those that are asleep in one.
    awake_hosts: usize,
    sleeping_hosts: usize,
    /// How often host threads have been woken.
    host_wakeups: u64,
    /// The last deadlock, and the value of `host_wakeups` that it ended.
    last_deadlock: Option<(u64, Deadlock)>,
    /// The SPE that the thread which made the system is running.
    run_by_creator: Option<u32>,
    /// The runnable SPEs that take turns, but for the one whose `turn` it is.
    queue: TurnQueue,
    turn: Option<u32>,
    host_turns: HostTurns,
    /// The clock of the SPE whose turn it is, and the furthest that any clock has got.
    now: u64,
    latest: u64,
}

impl State {
    fn thread(&mut self, id: u32) -> &mut SpeThread {
        self.threads.entry(id).or_insert_with(|| SpeThread {
            status: Status::Runnable,
            condvar: Arc::default(),
            clock: None,
            in_call_since: None,
        })
    }

    /// Marks an SPE as runnable, and moves its clock on to the others' time.
    fn mark_runnable(&mut self, id: u32) {
        let present = if self.turn.is_some() { self.now } else { self.latest };
        let thread = self.thread(id);
        thread.status = Status::Runnable;
        thread.clock = thread.clock.map(|clock| clock.max(present));
        if self.turn != Some(id) {
            self.enqueue(id, Place::Working);
        }
    }

    /// Queues an SPE, if it takes turns. `place` applies unless it has a clock.
    fn enqueue(&mut self, id: u32, place: Place) {
        let clock = self.thread(id).clock;
        match clock {
            Some(clock) => self.queue.insert(id, Place::Clocked(clock)),
            None if self.queue.is_seeded() => self.queue.insert(id, place),
            None => {}
        }
    }

    fn register(&mut self, id: u32, clock: Option<u64>) {
        let thread = self.thread(id);
        if thread.clock.is_none() || clock.is_none() {
            thread.clock = clock;
            self.queue.remove(id);
            self.mark_runnable(id);
        }
    }

    fn takes_turns(&self, thread: &SpeThread) -> bool {
        self.queue.is_seeded() || thread.clock.is_some()
    }

    fn preempt_slow_call(&mut self) {
        let Some(id) = self.turn else { return };
        let thread = self.thread(id);
        if thread.in_call_since.is_some_and(|since| since.elapsed() >= SLOW_CALL) {
            thread.status = Status::TimedWait;
            self.end_turn(id);
        }
    }

    /// Gives the turn to an SPE, unless one has it. The caller must wake that SPE with the result.
    fn choose_turn(&mut self) -> Option<(u32, Arc<Condvar>)> {
        if self.turn.is_some() || self.is_hosts_turn() {
            return None;
        }
        let id = self.queue.pop(self.latest)?;
        let thread = &self.threads[&id];
        (self.turn, self.now) = (Some(id), thread.clock.unwrap_or(self.now));
        Some((id, thread.condvar.clone()))
    }

    fn assign_turn(&mut self) {
        if let Some((_, condvar)) = self.choose_turn() {
            condvar.notify_one();
        }
    }

    fn record_time(&mut self, id: u32, cycle: u64) {
        if let Some(clock) = &mut self.thread(id).clock {
            *clock = cycle;
        }
        (self.now, self.latest) = (cycle, self.latest.max(cycle));
    }

    fn end_turn(&mut self, id: u32) {
        self.turn.take_if(|turn| *turn == id);
        self.assign_turn();
    }
}

type Guard<'a> = MutexGuard<'a, State>;

fn wait<'a>(condvar: &Condvar, state: Guard<'a>, deadline: Option<Instant>) -> Guard<'a> {
    match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
        Some(left) => condvar.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0,
        None => condvar.wait(state).unwrap_or_else(PoisonError::into_inner),
    }
}

fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

fn await_turn(mut state: Guard<'_>, id: u32) -> Guard<'_> {
    state.assign_turn();
    while state.turn != Some(id) && state.takes_turns(&state.threads[&id]) {
        let condvar = state.thread(id).condvar.clone();
        let deadline = (!state.queue.is_seeded()).then(|| Instant::now() + SLOW_CALL);
        state = wait(&condvar, state, deadline);
        if deadline.is_some() {
            state.preempt_slow_call();
        }
    }
    state
}

pub(crate) struct ThreadScheduler {
    state: Mutex<State>,
    hosts_condvar: Condvar,
    /// Host threads that have stopped spinning in a wait, and so need a notification.
    waiting_hosts: AtomicU32,
    /// The thread that made the system, which is nearly always the one that starts its SPEs.
    creator: ThreadId,
}

impl ThreadScheduler {
    pub(crate) fn new(seed: Option<u64>) -> ThreadScheduler {
        ThreadScheduler {
            state: Mutex::new(State { queue: TurnQueue::new(seed), ..State::default() }),
            hosts_condvar: Condvar::new(),
            waiting_hosts: 0.into(),
            creator: std::thread::current().id(),
        }
    }

    /// Queues the SPE whose turn it is, and waits until its turn comes again.
    fn requeue<'a>(&'a self, mut state: Guard<'a>, id: u32, place: Place) -> Guard<'a> {
        state.turn.take_if(|turn| *turn == id);
        state.enqueue(id, place);
        if let Some((_, condvar)) = state.choose_turn().filter(|&(next, _)| next != id) {
            // Woken under the lock, the thread would have to sleep a second time to get it.
            drop(state);
            condvar.notify_one();
            state = lock(&self.state);
        }
        await_turn(state, id)
    }

    fn notify_hosts(&self, state: &mut State) {
        state.host_wakeups += 1;
        state.awake_hosts += std::mem::take(&mut state.sleeping_hosts);
        if self.waiting_hosts.load(SeqCst) != 0 {
            self.hosts_condvar.notify_all();
        }
    }

    pub(crate) fn add_host(&self) {
        lock(&self.state).awake_hosts += 1;
    }

    pub(crate) fn remove_host(&self) {
        let mut state = lock(&self.state);
        state.awake_hosts -= 1;
        self.notify_hosts(&mut state);
        state.assign_turn();
        self.detect_deadlock(&mut state);
    }

    /// Waits on a host thread until `ready` gives a value, or until `deadline`. A declared host
    /// counts towards a deadlock while it sleeps.
    pub(crate) fn host_wait<T>(
        &self,
        role: ThreadRole,
        deadline: Option<Instant>,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>, Deadlock> {
        let as_host = role == ThreadRole::DeclaredHost;
        let early = if has_passed(deadline) { ready() } else { spin(&mut ready) };
        if early.is_some() || has_passed(deadline) {
            return Ok(early);
        }
        self.waiting_hosts.fetch_add(1, SeqCst);
        fence(SeqCst);
        let result = loop {
            let seen = lock(&self.state).host_wakeups;
            let result = ready();
            if result.is_some() || has_passed(deadline) {
                break Ok(result);
            }
            let mut state = lock(&self.state);
            if as_host && state.host_wakeups == seen {
                state.awake_hosts -= 1;
                state.sleeping_hosts += 1;
                state.assign_turn();
                self.detect_deadlock(&mut state);
            }
            while state.host_wakeups == seen && !has_passed(deadline) {
                state = wait(&self.hosts_condvar, state, deadline);
            }
            if as_host && state.host_wakeups == seen {
                // The deadline has woken it, and it must count as awake again.
                self.notify_hosts(&mut state);
            }
            if let Some((_, deadlock)) = state.last_deadlock.as_ref().filter(|(at, _)| as_host && *at == seen)
            {
                break Err(deadlock.clone());
            }
        };
        self.waiting_hosts.fetch_sub(1, SeqCst);
        result
    }

    /// If every thread is blocked, wakes them all with the report.
    fn detect_deadlock(&self, state: &mut State) {
        let is_deadlocked = state.awake_hosts == 0
            && state.threads.values().all(|thread| matches!(thread.status, Status::Blocked(_)))
            && state.threads.len() + state.sleeping_hosts != 0;
        if !is_deadlocked {
            return;
        }
        let waiters = state.threads.values().filter_map(|thread| match &thread.status {
            Status::Blocked(waiter) => Some(waiter.clone()),
            _ => None,
        });
        let deadlock = Deadlock { waiters: waiters.collect(), waiting_hosts: state.sleeping_hosts };
        for id in state.threads.keys().copied().collect::<Vec<_>>() {
            state.thread(id).status = Status::Deadlocked(deadlock.clone());
            state.thread(id).condvar.notify_one();
            state.enqueue(id, Place::Working);
        }
        // A waiter holds its image, but no SPE, so keeping the report makes no cycle of references.
        state.last_deadlock = Some((state.host_wakeups, deadlock));
        state.assign_turn();
        self.notify_hosts(state);
    }
}

impl Scheduler for ThreadScheduler {
    fn enlist(&self, id: u32, clock: Option<u64>) {
        lock(&self.state).register(id, clock);
    }

    fn enter(&self, id: u32, role: ThreadRole, clock: Option<u64>) {
        let mut state = lock(&self.state);
        state.register(id, clock);
        state.awake_hosts -= usize::from(role == ThreadRole::DeclaredHost);
        if std::thread::current().id() == self.creator {
            state.run_by_creator = Some(id);
        }
        drop(await_turn(state, id));
    }

    fn leave(&self, id: u32, role: ThreadRole) {
        let mut state = lock(&self.state);
        if state.threads.remove(&id).is_some() {
            state.awake_hosts += usize::from(role == ThreadRole::DeclaredHost);
            state.run_by_creator.take_if(|run| *run == id);
            state.queue.remove(id);
            state.end_turn(id);
            self.notify_hosts(&mut state);
            self.detect_deadlock(&mut state);
        }
    }

    fn record_time(&self, id: u32, cycle: u64) {
        lock(&self.state).record_time(id, cycle);
    }

    fn latest(&self) -> u64 {
        lock(&self.state).latest
    }

    fn pass_turns_until(&self, id: u32, cycle: u64) {
        let mut state = self.requeue(lock(&self.state), id, Place::Sleeping(cycle));
        state.latest = state.latest.max(cycle);
    }

    fn clock(&self, id: u32) -> Option<u64> {
        lock(&self.state).thread(id).clock
    }

    fn begin_call(&self, id: u32) {
        lock(&self.state).thread(id).in_call_since = Some(Instant::now());
    }

    fn end_call(&self, id: u32) {
        let mut state = lock(&self.state);
        state.thread(id).in_call_since = None;
        if !state.thread(id).is_runnable() {
            state.mark_runnable(id);
        }
        drop(await_turn(state, id));
    }

    fn pass_turn(&self, id: u32, cycle: u64, readiness: Readiness) -> Others {
        let mut state = lock(&self.state);
        state.record_time(id, cycle);
        let is_earliest = state.queue.earliest_clock().is_none_or(|earliest| cycle < earliest);
        if !is_earliest || state.queue.is_seeded() {
            let place = if readiness == Readiness::Spinning { Place::Spinning } else { Place::Working };
            state = self.requeue(state, id, place);
        }
        Others {
            count: state.queue.ready_count(),
            time: state.queue.earliest_clock().unwrap_or(state.latest),
        }
    }

    fn is_any_runnable(&self, counts: &dyn Fn(u32) -> bool) -> bool {
        let state = lock(&self.state);
        state
            .threads
            .iter()
            .any(|(&id, thread)| thread.is_runnable() && counts(id) && !state.queue.is_sleeping(id))
    }

    fn is_host_waiting(&self) -> bool {
        let state = lock(&self.state);
        self.waiting_hosts.load(SeqCst) != 0 || state.awake_hosts == 0 || state.run_by_creator.is_some()
    }

    fn sleep(
        &self,
        spe: &Shared,
        seen: u32,
        deadline: Option<Instant>,
        waiter: Waiter,
    ) -> Result<(), Deadlock> {
        let mut state = lock(&self.state);
        // The order matters: see `Shared::wake`.
        spe.asleep.store(true, SeqCst);
        if spe.version.load(SeqCst) == seen {
            let thread = state.thread(spe.id);
            thread.status = if deadline.is_some() { Status::TimedWait } else { Status::Blocked(waiter) };
            let condvar = thread.condvar.clone();
            state.end_turn(spe.id);
            self.detect_deadlock(&mut state);
            while !state.thread(spe.id).is_runnable() && !has_passed(deadline) {
                state = wait(&condvar, state, deadline);
            }
        }
        spe.asleep.store(false, SeqCst);
        if matches!(state.thread(spe.id).status, Status::TimedWait) {
            state.mark_runnable(spe.id);
        }
        let status = std::mem::replace(&mut state.thread(spe.id).status, Status::Runnable);
        drop(await_turn(state, spe.id));
        if let Status::Deadlocked(deadlock) = status { Err(deadlock) } else { Ok(()) }
    }

    fn wake_spe(&self, id: u32) {
        let mut state = lock(&self.state);
        if let Some(thread) = state.threads.get(&id).filter(|thread| !thread.is_runnable()) {
            let condvar = thread.condvar.clone();
            state.mark_runnable(id);
            state.assign_turn();
            drop(state);
            condvar.notify_one();
        }
    }

    #[inline]
    fn wake_hosts(&self) {
        if self.waiting_hosts.load(SeqCst) != 0 {
            self.notify_hosts(&mut lock(&self.state));
        }
    }
}
