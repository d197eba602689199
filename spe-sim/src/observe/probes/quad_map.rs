//! Shadow memory: a byte for each quadword of local store.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use spe_isa::LS_SIZE;

pub(super) const QUADS: usize = LS_SIZE as usize / 16;

/// Ranges are filled and searched by the C library, which is fast in an unoptimised build too.
#[repr(transparent)]
pub(crate) struct QuadMap([AtomicU8; QUADS]);

/// The quadwords that `range` overlaps, up to the end of local store.
#[inline(always)]
pub(super) fn quads(range: Range<u32>) -> Range<usize> {
    let end = if range.end < LS_SIZE { (range.end as usize + 15) >> 4 } else { QUADS };
    let start = range.start as usize / 16;
    if range.start < range.end && start < end { start..end } else { 0..0 }
}

impl QuadMap {
    #[inline(always)]
    pub(super) fn get(&self, address: u32) -> u8 {
        self.0[address as usize / 16 % QUADS].load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(&self, address: u32, byte: u8) {
        self.0[address as usize / 16 % QUADS].store(byte, Relaxed);
    }

    /// The first byte for `range`, and how many there are.
    #[inline(always)]
    fn part(&self, range: Range<u32>) -> (*mut libc::c_void, usize) {
        let Range { start, end } = quads(range);
        (self.0.as_ptr().wrapping_add(start).cast_mut().cast(), end - start)
    }

    #[inline(always)]
    pub(super) fn fill(&self, range: Range<u32>, byte: u8) {
        let (first, count) = self.part(range);
        // SAFETY: `part` stays inside the array, whose atomics may be written through a shared reference.
        // Only one thread uses an SPE's probes at a time.
        unsafe { libc::memset(first, byte.into(), count) };
    }

    #[inline(always)]
    pub(super) fn contains(&self, range: Range<u32>, byte: u8) -> bool {
        let (first, count) = self.part(range);
        // SAFETY: as in `fill`.
        !unsafe { libc::memchr(first, byte.into(), count) }.is_null()
    }

    pub(super) fn update(&self, range: Range<u32>, change: impl Fn(u8) -> u8) {
        self.0[quads(range)].iter().for_each(|byte| byte.store(change(byte.load(Relaxed)), Relaxed));
    }
}
