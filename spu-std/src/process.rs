//! Starting and ending a program.

use core::fmt::Debug;

use crate::Ea;

mod runtime {
    // SAFETY: the back end's runtime defines them so, as a C library does.
    unsafe extern "C" {
        pub(super) safe fn exit(status: i32) -> !;
        pub(super) safe fn abort() -> !;
    }
}

/// Ends the program. The host gets `Stop::Exit(status)`.
#[inline]
pub fn exit(status: u8) -> ! {
    runtime::exit(status.into())
}

/// Ends the program as a failure. The simulator reports where; on a Cell, the status is 6.
#[inline]
pub fn abort() -> ! {
    runtime::abort()
}

/// What the [entry](crate::entry) can take a word from the host as.
pub trait Argument {
    /// Converts `argp` or `envp`.
    fn from_word(word: u64) -> Self;
}

impl Argument for u64 {
    fn from_word(word: u64) -> u64 {
        word
    }
}

impl Argument for Ea {
    fn from_word(word: u64) -> Ea {
        Ea::new(word)
    }
}

/// What the [entry](crate::entry) can return: nothing, a status, or a `Result`, whose error is printed and gives 1.
pub trait Termination {
    /// The exit status.
    fn status(self) -> u8;
}

impl Termination for () {
    fn status(self) -> u8 {
        0
    }
}

impl Termination for u8 {
    fn status(self) -> u8 {
        self
    }
}

impl<T: Termination, E: Debug> Termination for Result<T, E> {
    fn status(self) -> u8 {
        self.inspect_err(|error| crate::eprintln!("Error: {error:?}")).map_or(1, T::status)
    }
}
