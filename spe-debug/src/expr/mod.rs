//! C expressions and the values that they give, in GDB's syntax and output formats.
//!
//! Text goes through the `lexer` and the `parser` to an [`Expression`]; a [`Context`] evaluates that to a
//! [`Value`], and shows it.

mod assign;
mod browse;
mod call;
mod cpp;
mod error;
mod evaluate;
mod lexer;
mod number;
mod operators;
mod parse_types;
mod parser;
mod pieces;
mod registers;
mod rust;
mod show;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod type_names;
mod value;
mod variables;

pub(crate) use self::type_names::name as type_name;
pub(crate) use browse::{Parts, RESULT_REGISTERS};
pub(crate) use error::Error;
use evaluate::Evaluator;
pub(crate) use lexer::escape;
use parser::Parser;
pub(crate) use registers::register_names;
use show::Printer;
pub(crate) use show::{Format, Style};
use syntax::{Name, Node};
pub(crate) use value::Value;
pub(crate) use variables::Variables;

use crate::dwarf::types::{Kind, Type};
use crate::dwarf::{Address, Frame, Place, Program, Scope, Target};

/// A parsed expression, which can be evaluated again and again.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    root: Node,
    uses_frame: bool,
}

impl Expression {
    /// Parses `text`. Names are resolved at `place`, or in the global scope without one.
    pub(crate) fn parse(program: &Program, place: Option<Place>, text: &str) -> Result<Expression, Error> {
        let mut scopes = place.map_or_else(Vec::new, |place| program.scopes_at(place));
        if scopes.is_empty() {
            scopes.push(program.global_scope());
        }
        Expression::parse_in(program, &scopes, text)
    }

    fn parse_in(program: &Program, scopes: &[Scope], text: &str) -> Result<Expression, Error> {
        let mut parser = Parser::new(program, scopes, text)?;
        Ok(Expression { root: parser.whole()?, uses_frame: parser.uses_frame })
    }

    /// Whether it assigns or calls.
    pub(crate) fn has_effects(&self) -> bool {
        self.root
            .descendants()
            .any(|(node, _)| matches!(node, Node::Assign(..) | Node::Postfix(..) | Node::Call(_)))
    }

    /// Whether it names a local variable, so that a watchpoint on it ends with the frame.
    pub(crate) fn uses_frame(&self) -> bool {
        self.uses_frame
    }
}

/// The address and size of each stretch of memory that a value depends on.
pub(crate) type Inputs = Vec<(Address, u64)>;

/// The environment in which expressions are evaluated. Before the program runs, `target` is a clone of the
/// program and there is no frame. After an assignment, the stack must be unwound again.
pub(crate) struct Context<'a> {
    pub(crate) program: &'a Program,
    pub(crate) target: &'a mut dyn Target,
    pub(crate) frame: Option<&'a Frame>,
    pub(crate) variables: &'a mut Variables,
}

