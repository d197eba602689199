//! What a context does, as a crossbeam channel.

use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender};

use super::Context;
use crate::backend::{Device, Outbox};
use crate::{Result, Stop, lock};

/// With this many events unread, words stay in the interrupt mailbox, and so the SPU waits.
const BACKLOG: usize = 1024;

/// Something that a context did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The SPU wrote this word to its interrupt mailbox.
    Interrupt(u32),
    /// The inbound mailbox, which [`try_send`](crate::Inbound::try_send) found full, has room.
    InboundRoom,
    /// A run ended, as [`Context::wait`] would say.
    Stopped(Result<Stop>),
}

pub(super) struct Feed {
    device: Arc<dyn Device>,
    sender: Sender<Event>,
    receiver: Receiver<Event>,
    /// Whether a sender waits for room. The lock also keeps events in order.
    wants_room: Mutex<bool>,
}

impl Feed {
    /// Turns the state of the mailboxes into events, and says whether one is held back. A mailbox that
    /// cannot be read counts as idle: the run fails then too, and that is reported.
    fn collect(&self, backlog: usize) -> bool {
        let mut wants_room = lock(&self.wants_room);
        if *wants_room && self.device.inbound_free().is_ok_and(|free| free != 0) {
            *wants_room = false;
            self.send(Event::InboundRoom);
        }
        if self.sender.len() >= backlog {
            return true;
        }
        if let Ok(Some(word)) = self.device.read_outbound(Outbox::Interrupt) {
            self.send(Event::Interrupt(word));
        }
        false
    }

    pub(super) fn announce_room(&self) {
        *lock(&self.wants_room) = true;
        self.collect(0);
    }

    pub(super) fn stopped(&self, outcome: Result<Stop>) {
        self.collect(usize::MAX);
        self.send(Event::Stopped(outcome));
    }

    fn send(&self, event: Event) {
        self.sender.send(event).expect("the feed keeps a receiver");
    }
}

impl Context {
    /// Its events from now on, in order, for `recv` or `select!`. Call it before starting the program.
    ///
    /// Every call gives the same channel, which closes when the context is dropped. Words of the interrupt
    /// mailbox now arrive only there. While 1,024 events are unread, that mailbox is left full.
    pub fn events(&self) -> Result<Receiver<Event>> {
        let mut watcher = lock(&self.watcher);
        if let Some(feed) = self.core.feed.get() {
            return Ok(feed.receiver.clone());
        }
        let (sender, receiver) = crossbeam_channel::unbounded();
        let device = self.core.device.clone();
        let feed = Arc::new(Feed { device: device.clone(), sender, receiver, wants_room: false.into() });
        // The device keeps the closure, and the feed keeps the device.
        let weak = Arc::downgrade(&feed);
        *watcher =
            Some(device.watch(Arc::new(move || weak.upgrade().is_some_and(|feed| feed.collect(BACKLOG))))?);
        let feed = self.core.feed.get_or_init(|| feed);
        feed.collect(BACKLOG);
        Ok(feed.receiver.clone())
    }
}
