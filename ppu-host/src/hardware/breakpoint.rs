//! Catches the `SIGTRAP` that Linux forces on the thread of an SPU that runs `stopd` or `stop 0x3fff`.
//!
//! Blocking or ignoring a forced signal only restores its default action, so it takes a handler to survive it.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

thread_local! {
    /// Present while the thread runs an SPU: whether that has met a breakpoint.
    static HAS_TRAPPED: Cell<Option<bool>> = const { Cell::new(None) };
}

/// The action that the handler replaced.
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// Calls `run`, which must not panic, with `SIGTRAP` unblocked already. Gives `None` if that signal came.
pub(super) fn catch<T>(run: impl FnOnce() -> T) -> Option<T> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(install);
    HAS_TRAPPED.set(Some(false));
    let result = run();
    (HAS_TRAPPED.take() == Some(false)).then_some(result)
}

fn install() {
    // SAFETY: all zeroes is a valid action, and the handler is safe to run anywhere.
    unsafe {
        let (mut old, mut new): (libc::sigaction, libc::sigaction) = mem::zeroed();
        libc::sigaction(libc::SIGTRAP, ptr::null(), &mut old);
        PREVIOUS.get_or_init(|| old);
        new.sa_sigaction = on_trap as *const () as libc::sighandler_t;
        // With `SA_RESTART`, the SPU would go on past the breakpoint.
        new.sa_flags = libc::SA_SIGINFO | old.sa_flags & libc::SA_ONSTACK;
        libc::sigaction(libc::SIGTRAP, &new, ptr::null_mut());
    }
}

extern "C" fn on_trap(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    if HAS_TRAPPED.get().is_some() {
        return HAS_TRAPPED.set(Some(true));
    }
    let Some(previous) = PREVIOUS.get() else { return };
    // SAFETY: the flags say which type the earlier handler has, and a handler may call both C functions.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_IGN => {}
            libc::SIG_DFL => {
                libc::sigaction(signal, previous, ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<libc::sighandler_t, WithInfo>(handler)(signal, info, context);
            }
            handler => mem::transmute::<libc::sighandler_t, Plain>(handler)(signal),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use super::catch;

    #[test]
    fn a_trap_outside_a_run_goes_to_the_programs_own_handler() {
        static HANDLED: AtomicU32 = AtomicU32::new(0);
        extern "C" fn count(_: libc::c_int) {
            HANDLED.fetch_add(1, SeqCst);
        }
        // SAFETY: the handler is safe to run anywhere.
        unsafe { libc::signal(libc::SIGTRAP, count as *const () as libc::sighandler_t) };
        // SAFETY: the signal has a handler.
        let trap = || unsafe { libc::raise(libc::SIGTRAP) };
        assert_eq!((catch(trap), catch(|| 5), HANDLED.load(SeqCst)), (None, Some(5), 0));
        trap();
        assert_eq!(HANDLED.load(SeqCst), 1);
    }
}
