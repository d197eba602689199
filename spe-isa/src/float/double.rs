//! Double precision: IEEE 754, except that denormal operands count as zero and every NaN result is the same.
//!
//! The host computes whatever rounds to nearest and stays in range; software does the rest.

use rustc_apfloat::Round;

use super::fpscr::{DENORMAL, INEXACT, INVALID, NAN, Slice};
use super::{Fpscr, soft};
use crate::Quad;
use crate::quad::lanes::map;

const SIGN: u64 = 1 << 63;
/// The fraction bit that is clear in a signalling NaN.
const QUIET: u64 = 1 << 51;
const DEFAULT_NAN: u64 = 0x7ff8 << 48;
const DEFAULT_SINGLE_NAN: u32 = 0x7fc0 << 16;

/// `dfa`.
#[inline(always)]
pub fn add(a: Quad, b: Quad, fpscr: &mut Fpscr) -> Quad {
    fpscr.each_double([a, b], |[a, b], slice| fused([a, 1f64.to_bits(), b], slice, |a, _, b| a + b))
}

/// `dfm`.
#[inline(always)]
pub fn multiply(a: Quad, b: Quad, fpscr: &mut Fpscr) -> Quad {
    // Adding a zero of the product's own sign changes nothing in any mode.
    fpscr.each_double([a, b], |[a, b], slice| fused([a, b, (a ^ b) & SIGN], slice, |a, b, _| a * b))
}

/// `dfma`.
#[inline(always)]
pub fn multiply_add(a: Quad, b: Quad, c: Quad, fpscr: &mut Fpscr) -> Quad {
    fpscr.each_double(
        [a, b, c],
        #[inline(always)]
        |operands, slice| fused(operands, slice, f64::mul_add),
    )
}

/// Flips the sign of each double that is not a NaN, for the subtracting and negating forms.
#[inline(always)]
pub fn negate(a: Quad) -> Quad {
    map(a, |a| if f64::from_bits(a).is_nan() { a } else { a ^ SIGN })
}

/// Clears each sign, for the magnitude compares.
#[inline(always)]
pub fn magnitude(a: Quad) -> Quad {
    map(a, |a: u64| a & !SIGN)
}

/// `frds`.
#[inline]
pub fn round_to_single(a: Quad, fpscr: &mut Fpscr) -> Quad {
    fpscr.each_double([a], |[a], slice| {
        let a = operand(a, slice);
        let nearest = a as f32;
        let in_range = nearest.abs() > f32::MIN_POSITIVE && nearest.is_finite();
        let single = if a.is_nan() {
            DEFAULT_SINGLE_NAN
        } else if f64::from(nearest) == a {
            nearest.to_bits()
        } else if in_range && slice.rounding == Round::NearestTiesToEven {
            slice.flags |= INEXACT;
            nearest.to_bits()
        } else {
            soft::to_single(a, slice)
        };
        u64::from(single) << 32
    })
}

/// `fesd`.
#[inline]
pub fn extend_single(a: Quad, fpscr: &mut Fpscr) -> Quad {
    fpscr.each_double([a], |[a], slice| {
        let single = f32::from_bits((a >> 32) as u32);
        if single.is_nan() {
            slice.flags |= if single.to_bits() & 1 << 22 != 0 { NAN } else { NAN | INVALID };
            DEFAULT_NAN
        } else if single.is_subnormal() {
            slice.flags |= DENORMAL;
            a & SIGN
        } else {
            f64::from(single).to_bits()
        }
    })
}

/// `dfceq` or `dfcgt`, as `test` decides. Denormals keep their value, as the manual lists no exception.
#[inline]
pub fn compare(a: Quad, b: Quad, fpscr: &mut Fpscr, test: impl Fn(&f64, &f64) -> bool) -> Quad {
    fpscr.each_double([a, b], |operands, slice| {
        let [a, b] = operands.map(f64::from_bits);
        if a.is_nan() || b.is_nan() {
            slice.flags |= INVALID;
        }
        if test(&a, &b) { u64::MAX } else { 0 }
    })
}

/// `dftsv`.
#[inline]
pub fn test_special(a: Quad, kinds: u32) -> Quad {
    use std::num::FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    map(a, |a: u64| {
        let kind = match f64::from_bits(a).classify() {
            Nan => 0x40,
            Infinite => 0x20 >> (a >> 63),
            Zero => 0x08 >> (a >> 63),
            Subnormal => 0x02 >> (a >> 63),
            Normal => 0,
        };
        if kinds & kind != 0 { u64::MAX } else { 0 }
    })
}

/// The value that arithmetic sees in `bits`.
#[inline(always)]
fn operand(bits: u64, slice: &mut Slice) -> f64 {
    let value = f64::from_bits(bits);
    if value.is_subnormal() {
        slice.flags |= DENORMAL;
        return f64::from_bits(bits & SIGN);
    }
    if value.is_nan() {
        slice.flags |= if bits & QUIET != 0 { NAN } else { NAN | INVALID };
    }
    value
}

/// `a * b + c`, of which `nearest` is the host's version.
#[inline(always)]
fn fused([a, b, c]: [u64; 3], slice: &mut Slice, nearest: impl Fn(f64, f64, f64) -> f64) -> u64 {
    let (a, b, c) = (operand(a, slice), operand(b, slice), operand(c, slice));
    let result = nearest(a, b, c);
    if result.is_finite() && slice.rounding == Round::NearestTiesToEven {
        let normal = result.abs() > f64::MIN_POSITIVE;
        // The inexact flag is sticky, so once it is set, exactness need not be tested.
        if normal && slice.flags & INEXACT != 0 {
            return result.to_bits();
        }
        // The result is exact if it has room for the lowest set bit of the true sum. That is the lower
        // of the two terms' lowest bits, unless they are the same and cancel.
        let (product_bit, addend_bit) = (lowest_bit(a) + lowest_bit(b), lowest_bit(c));
        if product_bit.min(addend_bit) >= last_place(result) {
            return result.to_bits();
        }
        if normal && product_bit != addend_bit {
            slice.flags |= INEXACT;
            return result.to_bits();
        }
    }
    if a.is_nan() || b.is_nan() || c.is_nan() {
        if (a == 0.0 && b.is_infinite()) || (a.is_infinite() && b == 0.0) {
            slice.flags |= INVALID;
        }
        return DEFAULT_NAN;
    }
    let result = soft::multiply_add(a, b, c, slice);
    if result.is_nan() { DEFAULT_NAN } else { result.to_bits() }
}

/// The exponent of one unit in the last place of `x`.
#[inline(always)]
fn last_place(x: f64) -> i32 {
    ((x.to_bits() >> 52 & 0x7ff) as i32).max(1) - 1075
}

/// The exponent of the lowest set bit of a normal `x`. For zero, it is larger than any such exponent.
#[inline(always)]
fn lowest_bit(x: f64) -> i32 {
    if x == 0.0 { 1 << 16 } else { last_place(x) + (x.to_bits() | 1 << 52).trailing_zeros() as i32 }
}
