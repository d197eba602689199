//! The names of the ten scalars and their fifty vectors.

use ppu_host::be;

use super::layout::{Shape, Type};
use super::sealed::Sealed;
use crate::{ClType, Scalar, Vector2, Vector3, Vector4, Vector8, Vector16};

macro_rules! numbers {
    ($($name:literal $native:ty, $stored:ty: $scalar:ident $v2:ident $v3:ident $v4:ident $v8:ident $v16:ident;)*) => {$(
        #[doc = concat!("OpenCL's `", $name, "`. `From` and `Into` convert it to and from `", stringify!($native), "`.")]
        pub type $scalar = $stored;

        impl Sealed for $scalar {}

        impl Scalar for $scalar {
            type Native = $native;
        }

        impl ClType for $scalar {
            fn describe() -> Type {
                Type::of::<Self>(Shape::Number($name.into()))
            }
        }

        numbers!(@vectors $name $scalar: 2 $v2 Vector2, 3 $v3 Vector3, 4 $v4 Vector4, 8 $v8 Vector8, 16 $v16 Vector16);
    )*};
    (@vectors $name:literal $scalar:ident: $($len:literal $alias:ident $vector:ident),*) => {$(
        #[doc = concat!("OpenCL's `", $name, $len, "`.")]
        pub type $alias = $vector<$scalar>;
    )*};
}

numbers! {
    "char"   i8,  i8:      Char   Char2   Char3   Char4   Char8   Char16;
    "uchar"  u8,  u8:      Uchar  Uchar2  Uchar3  Uchar4  Uchar8  Uchar16;
    "short"  i16, be::I16: Short  Short2  Short3  Short4  Short8  Short16;
    "ushort" u16, be::U16: Ushort Ushort2 Ushort3 Ushort4 Ushort8 Ushort16;
    "int"    i32, be::I32: Int    Int2    Int3    Int4    Int8    Int16;
    "uint"   u32, be::U32: Uint   Uint2   Uint3   Uint4   Uint8   Uint16;
    "long"   i64, be::I64: Long   Long2   Long3   Long4   Long8   Long16;
    "ulong"  u64, be::U64: Ulong  Ulong2  Ulong3  Ulong4  Ulong8  Ulong16;
    "float"  f32, be::F32: Float  Float2  Float3  Float4  Float8  Float16;
    "double" f64, be::F64: Double Double2 Double3 Double4 Double8 Double16;
}
