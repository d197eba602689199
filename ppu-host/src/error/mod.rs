//! The crate's errors.

pub(crate) mod details;

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use self::details::{BudgetSpent, Deadlock, Findings};
use crate::Stop;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message gives the cause, and usually a fix.
///
/// `Debug` prints the same text as `Display`, so `?` and `unwrap` in a test give a readable message.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Error {
    /// The hardware back end cannot be used. The text names the missing piece and how to get it.
    #[error("{0}")]
    Unavailable(String),
    /// A program cannot be read or loaded because of `cause`. It came from `path`, if from a file.
    #[error("cannot use {}: {cause}", path.as_ref().map_or("the SPU program".into(), |path| path.to_string_lossy()))]
    #[non_exhaustive]
    Program { path: Option<PathBuf>, cause: String },
    /// The program has no symbol of this name.
    #[error(
        "the SPU program has no symbol `{0}`\n  \
         help: make the variable global, or `volatile`, so that the compiler keeps it, and do not strip the program"
    )]
    NoSymbol(String),
    /// The range `start..end` does not fit in the `len` elements or bytes that `within` names.
    #[error("the range {start}..{end} does not fit in the {len} {within}")]
    #[non_exhaustive]
    OutOfBounds { start: usize, end: usize, len: usize, within: String },
    /// An argument or an option breaks the rule that the text gives.
    #[error("{0}")]
    Invalid(String),
    /// The context with this number has no program.
    #[error("SPE {0} has no program\n  help: call `load` first")]
    NoProgram(u32),
    /// The context with this number has not run since its program was loaded.
    #[error("SPE {0} has not been started\n  help: call `start` or `run` first")]
    NotStarted(u32),
    /// The context with this number is running.
    #[error("SPE {0} is running\n  help: call `wait` first, after `cancel` if it will not stop by itself")]
    Running(u32),
    /// A run ended in this way, when the host needed it to continue or to succeed.
    #[error("the SPU program {0}")]
    Stopped(Stop),
    /// A wait reached its time-out. The text says what it was for.
    #[error("timed out waiting for {0}")]
    TimedOut(String),
    /// The program of context `spe` did something of this `kind`. On the simulator, `report` has its source line.
    #[error("{report}")]
    #[non_exhaustive]
    Fault { spe: u32, kind: FaultKind, report: String },
    /// The callback for the stop code `code` failed with `cause`, or panicked.
    #[error("the callback for stop code {code:#x} failed: {cause}")]
    #[non_exhaustive]
    Callback { code: u16, cause: Arc<dyn std::error::Error + Send + Sync> },
    /// Simulator only: every running SPE and every host thread is blocked.
    #[error("{0}")]
    Deadlock(Deadlock),
    /// Simulator only: a run has used up its instruction budget.
    #[error("{0}")]
    BudgetSpent(BudgetSpent),
    /// Simulator only: the checker found a mistake in the run, or another tool ended it.
    #[error("{0}")]
    Finding(Findings),
    /// The operating system or libspe2 refused `action` with `cause`.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    System { action: &'static str, cause: Arc<io::Error> },
}

/// The kinds of [`Error::Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// It ran a word that is no instruction, or ran into zeroed local store.
    InvalidInstruction,
    /// The condition of a halt instruction held, as after a division by zero.
    Halt,
    /// A transfer had a bad size or alignment.
    DmaAlignment,
    /// A transfer named an address that it cannot reach.
    DmaAddress,
    /// An MFC command was malformed.
    DmaCommand,
    /// It made a call, `stop 0x21nn`, that nothing serves.
    UnservedCall,
    /// Simulator only: it called `abort`, as a failed `assert` does. On a Cell that is an exit with status 6.
    Abort,
    /// Anything else, such as a breakpoint or a stack overflow.
    Other,
}

impl Error {
    pub(crate) fn system(action: &'static str) -> impl Fn(io::Error) -> Error {
        move |cause| Error::System { action, cause: Arc::new(cause) }
    }

    pub(crate) fn program(cause: impl ToString) -> Error {
        Error::Program { path: None, cause: cause.to_string() }
    }

    /// If this is a deadlock, adds that the calling thread was waiting for `what`.
    pub(crate) fn awaiting(mut self, what: &str) -> Error {
        if let Error::Deadlock(deadlock) = &mut self {
            let title_end = deadlock.report.find('\n').unwrap_or(deadlock.report.len());
            deadlock.report.insert_str(title_end, &format!("\n  note: this thread waits for {what}"));
        }
        self
    }

    /// Fails unless `count` items from `start` onward lie within `len`.
    pub(crate) fn check_range(
        start: usize,
        count: usize,
        len: usize,
        within: impl fmt::Display,
    ) -> Result<()> {
        match start.checked_add(count) {
            Some(end) if end <= len => Ok(()),
            _ => Err(Error::OutOfBounds {
                start,
                end: start.saturating_add(count),
                len,
                within: within.to_string(),
            }),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
