//! The machine's side of the observer hook, the clock, and the reason for a stop that is under way.

use std::ops::ControlFlow;
use std::sync::Arc;

use spe_isa::Instruction;

use super::port::Port;
use crate::assist::SimulatedClock;
use crate::spu::Spu;
use crate::{
    DmaCommand, DmaError, Event, Fault, FaultKind, Image, ListElement, Observer, Site, Stop, View, lock,
};

pub(crate) struct Hook {
    pub(crate) port: Arc<Port>,
    pub(crate) image: Option<Image>,
    pub(crate) observers: Vec<Box<dyn Observer>>,
    /// The observers that want every instruction.
    pub(crate) tracing: Vec<usize>,
    /// What they need, if there is only one and that is not everything.
    pub(crate) interest: Option<crate::interest::Interest>,
    /// The observer that keeps time.
    timekeeper: Option<usize>,
    /// Time skipped in waits, if none does.
    idle: u64,
    /// The count and address of the instruction last shown.
    shown: Option<(u64, u32)>,
    fault: Option<Fault>,
    observer_stops: bool,
    /// Whether a debugger must be able to find the SPE between instructions whenever it waits.
    pub(crate) supervised: bool,
}

impl Hook {
    pub(crate) fn new(port: Arc<Port>) -> Hook {
        Hook {
            port,
            image: None,
            observers: Vec::new(),
            tracing: Vec::new(),
            interest: None,
            timekeeper: None,
            idle: 0,
            shown: None,
            fault: None,
            observer_stops: false,
            supervised: false,
        }
    }

    /// Asks the observers what they want.
    pub(crate) fn survey(&mut self) {
        self.tracing =
            (0..self.observers.len()).filter(|&n| self.observers[n].needs_instructions()).collect();
        self.interest = if let [only] = self.tracing[..] { self.observers[only].interest() } else { None };
        self.timekeeper = self.observers.iter().position(|observer| observer.clock().is_some());
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        !self.observers.is_empty()
    }

