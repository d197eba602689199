//! A panic prints its line and message, keeps them for the host, and aborts.

use core::fmt::{self, Write};
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::print::{Stream, write};

const CAPACITY: usize = 512;

/// The text of the panic, which ends in a zero. The simulator's report finds it by this name.
#[unsafe(export_name = "__spu_panic")]
static mut TEXT: [u8; CAPACITY] = [0; CAPACITY];

static IS_PANICKING: AtomicBool = AtomicBool::new(false);

/// What is left of [`TEXT`]. It drops what does not fit.
struct Rest(&'static mut [u8]);

impl Rest {
    #[inline(never)]
    fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0.split_off_first_mut().into_iter().for_each(|place| *place = byte);
        }
    }

    /// It needs far less code than `Display` does.
    fn push_number(&mut self, mut number: u32) {
        let (mut digits, mut start) = ([0; 10], 0);
        for (index, digit) in digits.iter_mut().enumerate().rev() {
            (*digit, number, start) = (b'0' + (number % 10) as u8, number / 10, index);
            if number == 0 {
                break;
            }
        }
        self.push(digits.get(start..).unwrap_or_default());
    }
}

impl Write for Rest {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

#[cfg_attr(target_arch = "powerpc", panic_handler)]
#[allow(dead_code, reason = "the host has its own")]
fn panic(info: &PanicInfo<'_>) -> ! {
    // Formatting the message may panic too.
    if IS_PANICKING.load(Relaxed) {
        crate::abort();
    }
    IS_PANICKING.store(true, Relaxed);
    let start = (&raw mut TEXT).cast::<u8>();
    // SAFETY: only the first panic gets here, and nothing else in the program uses the text.
    let mut rest = Rest(unsafe { core::slice::from_raw_parts_mut(start, CAPACITY - 2) });
    rest.push(b"panicked at ");
    if let Some(location) = info.location() {
        rest.push(location.file().as_bytes());
        for number in [location.line(), location.column()] {
            rest.push(b":");
            rest.push_number(number);
        }
    }
    if cfg!(feature = "panic-message") {
        rest.push(b":\n");
        let _ = write!(rest, "{}", info.message());
    }
    let length = CAPACITY - 2 - rest.0.len();
    // SAFETY: `rest` is not used again, and two bytes were kept for the line's end and the zero.
    let text = unsafe {
        start.add(length).write(b'\n');
        core::slice::from_raw_parts(start, length + 1)
    };
    write(Stream::Error, text);
    crate::abort()
}
