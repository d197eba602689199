//! The traits that a back end implements. The rest of the crate is written once, on top of them.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use spe_abi::stop::StopCode;
use spe_isa::problem_state;

use crate::{Ea, FaultKind, Program, Result, Signal, SignalMode, Stop};

/// A value whose only purpose is its destructor: it keeps a resource alive, or some state in force.
pub(crate) type Guard = Box<dyn Any + Send + Sync>;

pub(crate) trait Backend: Send + Sync {
    fn spe_count(&self) -> Result<usize>;

    /// `len` zeroed bytes, on a line boundary below 4 GiB, padded to whole lines.
    fn allocate(&self, len: usize) -> io::Result<Arc<dyn Memory>>;

    fn create_gang(&self) -> Result<Arc<dyn Any + Send + Sync>>;

    fn create_device(&self, settings: &Settings<'_>) -> Result<Arc<dyn Device>>;

    /// Waits until `ready` returns `true`, or until `deadline`.
    fn wait(&self, wake_on: WakeOn, deadline: Option<Instant>, ready: &mut dyn FnMut() -> bool)
    -> Result<()>;

    /// Makes every [`Self::wait`] test its condition again.
    fn notify(&self);

    /// For finding deadlocks: the calling thread uses the machine, and so may end any wait.
    fn note_caller(&self) {}

    /// The calling thread is one of ours, which acts only while it has a guard of [`Self::begin_work`].
    fn note_service_thread(&self) {}

    /// Announces work for a service thread, which lasts until the guard is dropped.
    fn begin_work(&self) -> Guard {
        Box::new(())
    }
}

/// What can end a [`Backend::wait`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WakeOn {
    /// Only a change that is followed by [`Backend::notify`], such as the end of a run.
    Stop,
    /// Also a change to a mailbox.
    Mailbox,
}

/// The settings of a new context. The gang and the neighbour come from the same back end.
#[derive(Clone, Default)]
pub(crate) struct Settings<'a> {
    pub(crate) signal_modes: [SignalMode; 2],
    pub(crate) map_registers: bool,
    pub(crate) pinned: bool,
    pub(crate) near_memory: bool,
    /// Whether a finding of the simulator's checker ends the run at once.
    pub(crate) stops_at_findings: bool,
    pub(crate) gang: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) neighbour: Option<&'a dyn Device>,
}

impl Settings<'_> {
    pub(crate) fn has_affinity(&self) -> bool {
        self.neighbour.is_some() || self.near_memory
    }
}

/// A block of main storage. Callers check ranges and alignment; a bad one panics.
pub(crate) trait Memory: Send + Sync {
    fn ea(&self) -> Ea;
    fn read(&self, offset: usize, bytes: &mut [u8]);
    fn write(&self, offset: usize, bytes: &[u8]);
    /// Atomically reads a big-endian word.
    fn load(&self, offset: usize) -> u32;
    /// Atomically replaces a big-endian word if it is `expected`, and returns the old value.
    fn compare_and_swap(&self, offset: usize, expected: u32, new: u32) -> u32;

    /// Tells the simulator's checker of an access by the host program.
    #[track_caller]
    fn note_access(&self, _: Access, _offset: usize, _size: usize) {}

    /// Tells it that `part` is given to one SPE, or with `None` to any, and where that slice was made.
    fn note_share(&self, _spe: Option<u32>, _part: Range<usize>, _: Option<&'static Location<'static>>) {}
}

/// What the host does to memory. A write is noted before it is made, and a read afterwards.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    Read,
    Write,
}

/// What a program finds in registers 3 to 5.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Pointers { argp: u64, envp: u64 },
    Registers([[u8; 16]; 3]),
}

/// Which of the SPU's two outbound mailboxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutboundMailbox {
    Plain,
    Interrupt,
}

/// A register that other SPEs write by DMA.
#[derive(Clone, Copy)]
pub(crate) enum Register {
    Inbound,
    Signal(Signal),
}

