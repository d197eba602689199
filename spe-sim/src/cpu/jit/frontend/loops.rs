//! Orders guest blocks and finds their loops.

use spe_isa::Class;

use super::block::{Flow, GuestBlock, Target};
use super::effects;
use super::reg_set::RegSet;
use crate::cpu::jit::ir::{Blocks, Dominators};

/// Several passes walk the loops around each block, so the depth of nesting is bounded.
const MAX_NESTING: usize = 12;

/// A summary of a loop, including the loops inside it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loop {
    pub(super) parent: Option<usize>,
    pub(super) reads: RegSet,
    pub(super) writes: RegSet,
    pub(super) calls: bool,
    /// Whether it stores or uses a channel.
    pub(super) has_effects: bool,
}

/// Guest blocks in reverse postorder. Every cycle passes through a header that dominates it.
pub(super) struct Graph {
    pub(super) blocks: Vec<GuestBlock>,
    /// For each block, the header of the innermost loop around it; a header names itself.
    pub(super) header: Vec<Option<usize>>,
    /// Indexed by header.
    pub(super) loops: Vec<Loop>,
}

impl Graph {
    pub(super) fn new(blocks: Vec<GuestBlock>) -> Graph {
        let depths = vec![0; blocks.len()];
        let mut first = Graph::in_order(blocks, &depths);
        first.cut_deep_nests();
        if first.header.iter().all(Option::is_none) {
            return first;
        }
        // With the loops known, a second ordering makes the blocks of each loop contiguous.
        let depths: Vec<usize> =
            (0..first.blocks.len()).map(|block| first.loops_around(block).count()).collect();
        Graph::in_order(first.blocks, &depths)
    }

    /// The headers of the loops around `block`, innermost first.
    pub(super) fn loops_around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.header[block], |&header| self.loops[header].parent)
    }

    /// The most instructions on a path that passes no loop header and no call, where fuel is checked.
    pub(super) fn longest_path(&self) -> usize {
        let mut from = vec![0; self.blocks.len()];
        for (id, block) in self.blocks.iter().enumerate().rev() {
            let is_unchecked =
                |&next: &usize| self.header[next] != Some(next) && !matches!(block.flow, Flow::Call { .. });
            let rest = block.flow.successors().filter(is_unchecked).map(|next| from[next]).max();
            from[id] = block.code.len() + rest.unwrap_or(0);
        }
        from.into_iter().max().unwrap_or(0)
    }

    /// For each block, whether some path from it leaves the unit.
    pub(super) fn blocks_that_can_exit(&self) -> Vec<bool> {
        let leaves = |mut flow: Flow| {
            matches!(flow, Flow::Call { .. } | Flow::Interpret)
                || flow.targets_mut().any(|to| !matches!(to, Target::Block(_)))
        };
        let mut worklist: Vec<usize> =
            (0..self.blocks.len()).filter(|&id| leaves(self.blocks[id].flow)).collect();
        let (predecessors, mut can_leave) = (predecessors(&self.blocks), vec![false; self.blocks.len()]);
        while let Some(id) = worklist.pop() {
            if !std::mem::replace(&mut can_leave[id], true) {
                worklist.extend(&predecessors[id]);
            }
        }
        can_leave
    }

    /// Makes the back edges of loops that hold more than [`MAX_NESTING`] levels leave the unit.
    fn cut_deep_nests(&mut self) {
        let mut levels = vec![0; self.blocks.len()];
        for header in (0..self.blocks.len()).rev().filter(|&block| self.header[block] == Some(block)) {
            levels[header] += 1;
            if let Some(parent) = self.loops[header].parent {
                levels[parent] = levels[parent].max(levels[header]);
            }
        }
        redirect_out_of_unit(&mut self.blocks, |_, header| levels[header] > MAX_NESTING);
        self.loops
            .iter_mut()
            .for_each(|inner| inner.parent = inner.parent.filter(|&outer| levels[outer] <= MAX_NESTING));
    }

    fn in_order(blocks: Vec<GuestBlock>, depths: &[usize]) -> Graph {
        let mut blocks = reverse_postorder(blocks, depths);
        let dominators = Dominators::new(&predecessors(&blocks));
        // Make the graph reducible: a backward jump into the middle of a loop leaves the unit instead.
        redirect_out_of_unit(&mut blocks, |from, to| !dominators.dominates(to, from));
        let mut graph =
            Graph { header: vec![None; blocks.len()], loops: vec![Loop::default(); blocks.len()], blocks };
        graph.find_loops();
        graph
    }

    fn find_loops(&mut self) {
        let predecessors = predecessors(&self.blocks);
        for header in (0..self.blocks.len()).rev() {
            let mut worklist: Vec<usize> =
                predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            if !worklist.is_empty() {
                self.add_to_loop(header, header);
            }
            while let Some(block) = worklist.pop() {
                match self.loops_around(block).last() {
                    Some(outermost) if outermost == header => {}
                    Some(inner) => {
                        self.loops[inner].parent = Some(header);
                        let (nested, outer) = (self.loops[inner], &mut self.loops[header]);
                        outer.reads |= nested.reads;
                        outer.writes |= nested.writes;
                        outer.calls |= nested.calls;
                        outer.has_effects |= nested.has_effects;
                        worklist.extend(&predecessors[inner]);
                    }
                    None => {
                        self.add_to_loop(block, header);
                        worklist.extend(&predecessors[block]);
                    }
                }
            }
        }
    }

    fn add_to_loop(&mut self, block: usize, header: usize) {
        self.header[block] = Some(header);
        let summary = &mut self.loops[header];
        summary.calls |= matches!(self.blocks[block].flow, Flow::Call { .. });
        for &instruction in &self.blocks[block].code {
            summary.reads |= effects::reads(instruction);
            summary.writes |= effects::writes(instruction);
            summary.has_effects |=
                effects::is_store(instruction) || instruction.op().spec().class == Class::Channel;
        }
    }
}

