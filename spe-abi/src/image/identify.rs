//! Says what a file is when it is no SPU executable, and what to do with it.

use std::io;
use std::path::Path;

use goblin::elf::header::{self, ELFCLASS32, ELFDATA2MSB, ELFMAG};
use spe_isa::{AsmError, LS_SIZE};

const EM_SPU: u16 = 23;

/// Why a file cannot be used as an [`Image`](super::Image). The text completes "cannot use FILE: ".
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum ImageError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Assembly(#[from] Box<AsmError>),
    #[error("it is {}, not an SPU executable\n  help: {}", .0.describe().0, .0.describe().1)]
    WrongKind(FileKind),
    #[error(
        "it is truncated: {part} ends at byte {needed}, but the file has {len}\n  help: copy or build it again"
    )]
    Truncated { part: &'static str, needed: u64, len: usize },
    #[error(
        "its {size} bytes at {address:#x} do not fit in the {LS_SIZE} bytes of local store\n  \
         help: make the program smaller, or keep large data in main storage"
    )]
    TooLarge { address: u64, size: u64 },
    #[error("it is a damaged ELF file: {0}\n  help: copy or build it again")]
    Malformed(String),
}

/// What a file turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum FileKind {
    Directory,
    Empty,
    PowerPc,
    X86,
    OtherElf { machine: u16 },
    SpuObject,
    HostObject,
    Archive,
    SignedPs3,
    CSource,
    Text,
    Unknown,
}

impl FileKind {
    /// What a file that starts with `bytes` is, unless it claims to be an SPU executable.
    pub fn of(path: &Path, bytes: &[u8]) -> Option<FileKind> {
        let Err(ImageError::WrongKind(kind)) = check(bytes) else { return None };
        Some(match (kind, path.extension().and_then(|extension| extension.to_str())) {
            // The assembler has more to say about UTF-16 and about `#include`.
            (FileKind::CSource | FileKind::Unknown, Some("s" | "S")) => FileKind::Text,
            (FileKind::Text, Some("c" | "cc" | "cl" | "cpp" | "cxx")) => FileKind::CSource,
            _ => kind,
        })
    }

    /// Its name, and the next step for someone who wants an SPU executable.
    pub fn describe(self) -> (String, &'static str) {
        const COMPILE: &str = "build the SPU program with spu-elf-gcc, not with the host's compiler";
        const NAME_ONE: &str = "name an ELF file built for the SPU, or assembly text in a file ending in .s";
        let (what, help) = match self {
            FileKind::Directory => ("a directory", NAME_ONE),
            FileKind::Empty => ("empty", "check the command that was meant to write it"),
            FileKind::PowerPc => (
                "a PowerPC program",
                "run it with `spe exec`, or extract the SPU executables that it embeds with `spe info`",
            ),
            FileKind::X86 => ("an x86 program", COMPILE),
            FileKind::OtherElf { machine } => {
                return (format!("an ELF file for {}", header::machine_to_str(machine)), COMPILE);
            }
            FileKind::SpuObject => ("an SPU object file", "link it first: spu-elf-gcc FILE.o -o PROGRAM"),
            FileKind::HostObject => (
                "an object file for a host",
                "link it into the host program, or extract the SPU executables that it embeds with `spe info`",
            ),
            FileKind::Archive => ("a library archive", "link it into a program with spu-elf-gcc"),
            FileKind::SignedPs3 => {
                ("a signed PS3 file (SELF or SPRX)", "use the plain ELF file from which it was made")
            }
            FileKind::CSource => (
                "C source",
                "compile it first: spu-elf-gcc -O2 -g FILE.c -o PROGRAM \
                 (toolchain/build-compiler in cell-spe's source builds that compiler)",
            ),
            FileKind::Text => ("text", "if it is SPU assembly, give it a name that ends in .s"),
            FileKind::Unknown => ("data of an unknown kind", NAME_ONE),
        };
        (what.into(), help)
    }
}

/// Accepts what claims to be an SPU executable.
pub(super) fn check(bytes: &[u8]) -> Result<(), ImageError> {
    let start = &bytes[..bytes.len().min(4096)];
    let has = |text: &[u8]| start.windows(text.len()).any(|window| window == text);
    Err(ImageError::WrongKind(match bytes {
        [] => FileKind::Empty,
        _ if bytes.starts_with(ELFMAG) => return check_elf(bytes),
        _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => FileKind::Archive,
        _ if bytes.starts_with(b"SCE\0") => FileKind::SignedPs3,
        _ if has(b"\0") => FileKind::Unknown,
        _ if has(b"#include") || has(b"int main") => FileKind::CSource,
        _ => FileKind::Text,
    }))
}

fn check_elf(bytes: &[u8]) -> Result<(), ImageError> {
    let needed = header::header32::SIZEOF_EHDR;
    if bytes.len() < needed {
        return Err(ImageError::Truncated {
            part: "the ELF header",
            needed: needed as u64,
            len: bytes.len(),
        });
    }
    let big_endian = bytes[header::EI_DATA] == ELFDATA2MSB;
    let half = |at: usize| if big_endian { u16::from_be_bytes } else { u16::from_le_bytes }([bytes[at], bytes[at + 1]]);
    Err(ImageError::WrongKind(match (half(18), half(16)) {
        (EM_SPU, _) if !big_endian || bytes[header::EI_CLASS] != ELFCLASS32 => {
            return Err(ImageError::Malformed("an SPU file must be 32-bit and big-endian".into()));
        }
        (EM_SPU, header::ET_EXEC) => return Ok(()),
        (EM_SPU, header::ET_REL) => FileKind::SpuObject,
        (EM_SPU, other) => return Err(ImageError::Malformed(format!("its type is {other}, not ET_EXEC"))),
        (_, header::ET_REL) => FileKind::HostObject,
        (header::EM_PPC | header::EM_PPC64, _) => FileKind::PowerPc,
        (header::EM_386 | header::EM_X86_64, _) => FileKind::X86,
        (machine, _) => FileKind::OtherElf { machine },
    }))
}
