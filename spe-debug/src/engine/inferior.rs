//! The inferior, as GDB calls the debugged program: the state that the front end's thread and the SPEs'
//! threads share.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use spe_sim::SpeHandle;
use spe_sim::internal::{ChannelState, Processor};

use super::history::Journal;
use super::plan::Plan;
use super::points::Points;
use super::puts::PutLog;
use super::scheduler_lock::SchedulerLock;
use super::state::{CheckedBreakpoints, Moment};
use super::{Error, Event, Reason, SpeState};
use crate::dwarf::BreakPlace;
use crate::lock;

/// An SPE's number in the debugger, from 1 in order of creation. Each new run of a program counts afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ThreadId(pub(crate) u32);

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Who starts the SPEs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The debugger, through its launcher.
    Launcher,
    /// A host program that the debugger is inside.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// There is no program.
    NoProgram,
    /// The first SPE to run is to stop at its entry.
    Starting,
    Running,
    /// No thread may run another instruction.
    Stopped,
    /// Every run is to end.
    Killing,
    /// The debugger has detached.
    Detached,
}

/// What an SPE's thread is doing, as far as the engine knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RunState {
    /// It has no program under way, and is not listed. If it has exited from one, it still has its history.
    NotStarted,
    /// It may be running instructions, so its snapshot is stale.
    Executing,
    /// It waits for a channel, a library call, its turn or the debugger.
    Waiting,
    /// Its run has returned to the host, which may resume it.
    ReturnedToHost,
}

/// A thread's state when it last stopped or began to wait.
pub(super) struct Snapshot {
    pub(super) state: SpeState,
    pub(super) channels: ChannelState,
    /// The SPE's real registers, if the user has changed those in `state`.
    pub(super) unedited: Option<Processor>,
}

pub(super) struct Thread {
    /// The SPE's number in its system.
    pub(super) id: u32,
    pub(super) handle: SpeHandle,
    pub(super) run_state: RunState,
    pub(super) snapshot: Option<Snapshot>,
    pub(super) plan: Option<Plan>,
    pub(super) journal: Arc<Mutex<Journal>>,
    /// Whether the debugger has written its local store since it last ran.
    pub(super) memory_edited: bool,
    /// After a call of one of the program's functions, the state whose tag mask and status are to be put back.
    pub(super) channels_before_call: Option<ChannelState>,
    /// The breakpoints at the current instruction that must not be hit again.
    pub(super) checked: Option<CheckedBreakpoints>,
    /// Whether the thread runs on after an exception, instead of passing it to the host. It is set from the
    /// report, which another thread may make for a deadlock, until the thread has acted on it.
    pub(super) runs_on: Option<bool>,
    /// Whether it waits for the debugger, and not for anything in the program.
    pub(super) is_parked: bool,
}

impl Thread {
    pub(super) fn new(handle: SpeHandle) -> Thread {
        Thread {
            id: handle.id(),
            handle,
            run_state: RunState::NotStarted,
            snapshot: None,
            plan: None,
            journal: Arc::default(),
            memory_edited: false,
            channels_before_call: None,
            checked: None,
            runs_on: None,
            is_parked: false,
        }
    }
}

pub(super) struct InferiorState {
    pub(super) mode: Mode,
    pub(super) threads: BTreeMap<ThreadId, Thread>,
    pub(super) created: u32,
    /// Counts the runs of the program, so that an SPE left over from an earlier run is ignored.
    pub(super) epoch: u64,
    pub(super) events: VecDeque<Event>,
    pub(super) points: Points,
    pub(super) recording: bool,
    /// Whether the user has changed anything since the last stop.
    pub(super) has_user_changes: bool,
    /// The thread of the last stop, unless that was at the entry.
    pub(super) last_stopped: Option<ThreadId>,
    /// The finding that ended an SPE's run. The host only learns that an observer stopped it, so this
    /// replaces the host's message.
    pub(super) fatal_finding: Option<String>,
    pub(super) scheduler_lock: Option<SchedulerLock>,
    pub(super) put_log: Arc<Mutex<PutLog>>,
}

pub(super) struct Inferior {
    shared: Mutex<InferiorState>,
    /// Notified for the SPEs' threads when the mode changes.
    pub(super) spe_wakeup: Condvar,
    /// Notified for the front end when there is an event, or a thread has stopped executing.
    pub(super) front_end_wakeup: Condvar,
    pub(super) interrupt: AtomicBool,
    /// Whether a host program runs the SPEs, and so may expect any stop code.
    pub(super) hosted: bool,
}

pub(super) type Guard<'a> = MutexGuard<'a, InferiorState>;

