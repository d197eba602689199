//! Executable memory.

use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapMut};

/// Code in pages of its own, which were writable and are now executable, never both.
pub(crate) struct Executable {
    pages: Mmap,
    start: usize,
}

impl Executable {
    /// `colour` varies the code's offset in its page, so that small units do not all compete for one cache
    /// set.
    pub(crate) fn new(code: &[u8], colour: usize) -> io::Result<Executable> {
        let size = code.len().next_multiple_of(4096);
        let start = colour.wrapping_mul(37) % ((size - code.len()) / 64 + 1) * 64;
        let mut pages = MmapMut::map_anon(size)?;
        pages[start..start + code.len()].copy_from_slice(code);
        Ok(Executable { pages: pages.make_exec()?, start })
    }

    pub(crate) fn address(&self) -> usize {
        self.pages.as_ptr() as usize + self.start
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        self.address()..self.pages.as_ptr() as usize + self.size()
    }

    pub(crate) fn size(&self) -> usize {
        self.pages.len()
    }
}
