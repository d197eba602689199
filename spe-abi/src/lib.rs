//! What Linux promises an SPU program: its ELF file, loading, start registers, stop codes and library calls.
//!
//! Nothing here simulates, so a host on a real Cell can use it too. This crate serves the others of cell-spe:
//! only the types that they re-export are a stable interface.

pub mod calls;
pub mod image;
pub mod load;
pub mod stop;

use std::sync::{Mutex, MutexGuard, PoisonError};

use spe_isa::LsAddr;

/// The local store of a real or simulated SPE. Every address wraps.
pub trait LocalStore {
    /// Copies from `address` onward into `bytes`.
    fn read(&self, address: LsAddr, bytes: &mut [u8]);

    /// Copies `bytes` to `address` onward.
    fn write(&self, address: LsAddr, bytes: &[u8]);
}

/// No state here is left invalid by a panic, so a poisoned lock is used like any other.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
