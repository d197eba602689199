//! C expressions and the values that they give, in GDB's syntax and output formats.
//!
//! These are the signatures only: until their bodies land, every evaluation is an error.

use std::ops::Range;

use crate::dwarf::{Address, Frame, Place, Program, Target};

/// Displays as GDB's message, such as `No symbol "x" in current context.`
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("Expressions are not available yet.")]
    Unavailable,
}

/// A parsed expression, which can be evaluated again and again.
#[derive(Clone, Debug)]
pub(crate) struct Expression;

impl Expression {
    /// Names must be known at `place`, or globally without one.
    pub(crate) fn parse(_program: &Program, _place: Option<Place>, _text: &str) -> Result<Expression, Error> {
        Err(Error::Unavailable)
    }

    /// Whether it names a local variable, so that a watchpoint on it ends with the frame.
    pub(crate) fn uses_frame(&self) -> bool {
        false
    }
}

/// A typed value, with the bytes that it had when it was evaluated.
#[derive(Clone, Debug)]
pub(crate) struct Value;

impl Value {
    /// An `int`, as for `$_exitcode` or `$bpnum`.
    pub(crate) fn int(_number: i32) -> Value {
        Value
    }

    /// Where it lies, if in memory.
    pub(crate) fn address(&self) -> Option<Address> {
        None
    }

    pub(crate) fn size(&self) -> u64 {
        0
    }

    /// `None` if any of it is optimised out or could not be read.
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        None
    }

    /// The number that a scalar holds.
    pub(crate) fn to_integer(&self) -> Result<i128, Error> {
        Err(Error::Unavailable)
    }

    /// What `x`, `break *` and `disassemble` make of it: a pointer's or integer's value, or the address of
    /// an array or function.
    pub(crate) fn to_address(&self) -> Result<Address, Error> {
        Err(Error::Unavailable)
    }

    pub(crate) fn is_void(&self) -> bool {
        true
    }
}

/// The value history (`$`, `$$2`, `$7`) and the convenience variables (`$name`).
#[derive(Default)]
pub(crate) struct Variables {}

impl Variables {
    /// Adds to the history, and gives the number of `$N`.
    pub(crate) fn record(&mut self, _value: Value) -> usize {
        0
    }

    /// `name` has no `$`.
    pub(crate) fn set(&mut self, _name: &str, _value: Value) {}
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Style {
    /// As `print`, `finish` and watchpoints show a value: a pointer has its type, `(int *) 0x1f00 <table>`.
    #[default]
    Print,
    /// As `info locals` does.
    Variable,
    /// As a backtrace does: anything but a scalar is `...`.
    Argument,
}

/// The default is that of GDB's `print`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub(crate) style: Style,
    /// One of `xduotzacfs`.
    pub(crate) letter: Option<char>,
    /// `set print pretty`.
    pub(crate) pretty: bool,
    /// `set print elements`, and `usize::MAX` for unlimited.
    pub(crate) elements: usize,
    /// `set print repeats`, likewise.
    pub(crate) repeats: usize,
}

impl Default for Format {
    fn default() -> Format {
        Format { style: Style::Print, letter: None, pretty: false, elements: 200, repeats: 10 }
    }
}

/// Where expressions are evaluated. Before the program runs, `target` is a clone of the program and there
/// is no frame. After an assignment, frames must be found again.
pub(crate) struct Context<'a> {
    pub(crate) program: &'a Program,
    pub(crate) target: &'a mut dyn Target,
    pub(crate) frame: Option<&'a Frame>,
    pub(crate) variables: &'a mut Variables,
}

impl Context<'_> {
    /// Parses `text` in the frame's scope.
    pub(crate) fn parse(&self, text: &str) -> Result<Expression, Error> {
        Expression::parse(self.program, self.frame.map(|frame| frame.call.place()), text)
    }

    pub(crate) fn evaluate(&mut self, _expression: &Expression) -> Result<Value, Error> {
        Err(Error::Unavailable)
    }

    /// Parses and evaluates. Registers are `$r3` (with `.v4_int32` and so on), `$pc`, `$sp`, `$lr`, `$id`,
    /// `$fpscr`, `$srr0`, `$lslr`, `$decr` and `$decr_status`.
    pub(crate) fn value_of(&mut self, _text: &str) -> Result<Value, Error> {
        Err(Error::Unavailable)
    }

    /// Evaluates a condition.
    pub(crate) fn holds(&mut self, _expression: &Expression) -> Result<bool, Error> {
        Err(Error::Unavailable)
    }

    /// Evaluates for a watchpoint, and also gives the address and size of all memory that the value depends
    /// on, or `None` if it depends on a register that holds a variable.
    pub(crate) fn watch(
        &mut self,
        _expression: &Expression,
    ) -> (Result<Value, Error>, Option<Vec<(Address, u64)>>) {
        (Err(Error::Unavailable), None)
    }

    /// What cannot be read is shown as `<optimized out>` or `<error: ...>`.
    pub(crate) fn show(&self, _value: &Value, _format: Format) -> String {
        String::new()
    }

    /// The string at `address` as `x/s` shows it, and how many bytes that took.
    pub(crate) fn show_string(&self, _address: Address, _format: Format) -> Result<(String, u64), Error> {
        Err(Error::Unavailable)
    }

    /// One unit of `x`: 1, 2, 4, 8 or 16 bytes in the format of `letter`, padded as `x` pads.
    pub(crate) fn show_unit(&self, _address: Address, _size: usize, _letter: char) -> Result<String, Error> {
        Err(Error::Unavailable)
    }

    /// The frame's arguments, in order.
    pub(crate) fn arguments(&self) -> Vec<(String, Value)> {
        Vec::new()
    }

    /// The frame's local variables, innermost block first.
    pub(crate) fn locals(&self) -> Vec<(String, Value)> {
        Vec::new()
    }

    /// The variables at file scope in the frame's source file.
    pub(crate) fn globals(&self) -> Vec<(String, Value)> {
        Vec::new()
    }

    /// What the function of `callee`, a frame that has just returned, gave. `None` if it is void or unknown.
    pub(crate) fn return_value(&self, _callee: &Frame) -> Option<Value> {
        None
    }

    /// What follows `type = `, for an expression or the name of a type.
    pub(crate) fn whatis(&mut self, _text: &str) -> Result<String, Error> {
        Err(Error::Unavailable)
    }

    /// The same with typedefs resolved and the members listed.
    pub(crate) fn ptype(&mut self, _text: &str) -> Result<String, Error> {
        Err(Error::Unavailable)
    }

    /// The members, elements or target of a value that fall in `range`.
    pub(crate) fn children(&self, _value: &Value, _range: Range<usize>) -> Vec<(String, Value)> {
        Vec::new()
    }

    /// Where the last word of a partial expression starts, and the names that it could become.
    pub(crate) fn complete(&mut self, text: &str) -> (usize, Vec<String>) {
        (text.len(), Vec::new())
    }
}
