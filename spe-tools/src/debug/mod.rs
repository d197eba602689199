//! The debugger: one engine, and the front ends that put it behind a console, GDB's protocol and an editor's.

pub(crate) mod attach;
pub(crate) mod connection;
pub(crate) mod console;
pub(crate) mod dap;
mod engine;
pub(crate) mod gdb;

pub use engine::*;
