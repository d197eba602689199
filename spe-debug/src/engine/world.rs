//! What the front end's thread and the threads of the SPEs share.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use spe_sim::internal::{ChannelState, Processor};
use spe_sim::{Image, Spe, SpeHandle};

use super::history::Journal;
use super::plan::Plan;
use super::points::Points;
use super::state::Passed;
use super::{Ending, Error, Event, Reason, SpeState, agent};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// There is no program.
    Absent,
    /// The first SPE to run is to stop at its entry.
    Starting,
    Running,
    /// No thread may run another instruction.
    Stopped,
    /// Every run is to end.
    Killing,
    /// The debugger has gone.
    Detached,
}

/// What an SPE's thread is doing, as far as the engine knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    /// It has no program under way, and is not listed.
    Dormant,
    /// It may be running instructions, so its snapshot is stale.
    Executing,
    /// It waits for a channel, a library call, its turn or the debugger.
    Waiting,
    /// Its run has returned to the host, which may resume it.
    WithHost,
}

/// A thread as it last left itself.
pub(super) struct Snapshot {
    pub(super) state: SpeState,
    pub(super) channels: ChannelState,
    /// The registers as they really are, if those of `state` have been changed.
    pub(super) unedited: Option<Processor>,
}

pub(super) struct Thread {
    pub(super) handle: SpeHandle,
    pub(super) presence: Presence,
    pub(super) snapshot: Option<Snapshot>,
    pub(super) plan: Option<Plan>,
    pub(super) journal: Arc<Mutex<Journal>>,
    /// Whether the debugger has written its local store since it last ran.
    pub(super) memory_edited: bool,
    /// The count and address of an instruction whose breakpoints are not to be hit.
    pub(super) passed: Option<Passed>,
    /// Present from the report of its trouble, which may have come from another thread, until it has acted
    /// on that: whether it is to carry on.
    pub(super) carries_on: Option<bool>,
}

impl Thread {
    pub(super) fn new(handle: SpeHandle) -> Thread {
        Thread {
            handle,
            presence: Presence::Dormant,
            snapshot: None,
            plan: None,
            journal: Arc::default(),
            memory_edited: false,
            passed: None,
            carries_on: None,
        }
    }
}

pub(super) struct Shared {
    pub(super) mode: Mode,
    pub(super) threads: BTreeMap<ThreadId, Thread>,
    pub(super) created: u32,
    /// Counts the runs of the program, so that a straggler from an old one is ignored.
    pub(super) epoch: u64,
    pub(super) events: VecDeque<Event>,
    pub(super) points: Points,
    pub(super) recording: bool,
    /// Whether the user has changed anything since the last stop.
    pub(super) altered: bool,
    /// The thread of the last stop, unless that was at the entry.
    pub(super) last_stopped: Option<ThreadId>,
    /// The finding that has ended the run of an SPE. Its host knows only that some tool did.
    pub(super) fatal_finding: Option<String>,
}

pub(super) struct World {
    shared: Mutex<Shared>,
    /// Rung for the threads of the SPEs, when the mode changes.
    pub(super) released: Condvar,
    /// Rung for the front end, when there is an event or a thread has come to rest.
    pub(super) news: Condvar,
    pub(super) interrupt: AtomicBool,
    /// Whether a host program runs the SPEs, and so may expect any stop code.
    pub(super) hosted: bool,
}

pub(super) type Guard<'a> = MutexGuard<'a, Shared>;

impl World {
    pub(super) fn new(hosted: bool) -> Arc<World> {
        let shared = Shared {
            mode: if hosted { Mode::Starting } else { Mode::Absent },
            threads: BTreeMap::new(),
            created: 0,
            epoch: 0,
            events: VecDeque::new(),
            points: Points::default(),
            recording: true,
            altered: false,
            last_stopped: None,
            fatal_finding: None,
        };
        Arc::new(World {
            shared: Mutex::new(shared),
            released: Condvar::new(),
            news: Condvar::new(),
            interrupt: false.into(),
            hosted,
        })
    }

