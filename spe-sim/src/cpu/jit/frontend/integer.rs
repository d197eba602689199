//! Translates the integer, logical and compare instructions.

use spe_isa::{Instruction, Op as Spu};

use super::Translator;
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::builder::Builder;
use crate::cpu::jit::ir::permute::{ZERO, byte_map, word_map};
use crate::cpu::jit::ir::{Float, Lanes, Op, Shift, Value};

/// If the instruction is a single lane operation: that operation, and the element size in bytes of its
/// immediate if it has one.
fn as_lane_op(op: Spu) -> Option<(Lanes, Option<u32>)> {
    use Lanes::*;
    Some(match op {
        Spu::A => (Add32, None),
        Spu::Ai => (Add32, Some(4)),
        Spu::Ah => (Add16, None),
        Spu::Ahi => (Add16, Some(2)),
        Spu::Avgb => (AverageU8, None),
        Spu::And => (And, None),
        Spu::Andi => (And, Some(4)),
        Spu::Andhi => (And, Some(2)),
        Spu::Andbi => (And, Some(1)),
        Spu::Or => (Or, None),
        Spu::Ori => (Or, Some(4)),
        Spu::Orhi => (Or, Some(2)),
        Spu::Orbi => (Or, Some(1)),
        Spu::Xor => (Xor, None),
        Spu::Xori => (Xor, Some(4)),
        Spu::Xorhi => (Xor, Some(2)),
        Spu::Xorbi => (Xor, Some(1)),
        Spu::Ceq => (Eq32, None),
        Spu::Ceqi => (Eq32, Some(4)),
        Spu::Ceqh => (Eq16, None),
        Spu::Ceqhi => (Eq16, Some(2)),
        Spu::Ceqb => (Eq8, None),
        Spu::Ceqbi => (Eq8, Some(1)),
        Spu::Cgt => (Gt32, None),
        Spu::Cgti => (Gt32, Some(4)),
        Spu::Cgth => (Gt16, None),
        Spu::Cgthi => (Gt16, Some(2)),
        Spu::Cgtb => (Gt8, None),
        Spu::Cgtbi => (Gt8, Some(1)),
        Spu::Clgt => (GtU32, None),
        Spu::Clgti => (GtU32, Some(4)),
        Spu::Clgth => (GtU16, None),
        Spu::Clgthi => (GtU16, Some(2)),
        Spu::Clgtb => (GtU8, None),
        Spu::Clgtbi => (GtU8, Some(1)),
        _ => return None,
    })
}

impl Builder {
    /// The low `size` bytes of `value` in every element of that size.
    pub(super) fn elements(&mut self, value: i32, size: u32) -> Value {
        let ones = u32::MAX >> (32 - 8 * size);
        self.splat((value as u32 & ones) * (u32::MAX / ones))
    }

    fn mpy(&mut self, a: Value, b: Value, half: u32) -> Value {
        let b = self.lanes_imm(Lanes::And, b, half);
        self.lanes(Lanes::MulAdd16, a, b)
    }

    fn mpyu(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|value| self.lanes_imm(Lanes::And, value, 0xFFFF));
        self.lanes(Lanes::Mul32, a, b)
    }

    fn mpyhhu(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|value| self.shift(Shift::Shr32, value, 16));
        self.lanes(Lanes::Mul32, a, b)
    }

    /// `fsm`, `fsmh` and `fsmb`, for elements of `size` bytes.
    fn form_mask(&mut self, a: Value, size: u8) -> Value {
        let spread = self.permute(a, a, byte_map(|byte| 12 + byte / size / 8));
        let bits = self.bytes(byte_map(|byte| 1 << (byte / size % 8)));
        let chosen = self.lanes(Lanes::And, spread, bits);
        self.lanes(Lanes::Eq8, chosen, bits)
    }

    /// `gb`, `gbh` and `gbb`.
    fn gather_bits(&mut self, a: Value, size: u8) -> Value {
        let low_bytes =
            self.permute(a, a, byte_map(|byte| if byte * size < 16 { byte * size } else { ZERO }));
        let on_top = self.shift(Shift::Shl16, low_bytes, 7);
        let bits = self.pure(Op::SignBits, &[on_top]);
        self.pure(Op::FromWord, &[bits])
    }

    fn count_bits(&mut self, a: Value) -> Value {
        let counts = self.bytes(byte_map(|nibble| nibble.count_ones() as u8));
        let [low, high] = [a, self.shift(Shift::Shr16, a, 4)].map(|part| {
            let nibbles = self.lanes_imm(Lanes::And, part, 0x0F0F_0F0F);
            self.lanes(Lanes::ShuffleBytes, counts, nibbles)
        });
        self.lanes(Lanes::Add8, low, high)
    }

    fn sum_bytes(&mut self, a: Value) -> Value {
        let pairs = self.lanes_imm(Lanes::MulAdd8, a, 0x0101_0101);
        self.lanes_imm(Lanes::MulAdd16, pairs, 0x0001_0001)
    }

    fn or_across(&mut self, a: Value) -> Value {
        let all = [[2, 3, 0, 1], [1, 0, 3, 2]].into_iter().fold(a, |value, order| {
            let moved = self.permute(value, value, word_map(order));
            self.lanes(Lanes::Or, value, moved)
        });
        self.permute(all, all, byte_map(|byte| if byte < 12 { ZERO } else { byte }))
    }

    /// Applies lane operations one after another, each with its second operand.
    pub(super) fn chain<const N: usize>(&mut self, first: Value, steps: [(Lanes, Value); N]) -> Value {
        steps.into_iter().fold(first, |value, (op, operand)| self.lanes(op, value, operand))
    }
}

