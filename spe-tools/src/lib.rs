//! Tools that watch simulated SPEs, and the options that choose them.
//!
//! Every front end makes its system with the options of a [`Session`], attaches the session to each SPE, and
//! finishes it:
//!
//! ```
//! use spe_sim::{Image, Stop, System};
//! use spe_tools::Session;
//!
//! let session = Session::new(&"--engine interp".parse()?)?;
//! let mut spe = System::new(session.options()).create_spe()?;
//! session.attach(&mut spe);
//! spe.load(&Image::from_assembly("stop 0x2000")?)?;
//! assert!(matches!(spe.run(), Stop::Exit(0)));
//! session.finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod args;
mod at_exit;
mod check;
mod debug;
mod dwarf;
mod error;
mod expr;
mod output_file;
mod outputs;
mod profile;
mod progress;
mod session;
mod source_text;
mod termination;
mod timing;
mod trace;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use args::SimulatorArgs;
pub use error::Error;
use profile::report::Format;
pub use session::Session;
pub use timing::CycleCounter;

/// For the sibling crates alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::args::ChipArgs;
    pub use crate::check::{Delivery, deliver_findings, note_start, take_findings};
    pub use crate::debug::attach::{CONSOLE_SIGNALS, announce_exit, set_host_killer};
    pub use crate::debug::connection::{Listener, socket_address};
    pub use crate::debug::console::{Console, Error as ConsoleError, Outcome, SignalGuard, Step};
    pub use crate::debug::dap::{DapLaunch, DapServer};
    pub use crate::debug::gdb::GdbServer;
    pub use crate::debug::{Debugger, Ending, Launcher, Link};
    pub use crate::output_file::OutputFile;
    pub use crate::profile::report::Format;
    pub use crate::termination::{INTERRUPTS, Termination, TerminationGuard};
}

/// No state here is left invalid by a panic, so a poisoned lock is used like any other.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to standard error, in one piece. If that fails there is nobody left to tell.
fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
