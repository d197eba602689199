//! The heap of `malloc_ea`. It lies below 4 GiB, which the C library's does not in a 64-bit process.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use spe_abi::calls::memory::EaMemory;

use super::memory::LowMemory;
use crate::backend::Memory;
use crate::lock;

/// Blocks up to this size are cut from slabs, in powers of two. It is the alignment that every mapping has.
const LARGEST_SMALL: u64 = 4096;
const SLAB: u64 = 0x1_0000;

#[derive(Default)]
pub(super) struct Heap(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    /// The slabs and the large blocks, by address.
    mappings: BTreeMap<u64, LowMemory>,
    used: BTreeMap<u64, Block>,
    /// The addresses of the free small blocks of each size.
    free: HashMap<u64, Vec<u64>>,
}

struct Block {
    /// What the program asked for.
    size: u64,
    /// The address of its mapping.
    mapping: u64,
    /// Its size in a slab, or `None` if the mapping is its own.
    small_size: Option<u64>,
}

impl Blocks {
    fn map(&mut self, len: u64) -> Option<u64> {
        let memory = LowMemory::new(i32::try_from(len).ok()? as usize).ok()?;
        let start = memory.ea().get();
        self.mappings.insert(start, memory);
        Some(start)
    }

    /// Returns the addresses of a zeroed block and of its slab.
    fn take_small(&mut self, size: u64) -> Option<(u64, u64)> {
        if self.free.get(&size).is_none_or(Vec::is_empty) {
            let slab = self.map(SLAB)?;
            self.free.insert(size, (slab..slab + SLAB).step_by(size as usize).collect());
        }
        let ea = self.free.get_mut(&size)?.pop()?;
        let (&start, slab) = self.mappings.range(..=ea).next_back()?;
        slab.write((ea - start) as usize, &[0; LARGEST_SMALL as usize][..size as usize]);
        Some((ea, start))
    }

    /// The mapping and the offset in it of `len` bytes that lie within one block.
    fn locate(&self, ea: u64, len: usize) -> Option<(&LowMemory, usize)> {
        let (start, block) = self.used.range(..=ea).next_back()?;
        let fits = (ea - start).saturating_add(len as u64) <= block.size;
        fits.then(|| (&self.mappings[&block.mapping], (ea - block.mapping) as usize))
    }
}

impl EaMemory for Heap {
    fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        let mut blocks = lock(&self.0);
        let small_size = size.max(align).checked_next_power_of_two().filter(|&size| size <= LARGEST_SMALL);
        let (ea, mapping) = match small_size {
            Some(size) => blocks.take_small(size)?,
            None => {
                let start = blocks.map(size.checked_add(align.saturating_sub(LARGEST_SMALL))?)?;
                (start.next_multiple_of(align), start)
            }
        };
        blocks.used.insert(ea, Block { size, mapping, small_size });
        Some(ea)
    }

    fn allocated_size(&self, ea: u64) -> Option<u64> {
        lock(&self.0).used.get(&ea).map(|block| block.size)
    }

    fn free(&self, ea: u64) -> bool {
        let mut blocks = lock(&self.0);
        let Some(block) = blocks.used.remove(&ea) else { return false };
        match block.small_size {
            Some(size) => blocks.free.entry(size).or_default().push(ea),
            None => drop(blocks.mappings.remove(&block.mapping)),
        }
        true
    }

    /// Only `realloc_ea` reads and writes, since Linux itself serves the calls that name other memory.
    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool {
        lock(&self.0).locate(ea, bytes.len()).map(|(memory, offset)| memory.read(offset, bytes)).is_some()
    }

    fn write(&self, ea: u64, bytes: &[u8]) -> bool {
        lock(&self.0).locate(ea, bytes.len()).map(|(memory, offset)| memory.write(offset, bytes)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use spe_abi::calls::memory::EaMemory;

    use super::Heap;

    #[test]
    fn blocks_are_low_aligned_apart_and_zeroed_when_reused() {
        let heap = Heap::default();
        let shapes = [(1, 16), (24, 16), (24, 16), (100, 4096), (4097, 16), (10, 1 << 20), (1 << 20, 8192)];
        for _ in 0..2 {
            let blocks = shapes.map(|(size, align)| heap.allocate(size, align).unwrap());
            for (ea, (size, align)) in blocks.into_iter().zip(shapes) {
                let mut bytes = vec![1; size as usize];
                assert!(ea.is_multiple_of(align) && ea + size <= 1 << 32);
                assert!(heap.read(ea, &mut bytes) && bytes.iter().all(|&byte| byte == 0));
                assert!(heap.write(ea, &vec![0xFF; size as usize]));
            }
            assert!(blocks.into_iter().all(|ea| heap.free(ea) && !heap.free(ea)));
        }
    }

    #[test]
    fn a_resized_block_keeps_its_contents() {
        let (heap, mut bytes) = (Heap::default(), [0; 3]);
        let old = heap.allocate(3, 16).unwrap();
        assert!(heap.write(old, b"abc") && !heap.write(old, b"abcd"));
        let new = heap.reallocate(old, 100_000).unwrap();
        assert!(heap.read(new, &mut bytes) && bytes == *b"abc" && heap.allocated_size(old).is_none());
    }
}
