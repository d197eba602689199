//! What compiled code may assume behind a guard.
//!
//! A failed guard takes a side exit to the interpreter. If that keeps happening, the unit is deoptimised:
//! it is compiled again with that speculation on its blocklist.

/// An assumption that compiled code makes and guards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Speculation {
    /// The shuffle control or other constant in this register, at this address, is always the same.
    Control { pc: u32, reg: u8 },
    /// The singles in the loop at this address stay below 2<sup>`exponent`</sup>.
    FloatRange { pc: u32, exponent: i16 },
    /// The singles in the loop at this address stay in the host's range.
    NoOverflow { pc: u32 },
    /// The singles in the loop at this address seldom leave the host's range.
    RareOverflow { pc: u32 },
    /// The singles outside all loops seldom leave the host's range.
    RareOverflowOutsideLoops,
    /// The singles in the loop at this address are zero or not very small, so they can be halved.
    NoUnderflow { pc: u32 },
    /// No access in the block at this address wraps around local store.
    NoWrap { pc: u32 },
    /// The floats in the loop at this address are of ordinary size, and its doubles have been inexact already.
    OrdinaryFloats { pc: u32 },
    /// The floats in the loop at this address seldom come near raising a flag that is not set yet.
    NoNewFlags { pc: u32 },
    /// The unit's stores all lie above the compiled code.
    StoresAboveCode,
    /// In the block at this address, no load overlaps the stores that `late_stores` delays.
    NoOverlap { pc: u32 },
    /// The loop at this address loads no marked quadword. Only a loop that starts again after a failure needs this.
    NoMarkedLoad { pc: u32 },
}

/// The speculations that failed in earlier compilations of a unit, and must not be made again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blocklist(Vec<Speculation>);

impl Blocklist {
    /// Each failure costs a compilation, so after this many of one kind the whole kind is blocked.
    pub(super) const MAX_FAILURES_PER_KIND: usize = 6;

    pub(crate) fn allows(&self, speculation: Speculation) -> bool {
        let same_kind =
            |other: &&Speculation| std::mem::discriminant(*other) == std::mem::discriminant(&speculation);
        !self.0.contains(&speculation)
            && self.0.iter().filter(same_kind).count() < Self::MAX_FAILURES_PER_KIND
    }

    pub(crate) fn with(&self, speculation: Speculation) -> Blocklist {
        Blocklist([&self.0[..], &[speculation]].concat())
    }
}
