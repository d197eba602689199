//! What the fuzz targets share.

pub mod caller;
mod confine;
pub mod debugged;
pub mod guard;
pub mod program;

use std::fmt::Display;
use std::hint::black_box;
use std::ptr::null_mut;

pub use confine::SCRATCH;

/// The processor time that one input may take. libFuzzer's own limit is on wall-clock time, which a busy
/// machine exceeds with any input.
const SECONDS_PER_INPUT: libc::time_t = 10;

/// Confines the process, and starts the input's allowance of processor time. When that runs out, the input
/// is saved as a crash.
pub fn begin_input() {
    extern "C" fn give_up(_: libc::c_int) {
        std::process::abort();
    }
    std::sync::LazyLock::force(&confine::SCRATCH);
    guard::renew_canary();
    let time = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(SECONDS_PER_INPUT) };
    // SAFETY: the handler only aborts, and the timer's description is valid.
    unsafe {
        libc::signal(libc::SIGPROF, give_up as *const () as libc::sighandler_t);
        libc::setitimer(libc::ITIMER_PROF, &timer, null_mut());
    }
}

/// Makes the JIT compile all code on its first execution, unless `SPE_JIT` is already set.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn compile_eagerly() {
    if std::env::var_os("SPE_JIT").is_none() {
        // SAFETY: the caller guarantees that no other thread uses the environment.
        unsafe { std::env::set_var("SPE_JIT", "eager") };
    }
}

/// The element of `choices` at `index` modulo their number.
pub fn pick<T: Copy>(choices: &[T], index: u8) -> T {
    choices[usize::from(index) % choices.len()]
}

/// Formats a message and discards it, so that its `Display` code is fuzzed too.
pub fn word(message: impl Display) {
    black_box(message.to_string());
}
