//! The entry table, through which all control passes from one unit to another.

use std::ops::Range;

use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{PC_MASK, Spu};
use crate::observe::trace::BlockTable;

/// For each guest instruction: its host code, the routine that has [`Units::activate`] called, or zero.
pub(crate) struct EntryTable<'a> {
    pub(super) entries: &'a mut [usize],
    pub(super) activate: usize,
}

impl EntryTable<'_> {
    /// The host code for `pc`.
    #[inline]
    pub(crate) fn code(&self, pc: u32) -> Option<usize> {
        Some(self.entries[index(pc)]).filter(|&address| address != 0 && address != self.activate)
    }

    /// # Safety
    /// `address` is an entry of code from [`super::emit`] that stays mapped until it is replaced.
    #[inline]
    pub(crate) unsafe fn set_code(&mut self, pc: u32, address: usize) {
        self.entries[index(pc)] = address;
    }

    /// Makes compiled code that reaches `pc` call [`Units::activate`].
    #[inline]
    pub(crate) fn suspend(&mut self, pc: u32) {
        self.entries[index(pc)] = self.activate;
    }

    /// Makes compiled code that reaches `pc` return.
    pub(crate) fn clear(&mut self, pc: u32) {
        self.entries[index(pc)] = 0;
    }
}

#[inline]
fn index(pc: u32) -> usize {
    (pc & PC_MASK) as usize / 4
}

/// The units behind the table, which compiled code calls on without returning. The guest's floating-point
/// mode is then set, so no method may compute floats.
pub(crate) trait Units: BlockTable {
    /// Finds a unit for `spu.pc` that matches local store, enters it in the table, and returns its code.
    fn activate(&mut self, table: &mut EntryTable<'_>, spu: &Spu, ls: &LocalStore) -> Option<usize>;

    /// Suspends the units whose guest code has been written to. Returns a range that covers their host code,
    /// or `None` if the unit that is running, at `spu.pc`, no longer matches.
    fn suspend_written(
        &mut self,
        table: &mut EntryTable<'_>,
        spu: &Spu,
        ls: &LocalStore,
    ) -> Option<Range<usize>>;
}
