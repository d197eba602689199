//! The back-end trait for a simulated machine.

use std::any::Any;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::device::SimulatedSpe;
use super::memory::SimulatedMemory;
use super::system::SimulatedCell;
use crate::Result;
use crate::backend::{Backend, Device, Guard, Memory, Settings, WakeOn};

pub(super) struct SimulatorBackend(pub(super) Arc<SimulatedCell>);

impl Backend for SimulatorBackend {
    fn spe_count(&self) -> Result<usize> {
        Ok(self.0.spes.count)
    }

    fn allocate(&self, len: usize) -> io::Result<Arc<dyn Memory>> {
        let SimulatedCell { system, monitor, host_threads, .. } = &*self.0;
        host_threads.note_caller();
        Ok(Arc::new(SimulatedMemory::new(system.allocate(len)?, monitor.clone(), host_threads.clone())))
    }

    fn create_gang(&self) -> Result<Arc<dyn Any + Send + Sync>> {
        Ok(Arc::new(()))
    }

    fn create_device(&self, settings: &Settings<'_>) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(SimulatedSpe::new(self.0.clone(), settings)?))
    }

    fn wait(&self, _: WakeOn, deadline: Option<Instant>, ready: &mut dyn FnMut() -> bool) -> Result<()> {
        self.0.session.start_barrier().open();
        self.0.host_threads.wait(deadline, ready)
    }

    fn notify(&self) {
        self.0.system.notify();
    }

    fn note_caller(&self) {
        self.0.host_threads.note_caller();
    }

    fn note_service_thread(&self) {
        self.0.host_threads.note_service_thread();
    }

    fn begin_work(&self) -> Guard {
        Box::new(self.0.host_threads.begin_work())
    }
}
