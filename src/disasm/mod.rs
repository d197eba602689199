//! `spe disasm`: list the code of an executable.

mod code;
mod listing;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use code::Code;
use listing::Listing;
use ppu_host::session::internal::ChipArgs;

use crate::failure::{Failure, open_image};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An SPU executable, or assembly source
    file: PathBuf,
    /// List only this function
    function: Option<String>,
    #[command(flatten)]
    chip: ChipArgs,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let (image, name) = (open_image(&args.file, args.chip.cpu())?, args.file.display());
    let code = Code::of(&image);
    let listings = Listing::select(&code, args.function.as_deref());
    if let Some(function) = args.function.as_ref().filter(|_| listings.is_empty()) {
        return Err(Failure::unusable(match code.symbols.is_empty() {
            true => format!(
                "{name} has no symbols, so `{function}` cannot be found\n  help: leave the name out to list all the code"
            ),
            false => format!("{name} has no function `{function}`"),
        }));
    }
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "\n{name}:     file format elf32-spu\n")
        .and_then(|()| listings.iter().try_for_each(|listing| listing.print(&mut out, args.chip.cpu())))
        .and_then(|()| out.flush())
        .map_err(|error| Failure::output(&error))?;
    Ok(ExitCode::SUCCESS)
}
