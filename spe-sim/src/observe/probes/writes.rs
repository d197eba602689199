//! The write history: whether each quadword has been written, and whether by a store since the last `sync`.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use spe_isa::{LS_SIZE, LsAddr};

use super::quad_map::{QUADS, QuadMap};

/// The largest stack frame that compiled code marks as unwritten in line.
pub(crate) const MAX_INLINE_FRAME: u32 = 4096;

/// The stamps that are no epoch.
const UNWRITTEN: u8 = 0;
const SYNCHRONISED: u8 = 1;

/// A store stamps its quadword with the current epoch, and `sync` begins a new one. A stack frame becomes
/// unwritten when it is popped.
#[repr(C)]
pub struct WriteHistory {
    pub(crate) stamps: QuadMap,
    /// Takes what compiled code writes for a frame that runs past the end of local store.
    overrun: [AtomicU32; MAX_INLINE_FRAME as usize / 16 / 4],
    /// The address of the last store instruction to write each quadword.
    pub(crate) writers: [AtomicU32; QUADS],
    /// A stamp, which fits a byte.
    pub(crate) epoch: AtomicU32,
}

impl WriteHistory {
    #[inline(always)]
    pub(super) fn record_store(&self, quad: LsAddr, pc: u32) {
        self.stamps.set(quad.0, self.epoch.load(Relaxed) as u8);
        self.writers[quad.0 as usize / 16 % QUADS].store(pc, Relaxed);
    }

    /// Records a write by anything but a store, which replaces the stores before it.
    #[inline]
    pub fn mark_written(&self, range: Range<u32>) {
        self.stamps.fill(range, SYNCHRONISED);
    }

    pub(super) fn mark_unwritten(&self, range: Range<u32>) {
        self.stamps.fill(range, UNWRITTEN);
    }

    /// Whether anything has written the quadword that holds `address`.
    pub fn is_written(&self, address: LsAddr) -> bool {
        self.stamps.get(address.0) != UNWRITTEN
    }

    /// Whether every quadword that `range` overlaps has been written.
    #[inline]
    pub fn is_all_written(&self, range: Range<u32>) -> bool {
        !self.stamps.contains(range, UNWRITTEN)
    }

    /// The last store to the quadword that holds `address`, if it came after the last `sync`.
    pub fn unsynchronised_store(&self, address: LsAddr) -> Option<LsAddr> {
        (u32::from(self.stamps.get(address.0)) == self.epoch.load(Relaxed))
            .then(|| LsAddr(self.writers[address.0 as usize / 16 % QUADS].load(Relaxed)))
    }

    /// Begins a new epoch, as `sync` does. Compiled code reads the epoch early, so none may be running.
    pub fn synchronise(&self) {
        let epoch = self.epoch.load(Relaxed) as u8;
        if epoch == u8::MAX {
            self.stamps.update(0..LS_SIZE, |stamp| stamp.min(SYNCHRONISED));
        }
        self.epoch.store(epoch.wrapping_add(1).max(SYNCHRONISED + 1).into(), Relaxed);
    }
}
