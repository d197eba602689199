//! DMA lists, which move scattered pieces of main storage with one command.

use super::mfc::{self, Command, MAX_SIZE};
use super::{Quadwords, Scope, Transfer};
use crate::Ea;

/// Up to `N` pieces of main storage. In local store they follow one another.
#[derive(Clone, Debug)]
#[repr(C, align(16))]
pub struct List<const N: usize> {
    /// Each is a size and the low word of an address, as the MFC reads them.
    elements: [[u32; 2]; N],
    length: usize,
    /// The high word of every address.
    high: u32,
    total: usize,
}

impl<const N: usize> Default for List<N> {
    fn default() -> List<N> {
        List::new()
    }
}

impl<const N: usize> List<N> {
    /// A list with no pieces.
    pub const fn new() -> List<N> {
        const { assert!(8 * N <= MAX_SIZE, "a list has at most 2,048 pieces") };
        List { elements: [[0; 2]; N], length: 0, high: 0, total: 0 }
    }

    /// Removes all the pieces.
    pub fn clear(&mut self) {
        (self.length, self.total) = (0, 0);
    }

    /// Adds `size` bytes at an address. Both must be multiples of 16.
    ///
    /// # Panics
    ///
    /// If they are not, if `size` is over 16 KiB, if the list is full, or if an earlier piece lies in another 4 GiB.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, address: Ea, size: usize) {
        let high = (address.get() >> 32) as u32;
        assert!(
            (size | address.low() as usize).is_multiple_of(16),
            "a piece of a list must be whole quadwords"
        );
        assert!(size <= MAX_SIZE, "a piece of a list has at most 16 KiB");
        assert!(self.length < N, "the list is full");
        assert!(self.length == 0 || high == self.high, "the pieces of a list must lie in the same 4 GiB");
        self.elements[self.length] = [size as u32, address.low()];
        (self.length, self.high, self.total) = (self.length + 1, high, self.total + size);
    }
}

impl<'scope> Scope<'scope, '_> {
    #[inline]
    #[track_caller]
    fn start_list<B: Quadwords + ?Sized, const N: usize>(
        &self,
        command: Command,
        buffer: &'scope mut B,
        list: &'scope List<N>,
    ) -> Transfer<'scope, B> {
        assert!(list.total <= buffer.size(), "the pieces of the list do not fit the buffer");
        let transfer = self.hold(buffer);
        let elements =
            Ea::new(u64::from(list.high) << 32 | list.elements.as_ptr().expose_provenance() as u64);
        // SAFETY: the pieces fit the buffer, which is borrowed until the tag is awaited. The list is borrowed as long.
        unsafe {
            mfc::issue(command, transfer.buffer.as_ptr().cast(), elements, 8 * list.length, transfer.tag)
        };
        transfer
    }

    /// Starts to fetch a list's pieces to the start of a buffer. Panics if they do not fit.
    #[inline]
    #[track_caller]
    pub fn gather<B: Quadwords + ?Sized, const N: usize>(
        &self,
        buffer: &'scope mut B,
        list: &'scope List<N>,
    ) -> Transfer<'scope, B> {
        self.start_list(Command::GetList, buffer, list)
    }

    /// Starts to copy the start of a buffer to a list's pieces. Panics if they are more than it holds.
    #[inline]
    #[track_caller]
    pub fn scatter<B: Quadwords + ?Sized, const N: usize>(
        &self,
        buffer: &'scope mut B,
        list: &'scope List<N>,
    ) -> Transfer<'scope, B> {
        self.start_list(Command::PutList, buffer, list)
    }
}
