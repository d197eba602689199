//! Delays the stores of one group of accesses, behind a guard that no other group's loads overlap them.
//!
//! A store ends a run of float arithmetic that could have shared one check, and keeps loads from moving past
//! it. A delayed store does neither. Its value is also forwarded to later loads, which removes the guest
//! compiler's stack spills.

use std::collections::BTreeMap;

use crate::cpu::jit::ir::builder::{Builder, Simplify};
use crate::cpu::jit::ir::permute::{ZERO, byte_map};
use crate::cpu::jit::ir::{BlockId, Condition, ExitId, Function, Inst, Op, Scalar, SideExit, Value};
use crate::cpu::jit::speculation::{Blocklist, Speculation};

/// The most stores that are delayed at once, since each occupies a register. There is no limit if they are
/// forwarded to loads.
const MAX_DELAYED: usize = 8;

/// A group that `addresses` has guarded: its wrapped address, and its last offset.
#[derive(Clone, Copy, PartialEq)]
struct Group {
    address: Value,
    span: u32,
}

pub(super) fn run(func: &mut Function, blocklist: &Blocklist) {
    let mut changed = false;
    for id in 0..func.blocks.len() {
        changed |= delay_stores(func, id, blocklist).is_some();
    }
    if changed {
        func.resolve_aliases();
        // Arithmetic ignores the sign of a zero, so a forwarded operand need not be canonicalised.
        for n in 0..func.insts.len() {
            if matches!(func.insts[n].op, Op::Single { .. }) {
                func.insts[n].args =
                    func.insts[n].args.map(|arg| func.strip(Op::PositiveZero, func.resolve(arg)));
            }
        }
    }
}

/// Returns `None` if it leaves the block as it is.
fn delay_stores(func: &mut Function, id: BlockId, blocklist: &Blocklist) -> Option<()> {
    let insts = &func.blocks[id].insts;
    let guard_of = |value: Value| match func[value] {
        Inst { op: Op::ExitIf(_, exit), args: [address, last, _] }
            if matches!(func[address].op, Op::WrapAddress { .. }) =>
        {
            Some((Group { address, span: spe_isa::LS_SIZE - 16 - func.as_word(last)? }, exit))
        }
        _ => None,
    };
    let start = insts.iter().rposition(|&value| guard_of(value).is_some())? + 1;
    let groups: Vec<(Group, ExitId)> = insts[..start].iter().filter_map(|&value| guard_of(value)).collect();
    let (exit, rest) = (&func.exits[groups[0].1 as usize], insts[start..].to_vec());
    let Some(Speculation::NoWrap { pc }) = exit.speculation else { return None };
    let accesses = |group: Group, test: fn(Op) -> bool| {
        rest.iter().filter(|&&value| test(func[value].op) && func[value].args[0] == group.address).count()
    };
    let delayed = groups
        .iter()
        .map(|&(group, _)| group)
        .max_by_key(|&group| accesses(group, |op| matches!(op, Op::Store { .. })))?;
    let others: Vec<Group> = groups
        .iter()
        .map(|&(group, _)| group)
        .filter(|&group| group != delayed && accesses(group, Op::reads_memory) > 0)
        .collect();
    let known_reads: usize =
        others.iter().chain([&delayed]).map(|&group| accesses(group, Op::reads_memory)).sum();
    let checkpoints = rest.iter().filter(|&&value| func.checkpoint_speculation(value).is_some()).count();
    let is_worthwhile =
        checkpoints > others.len().max(1) && accesses(delayed, |op| matches!(op, Op::Store { .. })) > 1;
    let speculation = Speculation::NoOverlap { pc };
    if !is_worthwhile
        || !blocklist.allows(speculation)
        || known_reads != rest.iter().filter(|&&value| func[value].op.reads_memory()).count()
    {
        return None;
    }

    func.exits.push(SideExit { speculation: Some(speculation), ..exit.clone() });
    let mut result = func.blocks[id].insts[..start].to_vec();
    for other in others {
        let [own_span, both_spans] = [delayed.span, delayed.span + other.span].map(|span| func.word(span));
        let distance = func.make(Inst::new(Op::Scalar(Scalar::Sub), &[delayed.address, other.address]));
        let shifted = func.make(Inst::new(Op::Scalar(Scalar::Add), &[distance, own_span]));
        let guard = Inst::new(
            Op::ExitIf(Condition::LeUnsigned, func.exits.len() as ExitId - 1),
            &[shifted, both_spans],
        );
        result.extend([distance, shifted, func.make(guard)]);
    }
    func.blocks[id].insts = result;
    let mut ir = Builder::new(std::mem::take(func), Simplify::On);
    ir.switch_to(id);
    reorder(&mut ir, &rest, delayed.address);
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
    let most = if reloads(&ir.func, insts, address) { usize::MAX } else { MAX_DELAYED };
    let mut pending: BTreeMap<u32, Value> = BTreeMap::new();
    // The entries for the write history stay with their stores.
    let mut records = Vec::new();
    // The speculation of the last checkpoint, as long as no side effect has followed it.
    let mut open: Option<Speculation> = None;
    for (n, &value) in insts.iter().enumerate() {
        let Inst { op, args: [a, b, _] } = ir.func[value];
        let stored = |offset| {
            pending
                .get(&offset)
                .filter(|_| a == address)
                .map(|&store| ir.func.resolve(ir.func[store].args[1]))
        };
        let replacement = match op {
            Op::Store { offset } if a == address => {
                pending.insert(offset, value);
                continue;
            }
            Op::RecordStore { .. } if a == address => {
                records.push(value);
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
                let mut following =
                    insts[n + 1..].iter().map(|&next| ir.func[next].op).take_while(|op| !op.has_effect());
                let speculation = ir.func.checkpoint_speculation(value);
                if speculation.is_some()
                    && speculation == open
                    && pending.len() < most
                    && following.any(|op| matches!(op, Op::Single { .. }))
                {
                    continue;
                }
                let stores = std::mem::take(&mut pending).into_values();
                ir.func.blocks[ir.block].insts.extend(records.drain(..).chain(stores));
                open = speculation;
                None
            }
            _ => None,
        };
        match replacement {
            Some(other) => ir.func.alias(value, other),
            None => ir.func.blocks[ir.block].insts.push(value),
        }
    }
    ir.func.blocks[ir.block].insts.extend(records.into_iter().chain(pending.into_values()));
}
