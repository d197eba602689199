//! Serves libea's `malloc_ea` and its relatives, which allocate in the host program's memory.

use rustix::io::Errno;
use spe_abi::calls::memory::EaMemory;

use super::Services;
use crate::host::Abi;
use crate::host::Arg::{Int, Word};
use crate::{Result, lock};

const PAGE: u64 = 4096;
/// By default, GCC's `__ea` pointers have 32 bits.
const EA32_LIMIT: u64 = 1 << 32;

impl Services {
    /// Whether blocks come from the program's `malloc`. An x86-64 heap lies above [`EA32_LIMIT`], so blocks
    /// are mapped there instead.
    fn uses_program_heap(&self) -> bool {
        self.process.abi != Abi::X86_64
    }

    fn allocate_from_heap(&self, size: u64, align: u64) -> Result<u64> {
        let ea = self.libc().pointer("memalign", &mut [Word(align), Word(size)])?;
        self.libc().call("memset", &mut [Word(ea), Int(0), Word(size)]).map(|_| ea)
    }

    fn allocate_pages(&self, size: u64, align: u64) -> Result<u64> {
        let (size, slack) = (size.next_multiple_of(PAGE), align.saturating_sub(PAGE));
        let start = self.libc().map_low(size + slack, libc::PROT_READ | libc::PROT_WRITE, -1)?;
        let ea = start.next_multiple_of(align);
        for (unused, len) in [(start, ea - start), (ea + size, start + slack - ea)] {
            if len != 0 {
                self.libc().unmap(unused, len)?;
            }
        }
        if ea + size <= EA32_LIMIT { Ok(ea) } else { self.libc().unmap(ea, size).and(Err(Errno::NOMEM)) }
    }

    /// Resizes a block from `old_size` to exactly `size` bytes, and returns its new address.
    fn resize(&self, ea: u64, old_size: u64, size: u64) -> Result<u64> {
        if self.uses_program_heap() {
            return self.libc().pointer("realloc", &mut [Word(ea), Word(size)]);
        }
        let remap = |flags, to| {
            self.libc().long("mremap", &mut [Word(ea), Word(old_size), Word(size), Int(flags), Word(to)])
        };
        // Left to itself, `mremap` would move the pages above 4 GiB, so the destination is allocated first.
        let relocate = |_| {
            let new = self.allocate_pages(size, PAGE)?;
            remap(libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, new)
                .inspect_err(|_| _ = self.libc().unmap(new, size))
        };
        // The record goes first: once the pages have moved, another SPE may be allocated the old address.
        lock(&self.resources.blocks).remove(&ea);
        let in_place = if ea + size <= EA32_LIMIT { remap(0, 0) } else { Err(Errno::NOMEM) };
        let resized = in_place.or_else(relocate);
        let (ea, size) = resized.map_or((ea, old_size), |new| (new, size));
        lock(&self.resources.blocks).insert(ea, size);
        resized
    }
}

impl EaMemory for Services {
    fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        if self.uses_program_heap() {
            return self.allocate_from_heap(size, align).ok();
        }
        self.allocate_pages(size, align).ok().inspect(|&ea| _ = lock(&self.resources.blocks).insert(ea, size))
    }

    fn allocated_size(&self, ea: u64) -> Option<u64> {
        if self.uses_program_heap() {
            return self.libc().long("malloc_usable_size", &mut [Word(ea)]).ok();
        }
        lock(&self.resources.blocks).get(&ea).copied()
    }

    /// A block that has to grow does so by at least half, so a series of small increases takes linear time.
    fn reallocate(&self, ea: u64, size: u64) -> Result<u64> {
        let capacity = self.allocated_size(ea).ok_or(Errno::INVAL)?;
        if (capacity / 2..=capacity).contains(&size) {
            return Ok(ea);
        }
        let grown =
            if size > capacity { size.max(capacity + capacity / 2).min(u32::MAX.into()) } else { size };
        self.resize(ea, capacity, grown).or_else(|_| self.resize(ea, capacity, size))
    }

    fn free(&self, ea: u64) -> bool {
        if self.uses_program_heap() {
            self.libc().free(ea);
            return true;
        }
        let size = lock(&self.resources.blocks).remove(&ea);
        size.is_some_and(|size| self.libc().unmap(ea, size).is_ok())
    }

    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool {
        self.process.memory.read(ea, bytes).is_ok()
    }

    fn write(&self, ea: u64, bytes: &[u8]) -> bool {
        self.process.memory.write(ea, bytes).is_ok()
    }

    fn pointer_size(&self) -> usize {
        if self.uses_program_heap() { self.process.abi.word_size() } else { 4 }
    }
}
