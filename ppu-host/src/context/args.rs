//! The arguments with which a program starts.

use std::fmt;

use crate::backend::Start;
use crate::buffer::Region;
use crate::{Buffer, Ea, Plain};

/// What a program is started with, as in `main(speid, argp, envp)`. `speid` is an opaque number.
///
/// | Pass | `argp` | `envp` |
/// |---|---|---|
/// | `()` | 0 | 0 |
/// | A `u64` or an [`Ea`] | that | 0 |
/// | A `&Buffer`, which is thereby [shared](crate::Context::share) | its address | 0 |
/// | A pair of these | the first | the second |
#[derive(Clone)]
pub struct Args {
    pub(super) start: Start,
    pub(super) buffers: Vec<Region>,
}

impl Args {
    /// The bytes of registers 3, 4 and 5, in place of the usual arguments. This is `SPE_RUN_USER_REGS`.
    pub fn registers(registers: [[u8; 16]; 3]) -> Args {
        Args { start: Start::Registers(registers), buffers: Vec::new() }
    }
}

mod sealed {
    /// A single argument.
    pub trait Pointer: Into<super::Args> {}
    impl Pointer for u64 {}
    impl Pointer for crate::Ea {}
    impl<T: crate::Plain> Pointer for &crate::Buffer<T> {}
}

impl From<u64> for Args {
    fn from(argp: u64) -> Args {
        Args { start: Start::Pointers { argp, envp: 0 }, buffers: Vec::new() }
    }
}

impl From<()> for Args {
    fn from((): ()) -> Args {
        Args::from(0)
    }
}

impl From<Ea> for Args {
    fn from(argp: Ea) -> Args {
        Args::from(argp.get())
    }
}

impl<T: Plain> From<&Buffer<T>> for Args {
    fn from(buffer: &Buffer<T>) -> Args {
        Args { buffers: vec![buffer.region.clone()], ..buffer.region.ea().into() }
    }
}

impl<A: sealed::Pointer, E: sealed::Pointer> From<(A, E)> for Args {
    fn from((argp, envp): (A, E)) -> Args {
        let (mut args, second): (Args, Args) = (argp.into(), envp.into());
        if let (Start::Pointers { envp, .. }, Start::Pointers { argp, .. }) = (&mut args.start, second.start)
        {
            *envp = argp;
        }
        args.buffers.extend(second.buffers);
        args
    }
}

impl fmt::Debug for Args {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Args").finish_non_exhaustive()
    }
}
