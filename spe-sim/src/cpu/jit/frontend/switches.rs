//! Turns a jump through a table into a binary search among its likely targets.
//!
//! The cases of a `switch` then stay in their function's unit, and the host predicts conditional
//! branches where it may not predict an indirect one. The table is only a hint: the search tests the
//! address that the program computed, and any other leaves the unit as usual.

use spe_isa::{Instruction, LS_SIZE, Op};

use super::Request;
use super::block::{Flow, GuestBlock, SyntheticTest, Target};
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::Condition;

const MAX_CASES: usize = 256;
/// A search among at most this many addresses is linear.
const MAX_LINEAR: usize = 2;

/// If the instruction at `pc` is an indirect jump followed by a table, the table's addresses, sorted.
pub(super) fn cases(request: Request<'_>, instruction: Instruction, pc: u32) -> Vec<u32> {
    let is_plain_jump =
        instruction.op() == Op::Bi && instruction.ra() != 0 && instruction.interrupt_switch().is_none();
    if !is_plain_jump || !request.config.runs(Pass::Switches) {
        return Vec::new();
    }
    let is_padding = |word: &u32| {
        Instruction::decode(*word, request.config.cpu).is_some_and(|i| matches!(i.op(), Op::Nop | Op::Lnop))
    };
    let mut cases: Vec<u32> = (pc + 4..LS_SIZE)
        .step_by(4)
        .take(MAX_CASES)
        .map(|address| request.ls.fetch(address))
        .skip_while(is_padding)
        .take_while(|word| (4..LS_SIZE).contains(word) && word.is_multiple_of(4))
        .collect();
    cases.sort_unstable();
    cases.dedup();
    cases
}

/// Adds a search to each jump through a table. `blocks` must be sorted by address.
pub(super) fn add_searches(request: Request<'_>, blocks: &mut Vec<GuestBlock>) {
    let count = blocks.len();
    for id in 0..count {
        let (Flow::Jump(Target::Indirect), Some(&jump)) = (blocks[id].flow, blocks[id].code.last()) else {
            continue;
        };
        let pc = blocks[id].addresses().end - 4;
        let block_at = |address| blocks[..count].binary_search_by_key(&address, |block| block.start).ok();
        let cases: Vec<(u32, usize)> =
            cases(request, jump, pc).into_iter().filter_map(|to| Some((to, block_at(to)?))).collect();
        if !cases.is_empty() {
            let mut search = Search { blocks, pc, reg: jump.ra(), otherwise: Target::Indirect };
            // All misses share one exit block, into which `sink` can move what only the exit needs.
            search.otherwise = search.add_test(Condition::Eq, 0, Target::Indirect, Target::Indirect);
            blocks[id].flow = Flow::Jump(search.among(&cases));
        }
    }
}

struct Search<'a> {
    blocks: &'a mut Vec<GuestBlock>,
    /// The jump's address, and its register.
    pc: u32,
    reg: usize,
    otherwise: Target,
}

impl Search<'_> {
    fn among(&mut self, cases: &[(u32, usize)]) -> Target {
        match *cases {
            [] => self.otherwise,
            [(address, block), ref rest @ ..] if cases.len() <= MAX_LINEAR => {
                let no = self.among(rest);
                self.add_test(Condition::Eq, address, Target::Block(block), no)
            }
            _ => {
                let (low, high) = cases.split_at(cases.len() / 2);
                let [yes, no] = [high, low].map(|half| self.among(half));
                self.add_test(Condition::GtUnsigned, low[low.len() - 1].0, yes, no)
            }
        }
    }

    fn add_test(&mut self, condition: Condition, address: u32, yes: Target, no: Target) -> Target {
        let synthetic_test = SyntheticTest::JumpTarget { reg: self.reg, condition, address };
        self.blocks.push(GuestBlock::with_test(self.pc, synthetic_test, yes, no));
        Target::Block(self.blocks.len() - 1)
    }
}
