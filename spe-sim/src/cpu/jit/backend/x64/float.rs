//! Code for floating point.

use std::sync::OnceLock;

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::{K1, RAX};
use spe_isa::Quad;
use spe_isa::internal::estimate;

use super::Emitter;
use super::asm::Arg::{self, Imm8, Imm32, Reg};
use super::asm::{Forms, Tail};
use super::forms::{self, LOAD, STORE};
use super::frame::{EXACT_FLOATS, NO_UNIT, field};
use super::regalloc::{arg, general};
use super::vector::OperandOrder;
use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::{Estimate, Float, Inst, Lanes, Op, Value};

/// A floating-point format. Each has its own setting of the MXCSR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    Single,
    Double,
}

/// The compare predicate that holds if either operand is a NaN.
const UNORDERED: Arg = Imm8(3);
/// The only NaN that the SPU's double precision gives.
const NAN: u128 = 0x7FF8 << 48;
const OVERFLOW_FLAG: u8 = 8;

pub(super) fn predicate(kind: Float) -> Arg {
    Imm8(if kind == Float::Eq { 0 } else { 0x1E })
}

/// The results of `frest` or `frsqest`, indexed by the operand's bits from 18 up, which are all that they
/// read. `frsqest` also ignores the sign.
fn estimates(kind: Estimate) -> &'static [u32] {
    static TABLES: [OnceLock<Vec<u32>>; 2] = [OnceLock::new(), OnceLock::new()];
    TABLES[kind as usize].get_or_init(|| {
        let (rows, function): (u32, fn(_, &mut _) -> _) = match kind {
            Estimate::Reciprocal => (1 << 14, estimate::reciprocal),
            Estimate::ReciprocalRoot => (1 << 13, estimate::reciprocal_root),
        };
        let four_from = |row: u32| {
            function(Quad::from_words([0, 1, 2, 3].map(|n| (row + n) << 18)), &mut Default::default()).words()
        };
        (0..rows).step_by(4).flat_map(four_from).collect()
    })
}

/// Which of the two MXCSR settings the operation needs, if it matters.
pub(super) fn required_precision(op: Op) -> Option<Precision> {
    match op {
        Op::Single { .. } | Op::HostSingle(_) | Op::Wide(_) | Op::Unscale | Op::RoundToSingle => {
            Some(Precision::Single)
        }
        Op::Double(_) | Op::RightDouble(..) => Some(Precision::Double),
        _ => None,
    }
}

