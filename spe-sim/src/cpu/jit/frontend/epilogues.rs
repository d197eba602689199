//! Makes a function's early exit cheap.
//!
//! The prologue saves registers on the stack before the function finds that it has nothing to do. The exit
//! gets its own copy of the epilogue, whose loads then take the values that the prologue stored. A register
//! that so regains the value in the register file need not be written back. Nothing here relies on the ABI: it
//! only suggests which stores are worth remembering.

use spe_isa::{Instruction, LS_SIZE, Op as Spu};

use super::Translator;
use super::block::{Flow, GuestBlock, Target};
use super::reg_set::{RegSet, bit};
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::{BlockId, Lanes, Value};

/// The most instructions that are duplicated in one unit.
const MAX_COPIED: usize = 64;
const MAX_SAVED: usize = 24;
const STACK_POINTER: usize = 1;

/// A quadword of local store whose contents are known.
#[derive(Clone, Copy)]
pub(super) struct Saved {
    /// Its address is the preferred slot of a vector, plus a constant.
    address: (Value, u32),
    value: Value,
    block: BlockId,
    /// The register, if any, whose copy in the register file equals `value`.
    home: RegSet,
}

fn is_save(instruction: Instruction) -> bool {
    instruction.op() == Spu::Stqd && instruction.ra() == STACK_POINTER
}

/// Copies each shared epilogue to which only one path leads from the prologue in the first block.
pub(super) fn copy_epilogues(blocks: &mut Vec<GuestBlock>) {
    if !blocks[0].code.iter().copied().any(is_save) {
        return;
    }
    let mut edges_into = vec![0; blocks.len()];
    edges_into[0] = 1;
    blocks.iter().flat_map(|block| block.flow.successors()).for_each(|to| edges_into[to] += 1);
    let (mut worklist, mut copied) = (vec![0], 0);
    while let Some(from) = worklist.pop() {
        let mut flow = blocks[from].flow;
        if matches!(flow, Flow::Call { .. }) {
            continue;
        }
        for target in flow.targets_mut() {
            let Target::Block(to) = *target else { continue };
            let GuestBlock { code, flow, .. } = &blocks[to];
            let is_epilogue = matches!(flow, Flow::Jump(Target::Indirect | Target::Outside(_)))
                && code.iter().any(|load| load.op() == Spu::Lqd && load.ra() == STACK_POINTER);
            if edges_into[to] == 1 {
                worklist.push(to);
            } else if is_epilogue && copied + code.len() <= MAX_COPIED {
                copied += code.len();
                edges_into[to] -= 1;
                *target = Target::Block(blocks.len());
                blocks.push(blocks[to].clone());
            }
        }
        blocks[from].flow = flow;
    }
}

impl Translator<'_> {
    fn split_address(&self, mut base: Value, mut offset: u32) -> (Value, u32) {
        while let Some((earlier, term)) = self.ir.func.with_splat(base, Lanes::Add32) {
            (base, offset) = (earlier, offset.wrapping_add(term));
        }
        (base, offset % LS_SIZE)
    }

    /// Records that `store` writes `value` at `offset` from the vector `base`.
    pub(super) fn note_store(&mut self, store: Instruction, base: Value, offset: u32, value: Value) {
        let config = self.request.config;
        if !is_save(store) || config.shared_memory || !config.runs(Pass::Epilogues) {
            return self.state.saved.clear();
        }
        let (address, home) = (self.split_address(base, offset), bit(store.rt()) & !self.state.dirty);
        self.state.saved.retain(|Saved { address: (base, offset), .. }| {
            *base == address.0 && *offset != address.1 && offset % 16 == address.1 % 16
        });
        if self.state.saved.len() < MAX_SAVED {
            self.state.saved.push(Saved { address, value, block: self.ir.block, home });
        }
    }

    /// What a load at `offset` from the vector `base` gives, if an earlier block stored it. Within a block a
    /// reload is the guest compiler's relief for registers, which the host needs even more.
    pub(super) fn saved_value(&self, base: Value, offset: u32) -> Option<Value> {
        let address = (!self.state.saved.is_empty()).then(|| self.split_address(base, offset))?;
        let found = self.state.saved.iter().find(|saved| saved.address == address);
        found.filter(|saved| saved.block != self.ir.block).map(|saved| saved.value)
    }

    /// Whether the register file is known to hold `value` for `reg`.
    pub(super) fn is_at_home(&self, reg: usize, value: Value) -> bool {
        self.state.saved.iter().any(|saved| saved.value == value && saved.home == bit(reg))
    }

    /// Records that these registers are written to the register file.
    pub(super) fn note_write_back(&mut self, regs: RegSet) {
        self.state.saved.iter_mut().for_each(|saved| saved.home &= !regs);
    }
}
