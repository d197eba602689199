//! Holds back the stores of one group of accesses, behind a guard that no other load overlaps them.
//!
//! A store ends a stretch of float arithmetic that could have had one check, and pins the loads around
//! it. Held back, it does neither; and what the compiler spilled to the stack is simply a value again.

use std::collections::BTreeMap;

use crate::jit::config::{Guess, Refuted};
use crate::jit::ir::permute::{ZERO, byte_map, from_host_bytes};
use crate::jit::ir::{BlockId, Condition, ExitId, Function, Inst, Op, Scalar, SideExit, Value};

/// Each store that is held keeps a register busy, which more than this are worth only if they are reloaded.
const MOST_HELD: usize = 8;

/// A group that `addresses` has guarded: its wrapped address, and its last offset.
#[derive(Clone, Copy, PartialEq)]
struct Group {
    address: Value,
    span: u32,
}

pub(super) fn run(func: &mut Function, refuted: &Refuted) {
    let held = (0..func.blocks.len()).filter_map(|id| hold_stores(func, id, refuted)).count();
    if held > 0 {
        func.resolve_aliases();
        // Arithmetic on a reloaded result has no need of its tidied form.
        for n in 0..func.insts.len() {
            if matches!(func.insts[n].op, Op::Single { .. }) {
                func.insts[n].args =
                    func.insts[n].args.map(|arg| func.before(Op::PositiveZero, func.resolve(arg)));
            }
        }
    }
}

fn hold_stores(func: &mut Function, id: BlockId, refuted: &Refuted) -> Option<()> {
    let insts = &func.blocks[id].insts;
    let guard_of = |value: Value| match func[value] {
        Inst { op: Op::LeaveIf(_, exit), args: [address, last, _] }
            if matches!(func[address].op, Op::Wrapped { .. }) =>
        {
            Some((Group { address, span: spe_isa::LS_SIZE - 16 - func.as_word(last)? }, exit))
        }
        _ => None,
    };
    let start = insts.iter().rposition(|&value| guard_of(value).is_some())? + 1;
    let groups: Vec<(Group, ExitId)> = insts[..start].iter().filter_map(|&value| guard_of(value)).collect();
    let (exit, rest) = (&func.exits[groups[0].1 as usize], insts[start..].to_vec());
    let Some(Guess::NoWrap { pc }) = exit.guess else { return None };
    let accesses = |group: Group, test: fn(Op) -> bool| {
        rest.iter().filter(|&&value| test(func[value].op) && func[value].args[0] == group.address).count()
    };
    let held = groups
        .iter()
        .map(|&(group, _)| group)
        .max_by_key(|&group| accesses(group, |op| matches!(op, Op::Store { .. })))?;
    let others: Vec<Group> = groups
        .iter()
        .map(|&(group, _)| group)
        .filter(|&group| group != held && accesses(group, Op::reads_memory) > 0)
        .collect();
    let known_reads: usize =
        others.iter().chain([&held]).map(|&group| accesses(group, Op::reads_memory)).sum();
    let checkpoints = rest.iter().filter(|&&value| func.checkpoint_guess(value).is_some()).count();
    let is_worthwhile =
        checkpoints > others.len().max(1) && accesses(held, |op| matches!(op, Op::Store { .. })) > 1;
    let guess = Guess::NoOverlap { pc };
    if !is_worthwhile
        || !refuted.allows(guess)
        || known_reads != rest.iter().filter(|&&value| func[value].op.reads_memory()).count()
    {
        return None;
    }

    func.exits.push(SideExit { guess: Some(guess), ..exit.clone() });
    let mut result = func.blocks[id].insts[..start].to_vec();
    for other in others {
        let [own_span, both_spans] = [held.span, held.span + other.span].map(|span| func.word(span));
        let distance = func.make(Inst::new(Op::Scalar(Scalar::Sub), &[held.address, other.address]));
        let shifted = func.make(Inst::new(Op::Scalar(Scalar::Add), &[distance, own_span]));
        let guard = Inst::new(
            Op::LeaveIf(Condition::LeUnsigned, func.exits.len() as ExitId - 1),
            &[shifted, both_spans],
        );
        result.extend([distance, shifted, func.make(guard)]);
    }
    reorder(func, &rest, held.address, &mut result);
    func.blocks[id].insts = result;
    Some(())
}

/// Appends `insts` to `result`, with the stores at `address` as late as other effects allow.
fn reorder(func: &mut Function, insts: &[Value], address: Value, result: &mut Vec<Value>) {
    let mut waiting: BTreeMap<u32, Value> = BTreeMap::new();
    let is_reloaded = |inst: Inst, stored: &mut Vec<u32>| match inst.op {
        Op::Store { offset } if inst.args[0] == address => {
            stored.push(offset);
            false
        }
        Op::Load { offset } => inst.args[0] == address && stored.contains(&offset),
        _ => false,
    };
    let mut stored = Vec::new();
    let most =
        if insts.iter().any(|&value| is_reloaded(func[value], &mut stored)) { usize::MAX } else { MOST_HELD };
    // The guess of the last checkpoint, while nothing has happened that it could not undo.
    let mut open: Option<Guess> = None;
    for (n, &value) in insts.iter().enumerate() {
        let Inst { op, args: [base, ..] } = func[value];
        match op {
            Op::Store { offset } if base == address => {
                waiting.insert(offset, value);
                continue;
            }
            Op::Load { offset } if base == address && waiting.contains_key(&offset) => {
                func.alias(value, func[waiting[&offset]].args[1])
            }
            Op::LoadField { offset, at, bytes } if base == address && waiting.contains_key(&offset) => {
                let raw = func[waiting[&offset]].args[1];
                let map = func.vector(from_host_bytes(byte_map(|byte| {
                    if (12..12 + bytes).contains(&byte) { at + bytes + 11 - byte } else { ZERO }
                })));
                result.push(func.make(Inst::new(Op::Permute, &[raw, raw, map])));
                func[value] = Inst::new(Op::Preferred, &result[result.len() - 1..]);
            }
            Op::Permute => {
                let original = func.as_reversed(value).and_then(|raw| func.as_reversed(func.resolve(raw)));
                original.into_iter().for_each(|original| func.alias(value, original));
            }
            _ if op.has_effect() => {
                // The checkpoint that ends a preheader has no arithmetic after it, and must stay.
                let mut stretch =
                    insts[n + 1..].iter().map(|&next| func[next].op).take_while(|op| !op.has_effect());
                let guess = func.checkpoint_guess(value);
                if guess.is_some()
                    && guess == open
                    && waiting.len() < most
                    && stretch.any(|op| matches!(op, Op::Single { .. }))
                {
                    continue;
                }
                result.extend(std::mem::take(&mut waiting).into_values());
                open = guess;
            }
            _ => {}
        }
        result.push(value);
    }
    result.extend(waiting.into_values());
}
