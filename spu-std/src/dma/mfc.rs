//! The MFC's commands and tags.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Ea;
use crate::channel::{self, MFC_EAH, MFC_EAL, MFC_LSA, MFC_SIZE, MFC_TAG, TAG_MASK, TAG_STATUS, TAG_UPDATE};

/// The most bytes that one command or list element moves.
pub(crate) const MAX_SIZE: usize = 0x4000;

#[derive(Clone, Copy)]
pub(crate) enum Command {
    Put = 0x20,
    PutList = 0x24,
    Get = 0x40,
    /// It comes after the earlier commands of its tag.
    GetFenced = 0x42,
    GetList = 0x44,
    SendSignal = 0xa0,
    PutIfReserved = 0xb4,
    Sync = 0xcc,
    GetAndReserve = 0xd0,
}

/// A group of commands that are awaited together.
#[derive(Clone, Copy)]
pub(crate) struct Tag(u32);

impl Tag {
    /// Those from here on are kept for offloaded loops, as they are in C.
    const SHARED: u32 = 29;
    pub(crate) const TILES: [Tag; 2] = [Tag(29), Tag(30)];
    pub(crate) const CONTROL: Tag = Tag(31);

    /// Tags are given out in turn. If two transfers get the same one, a wait for either is only longer.
    #[inline]
    pub(crate) fn next() -> Tag {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let tag = NEXT.load(Relaxed);
        NEXT.store(if tag + 1 == Tag::SHARED { 0 } else { tag + 1 }, Relaxed);
        Tag(tag)
    }

    #[inline]
    pub(crate) fn mask(self) -> u32 {
        1 << (self.0 % 32)
    }
}

/// # Safety
///
/// Until its tag has been awaited, the program must leave alone the quadwords that the command writes, and not change
/// those that it reads.
#[inline]
pub(crate) unsafe fn issue(command: Command, local: *const u8, remote: Ea, size: usize, tag: Tag) {
    channel::write::<MFC_LSA>(local.expose_provenance() as u32);
    channel::write::<MFC_EAH>((remote.get() >> 32) as u32);
    channel::write::<MFC_EAL>(remote.low());
    channel::write::<MFC_SIZE>(size as u32);
    channel::write::<MFC_TAG>(tag.0);
    // SAFETY: the caller promises it.
    unsafe { channel::start_command(command as u32) };
}

/// Moves any number of bytes between two places that start quadwords, in the sizes that the MFC allows.
///
/// # Safety
///
/// As for [`issue`].
#[inline]
pub(crate) unsafe fn transfer(command: Command, local: *const u8, remote: Ea, size: usize, tag: Tag) {
    let mut done = 0;
    while done < size {
        let piece = match size - done {
            rest @ ..16 => 1 << rest.checked_ilog2().unwrap_or(0),
            rest => rest.min(MAX_SIZE) & !15,
        };
        // SAFETY: the caller promises it for the whole.
        unsafe { issue(command, local.wrapping_add(done), remote.offset(done as u64), piece, tag) };
        done += piece;
    }
}

#[inline]
fn status(mask: u32, condition: u32) -> u32 {
    channel::write::<TAG_MASK>(mask);
    channel::write::<TAG_UPDATE>(condition);
    channel::read::<TAG_STATUS>()
}

/// Waits until every command of these tags has ended.
#[inline]
pub(crate) fn wait(mask: u32) {
    const ALL: u32 = 2;
    status(mask, ALL);
}

#[inline]
pub(crate) fn has_ended(tag: Tag) -> bool {
    const AT_ONCE: u32 = 0;
    status(tag.mask(), AT_ONCE) != 0
}

/// Waits until all that has been put can be seen by other processors.
pub(crate) fn synchronise() {
    wait(u32::MAX);
    // SAFETY: it moves nothing.
    unsafe { issue(Command::Sync, core::ptr::null(), Ea::new(0), 0, Tag::CONTROL) };
    wait(Tag::CONTROL.mask());
}
