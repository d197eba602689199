//! A bit-exact simulator of the Cell Broadband Engine's Synergistic Processor Element.

mod assist;
mod interp;
mod local_store;
mod spu;

pub use assist::{FileAccess, StandardHost, StandardStreams};
