//! An SPE context, and the state that it shares with the thread that runs it.

pub(crate) mod builder;
pub(crate) mod callback;
pub(crate) mod events;
pub(crate) mod local_store;
pub(crate) mod mailbox;
pub(crate) mod run;
pub(crate) mod sharing;
pub(crate) mod wait;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use self::callback::Callbacks;
use self::events::Feed;
use self::sharing::Shared;
use crate::backend::{Device, Token};
use crate::{Error, Gang, Machine, Program, Result, Stop, lock};

/// One SPE: its local store, mailboxes and signals, and the program on it.
///
/// Any number of threads may use it at once. Dropping it cancels its run and waits for its threads to end.
pub struct Context {
    pub(crate) core: Arc<Core>,
    /// The thread of the latest run that had its own.
    thread: Mutex<Option<JoinHandle<()>>>,
    /// Keeps events coming.
    watcher: Mutex<Option<Token>>,
}

/// A running thread holds this, so even a leaked [`Context`] frees nothing that its SPE can reach.
pub(crate) struct Core {
    pub(crate) machine: Machine,
    pub(crate) device: Arc<dyn Device>,
    gang: Option<Gang>,
    maps_registers: bool,
    state: Mutex<State>,
    /// Host threads take turns at local store and at the proxy queue.
    local_store: Mutex<()>,
    callbacks: Mutex<Callbacks>,
    feed: OnceLock<Arc<Feed>>,
    /// Declared last, so that the SPE goes before the memory that it was given.
    shared: Mutex<Shared>,
}

#[derive(Default)]
struct State {
    program: Option<Program>,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    /// It has not run since it was created or loaded.
    #[default]
    Fresh,
    Running,
    /// `seen` is whether a wait has reported it.
    Ended {
        outcome: Result<Stop>,
        seen: bool,
    },
}

impl Context {
    fn new(machine: &Machine, device: Arc<dyn Device>, gang: Option<Gang>, maps_registers: bool) -> Context {
        let core = Core {
            machine: machine.clone(),
            device,
            shared: Mutex::default(),
            gang,
            maps_registers,
            state: Mutex::default(),
            local_store: Mutex::default(),
            callbacks: Mutex::default(),
            feed: OnceLock::new(),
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
    pub fn load(&self, program: &Program) -> Result<()> {
        self.core.while_stopped(|state| {
            let _turn = lock(&self.core.local_store);
            self.core.device.load(program)?;
            *state = State { program: Some(program.clone()), phase: Phase::Fresh };
            Ok(())
        })
    }

    /// Whether a run is under way, even if the SPU is blocked.
    pub fn is_running(&self) -> bool {
        matches!(lock(&self.core.state).phase, Phase::Running)
    }

    /// Does something to the device that a run must not overlap.
    #[cfg(feature = "simulator")]
    pub(crate) fn with_stopped_device<T>(&self, action: impl FnOnce(&dyn Device) -> Result<T>) -> Result<T> {
        self.core.while_stopped(|_| action(&*self.core.device))
    }
}

impl Core {
    fn while_stopped<T>(&self, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = lock(&self.state);
        if matches!(state.phase, Phase::Running) {
            return Err(Error::Running(self.device.id()));
        }
        action(&mut state)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.cancel();
        if let Some(thread) = lock(&self.thread).take() {
            crate::join(thread);
        }
        lock(&self.watcher).take();
        if let Some(gang) = &self.core.gang {
            gang.remove(self.id());
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("id", &self.id()).field("running", &self.is_running()).finish()
    }
}
