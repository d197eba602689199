//! The interface through which tools watch an SPE, and the reports of how a run ends.

pub(crate) mod commands;
pub(crate) mod deadlock;
pub(crate) mod event;
pub(crate) mod fault;
pub(crate) mod instrumentation;
pub(crate) mod probes;
pub(crate) mod report;
pub(crate) mod stop;
pub(crate) mod trace;
pub(crate) mod view;

use std::any::Any;
use std::ops::ControlFlow;

use spe_isa::Instruction;
use spe_isa::mfc::DmaCommand;

use self::commands::CommandEvents;
use self::event::Event;
use self::probes::ProbeSet;
use self::trace::BlockTrace;
use self::view::View;

/// A tool that [`Spe::observe`](crate::Spe::observe) attaches to one SPE. It is called on that SPE's thread.
/// `examples/traffic.rs` is a whole one.
///
/// Returning [`ControlFlow::Break`] makes the run return [`Stop::Observer`](crate::Stop::Observer): before the instruction, or
/// straight after the one that caused the event.
pub trait Observer: Any + Send + CommandEvents {
    /// Whether [`Self::instruction`] is to be called, which selects the interpreter. Events reach every
    /// observer on either engine. It is asked at the start of each run.
    fn needs_instructions(&self) -> bool {
        false
    }

    /// If it needs only the instructions that hit [`Spe::probes`](crate::Spe::probes), which probes. The JIT can
    /// then run. It may be shown other instructions too. Asked at the start of each run.
    #[doc(hidden)]
    fn probes(&self) -> Option<ProbeSet> {
        None
    }

    /// Whether [`Self::blocks`] may be called in place of [`Self::instruction`], so that the JIT can run.
    /// Asked at the start of each run.
    #[doc(hidden)]
    fn follows_blocks(&self) -> bool {
        false
    }

    /// Called with the instructions that compiled code has run: before every event, and when it returns. The
    /// registers are out of date.
    #[doc(hidden)]
    fn blocks(&mut self, _spe: &View<'_>, _trace: &BlockTrace<'_>) {}

    /// Called once before each instruction, however often it has to wait or is stopped at.
    fn instruction(&mut self, _spe: &View<'_>, _instruction: Instruction) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called as each thing happens.
    fn event(&mut self, _spe: &View<'_>, _event: &Event<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Whether it needs an [`Event::DmaMoved`] for each element of `list`, which is about to run.
    #[doc(hidden)]
    fn needs_elements(&self, _list: &DmaCommand) -> bool {
        true
    }

    /// The simulated time in cycles, from an observer that keeps it. The decrementer and DMA then follow
    /// this clock, which must reach the time of each [`Event::IdleUntil`]. The SPEs of a system that have
    /// clocks take turns, earliest first, and one that is started or woken joins the others' time.
    fn clock(&self) -> Option<u64> {
        None
    }

    /// Whether an observer with a clock accepts that a transfer to or from main storage moves its data late, while
    /// the SPU computes and uses no channel. That changes no time that a right program can see.
    #[doc(hidden)]
    fn allows_late_dma(&self) -> bool {
        false
    }

    /// When a command that was just queued, or a list that was just resumed, is to move its data: a time
    /// of [`Self::clock`], or without one a count of instructions. Its order may hold it back for longer.
    /// `None` leaves the choice to [`Options::completion`](field@crate::Options::completion).
    fn completion_time(&mut self, _spe: &View<'_>, _command: &DmaCommand) -> Option<u64> {
        None
    }
}