/// Turns the backward edges that meet the test into jumps out of the unit.
fn redirect_out_of_unit(blocks: &mut [GuestBlock], test: impl Fn(usize, usize) -> bool) {
    let starts: Vec<u32> = blocks.iter().map(|block| block.start).collect();
    for (id, block) in blocks.iter_mut().enumerate() {
        for target in block.flow.targets_mut() {
            if let Target::Block(to) = *target
                && to <= id
                && test(id, to)
            {
                *target = Target::Outside(starts[to]);
            }
        }
    }
}

fn predecessors(blocks: &[GuestBlock]) -> Vec<Blocks> {
    let mut predecessors = vec![Blocks::new(); blocks.len()];
    for (id, block) in blocks.iter().enumerate() {
        block.flow.successors().for_each(|next| predecessors[next].push(id));
    }
    predecessors
}

/// Renumbers the blocks. Shallower successors are searched first, so that they come out later.
fn reverse_postorder(blocks: Vec<GuestBlock>, depths: &[usize]) -> Vec<GuestBlock> {
    let mut seen = vec![false; blocks.len()];
    let mut order = Vec::new();
    let mut path = vec![0];
    seen[0] = true;
    while let Some(&block) = path.last() {
        match blocks[block].flow.successors().filter(|&next| !seen[next]).min_by_key(|&next| depths[next]) {
            Some(next) => {
                seen[next] = true;
                path.push(next);
            }
            None => order.extend(path.pop()),
        }
    }
    order.reverse();
    let mut number = vec![0; blocks.len()];
    order.iter().enumerate().for_each(|(new, &old)| number[old] = new);
    let mut blocks: Vec<Option<GuestBlock>> = blocks.into_iter().map(Some).collect();
    let mut ordered: Vec<GuestBlock> = order.iter().filter_map(|&old| blocks[old].take()).collect();
    for target in ordered.iter_mut().flat_map(|block| block.flow.targets_mut()) {
        if let Target::Block(id) = target {
            *id = number[*id];
        }
    }
    ordered
}
