//! What a guest instruction reads, writes and may cause.

use spe_isa::internal::is_indirect_hint;
use spe_isa::{Class, Instruction, Op};

use super::discover::enables_if_taken;
use super::reg_set::{RegSet, bit};
use crate::cpu::jit::config::Config;
use crate::cpu::spu::FIRST_MFC_PARAMETER;
use crate::observe::probes::ProbeSet;

pub(super) fn reads(instruction: Instruction) -> RegSet {
    // A hint has no effect on results.
    if instruction.op() == Op::Hbr { 0 } else { instruction.reads().fold(0, |set, reg| set | bit(reg)) }
}

/// The further registers that tools read at the instruction.
pub(super) fn observed(instruction: Instruction, config: Config) -> RegSet {
    if config.instrumentation.blocks && is_indirect_hint(instruction) {
        return bit(instruction.ra());
    }
    let sets_stack_pointer = config.instrumentation.has(ProbeSet::All) && instruction.writes() == Some(1);
    // The target of a branch that links may be in the unit, and need not read the stack pointer as the trace does.
    let links = instruction.op().spec().class == Class::Branch && instruction.writes().is_some();
    if sets_stack_pointer || links && config.instrumentation.blocks { bit(1) } else { 0 }
}

pub(super) fn writes(instruction: Instruction) -> RegSet {
    instruction.writes().map_or(0, bit)
}

/// Which of `Spu::mfc_parameters` the instruction writes.
pub(super) fn mfc_parameter(instruction: Instruction) -> Option<u8> {
    let index = (instruction.ra() as u8).wrapping_sub(FIRST_MFC_PARAMETER);
    (instruction.op() == Op::Wrch && index < 5).then_some(index)
}

pub(super) fn is_store(instruction: Instruction) -> bool {
    instruction.op().spec().class == Class::LoadStore && instruction.writes().is_none()
}

/// Whether the run can end, block or continue in other code at this instruction, so that any register may be
/// observed.
pub(super) fn may_stop(instruction: Instruction, config: Config) -> bool {
    use Op::*;
    // A debugger shows every register where a probe stops the run.
    let may_hit = |probes| config.interruptible && config.instrumentation.has(probes);
    if is_store(instruction) {
        return config.strict_code || may_hit(ProbeSet::Stores);
    } else if instruction.op().spec().class == Class::LoadStore {
        return may_hit(ProbeSet::Accesses);
    }
    matches!(instruction.op(), Heq | Heqi | Hgt | Hgti | Hlgt | Hlgti | Rdch | Rchcnt | Wrch | Sync)
        && mfc_parameter(instruction).is_none()
        || enables_if_taken(instruction)
}
