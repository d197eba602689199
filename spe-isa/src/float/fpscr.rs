//! The floating-point status and control register.

use rustc_apfloat::Round;

use crate::Quad;
use crate::quad::lanes::zip;

/// Single precision: the result was too large.
pub const SINGLE_OVERFLOW: u32 = 4;
/// Single precision: the result was too small.
pub const SINGLE_UNDERFLOW: u32 = 2;
/// Single precision: IEEE arithmetic might have given something else.
pub const DIFFERENT: u32 = 1;

/// Double precision: the result was too large.
pub const OVERFLOW: u32 = 0x2000;
/// Double precision: the result was tiny and inexact.
pub const UNDERFLOW: u32 = 0x1000;
/// Double precision: the result was rounded.
pub const INEXACT: u32 = 0x800;
/// Double precision: the operation has no meaningful result, or an operand was a signalling NaN.
pub const INVALID: u32 = 0x400;
/// An operand was a NaN, whose payload is lost.
pub const NAN: u32 = 0x200;
/// An operand was a denormal, and counted as zero.
pub const DENORMAL: u32 = 0x100;

/// The flag of each slot's division by zero. All four are in the last word.
pub const DIVIDE_BY_ZERO: [u32; 4] = [0x800, 0x400, 0x200, 0x100];
/// The bits of the first word that hold the two rounding modes.
pub const ROUNDING: u32 = 0xf00;

/// How a double is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// To the nearest number, and to the even one of two.
    Nearest,
    /// Toward zero.
    TowardZero,
    /// Toward positive infinity.
    Up,
    /// Toward negative infinity.
    Down,
}

/// The FPSCR: sticky flags for each slot, and the rounding modes of the two doubles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Fpscr(Quad);

/// What the FPSCR holds for one of the two doubles of a register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Slice {
    pub(super) rounding: Round,
    pub(super) flags: u32,
}

impl Fpscr {
    /// The bits that exist.
    pub const DEFINED: Quad = Quad::from_words([0x0f07, 0x3f07, 0x3f07, 0x0f07]);

    /// What `fscrwr` of `value` leaves.
    #[inline]
    pub fn new(value: Quad) -> Fpscr {
        Fpscr(zip(value, Fpscr::DEFINED, |value: u32, defined| value & defined))
    }

    /// What `fscrrd` gives.
    #[inline]
    pub fn value(self) -> Quad {
        self.0
    }

    /// Whether both doubles round to nearest, as they do until a program says otherwise.
    #[inline]
    pub fn rounds_to_nearest(self) -> bool {
        self.0.preferred() & ROUNDING == 0
    }

    /// The modes of the left and the right double.
    #[inline]
    pub fn rounding(self) -> [Rounding; 2] {
        const MODES: [Rounding; 4] = [Rounding::Nearest, Rounding::TowardZero, Rounding::Up, Rounding::Down];
        let control = self.0.preferred() as usize;
        [MODES[control >> 10 & 3], MODES[control >> 8 & 3]]
    }

    /// Sets the flags that are set in `flags`.
    #[inline(always)]
    pub(super) fn raise(&mut self, flags: Quad) {
        self.0 = zip(self.0, flags, |old: u32, new| old | new);
    }

    /// Records a division by zero in each slot whose word of `slots` is all ones.
    #[inline]
    pub(super) fn raise_divide_by_zero(&mut self, slots: Quad) {
        let [a, b, c, d] =
            zip(slots, Quad::from_words(DIVIDE_BY_ZERO), |slot: u32, flag| slot & flag).words();
        self.raise(Quad::from_words([0, 0, 0, a | b | c | d]));
    }

    /// The register whose left and right doubleword `f` gives, from each side's operands and slice.
    #[inline(always)]
    pub(super) fn each_double<const N: usize>(
        &mut self,
        operands: [Quad; N],
        f: impl Fn([u64; N], &mut Slice) -> u64,
    ) -> Quad {
        const MODES: [Round; 4] =
            [Round::NearestTiesToEven, Round::TowardZero, Round::TowardPositive, Round::TowardNegative];
        let [control, left_flags, right_flags, _] = self.0.words();
        let mut left = Slice { rounding: MODES[control as usize >> 10 & 3], flags: left_flags };
        let mut right = Slice { rounding: MODES[control as usize >> 8 & 3], flags: right_flags };
        let high = f(operands.map(|quad| (quad.bits() >> 64) as u64), &mut left);
        let low = f(operands.map(|quad| quad.bits() as u64), &mut right);
        if (left.flags, right.flags) != (left_flags, right_flags) {
            self.raise(Quad::from_words([0, left.flags, right.flags, 0]));
        }
        Quad::from_bits(u128::from(high) << 64 | u128::from(low))
    }
}
