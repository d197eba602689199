//! Code for the integer and bit operations on vectors.

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::K1;

use super::Emitter;
use super::asm::Arg::{self, Imm8, Reg};
use super::asm::Forms;
use super::forms::{self, LOAD, STORE};
use super::frame::home;
use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::permute::{ByteMap, Shape, ZERO, byte_map, host_bytes};
use crate::cpu::jit::ir::{Float, Function, Inst, Lanes, Op, Shift, Value};
use crate::cpu::spu::QUAD_MASK;

/// Whether the two operands of an instruction may be swapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OperandOrder {
    Fixed,
    Commutative,
}

impl OperandOrder {
    /// For a fused operation, the order of its two factors.
    pub(super) fn of_float(kind: Float) -> OperandOrder {
        if matches!(kind, Float::Sub | Float::Gt) { OperandOrder::Fixed } else { OperandOrder::Commutative }
    }
}

/// The constant operands of `inst` that its code reads as vectors.
pub(super) fn constants_in_registers(func: &Function, inst: Inst) -> impl Iterator<Item = Value> {
    let is_immediate = move |position: usize, value: Value| {
        let map = func.as_vector(value).map(host_bytes);
        inst.op == Op::Permute && position == 2 && map.is_some_and(|map| Shape::of(&map).0 != Shape::Bytes)
    };
    let vectors = inst.operands().enumerate().filter(|&(_, value)| matches!(func[value].op, Op::Vector(_)));
    vectors.filter(move |&(position, value)| !is_immediate(position, value)).map(|(_, value)| value)
}

