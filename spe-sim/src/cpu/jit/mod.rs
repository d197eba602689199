//! The JIT: interprets code until it is hot, then compiles it for x86-64 and runs that.
//!
//! The folders are the pipeline: `frontend` translates guest code to the `ir`, `opt` improves it, and
//! `backend` emits host code. `runtime` decides what to compile and what to run. `docs/internals/jit.md`
//! gives the reasons.

mod backend;
mod config;
mod frontend;
mod ir;
mod opt;
mod runtime;
mod settings;
mod speculation;
#[cfg(test)]
mod tests;

pub(crate) use self::backend::x64::features::is_supported;
pub(crate) use self::runtime::dispatch::Jit;
pub(crate) use self::runtime::fpscr_use::FpscrUse;
pub(crate) use self::settings::Settings;
