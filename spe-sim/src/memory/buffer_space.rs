//! The address space that holds nothing but what was allocated in it, so that a wild address is an error.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;

use spe_isa::Ea;

use super::{AddressSpace, Block};
use crate::sync::lock;

/// Unmapped bytes after each block, so that an overrun does not land in the next one.
const GUARD: u64 = 0x1000;
/// Addresses that survive being kept in an `int`. Those below are left out to catch null pointers and
/// local-store addresses.
const LOW: Range<u64> = 0x1000_0000..0x8000_0000;
/// GameOS maps SPEs above this.
const END: u64 = 0xE000_0000;

#[derive(Default)]
pub(crate) struct BufferSpace(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    by_address: BTreeMap<u64, Block>,
    /// Where the search for room starts. Addresses are reused as late as possible, to catch stale ones.
    next: u64,
}

impl Blocks {
    fn at_or_below(&self, address: u64) -> Option<&Block> {
        self.by_address.range(..=address).next_back().map(|(_, block)| block)
    }

    fn room(&self, within: Range<u64>, len: u64, align: u64) -> Option<u64> {
        let mut start = within.start;
        loop {
            start = start.checked_next_multiple_of(align)?;
            let end = start.checked_add(len)?.checked_add(GUARD).filter(|&end| end <= within.end)?;
            match self.at_or_below(end - 1).map(|block| block.ea.0 + block.len + GUARD) {
                Some(taken_until) if taken_until > start => start = taken_until,
                _ => return Some(start),
            }
        }
    }
}

impl AddressSpace for BufferSpace {
    fn allocate(&self, len: usize, align: usize) -> io::Result<Block> {
        let mut blocks = lock(&self.0);
        let start = [blocks.next.max(LOW.start)..LOW.end, LOW, LOW.start..END]
            .into_iter()
            .find_map(|within| blocks.room(within, len as u64, GUARD.max(align as u64)))
            .ok_or_else(|| {
                io::Error::new(io::ErrorKind::OutOfMemory, format!("no room for {len} bytes below 4 GiB"))
            })?;
        let block = Block::anonymous(Ea(start), len)?;
        blocks.next = start + block.len;
        blocks.by_address.insert(start, block.clone());
        Ok(block)
    }

    fn release(&self, ea: Ea) {
        lock(&self.0).by_address.remove(&ea.0);
    }

    fn find(&self, ea: Ea) -> Option<Block> {
        self.nearest_below(ea).filter(|block| ea.0 - block.ea.0 < block.len)
    }

    fn nearest_below(&self, ea: Ea) -> Option<Block> {
        lock(&self.0).at_or_below(ea.0).cloned()
    }
}
