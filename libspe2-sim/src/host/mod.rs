//! The host program, which calls libspe2: its memory, its data layout, its threads and its C library.
//!
//! `services` uses these to carry out an SPU program's library calls and system calls.

mod abi;
mod c_library;
pub(crate) mod cpu_info;
mod exit;
pub(crate) mod memory;
mod process;
pub(crate) mod services;
mod thread;

pub(crate) use self::abi::Abi;
pub(crate) use self::c_library::{Arg, Libc};
pub(crate) use self::exit::Exit;
use self::process::PATH_MAX;
pub(crate) use self::process::{Helpers, Process};
pub(crate) use self::thread::{Returned, Scratch, Thread, Waker, set_served_thread};
