//! Which instructions an observer needs, so that the interpreter can skip the call for the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use spe_isa::{Instruction, Op};

const STACK_POINTER: usize = 1;

/// A set of instructions. Clones are the same set.
#[derive(Clone, Debug)]
pub struct InstructionFilter(Arc<Rules>);

#[derive(Debug)]
struct Rules {
    by_op: [Rule; 256],
    passes_all: AtomicBool,
}

#[derive(Clone, Copy, Debug)]
enum Rule {
    Never,
    IfItWritesStackPointer,
    Always,
}

impl InstructionFilter {
    /// The operations in `always`, and those in `on_stack_pointer` if their result goes to register 1.
    pub fn new(always: &[Op], on_stack_pointer: &[Op]) -> InstructionFilter {
        let mut by_op = [Rule::Never; 256];
        on_stack_pointer.iter().for_each(|&op| by_op[op as usize] = Rule::IfItWritesStackPointer);
        always.iter().for_each(|&op| by_op[op as usize] = Rule::Always);
        InstructionFilter(Arc::new(Rules { by_op, passes_all: AtomicBool::new(false) }))
    }

    /// Widens the set to all instructions, or narrows it again, from the next instruction on.
    pub fn set_passes_all(&self, passes_all: bool) {
        self.0.passes_all.store(passes_all, Ordering::Relaxed);
    }

    #[inline(always)]
    pub(crate) fn passes(&self, instruction: Instruction) -> bool {
        let is_chosen = match self.0.by_op[instruction.op() as usize] {
            Rule::Never => false,
            // The field that a four-operand form calls RC is every other form's RT.
            Rule::IfItWritesStackPointer => instruction.rc() == STACK_POINTER,
            Rule::Always => true,
        };
        is_chosen || self.0.passes_all.load(Ordering::Relaxed)
    }
}
