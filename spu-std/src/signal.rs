//! The two signal-notification registers, which the host and other SPEs write.

use crate::Ea;
use crate::channel::{self, SIGNAL_1, SIGNAL_2};
use crate::dma::mfc::{self, Command, Tag};
use crate::vector::U32x4;

/// One of this SPE's two registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The first.
    One,
    /// The second.
    Two,
}

impl Signal {
    /// Waits until it has been written, and takes its word.
    #[inline]
    pub fn receive(self) -> u32 {
        match self {
            Signal::One => channel::read::<SIGNAL_1>(),
            Signal::Two => channel::read::<SIGNAL_2>(),
        }
    }

    /// Takes its word, if it has been written.
    #[inline]
    pub fn try_receive(self) -> Option<u32> {
        match self {
            Signal::One => channel::try_read::<SIGNAL_1>(),
            Signal::Two => channel::try_read::<SIGNAL_2>(),
        }
    }
}

/// Writes a word to another SPE's register, whose address `ppu_host::Peer` gives.
pub fn send(register: Ea, word: u32) {
    let (words, tag) = (U32x4::splat(word), Tag::next());
    // Both ends of a transfer must lie alike in their quadwords.
    let local = (&raw const words).cast::<u8>().wrapping_add(register.low() as usize & 12);
    // SAFETY: the command reads a word of `words`, which lasts until the wait has ended.
    unsafe { mfc::issue(Command::SendSignal, local, register, 4, tag) };
    mfc::wait(tag.mask());
}
