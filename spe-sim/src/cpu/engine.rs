//! The choice between the two engines.

use std::sync::atomic::AtomicBool;

use spe_abi::image::Image;

use super::breakpoints;
use super::local_store::LocalStore;
use super::spu::Spu;
#[cfg(target_arch = "x86_64")]
use crate::cpu::jit::{self, Jit};
use crate::cpu::spu::{Bus, Exit, Recovery};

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

impl Engine {
    /// Whether this host can run the engine. The JIT needs x86-64 with AVX2 and FMA.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if jit::is_supported() {
            return true;
        }
        self == Engine::Interp
    }
}

/// Which registers the JIT keeps exact at a store, in case it changes the code that follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegisterAccuracy {
    /// Those that the code, as it is, may read.
    Live,
    /// All of them.
    All,
}

/// The engine of one SPE. It is made for every SPE, so making it must be cheap.
pub(crate) enum Executor {
    Interp,
    #[cfg(target_arch = "x86_64")]
    Jit(Box<Jit>),
}

impl Executor {
    pub(crate) fn new(engine: Engine, _accuracy: RegisterAccuracy) -> Executor {
        match engine {
            #[cfg(target_arch = "x86_64")]
            Engine::Jit if jit::is_supported() => {
                Executor::Jit(Box::new(Jit::new(&jit::Settings::new(_accuracy)).without_image()))
            }
            _ => Executor::Interp,
        }
    }

    pub(crate) fn run(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
        match self {
            #[cfg(target_arch = "x86_64")]
            Executor::Jit(jit) if !bus.instrumentation().every_instruction => jit.run(spu, ls, bus, limit),
            _ => breakpoints::interpret(spu, ls, bus, limit),
        }
    }

    /// Handles [`Exit::FlagsNeeded`]. Unless the result is [`Recovery::Paused`], the `fscrrd` can then run.
    pub(crate) fn recover_flags(
        &mut self,
        _spu: &mut Spu,
        _ls: &LocalStore,
        _exit_request: &AtomicBool,
    ) -> Recovery {
        #[cfg(target_arch = "x86_64")]
        if let Executor::Jit(jit) = self {
            return jit.recover_flags(_spu, _ls, _exit_request);
        }
        _spu.lacks_flags = false;
        Recovery::Impossible
    }

    /// Tells the engine that `_image` has just been copied into local store.
    pub(crate) fn program_loaded(&mut self, _spu: &mut Spu, _image: &Image) {
        #[cfg(target_arch = "x86_64")]
        if let Executor::Jit(jit) = self {
            jit.program_loaded(_spu, jit::FpscrUse::of(_image));
        }
    }

    /// Tells the engine that the host or a library call may have written local store.
    pub(crate) fn restarted(&mut self) {
        #[cfg(target_arch = "x86_64")]
        if let Executor::Jit(jit) = self {
            jit.restarted();
        }
    }
}
