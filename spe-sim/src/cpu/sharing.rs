//! Tracks whether another thread may write to a local store while its SPU runs.
//!
//! Compiled code is faster if it may read a location twice, as a vector and as a scalar, or later than
//! the program does. That is right only while no other thread can change the location. So the first
//! outside write to a running SPE's local store waits until such code has left, and none runs again.

use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Sharing {
    is_shared: AtomicBool,
    /// Set while code runs that assumes that no other thread writes.
    is_held_exclusively: AtomicBool,
}

impl Sharing {
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    /// Keeps other writers out until [`Self::release`]. Fails if the local store is shared already.
    #[inline]
    pub(crate) fn try_acquire(&self) -> bool {
        self.is_held_exclusively.store(true, Ordering::SeqCst);
        let is_acquired = !self.is_shared.load(Ordering::SeqCst);
        if !is_acquired {
            self.release();
        }
        is_acquired
    }

    #[inline]
    pub(crate) fn release(&self) {
        self.is_held_exclusively.store(false, Ordering::Release);
    }

    /// Makes the local store shared for good. `interrupt` must make compiled code leave soon.
    pub(crate) fn share(&self, interrupt: impl Fn()) {
        if !self.is_shared.load(Ordering::SeqCst) {
            self.is_shared.store(true, Ordering::SeqCst);
        }
        while self.is_held_exclusively.load(Ordering::SeqCst) {
            interrupt();
            std::thread::yield_now();
        }
    }
}
