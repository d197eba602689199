//! Dispatch from an operation's number to its code, by a binary tree of conditional branches.
//!
//! A `match` compiles to one indirect jump. Virtual machines that are hardened against Spectre do not
//! predict those, and one then costs more than the rest of an instruction. Tests of one bit each are
//! predicted everywhere.

use spe_isa::{Class, Instruction, Op};

use super::host::Host;
use super::{Flow, branch, memory, table};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::Spu;

/// Carries out `i`, which lies at `pc`, unless it is one for [`control`](super::control).
#[inline(always)]
pub(super) fn execute<H: Host>(i: Instruction, pc: u32, spu: &mut Spu, ls: &LocalStore) -> Option<Flow> {
    let number = i.op() as usize;
    macro_rules! test_bits {
        ($known:expr;) => {
            operation::<H, { $known }>(i, pc, spu, ls)
        };
        ($known:expr; $bit:literal $($lower:literal)*) => {
            if number & $bit == 0 { test_bits!($known; $($lower)*) } else { test_bits!($known + $bit; $($lower)*) }
        };
    }
    test_bits!(0; 128 64 32 16 8 4 2 1)
}

/// The code of one operation. `NUMBER` is a constant, so the compiler removes all the other cases.
#[inline(always)]
fn operation<H: Host, const NUMBER: usize>(
    i: Instruction,
    pc: u32,
    spu: &mut Spu,
    ls: &LocalStore,
) -> Option<Flow> {
    if const { NUMBER >= Op::ALL.len() } {
        None
    } else if const { table::row(op(NUMBER)).is_some() } {
        H::step(const { table::row(op(NUMBER)) }?, spu, i);
        Some(Flow::Next)
    } else if const { matches!(op(NUMBER).spec().class, Class::LoadStore) } {
        memory::execute::<H>(const { op(NUMBER) }, i, pc, spu, ls)
    } else {
        branch::execute(const { op(NUMBER) }, i, pc, spu)
    }
}

/// The operation with this number. The index wraps, because constants are evaluated even in dead code.
const fn op(number: usize) -> Op {
    Op::ALL[number % Op::ALL.len()]
}
