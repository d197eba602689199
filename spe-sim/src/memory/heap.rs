//! The main storage that SPU programs allocate for themselves through libea.

use std::collections::HashMap;
use std::sync::Arc;

use super::{AddressSpace, Buffer, Ea};

/// Each allocation takes whole host pages, and is charged for them.
const PAGE: u64 = 4096;
/// Each allocation is a mapping of the host's, and Linux allows a process 65,530 of those.
const MAX_BLOCKS: usize = 50_000;

pub(crate) struct Heap {
    buffers: HashMap<Ea, Buffer>,
    available: u64,
}

fn cost(len: u64) -> Option<u64> {
    len.max(1).checked_next_multiple_of(PAGE)
}

impl Heap {
    pub(crate) fn new(limit: u64) -> Heap {
        Heap { buffers: HashMap::new(), available: limit }
    }

    /// Zeroed memory, or `None` beyond the limits. `align` is a power of two.
    pub(crate) fn allocate(&mut self, space: &Arc<dyn AddressSpace>, len: u64, align: u64) -> Option<Ea> {
        let left = self.available.checked_sub(cost(len)?).filter(|_| self.buffers.len() < MAX_BLOCKS)?;
        let buffer = Buffer::new(space, len.try_into().ok()?, align.try_into().ok()?).ok()?;
        let ea = buffer.ea();
        self.buffers.insert(ea, buffer);
        self.available = left;
        Some(ea)
    }

    pub(crate) fn get(&self, ea: Ea) -> Option<&Buffer> {
        self.buffers.get(&ea)
    }

    /// Says whether `ea` was allocated.
    pub(crate) fn free(&mut self, ea: Ea) -> bool {
        let freed = self.buffers.remove(&ea).and_then(|buffer| cost(buffer.len() as u64));
        self.available += freed.unwrap_or(0);
        freed.is_some()
    }
}
