//! Locking and spinning, for all layers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// About what it costs a thread to sleep and be woken. With a shorter spin, two threads that answer each
/// other could each be asleep whenever the other's answer came.
pub(crate) const SPIN: Duration = Duration::from_micros(50);
/// A yield that takes this long has given the core to a thread that computes.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// No wait then yields for this many times as long, so that slow yields take a small share of the time.
const BACKOFF_FACTOR: u32 = 32;
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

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
    poll_between_yields(SPIN, ready)
}

/// Polls for up to `limit`, and yields the thread in between. On a busy host it polls only once.
///
/// A yield is the cheapest way to let another waiting thread answer. But a thread that computes keeps the core for
/// its whole time slice, while one that sleeps instead gets it back as soon as it is woken.
pub fn poll_between_yields<T>(limit: Duration, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let mut result = ready();
    if result.is_none() {
        let start = Instant::now();
        let mut now = start;
        while result.is_none() && now - start < limit && !LOAD.is_busy(now) {
            now = LOAD.timed_yield(now);
            result = ready();
        }
    }
    result
}

/// Yields the thread, and learns from that whether the host is busy.
pub(crate) fn yield_core() {
    LOAD.timed_yield(Instant::now());
}

/// Whether threads that compute have lately been competing for our cores.
pub(crate) fn is_host_busy() -> bool {
    LOAD.is_busy(Instant::now())
}

static LOAD: Load = Load::new();

/// Judges by the time that yields take whether the host is busy.
struct Load {
    /// Lets a quiet host skip the lock.
    was_busy: AtomicBool,
    busy_until: Mutex<Option<Instant>>,
}

impl Load {
    const fn new() -> Load {
        Load { was_busy: AtomicBool::new(false), busy_until: Mutex::new(None) }
    }

    /// Yields at the time `start`, and gives the time afterwards.
    fn timed_yield(&self, start: Instant) -> Instant {
        std::thread::yield_now();
        let end = Instant::now();
        self.record_yield(start, end);
        end
    }

    fn record_yield(&self, start: Instant, end: Instant) {
        if end - start >= SLOW_YIELD {
            let mut busy_until = lock(&self.busy_until);
            *busy_until = Some(end + LONGEST_BACKOFF.min((end - start) * BACKOFF_FACTOR));
            self.was_busy.store(true, Relaxed);
        }
    }

    fn is_busy(&self, now: Instant) -> bool {
        self.was_busy.load(Relaxed) && {
            let busy_until = lock(&self.busy_until);
            let is_busy = busy_until.is_some_and(|until| now < until);
            self.was_busy.store(is_busy, Relaxed);
            is_busy
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use crate::sync::Load;

    #[test]
    fn a_slow_yield_makes_the_host_busy_for_a_bounded_time() {
        let (load, start) = (Load::new(), Instant::now());
        let at = |microseconds| start + Duration::from_micros(microseconds);
        load.record_yield(at(0), at(10));
        assert!(!load.is_busy(at(10)));
        load.record_yield(at(10), at(3000));
        assert!(load.is_busy(at(50_000)) && !load.is_busy(at(500_000)));
        load.record_yield(at(1_000_000), at(60_000_000));
        assert!(load.is_busy(at(61_000_000)) && !load.is_busy(at(63_000_000)));
    }
}
