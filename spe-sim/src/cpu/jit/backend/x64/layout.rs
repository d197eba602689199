//! Orders the blocks of a unit, so that few branches are taken.
//!
//! The guest compiler's order is the best guide to what is likely, so it stays, with three changes. Each loop
//! is contiguous. A block that has one way in follows it. The code of an unlikely edge stands just before its
//! target, if that has no other way in.

use smallvec::SmallVec;

use crate::cpu::jit::ir::{BlockId, Function, Terminator};

/// The position of each block.
pub(super) fn positions(func: &Function, predecessor_counts: &[usize]) -> Vec<u64> {
    let blocks = &func.blocks;
    let is_private =
        |from: BlockId, to: BlockId| predecessor_counts[to] == 1 && blocks[to].header == blocks[from].header;
    let own_key = |id: BlockId| match blocks[id].end {
        Terminator::Jump(to) if is_private(id, to) => blocks[id].layout_key.min(blocks[to].layout_key),
        _ => blocks[id].layout_key,
    };
    let mut order: Vec<BlockId> = (0..blocks.len()).collect();
    order.sort_by_cached_key(|&id| {
        let mut path: SmallVec<[_; 4]> = SmallVec::from_elem((own_key(id), id), 1);
        path.extend(func.loops_around(id).map(|header| (blocks[header].layout_key, header)));
        path.reverse();
        path
    });

    let (mut positions, mut placed) = (vec![0; blocks.len()], 0);
    for first in order {
        let mut chain = Some(first);
        while let Some(id) = chain.filter(|&id| positions[id] == 0) {
            placed += 1;
            positions[id] = placed;
            chain = blocks[id]
                .successors()
                .filter(|&to| is_private(id, to))
                .min_by_key(|&to| blocks[to].layout_key);
        }
    }
    positions
}
