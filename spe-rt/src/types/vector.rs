//! Vectors of 2, 3, 4, 8 and 16 numbers.

use std::ops::{Index, IndexMut};
use std::{array, fmt};

use ppu_host::internal::CType;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::layout::{Shape, Type};
use crate::{ClType, Plain, Scalar};

macro_rules! vectors {
    ($($vector:ident: $len:literal in $stored:literal, $($component:ident $index:literal)*;)*) => {$(
        #[doc = concat!($len, " numbers, with the size and alignment of ", $stored, ".")]
        ///
        /// Indexing reads and writes one component, and panics past the last.
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
        #[repr(transparent)]
        pub struct $vector<T>([T; $stored]);

        impl<T: Scalar> $vector<T> {
            /// The vector of these components.
            pub fn new(components: [T::Native; $len]) -> Self {
                let mut vector = Self::new_zeroed();
                vector.0[..$len].copy_from_slice(&components.map(Into::into));
                vector
            }

            /// The vector whose components are all `value`.
            pub fn splat(value: T::Native) -> Self {
                Self::new([value; $len])
            }

            /// Its components.
            pub fn get(self) -> [T::Native; $len] {
                array::from_fn(|index| self.0[index].into())
            }

            $(
                #[doc = concat!("Component ", $index, ".")]
                pub fn $component(self) -> T::Native {
                    self.0[$index].into()
                }
            )*
        }

        impl<T: Scalar> Plain for $vector<T> {
            const ALIGN: usize = size_of::<Self>();

            fn c_type() -> CType {
                CType::vector::<Self, T>(Self::type_name())
            }
        }

        impl<T: Scalar> ClType for $vector<T> {
            fn describe() -> Type {
                Type::of::<Self>(Shape::Number(T::type_name() + stringify!($len)))
            }
        }

        impl<T: Scalar> From<[T::Native; $len]> for $vector<T> {
            fn from(components: [T::Native; $len]) -> Self {
                Self::new(components)
            }
        }

        impl<T: Scalar> Index<usize> for $vector<T> {
            type Output = T;

            fn index(&self, index: usize) -> &T {
                &self.0[..$len][index]
            }
        }

        impl<T: Scalar> IndexMut<usize> for $vector<T> {
            fn index_mut(&mut self, index: usize) -> &mut T {
                &mut self.0[..$len][index]
            }
        }

        impl<T: Scalar> Default for $vector<T> {
            fn default() -> Self {
                Self::new_zeroed()
            }
        }

        impl<T: Scalar> PartialEq for $vector<T> {
            fn eq(&self, other: &Self) -> bool {
                self.get() == other.get()
            }
        }

        impl<T: Scalar<Native: Eq>> Eq for $vector<T> {}

        impl<T: Scalar> fmt::Debug for $vector<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{:?}", Self::type_name(), self.get())
            }
        }
    )*};
}

vectors! {
    Vector2: 2 in 2, x 0 y 1;
    Vector3: 3 in 4, x 0 y 1 z 2;
    Vector4: 4 in 4, x 0 y 1 z 2 w 3;
    Vector8: 8 in 8, ;
    Vector16: 16 in 16, ;
}
