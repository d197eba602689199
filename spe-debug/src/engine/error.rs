//! Why the debugger cannot do what it was asked.

use super::{Ending, PointId, ThreadId};
use crate::dwarf::PlaceError;

/// Why the debugger cannot do what it was asked. Where GDB has the same refusal, the words are GDB's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("The program is not being run.")]
    NotStarted,
    #[error("The program is running; interrupt it first.")]
    Running,
    #[error("Unknown thread {0}.")]
    NoThread(ThreadId),
    #[error("No breakpoint number {0}.")]
    NoPoint(PointId),
    #[error("{}", .0.message.as_deref().unwrap_or("The program ended before any SPE had started."))]
    Launch(Ending),
    #[error("The host program starts these SPEs, so it has to be run again itself.")]
    Hosted,
    #[error(transparent)]
    Place(#[from] PlaceError),
    #[error("Address {0:#x} is not that of an instruction in local store.")]
    BadAddress(u32),
    #[error("A watchpoint must cover at least one byte, and no more than local store has.")]
    BadRange,
    #[error("{0}")]
    Expression(String),
    #[error("Cannot find bounds of current function")]
    NoFunctionHere,
    #[error("\"finish\" not meaningful in the outermost frame.")]
    OutermostFrame,
    #[error("No frame at level {0}.")]
    NoFrame(usize),
    #[error("Thread {0} is shown in the past, where only registers and local store can be read.")]
    InThePast(ThreadId),
    #[error("Nothing is being recorded, so there is no history to go back through.")]
    NotRecording,
    #[error("This motion cannot go backward.")]
    NotReversible,
    #[error("Cannot access main storage at address {0:#x}")]
    MainStorage(u64),
    #[error("{0}")]
    Call(String),
    #[error("This is a core file, so the program can be examined but not run or changed.")]
    CoreFile,
    #[error("{0}")]
    System(String),
}
