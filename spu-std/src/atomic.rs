//! Atomic operations on main storage. A value may have any type and address, but must lie within one 128-byte line.
//!
//! ```no_run
//! # fn next_job(counter: spu_std::Ea) -> u32 {
//! spu_std::atomic::update(counter, |count: &mut u32| {
//!     *count += 1;
//!     *count - 1
//! })
//! # }
//! ```

use crate::channel::{self, ATOMIC_STATUS};
use crate::dma::Buffer;
use crate::dma::mfc::{self, Command, Tag};
use crate::event::{self, Events};
use crate::{Data, Ea};

const LINE_SIZE: usize = 128;

/// The bit of the status that says that a conditional store has failed.
const HAS_FAILED: u32 = 1;

/// A copy of the line that holds a value.
struct Line {
    bytes: Buffer<[u8; LINE_SIZE]>,
    start: Ea,
    offset: usize,
}

impl Line {
    #[inline]
    #[track_caller]
    fn around<T: Data>(address: Ea) -> Line {
        const { assert!(size_of::<T>() <= LINE_SIZE, "an atomic value has at most 128 bytes") };
        let offset = address.low() as usize % LINE_SIZE;
        assert!(offset + size_of::<T>() <= LINE_SIZE, "an atomic value crosses a 128-byte line");
        Line { bytes: Buffer::zeroed(), start: Ea::new(address.get() - offset as u64), offset }
    }

    #[inline]
    fn run(&mut self, command: Command) -> u32 {
        // SAFETY: the buffer is a line, and the command has ended when its status can be read.
        unsafe { mfc::issue(command, self.bytes.as_mut_ptr(), self.start, LINE_SIZE, Tag::CONTROL) };
        channel::read::<ATOMIC_STATUS>()
    }

    /// Reads the line, and notices from now on if another processor writes it.
    #[inline]
    fn reserve<T: Data>(&mut self) -> T {
        self.run(Command::GetAndReserve);
        // SAFETY: `around` has checked that it fits, and any bytes are a `T`.
        unsafe { self.bytes.as_ptr().add(self.offset).cast::<T>().read_unaligned() }
    }
}

/// Reads a value.
#[track_caller]
pub fn load<T: Data>(address: Ea) -> T {
    Line::around::<T>(address).reserve()
}

/// Writes a value, and leaves the rest of its line as it is.
#[track_caller]
pub fn store<T: Data>(address: Ea, value: T) {
    update(address, |old| *old = value);
}

/// Changes a value, with no other write to its line in between. `change` runs again each time that one comes, and its
/// last result is returned. It must not use an atomic operation itself, or this never succeeds.
#[track_caller]
pub fn update<T: Data, R>(address: Ea, mut change: impl FnMut(&mut T) -> R) -> R {
    let mut line = Line::around::<T>(address);
    loop {
        let mut value: T = line.reserve();
        let result = change(&mut value);
        // SAFETY: `around` has checked that it fits.
        unsafe { line.bytes.as_mut_ptr().add(line.offset).cast::<T>().write_unaligned(value) };
        if line.run(Command::PutIfReserved) & HAS_FAILED == 0 {
            return result;
        }
    }
}

/// Sleeps until a value passes a test, and gives it.
#[track_caller]
pub fn wait_until<T: Data>(address: Ea, mut test: impl FnMut(&T) -> bool) -> T {
    let (mut line, earlier) = (Line::around::<T>(address), event::enable(Events::RESERVATION_LOST));
    loop {
        let value = line.reserve();
        if test(&value) {
            event::enable(earlier);
            return value;
        }
        event::wait();
    }
}
