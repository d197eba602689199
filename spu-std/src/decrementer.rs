//! A counter that goes down at the rate of the time base, and wraps.

use crate::channel::{self, READ_DECREMENTER, WRITE_DECREMENTER};

/// Its ticks in a second on a PS3. Each is 40 cycles.
pub const PS3_TICKS_PER_SECOND: u32 = 79_800_000;

/// Sets it, and starts it. It raises [`Events::DECREMENTER`](crate::event::Events::DECREMENTER) when it passes zero.
#[inline]
pub fn start(ticks: u32) {
    channel::write::<WRITE_DECREMENTER>(ticks);
}

/// Its value.
#[inline]
pub fn read() -> u32 {
    channel::read::<READ_DECREMENTER>()
}
