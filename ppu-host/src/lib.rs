//! One safe API for the Cell's SPEs: write a host program once, run it on a PS3, and test it on any machine.
//!
//! ```
//! use ppu_host::{Machine, Program, Result, Simulator};
//!
//! /// The same on every back end.
//! fn double(cell: &Machine, program: &Program, number: u32) -> Result<u32> {
//!     let spe = cell.load(program)?;
//!     spe.start(())?;
//!     spe.inbound().send(number)?;
//!     let answer = spe.outbound().recv()?;
//!     spe.wait()?.success()?;
//!     Ok(answer)
//! }
//!
//! let program = Program::from_assembly(
//!     "rdch $3, $SPU_RdInMbox
//!      a    $3, $3, $3
//!      wrch $SPU_WrOutMbox, $3
//!      stop 0x2000",
//! )?;
//! let cell = Simulator::new()?;
//! assert_eq!(double(&cell, &program, 21)?, 42);
//! # Ok::<(), ppu_host::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Choose a back end | [`Machine::hardware`], and `Simulator` with the default feature `simulator` |
//! | Load and run | [`Program`], [`Machine::load`], [`Context`], [`wait_all`], [`wait_any`] |
//! | Exchange words | [`Context::inbound`], [`Context::outbound`], [`Context::signal`], [`Context::events`] |
//! | Share data | [`Buffer`], [`be`], [`plain!`], [`Atomic`], [`LocalStore`] |
//! | Join SPEs | [`Context::connect`], [`Gang`] |
//! | Serve a program's calls | [`Context::on_stop`] |

#![deny(unsafe_code)]

mod backend;
mod buffer;
mod context;
mod error;
#[allow(unsafe_code, reason = "it calls libspe2 and the kernel")]
mod hardware;
mod machine;
mod pinning;
mod plain;
mod program;
mod receipt;
#[cfg(feature = "simulator")]
pub mod session;
#[cfg(feature = "simulator")]
mod simulator;
mod threads;
mod worker;

use threads::{join, lock};

pub use buffer::{Atomic, Buffer};
pub use context::Context;
pub use context::args::Args;
pub use context::builder::ContextBuilder;
pub use context::callback::Call;
pub use context::events::Event;
pub use context::gang::Gang;
pub use context::local_store::{LocalStore, Place};
pub use context::mailbox::{Inbound, Outbound, Signal, SignalMode};
pub use context::run::Stop;
pub use context::sharing::Peer;
pub use context::wait::{wait_all, wait_any};
pub use crossbeam_channel;
pub use error::details::{Awaited, BudgetSpent, Deadlock, Finding, Findings, Location, Rule, Waiter};
pub use error::{Error, FaultKind, Result};
pub use hardware::Driver;
pub use machine::Machine;
pub use program::{Program, Symbol};
#[cfg(feature = "simulator")]
pub use simulator::{Simulator, SimulatorBuilder, Stats};
pub use spe_plain::{Ea, Plain, be};

/// For this crate's macro and for `spe-rt`; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use spe_plain::internal::CType;
    pub use {spe_plain, zerocopy};

    pub use crate::buffer::address;
    pub use crate::context::builder::resident;
    pub use crate::program::section_data;
    pub use crate::receipt::{Receipt, Receipts};
    pub use crate::threads::{join, lock};
}

/// The bytes in a local store.
pub const LOCAL_STORE_SIZE: u32 = spe_isa::LS_SIZE;
