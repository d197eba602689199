//! Gives an observer all that it hears of one MFC command in two calls.
//!
//! Virtual machines that are hardened against Spectre predict no indirect call, so five for each command would cost
//! more than a small transfer. These methods are compiled for each type of observer, and so call it directly.

use std::ops::ControlFlow;

use spe_isa::channel::MFC_CMD;
use spe_isa::mfc::DmaCommand;

use super::Observer;
use super::event::Event;
use super::view::View;

/// Every [`Observer`] has these.
pub trait CommandEvents {
    /// The write of `word` to `MFC_Cmd`, and the valid command that it issues. Also gives the observer's
    /// [`Observer::completion_time`].
    fn command_issued(
        &mut self,
        spe: &View<'_>,
        word: u32,
        command: &DmaCommand,
    ) -> (ControlFlow<()>, Option<u64>);

    /// A plain transfer has moved its data and finished.
    fn transfer_finished(&mut self, spe: &View<'_>, command: &DmaCommand) -> ControlFlow<()>;
}

fn either(first: ControlFlow<()>, second: ControlFlow<()>) -> ControlFlow<()> {
    if first.is_break() { first } else { second }
}

impl<T: Observer> CommandEvents for T {
    fn command_issued(
        &mut self,
        spe: &View<'_>,
        word: u32,
        command: &DmaCommand,
    ) -> (ControlFlow<()>, Option<u64>) {
        let written = self.event(spe, &Event::ChannelWritten { channel: MFC_CMD, value: word });
        let issued = self.event(spe, &Event::DmaIssued(*command));
        let is_queued = command.opcode.plain_direction().is_some() || !command.opcode.is_immediate();
        (either(written, issued), if is_queued { self.completion_time(spe, command) } else { None })
    }

    fn transfer_finished(&mut self, spe: &View<'_>, command: &DmaCommand) -> ControlFlow<()> {
        let &DmaCommand { ls, ea, size, .. } = command;
        let moved = self.event(spe, &Event::DmaMoved { command: *command, ls: ls.wrapped(), ea, size });
        either(moved, self.event(spe, &Event::DmaCompleted(*command)))
    }
}
