//! A bounded table of open descriptors, streams or directories, which programs name by number.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use super::{Result, lock};

/// Entries are shared, so that the table is never locked while one is in use.
pub(super) struct Table<T> {
    numbers: Range<u64>,
    entries: Mutex<Vec<Option<Arc<T>>>>,
}

impl<T> Table<T> {
    pub(super) fn new<const N: usize>(numbers: Range<u64>, first: [Arc<T>; N]) -> Table<T> {
        Table { numbers, entries: Mutex::new(first.map(Some).into()) }
    }

    fn index(&self, number: u64) -> Result<usize> {
        self.numbers.contains(&number).then(|| (number - self.numbers.start) as usize).ok_or(Errno::BADF)
    }

    pub(super) fn get(&self, number: u64) -> Result<Arc<T>> {
        lock(&self.entries).get(self.index(number)?).cloned().flatten().ok_or(Errno::BADF)
    }

    pub(super) fn remove(&self, number: u64) -> Result<Arc<T>> {
        lock(&self.entries).get_mut(self.index(number)?).and_then(Option::take).ok_or(Errno::BADF)
    }

    /// Gives `entry` the lowest free number that is at least `lowest`.
    pub(super) fn insert(&self, lowest: u64, entry: impl Into<Arc<T>>) -> Result<u64> {
        let mut entries = lock(&self.entries);
        let index = self.free_index(&entries, lowest)?;
        put(&mut entries, index, entry.into());
        Ok(self.numbers.start + index as u64)
    }

    /// Fails as [`Self::insert`] would, before a file has been created or emptied in vain.
    pub(super) fn check_room(&self, lowest: u64) -> Result<()> {
        self.free_index(&lock(&self.entries), lowest).map(drop)
    }

    fn free_index(&self, entries: &[Option<Arc<T>>], lowest: u64) -> Result<usize> {
        (self.index(lowest)?..=self.index(self.numbers.end - 1)?)
            .find(|&index| entries.get(index).is_none_or(Option::is_none))
            .ok_or(Errno::MFILE)
    }

    pub(super) fn replace(&self, number: u64, entry: Arc<T>) -> Result<u64> {
        put(&mut lock(&self.entries), self.index(number)?, entry);
        Ok(number)
    }

    pub(super) fn all(&self) -> Vec<Arc<T>> {
        lock(&self.entries).iter().flatten().cloned().collect()
    }
}

fn put<T>(entries: &mut Vec<Option<Arc<T>>>, index: usize, entry: Arc<T>) {
    if index >= entries.len() {
        entries.resize(index + 1, None);
    }
    entries[index] = Some(entry);
}
