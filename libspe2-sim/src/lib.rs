//! libspe2 over the simulator, for C programs on x86-64 Linux and for PowerPC ones under QEMU.
//!
//! The crate builds `libspe2.so`, whose interface is `libspe2.h`; it has none for Rust.
//!
//! `library` holds libspe2's rules. It knows the program that calls it only through `host`: its memory,
//! and the C functions that one of its threads can be asked to call. `native` is the front end inside an
//! x86-64 program, and `bridge` the one beside a PowerPC program. Both use `exchange` to pass a call from
//! the program's thread to one of ours.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

#[doc(hidden)]
mod bridge;
mod exchange;
mod futex;
mod host;
mod library;
mod native;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// For the `spe` command alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::bridge::root::qemu;
    pub use crate::bridge::{Exec, ExecError};

    /// The folder from which this crate was built. Cargo keeps it after installing from a package or from git.
    pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

    /// The `libspe2.so.2` of 32-bit PowerPC programs, which works only under `spe exec`.
    pub const POWERPC_LIBRARY: &[u8] = include_bytes!("../guest/libspe2-powerpc.so");
    /// That of 64-bit ones.
    pub const POWERPC64_LIBRARY: &[u8] = include_bytes!("../guest/libspe2-powerpc64.so");
}

/// The value, or the `errno`.
type Result<T, E = rustix::io::Errno> = std::result::Result<T, E>;

/// No state here is left invalid by a panic, so a poisoned lock is used like any other.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes an error to standard error, in one piece. If that fails there is nobody left to tell.
fn complain(message: impl Display) {
    let _ = io::stderr().write_all(format!("error: {message}\n").as_bytes());
}
