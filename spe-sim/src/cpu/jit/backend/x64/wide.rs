//! Code for singles held as four doubles, which covers the SPU's whole range with no slow path.
//!
//! A single's fields, moved into a double's, give its value times 2^-896. The SPU's range is then exactly the
//! bottom of the double's, so the host flushes to zero what the SPU does. Truncating to 53 bits and then to
//! 24 gives the same result as truncating once.

use iced_x86::Code::*;
use iced_x86::Register::{K1, XMM0, YMM0};
use spe_isa::Quad;

use super::Emitter;
use super::asm::Arg::{self, Imm8, Reg};
use super::asm::{Asm, Forms};
use super::float::predicate;
use super::vector::OperandOrder;
use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::{Float, Inst, Op, Value};

pub(super) const LOAD: Forms = Forms(VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu32_ymm_k1z_ymmm256);
pub(super) const STORE: Forms = Forms(VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu32_ymmm256_k1z_ymm);
const AND: Forms = Forms(VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandq_ymm_k1z_ymm_ymmm256b64);
const MULTIPLY: Forms = Forms(VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_ymm_k1z_ymm_ymmm256b64);
const SHIFT_LEFT: Forms = Forms(VEX_Vpsllq_ymm_ymm_imm8, EVEX_Vpsllq_ymm_k1z_ymmm256b64_imm8);

/// The bits of a double that stand for a single's.
const FIELDS: u64 = 0x8FFF_FFFF_E000_0000;
const SIGN: u64 = 1 << 63;

/// The 256-bit register that holds a 128-bit one; any other operand as it is.
pub(super) fn ymm(arg: Arg) -> Arg {
    match arg {
        Reg(reg) if reg.is_xmm() => Reg(YMM0 + (reg as u32 - XMM0 as u32)),
        _ => arg,
    }
}

/// What [`Op::Narrow`] gives for a value in memory.
pub(super) fn narrowed(halves: [Quad; 2]) -> Quad {
    let single = |double: u64| ((double & SIGN | double << 3) >> 32) as u32;
    let [[a, b], [c, d]] =
        halves.map(|half| [single(half.bits() as u64), single((half.bits() >> 64) as u64)]);
    Quad::from_words([d, c, b, a])
}

/// These methods take XMM registers, and use the YMM registers that contain them.
impl Asm {
    fn wide(&mut self, forms: Forms, [a, b, c]: [Arg; 3]) {
        self.vector(forms, &[ymm(a), ymm(b), ymm(c)]);
    }

    fn wide_with(&mut self, forms: Forms, to: Arg, from: Arg, bits: u64) {
        let constant = self.doubles([bits; 4]);
        self.wide(forms, [to, from, constant]);
    }

    pub(super) fn widen(&mut self, to: Arg, from: Arg) {
        self.vector(Forms(VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_ymm_k1z_xmmm128), &[ymm(to), from]);
        self.wide(SHIFT_LEFT, [to, to, Imm8(29)]);
        self.wide_with(AND, to, to, FIELDS);
    }

    pub(super) fn unscale(&mut self, to: Arg, from: Arg) {
        self.wide_with(MULTIPLY, to, from, (1023 + 896) << 52);
    }

    /// `a` is unscaled if the operation multiplies. A fused one finds its addend in `to`.
    pub(super) fn wide_arithmetic(&mut self, kind: Float, args: [Arg; 3]) {
        let forms = match kind {
            Float::Add => Forms(VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_ymm_k1z_ymm_ymmm256b64),
            Float::Sub => Forms(VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_ymm_k1z_ymm_ymmm256b64),
            Float::Mul => MULTIPLY,
            Float::MulAdd => Forms(VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_ymm_k1z_ymm_ymmm256b64),
            Float::MulSub => Forms(VEX_Vfmsub231pd_ymm_ymm_ymmm256, EVEX_Vfmsub231pd_ymm_k1z_ymm_ymmm256b64),
            _ => Forms(VEX_Vfnmadd231pd_ymm_ymm_ymmm256, EVEX_Vfnmadd231pd_ymm_k1z_ymm_ymmm256b64),
        };
        self.wide(forms, args);
    }

