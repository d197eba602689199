//! Turns a switch into comparisons and jump tables.

use rustc_hash::FxHashMap;
use spe_isa::Op;

use super::Legaliser;
use super::lanes::Lanes;
use super::memory::Pointer;
use crate::ir::{self, Local, Object, Sign, Type};
use crate::machine::{Block, BlockId, Constant, Edge, End, Label};

/// A branch that is not taken costs little, so this many cases are tried in turn.
const MAX_CHAIN: usize = 6;

/// A jump table has at most this many entries for each case.
const MAX_SPARSENESS: u64 = 6;

struct Switch {
    value: Lanes,
    default: BlockId,
    default_is_possible: bool,
}

impl Legaliser<'_> {
    fn new_block(&self, end: End) -> BlockId {
        self.build.function().new_block(Block {
            end,
            end_location: self.build.location.get(),
            ..Block::default()
        })
    }

    pub(super) fn switch(
        &self,
        block: BlockId,
        value: Lanes,
        cases: &[(Local, ir::Edge)],
        default: &ir::Edge,
    ) {
        // An edge from a table can have no arguments, so each target gets a block that passes them.
        let mut passing = FxHashMap::default();
        let mut target = |edge: &ir::Edge| {
            *passing.entry(edge.target).or_insert_with(|| self.new_block(End::Jump(self.edge(edge))))
        };
        let cases: Vec<_> = cases.iter().map(|(case, edge)| (self.get(*case), target(edge))).collect();
        let fallback = &self.source.blocks[default.target];
        let default_is_possible = !fallback.code.is_empty() || !matches!(fallback.end, ir::End::Unreachable);
        let mut switch = Switch { value, default: target(default), default_is_possible };
        if value.of.bits() > 32 {
            return self.chain(block, &switch, &cases);
        }
        switch.value = self.resize(value, 32, Sign::Unsigned);
        let number = |&(case, target): &(Lanes, BlockId)| Some((self.uniform_constant(case)? as u32, target));
        let mut cases: Vec<_> =
            cases.iter().map(|case| number(case).expect("a case is a constant")).collect();
        cases.sort_unstable();
        self.search(block, &switch, &cases);
    }

    /// Ends `block` with a branch to `target` if `condition` holds, and gives the block that follows if not.
    fn branch_away(&self, block: BlockId, condition: Lanes, target: BlockId, probability: f32) -> BlockId {
        let next = self.new_block(End::Unreachable);
        self.finish(block, self.branch(condition, [Edge::to(target), Edge::to(next)], Some(probability)));
        next
    }

    fn chain(&self, mut block: BlockId, switch: &Switch, cases: &[(Lanes, BlockId)]) {
        let (tested, last) = match cases.split_last() {
            Some((last, others)) if !switch.default_is_possible => (others, last.1),
            _ => (cases, switch.default),
        };
        for (index, &(case, target)) in tested.iter().enumerate() {
            let is_equal = self.compare(ir::Relation::EQUAL, Sign::Unsigned, switch.value, case);
            block = self.branch_away(block, is_equal, target, 0.9 / (tested.len() - index + 1) as f32);
        }
        self.finish(block, End::Jump(Edge::to(last)));
    }

    /// Finds the case of a word among sorted ones.
    fn search(&self, block: BlockId, switch: &Switch, cases: &[(u32, BlockId)]) {
        let word = |value: u32| self.number(Type::WORD, value.into());
        if cases.len() <= MAX_CHAIN {
            return self.chain(
                block,
                switch,
                &cases.iter().map(|&(case, target)| (word(case), target)).collect::<Vec<_>>(),
            );
        }
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        if u64::from(last - first) < MAX_SPARSENESS * cases.len() as u64 {
            return self.jump_through_table(block, switch, cases);
        }
        let (low, high) = cases.split_at(cases.len() / 2);
        let lower = self.new_block(End::Unreachable);
        let higher =
            self.branch_away(block, self.less(Sign::Unsigned, switch.value, word(high[0].0)), lower, 0.5);
        self.search(lower, switch, low);
        self.search(higher, switch, high);
    }

    fn jump_through_table(&self, mut block: BlockId, switch: &Switch, cases: &[(u32, BlockId)]) {
        let word = |value: u32| self.number(Type::WORD, value.into());
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        let mut entries = vec![switch.default; (last - first) as usize + 1];
        cases.iter().for_each(|&(case, target)| entries[(case - first) as usize] = target);
        let mut targets = entries.clone();
        targets.sort_unstable();
        targets.dedup();
        let table = self.build.function().tables.len();
        self.build.function().tables.push(entries);

        let index = self.subtract(switch.value, word(first));
        let is_outside = self.less(Sign::Unsigned, word(last - first), index);
        let start = self.build.constant(Constant::Address(Label::Table(table), 0));
        let mut entry =
            Pointer::new(self.build.op(Op::A, &[self.register(self.shift_left(index, 2)), start]), 4);
        entry.aliasing.object = Object::Constant;
        if switch.default_is_possible {
            block = self.branch_away(block, is_outside, switch.default, 0.05);
        }
        let address = self.register(self.load(&entry, Type::WORD));
        self.finish(block, End::Indirect { address, edges: targets.into_iter().map(Edge::to).collect() });
    }
}
