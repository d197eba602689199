//! LLVM's types and values, on the host.

use std::fmt;

use fastrand::Rng;
use num_bigint::BigInt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub bits: u32,
    pub count: u32,
    pub is_float: bool,
}

/// The bits of each lane, as an unsigned number.
pub(crate) type Value = Vec<BigInt>;

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.count, self.is_float, self.bits) {
            (1, false, bits) => write!(f, "i{bits}"),
            (1, true, 32) => write!(f, "float"),
            (1, true, _) => write!(f, "double"),
            (count, ..) => write!(f, "<{count} x {}>", self.with_count(1)),
        }
    }
}

pub(crate) fn power(exponent: u32) -> BigInt {
    BigInt::from(1) << exponent
}

pub(crate) fn small(number: &BigInt) -> u64 {
    number.try_into().unwrap()
}

impl Type {
    pub(crate) const fn int(bits: u32) -> Type {
        Type { bits, count: 1, is_float: false }
    }

    pub(crate) fn with_bits(self, bits: u32) -> Type {
        Type::int(bits).with_count(self.count)
    }

    pub(crate) fn with_count(self, count: u32) -> Type {
        Type { count, ..self }
    }

    pub(crate) fn size(self) -> usize {
        (self.bits * self.count).div_ceil(8) as usize
    }

    pub(crate) fn wrap(self, number: BigInt) -> BigInt {
        number & (power(self.bits) - 1)
    }

    /// The number that a lane stands for.
    pub(crate) fn number(self, lane: &BigInt, is_signed: bool) -> BigInt {
        if is_signed && lane.bit(u64::from(self.bits) - 1) { lane - power(self.bits) } else { lane.clone() }
    }

    /// The nearest number that the type has.
    pub(crate) fn saturate(self, number: BigInt, is_signed: bool) -> BigInt {
        let lowest = if is_signed { -power(self.bits - 1) } else { 0.into() };
        number.clamp(lowest.clone(), lowest + power(self.bits) - 1)
    }

    /// All the lanes as one number, as by `bitcast`.
    pub(crate) fn join(self, value: &Value) -> BigInt {
        value.iter().fold(BigInt::ZERO, |whole, lane| whole << self.bits | lane)
    }

    pub(crate) fn split(self, whole: &BigInt) -> Value {
        (0..self.count).rev().map(|lane| self.wrap(whole >> (lane * self.bits))).collect()
    }

    pub(crate) fn to_bytes(self, value: &Value) -> Vec<u8> {
        let mut bytes = self.join(value).to_bytes_le().1;
        bytes.resize(self.size(), 0);
        bytes.reverse();
        bytes
    }

    pub(crate) fn read(self, bytes: &[u8]) -> Value {
        self.split(&BigInt::from_bytes_be(num_bigint::Sign::Plus, &bytes[..self.size()]))
    }

    /// An integer constant, without its type.
    pub(crate) fn literal(self, value: &Value) -> String {
        let lanes: Vec<_> = value.iter().map(|lane| format!("i{} {lane}", self.bits)).collect();
        if self.count == 1 { value[0].to_string() } else { format!("<{}>", lanes.join(", ")) }
    }

    pub(crate) fn splat(self, number: impl Into<BigInt>) -> String {
        self.literal(&vec![self.wrap(number.into()); self.count as usize])
    }

    pub(crate) fn random(self, rng: &mut Rng) -> Value {
        (0..self.count)
            .map(|_| if self.is_float { self.random_float(rng) } else { self.random_integer(rng) })
            .collect()
    }

    /// Often one where carries, signs and limits matter.
    fn random_integer(self, rng: &mut Rng) -> BigInt {
        let any = (0..self.bits.div_ceil(64))
            .fold(BigInt::ZERO, |whole, _| whole << 64 | BigInt::from(rng.u64(..)));
        self.wrap(match rng.u8(..8) {
            0 => rng.i32(-3..4).into(),
            1 => power(self.bits - 1) + rng.i32(-1..2),
            2 => power(rng.u32(..self.bits)) * (2 * rng.i32(0..2) - 1) + rng.i32(-1..2),
            3 | 4 => self.wrap(any) >> rng.u32(..self.bits),
            _ => any,
        })
    }

    fn random_float(self, rng: &mut Rng) -> BigInt {
        let (fraction_bits, bias) = if self.bits == 32 { (23, 127) } else { (52, 1023) };
        let exponent: u64 = match rng.u8(..12) {
            0 => 0,
            1 => 2 * bias + 1,
            2 | 3 => rng.u64(..2 * bias + 2),
            4..7 => bias + rng.u64(..70),
            _ => bias - 3 + rng.u64(..8),
        };
        let fraction = match rng.u8(..6) {
            0 => 0,
            1 => u64::MAX,
            2 | 3 => rng.u64(..) << rng.u32(..fraction_bits),
            _ => rng.u64(..),
        };
        (u64::from(rng.bool()) << (self.bits - 1)
            | exponent << fraction_bits
            | fraction & ((1 << fraction_bits) - 1))
            .into()
    }
}

/// A constant of IR that holds these bytes.
pub(crate) fn byte_array(bytes: &[u8]) -> String {
    format!(
        "[{} x i8] c\"{}\"",
        bytes.len(),
        bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>()
    )
}
