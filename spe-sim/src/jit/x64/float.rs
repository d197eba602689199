//! Code for floating point.

use iced_x86::Code::*;
use iced_x86::ConditionCode;

use super::Emitter;
use super::asm::Arg::{self, Imm8};
use super::asm::Tail;
use super::forms::{self, LOAD, STORE};
use super::frame::{EXACT_FLOATS, field};
use crate::jit::ir::{Float, Inst, Lanes, Op, Shift, Value};

/// The compare predicate that holds if either operand is a NaN.
const UNORDERED: Arg = Imm8(3);

pub(super) fn predicate(kind: Float) -> Arg {
    Imm8(if kind == Float::Eq { 0 } else { 0x1E })
}

/// Which of the two MXCSR settings the operation needs, if it matters.
pub(super) fn wants_double(op: Op) -> Option<bool> {
    match op {
        Op::Single { .. } | Op::HostSingle(_) => Some(false),
        Op::Double(_) => Some(true),
        _ => None,
    }
}

impl Emitter<'_> {
    pub(super) fn set_precision(&mut self, double: bool) {
        if std::mem::replace(&mut self.now.double, double) != double {
            self.asm
                .emit(VEX_Vldmxcsr_m32, &[if double { field!(double_mxcsr) } else { field!(single_mxcsr) }]);
        }
    }

    pub(super) fn float(&mut self, value: Value) -> bool {
        let Inst { op, args: args @ [a, ..] } = self.func[value];
        wants_double(op).into_iter().for_each(|double| self.set_precision(double));
        match op {
            Op::HostSingle(kind) => self.host_float(value, kind, false, args),
            Op::Double(kind) => self.host_float(value, kind, true, args),
            Op::Single { kind, .. } => self.checked_single(value, kind),
            Op::PositiveZero if matches!(self.func[a].op, Op::HostSingle(_)) => {
                let args = [self.in_reg(a), self.asm.splat(0)];
                self.binary(forms::float(Float::Add, false), value, args, None);
            }
            Op::PositiveZero => {
                // Adding zero would change the numbers that the host takes for signalling NaNs.
                let (a, negative_zero, result) =
                    (self.in_reg(a), self.asm.splat(0x8000_0000), self.fresh_result(value));
                self.compare(forms::lanes(Lanes::Eq32), 32, &[result, a, negative_zero]);
                self.asm.vector(forms::lanes(Lanes::AndNot), &[result, result, a]);
            }
            Op::DefaultNan => {
                let (a, is_nan, result) = (self.in_reg(a), self.temporary(), self.result(value));
                self.compare(forms::float(Float::Eq, true), 64, &[is_nan, a, a, UNORDERED]);
                self.asm.vector(forms::lanes(Lanes::AndNot), &[result, is_nan, a]);
                let nan = self.asm.constant((0x7FF8_0000_0000_0000_7FF8_0000_0000_0000_u128).to_le_bytes());
                self.asm.vector(forms::lanes(Lanes::And), &[is_nan, is_nan, nan]);
                self.asm.vector(forms::lanes(Lanes::Or), &[result, result, is_nan]);
            }
            _ => return false,
        }
        true
    }

    fn host_float(&mut self, value: Value, kind: Float, double: bool, [a, b, c]: [Value; 3]) {
        let forms = forms::float(kind, double);
        match kind {
            Float::Add | Float::Sub | Float::Mul => {
                let args = self.pair(a, b, kind != Float::Sub);
                self.binary(forms, value, args, None);
            }
            Float::Eq | Float::Gt => {
                let ([a, b], result) = (self.pair(a, b, kind == Float::Eq), self.result(value));
                self.compare(forms, 32, &[result, a, b, predicate(kind)]);
            }
            Float::Widen | Float::Narrow => {
                let (a, result) = (self.anywhere(a), self.result(value));
                self.asm.vector(forms, &[result, a]);
            }
            Float::MulAdd | Float::MulSub | Float::NegMulAdd => {
                let dying_factor =
                    [(a, b), (b, a)].into_iter().find(|&(factor, _)| self.can_overwrite(factor));
                let (forms, [x, y], overwritten) =
                    match dying_factor.filter(|_| !self.can_overwrite(c) && self.reg_of(c).is_some()) {
                        Some((factor, other)) => {
                            (forms::fused_over_factor(kind, double), self.pair(c, other, false), factor)
                        }
                        None => (forms, self.pair(a, b, true), c),
                    };
                let result = self.result_from(value, overwritten);
                self.asm.vector(forms, &[result, x, y]);
            }
        }
    }

    /// The host's operation, then a test that sends anything near the top of its range to the exact routine.
    fn checked_single(&mut self, value: Value, kind: Float) {
        let operands: Vec<Arg> = self.func[value].operands().map(|operand| self.in_reg(operand)).collect();
        let (result, suspect) = (self.fresh_result(value), self.temporary());
        let (forms, a, b) = (forms::float(kind, false), operands[0], operands[1]);
        if matches!(kind, Float::Eq | Float::Gt) {
            self.compare(forms, 32, &[result, a, b, predicate(kind)]);
            self.compare(forms, 32, &[suspect, a, b, UNORDERED]);
        } else {
            operands.get(2).into_iter().for_each(|&addend| self.asm.vector(LOAD, &[result, addend]));
            self.asm.vector(forms, &[result, a, b]);
            // An overflow truncates to 0x7f7fffff. From there up, this sum flips the sign.
            let to_sign = self.asm.splat(0x0080_0001);
            self.asm.vector(forms::lanes(Lanes::Add32), &[suspect, result, to_sign]);
            self.asm.vector(forms::lanes(Lanes::Xor), &[suspect, suspect, result]);
        }
        if suspect.is_high() {
            self.asm.vector(forms::shift(Shift::Shr32), &[suspect, suspect, Imm8(31)]);
            self.test_overlap([suspect; 2]);
        } else {
            self.asm.emit(VEX_Vtestps_xmm_xmmm128, &[suspect; 2]);
        }
        let routine = EXACT_FLOATS.iter().position(|&other| other == kind).unwrap_or_default();
        self.asm.cold_path(ConditionCode::ne, |asm, after| {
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
