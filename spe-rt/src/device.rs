//! A device: a set of SPEs, and the host threads that serve its queues.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::kernel::dispatcher;
use crate::kernel::launch::Launch;
use crate::queue::transfer::{self, Transfer};
use crate::service_thread::ServiceThread;
use crate::{Event, Machine, Queue, QueueBuilder, Result, UserEvent, resident};

/// The SPEs that run kernels. Clones refer to the same ones, and every [`Queue`] holds a clone.
///
/// An SPE is taken when a launch first needs it, and then sleeps between launches. Dropping the last clone
/// stops them all, and fails what has yet to run with [`Error::Abandoned`](crate::Error::Abandoned).
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    machine: Machine,
    spe_count: usize,
    threads: Arc<DeviceThreads>,
}

/// The threads that execute ready work. Launches, transfers and callbacks have one each, so they overlap.
pub(crate) struct DeviceThreads {
    pub(crate) launches: ServiceThread<(Event, Box<Launch>)>,
    pub(crate) transfers: ServiceThread<(Event, Transfer)>,
    callbacks: ServiceThread<Box<dyn FnOnce() + Send>>,
}

impl DeviceThreads {
    /// Runs `callback` on the callback thread, or on this thread if the device has been dropped.
    pub(crate) fn call(&self, callback: impl FnOnce() + Send + 'static) {
        // A panic is discarded: the panic hook has already reported it, and later callbacks must still be
        // called.
        let guarded = Box::new(|| _ = catch_unwind(AssertUnwindSafe(callback)));
        self.callbacks.send(guarded).unwrap_or_else(|guarded| guarded());
    }
}

impl Device {
    /// All the SPEs of `machine`.
    pub fn new(machine: &Machine) -> Result<Device> {
        Device::with_spes(machine, machine.spe_count()?)
    }

    /// `count` SPEs of `machine`, from 1 to 256. If the machine has fewer, they are time-shared.
    pub fn with_spes(machine: &Machine, count: usize) -> Result<Device> {
        resident::check_count(count)?;
        let own_machine = machine.clone();
        let threads = Arc::new(DeviceThreads {
            launches: ServiceThread::spawn("SPE launches", move |launches| {
                dispatcher::serve(own_machine, count, &launches)
            })?,
            transfers: ServiceThread::spawn("SPE transfers", transfer::serve)?,
            callbacks: ServiceThread::spawn("SPE callbacks", |callbacks| {
                callbacks.into_iter().for_each(|callback: Box<dyn FnOnce() + Send>| callback());
            })?,
        });
        Ok(Device(Arc::new(Inner { machine: machine.clone(), spe_count: count, threads })))
    }

    /// The machine that the SPEs belong to. Allocate buffers from it.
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

    /// A builder for a queue with other settings.
    pub fn queue_builder(&self) -> QueueBuilder {
        QueueBuilder::new(self.clone())
    }

    /// A new event that the host completes or fails, for commands to wait for.
    pub fn user_event(&self) -> UserEvent {
        UserEvent::new(self)
    }

    pub(crate) fn threads(&self) -> &Arc<DeviceThreads> {
        &self.0.threads
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.threads.launches.close();
        self.threads.transfers.close();
        self.threads.callbacks.close();
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("spe_count", &self.0.spe_count).finish_non_exhaustive()
    }
}
