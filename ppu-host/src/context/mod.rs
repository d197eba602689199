//! An SPE context, and the state that it shares with the thread that runs it.

pub(crate) mod args;
pub(crate) mod builder;
pub(crate) mod callback;
pub(crate) mod events;
mod findings;
pub(crate) mod gang;
pub(crate) mod local_store;
pub(crate) mod mailbox;
pub(crate) mod run;
pub(crate) mod sharing;
pub(crate) mod wait;

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use self::callback::Callbacks;
use self::events::EventQueue;
use self::sharing::SharedMemory;
use crate::backend::{Device, Guard, Settings};
use crate::receipt::Receipts;
use crate::{Error, Gang, Machine, Program, Result, Stop, lock};

/// One SPE: its local store, mailboxes and signals, and the program on it.
///
/// Any number of threads may use it at once. Dropping it cancels its run and waits for its threads to end.
///
/// # Panics
///
/// On the simulator, dropping it panics with any [finding](Error::Finding) that the host has not been given, so
/// that a test cannot pass by ignoring how a run ended.
pub struct Context {
    pub(crate) core: Arc<Core>,
    /// The thread of the latest `start` or `resume`.
    thread: Mutex<Option<JoinHandle<()>>>,
    /// Events are delivered while this guard lives.
    watcher: Mutex<Option<Guard>>,
}

/// The state that a context shares with the thread that runs it. That thread holds a reference, so even a
/// leaked [`Context`] frees nothing that its SPE can reach.
pub(crate) struct Core {
    pub(crate) machine: Machine,
    pub(crate) device: Arc<dyn Device>,
    gang: Option<Gang>,
    maps_registers: bool,
    state: Mutex<State>,
    /// A DMA fault suspends the MFC's queue. Linux does not clear that, and nor does loading a program.
    has_dma_fault: AtomicBool,
    /// Serialises the host threads' use of local store and of the proxy queue.
    local_store: Mutex<()>,
    callbacks: Mutex<Callbacks>,
    event_queue: OnceLock<Arc<EventQueue>>,
    /// Present if a runtime owns the context, and answers for its findings.
    receipts: Option<Arc<Receipts>>,
    /// Declared last, so that the SPE is destroyed before the memory that was shared with it is freed.
    shared: Mutex<SharedMemory>,
}

#[derive(Default)]
struct State {
    program: Option<Program>,
    run_state: RunState,
    /// How many findings the machine's host had been given when the latest run began.
    acknowledged_at_start: usize,
}

#[derive(Default)]
enum RunState {
    /// It has not run since it was created or loaded.
    #[default]
    NotStarted,
    Running,
    /// `is_reported` is whether `run` or a wait has returned the outcome.
    Ended {
        outcome: Result<Stop>,
        is_reported: bool,
    },
}

impl Context {
    fn new(
        machine: &Machine,
        device: Arc<dyn Device>,
        gang: Option<Gang>,
        settings: &Settings<'_>,
        receipts: Option<Arc<Receipts>>,
    ) -> Context {
        let core = Core {
            machine: machine.clone(),
            device,
            shared: Mutex::default(),
            gang,
            maps_registers: settings.map_registers,
            state: Mutex::default(),
            has_dma_fault: AtomicBool::new(false),
            local_store: Mutex::default(),
            callbacks: Mutex::default(),
            event_queue: OnceLock::new(),
            receipts,
        };
        Context { core: Arc::new(core), thread: Mutex::default(), watcher: Mutex::default() }
    }

    /// Its number among the contexts of its machine, from 0. Messages call it "SPE" and this number.
    pub fn id(&self) -> u32 {
        self.core.device.id()
    }

    /// The machine that it belongs to.
    pub fn machine(&self) -> &Machine {
        &self.core.machine
    }

    /// Copies a program into local store, in place of any other. The rest of local store, the mailboxes,
    /// the callbacks and the shared buffers stay as they are.
    ///
    /// On hardware so does the state of the channels, such as the event mask, which the simulator resets.
    pub fn load(&self, program: &Program) -> Result<()> {
        self.core.while_stopped(|state| {
            self.core.return_ignored_findings(state)?;
            let _exclusive = lock(&self.core.local_store);
            self.core.device.load(program)?;
            *state = State { program: Some(program.clone()), ..State::default() };
            Ok(())
        })
    }

    /// Whether a run is under way, even if the SPU is blocked.
    pub fn is_running(&self) -> bool {
        self.machine().note_caller();
        matches!(self.core.observe_state().run_state, RunState::Running)
    }

    /// Calls `action` with the device, and keeps any run from starting meanwhile. Fails if one is under way.
    #[cfg(feature = "simulator")]
    pub(crate) fn with_stopped_device<T>(&self, action: impl FnOnce(&dyn Device) -> Result<T>) -> Result<T> {
        self.core.while_stopped(|_| action(&*self.core.device))
    }
}

impl Core {
    fn while_stopped<T>(&self, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.machine.note_caller();
        let mut state = self.observe_state();
        if matches!(state.run_state, RunState::Running) {
            return Err(Error::Running(self.device.id()));
        }
        action(&mut state)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let thread = lock(&self.thread).take();
        // A callback may drop its own context.
        let can_wait = thread.as_ref().is_some_and(|thread| thread.thread().id() != thread::current().id());
        if can_wait && self.core.receipts.is_none() {
            self.core.device.linger(&|| !self.is_running());
        }
        self.cancel();
        if can_wait {
            self.machine().await_service(|| !self.is_running());
        }
        thread.into_iter().for_each(crate::join);
        lock(&self.watcher).take();
        if let Some(gang) = &self.core.gang {
            gang.remove(self.id());
        }
        self.core.enforce_findings();
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("id", &self.id()).field("running", &self.is_running()).finish()
    }
}
