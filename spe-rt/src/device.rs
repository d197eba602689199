//! A device: a set of SPEs, and the host threads that serve its queues.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ppu_host::internal::Receipts;

use crate::kernel::dispatcher::Dispatcher;
use crate::kernel::launch::Launch;
use crate::queue::transfer::{self, Transfer};
use crate::service_thread::ServiceThread;
use crate::{Event, Machine, Queue, QueueBuilder, Result, UserEvent, resident};

/// The SPEs that run kernels. Clones refer to the same ones, and every [`Queue`] holds a clone.
///
/// An SPE is taken when a launch first needs it, and then sleeps between launches. Dropping the last clone
/// stops them all, and fails what has yet to run with [`Error::Abandoned`](crate::Error::Abandoned).
///
/// # Panics
///
/// On the simulator, dropping the last clone panics if the checker has failed a launch and the host has not been
/// given that error.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    spe_count: usize,
    threads: Arc<DeviceThreads>,
    /// The last reference, once the threads have ended. Dropping it panics with any finding that is unreported.
    _receipts: Arc<Receipts>,
}

/// The threads that execute ready work. Launches, transfers and callbacks have one each, so they overlap.
pub(crate) struct DeviceThreads {
    pub(crate) machine: Machine,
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
        machine.note_caller();
        let receipts = Arc::<Receipts>::default();
        let dispatcher = Dispatcher::new(machine, count, &receipts);
        let threads = Arc::new(DeviceThreads {
            machine: machine.clone(),
            launches: ServiceThread::spawn(machine, "SPE launches", |launches| dispatcher.serve(launches))?,
            transfers: ServiceThread::spawn(machine, "SPE transfers", transfer::serve)?,
            callbacks: ServiceThread::spawn(machine, "SPE callbacks", |callbacks| {
                callbacks.for_each(|callback: Box<dyn FnOnce() + Send>| callback());
            })?,
        });
        Ok(Device(Arc::new(Inner { spe_count: count, threads, _receipts: receipts })))
    }

    /// The machine that the SPEs belong to. Allocate buffers from it.
    pub fn machine(&self) -> &Machine {
        &self.0.threads.machine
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
        self.machine().note_caller();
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
