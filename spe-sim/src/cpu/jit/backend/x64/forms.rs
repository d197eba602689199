//! The vector instructions that the back end uses, in their VEX and EVEX forms.

use iced_x86::Code::*;

use super::asm::Forms;
use super::float::Precision;
use crate::cpu::jit::ir::permute::Half;
use crate::cpu::jit::ir::{Float, Lanes, Shift};

pub(super) const LOAD: Forms = Forms(VEX_Vmovdqa_xmm_xmmm128, EVEX_Vmovdqa32_xmm_k1z_xmmm128);
pub(super) const STORE: Forms = Forms(VEX_Vmovdqa_xmmm128_xmm, EVEX_Vmovdqa32_xmmm128_k1z_xmm);
pub(super) const FROM_WORD: Forms = Forms(VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32);
pub(super) const EXTRACT_WORD: Forms = Forms(VEX_Vpextrd_rm32_xmm_imm8, EVEX_Vpextrd_rm32_xmm_imm8);
pub(super) const INSERT_WORD: Forms = Forms(VEX_Vpinsrd_xmm_xmm_rm32_imm8, EVEX_Vpinsrd_xmm_xmm_rm32_imm8);
pub(super) const SHUFFLE_WORDS: Forms =
    Forms(VEX_Vpshufd_xmm_xmmm128_imm8, EVEX_Vpshufd_xmm_k1z_xmmm128b32_imm8);
pub(super) const BYTES_LEFT: Forms = Forms(VEX_Vpslldq_xmm_xmm_imm8, EVEX_Vpslldq_xmm_xmmm128_imm8);
pub(super) const BYTES_RIGHT: Forms = Forms(VEX_Vpsrldq_xmm_xmm_imm8, EVEX_Vpsrldq_xmm_xmmm128_imm8);
pub(super) const ALIGN: Forms =
    Forms(VEX_Vpalignr_xmm_xmm_xmmm128_imm8, EVEX_Vpalignr_xmm_k1z_xmm_xmmm128_imm8);
pub(super) const PAIRS: Forms =
    Forms(VEX_Vshufps_xmm_xmm_xmmm128_imm8, EVEX_Vshufps_xmm_k1z_xmm_xmmm128b32_imm8);
pub(super) const MOVE_WORD: Forms =
    Forms(VEX_Vinsertps_xmm_xmm_xmmm32_imm8, EVEX_Vinsertps_xmm_xmm_xmmm32_imm8);

pub(super) fn interleave(bytes: u8, half: Half) -> Forms {
    match (bytes, half) {
        (1, Half::Low) => Forms(VEX_Vpunpcklbw_xmm_xmm_xmmm128, EVEX_Vpunpcklbw_xmm_k1z_xmm_xmmm128),
        (1, Half::High) => Forms(VEX_Vpunpckhbw_xmm_xmm_xmmm128, EVEX_Vpunpckhbw_xmm_k1z_xmm_xmmm128),
        (2, Half::Low) => Forms(VEX_Vpunpcklwd_xmm_xmm_xmmm128, EVEX_Vpunpcklwd_xmm_k1z_xmm_xmmm128),
        (2, Half::High) => Forms(VEX_Vpunpckhwd_xmm_xmm_xmmm128, EVEX_Vpunpckhwd_xmm_k1z_xmm_xmmm128),
        (_, Half::Low) => Forms(VEX_Vpunpckldq_xmm_xmm_xmmm128, EVEX_Vpunpckldq_xmm_k1z_xmm_xmmm128b32),
        (_, Half::High) => Forms(VEX_Vpunpckhdq_xmm_xmm_xmmm128, EVEX_Vpunpckhdq_xmm_k1z_xmm_xmmm128b32),
    }
}

