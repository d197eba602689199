//! Replacements for the C library's `sigaction` and `signal`, which keep our handler installed.

use std::ffi::c_int;

use libc::{SA_RESETHAND, SIG_DFL, sighandler_t};

use super::{__sigaction, Action, DEFAULT, FAULT_SIGNALS, is_intercepted, replace_action};

unsafe extern "C" {
    // glibc's own definitions of `signal`, under names that are not interposed.
    fn bsd_signal(number: c_int, handler: sighandler_t) -> sighandler_t;
    fn sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t;
}

/// `sigaction`, under a name that the dynamic linker cannot bind to another.
pub(crate) unsafe extern "C" fn exchange_action(
    number: c_int,
    new: *const Action,
    old: *mut Action,
) -> c_int {
    // SAFETY: each pointer is null or valid, as `sigaction` asks.
    unsafe {
        if !is_intercepted(number) {
            return __sigaction(number, new, old);
        }
        let replaced = replace_action(number, new.as_ref().copied());
        if !old.is_null() {
            old.write(replaced);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(number: c_int, new: *const Action, old: *mut Action) -> c_int {
    // SAFETY: `exchange_action` has the preconditions of `sigaction`.
    unsafe { exchange_action(number, new, old) }
}

/// Replaces the program's handler and returns the old one, if the signal is intercepted.
fn replace_handler(number: c_int, handler: sighandler_t, sa_flags: c_int) -> Option<sighandler_t> {
    let action = Action { sa_sigaction: handler, sa_flags, ..DEFAULT };
    is_intercepted(number).then(|| replace_action(number, Some(action)).sa_sigaction)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    if FAULT_SIGNALS.contains(&number) || handler == SIG_DFL {
        // SAFETY: it is the function that the program meant to call.
        return replace_handler(number, handler, libc::SA_RESTART)
            .unwrap_or_else(|| unsafe { bsd_signal(number, handler) });
    }
    // glibc's `signal` must install it, since only glibc knows what `siginterrupt` has asked for.
    let visible = is_intercepted(number).then(|| replace_action(number, None).sa_sigaction);
    // SAFETY: as above.
    let old = unsafe { bsd_signal(number, handler) };
    visible.unwrap_or(old)
}

/// Under `-std=c99`, glibc's header redirects `signal` to this.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    let shared = replace_handler(number, handler, SA_RESETHAND | libc::SA_NODEFER);
    // SAFETY: as above.
    shared.unwrap_or_else(|| unsafe { sysv_signal(number, handler) })
}
