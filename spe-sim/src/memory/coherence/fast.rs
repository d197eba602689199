//! The usual transfer, which needs no waiting.

use std::sync::atomic::{Ordering, fence};

use spe_isa::mfc::Direction;

use super::kept::KeptLocks;
use super::{GRANULE, Stripe, WRITING};
use crate::memory::GuardedCopy;

/// Moves `len` bytes of ordinary memory, if that takes no waiting and they lie in at most two granules. `remote`
/// is the side in main storage. If this gives `false`, some bytes of a get may have moved, and the caller must
/// do the whole transfer.
///
/// # Safety
/// The ranges are valid and do not overlap, and `len` is not 0.
#[inline(always)]
pub(crate) unsafe fn try_fast_transfer(
    direction: Direction,
    local: *mut u8,
    remote: *mut u8,
    len: usize,
    kept: &mut KeptLocks,
) -> bool {
    if remote.addr() % GRANULE + len > GRANULE {
        // SAFETY: the caller vouches for the ranges.
        return len <= GRANULE && unsafe { try_fast_transfer_across(direction, local, remote, len, kept) };
    }
    let stripe = Stripe::of(remote.addr());
    let (to, from) = if direction == Direction::Get { (local, remote) } else { (remote, local) };
    if kept.contains(stripe) {
        // SAFETY: as above.
        unsafe { copy_nonoverlapping(to, from, len) };
        return true;
    }
    if direction == Direction::Get {
        // SAFETY: as above.
        return stripe
            .read_optimistically(
                #[inline(always)]
                || unsafe { copy_nonoverlapping(to, from, len) },
            )
            .is_some();
    }
    let Some(granule) = stripe.try_lock(WRITING) else { return false };
    // SAFETY: as above.
    unsafe { copy_nonoverlapping(to, from, len) };
    kept.stored(granule, remote.addr(), len);
    true
}

/// [`try_fast_transfer`] within one granule of a C host's memory.
///
/// # Safety
/// `copy` can take the ranges, which do not overlap.
#[inline(never)]
pub(crate) unsafe fn try_guarded_transfer(
    direction: Direction,
    local: *mut u8,
    remote: *mut u8,
    len: usize,
    copy: GuardedCopy,
) -> bool {
    if remote.addr() % GRANULE + len > GRANULE {
        return false;
    }
    let stripe = Stripe::of(remote.addr());
    // SAFETY: the caller vouches for the ranges.
    let copy = |to, from| unsafe { copy(to, from, len) }.is_ok();
    if direction == Direction::Get {
        return stripe.read_optimistically_if_unreserved(|| copy(local, remote)) == Some(true);
    }
    let Some(granule) = stripe.try_lock(WRITING) else { return false };
    let stored = copy(remote, local);
    if stored {
        granule.stored(remote.addr(), len);
    }
    // A C host reads its memory without looking at the sequence number.
    fence(Ordering::SeqCst);
    stored
}

/// [`try_fast_transfer`] over the boundary of two granules, as most large transfers are, in one copy.
///
/// # Safety
/// As for [`try_fast_transfer`].
#[inline(never)]
unsafe fn try_fast_transfer_across(
    direction: Direction,
    local: *mut u8,
    remote: *mut u8,
    len: usize,
    kept: &mut KeptLocks,
) -> bool {
    kept.release();
    let (first, second) = (Stripe::of(remote.addr()), Stripe::of(remote.addr() + len - 1));
    if direction == Direction::Get {
        // SAFETY: the caller vouches for the ranges.
        let copy = || unsafe { local.copy_from_nonoverlapping(remote, len) };
        return first.read_optimistically(|| second.read_optimistically(copy)).flatten().is_some();
    }
    let Some(first) = first.try_lock(WRITING) else { return false };
    let Some(second) = second.try_lock(WRITING) else { return false };
    // SAFETY: as above.
    unsafe { remote.copy_from_nonoverlapping(local, len) };
    first.stored(remote.addr(), len);
    second.stored(remote.addr(), len);
    true
}

/// Short copies go by quadwords. That saves a call, and the host can forward the SPU's latest stores to
/// loads of their own width, where the wider loads of `memcpy` would stall.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(crate) unsafe fn copy_nonoverlapping(to: *mut u8, from: *const u8, len: usize) {
    let quadwords = |first: usize, count: usize| {
        // SAFETY: every call below stays within `len` bytes.
        unsafe { to.add(first).copy_from_nonoverlapping(from.add(first), 16 * count) }
    };
    // Each arm copies from both ends, and the halves may meet or cross.
    let both_ends = |count: usize| {
        quadwords(0, count);
        quadwords(len - 16 * count, count);
    };
    // SAFETY: every call below passes `len`. Where that is a constant, the copy is one move.
    let exactly = |len: usize| unsafe { to.copy_from_nonoverlapping(from, len) };
    if len > 32 {
        match len {
            65..=128 => both_ends(4),
            ..=64 => both_ends(2),
            129..=256 => both_ends(8),
            _ => exactly(len),
        }
    } else if len >= 16 {
        both_ends(1);
    } else if len == 4 {
        exactly(4);
    } else {
        exactly(len);
    }
}
