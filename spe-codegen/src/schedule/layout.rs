//! Chooses the order of blocks, so that the usual path takes few branches.

use crate::machine::{BlockId, Cfg, End, Function, Inst, Kind, Place};

/// Lets each edge to a block that only jumps go straight to its target.
pub(super) fn skip_empty_blocks(function: &mut Function) {
    let mut targets: Vec<_> = (0..function.blocks.len()).collect();
    for id in Cfg::new(function).order.into_iter().skip(1).rev() {
        let block = &mut function.blocks[id];
        let End::Jump(edge) = &block.end else { continue };
        let target = targets[edge.target];
        if target != id && block.code.iter().all(Inst::is_note) {
            targets.iter_mut().filter(|it| **it == id).for_each(|it| *it = target);
            // Other paths reach the target too, so all that can be said there is that the variables have changed.
            for mut note in std::mem::take(&mut block.code) {
                let Kind::Describe(index) = note.kind else { continue };
                function.notes[index].place = Place::Nowhere;
                note.arguments.clear();
                function.blocks[target].code.insert(0, note);
            }
        }
    }
    function
        .blocks
        .iter_mut()
        .flat_map(|block| block.end.edges_mut())
        .for_each(|edge| edge.target = targets[edge.target]);
    function.tables.iter_mut().flatten().for_each(|entry| *entry = targets[*entry]);
}

/// Joins blocks into chains along the most frequent edges, as Pettis and Hansen do. A loop keeps its test at the end,
/// and what seldom runs comes last.
pub(super) fn order_blocks(function: &Function, cfg: &Cfg) -> Vec<BlockId> {
    let mut edges = Vec::new();
    for &from in cfg.order.iter().filter(|&&it| !matches!(function.blocks[it].end, End::Indirect { .. })) {
        for (edge, probability) in
            function.blocks[from].end.edges().iter().zip(cfg.probabilities(function, from))
        {
            if cfg.rank[edge.target] > cfg.rank[from] {
                // Where a branch may skip a block, a tie goes to that block. Then at most one branch is taken.
                let bias = if cfg.predecessors[edge.target].len() == 1 { 1.01 } else { 1.0 };
                edges.push((cfg.frequency[from] * probability * bias, from, edge.target));
            }
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut next, mut is_head) = (vec![None; function.blocks.len()], vec![true; function.blocks.len()]);
    for (_, from, to) in edges {
        if next[from].is_none() && is_head[to] {
            (next[from], is_head[to]) = (Some(to), false);
        }
    }
    let mut heads: Vec<_> = cfg.order.iter().copied().filter(|&block| is_head[block]).collect();
    heads.sort_by_key(|&head| cfg.frequency[head] < super::words::COLD);
    heads.into_iter().flat_map(|head| std::iter::successors(Some(head), |&block| next[block])).collect()
}
