//! The choice between the two engines.

use crate::local_store::LocalStore;
use crate::spu::{Bus, Exit, Spu};
use crate::{Image, interp};

/// What executes instructions. Both give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Compiles to host code where the host allows it, and interprets elsewhere.
    #[default]
    Jit,
    /// Interprets.
    Interp,
}

/// The engine of one SPE. It is made for every SPE, so making it must be cheap.
pub(crate) struct Runner;

impl Runner {
    pub(crate) fn new(_engine: Engine) -> Runner {
        Runner
    }

    pub(crate) fn run(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
        interp::run(spu, ls, bus, limit)
    }

    /// `image` has just been copied into local store.
    pub(crate) fn program_loaded(&mut self, _image: &Image) {}

    /// The host or an assisted call may have written local store.
    pub(crate) fn restarted(&mut self) {}
}
