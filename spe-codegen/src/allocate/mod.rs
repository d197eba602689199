//! Gives each value one of the SPU's registers, or a place in the frame.
//!
//! Block parameters and tied operands first become copies. Values that are copies of one another then share a register
//! wherever their live ranges allow. A value keeps its register for its whole life, since 128 are seldom too few.

mod assign;
mod frame;
mod ranges;
mod rewrite;

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::frame::{Frame, MARGIN, StackCheck, saved_register};
use crate::machine::{Cfg, Function, Inst, Kind, Value};
use crate::select::split_edges;

pub(crate) fn allocate(function: &mut Function, check: StackCheck) -> Frame {
    split_edges(function);
    describe_arguments(function);
    let cfg = Cfg::new(function);
    let parameters = insert_copies(function, &cfg);
    let liveness = ranges::Liveness::new(function, &cfg, &parameters);
    let assignment = assign::assign(function, &cfg, &liveness);
    rewrite::rewrite(function, &cfg, &liveness, &assignment);
    frame::build(function, &cfg, check)
}

/// Says from a function's first instruction that its arguments are in the registers that passed them.
fn describe_arguments(function: &mut Function) {
    let (mut origins, mut described, mut notes) = (FxHashMap::default(), FxHashSet::default(), Vec::new());
    for inst in function.blocks[0].code.iter().take_while(|inst| !inst.is_call()) {
        let source = inst.arguments.first();
        let origin =
            source.and_then(|it| if it.is_physical() { Some(*it) } else { origins.get(it).copied() });
        match inst.kind {
            Kind::Copy(_) => origins.extend(inst.result.filter(|it| !it.is_physical()).zip(origin)),
            Kind::Describe(note) if described.insert(function.notes[note].description) => {
                notes.extend(origin.map(|register| Inst::new(inst.kind, None, &[register], None)));
            }
            _ => {}
        }
    }
    function.blocks[0].code.splice(..0, notes);
}

/// Gives each block parameter a variable, which is set just before each edge and read at the block's start. So no
/// copy needs an edge of its own or an order among the others. Lists each variable with its parameter.
fn insert_copies(function: &mut Function, cfg: &Cfg) -> Vec<(Value, Value)> {
    let mut pairs = Vec::new();
    for &id in &cfg.order {
        let mut code = Vec::new();
        for index in 0..function.blocks[id].parameters.len() {
            let variable = function.new_value();
            let parameter = mem::replace(&mut function.blocks[id].parameters[index], variable);
            code.push(Inst::copy(parameter, variable, None));
            pairs.push((variable, parameter));
        }
        for mut inst in mem::take(&mut function.blocks[id].code) {
            if let Some(result) = inst.result.filter(|_| inst.is_tied()) {
                // The other operands are still needed after this copy, which keeps them out of its register.
                code.push(Inst::copy(result, mem::replace(&mut inst.arguments[0], result), inst.location));
            }
            code.push(inst);
        }
        function.blocks[id].code = code;
    }
    for &id in &cfg.order {
        let mut end = mem::take(&mut function.blocks[id].end);
        for edge in end.edges_mut() {
            let variables = function.blocks[edge.target].parameters.clone();
            let block = &mut function.blocks[id];
            let copies = variables.into_iter().zip(mem::take(&mut edge.arguments));
            block.code.extend(
                copies.map(|(variable, argument)| Inst::copy(variable, argument, block.end_location)),
            );
        }
        function.blocks[id].end = end;
    }
    function.blocks.iter_mut().for_each(|block| block.parameters.clear());
    pairs
}
