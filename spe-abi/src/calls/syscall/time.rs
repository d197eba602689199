//! The system calls that read a clock or wait for one. An SPU's clocks are the simulator's, whoever serves its
//! other calls, so under a seed they all show simulated time.

use std::time::Duration;

use libc::{CLOCK_BOOTTIME, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME, TIMER_ABSTIME};
use rustix::io::Errno;

use super::{Arguments, load_bytes, load_pair, pass_on, store_bytes, store_pair};
use crate::calls::call::Call;
use crate::calls::{Caller, Result, clock};

/// Gives `None` for a call that does not depend on the simulator's clocks.
pub(super) fn serve(call: &Call<'_>, number: u64, arguments: Arguments) -> Option<Result<u64>> {
    let [a, b, c, d, ..] = arguments;
    Some(match number {
        13 /* time */ => time(call, a),
        78 /* gettimeofday */ => gettimeofday(call, a, b),
        162 /* nanosleep */ => nanosleep(call, a, b),
        246 /* clock_gettime */ => store_timespec(call, b, clock::read(call.caller, clock_for(call, a))?),
        248 /* clock_nanosleep */ => match clock_for(call, a) {
            CLOCK_REALTIME | CLOCK_MONOTONIC | CLOCK_BOOTTIME if b as i32 & TIMER_ABSTIME == 0 => nanosleep(call, c, d),
            id @ (CLOCK_REALTIME | CLOCK_MONOTONIC | CLOCK_BOOTTIME) => {
                load_timespec(call, c).and_then(|deadline| sleep(call, deadline.saturating_sub(read(call.caller, id))))
            }
            _ => return None,
        },
        _ if call.caller.clock.is_some() => with_simulated_time(call, number, arguments),
        _ => return None,
    })
}

/// The clock that stands for `id`. Simulated time has no leap seconds, and only one process.
fn clock_for(call: &Call<'_>, id: u64) -> i32 {
    match id as i32 {
        id if call.caller.clock.is_none() => id,
        libc::CLOCK_TAI | libc::CLOCK_REALTIME_ALARM => CLOCK_REALTIME,
        libc::CLOCK_BOOTTIME_ALARM => CLOCK_BOOTTIME,
        ..0 => CLOCK_PROCESS_CPUTIME_ID,
        id => id,
    }
}

/// Reads a clock that is known to be the simulator's.
fn read(caller: Caller<'_>, id: i32) -> Duration {
    clock::read(caller, id).unwrap_or_default()
}

fn load_timespec(call: &Call<'_>, ea: u64) -> Result<Duration> {
    let [seconds, nanoseconds] = load_pair(call, ea)?;
    let is_valid = seconds as i64 >= 0 && nanoseconds < 1_000_000_000;
    is_valid.then(|| Duration::new(seconds, nanoseconds as u32)).ok_or(Errno::INVAL)
}

fn timespec(time: Duration) -> [u64; 2] {
    [time.as_secs(), time.subsec_nanos().into()]
}

fn store_timespec(call: &Call<'_>, ea: u64, time: Duration) -> Result<u64> {
    store_pair(call, ea, timespec(time))
}

fn store_timeval(call: &Call<'_>, ea: u64, time: Duration) -> Result<u64> {
    store_pair(call, ea, [time.as_secs(), time.subsec_micros().into()])
}

fn time(call: &Call<'_>, to: u64) -> Result<u64> {
    let seconds = clock::now(call.caller).as_secs();
    if to != 0 {
        store_bytes(call, to, &seconds.to_be_bytes())?;
    }
    Ok(seconds)
}

fn gettimeofday(call: &Call<'_>, time: u64, zone: u64) -> Result<u64> {
    if time != 0 {
        store_timeval(call, time, clock::now(call.caller))?;
    }
    if zone == 0 { Ok(0) } else { store_bytes(call, zone, &[0; 8]) }
}

fn nanosleep(call: &Call<'_>, request: u64, remainder: u64) -> Result<u64> {
    let mut stored = Ok(0);
    let slept = clock::nanosleep(call.caller, load_pair(call, request)?.map(|field| field as i64), |left| {
        if remainder != 0 {
            stored = store_timespec(call, remainder, left);
        }
    });
    stored.and(slept)
}

fn sleep(call: &Call<'_>, duration: Duration) -> Result<u64> {
    clock::nanosleep(call.caller, timespec(duration).map(|field| field as i64), |_| {})
}

