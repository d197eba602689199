//! A bit-exact simulator of the Cell Broadband Engine's Synergistic Processor Element.
//!
//! This crate drives SPEs one call at a time. Host programs are easier to write with `ppu-host`, which also
//! runs on a Cell. To write a tool of your own, see [`Observer`].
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

// The layers, from the top. Each uses only those after it.
mod system;

mod spe;

mod mfc;

mod cpu;

mod observe;

mod memory;

mod random;
mod sync;
mod threads;

pub use cpu::engine::Engine;
pub use memory::{Buffer, OutOfBounds};
pub use mfc::Completion;
pub use observe::Observer;
pub use observe::deadlock::Deadlock;
pub use observe::event::Event;
pub use observe::fault::{Fault, FaultKind, ListElement};
pub use observe::report::Report;
pub use observe::stop::Stop;
pub use observe::view::View;
pub use spe::handle::SpeHandle;
pub use spe::mailbox::{Signal, SignalMode};
pub use spe::options::Options;
pub use spe::{Spe, Stats};
pub use spe_abi::calls::{FileAccess, StandardHost, StandardStreams};
pub use spe_abi::image::{Convention, Image, ImageError, Site, SourceLine, Symbol};
pub use spe_abi::load::{LoadError, Start};
pub use spe_isa::mfc::{Direction, DmaCommand, DmaError, Opcode, Tag};
pub use spe_isa::{Ea, LsAddr};
pub use system::{Host, System};

/// For the sibling crates alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::memory::map::Area;
    pub use crate::memory::{AddressSpace, Block, GuardedCopy, Inaccessible, LINE_SIZE, Line};
    pub use crate::observe::deadlock::{Awaited, Waiter};
    pub use crate::observe::probes::{AccessKind, CallStack, ProbeSet, Probes, WriteHistory, accessed_quad};
    pub use crate::observe::trace::{BlockTrace, TraceEntry};
    pub use crate::spe::channel_state::ChannelState;
    pub use crate::spe::gameos;
    pub use crate::spe::replay::Recording;
    pub use crate::spe::shared::{Activity, Change};
    pub use crate::spe::supervisor::{Processor, Supervisor};
    pub use crate::sync::poll_between_yields;
    pub use crate::system::Bystander;
    pub use crate::system::scheduler::host_turns::Pause;
    pub use crate::system::start_barrier::StartBarrier;
    pub use crate::system::time_limit::{TimeLimit, stop_spes};
    pub mod threads {
        pub use crate::threads::{IDLE_TIMEOUT, spawn};
    }
}
