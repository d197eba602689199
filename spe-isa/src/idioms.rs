//! What an instruction means in compiled code, for the tools that read it.

use crate::{Instruction, LS_SIZE, Op};

/// Where a relative or absolute branch at `address` goes.
#[inline]
pub fn branch_target(instruction: Instruction, address: u32) -> Option<u32> {
    let base = match instruction.op() {
        Op::Br | Op::Brsl | Op::Brz | Op::Brnz | Op::Brhz | Op::Brhnz => address,
        Op::Bra | Op::Brasl => 0,
        _ => return None,
    };
    Some(base.wrapping_add_signed(instruction.i16() * 4) % LS_SIZE)
}

/// Whether it is a call. A `brsl` to the next instruction is none: by that, position-independent code reads its
/// own address.
#[inline(always)]
pub fn is_call(instruction: Instruction) -> bool {
    match instruction.op() {
        Op::Brsl => instruction.i16() != 1,
        op => matches!(op, Op::Brasl | Op::Bisl),
    }
}

/// Whether it is the usual copy of one register to another.
#[inline]
pub fn is_move(instruction: Instruction) -> bool {
    instruction.op() == Op::Ori && instruction.i10() == 0
}

/// Whether it is a hint whose target is in a register.
#[inline]
pub fn is_indirect_hint(instruction: Instruction) -> bool {
    instruction.op() == Op::Hbr && !instruction.feature_bit()
}
