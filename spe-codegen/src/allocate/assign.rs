//! Joins values that are copies of one another into groups, and finds each group a register.

use std::mem;

use super::ranges::{Liveness, Ranges};
use crate::machine::registers::{ARGUMENTS, COUNT, FRAME, PRESERVED, VARIADIC};
use crate::machine::{Cfg, Effect, Function, Inst, Kind, Value};

/// The first registers for arguments are tried last, since values that are passed will want them.
const USUAL_ARGUMENTS: u32 = 8;

#[derive(Clone)]
pub(super) enum Home {
    Register(Value),
    Stack,
    /// A constant, which this instruction makes again before each use.
    Remade(Inst),
}

pub(super) struct Assignment {
    /// For each value, the one that stands for its group.
    pub groups: Vec<Value>,
    /// By group.
    pub homes: Vec<Home>,
    /// What each register holds, and where.
    pub occupied: Vec<Ranges>,
}

#[derive(Default)]
struct Group {
    ranges: Ranges,
    /// The expected number of times that it is read or written.
    weight: f32,
    /// The registers that it is copied to or from.
    wishes: Vec<Value>,
    definitions: Vec<Inst>,
}

impl Group {
    /// The one instruction that sets it, if that can be repeated anywhere.
    fn recipe(&self) -> Option<&Inst> {
        let [inst] = &self.definitions[..] else { return None };
        let is_constant =
            inst.kind.op().is_some() && inst.arguments.iter().all(|argument| argument.is_physical());
        (is_constant && inst.effect() == Effect::None).then_some(inst)
    }
}

pub(super) fn assign(function: &Function, cfg: &Cfg, liveness: &Liveness) -> Assignment {
    let (leaders, groups) = coalesce(function, cfg, liveness);
    let mut order: Vec<_> =
        (COUNT as usize..groups.len()).filter(|&it| groups[it].ranges.count() > 0).collect();
    // In the order of the code, taking registers in turn leaves the scheduler most freedom.
    order.sort_by_key(|&group| (groups[group].wishes.is_empty(), groups[group].ranges.start()));
    let (mut homes, mut occupied) = colour(function, liveness, &groups, &order);
    if order.iter().any(|&group| !matches!(homes[group], Home::Register(_))) {
        // There are too few, so those that are used most for the time that they hold a register choose first.
        let worth = |group: &Group| {
            group.weight / group.ranges.length() as f32 / if group.recipe().is_some() { 4.0 } else { 1.0 }
        };
        let mut ranked: Vec<_> = order.iter().map(|&group| (worth(&groups[group]), group)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        (homes, occupied) =
            colour(function, liveness, &groups, &ranked.iter().map(|it| it.1).collect::<Vec<_>>());
    }
    Assignment { groups: leaders, homes, occupied }
}

fn leader(leaders: &[Value], mut value: Value) -> Value {
    while leaders[value.index()] != value {
        value = leaders[value.index()];
    }
    value
}

fn coalesce(function: &Function, cfg: &Cfg, liveness: &Liveness) -> (Vec<Value>, Vec<Group>) {
    let mut groups: Vec<_> =
        liveness.ranges.iter().map(|ranges| Group { ranges: ranges.clone(), ..Group::default() }).collect();
    let mut copies = Vec::new();
    for &id in &cfg.order {
        let block = &function.blocks[id];
        // Of two copies in a loop, the later is the one to remove: it would wait for its source at the branch.
        for inst in block.code.iter().rev() {
            inst.uses()
                .iter()
                .chain(&inst.result)
                .for_each(|value| groups[value.index()].weight += cfg.frequency[id]);
            inst.result.into_iter().for_each(|result| groups[result.index()].definitions.push(inst.clone()));
            if let (Kind::Copy(_), Some(to), &[from]) = (inst.kind, inst.result, &inst.arguments[..]) {
                copies.push((cfg.frequency[id], to, from));
            }
        }
        block.end.operands().iter().for_each(|value| groups[value.index()].weight += cfg.frequency[id]);
    }
    copies.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut leaders: Vec<_> = (0..groups.len() as u32).map(Value).collect();
    for (_, to, from) in copies {
        let mut pair = [to, from].map(|value| leader(&leaders, value));
        pair.sort_by_key(|it| (!it.is_physical(), groups[it.index()].ranges.count()));
        let [small, large] = pair.map(Value::index);
        if pair[0].is_physical() {
            groups[large].wishes.push(pair[0]);
        } else if small != large && !groups[small].ranges.conflicts_with(&groups[large].ranges) {
            let Group { ranges, weight, wishes, definitions } = mem::take(&mut groups[small]);
            let group = &mut groups[large];
            group.ranges.add(&ranges);
            group.weight += weight;
            group.wishes.extend(wishes);
            group.definitions.extend(definitions);
            leaders[small] = pair[1];
        }
    }
    (leaders.iter().map(|&value| leader(&leaders, value)).collect(), groups)
}

fn colour(
    function: &Function,
    liveness: &Liveness,
    groups: &[Group],
    order: &[usize],
) -> (Vec<Home>, Vec<Ranges>) {
    let mut homes: Vec<_> = (0..groups.len() as u32).map(|it| Home::Register(Value(it))).collect();
    let mut occupied = liveness.ranges[..COUNT as usize].to_vec();
    let (reluctant, rotating) =
        (VARIADIC.0..ARGUMENTS.start + USUAL_ARGUMENTS, ARGUMENTS.start + USUAL_ARGUMENTS..ARGUMENTS.end);
    let preserved = PRESERVED.filter(|&it| !function.has_dynamic_stack || it != FRAME.0);
    let mut next = rotating.start;
    for &index in order {
        let group = &groups[index];
        let wishes = group.wishes.iter().map(|it| it.0).filter(|it| (VARIADIC.0..ARGUMENTS.end).contains(it));
        let volatile = wishes.chain(next..rotating.end).chain(rotating.start..next).chain(reluctant.clone());
        let crosses_call = group.ranges.crosses(&liveness.calls);
        let mut candidates = volatile.filter(|_| !crosses_call).chain(preserved.clone());
        homes[index] = match candidates.find(|&it| !occupied[it as usize].conflicts_with(&group.ranges)) {
            Some(register) => {
                occupied[register as usize].add(&group.ranges);
                if rotating.contains(&register) {
                    next = register + 1;
                }
                Home::Register(Value(register))
            }
            None => group.recipe().cloned().map_or(Home::Stack, Home::Remade),
        };
    }
    (homes, occupied)
}
