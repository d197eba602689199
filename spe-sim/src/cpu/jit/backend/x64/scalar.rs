//! Code for words, addresses and instruction counts.

use std::mem::offset_of;

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::{self, AL, AX, EAX, K1, RAX};

use super::Emitter;
use super::asm::Arg::{self, Imm8, Imm32, Reg, Signed32};
use super::asm::{Alignment, Tail};
use super::forms;
use super::frame::{self, FUEL, Frame, LS, SPU, field, home};
use super::regalloc::general;
use crate::cpu::jit::ir::{Condition, Inst, Op, Scalar, Value};
use crate::cpu::spu::{QUAD_MASK, Spu};

const BYTE_MASK: u32 = spe_isa::LS_SIZE - 1;

/// Wraps an address, and rounds it down to a multiple of `bytes`.
fn element_mask(bytes: u8) -> u32 {
    BYTE_MASK & !(u32::from(bytes) - 1)
}

impl Emitter<'_> {
    pub(super) fn scalar(&mut self, value: Value) -> bool {
        let Inst { op, args: args @ [a, b, _] } = self.func[value];
        match op {
            Op::GetWord(_) if self.is_always_in_memory(value) => {}
            Op::GetWord(reg) => self.define(value, Mov_r32_rm32, home(reg, 12)),
            Op::LoadField { offset, at, bytes } => {
                let (address, result) = (self.address(a, offset, QUAD_MASK, at), self.result(value));
                self.load_number(result, address, bytes);
            }
            Op::LoadElement { offset, bytes } => self.load_element(value, a, offset, bytes),
            Op::StoreElement { offset, bytes } => {
                let (stored, address) = (self.load(b), self.address(a, offset, element_mask(bytes), 0));
                match bytes {
                    1 => self.asm.emit(Mov_rm8_r8, &[address, Reg(low_byte(general(stored, RAX)))]),
                    2 => self.asm.emit(Movbe_m16_r16, &[address, Reg(general(stored, AX))]),
                    _ => self.asm.emit(Movbe_m32_r32, &[address, Reg(general(stored, EAX))]),
                }
            }
            Op::WrapAddress { offset } => {
                let [base, index] = [a, b].map(|word| {
                    if word == Value::NONE { Register::None } else { general(self.load(word), RAX) }
                });
                let result = self.result(value);
                self.asm.emit(Lea_r32_m, &[result, Arg::Mem(base, index, 1, offset as i32)]);
                self.asm.emit(And_rm32_imm32, &[result, Imm32(QUAD_MASK)]);
            }
            Op::SaveFuel => self.asm.emit(Mov_rm64_r64, &[field!(saved_fuel), Reg(FUEL)]),
            Op::IsCode { offset } => {
                self.address_in_eax(a, offset, QUAD_MASK);
                self.asm.emit(Shr_rm32_imm8, &[Reg(EAX), Imm8(4)]);
                self.define(value, Movzx_r32_rm8, frame::indexed(offset_of!(Frame, code_map), 1));
            }
            Op::Preferred => match self.reg_or_mem(a) {
                Arg::Mem(base, index, scale, offset) => {
                    self.define(value, Mov_r32_rm32, Arg::Mem(base, index, scale, offset + 12))
                }
                _ => {
                    let (a, result) = (self.in_reg(a), self.result(value));
                    self.asm.vector(forms::EXTRACT_WORD, &[result, a, Imm8(3)]);
                }
            },
            Op::SignBits => match self.in_reg(a) {
                a if a.is_high() => {
                    self.asm.emit(EVEX_Vpmovb2m_kr_xmm, &[Reg(K1), a]);
                    self.define(value, VEX_Kmovd_r32_kr, Reg(K1));
                }
                a => self.define(value, VEX_Vpmovmskb_r32_xmm, a),
            },
            Op::Scalar(op) => self.arithmetic(value, op, a, b),
            Op::Extend(bits) => match (bits, self.load(a)) {
                (8, a) => self.define(value, Movsx_r32_rm8, Reg(low_byte(general(a, RAX)))),
                (_, a) => self.define(value, Movsx_r32_rm16, Reg(general(a, AX))),
            },
            Op::Compare(condition) => {
                let set = match self.compare_words(condition, a, b) {
                    ConditionCode::e => Sete_rm8,
                    ConditionCode::ne => Setne_rm8,
                    ConditionCode::g => Setg_rm8,
                    ConditionCode::le => Setle_rm8,
                    ConditionCode::a => Seta_rm8,
                    _ => Setbe_rm8,
                };
                self.asm.emit(set, &[Reg(AL)]);
                self.asm.emit(Neg_rm8, &[Reg(AL)]);
                self.define(value, Movsx_r32_rm8, Reg(AL));
            }
            Op::ExitIf(condition, exit) => {
                let condition = self.compare_words(condition, a, b);
                self.exit_if(condition, exit);
            }
            Op::GuardStore { offset, exit } => {
                let (code, address) = match (self.func.as_word(a), self.func[a].op) {
                    (Some(base), _) => (Cmp_rm32_imm32, Imm32(base.wrapping_add(offset) & QUAD_MASK)),
                    (None, Op::WrapAddress { .. }) if offset == 0 => (Cmp_rm32_r32, self.in_reg(a)),
                    (None, _) => {
                        let address = self.address_just_stored(a, offset).unwrap_or_else(|| {
                            self.address_in_eax(a, offset, QUAD_MASK);
                            Reg(EAX)
                        });
                        (Cmp_rm32_r32, address)
                    }
                };
                self.asm.emit(code, &[field!(code_end), address]);
                self.exit_if(ConditionCode::a, exit);
            }
            Op::Count(count) => self.asm.emit(Sub_rm64_imm32, &[Reg(FUEL), Signed32(count)]),
            Op::CheckFuel(count, exit) => {
                let (number, is_spin_wait) =
                    (self.add_exit_map(exit), self.func.exits[exit as usize].is_spin_wait);
                self.asm.emit(Sub_rm64_imm32, &[Reg(FUEL), Signed32(count)]);
                self.asm.cold_path(ConditionCode::l, |asm, after| {
                    if !is_spin_wait {
                        super::refuel(asm, after);
                    }
                    super::take_side_exit(asm, number);
                });
            }
            Op::SetMfcParameter(index) => {
                let (word, offset) =
                    (self.in_reg(a), offset_of!(Spu, mfc_parameters) + 4 * usize::from(index));
                self.asm.emit(Mov_rm32_r32, &[Arg::at(SPU, offset), word]);
            }
            Op::Channel(word, exit) => self.channel_instruction(value, word, a, exit),
            Op::Interpret(word) => self.call_interpreter(value, word, args),
            Op::DisableInterrupts => {
                self.asm.emit(Mov_rm8_imm8, &[Arg::at(SPU, offset_of!(Spu, interrupts_enabled)), Imm8(0)])
            }
            Op::Fence => self.asm.emit(Mfence, &[]),
            _ => return false,
        }
        true
    }

    pub(super) fn define(&mut self, value: Value, code: iced_x86::Code, source: Arg) {
        let result = self.result(value);
        self.asm.emit(code, &[result, source]);
    }

    /// The instruction before the current one in its block.
    pub(super) fn previous(&self) -> Option<Inst> {
        let index = (self.position - self.liveness.starts[self.block]) as usize;
        Some(self.func[self.func.blocks[self.block].insts[index.checked_sub(1)?]])
    }

    /// If the previous instruction stored to `base + offset`, the register that still has the wrapped address.
    fn address_just_stored(&mut self, base: Value, offset: u32) -> Option<Arg> {
        let mask = match self.previous().filter(|previous| previous.args[0] == base)?.op {
            _ if matches!(self.func[base].op, Op::WrapAddress { .. }) => return None,
            Op::Store { offset: at } if at == offset => QUAD_MASK,
            Op::StoreElement { offset: at, bytes } if at == offset => element_mask(bytes),
            _ => return None,
        };
        Some(if self.is_within(base, offset, mask) { self.in_reg(base) } else { Reg(EAX) })
    }

    /// Whether `base` is known to equal `(base + offset) & mask`.
    fn is_within(&self, base: Value, offset: u32, mask: u32) -> bool {
        offset == 0 && self.func.possible_word_bits(base) & !mask == 0
    }

    pub(super) fn address_in_eax(&mut self, base: Value, offset: u32, mask: u32) {
        let base = general(self.load(base), RAX);
        match offset {
            0 => self.asm.emit(Mov_r32_rm32, &[Reg(EAX), Reg(base.full_register32())]),
            _ => self.asm.emit(Lea_r32_m, &[Reg(EAX), Arg::Mem(base, Register::None, 1, offset as i32)]),
        }
        self.asm.emit(And_EAX_imm32, &[Reg(EAX), Imm32(mask)]);
    }

    /// Byte `at` after local-store address `(base + offset) & mask`. May use EAX.
    pub(super) fn address(&mut self, base: Value, offset: u32, mask: u32, at: u8) -> Arg {
        if let Some(base) = self.func.as_word(base) {
            return Arg::at(LS, (base.wrapping_add(offset) & mask) as usize + usize::from(at));
        }
        if matches!(self.func[base].op, Op::WrapAddress { .. }) || self.is_within(base, offset, mask) {
            return Arg::Mem(LS, general(self.load(base), RAX), 1, offset as i32 + i32::from(at));
        }
        self.address_in_eax(base, offset, mask);
        Arg::Mem(LS, RAX, 1, at.into())
    }

    fn load_number(&mut self, result: Arg, address: Arg, bytes: u8) {
        match bytes {
            1 => self.asm.emit(Movzx_r32_rm8, &[result, address]),
            2 => {
                self.asm.emit(Movzx_r32_rm16, &[result, address]);
                if let Reg(word) = result {
                    self.asm.emit(Rol_rm16_imm8, &[Reg(AX + word.number() as u32), Imm8(8)]);
                }
            }
            _ => self.asm.emit(Movbe_r32_m32, &[result, address]),
        }
    }

    fn load_element(&mut self, value: Value, base: Value, offset: u32, bytes: u8) {
        let wrapped = if self.is_within(base, offset, BYTE_MASK) {
            general(self.load(base), RAX)
        } else {
            self.address_in_eax(base, offset, BYTE_MASK);
            RAX
        };
        let (address, result) = (Arg::Mem(LS, wrapped, 1, 0), self.result(value));
        if bytes == 1 {
            return self.load_number(result, address, bytes);
        }
        let wrapping = self.asm.add_chunk(u64::MAX, Alignment::None);
        self.asm.emit(Test_rm8_imm8, &[Reg(low_byte(wrapped)), Imm8(bytes - 1)]);
        self.asm.branch(Some(ConditionCode::ne), wrapping.into());
        self.load_number(result, address, bytes);
        let after = self.asm.here();
        let hot = self.asm.switch_to(wrapping);
        self.asm.emit(Mov_r64_rm64, &[Reg(RAX), Reg(wrapped)]);
        self.asm.emit(Call_rm64, &[field!(routines.load_wrapping)]);
        self.asm.emit(Shr_rm32_imm8, &[Reg(EAX), Imm8(32 - 8 * bytes)]);
        self.asm.emit(Mov_r32_rm32, &[result, Reg(EAX)]);
        self.asm.end_with(Tail::Jump(after));
        self.asm.switch_to(hot);
    }

    /// Sets the flags, and returns the host's form of the condition.
    pub(super) fn compare_words(&mut self, condition: Condition, a: Value, b: Value) -> ConditionCode {
        match [self.in_reg(a), self.reg_or_mem(b)] {
            [a, Imm32(0)] => self.asm.emit(Test_rm32_r32, &[a, a]),
            args @ [_, Imm32(_)] => self.asm.emit(Cmp_rm32_imm32, &args),
            args => self.asm.emit(Cmp_r32_rm32, &args),
        }
        match condition {
            Condition::Eq => ConditionCode::e,
            Condition::Ne => ConditionCode::ne,
            Condition::Gt => ConditionCode::g,
            Condition::Le => ConditionCode::le,
            Condition::GtUnsigned => ConditionCode::a,
            Condition::LeUnsigned => ConditionCode::be,
        }
    }

    fn arithmetic(&mut self, value: Value, op: Scalar, mut a: Value, mut b: Value) {
        let constant = self.func.as_word(b);
        if op.commutes() && constant.is_none() && !self.can_overwrite(a) {
            (a, b) = (b, a);
        }
        let (code, b) = match (op, constant) {
            (Scalar::Add, _) if constant.is_some() || self.reg_of(b).is_some() => {
                let base = general(self.load(a), RAX);
                let index = if constant.is_some() { Register::None } else { general(self.load(b), RAX) };
                return self.define(value, Lea_r32_m, Arg::Mem(base, index, 1, constant.unwrap_or(0) as i32));
            }
            (Scalar::Mul, Some(factor)) => {
                let (a, result) = (self.in_reg(a), self.result(value));
                return self.asm.emit(Imul_r32_rm32_imm32, &[result, a, Imm32(factor)]);
            }
            (Scalar::Shl | Scalar::Shr | Scalar::Sar, None) => {
                // The 64-bit forms take counts up to 63.
                let (a, count) = (self.in_reg(a), Reg(general(self.load(b), RAX)));
                let (widen, shift) = match op {
                    Scalar::Shl => ([Reg(EAX), a], VEX_Shlx_r64_rm64_r64),
                    Scalar::Shr => ([Reg(EAX), a], VEX_Shrx_r64_rm64_r64),
                    _ => ([Reg(RAX), a], VEX_Sarx_r64_rm64_r64),
                };
                self.asm.emit(if op == Scalar::Sar { Movsxd_r64_rm32 } else { Mov_r32_rm32 }, &widen);
                self.asm.emit(shift, &[Reg(RAX), Reg(RAX), count]);
                return self.define(value, Mov_r32_rm32, Reg(EAX));
            }
            (Scalar::Max, _) => return self.choose(value, a, b, Cmovl_r32_rm32),
            (Scalar::Min, _) => return self.choose(value, a, b, Cmovg_r32_rm32),
            (Scalar::MaxUnsigned, _) => return self.choose(value, a, b, Cmovb_r32_rm32),
            (Scalar::MinUnsigned, _) => return self.choose(value, a, b, Cmova_r32_rm32),
            (Scalar::Shl, Some(count)) => (Shl_rm32_imm8, Imm8(count as u8)),
            (Scalar::Shr, Some(count)) => (Shr_rm32_imm8, Imm8(count as u8)),
            (Scalar::Sar, Some(count)) => (Sar_rm32_imm8, Imm8(count.min(31) as u8)),
            (Scalar::Sub, Some(word)) => (Sub_rm32_imm32, Imm32(word)),
            (Scalar::And, Some(word)) => (And_rm32_imm32, Imm32(word)),
            (Scalar::Or, Some(word)) => (Or_rm32_imm32, Imm32(word)),
            (Scalar::Xor, Some(word)) => (Xor_rm32_imm32, Imm32(word)),
            (Scalar::Add, _) => (Add_r32_rm32, self.reg_or_mem(b)),
            (Scalar::Sub, None) => (Sub_r32_rm32, self.reg_or_mem(b)),
            (Scalar::And, None) => (And_r32_rm32, self.reg_or_mem(b)),
            (Scalar::Or, None) => (Or_r32_rm32, self.reg_or_mem(b)),
            (Scalar::Xor, None) => (Xor_r32_rm32, self.reg_or_mem(b)),
            (Scalar::Mul, None) => (Imul_r32_rm32, self.reg_or_mem(b)),
        };
        let result = self.result_from(value, a);
        self.asm.emit(code, &[result, b]);
    }

    /// Compares `a` with `b`, and gives `b` if the conditional move takes place, otherwise `a`.
    fn choose(&mut self, value: Value, a: Value, b: Value, conditional_move: iced_x86::Code) {
        let (b, result) = (self.in_reg(b), self.result_from(value, a));
        self.asm.emit(Cmp_r32_rm32, &[result, b]);
        self.asm.emit(conditional_move, &[result, b]);
    }
}

/// The low byte of a general register. AH to BH come between BL and SPL in the encoder's list.
pub(super) fn low_byte(reg: Register) -> Register {
    AL + (reg.number() + if reg.number() < 4 { 0 } else { 4 }) as u32
}
