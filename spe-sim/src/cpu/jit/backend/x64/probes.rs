//! Code for the probes and the block trace.

use std::mem::offset_of;

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::{self, EAX, RAX};

use super::Emitter;
use super::asm::Arg::{self, Imm8, Imm32, Reg, Signed32};
use super::frame::{PROBES, field};
use super::regalloc::general;
use super::scalar::low_byte;
use crate::cpu::jit::ir::{Inst, Op, ProbeField, Value};
use crate::cpu::spu::QUAD_MASK;
use crate::observe::probes::calls::{Frame as CallFrame, MAX_FRAMES};
use crate::observe::probes::{AccessKind, ProbeState};
use crate::observe::trace::TraceEntry;

const STAMPS: usize = offset_of!(ProbeState, writes.stamps);
const DEPTH: usize = offset_of!(ProbeState, calls.depth);

/// The index of a quadword: a constant, plus RAX if `register` names it.
#[derive(Clone, Copy)]
struct QuadIndex {
    register: Register,
    constant: usize,
}

impl QuadIndex {
    /// Its element of the array at `offset` in the probes' state, whose elements have `size` bytes.
    fn element(self, offset: usize, size: u8) -> Arg {
        let scale = if self.register == Register::None { 1 } else { size };
        Arg::Mem(PROBES, self.register, scale, (offset + self.constant * usize::from(size)) as i32)
    }
}

/// The field at `offset` of the call frame whose index is in RAX.
fn call_frame(offset: usize) -> Arg {
    Arg::Mem(
        PROBES,
        RAX,
        size_of::<CallFrame>() as u8,
        (offset_of!(ProbeState, calls.frames) + offset) as i32,
    )
}