/// Has the host make a call, and converts the times in it between the host's clocks and the simulated ones.
fn with_simulated_time(call: &Call<'_>, number: u64, arguments: Arguments) -> Result<u64> {
    const TICKS_PER_SECOND: u128 = 100;
    let [a, b, c, d, e, _] = arguments;
    let (make, elapsed) = (|| pass_on(call, number, arguments), || read(call.caller, CLOCK_MONOTONIC));
    let milliseconds = |count: u64| Duration::from_millis((count as i32).max(0) as u64);
    match number {
        43 /* times */ => {
            make()?;
            let ticks = (elapsed().as_millis() * TICKS_PER_SECOND / 1000) as u64;
            if a != 0 {
                store_bytes(call, a, [ticks, 0, 0, 0].map(u64::to_be_bytes).as_flattened())?;
            }
            Ok(ticks)
        }
        77 /* getrusage */ => {
            make()?;
            store_timeval(call, b, if a as i32 == libc::RUSAGE_CHILDREN { Duration::ZERO } else { elapsed() })?;
            store_timeval(call, b + 16, Duration::ZERO)
        }
        116 /* sysinfo */ => make().and_then(|_| store_bytes(call, a, &elapsed().as_secs().to_be_bytes())),
        124 /* adjtimex */ => make().and_then(|state| correct_timex(call, a).map(|_| state)),
        347 /* clock_adjtime */ => make().and_then(|state| correct_timex(call, b).map(|_| state)),

        167 /* poll */ => count_time_out(call, make(), Ok(0), milliseconds(c)),
        238 /* epoll_wait */ => count_time_out(call, make(), Ok(0), milliseconds(d)),
        142 /* select */ if e != 0 => {
            let [seconds, microseconds] = load_pair(call, e)?;
            let timeout = Duration::from_secs(seconds).saturating_add(Duration::from_micros(microseconds));
            count_time_out(call, make(), Ok(0), timeout)
        }
        221 /* futex */ if d != 0 => futex(call, number, arguments),
        241 /* timer_settime */ | 311 /* timerfd_settime */ if b as i32 & TIMER_ABSTIME != 0 => {
            set_timer_relatively(call, number, arguments)
        }
        _ => make(),
    }
}

/// Replaces the time of day in a `struct timex`.
fn correct_timex(call: &Call<'_>, timex: u64) -> Result<u64> {
    const STATUS: u64 = 40;
    const TIME: u64 = 72;
    let has_nanoseconds = i32::from_be_bytes(load_bytes(call, timex + STATUS)?) & libc::STA_NANO != 0;
    let store = if has_nanoseconds { store_timespec } else { store_timeval };
    store(call, timex + TIME, clock::now(call.caller))
}

/// Moves simulated time on by `timeout` if a wait's `result` is `timed_out`.
fn count_time_out(
    call: &Call<'_>,
    result: Result<u64>,
    timed_out: Result<u64>,
    timeout: Duration,
) -> Result<u64> {
    if let Some(clock) = call.caller.clock.filter(|_| result == timed_out) {
        clock.advance(timeout);
    }
    result
}

fn futex(call: &Call<'_>, number: u64, arguments: Arguments) -> Result<u64> {
    const TIMEOUT: usize = 3;
    let operation = arguments[1] as i32;
    let id = match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT => {
            let timeout = load_timespec(call, arguments[TIMEOUT])?;
            return count_time_out(call, pass_on(call, number, arguments), Err(Errno::TIMEDOUT), timeout);
        }
        libc::FUTEX_LOCK_PI => CLOCK_REALTIME,
        libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAIT_REQUEUE_PI | libc::FUTEX_LOCK_PI2 => {
            if operation & libc::FUTEX_CLOCK_REALTIME != 0 { CLOCK_REALTIME } else { CLOCK_MONOTONIC }
        }
        // For the others, the argument is no time.
        _ => return pass_on(call, number, arguments),
    };
    let left = load_timespec(call, arguments[TIMEOUT])?.saturating_sub(read(call.caller, id));
    let hosts_time = read(Caller { clock: None, ..call.caller }, id);
    let deadline = hosts_time.saturating_add(left).min(Duration::from_secs(i64::MAX as u64));
    let result = pass_on_with(call, number, arguments, TIMEOUT, &[timespec(deadline)]);
    count_time_out(call, result, Err(Errno::TIMEDOUT), left)
}

/// Sets a timer of the host's to the time that is left until a simulated deadline.
fn set_timer_relatively(call: &Call<'_>, number: u64, mut arguments: Arguments) -> Result<u64> {
    const SETTING: usize = 2;
    let interval = load_timespec(call, arguments[SETTING])?;
    let deadline = load_timespec(call, arguments[SETTING].wrapping_add(16))?;
    // The call does not name the timer's clock. The two are 40 years apart, so the nearer one is meant.
    let [day, monotonic] = [CLOCK_REALTIME, CLOCK_MONOTONIC].map(|id| read(call.caller, id));
    let now = if deadline.abs_diff(day) < deadline.abs_diff(monotonic) { day } else { monotonic };
    // A time of zero stops the timer.
    let left =
        if deadline.is_zero() { deadline } else { deadline.saturating_sub(now).max(Duration::from_nanos(1)) };
    arguments[1] &= !(TIMER_ABSTIME as u64);
    pass_on_with(call, number, arguments, SETTING, &[interval, left].map(timespec))
}

/// Has the host make a call in which argument `index` points to `times`.
fn pass_on_with(
    call: &Call<'_>,
    number: u64,
    mut arguments: Arguments,
    index: usize,
    times: &[[u64; 2]],
) -> Result<u64> {
    let bytes: Vec<u8> = times.as_flattened().iter().flat_map(|field| field.to_be_bytes()).collect();
    let copy = call.caller.memory.allocate(bytes.len() as u64, 16).ok_or(Errno::NOMEM)?;
    arguments[index] = copy;
    let result = store_bytes(call, copy, &bytes).and_then(|_| pass_on(call, number, arguments));
    call.caller.memory.free(copy);
    result
}
