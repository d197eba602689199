//! Memory that the host shares with SPEs.

use std::sync::Arc;
use std::{fmt, io};

use spe_isa::Ea;

use super::coherence::{self, GranuleLock};
use super::{AddressSpace, Block, LINE_SIZE, map};

/// An access that does not fit in its [`Buffer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{len} bytes at offset {offset} do not fit in {available} bytes")]
#[non_exhaustive]
pub struct OutOfBounds {
    /// Where the access began.
    pub offset: usize,
    /// Its length.
    pub len: usize,
    /// The length of the buffer, or of the line for an atomic access.
    pub available: usize,
}

/// Zeroed bytes with an effective address below 4 GiB, aligned to a line.
///
/// DMA may reach the padding up to the next multiple of 128 bytes. Once the buffer is dropped, DMA to its
/// address is a fault. Every access is atomic line by line, and a write ends SPEs' reservations.
pub struct Buffer {
    pub(crate) block: Block,
    len: usize,
    space: Arc<dyn AddressSpace>,
}

impl Buffer {
    pub(crate) fn new(space: &Arc<dyn AddressSpace>, len: usize, align: usize) -> io::Result<Buffer> {
        let padded = len.max(1).checked_next_multiple_of(LINE_SIZE).ok_or(io::ErrorKind::OutOfMemory)?;
        let block = space.allocate(padded, align.max(LINE_SIZE))?;
        assert!(block.len >= padded as u64, "the address space allocated too little");
        Ok(Buffer { block, len, space: space.clone() })
    }

    /// The address to give to an SPE.
    pub fn ea(&self) -> Ea {
        self.block.ea
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn at(&self, offset: usize, len: usize) -> Result<*mut u8, OutOfBounds> {
        fits(offset, len, self.len).map(|()| self.block.host.wrapping_add(offset))
    }

    /// Copies from `offset` onward into `bytes`.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), OutOfBounds> {
        let from = self.at(offset, bytes.len())?;
        // SAFETY: `at` checked the range.
        unsafe { coherence::read(&*self.space, bytes.as_mut_ptr(), from, bytes.len()) }
            .expect("allocated memory is accessible");
        Ok(())
    }

    /// Copies `bytes` to `offset` onward.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), OutOfBounds> {
        let to = self.at(offset, bytes.len())?;
        // SAFETY: `at` checked the range.
        unsafe { coherence::write(&*self.space, to, bytes.as_ptr(), bytes.len()) }
            .expect("allocated memory is accessible");
        Ok(())
    }

    /// A copy of the contents.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.read(0, &mut bytes).expect("the lengths are equal");
        bytes
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Buffer {
    /// The first byte. SPEs may write the memory at any time, and a store through this pointer does not
    /// raise the lost-reservation event.
    pub fn as_ptr(&self) -> *mut u8 {
        self.block.host
    }

    /// Atomically stores `new` at `offset` if `expected` is there, and returns what was there.
    /// The bytes must lie within one line.
    pub fn compare_and_swap<const N: usize>(
        &self,
        offset: usize,
        expected: [u8; N],
        new: [u8; N],
    ) -> Result<[u8; N], OutOfBounds> {
        let place = self.at(offset, N)?.cast::<[u8; N]>();
        fits(offset % LINE_SIZE, N, LINE_SIZE)?;
        let granule = GranuleLock::for_writing(place.addr());
        // SAFETY: `at` checked the range, and a byte array needs no alignment.
        let found = unsafe { place.read() };
        if found == expected {
            // SAFETY: as above.
            unsafe { place.write(new) };
            granule.stored(place.addr(), N);
        }
        Ok(found)
    }
}

fn fits(offset: usize, len: usize, available: usize) -> Result<(), OutOfBounds> {
    match offset.checked_add(len) {
        Some(end) if end <= available => Ok(()),
        _ => Err(OutOfBounds { offset, len, available }),
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.space.release(self.block.ea);
        map::invalidate_translations();
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("ea", &self.ea()).field("len", &self.len).finish()
    }
}
