//! `spe embed`: wrap an SPU executable in an object file that defines its `spe_program_handle_t`.

pub(crate) mod find;
mod references;
mod writer;

use std::path::PathBuf;
use std::process::ExitCode;

use spe_tools::internal::OutputFile;

use crate::failure::{Failure, open_image};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name that the host program declares as `extern spe_program_handle_t`
    #[arg(value_parser = symbol)]
    symbol: String,
    /// An SPU executable, or assembly text in a file ending in .s
    program: PathBuf,
    /// The object file to write
    output: PathBuf,
    /// What the host program is compiled for
    #[arg(long, value_enum, default_value_t = Host::NATIVE)]
    host: Host,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Host {
    #[value(name = "x86-64", alias = "x86_64")]
    X86_64,
    /// 32-bit
    Powerpc,
    /// 64-bit, big-endian
    Powerpc64,
}

impl Host {
    const NATIVE: Host = if cfg!(target_arch = "powerpc") {
        Host::Powerpc
    } else if cfg!(target_arch = "powerpc64") {
        Host::Powerpc64
    } else {
        Host::X86_64
    };

    fn pointer_size(self) -> u64 {
        if self == Host::Powerpc { 4 } else { 8 }
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn symbol(name: &str) -> Result<String, &'static str> {
    is_identifier(name).then(|| name.into()).ok_or("expected a C identifier")
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let image = open_image(&args.program, Default::default())?;
    let object = writer::embed(&image, &args.symbol, args.host)
        .map_err(|error| Failure::file(&args.program, error))?;
    OutputFile::create(&args.output)?.made_from(&args.program)?.finish(&object)?;
    Ok(ExitCode::SUCCESS)
}

/// Why an image cannot be embedded. The text completes "cannot use FILE: ".
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("it is a damaged ELF file: {0}")]
    Elf(#[from] goblin::error::Error),
    #[error("its reference to the host's `{0}` lies outside the file's contents")]
    Misplaced(String),
    #[error(
        "it is stripped, so its .toe no longer names the host's symbols\n  help: embed it before stripping it"
    )]
    StrippedToe,
    #[error(transparent)]
    Writer(#[from] object::write::Error),
}
