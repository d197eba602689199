//! Shares the machine's SPEs among contexts. A context is *loaded* while it has an SPE, and *saved* otherwise.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use spe_sim::{Report, SpeHandle};

use super::Context;
use crate::event_count::EventCount;
use crate::futex::Interrupted;
use crate::host::Thread;
use crate::{lock, print_warning};

/// How long a context keeps its SPE while another waits for one.
const TIME_SLICE: Duration = Duration::from_millis(100);
/// How often time slices are examined.
pub(super) const TICK: Duration = Duration::from_millis(10);
/// How long pinned contexts may keep another waiting before that is pointed out.
const STARVATION_WARNING: Duration = Duration::from_secs(1);

/// Notified whenever a context is loaded, is saved or leaves its run.
pub(crate) static SCHEDULE_CHANGED: EventCount = EventCount::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheduling {
    /// It takes turns with the others.
    TimeSliced,
    /// It keeps its SPE until it is destroyed.
    Pinned,
    /// It runs beside any number of others, as long as one SPE is not pinned.
    Concurrent,
}

struct Loaded {
    spe: SpeHandle,
    is_pinned: bool,
    since: Instant,
    /// Whether a thread is running it.
    is_in_run: bool,
    /// Whether that thread has been told to give up the SPE.
    is_preempted: bool,
}

impl Loaded {
    fn preempt(&mut self) {
        if !std::mem::replace(&mut self.is_preempted, true) {
            self.spe.request_stop();
        }
    }
}

/// Contexts are identified by their SPEs' numbers.
#[derive(Default)]
struct State {
    /// In the order in which they were loaded.
    loaded: Vec<Loaded>,
    /// The saved contexts whose threads wait to run them.
    run_queue: VecDeque<u32>,
    /// The contexts that must stay saved, since their registers are being accessed.
    held: Vec<u32>,
}

impl State {
    fn find(&mut self, id: u32) -> Option<&mut Loaded> {
        self.loaded.iter_mut().find(|loaded| loaded.spe.id() == id)
    }

    fn save(&mut self, id: u32) {
        self.loaded.retain(|loaded| loaded.spe.id() != id);
    }
}

pub(crate) struct Scheduler {
    spes: usize,
    state: Mutex<State>,
}

/// How a thread came to leave a context's SPE.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Departure {
    Voluntary,
    /// The scheduler has asked the SPU to stop.
    Preempted,
}

impl Scheduler {
    pub(super) fn new(spes: usize) -> Scheduler {
        Scheduler { spes, state: Mutex::default() }
    }

    pub(crate) fn is_loaded(&self, id: u32) -> bool {
        lock(&self.state).find(id).is_some()
    }

    /// Whether it is loaded, with a thread to serve its page faults.
    pub(crate) fn is_in_run(&self, id: u32) -> bool {
        lock(&self.state).find(id).is_some_and(|loaded| loaded.is_in_run)
    }

    pub(super) fn is_preempted(&self, id: u32) -> bool {
        lock(&self.state).find(id).is_some_and(|loaded| loaded.is_preempted)
    }

    /// Waits until `context` has an SPE for `thread` to run it on. [`Self::leave`] must follow.
    pub(super) fn enter(&self, context: &Context, thread: &dyn Thread) -> Result<(), Interrupted> {
        let (id, mut warning_time) = (context.handle.id(), Some(Instant::now() + STARVATION_WARNING));
        loop {
            let change = SCHEDULE_CHANGED.prepare_wait();
            let mut state = lock(&self.state);
            let has_entered = self.try_enter(&mut state, context);
            if has_entered || thread.is_interrupted() {
                state.run_queue.retain(|&waiting| waiting != id);
                SCHEDULE_CHANGED.notify_all();
                return if has_entered { Ok(()) } else { Err(Interrupted) };
            }
            let is_starved = self.is_all_pinned(&state);
            drop(state);
            if is_starved && warning_time.take_if(|time| Instant::now() >= *time).is_some() {
                print_warning(self.explain_starvation(Report::new(format!("SPE {id} cannot start"))));
            }
            let _ = change.until(Some(Instant::now() + TICK)).sleep();
        }
    }

