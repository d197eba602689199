//! The program's memory as the address space of DMA, with local stores mapped into it.

mod emulator;
pub(crate) mod guarded;
mod putllc;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use memmap2::MmapRaw;
use rustix::io::Errno;
use spe_isa::LS_SIZE;
use spe_sim::Ea;
use spe_sim::internal::{AddressSpace, Block, Inaccessible, Line};

pub(crate) use self::emulator::Emulator;
use super::thread::served_thread;
use crate::{Result, lock};

pub(super) const LOCAL_STORE: u64 = LS_SIZE as u64;
/// The size of the problem-state area, which follows each local store and is mapped with no access.
pub(crate) const PROBLEM_STATE_SIZE: u64 = spe_isa::problem_state::SIZE as u64;
/// How many times to try a store to a page that QEMU keeps write-protecting again.
const MAX_STORE_ATTEMPTS: usize = 16;

pub(crate) struct Memory {
    /// The address in this process that corresponds to the program's address 0.
    base: usize,
    /// The size of the program's address space.
    size: u64,
    /// Zeroed local stores that no SPE is using.
    spare: Mutex<Vec<Block>>,
    emulator: Option<Emulator>,
    /// The lines on which a `putllc` of several quadwords has conflicted with a store by the program.
    contended_lines: Mutex<HashSet<usize>>,
}

impl Memory {
    /// # Safety
    /// DMA may read and write the `size` bytes from `base`, and a signal handler passes faults there to
    /// [`guarded::recover`].
    pub(crate) unsafe fn new(base: usize, size: u64, emulator: Option<Emulator>) -> Memory {
        Memory { base, size, spare: Mutex::default(), emulator, contended_lines: Mutex::default() }
    }

    /// Converts a range of the program's addresses to a pointer in this process.
    fn translate(&self, address: u64, len: usize) -> Result<*mut u8> {
        match address.checked_add(len as u64) {
            Some(end) if end <= self.size => {
                Ok(std::ptr::with_exposed_provenance_mut(self.base + address as usize))
            }
            _ => Err(Errno::FAULT),
        }
    }

    pub(crate) fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: one range is a slice, and the other lies in this space.
        unsafe { self.copy(bytes.as_mut_ptr(), self.translate(address, bytes.len())?, bytes.len()) }
            .map_err(|Inaccessible| Errno::FAULT)
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.copy(self.translate(address, bytes.len())?, bytes.as_ptr(), bytes.len()) }
            .map_err(|Inaccessible| Errno::FAULT)
    }

    /// Unless a local store is spare for the next [`AddressSpace::allocate`], has `map` make one.
    pub(super) fn ensure_spare_local_store(&self, map: impl FnOnce() -> Result<u64>) -> Result<()> {
        if lock(&self.spare).is_empty() {
            let start = map()?;
            lock(&self.spare).push(self.block(start, LOCAL_STORE));
        }
        Ok(())
    }

    /// Makes `file` the local store of the next SPE. The program maps it where it likes, so the simulator's own
    /// mapping gets an address beyond the program's.
    pub(crate) fn provide_local_store_file(&self, file: &File) -> io::Result<()> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let ea = Ea(2 * self.size + LOCAL_STORE * COUNT.fetch_add(1, Relaxed));
        let mapping = MmapRaw::map_raw(file)?;
        // SAFETY: both addresses are page-aligned, the block owns the mapping, and the file cannot shrink.
        let block = unsafe { Block::new(ea, mapping.as_mut_ptr(), LOCAL_STORE, Arc::new(mapping)) };
        lock(&self.spare).push(block);
        Ok(())
    }

    /// The program's address for one of this process, if it has one.
    pub(crate) fn program_address(&self, host: u64) -> Option<u64> {
        host.checked_sub(self.base as u64).filter(|&address| address < self.size)
    }

    /// The reverse of [`Self::program_address`].
    pub(crate) fn host_address(&self, address: u64) -> u64 {
        self.base as u64 + address
    }

    /// Whether every page of a range is in memory, so that an access needs no page fault.
    pub(crate) fn is_resident(&self, address: u64, len: usize) -> bool {
        const PAGE: usize = 4096;
        let Ok(start) = self.translate(address, len) else { return false };
        let offset = start.addr() % PAGE;
        let mut pages = vec![0; (offset + len).div_ceil(PAGE)];
        // SAFETY: the vector has a byte for each page, and the range itself is not accessed.
        let result =
            unsafe { libc::mincore(start.wrapping_sub(offset).cast(), offset + len, pages.as_mut_ptr()) };
        result == 0 && pages.iter().all(|page| page & 1 != 0)
    }

    /// Retries a store that faulted because of QEMU.
    ///
    /// QEMU write-protects each page from which it has translated code, though the page may hold data too. It
    /// lifts that protection for any system call that is to write there, before it checks the descriptor. So
    /// this has the program call `read(-1, to, len)`, which fails with `EBADF` if the memory is writable.
    #[cold]
    fn retry_store<T>(
        &self,
        to: *mut u8,
        len: usize,
        store: impl Fn() -> Result<T, Inaccessible>,
    ) -> Result<T, Inaccessible> {
        let address = to.addr().wrapping_sub(self.base) as u64;
        let (emulator, thread) = self.emulator.as_ref().zip(served_thread()).ok_or(Inaccessible)?;
        let writable = || thread.invoke(emulator.read, &[u64::MAX, address, len as u64]).errno == libc::EBADF;
        let attempts = (0..MAX_STORE_ATTEMPTS).take_while(|_| address < self.size && writable());
        attempts.map(|_| store()).find(Result::is_ok).unwrap_or(Err(Inaccessible))
    }

    /// Maps a file again, at the right offset, over the mapping that QEMU has made at `address`. For a 32-bit
    /// program, QEMU truncates the offset to 32 bits.
    pub(crate) fn correct_mapping(
        &self,
        [address, len, protection, flags, fd, offset]: [u64; 6],
    ) -> Result<u64> {
        let file = self
            .emulator
            .as_ref()
            .and_then(|emulator| emulator.reopen(fd as i32).ok())
            .ok_or(Errno::OVERFLOW)?;
        let (start, protection) = (self.translate(address, len as usize)?.cast(), protection as i32);
        // QEMU translates the program's code, so executable pages need only be readable.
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
        // SAFETY: the base is page-aligned, `guarded::copy` recovers from unmapped pages, and local stores
        // are never unmapped.
        unsafe { Block::new(Ea(address), host, len, Arc::new(())) }.with_guarded_copy(guarded::copy)
    }
}

