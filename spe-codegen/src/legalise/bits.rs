//! Counting, reversing and rotating bits, and arithmetic that saturates or reports overflow.

use spe_isa::Op;

use super::Legaliser;
use super::lanes::Lanes;
use crate::ir::{IntegerOp, Relation, Sign};
use crate::machine::Byte;

impl Legaliser<'_> {
    pub(super) fn minimum(&self, sign: Sign, a: Lanes, b: Lanes) -> Lanes {
        self.select(self.less(sign, b, a), b, a)
    }

    pub(super) fn maximum(&self, sign: Sign, a: Lanes, b: Lanes) -> Lanes {
        self.select(self.less(sign, b, a), a, b)
    }

    /// Splits each element into its upper and lower bits. The lower ones are whole words.
    fn halves(&self, a: Lanes) -> [Lanes; 2] {
        let low = a.of.bits().next_power_of_two() / 2;
        [
            self.resize(self.shift_right(a, low), a.of.bits() - low, Sign::Unsigned),
            self.resize(a, low, Sign::Unsigned),
        ]
    }

    /// The count of set bits in each element, as a word.
    pub(super) fn count_ones(&self, a: Lanes) -> Lanes {
        if a.of.bits() > 32 {
            let [high, low] = self.halves(a);
            return self.add(self.count_ones(high), self.count_ones(low));
        }
        let counts = self.apply(Op::Cntb, [self.resize(a, 32, Sign::Unsigned)]);
        self.apply(Op::Sumb, [counts, self.number_like(counts, 0)])
    }

    /// The count of zeros above the highest set bit of each element, as a word.
    pub(super) fn leading_zeros(&self, a: Lanes) -> Lanes {
        if a.of.bits() > 32 {
            let [high, low] = self.halves(a);
            let (above, below) = (self.leading_zeros(high), self.leading_zeros(low));
            return self.select(self.equals(above, high.of.bits().into()), self.add(above, below), above);
        }
        let count = self.apply(Op::Clz, [self.resize(a, 32, Sign::Unsigned)]);
        self.subtract(count, self.number_like(count, (32 - a.of.bits()).into()))
    }

    pub(super) fn trailing_zeros(&self, a: Lanes) -> Lanes {
        let below = self.leading_zeros(self.and(self.not(a), self.add(a, self.number_like(a, -1))));
        self.subtract(self.number_like(below, a.of.bits().into()), below)
    }

    pub(super) fn swap_bytes(&self, a: Lanes) -> Lanes {
        let last = a.of.bits() / 8 - 1;
        self.gather(a.of, a.width, |lane, byte| {
            last.checked_sub(byte).map_or(Byte::Any, |it| self.byte(a, lane, it))
        })
    }

    pub(super) fn reverse_bits(&self, a: Lanes) -> Lanes {
        let (bits, padded) = (a.of.bits(), a.of.bits().next_multiple_of(8));
        let mut reversed = self.swap_bytes(self.resize(a, padded, Sign::Unsigned));
        for (distance, lower) in [(4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)] {
            reversed = self.map([reversed], |[x]| {
                let up = self.build.shift_left(4, x, self.build.word(distance));
                let down = self.build.shift_right(4, Sign::Unsigned, x, self.build.word(distance));
                self.build.op(Op::Selb, &[up, down, self.build.word(lower)])
            });
        }
        self.resize(self.shift_right(reversed, padded - bits), bits, Sign::Unsigned)
    }

    /// `fshl` if `direction` is a left shift, and else `fshr`.
    pub(super) fn funnel_shift(&self, direction: IntegerOp, [high, low, count]: [Lanes; 3]) -> Lanes {
        let (bits, is_left) = (high.of.bits(), direction == IntegerOp::ShiftLeft);
        let number = |value: u32| self.number_like(count, value.into());
        if bits == 1 {
            return if is_left { high } else { low };
        } else if self.registers(high) == self.registers(low)
            && bits == 8 * high.width
            && matches!(bits, 16 | 32)
        {
            let count = if is_left { count } else { self.subtract(number(0), count) };
            return self.apply(if bits == 16 { Op::Roth } else { Op::Rot }, [high, count]);
        }
        let shift_right = IntegerOp::ShiftRight(Sign::Unsigned);
        if let Some(count) = self.uniform_constant(count).map(|count| (count % u128::from(bits)) as u32) {
            return match if is_left { count } else { bits - count } {
                0 => high,
                left if left == bits => low,
                left => self.or(self.shift_left(high, left), self.shift_right(low, bits - left)),
            };
        }
        let count = self.integer(IntegerOp::Remainder(Sign::Unsigned), count, number(bits));
        // The other part moves in two steps, since a shift by the whole width is not defined.
        let rest = self.subtract(number(bits - 1), count);
        match is_left {
            true => self.or(
                self.integer(direction, high, count),
                self.integer(shift_right, self.shift_right(low, 1), rest),
            ),
            false => {
                let upper = self.integer(IntegerOp::ShiftLeft, self.shift_left(high, 1), rest);
                self.or(upper, self.integer(shift_right, low, count))
            }
        }
    }

    /// A sum, difference or product, and whether it wrapped.
    pub(super) fn with_overflow(&self, op: IntegerOp, sign: Sign, a: Lanes, b: Lanes) -> [Lanes; 2] {
        let bits = a.of.bits();
        if op == IntegerOp::Multiply {
            let exact = self.multiply(self.resize(a, 2 * bits, sign), self.resize(b, 2 * bits, sign));
            let result = self.resize(exact, bits, sign);
            return [
                result,
                self.compare(Relation::UNEQUAL, sign, exact, self.resize(result, 2 * bits, sign)),
            ];
        }
        let result = self.integer(op, a, b);
        let has_wrapped = match (op, sign) {
            (IntegerOp::Add, Sign::Unsigned) => self.less(sign, result, a),
            (_, Sign::Unsigned) => self.less(sign, a, b),
            (IntegerOp::Add, Sign::Signed) => {
                self.is_negative(self.and(self.xor(a, result), self.xor(b, result)))
            }
            (_, Sign::Signed) => self.is_negative(self.and(self.xor(a, result), self.xor(a, b))),
        };
        [result, has_wrapped]
    }

    /// The smallest number of a type where the mask is set, and elsewhere the largest.
    pub(super) fn limit(&self, sign: Sign, is_low: Lanes, bits: u32) -> Lanes {
        let ones = self.resize(self.not(is_low), bits, Sign::Signed);
        match (sign, bits) {
            (Sign::Unsigned, _) => ones,
            (Sign::Signed, 1) => is_low,
            (Sign::Signed, _) => self.xor(ones, self.bits_like(ones, bits - 1..bits)),
        }
    }

    /// A sum, difference or left shift that stops at the type's limits.
    pub(super) fn saturating(&self, op: IntegerOp, sign: Sign, a: Lanes, b: Lanes) -> Lanes {
        let [result, has_wrapped] = match op {
            IntegerOp::ShiftLeft => {
                let result = self.integer(op, a, b);
                [
                    result,
                    self.compare(
                        Relation::UNEQUAL,
                        sign,
                        self.integer(IntegerOp::ShiftRight(sign), result, b),
                        a,
                    ),
                ]
            }
            _ => self.with_overflow(op, sign, a, b),
        };
        let is_low = match sign {
            Sign::Signed => self.is_negative(a),
            Sign::Unsigned => self.number_like(has_wrapped, -i128::from(op == IntegerOp::Subtract)),
        };
        self.select(has_wrapped, self.limit(sign, is_low, a.of.bits()), result)
    }
}
