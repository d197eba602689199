//! Division and square root of four singles. Like the SPU's own arithmetic, each gives the exact result, truncated.
//!
//! Both work on significands, where nothing can underflow, and add the exponent last.

use spe_isa::Op;

use crate::ir::Sign;
use crate::machine::{Builder, Value};

const SIGN: u32 = 1 << 31;
const EXPONENT: u32 = 0xff << 23;
const FRACTION: u32 = (1 << 23) - 1;
const ONE: u32 = 127 << 23;
const HALF: u32 = 126 << 23;

impl Builder<'_> {
    /// Corrects an estimate that is off by at most one unit. `residual` is negative for a value that is too large.
    fn correct(&self, estimate: Value, residual: impl Fn(Value) -> Value) -> Value {
        let next = self.add(4, estimate, self.word(1));
        let minus_one_if_large = |value| self.op(Op::Fcgt, &[self.word(0), residual(value)]);
        self.add(4, self.add(4, next, minus_one_if_large(estimate)), minus_one_if_large(next))
    }

    fn is_zero(&self, single: Value) -> Value {
        self.op(Op::Fceq, &[single, self.word(0)])
    }

    /// A quotient that is too large, or has a divisor of zero, is the largest single.
    pub(crate) fn divide_singles(&self, a: Value, b: Value) -> Value {
        let [x, y] = [a, b].map(|value| self.op(Op::Selb, &[self.word(ONE), value, self.word(FRACTION)]));
        let rough = self.op(Op::Fi, &[y, self.op(Op::Frest, &[y])]);
        let reciprocal = self.op(Op::Fma, &[self.op(Op::Fnms, &[y, rough, self.word(ONE)]), rough, rough]);
        let residual = |quotient| self.op(Op::Fnms, &[y, quotient, x]);
        let first = self.op(Op::Fm, &[x, rough]);
        let quotient = self.correct(self.op(Op::Fma, &[residual(first), reciprocal, first]), residual);

        let [upper, lower] = [a, b].map(|value| self.op(Op::And, &[value, self.word(EXPONENT)]));
        let scale = self.subtract(4, upper, lower);
        let scaled = self.add(4, quotient, scale);
        // A magnitude that leaves the range wraps into the sign, and the scale says which way it went.
        let is_normal = self.greater(4, Sign::Signed, scaled, self.word(FRACTION));
        let limit = self.greater(4, Sign::Signed, scale, self.word(0));
        let magnitude = self.op(Op::Or, &[self.op(Op::Selb, &[limit, scaled, is_normal]), self.is_zero(b)]);
        let signed = self.op(Op::Selb, &[magnitude, self.op(Op::Xor, &[a, b]), self.word(SIGN)]);
        // The SPU's arithmetic never gives a negative zero.
        self.op(Op::Andc, &[signed, self.op(Op::Or, &[self.is_zero(a), self.is_zero(signed)])])
    }

    /// The root of the magnitude.
    pub(crate) fn square_root(&self, a: Value) -> Value {
        // From 1 to 4, with an exponent that differs from `a`'s by an even number.
        let parity =
            self.op(Op::Xor, &[self.op(Op::And, &[a, self.word(2 * FRACTION + 1)]), self.word(FRACTION + 1)]);
        let x = self.add(4, parity, self.word(ONE));
        let inverse = self.op(Op::Fi, &[x, self.op(Op::Frsqest, &[x])]);
        let half_inverse = self.op(Op::Fm, &[inverse, self.word(HALF)]);
        let residual = |root| self.op(Op::Fnms, &[root, root, x]);
        let refine = |root| self.op(Op::Fma, &[residual(root), half_inverse, root]);
        let root = self.correct(refine(refine(self.op(Op::Fm, &[x, inverse]))), residual);

        let scale = self.subtract(4, self.op(Op::And, &[a, self.word(!SIGN)]), x);
        let scaled = self.add(4, root, self.shift_right(4, Sign::Signed, scale, self.word(1)));
        self.op(Op::Andc, &[scaled, self.is_zero(a)])
    }
}
