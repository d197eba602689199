//! What can go wrong in a build.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why no image was built.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// C or C++ was given, and no compiler is installed.
    #[error(
        "no SPU compiler was found\n\
         note: C and C++ for the SPU need spu-elf-gcc (GCC 9 or older) or the Cell SDK's spu-gcc; \
         a single .s file needs neither\n\
         help: build one with cell-spe's toolchain/build-compiler, put yours on PATH, or name it in SPU_CC"
    )]
    NoCompiler,
    /// Rust was given, and neither its library `core` for the target nor the source of that is installed.
    #[error(
        "Rust has no `core` for powerpc-unknown-linux-gnu, which is how it compiles for the SPU\n\
         help: rustup target add powerpc-unknown-linux-gnu\n\
         help: or rustup component add rust-src, or set RUST_SRC_PATH to the folder `library` of this Rust's source"
    )]
    NoRustTarget,
    /// OpenCL C was given, and there is no clang that can compile it.
    #[error(
        "OpenCL C needs clang 14 or later: {0}\nhelp: install it, such as with `apt install clang`, or name yours in SPE_CLANG"
    )]
    NoClang(String),
    /// The variable `SPU_CC` is set to something that is no program.
    #[error("SPU_CC is {0:?}, and there is no such program")]
    NoSuchCompiler(PathBuf),
    /// The compiler is for another processor.
    #[error("{} compiles for {target:?}, not for the SPU", compiler.display())]
    #[non_exhaustive]
    WrongTarget {
        /// The program that was tried.
        compiler: PathBuf,
        /// What it gave for `-dumpmachine`.
        target: String,
    },
    /// The build has no source file.
    #[error("{0} has no source file")]
    NoSource(String),
    /// The name of the image or of a header is a path, or is empty.
    #[error("{0:?} cannot name an image or a header: give a file name without a folder")]
    BadName(String),
    /// The compiler, assembler or linker rejected the program.
    #[error("cannot build {name}\n{diagnostics}")]
    #[non_exhaustive]
    Rejected {
        /// The image's name.
        name: String,
        /// What the tool said.
        diagnostics: String,
    },
    /// [`Image::emit`](crate::Image::emit) was called outside a build script.
    #[error("OUT_DIR is not set: `emit` is for build scripts; elsewhere use `bytes` or `write`")]
    NotInBuildScript,
    /// A file could not be read, written or run.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io { path: path.to_owned(), cause }
    }
}

/// The message itself, because this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
