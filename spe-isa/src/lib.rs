//! The instruction set of the Cell Broadband Engine's SPU, version 1.2.

#![forbid(unsafe_code)]

mod address;
mod asm;
pub mod channel;
mod disasm;
mod encode;
pub mod event;
mod executable;
mod float;
mod idioms;
mod instruction;
pub mod mfc;
pub mod problem_state;
mod quad;
mod spec;
mod table;

pub use address::{Ea, LsAddr};
pub use asm::{AsmError, AsmOptions, Assembly, assemble, assemble_with};
pub use channel::channel_name;
pub use disasm::{Disassembly, disassemble};
pub use encode::{EncodeError, encode};
pub use instruction::Instruction;
pub use quad::Quad;
pub use spec::{Class, Cpu, Format, Operand, Pipe, Spec};
pub use table::Op;

/// The size of local store in bytes.
pub const LS_SIZE: u32 = 0x40000;
/// Ticks of the PS3's time base in a second.
pub const TIME_BASE: u64 = 79_800_000;
/// The core runs at this multiple of the time base.
pub const CYCLES_PER_TICK: u64 = 40;

/// For the sibling crates alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::asm::{MAX_SOURCE_SIZE, SPU_MACROS, find_spu_compiler};
    pub use crate::executable::{
        Binding, Contents as SectionContents, Executable, OutputSection, OutputSymbol, SEGMENT_ALIGNMENT,
        SymbolKind,
    };
    pub use crate::float::{Fpscr, double, estimate, fpscr, single};
    pub use crate::idioms::{branch_target, is_call, is_indirect_hint, is_move};
    pub use crate::quad::lanes;
}
