//! Dead code elimination, of instructions and block parameters.

use crate::cpu::jit::ir::{Function, Op, Terminator, Value};

/// For each value, whether anything needs it.
pub(super) fn needed(func: &Function) -> Vec<bool> {
    let predecessors = func.predecessors();
    let defining_blocks = func.defining_blocks();
    let mut worklist: Vec<Value> = Vec::with_capacity(func.insts.len());
    for (id, block) in func.blocks.iter().enumerate() {
        worklist.extend(
            block
                .insts
                .iter()
                .filter(|&&value| func[value].op.has_effect() && func[value].op != Op::Count(0)),
        );
        if block.is_entry {
            worklist.extend(&block.params);
        }
        if !matches!(block.end, Terminator::Jump(_)) {
            worklist.extend(func.end_uses(id));
        }
    }
    let mut needed = vec![false; func.insts.len()];
    while let Some(value) = worklist.pop() {
        if std::mem::replace(&mut needed[value.index()], true) {
            continue;
        }
        // `for_each` runs the chained iterators one after the other, which is faster than `extend`.
        func.uses(value).filter(|used| !needed[used.index()]).for_each(|used| worklist.push(used));
        let id = defining_blocks[value.index()];
        if matches!(func[value].op, Op::Param(_))
            && !func.blocks[id].is_entry
            && let Some(position) = func.blocks[id].params.iter().position(|&param| param == value)
        {
            worklist.extend(predecessors[id].iter().map(|&from| func.blocks[from].end_args[position]));
        }
    }
    needed
}

pub(super) fn run(func: &mut Function) {
    let needed = needed(func);
    for id in 0..func.blocks.len() {
        if let Terminator::Jump(to) = func.blocks[id].end {
            let mut args = std::mem::take(&mut func.blocks[id].end_args);
            let mut params = func.blocks[to].params.iter();
            args.retain(|_| params.next().is_some_and(|param| needed[param.index()]));
            func.blocks[id].end_args = args;
        }
    }
    for block in &mut func.blocks {
        block.params.retain(|value| needed[value.index()]);
        block.insts.retain(|value| needed[value.index()]);
    }
}
