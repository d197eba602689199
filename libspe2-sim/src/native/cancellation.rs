//! Controls where `pthread_cancel` can take effect in a thread that is inside the library.

use std::ffi::{c_int, c_void};

const CANCEL_DISABLE: c_int = 1;
const CANCEL_ASYNCHRONOUS: c_int = 1;

/// glibc's `struct _pthread_cleanup_buffer`.
type CleanupBuffer = [usize; 4];

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    fn pthread_setcanceltype(kind: c_int, old: *mut c_int) -> c_int;
    // Unlike `pthread_cleanup_push`, these need no macro, and `longjmp` runs their handlers too.
    fn _pthread_cleanup_push(
        buffer: *mut CleanupBuffer,
        handler: extern "C" fn(*mut c_void),
        with: *mut c_void,
    );
    fn _pthread_cleanup_pop(buffer: *mut CleanupBuffer, run: c_int);
}

/// The cancellation state that the program chose for its thread.
#[derive(Clone, Copy)]
pub(super) struct Cancellation(c_int);

impl Cancellation {
    pub(super) const DISABLED: Cancellation = Cancellation(CANCEL_DISABLE);

    pub(super) fn disable() -> Cancellation {
        let mut state = 0;
        // SAFETY: the pointer is to a local.
        unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut state) };
        Cancellation(state)
    }

    pub(super) fn restore(self) {
        // SAFETY: cancellation may unwind from here, and our frames hold nothing that needs dropping when
        // this is called.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }

    /// Does `work` in the state that the program chose.
    pub(super) fn allow<T: Copy>(self, work: impl Fn() -> T + Copy) -> T {
        self.restore();
        let result = work();
        Cancellation::disable();
        result
    }

    /// Makes `wait` a cancellation point, as the C library does for its own system calls.
    pub(super) fn allow_asynchronously<T: Copy>(self, wait: impl Fn() -> T + Copy) -> T {
        let mut kind = 0;
        // SAFETY: the pointers are to locals, and `wait` owns nothing.
        unsafe {
            pthread_setcanceltype(CANCEL_ASYNCHRONOUS, &mut kind);
            let result = self.allow(wait);
            pthread_setcanceltype(kind, &mut 0);
            result
        }
    }
}

/// Does `work`, and calls `handler` only if the thread leaves it by cancellation or `longjmp`.
pub(super) fn with_cleanup<T: Copy>(
    handler: extern "C" fn(*mut c_void),
    argument: *mut c_void,
    work: impl Fn() -> T + Copy,
) -> T {
    let mut buffer = CleanupBuffer::default();
    // SAFETY: the buffer stays in place until the handler is popped or has run, and `work` pops what it pushes.
    unsafe {
        _pthread_cleanup_push(&mut buffer, handler, argument);
        let result = work();
        _pthread_cleanup_pop(&mut buffer, 0);
        result
    }
}
