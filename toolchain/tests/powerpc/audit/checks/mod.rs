//! Checks a static PowerPC program against the Cell's PPU and an old kernel.

mod instructions;
mod listing;
mod system_calls;

use std::error::Error;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use goblin::elf::Elf;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Scans `program`, then has `runner` run a copy whose newer system calls fail with `ENOSYS`. Returns a summary.
pub(crate) fn audit(program: &Path, runner: &mut Command, arguments: &[OsString]) -> Result<String> {
    let mut bytes = fs::read(program)?;
    let elf = Elf::parse(&bytes)?;
    check_headers(&elf)?;
    let kernel = system_calls::Kernel::oldest_for(&elf)?;
    let functions = listing::disassemble(program, &elf)?;
    let instructions = instructions::check(&functions)?;
    let scanned = kernel.refuse_newer_calls(&functions, &mut bytes)?;

    let folder = tempfile::tempdir()?;
    let (copy, trace) = (folder.path().join("program"), folder.path().join("trace"));
    fs::write(&copy, bytes)?;
    fs::set_permissions(&copy, fs::metadata(program)?.permissions())?;
    runner.arg(&copy).args(arguments).env("QEMU_STRACE", "1").env("QEMU_LOG_FILENAME", &trace);
    let status = runner.status()?;
    if !status.success() {
        return Err(format!("with the system calls of {kernel}, it ended with {status}").into());
    }
    let traced = kernel.check_trace(&String::from_utf8_lossy(&fs::read(trace)?))?;
    Ok(format!("audit: {instructions}\naudit: {scanned}\naudit: {traced}"))
}

fn check_headers(elf: &Elf) -> Result<()> {
    const ELF_V2: u32 = 2;
    const LARGEST_PAGE: u64 = 64 << 10;
    let segments =
        || elf.program_headers.iter().filter(|header| header.p_type == goblin::elf::program_header::PT_LOAD);
    let fault = if elf.interpreter.is_some() {
        "it is not static"
    } else if elf.is_64 && elf.header.e_flags & 3 == ELF_V2 {
        "it is ELFv2, which older kernels cannot start"
    } else if segments().any(|segment| segment.is_write() && segment.is_executable()) {
        "it has a segment that is writable and executable, as the old 32-bit PLT needs"
    } else if segments().any(|segment| segment.p_align < LARGEST_PAGE) {
        "it does not load with pages of 64 KiB"
    } else {
        return Ok(());
    };
    Err(fault.into())
}
