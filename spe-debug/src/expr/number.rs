//! C's arithmetic on integers and floating-point numbers.

use std::cmp::Ordering;

use spe_isa::Quad;
use spe_isa::internal::{Fpscr, double, single};

use super::syntax::Binary;
use super::{Error, Value};
use crate::dwarf::types::Signedness::{self, Signed};
use crate::dwarf::types::{Encoding, Kind, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    /// An unsigned 128-bit integer is stored with the same bits.
    Integer(i128),
    Float(f64),
}

const INTEGERS_ONLY: Error = Error::Invalid("Integer-only operation on floating point number.");
/// The exponent field of a single-precision number.
const EXPONENT: u32 = 0xff << 23;

pub(super) fn unsigned(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

/// The low `bits` of `number`, extended with its sign or with zeroes.
pub(super) fn narrowed(number: i128, bits: u32, signedness: Signedness) -> i128 {
    let spare = 128 - bits.clamp(1, 128);
    if signedness == Signed { number << spare >> spare } else { ((number as u128) << spare >> spare) as i128 }
}

/// Converts the bits of an SPU `float`. It has no infinity or NaN: the top exponent is an ordinary one.
fn from_single(bits: u32) -> f64 {
    match bits & EXPONENT {
        EXPONENT => 2.0 * f64::from(f32::from_bits(bits - (1 << 23))),
        _ => f32::from_bits(bits).into(),
    }
}

/// Converts to the bits of an SPU `float`. It rounds towards zero and saturates, as the SPU's arithmetic
/// does, and as its compiler does with constants.
pub(super) fn to_single(number: f64) -> u32 {
    let sign = u32::from(number.is_sign_negative()) << 31;
    let truncated = |magnitude: f64| {
        let nearest = magnitude as f32;
        nearest.to_bits() - u32::from(f64::from(nearest) > magnitude)
    };
    sign | match number.abs() {
        magnitude if magnitude < 2f64.powi(128) => truncated(magnitude),
        magnitude if magnitude < 2f64.powi(129) => truncated(magnitude / 2.0) + (1 << 23),
        _ => u32::MAX >> 1,
    }
}

/// The preferred word of what a floating-point instruction gives.
fn computed(instruction: impl FnOnce(&mut Fpscr) -> Quad) -> u32 {
    instruction(&mut Fpscr::default()).preferred()
}

/// Converts a `double` as `frds` does. Unlike every other single-precision operation, that rounds to nearest.
pub(super) fn rounded_to_single(number: f64) -> u32 {
    let bits = number.to_bits();
    let operand = Quad::from_words([(bits >> 32) as u32, bits as u32, 0, 0]);
    computed(|fpscr| double::round_to_single(operand, fpscr))
}

/// An integer truncated to the 24 significant bits of a `float`.
fn truncated_to_single(number: i128) -> f64 {
    let spare = (128 - number.unsigned_abs().leading_zeros()).saturating_sub(f32::MANTISSA_DIGITS);
    (number.signum() as f64) * (number.unsigned_abs() >> spare << spare) as f64
}

/// Flushes a denormal number to zero, as the SPU's single-precision instructions do.
fn flushed(single: f64) -> f64 {
    if single.abs() < f32::MIN_POSITIVE.into() { 0.0 } else { single }
}

pub(super) fn float(bytes: &[u8]) -> f64 {
    let bits = unsigned(bytes);
    if bytes.len() == 4 { from_single(bits as u32) } else { f64::from_bits(bits as u64) }
}

impl Number {
    /// The number that a fetched value holds.
    pub(super) fn of(value: &Value) -> Result<Number, Error> {
        if value.ty.is_register() {
            return Number::of(&value.part(0, Type::int()));
        }
        let encoding =
            value.ty.encoding().filter(|it| *it != Encoding::Complex).ok_or(Error::NOT_A_NUMBER)?;
        let bytes = value.known_bytes()?;
        Ok(match encoding {
            Encoding::Float => Number::Float(float(bytes)),
            _ => Number::Integer(narrowed(
                unsigned(bytes) as i128,
                8 * bytes.len() as u32,
                value.ty.signedness(),
            )),
        })
    }

    pub(super) fn integer(self) -> i128 {
        match self {
            Number::Integer(number) => number,
            Number::Float(number) => number as i128,
        }
    }

    fn real(self) -> f64 {
        match self {
            Number::Integer(number) => number as f64,
            Number::Float(number) => number,
        }
    }

    pub(super) fn is_true(self) -> bool {
        self.real() != 0.0
    }

    /// Converts it to the scalar type `ty`.
    pub(super) fn to_value(self, ty: Type) -> Value {
        match ty.encoding() {
            Some(Encoding::Float) => match self {
                Number::Integer(number) if ty.size() == 4 => Value::float(ty, truncated_to_single(number)),
                _ => Value::float(ty, self.real()),
            },
            Some(Encoding::Boolean) => Value::integer(ty, self.is_true().into()),
            // `cflts` and `cfltu` saturate.
            _ if matches!(self, Number::Float(_)) && ty.size() == 4 => {
                let (least, most) = if ty.signedness() == Signed {
                    (i32::MIN.into(), i32::MAX.into())
                } else {
                    (0, u32::MAX.into())
                };
                Value::integer(ty, self.integer().clamp(least, most))
            }
            _ => Value::integer(ty, self.integer()),
        }
    }
}

/// C's integer promotion of `ty`.
pub(super) fn promoted(ty: &Type) -> Type {
    match ty.underlying() {
        Kind::Base { name, size: size @ 4.., encoding } => Type::base(name, *size, *encoding),
        Kind::Enum(_) | Kind::Pointer(_) if ty.size() >= 4 => Type::integer(ty.size(), ty.signedness()),
        _ => Type::int(),
    }
}

/// C's usual arithmetic conversions.
pub(super) fn common_type(a: &Type, b: &Type) -> Type {
    let rank = |ty: &Type| (ty.is_float(), ty.size(), ty.signedness() != Signed);
    std::cmp::max_by_key(promoted(b), promoted(a), rank)
}

impl Binary {
    /// Whether `ordering` satisfies it, if it is a comparison.
    pub(super) fn compares(self, ordering: Option<Ordering>) -> Option<bool> {
        Some(match self {
            Binary::Equal => ordering.is_some_and(Ordering::is_eq),
            Binary::NotEqual => !ordering.is_some_and(Ordering::is_eq),
            Binary::Less => ordering.is_some_and(Ordering::is_lt),
            Binary::Greater => ordering.is_some_and(Ordering::is_gt),
            Binary::AtMost => ordering.is_some_and(Ordering::is_le),
            Binary::AtLeast => ordering.is_some_and(Ordering::is_ge),
            _ => return None,
        })
    }
}

/// Applies `operator` to `a` and `b`, in the type `ty`. A comparison gives an `int`.
pub(super) fn apply(operator: Binary, a: Number, b: Number, ty: Type) -> Result<Value, Error> {
    let shifts = matches!(operator, Binary::ShiftLeft | Binary::ShiftRight);
    if shifts && matches!(b, Number::Float(_)) {
        return Err(INTEGERS_ONLY);
    }
    let converted = |number: Number| Number::of(&number.to_value(ty.clone()));
    let (a, b) = (converted(a)?, if shifts { b } else { converted(b)? });
    let ordering = match (a, b) {
        (Number::Integer(a), Number::Integer(b)) if ty.signedness() == Signed => Some(a.cmp(&b)),
        (Number::Integer(a), Number::Integer(b)) => Some((a as u128).cmp(&(b as u128))),
        _ if ty.size() == 4 => flushed(a.real()).partial_cmp(&flushed(b.real())),
        _ => a.real().partial_cmp(&b.real()),
    };
    if let Some(truth) = operator.compares(ordering) {
        return Ok(Value::int(truth.into()));
    }
    if ty.is_float() && ty.size() == 4 {
        return Ok(Value::integer(ty, on_singles(operator, a.real(), b.real())?.into()));
    }
    if ty.is_float() {
        return Ok(Value::float(ty, on_floats(operator, a.real(), b.real())?));
    }
    let result = on_integers(operator, a.integer(), b.integer(), ty.signedness())?;
    Ok(Value::integer(ty, result))
}

/// Single-precision arithmetic as the SPU does it. Returns the bits of the result.
fn on_singles(operator: Binary, a: f64, b: f64) -> Result<u32, Error> {
    let [x, y] = [a, b].map(|number| Quad::from_preferred(to_single(number)));
    Ok(match operator {
        Binary::Add => computed(|fpscr| single::add(x, y, fpscr)),
        Binary::Subtract => computed(|fpscr| single::add(x, single::negate(y), fpscr)),
        Binary::Multiply => computed(|fpscr| single::multiply(x, y, fpscr)),
        Binary::Divide if flushed(a) == 0.0 => 0,
        Binary::Divide => to_single(flushed(flushed(a) / flushed(b))),
        _ => return Err(INTEGERS_ONLY),
    })
}

fn on_floats(operator: Binary, a: f64, b: f64) -> Result<f64, Error> {
    Ok(match operator {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        _ => return Err(INTEGERS_ONLY),
    })
}

fn on_integers(operator: Binary, a: i128, b: i128, signedness: Signedness) -> Result<i128, Error> {
    let signed = signedness == Signed;
    let count = u32::try_from(b).unwrap_or(u32::MAX);
    Ok(match operator {
        Binary::Divide | Binary::Remainder if b == 0 => return Err(Error::DivisionByZero),
        Binary::Add => a.wrapping_add(b),
        Binary::Subtract => a.wrapping_sub(b),
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide if signed => a.wrapping_div(b),
        Binary::Divide => (a as u128 / b as u128) as i128,
        Binary::Remainder if signed => a.wrapping_rem(b),
        Binary::Remainder => (a as u128 % b as u128) as i128,
        Binary::BitOr => a | b,
        Binary::BitXor => a ^ b,
        Binary::BitAnd => a & b,
        Binary::ShiftLeft => a.unbounded_shl(count),
        Binary::ShiftRight if signed => a.unbounded_shr(count),
        Binary::ShiftRight => (a as u128).unbounded_shr(count) as i128,
        _ => return Err(Error::NOT_A_NUMBER),
    })
}
