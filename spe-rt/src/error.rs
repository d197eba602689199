//! What can go wrong.

use std::sync::Arc;
use std::{fmt, io};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with its cause and usually a hint at how to fix it.
///
/// `Debug` prints the same text as `Display`, so `?` and `unwrap` in a test give a readable message.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Error {
    /// The machine refused something, such as a context or a buffer.
    #[error(transparent)]
    Host(#[from] ppu_host::Error),
    /// The operating system refused a device one of its threads.
    #[error("cannot start a thread: {0}")]
    Thread(Arc<io::Error>),
    /// The program was not built for this runtime, or is damaged. The text says how.
    #[error("cannot use the SPU program: {0}")]
    Program(String),
    /// The program has no kernel called `name`. It has those that are `known`.
    #[error("the program has no kernel `{name}`\n  note: {}", nearest(name, known))]
    #[non_exhaustive]
    UnknownKernel { name: String, known: Vec<String> },
    /// The kernel or loop with this `signature` takes `expected` arguments, and was `given` another number.
    #[error("`{signature}` takes {expected} argument{}, but was given {given}", plural(*expected))]
    #[non_exhaustive]
    ArgumentCount { signature: String, expected: usize, given: usize },
    /// The argument at `index`, from 0, does not suit the kernel or loop with this `signature`.
    #[error("argument {index} of `{signature}` {problem}")]
    #[non_exhaustive]
    Argument { signature: String, index: usize, problem: String },
    /// The kernel or loop `name` needs more bytes of local store than are `available`, for these `reasons`.
    #[error("`{name}` needs {needed} bytes of local store, but there are {available}\n{reasons}")]
    #[non_exhaustive]
    LocalStore { name: String, needed: u64, available: u64, reasons: String },
    /// A range, a length or an option breaks the rule that the text gives.
    #[error("{0}")]
    Invalid(String),
    /// The kernel or offloaded function `name` went wrong, or the simulator's checker found a mistake in it.
    /// On the simulator, `report` has its source line.
    #[error("`{name}` failed: {report}")]
    #[non_exhaustive]
    Fault { name: String, report: String },
    /// The command did not run, since it waited, perhaps through others, for the `event` that failed with `cause`.
    #[error("the command depends on `{event}`, which failed\n{cause}")]
    #[non_exhaustive]
    Dependency { event: String, cause: Box<Error> },
    /// What was given to [`UserEvent::fail`](crate::UserEvent::fail).
    #[error("{0}")]
    User(Arc<dyn std::error::Error + Send + Sync>),
    /// The command's device, or the user event, was dropped first.
    #[error(
        "the event can never complete, since its device or `UserEvent` was dropped\n  \
         help: keep the device or one of its queues, and `complete` every user event"
    )]
    Abandoned,
    /// A wait for the event or offloaded function of this name reached its time-out. The work goes on.
    #[error("timed out waiting for `{0}`")]
    TimedOut(String),
}

impl Error {
    /// The error for an image in format `found`, when this release reads `known`. `rebuild_with` names the
    /// tool or header to use.
    pub(crate) fn format(found: u32, known: u32, rebuild_with: &str) -> Error {
        Error::Program(format!(
            "it is in format {found}, and this release of `spe-rt` reads formats up to {known}\n  \
             help: build it again with {rebuild_with}"
        ))
    }

    pub(crate) fn fault(name: &str, report: impl ToString) -> Error {
        let report = report.to_string();
        Error::Fault { name: name.into(), report: report.strip_prefix("error: ").unwrap_or(&report).into() }
    }
}

pub(crate) fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// Lists the few `known` names that share the longest prefix with `wanted`.
fn nearest(wanted: &str, known: &[String]) -> String {
    const SHOWN: usize = 8;
    let common_prefix = |name: &str| name.chars().zip(wanted.chars()).take_while(|(a, b)| a == b).count();
    let mut names: Vec<_> = known.iter().collect();
    names.sort_by_key(|name| std::cmp::Reverse(common_prefix(name)));
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    match known.len() {
        0 => "it has none".into(),
        count if count <= SHOWN => format!("it has {}", shown.join(", ")),
        count => format!("it has {count}, among them {}", shown.join(", ")),
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
