//! What library calls need of main storage.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use spe_isa::Ea;

use super::{Result, libea};

/// The unit of mappings, in bytes.
pub const PAGE_SIZE: u64 = 4096;

/// The memory that effective addresses name.
pub trait EaMemory {
    /// `size` zeroed bytes (at least one), aligned to the power of two `align`.
    /// `None` when the program's allowance would be exceeded.
    fn allocate(&self, size: u64, align: u64) -> Option<u64>;

    /// The size of the block that [`Self::allocate`] returned at exactly `ea`, if it is still held.
    fn allocated_size(&self, ea: u64) -> Option<u64>;

    /// Moves or resizes a block from [`Self::allocate`], to at least one byte. Any other address is refused.
    fn reallocate(&self, ea: u64, size: u64) -> Result<u64> {
        libea::move_block(self, ea, size)
    }

    /// Releases a block from [`Self::allocate`]. Any other address is refused with `false`.
    fn free(&self, ea: u64) -> bool;

    /// `false` if any byte is unmapped.
    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool;

    /// `false` if any byte is unmapped or read-only.
    fn write(&self, ea: u64, bytes: &[u8]) -> bool;

    /// The bytes in an address that `posix_memalign` stores. The call does not say how wide the
    /// program's `__ea` pointers are, and GCC's default is a word.
    fn pointer_size(&self) -> usize {
        4
    }
}

/// Where [`StandardHost`](super::StandardHost) makes mappings. Addresses are those of whole pages.
pub trait Mappings {
    /// `mmap`, of zeroed memory if there is no `source`.
    fn map(&self, len: u64, protection: Protection, source: Option<FileSource>) -> Result<Ea>;

    /// `mremap`.
    fn remap(&self, ea: Ea, len: u64, placement: Placement) -> Result<Ea>;

    /// `munmap`.
    fn unmap(&self, ea: Ea, len: u64) -> Result<()>;

    /// `msync`. The outer error says that nothing is mapped at `ea`, and the inner one that data was lost.
    fn synchronize(&self, ea: Ea) -> Result<io::Result<()>>;

    /// `getpagesize`.
    fn page_size(&self) -> u64 {
        PAGE_SIZE
    }
}

/// Whether a mapping that changes size may also change its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// It stays where it is.
    Fixed,
    /// `MREMAP_MAYMOVE`.
    MayMove,
}

/// What DMA may do to a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// Nothing.
    NoAccess,
    /// Get.
    ReadOnly,
    /// Get and put.
    ReadWrite,
}

/// Whether stores to a mapping reach its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// They do.
    Shared,
    /// They go to a copy.
    Private,
}

/// The file behind a mapping.
#[derive(Clone)]
pub struct FileSource {
    /// The open file.
    pub file: Arc<dyn AsFd + Send + Sync>,
    /// The place in the file of the mapping's first byte.
    pub offset: u64,
    /// Whether stores reach it.
    pub sharing: Sharing,
}
