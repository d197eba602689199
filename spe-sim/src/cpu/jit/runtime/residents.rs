//! The units that one SPE holds, and which of them are known to match its local store.
//!
//! A unit is *active* or *suspended*. A write to its guest code suspends it, and it is compared with local store
//! only when control next reaches one of its entries. So the cost of a write depends on the code that has run
//! since the last one, and not on how much has been compiled. Several overlays can have units at one address.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spe_isa::{Instruction, LS_SIZE, LsAddr};

use super::unit::Unit;
use crate::cpu::jit::backend::x64::entries::{EntryTable, Units};
use crate::cpu::jit::config::Config;
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{PC_MASK, Spu};
use crate::observe::trace::BlockTable;

/// Active units are listed by the pages of local store, of this size, that hold their code.
const PAGE: u32 = LS_SIZE / u64::BITS;

pub(super) struct Resident {
    pub(super) unit: Arc<Unit>,
    /// The address and word of its first instruction, which tell most overlays apart without a longer comparison.
    first: Option<(u32, u32)>,
    span: Range<u32>,
    is_active: bool,
    /// The pages that hold its code, and those of them whose lists name it.
    pages: u64,
    listed: u64,
    /// Its recent guard failures, and the instruction count at the last.
    pub(super) failures: u32,
    pub(super) last_failure: u64,
}

/// Owns every unit that the entry table points into.
pub(super) struct Residents {
    all: Vec<Resident>,
    /// Each unit's id and its index in `all`, sorted.
    ids: Vec<(u32, usize)>,
    /// The indices of the units with an entry at each address, oldest first.
    versions: FxHashMap<u32, SmallVec<[u32; 4]>>,
    /// For each page, the span and index of each active unit, and perhaps of some that have been suspended since.
    lists: [Vec<(Range<u32>, u32)>; u64::BITS as usize],
    /// The pages whose lists are not empty.
    listed: u64,
    /// Only units with this configuration are activated.
    pub(super) config: Config,
}

/// The set of the pages that hold `addresses`, which are not empty.
fn pages_of(addresses: &Range<u32>) -> u64 {
    let last = (addresses.end.min(LS_SIZE) - 1) / PAGE;
    (u64::MAX << (addresses.start / PAGE).min(last)) & (u64::MAX >> (u64::BITS - 1 - last))
}

fn members(mut pages: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let page = (pages != 0).then(|| pages.trailing_zeros() as usize);
        pages &= pages.wrapping_sub(1);
        page
    })
}

impl Resident {
    fn suspend(&mut self, table: &mut EntryTable<'_>) {
        self.is_active = false;
        for &(pc, address) in &self.unit.entries {
            if table.code(pc) == Some(address) {
                table.suspend(pc);
            }
        }
    }
}

