//! Computes in general registers what is wanted of preferred slots: addresses, conditions and counts.
//!
//! A vector value gets a *twin*: a word, defined next to it, whose low bits are those of its preferred
//! slot. The vector stays for whatever else needs it, and goes with the dead code otherwise.

mod loads;
mod words;

use rustc_hash::FxHashMap;

use crate::cpu::jit::config::Config;
use crate::cpu::jit::ir::{BlockId, Condition, End, Function, Inst, Lanes, Op, Scalar, Shift, Type, Value};

/// A longer chain starts again from the vector, which keeps the recursion shallow.
const MAX_CHAIN: u32 = 60;

struct Twins<'a> {
    func: &'a mut Function,
    /// Whether a load may be repeated as a scalar load.
    may_reload: bool,
    defining_blocks: Vec<BlockId>,
    /// Two instructions with the same number see the same local store.
    memory_versions: Vec<u32>,
    /// Whether a value's twin needs no trip from a vector register of its own.
    is_cheap: Vec<bool>,
    /// Each value's twin, and how many of its low bits are right.
    twins: Vec<(Value, u32)>,
    /// New instructions, by the one that they go in front of.
    inserted: FxHashMap<Value, Vec<Value>>,
    /// Twins of parameters whose arguments are still to be found: the block and the vector's position.
    new_params: Vec<(BlockId, usize)>,
    /// Stores that now write one element, as they were, with the loads that they made needless.
    narrowed: Vec<(Value, Inst, Value)>,
    chain: u32,
}

pub(super) fn run(func: &mut Function, config: Config) {
    // A placeholder ends each block, so that there is always an instruction to go in front of.
    let mut ends = Vec::new();
    for id in 0..func.blocks.len() {
        ends.push(func.make(Inst::new(Op::Count(0), &[])));
        func.blocks[id].insts.push(ends[id]);
    }
    let (count, use_counts) = (func.insts.len(), func.use_counts());
    let predecessors = func.predecessors();
    let mut twins = Twins {
        may_reload: !config.shared_memory,
        defining_blocks: func.defining_blocks(),
        memory_versions: super::MemoryVersions::new(func, &predecessors).of,
        is_cheap: vec![false; count],
        twins: vec![(Value::NONE, 0); count],
        inserted: FxHashMap::default(),
        new_params: Vec::new(),
        narrowed: Vec::new(),
        chain: 0,
        func,
    };
    let order: Vec<Value> =
        twins.func.blocks.iter().flat_map(|b| b.params.iter().chain(&b.insts)).copied().collect();
    for &value in &order {
        twins.is_cheap[value.index()] = twins.has_cheap_twin(value);
    }
    for &value in &order {
        if let Some([vector, ..]) = twins.func.made_by(value, Op::Preferred) {
            let word = twins.word(vector, 32, value);
            twins.func.alias(value, word);
        }
    }
    for &value in &order {
        twins.narrow_store(value, &use_counts);
    }
    let mut done = 0;
    while let Some(&(block, position)) = twins.new_params.get(done) {
        for &from in &predecessors[block] {
            let word = twins.word(twins.func.blocks[from].end_args[position], 32, ends[from]);
            twins.func.blocks[from].end_args.push(word);
        }
        done += 1;
    }
    twins.finish();
}

