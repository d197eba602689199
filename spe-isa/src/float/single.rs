//! Single precision, which is not IEEE's: it truncates, exponent 0 means zero, and exponent 255 is ordinary.
//!
//! A host double holds every single and every product of two exactly, so each operation widens, computes
//! and truncates. No slot has a branch of its own, so the compiler can vectorise the four.

use super::Fpscr;
use super::fpscr::{DIFFERENT, SINGLE_OVERFLOW, SINGLE_UNDERFLOW};
use crate::Quad;
use crate::quad::lanes::{Lane, compare, map};

pub(super) const SIGN: u32 = 1 << 31;
pub(super) const EXPONENT: u32 = 0xff << 23;
const SMALLEST: u32 = 1 << 23;
/// The fraction bits that a double has and a single lacks.
const EXTRA_BITS: u32 = 29;
/// The difference between the two formats' exponent biases, in a double's exponent field.
const REBIAS: u64 = (1023 - 127) << 52;

/// `fa`.
#[inline(always)]
pub fn add(a: Quad, b: Quad, fpscr: &mut Fpscr) -> Quad {
    arithmetic([a, b], fpscr, |[a, b]| sum(a, b))
}

/// `fm`.
#[inline(always)]
pub fn multiply(a: Quad, b: Quad, fpscr: &mut Fpscr) -> Quad {
    arithmetic([a, b], fpscr, |[a, b]| a * b)
}

/// `fma`.
#[inline(always)]
pub fn multiply_add(a: Quad, b: Quad, c: Quad, fpscr: &mut Fpscr) -> Quad {
    arithmetic([a, b, c], fpscr, |[a, b, c]| sum(a * b, c))
}

/// Flips each sign, which turns the additions into `fs`, `fms` and `fnms`.
#[inline(always)]
pub fn negate(a: Quad) -> Quad {
    map(a, |a: u32| a ^ SIGN)
}

/// Clears each sign, for the magnitude compares.
#[inline(always)]
pub fn magnitude(a: Quad) -> Quad {
    map(a, |a: u32| a & !SIGN)
}

/// `fceq`.
#[inline(always)]
pub fn equal(a: Quad, b: Quad) -> Quad {
    compare(a, b, |a, b| sort_key(a) == sort_key(b))
}

/// `fcgt`.
#[inline(always)]
pub fn greater(a: Quad, b: Quad) -> Quad {
    compare(a, b, |a, b| sort_key(a) > sort_key(b))
}

/// `csflt`, with the instruction's I8 field.
#[inline(always)]
pub fn from_signed(a: Quad, i8: u32, fpscr: &mut Fpscr) -> Quad {
    truncate_each([a], fpscr, |[a]| (f64::from(a as i32) * power_of_two(i8 as i32 - 155), false))
}

/// `cuflt`, with the instruction's I8 field.
#[inline(always)]
pub fn from_unsigned(a: Quad, i8: u32, fpscr: &mut Fpscr) -> Quad {
    truncate_each([a], fpscr, |[a]| (f64::from(a) * power_of_two(i8 as i32 - 155), false))
}

/// `cflts`, with the instruction's I8 field.
#[inline(always)]
pub fn to_signed(a: Quad, i8: u32) -> Quad {
    map(a, |a| (widen(a) * power_of_two(173 - i8 as i32)) as i32 as u32)
}

/// `cfltu`, with the instruction's I8 field.
#[inline(always)]
pub fn to_unsigned(a: Quad, i8: u32) -> Quad {
    map(a, |a| (widen(a) * power_of_two(173 - i8 as i32)) as u32)
}

/// `fi`: goes down from the base in `estimate` by its step times the low 19 bits of `a`.
#[inline(always)]
pub fn interpolate(a: Quad, estimate: Quad, fpscr: &mut Fpscr) -> Quad {
    truncate_each([a, estimate], fpscr, |[a, estimate]| {
        let (base, step) = (widen(estimate & !0x3ff), estimate & 0x3ff);
        let unit = widen(estimate & (SIGN | EXPONENT)) * power_of_two(-32);
        (base - f64::from((step * (a & 0x7ffff)) as i32) * unit, differs_from_ieee(estimate))
    })
}

