//! A compiler back end from LLVM IR to code for the Cell's SPU.
//!
//! The SPU lays data out as 32-bit PowerPC does, so rustc and clang can do all but the last step for the target
//! `powerpc-unknown-linux-gnu`. This crate takes their IR from there. It reads and optimises through the LLVM that
//! comes with rustc, which it opens when it is first used.
//!
//! ```
//! use spe_codegen::{Input, Output, compile};
//!
//! let input = Input::new("answer.ll", "define i32 @main() { ret i32 42 }");
//! let elf = compile(&[input], Output::Executable)?;
//! assert!(elf.starts_with(b"\x7fELF"));
//! # Ok::<(), spe_codegen::Error>(())
//! ```

mod allocate;
mod call_graph;
mod debug;
mod driver;
mod emit;
mod error;
mod ir;
#[doc(hidden)]
pub mod kernels;
mod legalise;
mod llvm;
mod machine;
mod schedule;
mod select;

use std::path::PathBuf;

pub use crate::driver::compile;
pub use crate::error::{Error, Site};

/// A module of LLVM IR, as text or as bitcode.
#[derive(Clone, Debug)]
pub struct Input {
    path: PathBuf,
    contents: Vec<u8>,
}

impl Input {
    /// A module with these contents. Messages call it `path`, and the first input's also names the program.
    pub fn new(path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Input {
        Input { path: path.into(), contents: contents.into() }
    }
}

/// The kind of ELF file to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A whole program, which runs `main` and exits with its result.
    Executable,
    /// An object file, for GCC to link with C.
    Object,
}
