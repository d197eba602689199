//! How the command fails: a message on standard error, and an exit status that says which way.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use ppu_host::session;
use spe_debug::internal::Ending;
use spe_isa::Cpu;
use spe_sim::{Image, ImageError};
use spe_tools::internal::WriteError;

pub(crate) use spe_tools::internal::say;

/// What a shell reports for a process that `SIGPIPE` ended.
const BROKEN_PIPE: u8 = 141;

pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// The options contradict each other or the program.
    pub(crate) fn usage(message: impl Display) -> Failure {
        Failure { status: 2, message: message.to_string() }
    }

    pub(crate) fn timeout(message: impl Display) -> Failure {
        Failure { status: spe_sim::internal::TimeLimit::EXIT_STATUS, message: message.to_string() }
    }

    /// A fault or a deadlock.
    pub(crate) fn fault(message: impl Display) -> Failure {
        Failure { status: 125, message: message.to_string() }
    }

    /// A file cannot be used; the message says which.
    pub(crate) fn unusable(message: impl Display) -> Failure {
        Failure { status: 126, message: message.to_string() }
    }

    pub(crate) fn file(path: &Path, cause: impl Display) -> Failure {
        Failure::unusable(format_args!("cannot use {}: {cause}", path.display()))
    }

    /// Output could not be written. A broken pipe needs no message.
    pub(crate) fn output(error: &io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Failure { status: BROKEN_PIPE, message: String::new() },
            _ => Failure::unusable(format_args!("cannot write the output: {error}")),
        }
    }

    pub(crate) fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            say(format_args!("error: {}", self.message));
        }
        ExitCode::from(self.status)
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Failure {
        session::Error::from(error).into()
    }
}

impl From<session::Error> for Failure {
    fn from(error: session::Error) -> Failure {
        match &error {
            session::Error::Write { cause, .. } if cause.kind() == io::ErrorKind::BrokenPipe => {
                Failure::output(cause)
            }
            _ => Failure { status: error.exit_status(), message: error.to_string() },
        }
    }
}

impl From<Failure> for Ending {
    fn from(Failure { status, message }: Failure) -> Ending {
        Ending { status, message: Some(message).filter(|message| !message.is_empty()) }
    }
}

impl From<Ending> for Failure {
    fn from(Ending { status, message }: Ending) -> Failure {
        Failure { status, message: message.unwrap_or_default() }
    }
}

pub(crate) fn open_image(path: &Path, cpu: Cpu) -> Result<Image, Failure> {
    Image::open_for(path, cpu).map_err(|error| match error {
        // The assembler names the file itself.
        ImageError::Assembly(error) => Failure::unusable(error),
        error => Failure::file(path, error),
    })
}
