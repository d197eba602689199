//! Double-precision results in any rounding mode, with their flags, from software arithmetic.

use rustc_apfloat::ieee::{Double, Quad as Wide, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::fpscr::{INEXACT, INVALID, OVERFLOW, Slice, UNDERFLOW};

/// `a * b + c`, rounded once. No operand is a NaN.
#[cold]
pub(super) fn multiply_add(a: f64, b: f64, c: f64, slice: &mut Slice) -> f64 {
    let wide = |rounding| widen(a).mul_add_r(widen(b), widen(c), rounding);
    let cut = wide(Round::TowardZero);
    if cut.value.is_nan() {
        slice.flags |= INVALID;
        return f64::NAN;
    }
    let value = if cut.value.is_zero() {
        // The sign of a zero sum depends on the mode.
        wide(slice.rounding).value
    } else {
        // This rounds to odd: with a sticky last bit, rounding a second time gives the same as rounding once.
        Wide::from_bits(cut.value.to_bits() | u128::from(cut.status.contains(Status::INEXACT)))
    };
    f64::from_bits(round::<Double>(value, slice) as u64)
}

/// `a` as an IEEE single. It is not a NaN.
#[cold]
pub(super) fn to_single(a: f64, slice: &mut Slice) -> u32 {
    round::<Single>(widen(a), slice) as u32
}

fn widen(x: f64) -> Wide {
    Double::from_bits(x.to_bits().into()).convert(&mut false).value
}

/// The bits of `value` in format `F`. The range flags are worked out here because the SPU detects
/// tininess before rounding, and reports an overflow that rounds to the largest finite number.
fn round<F: Float>(value: Wide, slice: &mut Slice) -> u128
where
    Wide: FloatConvert<F>,
{
    let rounded = value.convert_r(slice.rounding, &mut false);
    if rounded.status.contains(Status::INEXACT) {
        slice.flags |= INEXACT;
        if value.ilogb() < F::MIN_EXP {
            slice.flags |= UNDERFLOW;
        } else if value.ilogb() > F::MAX_EXP || rounded.value.is_infinite() {
            slice.flags |= OVERFLOW;
        }
    }
    rounded.value.to_bits()
}
