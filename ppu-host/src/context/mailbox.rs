//! Mailboxes and signals. Their words are values, so byte order does not arise.

use std::time::Duration;

use super::{Context, RunState};
use crate::backend::{OutboundMailbox, WakeOn};
use crate::{Error, Result, lock};

const INBOUND_DEPTH: usize = 4;

/// One of the two signal-notification registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The one that `spu_read_signal1` reads.
    One,
    /// The one that `spu_read_signal2` reads.
    Two,
}

/// What a write does to an unread signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SignalMode {
    /// It replaces the unread value.
    #[default]
    Overwrite,
    /// It is ORed into the unread value.
    Or,
}

impl Context {
    /// The mailbox that `spu_read_in_mbox` reads.
    pub fn inbound(&self) -> Inbound<'_> {
        Inbound(self)
    }

    /// The mailbox that `spu_write_out_mbox` writes.
    pub fn outbound(&self) -> Outbound<'_> {
        Outbound(self, OutboundMailbox::Plain)
    }

    /// The mailbox that `spu_write_out_intr_mbox` writes. [`events`](Self::events) takes it over.
    pub fn interrupt(&self) -> Outbound<'_> {
        Outbound(self, OutboundMailbox::Interrupt)
    }

    /// Writes a signal-notification register, whether or not the last word has been read. The simulator first
    /// gives the SPU the moment that it would have on a Cell to read that word.
    pub fn signal(&self, signal: Signal, word: u32) -> Result<()> {
        self.machine().note_caller();
        self.core.device.signal(signal, word)
    }

    /// Makes a non-blocking `attempt`, after giving a simulated SPU time to react: see `Device::poll`.
    fn poll<T>(&self, attempt: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
        self.machine().note_caller();
        let mut result = Ok(None);
        self.core.device.poll(&mut || {
            result = attempt();
            !matches!(result, Ok(None))
        });
        result
    }

    /// Repeats `attempt` until it returns a value. Fails if the run ends or `timeout` passes first.
    fn wait_for_mailbox<T>(
        &self,
        timeout: Option<Duration>,
        what: &str,
        attempt: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let describe = || format!("{what} of SPE {}", self.id());
        let result = self.machine().wait_for(WakeOn::Mailbox, timeout, describe, || {
            attempt().transpose().or_else(|| {
                if !matches!(lock(&self.core.state).run_state, RunState::Ended { .. }) {
                    return None;
                }
                // The SPU may have acted since the first attempt. The host then learns nothing of the run's end.
                attempt().transpose().or_else(|| {
                    let RunState::Ended { outcome, .. } = &self.core.observe_state().run_state else {
                        return None;
                    };
                    Some(Err(outcome.clone().map_or_else(|error| error, Error::Stopped)))
                })
            })
        });
        match result {
            Err(timed_out @ Error::TimedOut(_)) => self.poll(attempt)?.ok_or(timed_out),
            other => other,
        }
    }
}

/// The mailbox from the host to an SPU, which holds four words. It can be filled before a run.
#[derive(Clone, Copy, Debug)]
pub struct Inbound<'a>(&'a Context);

impl Inbound<'_> {
    /// Writes `word`, whether or not a run is under way. If the mailbox is full it waits for room, and fails with
    /// the reason if the run ends instead.
    pub fn send(self, word: u32) -> Result<()> {
        self.send_within(word, None)
    }

    /// [`send`](Self::send), but fails with [`Error::TimedOut`] after `timeout`.
    pub fn send_timeout(self, word: u32, timeout: Duration) -> Result<()> {
        self.send_within(word, Some(timeout))
    }

    /// Writes `word` if there is room, and says whether there was. If not,
    /// [`Event::InboundRoom`](crate::Event::InboundRoom) follows once there is.
    pub fn try_send(self, word: u32) -> Result<bool> {
        let sent = self.0.poll(|| self.attempt(word))?.is_some();
        if let Some(event_queue) = self.0.core.event_queue.get().filter(|_| !sent) {
            event_queue.report_room_later();
        }
        Ok(sent)
    }

    /// How many more words it would take, from 0 to 4.
    pub fn room(self) -> Result<usize> {
        let free = || self.0.core.device.inbound_free();
        self.0.poll(|| Ok(Some(free()?).filter(|&free| free == INBOUND_DEPTH)))?.map_or_else(free, Ok)
    }

    fn attempt(self, word: u32) -> Result<Option<()>> {
        Ok(self.0.core.device.write_inbound(word)?.then_some(()))
    }

    fn send_within(self, word: u32, timeout: Option<Duration>) -> Result<()> {
        self.0.machine().note_caller();
        let attempt = || self.attempt(word);
        attempt()?
            .map_or_else(|| self.0.wait_for_mailbox(timeout, "room in the inbound mailbox", attempt), Ok)
    }
}

/// A mailbox from an SPU to the host, which holds one word. It can be read after a run.
#[derive(Clone, Copy, Debug)]
pub struct Outbound<'a>(&'a Context, OutboundMailbox);

impl Outbound<'_> {
    /// Waits for a word, and takes it. If the run ends instead, it fails with the reason.
    pub fn recv(self) -> Result<u32> {
        self.recv_within(None)
    }

    /// [`recv`](Self::recv), but fails with [`Error::TimedOut`] after `timeout`.
    pub fn recv_timeout(self, timeout: Duration) -> Result<u32> {
        self.recv_within(Some(timeout))
    }

    /// Takes the word, if there is one.
    pub fn try_recv(self) -> Result<Option<u32>> {
        self.0.poll(|| self.attempt())
    }

    fn attempt(self) -> Result<Option<u32>> {
        if self.1 == OutboundMailbox::Interrupt && self.0.core.event_queue.get().is_some() {
            let id = self.0.id();
            return Err(Error::Invalid(format!(
                "the interrupt mailbox of SPE {id} is read through its `events`"
            )));
        }
        self.0.core.device.read_outbound(self.1)
    }

    fn recv_within(self, timeout: Option<Duration>) -> Result<u32> {
        let what = match self.1 {
            OutboundMailbox::Plain => "a word in the outbound mailbox",
            OutboundMailbox::Interrupt => "a word in the interrupt mailbox",
        };
        self.0.wait_for_mailbox(timeout, what, || self.attempt())
    }
}
