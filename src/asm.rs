//! `spe asm`: assemble one file into an executable.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use spe_isa::{AsmError, AsmOptions, Cpu, assemble_with};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source, in GNU syntax
    file: PathBuf,
    /// Where to write the executable [default: FILE with the extension .elf]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error(transparent)]
    Source(#[from] AsmError),
    #[error("{} has no instructions or data", .0.display())]
    Empty(PathBuf),
    #[error("the executable would replace its source, {}\n  help: name another file with -o", .0.display())]
    SameFile(PathBuf),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
}

pub(crate) fn run(args: &Args, cpu: Cpu) -> Result<(), Error> {
    let source = fs::read(&args.file).map_err(|error| Error::Read(args.file.clone(), error))?;
    let program = assemble_with(&source, &AsmOptions::new(args.file.to_string_lossy(), cpu))?;
    if program.memory().is_empty() {
        return Err(Error::Empty(args.file.clone()));
    }
    let output = args.output.clone().unwrap_or_else(|| args.file.with_extension("elf"));
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    if identity(&output) == identity(&args.file) {
        return Err(Error::SameFile(args.file.clone()));
    }
    write_executable(&output, &program.elf()).map_err(|error| Error::Write(output, error))
}

/// Replaces the file at `path` in one step, so that a failure leaves the old one.
fn write_executable(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A device or pipe, such as /dev/null, must be written to and not replaced.
    if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(directory)?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}
