//! The SPU itself: its registers, its local store, and the two engines that execute its instructions.

pub(crate) mod breakpoints;
pub(crate) mod engine;
pub(crate) mod inline_channels;
pub(crate) mod interp;
#[cfg(target_arch = "x86_64")]
mod jit;
pub(crate) mod local_store;
mod sharing;
#[cfg(test)]
mod skip;
pub(crate) mod spu;