    fn try_enter(&self, state: &mut State, context: &Context) -> bool {
        let (id, scheduling) = (context.handle.id(), context.settings.scheduling);
        if let Some(loaded) = state.find(id) {
            loaded.is_in_run = true;
            return true;
        }
        if !state.run_queue.contains(&id) {
            state.run_queue.push_back(id);
        }
        if scheduling == Scheduling::Concurrent {
            return !self.is_all_pinned(state);
        }
        if state.held.contains(&id) {
            return false;
        }
        // Only the first in the queue acts. The rest try again when it has been loaded.
        if state.run_queue.iter().find(|waiting| !state.held.contains(waiting)) != Some(&id) {
            return false;
        }
        if state.loaded.len() == self.spes {
            match state.loaded.iter().position(|loaded| !loaded.is_pinned && !loaded.is_in_run) {
                Some(idle) => drop(state.loaded.remove(idle)),
                None => {
                    let oldest = state.loaded.iter_mut().find(|loaded| !loaded.is_pinned);
                    oldest.filter(|oldest| oldest.since.elapsed() >= TIME_SLICE).map(Loaded::preempt);
                    return false;
                }
            }
        }
        state.loaded.push(Loaded {
            spe: context.handle.clone(),
            is_pinned: scheduling == Scheduling::Pinned,
            since: Instant::now(),
            is_in_run: true,
            is_preempted: false,
        });
        true
    }

    /// Ends a run of the SPU. The context stays loaded, unless another is waiting.
    pub(super) fn leave(&self, id: u32) -> Departure {
        let mut state = lock(&self.state);
        let is_contended = !state.run_queue.is_empty();
        let Some(loaded) = state.find(id) else { return Departure::Voluntary };
        loaded.is_in_run = false;
        let is_preempted = loaded.is_preempted;
        if is_preempted || (is_contended && !loaded.is_pinned) {
            state.save(id);
        }
        SCHEDULE_CHANGED.notify_all();
        if is_preempted { Departure::Preempted } else { Departure::Voluntary }
    }

    /// Saves a context that is not pinned, and keeps it saved during `access`.
    pub(crate) fn while_saved<T>(&self, id: u32, access: impl FnOnce() -> T) -> T {
        lock(&self.state).held.push(id);
        loop {
            let change = SCHEDULE_CHANGED.prepare_wait();
            let mut state = lock(&self.state);
            match state.find(id) {
                Some(loaded) if loaded.is_in_run => loaded.preempt(),
                _ => break state.save(id),
            }
            drop(state);
            let _ = change.sleep();
        }
        let result = access();
        lock(&self.state).held.extract_if(.., |held| *held == id).next();
        SCHEDULE_CHANGED.notify_all();
        result
    }

    /// Frees the SPE of a context that is gone.
    pub(super) fn remove(&self, id: u32) {
        lock(&self.state).save(id);
        SCHEDULE_CHANGED.notify_all();
    }

    fn is_all_pinned(&self, state: &State) -> bool {
        state.loaded.iter().filter(|loaded| loaded.is_pinned).count() == self.spes
    }

    fn explain_starvation(&self, report: Report) -> Report {
        report
            .note(format_args!("all {} SPEs of the machine are held by pinned contexts", self.spes))
            .help("a pinned context keeps its SPE until it is destroyed, so destroy one or pin fewer")
    }

    /// Adds to `report` which contexts wait for an SPE.
    pub(super) fn describe(&self, report: Report) -> Report {
        let state = lock(&self.state);
        let waiting =
            |report: Report, id| report.note(format_args!("SPE {id} is saved, and waits for its turn"));
        let report = state.run_queue.iter().fold(report, waiting);
        let is_starved = !state.run_queue.is_empty() && self.is_all_pinned(&state);
        if is_starved { self.explain_starvation(report) } else { report }
    }
}
