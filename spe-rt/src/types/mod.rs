//! OpenCL's types, as the host holds them: big-endian, with OpenCL's sizes.

pub(crate) mod layout;
pub(crate) mod numbers;
pub(crate) mod vector;

use self::layout::{Shape, Type};
use crate::{Ea, Plain, Ulong};

/// A type that kernels know: a number such as [`Float`](crate::Float), a vector, an array, or a struct declared
/// with [`cl_struct!`](crate::cl_struct!).
///
/// `size_of` gives its size in OpenCL, and [`Plain::ALIGN`] its alignment.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type that kernels know",
    note = "use one such as `spe_rt::Float` or `spe_rt::Int4`, or declare a struct with `spe_rt::cl_struct!`"
)]
pub trait ClType: Plain {
    #[doc(hidden)]
    fn describe() -> Type;

    /// Its name in OpenCL C, such as `float4`.
    fn type_name() -> String {
        Self::describe().to_string()
    }

    /// C that declares it and every struct within it, and that does not compile if their layouts are not the
    /// host's. It is empty for a number or a vector. Any number of these may be put in one header.
    fn c_declaration() -> String {
        Self::c_type().declaration()
    }
}

/// One of the ten scalar types that can be a vector's element.
pub trait Scalar: ClType + sealed::Sealed {
    /// The same number in the host's byte order, such as `f32`.
    type Native: Copy + From<Self> + Into<Self> + PartialEq + std::fmt::Debug;
}

mod sealed {
    pub trait Sealed {}
}

#[diagnostic::do_not_recommend]
impl<T: ClType, const N: usize> ClType for [T; N] {
    fn describe() -> Type {
        Type::of::<Self>(Shape::Array(Box::new(T::describe()), N))
    }
}

/// An address is a `ulong`, for the parameters of [`Workers`](crate::Workers).
impl ClType for Ea {
    fn describe() -> Type {
        Ulong::describe()
    }
}

/// Declares a struct that is a [`ClType`], `Clone` and `Copy`, to be an argument or a buffer's element.
///
/// Where C would pad, the struct needs a field for the padding, or it does not compile. Begin its name with an
/// underscore; the kernel's own declaration then need not have it.
///
/// ```
/// use spe_rt::{ClType, Float, Float3, Uint};
///
/// spe_rt::cl_struct! {
///     #[derive(Debug, Default)]
///     pub struct Particle {
///         pub position: Float3,
///         pub mass: Float,
///         pub id: Uint,
///         _padding: [u8; 8],
///     }
/// }
/// assert_eq!(size_of::<Particle>(), 32);
/// assert!(Particle::c_declaration().contains("float3 position;"));
/// ```
#[macro_export]
macro_rules! cl_struct {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    )+) => {$(
        $crate::ppu_host::internal::spe_plain::plain! {
            @with "spe_rt::ppu_host::internal::zerocopy"
            $(#[$attribute])*
            $visibility struct $name { $($(#[$field_attribute])* $field_visibility $field: $type),+ }
        }

        impl $crate::ClType for $name {
            fn describe() -> $crate::internal::Type {
                let fields = ::std::vec![$($crate::internal::Field::new(
                    stringify!($field),
                    ::core::mem::offset_of!($name, $field),
                    <$type as $crate::ClType>::describe(),
                )),+];
                $crate::internal::Type::structure::<$name>(stringify!($name), fields)
            }
        }
    )+};
}
