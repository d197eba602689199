//! Why a program could not be compiled.

use std::fmt;
use std::path::PathBuf;

/// A place in the source of a program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The function or variable.
    pub symbol: String,
    /// The file and line, if the IR has debugging information.
    pub line: Option<(String, u32)>,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.line {
            Some((file, line)) => write!(f, "  --> {file}:{line}  in `{}`", self.symbol),
            None => write!(f, "  --> `{}`\n  help: with `-g`, this names the source line", self.symbol),
        }
    }
}

/// Why a program could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// LLVM's library could not be opened.
    #[error(
        "cannot open LLVM: {0}\n  help: it comes with Rust 1.95 or later, or set SPE_LLVM to a libLLVM of version 22 or later"
    )]
    NoLlvm(String),
    /// A file is not IR that can be used.
    #[error("cannot use {}: {cause}", path.display())]
    Input {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The program uses something that cannot be compiled for the SPU.
    #[error("{cause}\n{site}")]
    Unsupported {
        /// What it is.
        cause: String,
        /// Where it is.
        site: Site,
    },
    /// No file defines a function or variable.
    #[error("`{name}` is used, but no file defines it\n{site}")]
    Undefined {
        /// Its name.
        name: String,
        /// A use of it.
        site: Site,
    },
    /// No file defines `main`.
    #[error("no file defines `main`")]
    NoMain,
    /// The program does not fit in local store.
    #[error(
        "the program needs {} bytes, and local store has {}: {code} of code, {data} of data and {stack} of stack",
        code + data + stack,
        spe_isa::LS_SIZE
    )]
    TooLarge {
        /// Bytes of instructions.
        code: u64,
        /// Bytes of constants and variables.
        data: u64,
        /// Bytes of stack that `main` and its callees need, without any recursion.
        stack: u64,
    },
}

/// The cause of an [`Error::Unsupported`], before its site is added.
#[derive(Debug)]
pub(crate) struct Unsupported(pub String);

macro_rules! unsupported {
    ($($text:tt)*) => { Err($crate::error::Unsupported(format!($($text)*))) };
}
pub(crate) use unsupported;
