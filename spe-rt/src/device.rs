//! Some SPEs, and the threads that serve their queues.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::kernel::dispatcher;
use crate::kernel::launch::Launch;
use crate::lane::Lane;
use crate::queue::transfer::{self, Transfer};
use crate::{Event, Machine, Queue, QueueBuilder, Result, UserEvent, resident};

/// The SPEs that run kernels. Clones refer to the same ones, and every [`Queue`] holds a clone.
///
/// An SPE is taken when a launch first needs it, and then sleeps between launches. Dropping the last clone
/// stops them all, and fails what has yet to run with [`Error::Abandoned`](crate::Error::Abandoned).
#[derive(Clone)]
pub struct Device(Arc<Owner>);

struct Owner {
    machine: Machine,
    spe_count: usize,
    lanes: Arc<Lanes>,
}

/// Where work goes once it is ready. Launches, transfers and callbacks overlap, since each has a thread.
pub(crate) struct Lanes {
    pub(crate) launches: Lane<(Event, Box<Launch>)>,
    pub(crate) transfers: Lane<(Event, Transfer)>,
    callbacks: Lane<Box<dyn FnOnce() + Send>>,
}

impl Lanes {
    /// Has `callback` called soon; on this thread if the device is gone.
    pub(crate) fn call(&self, callback: impl FnOnce() + Send + 'static) {
        // The panic hook has reported a panic, and later callbacks must still be called.
        let guarded = Box::new(|| _ = catch_unwind(AssertUnwindSafe(callback)));
        self.callbacks.send(guarded).unwrap_or_else(|guarded| guarded());
    }
}

impl Device {
    /// All the SPEs of `machine`.
    pub fn new(machine: &Machine) -> Result<Device> {
        Device::with_spes(machine, machine.spe_count()?)
    }

    /// `count` SPEs of `machine`, from 1 to 256. More than it has take turns.
    pub fn with_spes(machine: &Machine, count: usize) -> Result<Device> {
        resident::check_count(count)?;
        let cell = machine.clone();
        let lanes = Arc::new(Lanes {
            launches: Lane::spawn("SPE launches", move |launches| dispatcher::serve(cell, count, &launches))?,
            transfers: Lane::spawn("SPE transfers", transfer::serve)?,
            callbacks: Lane::spawn("SPE callbacks", |callbacks| {
                callbacks.into_iter().for_each(|callback: Box<dyn FnOnce() + Send>| callback());
            })?,
        });
        Ok(Device(Arc::new(Owner { machine: machine.clone(), spe_count: count, lanes })))
    }

    /// The machine, which makes its buffers.
    pub fn machine(&self) -> &Machine {
        &self.0.machine
    }

    /// How many SPEs share a launch.
    pub fn spe_count(&self) -> usize {
        self.0.spe_count
    }

    /// A new in-order queue with the default settings.
    pub fn queue(&self) -> Queue {
        self.queue_builder().build()
    }

    /// Begins a queue with other settings.
    pub fn queue_builder(&self) -> QueueBuilder {
        QueueBuilder::new(self.clone())
    }

    /// A new event that the host ends, for commands to wait for.
    pub fn user_event(&self) -> UserEvent {
        UserEvent::new(self)
    }

    pub(crate) fn lanes(&self) -> &Arc<Lanes> {
        &self.0.lanes
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.lanes.launches.close();
        self.lanes.transfers.close();
        self.lanes.callbacks.close();
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("spe_count", &self.0.spe_count).finish_non_exhaustive()
    }
}
