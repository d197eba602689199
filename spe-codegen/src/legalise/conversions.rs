//! Conversions between integers, singles and doubles.

use spe_isa::Op;

use super::Legaliser;
use super::floats::Format;
use super::lanes::Lanes;
use crate::ir::{Element, FloatOp, IntegerOp, Sign, Type};
use crate::machine::Byte;

/// The double 2⁵², whose low bits count in ones.
const TWO_TO_52: i128 = 0x4330 << 48;
const TWO_TO_32: i128 = 0x41f0 << 48;

impl Legaliser<'_> {
    /// `fesd` and `frds` keep a single in the left word of a doubleword.
    pub(super) fn resize_float(&self, a: Lanes, to: Type) -> Lanes {
        if to.element == Element::Double {
            let spread = self.gather(to, 8, |lane, byte| {
                byte.checked_sub(4).map_or(Byte::Any, |it| self.byte(a, lane, it))
            });
            return self.apply(Op::Fesd, [spread]);
        }
        let rounded = self.apply(Op::Frds, [a]);
        self.gather(to, 4, |lane, byte| self.byte(rounded, lane, 4 + byte))
    }

    /// The exponent without its bias, as a word.
    fn exponent(&self, a: Lanes) -> Lanes {
        let Format { bits, fraction_bits, bias } = Format::of(a);
        let top =
            self.resize(self.shift_right(self.magnitude(a).as_integer(), bits - 32), 32, Sign::Unsigned);
        self.subtract(self.shift_right(top, fraction_bits + 32 - bits), self.number_like(top, bias.into()))
    }

    /// The integer part. One that does not fit gives any result.
    pub(super) fn truncate_float(&self, a: Lanes, bits: u32, sign: Sign) -> Lanes {
        let format = Format::of(a);
        if format.bits == 32 && bits <= 32 {
            let word = self.apply(if sign == Sign::Signed { Op::Cflts } else { Op::Cfltu }, [a]);
            return self.resize(word.as_integer(), bits, sign);
        }
        // The significand goes to the top of an integer that is wide enough, and down again by the exponent.
        let (whole, wide) = (a.as_integer(), bits.next_multiple_of(32));
        let leading_one = self.bits_like(whole, format.bits - 1..format.bits);
        let significand =
            self.or(self.shift_left(whole, format.bits - 1 - format.fraction_bits), leading_one);
        let significand = match wide.checked_sub(format.bits) {
            Some(extra) => self.shift_left(self.resize(significand, wide, Sign::Unsigned), extra),
            None => self.resize(self.shift_right(significand, format.bits - wide), wide, Sign::Unsigned),
        };
        let exponent = self.exponent(a);
        let count = self.subtract(self.number_like(exponent, (wide - 1).into()), exponent);
        let shifted = self.integer(
            IntegerOp::ShiftRight(Sign::Unsigned),
            significand,
            self.resize(count, wide, Sign::Unsigned),
        );
        let magnitude = self.select(self.is_negative(exponent), self.number_like(shifted, 0), shifted);
        let value =
            if sign == Sign::Signed { self.negate_if(self.is_negative(whole), magnitude) } else { magnitude };
        self.resize(value, bits, sign)
    }

    /// The integer part, or the nearest limit if it does not fit. A NaN gives zero.
    pub(super) fn saturate_float(&self, a: Lanes, bits: u32, sign: Sign) -> Lanes {
        let value = self.truncate_float(a, bits, sign);
        if a.of.element == Element::Single && bits == 32 {
            return value;
        }
        let (exponent, is_negative) = (self.exponent(a), self.is_negative(a.as_integer()));
        let largest = (i128::from(bits) - 1 - i128::from(sign == Sign::Signed))
            .min(Format::of(a).bias as i128 + i128::from(a.of.bits() == 32));
        let is_large = self.less(Sign::Signed, self.number_like(exponent, largest), exponent);
        let is_outside = if sign == Sign::Signed { is_large } else { self.or(is_large, is_negative) };
        let limited = self.select(is_outside, self.limit(sign, is_negative, bits), value);
        self.select(self.is_nan(a), self.number_like(limited, 0), limited)
    }

    /// A single is truncated, as by `csflt`. A double is rounded.
    pub(super) fn convert_to_float(&self, a: Lanes, to: Type, sign: Sign) -> Lanes {
        let bits = a.of.bits();
        match (to.element, bits) {
            (Element::Single, ..=32) => self
                .apply(if sign == Sign::Signed { Op::Csflt } else { Op::Cuflt }, [self.resize(a, 32, sign)])
                .as_type(to),
            (Element::Double, ..=32) => {
                let (word, bias) = (self.resize(a, 32, sign), if sign == Sign::Signed { 1 << 31 } else { 0 });
                let biased = self.resize(self.xor(word, self.number_like(word, bias)), 64, Sign::Unsigned);
                let sum = self.or(biased, self.number_like(biased, TWO_TO_52)).as_type(to);
                self.float(FloatOp::Subtract, sum, self.number(to, TWO_TO_52 + bias))
            }
            (Element::Double, ..=64) => {
                let whole = self.resize(a, 64, sign);
                let part = |it, sign| self.convert_to_float(self.resize(it, 32, sign), to, sign);
                self.multiply_add(
                    part(self.shift_right(whole, 32), sign),
                    self.number(to, TWO_TO_32),
                    part(whole, Sign::Unsigned),
                )
            }
            _ if sign == Sign::Signed => {
                let is_negative = self.is_negative(a);
                let magnitude = self.convert_to_float(self.negate_if(is_negative, a), to, Sign::Unsigned);
                self.select(is_negative, self.negate_float(magnitude), magnitude)
            }
            _ => self.convert_leading_bits(a, to),
        }
    }

    /// Converts as many leading bits of an unsigned number as the float has, and corrects the exponent.
    fn convert_leading_bits(&self, a: Lanes, to: Type) -> Lanes {
        let (zeros, dropped) = (self.leading_zeros(a), a.of.bits() - to.bits());
        let normalised =
            self.integer(IntegerOp::ShiftLeft, a, self.resize(zeros, a.of.bits(), Sign::Unsigned));
        let leading = self.resize(self.shift_right(normalised, dropped), to.bits(), Sign::Unsigned);
        // Rounding must know whether any lower bit is set.
        let is_inexact = self.not(self.equals(self.resize(normalised, dropped, Sign::Unsigned), 0));
        let float = self.convert_to_float(
            self.or(leading, self.resize(is_inexact, to.bits(), Sign::Unsigned)),
            to,
            Sign::Unsigned,
        );

        let format = Format::of(float);
        let scale = self.subtract(self.number_like(zeros, dropped.into()), zeros);
        let scaled = self.add(
            float.as_integer(),
            self.shift_left(self.resize(scale, to.bits(), Sign::Signed), format.fraction_bits),
        );
        let (largest, limit) = match to.element {
            Element::Single => (format.bias + 1, self.bits_like(scaled, 0..31)),
            _ => (format.bias, self.bits_like(scaled, format.fraction_bits..63)),
        };
        let is_large = self.less(
            Sign::Signed,
            self.number_like(scale, largest.into()),
            self.add(self.exponent(float), scale),
        );
        let limited = if a.of.bits() > largest { self.select(is_large, limit, scaled) } else { scaled };
        self.select(self.equals(a, 0), self.number_like(limited, 0), limited).as_type(to)
    }
}
