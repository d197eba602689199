//! Calls C functions directly, on the current thread of an x86-64 program.

use std::ffi::{CString, c_int};

use crate::host::{Returned, Thread};

pub(super) fn errno() -> *mut c_int {
    // SAFETY: the function has no preconditions.
    unsafe { libc::__errno_location() }
}

/// The current thread.
pub(super) struct Current;

impl Thread for Current {
    fn look_up(&self, name: &str) -> u64 {
        // SAFETY: the name is terminated.
        CString::new(name).map_or(0, |name| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as u64)
    }

    fn invoke(&self, function: u64, arguments: &[u64]) -> Returned {
        type Function = unsafe extern "C-unwind" fn(u64, ...) -> u64;
        let [a, b, c, d, e, f, g] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        // SAFETY: it is a C function of the program's, and the ABI lets it ignore surplus arguments.
        unsafe {
            *errno() = 0;
            let value = std::mem::transmute::<u64, Function>(function)(a, b, c, d, e, f, g);
            Returned { value, errno: *errno() }
        }
    }
}
