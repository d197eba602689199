//! Compiles programs for the Cell's SPU from a build script, a test or a benchmark.
//!
//! In `build.rs`:
//!
//! ```no_run
//! fn main() -> Result<(), spe_build::Error> {
//!     spe_build::Build::new("filter.elf").file("spu/filter.c").flag("-O3").compile()?.emit()?;
//!     Ok(())
//! }
//! ```
//!
//! The crate then gets the image with `include_bytes!(concat!(env!("OUT_DIR"), "/filter.elf"))`.
//! C, C++ and OpenCL C need a [`Compiler`]; a single `.s` file does not.

#![forbid(unsafe_code)]
#![allow(clippy::needless_doctest_main, reason = "the example is a whole build script")]

mod build;
mod compiler;
mod dependencies;
mod error;
mod guard;
mod image;
mod interrupt;
mod opencl;
mod sdk;
mod tools;

pub use build::Build;
pub use compiler::Compiler;
pub use error::Error;
pub use image::Image;

/// For the `spe` and `spe-images` commands and the fuzzer alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::guard::GUARD_FILES;
    pub use crate::image::replace_file;
    pub use crate::interrupt::DeferredInterrupt;
    pub use crate::opencl::translate_one;
    pub use crate::sdk::{LIBRARY_FILES, SDK_FILES, SDK_MISSING, SDK_SCRIPTS};
}
