//! Why an expression has no value, in GDB's words where it has them.

use super::syntax::{MAX_LENGTH, MAX_NESTING};
use super::value::MAX_SIZE;
use crate::dwarf::AccessError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("A syntax error in expression, near `{0}'.")]
    Syntax(String),
    #[error("No one overload suits the arguments best. Cast them to the parameters of one of these:\n  {0}")]
    Overloaded(String),
    #[error("Invalid number \"{0}\".")]
    InvalidNumber(String),
    #[error("Invalid character '{0}' in expression.")]
    InvalidCharacter(char),
    #[error("The expression is nested more than {MAX_NESTING} deep.")]
    TooDeep,
    #[error("The expression is longer than {MAX_LENGTH} bytes.")]
    TooLong,
    #[error("The value requires {0} bytes, which is more than the limit of {MAX_SIZE}.")]
    TooLarge(u64),
    #[error("No symbol \"{0}\" in current context.")]
    NoSymbol(String),
    #[error("No {keyword} type named {name}.")]
    NoType { keyword: &'static str, name: String },
    #[error("There is no member named {0}.")]
    NoMember(String),
    #[error("No frame is currently executing in block {0}.")]
    NotExecuting(String),
    #[error("'{0}' has unknown type; cast it to its declared type")]
    UnknownType(String),
    #[error("'{0}' has unknown return type; cast the call to its declared return type")]
    UnknownResult(String),
    #[error("History has not yet reached ${0}.")]
    FutureHistory(usize),
    #[error("History does not go back to $${0}.")]
    PastHistory(usize),
    #[error("cannot subscript something of type `{0}'")]
    NotSubscriptable(String),
    #[error("value has been optimized out")]
    OptimisedOut,
    #[error("Division by zero")]
    DivisionByZero,
    /// An operator was given something that it does not take.
    #[error("{0}")]
    Invalid(&'static str),
    #[error(transparent)]
    Access(#[from] AccessError),
}

impl Error {
    pub(super) const NOT_A_NUMBER: Error =
        Error::Invalid("Argument to arithmetic operation not a number or boolean.");
    pub(super) const NOT_IN_MEMORY: Error =
        Error::Invalid("Attempt to take address of value not located in memory.");
    pub(super) const NOT_AN_LVALUE: Error = Error::Invalid("Left operand of assignment is not an lvalue.");
    pub(super) const INVALID_CAST: Error = Error::Invalid("Invalid cast.");
    pub(super) const NO_REGISTERS: Error = Error::Invalid("No registers.");
}
