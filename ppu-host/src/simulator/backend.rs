//! The back-end traits for a simulated machine and its buffers.

use std::any::Any;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::device::SimulatedSpe;
use super::system::SimulatedCell;
use crate::backend::{Backend, Device, Guard, Memory, Settings, WakeOn};
use crate::{Ea, Result};

pub(super) struct SimulatorBackend(pub(super) Arc<SimulatedCell>);

impl Backend for SimulatorBackend {
    fn spe_count(&self) -> Result<usize> {
        Ok(self.0.spe_count)
    }

    fn allocate(&self, len: usize) -> io::Result<Arc<dyn Memory>> {
        Ok(Arc::new(self.0.system.allocate(len)?))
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

const CHECKED: &str = "the caller checks ranges";

impl Memory for spe_sim::Buffer {
    fn ea(&self) -> Ea {
        Ea::new(self.ea().0)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) {
        self.read(offset, bytes).expect(CHECKED);
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        self.write(offset, bytes).expect(CHECKED);
    }

    fn load(&self, offset: usize) -> u32 {
        let mut word = [0; 4];
        Memory::read(self, offset, &mut word);
        u32::from_be_bytes(word)
    }

    fn compare_and_swap(&self, offset: usize, expected: u32, new: u32) -> u32 {
        u32::from_be_bytes(
            self.compare_and_swap(offset, expected.to_be_bytes(), new.to_be_bytes()).expect(CHECKED),
        )
    }
}
