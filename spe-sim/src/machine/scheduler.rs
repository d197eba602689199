//! Puts SPEs and host threads to sleep, notices when all are asleep for ever, and deals turns.
//!
//! SPEs take turns under a seed, and also when observers keep their time: then the one whose clock is
//! furthest behind goes next, so that what they do to each other happens in the order of simulated time.
//!
//! Whoever ends a wait marks the sleeper as awake before it can fall asleep itself. So when nobody is
//! marked awake, no wake-up is on its way either.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst, fence};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::port::Port;
use super::random::Random;
use crate::{Deadlock, Waiter, lock};

/// About what it costs to fall asleep and be woken. Spinning for less would let two partners keep each
/// other asleep.
const SPIN: Duration = Duration::from_micros(50);

/// How long a library call may keep SPEs with clocks waiting. It may be waiting for one of them.
const CALL_PATIENCE: Duration = Duration::from_millis(50);

/// Polls for a short while, first without leaving the core.
pub(crate) fn spin<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    for _ in 0..100 {
        if let Some(result) = ready() {
            return Some(result);
        }
        std::hint::spin_loop();
    }
    let start = Instant::now();
    while start.elapsed() < SPIN {
        std::thread::yield_now();
        if let Some(result) = ready() {
            return Some(result);
        }
    }
    None
}

enum State {
    Awake,
    /// Asleep until a time-out at the latest.
    Dozing,
    Asleep(Waiter),
    /// Woken to be told this.
    Condemned(Deadlock),
}

/// An SPE that is running or about to.
struct Seat {
    state: State,
    bell: Arc<Condvar>,
    /// Its simulated time when it last said, if an observer keeps that.
    clock: Option<u64>,
    /// When the host began to serve the library call that it is in, if it has a clock.
    in_call_since: Option<Instant>,
    /// Under a seed, the simulated time at which its program's `nanosleep` ends.
    resumes_at: u64,
}

impl Seat {
    fn is_awake(&self) -> bool {
        matches!(self.state, State::Awake | State::Condemned(_))
    }
}

#[derive(Default)]
struct Roster {
    seats: BTreeMap<u32, Seat>,
    awake_hosts: usize,
    sleeping_hosts: usize,
    /// How often host threads have been woken.
    changes: u64,
    /// The last deadlock, and the value of `changes` that it ended.
    verdict: Option<(u64, Deadlock)>,
    /// Present under a seed, when only the SPE whose `turn` it is may run.
    random: Option<Random>,
    turn: Option<u32>,
    /// The clock of the SPE whose turn it is, and the furthest that any clock has got.
    now: u64,
    latest: u64,
}

impl Roster {
    fn seat(&mut self, id: u32) -> &mut Seat {
        self.seats.entry(id).or_insert_with(|| Seat {
            state: State::Awake,
            bell: Arc::default(),
            clock: None,
            in_call_since: None,
            resumes_at: 0,
        })
    }

    /// Counts an SPE as awake. Time has passed for it as for the others.
    fn awaken(&mut self, id: u32) {
        let present = if self.turn.is_some() { self.now } else { self.latest };
        let seat = self.seat(id);
        seat.state = State::Awake;
        seat.clock = seat.clock.map(|clock| clock.max(present));
    }

    fn admit(&mut self, id: u32, clock: Option<u64>) {
        let seat = self.seat(id);
        if seat.clock.is_none() || clock.is_none() {
            seat.clock = clock;
            self.awaken(id);
        }
    }

    fn takes_turns(&self, seat: &Seat) -> bool {
        self.random.is_some() || seat.clock.is_some()
    }

    /// The SPEs that could be given the turn.
    fn contenders(&self) -> impl Iterator<Item = (&u32, &Seat)> {
        let awake = self.seats.iter().filter(|(_, seat)| seat.is_awake() && self.takes_turns(seat));
        // If all of them are in `nanosleep`, time skips to the end of the first.
        let present = awake.clone().map(|(_, seat)| seat.resumes_at).min().unwrap_or(0).max(self.latest);
        awake.filter(move |(_, seat)| seat.resumes_at <= present)
    }

    fn set_aside_slow_call(&mut self) {
        let Some(id) = self.turn else { return };
        let seat = self.seat(id);
        if seat.in_call_since.is_some_and(|since| since.elapsed() >= CALL_PATIENCE) {
            seat.state = State::Dozing;
            self.end_turn(id);
        }
    }

    /// Gives the turn to somebody if it is free.
    fn deal(&mut self) {
        if self.turn.is_some() {
            return;
        }
        let count = self.contenders().count().max(1) as u64;
        let drawn = self.random.as_mut().map_or(0, |random| random.below(count));
        let chosen = match self.contenders().nth(drawn as usize) {
            Some((_, Seat { clock: Some(_), .. })) => {
                self.contenders().min_by_key(|(_, seat)| seat.clock.unwrap_or(u64::MAX))
            }
            other => other,
        };
        if let Some((&id, seat)) = chosen {
            seat.bell.notify_one();
            (self.turn, self.now) = (Some(id), seat.clock.unwrap_or(self.now));
        }
    }

