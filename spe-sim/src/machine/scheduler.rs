//! Puts SPEs and host threads to sleep, notices when all are asleep for ever, and deals turns under a seed.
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
}

impl Roster {
    fn seat(&mut self, id: u32) -> &mut Seat {
        self.seats.entry(id).or_insert_with(|| Seat { state: State::Awake, bell: Arc::default() })
    }

    /// Gives the turn to somebody if it is free.
    fn deal(&mut self) {
        let (Some(random), None) = (&mut self.random, self.turn) else { return };
        let awake = || self.seats.iter().filter(|(_, seat)| seat.is_awake());
        if let Some((&id, seat)) = awake().nth(random.below(awake().count().max(1) as u64) as usize) {
            self.turn = Some(id);
            seat.bell.notify_one();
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
    while roster.random.is_some() && roster.turn != Some(id) {
        let bell = roster.seat(id).bell.clone();
        roster = wait(&bell, roster, None);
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
    pub(crate) fn enlist(&self, id: u32) {
        lock(&self.roster).seat(id);
    }

    /// Starts a run. `hosts` is 1 if the calling thread counted as a host until now.
    pub(crate) fn enter(&self, id: u32, hosts: usize) {
        let mut roster = lock(&self.roster);
        roster.seat(id);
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

    /// Lets the seed choose who runs next. Says whether any other SPE was awake.
    pub(crate) fn pass_turn(&self, id: u32) -> bool {
        let mut roster = lock(&self.roster);
        let others = roster.seats.iter().any(|(&other, seat)| other != id && seat.is_awake());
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
        let state = std::mem::replace(&mut roster.seat(port.id).state, State::Awake);
        drop(await_turn(roster, port.id));
        if let State::Condemned(deadlock) = state { Err(deadlock) } else { Ok(()) }
    }

    pub(crate) fn wake_spe(&self, id: u32) {
        let mut roster = lock(&self.roster);
        if let Some(seat) = roster.seats.get_mut(&id).filter(|seat| !seat.is_awake()) {
            seat.state = State::Awake;
            let bell = seat.bell.clone();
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
