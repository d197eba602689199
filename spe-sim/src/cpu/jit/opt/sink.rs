//! Moves computations down into the branches that need them.
//!
//! Most are temporaries that matter only because the register file must be right when a loop ends.

use crate::cpu::jit::config::Config;
use crate::cpu::jit::ir::{BlockId, Blocks, Dominators, End, Function, Op, Value};

/// A value that several exits of its loop need is copied into at most this many blocks.
const MAX_COPIES: usize = 3;

pub(super) fn run(func: &mut Function, config: Config) {
    let predecessors = func.predecessors();
    let dominators = Dominators::new(&predecessors);
    let versions = super::MemoryVersions::new(func, &predecessors);
    let mut users: Vec<Blocks> = vec![Blocks::new(); func.insts.len()];
    let note = |users: &mut Blocks, block| users.extend(Some(block).filter(|block| !users.contains(block)));
    // What each block receives, last first.
    let mut arrivals: Vec<Vec<Value>> = vec![Vec::new(); func.blocks.len()];

    for id in (0..func.blocks.len()).rev() {
        func.end_uses(id)
            .filter(|&used| !func[used].op.is_constant())
            .for_each(|used| note(&mut users[used.index()], id));
        let mut staying = Vec::with_capacity(func.blocks[id].insts.len());
        for value in std::mem::take(&mut func.blocks[id].insts).into_iter().rev() {
            let op = func[value].op;
            let is_pinned = op.has_effect()
                || matches!(op, Op::Get(_) | Op::GetWord(_))
                || (op.reads_memory() && config.shared_memory);
            let users_now = std::mem::take(&mut users[value.index()]);
            // The last branch on the way down to `block` that does not lead into a loop or past a store.
            let branch_above = |block: BlockId| {
                dominators.above(block).take_while(|&above| above > id).find(|&above| {
                    matches!(predecessors[above][..], [from] if func.blocks[from].successors().count() == 2)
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
                targets
                    .iter()
                    .chain(targets.is_empty().then_some(&id))
                    .for_each(|&to| note(&mut users[used.index()], to));
            }
            match targets[..] {
                [] => staying.push(value),
                [only] => arrivals[only].push(value),
                _ => {
                    for (&user, &to) in users_now.iter().zip(&targets) {
                        let copy = func.make(func[value]);
                        replace_in(func, user, &arrivals[user], value, copy);
                        arrivals[to].push(copy);
                    }
                }
            }
        }
        staying.reverse();
        func.blocks[id].insts = staying;
    }
    for (block, arrived) in func.blocks.iter_mut().zip(arrivals) {
        block.insts.splice(0..0, arrived.into_iter().rev());
    }
}

/// Makes block `id`, and what has arrived in it, use `new` for `old`.
fn replace_in(func: &mut Function, id: BlockId, arrived: &[Value], old: Value, new: Value) {
    let swap = |value: &mut Value| *value = if *value == old { new } else { *value };
    let Function { insts, blocks, exits, .. } = func;
    let block = &mut blocks[id];
    let mut own_exits = vec![if let End::Leave(exit) = block.end { Some(exit) } else { None }];
    for value in block.insts.iter().chain(arrived) {
        insts[value.index()].args.iter_mut().for_each(swap);
        own_exits.push(insts[value.index()].op.exit());
    }
    block.end_args.iter_mut().for_each(swap);
    own_exits
        .into_iter()
        .flatten()
        .for_each(|exit| exits[exit as usize].regs.iter_mut().for_each(|(_, value)| swap(value)));
}
