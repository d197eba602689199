//! Defers `SIGINT`, `SIGTERM` and `SIGHUP` until a program's output and the reports have been saved.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::Duration;
use std::{fmt, mem, ptr};

use rustix::time::{ClockId, clock_gettime};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::low_level::{emulate_default_handler, signal_name};

use super::at_exit;

/// The signals by which a user ends a program.
pub const INTERRUPTS: [c_int; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
/// The `timeout` command signals its child and then the whole process group, so the same signal again within
/// this time is not a second request.
const SAME_REQUEST: Duration = Duration::from_millis(200);

/// The process that installed the handlers. A child of `fork` has none of the threads that act on a signal.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static GUARDS: AtomicU32 = AtomicU32::new(0);
/// The first signal, or 0, and the time in milliseconds at which it came.
static RECEIVED: AtomicI32 = AtomicI32::new(0);
static RECEIVED_AT: AtomicU32 = AtomicU32::new(0);

/// While one lives, the first signal to end the process is only recorded, and a second ends it at once.
/// When the last is dropped, the reports are written and the process ends by that first signal.
///
/// Signals that the process ignores or handles itself are left alone.
#[derive(Debug)]
pub struct TerminationGuard(());

/// A signal that has asked the process to end.
#[derive(Clone, Copy, Debug)]
pub struct Termination(pub c_int);

impl TerminationGuard {
    /// How often the guard's owner should call [`Termination::requested`].
    pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

    /// Starts to defer the signals.
    pub fn install() -> TerminationGuard {
        GUARDS.fetch_add(1, SeqCst);
        PROCESS.store(std::process::id(), SeqCst);
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            if handler_of(signal) == libc::SIG_DFL {
                // SAFETY: the handler uses only atomics and system calls.
                unsafe { libc::signal(signal, our_handler()) };
            }
        }
        TerminationGuard(())
    }
}

impl Drop for TerminationGuard {
    fn drop(&mut self) {
        if GUARDS.fetch_sub(1, SeqCst) == 1
            && let Some(Termination(signal)) = Termination::requested()
        {
            at_exit::finish_all();
            let _ = emulate_default_handler(signal);
        }
    }
}

impl Termination {
    /// The signal that a [`TerminationGuard`] has deferred, if one has come.
    pub fn requested() -> Option<Termination> {
        Some(RECEIVED.load(SeqCst)).filter(|&signal| signal != 0).map(Termination)
    }

    /// Whether `signal`, which comes `delay` after this one, is a second request, and so must end the process
    /// at once.
    pub fn is_escalated_by(self, signal: c_int, delay: Duration) -> bool {
        INTERRUPTS.contains(&signal) && (signal != self.0 || delay > SAME_REQUEST)
    }
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if INTERRUPTS.contains(&self.0) { "interrupted" } else { "ended" };
        match signal_name(self.0) {
            Some(name) => write!(f, "{verb} by {name}"),
            None => write!(f, "{verb} by signal {}", self.0),
        }
    }
}

fn handler_of(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn our_handler() -> libc::sighandler_t {
    on_signal as extern "C" fn(c_int) as libc::sighandler_t
}

extern "C" fn on_signal(signal: c_int) {
    // A handler that the program installed later may chain to this one. The signal is then the program's.
    if handler_of(signal) != our_handler() {
        return;
    }
    let time = clock_gettime(ClockId::Monotonic);
    let now = (time.tv_sec as u32).wrapping_mul(1000).wrapping_add(time.tv_nsec as u32 / 1_000_000);
    if RECEIVED.load(SeqCst) == 0 {
        RECEIVED_AT.store(now, SeqCst);
    }
    let is_first = match RECEIVED.compare_exchange(0, signal, SeqCst, SeqCst) {
        Ok(_) => true,
        Err(first) => {
            let delay = Duration::from_millis(RECEIVED_AT.load(SeqCst).abs_diff(now).into());
            !Termination(first).is_escalated_by(signal, delay)
        }
    };
    if !is_first || GUARDS.load(SeqCst) == 0 || PROCESS.load(SeqCst) != std::process::id() {
        let _ = emulate_default_handler(signal);
    }
}
