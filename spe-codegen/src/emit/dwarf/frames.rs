//! Call frame information: at each instruction, where the caller's stack pointer and registers are.

use gimli::Register;
use gimli::write::{CallFrameInstruction, CommonInformationEntry, FrameDescriptionEntry, FrameTable};
use spe_isa::Op;

use super::{ENCODING, address};
use crate::allocate::saved_register;
use crate::emit::sections::Layout;
use crate::emit::{Compiled, Module};
use crate::machine::Value;
use crate::machine::registers::{FRAME, LINK, STACK};

fn number(register: Value) -> Register {
    Register(register.0 as u16)
}

pub(super) fn table(module: &Module<'_>, layout: &Layout) -> FrameTable {
    let mut table = FrameTable::default();
    let mut common =
        CommonInformationEntry::new(gimli::Encoding { version: 1, ..ENCODING }, 4, -16, number(LINK));
    common.add_instruction(CallFrameInstruction::Cfa(number(STACK), 0));
    let common = table.add_cie(common);
    // The start code has no caller.
    for compiled in
        module.functions.iter().filter(|compiled| module.program.symbols[compiled.symbol].name != "_start")
    {
        let mut entry =
            FrameDescriptionEntry::new(address(layout, compiled.symbol, 0), 4 * compiled.words.len() as u32);
        describe(compiled, &mut entry);
        table.add_fde(common, entry);
    }
    table
}

/// Scheduling has mixed the prologue and each epilogue with other code, so their instructions are found by what they do.
fn describe(compiled: &Compiled, entry: &mut FrameDescriptionEntry) {
    let (size, is_dynamic) = (compiled.frame.size as i32, compiled.function.has_dynamic_stack);
    let (mut base, mut is_allocated, mut stated) = (STACK, false, (STACK, 0));
    for (word, next) in compiled.words.iter().zip((4..).step_by(4)).take(compiled.words.len() - 1) {
        let (inst, op) = (&word.inst, word.inst.kind.op());
        if let Some(&(register, offset)) =
            compiled.frame.saved.iter().find(|it| Some(it.0) == saved_register(inst))
        {
            entry.add_instruction(next, CallFrameInstruction::Offset(number(register), offset));
        }
        match inst.result {
            Some(STACK) if matches!(op, Some(Op::Ai | Op::A | Op::Sf)) => is_allocated = !is_allocated,
            Some(FRAME) if is_dynamic => base = if op == Some(Op::Lqd) { STACK } else { FRAME },
            _ if !word.falls_through() => (base, is_allocated) = (compiled.function.frame_base(), true),
            _ => {}
        }
        let current = (base, if is_allocated || base == FRAME { size } else { 0 });
        if std::mem::replace(&mut stated, current) != current {
            entry.add_instruction(next, CallFrameInstruction::Cfa(number(current.0), current.1));
        }
    }
}
