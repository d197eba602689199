//! Holds back the stores of one group of accesses, behind a guard that no other load overlaps them.
//!
//! A store ends a stretch of float arithmetic that could have had one check, and pins the loads around
//! it. Held back, it does neither; and what the compiler spilled to the stack is simply a value again.

use std::collections::BTreeMap;

use crate::cpu::jit::config::{Guess, Refuted};
use crate::cpu::jit::ir::builder::Builder;
use crate::cpu::jit::ir::permute::{ZERO, byte_map};
use crate::cpu::jit::ir::{BlockId, Condition, ExitId, Function, Inst, Op, Scalar, SideExit, Value};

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
    func.blocks[id].insts = result;
    let mut ir = Builder::new(std::mem::take(func), true);
    ir.switch_to(id);
    reorder(&mut ir, &rest, held.address);
    *func = ir.func;
    Some(())
}

/// Whether a store at `address` is followed by a load from the same place.
fn reloads(func: &Function, insts: &[Value], address: Value) -> bool {
    let mut stored = Vec::new();
    insts.iter().map(|&value| func[value]).filter(|inst| inst.args[0] == address).any(|inst| {
        if let Op::Store { offset } = inst.op {
            stored.push(offset);
        }
        matches!(inst.op, Op::Load { offset } if stored.contains(&offset))
    })
}

/// Appends `insts`, with the stores at `address` as late as other effects allow.
fn reorder(ir: &mut Builder, insts: &[Value], address: Value) {
    let most = if reloads(&ir.func, insts, address) { usize::MAX } else { MOST_HELD };
    let mut waiting: BTreeMap<u32, Value> = BTreeMap::new();
    // The guess of the last checkpoint, while nothing has happened that it could not undo.
    let mut open: Option<Guess> = None;
    for (n, &value) in insts.iter().enumerate() {
        let Inst { op, args: [a, b, _] } = ir.func[value];
        let stored = |offset| {
            waiting
                .get(&offset)
                .filter(|_| a == address)
                .map(|&store| ir.func.resolve(ir.func[store].args[1]))
        };
        let replacement = match op {
            Op::Store { offset } if a == address => {
                waiting.insert(offset, value);
                continue;
            }
            Op::Load { offset } => stored(offset),
            Op::LoadField { offset, at, bytes } => stored(offset).map(|raw| {
                let map =
                    byte_map(
                        |byte| if (12..12 + bytes).contains(&byte) { at + bytes + 11 - byte } else { ZERO },
                    );
                let field = ir.permute(raw, raw, map);
                ir.preferred(field)
            }),
            Op::Permute if [a, b].iter().any(|&source| ir.func[source].op == Op::Alias) => ir
                .func
                .as_permute(value)
                .map(|(_, map)| ir.permute(ir.func.resolve(a), ir.func.resolve(b), map)),
            _ if op.has_effect() => {
                // The checkpoint that ends a preheader has no arithmetic after it, and must stay.
                let mut stretch =
                    insts[n + 1..].iter().map(|&next| ir.func[next].op).take_while(|op| !op.has_effect());
                let guess = ir.func.checkpoint_guess(value);
                if guess.is_some()
                    && guess == open
                    && waiting.len() < most
                    && stretch.any(|op| matches!(op, Op::Single { .. }))
                {
                    continue;
                }
                ir.func.blocks[ir.block].insts.extend(std::mem::take(&mut waiting).into_values());
                open = guess;
                None
            }
            _ => None,
        };
        match replacement {
            Some(other) => ir.func.alias(value, other),
            None => ir.func.blocks[ir.block].insts.push(value),
        }
    }
    ir.func.blocks[ir.block].insts.extend(waiting.into_values());
}