    #[inline]
    pub(crate) fn emit<'a>(&mut self, spu: &Spu, event: impl FnOnce() -> Event<'a>) {
        if self.is_observed() {
            self.broadcast(spu, &event());
        }
    }

    #[cold]
    fn broadcast(&mut self, spu: &Spu, event: &Event<'_>) {
        let view = View { spu, port: &self.port, image: self.image.as_ref() };
        for observer in &mut self.observers {
            if observer.event(&view, event).is_break() {
                self.observer_stops = true;
                self.port.call_attention();
            }
        }
    }

    pub(crate) fn report_outside_writes(&mut self, spu: &Spu) {
        if self.is_observed() {
            let writes = std::mem::take(&mut *lock(&self.port.outside_writes));
            for (ls, size) in writes {
                self.broadcast(spu, &Event::WrittenFromOutside { ls, size });
            }
        }
    }

    #[inline]
    pub(crate) fn show(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        if spu.is_at_breakpoint() {
            return ControlFlow::Break(());
        }
        let mut flow = ControlFlow::Continue(());
        let this = Some((spu.retired, spu.pc));
        if std::mem::replace(&mut self.shown, this) != this {
            let view = View { spu, port: &self.port, image: self.image.as_ref() };
            for &index in &self.tracing {
                if self.observers[index].instruction(&view, instruction).is_break() {
                    flow = ControlFlow::Break(());
                }
            }
        }
        flow
    }

    pub(crate) fn completion_time(&mut self, spu: &Spu, command: &DmaCommand) -> Option<u64> {
        let view = View { spu, port: &self.port, image: self.image.as_ref() };
        let chosen =
            self.observers.iter_mut().filter_map(|tool| tool.completion_time(&view, command)).max()?;
        Some(if self.timekeeper.is_some() { chosen } else { chosen.saturating_add(self.idle) })
    }

    pub(crate) fn has_clock(&self) -> bool {
        self.timekeeper.is_some()
    }

    /// The time that an observer keeps.
    pub(crate) fn clock(&self) -> Option<u64> {
        self.timekeeper.and_then(|index| self.observers[index].clock())
    }

    pub(crate) fn takes_turns(&self) -> bool {
        self.has_clock() || self.port.system.options.seed.is_some()
    }

    pub(crate) fn publish_clock(&self) {
        if let Some(clock) = self.clock() {
            self.port.system.scheduler.set_clock(self.port.id, clock);
        }
    }

    /// Tells the others how far this SPE has got, if it counts time by instructions under a seed.
    pub(crate) fn publish_progress(&self, spu: &Spu) {
        if self.takes_turns() && !self.has_clock() {
            self.port.system.scheduler.note_progress(self.now(spu));
        }
    }

    /// What library calls are to read the time from, unless that is the host's.
    pub(crate) fn simulated_clock(&self, spu: &Spu) -> Option<SimulatedClock> {
        // Under an observer's clock, calls are made in the order of their times already.
        let latest = || if self.has_clock() { 0 } else { self.port.system.scheduler.latest() };
        self.takes_turns().then(|| SimulatedClock::new(self.now(spu), latest()))
    }

    /// Lets the other SPEs run until they have reached `cycle`, or all wait.
    pub(crate) fn sleep_until(&self, cycle: u64) {
        if self.has_clock() {
            self.pass_turn();
        } else {
            self.port.system.scheduler.pass_turns_until(self.port.id, cycle);
        }
    }

    /// Lets another SPE run if it is its turn. Says whether any other was awake.
    pub(crate) fn pass_turn(&self) -> bool {
        self.publish_clock();
        self.takes_turns() && self.port.system.scheduler.pass_turn(self.port.id)
    }

    /// Lets SPEs that are behind in time catch up, before this one does something that they could see.
    #[inline]
    pub(crate) fn wait_for_earlier(&self) {
        if self.has_clock() && !self.supervised {
            self.pass_turn();
        }
    }

    /// Moves the clock on to the time at which the SPE was started or woken.
    pub(crate) fn join_present(&mut self, spu: &Spu) {
        let scheduler = &self.port.system.scheduler;
        let present = match self.has_clock() {
            true => scheduler.clock(self.port.id),
            false => self.takes_turns().then(|| scheduler.latest()),
        };
        if let Some(cycle) = present {
            self.idle_until(spu, cycle);
        }
    }

    /// Simulated time, in cycles. Unless an observer knows better, an instruction takes one.
    pub(crate) fn now(&self, spu: &Spu) -> u64 {
        self.clock().unwrap_or(spu.retired + self.idle)
    }

    pub(crate) fn idle_until(&mut self, spu: &Spu, cycle: u64) {
        let wait = cycle.saturating_sub(self.now(spu));
        if !self.has_clock() {
            self.idle += wait;
        } else if wait != 0 {
            self.broadcast(spu, &Event::IdleUntil { cycle });
        }
    }

    pub(crate) fn site(&self, address: u32) -> Site {
        Site::new(self.image.as_ref(), &self.port.ls, address)
    }

    pub(crate) fn fault_at(&self, address: u32, kind: FaultKind) -> Fault {
        Fault { spe: self.port.id, site: self.site(address), kind }
    }

    #[cold]
    pub(crate) fn dma_fault(&mut self, command: DmaCommand, element: Option<ListElement>, error: DmaError) {
        if self.fault.is_none() {
            self.fault = Some(self.fault_at(command.pc, FaultKind::Dma { command, element, error }));
        }
        self.port.call_attention();
    }

    pub(crate) fn has_fault(&self) -> bool {
        self.fault.is_some()
    }

    pub(crate) fn take_fault(&mut self) -> Option<Stop> {
        self.fault.take().map(|fault| Stop::Fault(Box::new(fault)))
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.has_fault() || self.observer_stops
    }

    pub(crate) fn take_stop(&mut self) -> Option<Stop> {
        let observer_stops = std::mem::take(&mut self.observer_stops);
        self.take_fault().or(observer_stops.then_some(Stop::Observer))
    }
}
