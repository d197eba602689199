//! The debugger of simulated SPEs: one engine, behind a console, GDB's remote protocol and an editor's.
//!
//! It is reached through `spe debug`, `spe gdbserver` and `spe dap`, and in a host program through the
//! variable `SPE_SIM`. This crate has no stable interface of its own.
//!
//! | Module | Job |
//! |---|---|
//! | `attach` | Starts a front end inside a host program |
//! | `console`, `gdb`, `dap` | The front ends |
//! | `post_mortem` | Backtraces for the reports of SPEs that no debugger holds |
//! | `core_file` | Saves such SPEs when one fails, for a debugger to open later |
//! | `engine` | Threads, breakpoints, stepping and reverse execution |
//! | `expr` | C expressions and their values |
//! | `dwarf` | Lines, frames, types and variable locations |

mod attach;
mod connection;
mod console;
mod core_file;
mod dap;
mod dwarf;
mod engine;
mod expr;
mod gdb;
mod post_mortem;

use spe_tools::internal::{lock, say};

/// For the sibling crates alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::attach::{CONSOLE_SIGNALS, FrontEnd, announce_exit, attach, set_host_killer};
    pub use crate::connection::Listener;
    pub use crate::console::{Console, Error as ConsoleError, Interaction, Step};
    pub use crate::core_file::{CoreError, CoreSaver, is_core_file};
    pub use crate::dap::{DapLaunch, DapServer};
    pub use crate::engine::{Debugger, Ending, Launcher, Link};
    pub use crate::gdb::GdbServer;
    pub use crate::post_mortem::{abort_report, stop_report};
}
