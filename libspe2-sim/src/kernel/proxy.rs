//! The rules of proxy DMA, which the host issues.

use rustix::io::Errno;
use spe_isa::mfc::Queue;
use spe_sim::{DmaCommand, DmaError, Report, SpeHandle};

use crate::{Result, print_error};

/// The highest tag of a program's command. The rest are the kernel's.
pub(crate) const LAST_TAG: u32 = 15;

/// Fails as Linux does for a malformed command. Commands that are written to mapped registers skip this.
pub(crate) fn check(spe: &SpeHandle, command: &DmaCommand) -> Result<()> {
    command.validate(Queue::Proxy).map(drop).map_err(|error| refuse(spe, command, error))
}

/// Explains why a command fails, and gives the program's error.
pub(crate) fn refuse(spe: &SpeHandle, command: &DmaCommand, error: DmaError) -> Errno {
    let report = Report::new(format!("the proxy queue of SPE {} refused a command", spe.id()));
    print_error(report.note(format_args!("the command was {command}")).note(error));
    Errno::IO
}
