//! The units that one SPE can run now.

use std::ops::Range;
use std::sync::Arc;

use super::cache::CAPACITY;
use super::config::{Guess, Pass};
use super::unit::Unit;
use super::x64::native::{Native, SideExitTaken};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Spu};

/// A guess is given up when it fails this often, each time within [`FAILURE_WINDOW`] instructions.
const FAILURES: u32 = 4;
const FAILURE_WINDOW: u64 = 50_000;

struct Resident {
    unit: Arc<Unit>,
    /// Holds all of its guest code. A copy is kept here so that a search need not visit each unit.
    span: Range<u32>,
    failures: u32,
    last_failure: u64,
}

/// Owns every unit that the table of entries points into.
pub(super) struct Installed {
    native: Native,
    /// In the order of their ids.
    units: Vec<Resident>,
    size: usize,
}

/// Why compiled code returned.
pub(super) enum Left {
    /// It is between instructions that other compiled code may run.
    Clean,
    /// The same, straight after a channel instruction.
    AfterChannel,
    /// The next instruction is for the interpreter.
    ForInterpreter,
    /// The same, in a loop that only another thread can end.
    Idling,
    /// The same, because this guess keeps failing.
    Refuting(Arc<Unit>, Guess),
}

impl Installed {
    pub(super) fn new() -> Option<Installed> {
        Some(Installed { native: Native::new()?, units: Vec::new(), size: 0 })
    }

    pub(super) fn has_entry(&self, pc: u32) -> bool {
        self.native.entry(pc) != 0
    }

    pub(super) fn is_full(&self) -> bool {
        self.size > CAPACITY
    }

    /// Installs a unit that has just matched local store. If its code was not watched then, a transfer
    /// could have gone unnoticed since, so it must match again.
    pub(super) fn install(&mut self, unit: Arc<Unit>, ls: &LocalStore) {
        if self.watch(&unit, ls) && !unit.matches(ls) {
            return;
        }
        for &(pc, address) in &unit.entries {
            if !self.has_entry(pc) {
                // SAFETY: `self.units` keeps the code until `remove_where` has cleared this entry.
                unsafe { self.native.set_entry(pc, address) };
            }
        }
        if let Err(place) = self.find(unit.id) {
            self.size += unit.size;
            self.units.insert(place, Resident { span: unit.span(), unit, failures: 0, last_failure: 0 });
        }
    }

    fn find(&self, id: u32) -> Result<usize, usize> {
        self.units.binary_search_by_key(&id, |resident| resident.unit.id)
    }

    /// Tells whether any of the unit's code was not watched before.
    fn watch(&mut self, unit: &Unit, ls: &LocalStore) -> bool {
        let mut is_new = false;
        for source in &unit.sources {
            is_new |= ls.watch_code(source.address, source.bytes.len());
            let start = source.address as usize;
            self.native.code_map()[start / 16..(start + source.bytes.len()).div_ceil(16)].fill(1);
        }
        self.native.set_code_end(self.native.code_end().max(unit.span().end));
        is_new
    }

    /// Removes the units near `addresses` that meet the test, and reports each address that loses its code.
    pub(super) fn remove_where(
        &mut self,
        ls: &LocalStore,
        addresses: &Range<u32>,
        test: impl Fn(&Unit) -> bool,
        mut vacated: impl FnMut(u32),
    ) {
        let (before, mut lowers_end) = (self.size, false);
        let goes = |Resident { unit, span, .. }: &mut Resident| {
            span.start < addresses.end && addresses.start < span.end && test(unit)
        };
        for Resident { unit, span, .. } in self.units.extract_if(.., goes) {
            lowers_end |= span.end == self.native.code_end();
            self.size -= unit.size;
            for &(pc, address) in &unit.entries {
                if self.native.entry(pc) == address {
                    // SAFETY: zero is always allowed.
                    unsafe { self.native.set_entry(pc, 0) };
                    vacated(pc);
                }
            }
        }
        if lowers_end {
            self.native.set_code_end(self.units.iter().map(|resident| resident.span.end).max().unwrap_or(0));
        }
        // Stale marks cost only needless checks, and clearing them under a running transfer could lose its notice.
        if self.size == 0 && before != 0 {
            ls.unwatch_code();
            self.native.code_map().fill(0);
        }
    }

    pub(super) fn run(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        bus: &mut dyn Bus,
        fuel: u64,
        private: bool,
    ) -> Left {
        let (left, failure) = match self.native.run(spu, ls, bus, fuel, private) {
            Some(taken) => self.restore(spu, ls, &taken),
            None => (Left::Clean, None),
        };
        let slow = self.native.slow_unit().and_then(|id| self.find(id).ok()).filter(|&place| {
            let unit = &self.units[place].unit;
            unit.config.runs(Pass::WideFloats) && unit.refuted.allows(Guess::RareOverflowElsewhere)
        });
        let failure = slow.map(|place| (place, Guess::RareOverflowElsewhere)).or(failure);
        // The machine may be needed before any other instruction runs.
        let Some((place, guess)) = failure.filter(|_| !matches!(left, Left::AfterChannel)) else {
            return left;
        };
        let resident = &mut self.units[place];
        let since_last = spu.retired.wrapping_sub(std::mem::replace(&mut resident.last_failure, spu.retired));
        resident.failures = if since_last < FAILURE_WINDOW { resident.failures + 1 } else { 1 };
        if resident.failures < FAILURES { left } else { Left::Refuting(resident.unit.clone(), guess) }
    }

    /// Ends a side exit. Also gives the guess that has failed, with its unit's place.
    fn restore(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        taken: &SideExitTaken,
    ) -> (Left, Option<(usize, Guess)>) {
        let Ok(place) = self.find(taken.unit) else { unreachable!("only installed code runs") };
        let unit = &self.units[place].unit;
        let map = &unit.exits[taken.index];
        if !self.native.restore(spu, taken, map, &unit.constants) {
            return (Left::AfterChannel, None);
        }
        if map.guess == Some(Guess::StoresAboveCode) {
            ls.note_change(0, self.native.code_end() as usize);
        }
        let has_failed = |guess: &Guess| {
            !matches!(guess, Guess::RareOverflow { .. })
                || (self.native.had_slow_floats() && self.native.slow_unit().is_none())
        };
        let left = if map.idles { Left::Idling } else { Left::ForInterpreter };
        (left, map.guess.filter(has_failed).map(|guess| (place, guess)))
    }
}
