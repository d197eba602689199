//! A function as SPU instructions, from selection until it is emitted.
//!
//! It is in SSA form, with block parameters for phis, until registers are allocated. Every value is a quadword.

mod builder;
mod cfg;
mod instruction;
mod memory;
pub(crate) mod registers;

use std::fmt;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use self::builder::{Builder, Byte, splat};
pub(crate) use self::cfg::Cfg;
pub(crate) use self::instruction::{ANY, Control, Effect, Immediate, Inst, Kind, ONES, Transfer, ZERO};
pub(crate) use self::memory::{Extent, Memory, locate_accesses};
use crate::debug::{Location, Scope};
use crate::ir::{Description, Symbol};

/// A virtual register, or one of the SPU's if it is below 128.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(pub u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn is_physical(self) -> bool {
        self.0 < registers::COUNT
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_physical() { '$' } else { '%' }, self.0)
    }
}

pub(crate) type Values = SmallVec<[Value; 4]>;

/// An index into [`Function::blocks`]. The entry is 0.
pub(crate) type BlockId = usize;

/// A number that is known only when the program is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Label {
    Symbol(Symbol),
    Block(BlockId),
    /// One of this function's jump tables.
    Table(usize),
    /// A quadword in the program's pool of constants.
    Pool([u8; 16]),
    /// The function's last word, which stops the program because its stack is used up.
    StackOverflow,
    /// The stack that this function's callees use before one of them checks again.
    CalleeStack,
    /// The stack that the program starts with.
    FreeStack,
    /// The instruction of this index in the function, for a hint.
    Word(usize),
}

/// A value that no instruction defines until selection ends. An address fills only the first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Undefined,
    Bits(u128),
    Address(Label, i32),
    /// An offset into one of the function's [slots](Function::slots).
    Frame(usize, i32),
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub target: BlockId,
    pub arguments: Vec<Value>,
}

impl Edge {
    pub(crate) fn to(target: BlockId) -> Edge {
        Edge { target, arguments: Vec::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) enum End {
    Jump(Edge),
    /// Takes the first edge if the condition's first word is not zero. Until selection ends, that word is a mask.
    Branch {
        condition: Value,
        edges: [Edge; 2],
        probability: Option<f32>,
    },
    /// Goes to an address from a jump table. The edges have no arguments.
    Indirect {
        address: Value,
        edges: Vec<Edge>,
    },
    /// Leaves the function by a return or a tail call, whose branch this is.
    Leave(Inst),
    #[default]
    Unreachable,
}

impl End {
    pub(crate) fn edges(&self) -> &[Edge] {
        match self {
            End::Jump(edge) => std::slice::from_ref(edge),
            End::Branch { edges, .. } => edges,
            End::Indirect { edges, .. } => edges,
            End::Leave(_) | End::Unreachable => &[],
        }
    }

    pub(crate) fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            End::Jump(edge) => std::slice::from_mut(edge),
            End::Branch { edges, .. } => edges,
            End::Indirect { edges, .. } => edges,
            End::Leave(_) | End::Unreachable => &mut [],
        }
    }

    /// What the branch itself reads.
    pub(crate) fn operands(&self) -> &[Value] {
        match self {
            End::Branch { condition: value, .. } | End::Indirect { address: value, .. } => {
                std::slice::from_ref(value)
            }
            End::Leave(branch) => &branch.arguments,
            End::Jump(_) | End::Unreachable => &[],
        }
    }

    pub(crate) fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            End::Branch { condition: value, .. } | End::Indirect { address: value, .. } => {
                std::slice::from_mut(value)
            }
            End::Leave(branch) => &mut branch.arguments,
            End::Jump(_) | End::Unreachable => &mut [],
        }
    }

    /// The branch's operands and its edges' arguments.
    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.arguments)).copied()
    }

    pub(crate) fn rename(&mut self, mut new: impl FnMut(Value) -> Value) {
        self.operands_mut().iter_mut().for_each(|value| *value = new(*value));
        self.edges_mut()
            .iter_mut()
            .flat_map(|edge| &mut edge.arguments)
            .for_each(|value| *value = new(*value));
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub parameters: Vec<Value>,
    pub code: Vec<Inst>,
    pub end: End,
    pub end_location: Location,
}

