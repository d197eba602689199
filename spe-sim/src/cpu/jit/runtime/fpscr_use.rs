//! Finds out in advance whether a program reads the FPSCR.

use spe_abi::image::Image;
use spe_isa::{Cpu, Instruction, Op};

/// Whether a program is known to read the FPSCR, so that compiled code must set its flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FpscrUse {
    Read,
    /// The program's file has no `fscrrd`, though code that it loads or generates may.
    NotSeen,
}

impl FpscrUse {
    pub(crate) fn of(image: &Image) -> FpscrUse {
        if reads_fpscr(image) { FpscrUse::Read } else { FpscrUse::NotSeen }
    }
}

/// Whether the program's code, overlays included, has an `fscrrd`.
fn reads_fpscr(image: &Image) -> bool {
    let sections = image.sections().iter().filter(|section| section.executable);
    let mut code: Vec<(u32, u32)> =
        sections.filter_map(|section| Some((section.file_offset?, section.size))).collect();
    if code.is_empty() {
        code.extend(image.segments().iter().map(|segment| (segment.file_offset, segment.file_size)));
    }
    let bytes = code
        .into_iter()
        .filter_map(|(offset, size)| image.bytes().get(offset as usize..)?.get(..size as usize));
    bytes
        .flat_map(|bytes| bytes.as_chunks::<4>().0)
        .filter_map(|&word| Instruction::decode(u32::from_be_bytes(word), Cpu::Cell))
        .any(|instruction| instruction.op() == Op::Fscrrd)
}
