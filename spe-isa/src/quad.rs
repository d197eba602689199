//! The 128-bit value of a register.

use std::fmt;

/// A quadword. Element 0 of any width is the leftmost, as in the manual.
///
/// It is laid out as a native `u128`, so that the elements of every width are native numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C, align(16))]
pub struct Quad([u8; 16]);

impl Quad {
    /// All bits clear.
    pub const ZERO: Quad = Quad([0; 16]);

    /// The quadword whose byte 0 is the most significant byte of `bits`.
    #[inline(always)]
    pub const fn from_bits(bits: u128) -> Quad {
        Quad(bits.to_ne_bytes())
    }

    /// The quadword as one number.
    #[inline(always)]
    pub const fn bits(self) -> u128 {
        u128::from_ne_bytes(self.0)
    }

    /// The quadword that a load of these bytes gives.
    #[inline(always)]
    pub const fn from_bytes(bytes: [u8; 16]) -> Quad {
        Quad::from_bits(u128::from_be_bytes(bytes))
    }

    /// The bytes that a store writes.
    #[inline(always)]
    pub const fn bytes(self) -> [u8; 16] {
        self.bits().to_be_bytes()
    }

    /// The quadword of four words.
    #[inline(always)]
    pub const fn from_words([a, b, c, d]: [u32; 4]) -> Quad {
        Quad::from_bits((a as u128) << 96 | (b as u128) << 64 | (c as u128) << 32 | d as u128)
    }

    /// The four words.
    #[inline(always)]
    pub const fn words(self) -> [u32; 4] {
        let bits = self.bits();
        [(bits >> 96) as u32, (bits >> 64) as u32, (bits >> 32) as u32, bits as u32]
    }

    /// `word` in the preferred slot, and zero elsewhere.
    #[inline(always)]
    pub const fn from_preferred(word: u32) -> Quad {
        Quad::from_words([word, 0, 0, 0])
    }

    /// Word 0, where scalars and addresses are kept.
    #[inline(always)]
    pub const fn preferred(self) -> u32 {
        self.words()[0]
    }
}

impl fmt::Debug for Quad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d] = self.words();
        write!(f, "{a:08x}_{b:08x}_{c:08x}_{d:08x}")
    }
}

/// Operations that treat every element of a quadword alike. The closure's type picks the width.
pub mod lanes {
    use super::Quad;

    /// A number that can be an element of a quadword.
    pub trait Lane: Copy {
        /// The number of elements in a quadword.
        const COUNT: usize = 16 / size_of::<Self>();

        /// The element at `place` in the host's memory, which is not the manual's numbering.
        fn get(quad: &Quad, place: usize) -> Self;

        /// Replaces the element that [`Lane::get`] reads.
        fn set(self, quad: &mut Quad, place: usize);
    }

    macro_rules! lane_types {
        ($($lane:ty)*) => {$(
            impl Lane for $lane {
                #[inline(always)]
                fn get(quad: &Quad, place: usize) -> Self {
                    Self::from_ne_bytes(quad.0.as_chunks().0[place])
                }

                #[inline(always)]
                fn set(self, quad: &mut Quad, place: usize) {
                    quad.0.as_chunks_mut().0[place] = self.to_ne_bytes();
                }
            }
        )*};
    }
    lane_types!(u8 i8 u16 i16 u32 i32 u64 i64);

    /// `value` in every element.
    #[inline(always)]
    pub fn splat<T: Lane>(value: T) -> Quad {
        map(Quad::ZERO, |_: T| value)
    }

    /// `f` of each element.
    #[inline(always)]
    pub fn map<T: Lane>(a: Quad, f: impl Fn(T) -> T) -> Quad {
        zip3(a, a, a, |a, _, _| f(a))
    }

    /// `f` of each pair of elements.
    #[inline(always)]
    pub fn zip<T: Lane>(a: Quad, b: Quad, f: impl Fn(T, T) -> T) -> Quad {
        zip3(a, b, b, |a, b, _| f(a, b))
    }

    /// `f` of each three elements.
    #[inline(always)]
    pub fn zip3<T: Lane>(a: Quad, b: Quad, c: Quad, f: impl Fn(T, T, T) -> T) -> Quad {
        let mut result = Quad::ZERO;
        for place in 0..T::COUNT {
            f(T::get(&a, place), T::get(&b, place), T::get(&c, place)).set(&mut result, place);
        }
        result
    }

    /// All ones in each element where `test` holds, and zero elsewhere.
    #[inline(always)]
    pub fn compare<T: Lane>(a: Quad, b: Quad, test: impl Fn(T, T) -> bool) -> Quad {
        let (ones, zero) = (T::get(&Quad([0xff; 16]), 0), T::get(&Quad::ZERO, 0));
        zip(a, b, |a, b| if test(a, b) { ones } else { zero })
    }
}
