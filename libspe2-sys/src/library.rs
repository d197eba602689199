//! Opening the library, and finding out whether it works.

use std::error::Error;
use std::ffi::OsStr;
use std::{io, iter, ptr};

use libloading::os::unix::Library;

use crate::{Libspe2, Obstacle, Unavailable, diagnose};

/// The name under which the dynamic linker finds libspe2.
pub const SONAME: &str = "libspe2.so.2";

/// Opens the machine's libspe2, as [`open_at`] does.
///
/// # Safety
///
/// As for [`open_at`].
pub unsafe fn open() -> Result<Libspe2, Unavailable> {
    // SAFETY: the caller guarantees that the library is a libspe2.
    unsafe { open_at(SONAME) }
}

/// Loads a libspe2 by name or path, and tests it by creating one context. It stays loaded until the process
/// ends.
///
/// The error lists all that the machine lacks. The machine is examined only after a failure, so a library that
/// simulates its SPEs opens anywhere.
///
/// # Safety
///
/// Loading runs the library's initialisers, and its `spe_*` functions must be those of `libspe2.h`.
pub unsafe fn open_at(name: impl AsRef<OsStr>) -> Result<Libspe2, Unavailable> {
    // SAFETY: the caller guarantees that the library is a libspe2.
    let library = unsafe { load(name) }.map_err(|obstacle| {
        let mut obstacles = diagnose();
        obstacles.push(obstacle);
        Unavailable { obstacles }
    })?;
    // SAFETY: a context needs no flags and no gang.
    let context = unsafe { library.spe_context_create(0, ptr::null_mut()) };
    if context.is_null() {
        return Err(Unavailable::after_refusal(&io::Error::last_os_error()));
    }
    // SAFETY: the context was made above and has never run.
    unsafe { library.spe_context_destroy(context) };
    Ok(library)
}

/// Finds all of libspe2's functions in a library, and calls none.
///
/// # Safety
///
/// As for [`open_at`].
unsafe fn load(name: impl AsRef<OsStr>) -> Result<Libspe2, Obstacle> {
    let name = name.as_ref();
    // The library's threads and signal handlers may outlive any handle.
    let flags = libc::RTLD_NOW | libc::RTLD_LOCAL | libc::RTLD_NODELETE;
    // SAFETY: the caller guarantees that the library is a libspe2.
    let library = unsafe { Library::open(Some(name), flags) }
        .map_err(|error| Obstacle::NoLibrary { reason: root_cause(&error) })?;
    // SAFETY: the caller guarantees that the library is a libspe2.
    unsafe { Libspe2::from_library(library) }
        .map_err(|error| Obstacle::MissingFunction { reason: root_cause(&error) })
}

/// The dynamic linker's own message, which names the file and the symbol.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
