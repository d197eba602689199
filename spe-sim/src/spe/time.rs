//! An SPE's simulated time, and the turns that it takes with the others under a seed or an observer's clock.

use spe_abi::calls::SimulatedClock;

use super::context::Context;
use super::environment::Scheduler;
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

    /// Tells the scheduler the time, if an observer keeps it.
    pub(super) fn publish_clock(&self) {
        if let Some(clock) = self.clock() {
            self.scheduler().set_clock(self.shared.id, clock);
        }
    }

    /// Tells the scheduler the time, if that is counted in instructions under a seed.
    pub(super) fn publish_progress(&self, spu: &Spu) {
        if self.takes_turns() && !self.has_clock() {
            self.scheduler().note_progress(self.now(spu));
        }
    }

    /// What library calls are to read the time from, unless that is the host's clock.
    pub(super) fn simulated_clock(&self, spu: &Spu) -> Option<SimulatedClock> {
        // Under an observer's clock, calls are made in the order of their times already.
        let latest = || if self.has_clock() { 0 } else { self.scheduler().latest() };
        self.takes_turns().then(|| SimulatedClock::new(self.now(spu), latest()))
    }

    /// Lets another SPE run if it is its turn. Says whether any other could run.
    pub(super) fn pass_turn(&self) -> bool {
        self.publish_clock();
        self.takes_turns() && self.scheduler().pass_turn(self.shared.id)
    }

    /// Lets the other SPEs run until they have reached `cycle`, or all wait.
    pub(super) fn sleep_until(&self, cycle: u64) {
        if self.has_clock() {
            self.pass_turn();
        } else {
            self.scheduler().pass_turns_until(self.shared.id, cycle);
        }
    }

    /// Lets SPEs that are behind in time run, before this one does something that they could see.
    #[inline]
    pub(super) fn yield_to_earlier_spes(&self) {
        if self.has_clock() && !self.is_supervised {
            self.pass_turn();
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