impl Emitter<'_> {
    pub(super) fn vector(&mut self, value: Value) -> bool {
        let Inst { op, args: [a, b, c] } = self.func[value];
        match op {
            Op::Get(_) if self.is_always_in_memory(value) => {}
            Op::Get(reg) => {
                let result = self.result(value);
                self.asm.vector(LOAD, &[result, home(reg, 0)]);
            }
            Op::Put(reg) => {
                let a = self.in_reg(a);
                self.asm.vector(STORE, &[home(reg, 0), a]);
            }
            Op::Load { offset } => {
                let (address, result) = (self.address(a, offset, QUAD_MASK, 0), self.result(value));
                self.asm.vector(LOAD, &[result, address]);
            }
            Op::Store { offset } => {
                let (stored, address) = (self.in_reg(b), self.address(a, offset, QUAD_MASK, 0));
                self.asm.vector(STORE, &[address, stored]);
            }
            Op::Lanes(op) => self.lanes(value, op, a, b),
            Op::Shift(op, count) => self.shift(value, op, a, count),
            Op::Select => self.select(value, a, b, c),
            Op::BlendBytes if self.isa == HostIsa::Avx512 => self.select(value, a, b, c),
            Op::BlendBytes => self.blend_bytes(value, a, b, c),
            Op::ShuffleTwo => {
                let (code, overwritten, second) = match self.can_overwrite(c) {
                    true => (EVEX_Vpermi2b_xmm_k1z_xmm_xmmm128, c, a),
                    false => (EVEX_Vpermt2b_xmm_k1z_xmm_xmmm128, a, c),
                };
                let ([second, b], result) =
                    (self.pair(second, b, OperandOrder::Fixed), self.result_from(value, overwritten));
                self.asm.emit(code, &[result, second, b]);
            }
            Op::LeadingZeros => {
                let (a, result) = (self.reg_or_mem(a), self.result(value));
                self.asm.emit(EVEX_Vplzcntd_xmm_k1z_xmmm128b32, &[result, a]);
            }
            Op::Permute => {
                let Some((sources, map)) = self.func.as_permute(value) else { return false };
                self.permute(value, sources, map, c);
            }
            Op::FunnelShift(count) => {
                let args = self.pair(a, b, OperandOrder::Fixed);
                self.binary(
                    Forms(INVALID, EVEX_Vpshrdq_xmm_k1z_xmm_xmmm128b64_imm8),
                    value,
                    args,
                    Some(count),
                );
            }
            Op::FromWord => {
                let (word, result) = (self.in_reg(a), self.result(value));
                self.asm.vector(forms::FROM_WORD, &[result, word]);
                self.asm.vector(forms::BYTES_LEFT, &[result, result, Imm8(12)]);
            }
            Op::ExitIfAnyBit(exit) => {
                let args = [self.in_reg(a), self.reg_or_mem(b)];
                self.test_overlap(args);
                self.exit_if(ConditionCode::ne, exit);
            }
            _ => return false,
        }
        true
    }

    /// Clears the zero flag if the two have a set bit in common.
    pub(super) fn test_overlap(&mut self, [a, b]: [Arg; 2]) {
        if a.is_high() || b.is_high() {
            self.asm.emit(EVEX_Vptestmd_kr_k1_xmm_xmmm128b32, &[Reg(K1), a, b]);
            self.asm.emit(VEX_Kortestw_kr_kr, &[Reg(K1), Reg(K1)]);
        } else {
            self.asm.emit(VEX_Vptest_xmm_xmmm128, &[a, b]);
        }
    }

    /// A register and a register or memory operand, in whichever order is allowed and needs no load.
    pub(super) fn pair(&mut self, a: Value, b: Value, order: OperandOrder) -> [Arg; 2] {
        let swaps =
            order == OperandOrder::Commutative && self.reg_of(a).is_none() && self.reg_of(b).is_some();
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        [self.in_reg(a), self.reg_or_mem(b)]
    }

    pub(super) fn binary(&mut self, forms: Forms, value: Value, [a, b]: [Arg; 2], immediate: Option<u8>) {
        let result = self.result(value);
        match immediate {
            Some(immediate) => self.asm.vector(forms, &[result, a, b, Imm8(immediate)]),
            None => self.asm.vector(forms, &[result, a, b]),
        }
    }

    fn lanes(&mut self, value: Value, op: Lanes, a: Value, b: Value) {
        if op.comparison().is_some() {
            return self.compare_lanes(value, op, a, b);
        }
        let order = if op.commutes() { OperandOrder::Commutative } else { OperandOrder::Fixed };
        let args = self.pair(a, b, order);
        self.binary(forms::lanes(op), value, args, None);
    }

    fn shift(&mut self, value: Value, op: Shift, a: Value, count: u8) {
        let a = self.in_reg(a);
        if op != Shift::Rotate32 || self.isa == HostIsa::Avx512 {
            let result = self.result(value);
            self.asm.vector(forms::shift(op), &[result, a, Imm8(count)]);
        } else if count.is_multiple_of(8) {
            let map = self.asm.constant(byte_map(|byte| byte & 12 | byte.wrapping_sub(count / 8) & 3));
            self.binary(forms::lanes(Lanes::ShuffleBytes), value, [a, map], None);
        } else {
            let (wrapped, result) = (self.temporary(), self.result(value));
            self.asm.vector(forms::shift(Shift::Shr32), &[wrapped, a, Imm8(32 - count)]);
            self.asm.vector(forms::shift(Shift::Shl32), &[result, a, Imm8(count)]);
            self.asm.vector(forms::lanes(Lanes::Or), &[result, result, wrapped]);
        }
    }

    fn select(&mut self, value: Value, a: Value, b: Value, mask: Value) {
        if self.isa == HostIsa::Avx512 {
            // The instruction overwrites its first operand. Each order of operands has its own truth table.
            let orders = [([mask, b, a], 0xCA), ([a, mask, b], 0xB8), ([b, mask, a], 0xE2)];
            let ([first, second, third], table) =
                orders.into_iter().find(|(order, _)| self.can_overwrite(order[0])).unwrap_or(orders[0]);
            let (second, third) = (self.in_reg(second), self.reg_or_mem(third));
            let result = self.result_from(value, first);
            return self
                .asm
                .emit(EVEX_Vpternlogd_xmm_k1z_xmm_xmmm128b32_imm8, &[result, second, third, Imm8(table)]);
        }
        let op = self.func[mask].op;
        if op.gives_word_masks() || matches!(op, Op::Lanes(op) if op.comparison().is_some()) {
            return self.blend_bytes(value, a, b, mask);
        }
        let (a, b, mask, change) =
            (self.in_reg(a), self.reg_or_mem(b), self.reg_or_mem(mask), self.temporary());
        self.asm.vector(forms::lanes(Lanes::Xor), &[change, a, b]);
        self.asm.vector(forms::lanes(Lanes::And), &[change, change, mask]);
        self.binary(forms::lanes(Lanes::Xor), value, [a, change], None);
    }

    fn blend_bytes(&mut self, value: Value, a: Value, b: Value, mask: Value) {
        let (a, mask, b) = (self.in_reg(a), self.in_reg(mask), self.reg_or_mem(b));
        let args = [self.result(value), a, b, mask];
        self.asm.emit(VEX_Vpblendvb_xmm_xmm_xmmm128_xmm, &args);
    }

    fn permute(&mut self, value: Value, sources: [Value; 2], map: ByteMap, map_value: Value) {
        let (shape, swapped) = Shape::of(&map);
        let [a, b] = if swapped { [sources[1], sources[0]] } else { sources };
        let (forms, args, immediate) = match shape {
            Shape::Identity => unreachable!("the builder drops these"),
            Shape::Words(immediate) | Shape::ShiftLeft(immediate) | Shape::ShiftRight(immediate) => {
                let (forms, a) = match shape {
                    Shape::Words(_) => (forms::SHUFFLE_WORDS, self.reg_or_mem(a)),
                    Shape::ShiftLeft(_) => (forms::BYTES_LEFT, self.in_reg(a)),
                    _ => (forms::BYTES_RIGHT, self.in_reg(a)),
                };
                let result = self.result(value);
                return self.asm.vector(forms, &[result, a, Imm8(immediate)]);
            }
            Shape::Bytes => {
                (forms::lanes(Lanes::ShuffleBytes), self.pair(a, map_value, OperandOrder::Fixed), None)
            }
            Shape::Window(start) => (forms::ALIGN, self.pair(b, a, OperandOrder::Fixed), Some(start)),
            Shape::Interleave { bytes, half } => {
                (forms::interleave(bytes, half), self.pair(a, b, OperandOrder::Fixed), None)
            }
            Shape::Pairs(selectors) => (forms::PAIRS, self.pair(a, b, OperandOrder::Fixed), Some(selectors)),
            Shape::InsertWord(selectors) => {
                (forms::MOVE_WORD, [self.in_reg(a), self.in_reg(b)], Some(selectors))
            }
            Shape::BlendWords(mask) if self.isa == HostIsa::Avx2 => (
                Forms(VEX_Vpblendd_xmm_xmm_xmmm128_imm8, INVALID),
                self.pair(a, b, OperandOrder::Fixed),
                Some(mask),
            ),
            Shape::BlendHalves(mask) if self.isa == HostIsa::Avx2 => (
                Forms(VEX_Vpblendw_xmm_xmm_xmmm128_imm8, INVALID),
                self.pair(a, b, OperandOrder::Fixed),
                Some(mask),
            ),
            Shape::BlendWords(_) | Shape::BlendHalves(_) => {
                let (b, mask) =
                    (self.in_reg(sources[1]), self.asm.constant(map.map(|from| (from >> 4) * 0xFF)));
                let result = self.result_from(value, sources[0]);
                return self
                    .asm
                    .emit(EVEX_Vpternlogd_xmm_k1z_xmm_xmmm128b32_imm8, &[result, b, mask, Imm8(0xD8)]);
            }
            Shape::General => return self.permute_any(value, sources, map),
        };
        self.binary(forms, value, args, immediate);
    }

    fn permute_any(&mut self, value: Value, [a, b]: [Value; 2], map: ByteMap) {
        if self.isa == HostIsa::Avx512 && !map.contains(&ZERO) {
            let ([a, b], map, result) =
                (self.pair(a, b, OperandOrder::Fixed), self.asm.constant(map), self.fresh_result(value));
            self.asm.vector(LOAD, &[result, map]);
            return self.asm.emit(EVEX_Vpermi2b_xmm_k1z_xmm_xmmm128, &[result, a, b]);
        }
        let (a, b, from_b, result) = (self.in_reg(a), self.in_reg(b), self.temporary(), self.result(value));
        for (to, from, side) in [(from_b, b, 1), (result, a, 0)] {
            let own = self.asm.constant(map.map(|byte| if byte >> 4 == side { byte & 15 } else { ZERO }));
            self.asm.vector(forms::lanes(Lanes::ShuffleBytes), &[to, from, own]);
        }
        self.asm.vector(forms::lanes(Lanes::Or), &[result, result, from_b]);
    }
}