impl Twins<'_> {
    fn finish(mut self) {
        for block in &mut self.func.blocks {
            let mut insts: Vec<Value> =
                block.params.iter().flat_map(|param| self.inserted.remove(param)).flatten().collect();
            for &value in &block.insts {
                insts.extend(self.inserted.remove(&value).into_iter().flatten());
                insts.push(value);
            }
            block.insts = insts;
        }
        self.func.resolve_aliases();
        self.keep_wide_stores();
        words::fold_offsets(self.func);
        for id in 0..self.func.blocks.len() {
            if let End::Branch { condition, taken, next } = self.func.blocks[id].end {
                let args = &self.func.blocks[id].end_args;
                let (condition, args) = words::fuse(self.func, condition, [args[0], args[1]]);
                self.func.blocks[id].end = End::Branch { condition, taken, next };
                self.func.blocks[id].end_args = args.to_vec();
            }
        }
    }

    fn has_cheap_twin(&self, value: Value) -> bool {
        let inst = self.func[value];
        match inst.op {
            Op::Get(_) | Op::FromWord | Op::Param(_) => true,
            Op::Load { .. } => self.may_reload,
            Op::Lanes(_) | Op::Shift(..) | Op::Select | Op::Permute => {
                inst.operands().any(|arg| self.is_cheap[arg.index()])
            }
            _ => false,
        }
    }

    /// Puts a new instruction in front of `at`.
    fn insert(&mut self, at: Value, op: Op, args: &[Value]) -> Value {
        let value = self.func.make(Inst::new(op, args));
        self.inserted.entry(at).or_default().push(value);
        value
    }

    /// A word, available in front of `at`, whose low `bits` are those of `vector`'s preferred slot.
    fn word(&mut self, vector: Value, bits: u32, at: Value) -> Value {
        if let Some(quad) = self.func.as_vector(vector) {
            return self.func.word(quad.preferred());
        }
        let (twin, known) = self.twins[vector.index()];
        if known >= bits.max(1) {
            return twin;
        }
        // A loop should not compute on every pass what is wanted only after it.
        let (home, here) = (self.defining_blocks[vector.index()], self.defining_blocks[at.index()]);
        let in_other_loop =
            self.func.blocks[home].header.is_some_and(|own| self.func.loops_around(here).all(|h| h != own));
        if in_other_loop {
            return self.insert(at, Op::Preferred, &[vector]);
        }
        let bits = bits.next_power_of_two().clamp(8, 32);
        self.chain += 1;
        let twin = (self.is_cheap[vector.index()] && self.chain < MAX_CHAIN)
            .then(|| self.twin(vector, bits))
            .flatten();
        self.chain -= 1;
        self.twins[vector.index()] = match twin {
            Some(twin) => {
                (twin, if matches!(self.func[vector].op, Op::Get(_) | Op::Param(_)) { 32 } else { bits })
            }
            None => (self.extract_after(vector), 32),
        };
        self.twins[vector.index()].0
    }

    /// Takes the preferred slot from `vector` itself, straight after its definition.
    fn extract_after(&mut self, vector: Value) -> Value {
        let word = self.func.make(Inst::new(Op::Preferred, &[vector]));
        let block = &self.func.blocks[self.defining_blocks[vector.index()]];
        let next =
            block.insts.iter().position(|&value| value == vector).map_or(vector, |n| block.insts[n + 1]);
        self.inserted.entry(next).or_default().insert(0, word);
        word
    }

    fn twin(&mut self, at: Value, bits: u32) -> Option<Value> {
        let Inst { op, args: [a, b, c] } = self.func[at];
        match op {
            Op::FromWord => Some(a),
            Op::Get(reg) => Some(self.insert(at, Op::GetWord(reg), &[])),
            Op::Param(_) => {
                let id = self.defining_blocks[at.index()];
                let block = Some(&self.func.blocks[id]).filter(|block| !block.is_entry)?;
                self.new_params.push((id, block.params.iter().position(|&param| param == at)?));
                Some(self.func.add_param(id, Type::Word))
            }
            Op::Select => {
                let [a, b, mask] = [a, b, c].map(|operand| self.word(operand, bits, at));
                let difference = self.scalar(at, Scalar::Xor, a, b);
                let change = self.scalar(at, Scalar::And, difference, mask);
                Some(self.scalar(at, Scalar::Xor, a, change))
            }
            Op::Permute => {
                let (sources, map) = self.func.as_permute(at)?;
                self.field(at, sources, &map[12..12 + bits as usize / 8])
            }
            Op::Lanes(Lanes::PickBytes) => self.rotated_load(at, bits),
            Op::Lanes(op) => self.lanes(at, op, [a, b], bits),
            Op::Shift(op, count) => self.shift(at, op, a, count.into(), bits),
            _ => None,
        }
    }

    fn lanes(&mut self, at: Value, op: Lanes, [a, b]: [Value; 2], bits: u32) -> Option<Value> {
        use Lanes::*;
        let mask = self.func.as_vector(b).map(|quad| quad.preferred());
        let (scalar, widths) = match op {
            And => (Scalar::And, [bits.min(mask.map_or(32, |mask| 32 - mask.leading_zeros())), bits]),
            Shr32 | Sar32 => (op.scalar()?, [32, 32]),
            Shl32 => (Scalar::Shl, [bits, 32]),
            Add16 if bits <= 16 => (Scalar::Add, [bits; 2]),
            Sub16 if bits <= 16 => (Scalar::Sub, [bits; 2]),
            AndNot => {
                let [a, b] = [a, b].map(|operand| self.word(operand, bits, at));
                let not_a = self.scalar_with(at, Scalar::Xor, a, u32::MAX);
                return Some(self.scalar(at, Scalar::And, not_a, b));
            }
            MulAdd16 => {
                let is_low_half = |operand: Value| {
                    let mask =
                        self.func.made_by(operand, Op::Lanes(And)).map_or(operand, |[_, mask, _]| mask);
                    self.func.as_vector(mask).is_some_and(|quad| quad.preferred() <= 0xFFFF)
                };
                let [a, b] = (is_low_half(a) || is_low_half(b))
                    .then(|| [a, b].map(|half| self.extended(half, 16, true, at)))?;
                return Some(self.scalar(at, Scalar::Mul, a, b));
            }
            _ => match op.comparison() {
                Some((condition, width)) => {
                    let signed = condition == Condition::Gt;
                    let args = (bits <= width)
                        .then(|| [a, b].map(|operand| self.extended(operand, width, signed, at)))?;
                    return Some(self.insert(at, Op::Compare(condition), &args));
                }
                None => (op.scalar()?, [bits; 2]),
            },
        };
        let (a, b) = (self.word(a, widths[0], at), self.word(b, widths[1], at));
        Some(self.scalar(at, scalar, a, b))
    }

    fn shift(&mut self, at: Value, op: Shift, a: Value, count: u32, bits: u32) -> Option<Value> {
        let (width, left) = if matches!(op, Shift::Shl16 | Shift::Shr16 | Shift::Sar16) {
            (16, Shift::Shl16)
        } else {
            (32, Shift::Shl32)
        };
        let (scalar, word) = match op {
            _ if bits > width => return None,
            Shift::Shl16 | Shift::Shl32 => (Scalar::Shl, self.word(a, bits.saturating_sub(count), at)),
            Shift::Shr16 | Shift::Shr32 => (Scalar::Shr, self.extended(a, width, false, at)),
            Shift::Sar16 | Shift::Sar32 => match self.func.made_by(a, Op::Shift(left, count as u8)) {
                Some([source, ..]) if matches!(width - count, 8 | 16) => {
                    return Some(self.extended(source, width - count, true, at));
                }
                _ => (Scalar::Sar, self.extended(a, width, true, at)),
            },
            Shift::Rotate32 => {
                let word = self.word(a, 32, at);
                let (up, down) = (
                    self.scalar_with(at, Scalar::Shl, word, count),
                    self.scalar_with(at, Scalar::Shr, word, 32 - count),
                );
                return Some(self.scalar(at, Scalar::Or, up, down));
            }
            // The preferred slot is the top of its doubleword.
            Shift::Shr64 => (Scalar::Shr, self.word(a, 32, at)),
            Shift::Shl64 => return (self.func.possible_bits(a).bits() >> 64 == 0).then(|| self.func.word(0)),
        };
        Some(self.scalar_with(at, scalar, word, count))
    }
}
