//! Proves that single-precision arithmetic stays in the host's range, from checks on its inputs.
//!
//! The host's truncating arithmetic equals the SPU's as long as no operand or result reaches 2^128. Every
//! value gets a bound, as an exponent. Where an operation could exceed [`SAFE`], its largest operand is
//! checked against the speculated range. The checks after one checkpoint share a guard, which comes before
//! the next side effect and rolls back to the checkpoint.
//!
//! An accumulator needs no check inside its loop: with truncation, adding a term smaller than one unit in the
//! last place of a bound never takes the sum past that bound.

use rustc_hash::FxHashMap;

use super::magnitude::{guard_magnitude, larger_magnitude};
use crate::cpu::jit::ir::permute::keeps_words;
use crate::cpu::jit::ir::{BlockId, Blocks, Dominators, Float, Function, Inst, Lanes, Op, Value};
use crate::cpu::jit::speculation::Speculation;

/// Magnitudes are below two to this power.
type Bound = i16;

const SAFE: Bound = 127;
const UNKNOWN: Bound = 1000;
/// How many bit operations and shuffles a bound is traced through.
const DEPTH: u32 = 5;

/// The bound of a sum. A term 24 or more binades below the other is lost to truncation.
fn sum(a: Bound, b: Bound) -> Bound {
    a.max(b) + Bound::from(a.abs_diff(b) < 24)
}

struct Ranges<'a> {
    func: &'a mut Function,
    predecessors: Vec<Blocks>,
    dominators: Dominators,
    defining_blocks: Vec<BlockId>,
    /// For each value, a bound that holds everywhere.
    bounds: Vec<Bound>,
    /// Bounds established by checks, each valid in the blocks that the given block dominates.
    checked: FxHashMap<Value, Vec<(BlockId, Bound)>>,
    /// For each value, the number of word shuffles, such as splats, that have it as their only source.
    word_shuffles: FxHashMap<Value, u32>,
    /// For each checkpoint, the values to check and the instruction before which to do it.
    checks: FxHashMap<Value, Vec<(Value, Value)>>,
    block: BlockId,
    checkpoint: Value,
}

pub(super) fn run(func: &mut Function) {
    if !func.exits.iter().any(|exit| matches!(exit.speculation, Some(Speculation::FloatRange { .. }))) {
        return;
    }
    let predecessors = func.predecessors();
    let mut ranges = Ranges {
        dominators: Dominators::new(&predecessors),
        predecessors,
        defining_blocks: func.defining_blocks(),
        bounds: vec![UNKNOWN; func.insts.len()],
        checked: FxHashMap::default(),
        word_shuffles: FxHashMap::default(),
        checks: FxHashMap::default(),
        block: 0,
        checkpoint: Value::NONE,
        func,
    };
    let blocks: Vec<Vec<Value>> = ranges.func.blocks.iter().map(|block| block.insts.clone()).collect();
    for &value in blocks.iter().flatten() {
        if let Some(source) = ranges.word_shuffle_source(value) {
            *ranges.word_shuffles.entry(source).or_default() += 1;
        }
    }
    for (id, insts) in blocks.iter().enumerate() {
        ranges.block = id;
        insts.iter().for_each(|&value| ranges.visit(value));
    }
    for (id, insts) in blocks.iter().enumerate() {
        ranges.func.blocks[id].insts = ranges.with_checks(insts);
    }
}

