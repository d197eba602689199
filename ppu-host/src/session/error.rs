//! Why a session could not start or finish.

use std::io;
use std::path::PathBuf;

use spe_tools::internal::WriteError;

/// Why a [`Session`](super::Session) could not start or finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Options given as text are not valid.
    #[error("{0}")]
    Options(String),
    /// The variable `SPE_SIM` does not hold valid options.
    #[error("in the variable SPE_SIM: {0}\n  help: it takes the simulator options of `spe run --help`")]
    Variable(String),
    /// A report cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A debugger cannot be attached.
    #[error("cannot attach the debugger: {0}")]
    Debugger(io::Error),
    /// The checker has printed findings.
    #[error("{}", summary(*problems, *occurrences, *seed))]
    #[non_exhaustive]
    Findings {
        /// How many.
        problems: usize,
        /// How often they happened in all.
        occurrences: u64,
        /// The seed that replays them.
        seed: Option<u64>,
    },
}

#[doc(hidden)]
impl From<WriteError> for Error {
    fn from(WriteError { path, cause }: WriteError) -> Error {
        Error::Write { path, cause }
    }
}

fn summary(problems: usize, occurrences: u64, seed: Option<u64>) -> String {
    let mut text = format!("the checker found {problems} problem{}", if problems == 1 { "" } else { "s" });
    if occurrences > problems as u64 {
        text += &format!(", {occurrences} times in all");
    }
    text + &seed.map(|seed| format!("\n  note: --seed {seed} replays this run")).unwrap_or_default()
}

impl Error {
    pub(super) const FINDINGS_STATUS: u8 = 125;

    /// The status with which a process that cannot go on should exit.
    #[doc(hidden)]
    pub fn exit_status(&self) -> u8 {
        match self {
            Error::Options(_) | Error::Variable(_) => 2,
            Error::Findings { .. } => Error::FINDINGS_STATUS,
            Error::Write { .. } | Error::Debugger(_) => 126,
        }
    }
}
