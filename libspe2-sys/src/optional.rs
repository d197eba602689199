//! The functions that some libraries lack.

use std::ffi::c_int;

use crate::{Libspe2, spe_context_ptr_t};

type ContextFunction = unsafe extern "C" fn(spe_context_ptr_t) -> c_int;

/// Gives the descriptor of a context's directory in spufs, which stays the library's.
pub type DirectoryOf = ContextFunction;

/// IBM's library exports this function in every version, though no header declares it. A library that simulates
/// its SPEs has no such directory, and no such function.
pub fn directory_function(library: &Libspe2) -> Option<DirectoryOf> {
    library.find("__base_spe_spe_dir_get")
}

impl Libspe2 {
    /// Starts to track the transfers that are on their way to this SPE. With libspe2 2.1 it fails with `ENOSYS`.
    ///
    /// # Safety
    ///
    /// `spe` is a context of this library.
    pub unsafe fn spe_mssync_start(&self, spe: spe_context_ptr_t) -> c_int {
        // SAFETY: the caller guarantees the context.
        unsafe { self.find("spe_mssync_start").unwrap_or(unsupported)(spe) }
    }

    /// Returns 1 until the tracked transfers have arrived, then 0. With libspe2 2.1 it fails with `ENOSYS`.
    ///
    /// # Safety
    ///
    /// `spe` is a context of this library.
    pub unsafe fn spe_mssync_status(&self, spe: spe_context_ptr_t) -> c_int {
        // SAFETY: the caller guarantees the context.
        unsafe { self.find("spe_mssync_status").unwrap_or(unsupported)(spe) }
    }

    fn find(&self, name: &str) -> Option<ContextFunction> {
        // SAFETY: each of the functions that this file names has that type.
        unsafe { self.handle().get(name) }.ok().map(|function| *function)
    }
}

extern "C" fn unsupported(_: spe_context_ptr_t) -> c_int {
    // SAFETY: `errno` is this thread's.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}