/// Truncates `f` of the operands' values in each slot.
#[inline(always)]
fn arithmetic<const N: usize>(operands: [Quad; N], fpscr: &mut Fpscr, f: impl Fn([f64; N]) -> f64) -> Quad {
    // While every operand and result is an ordinary IEEE number or zero, the host's own conversions are
    // right and no flag is raised. An operand with exponent 255 shows as a result that is not finite.
    let (mut results, mut ordinary) = (Quad::ZERO, true);
    for place in 0..u32::COUNT {
        let slot: [u32; N] = std::array::from_fn(|n| u32::get(&operands[n], place));
        let value = f(slot.map(|x| f32::from_bits(x).into()));
        let result = f64::from_bits(value.to_bits() >> EXTRA_BITS << EXTRA_BITS) as f32 + 0.0;
        // Subtracting 1 wraps a zero to the largest word, so the minimum is small only for a denormal operand.
        let least = slot.into_iter().fold(u32::MAX, |least, x| least.min((x & !SIGN).wrapping_sub(1)));
        let in_range = (result.to_bits() & !SIGN).wrapping_sub(SMALLEST + 1) < EXPONENT - SMALLEST - 1;
        ordinary &= (least >= SMALLEST - 1) & (in_range | (value == 0.0));
        result.to_bits().set(&mut results, place);
    }
    if ordinary {
        return results;
    }
    truncate_each(
        operands,
        fpscr,
        #[inline(always)]
        |slot| (f(slot.map(widen)), slot.into_iter().fold(false, |any, x| any | differs_from_ieee(x))),
    )
}

/// Truncates the value that `f` gives for each slot, and raises its flags. `f` also says whether an operand
/// [`differs_from_ieee`].
#[inline(always)]
fn truncate_each<const N: usize>(
    operands: [Quad; N],
    fpscr: &mut Fpscr,
    f: impl Fn([u32; N]) -> (f64, bool),
) -> Quad {
    let (mut results, mut raised) = (Quad::ZERO, Quad::ZERO);
    for place in 0..u32::COUNT {
        let (value, operand_differs) = f(std::array::from_fn(|n| u32::get(&operands[n], place)));
        let (result, flags) = truncate(value);
        result.set(&mut results, place);
        (flags | if operand_differs { DIFFERENT } else { 0 }).set(&mut raised, place);
    }
    fpscr.raise(raised);
    results
}

/// Whether `x` has another value in IEEE arithmetic, where it is a denormal, an infinity or a NaN.
#[inline(always)]
fn differs_from_ieee(x: u32) -> bool {
    (x & !SIGN != 0) & ((x & !SIGN).wrapping_sub(SMALLEST) >= EXPONENT - SMALLEST)
}

/// An integer that sorts as the value of `x` does.
#[inline(always)]
fn sort_key(x: u32) -> i32 {
    let magnitude = if x & EXPONENT == 0 { 0 } else { (x & !SIGN) as i32 };
    if x & SIGN == 0 { magnitude } else { -magnitude }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The value of `x`.
#[inline(always)]
fn widen(x: u32) -> f64 {
    let bits = u64::from(x & SIGN) << 32 | ((u64::from(x & !SIGN) << EXTRA_BITS) + REBIAS);
    f64::from_bits(if x & EXPONENT == 0 { 0 } else { bits })
}

/// `x + y`, rounded toward zero.
#[inline(always)]
fn sum(x: f64, y: f64) -> f64 {
    let rounded = x + y;
    // The rounding error is `rounded - x - y`, which is exact if the larger term is subtracted first. The
    // other order gives the same sign or zero. An error with the sum's own sign rounded away from zero.
    let overshot = ((rounded - x - y) * rounded > 0.0) | ((rounded - y - x) * rounded > 0.0);
    f64::from_bits(rounded.to_bits() - u64::from(overshot))
}

/// The single next to `value` toward zero, and the flags that it raises.
#[inline(always)]
fn truncate(value: f64) -> (u32, u32) {
    let bits = value.to_bits();
    let sign = (bits >> 32) as u32 & SIGN;
    let (tiny, huge) = (value.abs() < power_of_two(-126), value.abs() >= power_of_two(129));
    let magnitude = if huge { !SIGN } else { (bits.wrapping_sub(REBIAS) >> EXTRA_BITS) as u32 & !SIGN };
    let result = if tiny { 0 } else { sign | magnitude };
    let flags = if huge { SINGLE_OVERFLOW } else { 0 }
        | if tiny & (value != 0.0) { SINGLE_UNDERFLOW | DIFFERENT } else { 0 }
        | if result & EXPONENT == EXPONENT { DIFFERENT } else { 0 };
    (result, flags)
}
