//! The numbers by which programs name their open files.

use std::sync::Arc;

use super::Result;
use super::descriptor::Descriptor;
use super::table::Table;

/// The file descriptors that programs can use.
pub(super) trait Descriptors: Send + Sync {
    fn get(&self, fd: i32) -> Result<Arc<Descriptor>>;

    /// Gives a file that has just been opened the lowest free number.
    fn add(&self, descriptor: Descriptor) -> Result<u64>;

    /// Fails as [`Self::add`] would, before a file has been created or emptied in vain.
    fn check_room(&self) -> Result<()>;

    /// `dup`, or `dup2` with a number.
    fn duplicate(&self, descriptor: Arc<Descriptor>, number: Option<i32>) -> Result<u64>;

    fn close(&self, fd: i32) -> Result<()>;
}

/// Numbers that are apart from the process's.
impl Descriptors for Table<Descriptor> {
    fn get(&self, fd: i32) -> Result<Arc<Descriptor>> {
        Table::get(self, fd as u64)
    }

    fn add(&self, descriptor: Descriptor) -> Result<u64> {
        self.insert(0, descriptor)
    }

    fn check_room(&self) -> Result<()> {
        Table::check_room(self, 0)
    }

    fn duplicate(&self, descriptor: Arc<Descriptor>, number: Option<i32>) -> Result<u64> {
        match number {
            Some(number) => self.replace(number as u64, descriptor),
            None => self.insert(0, descriptor),
        }
    }

    fn close(&self, fd: i32) -> Result<()> {
        self.remove(fd as u64).map(drop)
    }
}
