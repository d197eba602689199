//! libea's blocks, in the program's memory.

use rustix::io::Errno;
use spe_sim::internal::EaMemory;

use super::Abi;
use super::Arg::{Int, Word};
use super::services::Services;
use crate::{Result, lock};

const PAGE: u64 = 4096;
/// GCC's default `__ea` pointers reach no further.
const LOW_ADDRESSES: u64 = 1 << 32;

impl Services {
    /// An x86-64 heap lies above 4 GiB, out of reach of GCC's default `__ea` pointers.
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
        if ea + size <= LOW_ADDRESSES { Ok(ea) } else { self.libc().unmap(ea, size).and(Err(Errno::NOMEM)) }
    }

    /// Gives a block of `old_size` bytes exactly `size`.
    fn resize(&self, ea: u64, old_size: u64, size: u64) -> Result<u64> {
        if self.uses_program_heap() {
            return self.libc().pointer("realloc", &mut [Word(ea), Word(size)]);
        }
        let remap = |flags, to| {
            self.libc().long("mremap", &mut [Word(ea), Word(old_size), Word(size), Int(flags), Word(to)])
        };
        // Linux would move the pages above 4 GiB, so their new place is chosen first.
        let relocate = |_| {
            let new = self.allocate_pages(size, PAGE)?;
            remap(libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, new)
                .inspect_err(|_| _ = self.libc().unmap(new, size))
        };
        // Another SPE may be given the old address as soon as the pages have left it.
        lock(&self.resources.blocks).remove(&ea);
        let in_place = if ea + size <= LOW_ADDRESSES { remap(0, 0) } else { Err(Errno::NOMEM) };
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

    /// A block that outgrows its room gets half as much again, so a run of small steps takes linear time.
    fn reallocate(&self, ea: u64, size: u64) -> Result<u64> {
        let room = self.allocated_size(ea).ok_or(Errno::INVAL)?;
        if (room / 2..=room).contains(&size) {
            return Ok(ea);
        }
        let generous = if size > room { size.max(room + room / 2).min(u32::MAX.into()) } else { size };
        self.resize(ea, room, generous).or_else(|_| self.resize(ea, room, size))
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
