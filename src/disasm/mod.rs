//! `spe disasm`: list the code of an executable.

mod code;
mod listing;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use code::Code;
use listing::Listing;
use spe_isa::Cpu;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An SPU executable, or assembly source
    pub file: PathBuf,
    /// List only this function
    function: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{} is damaged: {}", .0.display(), .1)]
    Damaged(PathBuf, goblin::error::Error),
    #[error("{} has no function `{}`", .0.display(), .1)]
    NoFunction(PathBuf, String),
    #[error("{} has no symbols, so `{}` cannot be found\n  help: leave the name out to list all the code", .0.display(), .1)]
    Stripped(PathBuf, String),
    #[error("cannot write the listing: {0}")]
    Write(io::Error),
}

/// Lists `executable`, which is the SPU ELF file that `args` names.
pub(crate) fn run(args: &Args, executable: &[u8], cpu: Cpu) -> Result<(), Error> {
    let code = Code::read(executable).map_err(|error| Error::Damaged(args.file.clone(), error))?;
    let listings = Listing::select(&code, args.function.as_deref());
    if let Some(function) = args.function.clone().filter(|_| listings.is_empty()) {
        let error = if code.symbols.is_empty() { Error::Stripped } else { Error::NoFunction };
        return Err(error(args.file.clone(), function));
    }
    let print = || {
        let mut out = BufWriter::new(io::stdout().lock());
        writeln!(out, "\n{}:     file format elf32-spu\n", args.file.display())?;
        listings.iter().try_for_each(|listing| listing.print(&mut out, cpu))?;
        out.flush()
    };
    match print() {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Write(error)),
        _ => Ok(()),
    }
}
