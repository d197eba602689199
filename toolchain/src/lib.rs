//! Compiles programs for the Cell's SPU from a build script, a test or a benchmark.
//!
//! In `build.rs`, for a Rust crate in the folder `spu` whose package is called `filter`, or for a file of C:
//!
//! ```no_run
//! fn main() -> Result<(), spe_build::Error> {
//! #   #[cfg(feature = "back-end")]
//!     spe_build::compile_crate("spu")?;
//!     spe_build::Build::new("other.elf").file("spu/other.c").flag("-O3").compile()?.emit()?;
//!     Ok(())
//! }
//! ```
//!
//! The crate then gets the image with `include_bytes!(concat!(env!("OUT_DIR"), "/filter.elf"))`.
//! C and C++ need a [`Compiler`], and OpenCL C needs clang. Rust, LLVM IR and a single `.s` file need neither.

#![forbid(unsafe_code)]
#![allow(clippy::needless_doctest_main, reason = "the example is a whole build script")]

mod build;
mod compiler;
mod dependencies;
mod error;
mod guard;
mod image;
mod interrupt;
#[cfg(feature = "back-end")]
mod opencl;
#[cfg(feature = "back-end")]
mod rust;
mod sdk;
mod tools;

pub use build::Build;
pub use compiler::Compiler;
pub use error::Error;
pub use image::Image;
#[cfg(feature = "back-end")]
pub use rust::compile_crate;

/// For the `spe` and `spe-images` commands alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::guard::GUARD_FILES;
    pub use crate::image::replace_file;
    pub use crate::interrupt::DeferredInterrupt;
    #[cfg(feature = "back-end")]
    pub use crate::opencl::Clang;
    #[cfg(feature = "back-end")]
    pub use crate::rust::sysroot::{Core, find_core};
    pub use crate::sdk::{LIBRARY_FILES, SDK_FILES, SDK_MISSING, SDK_SCRIPTS};
}
