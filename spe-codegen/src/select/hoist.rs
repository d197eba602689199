//! Moves what a loop computes again on every pass to before the loop (loop-invariant code motion).

use rustc_hash::FxHashSet;

use crate::machine::{Block, Cfg, Edge, End, Function};

/// The most values that leave one loop. Each then holds a register throughout it.
const MAX_HOISTED: usize = 32;

pub(super) fn hoist(function: &mut Function) {
    add_preheaders(function);
    let cfg = Cfg::new(function);
    for (index, the_loop) in cfg.loops.iter().enumerate().rev() {
        // Across a call, a value costs more to keep than most cost to compute.
        let Some(preheader) = cfg.preheader(function, index).filter(|_| !cfg.calls_often(function, the_loop))
        else {
            continue;
        };
        let blocks = the_loop.blocks.iter().map(|&id| &function.blocks[id]);
        let mut varying: FxHashSet<_> = blocks
            .flat_map(|block| {
                block.code.iter().filter_map(|inst| inst.result).chain(block.parameters.clone())
            })
            .collect();
        let mut hoisted = Vec::new();
        for &id in the_loop.blocks.iter().filter(|&&id| cfg.frequency[id] > cfg.frequency[preheader]) {
            let room = MAX_HOISTED - hoisted.len();
            let invariant = function.blocks[id].code.extract_if(.., |inst| {
                inst.is_movable()
                    && !inst.arguments.iter().any(|argument| varying.contains(argument))
                    && inst.result.is_some_and(|result| varying.remove(&result))
            });
            hoisted.extend(invariant.take(room));
        }
        function.blocks[preheader].code.append(&mut hoisted);
    }
}

/// Gives each loop a block through which alone it is entered.
pub(super) fn add_preheaders(function: &mut Function) {
    let cfg = Cfg::new(function);
    for (index, the_loop) in cfg.loops.iter().enumerate() {
        let header = the_loop.header;
        let entries: Vec<_> =
            cfg.predecessors[header].iter().copied().filter(|&it| !cfg.contains(index, it)).collect();
        if cfg.preheader(function, index).is_some() {
            continue;
        }
        let parameters: Vec<_> =
            (0..function.blocks[header].parameters.len()).map(|_| function.new_value()).collect();
        let end = End::Jump(Edge { target: header, arguments: parameters.clone() });
        let preheader = function.new_block(Block { parameters, end, ..Block::default() });
        for from in entries {
            let edges = function.blocks[from].end.edges_mut();
            edges.iter_mut().filter(|edge| edge.target == header).for_each(|edge| edge.target = preheader);
        }
    }
}