impl Translator<'_> {
    pub(super) fn integer(&mut self, instruction: Instruction) -> Option<Value> {
        use Lanes::*;
        let [a, b, c] = self.operands(instruction);
        let (ir, i10) = (&mut self.ir, instruction.i10());
        if let Some((op, immediate)) = as_lane_op(instruction.op()) {
            let b = immediate.map_or(b, |size| ir.elements(i10, size));
            return Some(ir.lanes(op, a, b));
        }
        Some(match instruction.op() {
            Spu::Iohl => ir.lanes_imm(Or, c, instruction.i16() as u32 & 0xFFFF),
            Spu::Sf => ir.lanes(Sub32, b, a),
            Spu::Sfh => ir.lanes(Sub16, b, a),
            Spu::Sfi | Spu::Sfhi => {
                let (op, size) = if instruction.op() == Spu::Sfi { (Sub32, 4) } else { (Sub16, 2) };
                let b = ir.elements(i10, size);
                ir.lanes(op, b, a)
            }
            Spu::Addx | Spu::Sfx => {
                let a = if instruction.op() == Spu::Sfx { ir.not(a) } else { a };
                let carry = ir.lanes_imm(And, c, 1);
                ir.chain(a, [(Add32, b), (Add32, carry)])
            }
            Spu::Cg => {
                let not_b = ir.not(b);
                let carries = ir.lanes(GtU32, a, not_b);
                ir.shift(Shift::Shr32, carries, 31)
            }
            Spu::Bg => {
                let borrows = ir.lanes(GtU32, a, b);
                ir.lanes_imm(Add32, borrows, 1)
            }
            Spu::Cgx | Spu::Bgx => {
                let a = if instruction.op() == Spu::Cgx { ir.not(a) } else { a };
                let (greater, one) = (ir.lanes(GtU32, b, a), ir.splat(1));
                ir.chain(a, [(Eq32, b), (And, c), (Or, greater), (And, one)])
            }
            Spu::Mpy => ir.mpy(a, b, 0xFFFF),
            Spu::Mpyu => ir.mpyu(a, b),
            Spu::Mpyi | Spu::Mpyui => {
                let b = ir.splat(i10 as u32);
                if instruction.op() == Spu::Mpyi { ir.mpy(a, b, 0xFFFF) } else { ir.mpyu(a, b) }
            }
            Spu::Mpyh => {
                let high = ir.lanes_imm(And, a, 0xFFFF_0000);
                ir.lanes(Mul32, high, b)
            }
            Spu::Mpys => {
                let product = ir.mpy(a, b, 0xFFFF);
                ir.shift(Shift::Sar32, product, 16)
            }
            Spu::Mpyhh => ir.mpy(a, b, 0xFFFF_0000),
            Spu::Mpyhhu => ir.mpyhhu(a, b),
            Spu::Mpya | Spu::Mpyhha | Spu::Mpyhhau => {
                let product = match instruction.op() {
                    Spu::Mpya => ir.mpy(a, b, 0xFFFF),
                    Spu::Mpyhha => ir.mpy(a, b, 0xFFFF_0000),
                    _ => ir.mpyhhu(a, b),
                };
                ir.lanes(Add32, product, c)
            }
            Spu::Clz if self.request.config.runs(Pass::Avx512) => ir.pure(Op::LeadingZeros, &[a]),
            Spu::Clz => {
                // Convert to float and read the exponent, which truncation leaves exact. If the top bit is
                // set, the sign bit makes the difference negative, and it clamps to zero.
                let float = ir.pure(Op::HostSingle(Float::Widen), &[a]);
                let exponent = ir.shift(Shift::Shr32, float, 23);
                let [top, least, most] = [127 + 31, 0, 32].map(|word| ir.splat(word));
                ir.chain(top, [(Sub32, exponent), (Max32, least), (Min32, most)])
            }
            Spu::Cntb => ir.count_bits(a),
            Spu::Fsmb => ir.form_mask(a, 1),
            Spu::Fsmh => ir.form_mask(a, 2),
            Spu::Fsm => ir.form_mask(a, 4),
            Spu::Gbb => ir.gather_bits(a, 1),
            Spu::Gbh => ir.gather_bits(a, 2),
            Spu::Gb => ir.gather_bits(a, 4),
            Spu::Absdb => {
                let smaller = ir.lanes(MinU8, a, b);
                ir.chain(a, [(MaxU8, b), (Sub8, smaller)])
            }
            Spu::Sumb => {
                let [low, high] = [a, b].map(|value| ir.sum_bytes(value));
                let high = ir.shift(Shift::Shl32, high, 16);
                ir.lanes(Or, low, high)
            }
            Spu::Xsbh => {
                let on_top = ir.shift(Shift::Shl16, a, 8);
                ir.shift(Shift::Sar16, on_top, 8)
            }
            Spu::Xshw => ir.extend_halves(a),
            Spu::Xswd => {
                let signs = ir.shift(Shift::Sar32, a, 31);
                ir.permute(a, signs, word_map([0, 4, 2, 6]))
            }
            Spu::Andc => ir.lanes(AndNot, b, a),
            Spu::Orc => {
                let not_b = ir.not(b);
                ir.lanes(Or, a, not_b)
            }
            Spu::Nand | Spu::Nor | Spu::Eqv => {
                let op = match instruction.op() {
                    Spu::Nand => And,
                    Spu::Nor => Or,
                    _ => Xor,
                };
                let opposite = ir.lanes(op, a, b);
                ir.not(opposite)
            }
            Spu::Orx => ir.or_across(a),
            Spu::Selb => ir.select(a, b, c),
            _ => return None,
        })
    }
}
