//! How the timing model hands its results to the profile, the trace and the progress line.

use std::ops::Range;

use spe_sim::{Event, View};

use super::cycle_log::Entry;
use super::transitions::Transitions;

/// What an SPE has done since the previous batch.
pub(crate) struct Batch<'a> {
    /// Empty unless some listener [needs them](Listener::needs_entries).
    pub(crate) entries: &'a [Entry],
    /// The transitions that the entries refer to.
    pub(crate) transitions: &'a Transitions,
    pub(crate) instructions: u64,
    /// The SPE's clock at the end of the batch.
    pub(crate) now: u64,
}

/// When an event happened, in cycles.
pub(crate) struct EventTiming {
    /// The cycles for which the event made the SPU wait. Mostly empty.
    pub(crate) cycles: Range<u64>,
    /// If the event is that a command has finished or stalled, the cycle at which the model has it do so. The
    /// simulator finishes an atomic command before that, and may finish another afterwards.
    pub(crate) dma_end: u64,
    /// Whether the host may run next: after a stop, a library call or a write to an outbound mailbox.
    pub(crate) yields_to_host: bool,
}

/// A consumer of one SPE's timing.
pub(crate) trait Listener: Send {
    /// Whether [`Batch::entries`] must be recorded, which slows the model.
    fn needs_entries(&self) -> bool {
        false
    }

    /// Whether it must be given the current batch before `event`.
    fn needs_batch_before(&self, _event: &Event<'_>) -> bool {
        false
    }

    fn batch(&mut self, _spe: &View<'_>, _batch: &Batch<'_>) {}

    /// The numbers of transitions start again after the last batch.
    fn forget_transitions(&mut self) {}

    fn event(&mut self, spe: &View<'_>, event: &Event<'_>, timing: &EventTiming);
}