impl Ranges<'_> {
    fn visit(&mut self, value: Value) {
        let Inst { op, args } = self.func[value];
        match op {
            Op::Checkpoint(_) if self.is_checkpoint(value) => self.checkpoint = value,
            Op::Single { kind, .. } if kind.is_compare() => {
                let is_safe = args[..2].iter().all(|&arg| self.bound(arg, DEPTH) <= SAFE);
                self.func[value].op = if is_safe { Op::HostSingle(kind) } else { op };
            }
            Op::Single { kind, speculate: true } => {
                self.bounds[value.index()] = self.make_safe(value, kind, args);
                self.func[value].op = Op::HostSingle(kind);
            }
            Op::HostSingle(Float::Widen) => self.bounds[value.index()] = 32,
            Op::HostSingle(kind @ (Float::Mul | Float::MulAdd)) => {
                let bound = self.result_bound(kind, args);
                self.bounds[value.index()] = if bound <= SAFE { bound } else { UNKNOWN };
            }
            _ => {}
        }
    }

    fn result_bound(&self, kind: Float, args: [Value; 3]) -> Bound {
        let bound = |n: usize| self.bound(args[n], DEPTH);
        match kind {
            Float::Add | Float::Sub => sum(bound(0), bound(1)),
            Float::Mul => (bound(0) + bound(1)).max(-127),
            _ => sum(bound(0) + bound(1), bound(2)),
        }
    }

    /// Checks operands until the result cannot leave the range, and returns its bound.
    fn make_safe(&mut self, at: Value, kind: Float, args: [Value; 3]) -> Bound {
        let (factors, terms) = match kind {
            Float::Add | Float::Sub => (&args[..0], &args[..2]),
            Float::Mul => (&args[..2], &args[..0]),
            _ => (&args[..2], &args[2..]),
        };
        terms.iter().for_each(|&term| self.bound_accumulator(term));
        let limit = self.limit(self.checkpoint);
        loop {
            let largest = |values: &[Value]| {
                let bounds = values.iter().map(|&value| (self.bound(value, DEPTH), value));
                bounds.max().filter(|&(bound, _)| bound > limit)
            };
            let (factor, term, result) = (largest(factors), largest(terms), self.result_bound(kind, args));
            let product: Bound = factors.iter().map(|&value| self.bound(value, DEPTH)).sum();
            let to_check = match factor {
                Some((bound, _)) if bound > SAFE => factor,
                _ if result <= SAFE => return result,
                Some(_) if product > SAFE - 24 => factor,
                _ => term.or(factor),
            };
            let Some((_, to_check)) = to_check else { unreachable!("operands within {limit} give {result}") };
            self.check(to_check, at);
        }
    }

    /// If `value` is a loop's parameter that only arithmetic changes, checks its first value instead.
    fn bound_accumulator(&mut self, value: Value) {
        if self.bound(value, DEPTH) <= SAFE {
            return;
        }
        let (func, header) = (&*self.func, self.defining_blocks[value.index()]);
        let position = func.blocks[header].params.iter().position(|&param| param == value);
        let (Some(position), Some((preheader, checkpoint))) = (position, self.loop_checkpoint(header)) else {
            return;
        };
        let is_bounded = |arg: Value| {
            let arg = func.strip(Op::PositiveZero, arg);
            self.bounds[arg.index()] <= SAFE
                || matches!(func[arg].op, Op::Single { kind, speculate: true } if !kind.is_compare())
        };
        let mut back_edges = self.predecessors[header].iter().filter(|&&from| from != preheader);
        if back_edges.all(|&from| is_bounded(func.blocks[from].end_args[position])) {
            let first = func.blocks[preheader].end_args[position];
            let inside = std::mem::replace(&mut self.block, preheader);
            if self.bound(first, DEPTH) > SAFE {
                self.add_check(first, preheader, checkpoint, checkpoint);
            }
            self.block = inside;
            self.bounds[value.index()] = SAFE;
        }
    }

    /// The preheader of the loop at `header`, and the checkpoint at its end.
    fn loop_checkpoint(&self, header: BlockId) -> Option<(BlockId, Value)> {
        let preheader = self.func.blocks[header].preheader?;
        let mut backwards = self.func.blocks[preheader].insts.iter().rev();
        let &last = backwards.find(|&&value| !matches!(self.func[value].op, Op::Count(_)))?;
        self.is_checkpoint(last).then_some((preheader, last))
    }

    fn is_checkpoint(&self, value: Value) -> bool {
        matches!(self.func.checkpoint_speculation(value), Some(Speculation::FloatRange { .. }))
    }

    fn limit(&self, checkpoint: Value) -> Bound {
        match self.func.checkpoint_speculation(checkpoint) {
            Some(Speculation::FloatRange { exponent, .. }) => exponent,
            _ => unreachable!("a checkpoint carries a guess about floats"),
        }
    }

    fn word_shuffle_source(&self, value: Value) -> Option<Value> {
        self.func.as_permute(value).filter(|([a, b], map)| a == b && keeps_words(map)).map(|([a, _], _)| a)
    }

    fn check(&mut self, mut value: Value, before: Value) {
        // A vector with several splats holds several scalars. One check of the vector covers them all.
        if let Some(source) = self.word_shuffle_source(value).filter(|source| self.word_shuffles[source] > 1)
        {
            value = source;
        }
        let defining = self.defining_blocks[value.index()];
        let outside = self.func.blocks[self.block]
            .header
            .filter(|&header| defining < header && !self.func[value].op.is_constant());
        match outside.and_then(|header| self.loop_checkpoint(header)) {
            Some((preheader, checkpoint)) => self.add_check(value, preheader, checkpoint, checkpoint),
            None => self.add_check(value, self.block, self.checkpoint, before),
        }
    }

    fn add_check(&mut self, value: Value, block: BlockId, checkpoint: Value, before: Value) {
        let limit = self.limit(checkpoint);
        self.checks.entry(checkpoint).or_default().push((value, before));
        self.checked.entry(value).or_default().push((block, limit));
    }

    fn bound(&self, value: Value, depth: u32) -> Bound {
        // The code after a call is an entry, which can be reached without passing earlier guards. That
        // matters only for constants, since no other value lives across a call.
        let is_constant = self.func[value].op.is_constant();
        let holds_here =
            |block| block == self.block || (!is_constant && self.dominators.dominates(block, self.block));
        let checks = self.checked.get(&value).into_iter().flatten();
        let checked = checks.filter(|&&(block, _)| holds_here(block)).map(|&(_, bound)| bound);
        checked.fold(self.bounds[value.index()].min(self.traced_bound(value, depth)), Bound::min)
    }

    fn traced_bound(&self, value: Value, depth: u32) -> Bound {
        let func = &*self.func;
        if let Some(quad) = func.as_vector(value) {
            let exponent =
                quad.words().into_iter().fold(0, |largest, word| largest.max(word >> 23 & 0xFF)) as Bound;
            return if exponent - 126 <= SAFE { exponent - 126 } else { UNKNOWN };
        }
        let Inst { op, args: [a, b, c] } = func[value];
        let of = |operand| self.bound(operand, depth - 1);
        let is_sign = |operand| {
            func.as_vector(operand).is_some_and(|quad| quad.words().iter().all(|word| word << 1 == 0))
        };
        match op {
            _ if depth == 0 => UNKNOWN,
            Op::PositiveZero => of(a),
            Op::Lanes(Lanes::And) => of(a).min(of(b)),
            Op::Lanes(Lanes::AndNot) => of(b),
            Op::Lanes(Lanes::Xor | Lanes::Or) if is_sign(b) => of(a),
            Op::Lanes(Lanes::Max32 | Lanes::Min32 | Lanes::MaxU32 | Lanes::MinU32) => of(a).max(of(b)),
            Op::Select if func[c].op.gives_word_masks() => of(a).max(of(b)),
            Op::Permute if func.as_permute(value).is_some_and(|(_, map)| keeps_words(&map)) => {
                if a == b {
                    of(a)
                } else {
                    of(a).max(of(b))
                }
            }
            _ => UNKNOWN,
        }
    }

    /// The block's instructions, with checks and guards in place of checkpoints.
    fn with_checks(&mut self, insts: &[Value]) -> Vec<Value> {
        let mut result = Vec::with_capacity(insts.len());
        let (mut checkpoint, mut largest) = (Value::NONE, None);
        let mut pending = Vec::new().into_iter().peekable();
        for &value in insts {
            let is_checkpoint = self.is_checkpoint(value);
            if is_checkpoint {
                checkpoint = value;
                pending = self.checks.remove(&value).unwrap_or_default().into_iter().peekable();
            }
            while let Some((checked, _)) = pending.next_if(|&(_, before)| before == value) {
                largest = Some(larger_magnitude(self.func, &mut result, largest, checked));
            }
            if pending.peek().is_none()
                && let Some(largest) = largest.take()
                && let Op::Checkpoint(exit) = self.func[checkpoint].op
            {
                let limit = self.limit(checkpoint);
                guard_magnitude(self.func, &mut result, largest, limit, exit);
            }
            if !is_checkpoint {
                result.push(value);
            }
        }
        result
    }
}
