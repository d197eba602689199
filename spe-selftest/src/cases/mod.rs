//! The cases, by group.
//!
//! A case never says what it should see; that comes from the simulator. Unless it is informative or timed, what it
//! observes must not depend on how long anything takes, up to the time that the macro `settle` gives.
//! None uses `stopd`, on which Linux signals the process.

mod atomics;
mod channels;
mod dma;
mod faults;
mod host;
mod instructions;
pub(crate) mod program;
mod timing;
pub(crate) mod vectors;

use crate::case::Case;

/// In order of their risk to the machine, so that one which stops it costs the fewest results.
pub(crate) fn all() -> Vec<Case> {
    let groups = [
        vectors::cases(vectors::TABLE),
        instructions::cases(),
        channels::cases(),
        dma::cases(),
        atomics::cases(),
        timing::cases(),
        host::cases(),
        faults::cases(),
    ];
    groups.into_iter().flatten().collect()
}
