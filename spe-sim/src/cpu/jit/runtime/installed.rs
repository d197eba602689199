//! One SPE's installed code: adding and removing units, running them, and when to deoptimise one.

use std::ops::Range;
use std::sync::Arc;

use super::cache::CAPACITY;
use super::residents::{Resident, Residents};
use super::unit::Unit;
use crate::cpu::jit::backend::x64::entries::Units;
use crate::cpu::jit::backend::x64::native::{Native, SideExitTaken};
use crate::cpu::jit::config::{Config, Pass};
use crate::cpu::jit::speculation::Speculation;
use crate::cpu::local_store::LocalStore;
use crate::cpu::sharing::Access;
use crate::cpu::spu::{Bus, Spu};

/// A unit is deoptimised after this many guard failures, each within [`failure_window`] instructions of the
/// one before.
const MAX_FAILURES: u32 = 4;
/// The most units for one address, which bounds the time that it takes to find the one that matches.
const MAX_VERSIONS: usize = 64;

pub(crate) struct Installed {
    native: Native,
    residents: Residents,
    size: usize,
    /// At least the [`Unit::longest_path`] of each.
    pub(super) longest_path: usize,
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
    pub(super) fn new(config: Config) -> Option<Installed> {
        Some(Installed {
            native: Native::new()?,
            residents: Residents::new(config),
            size: 0,
            longest_path: 0,
        })
    }

    /// Whether an active unit has an entry at `pc`.
    pub(super) fn has_entry(&self, pc: u32) -> bool {
        self.native.has_code(pc)
    }

    /// Whether an active unit holds the instruction at `pc`.
    pub(super) fn covers(&self, pc: u32) -> bool {
        self.residents.covers(pc)
    }

    /// Whether any unit, active or not, has an entry at `pc`.
    pub(super) fn has_versions(&self, pc: u32) -> bool {
        self.residents.versions(pc) != 0
    }

    /// Whether there is code for `spu.pc`, if need be after activating a unit.
    pub(super) fn activate(&mut self, spu: &Spu, ls: &LocalStore) -> bool {
        self.has_entry(spu.pc) || self.residents.activate(&mut self.native.entries(), spu, ls).is_some()
    }

    /// Suspends the units that overlap `addresses`. From now on only those for `config` are activated.
    pub(super) fn suspend(&mut self, addresses: &Range<u32>, config: Config) {
        self.residents.config = config;
        self.residents.suspend(&mut self.native.entries(), addresses, |_| false);
    }

    /// Adds a suspended unit, and returns those that it has removed to make room.
    pub(super) fn install(&mut self, unit: Arc<Unit>, ls: &LocalStore) -> Vec<Arc<Unit>> {
        let removed = if self.size > CAPACITY {
            self.remove_where(ls, |_| true)
        } else if self.residents.versions(unit.start()) >= MAX_VERSIONS {
            self.remove_where(ls, |other| other.entries.iter().any(|&(pc, _)| pc == unit.start()))
        } else {
            Vec::new()
        };
        if self.residents.add(&mut self.native.entries(), unit.clone()) {
            self.size += unit.size;
            self.longest_path = self.longest_path.max(unit.longest_path);
            watch(&mut self.native, &unit, ls);
        }
        removed
    }

    /// The address after the highest guest code of any unit.
    pub(super) fn code_end(&self) -> u32 {
        self.native.code_end()
    }

    /// Removes and returns the units that meet the test.
    pub(super) fn remove_where(&mut self, ls: &LocalStore, test: impl Fn(&Unit) -> bool) -> Vec<Arc<Unit>> {
        let removed = self.residents.remove_where(&mut self.native.entries(), test);
        if !removed.is_empty() {
            // The other units are suspended now, so a write that goes undetected meanwhile does no harm.
            ls.unwatch_code();
            self.native.code_map().fill(0);
            self.native.set_code_end(0);
            (self.size, self.longest_path) = (0, 0);
            for resident in self.residents.iter() {
                self.size += resident.unit.size;
                self.longest_path = self.longest_path.max(resident.unit.longest_path);
                watch(&mut self.native, &resident.unit, ls);
            }
        }
        removed
    }

    pub(super) fn run(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        bus: &mut dyn Bus,
        fuel: u64,
        access: Access,
    ) -> Outcome {
        let (outcome, failure) = match self.native.run(spu, ls, bus, fuel, access, &mut self.residents) {
            Some(taken) => self.restore(spu, ls, &taken),
            None => (Outcome::Continue, None),
        };
        self.native.deliver_trace(spu, bus, &self.residents);
        let slow = self.native.slow_unit().filter(|&id| {
            self.residents.get_mut(id).is_some_and(|Resident { unit, .. }| {
                unit.config.runs(Pass::WideFloats)
                    && unit.blocklist.allows(Speculation::RareOverflowOutsideLoops)
            })
        });
        let failure = slow.map(|id| (id, Speculation::RareOverflowOutsideLoops)).or(failure);
        // After a channel instruction the run loop may have to act first, so deoptimisation waits.
        let Some((id, speculation)) = failure.filter(|_| !matches!(outcome, Outcome::AfterChannel)) else {
            return outcome;
        };
        let Some(installed) = self.residents.get_mut(id) else { return outcome };
        let since_last =
            spu.retired.wrapping_sub(std::mem::replace(&mut installed.last_failure, spu.retired));
        installed.failures =
            if since_last < failure_window(speculation) { installed.failures + 1 } else { 1 };
        if installed.failures < MAX_FAILURES {
            outcome
        } else {
            Outcome::Deoptimise(installed.unit.clone(), speculation)
        }
    }

    /// Rebuilds the guest's state after a side exit. Also returns the speculation that failed, if any, with
    /// the id of its unit.
    fn restore(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        taken: &SideExitTaken,
    ) -> (Outcome, Option<(u32, Speculation)>) {
        let Some(Resident { unit, .. }) = self.residents.get_mut(taken.unit) else {
            unreachable!("only installed code runs")
        };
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
        (outcome, map.speculation.filter(has_failed).map(|speculation| (taken.unit, speculation)))
    }
}

/// The instructions that must run between two failures for a speculation to be worth keeping.
fn failure_window(speculation: Speculation) -> u64 {
    match speculation {
        // A program may clear flags often, as newlib's `fesetround` does, and the next way to keep them is much slower.
        Speculation::OrdinaryFloats { .. } => 1000,
        Speculation::NoNewFlags { .. } => 100,
        _ => 50_000,
    }
}

/// Has writes to the unit's guest code detected, both by local store and by compiled stores.
fn watch(native: &mut Native, unit: &Unit, ls: &LocalStore) {
    for source in &unit.sources {
        ls.watch_code(source.address, source.bytes.len());
        let start = source.address as usize;
        native.code_map()[start / 16..(start + source.bytes.len()).div_ceil(16)].fill(1);
    }
    native.set_code_end(native.code_end().max(unit.span().end));
}
