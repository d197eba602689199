//! Makes each 128-byte line change as a whole, and ends reservations when it does.
//!
//! Host addresses are divided into granules as large as the largest transfer, and each granule belongs
//! to a stripe. A writer holds the stripe's lock. A reader takes none: it copies, and copies again under
//! the lock only if the stripe's sequence number moved. So a transfer costs at most two locks, whatever
//! its size.
//!
//! The lock is a bit of the sequence number: one atomic operation takes it and a plain store frees it.
//! Taking it and a reader's first load are sequentially consistent. So of two threads that each write a
//! line and then read the other's, at least one sees the write, or sees that it must wait for it.
//!
//! A C host stores without the lock, so its stores show only as a difference from what `getllar` read. Every
//! transfer that reads a reserved line looks for that difference, because the host may undo it before `putllc`.

pub(crate) mod fast;
pub(crate) mod kept;

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering, fence};
use std::time::Duration;

use super::{AddressSpace, Inaccessible, LINE_SIZE, Line};
use crate::sync::spin;

const GRANULE: usize = 0x4000;
const STRIPE_COUNT: usize = 256;

/// The low bits of a sequence number. Adding `WRITING` a second time carries into the count above them.
const LOCKED: u32 = 1;
const WRITING: u32 = 2;

/// What compiled code needs to find a granule's stripe, and to read under it.
pub(crate) mod layout {
    use std::mem::offset_of;

    use super::{GRANULE, STRIPE_COUNT, STRIPES, Stripe};

    pub(crate) const GRANULE_SHIFT: u8 = GRANULE.ilog2() as u8;
    pub(crate) const HASH_FACTOR: u32 = 0x9E37_79B9;
    pub(crate) const HASH_SHIFT: u8 = 32 - STRIPE_COUNT.ilog2() as u8;
    pub(crate) const STRIPE_SHIFT: u8 = size_of::<Stripe>().ilog2() as u8;
    const _: () = assert!(size_of::<Stripe>().is_power_of_two());
    pub(crate) const SEQUENCE: usize = offset_of!(Stripe, sequence);
    pub(crate) const KEEPER: usize = offset_of!(Stripe, keeper);
    pub(crate) const LOCKED: u32 = super::LOCKED;
    pub(crate) const WRITING: u32 = super::WRITING;

    pub(crate) fn stripes_address() -> usize {
        STRIPES.as_ptr().expose_provenance()
    }
}

/// An MFC, as far as its reservation and its locks concern other threads.
pub(crate) trait ReservationHolder: Send + Sync {
    /// Whether it holds a reservation. This changes only under the lock of the reserved line.
    fn is_reserved(&self) -> &AtomicBool;

    /// Raises the lost-reservation event, and then clears [`Self::is_reserved`]. [`Self::wake`] must follow.
    fn lose_reservation(&self);

    /// Wakes its SPE. That is best done with no lock held, since the SPE will want to read the line.
    fn wake(&self);

    /// Makes its SPE leave its engine soon, and so free the locks that it [keeps](kept).
    fn request_exit(&self);
}

struct Reservation {
    line: usize,
    holder: Arc<dyn ReservationHolder>,
    /// What `getllar` read, if the line can be written without the lock. Boxed, so that the rest is cheap to move.
    contents: Option<Box<Line>>,
}

#[repr(align(64))]
struct Stripe {
    sequence: AtomicU32,
    /// Set if a reservation may have `contents`. Readers then take the lock, to compare them.
    has_contents: AtomicBool,
    /// Who [keeps](kept) the lock between transfers, or 0.
    keeper: AtomicUsize,
    reservations: UnsafeCell<Vec<Reservation>>,
}

// SAFETY: only the thread that set `LOCKED` reaches the reservations, which are `Send`.
unsafe impl Sync for Stripe {}

static STRIPES: [Stripe; STRIPE_COUNT] = [const { Stripe::new() }; STRIPE_COUNT];

impl Stripe {
    const fn new() -> Stripe {
        Stripe {
            sequence: AtomicU32::new(0),
            has_contents: AtomicBool::new(false),
            keeper: AtomicUsize::new(0),
            reservations: UnsafeCell::new(Vec::new()),
        }
    }

