//! Lets an SPE keep the locks of its puts for as long as no other thread wants them.
//!
//! Taking a lock costs more than all the rest of a small put. To other threads a kept lock is one long write, so
//! it changes no order. The SPE frees all of them before it does anything that could wait, and whenever it leaves
//! its engine. A thread that needs one makes it leave, and the SPE then keeps none for ever longer times.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::{GranuleLock, ReservationHolder, Stripe};
use crate::sync::lock;

/// An SPE keeps locks once it has taken this many.
const FIRST_BACKOFF: u64 = 1024;
/// Whenever another thread has had to wait, that many times more must follow.
const BACKOFF_FACTOR: u64 = 8;

/// Everyone who has kept a lock and may do so again.
static KEEPERS: Mutex<Vec<Arc<Keeper>>> = Mutex::new(Vec::new());

/// Its address is its name in [`Stripe::keeper`].
struct Keeper {
    spe: Weak<dyn ReservationHolder>,
    was_asked: AtomicBool,
}

/// Asks whoever keeps the lock of `stripe` to free it.
pub(super) fn ask_for(stripe: &Stripe) {
    let name = stripe.keeper.load(Relaxed);
    if name != 0 {
        let keeper = lock(&KEEPERS).iter().find(|keeper| Arc::as_ptr(keeper).addr() == name).cloned();
        if let Some((keeper, spe)) = keeper.and_then(|keeper| keeper.spe.upgrade().map(|spe| (keeper, spe))) {
            keeper.was_asked.store(true, Ordering::Release);
            spe.request_exit();
        }
    }
}

/// The locks that one SPE keeps. Their stripes have no reservations.
pub(crate) struct KeptLocks {
    keeper: Arc<Keeper>,
    is_registered: bool,
    locks: Vec<GranuleLock>,
    /// Whether [`Self::release`] is sure to come before any wait.
    may_keep: bool,
    /// How many more locks are freed at once, and what that count began at.
    countdown: u64,
    backoff: u64,
}

impl KeptLocks {
    pub(crate) fn new(spe: &Arc<dyn ReservationHolder>) -> KeptLocks {
        KeptLocks {
            keeper: Arc::new(Keeper { spe: Arc::downgrade(spe), was_asked: false.into() }),
            is_registered: false,
            locks: Vec::new(),
            may_keep: false,
            countdown: FIRST_BACKOFF,
            backoff: FIRST_BACKOFF,
        }
    }

    /// Lets puts keep their locks until [`Self::release`], which must come before the thread waits for anything.
    #[inline(always)]
    pub(crate) fn allow(&mut self) {
        self.may_keep = true;
    }

    #[inline(always)]
    pub(crate) fn release(&mut self) {
        self.may_keep = false;
        if !self.locks.is_empty() {
            self.unlock_all();
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.locks.is_empty()
    }

    #[inline(never)]
    fn unlock_all(&mut self) {
        self.locks.drain(..).for_each(|granule| granule.stripe.keeper.store(0, Relaxed));
        if self.keeper.was_asked.load(Ordering::Acquire) {
            self.keeper.was_asked.store(false, Relaxed);
            self.backoff = self.backoff.saturating_mul(BACKOFF_FACTOR);
            self.countdown = self.backoff;
        }
    }

    /// What [`Stripe::keeper`] holds while its lock is one of these.
    #[inline(always)]
    pub(crate) fn name(&self) -> usize {
        Arc::as_ptr(&self.keeper).addr()
    }

    #[inline(always)]
    pub(super) fn contains(&self, stripe: &Stripe) -> bool {
        stripe.keeper.load(Relaxed) == self.name()
    }

    /// [`GranuleLock::stored`], which may keep the lock.
    #[inline(always)]
    pub(super) fn stored(&mut self, mut granule: GranuleLock, address: usize, len: usize) {
        self.countdown = self.countdown.saturating_sub(1);
        if self.countdown == 0 && self.may_keep && granule.reservations().is_empty() {
            self.keep(granule);
        } else {
            granule.stored(address, len);
        }
    }

    #[inline(never)]
    fn keep(&mut self, granule: GranuleLock) {
        if !std::mem::replace(&mut self.is_registered, true) {
            lock(&KEEPERS).push(self.keeper.clone());
        }
        granule.stripe.keeper.store(self.name(), Relaxed);
        self.locks.push(granule);
    }
}

impl Drop for KeptLocks {
    fn drop(&mut self) {
        self.release();
        if self.is_registered {
            lock(&KEEPERS).retain(|keeper| !Arc::ptr_eq(keeper, &self.keeper));
        }
    }
}
