//! The machine around the processor, through its public interface and on both engines.

mod atomics;
mod channels;
mod clocks;
mod contention;
mod dma;
mod hot_loops;
mod images;
mod new_code;
mod observers;
mod reactions;
mod registers;
mod rig;
mod stress;
mod system;
mod turns;
