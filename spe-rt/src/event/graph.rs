//! How events wait for each other, pass on failures, and hand their work to the device.

use std::mem;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use ppu_host::internal::lock;

use super::{Inner, Origin, State};
use crate::kernel::launch::Launch;
use crate::queue::Place;
use crate::queue::transfer::Transfer;
use crate::{CommandType, Error, Event, Result, Status, Times};

/// What a command has the device do.
pub(crate) enum Work {
    Nothing,
    Transfer(Transfer),
    Launch(Box<Launch>),
}

/// Why one event waits for another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The user said so. Any failure passes.
    WaitList,
    /// The queue's order. A failure passes unless the user had heard of it, and enqueued the command anyway.
    Order,
}

/// An error, shared by the event that met it and all to which it has passed.
pub(crate) struct Failure {
    cause: Error,
    pub(super) name: Arc<Mutex<String>>,
    /// The ordinal of the moment when the user first heard of it.
    reported: OnceLock<u64>,
}

impl Failure {
    pub(crate) fn report(&self) -> Error {
        self.reported.get_or_init(next_ordinal);
        self.cause.clone()
    }

    pub(crate) fn is_reported(&self) -> bool {
        self.reported.get().is_some()
    }

    fn passes_to(&self, dependent: &Event, reason: Reason) -> bool {
        reason == Reason::WaitList || self.reported.get().is_none_or(|&when| dependent.0.ordinal < when)
    }
}

/// Under a lock, since 32-bit PowerPC has no 64-bit atomics.
fn next_ordinal() -> u64 {
    static LAST: Mutex<u64> = Mutex::new(0);
    let mut last = lock(&LAST);
    *last += 1;
    *last
}

/// An unfinished event's part of the graph.
#[derive(Default)]
pub(super) struct Links {
    /// The events that it still waits for, and 1 more until it is [released](Event::release).
    awaited: usize,
    /// The first failure that has passed to it.
    inherited: Option<Arc<Failure>>,
    work: Option<Work>,
    place: Option<Place>,
    dependents: Vec<(Event, Reason)>,
}

/// Events that have one thing less to wait for, each with any failure that passes to it. Chains are as long as
/// queues, so they are followed with this list and not by recursion.
type Agenda = Vec<(Event, Option<Arc<Failure>>)>;

impl Event {
    /// An event that stays queued until it is [released](Self::release) or [ended](Self::end).
    pub(crate) fn new(
        origin: Origin,
        command_type: CommandType,
        work: Work,
        place: Option<Place>,
        batch: Option<Event>,
    ) -> Event {
        let name = match &work {
            Work::Launch(launch) => launch.kernel.name().into(),
            _ => command_type.to_string(),
        };
        let state = State {
            status: Status::Queued,
            times: Times { queued: Instant::now(), submitted: None, started: None, ended: None },
            failure: None,
            callbacks: Vec::new(),
            sleepers: 0,
            links: Links { awaited: 1, work: Some(work), place, ..Links::default() },
        };
        Self(Arc::new(Inner {
            command_type,
            origin,
            name: Arc::new(Mutex::new(name)),
            ordinal: next_ordinal(),
            batch,
            state: Mutex::new(state),
            has_ended: false.into(),
            ended: Condvar::new(),
        }))
    }

    /// Makes it, which has not been released, wait for an `earlier` event.
    pub(crate) fn depend_on(&self, earlier: &Event, reason: Reason) {
        // A wait for this event flushes only its own batch.
        if earlier.0.batch != self.0.batch && reason == Reason::WaitList {
            earlier.flush();
        }
        // Two locks are only ever held here, the earlier event's first.
        let mut theirs = lock(&earlier.0.state);
        let links = &mut lock(&self.0.state).links;
        if theirs.status < Status::Complete {
            theirs.links.dependents.push((self.clone(), reason));
            links.awaited += 1;
        } else if links.inherited.is_none() {
            links.inherited = theirs.failure.clone().filter(|failure| failure.passes_to(self, reason));
        }
    }

    /// Lets it go to the device once all that it waits for has ended.
    pub(crate) fn release(&self) {
        follow(vec![(self.clone(), None)]);
    }

