//! A bit-exact simulator of the Cell Broadband Engine's Synergistic Processor Element.

mod local_store;
mod spu;