impl AddressSpace for Memory {
    /// Allocates only local stores. The program itself allocates its heap and its SPU executables.
    fn allocate(&self, len: usize, _align: usize) -> io::Result<Block> {
        let spare = if len as u64 == LOCAL_STORE { lock(&self.spare).pop() } else { None };
        spare.ok_or(io::ErrorKind::OutOfMemory.into())
    }

    fn release(&self, ea: Ea) {
        // A file is unmapped with its block.
        if ea.0 >= self.size {
            return;
        }
        // SAFETY: it is a private anonymous mapping that nothing uses now, so this zeroes it.
        let zeroed = self.translate(ea.0, LS_SIZE as usize).is_ok_and(|start| unsafe {
            libc::madvise(start.cast(), LS_SIZE as usize, libc::MADV_DONTNEED) == 0
        });
        // `madvise` fails on memory that the program has locked.
        if zeroed || self.write(ea.0, &vec![0; LS_SIZE as usize]).is_ok() {
            lock(&self.spare).push(self.block(ea.0, LOCAL_STORE));
        }
    }

    fn find(&self, ea: Ea) -> Option<Block> {
        const FIRST_PAGE: u64 = 4096;
        (FIRST_PAGE..self.size).contains(&ea.0).then(|| self.block(FIRST_PAGE, self.size - FIRST_PAGE))
    }

    fn has_untracked_writers(&self) -> bool {
        true
    }

    #[inline]
    unsafe fn copy(&self, to: *mut u8, from: *const u8, len: usize) -> Result<(), Inaccessible> {
        // SAFETY: the caller of `new` guarantees the address space, and our caller the two ranges.
        unsafe {
            if to.addr().abs_diff(from.addr()) < len {
                let mut staged = vec![0; len];
                guarded::copy(staged.as_mut_ptr(), from, len)?;
                return guarded::copy(to, staged.as_ptr(), len);
            }
            let copy = || guarded::copy(to, from, len);
            copy().or_else(|_| self.retry_store(to, len, copy))
        }
    }

    unsafe fn replace_line(&self, line: *mut u8, old: &Line, new: &Line) -> Result<bool, Inaccessible> {
        // SAFETY: the caller guarantees that `line` is an aligned line of this space.
        unsafe { self.store_conditionally(line, old, new) }
    }
}
