//! Words to and from the host. The inbound mailbox holds four, and each outbound one holds one.

use crate::channel::{self, INBOUND_MAILBOX, INTERRUPT_MAILBOX, OUTBOUND_MAILBOX};

/// Waits for a word from the host.
#[inline]
pub fn receive() -> u32 {
    channel::read::<INBOUND_MAILBOX>()
}

/// The next word from the host, if one has come.
#[inline]
pub fn try_receive() -> Option<u32> {
    channel::try_read::<INBOUND_MAILBOX>()
}

/// Waits for room in the outbound mailbox, and puts a word there.
#[inline]
pub fn send(word: u32) {
    channel::write::<OUTBOUND_MAILBOX>(word);
}

/// Sends a word if there is room, and says whether there was.
#[inline]
#[must_use]
pub fn try_send(word: u32) -> bool {
    (channel::count::<OUTBOUND_MAILBOX>() > 0).then(|| send(word)).is_some()
}

/// Like [`send`], through the mailbox that interrupts the host, which can therefore sleep until then.
#[inline]
pub fn send_interrupt(word: u32) {
    channel::write::<INTERRUPT_MAILBOX>(word);
}
