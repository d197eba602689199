//! Data that means the same to a Cell's host and to its SPUs.
//!
//! `ppu-host` and `spu-std` both offer what is here. Depend on this crate itself for a crate of structs that the
//! two sides share.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "declarations")]
extern crate alloc;

#[cfg(feature = "declarations")]
mod declaration;

use core::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes};

#[cfg(feature = "declarations")]
use self::declaration::CType;

/// Big-endian numbers. `new` and `get` convert, as do `From` and `Into`.
pub mod be {
    pub use zerocopy::big_endian::{F32, F64, I16, I32, I64, I128, U16, U32, U64, U128};
}

/// For macros and the sibling crates; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "declarations")]
    pub use alloc::{string::String, vec};

    pub use zerocopy;

    #[cfg(feature = "declarations")]
    pub use crate::declaration::{CField, CType};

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
}

/// Keeps its items only if structs can give their C declarations.
#[cfg(feature = "declarations")]
#[doc(hidden)]
#[macro_export]
macro_rules! with_declarations {
    ($($items:tt)*) => { $($items)* };
}

#[cfg(not(feature = "declarations"))]
#[doc(hidden)]
#[macro_export]
macro_rules! with_declarations {
    ($($items:tt)*) => {};
}

/// Plain data in the SPU's byte order: bytes, the numbers of [`be`], [`Ea`], arrays of these, and structs
/// declared with [`plain!`](crate::plain!).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not big-endian plain data, so an SPU cannot share it",
    note = "use a number from the module `be`, such as `be::U32`, or declare a struct with `plain!`"
)]
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {
    /// The alignment that the SPU's C compiler gives the type.
    const ALIGN: usize;

    #[cfg(feature = "declarations")]
    #[doc(hidden)]
    fn c_type() -> CType {
        CType::opaque::<Self>()
    }
}

macro_rules! scalars {
    ($($type:ty: $in_c:literal,)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Plain for $type {
            const ALIGN: usize = size_of::<$type>();

            #[cfg(feature = "declarations")]
            fn c_type() -> CType {
                CType::scalar::<Self>($in_c)
            }
        }
    )*};
}

// These spellings need no header, and mean the same in C, where `char` is unsigned and `long` has 32 bits, as in
// OpenCL C.
scalars! {
    u8: "unsigned char",
    i8: "signed char",
    be::U16: "unsigned short",
    be::I16: "short",
    be::U32: "unsigned int",
    be::I32: "int",
    be::U64: "__UINT64_TYPE__",
    be::I64: "__INT64_TYPE__",
    be::U128: "__uint128_t",
    be::I128: "__int128_t",
    be::F32: "float",
    be::F64: "double",
    Ea: "__UINT64_TYPE__",
}

#[diagnostic::do_not_recommend]
impl Plain for () {
    const ALIGN: usize = 1;
}

#[diagnostic::do_not_recommend]
impl<T: Plain, const N: usize> Plain for [T; N] {
    const ALIGN: usize = T::ALIGN;

    #[cfg(feature = "declarations")]
    fn c_type() -> CType {
        CType::array::<T, N>()
    }
}

/// Declares a struct that is [`Plain`], `Clone` and `Copy`, with the layout of the same struct in the SPU's C.
///
/// Where C would pad, the struct needs a field for the padding, or it does not compile.
///
/// ```
/// use spe_plain::{Ea, be};
///
/// spe_plain::plain! {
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

            $crate::with_declarations! {
                fn c_type() -> $crate::internal::CType {
                    $crate::internal::CType::structure::<Self>(stringify!($name), $crate::internal::vec![$($crate::internal::CField(
                        stringify!($field),
                        ::core::mem::offset_of!($name, $field),
                        <$type as $crate::Plain>::c_type(),
                    )),+])
                }
            }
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
    // Likewise, for a crate that only gives it another name.
    (@as $zerocopy:tt $($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($fields:tt)+ })+) => {$(
        $crate::plain!(@with $zerocopy $(#[$attribute])* $visibility struct $name { $($fields)+ });

        $crate::with_declarations! {
            impl $name {
                /// C that declares this struct, and that does not compile if its layout is not the host's.
                #[allow(dead_code, reason = "often only a build script calls it")]
                pub fn c_declaration() -> $crate::internal::String {
                    <Self as $crate::Plain>::c_type().declaration()
                }
            }
        }
    )+};
    (@$($malformed:tt)*) => {
        ::core::compile_error!("expected structs with named fields and no generics");
    };
    ($($structs:tt)*) => {
        $crate::plain!(@as "spe_plain::internal::zerocopy" $($structs)*);
    };
}

/// An effective address: a place in main storage, as an SPU's `uint64_t`.
///
/// `ppu_host::Context::share` gives a buffer's. It is below 4 GiB, so its low word is enough.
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
