//! The three mailboxes and the two signal-notification registers, from the SPU's side and from the host's.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use spe_isa::channel::{
    SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2, SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX,
};
use spe_isa::event;

use super::shared::{Activity, Change, Shared};
use crate::sync::lock;

pub(super) const INBOUND_DEPTH: usize = 4;

/// One of the two signal-notification registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The one that `SPU_RdSigNotify1` reads.
    One,
    /// The one that `SPU_RdSigNotify2` reads.
    Two,
}

/// What a write does to an unread signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SignalMode {
    /// It replaces it.
    #[default]
    Overwrite,
    /// It adds its bits.
    Or,
}

impl Signal {
    pub(super) fn channel(self) -> u8 {
        [SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2][self as usize]
    }

    fn event(self) -> u32 {
        [event::SIGNAL_1, event::SIGNAL_2][self as usize]
    }
}

/// What a write to a full inbound mailbox does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    Refuse,
    /// It replaces the newest word, as a store to the register does.
    Overwrite,
}

#[derive(Clone, Default)]
pub(super) struct SignalRegister {
    pub(super) mode: SignalMode,
    /// A word that arrived while the SPU was waiting for it, and so was read at that instant.
    delivered: Option<u32>,
    value: Option<u32>,
}

impl SignalRegister {
    /// The word that the SPU will read next.
    pub(super) fn peek(&self) -> Option<u32> {
        self.delivered.or(self.value)
    }
}

/// The words that have been written and not read.
#[derive(Clone, Default)]
pub(super) struct Mail {
    pub(super) inbound: VecDeque<u32>,
    pub(super) outbound: Option<u32>,
    pub(super) interrupt: Option<u32>,
    pub(super) signals: [SignalRegister; 2],
}

pub(super) struct Mailboxes {
    pub(super) mail: Mutex<Mail>,
    /// The counts of [`COUNTED`], four bits each, so that polling takes no lock.
    pub(super) counts: AtomicU32,
}

const COUNTED: [u8; 5] =
    [SPU_RD_IN_MBOX, SPU_WR_OUT_MBOX, SPU_WR_OUT_INTR_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2];

/// The count of `channel` in a value of [`Mailboxes::counts`].
#[inline]
pub(super) fn count_in(counts: u32, channel: u8) -> u32 {
    COUNTED.iter().position(|&counted| counted == channel).map_or(0, |place| counts >> (4 * place) & 15)
}

impl Mail {
    fn counts(&self) -> u32 {
        self.inbound.len() as u32
            | u32::from(self.outbound.is_none()) << 4
            | u32::from(self.interrupt.is_none()) << 8
            | u32::from(self.signals[0].peek().is_some()) << 12
            | u32::from(self.signals[1].peek().is_some()) << 16
    }
}

impl Default for Mailboxes {
    fn default() -> Mailboxes {
        Mailboxes { mail: Mutex::default(), counts: Mail::default().counts().into() }
    }
}

impl Shared {
    /// What `rchcnt` gives for a mailbox or signal channel.
    #[inline]
    pub(super) fn count(&self, channel: u8) -> u32 {
        count_in(self.mailboxes.counts.load(Acquire), channel)
    }

    /// Changes the mail, and wakes whoever waits. `change` gives `None` if it has changed nothing.
    /// `edge` names a channel, and the event to raise if this takes its count from 0.
    fn update<T>(&self, edge: Option<(u8, u32)>, change: impl FnOnce(&mut Mail) -> Option<T>) -> Option<T> {
        let mut mail = lock(&self.mailboxes.mail);
        let edge = edge.filter(|&(channel, _)| self.count(channel) == 0);
        let result = change(&mut mail)?;
        if let Some((_, event)) = edge {
            self.record_event(event);
        }
        self.mailboxes.counts.store(mail.counts(), Release);
        drop(mail);
        self.wake();
        Some(result)
    }

    /// The SPU's `rdch` of the inbound mailbox or a signal.
    pub(super) fn spu_read(self: &Arc<Self>, channel: u8) -> Option<u32> {
        if self.count(channel) == 0 {
            return None;
        }
        self.ls.note_message();
        if channel == SPU_RD_IN_MBOX {
            let word = self.update(None, |mail| mail.inbound.pop_front())?;
            self.notify_listener(Change::InboundRead);
            return Some(word);
        }
        let signal = if channel == SPU_RD_SIG_NOTIFY_1 { Signal::One } else { Signal::Two };
        let word = self.update(None, |mail| {
            let register = &mut mail.signals[signal as usize];
            let word = register.delivered.take().or_else(|| register.value.take());
            if register.value.is_some() {
                self.record_event(signal.event());
            }
            word
        })?;
        self.notify_listener(Change::SignalRead(signal));
        Some(word)
    }

    /// The SPU's `wrch` to an outbound mailbox, which is empty.
    pub(super) fn spu_write(self: &Arc<Self>, channel: u8, word: u32) {
        let is_plain = channel == SPU_WR_OUT_MBOX;
        self.update(None, |mail| {
            *if is_plain { &mut mail.outbound } else { &mut mail.interrupt } = Some(word);
            Some(())
        });
        self.notify_listener(if is_plain { Change::OutboundWritten } else { Change::InterruptWritten });
    }

    /// The host's read of the outbound mailbox that the SPU writes through `channel`.
    pub(super) fn host_read(&self, channel: u8) -> Option<u32> {
        match channel {
            // A write channel counts free slots, so this mailbox is empty.
            _ if self.count(channel) != 0 => None,
            SPU_WR_OUT_MBOX => {
                self.update(Some((channel, event::OUTBOUND_MAILBOX_FREE)), |mail| mail.outbound.take())
            }
            _ => self.update(Some((channel, event::INTERRUPT_MAILBOX_FREE)), |mail| mail.interrupt.take()),
        }
    }

    /// The host's write to the inbound mailbox. Says whether the word went in.
    pub(super) fn host_write(&self, word: u32, when_full: WhenFull) -> bool {
        let written = self.update(Some((SPU_RD_IN_MBOX, event::INBOUND_MAILBOX)), |mail| {
            if when_full == WhenFull::Overwrite {
                mail.inbound.truncate(INBOUND_DEPTH - 1);
            }
            (mail.inbound.len() < INBOUND_DEPTH).then(|| mail.inbound.push_back(word))
        });
        written.is_some()
    }

    /// A write to a signal-notification register, by the host or by DMA.
    pub(super) fn signal(&self, signal: Signal, word: u32) {
        let channel = signal.channel();
        self.update(Some((channel, signal.event())), |mail| {
            let register = &mut mail.signals[signal as usize];
            let kept = if register.mode == SignalMode::Or { register.value.unwrap_or(0) } else { 0 };
            if register.delivered.is_none() && self.activity() == (Activity::Blocked { channel }) {
                // The waiting SPU gets the oldest word: an unread one if there is any, or else this one.
                register.delivered = register.value.replace(word).or_else(|| register.value.take());
            } else {
                register.value = Some(kept | word);
            }
            Some(())
        });
    }
}