    #[inline(always)]
    fn of(address: usize) -> &'static Stripe {
        // Fibonacci hashing, so that buffers a power of two apart do not share stripes.
        &STRIPES
            [(((address / GRANULE) as u32).wrapping_mul(layout::HASH_FACTOR) >> layout::HASH_SHIFT) as usize]
    }

    /// `intent` is `WRITING`, or 0 if readers need not retry.
    #[inline(always)]
    fn try_lock(&'static self, intent: u32) -> Option<GranuleLock> {
        let free = self.sequence.load(Ordering::Relaxed) & !(LOCKED | WRITING);
        self.sequence
            .compare_exchange(free, free | LOCKED | intent, Ordering::SeqCst, Ordering::Relaxed)
            .ok()?;
        fence(Ordering::Release);
        Some(GranuleLock { stripe: self, unlocked: free.wrapping_add(2 * intent) })
    }

    /// Freeing the lock wakes no thread, so after its spin a waiter polls between short sleeps.
    #[cold]
    fn await_lock(&'static self, intent: u32) -> GranuleLock {
        let is_free = || {
            kept::ask_for(self);
            self.sequence.load(Ordering::Relaxed) & LOCKED == 0
        };
        loop {
            match spin(|| is_free().then(|| self.try_lock(intent)).flatten()) {
                Some(granule) => return granule,
                None => std::thread::sleep(Duration::from_micros(50)),
            }
        }
    }

    #[inline(always)]
    fn lock(&'static self, intent: u32) -> GranuleLock {
        self.try_lock(intent).unwrap_or_else(|| self.await_lock(intent))
    }

    /// Runs `read` without the lock. Gives `None` if a write may have come in between.
    #[inline(always)]
    fn read_optimistically<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        let before = self.sequence.load(Ordering::SeqCst);
        if before & WRITING != 0 {
            return None;
        }
        let result = read();
        fence(Ordering::Acquire);
        // The lock bit alone may differ, since a holder that sets only that bit writes nothing.
        let changed_bits = self.sequence.load(Ordering::Relaxed) ^ before;
        (changed_bits & !LOCKED == 0).then_some(result)
    }

    /// [`Self::read_optimistically`], which also gives `None` if what was read has to be compared with reservations.
    #[inline(always)]
    fn read_optimistically_if_unreserved<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        self.read_optimistically(read).filter(|_| !self.has_contents.load(Ordering::Relaxed))
    }
}

/// The sole right to write the granule around an address, and to change the reservations in it.
pub(crate) struct GranuleLock {
    stripe: &'static Stripe,
    /// The sequence number that frees the lock.
    unlocked: u32,
}

impl GranuleLock {
    #[inline]
    pub(crate) fn for_writing(address: usize) -> GranuleLock {
        Stripe::of(address).lock(WRITING)
    }

    /// For a holder that writes nothing in the granule.
    #[inline]
    pub(crate) fn for_reading(address: usize) -> GranuleLock {
        Stripe::of(address).lock(0)
    }

    #[inline(always)]
    fn reservations(&mut self) -> &mut Vec<Reservation> {
        // SAFETY: `self` holds the stripe's lock, and is borrowed for as long as the result.
        unsafe { &mut *self.stripe.reservations.get() }
    }

    /// Ends the reservations on the lines that a store of `len` bytes touched, and frees the lock.
    #[inline(always)]
    pub(crate) fn stored(mut self, address: usize, len: usize) {
        if !self.reservations().is_empty() {
            let lines = address & !(LINE_SIZE - 1)..address + len;
            self.end_reservations_and_unlock(|held| lines.contains(&held.line));
        }
    }

    /// Ends the reservations that read `old` at `line`, which has been found to hold something else, and frees
    /// the lock.
    pub(crate) fn found_changed(self, line: usize, old: &Line) {
        self.end_reservations_and_unlock(|held| held.line == line && held.contents.as_deref() == Some(old));
    }

    #[cold]
    #[inline(never)]
    fn end_reservations_and_unlock(mut self, is_lost: impl FnMut(&Reservation) -> bool) {
        let losers = self.end_reservations(is_lost);
        drop(self);
        losers.iter().for_each(|loser| loser.wake());
    }

    #[cold]
    fn end_reservations_now(&mut self, is_lost: impl FnMut(&Reservation) -> bool) {
        self.end_reservations(is_lost).iter().for_each(|loser| loser.wake());
    }

    /// Gives the holders, which the caller must wake.
    fn end_reservations(
        &mut self,
        mut is_lost: impl FnMut(&Reservation) -> bool,
    ) -> Vec<Arc<dyn ReservationHolder>> {
        let losers = self.reservations().extract_if(.., |held| is_lost(held)).map(|lost| lost.holder);
        losers.inspect(|loser| loser.lose_reservation()).collect()
    }

