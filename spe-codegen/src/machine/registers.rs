//! The roles that the SPU's ABI, and this back end, give to registers.

use std::ops::Range;

use super::Value;

pub(crate) const COUNT: u32 = 128;

pub(crate) const LINK: Value = Value(0);
/// Its first word is the stack pointer, and its second the bytes of stack that are left.
pub(crate) const STACK: Value = Value(1);
/// Points to the unnamed arguments of a variadic call. The ABI leaves this register to the language.
pub(crate) const VARIADIC: Value = Value(2);
/// Keeps the frame's base while the stack pointer moves.
pub(crate) const FRAME: Value = Value(127);

/// They hold arguments and results.
pub(crate) const ARGUMENTS: Range<u32> = 3..75;
/// A callee keeps their values.
pub(crate) const PRESERVED: Range<u32> = 80..128;

/// These and the next two are never allocated. They hold the spilled operands of one instruction.
pub(crate) const RELOADED: [Value; 3] = [Value(75), Value(76), Value(77)];
/// Holds an offset that is too large for its instruction.
pub(crate) const OFFSET: Value = Value(78);
/// Is free in a prologue, and holds the target of a tail call.
pub(crate) const SCRATCH: Value = Value(79);

/// The bytes at the base of a frame, for the back chain and a callee's link.
pub(crate) const FRAME_HEADER: u32 = 32;
