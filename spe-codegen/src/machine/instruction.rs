//! An instruction: one of the SPU's, or one that stands for several until it is expanded.

use spe_isa::{Class, Op, Operand};

use super::{Label, Memory, Value, Values};
use crate::debug::Location;

/// For each byte of a result, which of two arguments' 32 bytes it is, as for `shufb`.
pub(crate) type Control = [u8; 16];
pub(crate) const ZERO: u8 = 0x80;
pub(crate) const ONES: u8 = 0xc0;
/// A byte whose value does not matter.
pub(crate) const ANY: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Immediate {
    Number(i32),
    Linked(Label, i32),
}

/// A load or store of up to a quadword, at any address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Transfer {
    pub size: u32,
    pub alignment: u32,
    /// The byte of the register that has the lowest address.
    pub position: u32,
    /// Whether it is a whole quadword of a longer access, and another whole one comes next.
    pub continues: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// The arguments are the registers that it reads, in the order of assembly text. Those of a call or a return
    /// are followed by the ones that it passes on.
    Op(Op, Immediate),
    /// A copy, of which only so many leading bytes matter.
    Copy(u32),
    Permute(Control),
    /// The low 32 bits of each product of words.
    Multiply,
    /// A copy of a pointer that is known to have this alignment.
    Aligned(u32),
    /// Its argument is the address.
    Load(Transfer),
    /// Its arguments are the value and the address.
    Store(Transfer),
    /// No access may cross it. It emits nothing.
    Fence,
    /// Marks where one of the function's [notes](super::Function::notes) takes effect. It emits nothing, and its
    /// argument does not count as used.
    Describe(usize),
}

impl From<Op> for Kind {
    fn from(op: Op) -> Kind {
        Kind::with(op, 0)
    }
}

impl Kind {
    pub(crate) const COPY: Kind = Kind::Copy(16);

    pub(crate) fn with(op: Op, immediate: i32) -> Kind {
        Kind::Op(op, Immediate::Number(immediate))
    }

    pub(crate) fn linked(op: Op, label: Label, offset: i32) -> Kind {
        Kind::Op(op, Immediate::Linked(label, offset))
    }

    pub(crate) fn op(self) -> Option<Op> {
        match self {
            Kind::Op(op, _) => Some(op),
            _ => None,
        }
    }

    pub(crate) fn label(self) -> Option<Label> {
        match self {
            Kind::Op(_, Immediate::Linked(label, _)) => Some(label),
            _ => None,
        }
    }
}

/// What an instruction does besides computing its result, from the least to the most binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    None,
    Read,
    Write,
    /// It keeps its order among all accesses and all others of its kind.
    Ordered,
    /// No instruction may cross it.
    Barrier,
}

impl Effect {
    pub(crate) fn of(op: Op) -> Effect {
        use Op::*;
        match op {
            Lqd | Lqx | Lqa | Lqr => Effect::Read,
            Stqd | Stqx | Stqa | Stqr => Effect::Write,
            Heq | Heqi | Hgt | Hgti | Hlgt | Hlgti => Effect::Ordered,
            Fscrrd | Fscrwr => Effect::Barrier,
            _ if op.spec().class == Class::Channel => Effect::Ordered,
            _ if op.spec().class == Class::Branch => Effect::Barrier,
            _ => Effect::None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub kind: Kind,
    pub result: Option<Value>,
    pub arguments: Values,
    /// What a load or store reaches. A load from the pool of constants has none.
    pub memory: Option<Box<Memory>>,
    pub location: Location,
}

impl Inst {
    pub(crate) fn new(
        kind: impl Into<Kind>,
        result: Option<Value>,
        arguments: &[Value],
        location: Location,
    ) -> Inst {
        Inst { kind: kind.into(), result, arguments: arguments.into(), memory: None, location }
    }

    pub(crate) fn copy(to: Value, from: Value, location: Location) -> Inst {
        Inst::new(Kind::COPY, Some(to), &[from], location)
    }

    pub(crate) fn reaching(self, memory: Memory) -> Inst {
        Inst { memory: Some(Box::new(memory)), ..self }
    }

    pub(crate) fn effect(&self) -> Effect {
        match self.kind {
            _ if self.memory.as_ref().is_some_and(|memory| memory.aliasing.is_volatile) => Effect::Ordered,
            Kind::Op(_, Immediate::Linked(Label::Pool(_) | Label::StackOverflow, _)) => Effect::None,
            Kind::Op(op, _) => Effect::of(op),
            Kind::Load(_) => Effect::Read,
            Kind::Store(_) => Effect::Write,
            Kind::Fence => Effect::Ordered,
            _ => Effect::None,
        }
    }

    /// Whether its result depends on nothing but virtual registers, so that it may be computed anywhere.
    pub(crate) fn is_movable(&self) -> bool {
        self.effect() == Effect::None
            && self.result.is_some_and(|result| !result.is_physical())
            && !self.arguments.iter().any(|argument| argument.is_physical())
    }

    /// Whether it must stay though no instruction uses its result.
    pub(crate) fn is_required(&self) -> bool {
        self.effect() > Effect::Read || self.result.is_some_and(Value::is_physical)
    }

    pub(crate) fn is_call(&self) -> bool {
        matches!(self.kind.op(), Some(Op::Brsl | Op::Bisl))
    }

    pub(crate) fn is_note(&self) -> bool {
        matches!(self.kind, Kind::Describe(_))
    }

    /// Whether its first argument must be in the register of its result.
    pub(crate) fn is_tied(&self) -> bool {
        self.kind.op().is_some_and(|op| op.spec().operands.first() == Some(&Operand::RtInOut))
    }

    /// The values that it needs.
    pub(crate) fn uses(&self) -> &[Value] {
        if self.is_note() { &[] } else { &self.arguments }
    }

    pub(crate) fn rename(&mut self, mut new: impl FnMut(Value) -> Value) {
        self.arguments.iter_mut().for_each(|argument| *argument = new(*argument));
    }
}
