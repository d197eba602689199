//! What the engine tells a front end.

use spe_isa::mfc::DmaErrorClass;
use spe_sim::{DmaCommand, Ea, FaultKind, Site};

use super::{Point, PointId, ThreadId};

/// Something that [`Debugger::wait`](super::Debugger::wait) reports.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// SPE number `spe` has begun a program. The program keeps running.
    ThreadStarted { thread: ThreadId, spe: u32 },
    /// It has exited, or was destroyed. The program keeps running.
    ThreadExited { thread: ThreadId, spe: u32 },
    /// Every thread has stopped, because of `thread`.
    Stopped { thread: ThreadId, reason: Reason },
    /// The whole program is gone.
    Exited(Ending),
}

/// How a program ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// The status with which `spe run`, or the host process, would exit.
    pub status: u8,
    /// What `spe run` would print after `error: `.
    pub message: Option<String>,
}

/// Why a thread stopped.
#[derive(Clone, Debug)]
pub(crate) enum Reason {
    /// It is about to run the first instruction of the first SPE program. Breakpoints there are yet to be hit.
    Entry,
    /// It reached these breakpoints, of which the temporary ones have now been deleted. A condition that
    /// cannot be evaluated also stops it, and says why in `error`.
    Breakpoint { points: Vec<Point>, error: Option<String> },
    /// Watched bytes were used. Going forward the instruction has run; going backward it is the next.
    Watchpoint(Vec<WatchHit>),
    /// The frame to which these watchpoints belonged has returned, and they have been deleted.
    WatchOutOfScope(Vec<PointId>),
    /// A step, `until` or `advance` is complete, or a `finish` of an inlined call or in reverse.
    Stepped,
    /// The function has returned. Its value is in register 3 onward.
    Finished,
    /// An [`Interrupter`](super::Interrupter) was used.
    Interrupted,
    /// Something went wrong.
    Trouble(Trouble),
    /// Going backward, it has come to the oldest state that is known.
    HistoryBegins(HistoryLimit),
    /// Going forward through its history, it has come to the present. Resuming again runs the program.
    HistoryEnds,
}

/// A fault, deadlock or finding.
///
/// Resuming passes one that ends the run on to the host, as without a debugger. If registers, memory or
/// mail were changed meanwhile, the SPE carries on instead.
#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    /// What sort.
    pub(crate) kind: TroubleKind,
    /// The explanation, which `spe run` would print after `error: `.
    pub(crate) report: String,
    /// The instruction to blame. It is often the one before the PC, and for late DMA an earlier one.
    pub(crate) site: Site,
}

/// The sorts of [`Trouble`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TroubleKind {
    /// A rule of the machine was broken.
    Fault(FaultKind),
    /// Nobody is left to end its wait.
    Deadlock,
    /// The checker or another tool found something.
    Finding,
    /// It ran `stopd` or `stop 0x3fff`, and the PC is just past that. Resuming always carries on.
    Trap,
    /// It ran `stop` with this code, which no host expects.
    Signal(u16),
    /// The host's budget of instructions has run out.
    BudgetSpent,
}

/// The signals with which Linux tells a host of trouble.
#[derive(Clone, Copy)]
pub(crate) enum HostSignal {
    IllegalInstruction,
    SegmentationFault,
    BusError,
    Trap,
}

impl TroubleKind {
    pub(crate) fn host_signal(self) -> Option<HostSignal> {
        Some(match self {
            TroubleKind::Fault(FaultKind::InvalidInstruction { .. }) => HostSignal::IllegalInstruction,
            TroubleKind::Fault(FaultKind::Dma { error, .. } | FaultKind::ProxyDma { error, .. }) => {
                let is_storage = error.class() == DmaErrorClass::Storage;
                if is_storage { HostSignal::SegmentationFault } else { HostSignal::BusError }
            }
            TroubleKind::Trap => HostSignal::Trap,
            _ => return None,
        })
    }
}

/// Why history goes no further back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HistoryLimit {
    /// The program, or the recording, began here.
    Start,
    /// Older history was dropped to keep within the memory allowed for it.
    Memory,
    /// Just before this, the SPU read local store while something outside wrote it, so what it saw is unknown.
    OutsideWrite,
}

/// One use of watched bytes.
#[derive(Clone, Debug)]
pub(crate) struct WatchHit {
    /// The watchpoint.
    pub(crate) point: Point,
    /// What was done.
    pub(crate) access: Access,
    /// The bytes before this motion passed the access: going backward, those that it wrote.
    pub(crate) old: Vec<u8>,
    /// The bytes now.
    pub(crate) new: Vec<u8>,
    /// Who did it.
    pub(crate) cause: Cause,
    /// Why its condition could not be evaluated.
    pub(crate) error: Option<String>,
}

/// What is done to local store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// A load, or a `put`.
    Read,
    /// A store, a `get`, or a write from outside.
    Write,
}

/// Who used local store.
#[derive(Clone, Debug)]
pub(crate) enum Cause {
    /// This load or store.
    Instruction(Site),
    /// `command`, which was issued at `site`, moved `size` bytes between `ls` and `ea`: all of its data, or
    /// one element of its list.
    Dma { command: DmaCommand, site: Site, ls: u32, ea: Ea, size: u32 },
    /// The host, serving a library call.
    LibraryCall,
    /// The host, a proxy command or another SPE's DMA.
    Outside,
}

/// For a transfer: `get of 16 bytes from 0x10000000 to local store 0x1000 (tag 3), issued at a.c:7 in f`.
impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Cause::Instruction(site) => write!(f, "the instruction at {site}"),
            Cause::Dma { command, site, ls, ea, size } => {
                let (ls, ea) = (format!("local store {ls:#x}"), format!("{:#x}", ea.0));
                let gets = command.opcode.direction() == Some(spe_sim::Direction::Get);
                let (from, to) = if gets { (ea, ls) } else { (ls, ea) };
                write!(f, "{} of {size} bytes from {from} to {to}", command.opcode)?;
                if !command.opcode.is_immediate() {
                    write!(f, " (tag {})", command.tag)?;
                }
                write!(f, ", issued at {site}")
            }
            Cause::LibraryCall => f.write_str("a library call"),
            Cause::Outside => f.write_str("the host or another SPE"),
        }
    }
}
