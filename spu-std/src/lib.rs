//! What a program for the Cell's SPU uses: vectors, DMA that cannot race, channels and printing.
//!
//! `spe-build` compiles such a program. It also type-checks for the host, so editors and clippy work on it.
//!
//! ```no_run
//! use spu_std::dma::{self, Buffer};
//! use spu_std::{Ea, println};
//!
//! #[spu_std::entry]
//! fn sum(numbers: Ea) {
//!     let mut buffer = Buffer::<[u32; 256]>::zeroed();
//!     dma::get(&mut buffer, numbers);
//!     println!("the sum is {}", buffer.iter().sum::<u32>());
//! }
//! ```

#![no_std]

// For the host, this gives a program the handler of panics without which it would not type-check.
#[cfg(not(target_arch = "powerpc"))]
extern crate std;

pub mod atomic;
mod channel;
pub mod decrementer;
pub mod dma;
pub mod event;
#[cfg(feature = "heap")]
mod heap;
pub mod intrinsics;
pub mod mailbox;
pub mod offload;
mod panic;
mod print;
mod process;
pub mod signal;
pub mod vector;

pub use spe_plain::{Ea, Plain, be};
/// Marks the function that the program starts in.
///
/// It takes no arguments, or the host's `argp`, or that and `envp`, each as an [`Argument`]. Its result is the exit
/// status: see [`Termination`].
pub use spu_std_macros::entry;
/// Lets `spe_rt::Workers` run a function by its name. See [the module](mod@offload).
pub use spu_std_macros::offload;

pub use self::process::{Argument, Termination, abort, exit};

/// A type that DMA may fill or read: any bytes are a value of it, and it has no padding.
///
/// Numbers, [vectors](vector), arrays of them, and structs from [`plain!`] are such types. The SPU is big-endian, so
/// its `u32` is what the host calls `be::U32`, and is faster to use.
pub trait Data: zerocopy::FromBytes + zerocopy::IntoBytes + zerocopy::Immutable + Copy {}

impl<T: zerocopy::FromBytes + zerocopy::IntoBytes + zerocopy::Immutable + Copy> Data for T {}

/// Declares a struct that the host can share, as `ppu_host::plain!` does. So one file can serve both sides.
#[macro_export]
macro_rules! plain {
    ($($structs:tt)*) => {
        $crate::internal::spe_plain::plain!(@as "spu_std::internal::zerocopy" $($structs)*);
    };
}

/// For this crate's macros; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use {spe_plain, zerocopy};

    pub use crate::print::{Stream, print};
}