    pub(super) fn lock(&self) -> Guard<'_> {
        lock(&self.shared)
    }

    pub(super) fn await_news<'a>(&self, shared: Guard<'a>) -> Guard<'a> {
        self.news.wait(shared).unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn tell(&self, shared: &mut Shared, event: Event) {
        shared.events.push_back(event);
        self.news.notify_all();
    }

    pub(super) fn set_mode(&self, shared: &mut Shared, mode: Mode) {
        shared.mode = mode;
        shared.alert_threads();
        self.released.notify_all();
    }

    /// Lets every thread run.
    pub(super) fn release(&self, shared: &mut Shared) {
        let altered = shared.altered;
        for thread in shared.threads.values_mut() {
            thread.carries_on = thread.carries_on.map(|carries_on| carries_on || altered);
        }
        self.set_mode(shared, Mode::Running);
    }

    /// Stops every thread because of one.
    pub(super) fn stop(&self, shared: &mut Shared, thread: ThreadId, reason: Reason) {
        shared.altered = false;
        shared.last_stopped = (!matches!(reason, Reason::Entry)).then_some(thread);
        shared.mode = Mode::Stopped;
        shared.alert_threads();
        self.tell(shared, Event::Stopped { thread, reason });
    }
}

impl Shared {
    /// Has every executing thread look at the mode and the breakpoints again.
    pub(super) fn alert_threads(&self) {
        self.threads.values().for_each(|thread| thread.handle.request_supervisor());
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.threads.values().all(|thread| thread.presence != Presence::Executing)
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = (ThreadId, &Thread)> {
        let threads = self.threads.iter().filter(|(_, thread)| thread.presence != Presence::Dormant);
        threads.map(|(&id, thread)| (id, thread))
    }

    pub(super) fn check_stopped(&self) -> Result<(), Error> {
        match self.mode {
            Mode::Stopped if self.is_at_rest() => Ok(()),
            Mode::Stopped | Mode::Starting | Mode::Running => Err(Error::Running),
            Mode::Absent | Mode::Killing | Mode::Detached => Err(Error::NotStarted),
        }
    }

    pub(super) fn stopped_thread(&mut self, id: ThreadId) -> Result<&mut Thread, Error> {
        self.check_stopped()?;
        self.threads
            .get_mut(&id)
            .filter(|thread| thread.presence != Presence::Dormant)
            .ok_or(Error::NoThread(id))
    }

    pub(super) fn snapshot(&mut self, id: ThreadId) -> Result<&mut Snapshot, Error> {
        self.stopped_thread(id)?.snapshot.as_mut().ok_or(Error::NoThread(id))
    }

    /// A new breakpoint where the last stop was is for the thread's next visit.
    pub(super) fn pass_if_stopped_at(&mut self, places: &[BreakPlace]) {
        if let Some(id) = self.last_stopped
            && let Ok(thread) = self.stopped_thread(id)
            && let Some(Snapshot { state, unedited, .. }) = &thread.snapshot
        {
            let Processor { instructions, pc, .. } = *unedited.as_ref().unwrap_or(&state.processor);
            if places.iter().any(|at| at.place.address == pc) {
                let (moment, rank) = ((instructions, pc), state.rank(&state.focus));
                thread.passed = Some(Passed { moment, rank });
            }
        }
    }

    pub(super) fn forget_program(&mut self) {
        self.threads.clear();
        self.points.forget_frames();
        (self.created, self.epoch) = (0, self.epoch + 1);
        (self.last_stopped, self.fatal_finding) = (None, None);
    }
}

/// The means by which SPEs join a debugger.
#[derive(Clone)]
pub struct Link {
    pub(super) world: Arc<World>,
    pub(super) epoch: u64,
}

impl Link {
    /// Makes a new SPE a thread of the debugger.
    pub fn attach(&self, spe: &mut Spe) {
        agent::attach(self, spe);
    }

    /// Says which program is about to be loaded, so that breakpoints are found in it afresh.
    pub fn announce(&self, image: &Image) {
        self.world.lock().points.replace_programs(image);
    }

    /// Whether the front end has asked for the program's end.
    pub(crate) fn is_killing(&self) -> bool {
        self.world.lock().mode == Mode::Killing
    }

    /// Says that the program is over.
    pub(crate) fn end(&self, mut ending: Ending) {
        let mut shared = self.world.lock();
        if shared.epoch == self.epoch && !matches!(shared.mode, Mode::Absent | Mode::Killing) {
            ending.message = ending.message.map(|message| shared.fatal_finding.take().unwrap_or(message));
            shared.forget_program();
            self.world.set_mode(&mut shared, Mode::Absent);
            self.world.tell(&mut shared, Event::Exited(ending));
        }
    }
}