/// The EVEX form of a compare writes a mask register. An unsigned compare is a signed one whose operands have
/// had their top bits flipped.
pub(super) fn lanes(op: Lanes) -> Forms {
    match op {
        Lanes::Add8 => Forms(VEX_Vpaddb_xmm_xmm_xmmm128, EVEX_Vpaddb_xmm_k1z_xmm_xmmm128),
        Lanes::Add16 => Forms(VEX_Vpaddw_xmm_xmm_xmmm128, EVEX_Vpaddw_xmm_k1z_xmm_xmmm128),
        Lanes::Add32 => Forms(VEX_Vpaddd_xmm_xmm_xmmm128, EVEX_Vpaddd_xmm_k1z_xmm_xmmm128b32),
        Lanes::Sub8 => Forms(VEX_Vpsubb_xmm_xmm_xmmm128, EVEX_Vpsubb_xmm_k1z_xmm_xmmm128),
        Lanes::Sub16 => Forms(VEX_Vpsubw_xmm_xmm_xmmm128, EVEX_Vpsubw_xmm_k1z_xmm_xmmm128),
        Lanes::Sub32 => Forms(VEX_Vpsubd_xmm_xmm_xmmm128, EVEX_Vpsubd_xmm_k1z_xmm_xmmm128b32),
        Lanes::And => Forms(VEX_Vpand_xmm_xmm_xmmm128, EVEX_Vpandd_xmm_k1z_xmm_xmmm128b32),
        Lanes::AndNot => Forms(VEX_Vpandn_xmm_xmm_xmmm128, EVEX_Vpandnd_xmm_k1z_xmm_xmmm128b32),
        Lanes::Or => Forms(VEX_Vpor_xmm_xmm_xmmm128, EVEX_Vpord_xmm_k1z_xmm_xmmm128b32),
        Lanes::Xor => Forms(VEX_Vpxor_xmm_xmm_xmmm128, EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32),
        Lanes::MaxU8 => Forms(VEX_Vpmaxub_xmm_xmm_xmmm128, EVEX_Vpmaxub_xmm_k1z_xmm_xmmm128),
        Lanes::MinU8 => Forms(VEX_Vpminub_xmm_xmm_xmmm128, EVEX_Vpminub_xmm_k1z_xmm_xmmm128),
        Lanes::Max32 => Forms(VEX_Vpmaxsd_xmm_xmm_xmmm128, EVEX_Vpmaxsd_xmm_k1z_xmm_xmmm128b32),
        Lanes::Min32 => Forms(VEX_Vpminsd_xmm_xmm_xmmm128, EVEX_Vpminsd_xmm_k1z_xmm_xmmm128b32),
        Lanes::MinU32 => Forms(VEX_Vpminud_xmm_xmm_xmmm128, EVEX_Vpminud_xmm_k1z_xmm_xmmm128b32),
        Lanes::MaxU32 => Forms(VEX_Vpmaxud_xmm_xmm_xmmm128, EVEX_Vpmaxud_xmm_k1z_xmm_xmmm128b32),
        Lanes::AverageU8 => Forms(VEX_Vpavgb_xmm_xmm_xmmm128, EVEX_Vpavgb_xmm_k1z_xmm_xmmm128),
        Lanes::Mul32 => Forms(VEX_Vpmulld_xmm_xmm_xmmm128, EVEX_Vpmulld_xmm_k1z_xmm_xmmm128b32),
        Lanes::MulAdd16 => Forms(VEX_Vpmaddwd_xmm_xmm_xmmm128, EVEX_Vpmaddwd_xmm_k1z_xmm_xmmm128),
        Lanes::MulAdd8 => Forms(VEX_Vpmaddubsw_xmm_xmm_xmmm128, EVEX_Vpmaddubsw_xmm_k1z_xmm_xmmm128),
        Lanes::Shl32 => Forms(VEX_Vpsllvd_xmm_xmm_xmmm128, EVEX_Vpsllvd_xmm_k1z_xmm_xmmm128b32),
        Lanes::Shr32 => Forms(VEX_Vpsrlvd_xmm_xmm_xmmm128, EVEX_Vpsrlvd_xmm_k1z_xmm_xmmm128b32),
        Lanes::Sar32 => Forms(VEX_Vpsravd_xmm_xmm_xmmm128, EVEX_Vpsravd_xmm_k1z_xmm_xmmm128b32),
        Lanes::Shl64 => Forms(VEX_Vpsllvq_xmm_xmm_xmmm128, EVEX_Vpsllvq_xmm_k1z_xmm_xmmm128b64),
        Lanes::Shr64 => Forms(VEX_Vpsrlvq_xmm_xmm_xmmm128, EVEX_Vpsrlvq_xmm_k1z_xmm_xmmm128b64),
        Lanes::ShuffleBytes => Forms(VEX_Vpshufb_xmm_xmm_xmmm128, EVEX_Vpshufb_xmm_k1z_xmm_xmmm128),
        Lanes::Eq8 => Forms(VEX_Vpcmpeqb_xmm_xmm_xmmm128, EVEX_Vpcmpeqb_kr_k1_xmm_xmmm128),
        Lanes::Eq16 => Forms(VEX_Vpcmpeqw_xmm_xmm_xmmm128, EVEX_Vpcmpeqw_kr_k1_xmm_xmmm128),
        Lanes::Eq32 => Forms(VEX_Vpcmpeqd_xmm_xmm_xmmm128, EVEX_Vpcmpeqd_kr_k1_xmm_xmmm128b32),
        Lanes::Gt8 | Lanes::GtU8 => Forms(VEX_Vpcmpgtb_xmm_xmm_xmmm128, EVEX_Vpcmpgtb_kr_k1_xmm_xmmm128),
        Lanes::Gt16 | Lanes::GtU16 => Forms(VEX_Vpcmpgtw_xmm_xmm_xmmm128, EVEX_Vpcmpgtw_kr_k1_xmm_xmmm128),
        Lanes::Gt32 | Lanes::GtU32 => Forms(VEX_Vpcmpgtd_xmm_xmm_xmmm128, EVEX_Vpcmpgtd_kr_k1_xmm_xmmm128b32),
        Lanes::Rotate32 => Forms(INVALID, EVEX_Vprolvd_xmm_k1z_xmm_xmmm128b32),
    }
}

