//! The timing model's log of what each cycle was spent on, which the profile adds up.

use spe_isa::LsAddr;

/// Why nothing issued in a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pairing {
    Alone,
    /// It issued in the same cycle as the instruction before it.
    Dual,
    /// It would have issued with the instruction before it, had that one been at a multiple of 8.
    Misaligned,
}

#[derive(Clone, Copy)]
pub(crate) enum Entry {
    /// An instruction issued. It takes a cycle unless it is the second of a pair.
    Instruction { pc: LsAddr, word: u32, pairing: Pairing },
    /// Cycles that the last instruction waited before it issued.
    Before(Stall, u32),
    /// Cycles that the last instruction cost after it issued.
    After(Stall, u64),
    /// A branch was taken, or an interrupt. `stack` is the stack pointer.
    Jump { to: LsAddr, stack: LsAddr },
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

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: Entry) {
        if self.is_enabled {
            self.entries.push(entry);
        }
    }
}
