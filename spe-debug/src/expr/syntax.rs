//! The tree of a parsed expression.

use super::Value;
use super::registers::Register;
use crate::dwarf::Entry;
use crate::dwarf::types::Type;

/// The deepest that operators and brackets may be nested. Each operator of a chain counts as one.
pub(super) const MAX_NESTING: usize = 100;
pub(super) const MAX_LENGTH: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(super) enum Node {
    Literal(Value),
    Name(Name),
    Register(Register),
    /// `$7`.
    History(usize),
    /// `$$2`; `$` is 0.
    HistoryBack(usize),
    Variable(String),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<[Node; 2]>),
    /// With the operator of a compound assignment.
    Assign(Option<Binary>, Box<[Node; 2]>),
    /// `x++` or `x--`.
    Postfix(Binary, Box<Node>),
    Conditional(Box<[Node; 3]>),
    Member(Box<Node>, String),
    Cast(Type, Box<Node>),
    /// `{1, 2, 3}`.
    Array(Vec<Node>),
}

impl Node {
    /// This node and all below it, each with its depth.
    pub(super) fn descendants(&self) -> impl Iterator<Item = (&Node, usize)> {
        let mut pending = vec![(self, 0)];
        std::iter::from_fn(move || {
            let (node, depth) = pending.pop()?;
            let children: &[Node] = match node {
                Node::Unary(_, it) | Node::Postfix(_, it) | Node::Member(it, _) | Node::Cast(_, it) => {
                    std::slice::from_ref(it)
                }
                Node::Binary(_, both) | Node::Assign(_, both) => &both[..],
                Node::Conditional(all) => &all[..],
                Node::Array(all) => all,
                _ => &[],
            };
            pending.extend(children.iter().map(|child| (child, depth + 1)));
            Some((node, depth))
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Name {
    /// It is looked up when it is evaluated, since each inlined copy of a function has its own variables.
    Local(String),
    /// `function::variable`.
    InFunction(Entry, String),
    Global(Entry),
    /// A symbol that has no debug data.
    Symbol(spe_sim::Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unary {
    Plus,
    Negate,
    Not,
    Complement,
    Dereference,
    AddressOf,
    SizeOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Comma,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    NotEqual,
    Less,
    Greater,
    AtMost,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    /// GDB's `@`.
    Repeat,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Index,
}

impl Binary {
    /// The operator that `sign` spells, and its precedence.
    pub(super) fn of(sign: &str) -> Option<(Binary, u8)> {
        use Binary::*;
        Some(match sign {
            "||" => (Or, 1),
            "&&" => (And, 2),
            "|" => (BitOr, 3),
            "^" => (BitXor, 4),
            "&" => (BitAnd, 5),
            "==" => (Equal, 6),
            "!=" => (NotEqual, 6),
            "<" => (Less, 7),
            ">" => (Greater, 7),
            "<=" => (AtMost, 7),
            ">=" => (AtLeast, 7),
            "<<" => (ShiftLeft, 8),
            ">>" => (ShiftRight, 8),
            "@" => (Repeat, 9),
            "+" => (Add, 10),
            "-" => (Subtract, 10),
            "*" => (Multiply, 11),
            "/" => (Divide, 11),
            "%" => (Remainder, 11),
            _ => return None,
        })
    }
}
