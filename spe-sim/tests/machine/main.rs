//! The machine around the processor, through its public interface and on both engines.

mod atomics;
mod channels;
mod contention;
mod dma;
mod images;
mod observers;
mod rig;
mod system;