impl Emitter<'_> {
    pub(super) fn set_precision(&mut self, precision: Precision) {
        if self.allocation.precision != precision {
            self.allocation.precision = precision;
            let mxcsr = match precision {
                Precision::Single => field!(single_mxcsr),
                Precision::Double => field!(double_mxcsr),
            };
            self.asm.emit(VEX_Vldmxcsr_m32, &[mxcsr]);
        }
    }

    pub(super) fn float(&mut self, value: Value) -> bool {
        let Inst { op, args: args @ [a, ..] } = self.func[value];
        if let Some(precision) = required_precision(op) {
            self.set_precision(precision);
        }
        match op {
            Op::HostSingle(kind) => self.host_float(value, kind, Precision::Single, args),
            Op::Double(kind) => self.host_float(value, kind, Precision::Double, args),
            Op::Single { kind, .. } => self.checked_single(value, kind),
            Op::PositiveZero if matches!(self.func[a].op, Op::HostSingle(_)) => {
                let args = [self.in_reg(a), self.asm.splat(0)];
                self.binary(forms::float(Float::Add, Precision::Single), value, args, None);
            }
            Op::PositiveZero => {
                // Adding zero would change the numbers that the host takes for signalling NaNs.
                let (a, negative_zero, result) =
                    (self.in_reg(a), self.asm.splat(0x8000_0000), self.fresh_result(value));
                self.compare(forms::lanes(Lanes::Eq32), 32, &[result, a, negative_zero]);
                self.asm.vector(forms::lanes(Lanes::AndNot), &[result, result, a]);
            }
            Op::ExitIfOverflowed(exit) => {
                self.asm.emit(VEX_Vstmxcsr_m32, &[field!(flags)]);
                self.asm.emit(Test_rm8_imm8, &[field!(flags), Imm8(OVERFLOW_FLAG)]);
                self.exit_if(ConditionCode::ne, exit);
            }
            Op::Estimate(kind) => self.estimate(value, a, kind),
            Op::DefaultNan => self.default_nan(value, a),
            _ => return false,
        }
        true
    }

    fn default_nan(&mut self, value: Value, a: Value) {
        let (a, nan) = (self.in_reg(a), self.asm.constant((NAN << 64 | NAN).to_le_bytes()));
        let Forms(compare, compare_to_mask) = forms::float(Float::Eq, Precision::Double);
        if self.isa == HostIsa::Avx512 {
            let result = self.result(value);
            self.asm.emit(compare_to_mask, &[Reg(K1), a, a, UNORDERED]);
            self.asm.emit(EVEX_Vblendmpd_xmm_k1z_xmm_xmmm128b64, &[result, a, nan, Arg::Mask(K1)]);
        } else {
            let (is_nan, result) = (self.temporary(), self.result(value));
            self.asm.emit(compare, &[is_nan, a, a, UNORDERED]);
            self.asm.emit(VEX_Vblendvpd_xmm_xmm_xmmm128_xmm, &[result, a, nan, is_nan]);
        }
    }

    fn estimate(&mut self, value: Value, a: Value, kind: Estimate) {
        let table = estimates(kind);
        let (a, offset, result) = (self.in_reg(a), self.temporary_word(), self.result(value));
        // Bits 18 and up are the index, so the top halfword, masked, is already the byte offset.
        let mask = self.asm.splat((size_of_val(table) as u32 - 4) << 16);
        self.asm.vector(forms::lanes(Lanes::And), &[result, a, mask]);
        self.asm.vector(STORE, &[field!(operands), result]);
        self.asm.emit(Mov_r64_imm64, &[Reg(RAX), Arg::Imm64(table.as_ptr() as u64)]);
        let row = Arg::Mem(RAX, general(offset, RAX), 1, 0);
        for lane in 0..4 {
            self.asm.emit(Movzx_r32_rm16, &[arg(offset), field!(operands, 4 * usize::from(lane) + 2)]);
            match lane {
                0 => self.asm.vector(forms::FROM_WORD, &[result, row]),
                _ => self.asm.vector(forms::INSERT_WORD, &[result, result, row, Imm8(lane)]),
            }
        }
    }

    pub(super) fn host_float(
        &mut self,
        value: Value,
        kind: Float,
        precision: Precision,
        [a, b, c]: [Value; 3],
    ) {
        let forms = forms::float(kind, precision);
        match kind {
            Float::Add | Float::Sub | Float::Mul => {
                let args = self.pair(a, b, OperandOrder::of_float(kind));
                self.binary(forms, value, args, None);
            }
            Float::Eq | Float::Gt => {
                let ([a, b], result) = (self.pair(a, b, OperandOrder::of_float(kind)), self.result(value));
                self.compare(forms, 32, &[result, a, b, predicate(kind)]);
            }
            Float::Widen | Float::Narrow => {
                let (a, result) = (self.reg_or_mem(a), self.result(value));
                self.asm.vector(forms, &[result, a]);
            }
            Float::MulAdd | Float::MulSub | Float::NegMulAdd => {
                let dying_factor =
                    [(a, b), (b, a)].into_iter().find(|&(factor, _)| self.can_overwrite(factor));
                let (forms, [x, y], overwritten) =
                    match dying_factor.filter(|_| !self.can_overwrite(c) && self.reg_of(c).is_some()) {
                        Some((factor, other)) => (
                            forms::fused_over_factor(kind, precision),
                            self.pair(c, other, OperandOrder::Fixed),
                            factor,
                        ),
                        None => (forms, self.pair(a, b, OperandOrder::Commutative), c),
                    };
                let result = self.result_from(value, overwritten);
                self.asm.vector(forms, &[result, x, y]);
            }
        }
    }

    /// Emits the host's operation, and a slow path to the exact routine for results at the top of the host's
    /// range.
    fn checked_single(&mut self, value: Value, kind: Float) {
        let operands: Vec<Arg> = self.func[value].operands().map(|operand| self.in_reg(operand)).collect();
        let (result, suspect) = (self.fresh_result(value), self.temporary());
        let (forms, a, b) = (forms::float(kind, Precision::Single), operands[0], operands[1]);
        if kind.is_compare() {
            self.compare(forms, 32, &[result, a, b, predicate(kind)]);
            self.compare(forms, 32, &[suspect, a, b, UNORDERED]);
        } else {
            if let Some(&addend) = operands.get(2) {
                self.asm.vector(LOAD, &[result, addend]);
            }
            self.asm.vector(forms, &[result, a, b]);
            // An overflow truncates to 0x7f7fffff. From there up, this sum flips the sign.
            let to_sign = self.asm.splat(0x0080_0001);
            self.asm.vector(forms::lanes(Lanes::Add32), &[suspect, result, to_sign]);
            self.asm.vector(forms::lanes(Lanes::Xor), &[suspect, suspect, result]);
        }
        if suspect.is_high() {
            self.asm.emit(EVEX_Vpmovd2m_kr_xmm, &[Reg(K1), suspect]);
            self.asm.emit(VEX_Kortestw_kr_kr, &[Reg(K1), Reg(K1)]);
        } else {
            self.asm.emit(VEX_Vtestps_xmm_xmmm128, &[suspect; 2]);
        }
        let routine = EXACT_FLOATS.iter().position(|&other| other == kind).unwrap_or_default();
        let slow_unit = if self.func.blocks[self.block].header.is_none() { self.unit } else { NO_UNIT };
        self.asm.cold_path(ConditionCode::ne, |asm, after| {
            asm.emit(Mov_rm32_imm32, &[field!(slow_unit), Imm32(slow_unit)]);
            operands
                .iter()
                .enumerate()
                .for_each(|(n, &operand)| asm.vector(STORE, &[field!(operands, 16 * n), operand]));
            asm.emit(Call_rm64, &[field!(routines.exact_float, 8 * routine)]);
            asm.vector(LOAD, &[result, field!(operands)]);
            asm.end_with(Tail::Jump(after));
        });
    }
}
