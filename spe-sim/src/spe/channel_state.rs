//! A snapshot of what lies behind the channels, for debuggers and reports.

use std::sync::atomic::Ordering;

use spe_isa::Ea;
use spe_isa::mfc::{DmaCommand, TagRequest};

use super::Spe;
use super::channels::Channels;
use super::handle::SpeHandle;
use super::mailbox::SignalMode;
use crate::sync::lock;

/// What lies behind the channels of a stopped SPE. Taking it consumes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChannelState {
    /// The inbound mailbox, oldest word first.
    pub inbound: Vec<u32>,
    /// The outbound mailbox.
    pub outbound: Option<u32>,
    /// The outbound interrupt mailbox.
    pub interrupt: Option<u32>,
    /// The unread value and the mode of each signal register.
    pub signals: [(Option<u32>, SignalMode); 2],
    /// Events that have not been acknowledged, masked or not.
    pub pending_events: u32,
    /// The enabled events.
    pub event_mask: u32,
    /// The decrementer's value.
    pub decrementer: u32,
    /// Whether it is counting.
    pub decrementer_running: bool,
    /// Unfinished commands, oldest first, and whether each is a stalled list.
    pub queue: Vec<(DmaCommand, bool)>,
    /// The tags that a status request is about.
    pub tag_mask: u32,
    /// A status request that has not been met.
    pub tag_request: Option<TagRequest>,
    /// An unread tag status.
    pub tag_status: Option<u32>,
    /// Tags that have stalled since the program last asked.
    pub stalled_tags: u32,
    /// An unread atomic status.
    pub atomic_status: Option<u32>,
    /// The reserved line.
    pub reservation: Option<Ea>,
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Spe {
    /// The mailboxes, signals, events and DMA queue.
    pub fn channel_state(&mut self) -> ChannelState {
        self.channels.collect_events(&self.spu);
        let Channels { mfc, events, decrementer, .. } = &self.channels;
        let mut state = ChannelState {
            inbound: Vec::new(),
            outbound: None,
            interrupt: None,
            signals: Default::default(),
            pending_events: events.pending,
            event_mask: events.mask,
            decrementer: decrementer.read(self.channels.ticks(&self.spu)),
            decrementer_running: decrementer.next_event.is_some(),
            queue: mfc.queue.iter().map(|entry| (entry.command, entry.stalled)).collect(),
            tag_mask: mfc.tag_mask,
            tag_request: mfc.tag_request,
            tag_status: mfc.tag_status,
            stalled_tags: mfc.stalled_tags,
            atomic_status: mfc.atomic_status,
            reservation: mfc.dmac.reservation(),
        };
        state.refresh_mail(&self.handle());
        state
    }

    /// Puts back the tag mask, the request for a tag status and its answer, as `state` has them.
    pub fn restore_tag_status(&mut self, state: &ChannelState) {
        (self.channels.mfc.tag_request, self.channels.mfc.tag_status) = (state.tag_request, state.tag_status);
        self.channels.set_tag_mask(&mut self.spu, state.tag_mask);
    }
}

impl ChannelState {
    /// Brings the mailboxes, signals and events up to date, since other threads change them.
    pub fn refresh_mail(&mut self, spe: &SpeHandle) {
        let mail = lock(&spe.0.mailboxes.mail).clone();
        self.pending_events |= spe.0.raised.load(Ordering::SeqCst);
        self.signals = mail.signals.map(|register| (register.peek(), register.mode));
        (self.inbound, self.outbound, self.interrupt) = (mail.inbound.into(), mail.outbound, mail.interrupt);
    }
}
