//! Passes clocks along with the mailbox words and signals between a monitored host and its SPEs.

use std::collections::VecDeque;
use std::sync::Arc;

use spe_sim::Signal;

use super::State;
use super::clock::{Clock, Slot};
use super::host::HostMonitor;

const INBOUND_DEPTH: usize = 4;
/// The most unread words that are kept for each outbound mailbox.
const MAX_UNREAD: usize = 64;

/// Which of an SPE's two outbound mailboxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Outbox {
    Plain,
    Interrupt,
}

pub(super) struct InboundWord {
    word: u32,
    sent: Clock,
    /// The SPE's clock when it read the word.
    read: Option<Clock>,
}

#[derive(Default)]
pub(super) struct OutboxState {
    /// The words that the host has not reported reading, with the SPE's clock at each.
    unread: VecDeque<(u32, Clock)>,
    /// The host's clock when it last read one.
    emptied: Clock,
}

impl State {
    pub(super) fn read_inbound(&mut self, slot: Slot, word: u32) {
        let spe = &mut self.spes[slot.0];
        if spe.host.taken_inbound != 0 {
            return spe.host.taken_inbound -= 1;
        }
        let oldest = spe.host.inbound.iter().position(|sent| sent.read.is_none());
        if let Some(index) = oldest.filter(|&index| spe.host.inbound[index].word == word) {
            Arc::make_mut(&mut spe.acquired).join(&spe.host.inbound[index].sent);
            spe.host.inbound[index].read = Some(spe.present(slot));
        }
    }

    pub(super) fn count_inbound(&mut self, slot: Slot, count: u32) {
        let spe = &mut self.spes[slot.0];
        for unread in spe.host.inbound.iter().filter(|sent| sent.read.is_none()).take(count as usize) {
            Arc::make_mut(&mut spe.acquired).join(&unread.sent);
        }
    }

    pub(super) fn use_outbox(&mut self, slot: Slot, outbox: Outbox, word: Option<u32>) {
        // A word that still counts as unread has only just been taken.
        if !self.spes[slot.0].host.outboxes[outbox as usize].unread.is_empty() {
            self.acquire_from_host(slot);
        }
        let spe = &mut self.spes[slot.0];
        Arc::make_mut(&mut spe.acquired).join(&spe.host.outboxes[outbox as usize].emptied);
        if let Some(word) = word {
            let (present, unread) = (spe.present(slot), &mut spe.host.outboxes[outbox as usize].unread);
            // Words that another SPE takes are never reported.
            if unread.len() == MAX_UNREAD {
                unread.pop_front();
            }
            unread.push_back((word, present));
        }
    }
}

impl HostMonitor {
    /// The host is about to write a signal-notification register.
    pub fn signal(&self, id: u32, signal: Signal) {
        self.with_spe(id, |state, slot| {
            let sent = state.host.publish();
            state.spes[slot.0].registers[if signal == Signal::One { 1 } else { 2 }].0.join(&sent);
        });
    }

    /// Offers `word` to an inbound mailbox through `write`, which says whether there was room. Only one thread at a
    /// time may do so for an SPE.
    pub fn send_word(&self, id: u32, word: u32, write: impl FnOnce() -> bool) -> bool {
        self.with_spe(id, |state, slot| {
            let sent = state.host.publish();
            state.spes[slot.0].host.inbound.push_back(InboundWord { word, sent, read: None });
        });
        let had_room = write();
        self.finish_send(id, had_room);
        had_room
    }

    /// Room for a word shows that the SPE has read all but the last four.
    fn finish_send(&self, id: u32, had_room: bool) {
        self.with_spe(id, |state, slot| {
            let inbound = &mut state.spes[slot.0].host.inbound;
            if !had_room {
                inbound.pop_back();
            } else if inbound.len() > INBOUND_DEPTH {
                match inbound.pop_front() {
                    Some(InboundWord { read: Some(read), .. }) => state.host.clock.join(&read),
                    // The SPE has taken the word, and is about to report that.
                    Some(InboundWord { sent, .. }) => {
                        state.spes[slot.0].host.taken_inbound += 1;
                        state.acquire(slot, &sent);
                        state.acquire_from_spe(slot);
                    }
                    None => {}
                }
            }
        });
    }

    /// The host has read `word` from an outbound mailbox.
    pub fn receive(&self, id: u32, outbox: Outbox, word: u32) {
        self.with_spe(id, |state, slot| {
            let link = &mut state.spes[slot.0].host;
            let unread = &mut link.outboxes[outbox as usize].unread;
            let found = unread.iter().position(|&(known, _)| known == word);
            match found.and_then(|index| unread.drain(..=index).next_back()) {
                Some((_, clock)) => {
                    link.told_at = link.told_at.max(clock.get(slot.awaited()));
                    state.host.clock.join(&clock);
                }
                None => state.acquire_from_spe(slot),
            }
            state.spes[slot.0].host.outboxes[outbox as usize].emptied = state.host.publish();
        });
    }
}
