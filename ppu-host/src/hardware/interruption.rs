//! Interrupts a thread in `spu_run`. Only a signal with a handler and no `SA_RESTART` can do that.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{mem, ptr, thread};

use crate::{Error, Result, lock};

/// A signal that arrives just before the system call is lost, so it is sent again at this interval.
const REPEAT: Duration = Duration::from_micros(500);

extern "C" fn ignore(_: libc::c_int) {}

/// The real-time signal that this crate has reserved for the whole process.
fn signal() -> Result<libc::c_int> {
    static RESERVED: OnceLock<Option<libc::c_int>> = OnceLock::new();
    // The first few are skipped, since programs that hard-code a real-time signal tend to use those.
    let reserved =
        RESERVED.get_or_init(|| (libc::SIGRTMIN() + 8..libc::SIGRTMAX()).find(|&signal| try_reserve(signal)));
    reserved.ok_or_else(|| {
        Error::Unavailable(
            "every real-time signal has a handler\n  help: leave one for cancelling runs".into(),
        )
    })
}

/// Gives `signal` a handler that does nothing, unless it has one already. Returns whether it did.
fn try_reserve(signal: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid action, with no flags, and the handler is safe to run anywhere.
    unsafe {
        let (mut old, mut new): (libc::sigaction, libc::sigaction) = mem::zeroed();
        new.sa_sigaction = ignore as *const () as libc::sighandler_t;
        libc::sigaction(signal, ptr::null(), &mut old) == 0
            && old.sa_sigaction == libc::SIG_DFL
            && libc::sigaction(signal, &new, ptr::null_mut()) == 0
    }
}

pub(super) struct Interruption {
    signal: libc::c_int,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    requested: bool,
    /// The thread that is inside [`Interruption::unless_requested`].
    thread: Option<libc::pthread_t>,
}

// SAFETY: musl's `pthread_t` is a pointer, but any thread may use it to name the other.
unsafe impl Send for State {}

impl Interruption {
    pub(super) fn new() -> Result<Interruption> {
        Ok(Interruption { signal: signal()?, state: Mutex::default() })
    }

    pub(super) fn reset(&self) {
        lock(&self.state).requested = false;
    }

    pub(super) fn is_requested(&self) -> bool {
        lock(&self.state).requested
    }

    /// Makes a blocking `call`, which must not panic, unless [`Self::request`] came first. Meanwhile the thread
    /// blocks neither the reserved signal nor the `SIGTRAP` of a breakpoint.
    pub(super) fn unless_requested<T>(&self, call: impl FnOnce() -> T) -> Option<T> {
        match &mut *lock(&self.state) {
            State { requested: true, .. } => return None,
            // SAFETY: the call has no preconditions.
            State { thread, .. } => *thread = Some(unsafe { libc::pthread_self() }),
        }
        // SAFETY: all zeroes is a valid set, and only this thread's mask changes.
        let mask = unsafe {
            let (mut ours, mut before): (libc::sigset_t, libc::sigset_t) = mem::zeroed();
            libc::sigaddset(&mut ours, self.signal);
            libc::sigaddset(&mut ours, libc::SIGTRAP);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &ours, &mut before);
            before
        };
        let result = call();
        lock(&self.state).thread = None;
        // SAFETY: it restores the earlier mask. A signal that is still pending is delivered as this system
        // call returns.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut()) };
        Some(result)
    }

    /// Interrupts the blocking call, and returns once no thread is in it. None enters it again until
    /// [`Self::reset`].
    pub(super) fn request(&self) {
        loop {
            let mut state = lock(&self.state);
            state.requested = true;
            let Some(thread) = state.thread else { return };
            // SAFETY: the thread is alive, since it needs the lock to leave.
            unsafe { libc::pthread_kill(thread, self.signal) };
            drop(state);
            thread::sleep(REPEAT);
        }
    }
}
