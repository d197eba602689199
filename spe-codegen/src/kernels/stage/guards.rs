//! Moves a guard such as `if (id < count)` out of a kernel: the runtime clips the range to the ids that pass it.

use super::facts::{self, Fact};
use super::invariants::{Evaluator, Invariants};
use super::polynomial::{Algebra, Atom, Polynomial};
use super::ranges::evaluate_invariant;
use crate::kernels::analysis::Cfg;
use crate::kernels::is_speculatable;
use crate::kernels::state::{Body, Query, row};
use crate::llvm::{Block, Builder, Program, Value, opcode, predicate};

/// The runtime stages a launch only if its ids are below this, so that adding a small number to one cannot overflow.
const MAX_ID: i64 = 1 << 30;

/// A fact whose left side is a global id plus `shift`, and whose right side is an invariant.
struct Guard {
    fact: Fact,
    axis: u32,
    shift: Polynomial,
}

impl Guard {
    fn new(fact: Fact, algebra: &Algebra<'_>) -> Option<Guard> {
        let left = algebra.expand(fact.left);
        let varying = algebra.varying(&left);
        let atom @ Atom::Value(id) = algebra.atom(varying.atoms().next()?) else { return None };
        let (axis, shift) = (Query::of(id).filter(|it| it.row == row::GLOBAL_ID)?.word, left.minus(&varying));
        let is_interval =
            fact.predicate != predicate::NE || shift.0.is_empty() && fact.right.number() == Some(0);
        (varying == algebra.of_atom(atom) && is_interval && algebra.invariants.contains(fact.right))
            .then_some(Guard { fact, axis, shift })
    }

    /// Narrows the range. It gives false if the ids that pass may not be all in one piece.
    fn write(&self, algebra: &Algebra<'_>, evaluator: &Evaluator<'_>) -> Value {
        let (build, Guard { fact, axis, shift }) = (&evaluator.build, self);
        let is_unsigned = (predicate::UGT..=predicate::ULE).contains(&fact.predicate);
        let right = build.resize(
            if is_unsigned { opcode::ZEXT } else { opcode::SEXT },
            evaluator.get(fact.right),
            64,
        );
        let (shift, long) =
            (build.resize(opcode::SEXT, evaluate_invariant(shift, algebra, evaluator), 64), |it| {
                right.of().constant(it)
            });
        let (bound, zero) = (
            |extra| Some(build.subtract(build.add(right, long(extra)), shift)),
            Some(build.subtract(long(0), shift)),
        );
        let (start, end, least_shift) = match fact.predicate {
            predicate::SLT => (None, bound(0), -MAX_ID),
            predicate::SLE => (None, bound(1), -MAX_ID),
            predicate::ULT => (zero, bound(0), -MAX_ID),
            predicate::ULE => (zero, bound(1), -MAX_ID),
            predicate::SGT | predicate::NE => (bound(1), None, -MAX_ID),
            predicate::SGE => (bound(0), None, -MAX_ID),
            predicate::UGT => (bound(1), None, 0),
            predicate::UGE => (bound(0), None, 0),
            _ => (bound(0), bound(1), -MAX_ID),
        };
        let extreme = |relation, a, b| build.select(build.compare(relation, a, b), a, b);
        for (row, bound, tighter) in
            [(row::CLIP_START, start, predicate::SGT), (row::CLIP_END, end, predicate::SLT)]
        {
            let Some(bound) = bound else { continue };
            let bound = extreme(predicate::SLT, extreme(predicate::SGT, bound, long(0)), long(MAX_ID));
            let place = Query::new(row, *axis);
            place.store(build, extreme(tighter, build.resize(opcode::SEXT, bound, 32), place.load(build)));
        }
        let limits = [(right, long(i32::MAX.into())), (shift, long(MAX_ID)), (long(least_shift), shift)];
        limits.into_iter().fold(build.program.int(1).ones(), |holds, (a, b)| {
            build.binary(opcode::AND, holds, build.compare(predicate::SLE, a, b))
        })
    }
}

fn has_no_effect(block: Block) -> bool {
    block.instructions().into_iter().all(|it| {
        it == block.end()
            || is_speculatable(it)
            || it.opcode() == opcode::PHI
            || it.opcode() == opcode::ALLOCA
    })
}

/// Takes the guards that begin `body` to hold, and gives the function that clips the range by them, if there are any.
pub(crate) fn remove_guards(program: &Program, body: Body, name: &str) -> Option<Value> {
    let cfg = Cfg::new(body.function).ok()?;
    let algebra = Algebra::new(program, &cfg, Invariants::new(body, &cfg));
    let (mut guards, mut node) = (Vec::new(), 0);
    let is_end = |node: usize| cfg.successors[node].is_empty() && has_no_effect(cfg.blocks[node]);
    while has_no_effect(cfg.blocks[node]) && cfg.level[node].is_none() {
        let mut onward = cfg.successors[node].iter().filter(|&&it| !is_end(it));
        let (Some(&next), None) = (onward.next(), onward.next()) else { break };
        let guard =
            |&fact: &Fact| Guard::new(fact, &algebra).or_else(|| Guard::new(fact.mirrored(), &algebra));
        for facts in facts::on_edge(&cfg, node, next).chunk_by(|a, b| a.test == b.test) {
            guards.extend(facts.iter().map(guard).collect::<Option<Vec<_>>>().into_iter().flatten());
        }
        node = next;
    }
    guards.first()?;
    let function = program.add_function(&format!("{name}.clip"), program.int(32), &[]);
    let evaluator = Evaluator::new(Builder::defining(program, function), body);
    let build = &evaluator.build;
    let is_exact = guards
        .iter()
        .map(|guard| guard.write(&algebra, &evaluator))
        .reduce(|a, b| build.binary(opcode::AND, a, b))?;
    build.leave(Some(build.resize(opcode::ZEXT, is_exact, 32)));
    for (test, holds) in guards.into_iter().map(|guard| guard.fact.test) {
        test.replace_uses(test.of().constant(holds.into()));
    }
    Some(function)
}
