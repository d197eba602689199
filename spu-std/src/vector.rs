//! Vectors that fill a register, with operators that work on every lane.
//!
//! Integer arithmetic wraps. Singles are the SPU's: results are truncated, and there is no infinity or NaN. A
//! comparison gives a mask, which is a vector of unsigned lanes that are each all ones or zero.
//!
//! ```no_run
//! use spu_std::vector::F32x4;
//!
//! fn leaky(x: F32x4) -> F32x4 {
//!     x.greater(F32x4::splat(0.0)).select(x, x * F32x4::splat(0.125))
//! }
//! ```

use core::fmt;
use core::ops::{
    Add, AddAssign, BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Div, DivAssign, Mul,
    MulAssign, Neg, Not, Shl, ShlAssign, Shr, ShrAssign, Sub, SubAssign,
};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::dma::{Quadwords, Sealed};
use crate::intrinsics;

/// Applies one of LLVM's operations to quadwords, as vectors of the type that LLVM calls `$type`.
macro_rules! lanes {
    ($operation:expr, $type:literal, $($operand:ident: $passed:ty = $value:expr),*) => {{
        // SAFETY: the back end defines a function of such a name, which only computes.
        #[allow(clashing_extern_declarations, reason = "LLVM's integers have no sign")]
        unsafe extern "C" {
            #[link_name = concat!("__spu_lanes.", $operation, ".", $type)]
            safe fn operation($($operand: $passed),*) -> u128;
        }
        operation($($value),*)
    }};
    ($operation:expr, $type:literal, $($operand:ident = $value:expr),*) => {
        lanes!($operation, $type, $($operand: u128 = $value.0),*)
    };
}

/// A register's 16 bytes, with no type of lane. Every vector converts to and from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(16))]
pub struct Quad(pub u128);

impl Sealed for Quad {}
impl Quadwords for Quad {}

/// Any of the vector types.
pub trait Vector: Quadwords + crate::Data + From<Quad> + Into<Quad> {
    /// The same bits, as another type of vector.
    #[inline(always)]
    fn cast<V: Vector>(self) -> V {
        V::from(self.into())
    }

    /// Picks each byte from the 32 of `self` and `other`, as `shufb` does. A byte of `control` from 0x80 gives zero,
    /// from 0xc0 gives 0xff, and from 0xe0 gives 0x80.
    #[inline(always)]
    fn shuffle_bytes(self, other: Self, control: U8x16) -> Self {
        intrinsics::shufb(self.into(), other.into(), control.into()).into()
    }
}

macro_rules! operators {
    ($name:ident $type:literal: $($trait:ident $method:ident $assign_trait:ident $assign:ident $operation:literal),*) => {$(
        impl $trait for $name {
            type Output = $name;

            #[inline(always)]
            fn $method(self, other: $name) -> $name {
                $name(lanes!($operation, $type, a = self, b = other))
            }
        }

        impl $assign_trait for $name {
            #[inline(always)]
            fn $assign(&mut self, other: $name) {
                *self = self.$method(other);
            }
        }
    )*};
}