    /// Lets go of the batch that it is in.
    pub(crate) fn flush(&self) {
        if let Some(batch) = &self.0.batch {
            batch.end(Ok(()));
        }
    }

    /// Moves it on to `Submitted` or `Running`.
    pub(crate) fn advance(&self, status: Status) {
        let mut state = lock(&self.0.state);
        state.reach(status);
        self.call_back(state);
    }

    /// Ends it, unless it has ended already.
    pub(crate) fn end(&self, outcome: Result<()>) {
        let mut agenda = Agenda::new();
        self.conclude(outcome.err().map(|cause| self.own_failure(cause)), &mut agenda);
        follow(agenda);
    }

    pub(crate) fn failure(&self) -> Option<Arc<Failure>> {
        lock(&self.0.state).failure.clone()
    }

    fn own_failure(&self, cause: Error) -> Arc<Failure> {
        Arc::new(Failure { cause, name: self.0.name.clone(), reported: OnceLock::new() })
    }

    fn conclude(&self, failure: Option<Arc<Failure>>, agenda: &mut Agenda) {
        let mut state = lock(&self.0.state);
        if state.status >= Status::Complete {
            return;
        }
        // Whoever sees that it has ended finds room in its queue.
        let Links { dependents, place, .. } = mem::take(&mut state.links);
        drop(place);
        state.reach(if failure.is_some() { Status::Failed } else { Status::Complete });
        state.failure.clone_from(&failure);
        self.0.has_ended.store(true, Ordering::Release);
        if state.sleepers != 0 {
            self.0.ended.notify_all();
        }
        self.call_back(state);
        // The agenda is taken from its end, and commands should start in the order in which they came.
        agenda.extend(dependents.into_iter().rev().map(|(dependent, reason)| {
            let passed = failure.clone().filter(|failure| failure.passes_to(&dependent, reason));
            (dependent, passed)
        }));
    }

    /// Notes that one thing that it waits for has ended, and acts if that was the last.
    fn satisfy(&self, passed: Option<Arc<Failure>>, agenda: &mut Agenda) {
        let (inherited, work) = {
            let links = &mut lock(&self.0.state).links;
            links.inherited = links.inherited.take().or(passed);
            links.awaited -= 1;
            if links.awaited != 0 {
                return;
            }
            (links.inherited.take(), links.work.take())
        };
        if inherited.is_some() {
            return self.conclude(inherited, agenda);
        }
        self.advance(Status::Submitted);
        let lanes = &self.0.origin.lanes;
        let accepted = match work {
            Some(Work::Transfer(transfer)) => lanes.transfers.send((self.clone(), transfer)).is_ok(),
            Some(Work::Launch(launch)) => lanes.launches.send((self.clone(), launch)).is_ok(),
            Some(Work::Nothing) | None => return self.conclude(None, agenda),
        };
        if !accepted {
            self.conclude(Some(self.own_failure(Error::Abandoned)), agenda);
        }
    }

    /// Sends off the callbacks that are due, and forgets those that never will be.
    pub(super) fn call_back(&self, mut state: MutexGuard<'_, State>) {
        let status = state.status;
        let is_settled = |(wanted, _): &mut (Status, _)| *wanted <= status || status >= Status::Complete;
        let settled: Vec<_> = state.callbacks.extract_if(.., is_settled).collect();
        drop(state);
        for (wanted, callback) in settled {
            let event = self.clone();
            // Even one that is not called is dropped there, since it may own the device.
            self.0.origin.lanes.call(move || {
                if wanted <= status {
                    callback(&event);
                }
            });
        }
    }
}

fn follow(mut agenda: Agenda) {
    while let Some((event, passed)) = agenda.pop() {
        event.satisfy(passed, &mut agenda);
    }
}

impl State {
    /// A command with nothing to do goes straight to `Complete`, and has then started too.
    fn reach(&mut self, status: Status) {
        let now = Some(Instant::now());
        self.status = status;
        match status {
            Status::Queued => {}
            Status::Submitted => self.times.submitted = now,
            Status::Running => self.times.started = now,
            Status::Complete => (self.times.started, self.times.ended) = (self.times.started.or(now), now),
            Status::Failed => self.times.ended = now,
        }
    }
}