impl Context<'_> {
    /// Parses `text` in the frame's scope.
    pub(crate) fn parse(&self, text: &str) -> Result<Expression, Error> {
        Expression::parse_in(self.program, &self.program.scopes_of(self.frame)[..1], text)
    }

    pub(crate) fn evaluate(&mut self, expression: &Expression) -> Result<Value, Error> {
        self.watch(expression).0
    }

    /// Parses and evaluates. Registers are `$r3` (with `.v4_int32` and so on), `$pc`, `$sp`, `$lr`, `$id`,
    /// `$fpscr`, `$srr0`, `$lslr`, `$decr` and `$decr_status`.
    pub(crate) fn value_of(&mut self, text: &str) -> Result<Value, Error> {
        let expression = self.parse(text)?;
        self.evaluate(&expression)
    }

    /// Reads a value as the source would have it at the frame's line, unless it has been read.
    fn fetch(&self, value: Value) -> Result<Value, Error> {
        self.printer(Format::default()).fetch(value)
    }

    fn printer(&self, format: Format) -> Printer<'_> {
        Printer::new(self.program, self.target, self.frame, format)
    }

    /// Evaluates a condition.
    pub(crate) fn holds(&mut self, expression: &Expression) -> Result<bool, Error> {
        Evaluator::new(self).truth(&expression.root)
    }

    /// Evaluates for a watchpoint, and also returns all memory that the value depends on, or `None` if it
    /// depends on a register or on a variable that moves.
    pub(crate) fn watch(&mut self, expression: &Expression) -> (Result<Value, Error>, Option<Inputs>) {
        let mut evaluator = Evaluator::new(self);
        let value = evaluator.evaluate(&expression.root).and_then(|value| {
            match (&expression.root, value.ty.underlying()) {
                (Node::Name(Name::Symbol(symbol)), Kind::Opaque(_)) => {
                    Err(Error::UnknownType(symbol.name.clone()))
                }
                _ => evaluator.fetch(value),
            }
        });
        (value, evaluator.inputs)
    }

    /// Assigns the value of the expression `text` to `place`, and returns what it then holds.
    pub(crate) fn assign(&mut self, place: &Value, text: &str) -> Result<Value, Error> {
        let new = self.value_of(text)?;
        Evaluator::new(self).assign(place.clone(), new)
    }

    /// Formats a value. What cannot be read is shown as `<optimized out>` or `<error: ...>`.
    pub(crate) fn show(&self, value: &Value, format: Format) -> String {
        self.printer(format).whole(value)
    }

    /// The string at `address` as `x/s` shows it, and how many bytes that took.
    pub(crate) fn show_string(&self, address: Address, format: Format) -> Result<(String, u64), Error> {
        Printer::new(self.program, self.target, None, format).string_at(address)
    }

    /// What `%s` prints: the characters of an array, or those that a pointer points to.
    pub(crate) fn string(&self, value: &Value) -> Result<Vec<u8>, Error> {
        if matches!(value.ty.underlying(), Kind::Array { length: Some(1..), .. }) {
            return Ok(value.known_bytes()?.iter().copied().take_while(|&byte| byte != 0).collect());
        }
        let address = value.to_address()?;
        if address.number() == 0 {
            return Ok(b"(null)".into());
        }
        let (mut bytes, printer) = (Vec::new(), self.printer(Format::default()));
        while (bytes.len() as u64) < value::MAX_SIZE {
            match printer.byte_at(address.offset(bytes.len() as i64))? {
                0 => break,
                byte => bytes.push(byte),
            }
        }
        Ok(bytes)
    }

    /// One unit of `x`: 1, 2, 4, 8 or 16 bytes in the format of `letter`, padded as `x` pads.
    pub(crate) fn show_unit(&self, address: Address, size: usize, letter: char) -> Result<String, Error> {
        let mut bytes = vec![0; size.clamp(1, 16)];
        self.program.read(self.target, address, &mut bytes)?;
        let printer = Printer::new(self.program, self.target, None, Format::default());
        Ok(match letter {
            'x' => printer.formatted(&bytes, 'z'),
            't' => format!("{:0>1$}", printer.formatted(&bytes, 't'), 8 * bytes.len()),
            _ => printer.formatted(&bytes, letter),
        })
    }

    /// The type that `text` names or that its value has, and whether `text` is a type's name.
    fn type_of(&mut self, text: &str) -> Result<(Type, bool), Error> {
        let scopes = self.program.scopes_of(self.frame);
        let mut parser = Parser::new(self.program, &scopes[..1], text)?;
        match parser.type_name()? {
            Some(ty) => parser.expect_end().map(|()| (ty, true)),
            None => Ok((Evaluator::new(self).type_of(&parser.whole()?)?, false)),
        }
    }

    /// The text of `whatis`, for an expression or a type's name. A typedef's name is resolved by one level.
    pub(crate) fn whatis(&mut self, text: &str) -> Result<String, Error> {
        let (ty, is_name) = self.type_of(text)?;
        Ok(type_names::name(match ty.kind() {
            Kind::Alias { target, .. } if is_name => target,
            _ => &ty,
        }))
    }

    /// The text of `ptype`, which resolves typedefs and lists members.
    pub(crate) fn ptype(&mut self, text: &str) -> Result<String, Error> {
        Ok(type_names::definition(&self.type_of(text)?.0))
    }
}
