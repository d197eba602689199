//! The JIT's intermediate representation: SSA values in blocks with parameters.
//!
//! Blocks are numbered so that every edge but a loop's back edge goes to a higher number. Only
//! [`Terminator::Jump`] leads to a block with several predecessors. No value lives across a call.

mod algebra;
pub(crate) mod builder;
mod dominators;
mod known_bits;
mod op;
pub(crate) mod permute;
mod print;
pub(crate) mod verify;

use std::ops::{Index, IndexMut};

pub(crate) use dominators::Dominators;
pub(crate) use op::{
    Condition, Estimate, Float, Lanes, Op, ProbeField, Row, Scalar, Shift, Signedness, Table, Type,
};
use rustc_hash::FxHashMap;
use spe_isa::Quad;

use super::speculation::Speculation;

/// The guest registers that are passed between units in host registers: link, stack and the first arguments.
pub(crate) const PASSED_REGS: [u8; 5] = [0, 1, 3, 4, 5];

/// An instruction, and the SSA value that it defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(pub(crate) u32);

impl Value {
    /// Stands for an operand that an instruction does not have.
    pub(crate) const NONE: Value = Value(u32::MAX);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) type BlockId = usize;
/// A list of blocks that is nearly always short.
pub(crate) type Blocks = smallvec::SmallVec<[BlockId; 2]>;
pub(crate) type ExitId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Inst {
    pub(crate) op: Op,
    pub(crate) args: [Value; 3],
}

impl Inst {
    pub(crate) fn new(op: Op, given: &[Value]) -> Inst {
        Inst { op, args: std::array::from_fn(|n| given.get(n).copied().unwrap_or(Value::NONE)) }
    }

    pub(crate) fn operands(self) -> impl Iterator<Item = Value> {
        self.args.into_iter().filter(|&arg| arg != Value::NONE)
    }
}

/// An exit from the middle of compiled code to the interpreter, with the guest state at that point.
#[derive(Clone, Debug)]
pub(crate) struct SideExit {
    pub(crate) pc: u32,
    /// Instructions retired before `pc` that no [`Op::Count`] has covered.
    pub(crate) uncounted: i32,
    /// Whether the instruction count rolls back to the last [`Op::SaveFuel`].
    pub(crate) rolls_back: bool,
    /// The registers whose copy in the register file is stale, with their values.
    pub(crate) regs: Vec<(u8, Value)>,
    /// A bit for each of `regs` whose value is a vector of halved singles.
    pub(crate) halved: u128,
    /// Whether it is the fuel check of a spin-wait loop, which exits after every slice.
    pub(crate) is_spin_wait: bool,
    /// The block that has run before `pc`, and is not yet in the trace.
    pub(crate) untraced: Option<u32>,
    /// The speculation that has failed if this exit is taken.
    pub(crate) speculation: Option<Speculation>,
}

/// How control passes to another unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Goto,
    Return,
    /// A call, with the entry block and the guest address to which it should come back.
    Call(BlockId, u32),
}

/// How a block ends. The operands are in [`Block::end_args`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Terminator {
    /// Passes the operands as the target's parameters.
    Jump(BlockId),
    /// Compares two words.
    Branch { condition: Condition, taken: BlockId, next: BlockId },
    /// Subtracts `count` from the fuel, and branches to `taken` if it runs out.
    IfOutOfFuel { count: i32, taken: BlockId, next: BlockId },
    /// Counts instructions and goes to the address in the first operand. The others are the [`PASSED_REGS`].
    Transfer(Transfer, i32),
    /// Takes this side exit.
    SideExit(ExitId),
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) params: Vec<Value>,
    pub(crate) insts: Vec<Value>,
    pub(crate) end: Terminator,
    pub(crate) end_args: Vec<Value>,
    /// Whether other code enters here, passing [`PASSED_REGS`] as parameters.
    pub(crate) is_entry: bool,
    /// The header of the innermost loop that holds the block; a header names itself.
    pub(crate) header: Option<BlockId>,
    /// For a header, the one block outside the loop that jumps to it.
    pub(crate) preheader: Option<BlockId>,
    /// Code is laid out in the order of this key.
    pub(crate) layout_key: u32,
}

impl Block {
    pub(crate) fn successors(&self) -> impl Iterator<Item = BlockId> + use<> {
        let pair = match self.end {
            Terminator::Jump(to) | Terminator::Transfer(Transfer::Call(to, _), _) => [Some(to), None],
            Terminator::Branch { taken, next, .. } | Terminator::IfOutOfFuel { taken, next, .. } => {
                [Some(taken), Some(next)]
            }
            Terminator::Transfer(..) | Terminator::SideExit(_) => [None, None],
        };
        pair.into_iter().flatten()
    }
}

#[derive(Default)]
pub(crate) struct Function {
    pub(crate) insts: Vec<Inst>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) exits: Vec<SideExit>,
    /// The guest addresses for which the unit has an entry block.
    pub(crate) entries: Vec<(u32, BlockId)>,
    vectors: Vec<Quad>,
    vector_values: FxHashMap<u128, Value>,
    word_values: FxHashMap<u32, Value>,
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}

impl Function {
    /// Makes an instruction that is in no block yet.
    pub(crate) fn make(&mut self, inst: Inst) -> Value {
        self.insts.push(inst);
        Value(self.insts.len() as u32 - 1)
    }

    pub(crate) fn add_block(&mut self, header: Option<BlockId>, layout_key: u32) -> BlockId {
        let (params, insts, end_args) = (Vec::new(), Vec::new(), Vec::new());
        let end = Terminator::Jump(self.blocks.len());
        self.blocks.push(Block {
            params,
            insts,
            end,
            end_args,
            is_entry: false,
            header,
            preheader: None,
            layout_key,
        });
        self.blocks.len() - 1
    }

