//! Orders instructions for the SPU's two pipes, by the latencies of the instruction table.
//!
//! This happens twice. Before registers are allocated, nothing but true dependences is in the way, and inner loops
//! are pipelined. Afterwards, the copies and the frame's code are fitted in, and branches get their hints.

mod dependences;
mod hints;
mod layout;
mod list;
mod notes;
mod pairing;
mod pipelining;
mod words;

use rustc_hash::FxHashSet;

use self::dependences::Graph;
use self::list::{Pressure, regions};
pub(crate) use self::words::{Word, arrange};
use crate::machine::{Cfg, End, Function, Inst, Value, locate_accesses};
use crate::select::{remove_dead_code, simplify};

/// How many registers an order may need, in a loop and outside one. Beyond 73 they must be saved and restored.
const REGISTERS_IN_LOOP: usize = 108;
const REGISTERS: usize = 56;

/// The order before registers are allocated.
pub(crate) fn order(function: &mut Function) {
    let pipelined = pipelining::pipeline_loops(function);
    // A pipelined loop's prologue and epilogue can then overlap with the code around them.
    simplify(function);
    remove_dead_code(function);
    let (cfg, definitions) = (Cfg::new(function), function.definitions());
    let mut use_counts = vec![0; function.value_count()];
    for block in &function.blocks {
        block
            .code
            .iter()
            .flat_map(Inst::uses)
            .copied()
            .chain(block.end.uses())
            .for_each(|it| use_counts[it.index()] += 1);
    }
    for &id in cfg.order.iter().filter(|id| !pipelined.contains(id)) {
        let mut code = std::mem::take(&mut function.blocks[id].code);
        locate_accesses(function, &definitions, &mut code);
        let block = &mut function.blocks[id];
        let own: FxHashSet<_> =
            code.iter().filter_map(|inst| inst.result).chain(block.parameters.clone()).collect();
        let is_in_loop = cfg.loop_of[id].is_some();
        let uses = |value: Value| {
            if is_in_loop && !own.contains(&value) { usize::MAX } else { use_counts[value.index()] }
        };
        let pressure =
            Pressure { limit: if is_in_loop { REGISTERS_IN_LOOP } else { REGISTERS }, uses: &uses };
        code.push(stand_in(&block.end));
        for region in regions(code) {
            let issues = list::schedule(&region.code, &Graph::new(&region.code), &|_| 0, Some(&pressure));
            block.code.extend(region.in_order(issues.iter().map(|issue| issue.index)));
        }
        let end = block.code.iter().rposition(|inst| !inst.is_note()).expect("the stand-in is there");
        block.code.remove(end);
    }
}

/// A branch that reads what the end of a block will.
fn stand_in(end: &End) -> Inst {
    let op = if let End::Indirect { .. } = end { spe_isa::Op::Bi } else { spe_isa::Op::Brnz };
    Inst::new(op, None, end.operands(), None)
}
