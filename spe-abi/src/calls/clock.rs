//! The clocks that a program can read, and waiting in a way that a stop request cuts short.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime};

use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

use super::call::non_negative;
use super::{Caller, Result};
use spe_isa::{CYCLES_PER_TICK, TIME_BASE};

/// How long a wait goes on before it looks for a stop request again.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The time of day at which simulated time begins: 2010-01-01 00:00 UTC.
const SIMULATED_EPOCH: Duration = Duration::from_secs(1_262_304_000);
const CYCLES_PER_SECOND: u128 = (TIME_BASE * CYCLES_PER_TICK) as u128;
const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

/// An SPE's simulated time, in cycles, during one call.
#[derive(Debug)]
pub struct SimulatedClock {
    cycle: Cell<u64>,
    /// The furthest that any SPE has got. Reading the time catches up with it, so time never runs backwards
    /// from one SPE to another.
    latest: u64,
    slept: Cell<Duration>,
}

impl SimulatedClock {
    /// The clock of an SPE that is at `cycle`, when the SPE that is furthest on is at `latest`.
    pub fn new(cycle: u64, latest: u64) -> SimulatedClock {
        SimulatedClock { cycle: cycle.into(), latest, slept: Cell::default() }
    }

    /// The cycle to which the call has brought the SPE.
    pub fn cycle(&self) -> u64 {
        self.cycle.get()
    }

    /// How long the program asked to sleep. The owner of the clock does that waiting.
    pub fn slept(&self) -> Duration {
        self.slept.get()
    }

    fn elapsed(&self) -> Duration {
        self.cycle.update(|cycle| cycle.max(self.latest));
        Duration::from_nanos_u128(u128::from(self.cycle()) * NANOSECONDS_PER_SECOND / CYCLES_PER_SECOND)
    }

    /// Moves on by a time that has already been spent in waiting.
    pub(super) fn advance(&self, duration: Duration) {
        /// About 45 years, which leaves the count of cycles room to go on.
        const LAST_CYCLE: u128 = 1 << 62;
        let cycles = duration.as_nanos().saturating_mul(CYCLES_PER_SECOND).div_ceil(NANOSECONDS_PER_SECOND);
        self.cycle.update(|cycle| cycle.max((u128::from(cycle) + cycles).min(LAST_CYCLE) as u64));
    }
}

/// The time since 1970.
pub(super) fn now(caller: Caller<'_>) -> Duration {
    match caller.clock {
        Some(clock) => SIMULATED_EPOCH + clock.elapsed(),
        None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
    }
}

/// `clock_gettime`, for the clocks that are the simulator's.
pub(super) fn read(caller: Caller<'_>, id: i32) -> Option<Duration> {
    let id = match id {
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => return Some(now(caller)),
        libc::CLOCK_MONOTONIC
        | libc::CLOCK_MONOTONIC_RAW
        | libc::CLOCK_MONOTONIC_COARSE
        | libc::CLOCK_BOOTTIME => ClockId::Monotonic,
        libc::CLOCK_PROCESS_CPUTIME_ID => ClockId::ProcessCPUTime,
        libc::CLOCK_THREAD_CPUTIME_ID => ClockId::ThreadCPUTime,
        _ => return None,
    };
    match caller.clock {
        Some(clock) => Some(clock.elapsed()),
        None => clock_gettime(id).try_into().ok(),
    }
}

/// Waits until `duration` after `start`. If a stop request comes first, gives the time that was left.
pub fn pause(start: Instant, duration: Duration, stop_requested: &dyn Fn() -> bool) -> Option<Duration> {
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        if stop_requested() {
            return Some(left);
        }
        std::thread::sleep(left.min(POLL_INTERVAL));
    }
    None
}

/// Sleeps for seconds and nanoseconds. A stop request acts as a signal does: `interrupted` is told
/// what is left, and the call fails with `EINTR`. A simulated clock only moves on; its owner does the waiting.
pub(super) fn nanosleep(
    caller: Caller<'_>,
    [seconds, nanoseconds]: [i64; 2],
    interrupted: impl FnOnce(Duration),
) -> Result<u64> {
    if !(0..1_000_000_000).contains(&nanoseconds) {
        return Err(Errno::INVAL);
    }
    let duration = Duration::new(non_negative(seconds)?, nanoseconds as u32);
    if let Some(clock) = caller.clock {
        clock.advance(duration);
        clock.slept.set(duration);
    } else if let Some(left) = pause(Instant::now(), duration, caller.stop_requested) {
        interrupted(left);
        return Err(Errno::INTR);
    }
    Ok(0)
}