    /// Emits [`Op::RoundToSingle`]. The most negative single, widened, is also the mask that truncates.
    pub(super) fn round_to_single(&mut self, to: Arg, [most, least]: [Arg; 2], isa: HostIsa) {
        if isa == HostIsa::Avx512 {
            self.emit(EVEX_Vrangepd_ymm_k1z_ymm_ymmm256b64_imm8, &[ymm(to), ymm(to), ymm(most), Imm8(2)]);
        } else {
            self.wide(Forms(VEX_Vminpd_ymm_ymm_ymmm256, INVALID), [to, to, most]);
            self.wide(Forms(VEX_Vmaxpd_ymm_ymm_ymmm256, INVALID), [to, to, least]);
        }
        self.wide(AND, [to, to, least]);
    }

    pub(super) fn extremes(&mut self) -> [Arg; 2] {
        [FIELDS & !SIGN, FIELDS].map(|bits| self.doubles([bits; 4]))
    }

    pub(super) fn wide_compare(&mut self, kind: Float, [to, a, b]: [Arg; 3], spare: Arg, isa: HostIsa) {
        if isa == HostIsa::Avx512 {
            self.emit(EVEX_Vcmppd_kr_k1_ymm_ymmm256b64_imm8, &[Reg(K1), ymm(a), ymm(b), predicate(kind)]);
            self.emit(EVEX_Vpmovm2d_xmm_kr, &[to, Reg(K1)]);
        } else {
            self.emit(VEX_Vcmppd_ymm_ymm_ymmm256_imm8, &[ymm(to), ymm(a), ymm(b), predicate(kind)]);
            self.top_halves(to, spare);
        }
    }

    pub(super) fn narrow(&mut self, to: Arg, from: Arg, spare: Arg) {
        self.wide_with(AND, spare, from, SIGN);
        self.wide(SHIFT_LEFT, [to, from, Imm8(3)]);
        self.wide(Forms(VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vporq_ymm_k1z_ymm_ymmm256b64), [to, to, spare]);
        self.top_halves(to, spare);
    }

    fn top_halves(&mut self, reg: Arg, spare: Arg) {
        let extract = Forms(VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti32x4_xmmm128_k1z_ymm_imm8);
        self.vector(extract, &[spare, ymm(reg), Imm8(1)]);
        self.vector(super::forms::PAIRS, &[reg, reg, spare, Imm8(0b11_01_11_01)]);
    }
}

impl Emitter<'_> {
    pub(super) fn wide(&mut self, value: Value) -> bool {
        let Inst { op, args: [a, b, c] } = self.func[value];
        match op {
            Op::Widen => match self.func.as_vector(a) {
                Some(quad) => {
                    let [a, b, c, d] =
                        quad.words().map(|word| (i64::from(word as i32) << 29) as u64 & FIELDS);
                    let args = [ymm(self.result(value)), self.asm.doubles([d, c, b, a])];
                    self.asm.vector(LOAD, &args);
                }
                None => {
                    let (a, result) = (self.reg_or_mem(a), self.result(value));
                    self.asm.widen(result, a);
                }
            },
            Op::Unscale => {
                let (a, result) = (self.in_reg(a), self.result(value));
                self.asm.unscale(result, a);
            }
            Op::Narrow => {
                let (a, spare, result) = (self.in_reg(a), self.temporary(), self.result(value));
                self.asm.narrow(result, a, spare);
            }
            Op::Wide(kind) if kind.is_compare() => {
                let ([a, b], spare, result) =
                    (self.pair(a, b, OperandOrder::Fixed), self.temporary(), self.result(value));
                self.asm.wide_compare(kind, [result, a, b], spare, self.isa);
            }
            Op::Wide(kind) => {
                let [a, b] = self.pair(a, b, OperandOrder::of_float(kind));
                let result = if c == Value::NONE { self.result(value) } else { self.result_from(value, c) };
                self.asm.wide_arithmetic(kind, [result, a, b]);
            }
            Op::RoundToSingle => {
                let (extremes, result) =
                    ([self.reg_or_mem(b), self.reg_or_mem(c)], self.result_from(value, a));
                self.asm.round_to_single(result, extremes, self.isa);
            }
            _ => return false,
        }
        true
    }
}
