//! Known-bits analysis of vectors and words.

use spe_isa::Quad;

use super::permute::{from_host_bytes, host_bytes};
use super::{Function, Inst, Lanes, Op, Scalar, Shift, Value};

/// The recursion limit of the analysis.
const DEPTH: u32 = 4;

impl Function {
    /// Whether the bits of `mask` are sure to be clear in every byte of `vector`.
    pub(crate) fn is_clear_in_each_byte(&self, vector: Value, mask: u8) -> bool {
        self.possible_bits(vector).bytes().iter().all(|byte| byte & mask == 0)
    }

    /// The bits that may be set.
    pub(crate) fn possible_bits(&self, vector: Value) -> Quad {
        self.trace_bits(vector, DEPTH)
    }

    /// The bits of `word` that may be set.
    pub(crate) fn possible_word_bits(&self, word: Value) -> u32 {
        let own = |word: Value| match self[self.resolve(word)] {
            Inst { op: Op::Word(constant), .. } => constant,
            Inst { op: Op::LoadField { bytes, .. } | Op::LoadElement { bytes, .. }, .. } => {
                u32::MAX >> (32 - 8 * u32::from(bytes))
            }
            Inst { op: Op::Scalar(op @ (Scalar::And | Scalar::Shr)), args: [_, b, _] } => {
                self.as_word(b).map_or(u32::MAX, |b| op.apply(u32::MAX, b))
            }
            _ => u32::MAX,
        };
        self.match_op(word, Op::Scalar(Scalar::Or)).map_or_else(|| own(word), |[a, b, _]| own(a) | own(b))
    }

    fn trace_bits(&self, vector: Value, depth: u32) -> Quad {
        let (Inst { op, args: [a, b, _] }, any) = (self[vector], Quad::from_words([!0; 4]));
        let words = |operand| self.trace_bits(operand, depth - 1).words();
        let combine = |how: fn(u32, u32) -> u32| {
            let (a, b) = (words(a), words(b));
            Quad::from_words(std::array::from_fn(|n| how(a[n], b[n])))
        };
        match op {
            _ if depth == 0 || op.is_constant() => self.as_vector(vector).unwrap_or(any),
            Op::Lanes(Lanes::And) => combine(|a, b| a & b),
            Op::Lanes(Lanes::Or | Lanes::Xor) | Op::Select => combine(|a, b| a | b),
            Op::Shift(Shift::Shr32, count) => Quad::from_words(words(a).map(|word| word >> count)),
            Op::Shift(Shift::Shl32, count) => Quad::from_words(words(a).map(|word| word << count)),
            _ => self.as_permute(vector).map_or(any, |(sources, map)| {
                let both = sources.map(|source| host_bytes(self.trace_bits(source, depth - 1)));
                from_host_bytes(map.map(|from| both.as_flattened().get(usize::from(from)).map_or(0, |&b| b)))
            }),
        }
    }
}
