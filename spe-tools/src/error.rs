//! Why a session could not start or finish.

use std::io;
use std::path::PathBuf;

/// Why a [`Session`](crate::Session) could not start or finish.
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
}

impl Error {
    /// The status with which a process that cannot go on should exit.
    pub fn exit_status(&self) -> u8 {
        match self {
            Error::Options(_) | Error::Variable(_) => 2,
            Error::Write { .. } => 126,
        }
    }
}
