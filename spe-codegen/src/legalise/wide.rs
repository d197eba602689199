//! Integers of more than 128 bits. The runtime works on them in memory, as arrays of words.

use super::Legaliser;
use super::lanes::Lanes;
use super::memory::Pointer;
use crate::ir::{IntegerOp, Sign, Type};

impl Legaliser<'_> {
    /// Calls `routine(a, b, words)` on copies of two scalars that fill their lanes. Gives its result, and where the
    /// copy of `a` is.
    fn call_wide(&self, routine: &str, a: Lanes, b: Lanes) -> (Lanes, Pointer) {
        let [first, second] = [a, b].map(|operand| self.spill(operand));
        let words = self.number(Type::WORD, (a.width / 4).into());
        let arguments = [self.word_in(first.address), self.word_in(second.address), words];
        (self.call_runtime(&format!("__spu_wide_{routine}"), &arguments, Type::WORD), first)
    }

    /// An operation on unsigned numbers.
    pub(super) fn wide(&self, op: IntegerOp, a: Lanes, b: Lanes) -> Lanes {
        let routine = match op {
            IntegerOp::Add => "add",
            IntegerOp::Subtract => "subtract",
            IntegerOp::Multiply => "multiply",
            IntegerOp::ShiftLeft => "shift_left",
            IntegerOp::ShiftRight(_) => "shift_right",
            _ => "divide",
        };
        self.for_each_lane(a.of, |lane| {
            let [x, y] = [a, b].map(|operand| self.fill_lanes(self.lane(operand, lane), Sign::Unsigned));
            self.load(&self.call_wide(routine, x, y).1, x.of).as_type(a.of.with_count(1))
        })
    }

    /// For operands that fill their lanes, words that are below, at or above zero as `a` is to `b`.
    pub(super) fn compare_wide(&self, sign: Sign, a: Lanes, b: Lanes) -> Lanes {
        let bits = a.of.bits();
        let flipped = self.bits_like(a, if sign == Sign::Signed { bits - 1..bits } else { 0..0 });
        let (a, b) = (self.xor(a, flipped), self.xor(b, flipped));
        self.for_each_lane(a.of.with_bits(32), |lane| {
            self.call_wide("compare", self.lane(a, lane), self.lane(b, lane)).0
        })
    }
}