    /// Copies `len` bytes of this granule, and ends the reservations on those of its lines that have changed.
    ///
    /// # Safety
    /// As for [`AddressSpace::copy`].
    #[cold]
    unsafe fn read(
        &mut self,
        space: &dyn AddressSpace,
        to: *mut u8,
        from: *const u8,
        len: usize,
    ) -> Result<(), Inaccessible> {
        let (start, end) = (from.addr(), from.addr() + len);
        // SAFETY: the caller vouches for the ranges.
        unsafe { space.copy(to, from, len) }?;
        self.end_reservations_now(|held| {
            let (first, last) = (start.max(held.line), end.min(held.line + LINE_SIZE));
            let Some(contents) = held.contents.as_deref().filter(|_| first < last) else { return false };
            // The bytes that the reader got count, even if the host has restored them since.
            let mut seen = [0; LINE_SIZE];
            let line = seen.as_mut_ptr();
            // SAFETY: `getllar` has read the whole line from this memory, and `first..last` lies in both ranges.
            let copied = unsafe {
                space.copy(line, from.with_addr(held.line), LINE_SIZE).and_then(|()| {
                    space.copy(line.add(first - held.line), to.wrapping_add(first - start), last - first)
                })
            };
            copied.is_err() || seen != *contents
        });
        let has_contents = self.reservations().iter().any(|held| held.contents.is_some());
        self.stripe.has_contents.store(has_contents, Ordering::Relaxed);
        Ok(())
    }

    /// Gives `holder`, which has no reservation, one on `line`. `contents` are what it read there, if the
    /// line can be written without the lock.
    #[inline(always)]
    pub(crate) fn reserve(
        &mut self,
        line: usize,
        holder: Arc<dyn ReservationHolder>,
        contents: Option<&Line>,
    ) {
        if contents.is_some() {
            self.end_reservations_now(|held| held.line == line && held.contents.as_deref() != contents);
            self.stripe.has_contents.store(true, Ordering::Relaxed);
        }
        holder.is_reserved().store(true, Ordering::Relaxed);
        self.reservations().push(Reservation { line, holder, contents: contents.copied().map(Box::new) });
    }

    /// Ends `holder`'s reservation in this granule without an event. If it had one, gives back the reference that
    /// [`Self::reserve`] took.
    #[inline]
    pub(crate) fn release_reservation(
        &mut self,
        holder: &Arc<dyn ReservationHolder>,
    ) -> Option<Arc<dyn ReservationHolder>> {
        let place = self.reservations().iter().position(|held| Arc::ptr_eq(&held.holder, holder))?;
        holder.is_reserved().store(false, Ordering::Relaxed);
        Some(self.reservations().remove(place).holder)
    }
}

impl Drop for GranuleLock {
    #[inline]
    fn drop(&mut self) {
        self.stripe.sequence.store(self.unlocked, Ordering::Release);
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
    remote: *const u8,
    len: usize,
) -> Result<(), Inaccessible> {
    for (offset, len) in pieces(remote.addr(), len) {
        let from = remote.wrapping_add(offset);
        let to = to.wrapping_add(offset);
        // SAFETY: the piece lies within the caller's ranges.
        unsafe {
            Stripe::of(from.addr())
                .read_optimistically_if_unreserved(|| space.copy(to, from, len))
                .unwrap_or_else(|| GranuleLock::for_reading(from.addr()).read(space, to, from, len))?;
        }
    }
    Ok(())
}

/// Copies a line for an SPE that polls its own reservation, and so should leave the lock to writers.
///
/// # Safety
/// `line` is an aligned line within a block of `space`.
#[inline]
pub(crate) unsafe fn poll_line(
    space: &dyn AddressSpace,
    line: *const u8,
    to: &mut Line,
) -> Result<(), Inaccessible> {
    let to = to.as_mut_ptr();
    // SAFETY: the caller vouches for `line`, and the array is as long.
    let copy = || unsafe { space.copy(to, line, LINE_SIZE) };
    Stripe::of(line.addr()).read_optimistically(copy).unwrap_or_else(|| {
        let _writers_excluded = GranuleLock::for_reading(line.addr());
        copy()
    })
}

/// Copies into shared memory.
///
/// # Safety
/// As for [`AddressSpace::copy`].
#[inline]
pub(crate) unsafe fn write(
    space: &dyn AddressSpace,
    remote: *mut u8,
    from: *const u8,
    len: usize,
) -> Result<(), Inaccessible> {
    for (offset, len) in pieces(remote.addr(), len) {
        let to = remote.wrapping_add(offset);
        let granule = GranuleLock::for_writing(to.addr());
        // SAFETY: the piece lies within the caller's ranges.
        unsafe { space.copy(to, from.wrapping_add(offset), len) }?;
        granule.stored(to.addr(), len);
    }
    // An SPU reads its local store, and a C host its memory, without looking at the sequence number.
    fence(Ordering::SeqCst);
    Ok(())
}
