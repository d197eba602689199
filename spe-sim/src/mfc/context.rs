//! The MFC's interface to the SPE around it.

use spe_isa::mfc::{DmaCommand, DmaError};

use crate::cpu::spu::Spu;
use crate::observe::event::Event;
use crate::observe::fault::ListElement;

/// What an MFC needs from the rest of its SPE.
pub(crate) trait MfcContext {
    /// Whether any observer needs an event for each element of `list`.
    fn needs_elements(&self, list: &DmaCommand) -> bool;

    /// Whether `ea` is memory, which can be read with no effect, and not a part of an SPE.
    fn is_main_storage(&self, ea: spe_isa::Ea) -> bool;

    /// Tells the observers, if there are any.
    fn emit<'a>(&mut self, spu: &Spu, event: impl FnOnce() -> Event<'a>);

    /// Simulated time, in cycles.
    fn now(&self, spu: &Spu) -> u64;

    /// Whether an observer keeps that time.
    fn has_clock(&self) -> bool;

    /// Whether that observer accepts that a transfer which nothing waits for moves its data late.
    fn allows_late_dma(&self) -> bool;

    /// Moves that time on to `cycle`.
    fn idle_until(&mut self, spu: &Spu, cycle: u64);

    /// Lets SPEs that are behind in time run, before this one does something that they could see.
    fn yield_to_earlier_spes(&self);

    /// When an observer wants `command` to move its data, if one has a view on that.
    fn completion_time(&mut self, spu: &Spu, command: &DmaCommand) -> Option<u64>;

    /// Tells the observers that writing `word` has issued `command`, and gives its [`Self::completion_time`].
    fn announce(&mut self, spu: &Spu, word: u32, command: &DmaCommand) -> Option<u64>;

    /// Tells them that a plain transfer has moved its data and finished.
    fn announce_finished_transfer(&mut self, spu: &Spu, command: &DmaCommand);

    /// Makes the engine return to the run loop, which then works out its next deadline.
    fn request_exit(&self);

    /// Makes the run end with the fault of `command`, unless there is a fault already.
    fn raise_fault(&mut self, command: DmaCommand, element: Option<ListElement>, error: DmaError);

    /// Whether a fault is about to end the run.
    fn has_fault(&self) -> bool;
}
