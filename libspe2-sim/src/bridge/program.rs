//! Checks a PowerPC executable, and reads its ABI and the libraries that it needs.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use goblin::elf::Elf;
use goblin::elf::header::{EI_OSABI, EM_PPC, EM_PPC64, EM_SPU, ET_DYN, ET_EXEC, machine_to_str};
use goblin::elf::program_header::PT_LOAD;
use spe_abi::image::{FileKind, with_utf8_names};

use super::static_copy::static_copy;
use super::{ExecError, InterfaceKind};
use crate::host::Abi;

const MAX_FILE_SIZE: u64 = 2 << 30;

pub(super) struct Program {
    pub(super) abi: Abi,
    pub(super) linking: Linking,
}

pub(super) enum Linking {
    Dynamic {
        interpreter: String,
        libraries: Vec<String>,
    },
    /// The copy that QEMU runs in its place.
    Static(File),
}

impl Program {
    pub(super) fn read(path: &Path, interface: &InterfaceKind) -> Result<Program, ExecError> {
        let program = read_executable(path).and_then(|bytes| Program::parse(&bytes, interface));
        let runnable = program.and_then(|program| match path.metadata() {
            Ok(metadata) if metadata.permissions().mode() & 0o111 == 0 => {
                Err("it is not executable\n  help: chmod +x it".into())
            }
            _ => Ok(program),
        });
        runnable.map_err(|cause| ExecError::Program { path: path.into(), cause })
    }

    fn parse(original: &[u8], interface: &InterfaceKind) -> Result<Program, String> {
        let bytes = &*with_utf8_names(original);
        // A linker puts the section headers last, so a truncated file loses them first.
        if Elf::parse_header(bytes).is_ok_and(|header| header.e_shoff > bytes.len() as u64) {
            return Err("it is cut short".into());
        }
        let elf = Elf::parse(bytes).map_err(|error| format!("it is a damaged ELF file: {error}"))?;
        let abi = match elf.header.e_machine {
            EM_PPC | EM_PPC64 if elf.little_endian => {
                return Err("it is little-endian, and a Cell is not".into());
            }
            EM_PPC if !elf.is_64 => Abi::PowerPc32,
            EM_PPC64 if elf.is_64 => Abi::PowerPc64,
            other => return Err(format!("it is for {}, not PowerPC", machine_to_str(other))),
        };
        let segments = || elf.program_headers.iter().filter(|header| header.p_type == PT_LOAD);
        if segments().any(|segment| segment.p_offset.saturating_add(segment.p_filesz) > bytes.len() as u64) {
            return Err("it is cut short".into());
        }
        let is_executable =
            elf.header.e_type == ET_EXEC || (elf.header.e_type == ET_DYN && elf.soname.is_none());
        segments().next().ok_or("it has nothing to load")?;
        let linking = match elf.interpreter {
            Some(interpreter) => Linking::Dynamic {
                interpreter: interpreter.into(),
                libraries: elf.libraries.iter().map(|&name| name.into()).collect(),
            },
            None if !is_executable => {
                return Err("it is a shared library\n  help: name the program that uses it".into());
            }
            None if interface.mount_point().is_some() => Linking::Static(static_copy(&elf, original)?),
            None => {
                return Err("it is statically linked, so its libspe2 cannot be replaced\n  \
                            help: run it with `spe exec --spufs`, or link it without -static"
                    .into());
            }
        };
        Ok(Program { abi, linking })
    }
}

fn read_executable(path: &Path) -> Result<Vec<u8>, String> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    let file = file.map_err(|error| error.to_string())?;
    if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
        return Err("it is not a regular file".into());
    }
    let mut bytes = Vec::new();
    (&file).take(4096).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    check_kind(path, &bytes)?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_SIZE) {
        return Err("it is larger than 2 GiB".into());
    }
    file.take(MAX_FILE_SIZE).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// Recognises from its first bytes a file that is not a PowerPC Linux executable, and says what to do with
/// it.
fn check_kind(path: &Path, start: &[u8]) -> Result<(), String> {
    const GAMEOS_ABI: u8 = 0x66;
    let kind = match FileKind::of(path, start) {
        Some(FileKind::PowerPc) if start[EI_OSABI] == GAMEOS_ABI => {
            return Err("it is a program for the PS3's own system, not for Linux\n  \
                        help: extract its SPU executables with `spe info`, and run them with `spe run --gameos`"
                .into());
        }
        None if Elf::parse_header(start).is_ok_and(|header| header.e_machine == EM_SPU) => {
            return Err("it is an SPU program\n  help: use `spe run`".into());
        }
        None | Some(FileKind::PowerPc | FileKind::X86 | FileKind::OtherElf { .. }) => return Ok(()),
        Some(kind) => kind,
    };
    let (what, usual_help) = kind.describe();
    let help = match kind {
        FileKind::HostObject | FileKind::Archive => "link it into a program with powerpc-linux-gnu-gcc",
        FileKind::CSource => "compile it first: powerpc-linux-gnu-gcc FILE.c -lspe2 -o PROGRAM",
        FileKind::Text | FileKind::Unknown => {
            "name a program for PowerPC Linux, or use `spe run` for SPU assembly"
        }
        _ => usual_help,
    };
    Err(format!("it is {what}, not an ELF executable for PowerPC\n  help: {help}"))
}