    fn end_turn(&mut self, id: u32) {
        self.turn.take_if(|turn| *turn == id);
        self.deal();
    }
}

type Guard<'a> = MutexGuard<'a, Roster>;

fn wait<'a>(bell: &Condvar, roster: Guard<'a>, deadline: Option<Instant>) -> Guard<'a> {
    match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
        Some(left) => bell.wait_timeout(roster, left).unwrap_or_else(PoisonError::into_inner).0,
        None => bell.wait(roster).unwrap_or_else(PoisonError::into_inner),
    }
}

fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

fn await_turn(mut roster: Guard<'_>, id: u32) -> Guard<'_> {
    roster.deal();
    while roster.turn != Some(id) && roster.takes_turns(&roster.seats[&id]) {
        let bell = roster.seat(id).bell.clone();
        let deadline = roster.random.is_none().then(|| Instant::now() + CALL_PATIENCE);
        roster = wait(&bell, roster, deadline);
        if deadline.is_some() {
            roster.set_aside_slow_call();
        }
    }
    roster
}

pub(crate) struct Scheduler {
    roster: Mutex<Roster>,
    host_bell: Condvar,
    /// Host threads that are past their spin.
    watchers: AtomicU32,
}

impl Scheduler {
    pub(crate) fn new(seed: Option<u64>) -> Scheduler {
        let roster = Roster { random: seed.map(|seed| Random::new(seed, 0)), ..Roster::default() };
        Scheduler { roster: Mutex::new(roster), host_bell: Condvar::new(), watchers: 0.into() }
    }

    /// Counts an SPE as running before its thread arrives.
    pub(crate) fn enlist(&self, id: u32, clock: Option<u64>) {
        lock(&self.roster).admit(id, clock);
    }

    /// Starts a run. `hosts` is 1 if the calling thread counted as a host until now.
    pub(crate) fn enter(&self, id: u32, hosts: usize, clock: Option<u64>) {
        let mut roster = lock(&self.roster);
        roster.admit(id, clock);
        roster.awake_hosts -= hosts;
        drop(await_turn(roster, id));
    }

    /// Undoes [`Self::enter`] or [`Self::enlist`].
    pub(crate) fn leave(&self, id: u32, hosts: usize) {
        let mut roster = lock(&self.roster);
        if roster.seats.remove(&id).is_some() {
            roster.awake_hosts += hosts;
            roster.end_turn(id);
            self.rouse_hosts(&mut roster);
            self.judge(&mut roster);
        }
    }

    /// Takes the time of the SPE whose turn it is.
    pub(crate) fn set_clock(&self, id: u32, clock: u64) {
        let mut roster = lock(&self.roster);
        roster.seat(id).clock = Some(clock);
        (roster.now, roster.latest) = (clock, roster.latest.max(clock));
    }

    /// Takes the time of the SPE whose turn it is, if no observer keeps that.
    pub(crate) fn note_progress(&self, cycle: u64) {
        let mut roster = lock(&self.roster);
        roster.latest = roster.latest.max(cycle);
    }

    /// The furthest that any SPE's time has got.
    pub(crate) fn latest(&self) -> u64 {
        lock(&self.roster).latest
    }

    /// Under a seed, takes no turn before simulated time reaches `cycle`.
    pub(crate) fn pass_turns_until(&self, id: u32, cycle: u64) {
        let mut roster = lock(&self.roster);
        roster.seat(id).resumes_at = cycle;
        roster.end_turn(id);
        let mut roster = await_turn(roster, id);
        roster.latest = roster.latest.max(cycle);
    }

    /// The time at which an SPE was last started or woken, or else the one that it last gave.
    pub(crate) fn clock(&self, id: u32) -> Option<u64> {
        lock(&self.roster).seat(id).clock
    }

    /// Runs a library call for an SPE with a clock. If it is slow, the others go on meanwhile.
    pub(crate) fn during_call<T>(&self, id: u32, call: impl FnOnce() -> T) -> T {
        lock(&self.roster).seat(id).in_call_since = Some(Instant::now());
        let result = call();
        let mut roster = lock(&self.roster);
        roster.seat(id).in_call_since = None;
        roster.awaken(id);
        drop(await_turn(roster, id));
        result
    }

    /// Lets the seed or the clocks choose who runs next. Says whether any other SPE was awake.
    pub(crate) fn pass_turn(&self, id: u32) -> bool {
        let mut roster = lock(&self.roster);
        let others = roster.contenders().any(|(&other, _)| other != id);
        if others {
            roster.end_turn(id);
            drop(await_turn(roster, id));
        }
        others
    }

    /// Sleeps until the port's version is no longer `seen`, or until `deadline`.
    pub(crate) fn sleep(
        &self,
        port: &Port,
        seen: u32,
        deadline: Option<Instant>,
        waiter: Waiter,
    ) -> Result<(), Deadlock> {
        let mut roster = lock(&self.roster);
        port.asleep.store(true, SeqCst);
        if port.version.load(SeqCst) == seen {
            let seat = roster.seat(port.id);
            seat.state = if deadline.is_some() { State::Dozing } else { State::Asleep(waiter) };
            let bell = seat.bell.clone();
            roster.end_turn(port.id);
            self.judge(&mut roster);
            while !roster.seat(port.id).is_awake() && !has_passed(deadline) {
                roster = wait(&bell, roster, deadline);
            }
        }
        port.asleep.store(false, SeqCst);
        if matches!(roster.seat(port.id).state, State::Dozing) {
            roster.awaken(port.id);
        }
        let state = std::mem::replace(&mut roster.seat(port.id).state, State::Awake);
        drop(await_turn(roster, port.id));
        if let State::Condemned(deadlock) = state { Err(deadlock) } else { Ok(()) }
    }

    pub(crate) fn wake_spe(&self, id: u32) {
        let mut roster = lock(&self.roster);
        if let Some(seat) = roster.seats.get(&id).filter(|seat| !seat.is_awake()) {
            let bell = seat.bell.clone();
            roster.awaken(id);
            roster.deal();
            drop(roster);
            bell.notify_one();
        }
    }

    /// Must follow a sequentially consistent operation that follows the change.
    #[inline]
    pub(crate) fn wake_hosts(&self) {
        if self.watchers.load(SeqCst) != 0 {
            self.rouse_hosts(&mut lock(&self.roster));
        }
    }

    fn rouse_hosts(&self, roster: &mut Roster) {
        roster.changes += 1;
        roster.awake_hosts += std::mem::take(&mut roster.sleeping_hosts);
        if self.watchers.load(SeqCst) != 0 {
            self.host_bell.notify_all();
        }
    }

    pub(crate) fn add_host(&self) {
        lock(&self.roster).awake_hosts += 1;
    }

    pub(crate) fn remove_host(&self) {
        let mut roster = lock(&self.roster);
        roster.awake_hosts -= 1;
        self.rouse_hosts(&mut roster);
        self.judge(&mut roster);
    }

    /// Waits on a host thread until `ready` gives a value, or until `deadline`. With `as_host`, the thread
    /// is one of the counted hosts, has no deadline, and stops counting while it sleeps.
    pub(crate) fn host_wait<T>(
        &self,
        as_host: bool,
        deadline: Option<Instant>,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>, Deadlock> {
        let early = if has_passed(deadline) { ready() } else { spin(&mut ready) };
        if early.is_some() || has_passed(deadline) {
            return Ok(early);
        }
        self.watchers.fetch_add(1, SeqCst);
        fence(SeqCst);
        let result = loop {
            let seen = lock(&self.roster).changes;
            let result = ready();
            if result.is_some() || has_passed(deadline) {
                break Ok(result);
            }
            let mut roster = lock(&self.roster);
            if as_host && roster.changes == seen {
                roster.awake_hosts -= 1;
                roster.sleeping_hosts += 1;
                self.judge(&mut roster);
            }
            while roster.changes == seen && !has_passed(deadline) {
                roster = wait(&self.host_bell, roster, deadline);
            }
            if let Some((_, deadlock)) = roster.verdict.as_ref().filter(|(at, _)| as_host && *at == seen) {
                break Err(deadlock.clone());
            }
        };
        self.watchers.fetch_sub(1, SeqCst);
        result
    }

    /// If nobody can act any more, wakes everybody with the report.
    fn judge(&self, roster: &mut Roster) {
        let hopeless = roster.awake_hosts == 0
            && roster.seats.values().all(|seat| matches!(seat.state, State::Asleep(_)))
            && roster.seats.len() + roster.sleeping_hosts != 0;
        if !hopeless {
            return;
        }
        let waiters = roster.seats.values().filter_map(|seat| match &seat.state {
            State::Asleep(waiter) => Some(waiter.clone()),
            _ => None,
        });
        let deadlock = Deadlock { waiters: waiters.collect(), waiting_hosts: roster.sleeping_hosts };
        for seat in roster.seats.values_mut() {
            seat.state = State::Condemned(deadlock.clone());
            seat.bell.notify_one();
        }
        // A waiter holds its image, but no SPE, so keeping the verdict makes no cycle.
        roster.verdict = Some((roster.changes, deadlock));
        roster.deal();
        self.rouse_hosts(roster);
    }
}
