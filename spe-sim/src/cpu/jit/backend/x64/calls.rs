//! Code for the operations that call Rust: channel instructions, and those left to the interpreter.

use iced_x86::Code::{Call_rm64, Mov_r32_imm32, Mov_r32_rm32, Test_rm64_r64};
use iced_x86::ConditionCode;
use iced_x86::Register::{EAX, ECX, EDX, ESI, R8D, RAX};
use spe_isa::{Cpu, Instruction, Op};

use super::Emitter;
use super::asm::Arg::{self, Imm32, Reg};
use super::float::Precision;
use super::forms::{LOAD, STORE};
use super::frame::field;
use crate::cpu::jit::ir::{ExitId, Value};
use crate::cpu::spu::has_fast_case;

impl Emitter<'_> {
    pub(super) fn call_interpreter(&mut self, value: Value, word: u32, args: [Value; 3]) {
        for (n, operand) in args.into_iter().enumerate() {
            let operand = self.in_reg(operand);
            self.asm.vector(STORE, &[field!(operands, 16 * n), operand]);
        }
        self.evict_all();
        self.call_routine(word, field!(routines.call_helper));
        let result = self.result(value);
        self.asm.vector(LOAD, &[result, field!(operands)]);
    }

    fn call_routine(&mut self, word: u32, routine: Arg) {
        self.asm.emit(Mov_r32_imm32, &[Reg(ESI), Imm32(word)]);
        self.asm.emit(Call_rm64, &[routine]);
        self.allocation.precision = Precision::Single;
        self.locked = 0;
    }

    /// Calls the bus, and leaves the word read in EAX.
    pub(super) fn call_bus(&mut self, word: u32, written: Value, exit: ExitId) {
        let written = self.in_reg(written);
        self.asm.emit(Mov_r32_rm32, &[Reg(EAX), written]);
        self.evict_all();
        self.asm.emit(Mov_r32_rm32, &[Reg(EDX), Reg(EAX)]);
        let at = &self.func.exits[exit as usize];
        self.asm.emit(Mov_r32_imm32, &[Reg(ECX), Imm32(at.pc)]);
        self.asm.emit(Mov_r32_imm32, &[Reg(R8D), Imm32(at.uncounted as u32)]);
        let instruction = Instruction::decode(word, Cpu::Cell);
        if instruction.is_some_and(|instruction| instruction.op() == Op::Sync) {
            self.set_precision(Precision::Single);
            self.call_routine(word, field!(routines.call_sync_helper));
        } else if self.instrumentation.is_none() && instruction.is_some_and(has_fast_case) {
            // There is no fast case under a tool, and only the full helper delivers the trace.
            self.set_precision(Precision::Single);
            self.call_routine(word, field!(routines.call_fast_helper));
        } else {
            self.call_routine(word, field!(routines.call_helper));
        }
        self.asm.emit(Test_rm64_r64, &[Reg(RAX), Reg(RAX)]);
        self.exit_if(ConditionCode::s, exit);
    }
}
