//! Data that means the same to the host and to an SPU.

use std::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::be;

/// Plain data in the SPU's byte order: bytes, the numbers of [`be`], [`Ea`], arrays of these, and structs
/// declared with [`plain!`](crate::plain!).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not big-endian plain data, so an SPU cannot share it",
    note = "use a number from `ppu_host::be`, such as `be::U32`, or declare a struct with `ppu_host::plain!`"
)]
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {
    /// The alignment that the SPU's C compiler gives the type.
    const ALIGN: usize;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Plain for $type {
            const ALIGN: usize = size_of::<$type>();
        }
    )*};
}

scalars!(
    u8,
    i8,
    be::U16,
    be::I16,
    be::U32,
    be::I32,
    be::U64,
    be::I64,
    be::U128,
    be::I128,
    be::F32,
    be::F64,
    Ea
);

#[diagnostic::do_not_recommend]
impl Plain for () {
    const ALIGN: usize = 1;
}

#[diagnostic::do_not_recommend]
impl<T: Plain, const N: usize> Plain for [T; N] {
    const ALIGN: usize = T::ALIGN;
}

/// Declares a struct that is [`Plain`], `Clone` and `Copy`, with the layout of the same struct in the SPU's C.
///
/// Where C would pad, the struct needs a field for the padding, or it does not compile.
///
/// ```
/// use ppu_host::{Ea, be};
///
/// ppu_host::plain! {
///     /// struct job { uint64_t data; uint32_t count; float scale; };
///     #[derive(Debug, Default)]
///     pub struct Job {
///         pub data: Ea,
///         pub count: be::U32,
///         pub scale: be::F32,
///     }
/// }
/// assert_eq!(size_of::<Job>(), 16);
/// ```
#[macro_export]
macro_rules! plain {
    // For a crate that wraps this macro: zerocopy's derives need the path of the zerocopy crate as a string.
    (@with $zerocopy:tt $(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        #[derive($crate::internal::zerocopy::FromBytes)]
        #[derive($crate::internal::zerocopy::IntoBytes)]
        #[derive($crate::internal::zerocopy::Immutable)]
        #[zerocopy(crate = $zerocopy)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type),+
        }

        impl $crate::Plain for $name {
            const ALIGN: usize = $crate::internal::largest(&[$(<$type as $crate::Plain>::ALIGN),+]);
        }

        const _: () = {
            $(assert!(
                ::core::mem::offset_of!($name, $field).is_multiple_of(<$type as $crate::Plain>::ALIGN),
                concat!("C would pad before `", stringify!($field), "`: reorder the fields, or add one for the padding"),
            );)+
            assert!(
                ::core::mem::size_of::<$name>().is_multiple_of(<$name as $crate::Plain>::ALIGN),
                concat!("C would pad the end of `", stringify!($name), "`: add a field for the padding"),
            );
        };
    )+};
    (@$($malformed:tt)*) => {
        ::core::compile_error!("expected structs with named fields and no generics");
    };
    ($($structs:tt)+) => {
        $crate::plain!(@with "ppu_host::internal::zerocopy" $($structs)+);
    };
}

/// The largest of `alignments`, or 1 if there are none.
pub const fn largest(alignments: &[usize]) -> usize {
    match *alignments {
        [] => 1,
        [first, ref rest @ ..] => {
            let others = largest(rest);
            if first > others { first } else { others }
        }
    }
}

/// An effective address: a place in main storage, as an SPU's `uint64_t`.
///
/// [`Context::share`](crate::Context::share) gives a buffer's. It is below 4 GiB, so its low word is enough.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Ea(be::U64);

impl Ea {
    /// The address with this value.
    pub const fn new(address: u64) -> Ea {
        Ea(be::U64::new(address))
    }

    /// Its value.
    pub const fn get(self) -> u64 {
        self.0.get()
    }

    /// Its low word, as a mailbox takes it.
    pub const fn low(self) -> u32 {
        self.get() as u32
    }

    /// The address `bytes` further on.
    #[must_use]
    pub const fn offset(self, bytes: u64) -> Ea {
        Ea::new(self.get().wrapping_add(bytes))
    }
}

impl fmt::Debug for Ea {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ea({:#x})", self.get())
    }
}
