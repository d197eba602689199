//! Decodes libspe2's `spe_stop_info_t`.

use std::io;

use libspe2_sys::{
    SPE_CALLBACK_ERROR, SPE_DMA_ALIGNMENT, SPE_DMA_SEGMENTATION, SPE_DMA_STORAGE, SPE_EXIT, SPE_INVALID_DMA,
    SPE_ISOLATION_ERROR, SPE_RUNTIME_ERROR, SPE_RUNTIME_EXCEPTION, SPE_RUNTIME_FATAL, SPE_SPU_HALT,
    SPE_SPU_INVALID_INSTR, SPE_STOP_AND_SIGNAL, spe_stop_info_t,
};
use spe_abi::stop::StopCode;

use crate::{Error, FaultKind};

/// Why `spe_context_run` returned.
pub(super) enum Return {
    Exit(u8),
    /// The SPU ran `stop` with this code, and libspe2 did not serve it.
    Code(StopCode),
    /// The thread caught a signal.
    Interrupted,
    Fault(FaultKind),
    Failed(Error),
}

impl Return {
    /// `errno` is used only if libspe2 filled in no reason.
    pub(super) fn of(info: &spe_stop_info_t, errno: io::Error) -> Return {
        // SAFETY: the record starts zeroed, and every reason's result is an `int`.
        let result = unsafe { info.result.spe_exit_code };
        let failed = |cause| Return::Failed(Error::system("run an SPE")(cause));
        match (info.stop_reason, result as u32) {
            (SPE_EXIT, status) => Return::Exit(status as u8),
            (SPE_STOP_AND_SIGNAL, code) => Return::Code(StopCode::decode(code as u16)),
            (SPE_CALLBACK_ERROR, _) => {
                Return::Code(StopCode::decode((info.spu_status >> 16) as u16 & 0x3FFF))
            }
            (SPE_ISOLATION_ERROR, error) => Return::Code(StopCode::Isolation(error as u8 & 0xF)),
            (SPE_RUNTIME_ERROR, SPE_SPU_HALT) => Return::Fault(FaultKind::Halt),
            (SPE_RUNTIME_ERROR, SPE_SPU_INVALID_INSTR) => Return::Fault(FaultKind::InvalidInstruction),
            (SPE_RUNTIME_EXCEPTION, SPE_DMA_ALIGNMENT) => Return::Fault(FaultKind::DmaAlignment),
            (SPE_RUNTIME_EXCEPTION, SPE_DMA_SEGMENTATION | SPE_DMA_STORAGE) => {
                Return::Fault(FaultKind::DmaAddress)
            }
            (SPE_RUNTIME_EXCEPTION, SPE_INVALID_DMA) => Return::Fault(FaultKind::DmaCommand),
            (SPE_RUNTIME_ERROR | SPE_RUNTIME_EXCEPTION, _) => Return::Fault(FaultKind::Other),
            (SPE_RUNTIME_FATAL, _) if result == libc::EINTR => Return::Interrupted,
            (SPE_RUNTIME_FATAL, _) => failed(io::Error::from_raw_os_error(result)),
            _ => failed(errno),
        }
    }
}

/// The error for a fault. The hardware reports only its kind, where the SPU stopped, and the status word.
pub(super) fn fault(spe: u32, kind: FaultKind, next_pc: u32, status: i32) -> Error {
    let what = match kind {
        FaultKind::InvalidInstruction => "ran an invalid instruction",
        FaultKind::Halt => "halted",
        FaultKind::DmaAlignment => "issued DMA with a bad size or alignment",
        FaultKind::DmaAddress => "issued DMA to a bad address",
        FaultKind::DmaCommand => "issued an invalid DMA command",
        FaultKind::UnservedCall => "made a call that nobody serves",
        FaultKind::Abort | FaultKind::Other => "failed",
    };
    let report = format!(
        "SPE {spe} {what}\n  note: it stopped at {next_pc:#x} with status {status:#x}\n  \
         help: run it on the simulator, which gives the source line and the values"
    );
    Error::Fault { spe, kind, report }
}
