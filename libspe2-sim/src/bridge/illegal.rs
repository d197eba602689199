//! Explains a `SIGILL` of the PowerPC program: which instruction, in which function.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use goblin::elf::Elf;
use spe_abi::image::with_utf8_names;
use spe_sim::Report;

use super::mnemonic::{Category, identify};
use crate::host::Abi;
use crate::rpc::SharedU64;

/// `struct illegal_instruction` of `guest/shim.h`: the last instruction that the guest could not emulate.
#[repr(C)]
pub(super) struct IllegalInstruction {
    word: SharedU64,
    /// Its link-time address in `file`, or its run-time address if `file` is empty. It is 0 if there has been
    /// no such instruction.
    address: SharedU64,
    file: [AtomicU8; libc::PATH_MAX as usize],
}

impl IllegalInstruction {
    pub(super) fn explain(&self, report: Report, abi: Abi) -> Report {
        let (word, address) = (self.word.get() as u32, self.address.get());
        if address == 0 {
            return report;
        }
        let name: Vec<u8> =
            self.file.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0).collect();
        let file = PathBuf::from(OsStr::from_bytes(&name));
        let place = match function_at(&file, address) {
            Some((function, offset)) => {
                format!("{function}+{offset:#x} ({address:#x} in {})", file.display())
            }
            None if name.is_empty() => format!("{address:#x}, which is in no loaded file"),
            None => format!("{address:#x} in {}, which has no symbol for it", file.display()),
        };
        let Some((name, category)) = identify(word) else {
            return report.note(format_args!("the host ran the illegal instruction {word:#010x} at {place}"));
        };
        let report = report
            .note(format_args!("the host ran the illegal instruction {word:#010x} ({name}) at {place}"));
        match category {
            Category::SixtyFourBit if abi == Abi::PowerPc32 => {
                report.help("QEMU cannot run 64-bit instructions in a 32-bit program; compile with -m64, or with -mno-powerpc64")
            }
            Category::SixtyFourBit => report,
            Category::OtherProcessor => report.help("a Cell does not have it; compile with -mcpu=cell"),
            Category::Privileged => report.note("only the kernel may use it"),
        }
    }
}

/// The function that holds `address`, and the offset in it.
fn function_at(file: &Path, address: u64) -> Option<(String, u64)> {
    let bytes = std::fs::read(file).ok()?;
    let bytes = with_utf8_names(&bytes);
    let elf = Elf::parse(&bytes).ok()?;
    // On 64-bit PowerPC, a function's symbol names its descriptor in `.opd`, which begins with the code's
    // address.
    let entry = |section: usize, value: u64| {
        let section = elf.section_headers.get(section)?;
        if elf.shdr_strtab.get_at(section.sh_name) != Some(".opd") {
            return Some(value);
        }
        let offset = section.sh_offset.checked_add(value.checked_sub(section.sh_addr)?)?;
        Some(u64::from_be_bytes(*bytes.get(offset as usize..)?.first_chunk()?))
    };
    let tables = [(&elf.syms, &elf.strtab), (&elf.dynsyms, &elf.dynstrtab)];
    tables.into_iter().find_map(|(symbols, names)| {
        symbols.iter().filter(|symbol| symbol.is_function()).find_map(|symbol| {
            let offset = address.checked_sub(entry(symbol.st_shndx, symbol.st_value)?)?;
            let name = names.get_at(symbol.st_name).filter(|_| offset < symbol.st_size)?;
            Some((name.into(), offset))
        })
    })
}
