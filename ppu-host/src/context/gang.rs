//! Gangs, and the kernel's rules for affinity within one.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::backend::{Device, Settings};
use crate::{Context, Error, Machine, Result, lock};

/// Contexts that the kernel places together. It lives as long as any of them. Clones refer to the same one.
///
/// On a PS3, where placement is not supported, the kernel is not told of it.
#[derive(Clone)]
pub struct Gang {
    pub(super) machine: Machine,
    /// The back end's own gang.
    pub(super) native: Arc<dyn Any + Send + Sync>,
    placement: Arc<Mutex<Placement>>,
}

/// The state that the kernel's affinity rules depend on. They are checked here so that a test fails as the
/// hardware would.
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

    /// Makes a member with `create`, if the affinity in `settings` is allowed.
    pub(super) fn add(
        &self,
        settings: &Settings<'_>,
        create: impl FnOnce(&Settings<'_>) -> Result<Context>,
    ) -> Result<Context> {
        let mut placement = lock(&self.placement);
        placement.check(settings)?;
        let context = create(settings)?;
        placement.neighbours.insert(context.id(), usize::from(settings.neighbour.is_some()));
        if let Some(neighbour) = settings.neighbour {
            *placement.neighbours.entry(neighbour.id()).or_default() += 1;
        }
        if settings.near_memory {
            placement.near_memory = Some(context.id());
        }
        Ok(context)
    }

    pub(super) fn mark_started(&self) {
        lock(&self.placement).has_run = true;
    }

    pub(super) fn remove(&self, member: u32) {
        let mut placement = lock(&self.placement);
        placement.neighbours.remove(&member);
        placement.near_memory.take_if(|near| *near == member);
    }
}

impl Placement {
    fn check(&self, settings: &Settings<'_>) -> Result<()> {
        let (neighbour, near_memory) = (settings.neighbour.map(Device::id), settings.near_memory);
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
