//! Why `spe exec` could not run a program.

use std::io;
use std::path::PathBuf;

/// Why a program could not be run.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("cannot use {}: {cause}", path.display())]
    Program { path: PathBuf, cause: String },
    #[error("{what}\n  help: {cure}")]
    Missing { what: String, cure: String },
    #[error("{0}")]
    Variable(String),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
    #[error(transparent)]
    Report(#[from] ppu_host::session::Error),
}

pub(super) fn cannot(action: &'static str) -> impl Fn(io::Error) -> ExecError {
    move |cause| ExecError::System { action, cause }
}
