//! The SPU's floating point, exact to the bit and to the flag.
//!
//! Each function takes whole registers and is named for its instruction. Like all Rust code, they need
//! the host's default floating-point environment.

pub mod double;
pub mod estimate;
pub mod fpscr;
pub mod single;
mod soft;
#[cfg(test)]
mod tests;

pub use fpscr::Fpscr;
