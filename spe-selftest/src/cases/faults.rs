//! Mistakes that stop an SPE: which error each gives, and how far the SPU runs on.

use spe_isa::{Cpu, Op};

use super::program::case;
use crate::case::Case;

const INVALID_WORD: &str = ".int 0x00800000";

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        fault("halt", "il $3, 1; heqi $3, 0; observe \"after a false condition\", $3; heqi $3, 1"),
        fault("invalid_instruction", INVALID_WORD),
        dma_fault("size_of_3", "dma GET, DATA, 0, 3"),
        dma_fault("size_of_24", "dma GET, DATA, 0, 24"),
        dma_fault("size_above_16_kib", "dma GET, DATA, 0, 0x4010"),
        dma_fault("unaligned_quadword", "dma GET, DATA+8, 8, 16"),
        dma_fault("small_transfer_at_unequal_offsets", "dma GET, DATA+4, 8, 4"),
        dma_fault("sndsig_of_8_bytes", "dma SNDSIG, DATA, 0, 8"),
        dma_fault("unaligned_list", "write $MFC_EAL, LIST+4; issue GET|WITH_LIST, DATA, 8, 0"),
        dma_fault("bad_list_element", "elements 0, 16, 0, 24, 0x100; dma_list GET, DATA, 2"),
        dma_fault("unknown_command", "dma 0x13, DATA, 0, 16"),
        dma_fault("proxy_command_from_the_spu", "dma GET|WITH_START, DATA, 0, 16"),
        dma_fault("tag_of_32", "dma GET, DATA, 0, 16, 32"),
        dma_fault("bad_command_and_bad_size", "dma 0x13, DATA, 0, 3"),
        dma_fault("get_from_address_0", "write $MFC_EAL, 0; issue GET, DATA, 16, 0"),
        runs_on("halt", "heq $3, $3"),
        runs_on("invalid_instruction", INVALID_WORD),
        runs_on("dma_error", "dma GET, DATA, 0, 3"),
    ];
    let only_on_edp = Op::ALL.iter().map(|op| op.spec()).filter(|spec| !spec.exists_on(Cpu::Cell));
    cases.extend(
        only_on_edp.map(|spec| {
            fault(&format!("powerxcell_{}", spec.mnemonic), &format!(".int {} << 21", spec.opcode))
        }),
    );
    cases
}

/// The chip stops some time after a fault, and must not reach the exit first.
fn fault(name: &str, mistake: &str) -> Case {
    case(format!("faults/{name}"), format!("{mistake}; settle"))
}

/// The kernel learns of a DMA error by an interrupt, which the SPU gives a tenth of a second to arrive.
fn dma_fault(name: &str, mistake: &str) -> Case {
    fault(name, &format!("{mistake}; wait -1; il $3, 8000; 1: settle; ai $3, $3, -1; brnz $3, 1b"))
}

/// The simulator's faults are precise, and the chip's are not. Each observation is five instructions.
fn runs_on(name: &str, mistake: &str) -> Case {
    let source = format!(
        r#"il $3, 1
           {mistake}
           .irp count, 5, 10, 15, 20, 25, 30
           observe "ran \count more instructions", $3
           .endr
           wait
           settle"#
    );
    case(format!("faults/spu_runs_on_after_{name}"), source).informative()
}
