//! The dependency graph of events: it propagates failures, and submits each command once it is ready.

use std::any::Any;
use std::mem;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use ppu_host::internal::{Receipt, lock};

use super::{Inner, Origin, State};
use crate::kernel::launch::Launch;
use crate::queue::capacity::Permit;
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
pub(crate) enum DependencyKind {
    /// The earlier event is in the command's wait list. Its failure always propagates.
    WaitList,
    /// The queue orders them. A failure propagates unless it was reported to the user before the command was
    /// enqueued.
    Order,
}

/// An error, shared by the event that failed and by all to which the failure has propagated.
pub(crate) struct Failure {
    cause: Error,
    pub(super) name: Arc<Mutex<String>>,
    /// When it was first reported to the user, as an ordinal that can be compared with those of events.
    reported: OnceLock<u64>,
    /// Present if the cause is a finding of the checker.
    receipt: Option<Receipt>,
}

impl Failure {
    pub(crate) fn report(&self) -> Error {
        self.reported.get_or_init(next_ordinal);
        self.receipt.iter().for_each(Receipt::acknowledge);
        self.cause.clone()
    }

    pub(crate) fn is_reported(&self) -> bool {
        self.reported.get().is_some()
    }

    fn propagates_to(&self, dependent: &Event, kind: DependencyKind) -> bool {
        kind == DependencyKind::WaitList || self.reported.get().is_none_or(|&when| dependent.0.ordinal < when)
    }
}

/// The next number in the process-wide sequence of enqueues and failure reports. The counter is under a lock,
/// since 32-bit PowerPC has no 64-bit atomics.
fn next_ordinal() -> u64 {
    static LAST: Mutex<u64> = Mutex::new(0);
    let mut last = lock(&LAST);
    *last += 1;
    *last
}

/// An unfinished event's part of the graph.
#[derive(Default)]
pub(super) struct Links {
    /// The number of events that it still waits for, plus 1 until it is [released](Event::release).
    awaited: usize,
    /// The first failure that has propagated to it.
    inherited: Option<Arc<Failure>>,
    work: Option<Work>,
    permit: Option<Permit>,
    dependents: Vec<(Event, DependencyKind)>,
    /// For each dependent of another machine, work on that machine, which is in no deadlock while it waits.
    foreign_work: Vec<Box<dyn Any + Send + Sync>>,
}

/// Events of which one dependency has just ended, each with the failure that propagates to it, if any. A
/// chain can be as long as a queue, so it is walked with this list and not by recursion.
#[derive(Default)]
struct Worklist {
    events: Vec<(Event, Option<Arc<Failure>>)>,
    /// Kept until the events have been passed on.
    foreign_work: Vec<Box<dyn Any + Send + Sync>>,
}

