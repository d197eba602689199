//! Arithmetic and comparison of floats.
//!
//! Singles are the SPU's: results are truncated, and there is no infinity, NaN or denormal. Doubles follow IEEE 754
//! as far as the chip does.

use spe_isa::Op;

use super::Legaliser;
use super::lanes::Lanes;
use crate::ir::{Element, FloatOp, Relation, Sign};

/// The fields of a float.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub bits: u32,
    pub fraction_bits: u32,
    pub bias: u32,
}

impl Format {
    pub(super) fn of(lanes: Lanes) -> Format {
        match lanes.of.element {
            Element::Single => Format { bits: 32, fraction_bits: 23, bias: 127 },
            _ => Format { bits: 64, fraction_bits: 52, bias: 1023 },
        }
    }
}

fn is_single(lanes: Lanes) -> bool {
    lanes.of.element == Element::Single
}

impl Legaliser<'_> {
    /// Applies the first operation to singles, and the second to doubles.
    fn by_precision<const N: usize>(&self, [single, double]: [Op; 2], operands: [Lanes; N]) -> Lanes {
        self.apply(if is_single(operands[0]) { single } else { double }, operands)
    }

    /// Calls the C library's function of this name, or its form for singles, for each lane.
    pub(super) fn call_libm(&self, name: &str, arguments: &[Lanes], result: crate::ir::Type) -> Lanes {
        self.call_for_each_lane(
            &format!("{name}{}", if is_single(arguments[0]) { "f" } else { "" }),
            arguments,
            result,
        )
    }

    pub(super) fn float(&self, op: FloatOp, a: Lanes, b: Lanes) -> Lanes {
        match op {
            FloatOp::Add => self.by_precision([Op::Fa, Op::Dfa], [a, b]),
            FloatOp::Subtract => self.by_precision([Op::Fs, Op::Dfs], [a, b]),
            FloatOp::Multiply => self.by_precision([Op::Fm, Op::Dfm], [a, b]),
            FloatOp::Divide if is_single(a) => self.map([a, b], |[x, y]| self.build.divide_singles(x, y)),
            FloatOp::Divide => self.call_for_each_lane("__spu_divide_double", &[a, b], a.of),
            FloatOp::Remainder => self.call_libm("fmod", &[a, b], a.of),
        }
    }

    pub(super) fn multiply_add(&self, a: Lanes, b: Lanes, c: Lanes) -> Lanes {
        if is_single(a) { self.apply(Op::Fma, [a, b, c]) } else { self.apply(Op::Dfma, [c, a, b]) }
    }

    pub(super) fn square_root(&self, a: Lanes) -> Lanes {
        match is_single(a) {
            true => self.map([a], |[x]| self.build.square_root(x)),
            false => self.call_for_each_lane("__spu_square_root", &[a], a.of),
        }
    }

    fn sign_bit(&self, like: Lanes) -> Lanes {
        self.bits_like(like, like.of.bits() - 1..like.of.bits())
    }

    pub(super) fn negate_float(&self, a: Lanes) -> Lanes {
        self.apply(Op::Xor, [a, self.sign_bit(a)])
    }

    pub(super) fn magnitude(&self, a: Lanes) -> Lanes {
        self.apply(Op::And, [a, self.bits_like(a, 0..a.of.bits() - 1)])
    }

    pub(super) fn copy_sign(&self, a: Lanes, sign: Lanes) -> Lanes {
        self.apply(Op::Selb, [a, sign, self.sign_bit(a)])
    }

    /// The bits of infinity, as an integer.
    fn infinity(&self, like: Lanes) -> Lanes {
        self.bits_like(like.as_integer(), Format::of(like).fraction_bits..like.of.bits() - 1)
    }

    pub(super) fn is_nan(&self, a: Lanes) -> Lanes {
        match is_single(a) {
            true => self.number_like(a, 0).as_type(a.of.with_bits(1)),
            false => self.less(Sign::Signed, self.infinity(a), self.magnitude(a).as_integer()),
        }
    }

    pub(super) fn compare_floats(&self, relation: Relation, a: Lanes, b: Lanes) -> Lanes {
        if is_single(a) {
            return self.relate(
                relation,
                [a, b],
                || self.apply(Op::Fceq, [a, b]),
                |pair| self.apply(Op::Fcgt, pair),
            );
        }
        // The Cell cannot compare doubles. Their magnitudes are ordered as integers are.
        let key =
            |it: Lanes| self.negate_if(self.is_negative(it.as_integer()), self.magnitude(it).as_integer());
        let ordered = self.compare(relation, Sign::Signed, key(a), key(b));
        let unordered = self.or(self.is_nan(a), self.is_nan(b));
        if relation.unordered { self.or(ordered, unordered) } else { self.and(ordered, self.not(unordered)) }
    }

    /// The lesser or the greater. Where one is a NaN, `minnum` gives the other, and `minimum` the NaN.
    pub(super) fn extreme(&self, wanted: Relation, a: Lanes, b: Lanes, nan: Nan) -> Lanes {
        let is_nan = self.is_nan(if nan == Nan::Loses { b } else { a });
        let chosen = self.select(self.or(self.compare_floats(wanted, a, b), is_nan), a, b);
        if is_single(a) {
            return chosen;
        }
        // Of two zeros, the negative one is the lesser.
        let zero = self.apply(if wanted.less { Op::Or } else { Op::And }, [a, b]);
        self.select(self.compare_floats(Relation::EQUAL, a, b), zero, chosen)
    }

    /// `is.fpclass`. From its lowest bit, `classes` has signalling and quiet NaNs, then the negative infinity,
    /// normals, denormals and zero, then the positive ones in reverse.
    pub(super) fn is_in_class(&self, a: Lanes, classes: u32) -> Lanes {
        let (bits, size) = (a.as_integer(), self.magnitude(a).as_integer());
        let fraction_bits = Format::of(a).fraction_bits;
        let never = self.number_like(bits, 0).as_type(a.of.with_bits(1));
        let is_tiny = self.less(Sign::Signed, size, self.bits_like(bits, fraction_bits..fraction_bits + 1));
        let (is_zero, is_infinite) = match is_single(a) {
            true => (is_tiny, never),
            false => {
                (self.equals(size, 0), self.compare(Relation::EQUAL, Sign::Signed, size, self.infinity(a)))
            }
        };
        let is_nan = self.is_nan(a);
        let is_quiet =
            self.not(self.equals(self.and(bits, self.bits_like(bits, fraction_bits - 1..fraction_bits)), 0));
        let is_normal = self.not(self.or(is_tiny, self.or(is_infinite, is_nan)));
        let (by_size, is_negative) =
            ([is_infinite, is_normal, self.xor(is_tiny, is_zero), is_zero], self.is_negative(bits));
        let test = |class: usize| match class {
            0 => self.and(is_nan, self.not(is_quiet)),
            1 => self.and(is_nan, is_quiet),
            2..6 => self.and(by_size[class - 2], is_negative),
            _ => self.and(by_size[9 - class], self.not(is_negative)),
        };
        (0..10)
            .filter(|class| classes >> class & 1 != 0)
            .fold(never, |found, class| self.or(found, test(class)))
    }
}

/// What becomes of a NaN in a minimum or maximum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nan {
    Loses,
    Wins,
}
