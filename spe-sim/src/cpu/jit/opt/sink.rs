//! Moves computations down into the branches that need them.
//!
//! Most are loop temporaries that are live only because the register file must be exact when the loop exits.

use super::memory_versions::MemoryVersions;
use crate::cpu::jit::config::Config;
use crate::cpu::jit::ir::{BlockId, Blocks, Dominators, Function, Op, Terminator, Value};

/// A value that several exits of its loop need is copied into at most this many blocks.
const MAX_COPIES: usize = 4;

pub(super) fn run(func: &mut Function, config: Config) {
    let predecessors = func.predecessors();
    let dominators = Dominators::new(&predecessors);
    let versions = MemoryVersions::new(func, &predecessors);
    let mut users: Vec<Blocks> = vec![Blocks::new(); func.insts.len()];
    let add_user = |users: &mut Blocks, block| {
        if !users.contains(&block) {
            users.push(block);
        }
    };
    // The instructions sunk into each block, in reverse order.
    let mut sunk_into: Vec<Vec<Value>> = vec![Vec::new(); func.blocks.len()];

    for id in (0..func.blocks.len()).rev() {
        func.end_uses(id)
            .filter(|&used| !func[used].op.is_constant())
            .for_each(|used| add_user(&mut users[used.index()], id));
        let mut staying = Vec::with_capacity(func.blocks[id].insts.len());
        for value in std::mem::take(&mut func.blocks[id].insts).into_iter().rev() {
            let op = func[value].op;
            let is_pinned = op.has_effect()
                || matches!(op, Op::Get(_) | Op::GetWord(_))
                || (op.reads_memory() && config.shared_memory);
            let users_now = std::mem::take(&mut users[value.index()]);
            // The nearest branch target, or block after the loop, that dominates `block`, is in no further
            // loop, and is not past a store.
            let branch_above = |block: BlockId| {
                dominators.above(block).take_while(|&above| above > id).find(|&above| {
                    (matches!(predecessors[above][..], [from] if func.blocks[from].successors().count() == 2)
                        || func.blocks[above].header != func.blocks[id].header)
                        && func.blocks[above]
                            .header
                            .is_none_or(|header| func.loops_around(id).any(|own| own == header))
                        && (!op.reads_memory() || versions.at_start[above] == versions.of[value.index()])
                })
            };
            let mut targets = Blocks::new();
            if !is_pinned && !users_now.contains(&id) {
                let common = users_now.iter().copied().reduce(|a, b| dominators.common(a, b));
                targets.extend(common.and_then(branch_above));
                let own = func.blocks[id].header;
                if targets.is_empty() && own.is_some() && users_now.len() <= MAX_COPIES {
                    let outside =
                        |&user: &BlockId| branch_above(user).filter(|&to| func.blocks[to].header != own);
                    targets = users_now.iter().map(outside).collect::<Option<_>>().unwrap_or_default();
                }
            }
            for used in func.uses(value).filter(|&used| !func[used].op.is_constant()) {
                let destinations = if targets.is_empty() { &[id][..] } else { &targets };
                for &to in destinations {
                    add_user(&mut users[used.index()], to);
                }
            }
            match targets[..] {
                [] => staying.push(value),
                [only] => sunk_into[only].push(value),
                _ => {
                    for (&user, &to) in users_now.iter().zip(&targets) {
                        let copy = func.make(func[value]);
                        replace_in(func, user, &sunk_into[user], value, copy);
                        sunk_into[to].push(copy);
                    }
                }
            }
        }
        staying.reverse();
        func.blocks[id].insts = staying;
    }
    for (block, sunk) in func.blocks.iter_mut().zip(sunk_into) {
        block.insts.splice(0..0, sunk.into_iter().rev());
    }
}

/// Replaces `old` by `new` in block `id` and in the instructions `sunk` into it.
fn replace_in(func: &mut Function, id: BlockId, sunk: &[Value], old: Value, new: Value) {
    let swap = |value: &mut Value| {
        if *value == old {
            *value = new;
        }
    };
    let Function { insts, blocks, exits, .. } = func;
    let block = &mut blocks[id];
    let mut own_exits = vec![if let Terminator::SideExit(exit) = block.end { Some(exit) } else { None }];
    for value in block.insts.iter().chain(sunk) {
        insts[value.index()].args.iter_mut().for_each(swap);
        own_exits.push(insts[value.index()].op.exit());
    }
    block.end_args.iter_mut().for_each(swap);
    own_exits
        .into_iter()
        .flatten()
        .for_each(|exit| exits[exit as usize].regs.iter_mut().for_each(|(_, value)| swap(value)));
}
