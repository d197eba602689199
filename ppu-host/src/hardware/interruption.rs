//! Getting a thread out of `spe_context_run`, which only a caught signal without `SA_RESTART` does.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{mem, ptr, thread};

use crate::{Error, Result, lock};

/// A signal that arrives just before the system call is lost, so it is sent again at this interval.
const REPEAT: Duration = Duration::from_micros(500);

extern "C" fn ignore(_: libc::c_int) {}

/// The real-time signal that this crate has taken for the whole process.
fn signal() -> Result<libc::c_int> {
    static TAKEN: OnceLock<Option<libc::c_int>> = OnceLock::new();
    // Programs that choose one by hand tend to take the first few.
    let taken = TAKEN.get_or_init(|| (libc::SIGRTMIN() + 8..libc::SIGRTMAX()).find(|&signal| take(signal)));
    taken.ok_or_else(|| {
        Error::Unavailable(
            "every real-time signal has a handler\n  help: leave one for cancelling runs".into(),
        )
    })
}

/// Gives `signal` a handler that does nothing, unless it has one.
fn take(signal: libc::c_int) -> bool {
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
    inside: Option<libc::pthread_t>,
}

impl Interruption {
    pub(super) fn new() -> Result<Interruption> {
        Ok(Interruption { signal: signal()?, state: Mutex::default() })
    }

    pub(super) fn withdraw(&self) {
        lock(&self.state).requested = false;
    }

    /// Makes a blocking `call`, which must not panic, unless [`Self::request`] came first.
    pub(super) fn unless_requested<T>(&self, call: impl FnOnce() -> T) -> Option<T> {
        match &mut *lock(&self.state) {
            State { requested: true, .. } => return None,
            // SAFETY: the call has no preconditions.
            State { inside, .. } => *inside = Some(unsafe { libc::pthread_self() }),
        }
        // SAFETY: all zeroes is a valid set, and only this thread's mask changes.
        let mask = unsafe {
            let (mut ours, mut before): (libc::sigset_t, libc::sigset_t) = mem::zeroed();
            libc::sigaddset(&mut ours, self.signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &ours, &mut before);
            before
        };
        let result = call();
        lock(&self.state).inside = None;
        // SAFETY: it is the mask from before. A signal still on its way arrives as this system call returns.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut()) };
        Some(result)
    }

    /// Returns once no thread is in the call. None enters it until [`Self::withdraw`].
    pub(super) fn request(&self) {
        loop {
            let mut state = lock(&self.state);
            state.requested = true;
            let Some(thread) = state.inside else { return };
            // SAFETY: the thread is alive, since it needs the lock to leave.
            unsafe { libc::pthread_kill(thread, self.signal) };
            drop(state);
            thread::sleep(REPEAT);
        }
    }
}