impl Emitter<'_> {
    pub(super) fn probe(&mut self, value: Value) -> bool {
        let Inst { op, args: [a, b, _] } = self.func[value];
        match op {
            Op::Marks { kind, offset } => {
                let marks = match kind {
                    AccessKind::Load => offset_of!(ProbeState, loads),
                    AccessKind::Store => offset_of!(ProbeState, stores),
                };
                let mark = self.quad_index(a, offset).element(marks, 1);
                if self.func.as_word(b) == Some(0) {
                    self.define(value, Movzx_r32_rm8, mark);
                } else if let Reg(result) = self.result_from(value, b) {
                    self.asm.emit(Or_r8_rm8, &[Reg(low_byte(result)), mark]);
                }
            }
            Op::ExitIfMarked(exit) => {
                let marks = self.in_reg(a);
                self.asm.emit(Test_rm32_r32, &[marks, marks]);
                self.exit_if(ConditionCode::ne, exit);
            }
            Op::ReadProbe(field) => {
                let word = match field {
                    ProbeField::Epoch => Arg::at(PROBES, offset_of!(ProbeState, writes.epoch)),
                    ProbeField::StackFloor => Arg::at(PROBES, offset_of!(ProbeState, stack_floor)),
                    ProbeField::ReturnAddress => {
                        self.asm.emit(Mov_r32_rm32, &[Reg(EAX), Arg::at(PROBES, DEPTH)]);
                        self.asm.emit(And_EAX_imm32, &[Reg(EAX), Imm32(MAX_FRAMES - 1)]);
                        call_frame(offset_of!(CallFrame, return_address))
                    }
                };
                self.define(value, Mov_r32_rm32, word);
            }
            Op::RecordStore { offset, pc } => {
                let (epoch, index) = (low_byte(general(self.load(b), RAX)), self.quad_index(a, offset));
                self.asm.emit(Mov_rm8_r8, &[index.element(STAMPS, 1), Reg(epoch)]);
                self.asm.emit(
                    Mov_rm32_imm32,
                    &[index.element(offset_of!(ProbeState, writes.writers), 4), Imm32(pc)],
                );
            }
            Op::RecordPop(size) => self.record_pop(a, size as usize / 16),
            Op::PushCall(return_address) => {
                let stack_pointer = self.in_reg(a);
                self.asm.emit(Mov_r32_rm32, &[Reg(EAX), Arg::at(PROBES, DEPTH)]);
                self.asm.emit(Inc_rm32, &[Reg(EAX)]);
                self.asm.emit(Mov_rm32_r32, &[Arg::at(PROBES, DEPTH), Reg(EAX)]);
                self.asm.emit(And_EAX_imm32, &[Reg(EAX), Imm32(MAX_FRAMES - 1)]);
                let [address, pointer] =
                    [offset_of!(CallFrame, return_address), offset_of!(CallFrame, stack_pointer)]
                        .map(call_frame);
                self.asm.emit(Mov_rm32_imm32, &[address, Imm32(return_address)]);
                self.asm.emit(Mov_rm32_r32, &[pointer, stack_pointer]);
            }
            Op::PopCall => {
                let step = self.in_reg(a);
                self.asm.emit(Add_rm32_r32, &[Arg::at(PROBES, DEPTH), step]);
            }
            Op::Trace(index) => {
                let word = (a != Value::NONE).then(|| self.in_reg(a));
                let [block, value] =
                    [offset_of!(TraceEntry, block), offset_of!(TraceEntry, value)].map(|at| Arg::at(RAX, at));
                self.asm.emit(Mov_r64_rm64, &[Reg(RAX), field!(trace_end)]);
                self.asm.emit(Mov_rm32_imm32, &[block, Imm32(self.unit + index)]);
                match word {
                    Some(word) => self.asm.emit(Mov_rm32_r32, &[value, word]),
                    None => self.asm.emit(Mov_rm32_imm32, &[value, Imm32(0)]),
                }
                self.asm.emit(Add_rm64_imm32, &[Reg(RAX), Signed32(size_of::<TraceEntry>() as i32)]);
                self.asm.emit(Mov_rm64_r64, &[field!(trace_end), Reg(RAX)]);
            }
            _ => return false,
        }
        true
    }

    /// The index of the quadword at `base + offset`. May use EAX.
    fn quad_index(&mut self, base: Value, offset: u32) -> QuadIndex {
        if let Some(base) = self.func.as_word(base) {
            let constant = (base.wrapping_add(offset) & QUAD_MASK) as usize / 16;
            return QuadIndex { register: Register::None, constant };
        }
        if !matches!(self.func[base].op, Op::WrapAddress { .. }) {
            self.address_in_eax(base, offset, QUAD_MASK);
            self.asm.emit(Shr_rm32_imm8, &[Reg(EAX), Imm8(4)]);
            return QuadIndex { register: RAX, constant: 0 };
        }
        let is_in_eax = self.previous().is_some_and(|previous| {
            matches!(previous.op, Op::Marks { .. } | Op::RecordStore { .. }) && previous.args[0] == base
        });
        if !is_in_eax {
            // The low four bits are zero, so this is a shift that needs no copy.
            let base = self.in_reg(base);
            self.asm.emit(VEX_Rorx_r32_rm32_imm8, &[Reg(EAX), base, Imm8(4)]);
        }
        QuadIndex { register: RAX, constant: offset as usize / 16 }
    }

    /// Zeroes the stamps of `count` quadwords from `address` on, with the widest stores that fit. The last may
    /// overlap the one before it.
    fn record_pop(&mut self, address: Value, count: usize) {
        let index = self.quad_index(address, 0);
        let (width, code, zero) = match count {
            8.. => (8, Mov_rm64_imm32, Signed32(0)),
            4.. => (4, Mov_rm32_imm32, Imm32(0)),
            _ => (1, Mov_rm8_imm8, Imm8(0)),
        };
        for start in (0..count).step_by(width) {
            self.asm.emit(code, &[index.element(STAMPS + start.min(count - width), 1), zero]);
        }
    }
}
