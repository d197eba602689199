//! Delivers a context's events through a crossbeam channel.

use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender};

use super::Context;
use crate::backend::{Device, OutboundMailbox};
use crate::receipt::Receipt;
use crate::{Machine, Result, Stop, lock};

/// With this many events unread, the interrupt mailbox is no longer emptied, so the SPU blocks.
const MAX_UNREAD: usize = 1024;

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

pub(super) struct EventQueue {
    machine: Machine,
    device: Arc<dyn Device>,
    sender: Sender<Event>,
    receiver: Receiver<Event>,
    /// Whether `try_send` has found the inbound mailbox full. The lock also keeps events in order.
    wants_room: Mutex<bool>,
}

impl EventQueue {
    /// Turns the state of the mailboxes into events. Returns `true` if `max_unread` events are queued, in
    /// which case the interrupt mailbox was not read. A read error is ignored, since it also fails the run
    /// and is reported there.
    fn poll_mailboxes(&self, max_unread: usize) -> bool {
        let mut wants_room = lock(&self.wants_room);
        if *wants_room && self.device.inbound_free().is_ok_and(|free| free != 0) {
            *wants_room = false;
            self.send(Event::InboundRoom);
        }
        if self.sender.len() >= max_unread {
            return true;
        }
        if let Ok(Some(word)) = self.device.read_outbound(OutboundMailbox::Interrupt) {
            self.send(Event::Interrupt(word));
        }
        false
    }

    /// Sends [`Event::InboundRoom`] as soon as the inbound mailbox has room, which may be now.
    pub(super) fn report_room_later(&self) {
        *lock(&self.wants_room) = true;
        self.poll_mailboxes(0);
    }

    pub(super) fn stopped(&self, outcome: Result<Stop>) {
        self.poll_mailboxes(usize::MAX);
        self.send(Event::Stopped(outcome));
    }

    /// How many unread events carry `receipt`.
    pub(super) fn unread_copies(&self, receipt: &Receipt) -> usize {
        let _in_order = lock(&self.wants_room);
        let unread: Vec<_> = self.receiver.try_iter().collect();
        let carries = |event: &&Event| matches!(event, Event::Stopped(Err(error)) if Receipt::of(error) == Some(receipt));
        let copies = unread.iter().filter(carries).count();
        unread.into_iter().for_each(|event| self.send(event));
        copies
    }

    fn send(&self, event: Event) {
        self.sender.send(event).expect("the queue keeps a receiver");
        self.machine.notify();
    }
}

impl Context {
    /// Its events from now on, in order, for `recv` or `select!`. Call it before starting the program.
    ///
    /// Every call gives the same channel, which closes when the context is dropped. Words of the interrupt
    /// mailbox now arrive only there. While 1,024 events are unread, that mailbox is left full.
    pub fn events(&self) -> Result<Receiver<Event>> {
        self.machine().note_caller();
        let mut watcher = lock(&self.watcher);
        if let Some(event_queue) = self.core.event_queue.get() {
            return Ok(event_queue.receiver.clone());
        }
        let (sender, receiver) = crossbeam_channel::unbounded();
        let device = self.core.device.clone();
        let event_queue = Arc::new(EventQueue {
            machine: self.machine().clone(),
            device: device.clone(),
            sender,
            receiver,
            wants_room: false.into(),
        });
        // A strong reference would be a cycle: the device owns the closure, and the queue owns the device.
        let weak = Arc::downgrade(&event_queue);
        *watcher = Some(device.watch(Arc::new(move || {
            weak.upgrade().is_some_and(|event_queue| event_queue.poll_mailboxes(MAX_UNREAD))
        }))?);
        let event_queue = self.core.event_queue.get_or_init(|| event_queue);
        event_queue.poll_mailboxes(MAX_UNREAD);
        Ok(event_queue.receiver.clone())
    }
}
