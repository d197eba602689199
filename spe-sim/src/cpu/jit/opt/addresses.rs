//! Wraps an address once for a group of neighbouring accesses.
//!
//! Every local-store address wraps, which costs two host instructions for each access. Accesses to one
//! quadword share that work. So do accesses at several offsets from one base, behind a guard at the start of
//! the block that none of them wraps. One more test there replaces the group's guards against storing into
//! code, and another the tests of its marks.

use rustc_hash::{FxHashMap, FxHashSet};
use spe_isa::LS_SIZE;

use crate::cpu::jit::ir::{Condition, ExitId, Function, Inst, Op, Scalar, SideExit, Value};
use crate::cpu::jit::speculation::Speculation;

/// The fewest accesses for which a guard is profitable.
pub(crate) const MIN_GROUP_SIZE: usize = 3;

/// The accesses at multiples of 16 from the sum of one or two words.
struct Group {
    base: [Value; 2],
    /// Each with its offset, in program order.
    accesses: Vec<(Value, i32)>,
}

pub(super) fn run(func: &mut Function) {
    let mut has_aliases = false;
    for id in 0..func.blocks.len() {
        let insts = std::mem::take(&mut func.blocks[id].insts);
        let checkpoint = insts.iter().position(|&value| {
            matches!(func.checkpoint_speculation(value), Some(Speculation::NoWrap { .. }))
        });
        let exit = checkpoint.and_then(|n| func[insts[n]].op.exit());
        let (mut result, rest) =
            checkpoint.map_or((Vec::new(), &insts[..]), |n| (insts[..n].to_vec(), &insts[n + 1..]));
        let groups = groups(func, rest);
        let mut pending: FxHashSet<Value> =
            if groups.is_empty() { FxHashSet::default() } else { rest.iter().copied().collect() };
        let mut hoisted = FxHashSet::default();
        // A channel instruction may write registers back and change marks, so neither can be read before it.
        let mut after_channel =
            rest.iter().map(|&value| func[value].op).skip_while(|op| !matches!(op, Op::Channel(..)));
        let exit = exit.filter(|_| !after_channel.any(|op| matches!(op, Op::GetWord(_) | Op::Marks { .. })));
        let mut marks = Vec::new();
        let mut insert_before: FxHashMap<Value, Value> = FxHashMap::default();
        for Group { base, mut accesses } in groups {
            accesses.sort_by_key(|&(_, offset)| offset);
            let is_guard = |&&(value, _): &&(Value, i32)| matches!(func[value].op, Op::GuardStore { .. });
            let guards: Vec<Value> = accesses.iter().filter(is_guard).map(|&(guard, _)| guard).collect();
            let span = accesses[accesses.len() - 1].1.abs_diff(accesses[0].1);
            let is_real = |&&(value, _): &&(Value, i32)| {
                func[value].op.reads_memory() || func[value].op.writes_memory()
            };
            if let Some(exit) = exit.filter(|_| {
                accesses.iter().filter(is_real).count() >= MIN_GROUP_SIZE && (1..LS_SIZE).contains(&span)
            }) && let Some(needed) = to_hoist(func, &base, &pending, 3)
            {
                result.extend(
                    needed.into_iter().filter(|value| pending.remove(value) && hoisted.insert(*value)),
                );
                let (address, last) = (rebase(func, base, &accesses), func.word(LS_SIZE - 16 - span));
                result.push(address);
                if let Some(Op::GuardStore { offset, .. }) = guards.first().map(|&lowest| func[lowest].op) {
                    result.push(func.make(Inst::new(Op::GuardStore { offset, exit }, &[address])));
                }
                hoisted.extend(guards);
                let values = accesses.iter().map(|&(value, _)| value);
                marks.extend(values.filter(|&value| matches!(func[value].op, Op::Marks { .. })));
                result.push(func.make(Inst::new(Op::ExitIf(Condition::GtUnsigned, exit), &[address, last])));
            } else {
                // A lone guard belongs to the store of an element, and uses that store's address.
                let is_worth_sharing = |same: &&[(Value, i32)]| {
                    same.len() > 1 || base[1] != Value::NONE && !guards.contains(&same[0].0)
                };
                for same in accesses.chunk_by(|a, b| a.1 == b.1).filter(is_worth_sharing) {
                    insert_before.insert(same[0].0, rebase(func, base, same));
                }
            }
        }
        if let Some(exit) = exit.filter(|_| !marks.is_empty()) {
            hoist_marks(func, &marks, exit, &mut result);
            let zero = func.word(0);
            hoisted.extend(rest.iter().filter(|&&guard| {
                matches!(func[guard].op, Op::ExitIfMarked(_)) && func.resolve(func[guard].args[0]) == zero
            }));
            has_aliases = true;
        }
        for value in rest.iter().filter(|value| !hoisted.contains(value)) {
            result.extend(insert_before.get(value).into_iter().chain([value]));
        }
        func.blocks[id].insts = result;
    }
    if has_aliases {
        func.resolve_aliases();
    }
}

