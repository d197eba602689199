//! The instruction set of the Cell Broadband Engine's SPU, version 1.2.

#![forbid(unsafe_code)]

mod instruction;
mod quad;
mod spec;
mod table;

pub use instruction::Instruction;
pub use quad::Quad;
pub use spec::{Class, Cpu, Format, Operand, Pipe, Spec};
pub use table::Op;

/// The size of local store in bytes.
pub const LS_SIZE: u32 = 0x40000;
