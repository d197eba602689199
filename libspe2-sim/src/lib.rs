//! libspe2 and spufs over the simulator, for C programs on x86-64 Linux and for PowerPC ones under QEMU.
//!
//! The crate builds `libspe2.so`, whose interface is `libspe2.h`; it has none for Rust.
//!
//! Each module uses only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `native`, `bridge` | The front ends: inside an x86-64 program, and in `spe exec` beside a PowerPC one |
//! | `rpc` | Passes a call from a thread of the program to a server thread |
//! | `library`, `spufs` | The interfaces: what each function of libspe2 does, and each file of spufs |
//! | `kernel` | The rules that they share: contexts, scheduling, runs and faults |
//! | `call` | A call in progress |
//! | `signals` | The signal handler that is chained in front of the program's |
//! | `host` | The program's memory, threads and C library |
//! | `event_count`, `futex`, `threads` | Waiting, and starting threads |

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

#[doc(hidden)]
mod bridge;
mod call;
mod event_count;
mod futex;
mod host;
mod kernel;
mod library;
mod native;
mod rpc;
mod signals;
mod spufs;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use spe_sim::internal::threads;

/// For the `spe` command alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::bridge::libraries::{POWERPC_LIBRARY, POWERPC64_LIBRARY};
    pub use crate::bridge::qemu::qemu;
    pub use crate::bridge::{Exec, ExecError};

    /// The folder from which this crate was built. Cargo keeps it after installing from a package or from git.
    pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
}

/// A result whose error is an `errno`, unless another type is given.
type Result<T, E = rustix::io::Errno> = std::result::Result<T, E>;

/// No state here is left invalid by a panic, so a poisoned lock is used like any other.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prints an error to standard error with a single write. A failure to print is ignored.
fn print_error(message: impl Display) {
    let _ = io::stderr().write_all(format!("error: {message}\n").as_bytes());
}

/// The same for a warning.
fn print_warning(message: impl Display) {
    let _ = io::stderr().write_all(format!("warning: {message}\n").as_bytes());
}
