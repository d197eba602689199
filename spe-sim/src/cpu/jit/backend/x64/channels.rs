//! Code for channel instructions. Those of [`InlineChannels`] keep their values in registers, and call the bus only
//! on a cold path.

use std::mem::offset_of;

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::{EAX, RAX};
use spe_isa::Instruction;

use super::Emitter;
use super::asm::Arg::{self, Imm8, Imm32, Reg, Signed32};
use super::asm::{Alignment, Label, Tail};
use super::float::Precision;
use super::frame::{FUEL, SPU, field};
use super::regalloc::{Location, NO_REG};
use crate::cpu::inline_channels::{CountLease, InlineAccess, InlineChannels, TICK_SHIFT, TagWait};
use crate::cpu::jit::ir::{ExitId, Value};
use crate::cpu::spu::Spu;

/// A field of the [`InlineChannels`], as an operand.
macro_rules! state {
    ($($name:ident).+) => {
        Arg::at(SPU, offset_of!(Spu, inline) + offset_of!(InlineChannels, $($name).+))
    };
}
pub(super) use state;

impl Emitter<'_> {
    pub(super) fn channel_instruction(&mut self, value: Value, word: u32, written: Value, exit: ExitId) {
        match Instruction::decode(word, self.config.cpu)
            .and_then(|found| self.config.inline_access(found, self.func.as_word(written)))
        {
            Some(access) => {
                // The call sets this mode, so both paths must.
                self.set_precision(Precision::Single);
                let cold = self.asm.add_chunk(u64::MAX, Alignment::None);
                self.access_in_line(access, written, exit, cold.into());
                let (after, hot) = (self.asm.here(), self.asm.switch_to(cold));
                self.preserving_registers(|emitter| emitter.call_bus(word, written, exit));
                self.asm.end_with(Tail::Jump(after));
                self.asm.switch_to(hot);
            }
            None => self.call_bus(word, written, exit),
        }
        self.define(value, Mov_r32_rm32, Reg(EAX));
    }

    /// Leaves the word read in EAX, or else jumps to `cold` with nothing changed.
    fn access_in_line(&mut self, access: InlineAccess, written: Value, exit: ExitId, cold: Label) {
        // Any load comes before the first jump, so that all jumps leave the registers alike.
        let is_write = matches!(
            access,
            InlineAccess::Transfer | InlineAccess::SetTagMask | InlineAccess::RequestTagStatus
        );
        let written = if is_write { self.in_reg(written) } else { Imm32(0) };
        let uncounted = self.func.exits[exit as usize].uncounted;
        let asm = &mut self.asm;
        let tag_wait = |state: TagWait| [state!(tag_wait), Imm8(state as u8)];
        let cold_if = |asm: &mut super::Asm, code, args: [Arg; 2], condition| {
            asm.emit(code, &args);
            asm.branch(Some(condition), cold);
        };
        match access {
            InlineAccess::Transfer => {
                asm.emit(Mov_r32_rm32, &[Reg(EAX), written]);
                asm.emit(Call_rm64, &[field!(routines.transfer)]);
                asm.branch(Some(ConditionCode::ne), cold);
            }
            InlineAccess::SetTagMask => {
                cold_if(asm, Cmp_rm8_imm8, tag_wait(TagWait::Idle), ConditionCode::ne);
                asm.emit(Mov_rm32_r32, &[state!(tag_mask), written]);
            }
            InlineAccess::RequestTagStatus => {
                cold_if(asm, Cmp_rm8_imm8, tag_wait(TagWait::Idle), ConditionCode::ne);
                cold_if(asm, Cmp_rm32_imm32, [written, Imm32(2)], ConditionCode::a);
                cold_if(asm, Cmp_rm32_imm32, [state!(tag_mask), Imm32(0)], ConditionCode::e);
                asm.emit(Mov_rm8_imm8, &tag_wait(TagWait::Answered));
                asm.emit(Mov_rm8_imm8, &[state!(has_answered), Imm8(1)]);
            }
            InlineAccess::ReadTagStatus => {
                cold_if(asm, Cmp_rm8_imm8, tag_wait(TagWait::Answered), ConditionCode::ne);
                asm.emit(Mov_rm8_imm8, &tag_wait(TagWait::Idle));
                asm.emit(Mov_r32_rm32, &[Reg(EAX), state!(tag_mask)]);
            }
            InlineAccess::ReadDecrementer => {
                // The instructions since the lease began.
                asm.emit(Mov_r64_rm64, &[Reg(RAX), field!(deadline)]);
                asm.emit(Add_rm64_imm32, &[Reg(RAX), Signed32(uncounted)]);
                for subtrahend in [field!(reserve), state!(decrementer.since), Reg(FUEL)] {
                    asm.emit(Sub_r64_rm64, &[Reg(RAX), subtrahend]);
                }
                cold_if(asm, Cmp_rm64_r64, [state!(decrementer.span), Reg(RAX)], ConditionCode::be);
                asm.emit(Shr_rm32_imm8, &[Reg(EAX), Imm8(TICK_SHIFT)]);
                asm.emit(Neg_rm32, &[Reg(EAX)]);
                asm.emit(Add_r32_rm32, &[Reg(EAX), state!(decrementer.value)]);
            }
            InlineAccess::Count(place) => {
                let lease = offset_of!(Spu, inline.counts) + place * size_of::<CountLease>();
                let part = |offset: usize| Arg::at(SPU, lease + offset);
                let uses = part(offset_of!(CountLease, uses));
                cold_if(asm, Cmp_rm32_imm32, [uses, Imm32(0)], ConditionCode::e);
                asm.emit(Mov_r64_rm64, &[Reg(RAX), part(offset_of!(CountLease, watched))]);
                asm.emit(Mov_r32_rm32, &[Reg(EAX), Arg::at(RAX, 0)]);
                cold_if(asm, Cmp_r32_rm32, [Reg(EAX), part(offset_of!(CountLease, seen))], ConditionCode::ne);
                asm.emit(Dec_rm32, &[uses]);
                asm.emit(Mov_r32_rm32, &[Reg(EAX), part(offset_of!(CountLease, count))]);
            }
        }
    }

    /// Emits a `call` that evicts every register, and then loads each with what it held before. EAX is kept.
    fn preserving_registers(&mut self, call: impl FnOnce(&mut Self)) {
        let (before, locked) = (self.allocation.clone(), self.locked);
        call(self);
        self.allocation.values().for_each(|(_, value)| self.regs[value.index()] = NO_REG);
        for (reg, value) in before.values() {
            let from = self.memory_location(value);
            self.copy(Location::Reg(reg), from, self.func.type_of(value));
            self.regs[value.index()] = reg;
        }
        (self.allocation, self.locked) = (before, locked);
    }
}
