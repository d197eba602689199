//! The block trace, through which compiled code tells observers which instructions it has run.

use spe_isa::{Instruction, LsAddr};

/// One block that has run.
///
/// A block is a straight run of at least one instruction. Only its last may be a branch, an `hbr` with a
/// register, or a channel instruction other than a write of an MFC parameter.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TraceEntry {
    /// Unique in the process, and always the same instructions at the same address. Equal code may have
    /// several numbers.
    pub block: u32,
    /// The target of the hint, if the block ends with an `hbr`. The stack pointer, if it ends with a call or
    /// an indirect branch.
    pub value: u32,
}

/// Finds the code of the blocks in a trace.
pub(crate) trait BlockTable {
    fn block(&self, id: u32) -> (LsAddr, &[Instruction]);
}

/// The blocks that compiled code has run since observers were last told.
pub struct BlockTrace<'a> {
    pub(crate) entries: &'a [TraceEntry],
    pub(crate) table: &'a dyn BlockTable,
    /// Whether the last instruction is a channel instruction that is only about to run.
    pub(crate) ends_with_current: bool,
}

impl BlockTrace<'_> {
    /// The blocks, in the order in which they ran.
    #[inline]
    pub fn entries(&self) -> &[TraceEntry] {
        self.entries
    }

    /// The address and instructions of a block among [`Self::entries`]. This is a search, so cache the result.
    pub fn block(&self, id: u32) -> (LsAddr, &[Instruction]) {
        self.table.block(id)
    }
}
