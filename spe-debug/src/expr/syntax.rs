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
    /// The function, and then its arguments.
    Call(Vec<Node>),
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
                Node::Array(all) | Node::Call(all) => all,
                _ => &[],
            };
            pending.extend(children.iter().map(|child| (child, depth + 1)));
            Some((node, depth))
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Name {
    /// A local variable. It is looked up at evaluation, since each inlined copy of a function has its own.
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
        Some(match sign {
            "||" => (Binary::Or, 1),
            "&&" => (Binary::And, 2),
            "|" => (Binary::BitOr, 3),
            "^" => (Binary::BitXor, 4),
            "&" => (Binary::BitAnd, 5),
            "==" => (Binary::Equal, 6),
            "!=" => (Binary::NotEqual, 6),
            "<" => (Binary::Less, 7),
            ">" => (Binary::Greater, 7),
            "<=" => (Binary::AtMost, 7),
            ">=" => (Binary::AtLeast, 7),
            "<<" => (Binary::ShiftLeft, 8),
            ">>" => (Binary::ShiftRight, 8),
            "@" => (Binary::Repeat, 9),
            "+" => (Binary::Add, 10),
            "-" => (Binary::Subtract, 10),
            "*" => (Binary::Multiply, 11),
            "/" => (Binary::Divide, 11),
            "%" => (Binary::Remainder, 11),
            _ => return None,
        })
    }
}
