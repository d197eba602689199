//! Creating contexts: flags, gangs and affinity.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::backend::Settings;
use crate::{Context, Error, Machine, Program, Result, Signal, SignalMode, lock};

/// Contexts that the kernel places together. It lives as long as any of them. Clones refer to the same one.
#[derive(Clone)]
pub struct Gang {
    machine: Machine,
    native: Arc<dyn Any + Send + Sync>,
    placement: Arc<Mutex<Placement>>,
}

/// What the kernel's rules for affinity depend on. Checking them here makes a test fail as the hardware would.
#[derive(Default)]
struct Placement {
    /// How many neighbours each member has, by its number.
    neighbours: HashMap<u32, usize>,
    near_memory: Option<u32>,
    has_run: bool,
}

impl Gang {
    pub(crate) fn new(machine: &Machine) -> Result<Gang> {
        Ok(Gang {
            machine: machine.clone(),
            native: machine.backend.create_gang()?,
            placement: Arc::default(),
        })
    }

    pub(super) fn note_run(&self) {
        lock(&self.placement).has_run = true;
    }

    pub(super) fn remove(&self, member: u32) {
        let mut placement = lock(&self.placement);
        placement.neighbours.remove(&member);
        placement.near_memory.take_if(|near| *near == member);
    }
}

impl Placement {
    fn check(&self, neighbour: Option<u32>, near_memory: bool) -> Result<()> {
        Err(Error::Invalid(String::from(match neighbour.map(|id| self.neighbours.get(&id)) {
            None if !near_memory => return Ok(()),
            Some(None) => "the neighbour must be in the same gang",
            Some(Some(2..)) => "the neighbour already has two neighbours",
            _ if near_memory && self.near_memory.is_some() => "only one context of a gang can be near memory",
            _ if self.has_run => "affinity must be set before any context of the gang runs",
            _ => return Ok(()),
        })))
    }
}

impl fmt::Debug for Gang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gang").finish_non_exhaustive()
    }
}

/// The settings of a context to be. [`Machine::context`] begins one.
///
/// The simulator checks the rules of placement, but has no distances for it to change.
#[derive(Clone)]
#[must_use]
pub struct ContextBuilder<'a> {
    machine: &'a Machine,
    gang: Option<&'a Gang>,
    neighbour: Option<&'a Context>,
    settings: Settings<'a>,
}

impl<'a> ContextBuilder<'a> {
    pub(crate) fn new(machine: &'a Machine) -> Self {
        ContextBuilder { machine, gang: None, neighbour: None, settings: Settings::default() }
    }

    /// Chooses what a write does to an unread signal.
    pub fn signal_mode(mut self, signal: Signal, mode: SignalMode) -> Self {
        self.settings.signal_modes[signal as usize] = mode;
        self
    }

    /// Lets other SPEs write its signals and inbound mailbox, through a [`Peer`](crate::Peer).
    /// This is `SPE_MAP_PS`.
    pub fn map_registers(mut self) -> Self {
        self.settings.map_registers = true;
        self
    }

    /// Keeps the kernel from ever giving its SPE to another context, which needs `CAP_SYS_NICE`.
    /// This is `SPE_NOSCHED`.
    pub fn pinned(mut self) -> Self {
        self.settings.pinned = true;
        self
    }

    /// Makes it a member of `gang`.
    pub fn gang(mut self, gang: &'a Gang) -> Self {
        self.gang = Some(gang);
        self
    }

    /// Places it next to another member of its gang. A PS3 does not support this.
    pub fn near(mut self, neighbour: &'a Context) -> Self {
        self.neighbour = Some(neighbour);
        self
    }

    /// Places it, alone in its gang, next to the memory controller. A PS3 does not support this.
    pub fn near_memory(mut self) -> Self {
        self.settings.near_memory = true;
        self
    }

    /// Creates the context, with zeroed local store.
    pub fn build(self) -> Result<Context> {
        let ContextBuilder { machine, gang, neighbour, mut settings } = self;
        let create = |settings: &Settings<'_>| {
            let device = machine.backend.create_device(settings)?;
            Ok(Context::new(machine, device, gang.cloned(), settings.map_registers))
        };
        let Some(gang) = gang else {
            if neighbour.is_some() || settings.near_memory {
                return Err(Error::Invalid("affinity needs a gang\n  help: call `gang` too".into()));
            }
            return create(&settings);
        };
        machine.check_owns(&gang.machine, "gang")?;
        if let Some(neighbour) = neighbour {
            machine.check_owns(neighbour.machine(), "neighbour")?;
            settings.neighbour = Some(&*neighbour.core.device);
        }
        settings.gang = Some(gang.native.clone());

        let mut placement = lock(&gang.placement);
        placement.check(neighbour.map(Context::id), settings.near_memory)?;
        let context = create(&settings)?;
        placement.neighbours.insert(context.id(), usize::from(neighbour.is_some()));
        if let Some(neighbour) = neighbour {
            *placement.neighbours.entry(neighbour.id()).or_default() += 1;
        }
        if settings.near_memory {
            placement.near_memory = Some(context.id());
        }
        Ok(context)
    }

    /// Creates the context and loads `program`.
    pub fn load(self, program: &Program) -> Result<Context> {
        let context = self.build()?;
        context.load(program).map(|()| context)
    }
}

/// Has the checker's first finding end the run, for a resident program whose run would otherwise never end.
pub fn stopping_at_findings(mut builder: ContextBuilder<'_>) -> ContextBuilder<'_> {
    builder.settings.stops_at_findings = true;
    builder
}

impl fmt::Debug for ContextBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextBuilder").finish_non_exhaustive()
    }
}
