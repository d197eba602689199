//! Creating a context with chosen flags and affinity.

use std::fmt;
use std::sync::Arc;

use crate::backend::Settings;
use crate::receipt::Receipts;
use crate::{Context, Error, Gang, Machine, Program, Result, Signal, SignalMode};

/// The settings of a new context. [`Machine::context`] returns one.
///
/// The simulator checks the rules of placement, but placement has no effect on it.
#[derive(Clone)]
#[must_use]
pub struct ContextBuilder<'a> {
    machine: &'a Machine,
    gang: Option<&'a Gang>,
    neighbour: Option<&'a Context>,
    settings: Settings<'a>,
    receipts: Option<Arc<Receipts>>,
}

impl<'a> ContextBuilder<'a> {
    pub(crate) fn new(machine: &'a Machine) -> Self {
        ContextBuilder { machine, gang: None, neighbour: None, settings: Settings::default(), receipts: None }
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
    ///
    /// It holds that SPE from its first run until it is dropped. While pinned contexts hold every SPE, starting
    /// any other context of the machine fails. So does pinning the last SPE while an unpinned context is running.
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

    /// Places it next to the memory controller, as only one member of a gang can be. A PS3 does not support
    /// this.
    pub fn near_memory(mut self) -> Self {
        self.settings.near_memory = true;
        self
    }

    /// Creates the context, with zeroed local store.
    pub fn build(self) -> Result<Context> {
        let ContextBuilder { machine, gang, neighbour, mut settings, receipts } = self;
        let create = |settings: &Settings<'_>| {
            let device = machine.backend.create_device(settings)?;
            Ok(Context::new(machine, device, gang.cloned(), settings, receipts))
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

        gang.add(&settings, create)
    }

    /// Creates the context and loads `program`.
    pub fn load(self, program: &Program) -> Result<Context> {
        let context = self.build()?;
        context.load(program).map(|()| context)
    }
}

/// Makes it a context for a runtime's long-lived program. The checker's first finding then ends the run, and the
/// runtime answers for it through `receipts`.
pub fn resident<'a>(mut builder: ContextBuilder<'a>, receipts: &Arc<Receipts>) -> ContextBuilder<'a> {
    builder.settings.stops_at_findings = true;
    builder.receipts = Some(receipts.clone());
    builder
}

impl fmt::Debug for ContextBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextBuilder").finish_non_exhaustive()
    }
}
