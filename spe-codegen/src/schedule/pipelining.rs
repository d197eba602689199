//! Software pipelining of loops that are one block.
//!
//! A body is cut into an early part, which decides whether to go on, and a late part. `loop { early; late }` then
//! becomes `early; loop { late; early }; late`. That runs the same instructions in the same order, so nothing is
//! speculative. But the new body holds parts of two passes, which can overlap. Cutting it again adds a third.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use spe_isa::Op;

use super::dependences::Graph;
use super::list::{self, Pressure};
use super::notes::Region;
use super::{REGISTERS_IN_LOOP, stand_in};
use crate::machine::{
    Block, BlockId, Cfg, Definitions, Edge, Effect, End, Function, Immediate, Inst, Kind, Value,
    locate_accesses,
};
use crate::select::fits_quadword_offset;

const MAX_BODY: usize = 400;
const MAX_CUTS: usize = 3;

/// Each cut copies the body, so it must leave at most this share of the cycles. Within two more loops, less will do.
const WORTHWHILE: f32 = 0.9;
const WORTHWHILE_IF_NESTED: f32 = 0.96;

/// The probability of another pass, which the prologue's branch would not otherwise show.
const GOES_ON: f32 = 0.9;

/// A loop, apart from the function.
#[derive(Clone)]
struct Body {
    parameters: Vec<Value>,
    code: Vec<Inst>,
    condition: Value,
    /// The parameters' next values.
    carried: Vec<Value>,
}

/// Pipelines and orders each such loop, and lists their blocks.
pub(super) fn pipeline_loops(function: &mut Function) -> FxHashSet<BlockId> {
    let cfg = Cfg::new(function);
    let mut done = FxHashSet::default();
    for the_loop in &cfg.loops {
        let mut id = the_loop.header;
        let Some(mut body) = body_of(function, id) else { continue };
        let (mut ordered, mut cycles) = best_order(function, &body);
        let is_hot = !function.prefers_size && cfg.frequency[id] > 0.1;
        let worthwhile = if cfg.loops_of(id).count() > 2 { WORTHWHILE_IF_NESTED } else { WORTHWHILE };
        for _ in (0..MAX_CUTS).filter(|_| is_hot) {
            let attempts = cuts(function, &body).into_iter().map(|is_early| {
                let rotation = Rotation::new(function, &body, &is_early);
                (best_order(function, &rotation.kernel), rotation)
            });
            let best = attempts.min_by_key(|((_, cycles), _)| *cycles);
            let Some((better, rotation)) =
                best.filter(|((_, it), _)| *it as f32 <= worthwhile * cycles as f32)
            else {
                break;
            };
            (ordered, cycles) = better;
            body = rotation.kernel.clone();
            id = rotation.install(function, id);
        }
        function.blocks[id].code = ordered;
        done.insert(id);
    }
    done
}

fn body_of(function: &Function, id: BlockId) -> Option<Body> {
    let Block { parameters, code, end: End::Branch { condition, edges, .. }, .. } = &function.blocks[id]
    else {
        return None;
    };
    let back = edges.iter().find(|edge| edge.target == id).filter(|_| edges[0].target != edges[1].target)?;
    let is_plain =
        |inst: &Inst| inst.effect() != Effect::Barrier && !inst.result.is_some_and(Value::is_physical);
    (code.iter().all(is_plain) && code.iter().filter(|inst| !inst.is_note()).count() <= MAX_BODY).then(|| {
        Body {
            parameters: parameters.clone(),
            code: code.clone(),
            condition: *condition,
            carried: back.arguments.clone(),
        }
    })
}

impl Body {
    /// Its instructions with their accesses located, and then its branch.
    fn region(&self, function: &Function) -> Region {
        let (mut code, mut definitions) = (self.code.clone(), Definitions::default());
        code.iter().filter(|inst| inst.is_movable()).for_each(|inst| definitions.insert(inst));
        locate_accesses(function, &definitions, &mut code);
        let branch =
            End::Branch { condition: self.condition, edges: [Edge::to(0), Edge::to(0)], probability: None };
        let mut region = Region::default();
        code.into_iter().chain([stand_in(&branch)]).for_each(|inst| region.push(inst));
        region
    }

    fn schedule(&self, code: &[Inst], graph: &Graph) -> Vec<list::Issue> {
        let mut counts: FxHashMap<_, _> =
            code.iter().filter_map(|it| it.result).chain(self.parameters.clone()).map(|it| (it, 0)).collect();
        for value in code.iter().flat_map(Inst::uses).chain(&self.carried) {
            counts.entry(*value).and_modify(|count| *count += 1);
        }
        let uses = |value| counts.get(&value).copied().unwrap_or(usize::MAX);
        list::schedule(code, graph, &|_| 0, Some(&Pressure { limit: REGISTERS_IN_LOOP, uses: &uses }))
    }

