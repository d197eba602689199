//! The little that a back end provides. Everything else is written once, on top of it.

use std::any::Any;
use std::io;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Instant;

use crate::{Ea, FaultKind, Program, Result, Signal, SignalMode, Stop};

/// Keeps something alive, or some state in force, until it is dropped.
pub(crate) type Token = Box<dyn Any + Send + Sync>;

pub(crate) trait Backend: Send + Sync {
    fn spe_count(&self) -> Result<usize>;

    /// `len` zeroed bytes, on a line boundary below 4 GiB, padded to whole lines.
    fn allocate(&self, len: usize) -> io::Result<Arc<dyn Memory>>;

    fn create_gang(&self) -> Result<Arc<dyn Any + Send + Sync>>;

    fn create_device(&self, settings: &Settings<'_>) -> Result<Arc<dyn Device>>;

    /// Waits until `ready` says so, or else until `deadline`.
    fn wait(
        &self,
        awaited: Awaited,
        deadline: Option<Instant>,
        ready: &mut dyn FnMut() -> bool,
    ) -> Result<()>;

    /// Makes every [`Self::wait`] ask again.
    fn notify(&self);
}

/// What can end a [`Backend::wait`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Awaited {
    /// Only something that [`Backend::notify`] follows.
    Stop,
    /// That, or a change to a mailbox.
    Mail,
}

/// How a context is to be made. The gang and the neighbour come from the same back end.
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

/// Main storage. Callers check ranges and alignment; a bad one panics.
pub(crate) trait Memory: Send + Sync {
    fn ea(&self) -> Ea;
    fn read(&self, offset: usize, bytes: &mut [u8]);
    fn write(&self, offset: usize, bytes: &[u8]);
    /// Atomically reads a big-endian word.
    fn load(&self, offset: usize) -> u32;
    /// Atomically replaces a big-endian word if it is `expected`, and gives what was there.
    fn compare_and_swap(&self, offset: usize, expected: u32, new: u32) -> u32;
}

/// What a program finds in registers 3 to 5.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Pointers { argp: u64, envp: u64 },
    Registers([[u8; 16]; 3]),
}

/// Which of the SPU's two outbound mailboxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outbox {
    Plain,
    Interrupt,
}

/// A register that other SPEs write by DMA.
#[derive(Clone, Copy)]
pub(crate) enum Register {
    Inbound,
    Signal(Signal),
}

/// Which way a proxy transfer goes, as the SPE sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Get,
    Put,
}

/// Answers a stop code, given the operand of a `0x21nn` call. `None` means that it has no callback.
pub(crate) type Serve<'a> = &'a dyn Fn(u16, u32) -> Option<Result<()>>;

/// The codes that the SPU follows with an operand word.
pub(crate) const CALL_CODES: RangeInclusive<u16> = 0x2100..=0x21FF;

/// What `stop code` means when it is no exit and nothing answers it.
pub(crate) fn unanswered(code: u16) -> Result<Stop, FaultKind> {
    match code {
        0 => Err(FaultKind::InvalidInstruction),
        _ if CALL_CODES.contains(&code) => Err(FaultKind::UnservedCall),
        // An isolated program's errors, a stack overflow, and a breakpoint.
        0x2200..=0x220F | 0x3FFE.. => Err(FaultKind::Other),
        _ => Ok(Stop::Signal(code)),
    }
}

/// Which thread a run is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thread {
    Caller,
    Own,
}

/// One SPE. The caller never loads, prepares or runs it during a run, and checks local-store ranges.
pub(crate) trait Device: Any + Send + Sync {
    fn id(&self) -> u32;

    fn load(&self, program: &Program) -> Result<()>;

    /// Readies a start, or with `None` a resumption, and forgets any request to stop. The token is for
    /// [`Self::run`], and is dropped once the outcome has been published.
    fn prepare(&self, start: Option<Start>, thread: Thread) -> Result<Token>;

    fn run(&self, token: &mut Token, serve: Serve<'_>) -> Result<Stop>;

    /// Makes the prepared run end soon.
    fn request_stop(&self);

    /// Says whether there was room.
    fn write_inbound(&self, word: u32) -> Result<bool>;
    fn inbound_free(&self) -> Result<usize>;
    fn read_outbound(&self, mailbox: Outbox) -> Result<Option<u32>>;
    fn signal(&self, signal: Signal, word: u32) -> Result<()>;

    /// Repeats `attempt` until it says `true`, or the SPU has had the time to react to its mail that one
    /// system call gives it on a Cell.
    fn look(&self, attempt: &mut dyn FnMut() -> bool) {
        attempt();
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]);
    fn write_ls(&self, address: u32, bytes: &[u8]);
    fn ls_ea(&self) -> Ea;
    /// Only for a context with mapped registers.
    fn register_ea(&self, register: Register) -> Result<Ea>;

    /// Moves at most 16 KiB, in aligned quadwords, through the proxy queue, and waits for that.
    fn transfer(&self, direction: Direction, ls: u32, memory: &dyn Memory, part: Range<usize>) -> Result<()>;

    /// Calls `changed` whenever the interrupt mailbox may have filled or the inbound one gained room, until
    /// the token is dropped. If `changed` says `true` it has more to do, and is called again shortly.
    /// A device is watched once.
    fn watch(self: Arc<Self>, changed: Arc<dyn Fn() -> bool + Send + Sync>) -> Result<Token>;
}
