//! A simulated buffer, which tells the checker what the host does with it.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use spe_sim::internal::LINE_SIZE;
use spe_tools::internal::{HostAccess, HostMonitor, HostOperation, Share};

use super::host_threads::HostThreads;
use crate::Ea;
use crate::backend::{Access, Memory};

const CHECKED: &str = "the caller checks ranges";

pub(super) struct SimulatedMemory {
    buffer: spe_sim::Buffer,
    ea: u64,
    /// Present if the machine is checked.
    monitor: Option<HostMonitor>,
    host_threads: Arc<HostThreads>,
}

/// Describes an access of `size` bytes by the host program.
#[track_caller]
#[inline(always)]
pub(super) fn host_access(access: Access, size: usize) -> HostAccess {
    let operation = match access {
        Access::Read => HostOperation::Read,
        Access::Write => HostOperation::Write,
    };
    HostAccess { operation, size, caller: Location::caller() }
}

impl SimulatedMemory {
    pub(super) fn new(
        buffer: spe_sim::Buffer,
        monitor: Option<HostMonitor>,
        host_threads: Arc<HostThreads>,
    ) -> SimulatedMemory {
        SimulatedMemory { ea: buffer.ea().0, buffer, monitor, host_threads }
    }

    fn note_atomic(&self, operation: HostOperation, offset: usize) {
        if let Some(monitor) = &self.monitor {
            let access = HostAccess { operation, size: size_of::<u32>(), caller: Location::caller() };
            monitor.access(self.ea + offset as u64, &access);
        }
    }
}

impl Memory for SimulatedMemory {
    fn ea(&self) -> Ea {
        Ea::new(self.ea)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) {
        self.host_threads.note_caller();
        self.buffer.read(offset, bytes).expect(CHECKED);
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        self.host_threads.note_caller();
        self.buffer.write(offset, bytes).expect(CHECKED);
    }

    fn load(&self, offset: usize) -> u32 {
        let mut word = [0; 4];
        self.read(offset, &mut word);
        self.note_atomic(HostOperation::AtomicRead, offset);
        u32::from_be_bytes(word)
    }

    fn compare_and_swap(&self, offset: usize, expected: u32, new: u32) -> u32 {
        self.host_threads.note_caller();
        self.note_atomic(HostOperation::AtomicWrite, offset);
        let found = self.buffer.compare_and_swap(offset, expected.to_be_bytes(), new.to_be_bytes());
        self.note_atomic(HostOperation::AtomicRead, offset);
        u32::from_be_bytes(found.expect(CHECKED))
    }

    fn note_access(&self, access: Access, offset: usize, size: usize) {
        if let Some(monitor) = &self.monitor {
            monitor.access(self.ea + offset as u64, &host_access(access, size));
        }
    }

    fn note_share(
        &self,
        spe: Option<u32>,
        part: Range<usize>,
        sliced_at: Option<&'static Location<'static>>,
    ) {
        if let Some(monitor) = &self.monitor {
            let span = |range: Range<usize>| self.ea + range.start as u64..self.ea + range.end as u64;
            monitor.share(spe, &Share { buffer: span(0..self.buffer.len()), part: span(part), sliced_at });
        }
    }
}

impl Drop for SimulatedMemory {
    fn drop(&mut self) {
        if let Some(monitor) = &self.monitor {
            monitor.forget(self.ea..self.ea + self.buffer.len().max(1).next_multiple_of(LINE_SIZE) as u64);
        }
    }
}
