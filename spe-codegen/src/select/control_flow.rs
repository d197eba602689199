//! Tidies blocks and edges, and removes what nothing uses.

use std::mem;

use crate::machine::{Block, BlockId, Cfg, Edge, End, Function, Value};

/// Empties unreachable blocks, replaces parameters that have only one value, and joins blocks that always run in turn.
pub(crate) fn simplify(function: &mut Function) {
    let cfg = Cfg::new(function);
    for (block, _) in function.blocks.iter_mut().zip(&cfg.rank).filter(|&(_, &rank)| rank == usize::MAX) {
        *block = Block::default();
    }
    let mut replacements: Vec<_> = (0..function.value_count() as u32).map(Value).collect();
    for &id in &cfg.order {
        let incoming = incoming_edges(function, &cfg, id);
        for (index, &parameter) in function.blocks[id].parameters.iter().enumerate() {
            let mut others = incoming
                .iter()
                .map(|edge| replacements[edge.arguments[index].index()])
                .filter(|&it| it != parameter);
            if let Some(first) = others.next().filter(|&first| others.all(|other| other == first)) {
                replacements[parameter.index()] = first;
            }
        }
    }
    function.rename(|mut value| {
        while replacements[value.index()] != value {
            value = replacements[value.index()];
        }
        value
    });
    for &id in &cfg.order {
        while let End::Jump(Edge { target, .. }) = function.blocks[id].end
            && cfg.predecessors[target].len() == 1
        {
            let (next, block) = (mem::take(&mut function.blocks[target]), &mut function.blocks[id]);
            block.code.extend(next.code);
            (block.end, block.end_location) = (next.end, next.end_location);
        }
    }
}

fn incoming_edges<'a>(function: &'a Function, cfg: &Cfg, block: BlockId) -> Vec<&'a Edge> {
    let edges = cfg.predecessors[block].iter().flat_map(|&from| function.blocks[from].end.edges());
    edges.filter(|edge| edge.target == block).collect()
}

/// Removes the instructions and block parameters on which no effect depends.
pub(crate) fn remove_dead_code(function: &mut Function) {
    let mut inputs: Vec<Vec<Value>> = vec![Vec::new(); function.value_count()];
    let mut pending: Vec<Value> = Vec::new();
    for block in &function.blocks {
        for inst in &block.code {
            match inst.result.filter(|_| !inst.is_required()) {
                Some(result) => inputs[result.index()].extend(inst.uses()),
                None => pending.extend(inst.uses()),
            }
        }
        pending.extend(block.end.operands());
        for edge in block.end.edges() {
            let pairs = function.blocks[edge.target].parameters.iter().zip(&edge.arguments);
            pairs.for_each(|(parameter, &argument)| inputs[parameter.index()].push(argument));
        }
    }
    let mut is_live: Vec<_> =
        (0..function.value_count() as u32).map(|it| function.constant(Value(it)).is_some()).collect();
    while let Some(value) = pending.pop() {
        is_live[value.index()] = true;
        pending.append(&mut inputs[value.index()]);
    }

    let parameters: Vec<_> = function.blocks.iter().map(|block| block.parameters.clone()).collect();
    for block in &mut function.blocks {
        block.parameters.retain(|parameter| is_live[parameter.index()]);
        block
            .code
            .retain(|inst| inst.is_required() || inst.result.is_none_or(|result| is_live[result.index()]));
        block
            .code
            .iter_mut()
            .filter(|inst| inst.is_note())
            .for_each(|note| note.arguments.retain(|it| is_live[it.index()]));
        for edge in block.end.edges_mut() {
            let mut parameters = parameters[edge.target].iter();
            edge.arguments.retain(|_| parameters.next().is_some_and(|parameter| is_live[parameter.index()]));
        }
    }
}

/// Puts an empty block on an edge.
pub(super) fn split(function: &mut Function, from: BlockId, index: usize) -> BlockId {
    let middle = function.blocks.len();
    let block = &mut function.blocks[from];
    let edge = mem::replace(&mut block.end.edges_mut()[index], Edge::to(middle));
    let end_location = block.end_location;
    function.new_block(Block { end: End::Jump(edge), end_location, ..Block::default() })
}

/// An edge's arguments are copied before its branch, since that is cheaper than another branch. This gives an edge a
/// block of its own for them where they would seldom be needed, or where both edges have the same target.
pub(crate) fn split_edges(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &id in &cfg.order {
        let End::Branch { edges, .. } = function.blocks[id].end.clone() else { continue };
        for (index, probability) in cfg.probabilities(function, id).into_iter().enumerate() {
            let is_rare = probability < 0.15 || cfg.leaves_loop(id, edges[index].target);
            if !edges[index].arguments.is_empty() && (is_rare || edges[0].target == edges[1].target) {
                split(function, id, index);
            }
        }
    }
}
