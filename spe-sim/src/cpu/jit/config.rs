//! What decides the code that the JIT makes, besides the program.

use spe_isa::Cpu;

/// An optimisation that can be switched off. Results never depend on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Folds constants, merges shuffles and shares results while translating.
    Simplify,
    /// Compiles for the shuffle controls that the program has now, behind a guard.
    Controls,
    /// Gives a loop a separate last iteration, so that the others drop dead results.
    LastIteration,
    /// Keeps the cases of a jump through a table in the unit.
    Switches,
    /// Checks the inputs of single-precision arithmetic instead of each result.
    FloatRanges,
    /// Checks long runs of it, and loops without stores, by the host's overflow flag.
    FloatFlag,
    /// Holds singles as doubles in code that keeps leaving the host's range.
    WideFloats,
    /// Computes addresses and conditions in general registers, and loads and stores scalars as such.
    Scalars,
    /// Wraps an address once for neighbouring accesses.
    Addresses,
    /// Holds stores back, so that float checks can merge and stack slots become values.
    LateStores,
    /// Moves computations into the branches that need them.
    Sink,
    /// Reorders blocks to spill less.
    Schedule,
    /// Uses the 32 registers and the further instructions of AVX-512, where the host has them.
    Avx512,
}

impl Pass {
    pub(crate) const ALL: [(Pass, &str); 13] = [
        (Pass::Simplify, "simplify"),
        (Pass::Controls, "controls"),
        (Pass::LastIteration, "last-iteration"),
        (Pass::Switches, "switches"),
        (Pass::FloatRanges, "float-ranges"),
        (Pass::FloatFlag, "float-flag"),
        (Pass::WideFloats, "wide-floats"),
        (Pass::Scalars, "scalars"),
        (Pass::Addresses, "addresses"),
        (Pass::LateStores, "late-stores"),
        (Pass::Sink, "sink"),
        (Pass::Schedule, "schedule"),
        (Pass::Avx512, "avx512"),
    ];
}

/// Units are shared only between SPEs with equal configurations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Config {
    pub(crate) cpu: Cpu,
    /// Floating point sets the FPSCR's flags and obeys its rounding modes.
    pub(crate) track_fpscr: bool,
    /// Another thread may write local store at any time, so each load must read once, and in order.
    pub(crate) shared_memory: bool,
    /// Each store is looked up in the map of code, and leaves with every register exact if it is there.
    /// Otherwise a store that lies below the end of the code leaves with the live registers exact.
    pub(crate) strict_code: bool,
    /// An interrupt handler or a debugger may read any register wherever the engine returns.
    pub(crate) interruptible: bool,
    switched_off: u32,
}

impl Config {
    pub(crate) fn runs(self, pass: Pass) -> bool {
        self.switched_off & 1 << pass as u32 == 0
    }

    pub(crate) fn switch_off(&mut self, pass: Pass) {
        self.switched_off |= 1 << pass as u32;
    }
}

/// Something that compiled code takes for granted and guards. One that keeps failing is given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guess {
    /// The shuffle control in this register, at this address, is always the same.
    Control { pc: u32, reg: u8 },
    /// The singles in the loop at this address stay below 2<sup>`exponent`</sup>.
    FloatRange { pc: u32, exponent: i16 },
    /// They stay in the host's range.
    NoOverflow { pc: u32 },
    /// They leave it only now and then.
    RareOverflow { pc: u32 },
    /// The same for the singles outside all loops.
    RareOverflowElsewhere,
    /// No access in the block at this address wraps round local store.
    NoWrap { pc: u32 },
    /// The unit's stores all lie above the compiled code.
    StoresAboveCode,
    /// Its loads do not overlap the stores that it holds back.
    NoOverlap { pc: u32 },
}

/// The guesses that have failed in earlier versions of a unit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Refuted(Vec<Guess>);

impl Refuted {
    /// Each failure costs a compilation, so after this many of one kind the whole kind is given up.
    pub(super) const PATIENCE: usize = 6;

    pub(crate) fn allows(&self, guess: Guess) -> bool {
        let same_kind = |other: &&Guess| std::mem::discriminant(*other) == std::mem::discriminant(&guess);
        !self.0.contains(&guess) && self.0.iter().filter(same_kind).count() < Self::PATIENCE
    }

    pub(crate) fn with(&self, guess: Guess) -> Refuted {
        Refuted([&self.0[..], &[guess]].concat())
    }
}
