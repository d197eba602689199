//! Main storage, as library calls use it.

use std::io;
use std::sync::Arc;

use rustix::io::Errno;
use spe_abi::calls::memory::{EaMemory, FileSource, Mappings, Placement, Protection};
use spe_isa::Ea;

use super::map::{Memory, Mmu};
use crate::sync::lock;

/// A system's main storage.
pub(crate) struct CallMemory(pub(crate) Arc<Memory>);

impl EaMemory for CallMemory {
    fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        lock(&self.0.heap).allocate(size, align).ok().map(|ea| ea.0)
    }

    fn allocated_size(&self, ea: u64) -> Option<u64> {
        lock(&self.0.heap).block_size(Ea(ea))
    }

    fn reallocate(&self, ea: u64, size: u64) -> Result<u64, Errno> {
        lock(&self.0.heap).reallocate(Ea(ea), size).map(|ea| ea.0)
    }

    fn free(&self, ea: u64) -> bool {
        lock(&self.0.heap).free(Ea(ea))
    }

    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool {
        Mmu::new(&self.0).read(Ea(ea), bytes).is_ok()
    }

    fn write(&self, ea: u64, bytes: &[u8]) -> bool {
        Mmu::new(&self.0).write(Ea(ea), bytes).is_ok()
    }
}

impl Mappings for CallMemory {
    fn map(&self, len: u64, protection: Protection, source: Option<FileSource>) -> Result<Ea, Errno> {
        lock(&self.0.heap).map(len, protection, source)
    }

    fn remap(&self, ea: Ea, len: u64, placement: Placement) -> Result<Ea, Errno> {
        lock(&self.0.heap).remap(ea, len, placement)
    }

    fn unmap(&self, ea: Ea, len: u64) -> Result<(), Errno> {
        lock(&self.0.heap).unmap(ea, len)
    }

    fn synchronize(&self, ea: Ea) -> Result<io::Result<()>, Errno> {
        let files = lock(&self.0.heap).files_at(ea)?;
        Ok(files.iter().try_for_each(|file| file.synchronize()))
    }
}
