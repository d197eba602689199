//! Broken rules, with the values involved and what to change.

use std::fmt;

use spe_abi::image::Site;
use spe_isa::mfc::{DmaCommand, DmaError, DmaErrorClass};
use spe_isa::{Cpu, Ea, Instruction, LS_SIZE, LsAddr};

use super::report::Report;

/// A rule of the machine that a program broke.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fault {
    /// The SPE's number.
    pub spe: u32,
    /// The instruction to blame: for DMA, the one that issued the command.
    pub site: Site,
    /// What was wrong.
    pub kind: FaultKind,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum FaultKind {
    /// `word` is no instruction.
    InvalidInstruction { word: u32 },
    /// The condition of the halt instruction `word` held.
    Halt { word: u32 },
    /// An `fscrrd` that was not in the program's file asked for flags that the JIT can no longer work out.
    FlagsLost,
    /// A command of the SPU failed, at `element` if it has a list.
    Dma { command: DmaCommand, element: Option<ListElement>, error: DmaError },
    /// A command written to the problem-state registers failed.
    ProxyDma { command: DmaCommand, error: DmaError },
}

/// One transfer of a DMA list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListElement {
    /// Its place in the list, from 0.
    pub index: u32,
    /// Its local-store address.
    pub ls: LsAddr,
    /// Its effective address.
    pub ea: Ea,
    /// Its size in bytes.
    pub size: u32,
}

impl Fault {
    /// The explanation that `Display` prints.
    pub fn report(&self) -> Report {
        let Fault { spe, site, kind } = self;
        match *kind {
            FaultKind::InvalidInstruction { word } => {
                let report = Report::new(format!("invalid instruction on SPE {spe}"))
                    .at(site, format!("the word {word:#010x} is no instruction"));
                match Instruction::decode(word, Cpu::Edp) {
                    Some(optional) => report
                        .note(format!("`{}` exists only on the PowerXCell 8i", optional.op().spec().mnemonic))
                        .help("simulate that chip with `--cpu edp`, or compile with -march=cell"),
                    None => report.help("look for a jump into data, or a store or DMA that overwrote code"),
                }
            }
            FaultKind::Halt { word } => {
                let name =
                    Instruction::decode(word, Cpu::Cell).map_or("halt", |halt| halt.op().spec().mnemonic);
                Report::new(format!("SPE {spe} halted"))
                    .at(site, format!("the condition of `{name}` held"))
                    .note("compilers halt on division by zero, and on stack overflow under -fstack-check")
            }
            FaultKind::FlagsLost => Report::new(format!(
                "SPE {spe} reads FPSCR flags that the JIT has not kept"
            ))
            .at(site, "this `fscrrd` is not in the program's file")
            .note(
                "the JIT works them out for such code only until the SPE has taken in 16 MiB, and only \
                 if no other thread writes its local store",
            )
            .help("run with `--engine interp`, or put an `fscrrd` anywhere in the program"),
            FaultKind::Dma { command, element, error } => {
                let mut report = Report::new(format!("{} on SPE {spe}", title(&error))).at(site, command);
                if let Some(ListElement { index, ls, ea, size }) = element {
                    report = report
                        .note(format!("element {index} is {size} bytes at EA {ea} and local store {ls}"));
                }
                advise(report.note(error), &error)
            }
            FaultKind::ProxyDma { command, error } => {
                let report = Report::new(format!("{} in the proxy queue of SPE {spe}", title(&error)));
                advise(report.note(format!("the command was {command}")).note(error), &error)
            }
        }
    }
}

fn title(error: &DmaError) -> &'static str {
    match error.class() {
        DmaErrorClass::InvalidCommand => "invalid DMA command",
        DmaErrorClass::Alignment => "DMA alignment error",
        DmaErrorClass::Storage => "DMA to a bad address",
    }
}

fn advise(report: Report, error: &DmaError) -> Report {
    let help: String = match *error {
        DmaError::UnknownOpcode { .. } => {
            "write one of the MFC_*_CMD values of spu_mfcio.h to MFC_Cmd".into()
        }
        DmaError::WrongQueue { .. } => {
            "only the SPU can issue lists and atomic commands, and only the host the `s` forms".into()
        }
        DmaError::Tag { .. } => "pass the tag's number, not its mask".into(),
        DmaError::Size { size } => {
            format!("round the size up to {} and pad both buffers", size.next_multiple_of(16))
        }
        DmaError::TooLarge { .. } => "split the transfer, or use a DMA list".into(),
        DmaError::SignalSize { .. } => "write 4 to MFC_Size".into(),
        DmaError::LsAlignment { .. } | DmaError::OffsetsDiffer { .. } => {
            "align both buffers, for example with __attribute__((aligned(16)))".into()
        }
        DmaError::ListSize { .. } => {
            "pass the list's size in bytes: 8 for each of up to 2048 elements".into()
        }
        DmaError::ListAlignment { .. } => "declare the list with __attribute__((aligned(8)))".into(),
        DmaError::Crosses4GiB { .. } => "split the list at the boundary".into(),
        DmaError::Unmapped { ea: Ea(0), .. } => {
            "the address is null; was the program given its argument?".into()
        }
        DmaError::Unmapped { ea, .. } if ea.0 >> 32 != 0 => format!(
            "the upper half is {:#x}, but every buffer lies below 4 GiB; check how the address was built",
            ea.0 >> 32
        ),
        DmaError::Unmapped { ea, .. } if ea.0 < LS_SIZE.into() => {
            "so low an address is an offset from null or a local-store address; are the two swapped?".into()
        }
        DmaError::Unmapped { ea, nearest: Some((start, len)) }
            if ea.0.wrapping_sub(start.0) < len + 0x10000 =>
        {
            format!("the buffer at {start} ends at {}; check the size and the offset", start.offset(len))
        }
        DmaError::Unmapped { .. } => "pass the address of a buffer that the host still holds".into(),
        DmaError::Protected { .. } => {
            "pass the address of a buffer that the host still holds, and map it with PROT_WRITE for a put"
                .into()
        }
        DmaError::BeyondFile { .. } => "a mapping never makes its file longer; call ftruncate first".into(),
        _ => return report,
    };
    report.help(help)
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}

impl std::error::Error for Fault {}
