//! Tracks whether another thread may write to a local store while its SPU runs.
//!
//! Compiled code is faster if it may load a location twice, as a vector and as a scalar, or later than the
//! program does. That is valid only while no other thread can change the location. So the first write from
//! another thread waits until such code has exited, and from then on the JIT compiles without those
//! optimisations.

use std::sync::atomic::{AtomicBool, Ordering};

/// What compiled code assumes about other threads' writes to local store.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// There are none, which [`Sharing::try_acquire`] ensures.
    Exclusive,
    /// They may happen at any time.
    Shared,
}

#[derive(Default)]
pub(crate) struct Sharing {
    is_shared: AtomicBool,
    /// Set while compiled code runs that assumes that no other thread writes.
    is_held_exclusively: AtomicBool,
}

impl Sharing {
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    /// Whether exclusive code is running. If so, the caller is that code's own thread, or has not called
    /// [`Self::share`] and so must not write.
    #[inline]
    pub(crate) fn is_exclusive(&self) -> bool {
        self.is_held_exclusively.load(Ordering::Relaxed) && !self.is_shared()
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

    /// Marks the local store as shared, permanently, and waits for exclusive code to exit. `interrupt` must
    /// ask that code to exit.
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
