//! Code for the FPSCR, and for a right double that is rounded in another mode than the left.

use std::mem::offset_of;

use iced_x86::Code::*;
use iced_x86::Register::EAX;
use iced_x86::RoundingControl;
use spe_isa::internal::fpscr::Rounding;

use super::Emitter;
use super::asm::Arg::{self, Imm32, Reg};
use super::float::Precision;
use super::forms::{LOAD, STORE};
use super::frame::{Frame, SPU, field, indexed};
use super::native::double_mxcsr;
use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::{Float, Inst, Op, Value};
use crate::cpu::spu::Spu;

impl Emitter<'_> {
    pub(super) fn fpscr(&mut self, value: Value) -> bool {
        let (Inst { op, args }, fpscr) = (self.func[value], Arg::at(SPU, offset_of!(Spu, fpscr)));
        match op {
            Op::ReadFpscr => {
                let result = self.result(value);
                self.asm.vector(LOAD, &[result, fpscr]);
            }
            Op::WriteFpscr => {
                let a = self.in_reg(args[0]);
                self.asm.vector(STORE, &[fpscr, a]);
            }
            Op::FollowRounding => {
                // The mode is bits 10 and 11 of the preferred word, so as a byte offset they index a table of words.
                self.asm.emit(Movzx_r32_rm8, &[Reg(EAX), Arg::at(SPU, offset_of!(Spu, fpscr) + 13)]);
                self.asm.emit(And_EAX_imm32, &[Reg(EAX), Imm32(0xC)]);
                self.asm.emit(Mov_r32_rm32, &[Reg(EAX), indexed(offset_of!(Frame, double_mxcsrs), 1)]);
                self.asm.emit(Mov_rm32_r32, &[field!(double_mxcsr), Reg(EAX)]);
            }
            Op::RightDouble(kind, rounding) if self.isa == HostIsa::Avx512 => {
                self.statically_rounded(value, kind, rounding, args)
            }
            Op::RightDouble(kind, rounding) => {
                let mxcsr = self.asm.splat(double_mxcsr(rounding));
                self.asm.emit(VEX_Vldmxcsr_m32, &[mxcsr]);
                self.host_float(value, kind, Precision::Double, args);
                self.asm.emit(VEX_Vldmxcsr_m32, &[field!(double_mxcsr)]);
            }
            _ => return false,
        }
        true
    }

    /// The right double is the host's low one, so a scalar instruction can compute it, and name its own mode.
    fn statically_rounded(&mut self, value: Value, kind: Float, rounding: Rounding, [a, b, c]: [Value; 3]) {
        let code = match kind {
            Float::Add => EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er,
            Float::Sub => EVEX_Vsubsd_xmm_k1z_xmm_xmmm64_er,
            Float::Mul => EVEX_Vmulsd_xmm_k1z_xmm_xmmm64_er,
            Float::MulAdd => EVEX_Vfmadd231sd_xmm_k1z_xmm_xmmm64_er,
            Float::MulSub => EVEX_Vfmsub231sd_xmm_k1z_xmm_xmmm64_er,
            Float::Narrow => EVEX_Vcvtsd2ss_xmm_k1z_xmm_xmmm64_er,
            _ => unreachable!("no double instruction rounds by {kind:?}"),
        };
        let control = match rounding {
            Rounding::Nearest => RoundingControl::RoundToNearest,
            Rounding::TowardZero => RoundingControl::RoundTowardZero,
            Rounding::Up => RoundingControl::RoundUp,
            Rounding::Down => RoundingControl::RoundDown,
        };
        let [a, b] = [a, if b == Value::NONE { a } else { b }].map(|operand| self.in_reg(operand));
        let result = if c == Value::NONE { self.result(value) } else { self.result_from(value, c) };
        self.asm.emit(code, &[result, a, b, Arg::Rounding(control)]);
    }
}
