//! The side of a host that reports what it does: its clock, and the runs that it starts and sees end.
//!
//! Its own locks and joins cannot be seen, so all its threads share one clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::clock::{Clock, HOST, Slot};
use super::host_accesses::{HostAccess, HostRace};
use super::host_mail::{InboundWord, OutboxState};
use super::{HappensBefore, HostKind, State};
use crate::check::slices::Share;
use crate::check::spans::Span;
use crate::lock;

#[derive(Default)]
pub(super) struct Host {
    /// What it has acquired from SPEs.
    pub(super) clock: Clock,
    pub(super) time: u64,
    /// Its time when an SPE last could acquire it.
    pub(super) published: u64,
}

impl Host {
    pub(super) fn publish_time(&mut self) -> u64 {
        self.published = self.time;
        self.time
    }

    pub(super) fn publish(&mut self) -> Clock {
        let mut clock = self.clock.clone();
        clock.advance(HOST, self.publish_time());
        clock
    }

    /// Completes `news`, which has the time at which the host set a flag, with what the host has acquired.
    pub(super) fn publish_up_to(&mut self, news: &mut Clock) {
        self.publish_time();
        news.join(&self.clock);
    }
}

/// What has passed between the host and one SPE.
#[derive(Default)]
pub(super) struct HostLink {
    has_unseen_run: bool,
    /// The host's latest words, oldest first.
    pub(super) inbound: VecDeque<InboundWord>,
    /// The words that have left `inbound` before the SPE reported reading them.
    pub(super) taken_inbound: usize,
    pub(super) outboxes: [OutboxState; 2],
    /// The SPE's time at the latest word that the host has read.
    pub(super) told_at: u64,
    /// The host's latest bulk accesses to its local store, with their times.
    pub(super) local_accesses: VecDeque<(HostAccess, Span, u64)>,
    pub(super) races: Vec<HostRace>,
}

impl State {
    pub(super) fn acquire_from_host(&mut self, slot: Slot) {
        let clock = self.host.publish();
        self.acquire(slot, &clock);
    }

    pub(super) fn acquire_from_spe(&mut self, slot: Slot) {
        let spe = &self.spes[slot.0];
        self.host.clock.join(&spe.acquired);
        self.host.clock.advance(slot.awaited(), spe.time());
    }

    /// Returns whether there was a run whose end the host had not seen.
    pub(super) fn see_stop(&mut self, slot: Slot, shared: &HappensBefore) -> bool {
        self.acquire_from_spe(slot);
        let is_news = std::mem::take(&mut self.spes[slot.0].host.has_unseen_run);
        shared.unseen_runs.fetch_sub(is_news.into(), Ordering::Release);
        is_news
    }
}

/// How a host tells the checker what it does. SPEs are named by their numbers.
///
/// A write is reported before it is made and a read afterwards, so that whoever has seen a flag also finds its
/// record.
#[derive(Clone)]
pub struct HostMonitor(pub(super) Arc<HappensBefore>);

impl HostMonitor {
    /// From now on, only what is reported here orders the host and the SPEs of `shared`.
    pub(crate) fn new(shared: Arc<HappensBefore>) -> HostMonitor {
        lock(&shared.state).host_kind = HostKind::Monitored;
        shared.is_recording.store(true, Ordering::Release);
        HostMonitor(shared)
    }

    pub(super) fn with_spe(&self, id: u32, action: impl FnOnce(&mut State, Slot)) {
        let mut state = lock(&self.0.state);
        if let Some(slot) = state.slot_of(id) {
            action(&mut state, slot);
        }
    }

    /// The memory at these effective addresses is being freed.
    pub fn forget(&self, span: Span) {
        let mut state = lock(&self.0.state);
        state.history.forget(&span);
        state.slices.remove_buffer(span.start);
    }

    /// The host gives part of a buffer to one SPE, or with `None` to any.
    pub fn share(&self, id: Option<u32>, share: &Share) {
        lock(&self.0.state).slices.add(id, share);
    }

    /// The host is about to start or resume a run.
    pub fn start(&self, id: u32) {
        self.with_spe(id, |state, slot| {
            if !std::mem::replace(&mut state.spes[slot.0].host.has_unseen_run, true) {
                self.0.unseen_runs.fetch_add(1, Ordering::Release);
            }
        });
    }

    /// The host learns that a run has ended. Returns whether that is news.
    pub fn see_stop(&self, id: u32) -> bool {
        let mut state = lock(&self.0.state);
        state.slot_of(id).is_some_and(|slot| state.see_stop(slot, &self.0))
    }

    /// The host may have learnt how far an SPE has got, as in a callback.
    pub fn see_progress(&self, id: u32) {
        self.with_spe(id, State::acquire_from_spe);
    }

    /// The host may have learnt how far any SPE has got, as from their output.
    pub fn see_all_progress(&self) {
        let mut state = lock(&self.0.state);
        (0..state.spes.len()).for_each(|slot| state.acquire_from_spe(Slot(slot)));
    }
}
