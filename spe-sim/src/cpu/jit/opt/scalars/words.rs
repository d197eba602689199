//! Building and simplifying arithmetic on words.

use super::Scalariser;
use crate::cpu::jit::ir::{Condition, Function, Inst, Op, Scalar, Signedness, Value};

impl Scalariser<'_> {
    pub(super) fn scalar(&mut self, at: Value, op: Scalar, a: Value, b: Value) -> Value {
        match (op, self.func.as_word(a), self.func.as_word(b)) {
            (_, Some(a), Some(b)) => self.func.word(op.apply(a, b)),
            (_, Some(_), None) if op.commutes() => self.scalar(at, op, b, a),
            (
                Scalar::Add | Scalar::Or | Scalar::Xor | Scalar::Shl | Scalar::Shr | Scalar::Sar,
                _,
                Some(0),
            ) => a,
            (Scalar::And, _, Some(mask)) if self.func.possible_word_bits(a) & !mask == 0 => a,
            (Scalar::And, _, Some(0xFFFF))
                if let Some([half, ..]) = self.func.match_op(a, Op::Extend(16)) =>
            {
                self.scalar(at, op, half, b)
            }
            (Scalar::Shl | Scalar::Shr, _, Some(32..)) => self.func.word(0),
            _ => self.insert(at, Op::Scalar(op), &[a, b]),
        }
    }

    pub(super) fn scalar_imm(&mut self, at: Value, op: Scalar, a: Value, constant: u32) -> Value {
        let b = self.func.word(constant);
        self.scalar(at, op, a, b)
    }

    /// The low `bits` of `vector`'s preferred slot, extended to a whole word.
    pub(super) fn extended(&mut self, vector: Value, bits: u32, signedness: Signedness, at: Value) -> Value {
        let (word, unused) = (self.word(vector, bits, at), 32 - bits);
        match self.func.as_word(word) {
            _ if unused == 0 => word,
            _ if signedness == Signedness::Unsigned => {
                self.scalar_imm(at, Scalar::And, word, u32::MAX >> unused)
            }
            Some(constant) => self.func.word(Scalar::Sar.apply(constant << unused, unused)),
            // A comparison's mask is already sign-extended.
            None if matches!(self.func[word].op, Op::Compare(_)) => word,
            None => self.insert(at, Op::Extend(bits as u8), &[word]),
        }
    }
}

/// Moves constants from the base of each memory access into its offset.
pub(super) fn fold_offsets(func: &mut Function) {
    for id in 0..func.blocks.len() {
        for n in 0..func.blocks[id].insts.len() {
            let value = func.blocks[id].insts[n];
            let mut inst = func[value];
            if let Some(offset) = inst.op.offset_mut() {
                let (base, constant) = func.split_constant(inst.args[0]);
                (inst.args[0], *offset) = (base, offset.wrapping_add(constant));
                func[value] = inst;
            }
        }
    }
}

/// Turns a test of a comparison's mask into that comparison.
pub(super) fn fuse_compare(
    func: &Function,
    mut condition: Condition,
    mut args: [Value; 2],
) -> (Condition, [Value; 2]) {
    let is_mask = |word: Value| matches!(func[word].op, Op::Compare(_));
    while matches!(condition, Condition::Eq | Condition::Ne) && func.as_word(args[1]) == Some(0) {
        let Inst { op, args: [a, b, _] } = func[args[0]];
        match op {
            Op::Compare(inner) => {
                (condition, args) = (if condition == Condition::Ne { inner } else { inner.negated() }, [a, b])
            }
            Op::Scalar(Scalar::And) if is_mask(a) && func.as_word(b).is_some_and(|bits| bits != 0) => {
                args[0] = a
            }
            Op::Scalar(Scalar::And)
                if func.as_word(b) == Some(0xFFFF) && matches!(func[a].op, Op::Extend(_)) =>
            {
                args[0] = a
            }
            Op::Extend(bits) if func.possible_word_bits(a) >> bits == 0 => args[0] = a,
            Op::Scalar(Scalar::Sub) if func.as_word(a) == Some(0) => args[0] = b,
            Op::Scalar(Scalar::Xor) if is_mask(a) && func.as_word(b) == Some(u32::MAX) => {
                (condition, args[0]) = (condition.negated(), a)
            }
            _ => break,
        }
    }
    (condition, args)
}
