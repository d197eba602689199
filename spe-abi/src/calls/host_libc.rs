//! The few things left to the host's C library: one float at a time, error texts and record locks.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// No double has a digit other than 0 beyond this many places.
pub(super) const MAX_PRECISION: usize = 1100;

/// `value` as `%e`, `%f`, `%g` or `%a` shows it, with the `#` flag if `alternate`.
pub(super) fn format_float(value: f64, conversion: u8, alternate: bool, precision: Option<usize>) -> Vec<u8> {
    assert!(b"aefg".contains(&conversion.to_ascii_lowercase()));
    // On these conversions `0` does nothing without a width, so it can stand in for an absent `#`.
    let format = [b'%', if alternate { b'#' } else { b'0' }, b'.', b'*', conversion, 0];
    let precision: libc::c_int = precision.map_or(-1, |precision| precision.min(MAX_PRECISION) as _);
    // The largest double has 309 digits before the point.
    let mut text = [0u8; MAX_PRECISION + 400];
    // SAFETY: the format is terminated and takes an int and a double; the size is that of the buffer.
    let len = unsafe {
        libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr().cast(), precision, value)
    };
    text[..usize::try_from(len).unwrap_or(0).min(text.len() - 1)].to_vec()
}

/// The bits of the number that starts `text`, as a double or else as a float, and whether it was out of range.
pub(super) fn parse_float(text: Vec<u8>, double: bool) -> Option<(u64, bool)> {
    let text = CString::new(text).ok()?;
    let mut end = std::ptr::null_mut();
    // SAFETY: the text is terminated, `end` is a place for one pointer, and `errno` is this thread's.
    let bits = unsafe {
        *libc::__errno_location() = 0;
        if double {
            libc::strtod(text.as_ptr(), &mut end).to_bits()
        } else {
            libc::strtof(text.as_ptr(), &mut end).to_bits().into()
        }
    };
    let is_out_of_range = io::Error::last_os_error().raw_os_error() == Some(libc::ERANGE);
    (end.cast_const() != text.as_ptr()).then_some((bits, is_out_of_range))
}

/// `strerror`.
pub(super) fn describe_error(errno: i32) -> Vec<u8> {
    let mut text = [0u8; 256];
    // SAFETY: the size is that of the buffer.
    unsafe { libc::strerror_r(errno, text.as_mut_ptr().cast(), text.len()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_bytes().to_vec()
}

pub(super) fn lockf(fd: BorrowedFd<'_>, command: i32, len: i32) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and the descriptor is open.
    let result = unsafe { libc::lockf(fd.as_raw_fd(), command, len as libc::off_t) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
