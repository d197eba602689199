//! The units that one SPE has installed in its entry table, and when to deoptimise them.

use std::ops::Range;
use std::sync::Arc;

use spe_isa::{Instruction, LsAddr};

use super::cache::CAPACITY;
use super::unit::Unit;
use crate::cpu::jit::backend::x64::native::{Native, SideExitTaken};
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::speculation::Speculation;
use crate::cpu::local_store::LocalStore;
use crate::cpu::sharing::Access;
use crate::cpu::spu::{Bus, Spu};
use crate::observe::trace::BlockTable;

/// A unit is deoptimised after this many guard failures, each within [`FAILURE_WINDOW`] instructions of the
/// one before.
const MAX_FAILURES: u32 = 4;
const FAILURE_WINDOW: u64 = 50_000;

struct InstalledUnit {
    unit: Arc<Unit>,
    /// [`Unit::span`], copied here so that a search need not dereference each unit.
    span: Range<u32>,
    failures: u32,
    last_failure: u64,
}

/// Owns every unit that the entry table points into.
pub(crate) struct Installed {
    native: Native,
    /// Sorted by id.
    units: Vec<InstalledUnit>,
    size: usize,
    /// At least the [`Unit::longest_path`] of each.
    pub(super) longest_path: usize,
}

impl BlockTable for Vec<InstalledUnit> {
    fn block(&self, id: u32) -> (LsAddr, &[Instruction]) {
        let unit = &self[self.partition_point(|installed| installed.unit.id <= id) - 1].unit;
        unit.trace.get((id - unit.id) as usize)
    }
}

/// Why compiled code returned.
pub(super) enum Outcome {
    /// Any engine may run the next instruction.
    Continue,
    /// As `Continue`, straight after a channel instruction, where an exit request must be honoured at once.
    AfterChannel,
    /// The interpreter must run the next instruction.
    Interpret,
    /// As `Interpret`, in a spin-wait loop that only another thread can end.
    SpinWait,
    /// As `Interpret`, and the unit must be compiled again without this speculation.
    Deoptimise(Arc<Unit>, Speculation),
}

impl Installed {
    pub(super) fn new() -> Option<Installed> {
        Some(Installed { native: Native::new()?, units: Vec::new(), size: 0, longest_path: 0 })
    }

    pub(super) fn has_entry(&self, pc: u32) -> bool {
        self.native.entry(pc) != 0
    }

    pub(super) fn is_full(&self) -> bool {
        self.size > CAPACITY
    }

    /// Installs a unit that has just matched local store. If its code was not yet watched, DMA could have
    /// overwritten it undetected since then, so it is compared again.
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
        if let Err(index) = self.find(unit.id) {
            self.size += unit.size;
            self.longest_path = self.longest_path.max(unit.longest_path);
            self.units.insert(index, InstalledUnit { span: unit.span(), unit, failures: 0, last_failure: 0 });
        }
    }

    fn find(&self, id: u32) -> Result<usize, usize> {
        self.units.binary_search_by_key(&id, |installed| installed.unit.id)
    }

    /// Watches the unit's guest code for writes. Returns whether any of it was not watched before.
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

    /// Removes the units that overlap `addresses` and meet the test. Reports each entry address that is
    /// cleared.
    pub(super) fn remove_where(
        &mut self,
        ls: &LocalStore,
        addresses: &Range<u32>,
        test: impl Fn(&Unit) -> bool,
        mut on_cleared: impl FnMut(u32),
    ) {
        let (before, mut lowers_end) = (self.size, false);
        let is_removed = |InstalledUnit { unit, span, .. }: &mut InstalledUnit| {
            span.start < addresses.end && addresses.start < span.end && test(unit)
        };
        for InstalledUnit { unit, span, .. } in self.units.extract_if(.., is_removed) {
            lowers_end |= span.end == self.native.code_end();
            self.size -= unit.size;
            for &(pc, address) in &unit.entries {
                if self.native.entry(pc) == address {
                    // SAFETY: zero is always allowed.
                    unsafe { self.native.set_entry(pc, 0) };
                    on_cleared(pc);
                }
            }
        }
        if lowers_end {
            self.native
                .set_code_end(self.units.iter().map(|installed| installed.span.end).max().unwrap_or(0));
        }
        // Watches are cleared only when no unit is left. A stale one costs only a needless check, while
        // clearing one during a transfer could hide a write to code.
        if self.size == 0 && before != 0 {
            self.longest_path = 0;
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
        access: Access,
    ) -> Outcome {
        let (outcome, failure) = match self.native.run(spu, ls, bus, fuel, access, &self.units) {
            Some(taken) => self.restore(spu, ls, &taken),
            None => (Outcome::Continue, None),
        };
        self.native.deliver_trace(spu, bus, &self.units);
        let slow = self.native.slow_unit().and_then(|id| self.find(id).ok()).filter(|&index| {
            let unit = &self.units[index].unit;
            unit.config.runs(Pass::WideFloats) && unit.blocklist.allows(Speculation::RareOverflowOutsideLoops)
        });
        let failure = slow.map(|index| (index, Speculation::RareOverflowOutsideLoops)).or(failure);
        // After a channel instruction the run loop may have to act first, so deoptimisation waits.
        let Some((index, speculation)) = failure.filter(|_| !matches!(outcome, Outcome::AfterChannel)) else {
            return outcome;
        };
        let installed = &mut self.units[index];
        let since_last =
            spu.retired.wrapping_sub(std::mem::replace(&mut installed.last_failure, spu.retired));
        installed.failures = if since_last < FAILURE_WINDOW { installed.failures + 1 } else { 1 };
        if installed.failures < MAX_FAILURES {
            outcome
        } else {
            Outcome::Deoptimise(installed.unit.clone(), speculation)
        }
    }

    /// Rebuilds the guest's state after a side exit. Also returns the speculation that failed, if any, with
    /// the index of its unit.
    fn restore(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        taken: &SideExitTaken,
    ) -> (Outcome, Option<(usize, Speculation)>) {
        let Ok(index) = self.find(taken.unit) else { unreachable!("only installed code runs") };
        let unit = &self.units[index].unit;
        let map = &unit.exits[taken.index];
        if !self.native.restore(spu, taken, map, &unit.constants) {
            return (Outcome::AfterChannel, None);
        }
        if map.speculation == Some(Speculation::StoresAboveCode) {
            ls.note_change(0, self.native.code_end() as usize);
        }
        let has_failed = |speculation: &Speculation| {
            !matches!(speculation, Speculation::RareOverflow { .. })
                || (self.native.had_slow_floats() && self.native.slow_unit().is_none())
        };
        let outcome = if map.is_spin_wait { Outcome::SpinWait } else { Outcome::Interpret };
        (outcome, map.speculation.filter(has_failed).map(|speculation| (index, speculation)))
    }
}
