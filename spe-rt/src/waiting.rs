//! Waiting that polls before it sleeps, since most launches end sooner than a thread wakes.

use std::thread;
use std::time::{Duration, Instant};

/// About what it costs to put a thread to sleep and wake it.
const POLLING: Duration = Duration::from_micros(50);

/// When a wait that begins now must end, if ever.
pub(crate) fn deadline(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}

/// Polls `ready` for up to [`POLLING`], and yields the host thread between polls.
pub(crate) fn poll<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let result = ready();
        if result.is_some() || began.elapsed() >= POLLING {
            return result;
        }
        thread::yield_now();
    }
}