impl Register {
    /// Its offset in the problem-state area.
    pub(crate) fn offset(self) -> u32 {
        match self {
            Register::Inbound => problem_state::IN_MBOX,
            Register::Signal(Signal::One) => problem_state::SIGNAL_1,
            Register::Signal(Signal::Two) => problem_state::SIGNAL_2,
        }
    }
}

/// Which way a proxy transfer goes, as the SPE sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Get,
    Put,
}

/// Calls the callback for a stop code, with the operand of a `0x21nn` call. Returns `None` if there is no
/// callback.
pub(crate) type StopHandler<'a> = &'a dyn Fn(u16, u32) -> Option<Result<()>>;

/// The outcome of `stop code` if it has no callback.
pub(crate) fn unhandled_stop(code: StopCode) -> Result<Stop, FaultKind> {
    match code {
        StopCode::Exit(status) => Ok(Stop::Exit(status)),
        // Zeroed local store decodes as `stop 0`.
        StopCode::Signal(0) => Err(FaultKind::InvalidInstruction),
        StopCode::Signal(code) => Ok(Stop::Signal(code)),
        StopCode::Call(_) => Err(FaultKind::UnservedCall),
        StopCode::Isolation(_)
        | StopCode::IsolationLoaded
        | StopCode::StackOverflow
        | StopCode::Breakpoint => Err(FaultKind::Other),
    }
}

/// Which thread executes a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunThread {
    Caller,
    Spawned,
}

/// One SPE. The caller never loads, prepares or runs it during a run, and checks local-store ranges.
pub(crate) trait Device: Any + Send + Sync {
    fn id(&self) -> u32;

    fn load(&self, program: &Program) -> Result<()>;

    /// Prepares a start, or with `None` a resumption, and clears any request to stop. The guard is passed to
    /// [`Self::run`], and dropped once the outcome has been published.
    fn prepare(&self, start: Option<Start>, thread: RunThread) -> Result<Guard>;

    fn run(&self, guard: &mut Guard, handle_stop: StopHandler<'_>) -> Result<Stop>;

    /// The host is about to learn that the last run has ended with `outcome`. Adds to that any mistakes that the
    /// host has made since it ended.
    fn note_stop_seen(&self, _outcome: &mut Result<Stop>) {}

    /// Precedes the cancellation of a run whose context is being dropped. The simulator lets it go on briefly, so
    /// that a host which forgets to wait for it still has it checked.
    fn linger(&self, _has_ended: &dyn Fn() -> bool) {}

    /// Makes the prepared run end soon.
    fn request_stop(&self);

    /// Writes `word` to the inbound mailbox if there is room, and returns whether there was.
    fn write_inbound(&self, word: u32) -> Result<bool>;
    fn inbound_free(&self) -> Result<usize>;
    fn read_outbound(&self, mailbox: OutboundMailbox) -> Result<Option<u32>>;
    fn signal(&self, signal: Signal, word: u32) -> Result<()>;

    /// Calls `attempt` for a non-blocking mailbox operation. On a Cell that is a system call, during which
    /// the SPU has time to react to earlier mail. The simulator repeats `attempt` until it returns `true` or
    /// the SPU has had that time.
    fn poll(&self, attempt: &mut dyn FnMut() -> bool) {
        attempt();
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]);
    fn write_ls(&self, address: u32, bytes: &[u8]);
    /// Tells the simulator's checker of an access to local store by the host program.
    #[track_caller]
    fn note_ls_access(&self, _: Access, _address: u32, _size: usize) {}
    fn ls_ea(&self) -> Ea;
    /// The address of a register. The context must have mapped registers.
    fn register_ea(&self, register: Register) -> Result<Ea>;

    /// Moves at most 16 KiB, in aligned quadwords, as the proxy queue does, and waits for that.
    fn transfer(&self, direction: Direction, ls: u32, memory: &dyn Memory, part: Range<usize>) -> Result<()>;

    /// Calls `changed` whenever the interrupt mailbox may have filled or the inbound one gained room, until
    /// the guard is dropped. If `changed` returns `true`, it is called again shortly. Call this at most once
    /// for a device.
    fn watch(self: Arc<Self>, changed: Arc<dyn Fn() -> bool + Send + Sync>) -> Result<Guard>;
}
