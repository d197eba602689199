//! Units kept for whichever SPE next holds the same code: another context, or a returning overlay.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::unit::Unit;

/// The bytes of units that the process keeps, and also that one SPE may have installed.
pub(super) const CAPACITY: usize = 64 << 20;
/// The different units kept for one address, which bounds the time of a search.
const VERSIONS: usize = 64;

pub(super) struct Cache {
    capacity: usize,
    size: usize,
    by_entry: FxHashMap<u32, Vec<Arc<Unit>>>,
    /// Oldest first.
    units: VecDeque<Arc<Unit>>,
}

/// The process's cache.
pub(super) fn shared() -> MutexGuard<'static, Cache> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(|| Mutex::new(Cache::new(CAPACITY)));
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    pub(super) fn new(capacity: usize) -> Cache {
        Cache { capacity, size: 0, by_entry: FxHashMap::default(), units: VecDeque::new() }
    }

    /// The newest unit with an entry at `pc` that `fits`.
    pub(super) fn find(&self, pc: u32, fits: impl Fn(&Unit) -> bool) -> Option<Arc<Unit>> {
        self.by_entry.get(&pc)?.iter().rev().find(|unit| fits(unit)).cloned()
    }

    pub(super) fn insert(&mut self, unit: &Arc<Unit>) {
        for (pc, _) in &unit.entries {
            let versions = self.by_entry.entry(*pc).or_default();
            versions.drain(..(versions.len() + 1).saturating_sub(VERSIONS));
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

    pub(super) fn remove(&mut self, unit: &Unit) {
        if let Some(position) = self.units.iter().position(|other| other.id == unit.id) {
            self.units.remove(position);
            self.size -= unit.size;
            for (pc, _) in &unit.entries {
                self.by_entry.entry(*pc).or_default().retain(|other| other.id != unit.id);
            }
        }
    }
}
