//! `spe asm`: assemble one file into an executable.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ppu_host::session::internal::ChipArgs;
use spe_abi::image::FileKind;
use spe_isa::internal::MAX_SOURCE_SIZE;
use spe_isa::{AsmError, AsmOptions, assemble_with};
use spe_tools::internal::OutputFile;

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source, in GNU syntax; a .S file goes through the C preprocessor
    file: PathBuf,
    /// Where to write the executable [default: FILE with the extension .elf]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    chip: ChipArgs,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut source = Vec::new();
    let read = File::open(&args.file)
        .and_then(|file| file.take(MAX_SOURCE_SIZE as u64 + 1).read_to_end(&mut source));
    read.map_err(|error| Failure::file(&args.file, error))?;
    let options = AsmOptions::for_file(&args.file, args.chip.cpu());
    let program = assemble_with(&source, &options).map_err(|error| explain(&args.file, &source, error))?;
    if program.memory().is_empty() {
        return Err(Failure::file(&args.file, "it has no instructions or data"));
    }
    program.check_entry().map_err(Failure::unusable)?;
    let output = args.output.clone().unwrap_or_else(|| args.file.with_extension("elf"));
    let mut output = OutputFile::create(&output)?.made_from(&args.file)?;
    for header in program.headers() {
        output = output.made_from(header)?;
    }
    output.executable().finish(&program.elf())?;
    Ok(ExitCode::SUCCESS)
}

/// Explains a failure. A file that is not assembly text is named for what it is, since its first syntax error
/// would not help.
fn explain(path: &Path, source: &[u8], error: AsmError) -> Failure {
    let (what, help) = match FileKind::of(path, source) {
        Some(FileKind::Text | FileKind::Unknown) => return Failure::unusable(error),
        Some(kind) => kind.describe(),
        None => ("an SPU executable".into(), "run it with `spe run`, or list it with `spe disasm`"),
    };
    Failure::file(path, format_args!("it is {what}, not assembly text\n  help: {help}"))
}
