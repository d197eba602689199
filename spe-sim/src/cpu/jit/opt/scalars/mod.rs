//! Scalarisation: computes addresses, conditions and counts in general registers.
//!
//! Where only a vector's preferred slot is demanded, the vector gets a *scalar form*: a word, defined next to
//! it, whose demanded low bits equal those of the slot. The vector stays for its other users, and is removed
//! as dead code if it has none.

mod loads;
mod words;

use rustc_hash::FxHashMap;

use super::memory_versions::MemoryVersions;
use crate::cpu::jit::config::Config;
use crate::cpu::jit::ir::{
    BlockId, Condition, Function, Inst, Lanes, Op, Scalar, Shift, Signedness, Table, Terminator, Type, Value,
};

/// The recursion limit. Beyond it, the scalar form is extracted from the vector.
const MAX_DEPTH: u32 = 60;

struct Scalariser<'a> {
    func: &'a mut Function,
    /// Whether a load may be repeated as a scalar load.
    may_reload: bool,
    defining_blocks: Vec<BlockId>,
    /// Two instructions with the same number see the same local store.
    memory_versions: Vec<u32>,
    /// Whether a value's scalar form can be computed without extracting it from the vector.
    is_cheap: Vec<bool>,
    /// Each value's scalar form, and how many of its low bits are valid.
    scalar_forms: Vec<(Value, u32)>,
    /// New instructions, keyed by the instruction before which they go.
    inserted: FxHashMap<Value, Vec<Value>>,
    /// New scalar parameters that still lack arguments: the block, and the position of the vector parameter.
    new_params: Vec<(BlockId, usize)>,
    /// Each store that was narrowed to one element, its original instruction, and the load that it no longer
    /// needs.
    narrowed: Vec<(Value, Inst, Value)>,
    depth: u32,
}

pub(super) fn run(func: &mut Function, config: Config) {
    // A placeholder ends each block, so that there is always an instruction to insert before.
    let mut ends = Vec::new();
    for id in 0..func.blocks.len() {
        ends.push(func.make(Inst::new(Op::Count(0), &[])));
        func.blocks[id].insts.push(ends[id]);
    }
    let (count, use_counts) = (func.insts.len(), func.use_counts());
    let predecessors = func.predecessors();
    let mut scalariser = Scalariser {
        may_reload: !config.shared_memory,
        defining_blocks: func.defining_blocks(),
        memory_versions: MemoryVersions::new(func, &predecessors).of,
        is_cheap: vec![false; count],
        scalar_forms: vec![(Value::NONE, 0); count],
        inserted: FxHashMap::default(),
        new_params: Vec::new(),
        narrowed: Vec::new(),
        depth: 0,
        func,
    };
    let order: Vec<Value> =
        scalariser.func.blocks.iter().flat_map(|b| b.params.iter().chain(&b.insts)).copied().collect();
    for &value in &order {
        scalariser.is_cheap[value.index()] = scalariser.has_cheap_scalar_form(value);
    }
    for &value in &order {
        if let Some([vector, ..]) = scalariser.func.match_op(value, Op::Preferred) {
            let word = scalariser.word(vector, 32, value);
            scalariser.func.alias(value, word);
        }
    }
    for &value in &order {
        scalariser.narrow_store(value, &use_counts);
    }
    let mut done = 0;
    while let Some(&(block, position)) = scalariser.new_params.get(done) {
        for &from in &predecessors[block] {
            let word = scalariser.word(scalariser.func.blocks[from].end_args[position], 32, ends[from]);
            scalariser.func.blocks[from].end_args.push(word);
        }
        done += 1;
    }
    scalariser.finish();
}