impl Residents {
    pub(super) fn new(config: Config) -> Residents {
        let (all, ids, versions) = Default::default();
        Residents { all, ids, versions, lists: std::array::from_fn(|_| Vec::new()), listed: 0, config }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Resident> {
        self.all.iter()
    }

    pub(super) fn get_mut(&mut self, id: u32) -> Option<&mut Resident> {
        let position = self.ids.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(&mut self.all[self.ids[position].1])
    }

    /// The number of units with an entry at `pc`.
    pub(super) fn versions(&self, pc: u32) -> usize {
        self.versions.get(&pc).map_or(0, SmallVec::len)
    }

    /// Whether an active unit holds the instruction at `pc`.
    pub(super) fn covers(&self, pc: u32) -> bool {
        let listed = self.lists[(pc / PAGE) as usize].iter().map(|&(_, index)| &self.all[index as usize]);
        listed.filter(|resident| resident.is_active).any(|resident| resident.unit.overlaps(&(pc..pc + 4)))
    }

    /// Adds a suspended unit. Returns `false` if it is here already.
    pub(super) fn add(&mut self, table: &mut EntryTable<'_>, unit: Arc<Unit>) -> bool {
        let Err(position) = self.ids.binary_search_by_key(&unit.id, |&(id, _)| id) else { return false };
        let (index, span) = (self.all.len(), unit.span());
        self.ids.insert(position, (unit.id, index));
        for &(pc, _) in &unit.entries {
            self.versions.entry(pc).or_default().push(index as u32);
            if table.code(pc).is_none() {
                table.suspend(pc);
            }
        }
        let pages = pages_of(&span);
        let first = (unit.sources.first())
            .and_then(|source| Some((source.address, u32::from_be_bytes(*source.bytes.first_chunk()?))));
        self.all.push(Resident {
            unit,
            first,
            span,
            is_active: false,
            pages,
            listed: 0,
            failures: 0,
            last_failure: 0,
        });
        true
    }

    /// Removes and returns the units that meet the test. If there are any, the rest are suspended.
    pub(super) fn remove_where(
        &mut self,
        table: &mut EntryTable<'_>,
        test: impl Fn(&Unit) -> bool,
    ) -> Vec<Arc<Unit>> {
        let removed: Vec<Arc<Unit>> =
            self.all.extract_if(.., |resident| test(&resident.unit)).map(|resident| resident.unit).collect();
        if !removed.is_empty() {
            self.versions.keys().for_each(|&pc| table.clear(pc));
            let kept = std::mem::replace(self, Residents::new(self.config)).all;
            for Resident { unit, failures, last_failure, .. } in kept {
                self.add(table, unit);
                if let Some(added) = self.all.last_mut() {
                    (added.failures, added.last_failure) = (failures, last_failure);
                }
            }
        }
        removed
    }

    /// Suspends the active units that overlap `addresses`, but for those that `keeps`. Returns a range that
    /// covers the host code of the others.
    #[inline]
    pub(super) fn suspend(
        &mut self,
        table: &mut EntryTable<'_>,
        addresses: &Range<u32>,
        mut keeps: impl FnMut(&Unit) -> bool,
    ) -> Range<usize> {
        let (mut start, mut end) = (usize::MAX, 0);
        let pages = if addresses.is_empty() { 0 } else { pages_of(addresses) };
        for page in members(pages & self.listed) {
            let list = &mut self.lists[page];
            for position in (0..list.len()).rev() {
                let (ref span, index) = list[position];
                if span.end <= addresses.start || addresses.end <= span.start {
                    continue;
                }
                let resident = &mut self.all[index as usize];
                if resident.is_active {
                    if keeps(&resident.unit) {
                        continue;
                    }
                    resident.suspend(table);
                    let code = resident.unit.host_code();
                    (start, end) = (start.min(code.start), end.max(code.end));
                }
                resident.listed &= !(1 << page);
                list.swap_remove(position);
            }
            self.listed &= !(u64::from(self.lists[page].is_empty()) << page);
        }
        start..end
    }
}

impl BlockTable for Residents {
    fn block(&self, id: u32) -> (LsAddr, &[Instruction]) {
        let (first, index) = self.ids[self.ids.partition_point(|&(first, _)| first <= id) - 1];
        self.all[index].unit.trace.get((id - first) as usize)
    }
}

impl Units for Residents {
    fn activate(&mut self, table: &mut EntryTable<'_>, spu: &Spu, ls: &LocalStore) -> Option<usize> {
        let pc = spu.pc & PC_MASK;
        let &index = self.versions.get(&pc)?.iter().rev().find(|&&index| {
            let Resident { unit, is_active, first, .. } = &self.all[index as usize];
            *is_active
                || first.is_none_or(|(address, word)| ls.fetch(address) == word)
                    && unit.matches(ls)
                    && unit.is_compatible(self.config, &spu.breakpoints)
        })?;
        let resident = &mut self.all[index as usize];
        for &(pc, address) in &resident.unit.entries {
            if table.code(pc).is_none() {
                // SAFETY: `self.all` keeps the code until `remove_where` has cleared this entry.
                unsafe { table.set_code(pc, address) };
            }
        }
        members(resident.pages & !resident.listed)
            .for_each(|page| self.lists[page].push((resident.span.clone(), index)));
        (resident.is_active, resident.listed) = (true, resident.pages);
        self.listed |= resident.pages;
        table.code(pc)
    }

    fn suspend_written(
        &mut self,
        table: &mut EntryTable<'_>,
        spu: &Spu,
        ls: &LocalStore,
    ) -> Option<Range<usize>> {
        let mut survives = true;
        let suspended = self.suspend(table, &ls.take_written_code(), |unit| {
            let may_be_running = unit.overlaps(&(spu.pc..spu.pc + 4));
            survives &= !may_be_running || unit.matches(ls);
            may_be_running && survives
        });
        survives.then_some(suspended)
    }
}
