//! A bit-exact simulator of the Cell Broadband Engine's Synergistic Processor Element.
//!
//! This crate drives SPEs one call at a time. Host programs are easier to write with `ppu-host`, which also
//! runs on a Cell.
//!
//! ```
//! use spe_sim::{Image, Options, Stop, System};
//!
//! let image = Image::from_assembly(
//!     "rdch $3, $SPU_RdInMbox
//!      a    $3, $3, $3
//!      wrch $SPU_WrOutMbox, $3
//!      stop 0x2000",
//! )?;
//! let mut spe = System::new(Options::default()).create_spe()?;
//! spe.load(&image)?;
//! assert!(spe.handle().write_inbound(21));
//! assert!(matches!(spe.run(), Stop::Exit(0)));
//! assert_eq!(spe.handle().read_outbound(), Some(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "some items serve the JIT alone"))]

mod assist;
mod breakpoints;
mod channel;
mod engine;
mod image;
mod interest;
mod interp;
#[cfg(target_arch = "x86_64")]
mod jit;
mod local_store;
mod machine;
mod memory;
mod mfc;
mod observer;
mod privacy;
mod spu;
mod stop;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use assist::{FileAccess, StandardHost, StandardStreams};
pub use engine::Engine;
pub use image::site::{Site, SourceLine};
pub use image::{Convention, Image, ImageError, Symbol};
use internal::*;
pub use machine::handle::{Signal, SignalMode, SpeHandle};
pub use machine::load::{LoadError, Start};
pub use machine::spe::{Spe, Stats};
pub use machine::system::{Completion, Host, Options, System};
pub use memory::{Buffer, Ea, OutOfBounds};
pub use observer::View;
pub use stop::Stop;
pub use stop::deadlock::Deadlock;
pub use stop::fault::Fault;
pub use stop::report::Report;

/// For the sibling crates alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::assist::{Caller, EaMemory, Printed, format_value, services, with_terminal_input};
    pub use crate::image::site::{is_compilers_header, resident_overlay};
    pub use crate::image::{FileKind, Relocation, Section, Segment, SymbolKind, ToeEntry, relocations};
    /// The index of source lines, which the debugger builds on.
    pub mod lines {
        pub use crate::image::lines::*;
    }
    /// The channels' numbers.
    pub mod channel {
        pub use crate::channel::*;
    }
    pub use crate::image::extent::file_extent;
    pub use crate::image::names::with_utf8_names;
    pub use crate::interest::Interest;
    pub use crate::machine::calls::{serve_stopped_call, set_services};
    pub use crate::machine::channels::ChannelState;
    pub use crate::machine::events::{CYCLES_PER_TICK, NAMES as EVENT_NAMES, TIME_BASE};
    pub use crate::machine::gameos;
    pub use crate::machine::handle::{Activity, Change};
    pub use crate::machine::load::Links;
    pub use crate::machine::problem_state::fail_proxy_command;
    pub use crate::machine::replay::{Script, prepare_replay, replay};
    pub use crate::machine::spe::set_breakpoints;
    pub use crate::machine::supervisor::{
        Processor, Supervisor, call_attention, flush_output, refresh_mail, report_outside_writes,
        share_a_system, supervise, system_of,
    };
    pub use crate::memory::map::Area;
    pub use crate::memory::{AddressSpace, Block, GuardedCopy, Inaccessible, LINE_SIZE, Line};
    pub use crate::mfc::command::{Direction, DmaCommand, DmaError, DmaErrorClass, DmaOrder, Opcode};
    pub use crate::mfc::{QUEUE_DEPTH, TagRequest};
    pub use crate::observer::{Event, Observer};
    pub use crate::stop::deadlock::{Awaited, Waiter};
    pub use crate::stop::fault::{FaultKind, ListElement};
}

/// No state here is left invalid by a panic, so a poisoned lock is used like any other.
#[inline]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
