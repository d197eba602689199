//! Knowing that no other thread writes to a local store.
//!
//! Compiled code is faster if it may read a location twice, as a vector and as a scalar, or later than
//! the program does. That is right only while the location cannot change by itself. So the first
//! outside write to a running SPE's local store waits until such code has left, and none runs again.

use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Privacy {
    shared: AtomicBool,
    relied_on: AtomicBool,
}

impl Privacy {
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.shared.load(Ordering::Relaxed)
    }

    /// Tells whether the store is private; if so, it stays so until [`Self::end`].
    #[inline]
    pub(crate) fn begin(&self) -> bool {
        self.relied_on.store(true, Ordering::SeqCst);
        let private = !self.shared.load(Ordering::SeqCst);
        if !private {
            self.end();
        }
        private
    }

    #[inline]
    pub(crate) fn end(&self) {
        self.relied_on.store(false, Ordering::Release);
    }

    /// Ends privacy for good. `interrupt` must make compiled code leave soon.
    pub(crate) fn share(&self, interrupt: impl Fn()) {
        if !self.shared.load(Ordering::SeqCst) {
            self.shared.store(true, Ordering::SeqCst);
        }
        while self.relied_on.load(Ordering::SeqCst) {
            interrupt();
            std::thread::yield_now();
        }
    }
}
