//! Compiles Rust crates and LLVM IR with `spe-codegen`.

mod cargo;
pub(crate) mod sysroot;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use spe_codegen::{Input, Output};

use self::cargo::Package;
use crate::{Build, Error, Image};

/// For a build script: compiles the crate in `folder` to `NAME.elf` in `OUT_DIR`, where `NAME` is its package's, and
/// has Cargo run the script again when it changes. Gives the image's path. [`Build`] has more choices.
pub fn compile_crate(folder: impl AsRef<Path>) -> Result<PathBuf, Error> {
    let package = Package::find(folder.as_ref())?;
    Build::new(format!("{}.elf", package.name)).file(folder.as_ref()).compile()?.emit()
}

/// How a crate is built.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub cargo_flags: &'a [OsString],
    pub has_debug_data: bool,
}

/// Gives the ELF file, and tells `image` what it came from.
pub(crate) fn compile(
    files: impl Iterator<Item = PathBuf>,
    options: Options<'_>,
    output: Output,
    image: &mut Image,
) -> Result<Vec<u8>, Error> {
    let mut inputs = Vec::new();
    for file in files {
        let is_ir = file.extension().is_some_and(|it| it == "ll" || it == "bc") && !file.is_dir();
        inputs.push(match is_ir {
            true => Input::new(&file, fs::read(&file).map_err(Error::io(&file))?),
            false => {
                // Cargo would watch all of a folder, and so its `target` too.
                image.inputs.retain(|input| *input != file);
                let bitcode = Package::find(&file)?.build(options, image)?;
                Input::new(&image.name, bitcode)
            }
        });
    }
    spe_codegen::compile(&inputs, output)
        .map_err(|error| Error::Rejected { name: image.name.clone(), diagnostics: format!("error: {error}") })
}