impl Event {
    /// An event that stays queued until it is [released](Self::release) or [ended](Self::end).
    pub(crate) fn new(
        origin: Origin,
        command_type: CommandType,
        work: Work,
        permit: Option<Permit>,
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
            waiters: 0,
            links: Links { awaited: 1, work: Some(work), permit, ..Links::default() },
        };
        Self(Arc::new(Inner {
            command_type,
            origin,
            name: Arc::new(Mutex::new(name)),
            ordinal: next_ordinal(),
            batch,
            state: Mutex::new(state),
            has_ended: false.into(),
        }))
    }

    /// Makes this event wait for an `earlier` one. It must not have been released yet.
    pub(crate) fn depend_on(&self, earlier: &Event, kind: DependencyKind) {
        // A wait for this event flushes only its own batch, so the earlier event's batch is flushed now.
        if earlier.0.batch != self.0.batch && kind == DependencyKind::WaitList {
            earlier.flush();
        }
        // Two locks are only ever held here, the earlier event's first.
        let mut earlier_state = lock(&earlier.0.state);
        let links = &mut lock(&self.0.state).links;
        if earlier_state.status < Status::Complete {
            earlier_state.links.dependents.push((self.clone(), kind));
            links.awaited += 1;
            if !self.machine().is(earlier.machine()) {
                earlier_state.links.foreign_work.push(self.machine().begin_work());
            }
        } else if links.inherited.is_none() {
            links.inherited =
                earlier_state.failure.clone().filter(|failure| failure.propagates_to(self, kind));
        }
    }

    /// Says that all its dependencies have been added. It is submitted once they have ended.
    pub(crate) fn release(&self) {
        propagate(Worklist { events: vec![(self.clone(), None)], ..Worklist::default() });
    }

    /// Flushes the batch that it is in, if any.
    pub(crate) fn flush(&self) {
        if let Some(batch) = &self.0.batch {
            batch.end(Ok(()));
        }
    }

    /// Moves it on to `Submitted` or `Running`.
    pub(crate) fn advance(&self, status: Status) {
        let mut state = lock(&self.0.state);
        state.set_status(status);
        self.dispatch_callbacks(state);
    }

    /// Ends it, unless it has ended already.
    pub(crate) fn end(&self, outcome: Result<()>) {
        self.conclude(outcome.err().map(|cause| self.own_failure(cause, None)));
    }

    /// Ends it with `cause`. Reporting that to the host acknowledges `receipt`.
    pub(crate) fn fail(&self, cause: Error, receipt: Option<Receipt>) {
        self.conclude(Some(self.own_failure(cause, receipt)));
    }

    fn conclude(&self, failure: Option<Arc<Failure>>) {
        let mut worklist = Worklist::default();
        self.set_outcome(failure, &mut worklist);
        propagate(worklist);
    }

    pub(crate) fn failure(&self) -> Option<Arc<Failure>> {
        lock(&self.0.state).failure.clone()
    }

    fn own_failure(&self, cause: Error, receipt: Option<Receipt>) -> Arc<Failure> {
        Arc::new(Failure { cause, name: self.0.name.clone(), reported: OnceLock::new(), receipt })
    }

    fn set_outcome(&self, failure: Option<Arc<Failure>>, worklist: &mut Worklist) {
        let mut state = lock(&self.0.state);
        if state.status >= Status::Complete {
            return;
        }
        // The permit is returned first, so that a thread which sees the event end finds room in its queue.
        let Links { dependents, permit, foreign_work, .. } = mem::take(&mut state.links);
        drop(permit);
        state.set_status(if failure.is_some() { Status::Failed } else { Status::Complete });
        state.failure.clone_from(&failure);
        self.0.has_ended.store(true, Ordering::Release);
        if state.waiters != 0 {
            self.machine().notify();
        }
        self.dispatch_callbacks(state);
        // Reversed, since the worklist is a stack and commands should start in the order of their enqueues.
        worklist.events.extend(dependents.into_iter().rev().map(|(dependent, kind)| {
            let propagated = failure.clone().filter(|failure| failure.propagates_to(&dependent, kind));
            (dependent, propagated)
        }));
        worklist.foreign_work.extend(foreign_work);
    }

    /// Records that one dependency has ended. After the last, it submits the command or propagates a failure.
    fn resolve_dependency(&self, propagated: Option<Arc<Failure>>, worklist: &mut Worklist) {
        let (inherited, work) = {
            let links = &mut lock(&self.0.state).links;
            links.inherited = links.inherited.take().or(propagated);
            links.awaited -= 1;
            if links.awaited != 0 {
                return;
            }
            (links.inherited.take(), links.work.take())
        };
        if inherited.is_some() {
            return self.set_outcome(inherited, worklist);
        }
        self.advance(Status::Submitted);
        let threads = &self.0.origin.threads;
        let accepted = match work {
            Some(Work::Transfer(transfer)) => threads.transfers.send((self.clone(), transfer)).is_ok(),
            Some(Work::Launch(launch)) => threads.launches.send((self.clone(), launch)).is_ok(),
            Some(Work::Nothing) | None => return self.set_outcome(None, worklist),
        };
        if !accepted {
            self.set_outcome(Some(self.own_failure(Error::Abandoned, None)), worklist);
        }
    }

    /// Sends the callbacks that are due to the callback thread, and discards those that never will be.
    pub(super) fn dispatch_callbacks(&self, mut state: MutexGuard<'_, State>) {
        let status = state.status;
        let is_decided = |(wanted, _): &mut (Status, _)| *wanted <= status || status >= Status::Complete;
        let decided: Vec<_> = state.callbacks.extract_if(.., is_decided).collect();
        drop(state);
        for (wanted, callback) in decided {
            let event = self.clone();
            // A discarded callback is dropped on that thread too, since it may own the device.
            self.0.origin.threads.call(move || {
                if wanted <= status {
                    callback(&event);
                }
            });
        }
    }
}

fn propagate(mut worklist: Worklist) {
    while let Some((event, propagated)) = worklist.events.pop() {
        event.resolve_dependency(propagated, &mut worklist);
    }
}

impl State {
    /// A command with nothing to do goes straight to `Complete`, and has then started too.
    fn set_status(&mut self, status: Status) {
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
