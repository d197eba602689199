//! Replaces a branch around a little arithmetic by `selb`, since a wrong guess costs 18 cycles.
//!
//! No load is made speculatively, because it might race with a DMA.

use spe_isa::{Class, Op};

use super::control_flow;
use crate::machine::{BlockId, Builder, Cfg, Edge, End, Function, Inst};

/// The most cycles of issue that both arms and their selections may take.
const MAX_COST: usize = 16;

/// A branch that is at least this lopsided is guessed well enough.
const PREDICTABLE: f32 = 0.95;

pub(super) fn convert(function: &mut Function) {
    loop {
        let cfg = Cfg::new(function);
        let converted =
            cfg.order.iter().rev().filter(|&&block| convert_branch(function, &cfg, block).is_some()).count();
        if converted == 0 {
            return;
        }
        control_flow::simplify(function);
    }
}

/// The code that an edge leads to before it joins other paths, and the edge by which it joins them.
fn arm(function: &Function, cfg: &Cfg, edge: &Edge) -> (Vec<Inst>, Edge) {
    let block = &function.blocks[edge.target];
    match &block.end {
        End::Jump(onward)
            if cfg.predecessors[edge.target].len() == 1
                && block.parameters.is_empty()
                && block.code.iter().all(|inst| inst.is_movable() || inst.is_note()) =>
        {
            (block.code.clone(), onward.clone())
        }
        _ => (Vec::new(), edge.clone()),
    }
}

fn convert_branch(function: &mut Function, cfg: &Cfg, block: BlockId) -> Option<()> {
    let End::Branch { condition, ref edges, probability } = function.blocks[block].end else { return None };
    let [(first_code, first), (second_code, second)] = edges.each_ref().map(|edge| arm(function, cfg, edge));
    let pairs: Vec<_> = first.arguments.into_iter().zip(second.arguments).collect();
    let code = first_code.into_iter().chain(second_code);
    let cost = |inst: Inst| match inst.kind.op().map(|op| op.spec().class) {
        Some(Class::Double) => 7,
        _ => usize::from(!inst.is_note()),
    };
    let cost = code.clone().map(cost).sum::<usize>() + pairs.iter().filter(|(a, b)| a != b).count();
    if first.target != second.target
        || cost > MAX_COST
        || probability.is_some_and(|it| it.max(1.0 - it) > PREDICTABLE)
    {
        return None;
    }
    let build = Builder::new(function);
    build.location.set(build.function().blocks[block].end_location);
    for mut inst in code {
        if inst.is_note() {
            inst.arguments.clear();
        }
        build.push(inst);
    }
    let mask = build.broadcast(condition);
    let arguments =
        pairs.into_iter().map(|(a, b)| if a == b { a } else { build.op(Op::Selb, &[b, a, mask]) }).collect();
    let code = build.take();
    function.blocks[block].code.extend(code);
    function.blocks[block].end = End::Jump(Edge { target: first.target, arguments });
    Some(())
}
