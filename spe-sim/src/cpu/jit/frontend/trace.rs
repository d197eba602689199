//! Makes compiled code write the block trace of `observe/trace.rs`.

use std::ops::Range;

use spe_isa::internal::is_indirect_hint;
use spe_isa::{Class, Instruction, LsAddr, Op as Spu, Operand};

use super::block::GuestBlock;
use super::{Translator, effects};
use crate::cpu::jit::ir::Op;
use crate::cpu::spu::PC_MASK;

/// The blocks that one unit can add to the trace.
#[derive(Default)]
pub(crate) struct TraceBlocks {
    code: Vec<Instruction>,
    /// The address of each, and its part of `code`.
    blocks: Vec<(u32, Range<usize>)>,
    /// While translating: the address and the index in `code` of the first instruction that is not in the trace.
    untraced: Option<(u32, usize)>,
}

impl TraceBlocks {
    pub(crate) fn len(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn get(&self, index: usize) -> (LsAddr, &[Instruction]) {
        let (address, part) = &self.blocks[index];
        (LsAddr(*address), &self.code[part.clone()])
    }

    /// Adds a block of the instructions before `pc` that are not in the trace, if there are any.
    pub(super) fn add_untraced(&mut self, pc: u32) -> Option<u32> {
        let (address, first) = self.untraced?;
        let count = (pc.wrapping_sub(address) & PC_MASK) as usize / 4;
        // The exit of a channel instruction lies just before `address`, which makes the count wrap.
        (1..=self.code.len() - first).contains(&count).then(|| {
            self.blocks.push((address, first..first + count));
            self.blocks.len() as u32 - 1
        })
    }
}

impl Translator<'_> {
    pub(super) fn begin_trace(&mut self, block: &GuestBlock) {
        if self.request.config.instrumentation.blocks {
            self.trace.untraced = Some((block.start, self.trace.code.len()));
            self.trace.code.extend(&block.code);
        }
    }

    /// Comes before an instruction. Observers must hear of a channel instruction before it runs.
    pub(super) fn trace_before(&mut self, instruction: Instruction) {
        if matches!(instruction.op(), Spu::Rdch | Spu::Wrch | Spu::Rchcnt)
            && effects::mfc_parameter(instruction).is_none()
        {
            self.trace_until(self.pc + 4, None);
        }
    }

    /// Comes after an instruction, or for a branch before it jumps.
    pub(super) fn trace_after(&mut self, instruction: Instruction) {
        let spec = instruction.op().spec();
        if is_indirect_hint(instruction) {
            self.trace_until(self.pc + 4, Some(instruction.ra()));
        } else if spec.class == Class::Branch {
            let is_call_or_indirect = instruction.writes().is_some() || spec.operands.contains(&Operand::Ra);
            self.trace_until(self.pc + 4, is_call_or_indirect.then_some(1));
        }
    }

    pub(super) fn end_trace(&mut self) {
        self.trace_until(self.pc, None);
        self.trace.untraced = None;
    }

    /// Adds the instructions before `end` to the trace, with the preferred word of register `reg`.
    fn trace_until(&mut self, end: u32, reg: Option<usize>) {
        if let Some(index) = self.trace.add_untraced(end) {
            self.trace.untraced = Some((end, self.trace.blocks[index as usize].1.end));
            let value = reg.map(|reg| self.get_word(reg));
            self.effect(Op::Trace(index), value.as_slice());
        }
    }
}