impl Scalariser<'_> {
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
        self.guard_element_stores();
        words::fold_offsets(self.func);
        for id in 0..self.func.blocks.len() {
            if let Terminator::Branch { condition, taken, next } = self.func.blocks[id].end {
                let args = &self.func.blocks[id].end_args;
                let (condition, args) = words::fuse_compare(self.func, condition, [args[0], args[1]]);
                self.func.blocks[id].end = Terminator::Branch { condition, taken, next };
                self.func.blocks[id].end_args = args.to_vec();
            }
        }
    }

    fn has_cheap_scalar_form(&self, value: Value) -> bool {
        let inst = self.func[value];
        match inst.op {
            Op::Get(_) | Op::FromWord | Op::Param(_) => true,
            Op::Load { .. } => self.may_reload,
            Op::Lanes(Lanes::ShuffleBytes) => {
                self.func[inst.args[1]].op == Op::Lookup(Table::RotateLoaded)
                    && self.is_cheap[inst.args[0].index()]
            }
            Op::Lanes(Lanes::Shl64 | Lanes::Shr64) => false,
            // Its scalar form is long, so if anything must be extracted, that had better be its result.
            Op::Select => {
                inst.operands().all(|arg| self.is_cheap[arg.index()] || self.func[arg].op.is_constant())
            }
            Op::Lanes(_) | Op::Shift(..) | Op::Permute => {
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
        let (scalar_form, known) = self.scalar_forms[vector.index()];
        if known >= bits.max(1) {
            return scalar_form;
        }
        // Do not compute in every iteration of a loop what is needed only after it.
        let (defining, here) = (self.defining_blocks[vector.index()], self.defining_blocks[at.index()]);
        let in_other_loop = self.func.blocks[defining]
            .header
            .is_some_and(|own| self.func.loops_around(here).all(|h| h != own));
        if in_other_loop {
            return self.insert(at, Op::Preferred, &[vector]);
        }
        let bits = bits.next_power_of_two().clamp(8, 32);
        self.depth += 1;
        let scalar_form = (self.is_cheap[vector.index()] && self.depth < MAX_DEPTH)
            .then(|| self.scalar_form(vector, bits))
            .flatten();
        self.depth -= 1;
        self.scalar_forms[vector.index()] = match scalar_form {
            Some(scalar_form) => (
                scalar_form,
                if matches!(self.func[vector].op, Op::Get(_) | Op::Param(_)) { 32 } else { bits },
            ),
            None => (self.extract_after(vector), 32),
        };
        self.scalar_forms[vector.index()].0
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

    /// Builds the scalar form of `at` from those of its operands, valid in its low `bits`.
    fn scalar_form(&mut self, at: Value, bits: u32) -> Option<Value> {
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
            Op::Lanes(Lanes::ShuffleBytes) => self.rotated_load(at, bits),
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
            Shr32 | Sar32 | Max32 | Min32 | MaxU32 | MinU32 => (op.scalar()?, [32, 32]),
            Shl32 => (Scalar::Shl, [bits, 32]),
            Add16 if bits <= 16 => (Scalar::Add, [bits; 2]),
            Sub16 if bits <= 16 => (Scalar::Sub, [bits; 2]),
            AndNot => {
                let [a, b] = [a, b].map(|operand| self.word(operand, bits, at));
                let not_a = self.scalar_imm(at, Scalar::Xor, a, u32::MAX);
                return Some(self.scalar(at, Scalar::And, not_a, b));
            }
            MulAdd16 => {
                let is_low_half = |operand: Value| {
                    let mask =
                        self.func.match_op(operand, Op::Lanes(And)).map_or(operand, |[_, mask, _]| mask);
                    self.func.as_vector(mask).is_some_and(|quad| quad.preferred() <= 0xFFFF)
                };
                let [a, b] = (is_low_half(a) || is_low_half(b))
                    .then(|| [a, b].map(|half| self.extended(half, 16, Signedness::Signed, at)))?;
                return Some(self.scalar(at, Scalar::Mul, a, b));
            }
            _ => match op.comparison() {
                Some((condition, width)) => {
                    let signedness =
                        if condition == Condition::Gt { Signedness::Signed } else { Signedness::Unsigned };
                    let args = (bits <= width)
                        .then(|| [a, b].map(|operand| self.extended(operand, width, signedness, at)))?;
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
            Shift::Shr16 | Shift::Shr32 => (Scalar::Shr, self.extended(a, width, Signedness::Unsigned, at)),
            Shift::Sar16 | Shift::Sar32 => match self.func.match_op(a, Op::Shift(left, count as u8)) {
                Some([source, ..]) if matches!(width - count, 8 | 16) => {
                    return Some(self.extended(source, width - count, Signedness::Signed, at));
                }
                _ => (Scalar::Sar, self.extended(a, width, Signedness::Signed, at)),
            },
            Shift::Rotate32 => {
                let word = self.word(a, 32, at);
                let (up, down) = (
                    self.scalar_imm(at, Scalar::Shl, word, count),
                    self.scalar_imm(at, Scalar::Shr, word, 32 - count),
                );
                return Some(self.scalar(at, Scalar::Or, up, down));
            }
            // The preferred slot is the top of its doubleword.
            Shift::Shr64 => (Scalar::Shr, self.word(a, 32, at)),
            Shift::Shl64 => return (self.func.possible_bits(a).bits() >> 64 == 0).then(|| self.func.word(0)),
        };
        Some(self.scalar_imm(at, scalar, word, count))
    }
}
