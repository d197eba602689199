//! What a unit would hold, which the runtime asks before it spends the time to compile one.

use std::ops::Range;

use super::Request;
use super::block::{Flow, GuestBlock, Target};
use super::discover::discover;

pub(crate) struct Outline {
    /// The addresses of each block, in order.
    blocks: Vec<Range<u32>>,
    /// For each backward branch, the addresses from its target to itself. Sorted by target.
    loops: Vec<Range<u32>>,
    pub(crate) instructions: usize,
    /// The addresses to which its calls return.
    pub(crate) return_points: Vec<u32>,
    /// If the entry is the start of a loop, the addresses to which that loop exits.
    pub(crate) loop_exits: Vec<u32>,
}

impl Outline {
    /// The outline of the unit at `request.entry`.
    pub(crate) fn of(request: Request<'_>) -> Outline {
        let blocks = discover(request);
        let mut loops = Vec::new();
        for (id, block) in blocks.iter().enumerate() {
            let backward = block.flow.successors().filter(|&to| to <= id);
            loops.extend(backward.map(|to| blocks[to].start..block.addresses().end));
        }
        loops.sort_by_key(|addresses| addresses.start);
        Outline {
            instructions: blocks.iter().map(|block| block.code.len()).sum(),
            blocks: blocks.iter().map(|block| block.addresses()).collect(),
            loops,
            return_points: (blocks.iter().filter(|block| matches!(block.flow, Flow::Call { .. })))
                .map(|block| block.addresses().end)
                .collect(),
            loop_exits: loop_exits(&blocks),
        }
    }

    pub(crate) fn covers(&self, pc: u32) -> bool {
        let after = self.blocks.partition_point(|block| block.start <= pc);
        self.blocks[..after].last().is_some_and(|block| block.contains(&pc))
    }

    /// The number of instructions in the block at the entry.
    pub(crate) fn first_block(&self) -> usize {
        self.blocks.first().map_or(0, |block| block.len() / 4)
    }

    /// The starts of the loops around `pc`, outermost first.
    pub(crate) fn loops_around(&self, pc: u32) -> impl Iterator<Item = u32> {
        self.loops.iter().filter(move |addresses| addresses.contains(&pc)).map(|addresses| addresses.start)
    }
}

fn loop_exits(blocks: &[GuestBlock]) -> Vec<u32> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (id, block) in blocks.iter().enumerate() {
        block.flow.successors().for_each(|next| predecessors[next].push(id));
    }
    let (mut is_inside, mut worklist) =
        (vec![false; blocks.len()], predecessors.first().cloned().unwrap_or_default());
    while let Some(id) = worklist.pop() {
        if !std::mem::replace(&mut is_inside[id], true) {
            worklist.extend(&predecessors[id]);
        }
    }
    // The cases of a switch are not among its successors, so its loop cannot be told from the rest.
    let is_switch = |block: &GuestBlock| {
        matches!(block.flow, Flow::Jump(Target::Indirect)) && block.code.last().is_some_and(|bi| bi.ra() != 0)
    };
    if blocks.iter().any(is_switch) {
        return Vec::new();
    }
    let is_exit = |&id: &usize| !is_inside[id] && predecessors[id].iter().any(|&from| is_inside[from]);
    // The entry is outside its own loop if its code is patched, but must never be left out.
    (1..blocks.len()).filter(is_exit).map(|id| blocks[id].start).collect()
}
