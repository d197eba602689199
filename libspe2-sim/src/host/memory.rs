//! The program's memory as the address space of DMA, with local stores mapped into it.

use std::collections::HashSet;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;
use spe_isa::LS_SIZE;
use spe_sim::Ea;
use spe_sim::internal::{AddressSpace, Block, Inaccessible, Line};

use super::emulator::Emulator;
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
    pub(super) emulator: Option<Emulator>,
    /// The lines in which a `putllc` of several quadwords has met a store of the program's.
    pub(super) contended_lines: Mutex<HashSet<usize>>,
}

impl Memory {
    /// # Safety
    /// The first `size` bytes from `base` are the program's to give away, and faults in them reach
    /// [`guarded::recover`].
    pub(crate) unsafe fn new(base: usize, size: u64, emulator: Option<Emulator>) -> Memory {
        Memory { base, size, spare: Mutex::default(), emulator, contended_lines: Mutex::default() }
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
    pub(super) fn store_again<T>(
        &self,
        to: *mut u8,
        len: usize,
        store: impl Fn() -> Result<T, Inaccessible>,
    ) -> Result<T, Inaccessible> {
        let address = to.addr().wrapping_sub(self.base) as u64;
        let (emulator, thread) = self.emulator.as_ref().zip(exchange::served_thread()).ok_or(Inaccessible)?;
        let writable = || thread.invoke(emulator.read, &[u64::MAX, address, len as u64]).errno == libc::EBADF;
        let attempts = (0..ATTEMPTS).take_while(|_| address < self.size && writable());
        attempts.map(|_| store()).find(Result::is_ok).unwrap_or(Err(Inaccessible))
    }

    /// Gives the right pages to a file's mapping that QEMU has made at `address` for a 32-bit program. QEMU keeps
    /// only the low 32 bits of the offset.
    pub(crate) fn correct_mapping(
        &self,
        [address, len, protection, flags, fd, offset]: [u64; 6],
    ) -> Result<u64> {
        let file = self
            .emulator
            .as_ref()
            .and_then(|emulator| emulator.reopen(fd as i32).ok())
            .ok_or(Errno::OVERFLOW)?;
        let (start, protection) = (self.locate(address, len as usize)?.cast(), protection as i32);
        // QEMU only reads the program's code.
        let readable = if protection & libc::PROT_EXEC != 0 { libc::PROT_READ } else { 0 };
        let protection = protection & (libc::PROT_READ | libc::PROT_WRITE) | readable;
        let flags = flags as i32 & libc::MAP_TYPE | libc::MAP_FIXED;
        // SAFETY: the range is the program's, and no Rust reference covers it.
        let mapped =
            unsafe { libc::mmap(start, len as usize, protection, flags, file.as_raw_fd(), offset as i64) };
        if mapped == start { Ok(address) } else { Err(Errno::OVERFLOW) }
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

    unsafe fn replace_line(&self, line: *mut u8, old: &Line, new: &Line) -> Result<bool, Inaccessible> {
        // SAFETY: the caller vouches for the line.
        unsafe { self.store_conditionally(line, old, new) }
    }
}
