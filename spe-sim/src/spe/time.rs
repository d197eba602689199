//! An SPE's simulated time, and the turns that it takes with the others under a seed or an observer's clock.

use std::sync::atomic::Ordering;

use spe_abi::calls::SimulatedClock;

use super::context::Context;
use super::environment::{Others, Readiness, Scheduler};
use crate::cpu::spu::Spu;
use crate::observe::event::Event;

impl Context {
    fn scheduler(&self) -> &dyn Scheduler {
        &*self.shared.environment.scheduler
    }

    /// Whether an observer keeps time.
    pub(super) fn has_clock(&self) -> bool {
        self.clock_observer.is_some()
    }

    /// The time that an observer keeps.
    pub(super) fn clock(&self) -> Option<u64> {
        self.clock_observer.and_then(|index| self.observers[index].clock())
    }

    /// Simulated time, in cycles. Unless an observer keeps it, an instruction takes one.
    pub(super) fn now(&self, spu: &Spu) -> u64 {
        self.clock().unwrap_or(spu.retired + self.idle_cycles)
    }

    /// Moves simulated time on to `cycle`, if that is later.
    pub(super) fn idle_until(&mut self, spu: &Spu, cycle: u64) {
        let wait = cycle.saturating_sub(self.now(spu));
        if !self.has_clock() {
            self.idle_cycles += wait;
        } else if wait != 0 {
            self.emit(spu, || Event::IdleUntil { cycle });
        }
    }

    /// Whether only one SPE runs at a time, in a reproducible order.
    pub(super) fn takes_turns(&self) -> bool {
        self.has_clock() || self.shared.environment.options.seed.is_some()
    }

    /// Tells the scheduler the time, if the SPE takes turns.
    pub(super) fn publish_time(&self, spu: &Spu) {
        if self.takes_turns() {
            self.scheduler().record_time(self.shared.id, self.now(spu));
        }
    }

    /// What library calls are to read the time from, unless that is the host's clock.
    pub(super) fn simulated_clock(&self, spu: &Spu) -> Option<SimulatedClock> {
        // Under an observer's clock, calls are made in the order of their times already.
        let latest = || if self.has_clock() { 0 } else { self.scheduler().latest() };
        self.takes_turns().then(|| SimulatedClock::new(self.now(spu), latest()))
    }

    /// Lets another SPE run if it is its turn. This one must take turns.
    pub(super) fn pass_turn(&self, spu: &Spu, readiness: Readiness) -> Others {
        self.scheduler().pass_turn(self.shared.id, self.now(spu), readiness)
    }

    /// Lets the other SPEs run, and moves time on towards `cycle`. It goes at most `step` beyond theirs, since
    /// one of them may end the wait sooner. Time stands if that has happened, so that the version is not `seen`.
    pub(super) fn step_towards(&mut self, spu: &Spu, seen: u32, cycle: u64, step: u64) {
        let others = self.pass_turn(spu, Readiness::Spinning);
        if self.shared.version.load(Ordering::SeqCst) == seen {
            let limit = if others.count == 0 { u64::MAX } else { self.now(spu).max(others.time) + step };
            self.idle_until(spu, cycle.min(limit));
            self.publish_time(spu);
        }
    }

    /// Lets the other SPEs run until they have reached `cycle`, or all wait.
    pub(super) fn sleep_until(&self, spu: &Spu, cycle: u64) {
        if self.has_clock() {
            self.pass_turn(spu, Readiness::Working);
        } else {
            self.scheduler().pass_turns_until(self.shared.id, cycle);
        }
    }

    /// Lets SPEs that are behind in time run, before this one does something that they could see.
    #[inline]
    pub(super) fn yield_to_earlier_spes(&self) {
        if let Some(clock) = self.clock().filter(|_| !self.is_supervised) {
            self.scheduler().pass_turn(self.shared.id, clock, Readiness::Working);
        }
    }

    /// Moves simulated time on to the moment at which the SPE was started or woken.
    pub(super) fn catch_up_with_system(&mut self, spu: &Spu) {
        let present = match self.has_clock() {
            true => self.scheduler().clock(self.shared.id),
            false => self.takes_turns().then(|| self.scheduler().latest()),
        };
        if let Some(cycle) = present {
            self.idle_until(spu, cycle);
        }
    }
}
