//! Main storage: the effective addresses that DMA reaches.

mod buffer;
mod buffer_space;
pub(crate) mod calls;
pub(crate) mod coherence;
mod file;
mod heap;
pub(crate) mod map;

use std::any::Any;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use file::MappedFile;
use memmap2::{MmapMut, MmapRaw};
use spe_abi::calls::memory::Protection;
use spe_isa::Ea;

pub use buffer::{Buffer, OutOfBounds};
pub(crate) use buffer_space::BufferSpace;

/// The bytes in a cache line: the unit of atomicity and of reservation.
pub const LINE_SIZE: usize = 128;

/// The contents of a cache line.
pub type Line = [u8; LINE_SIZE];

/// A run of effective addresses and the host memory behind it.
#[derive(Clone, Debug)]
pub struct Block {
    pub(crate) ea: Ea,
    pub(crate) len: u64,
    pub(crate) host: *mut u8,
    /// Whether it is our own mapping, which needs no [`AddressSpace::copy`].
    ordinary: bool,
    guarded_copy: Option<GuardedCopy>,
    protection: Protection,
    /// The file that it shows, under whose guard every access must be made.
    file: Option<Arc<MappedFile>>,
    _owner: Arc<dyn Any + Send + Sync>,
}

// SAFETY: the memory is only ever reached through raw pointers, and its owner is `Send + Sync`.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Describes `len` bytes at `host`, which SPEs know as `ea`.
    ///
    /// # Safety
    /// `host` and `ea` are equal modulo [`LINE_SIZE`]. While `owner` lives, no Rust reference to the bytes
    /// exists and [`AddressSpace::copy`] may be given any of them. If the block is the result of
    /// [`AddressSpace::allocate`], ordinary reads and writes of them are valid too.
    pub unsafe fn new(ea: Ea, host: *mut u8, len: u64, owner: Arc<dyn Any + Send + Sync>) -> Block {
        Block::owned_by(owner, ea, host, len)
    }

    fn owned_by(owner: Arc<dyn Any + Send + Sync>, ea: Ea, host: *mut u8, len: u64) -> Block {
        let protection = Protection::ReadWrite;
        Block { ea, len, host, ordinary: false, guarded_copy: None, protection, file: None, _owner: owner }
    }

    /// Lets transfers try `copy` first, which is quicker to reach than [`AddressSpace::copy`].
    #[must_use]
    pub fn with_guarded_copy(self, copy: GuardedCopy) -> Block {
        Block { guarded_copy: Some(copy), ..self }
    }

    /// Fresh zeroed memory, which costs nothing until it is touched.
    pub(crate) fn anonymous(ea: Ea, len: usize) -> io::Result<Block> {
        let map = MmapRaw::from(MmapMut::map_anon(len)?);
        let host = map.as_mut_ptr();
        Ok(Block { ordinary: true, ..Block::owned_by(Arc::new(map), ea, host, len as u64) })
    }

    /// `len` bytes from `offset` in `file`, which holds them.
    fn of_file(ea: Ea, file: Arc<MappedFile>, offset: usize, len: u64) -> Block {
        let host = file.as_ptr().wrapping_add(offset);
        Block { file: Some(file.clone()), ..Block::owned_by(file, ea, host, len) }
    }

    /// The address after the last.
    fn end(&self) -> u64 {
        self.ea.0.saturating_add(self.len)
    }

    /// As much of it as lies within `addresses`.
    fn part(&self, addresses: Range<u64>) -> Option<Block> {
        let (start, end) = (self.ea.0.max(addresses.start), self.end().min(addresses.end));
        let host = self.host.wrapping_add((start - self.ea.0) as usize);
        (start < end).then(|| Block { ea: Ea(start), len: end - start, host, ..self.clone() })
    }
}

/// [`AddressSpace::copy`] for ranges that do not overlap. After a failure the copy is made again by that.
pub type GuardedCopy = unsafe fn(to: *mut u8, from: *const u8, len: usize) -> Result<(), Inaccessible>;

/// Host memory refused an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inaccessible;

/// What effective addresses mean. The simulator adds local stores and problem-state registers on top,
/// and keeps lines and reservations coherent.
pub trait AddressSpace: Send + Sync {
    /// At least `len` zeroed bytes, at an address below 4 GiB that is a multiple of `align`.
    /// `len` is a multiple of [`LINE_SIZE`], and `align` a power of two that is no smaller.
    fn allocate(&self, len: usize, align: usize) -> io::Result<Block>;

    /// Takes back the block that [`Self::allocate`] put at `ea`.
    fn release(&self, ea: Ea);

    /// The block that holds `ea`. SPEs cache the answer until a block is released.
    fn find(&self, ea: Ea) -> Option<Block>;

    /// The closest block below an `ea` that [`Self::find`] refused, for the error message.
    fn nearest_below(&self, _ea: Ea) -> Option<Block> {
        None
    }

    /// Whether memory can change other than through DMA or a [`Buffer`]. If so, an SPE that waits for the
    /// loss of its reservation polls the line.
    fn has_untracked_writers(&self) -> bool {
        false
    }

    /// Moves bytes, which may overlap. A space whose blocks have holes catches the host's fault here.
    ///
    /// # Safety
    /// Each range is valid memory or lies within a block of this space.
    unsafe fn copy(&self, to: *mut u8, from: *const u8, len: usize) -> Result<(), Inaccessible> {
        // SAFETY: a space that keeps this method has only blocks of valid memory.
        unsafe { to.copy_from(from, len) };
        Ok(())
    }

    /// The store of `putllc`: replaces `line` with `new` if it still holds `old`. Other SPEs are locked out.
    /// Another process may be writing to a mapped file, so the first word that changes is
    /// exchanged atomically.
    ///
    /// # Safety
    /// `line` is an aligned line within a block of this space.
    unsafe fn replace_line(&self, line: *mut u8, old: &Line, new: &Line) -> Result<bool, Inaccessible> {
        const WORD: usize = size_of::<usize>();
        let words = |line: &Line| -> [usize; LINE_SIZE / WORD] { zerocopy::transmute!(*line) };
        // SAFETY: a space that keeps this method has only blocks of valid memory, and the line is aligned.
        let place = |index: usize| unsafe { AtomicUsize::from_ptr(line.cast::<usize>().add(index)) };
        let (old, new) = (words(old), words(new));
        if (0..old.len()).any(|index| place(index).load(Ordering::Relaxed) != old[index]) {
            return Ok(false);
        }
        let mut changed = (0..old.len()).filter(|&index| old[index] != new[index]);
        let Some(first) = changed.next() else { return Ok(true) };
        let stored = place(first)
            .compare_exchange(old[first], new[first], Ordering::SeqCst, Ordering::Relaxed)
            .is_ok();
        changed.filter(|_| stored).for_each(|index| place(index).store(new[index], Ordering::Release));
        Ok(stored)
    }
}
