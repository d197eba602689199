//! Waiting for whichever of several things happens first.

use core::ops::{BitAnd, BitOr};

use crate::channel::{self, EVENT_ACKNOWLEDGE, EVENT_MASK, EVENT_STATUS, READ_EVENT_MASK};

/// A set of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Events(u32);

impl Events {
    /// The empty set.
    pub const NONE: Events = Events(0);
    /// The MFC's queue is no longer full.
    pub const QUEUE_SPACE: Events = Events(0x8);
    /// A word has come into the empty inbound mailbox.
    pub const INBOUND_MAILBOX: Events = Events(0x10);
    /// The decrementer has passed zero.
    pub const DECREMENTER: Events = Events(0x20);
    /// The host has read the interrupt mailbox.
    pub const INTERRUPT_MAILBOX_FREE: Events = Events(0x40);
    /// The host has read the outbound mailbox.
    pub const OUTBOUND_MAILBOX_FREE: Events = Events(0x80);
    /// The second signal register has been written.
    pub const SIGNAL_2: Events = Events(0x100);
    /// The first signal register has been written.
    pub const SIGNAL_1: Events = Events(0x200);
    /// Another processor has written the line that an atomic operation last read.
    pub const RESERVATION_LOST: Events = Events(0x400);

    /// Whether all of `events` are in this set.
    pub const fn contains(self, events: Events) -> bool {
        self.0 & events.0 == events.0
    }
}

impl BitOr for Events {
    type Output = Events;

    fn bitor(self, other: Events) -> Events {
        Events(self.0 | other.0)
    }
}

impl BitAnd for Events {
    type Output = Events;

    fn bitand(self, other: Events) -> Events {
        Events(self.0 & other.0)
    }
}

/// Chooses the events that [`wait`] and [`poll`] give, and returns the earlier choice.
#[inline]
pub fn enable(events: Events) -> Events {
    let earlier = channel::read::<READ_EVENT_MASK>();
    channel::write::<EVENT_MASK>(events.0);
    Events(earlier)
}

/// Waits for at least one enabled event, and gives and acknowledges all that have happened.
///
/// An event may be older than the last look at its cause, so test that again, as with `try_receive`.
#[inline]
pub fn wait() -> Events {
    let events = channel::read::<EVENT_STATUS>();
    channel::write::<EVENT_ACKNOWLEDGE>(events);
    Events(events)
}

/// Like [`wait`], but gives [`Events::NONE`] at once if there is none.
#[inline]
pub fn poll() -> Events {
    if channel::count::<EVENT_STATUS>() > 0 { wait() } else { Events::NONE }
}
