//! Makes the frames of functions that have returned undefined.
//!
//! The stack pointer alone does not tell when: a prologue saves registers before it lowers the pointer, and an
//! epilogue restores them after raising it. But at a call or a return, all that is below the pointer is dead.

use spe_isa::internal::is_call;
use spe_isa::{Instruction, LS_SIZE, Op, Quad};

use super::shadow::{Memory, Source, WordAddress};

#[derive(Default)]
pub(super) struct Stack {
    /// The end of the program's code and data. A stack that the program keeps below it is not followed.
    program_end: u32,
    /// The lowest address that the current stack has used since the last call or return.
    lowest: u32,
    /// The address of an instruction that has just written register 1, that instruction, and the old value.
    change: Option<(u32, Instruction, Quad)>,
}

/// Whether an instruction that writes register 1 stays on the same stack: it adds to the pointer, or follows the
/// back chain.
fn adjusts(instruction: Instruction) -> bool {
    match instruction.op() {
        Op::Ai => instruction.ra() == 1,
        Op::A | Op::Sf => instruction.ra() == 1 || instruction.rb() == 1,
        Op::Lqd => instruction.ra() == 1 && instruction.i10() == 0,
        _ => false,
    }
}

impl Stack {
    pub(super) fn new(program_end: u32) -> Stack {
        Stack { program_end, lowest: LS_SIZE, change: None }
    }

    /// Follows the instruction at `pc`, which is about to run with `register_1`.
    pub(super) fn step(&mut self, memory: &mut Memory, pc: u32, instruction: Instruction, register_1: Quad) {
        let pointer = register_1.preferred();
        if let Some((pc, writer, old)) = self.change.take() {
            // `alloca` lowers the pointer and the count of free bytes, in word 1, alike.
            let [lowered, used] = [0, 1].map(|word| old.words()[word].wrapping_sub(register_1.words()[word]));
            let is_same_stack = adjusts(writer) || lowered == used && pointer <= old.preferred();
            // After a switch of stacks, what lies below the pointer may be another's live frames.
            self.lowest = if is_same_stack { self.lowest.min(pointer) } else { pointer };
            if is_same_stack && self.is_on_stack(pointer) && self.is_on_stack(old.preferred()) {
                memory.relabel(pointer..old.preferred(), Source::Frame(WordAddress::new(pc)));
            }
        }
        let ends_frames = is_call(instruction) && instruction.rt() == 0
            || instruction.op() == Op::Bi && instruction.ra() == 0;
        if ends_frames {
            if self.is_on_stack(self.lowest) && self.is_on_stack(pointer) {
                memory.undefine(self.lowest..pointer, Source::DeadFrame(WordAddress::new(pc)));
            }
            self.lowest = pointer;
        } else if instruction.writes() == Some(1) {
            self.change = Some((pc, instruction, register_1));
        }
    }

    /// Assembly code may keep anything in register 1.
    fn is_on_stack(&self, pointer: u32) -> bool {
        (self.program_end..=LS_SIZE).contains(&pointer) && pointer.is_multiple_of(16)
    }
}
