//! What the engine tells a front end.

use spe_isa::mfc::DmaErrorClass;
use spe_sim::{DmaCommand, Ea, FaultKind, Site};

use super::{Point, PointId, ThreadId};

/// Something that [`Debugger::wait`](super::Debugger::wait) reports.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// SPE number `spe` has begun a program. The other threads keep running.
    ThreadStarted { thread: ThreadId, spe: u32 },
    /// It has exited, or was destroyed. The other threads keep running.
    ThreadExited { thread: ThreadId, spe: u32 },
    /// Every thread has stopped, because of `thread`.
    Stopped { thread: ThreadId, reason: Reason },
    /// The whole program has ended.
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
    /// It is about to run the first instruction of the first SPE program. Breakpoints there have not been hit
    /// yet.
    Entry,
    /// It reached these breakpoints, of which the temporary ones have now been deleted. A condition that
    /// cannot be evaluated also stops it, and says why in `error`.
    Breakpoint { points: Vec<Point>, error: Option<String> },
    /// Watched bytes were accessed. Going forward, the instruction has just run; going backward, it is the
    /// next to run.
    Watchpoint(Vec<WatchHit>),
    /// The frame to which these watchpoints belonged has returned, and they have been deleted.
    WatchOutOfScope(Vec<PointId>),
    /// A step, `until` or `advance` is complete, or a `finish` of an inlined call or in reverse.
    Stepped,
    /// The function has returned. Its value is in register 3 onward.
    Finished,
    /// An [`Interrupter`](super::Interrupter) was used.
    Interrupted,
    /// It met a fault, a deadlock or a finding.
    Exception(Exception),
    /// Going backward, it has reached the oldest recorded state.
    HistoryBegins(HistoryLimit),
    /// Going forward through its history, it has reached the present. Resuming again runs the program.
    HistoryEnds,
}

/// A fault, deadlock or finding.
///
/// If it is one that ends a run, resuming passes it on to the host, as without a debugger. But if the user
/// has changed registers, memory or mailboxes meanwhile, the SPE runs on instead.
#[derive(Clone, Debug)]
pub(crate) struct Exception {
    pub(crate) kind: ExceptionKind,
    /// The explanation, which `spe run` would print after `error: `.
    pub(crate) report: String,
    /// The instruction that caused it. That is often the one before the PC, and for a delayed DMA an earlier
    /// one.
    pub(crate) site: Site,
}

/// The kinds of [`Exception`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExceptionKind {
    /// A rule of the machine was broken.
    Fault(FaultKind),
    /// It is blocked, and no thread is left that could unblock it.
    Deadlock,
    /// The checker or another tool found something.
    Finding,
    /// It ran `stopd` or `stop 0x3fff`, and the PC is just past that. Resuming always runs on.
    Trap,
    /// It ran `stop` with this code, which no host expects.
    Signal(u16),
    /// The host's budget of instructions has run out.
    BudgetSpent,
}

/// The signals by which Linux reports an SPE's exception to its host.
#[derive(Clone, Copy)]
pub(crate) enum HostSignal {
    IllegalInstruction,
    SegmentationFault,
    BusError,
    Trap,
}

impl ExceptionKind {
    pub(crate) fn host_signal(self) -> Option<HostSignal> {
        Some(match self {
            ExceptionKind::Fault(FaultKind::InvalidInstruction { .. }) => HostSignal::IllegalInstruction,
            ExceptionKind::Fault(FaultKind::Dma { error, .. } | FaultKind::ProxyDma { error, .. }) => {
                let is_storage = error.class() == DmaErrorClass::Storage;
                if is_storage { HostSignal::SegmentationFault } else { HostSignal::BusError }
            }
            ExceptionKind::Trap => HostSignal::Trap,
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
    /// Just before this, the SPU read local store while something else wrote it, so the replay cannot be
    /// exact.
    OutsideWrite,
}

/// One access to watched bytes.
#[derive(Clone, Debug)]
pub(crate) struct WatchHit {
    pub(crate) point: Point,
    pub(crate) access: Access,
    /// The watched bytes before the motion passed the access. Going backward, those are the bytes that it
    /// wrote.
    pub(crate) old: Vec<u8>,
    /// The bytes now.
    pub(crate) new: Vec<u8>,
    pub(crate) cause: Cause,
    /// Why its condition could not be evaluated.
    pub(crate) error: Option<String>,
}

/// The kind of an access to local store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// A load, or a `put`.
    Read,
    /// A store, a `get`, or a write from outside.
    Write,
}

/// Who accessed local store.
#[derive(Clone, Debug)]
pub(crate) enum Cause {
    /// This load or store.
    Instruction(Site),
    /// `command`, which was issued at `site`, moved `size` bytes between `ls` and `ea`: all of its data, or
    /// one element of its list. `spe` is given where it need not be that of the thread.
    Dma { spe: Option<u32>, command: DmaCommand, site: Site, ls: u32, ea: Ea, size: u32 },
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
            Cause::Dma { spe, command, site, ls, ea, size } => {
                let (ls, ea) = (format!("local store {ls:#x}"), format!("{:#x}", ea.0));
                let gets = command.opcode.direction() == Some(spe_sim::Direction::Get);
                let (from, to) = if gets { (ea, ls) } else { (ls, ea) };
                write!(f, "{} of {size} bytes from {from} to {to}", command.opcode)?;
                if !command.opcode.is_immediate() {
                    write!(f, " (tag {})", command.tag)?;
                }
                let by = spe.map(|spe| format!(" by SPE {spe}")).unwrap_or_default();
                write!(f, ", issued{by} at {site}")
            }
            Cause::LibraryCall => f.write_str("a library call"),
            Cause::Outside => f.write_str("the host or another SPE"),
        }
    }
}
