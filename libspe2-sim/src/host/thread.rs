//! A thread of the host program, which the library can ask to call C functions.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

/// The return value and `errno` of a C function. Bits of `value` beyond the return type's width are
/// undefined.
#[derive(Clone, Copy)]
pub(crate) struct Returned {
    pub(crate) value: u64,
    pub(crate) errno: i32,
}

impl Returned {
    pub(crate) fn failure(error: Errno) -> Returned {
        Returned { value: u64::MAX, errno: error.raw_os_error() }
    }

    /// The `errno`, or `EIO` if the function set none.
    pub(crate) fn error(self) -> Errno {
        if (1..4096).contains(&self.errno) { Errno::from_raw_os_error(self.errno) } else { Errno::IO }
    }
}

/// Ends a wait on behalf of a thread that has been interrupted.
pub(crate) type Waker = Box<dyn Fn() + Send>;

/// A block of the program's heap, into which the pointer arguments of C functions are copied.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) address: u64,
    pub(super) size: usize,
}

/// A thread of the program that is inside libspe2.
pub(crate) trait Thread: Send + Sync {
    /// The address of a symbol, as `dlsym` gives it, or 0.
    fn look_up(&self, name: &str) -> u64;

    /// Calls a function that takes up to seven integers or pointers.
    fn invoke(&self, function: u64, arguments: &[u64]) -> Returned;

    /// Whether a signal has interrupted the thread's call, or cancellation or `longjmp` is abandoning it.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Records that a signal has interrupted a function that the thread was asked to call.
    fn interrupt(&self) {}

    /// Sets the function to call when [`Self::is_interrupted`] becomes true. If it is true already, the
    /// function is called now.
    fn on_interruption(&self, _waker: Option<Waker>) {}

    /// A cache for the scratch block, if calling `malloc` on this thread is slow.
    fn scratch(&self) -> Option<&Mutex<Scratch>> {
        None
    }
}

thread_local! {
    static SERVED: RefCell<Option<Arc<dyn Thread>>> = const { RefCell::new(None) };
}

/// The program's thread whose call the current thread is carrying out, if any.
pub(super) fn served_thread() -> Option<Arc<dyn Thread>> {
    SERVED.try_with(|served| served.borrow().clone()).ok().flatten()
}

/// Records that the current thread carries out the calls of `thread`.
pub(crate) fn set_served_thread(thread: Arc<dyn Thread>) {
    SERVED.set(Some(thread));
}
