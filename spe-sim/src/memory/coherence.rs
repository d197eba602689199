//! Makes each 128-byte line change as a whole, and ends reservations when it does.
//!
//! Host addresses are divided into granules as large as the largest transfer, and each granule belongs
//! to a stripe. A writer holds the stripe's lock. A reader takes none: it copies, and copies again under
//! the lock only if the stripe's sequence number moved. So a transfer costs at most two locks, whatever
//! its size.

use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::sync::{Arc, Mutex, MutexGuard};

use super::{AddressSpace, Inaccessible, LINE_SIZE};
use crate::lock;
use crate::machine::port::Port;

const GRANULE: usize = 0x4000;

struct Reservation {
    line: usize,
    holder: Arc<Port>,
}

#[repr(align(64))]
struct Stripe {
    /// Odd while a write is under way.
    sequence: AtomicU32,
    reservations: Mutex<Vec<Reservation>>,
}

/// A prime number of them, so that buffers a power of two apart do not share stripes.
static STRIPES: [Stripe; 251] =
    [const { Stripe { sequence: AtomicU32::new(0), reservations: Mutex::new(Vec::new()) } }; 251];

fn stripe(address: usize) -> &'static Stripe {
    &STRIPES[address / GRANULE % STRIPES.len()]
}

/// The sole right to write the granule around an address.
pub(crate) struct Exclusive {
    sequence: &'static AtomicU32,
    reservations: MutexGuard<'static, Vec<Reservation>>,
}

impl Exclusive {
    #[inline]
    pub(crate) fn take(address: usize) -> Exclusive {
        let Stripe { sequence, reservations } = stripe(address);
        let reservations = lock(reservations);
        sequence.store(sequence.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        fence(Ordering::Release);
        Exclusive { sequence, reservations }
    }

    /// Ends the reservations on the lines that a store of `len` bytes touched.
    #[inline]
    pub(crate) fn stored(&mut self, address: usize, len: usize) {
        if !self.reservations.is_empty() {
            let lines = address & !(LINE_SIZE - 1)..address + len;
            for lost in self.reservations.extract_if(.., |held| lines.contains(&held.line)) {
                lost.holder.lose_reservation();
            }
        }
    }

    /// Gives `holder`, which has no reservation, one on `line`.
    pub(crate) fn reserve(&mut self, line: usize, holder: &Arc<Port>) {
        holder.reserved.store(true, Ordering::Relaxed);
        self.reservations.push(Reservation { line, holder: holder.clone() });
    }

    /// Ends `holder`'s reservation in this granule without an event, and says whether it had one.
    pub(crate) fn give_up(&mut self, holder: &Arc<Port>) -> bool {
        self.reservations.retain(|held| !Arc::ptr_eq(&held.holder, holder));
        holder.reserved.swap(false, Ordering::Relaxed)
    }
}

impl Drop for Exclusive {
    #[inline]
    fn drop(&mut self) {
        self.sequence.store(self.sequence.load(Ordering::Relaxed).wrapping_add(1), Ordering::Release);
    }
}

/// Cuts `len` bytes at `address` between granules: the offset and length of each piece.
#[inline]
fn pieces(address: usize, len: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let piece = (done, (len - done).min(GRANULE - address.wrapping_add(done) % GRANULE));
        done += piece.1;
        (piece.1 != 0).then_some(piece)
    })
}

/// Copies out of shared memory.
///
/// # Safety
/// As for [`AddressSpace::copy`].
#[inline]
pub(crate) unsafe fn read(
    space: &dyn AddressSpace,
    to: *mut u8,
    shared: *const u8,
    len: usize,
) -> Result<(), Inaccessible> {
    for (offset, len) in pieces(shared.addr(), len) {
        let from = shared.wrapping_add(offset);
        // SAFETY: the piece lies within the caller's ranges.
        let copy = || unsafe { space.copy(to.wrapping_add(offset), from, len) };
        let stripe = stripe(from.addr());
        let before = stripe.sequence.load(Ordering::Acquire);
        if before.is_multiple_of(2) {
            copy()?;
            fence(Ordering::Acquire);
            if stripe.sequence.load(Ordering::Relaxed) == before {
                continue;
            }
        }
        let _writers_excluded = lock(&stripe.reservations);
        copy()?;
    }
    Ok(())
}

/// Copies into shared memory.
///
/// # Safety
/// As for [`AddressSpace::copy`].
#[inline]
pub(crate) unsafe fn write(
    space: &dyn AddressSpace,
    shared: *mut u8,
    from: *const u8,
    len: usize,
) -> Result<(), Inaccessible> {
    for (offset, len) in pieces(shared.addr(), len) {
        let to = shared.wrapping_add(offset);
        let mut exclusive = Exclusive::take(to.addr());
        // SAFETY: the piece lies within the caller's ranges.
        unsafe { space.copy(to, from.wrapping_add(offset), len) }?;
        exclusive.stored(to.addr(), len);
    }
    Ok(())
}