/// Where a variable of the source is, from a [`Kind::Describe`] on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Note {
    pub description: Description,
    /// Which bytes of the quadword hold the value.
    pub start: u32,
    pub size: u32,
    /// Where the value is if the instruction has no argument.
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Nowhere,
    Register(Value),
    Bits(u128),
    /// The value is the address that lies this far above the frame's base.
    FrameAddress(i32),
    /// The value is in the quadword that lies this far above the frame's base.
    Spilled(i32),
}

#[derive(Default)]
pub(crate) struct Function {
    /// Some may be unreachable.
    pub blocks: Vec<Block>,
    /// The size of each object on the stack. Each starts a quadword, and shares none.
    pub slots: Vec<u32>,
    pub tables: Vec<Vec<BlockId>>,
    pub notes: Vec<Note>,
    /// Whether the stack pointer moves after the prologue.
    pub has_dynamic_stack: bool,
    /// Whether it gives part of the stack to the heap.
    pub uses_heap: bool,
    pub prefers_size: bool,
    /// The bytes of the frame that are in use so far.
    pub frame_size: u32,
    pub scope: Option<Scope>,
    /// For each virtual register, its constant if it is one.
    virtuals: Vec<Option<Constant>>,
    interned: FxHashMap<Constant, Value>,
}

impl Function {
    pub(crate) fn value_count(&self) -> usize {
        registers::COUNT as usize + self.virtuals.len()
    }

    pub(crate) fn new_value(&mut self) -> Value {
        self.virtuals.push(None);
        Value(self.value_count() as u32 - 1)
    }

    pub(crate) fn new_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    pub(crate) fn intern(&mut self, constant: Constant) -> Value {
        let next = Value(self.value_count() as u32);
        *self.interned.entry(constant).or_insert_with(|| {
            self.virtuals.push(Some(constant));
            next
        })
    }

    pub(crate) fn constant(&self, value: Value) -> Option<Constant> {
        self.virtuals[value.index().checked_sub(registers::COUNT as usize)?]
    }

    pub(crate) fn bits(&self, value: Value) -> Option<u128> {
        match self.constant(value)? {
            Constant::Bits(bits) => Some(bits),
            _ => None,
        }
    }

    /// The register that the frame's contents are addressed from.
    pub(crate) fn frame_base(&self) -> Value {
        if self.has_dynamic_stack { registers::FRAME } else { registers::STACK }
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Inst> {
        let leaving = self.blocks.iter().filter_map(|block| match &block.end {
            End::Leave(branch) => Some(branch),
            _ => None,
        });
        self.blocks.iter().flat_map(|block| &block.code).chain(leaving)
    }

    /// Replaces every use of a value.
    pub(crate) fn rename(&mut self, new: impl Fn(Value) -> Value) {
        for block in &mut self.blocks {
            block.code.iter_mut().for_each(|inst| inst.rename(&new));
            block.end.rename(&new);
        }
    }

    /// For each value, the instruction that computes it from its arguments alone.
    pub(crate) fn definitions(&self) -> Definitions {
        let mut definitions = Definitions::default();
        self.instructions().filter(|inst| inst.is_movable()).for_each(|inst| definitions.insert(inst));
        definitions
    }
}

#[derive(Default)]
pub(crate) struct Definitions(FxHashMap<Value, (Kind, Values)>);

impl Definitions {
    pub(crate) fn insert(&mut self, inst: &Inst) {
        self.0.extend(inst.result.map(|result| (result, (inst.kind, inst.arguments.clone()))));
    }

    pub(crate) fn get(&self, value: Value) -> Option<(Kind, &[Value])> {
        self.0.get(&value).map(|(kind, arguments)| (*kind, &arguments[..]))
    }

    /// The arguments of the instruction that computes `value`, if that is an `op`.
    pub(crate) fn arguments<const N: usize>(&self, value: Value, op: spe_isa::Op) -> Option<[Value; N]> {
        self.get(value).filter(|(kind, _)| kind.op() == Some(op))?.1.try_into().ok()
    }
}
