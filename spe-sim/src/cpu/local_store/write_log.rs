//! Records which ranges of local store were written: a list for observers, and a journal for the JIT.

use std::sync::atomic::Ordering;

use spe_isa::LS_SIZE;

use super::{LocalStore, SIZE};
use crate::sync::lock;

impl LocalStore {
    /// Starts a list of the calls of [`Self::write`].
    pub(crate) fn start_listing_writes(&self) {
        self.listing.store(true, Ordering::Relaxed);
    }

    /// Ends the list, and returns the address and length of each write. Empty if no list was started.
    pub(crate) fn take_listed_writes(&self) -> Vec<(u32, u32)> {
        if !self.listing.load(Ordering::Relaxed) {
            return Vec::new();
        }
        self.listing.store(false, Ordering::Relaxed);
        std::mem::take(&mut lock(&self.listed))
    }

    /// Starts an empty journal of the writes by DMA and the host.
    pub(crate) fn start_journal(&self) {
        self.keeps_journal.store(true, Ordering::Relaxed);
        self.read_journal(|_, _| {});
    }

    /// Stops the journal, and discards it.
    pub(crate) fn stop_journal(&self) {
        self.keeps_journal.store(false, Ordering::Relaxed);
        self.read_journal(|_, _| {});
    }

    /// Empties the journal, and calls `visit` with the address and length of each write.
    #[inline]
    pub(crate) fn read_journal(&self, mut visit: impl FnMut(u32, u32)) {
        if self.journal_has_writes.load(Ordering::Relaxed) {
            let mut journal = lock(&self.journal);
            self.journal_has_writes.store(false, Ordering::Relaxed);
            journal.drain(..).for_each(|(address, len)| visit(address, len));
        }
    }

    #[inline(never)]
    pub(super) fn add_to_journal(&self, address: u32, len: usize) {
        let mut journal = lock(&self.journal);
        add_write(&mut journal, address, len);
        self.journal_has_writes.store(true, Ordering::Relaxed);
    }
}

/// Adds to a list of addresses and lengths. A long list is replaced by one write of all local store, which
/// keeps memory bounded while nobody collects it.
pub(crate) fn add_write(writes: &mut Vec<(u32, u32)>, address: u32, len: usize) {
    if writes.len() == 4096 {
        *writes = vec![(0, LS_SIZE)];
    }
    writes.push((address % LS_SIZE, len.min(SIZE) as u32));
}
