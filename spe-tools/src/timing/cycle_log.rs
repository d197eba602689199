//! The timing model's log of what each cycle was spent on, which the profile adds up.

use spe_isa::LsAddr;

/// Why nothing issued in a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stall {
    Dependency,
    Double,
    NoHint,
    LateHint,
    WrongHint,
    HintWait,
    Fetch,
    Refetch,
    Dma,
    Atomic,
    Channel,
}

impl Stall {
    pub(crate) const ALL: [Stall; 11] = [
        Stall::Dependency,
        Stall::Double,
        Stall::NoHint,
        Stall::LateHint,
        Stall::WrongHint,
        Stall::HintWait,
        Stall::Fetch,
        Stall::Refetch,
        Stall::Dma,
        Stall::Atomic,
        Stall::Channel,
    ];

    /// Its key in JSON, and its name in reports.
    pub(crate) fn names(self) -> (&'static str, &'static str) {
        match self {
            Stall::Dependency => ("dependency", "operand not ready"),
            Stall::Double => ("double_precision", "double precision"),
            Stall::NoHint => ("branch_no_hint", "branch with no hint"),
            Stall::LateHint => ("branch_late_hint", "hint too near its branch"),
            Stall::WrongHint => ("branch_wrong_hint", "wrong hint"),
            Stall::HintWait => ("hint_wait", "waiting for a hint"),
            Stall::Fetch => ("fetch", "fetch starved"),
            Stall::Refetch => ("refetch", "sync, stop or interrupt"),
            Stall::Dma => ("dma", "waiting for DMA"),
            Stall::Atomic => ("atomic", "atomic command"),
            Stall::Channel => ("channel", "mailbox, signal or event"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pairing {
    Alone,
    /// It issued in the same cycle as the instruction before it.
    Dual,
    /// It would have issued with the instruction before it, had that one been at a multiple of 8.
    Misaligned,
}

/// How one instruction issued. The fields are in the order of what happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Issue {
    pub(crate) pc: LsAddr,
    pub(crate) word: u32,
    /// Whether a taken branch or an interrupt led to it.
    pub(crate) follows_jump: bool,
    /// The cycles lost because another instruction had been fetched, and if there are any, why. The previous
    /// instruction is to blame for them.
    pub(crate) refetch_cycles: u8,
    pub(crate) refetch: Stall,
    /// The cycles that it then waited, for each of [`Self::WAITS`].
    pub(crate) waits: [u8; 4],
    pub(crate) pairing: Pairing,
}

impl Issue {
    pub(crate) const WAITS: [Stall; 4] = [Stall::Double, Stall::Fetch, Stall::Dependency, Stall::HintWait];

    /// The cycles before it in which nothing issued.
    #[inline(always)]
    pub(crate) fn stalled(&self) -> u64 {
        let [a, b, c, d] = self.waits;
        (self.refetch_cycles + a + b + c + d) as u64
    }

    /// It takes a cycle of its own, unless it is the second of a pair.
    #[inline(always)]
    pub(crate) fn issuing(&self) -> u64 {
        !matches!(self.pairing, Pairing::Dual) as u64
    }

    /// How far it moved the clock.
    #[inline(always)]
    pub(crate) fn cycles(&self) -> u64 {
        self.stalled() + self.issuing()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Entry {
    /// An interpreted instruction issued.
    Instruction(Issue),
    /// The stack pointer after an interpreted branch.
    StackPointer(LsAddr),
    /// A block of compiled code issued as in the transition with this number. `stack_pointer` is that after
    /// the block, if it ends in a branch.
    Block { transition: u32, stack_pointer: LsAddr },
    /// Cycles for which the last instruction was blocked after it issued.
    Wait(Stall, u64),
    /// The clock advanced to cycle `to` while the SPE was stopped.
    Skip { to: u64 },
}

/// Entries are handed over in batches, so that a report can be made at any time from another thread.
///
/// The default log is disabled, and stays empty.
#[derive(Default)]
pub(crate) struct CycleLog {
    pub(crate) entries: Vec<Entry>,
    is_enabled: bool,
}

impl CycleLog {
    pub(crate) fn enabled() -> CycleLog {
        CycleLog { entries: Vec::new(), is_enabled: true }
    }

    #[inline(always)]
    pub(crate) fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, entry: Entry) {
        if self.is_enabled {
            self.entries.push(entry);
        }
    }
}
