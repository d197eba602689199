//! Futex waits. Unlike a condition variable, a futex reports signals, and a PowerPC guest can use it too.

use std::ffi::c_long;
use std::io;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use spe_sim::internal::poll_between_yields;

/// How long to spin before sleeping: about the cost of a sleep and a wake-up.
const SPIN: Duration = Duration::from_micros(20);

unsafe extern "C-unwind" {
    // Cancellation unwinds a thread that sleeps in this call, which the `libc` crate's declaration forbids.
    fn syscall(number: c_long, ...) -> c_long;
}

/// A signal handler ran during the wait. Under `SA_RESTART`, Linux reports that only for a wait with a
/// time-out.
#[derive(Clone, Copy)]
pub(crate) struct Interrupted;

pub(crate) fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() }
}

/// Sleeps if `word` holds `expected`. It may return early.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) -> Result<(), Interrupted> {
    let timeout = timeout.map(timespec);
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads the word and the time-out.
    let result = unsafe { syscall(libc::SYS_futex, word.as_ptr(), operation, expected, timeout) };
    let interrupted = result < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EINTR);
    if interrupted { Err(Interrupted) } else { Ok(()) }
}

pub(crate) fn wake_all(word: &AtomicU32) {
    wake(word, i32::MAX);
}

/// Wakes up to `most` of the threads that wait on `word`.
pub(crate) fn wake(word: &AtomicU32, most: i32) {
    // SAFETY: the kernel only compares the address.
    unsafe { syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, most) };
}

/// Polls `ready` for up to [`SPIN`], and returns whether it became true.
pub(crate) fn spin(ready: impl Fn() -> bool) -> bool {
    poll_between_yields(SPIN, || ready().then_some(())).is_some()
}
