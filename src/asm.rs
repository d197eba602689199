//! `spe asm`: assemble one file into an executable.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::ExitCode;

use spe_isa::{AsmOptions, assemble_with};
use spe_tools::internal::{ChipArgs, OutputFile};

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source, in GNU syntax
    file: PathBuf,
    /// Where to write the executable [default: FILE with the extension .elf]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    chip: ChipArgs,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let source = fs::read(&args.file).map_err(|error| Failure::file(&args.file, error))?;
    let options = AsmOptions::new(args.file.to_string_lossy(), args.chip.cpu());
    let program = assemble_with(&source, &options).map_err(Failure::unusable)?;
    if program.memory().is_empty() {
        return Err(Failure::file(&args.file, "it has no instructions or data"));
    }
    let output = args.output.clone().unwrap_or_else(|| args.file.with_extension("elf"));
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    if identity(&output) == identity(&args.file) {
        return Err(Failure::unusable(format_args!(
            "the executable would replace its source, {}\n  help: name another file with -o",
            args.file.display()
        )));
    }
    OutputFile::create(&output)?.executable().finish(&program.elf())?;
    Ok(ExitCode::SUCCESS)
}