    pub(crate) fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.make(Inst::new(Op::Param(ty), &[]));
        self.blocks[block].params.push(param);
        param
    }

    pub(crate) fn vector(&mut self, quad: Quad) -> Value {
        *self.vector_values.entry(quad.bits()).or_insert_with(|| {
            self.insts.push(Inst::new(Op::Vector(self.vectors.len() as u32), &[]));
            self.vectors.push(quad);
            Value(self.insts.len() as u32 - 1)
        })
    }

    pub(crate) fn word(&mut self, word: u32) -> Value {
        *self.word_values.entry(word).or_insert_with(|| {
            self.insts.push(Inst::new(Op::Word(word), &[]));
            Value(self.insts.len() as u32 - 1)
        })
    }

    pub(crate) fn as_vector(&self, value: Value) -> Option<Quad> {
        match self[value].op {
            Op::Vector(index) => Some(self.vectors[index as usize]),
            _ => None,
        }
    }

    /// The word that fills a constant vector.
    pub(crate) fn as_splat(&self, value: Value) -> Option<u32> {
        self.as_vector(value).map(Quad::words).filter(|words| *words == [words[0]; 4]).map(|words| words[0])
    }

    pub(crate) fn as_word(&self, value: Value) -> Option<u32> {
        match self[value].op {
            Op::Word(word) => Some(word),
            _ => None,
        }
    }

    /// The operands of `value`, if `op` makes it.
    pub(crate) fn match_op(&self, value: Value, op: Op) -> Option<[Value; 3]> {
        (self[value].op == op).then_some(self[value].args)
    }

    /// The operand of `value` if its operation is the unary `step`, and otherwise `value` itself.
    pub(crate) fn strip(&self, step: Op, value: Value) -> Value {
        if value == Value::NONE { value } else { self.match_op(value, step).map_or(value, |[raw, ..]| raw) }
    }

    /// `word` as another word plus a constant.
    pub(crate) fn split_constant(&self, word: Value) -> (Value, u32) {
        let (mut word, mut constant) = (self.resolve(word), 0u32);
        while let Some([base, term, _]) = self.match_op(word, Op::Scalar(Scalar::Add))
            && let Some(term) = self.as_word(term)
        {
            (word, constant) = (self.resolve(base), constant.wrapping_add(term));
        }
        (word, constant)
    }

    pub(crate) fn type_of(&self, value: Value) -> Type {
        self[value].op.result().unwrap_or(Type::Vector)
    }

    fn exit_values(&self, exit: Option<ExitId>) -> impl Iterator<Item = Value> {
        exit.map_or(&[][..], |exit| &self.exits[exit as usize].regs).iter().map(|&(_, value)| value)
    }

    /// Everything that must be alive when the instruction runs: its operands and its side exit's values.
    pub(crate) fn uses(&self, value: Value) -> impl Iterator<Item = Value> {
        self[value].operands().chain(self.exit_values(self[value].op.exit()))
    }

    /// Everything that must be live at the block's terminator.
    pub(crate) fn end_uses(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let block = &self.blocks[block];
        let exit = if let Terminator::SideExit(exit) = block.end { Some(exit) } else { None };
        block.end_args.iter().copied().chain(self.exit_values(exit))
    }

    /// How often each value is used.
    pub(crate) fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.insts.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            block.insts.iter().for_each(|&value| self.uses(value).for_each(|used| counts[used.index()] += 1));
            self.end_uses(id).for_each(|used| counts[used.index()] += 1);
        }
        counts
    }

    /// If `value` is a checkpoint, its speculation.
    pub(crate) fn checkpoint_speculation(&self, value: Value) -> Option<Speculation> {
        if let Op::Checkpoint(exit) = self[value].op { self.exits[exit as usize].speculation } else { None }
    }

    pub(crate) fn predecessors(&self) -> Vec<Blocks> {
        let mut predecessors = vec![Blocks::new(); self.blocks.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            block.successors().for_each(|next| predecessors[next].push(id));
        }
        predecessors
    }

    /// The block that defines each value; block 0 for constants.
    pub(crate) fn defining_blocks(&self) -> Vec<BlockId> {
        let mut blocks = vec![0; self.insts.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            block.params.iter().chain(&block.insts).for_each(|value| blocks[value.index()] = id);
        }
        blocks
    }

    /// The headers of the loops around `block`, innermost first.
    pub(crate) fn loops_around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.blocks[block].header, |&header| {
            self.blocks[header].preheader.and_then(|before| self.blocks[before].header)
        })
    }

    /// Makes `old` another name for `new`.
    pub(crate) fn alias(&mut self, old: Value, new: Value) {
        self[old] = Inst::new(Op::Alias, &[new]);
    }

    pub(crate) fn resolve(&self, mut value: Value) -> Value {
        while value != Value::NONE && self[value].op == Op::Alias {
            value = self[value].args[0];
        }
        value
    }

    /// Replaces every use of an alias by its value, and drops the aliases.
    pub(crate) fn resolve_aliases(&mut self) {
        let (mut blocks, mut exits) = (std::mem::take(&mut self.blocks), std::mem::take(&mut self.exits));
        for block in &mut blocks {
            block.insts.retain(|&value| self[value].op != Op::Alias);
            for &value in &block.insts {
                self[value].args = self[value].args.map(|arg| self.resolve(arg));
            }
            block.end_args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
        }
        exits.iter_mut().flat_map(|exit| &mut exit.regs).for_each(|(_, value)| *value = self.resolve(*value));
        (self.blocks, self.exits) = (blocks, exits);
    }
}
