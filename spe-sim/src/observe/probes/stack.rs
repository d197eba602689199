//! What an instruction does to the stack, and the quick test for an overflow.

use spe_isa::{Instruction, LS_SIZE, Op, Quad};

/// An instruction's use of the stack pointer, which is register 1. A stack moves by whole quadwords, so other
/// steps mean that the register holds something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StackChange {
    /// It lowers the pointer by this many bytes, or stores that far below it.
    Reach(u32),
    /// It raises the pointer by this many bytes.
    Pop(u32),
    /// It sets the pointer in some other way, as `alloca` does, or by a step that is not known.
    Other,
}

impl StackChange {
    /// `value` gives the preferred word of a register, if that is known.
    #[inline(always)]
    pub(crate) fn of(instruction: Instruction, value: impl Fn(usize) -> Option<u32>) -> Option<StackChange> {
        let step = match instruction.op() {
            Op::Stqd if instruction.ra() == 1 && instruction.i10() < 0 => {
                Some((instruction.i10() << 4) as u32)
            }
            Op::Ai | Op::A | Op::Sf | Op::Ori if instruction.rt() == 1 => {
                match (instruction.op(), instruction.ra(), instruction.rb()) {
                    (Op::Ai, 1, _) => Some(instruction.i10() as u32),
                    (Op::A, 1, other) | (Op::A, other, 1) => value(other),
                    (Op::Sf, other, 1) => value(other).map(u32::wrapping_neg),
                    _ => None,
                }
            }
            _ => return None,
        };
        match step {
            None => Some(StackChange::Other),
            Some(step) if step == 0 || !step.is_multiple_of(16) => None,
            Some(step) if (step as i32) < 0 => Some(StackChange::Reach(step.wrapping_neg().min(2 * LS_SIZE))),
            Some(step) => Some(StackChange::Pop(step.min(LS_SIZE))),
        }
    }
}

/// Whether reaching `depth` bytes below the stack pointer goes under `floor`, or takes more than the free
/// bytes. The ABI keeps a count of those in the second word of register 1, where 0 means that there is none.
#[inline(always)]
pub(super) fn may_overflow(register: Quad, depth: u32, floor: u32) -> bool {
    let [pointer, free, ..] = register.words();
    (pointer as i32) < (floor + depth) as i32 || free.wrapping_sub(1) < depth - 1
}