pub(super) fn shift(op: Shift) -> Forms {
    match op {
        Shift::Shl16 => Forms(VEX_Vpsllw_xmm_xmm_imm8, EVEX_Vpsllw_xmm_k1z_xmmm128_imm8),
        Shift::Shr16 => Forms(VEX_Vpsrlw_xmm_xmm_imm8, EVEX_Vpsrlw_xmm_k1z_xmmm128_imm8),
        Shift::Sar16 => Forms(VEX_Vpsraw_xmm_xmm_imm8, EVEX_Vpsraw_xmm_k1z_xmmm128_imm8),
        Shift::Shl32 => Forms(VEX_Vpslld_xmm_xmm_imm8, EVEX_Vpslld_xmm_k1z_xmmm128b32_imm8),
        Shift::Shr32 => Forms(VEX_Vpsrld_xmm_xmm_imm8, EVEX_Vpsrld_xmm_k1z_xmmm128b32_imm8),
        Shift::Sar32 => Forms(VEX_Vpsrad_xmm_xmm_imm8, EVEX_Vpsrad_xmm_k1z_xmmm128b32_imm8),
        Shift::Shl64 => Forms(VEX_Vpsllq_xmm_xmm_imm8, EVEX_Vpsllq_xmm_k1z_xmmm128b64_imm8),
        Shift::Shr64 => Forms(VEX_Vpsrlq_xmm_xmm_imm8, EVEX_Vpsrlq_xmm_k1z_xmmm128b64_imm8),
        Shift::Rotate32 => Forms(INVALID, EVEX_Vprold_xmm_k1z_xmmm128b32_imm8),
    }
}

