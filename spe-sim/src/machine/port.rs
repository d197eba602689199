//! The part of an SPE that other threads reach: local store, mailboxes, signals and the means to wake it.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::sync::{Arc, Mutex, OnceLock};

use spe_isa::LS_SIZE;

use super::events;
use super::problem_state::Registers;
use super::system::Shared;
use crate::channel::*;
use crate::local_store::{LocalStore, add_write};
use crate::{Activity, Area, Buffer, Change, Signal, SignalMode, SpeHandle, lock};

pub(crate) const INBOUND_DEPTH: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct SignalRegister {
    pub(crate) mode: SignalMode,
    /// A word that arrived while the SPU was waiting for it, and so was read at that instant.
    delivered: Option<u32>,
    value: Option<u32>,
}

impl SignalRegister {
    pub(crate) fn peek(&self) -> Option<u32> {
        self.delivered.or(self.value)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Mail {
    pub(crate) inbound: VecDeque<u32>,
    pub(crate) outbound: Option<u32>,
    pub(crate) interrupt: Option<u32>,
    pub(crate) signals: [SignalRegister; 2],
}

/// The channels whose counts [`Port::counts`] holds, in order, four bits each.
const MAIL_CHANNELS: [u8; 5] =
    [SPU_RD_IN_MBOX, SPU_WR_OUT_MBOX, SPU_WR_OUT_INTR_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2];

impl Mail {
    fn counts(&self) -> u32 {
        self.inbound.len() as u32
            | u32::from(self.outbound.is_none()) << 4
            | u32::from(self.interrupt.is_none()) << 8
            | u32::from(self.signals[0].peek().is_some()) << 12
            | u32::from(self.signals[1].peek().is_some()) << 16
    }
}

pub(crate) type Listener = Box<dyn Fn(&SpeHandle, Change) + Send + Sync>;

const STOPPED: u32 = 0;
const RUNNING: u32 = 1;
const IN_CALL: u32 = 2;
/// The channel's number is added to this.
const BLOCKED: u32 = 3;

pub(crate) struct Port {
    pub(crate) id: u32,
    pub(crate) system: Arc<Shared>,
    pub(crate) ls: LocalStore,
    pub(crate) ls_buffer: Buffer,
    pub(crate) mail: Mutex<Mail>,
    /// A copy of the counts, so that polling takes no lock.
    counts: AtomicU32,
    /// Advances with everything that could end a wait.
    pub(crate) version: AtomicU32,
    /// The latest version to which the SPU has had time to react.
    pub(crate) reacted: AtomicU32,
    /// Set while the SPE's thread is asleep, or about to be.
    pub(crate) asleep: AtomicBool,
    activity: AtomicU32,
    pub(crate) attention: AtomicBool,
    pub(crate) stop_requested: AtomicBool,
    /// Events that the SPE's thread has yet to collect.
    pub(crate) raised: AtomicU32,
    /// A copy of the event mask.
    pub(crate) event_mask: AtomicU32,
    /// Whether the MFC holds a reservation. It changes only under the line's lock.
    pub(crate) reserved: AtomicBool,
    pub(crate) registers: Mutex<Registers>,
    pub(crate) listener: OnceLock<Listener>,
    pub(crate) observed: AtomicBool,
    /// Writes to local store that observers have yet to hear of.
    pub(crate) outside_writes: Mutex<Vec<(u32, u32)>>,
}

impl Port {
    pub(crate) fn new(system: &Arc<Shared>, id: u32) -> io::Result<Arc<Port>> {
        let ls_buffer = Buffer::new(&system.memory.space, LS_SIZE as usize, LS_SIZE as usize)?;
        let port = Arc::new(Port {
            id,
            system: system.clone(),
            ls: LocalStore::within(ls_buffer.block.clone()),
            ls_buffer,
            mail: Mutex::default(),
            counts: Mail::default().counts().into(),
            version: 0.into(),
            reacted: 0.into(),
            asleep: false.into(),
            activity: STOPPED.into(),
            attention: false.into(),
            stop_requested: false.into(),
            raised: 0.into(),
            event_mask: 0.into(),
            reserved: false.into(),
            registers: Mutex::default(),
            listener: OnceLock::new(),
            observed: false.into(),
            outside_writes: Mutex::default(),
        });
        system.memory.map(port.ls_buffer.ea(), Area::LocalStore, &port);
        Ok(port)
    }

    pub(crate) fn activity(&self) -> Activity {
        match self.activity.load(Acquire) {
            STOPPED => Activity::Stopped,
            RUNNING => Activity::Running,
            IN_CALL => Activity::InHostCall,
            blocked => Activity::Blocked { channel: (blocked - BLOCKED) as u8 },
        }
    }

    pub(crate) fn set_activity(&self, activity: Activity) {
        let code = match activity {
            Activity::Stopped => STOPPED,
            Activity::Running => RUNNING,
            Activity::InHostCall => IN_CALL,
            Activity::Blocked { channel } => BLOCKED + u32::from(channel),
        };
        self.activity.store(code, Release);
    }

    /// The SPU's count of a mailbox or signal channel.
    #[inline]
    pub(crate) fn count(&self, channel: u8) -> u32 {
        let place = MAIL_CHANNELS.iter().position(|&mail| mail == channel);
        place.map_or(0, |place| self.counts.load(Acquire) >> (4 * place) & 15)
    }

    /// Changes the mail. If that takes the count of `channel` from 0, it raises `event`.
    fn update<T>(&self, channel: u8, event: u32, change: impl FnOnce(&mut Mail) -> Option<T>) -> Option<T> {
        let mut mail = lock(&self.mail);
        let was_zero = self.count(channel) == 0;
        let result = change(&mut mail)?;
        if was_zero && event != 0 {
            self.post(event);
        }
        self.counts.store(mail.counts(), Release);
        drop(mail);
        self.wake();
        Some(result)
    }

    /// The SPU's read of the inbound mailbox or a signal.
    pub(crate) fn receive(self: &Arc<Self>, channel: u8) -> Option<u32> {
        if self.count(channel) == 0 {
            return None;
        }
        self.ls.note_message();
        if channel == SPU_RD_IN_MBOX {
            let word = self.update(channel, 0, |mail| mail.inbound.pop_front())?;
            self.tell_listener(Change::InboundRead);
            return Some(word);
        }
        let signal = if channel == SPU_RD_SIG_NOTIFY_1 { Signal::One } else { Signal::Two };
        let word = self.update(channel, 0, |mail| {
            let register = &mut mail.signals[signal as usize];
            let word = register.delivered.take().or_else(|| register.value.take());
            if register.value.is_some() {
                self.post(signal_event(signal));
            }
            word
        })?;
        self.tell_listener(Change::SignalRead(signal));
        Some(word)
    }

    /// The SPU's write to an outbound mailbox, which is empty.
    pub(crate) fn send(self: &Arc<Self>, channel: u8, word: u32) {
        let plain = channel == SPU_WR_OUT_MBOX;
        self.update(channel, 0, |mail| {
            *if plain { &mut mail.outbound } else { &mut mail.interrupt } = Some(word);
            Some(())
        });
        self.tell_listener(if plain { Change::OutboundWritten } else { Change::InterruptWritten });
    }

    /// The host's read of an outbound mailbox.
    pub(crate) fn collect(&self, channel: u8) -> Option<u32> {
        match channel {
            _ if self.count(channel) != 0 => None,
            SPU_WR_OUT_MBOX => {
                self.update(channel, events::OUTBOUND_MAILBOX_FREE, |mail| mail.outbound.take())
            }
            _ => self.update(channel, events::INTERRUPT_MAILBOX_FREE, |mail| mail.interrupt.take()),
        }
    }

    /// The host's write to the inbound mailbox. If it is full, `overwrite` replaces the newest word.
    pub(crate) fn deliver(&self, word: u32, overwrite: bool) -> bool {
        let delivered = self.update(SPU_RD_IN_MBOX, events::INBOUND_MAILBOX, |mail| {
            if overwrite {
                mail.inbound.truncate(INBOUND_DEPTH - 1);
            }
            (mail.inbound.len() < INBOUND_DEPTH).then(|| mail.inbound.push_back(word))
        });
        delivered.is_some()
    }

    pub(crate) fn signal(&self, signal: Signal, word: u32) {
        let channel = SPU_RD_SIG_NOTIFY_1 + signal as u8;
        self.update(channel, signal_event(signal), |mail| {
            let register = &mut mail.signals[signal as usize];
            let kept = if register.mode == SignalMode::Or { register.value.unwrap_or(0) } else { 0 };
            if register.delivered.is_none() && self.activity() == (Activity::Blocked { channel }) {
                register.delivered = register.value.replace(word).or_else(|| register.value.take());
            } else {
                register.value = Some(kept | word);
            }
            Some(())
        });
    }

    fn post(&self, event: u32) {
        self.raised.fetch_or(event, SeqCst);
        if self.event_mask.load(SeqCst) & event != 0 {
            self.call_attention();
        }
    }

    pub(crate) fn raise(&self, event: u32) {
        self.post(event);
        self.wake();
    }

    pub(crate) fn lose_reservation(&self) {
        self.raise(events::RESERVATION_LOST);
        // Cleared last, so that an SPE which finds its reservation gone also finds the event.
        self.reserved.store(false, Release);
    }

    pub(crate) fn request_stop(&self) {
        self.stop_requested.store(true, SeqCst);
        self.call_attention();
        self.wake();
    }

    #[inline]
    pub(crate) fn call_attention(&self) {
        self.attention.store(true, Release);
    }

    /// Makes the SPE and waiting host threads look again.
    pub(crate) fn wake(&self) {
        self.version.fetch_add(1, SeqCst);
        if self.asleep.load(SeqCst) {
            self.system.scheduler.wake_spe(self.id);
        }
        self.system.scheduler.wake_hosts();
    }

    pub(crate) fn tell_listener(self: &Arc<Self>, change: Change) {
        if let Some(listener) = self.listener.get() {
            listener(&SpeHandle(self.clone()), change);
        }
    }

    /// Comes before a write to local store by anything but the SPU and its own queue.
    pub(crate) fn expect_outside_write(&self) {
        if self.activity() != Activity::Stopped {
            self.ls.share();
        }
    }

    /// Follows a write to local store by anything but the SPU and its own queue.
    pub(crate) fn note_outside_write(&self, address: u32, len: usize) {
        self.ls.note_write(address, len);
        if len != 0 && self.observed.load(Relaxed) {
            add_write(&mut lock(&self.outside_writes), address, len);
            self.call_attention();
        }
    }
}

fn signal_event(signal: Signal) -> u32 {
    [events::SIGNAL_1, events::SIGNAL_2][signal as usize]
}

impl Drop for Port {
    fn drop(&mut self) {
        self.system.memory.unmap(self);
    }
}
