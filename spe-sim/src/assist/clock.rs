//! The time of day, and waiting in a way that a stop request cuts short.

use std::time::{Duration, Instant, SystemTime};

use rustix::io::Errno;

use super::call::non_negative;
use super::{Caller, Result};

/// How long a wait goes on before it looks for a stop request again.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The time since 1970.
pub(super) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Sleeps for seconds and nanoseconds. A stop request acts as a signal does: `interrupted` is told
/// what is left, and the call fails with `EINTR`.
pub(super) fn nanosleep(
    caller: Caller<'_>,
    [seconds, nanoseconds]: [i64; 2],
    interrupted: impl FnOnce(Duration),
) -> Result<u64> {
    if !(0..1_000_000_000).contains(&nanoseconds) {
        return Err(Errno::INVAL);
    }
    let duration = Duration::new(non_negative(seconds)?, nanoseconds as u32);
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        if (caller.stop_requested)() {
            interrupted(left);
            return Err(Errno::INTR);
        }
        std::thread::sleep(left.min(POLL_INTERVAL));
    }
    Ok(0)
}
