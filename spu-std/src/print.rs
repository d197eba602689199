//! Printing, which the host does for the program.

use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::vector::U32x4;

// SAFETY: the back end's runtime defines it so.
unsafe extern "C" {
    /// Has the host run a function of `<stdio.h>`. Each argument has a quadword.
    fn __spu_call_c99(function: u32, arguments: *mut U32x4) -> i32;
}

const FFLUSH: u32 = 5;
const FWRITE: u32 = 18;

/// The host's numbers for its streams.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "it is hidden")]
pub enum Stream {
    Output = 2,
    Error = 3,
}

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

pub(crate) fn write(stream: Stream, bytes: &[u8]) {
    let mut arguments =
        [bytes.as_ptr().expose_provenance() as u32, 1, bytes.len() as u32, stream as u32].map(U32x4::splat);
    // SAFETY: the host only reads the bytes, and writes its result to the first argument.
    unsafe { __spu_call_c99(FWRITE, arguments.as_mut_ptr()) };
    HAS_PRINTED.store(true, Relaxed);
}

/// Has the host write out all that has been printed.
pub(crate) fn flush() {
    if HAS_PRINTED.load(Relaxed) {
        HAS_PRINTED.store(false, Relaxed);
        // SAFETY: a null stream means all, and the host writes only its result.
        unsafe { __spu_call_c99(FFLUSH, &mut U32x4::splat(0)) };
    }
}

/// Collects text, since each call of the host stops the SPU. Lines of several SPEs then stay whole, too.
struct Collector {
    stream: Stream,
    bytes: [u8; 512],
    length: usize,
}

impl Collector {
    fn send(&mut self) {
        write(self.stream, self.bytes.get(..core::mem::take(&mut self.length)).unwrap_or_default());
    }
}

impl Write for Collector {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if let Some(room) = self.bytes.get_mut(self.length..).and_then(|rest| rest.get_mut(..text.len())) {
            room.copy_from_slice(text.as_bytes());
            self.length += text.len();
        } else {
            self.send();
            write(self.stream, text.as_bytes());
        }
        Ok(())
    }
}

#[inline(never)]
fn format(stream: Stream, text: fmt::Arguments<'_>) {
    let mut collector = Collector { stream, bytes: [0; 512], length: 0 };
    // Only a `Display` of the program's own can fail, and what came before that is printed.
    let _ = collector.write_fmt(text);
    collector.send();
}

/// Text without arguments needs none of the code for formatting.
#[inline(always)]
pub fn print(stream: Stream, text: fmt::Arguments<'_>) {
    match text.as_str() {
        Some(text) => write(stream, text.as_bytes()),
        None => format(stream, text),
    }
}

/// Prints to the host's standard output.
#[macro_export]
macro_rules! print {
    ($($text:tt)*) => { $crate::internal::print($crate::internal::Stream::Output, ::core::format_args!($($text)*)) };
}

/// Prints a line to the host's standard output.
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($text:tt)*) => { $crate::print!("{}\n", ::core::format_args!($($text)*)) };
}

/// Prints to the host's standard error.
#[macro_export]
macro_rules! eprint {
    ($($text:tt)*) => { $crate::internal::print($crate::internal::Stream::Error, ::core::format_args!($($text)*)) };
}

/// Prints a line to the host's standard error.
#[macro_export]
macro_rules! eprintln {
    () => { $crate::eprint!("\n") };
    ($($text:tt)*) => { $crate::eprint!("{}\n", ::core::format_args!($($text)*)) };
}
