//! Expressions: reading them with GNU as's precedence, and their arithmetic.

use super::Assembler;
use super::error::{Cause, Result, excerpt, in_range};
use super::scan::{Scanner, integer};
use super::sections::PieceId;
use super::symbols::SymbolId;

const MAX_NESTING: usize = 100;

/// A number, or an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Value {
    /// For an address, this counts from the start of `piece` until linking, and from 0 afterwards.
    pub number: i64,
    pub piece: Option<PieceId>,
}

impl From<i64> for Value {
    fn from(number: i64) -> Value {
        Value { number, piece: None }
    }
}

/// An expression in postfix order, so that a long one needs no deep recursion.
pub(super) type Expr = Vec<Term>;

#[derive(Clone, Copy)]
pub(super) enum Term {
    Value(Value),
    Symbol(SymbolId),
    Operator(Operator),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Or,
    OrNot,
    And,
    Xor,
    Add,
    Subtract,
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Both,
    Either,
}

/// Whether sections have their addresses yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Assembling,
    Linked,
}

/// Each operator and its precedence. Longer spellings come first.
const OPERATORS: &[(&str, Operator, u8)] = &[
    ("<<", Operator::ShiftLeft, 6),
    (">>", Operator::ShiftRight, 6),
    ("==", Operator::Equal, 3),
    ("!=", Operator::Unequal, 3),
    ("<>", Operator::Unequal, 3),
    ("<=", Operator::LessOrEqual, 3),
    (">=", Operator::GreaterOrEqual, 3),
    ("&&", Operator::Both, 2),
    ("||", Operator::Either, 1),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
    ("|", Operator::Or, 5),
    ("!", Operator::OrNot, 5),
    ("&", Operator::And, 5),
    ("^", Operator::Xor, 5),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("<", Operator::Less, 3),
    (">", Operator::Greater, 3),
];

impl Operator {
    /// Before linking, the only arithmetic on addresses is that which holds wherever they will lie.
    pub(super) fn apply(self, left: Value, right: Value, phase: Phase) -> Result<Value> {
        let linked = phase == Phase::Linked;
        use Operator::*;
        let relates =
            matches!(self, Subtract | Equal | Unequal | Less | LessOrEqual | Greater | GreaterOrEqual);
        let piece = match (left.piece, right.piece) {
            (None, None) => None,
            (Some(a), Some(b)) if relates && (a == b || linked) => None,
            (piece, None) if matches!(self, Add | Subtract) => piece,
            (None, piece) if self == Add => piece,
            (a, b) if linked => a.or(b),
            _ => return Err(Cause::NotConstant),
        };
        let (a, b) = (left.number, right.number);
        let shift = u32::try_from(b).unwrap_or(u32::MAX);
        let number = match self {
            Divide | Remainder if b == 0 => return Err(Cause::DivisionByZero),
            Multiply => a.wrapping_mul(b),
            Divide => a.wrapping_div(b),
            Remainder => a.wrapping_rem(b),
            ShiftLeft => a.unbounded_shl(shift),
            ShiftRight => (a as u64).unbounded_shr(shift) as i64,
            Or => a | b,
            OrNot => a | !b,
            And => a & b,
            Xor => a ^ b,
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            Equal => -i64::from(a == b),
            Unequal => -i64::from(a != b),
            Less => -i64::from(a < b),
            LessOrEqual => -i64::from(a <= b),
            Greater => -i64::from(a > b),
            GreaterOrEqual => -i64::from(a >= b),
            Both => i64::from(a != 0 && b != 0),
            Either => i64::from(a != 0 || b != 0),
        };
        Ok(Value { number, piece })
    }
}

/// Appends "`operator` `number`" to an expression.
pub(super) fn combine(expr: &mut Expr, operator: Operator, number: i64) {
    expr.extend([Term::Value(number.into()), Term::Operator(operator)]);
}

impl Assembler {
    pub(super) fn expression(&mut self, text: &mut Scanner) -> Result<Expr> {
        let mut expr = Vec::new();
        self.operations(text, &mut expr, 0, 0)?;
        Ok(expr)
    }

    /// Reads an expression whose value has to be known already.
    pub(super) fn known_value(&mut self, text: &mut Scanner) -> Result<Value> {
        let expr = self.expression(text)?;
        self.symbols.evaluate(&expr)
    }

    pub(super) fn constant(&mut self, text: &mut Scanner) -> Result<i64> {
        match self.known_value(text)? {
            Value { number, piece: None } => Ok(number),
            _ => Err(Cause::NotConstant),
        }
    }

    /// Reads a constant that cannot be negative.
    pub(super) fn count(&mut self, what: &'static str, text: &mut Scanner) -> Result<u32> {
        Ok(in_range(what, self.constant(text)?, 0, u32::MAX.into())? as u32)
    }

    /// Reads a further argument, which may be missing or left empty.
    pub(super) fn optional_constant(&mut self, text: &mut Scanner) -> Result<Option<i64>> {
        let given = text.eat(",") && !text.is_empty() && !text.rest().starts_with(',');
        given.then(|| self.constant(text)).transpose()
    }

    /// Reads terms for as long as the operators between them bind more tightly than `floor`.
    fn operations(&mut self, text: &mut Scanner, expr: &mut Expr, floor: u8, depth: usize) -> Result<()> {
        self.term(text, expr, depth)?;
        while let Some(&(spelling, operator, precedence)) =
            OPERATORS.iter().find(|row| text.rest().starts_with(row.0)).filter(|row| row.2 > floor)
        {
            text.eat(spelling);
            self.operations(text, expr, precedence, depth + 1)?;
            expr.push(Term::Operator(operator));
        }
        Ok(())
    }

    fn term(&mut self, text: &mut Scanner, expr: &mut Expr, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Cause::TooDeep("the parts of this expression", MAX_NESTING));
        }
        if text.eat("(") {
            self.operations(text, expr, 0, depth + 1)?;
            return text.close();
        }
        let Some(sign) = ["+", "-", "~", "!"].into_iter().find(|sign| text.eat(sign)) else {
            expr.push(self.atom(text)?);
            return Ok(());
        };
        self.term(text, expr, depth + 1)?;
        match sign {
            "-" => combine(expr, Operator::Multiply, -1),
            "~" => combine(expr, Operator::Xor, -1),
            "!" => {
                combine(expr, Operator::Equal, 0);
                combine(expr, Operator::And, 1);
            }
            _ => {}
        }
        Ok(())
    }

    fn atom(&mut self, text: &mut Scanner) -> Result<Term> {
        let start = *text;
        let word = text.word();
        if word.is_empty() || word.starts_with('$') {
            return Err(start.expected("a number or symbol"));
        }
        if word == "." {
            return Ok(Term::Value(self.sections.here()));
        }
        if !word.starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(Term::Symbol(self.symbols.named(word)));
        }
        if let Some(label) = word.strip_suffix(['b', 'B']).and_then(|digits| digits.parse().ok()) {
            return self.symbols.previous_numbered(label).map(Term::Symbol);
        }
        if let Some(label) = word.strip_suffix(['f', 'F']).and_then(|digits| digits.parse().ok()) {
            return Ok(Term::Symbol(self.symbols.next_numbered(label)));
        }
        match integer(word).map(u64::try_from) {
            Some(Ok(number)) => Ok(Term::Value((number as i64).into())),
            _ => Err(Cause::BadNumber(excerpt(word), 64)),
        }
    }
}
