//! Decodes what `spu_run` returns.

use std::io;

use libspe2_sys::{SPE_DMA_ALIGNMENT, SPE_DMA_SEGMENTATION, SPE_DMA_STORAGE, SPE_INVALID_DMA};
use spe_abi::stop::StopCode;
use spe_isa::problem_state::status::{HALTED, INVALID_INSTRUCTION, STOPPED};

use crate::{Error, FaultKind};

/// Why `spu_run` returned.
pub(super) enum Return {
    /// The SPU ran `stop`.
    Code(StopCode),
    /// The thread caught a signal.
    Interrupted,
    Fault(FaultKind),
    Failed(io::Error),
}

impl Return {
    /// From the SPU's status word and the kernel's events, whose numbers libspe2 shares.
    pub(super) fn stopped(status: u32, events: u32) -> Return {
        Return::Fault(if status & INVALID_INSTRUCTION != 0 {
            FaultKind::InvalidInstruction
        } else if events & SPE_DMA_ALIGNMENT != 0 {
            FaultKind::DmaAlignment
        } else if events & (SPE_DMA_SEGMENTATION | SPE_DMA_STORAGE) != 0 {
            FaultKind::DmaAddress
        } else if events & SPE_INVALID_DMA != 0 {
            FaultKind::DmaCommand
        } else if events == 0 && status & STOPPED != 0 {
            return Return::Code(StopCode::decode((status >> 16) as u16 & 0x3FFF));
        } else if events == 0 && status & HALTED != 0 {
            FaultKind::Halt
        } else {
            FaultKind::Other
        })
    }

    pub(super) fn failed(error: io::Error) -> Return {
        if error.kind() == io::ErrorKind::Interrupted { Return::Interrupted } else { Return::Failed(error) }
    }
}

/// The error for a fault. The hardware reports only its kind, and where the SPU stopped.
pub(super) fn fault(spe: u32, kind: FaultKind, next_pc: u32) -> Error {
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
        "SPE {spe} {what}\n  note: it stopped at {next_pc:#x}\n  \
         help: run it on the simulator, which gives the source line and the values"
    );
    Error::Fault { spe, kind, report }
}
