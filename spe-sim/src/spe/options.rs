//! The options that all SPEs of a system share.

use spe_isa::Cpu;

use crate::cpu::engine::{Engine, RegisterAccuracy};
use crate::mfc::Completion;

/// How a [`System`](crate::System) simulates.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What executes instructions.
    pub engine: Engine,
    /// Which chip's SPU is simulated.
    pub cpu: Cpu,
    /// With a seed, SPEs take turns in a reproducible order, and their clocks follow simulated time, in
    /// which an instruction takes one cycle.
    pub seed: Option<u64>,
    /// By default [`Completion::Random`] with a seed and [`Completion::Immediate`] without.
    pub completion: Option<Completion>,
    /// Gives atomic updates the bad luck that they would meet one day on the chip. Some `putllc` fail, the
    /// same ones in each run, and SPEs overlap between a small get and the put to the same place. An SPE
    /// whose time an observer keeps is left alone, so no count of cycles changes.
    pub stress_atomics: bool,
    /// The most main storage that programs may allocate through libea; 1 GiB by default.
    pub heap_limit: u64,
    /// Makes the JIT keep every register exact at every store. That matters only to a function that, with no
    /// `sync`, rewrites itself to read a register which it would otherwise have overwritten first.
    pub strict_code: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            engine: Engine::default(),
            cpu: Cpu::default(),
            seed: None,
            completion: None,
            stress_atomics: false,
            heap_limit: 1 << 30,
            strict_code: false,
        }
    }
}

impl Options {
    pub(crate) fn completion(&self) -> Completion {
        self.completion.unwrap_or(if self.seed.is_some() {
            Completion::Random
        } else {
            Completion::Immediate
        })
    }

    pub(crate) fn register_accuracy(&self) -> RegisterAccuracy {
        if self.strict_code { RegisterAccuracy::All } else { RegisterAccuracy::Live }
    }
}
