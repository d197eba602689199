//! The process-wide cache of units, shared by all SPEs and kept for overlays that return.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::unit::Unit;

/// The size limit in bytes of the cache, and also of the units that one SPE has installed.
pub(crate) const CAPACITY: usize = 64 << 20;
/// The most units kept for one entry address, which bounds the time of a lookup.
const MAX_VERSIONS: usize = 64;

pub(crate) struct Cache {
    capacity: usize,
    size: usize,
    by_entry: FxHashMap<u32, Vec<Arc<Unit>>>,
    /// Oldest first.
    units: VecDeque<Arc<Unit>>,
}

/// The process's cache.
pub(crate) fn shared() -> MutexGuard<'static, Cache> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(|| Mutex::new(Cache::new(CAPACITY)));
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    pub(crate) fn new(capacity: usize) -> Cache {
        Cache { capacity, size: 0, by_entry: FxHashMap::default(), units: VecDeque::new() }
    }

    /// The newest unit with an entry at `pc` that `fits`.
    pub(crate) fn find(&self, pc: u32, fits: impl Fn(&Unit) -> bool) -> Option<Arc<Unit>> {
        self.by_entry.get(&pc)?.iter().rev().find(|unit| fits(unit)).cloned()
    }

    pub(crate) fn insert(&mut self, unit: &Arc<Unit>) {
        for (pc, _) in &unit.entries {
            let versions = self.by_entry.entry(*pc).or_default();
            versions.drain(..(versions.len() + 1).saturating_sub(MAX_VERSIONS));
            versions.push(unit.clone());
        }
        self.size += unit.size;
        self.units.push_back(unit.clone());
        while self.size > self.capacity
            && let Some(oldest) = self.units.front().cloned()
        {
            self.remove(&oldest);
        }
    }

    pub(crate) fn remove(&mut self, unit: &Unit) {
        if let Some(position) = self.units.iter().position(|other| other.id == unit.id) {
            self.units.remove(position);
            self.size -= unit.size;
            for (pc, _) in &unit.entries {
                self.by_entry.entry(*pc).or_default().retain(|other| other.id != unit.id);
            }
        }
    }
}