/// What all vectors have. `$order` begins LLVM's names for comparing them.
macro_rules! vector {
    ($name:ident, [$lane:ty; $count:literal], $type:literal, $mask:ident, $equal:literal, $order:literal) => {
        #[doc = concat!("A vector of ", $count, " `", stringify!($lane), "`.")]
        #[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C, align(16))]
        pub struct $name(u128);

        impl $name {
            /// The vector of these lanes.
            #[inline(always)]
            pub const fn from_array(lanes: [$lane; $count]) -> $name {
                $name(zerocopy::transmute!(lanes))
            }

            /// Its lanes.
            #[inline(always)]
            pub const fn to_array(self) -> [$lane; $count] {
                zerocopy::transmute!(self.0)
            }

            /// `value` in every lane.
            #[inline(always)]
            pub fn splat(value: $lane) -> $name {
                $name(lanes!("splat", $type, value: $lane = value))
            }

            /// Picks each lane from those of `self` and then `other`, by its index modulo their number. With constant
            /// indices it is one instruction.
            #[inline(always)]
            pub fn shuffle(self, other: $name, indices: [u8; $count]) -> $name {
                const SIZE: usize = size_of::<$lane>();
                let (mut control, mut byte) = ([0; 16], 0);
                while byte < 16 {
                    control[byte] = ((indices[byte / SIZE] as usize * SIZE + (byte & (SIZE - 1))) % 32) as u8;
                    byte += 1;
                }
                self.shuffle_bytes(other, U8x16::from_array(control))
            }

            /// One lane in every lane.
            #[inline(always)]
            pub fn splat_lane(self, index: u8) -> $name {
                self.shuffle(self, [index; $count])
            }

            /// Where the lanes are equal.
            #[inline(always)]
            pub fn equal(self, other: $name) -> $mask {
                $mask(lanes!($equal, $type, a = self, b = other))
            }

            /// Where `self` is the greater.
            #[inline(always)]
            pub fn greater(self, other: $name) -> $mask {
                $mask(lanes!(concat!($order, "gt"), $type, a = self, b = other))
            }

            /// Where `self` is the lesser.
            #[inline(always)]
            pub fn less(self, other: $name) -> $mask {
                other.greater(self)
            }

            /// The lesser of each pair of lanes.
            #[inline(always)]
            pub fn min(self, other: $name) -> $name {
                self.greater(other).select(other, self)
            }

            /// The greater of each pair of lanes.
            #[inline(always)]
            pub fn max(self, other: $name) -> $name {
                self.greater(other).select(self, other)
            }
        }

        impl Sealed for $name {}
        impl Quadwords for $name {}
        impl Vector for $name {}

        impl From<Quad> for $name {
            #[inline(always)]
            fn from(quad: Quad) -> $name {
                $name(quad.0)
            }
        }

        impl From<$name> for Quad {
            #[inline(always)]
            fn from(vector: $name) -> Quad {
                Quad(vector.0)
            }
        }

        impl From<[$lane; $count]> for $name {
            #[inline(always)]
            fn from(lanes: [$lane; $count]) -> $name {
                $name::from_array(lanes)
            }
        }

        impl PartialEq for $name {
            #[inline(always)]
            fn eq(&self, other: &$name) -> bool {
                self.equal(*other).all()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_array().fmt(f)
            }
        }
    };
}

macro_rules! integer_vector {
    ($name:ident, [$lane:ty; $count:literal], $type:literal, $mask:ident, $order:literal, $shift_right:literal) => {
        vector!($name, [$lane; $count], $type, $mask, "eq", $order);
        operators!($name $type: Add add AddAssign add_assign "add", Sub sub SubAssign sub_assign "sub", Mul mul MulAssign mul_assign "mul",
            BitAnd bitand BitAndAssign bitand_assign "and", BitOr bitor BitOrAssign bitor_assign "or", BitXor bitxor BitXorAssign bitxor_assign "xor");
        integer_vector!(@shift $name, $lane, $type, Shl shl ShlAssign shl_assign "shl");
        integer_vector!(@shift $name, $lane, $type, Shr shr ShrAssign shr_assign $shift_right);

        impl $name {
            /// Rotates the bits of each lane.
            #[inline(always)]
            pub fn rotate_left(self, count: u32) -> $name {
                $name(lanes!("fshl", $type, a = self, b = self, c = $name::splat(count as $lane)))
            }
        }

        impl Eq for $name {}

        impl Not for $name {
            type Output = $name;

            #[inline(always)]
            fn not(self) -> $name {
                self ^ $name::splat(!0)
            }
        }

        impl Neg for $name {
            type Output = $name;

            #[inline(always)]
            fn neg(self) -> $name {
                $name::default() - self
            }
        }
    };
    (@shift $name:ident, $lane:ty, $type:literal, $trait:ident $method:ident $assign_trait:ident $assign:ident $operation:literal) => {
        /// Each lane has its own count, which is taken modulo the width.
        impl $trait for $name {
            type Output = $name;

            #[inline(always)]
            fn $method(self, counts: $name) -> $name {
                $name(lanes!($operation, $type, a = self, b = counts & $name::splat(<$lane>::BITS as $lane - 1)))
            }
        }

        /// The count is taken modulo the width.
        impl $trait<u32> for $name {
            type Output = $name;

            #[inline(always)]
            fn $method(self, count: u32) -> $name {
                self.$method($name::splat(count as $lane))
            }
        }

        impl $assign_trait<u32> for $name {
            #[inline(always)]
            fn $assign(&mut self, count: u32) {
                *self = self.$method(count);
            }
        }
    };
}

