//! Main storage in which every block, local stores included, lies between two guards: red zones that are
//! filled with a canary.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use spe_sim::Ea;
use spe_sim::internal::{AddressSpace, Block};

const GUARD: usize = 0x4000;
const PAGE: usize = 0x1000;

static CANARY: AtomicU64 = AtomicU64::new(0);

/// Picks a new canary. Each input needs its own, since the fuzzer learns values from the comparisons that it
/// sees.
pub(crate) fn renew_canary() {
    CANARY.store(RandomState::new().hash_one(0), Ordering::Relaxed);
}

/// What guards are filled with. No input can know it, so finding it elsewhere shows that a guard was read.
pub fn canary() -> [u8; 8] {
    CANARY.load(Ordering::Relaxed).to_ne_bytes()
}

fn filling() -> Vec<u8> {
    canary().repeat(GUARD / 8)
}

/// Panics if `bytes` hold a piece of a guard.
pub fn assert_no_canary(bytes: &[u8]) {
    let canary = canary();
    // SAFETY: both ranges are those of slices. The C library's search is not slowed by instrumentation.
    let found =
        unsafe { libc::memmem(bytes.as_ptr().cast(), bytes.len(), canary.as_ptr().cast(), canary.len()) };
    assert!(found.is_null(), "a guard was read");
}

/// A guard, `len` bytes and another guard. Dropping it checks the guards.
struct Guarded {
    start: *mut u8,
    len: usize,
}

// SAFETY: it owns its allocation, which is reached only through raw pointers.
unsafe impl Send for Guarded {}
// SAFETY: as above.
unsafe impl Sync for Guarded {}

impl Guarded {
    fn layout(len: usize) -> Layout {
        Layout::from_size_align(len + 2 * GUARD, PAGE).unwrap()
    }

    fn new(len: usize) -> Guarded {
        // SAFETY: the layout is not empty.
        let guarded = Guarded { start: unsafe { alloc_zeroed(Guarded::layout(len)) }, len };
        assert!(!guarded.start.is_null());
        for guard in guarded.guards() {
            // SAFETY: both guards lie within the allocation.
            unsafe { guard.copy_from(filling().as_ptr(), GUARD) };
        }
        guarded
    }

    fn guards(&self) -> [*mut u8; 2] {
        [self.start, self.start.wrapping_add(GUARD + self.len)]
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        for guard in self.guards() {
            // SAFETY: the guard lies within the allocation, which nobody else holds any longer.
            assert!(unsafe { std::slice::from_raw_parts(guard, GUARD) } == filling(), "a guard was written");
        }
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.start, Guarded::layout(self.len)) };
    }
}

/// An address space of guarded blocks. Addresses are allocated in rising order, and never reused.
#[derive(Default)]
pub struct GuardedSpace(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    held: Vec<(std::ops::Range<u64>, Block)>,
    used: u64,
}

impl AddressSpace for GuardedSpace {
    fn allocate(&self, len: usize, align: usize) -> io::Result<Block> {
        let mut blocks = self.0.lock().unwrap();
        let start = (blocks.used.max(0x1000_0000) + PAGE as u64).next_multiple_of(align.max(PAGE) as u64);
        let end = start + len as u64;
        if end > u32::MAX.into() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let memory = Guarded::new(len);
        let host = memory.start.wrapping_add(GUARD);
        // SAFETY: both addresses are aligned to a page, and `memory` makes no reference to these bytes.
        let block = unsafe { Block::new(Ea(start), host, len as u64, Arc::new(memory)) };
        let block = block.with_guarded_copy(|to, from, len| {
            // SAFETY: the simulator names ranges that it has checked, and the guards show if it has not.
            unsafe { to.copy_from_nonoverlapping(from, len) };
            Ok(())
        });
        blocks.held.push((start..end, block.clone()));
        blocks.used = end;
        Ok(block)
    }

    fn release(&self, ea: Ea) {
        self.0.lock().unwrap().held.retain(|(range, _)| range.start != ea.0);
    }

    fn find(&self, ea: Ea) -> Option<Block> {
        let blocks = self.0.lock().unwrap();
        blocks.held.iter().find(|(range, _)| range.contains(&ea.0)).map(|(_, block)| block.clone())
    }
}