/// Appends to `start` one guard for all these [`Op::Marks`], which leaves by the state of `exit`. Takes each out
/// of the chain that it was in.
fn hoist_marks(func: &mut Function, marks: &[Value], exit: ExitId, start: &mut Vec<Value>) {
    let mut all = func.word(0);
    for &value in marks {
        let Inst { op, args: [address, earlier, _] } = func[value];
        func.alias(value, earlier);
        all = func.make(Inst::new(op, &[address, all]));
        start.push(all);
    }
    func.exits.push(SideExit { speculation: None, ..func.exits[exit as usize].clone() });
    start.push(func.make(Inst::new(Op::ExitIfMarked(func.exits.len() as ExitId - 1), &[all])));
}

fn groups(func: &Function, insts: &[Value]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let mut numbers: FxHashMap<([Value; 2], u32), usize> = FxHashMap::default();
    for &value in insts {
        let Inst { op, args: [address, ..] } = func[value];
        if let Op::Load { offset }
        | Op::Store { offset }
        | Op::LoadField { offset, .. }
        | Op::GuardStore { offset, .. }
        | Op::Marks { offset, .. }
        | Op::RecordStore { offset, .. } = op
            && !func[address].op.is_constant()
        {
            let (base, constant) = as_sum(func, address);
            let offset = offset.wrapping_add(constant);
            let number = *numbers.entry((base, offset & 15)).or_insert_with(|| {
                groups.push(Group { base, accesses: Vec::new() });
                groups.len() - 1
            });
            groups[number].accesses.push((value, offset as i32));
        }
    }
    groups
}

/// `word` as the sum of one or two words and a constant.
fn as_sum(func: &Function, word: Value) -> ([Value; 2], u32) {
    let (word, constant) = func.split_constant(word);
    let Some([a, b, _]) = func.match_op(word, Op::Scalar(Scalar::Add)) else {
        return ([word, Value::NONE], constant);
    };
    let [(a, more), (b, yet_more)] = [a, b].map(|term| func.split_constant(term));
    ([a.min(b), a.max(b)], constant.wrapping_add(more).wrapping_add(yet_more))
}

/// The `pending` instructions that must be hoisted to compute `values`, operands first. `None` if one of them
/// cannot be.
fn to_hoist(func: &Function, values: &[Value], pending: &FxHashSet<Value>, depth: u32) -> Option<Vec<Value>> {
    let mut needed = Vec::new();
    for &value in values.iter().filter(|value| pending.contains(value)) {
        if depth == 0 || !matches!(func[value].op, Op::Scalar(_) | Op::GetWord(_) | Op::Preferred) {
            return None;
        }
        needed.extend(to_hoist(func, &func[value].args, pending, depth - 1)?.into_iter().chain([value]));
    }
    Some(needed)
}

/// Makes the accesses relative to the wrapped address of the first, and returns that address.
fn rebase(func: &mut Function, base: [Value; 2], accesses: &[(Value, i32)]) -> Value {
    let lowest = accesses[0].1;
    let address = func.make(Inst::new(Op::WrapAddress { offset: lowest as u32 }, &base));
    for &(access, at) in accesses {
        func[access].args[0] = address;
        if let Some(offset) = func[access].op.offset_mut() {
            *offset = at.abs_diff(lowest);
        }
    }
    address
}