    /// The cycles of a pass in this order, with the copies that allocation will need.
    fn cycles(&self, mut code: Vec<Inst>, spare: &mut dyn FnMut() -> Value) -> u32 {
        let branch = code.pop();
        let (mut first, mut last, mut names) = (Vec::new(), Vec::new(), FxHashMap::default());
        for (&parameter, &next) in self.parameters.iter().zip(&self.carried).filter(|(a, b)| a != b) {
            let Some(written) =
                code.iter().position(|inst| inst.result == Some(next)).filter(|_| !names.contains_key(&next))
            else {
                last.push(Inst::copy(parameter, next, None));
                continue;
            };
            names.insert(next, parameter);
            if code[written + 1..].iter().any(|inst| inst.arguments.contains(&parameter)) {
                let old = spare();
                first.push(Inst::copy(old, parameter, None));
                code.iter_mut()
                    .for_each(|inst| inst.rename(|value| if value == parameter { old } else { value }));
            }
        }
        let mut code: Vec<_> = first.into_iter().chain(code).chain(last).chain(branch).collect();
        for inst in &mut code {
            inst.rename(|value| names.get(&value).copied().unwrap_or(value));
            inst.result = inst.result.map(|value| names.get(&value).copied().unwrap_or(value));
        }
        list::schedule_loop(&code, &Graph::new(&code), None).1
    }
}

/// The better of two orders, with its cycles: a free one, and one where a parameter's next value is computed only
/// after its last use, so that the two can share a register.
fn best_order(function: &Function, body: &Body) -> (Vec<Inst>, u32) {
    let region = body.region(function);
    let code = &region.code;
    let free = Graph::new(code);
    let mut sharing = free.clone();
    for (parameter, &next) in body.parameters.iter().zip(&body.carried) {
        let Some(written) = code.iter().position(|inst| inst.result == Some(next)) else { continue };
        (0..written)
            .filter(|&index| code[index].arguments.contains(parameter))
            .for_each(|index| sharing.add(index, written, 0));
    }
    let mut unused = function.value_count() as u32..;
    let attempts = [sharing, free].map(|graph| {
        let order: Vec<_> = body.schedule(code, &graph).iter().map(|issue| issue.index).collect();
        let ordered = order.iter().map(|&index| code[index].clone()).collect();
        (body.cycles(ordered, &mut || Value(unused.next().unwrap_or(0))), order)
    });
    let (cycles, order) = attempts.into_iter().min_by_key(|(cycles, _)| *cycles).expect("there are two");
    let mut ordered = region.in_order(order.into_iter());
    ordered.retain(|inst| inst.effect() != Effect::Barrier);
    (ordered, cycles)
}

/// Ways to cut a body: for each instruction that is no note, whether it is early. One is early if it issues before
/// a certain cycle, or the branch depends on it.
fn cuts(function: &Function, body: &Body) -> Vec<Vec<bool>> {
    let code = body.region(function).code;
    let (graph, branch) = (Graph::new(&code), code.len() - 1);
    let mut is_needed = vec![false; branch];
    for index in (0..branch).rev() {
        let feeds = |&(later, _): &(usize, u32)| later != branch && is_needed[later];
        is_needed[index] =
            code[index].result == Some(body.condition) || graph.successors[index].iter().any(feeds);
    }
    let issues = body.schedule(&code, &graph);
    let length = issues[branch].cycle;
    let mut cuts: Vec<Vec<bool>> = Vec::new();
    for cycle in (1..8).map(|eighths| length * eighths / 8).chain([4, 12]) {
        let mut is_early = is_needed.clone();
        issues[..branch]
            .iter()
            .filter(|issue| issue.cycle < cycle)
            .for_each(|issue| is_early[issue.index] = true);
        if is_early.contains(&false) && !cuts.contains(&is_early) {
            cuts.push(is_early);
        }
    }
    cuts
}

/// The three pieces that a cut makes. The epilogue keeps the names of the old body, for the code that follows it.
struct Rotation {
    /// Its `carried` values start the kernel.
    prologue: Body,
    kernel: Body,
    epilogue: Block,
    /// What the prologue and the kernel each pass to the epilogue.
    leaving: [Vec<Value>; 2],
}

type Names = FxHashMap<Value, Value>;

fn named(names: &Names, value: Value) -> Value {
    names.get(&value).copied().unwrap_or(value)
}

/// Copies code, with new names for what it defines.
fn duplicate(function: &mut Function, code: &[Inst], names: &mut Names) -> Vec<Inst> {
    let copy = |inst: &Inst| {
        let mut inst = inst.clone();
        inst.rename(|value| named(names, value));
        inst.result = inst.result.map(|old| *names.entry(old).insert_entry(function.new_value()).get());
        inst
    };
    code.iter().map(copy).collect()
}

