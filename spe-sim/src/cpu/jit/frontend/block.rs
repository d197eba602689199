//! Basic blocks of guest code, and the edges between them.

use std::ops::Range;

use spe_isa::Instruction;

use crate::cpu::jit::ir::Condition;

/// Where a branch goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Block(usize),
    /// An address that is not compiled here.
    Outside(u32),
    /// The address in the branch's register RA.
    Indirect,
}

/// What follows a block. The branch, if there is one, is the block's last instruction.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flow {
    Jump(Target),
    Branch {
        taken: Target,
        next: Target,
    },
    /// A branch that links in register 0.
    Call {
        callee: Target,
        resume: Target,
    },
    /// The instruction after the block is left to the interpreter.
    Interpret,
}

impl Flow {
    /// The targets that may be blocks of this unit.
    pub(super) fn targets_mut(&mut self) -> impl Iterator<Item = &mut Target> {
        let pair = match self {
            Flow::Jump(to) | Flow::Call { resume: to, .. } => [Some(to), None],
            Flow::Branch { taken, next } => [Some(taken), Some(next)],
            Flow::Interpret => [None, None],
        };
        pair.into_iter().flatten()
    }

    pub(super) fn successors(mut self) -> impl Iterator<Item = usize> {
        let mut blocks =
            self.targets_mut().filter_map(|to| if let Target::Block(id) = to { Some(*id) } else { None });
        [blocks.next(), blocks.next()].into_iter().flatten()
    }
}

#[derive(Clone, Debug)]
pub(super) struct GuestBlock {
    pub(super) start: u32,
    pub(super) code: Vec<Instruction>,
    pub(super) flow: Flow,
    /// The branch condition of a block that the front end has added, which has no guest code.
    pub(super) synthetic_test: Option<SyntheticTest>,
}

/// A branch condition that the front end adds to the program.
#[derive(Clone, Debug)]
pub(super) enum SyntheticTest {
    /// Compares the target of an indirect jump, in register `reg`, with `address`.
    JumpTarget { reg: usize, condition: Condition, address: u32 },
    /// Whether a loop will iterate again: evaluates these instructions early, and tests the last, a branch.
    LoopContinues(Vec<(u32, Instruction)>),
}

impl GuestBlock {
    pub(super) fn with_test(
        start: u32,
        synthetic_test: SyntheticTest,
        yes: Target,
        no: Target,
    ) -> GuestBlock {
        let flow = Flow::Branch { taken: yes, next: no };
        GuestBlock { start, code: Vec::new(), flow, synthetic_test: Some(synthetic_test) }
    }

    pub(super) fn addresses(&self) -> Range<u32> {
        self.start..self.start + 4 * self.code.len() as u32
    }
}
