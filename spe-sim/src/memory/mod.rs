//! Main storage: the effective addresses that DMA reaches.

mod buffer;
pub(crate) mod coherence;
pub(crate) mod heap;
pub(crate) mod map;
mod registered;

use std::any::Any;
use std::sync::Arc;
use std::{fmt, io};

use memmap2::{MmapMut, MmapRaw};

pub use buffer::{Buffer, OutOfBounds};
pub(crate) use registered::Registered;

/// The bytes in a cache line: the unit of atomicity and of reservation.
pub const LINE_SIZE: usize = 128;

/// The contents of a cache line.
pub type Line = [u8; LINE_SIZE];

/// An effective address: an address in main storage, as an SPE names it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ea(pub u64);

impl Ea {
    /// The address `bytes` further on.
    #[must_use]
    pub fn offset(self, bytes: u64) -> Ea {
        Ea(self.0.wrapping_add(bytes))
    }
}

impl fmt::Display for Ea {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for Ea {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ea({self})")
    }
}

/// A run of effective addresses and the host memory behind it.
#[derive(Clone, Debug)]
pub struct Block {
    pub(crate) ea: Ea,
    pub(crate) len: u64,
    pub(crate) host: *mut u8,
    /// Whether it is our own mapping, which needs no [`AddressSpace::copy`].
    ordinary: bool,
    guarded_copy: Option<GuardedCopy>,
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
        Block { ea, len, host, ordinary: false, guarded_copy: None, _owner: owner }
    }

    /// Lets transfers try `copy` first, which is quicker to reach than [`AddressSpace::copy`].
    #[must_use]
    pub fn with_guarded_copy(self, copy: GuardedCopy) -> Block {
        Block { guarded_copy: Some(copy), ..self }
    }

    /// Fresh zeroed memory, which costs nothing until it is touched.
    pub(crate) fn anonymous(ea: Ea, len: usize) -> io::Result<Block> {
        let map = MmapRaw::from(MmapMut::map_anon(len)?);
        Ok(Block {
            ea,
            len: len as u64,
            host: map.as_mut_ptr(),
            ordinary: true,
            guarded_copy: None,
            _owner: Arc::new(map),
        })
    }
}

/// [`AddressSpace::copy`] for ranges that do not overlap. After a failure the copy is made again by that.
pub type GuardedCopy = unsafe fn(to: *mut u8, from: *const u8, len: usize) -> Result<(), Inaccessible>;

/// Host memory refused an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inaccessible;

/// What effective addresses mean. The machine adds local stores and problem-state registers on top,
/// and keeps lines and reservations coherent.
pub trait AddressSpace: Send + Sync {
    /// At least `len` zeroed bytes, at an address below 4 GiB that is a multiple of `align`.
    /// `len` is a multiple of [`LINE_SIZE`], and `align` a power of two that is no smaller.
    fn allocate(&self, len: usize, align: usize) -> io::Result<Block>;

    /// Takes back the block that [`Self::allocate`] put at `ea`.
    fn release(&self, ea: Ea);

    /// The block that holds `ea`. SPEs remember the answer until a block is released.
    fn find(&self, ea: Ea) -> Option<Block>;

    /// The closest block below an `ea` that [`Self::find`] refused, for the error message.
    fn nearest_below(&self, _ea: Ea) -> Option<Block> {
        None
    }

    /// Whether memory can change other than through DMA or a [`Buffer`]. If so, an SPE that waits for the
    /// loss of its reservation polls the line.
    fn has_unseen_writers(&self) -> bool {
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

    /// The store of `putllc`: replaces `line` with `new` if it still holds `old`. Other SPEs are locked out;
    /// a space with unseen writers must use the host's atomic instructions.
    ///
    /// # Safety
    /// `line` is an aligned line within a block of this space.
    unsafe fn replace_line(&self, line: *mut u8, old: &Line, new: &Line) -> Result<bool, Inaccessible> {
        let mut now = [0; LINE_SIZE];
        // SAFETY: the caller vouches for `line`, and the arrays are as long.
        unsafe {
            self.copy(now.as_mut_ptr(), line, LINE_SIZE)?;
            if now == *old {
                self.copy(line, new.as_ptr(), LINE_SIZE)?;
            }
        }
        Ok(now == *old)
    }
}
