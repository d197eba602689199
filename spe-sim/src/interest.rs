//! Which instructions an observer needs, so that the interpreter can skip the call for the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use spe_isa::{Instruction, Op};

/// Above the number of any register.
const ANY_REGISTER: u8 = 128;

/// A set of instructions. Clones are the same set.
#[derive(Clone, Debug)]
pub struct Interest(Arc<Thresholds>);

/// An instruction is in the set if its register RT, with the low bit flipped, is below its operation's entry.
#[derive(Debug)]
pub(crate) struct Thresholds {
    by_op: [u8; 256],
    for_all: AtomicU8,
}

pub(crate) static EVERYTHING: Thresholds =
    Thresholds { by_op: [0; 256], for_all: AtomicU8::new(ANY_REGISTER) };

impl Thresholds {
    #[inline(always)]
    pub(crate) fn contains(&self, instruction: Instruction) -> bool {
        instruction.rc() ^ 1 < usize::from(self.by_op[instruction.op() as usize] | self.for_all.load(Relaxed))
    }
}

impl Interest {
    /// The operations in `always`, and those in `on_stack_pointer` if their result goes to register 1.
    pub fn new(always: &[Op], on_stack_pointer: &[Op]) -> Interest {
        let mut by_op = [0; 256];
        on_stack_pointer.iter().for_each(|&op| by_op[op as usize] = 1);
        always.iter().for_each(|&op| by_op[op as usize] = ANY_REGISTER);
        Interest(Arc::new(Thresholds { by_op, for_all: AtomicU8::new(0) }))
    }

    /// Widens it to everything, or narrows it again, from the next instruction on.
    pub fn set_everything(&self, everything: bool) {
        self.0.for_all.store(if everything { ANY_REGISTER } else { 0 }, Relaxed);
    }

    pub(crate) fn thresholds(&self) -> &Thresholds {
        &self.0
    }
}
