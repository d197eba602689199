//! The ways in which the library ends a host program.

use spe_sim::internal::TimeLimit;

/// How to end a program that cannot continue. The reason has already been printed.
#[derive(Clone, Copy)]
pub(crate) enum Exit {
    /// An SPE's fault raised a signal that the program does not catch.
    Signal(i32),
    Status(u8),
}

impl Exit {
    pub(crate) const TIMEOUT: Exit = Exit::Status(TimeLimit::EXIT_STATUS);
    pub(crate) const FAULT: Exit = Exit::Status(125);

    /// The exit status that a shell would report.
    pub(crate) fn status(self) -> u8 {
        match self {
            Exit::Signal(number) => 128 + number as u8,
            Exit::Status(status) => status,
        }
    }
}
