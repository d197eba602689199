//! A launch's arguments, captured with their types.

use std::fmt;
use std::marker::PhantomData;

use crate::types::layout::Type;
use crate::{Buffer, ClType, Double, Float, Int, Long, Short, Uint, Ulong, Ushort};

/// One argument of a kernel.
///
/// | The kernel has | Pass |
/// |---|---|
/// | `__global T *` or `__constant T *` | `&Buffer<T>`, or `None::<&Buffer<T>>` for a null pointer |
/// | `__local T *` | [`Local::<T>::new(len)`](Local) |
/// | A number | A native one of exactly that type, such as `1.5f32` or `7u32`, or a [`Float`] and so on |
/// | A vector or a struct | The value, which is copied |
#[derive(Clone)]
pub struct Arg {
    /// The value's type, or the elements'.
    pub(crate) of: Type,
    pub(crate) content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Value(Vec<u8>),
    Buffer(Buffer<u8>),
    Null,
    /// This many elements.
    Local(usize),
}

/// Room in local store for each work-group, as the argument of a `__local T *`. It is uninitialised.
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<T>,
}

impl<T: ClType> Local<T> {
    /// Room for `len` elements.
    pub fn new(len: usize) -> Local<T> {
        Local { len, element: PhantomData }
    }
}

impl<T: ClType> From<T> for Arg {
    fn from(value: T) -> Arg {
        Arg { of: T::describe(), content: Content::Value(value.as_bytes().into()) }
    }
}

impl<T: ClType> From<&Buffer<T>> for Arg {
    fn from(buffer: &Buffer<T>) -> Arg {
        Arg {
            of: T::describe(),
            content: Content::Buffer(buffer.cast().expect("any size is a number of bytes")),
        }
    }
}

impl<T: ClType> From<Option<&Buffer<T>>> for Arg {
    fn from(buffer: Option<&Buffer<T>>) -> Arg {
        buffer.map_or_else(|| Arg { of: T::describe(), content: Content::Null }, Arg::from)
    }
}

impl<T: ClType> From<Local<T>> for Arg {
    fn from(local: Local<T>) -> Arg {
        Arg { of: T::describe(), content: Content::Local(local.len) }
    }
}

macro_rules! native_numbers {
    ($($native:ty => $number:ty),*) => {$(
        impl From<$native> for Arg {
            fn from(value: $native) -> Arg {
                <$number>::new(value).into()
            }
        }
    )*};
}

native_numbers!(i16 => Short, u16 => Ushort, i32 => Int, u32 => Uint, i64 => Long, u64 => Ulong, f32 => Float, f64 => Double);

/// Prints a phrase such as "a buffer of `int`", which error messages put after "but was given".
impl fmt::Debug for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = &self.of;
        match self.content {
            Content::Value(_) => write!(f, "a value of `{of}`"),
            Content::Buffer(_) => write!(f, "a buffer of `{of}`"),
            Content::Null => write!(f, "a null pointer to `{of}`"),
            Content::Local(_) => write!(f, "local memory of `{of}`"),
        }
    }
}

/// All the arguments of a kernel: a tuple of up to 16 things that convert to an [`Arg`], or a `Vec<Arg>`.
/// A single one is written `(&buffer,)`, and none `()`.
#[derive(Clone, Debug)]
pub struct Args(pub(crate) Vec<Arg>);

impl From<Vec<Arg>> for Args {
    fn from(args: Vec<Arg>) -> Args {
        Args(args)
    }
}

impl From<()> for Args {
    fn from((): ()) -> Args {
        Args(Vec::new())
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_type:ident $($value:ident $type:ident)*) => {
        impl<$first_type: Into<Arg>, $($type: Into<Arg>),*> From<($first_type, $($type),*)> for Args {
            fn from(($first, $($value),*): ($first_type, $($type),*)) -> Args {
                Args(vec![$first.into(), $($value.into()),*])
            }
        }

        tuples!($($value $type)*);
    };
}

tuples!(a A b B c C d D e E f F g G h H i I j J k K l L m M n N o O p P);
