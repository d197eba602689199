//! The options that affect generated code.

use spe_isa::internal::fpscr::Rounding;
use spe_isa::mfc::Opcode;
use spe_isa::{Cpu, Instruction};

use crate::cpu::inline_channels::InlineAccess;
use crate::observe::instrumentation::Instrumentation;

/// An optimisation that can be switched off. Results never depend on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Folds constants, merges shuffles and shares results while translating.
    Simplify,
    /// Specialises `shufb` for the current value of its control, behind a guard.
    Controls,
    /// Takes the constants that were set up before a unit's first loop as such, behind a guard.
    Constants,
    /// Gives a function's early exit its own epilogue, which reuses what the prologue stored.
    Epilogues,
    /// Writes a register back after its last use, if every path would write it back later.
    WriteBack,
    /// Peels a loop's last iteration, so that the others can drop dead results.
    LastIteration,
    /// Turns a jump through a table into a binary search, which keeps its cases in the unit.
    Switches,
    /// Checks the inputs of single-precision arithmetic instead of each result.
    FloatRanges,
    /// Checks long runs of single-precision arithmetic, and loops without stores, by the host's overflow
    /// flag.
    FloatFlag,
    /// Holds singles as doubles in code that often overflows the host's single precision.
    WideFloats,
    /// Holds singles at half their value in a loop that would otherwise hold them as doubles.
    HalvedFloats,
    /// Computes addresses and conditions in general registers, and loads and stores scalars as such.
    Scalars,
    /// Wraps an address once for neighbouring accesses.
    Addresses,
    /// Delays stores, so that float checks can merge and stored values can be forwarded to loads.
    LateStores,
    /// Replaces groups of operations by single host instructions.
    Combine,
    /// Runs small transfers, tag waits, counts and decrementer reads without the bus, where that allows it.
    InlineChannels,
    /// Moves computations into the branches that need them.
    Sink,
    /// Reorders blocks to spill less.
    Schedule,
    /// Orders blocks so that loops are contiguous and likely branches fall through.
    Layout,
    /// Where the FPSCR is kept, compiles floats behind guards that they raise no new flag.
    Fpscr,
    /// Compiles `sync`, which the interpreter otherwise runs.
    Sync,
    /// Compiles a large program on another thread, while a core is free.
    Background,
    /// Uses the 32 registers and the further instructions of AVX-512, where the host has them.
    Avx512,
}

impl Pass {
    /// Every pass, with its name in `SPE_JIT`.
    pub(crate) const ALL: [(Pass, &str); 23] = [
        (Pass::Simplify, "simplify"),
        (Pass::Controls, "controls"),
        (Pass::Constants, "constants"),
        (Pass::Epilogues, "epilogues"),
        (Pass::WriteBack, "write-back"),
        (Pass::LastIteration, "last-iteration"),
        (Pass::Switches, "switches"),
        (Pass::FloatRanges, "float-ranges"),
        (Pass::FloatFlag, "float-flag"),
        (Pass::WideFloats, "wide-floats"),
        (Pass::HalvedFloats, "halved-floats"),
        (Pass::Scalars, "scalars"),
        (Pass::Addresses, "addresses"),
        (Pass::LateStores, "late-stores"),
        (Pass::Combine, "combine"),
        (Pass::InlineChannels, "inline-channels"),
        (Pass::Sink, "sink"),
        (Pass::Schedule, "schedule"),
        (Pass::Layout, "layout"),
        (Pass::Fpscr, "fpscr"),
        (Pass::Sync, "sync"),
        (Pass::Background, "background"),
        (Pass::Avx512, "avx512"),
    ];
}

/// Units are shared only between SPEs with equal configurations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Config {
    pub(crate) cpu: Cpu,
    /// Floating point sets the FPSCR's flags and obeys its rounding modes.
    pub(crate) track_fpscr: bool,
    /// With `track_fpscr`: no earlier flags are missing, so `fscrrd` can be compiled.
    pub(crate) knows_flags: bool,
    /// The rounding mode of the right double, unless it follows that of the left, which is the host's.
    pub(crate) right_rounding: Option<Rounding>,
    /// Another thread may write local store at any time, so each load must read once, and in order.
    pub(crate) shared_memory: bool,
    /// Each store is looked up in the code map, and exits with every register exact if it hits code.
    /// Otherwise a store exits if it lies below the end of compiled code, with only the live registers exact.
    pub(crate) strict_code: bool,
    /// An interrupt handler or a debugger may read any register wherever the engine returns.
    pub(crate) interruptible: bool,
    /// The probes and the trace that compiled code serves.
    pub(crate) instrumentation: Instrumentation,
    switched_off: u32,
}

/// The vector instructions that compiled code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostIsa {
    Avx2,
    Avx512,
}

impl Config {
    pub(crate) fn runs(self, pass: Pass) -> bool {
        self.switched_off & 1 << pass as u32 == 0
    }

    /// How compiled code may run `instruction` without a call, given the word that it writes if that is a
    /// constant. Tools need to see every channel instruction.
    pub(crate) fn inline_access(
        self,
        instruction: Instruction,
        written: Option<u32>,
    ) -> Option<InlineAccess> {
        let may_be_plain = written.is_none_or(|word| Opcode(word as u16).plain_direction().is_some());
        InlineAccess::of(instruction)
            .filter(|&access| access != InlineAccess::Transfer || may_be_plain)
            .filter(|_| self.runs(Pass::InlineChannels) && self.instrumentation.is_none())
    }

    pub(crate) fn host_isa(self) -> HostIsa {
        if self.runs(Pass::Avx512) { HostIsa::Avx512 } else { HostIsa::Avx2 }
    }

    pub(crate) fn switch_off(&mut self, pass: Pass) {
        self.switched_off |= 1 << pass as u32;
    }
}
