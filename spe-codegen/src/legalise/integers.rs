//! Arithmetic and comparison of integers of any width.

use spe_isa::Op;

use super::Legaliser;
use super::lanes::Lanes;
use crate::ir::{IntegerOp, Relation, Sign, Type};
use crate::machine::Byte;

impl Legaliser<'_> {
    pub(super) fn add(&self, a: Lanes, b: Lanes) -> Lanes {
        self.integer(IntegerOp::Add, a, b)
    }

    pub(super) fn subtract(&self, a: Lanes, b: Lanes) -> Lanes {
        self.integer(IntegerOp::Subtract, a, b)
    }

    pub(super) fn multiply(&self, a: Lanes, b: Lanes) -> Lanes {
        self.integer(IntegerOp::Multiply, a, b)
    }

    pub(super) fn and(&self, a: Lanes, b: Lanes) -> Lanes {
        self.integer(IntegerOp::And, a, b)
    }

    pub(super) fn or(&self, a: Lanes, b: Lanes) -> Lanes {
        self.integer(IntegerOp::Or, a, b)
    }

    pub(super) fn xor(&self, a: Lanes, b: Lanes) -> Lanes {
        self.integer(IntegerOp::Xor, a, b)
    }

    pub(super) fn not(&self, a: Lanes) -> Lanes {
        self.xor(a, self.number_like(a, -1))
    }

    pub(super) fn shift_left(&self, a: Lanes, count: u32) -> Lanes {
        self.integer(IntegerOp::ShiftLeft, a, self.number_like(a, count.into()))
    }

    pub(super) fn shift_right(&self, a: Lanes, count: u32) -> Lanes {
        self.integer(IntegerOp::ShiftRight(Sign::Unsigned), a, self.number_like(a, count.into()))
    }

    pub(super) fn equals(&self, a: Lanes, value: i128) -> Lanes {
        self.compare(Relation::EQUAL, Sign::Unsigned, a, self.number_like(a, value))
    }

    pub(super) fn less(&self, sign: Sign, a: Lanes, b: Lanes) -> Lanes {
        self.compare(Relation::LESS, sign, a, b)
    }

    pub(super) fn is_negative(&self, a: Lanes) -> Lanes {
        self.less(Sign::Signed, a, self.number_like(a, 0))
    }

    /// Negates the lanes where a mask is set.
    pub(super) fn negate_if(&self, mask: Lanes, a: Lanes) -> Lanes {
        let ones = self.with_width(mask, a.width).as_type(a.of);
        self.subtract(self.xor(a, ones), ones)
    }

    pub(super) fn select(&self, mask: Lanes, a: Lanes, b: Lanes) -> Lanes {
        let mask = match mask.of.count == a.of.count {
            true => self.with_width(mask, a.width),
            false => self.gather(a.of, a.width, |lane, byte| {
                self.byte(mask, 0, mask.width - 1 - ((lane + 1) * a.width - 1 - byte) % mask.width)
            }),
        };
        self.apply(Op::Selb, [self.with_width(b, a.width), a, mask])
    }

    pub(super) fn integer(&self, op: IntegerOp, a: Lanes, b: Lanes) -> Lanes {
        let b = self.with_width(b, a.width);
        match op {
            IntegerOp::And => self.apply(Op::And, [a, b]),
            IntegerOp::Or => self.apply(Op::Or, [a, b]),
            IntegerOp::Xor => self.apply(Op::Xor, [a, b]),
            IntegerOp::Add | IntegerOp::Subtract if a.of.is_bool() => self.xor(a, b),
            IntegerOp::Multiply if a.of.is_bool() => self.and(a, b),
            // One bit can only be divided by 1 and shifted by 0.
            IntegerOp::Remainder(_) if a.of.is_bool() => self.number_like(a, 0),
            _ if a.of.is_bool() => a,
            IntegerOp::Divide(Sign::Signed) | IntegerOp::Remainder(Sign::Signed) => {
                self.divide_signed(op, a, b)
            }
            IntegerOp::Divide(_) | IntegerOp::Remainder(_) => self.divide(op, a, b),
            IntegerOp::ShiftLeft | IntegerOp::ShiftRight(_) => self.shift(op, a, b),
            _ if a.width > 16 => self.wide(op, a, b),
            IntegerOp::Add => self.map([a, b], |[x, y]| self.build.add(a.width, x, y)),
            IntegerOp::Subtract => self.map([a, b], |[x, y]| self.build.subtract(a.width, x, y)),
            IntegerOp::Multiply => match self.uniform_constant(b).filter(|factor| factor.is_power_of_two()) {
                Some(factor) => self.shift_left(a, factor.ilog2()),
                None if a.width == 16 => self.call_for_each_lane("__spu_multiply_128", &[a, b], a.of),
                None if a.width == 4 && a.of.bits() <= 16 => self.apply(Op::Mpyu, [a, b]),
                None => self.map([a, b], |[x, y]| self.build.multiply(a.width, x, y)),
            },
        }
    }

    fn shift(&self, op: IntegerOp, a: Lanes, count: Lanes) -> Lanes {
        let known = self.uniform_constant(count).map(|count| count.min(a.of.bits().into()) as u32);
        let shifted = match (op, known) {
            (_, Some(0)) => a,
            (IntegerOp::ShiftLeft, Some(count)) if a.width > 4 && count.is_multiple_of(8) => {
                let source = |lane, byte: u32| {
                    byte.checked_sub(count / 8).map_or(Byte::Zero, |it| self.byte(a, lane, it))
                };
                self.gather(a.of, a.width, source)
            }
            (IntegerOp::ShiftRight(Sign::Unsigned), Some(count))
                if a.width > 4 && count.is_multiple_of(8) =>
            {
                let whole = self.fill_lanes(a, Sign::Unsigned);
                self.gather(a.of, a.width, |lane, byte| {
                    self.element_byte(whole, lane, byte + count / 8, a.width, Byte::Zero)
                })
            }
            (IntegerOp::ShiftRight(Sign::Signed), _) if a.width > 4 => {
                let ones = self.resize(self.is_negative(a), a.of.bits(), Sign::Signed);
                self.xor(self.shift(IntegerOp::ShiftRight(Sign::Unsigned), self.xor(a, ones), count), ones)
            }
            _ if a.width > 16 => self.wide(op, a, count),
            _ => {
                // The instructions look at no more than a count's lowest byte.
                let count = if count.of.bits() < 8 { self.fill_lanes(count, Sign::Unsigned) } else { count };
                match op {
                    IntegerOp::ShiftRight(sign) => self.map([self.fill_lanes(a, sign), count], |[x, n]| {
                        self.build.shift_right(a.width, sign, x, n)
                    }),
                    _ => self.map([a, count], |[x, n]| self.build.shift_left(a.width, x, n)),
                }
            }
        };
        shifted.as_type(a.of)
    }

    /// Divides the magnitudes, and restores the sign.
    fn divide_signed(&self, op: IntegerOp, a: Lanes, b: Lanes) -> Lanes {
        let (a_is_negative, bits) = (self.is_negative(a), a.of.bits());
        let power =
            self.uniform_constant(b).filter(|it| it.is_power_of_two() && (1..bits - 1).contains(&it.ilog2()));
        if let (IntegerOp::Divide(_), Some(power)) = (op, power) {
            // A shift rounds down, so a negative number is first raised by just under the divisor.
            let bias =
                self.and(self.resize(a_is_negative, bits, Sign::Signed), self.bits_like(a, 0..power.ilog2()));
            let count = self.number_like(a, power.ilog2().into());
            return self.shift(IntegerOp::ShiftRight(Sign::Signed), self.add(a, bias), count);
        }
        let (b_is_negative, divisor) = match self.uniform_constant(b).filter(|_| bits <= 128) {
            Some(divisor) => {
                let divisor = (divisor << (128 - bits)) as i128 >> (128 - bits);
                (self.number_like(a_is_negative, divisor >> 127), self.number_like(b, divisor.wrapping_abs()))
            }
            None => {
                let is_negative = self.is_negative(b);
                (is_negative, self.negate_if(is_negative, b))
            }
        };
        let magnitude = self.divide(op, self.negate_if(a_is_negative, a), divisor);
        match op {
            IntegerOp::Divide(_) => self.negate_if(self.xor(a_is_negative, b_is_negative), magnitude),
            _ => self.negate_if(a_is_negative, magnitude),
        }
    }

    /// The quotient or remainder of unsigned numbers.
    fn divide(&self, op: IntegerOp, a: Lanes, b: Lanes) -> Lanes {
        let bits = a.of.bits();
        let extended = |it: Lanes, to: u32| self.resize(it, to, Sign::Unsigned);
        let quotient = match self.uniform_constant(b).filter(|&divisor| divisor != 0) {
            Some(divisor) if divisor.is_power_of_two() => self.shift_right(a, divisor.ilog2()),
            Some(divisor) if bits <= 32 => {
                self.map([extended(a, 32)], |[x]| self.build.divide_by(x, divisor as u32))
            }
            _ if bits <= 32 => self.map([extended(a, 32), extended(b, 32)], |registers| {
                let words = Type::WORD.with_count(4);
                let operands = registers.map(|register| self.lanes_from(words, || register));
                self.register(self.call_runtime("__spu_divide_32", &operands, words))
            }),
            _ if bits <= 128 => {
                let to = bits.next_power_of_two();
                let operands = [extended(a, to), extended(b, to)];
                self.call_for_each_lane(&format!("__spu_divide_{to}"), &operands, a.of.with_bits(to))
            }
            _ => self.wide(IntegerOp::Divide(Sign::Unsigned), a, b),
        };
        let quotient = extended(quotient, bits);
        if let IntegerOp::Divide(_) = op { quotient } else { self.subtract(a, self.multiply(quotient, b)) }
    }

    pub(super) fn compare(&self, relation: Relation, sign: Sign, a: Lanes, b: Lanes) -> Lanes {
        let (a, b) = (self.fill_lanes(a, sign), self.fill_lanes(self.with_width(b, a.width), sign));
        if a.width > 16 {
            let order = self.compare_wide(sign, a, b);
            return self.compare(relation, Sign::Signed, order, self.number_like(order, 0));
        }
        let equal = || self.map([a, b], |[x, y]| self.build.equal(a.width, x, y));
        self.relate(relation, [a, b], equal, |pair| {
            self.map(pair, |[x, y]| self.build.greater(a.width, sign, x, y))
        })
    }

    /// Decides a relation between ordered values by one test of whether they are equal or one is greater.
    pub(super) fn relate(
        &self,
        relation: Relation,
        [a, b]: [Lanes; 2],
        equal: impl Fn() -> Lanes,
        greater: impl Fn([Lanes; 2]) -> Lanes,
    ) -> Lanes {
        let outcomes = [relation.less, relation.equal, relation.greater];
        let is_inverted = outcomes.iter().filter(|&&holds| holds).count() > 1;
        let tested = match outcomes.map(|holds| holds != is_inverted) {
            [true, _, _] => greater([b, a]),
            [_, true, _] => equal(),
            [_, _, true] => greater([a, b]),
            _ => self.number_like(a, 0),
        };
        let tested = tested.as_type(a.of.with_bits(1));
        if is_inverted { self.not(tested) } else { tested }
    }
}
