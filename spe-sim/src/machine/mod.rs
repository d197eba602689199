//! The SPE around the processor: its channels, its thread, and its place in a system.

pub(crate) mod calls;
pub(crate) mod channels;
pub(crate) mod events;
pub mod gameos;
pub(crate) mod handle;
pub(crate) mod hook;
pub(crate) mod load;
pub(crate) mod patience;
pub(crate) mod port;
pub(crate) mod problem_state;
pub(crate) mod random;
mod reaction;
pub(crate) mod replay;
mod run;
pub(crate) mod scheduler;
pub(crate) mod spe;
pub(crate) mod supervisor;
pub(crate) mod system;
mod waiting;
