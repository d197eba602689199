//! Limits the time spent compiling, so that a run is never much slower than on the interpreter.
//!
//! Time is estimated from counts of instructions, so that load on the host does not disturb it. Its unit is the time
//! that one instruction takes to interpret, which is about 4 ns.

/// The time to compile a unit: for each, and for each of its instructions.
const UNIT_COST: u64 = 12_000;
const INSTRUCTION_COST: u64 = 1100;
/// The front end takes one part in this many of that time. The SPE spends no more on a unit that another thread
/// finishes.
const SHARE_OF_FRONT_END: u64 = 5;
/// The time that any run may spend, which lets a small program compile its loops as soon as they are hot.
const ALLOWANCE: u64 = 1_000_000;
/// A longer run may spend one part in this many of its time in the interpreter.
const SHARE_OF_INTERPRETING: u64 = 18;
/// The time to enter compiled code and to return from it.
const ENTRY_COST: u64 = 24;
/// The most that long runs of compiled code count against later short ones.
const MAX_SURPLUS: u64 = 100 * ENTRY_COST;

/// Where the passes and the back end run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// On the SPE's own thread.
    Foreground,
    Background,
}

#[derive(Default)]
pub(super) struct Budget {
    /// The instructions that the interpreter has run.
    pub(super) interpreted: u64,
    saved: u64,
    spent: u64,
    /// What recent runs of compiled code have saved beyond their [`ENTRY_COST`].
    surplus: u64,
}

impl Budget {
    /// Whether there is time to compile this many instructions. The time that compiled code has saved may be
    /// spent too.
    pub(super) fn allows(&self, instructions: usize, place: Place) -> bool {
        let earned = ALLOWANCE.max(self.interpreted / SHARE_OF_INTERPRETING) + self.saved;
        self.spent + cost(instructions, place) <= earned
    }

    /// Whether the program has turned out large enough to be worth another thread.
    pub(super) fn is_large(&self) -> bool {
        self.spent >= ALLOWANCE / 2
    }

    /// Records a run of compiled code, which is taken to save three quarters of the interpreter's time. Returns
    /// whether recent runs have been long enough to pay for entering it.
    pub(super) fn note_run(&mut self, instructions: u64) -> bool {
        let saving = instructions - instructions / 4;
        self.saved += saving.saturating_sub(ENTRY_COST);
        self.surplus = (self.surplus + saving).min(MAX_SURPLUS).saturating_sub(ENTRY_COST);
        self.surplus != 0
    }

    pub(super) fn spend(&mut self, instructions: usize, place: Place) {
        self.spent += cost(instructions, place);
    }
}

fn cost(instructions: usize, place: Place) -> u64 {
    let share = if place == Place::Background { SHARE_OF_FRONT_END } else { 1 };
    UNIT_COST + INSTRUCTION_COST * instructions as u64 / share
}
