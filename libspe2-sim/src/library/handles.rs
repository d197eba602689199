//! Maps the pointers that the program holds, such as an `spe_context_ptr_t`, to the library's objects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use super::poll_flags::POLL_FLAGS_OFFSET;
use crate::host::{Arg, Libc};
use crate::{Result, lock};

/// The objects of one type. Each has a block in the program's heap, whose address is its handle.
pub(super) struct HandleTable<T>(Mutex<HashMap<u64, Arc<T>>>);

impl<T> HandleTable<T> {
    pub(super) fn new() -> HandleTable<T> {
        HandleTable(Mutex::default())
    }

    pub(super) fn insert(&self, libc: Libc<'_>, object: Arc<T>) -> Result<u64> {
        /// The largest block is a 64-bit `struct spe_context`, followed by its poll flags.
        const SIZE: u64 = POLL_FLAGS_OFFSET + 1;
        let address = libc.pointer("calloc", &mut [Arg::Word(1), Arg::Word(SIZE)])?;
        lock(&self.0).insert(address, object);
        Ok(address)
    }

    pub(super) fn get(&self, address: u64) -> Result<Arc<T>> {
        lock(&self.0).get(&address).cloned().ok_or(Errno::SRCH)
    }

    pub(super) fn remove(&self, libc: Libc<'_>, address: u64) -> Result<Arc<T>> {
        let object = lock(&self.0).remove(&address).ok_or(Errno::SRCH)?;
        libc.free(address);
        Ok(object)
    }

    pub(super) fn all(&self) -> Vec<Arc<T>> {
        lock(&self.0).values().cloned().collect()
    }
}
