//! Locking and spinning, for all layers.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// About what it costs a thread to sleep and be woken. With a shorter spin, two threads that answer each
/// other could each be asleep whenever the other's answer came.
const SPIN: Duration = Duration::from_micros(50);

/// No state here is left invalid by a panic, so a poisoned lock is used like any other.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Polls for a short while, at first without yielding the thread.
pub(crate) fn spin<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    for _ in 0..100 {
        if let Some(result) = ready() {
            return Some(result);
        }
        std::hint::spin_loop();
    }
    let start = Instant::now();
    while start.elapsed() < SPIN {
        std::thread::yield_now();
        if let Some(result) = ready() {
            return Some(result);
        }
    }
    None
}
