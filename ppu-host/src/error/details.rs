//! The facts of the errors that only the simulator reports.
//!
//! These types exist without the `simulator` feature too, so code that matches on them builds for a Cell.

use std::fmt;

use super::Error;
use crate::Signal;
use crate::receipt::Receipt;

/// An instruction of an SPU program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The [number](crate::Context::id) of the context that executed it.
    pub spe: u32,
    /// Its local-store address.
    pub address: u32,
    /// The function that holds it, if the program has symbols.
    pub function: Option<String>,
    /// Its source file, if the program has debug data.
    pub file: Option<String>,
    /// Its line in that file.
    pub line: Option<u32>,
}

/// The facts of an [`Error::Deadlock`]. It displays as the full report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deadlock {
    /// Every running SPE, in order of their numbers. It is empty if the host waits while none is running.
    pub waiters: Vec<Waiter>,
    pub(crate) report: String,
}

/// One blocked SPE of a [`Deadlock`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waiter {
    /// Which SPE it is, and where it waits.
    pub location: Location,
    /// What it waits for.
    pub awaited: Awaited,
    /// Whether it spins on the channel's count, rather than blocking on the channel.
    pub is_polling: bool,
}

/// What a [`Waiter`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Awaited {
    /// A word in its inbound mailbox.
    InboundWord,
    /// The host to read its outbound mailbox.
    OutboundRoom,
    /// The host to read its interrupt mailbox.
    InterruptRoom,
    /// A write to this signal-notification register.
    Signal(Signal),
    /// One of the events in this event mask, which may be empty.
    Event(u32),
    /// A tag status that it has not requested.
    UnrequestedTagStatus,
    /// Any tag of an empty tag mask.
    EmptyTagMask,
    /// DMA that cannot finish while the lists in this tag mask are stalled.
    StalledList(u32),
    /// The channel with this number, if no other case covers it.
    Channel(u8),
    /// Anything else. The report describes it.
    Other,
}

/// The facts of an [`Error::BudgetSpent`]. It displays as the full report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BudgetSpent {
    /// Which SPE it is, and the instruction at which it would resume.
    pub location: Location,
    /// The budget: how many instructions the run executed.
    pub instructions: u64,
    pub(crate) report: String,
}

/// The facts of an [`Error::Finding`]. It displays as the full report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Findings {
    /// The [number](crate::Context::id) of the context whose run it was.
    pub spe: u32,
    /// The checker's findings, in order. It is empty if another tool, such as the debugger, ended the run.
    pub findings: Vec<Finding>,
    /// The error with which the run then ended, if it did not end normally.
    pub later_error: Option<Box<Error>>,
    /// The seed that reproduces the run, if it had one.
    pub seed: Option<u64>,
    pub(crate) receipt: Option<Receipt>,
    pub(crate) report: String,
}

/// One mistake that the checker found. It displays as its own part of the report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that was broken.
    pub rule: Rule,
    /// The instruction that broke it.
    pub location: Location,
    /// The earlier instruction that it conflicts with, such as the one that issued an unfinished transfer.
    pub conflict: Option<Location>,
    /// The line of the host program that made the access of a [`Rule::HostRace`], or the slice of a
    /// [`Rule::SliceOverrun`].
    pub host: Option<&'static std::panic::Location<'static>>,
    pub(crate) report: String,
}

/// The checker's rules. Each is named after its `kind` in the checker's JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// A load reads what an unfinished get writes.
    LoadRace,
    /// A store writes what an unfinished get or put uses.
    StoreRace,
    /// An instruction is fetched from what an unfinished get writes.
    FetchRace,
    /// Two unordered transfers of one SPE overlap in local store, and one writes there.
    LocalStoreRace,
    /// Two unordered transfers of one SPE overlap in main storage, and one writes there.
    MainStorageRace,
    /// Unordered transfers of two SPEs overlap in main storage, and one is a put.
    SpeRace,
    /// A DMA list changes while the MFC may be reading it.
    ListRace,
    /// The program exits without having waited for a put.
    PutAtExit,
    /// The stack is about to overwrite the heap, data or code.
    StackOverflow,
    /// An instruction runs that a store has changed since the last `sync`.
    MissingSync,
    /// A put reads local store that nothing has written.
    UninitialisedPut,
    /// A value that nothing wrote reaches a put, a branch or an address. Only `check_values` finds it.
    UninitialisedValue,
    /// A channel is reserved, or is used in the wrong way.
    ChannelMisuse,
    /// The host reads or writes a buffer or local store, and nothing orders that with a transfer of the same bytes.
    HostRace,
    /// An SPE updates a value with a plain get and put, and another SPE's put may land between them.
    LostUpdate,
    /// A `putllc` fails, and the program goes on as if it had not.
    IgnoredPutllc,
    /// A put runs past the end of the slice that its SPE was given.
    SliceOverrun,
    /// A transfer begins in a variable of the SPU program, and runs past its end.
    VariableOverrun,
}

macro_rules! display_report {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.report)
            }
        }
    )*};
}

display_report!(Deadlock, BudgetSpent, Finding);

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.receipt.iter().for_each(Receipt::acknowledge);
        f.write_str(&self.report)
    }
}
