//! The program's memory as the address space of DMA, with local stores mapped into it.

use std::io;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;
use spe_isa::LS_SIZE;
use spe_sim::Ea;
use spe_sim::internal::{AddressSpace, Block, Inaccessible, LINE_SIZE, Line};

use super::{Arg, Libc, guarded};
use crate::{Result, exchange, lock};

const LOCAL_STORE: u64 = LS_SIZE as u64;
/// The size of the problem-state registers' window, which follows each local store and has no access.
pub(crate) const WINDOW: u64 = 0x20000;
/// How often a store is tried while QEMU keeps protecting its page again.
const ATTEMPTS: usize = 16;

pub(crate) struct Memory {
    /// Where the program's address 0 is in ours.
    base: usize,
    /// The end of the program's addresses.
    size: u64,
    /// The addresses of zeroed local stores that no SPE has.
    spare: Mutex<Vec<u64>>,
    /// The program's `read`, if it runs under QEMU.
    emulated_read: Option<u64>,
}

impl Memory {
    /// # Safety
    /// The first `size` bytes from `base` are the program's to give away, and faults in them reach
    /// [`guarded::recover`].
    pub(crate) unsafe fn new(base: usize, size: u64, emulated_read: Option<u64>) -> Memory {
        Memory { base, size, spare: Mutex::default(), emulated_read }
    }

    fn locate(&self, address: u64, len: usize) -> Result<*mut u8> {
        match address.checked_add(len as u64) {
            Some(end) if end <= self.size => {
                Ok(std::ptr::with_exposed_provenance_mut(self.base + address as usize))
            }
            _ => Err(Errno::FAULT),
        }
    }

    pub(crate) fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: one range is a slice, and the other lies in this space.
        unsafe { self.copy(bytes.as_mut_ptr(), self.locate(address, bytes.len())?, bytes.len()) }
            .map_err(|Inaccessible| Errno::FAULT)
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.copy(self.locate(address, bytes.len())?, bytes.as_ptr(), bytes.len()) }
            .map_err(|Inaccessible| Errno::FAULT)
    }

    /// Maps a local store for the next [`AddressSpace::allocate`], unless there is one to spare.
    pub(crate) fn provide_local_store(&self, libc: Libc<'_>) -> Result<()> {
        if lock(&self.spare).is_empty() {
            let start =
                libc.map_low(2 * LOCAL_STORE + WINDOW, libc::PROT_NONE, -1)?.next_multiple_of(LOCAL_STORE);
            let access = Arg::Int(libc::PROT_READ | libc::PROT_WRITE);
            libc.int("mprotect", &mut [Arg::Word(start), Arg::Word(LOCAL_STORE), access])?;
            lock(&self.spare).push(start);
        }
        Ok(())
    }

    /// QEMU write-protects pages from which it has translated code, and those can hold data too. A system
    /// call that is to write there lifts the protection before it looks at its descriptor.
    #[cold]
    fn store_again<T>(
        &self,
        to: *mut u8,
        len: usize,
        store: impl Fn() -> Result<T, Inaccessible>,
    ) -> Result<T, Inaccessible> {
        let address = to.addr().wrapping_sub(self.base) as u64;
        let (read, thread) = self.emulated_read.zip(exchange::served_thread()).ok_or(Inaccessible)?;
        let writable = || thread.invoke(read, &[u64::MAX, address, len as u64]).errno == libc::EBADF;
        let attempts = (0..ATTEMPTS).take_while(|_| address < self.size && writable());
        attempts.map(|_| store()).find(Result::is_ok).unwrap_or(Err(Inaccessible))
    }

    /// # Safety
    /// `place` is an aligned quadword of this space.
    unsafe fn swap(&self, place: *mut u8, old: &[u8; 16], new: &[u8; 16]) -> Result<bool, Inaccessible> {
        // SAFETY: `new`'s caller has vouched for the space.
        let swap = || unsafe { guarded::swap(place, old, new) };
        swap().or_else(|_| self.store_again(place, 16, swap))
    }

    fn block(&self, address: u64, len: u64) -> Block {
        let host = std::ptr::with_exposed_provenance_mut(self.base + address as usize);
        // SAFETY: the base is a page's, `copy` survives holes, and local stores are never unmapped.
        unsafe { Block::new(Ea(address), host, len, Arc::new(())) }.with_guarded_copy(guarded::copy)
    }
}

impl AddressSpace for Memory {
    /// Local stores are all that the machine allocates here: the program has its own heap and images.
    fn allocate(&self, len: usize, _align: usize) -> io::Result<Block> {
        let spare = if len as u64 == LOCAL_STORE { lock(&self.spare).pop() } else { None };
        spare.map(|address| self.block(address, LOCAL_STORE)).ok_or(io::ErrorKind::OutOfMemory.into())
    }

    fn release(&self, ea: Ea) {
        // SAFETY: it is a private anonymous mapping that nothing uses now, so this zeroes it.
        let zeroed = self.locate(ea.0, LS_SIZE as usize).is_ok_and(|start| unsafe {
            libc::madvise(start.cast(), LS_SIZE as usize, libc::MADV_DONTNEED) == 0
        });
        // That fails for memory that the program has locked.
        if zeroed || self.write(ea.0, &vec![0; LS_SIZE as usize]).is_ok() {
            lock(&self.spare).push(ea.0);
        }
    }

    fn find(&self, ea: Ea) -> Option<Block> {
        const FIRST_PAGE: u64 = 4096;
        (FIRST_PAGE..self.size).contains(&ea.0).then(|| self.block(FIRST_PAGE, self.size - FIRST_PAGE))
    }

    fn has_unseen_writers(&self) -> bool {
        true
    }

    #[inline]
    unsafe fn copy(&self, to: *mut u8, from: *const u8, len: usize) -> Result<(), Inaccessible> {
        // SAFETY: `new`'s caller has vouched for the space, and ours for the ranges.
        unsafe {
            if to.addr().abs_diff(from.addr()) < len {
                let mut staged = vec![0; len];
                guarded::copy(staged.as_mut_ptr(), from, len)?;
                return guarded::copy(to, staged.as_ptr(), len);
            }
            let copy = || guarded::copy(to, from, len);
            copy().or_else(|_| self.store_again(to, len, copy))
        }
    }

    /// Only the quadwords that change are stored, since writing the others back would undo the program's
    /// own atomic updates of them.
    unsafe fn replace_line(&self, line: *mut u8, old: &Line, new: &Line) -> Result<bool, Inaccessible> {
        let mut now = [0; LINE_SIZE];
        // SAFETY: the caller vouches for the line.
        unsafe { self.copy(now.as_mut_ptr(), line, LINE_SIZE) }?;
        if now != *old {
            return Ok(false);
        }
        let (old, new) = (old.as_chunks::<16>().0, new.as_chunks::<16>().0);
        let changed = |end| (0..end).filter(|&index| old[index] != new[index]);
        // SAFETY: these are the line's quadwords.
        let swap = |index: usize, from, to| unsafe { self.swap(line.wrapping_add(16 * index), from, to) };
        for index in changed(old.len()) {
            if !swap(index, &old[index], &new[index])? {
                for stored in changed(index) {
                    swap(stored, &new[stored], &old[stored])?;
                }
                return Ok(false);
            }
        }
        Ok(true)
    }
}
