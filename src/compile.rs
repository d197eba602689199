//! `spe compile`: compile LLVM IR, OpenCL C or a Rust crate into an executable.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use spe_build::Build;
use spe_codegen::{Input, Output};
use spe_tools::internal::OutputFile;

use crate::failure::{Failure, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Modules of LLVM IR (.ll or .bc) for powerpc-unknown-linux-gnu, files of OpenCL C (.cl), or the folder of one Rust crate
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Where to write the result [default: the first FILE's name with the extension .elf or .o]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write an object file, for GCC to link with C
    #[arg(short = 'c', long)]
    object: bool,
    /// Define a macro for OpenCL C
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for the headers of OpenCL C in this folder too
    #[arg(short = 'I', value_name = "FOLDER")]
    includes: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let first = args.files[0].canonicalize().map_err(|error| Failure::file(&args.files[0], error))?;
    let name = PathBuf::from(first.file_name().unwrap_or_default()).with_extension(if args.object {
        "o"
    } else {
        "elf"
    });
    let mut output = OutputFile::create(args.output.as_ref().unwrap_or(&name))?;
    let has_kernels = args.files.iter().any(|file| file.extension() == Some("cl".as_ref()));
    if first.is_dir() || has_kernels {
        if args.object || !has_kernels && args.files.len() > 1 {
            return Err(Failure::usage(
                "a crate is compiled alone, and a crate or kernels to an executable; `spe-build` can do more",
            ));
        }
        let mut build = Build::new(name.to_string_lossy());
        args.files.iter().for_each(|file| _ = build.file(file));
        args.defines.iter().for_each(|it| _ = build.flag(format!("-D{it}")));
        args.includes.iter().for_each(|it| _ = build.flag("-I").flag(it));
        let image = build.compile().map_err(Failure::unusable)?;
        image.warnings().lines().for_each(|line| say(format_args!("{line}")));
        for input in image.inputs() {
            output = output.made_from(input)?;
        }
        output.executable().finish(image.bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut inputs = Vec::new();
    for file in &args.files {
        if let Some(help) = file.extension().and_then(|extension| front_end(extension.to_str()?)) {
            return Err(Failure::file(file, format_args!("it is source code, not LLVM IR\n  help: {help}")));
        }
        inputs.push(Input::new(file, fs::read(file).map_err(|error| Failure::file(file, error))?));
        output = output.made_from(file)?;
    }
    let kind = if args.object { Output::Object } else { Output::Executable };
    let bytes = spe_codegen::compile(&inputs, kind).map_err(Failure::unusable)?;
    if args.object { output } else { output.executable() }.finish(&bytes)?;
    Ok(ExitCode::SUCCESS)
}

/// What compiles a kind of source file.
fn front_end(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "c" | "cc" | "cpp" | "cxx" => {
            "first run `clang --target=powerpc-unknown-linux-gnu -mlong-double-64 -O2 -g -emit-llvm -c FILE`"
        }
        "rs" | "toml" => "name the folder of its crate",
        "s" | "S" => "assemble it with `spe asm`",
        _ => return None,
    })
}