impl Rotation {
    fn new(function: &mut Function, body: &Body, is_early: &[bool]) -> Rotation {
        let mut is_early = is_early.iter();
        let (early, mut late): (Vec<_>, Vec<_>) =
            body.code.iter().cloned().partition(|inst| !inst.is_note() && is_early.next() == Some(&true));
        let defined: Vec<_> =
            body.parameters.iter().copied().chain(early.iter().filter_map(|inst| inst.result)).collect();
        recompute_counters(function, body, &early, &mut late);
        let used: FxHashSet<_> = late.iter().flat_map(Inst::uses).chain(&body.carried).copied().collect();
        let crossing: Vec<_> = defined.iter().copied().filter(|value| used.contains(value)).collect();
        let all_named =
            |values: &[Value], names: &Names| values.iter().map(|&it| named(names, it)).collect::<Vec<_>>();
        let mut fresh =
            |values: &[Value]| values.iter().map(|&it| (it, function.new_value())).collect::<Names>();
        let (mut first, mut old) = (fresh(&body.parameters), fresh(&crossing));

        let code = duplicate(function, &early, &mut first);
        let (parameters, condition) = (all_named(&body.parameters, &first), named(&first, body.condition));
        let prologue = Body { parameters, code, condition, carried: all_named(&crossing, &first) };

        let parameters = all_named(&crossing, &old);
        let mut in_kernel = late.clone();
        for note in in_kernel.iter_mut().filter(|inst| inst.is_note()) {
            note.arguments.retain(|value| crossing.contains(value) || !defined.contains(value));
        }
        let mut code = duplicate(function, &in_kernel, &mut old);
        let mut new: Names = body.parameters.iter().copied().zip(all_named(&body.carried, &old)).collect();
        code.extend(duplicate(function, &early, &mut new));
        let kernel = Body {
            parameters,
            code,
            condition: named(&new, body.condition),
            carried: all_named(&crossing, &new),
        };

        let leaving = [all_named(&defined, &first), all_named(&defined, &new)];
        Rotation {
            prologue,
            kernel,
            epilogue: Block { parameters: defined, code: late, ..Block::default() },
            leaving,
        }
    }

    /// Puts the pieces in place of the loop `id`, and gives the kernel's block.
    fn install(mut self, function: &mut Function, id: BlockId) -> BlockId {
        let Block { end, end_location, .. } = function.blocks[id].clone();
        let End::Branch { edges, probability, .. } = end else {
            unreachable!("a loop's block ends in a branch")
        };
        let back = usize::from(edges[1].target == id);
        (self.epilogue.end, self.epilogue.end_location) = (End::Jump(edges[1 - back].clone()), end_location);
        let (kernel, epilogue) = (function.new_block(Block::default()), function.new_block(self.epilogue));
        for ((body, leaving), id) in
            [self.prologue, self.kernel].into_iter().zip(self.leaving).zip([id, kernel])
        {
            let mut edges = [
                Edge { target: kernel, arguments: body.carried },
                Edge { target: epilogue, arguments: leaving },
            ];
            edges.swap(0, back);
            let probability = probability.or(Some([GOES_ON, 1.0 - GOES_ON][back]));
            let end = End::Branch { condition: body.condition, edges, probability };
            function.blocks[id] = Block { parameters: body.parameters, code: body.code, end, end_location };
        }
        kernel
    }
}

/// Where the early part steps a counter, the late part works back from the new value. That saves carrying the old one,
/// and shows how the addresses of two passes are related.
fn recompute_counters(function: &mut Function, body: &Body, early: &[Inst], late: &mut Vec<Inst>) {
    for (&parameter, &next) in body.parameters.iter().zip(&body.carried) {
        let step = early.iter().find(|inst| inst.result == Some(next) && inst.arguments[..] == [parameter]);
        let Some(Kind::Op(Op::Ai, Immediate::Number(step @ -511..))) = step.map(|inst| inst.kind) else {
            continue;
        };
        let previous = OnceCell::new();
        for inst in late.iter_mut().filter(|inst| inst.uses().contains(&parameter)) {
            let is_only_base =
                inst.arguments.iter().position(|&it| it == parameter) == Some(inst.arguments.len() - 1);
            let moved = match inst.kind {
                Kind::Op(op, Immediate::Number(offset)) if is_only_base => match op {
                    Op::Lqd | Op::Stqd if fits_quadword_offset(offset - step) => {
                        Some(Kind::with(op, offset - step))
                    }
                    Op::Ai if (-512..512).contains(&(offset - step)) => Some(Kind::with(op, offset - step)),
                    Op::Cbd | Op::Chd | Op::Cwd | Op::Cdd => {
                        Some(Kind::with(op, offset.wrapping_sub(step) & 15))
                    }
                    _ => None,
                },
                _ => None,
            };
            let new = if moved.is_some() { next } else { *previous.get_or_init(|| function.new_value()) };
            inst.kind = moved.unwrap_or(inst.kind);
            inst.rename(|value| if value == parameter { new } else { value });
        }
        late.splice(
            ..0,
            previous.get().map(|&it| Inst::new(Kind::with(Op::Ai, -step), Some(it), &[next], None)),
        );
    }
}