/// For a fused operation, the form that overwrites the addend.
pub(super) fn float(kind: Float, precision: Precision) -> Forms {
    use Precision::{Double, Single};
    match (kind, precision) {
        (Float::Add, Single) => Forms(VEX_Vaddps_xmm_xmm_xmmm128, EVEX_Vaddps_xmm_k1z_xmm_xmmm128b32),
        (Float::Add, Double) => Forms(VEX_Vaddpd_xmm_xmm_xmmm128, EVEX_Vaddpd_xmm_k1z_xmm_xmmm128b64),
        (Float::Sub, Single) => Forms(VEX_Vsubps_xmm_xmm_xmmm128, EVEX_Vsubps_xmm_k1z_xmm_xmmm128b32),
        (Float::Sub, Double) => Forms(VEX_Vsubpd_xmm_xmm_xmmm128, EVEX_Vsubpd_xmm_k1z_xmm_xmmm128b64),
        (Float::Mul, Single) => Forms(VEX_Vmulps_xmm_xmm_xmmm128, EVEX_Vmulps_xmm_k1z_xmm_xmmm128b32),
        (Float::Mul, Double) => Forms(VEX_Vmulpd_xmm_xmm_xmmm128, EVEX_Vmulpd_xmm_k1z_xmm_xmmm128b64),
        (Float::MulAdd, Single) => {
            Forms(VEX_Vfmadd231ps_xmm_xmm_xmmm128, EVEX_Vfmadd231ps_xmm_k1z_xmm_xmmm128b32)
        }
        (Float::MulAdd, Double) => {
            Forms(VEX_Vfmadd231pd_xmm_xmm_xmmm128, EVEX_Vfmadd231pd_xmm_k1z_xmm_xmmm128b64)
        }
        (Float::MulSub, Single) => {
            Forms(VEX_Vfmsub231ps_xmm_xmm_xmmm128, EVEX_Vfmsub231ps_xmm_k1z_xmm_xmmm128b32)
        }
        (Float::MulSub, Double) => {
            Forms(VEX_Vfmsub231pd_xmm_xmm_xmmm128, EVEX_Vfmsub231pd_xmm_k1z_xmm_xmmm128b64)
        }
        (Float::NegMulAdd, Single) => {
            Forms(VEX_Vfnmadd231ps_xmm_xmm_xmmm128, EVEX_Vfnmadd231ps_xmm_k1z_xmm_xmmm128b32)
        }
        (Float::NegMulAdd, Double) => {
            Forms(VEX_Vfnmadd231pd_xmm_xmm_xmmm128, EVEX_Vfnmadd231pd_xmm_k1z_xmm_xmmm128b64)
        }
        (Float::Eq | Float::Gt, Single) => {
            Forms(VEX_Vcmpps_xmm_xmm_xmmm128_imm8, EVEX_Vcmpps_kr_k1_xmm_xmmm128b32_imm8)
        }
        (Float::Eq | Float::Gt, Double) => {
            Forms(VEX_Vcmppd_xmm_xmm_xmmm128_imm8, EVEX_Vcmppd_kr_k1_xmm_xmmm128b64_imm8)
        }
        (Float::Widen, Single) => Forms(VEX_Vcvtdq2ps_xmm_xmmm128, EVEX_Vcvtdq2ps_xmm_k1z_xmmm128b32),
        (Float::Widen, Double) => Forms(VEX_Vcvtps2pd_xmm_xmmm64, EVEX_Vcvtps2pd_xmm_k1z_xmmm64b32),
        (Float::Narrow, Single) => Forms(VEX_Vcvttps2dq_xmm_xmmm128, EVEX_Vcvttps2dq_xmm_k1z_xmmm128b32),
        (Float::Narrow, Double) => Forms(VEX_Vcvtpd2ps_xmm_xmmm128, EVEX_Vcvtpd2ps_xmm_k1z_xmmm128b64),
    }
}

/// The form of a fused operation that overwrites a factor and takes the other factor last.
pub(super) fn fused_over_factor(kind: Float, precision: Precision) -> Forms {
    use Precision::{Double, Single};
    match (kind, precision) {
        (Float::MulSub, Single) => {
            Forms(VEX_Vfmsub132ps_xmm_xmm_xmmm128, EVEX_Vfmsub132ps_xmm_k1z_xmm_xmmm128b32)
        }
        (Float::MulSub, Double) => {
            Forms(VEX_Vfmsub132pd_xmm_xmm_xmmm128, EVEX_Vfmsub132pd_xmm_k1z_xmm_xmmm128b64)
        }
        (Float::NegMulAdd, Single) => {
            Forms(VEX_Vfnmadd132ps_xmm_xmm_xmmm128, EVEX_Vfnmadd132ps_xmm_k1z_xmm_xmmm128b32)
        }
        (Float::NegMulAdd, Double) => {
            Forms(VEX_Vfnmadd132pd_xmm_xmm_xmmm128, EVEX_Vfnmadd132pd_xmm_k1z_xmm_xmmm128b64)
        }
        (_, Single) => Forms(VEX_Vfmadd132ps_xmm_xmm_xmmm128, EVEX_Vfmadd132ps_xmm_k1z_xmm_xmmm128b32),
        (_, Double) => Forms(VEX_Vfmadd132pd_xmm_xmm_xmmm128, EVEX_Vfmadd132pd_xmm_k1z_xmm_xmmm128b64),
    }
}
