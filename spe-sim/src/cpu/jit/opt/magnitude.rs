//! Builds the guards on the magnitudes of singles that `float_flag` and `float_ranges` insert.

use spe_isa::Quad;

use crate::cpu::jit::ir::{ExitId, Function, Inst, Lanes, Op, Value};

fn append_lanes(func: &mut Function, insts: &mut Vec<Value>, op: Lanes, args: [Value; 2]) -> Value {
    insts.push(func.make(Inst::new(Op::Lanes(op), &args)));
    insts[insts.len() - 1]
}

/// Appends the larger of `largest` and the magnitudes of the singles in `value`.
pub(super) fn larger_magnitude(
    func: &mut Function,
    insts: &mut Vec<Value>,
    largest: Option<Value>,
    value: Value,
) -> Value {
    let bits = func.vector(Quad::from_words([0x7FFF_FFFF; 4]));
    let magnitude = append_lanes(func, insts, Lanes::And, [value, bits]);
    largest.map_or(magnitude, |largest| append_lanes(func, insts, Lanes::Max32, [magnitude, largest]))
}

/// Appends a guard that the magnitudes in `largest` are below 2<sup>`exponent`</sup>.
pub(super) fn guard_magnitude(
    func: &mut Function,
    insts: &mut Vec<Value>,
    largest: Value,
    exponent: i16,
    exit: ExitId,
) {
    let [to_sign, sign] = [0x8000_0000 - ((exponent as u32 + 127) << 23), 0x8000_0000]
        .map(|word| func.vector(Quad::from_words([word; 4])));
    let raised = append_lanes(func, insts, Lanes::Add32, [largest, to_sign]);
    insts.push(func.make(Inst::new(Op::ExitIfAnyBit(exit), &[raised, sign])));
}