impl Inferior {
    pub(super) fn new(origin: Origin) -> Arc<Inferior> {
        let hosted = origin == Origin::Host;
        let shared = InferiorState {
            mode: if hosted { Mode::Starting } else { Mode::NoProgram },
            threads: BTreeMap::new(),
            created: 0,
            epoch: 0,
            events: VecDeque::new(),
            points: Points::default(),
            recording: true,
            has_user_changes: false,
            last_stopped: None,
            fatal_finding: None,
            scheduler_lock: None,
            put_log: Arc::default(),
        };
        Arc::new(Inferior {
            shared: Mutex::new(shared),
            spe_wakeup: Condvar::new(),
            front_end_wakeup: Condvar::new(),
            interrupt: false.into(),
            hosted,
        })
    }

    pub(super) fn lock(&self) -> Guard<'_> {
        lock(&self.shared)
    }

    pub(super) fn wait_for_change<'a>(&self, shared: Guard<'a>) -> Guard<'a> {
        self.front_end_wakeup.wait(shared).unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn post_event(&self, shared: &mut InferiorState, event: Event) {
        shared.events.push_back(event);
        self.front_end_wakeup.notify_all();
    }

    pub(super) fn set_mode(&self, shared: &mut InferiorState, mode: Mode) {
        shared.mode = mode;
        shared.notify_threads();
        self.spe_wakeup.notify_all();
    }

    /// Lets every thread run.
    pub(super) fn resume_all(&self, shared: &mut InferiorState) {
        let has_user_changes = shared.has_user_changes;
        for thread in shared.threads.values_mut() {
            thread.runs_on = thread.runs_on.map(|runs_on| runs_on || has_user_changes);
        }
        self.set_mode(shared, Mode::Running);
    }

    /// Stops every thread because of one.
    pub(super) fn stop(&self, shared: &mut InferiorState, thread: ThreadId, reason: Reason) {
        shared.has_user_changes = false;
        shared.last_stopped = (!matches!(reason, Reason::Entry)).then_some(thread);
        shared.mode = Mode::Stopped;
        shared.notify_threads();
        self.post_event(shared, Event::Stopped { thread, reason });
    }
}

impl InferiorState {
    /// Makes every executing thread return to its agent, to read the mode and the breakpoints again.
    pub(super) fn notify_threads(&self) {
        self.threads.values().for_each(|thread| thread.handle.request_supervisor());
    }

    pub(super) fn no_thread_is_executing(&self) -> bool {
        self.threads.values().all(|thread| thread.run_state != RunState::Executing)
    }

    pub(super) fn live_threads(&self) -> impl Iterator<Item = (ThreadId, &Thread)> {
        let threads = self.threads.iter().filter(|(_, thread)| thread.run_state != RunState::NotStarted);
        threads.map(|(&id, thread)| (id, thread))
    }

    pub(super) fn check_stopped(&self) -> Result<(), Error> {
        match self.mode {
            Mode::Stopped if self.no_thread_is_executing() => Ok(()),
            Mode::Stopped | Mode::Starting | Mode::Running => Err(Error::Running),
            Mode::NoProgram | Mode::Killing | Mode::Detached => Err(Error::NotStarted),
        }
    }

    pub(super) fn stopped_thread(&mut self, id: ThreadId) -> Result<&mut Thread, Error> {
        self.check_stopped()?;
        self.threads
            .get_mut(&id)
            .filter(|thread| thread.run_state != RunState::NotStarted)
            .ok_or(Error::NoThread(id))
    }

    pub(super) fn snapshot(&mut self, id: ThreadId) -> Result<&mut Snapshot, Error> {
        self.stopped_thread(id)?.snapshot.as_mut().ok_or(Error::NoThread(id))
    }

    /// Keeps a new breakpoint at the stopped thread's PC from being hit until the thread next comes there.
    pub(super) fn skip_if_stopped_at(&mut self, places: &[BreakPlace]) {
        if let Some(id) = self.last_stopped
            && let Ok(thread) = self.stopped_thread(id)
            && let Some(Snapshot { state, unedited, .. }) = &thread.snapshot
        {
            let Processor { instructions, pc, .. } = *unedited.as_ref().unwrap_or(&state.processor);
            if places.iter().any(|at| at.place.address == pc) {
                let (moment, rank) = (Moment { instructions, pc }, state.rank(&state.focus));
                thread.checked = Some(CheckedBreakpoints { moment, rank });
            }
        }
    }

    pub(super) fn forget_program(&mut self) {
        self.threads.clear();
        self.points.forget_frames();
        (self.created, self.epoch) = (0, self.epoch + 1);
        (self.last_stopped, self.fatal_finding, self.scheduler_lock) = (None, None, None);
        self.put_log = Arc::default();
    }
}