macro_rules! float_vector {
    ($name:ident, [$lane:ty; $count:literal], $type:literal, $mask:ident) => {
        vector!($name, [$lane; $count], $type, $mask, "oeq", "o");
        operators!($name $type: Add add AddAssign add_assign "fadd", Sub sub SubAssign sub_assign "fsub",
            Mul mul MulAssign mul_assign "fmul", Div div DivAssign div_assign "fdiv");

        impl $name {
            /// `self * factor + addend`, in one instruction and with one rounding.
            #[inline(always)]
            pub fn mul_add(self, factor: $name, addend: $name) -> $name {
                $name(lanes!("fma", $type, a = self, b = factor, c = addend))
            }

            /// The magnitude of each lane.
            #[inline(always)]
            pub fn abs(self) -> $name {
                $name(lanes!("fabs", $type, a = self))
            }

            /// The square root of each lane.
            #[inline(always)]
            pub fn sqrt(self) -> $name {
                $name(lanes!("sqrt", $type, a = self))
            }
        }

        impl Neg for $name {
            type Output = $name;

            #[inline(always)]
            fn neg(self) -> $name {
                $name(lanes!("fneg", $type, a = self))
            }
        }
    };
}

macro_rules! masks {
    ($($name:ident $gather:ident $all:literal),*) => {$(
        impl $name {
            /// As a mask: takes each bit from `if_set` where it has a one, and otherwise from `if_clear`.
            #[inline(always)]
            pub fn select<V: Vector>(self, if_set: V, if_clear: V) -> V {
                intrinsics::selb(if_clear.into(), if_set.into(), self.into()).into()
            }

            /// The lowest bit of each lane, or of each word of a doubleword.
            #[inline(always)]
            fn gather(self) -> u32 {
                // SAFETY: the back end makes this the instruction, and takes the first word of its result.
                unsafe extern "C" {
                    #[link_name = concat!("__spu_", stringify!($gather), ".word")]
                    safe fn instruction(mask: u128) -> u32;
                }
                instruction(self.0)
            }

            /// As a mask: whether any lane is set.
            #[inline(always)]
            pub fn any(self) -> bool {
                self.gather() != 0
            }

            /// As a mask: whether every lane is set.
            #[inline(always)]
            pub fn all(self) -> bool {
                self.gather() == $all
            }
        }
    )*};
}

integer_vector!(U8x16, [u8; 16], "i8", U8x16, "u", "lshr");
integer_vector!(I8x16, [i8; 16], "i8", U8x16, "s", "ashr");
integer_vector!(U16x8, [u16; 8], "i16", U16x8, "u", "lshr");
integer_vector!(I16x8, [i16; 8], "i16", U16x8, "s", "ashr");
integer_vector!(U32x4, [u32; 4], "i32", U32x4, "u", "lshr");
integer_vector!(I32x4, [i32; 4], "i32", U32x4, "s", "ashr");
integer_vector!(U64x2, [u64; 2], "i64", U64x2, "u", "lshr");
integer_vector!(I64x2, [i64; 2], "i64", U64x2, "s", "ashr");
float_vector!(F32x4, [f32; 4], "float", U32x4);
float_vector!(F64x2, [f64; 2], "double", U64x2);
masks!(U8x16 gbb 0xffff, U16x8 gbh 0xff, U32x4 gb 0xf, U64x2 gb 0xf);

impl F32x4 {
    /// `1 / self`, to 12 bits.
    #[inline(always)]
    pub fn reciprocal_estimate(self) -> F32x4 {
        intrinsics::fi(self.into(), intrinsics::frest(self.into())).into()
    }

    /// `1 / self.abs().sqrt()`, to 12 bits.
    #[inline(always)]
    pub fn reciprocal_sqrt_estimate(self) -> F32x4 {
        intrinsics::fi(self.into(), intrinsics::frsqest(self.into())).into()
    }

    /// The integer part of each lane, or the nearest limit.
    #[inline(always)]
    pub fn to_i32(self) -> I32x4 {
        intrinsics::cflts::<0>(self.into()).into()
    }

    /// The integer part of each lane, or the nearest limit.
    #[inline(always)]
    pub fn to_u32(self) -> U32x4 {
        intrinsics::cfltu::<0>(self.into()).into()
    }
}

impl I32x4 {
    /// Each lane as a single.
    #[inline(always)]
    pub fn to_f32(self) -> F32x4 {
        intrinsics::csflt::<0>(self.into()).into()
    }
}

impl U32x4 {
    /// Each lane as a single.
    #[inline(always)]
    pub fn to_f32(self) -> F32x4 {
        intrinsics::cuflt::<0>(self.into()).into()
    }
}
