//! Wraps an address once for all the accesses near it.
//!
//! Every local-store address wraps, which costs two host instructions an access. Accesses to one
//! quadword share that work. So do those at several offsets from one base, behind a guard at the start
//! of the block that none of them wraps.

use rustc_hash::FxHashMap;
use spe_isa::LS_SIZE;

use crate::jit::config::Guess;
use crate::jit::ir::{Condition, Function, Inst, Op, Value};

/// A guard pays from this many accesses.
pub(crate) const GROUP: usize = 3;

pub(super) fn run(func: &mut Function) {
    let defining_blocks = func.defining_blocks();
    for id in 0..func.blocks.len() {
        let insts = std::mem::take(&mut func.blocks[id].insts);
        let is_own_checkpoint =
            |value: Value| matches!(func.checkpoint_guess(value), Some(Guess::NoWrap { .. }));
        let checkpoint = insts.iter().position(|&value| is_own_checkpoint(value));
        let (before, after) = insts.split_at(checkpoint.unwrap_or(0));
        let exit = checkpoint.and_then(|n| func[insts[n]].op.exit());
        let after = &after[usize::from(exit.is_some())..];

        let mut groups: Vec<(Value, Vec<(Value, i32)>)> = Vec::new();
        let mut numbers: FxHashMap<(Value, u32), usize> = FxHashMap::default();
        for &value in after {
            let Inst { op, args: [base, ..] } = func[value];
            if let Op::Load { offset } | Op::Store { offset } | Op::LoadField { offset, .. } = op
                && !func[base].op.is_constant()
            {
                let number = *numbers.entry((base, offset & 15)).or_insert(groups.len());
                groups.resize(groups.len().max(number + 1), (base, Vec::new()));
                groups[number].1.push((value, offset as i32));
            }
        }

        let mut result = before.to_vec();
        let mut hoisted = Vec::new();
        let mut shared: FxHashMap<Value, Value> = FxHashMap::default();
        let has_put = after.iter().any(|&value| matches!(func[value].op, Op::Channel(..)));
        for (base, mut accesses) in groups {
            let (lowest, highest) = accesses
                .iter()
                .fold((i32::MAX, i32::MIN), |(low, high), &(_, at)| (low.min(at), high.max(at)));
            let span = highest.abs_diff(lowest);
            let is_early = |value: Value| {
                defining_blocks[value.index()] != id || !after.contains(&value) || hoisted.contains(&value)
            };
            let cone = exit
                .filter(|_| accesses.len() >= GROUP && (1..LS_SIZE).contains(&span) && !has_put)
                .and_then(|_| cone(func, base, &is_early, 3));
            if let (Some(cone), Some(exit)) = (cone, exit) {
                for value in cone {
                    if !hoisted.contains(&value) {
                        hoisted.push(value);
                        result.push(value);
                    }
                }
                let (address, last) = (rebase(func, base, lowest, &accesses), func.word(LS_SIZE - 16 - span));
                result.extend([
                    address,
                    func.make(Inst::new(Op::LeaveIf(Condition::GtUnsigned, exit), &[address, last])),
                ]);
                continue;
            }
            accesses.sort_by_key(|&(_, offset)| offset);
            for same in accesses.chunk_by(|a, b| a.1 == b.1).filter(|same| same.len() > 1) {
                shared.insert(same[0].0, rebase(func, base, same[0].1, same));
            }
        }
        for value in after.iter().filter(|value| !hoisted.contains(value)) {
            result.extend(shared.get(value).into_iter().chain([value]));
        }
        func.blocks[id].insts = result;
    }
}

/// The instructions, operands first, that would have to move up for `value` to be ready at the checkpoint.
fn cone(func: &Function, value: Value, is_early: &impl Fn(Value) -> bool, depth: u32) -> Option<Vec<Value>> {
    if func[value].op.is_constant() || is_early(value) {
        return Some(Vec::new());
    }
    if depth == 0 || !matches!(func[value].op, Op::Scalar(_) | Op::GetWord(_) | Op::Preferred) {
        return None;
    }
    let operands: Option<Vec<_>> =
        func[value].operands().map(|operand| cone(func, operand, is_early, depth - 1)).collect();
    Some([operands?.concat(), vec![value]].concat())
}

/// Makes the accesses relative to the wrapped address of `base + lowest`, and gives that address.
fn rebase(func: &mut Function, base: Value, lowest: i32, accesses: &[(Value, i32)]) -> Value {
    let address = func.make(Inst::new(Op::Wrapped { offset: lowest as u32 }, &[base]));
    for &(access, at) in accesses {
        func[access].args[0] = address;
        func[access].op.offset_mut().into_iter().for_each(|offset| *offset = at.abs_diff(lowest));
    }
    address
}
