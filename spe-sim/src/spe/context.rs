//! What the channels and the MFC of one SPE have in common: its observers, and any reason to stop.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use spe_abi::image::{Image, Site};
use spe_isa::mfc::{DmaCommand, DmaError};
use spe_isa::{Instruction, LsAddr};

use super::shared::Shared;
use crate::cpu::spu::Spu;
use crate::mfc::MfcContext;
use crate::observe::Observer;
use crate::observe::event::Event;
use crate::observe::fault::{Fault, FaultKind, ListElement};
use crate::observe::instrumentation::Instrumentation;
use crate::observe::probes::Probes;
use crate::observe::stop::Stop;
use crate::observe::trace::BlockTrace;
use crate::observe::view::View;
use crate::sync::lock;

/// The state that only the SPE's own thread uses. Its methods for simulated time are in `time.rs`.
pub(super) struct Context {
    pub(super) shared: Arc<Shared>,
    /// The program last loaded.
    pub(super) image: Option<Image>,
    pub(super) observers: Vec<Box<dyn Observer>>,
    /// The places in `observers` of those that need instructions.
    instruction_observers: Vec<usize>,
    /// What they need of the engines.
    pub(super) instrumentation: Instrumentation,
    /// Present if that includes probes.
    probes: Option<Arc<Probes>>,
    /// The place of the observer that keeps time.
    pub(super) clock_observer: Option<usize>,
    /// The cycles skipped in waits, if no observer keeps time.
    pub(super) idle_cycles: u64,
    /// The count and address of the last instruction observed, so that a retry is not reported again.
    last_observed: Option<(u64, u32)>,
    /// A fault of the MFC, which ends the run once the engine has returned.
    fault: Option<Fault>,
    observer_wants_stop: bool,
    /// Whether a debugger must be able to find the SPE between instructions whenever it waits.
    pub(super) is_supervised: bool,
}

impl Context {
    pub(super) fn new(shared: Arc<Shared>) -> Context {
        Context {
            shared,
            image: None,
            observers: Vec::new(),
            instruction_observers: Vec::new(),
            instrumentation: Instrumentation::default(),
            probes: None,
            clock_observer: None,
            idle_cycles: 0,
            last_observed: None,
            fault: None,
            observer_wants_stop: false,
            is_supervised: false,
        }
    }

    /// Asks the observers again what they need.
    pub(super) fn refresh_observers(&mut self) {
        self.instruction_observers =
            (0..self.observers.len()).filter(|&n| self.observers[n].needs_instructions()).collect();
        self.instrumentation =
            self.observers.iter().fold(Instrumentation::default(), |all, observer| all.with(&**observer));
        self.probes = self.instrumentation.probes.map(|_| self.shared.ls.probes().clone());
        self.clock_observer = self.observers.iter().position(|observer| observer.clock().is_some());
    }

    #[inline]
    pub(super) fn is_observed(&self) -> bool {
        !self.observers.is_empty()
    }

    /// Tells the observers, if there are any.
    #[inline]
    pub(super) fn emit<'a>(&mut self, spu: &Spu, event: impl FnOnce() -> Event<'a>) {
        if self.is_observed() {
            self.broadcast(spu, &event());
        }
    }

    #[inline(never)]
    fn broadcast(&mut self, spu: &Spu, event: &Event<'_>) {
        self.tell_each(spu, |observer, view| observer.event(view, event));
    }

    #[inline(always)]
    fn tell_each(
        &mut self,
        spu: &Spu,
        mut tell: impl FnMut(&mut dyn Observer, &View<'_>) -> ControlFlow<()>,
    ) {
        let view = spu.view(&*self.shared, self.image.as_ref());
        for observer in &mut self.observers {
            if tell(&mut **observer, &view).is_break() {
                self.observer_wants_stop = true;
                self.shared.request_exit();
            }
        }
        self.note_fetch_marks();
    }

    /// Makes compiled code exit, and be revalidated, if an observer has just marked it for fetches.
    #[inline(always)]
    fn note_fetch_marks(&self) {
        if let Some(probes) = &self.probes
            && let Some(marked) = probes.take_new_fetch_marks()
        {
            self.shared.ls.note_change(marked.start, marked.len());
        }
    }

    /// Tells the observers what other threads have written to local store since the last call.
    pub(super) fn report_outside_writes(&mut self, spu: &Spu) {
        if self.is_observed() {
            let writes = std::mem::take(&mut *lock(&self.shared.outside_writes));
            for (address, size) in writes {
                self.broadcast(spu, &Event::WrittenFromOutside { ls: LsAddr(address), size });
            }
        }
    }

    /// For a tool that follows values through every instruction, reports each write from outside that the SPU may
    /// have seen. The tool would otherwise take the new bytes for the old.
    fn report_visible_writes(&mut self, spu: &Spu) {
        if self.shared.ls.sharing().is_shared() {
            while self.shared.writes_in_progress.load(SeqCst) != 0 {
                std::thread::yield_now();
            }
            if self.shared.has_outside_writes.load(SeqCst)
                && self.shared.has_outside_writes.swap(false, SeqCst)
            {
                self.report_outside_writes(spu);
            }
        }
    }

    /// Shows the observers the instruction that is about to run. They may stop it.
    #[inline]
    pub(super) fn observe_instruction(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        if self.probes.as_ref().is_some_and(|probes| probes.hits_everything()) {
            self.report_visible_writes(spu);
        }
        let mut flow = ControlFlow::Continue(());
        let this = Some((spu.retired, spu.pc));
        if std::mem::replace(&mut self.last_observed, this) != this {
            let view = spu.view(&*self.shared, self.image.as_ref());
            for &index in &self.instruction_observers {
                if self.observers[index].instruction(&view, instruction).is_break() {
                    flow = ControlFlow::Break(());
                }
            }
            self.note_fetch_marks();
        }
        flow
    }

    /// Shows the observers the instructions that compiled code has run.
    pub(super) fn observe_blocks(&mut self, spu: &Spu, trace: &BlockTrace<'_>) {
        if trace.ends_with_current {
            self.last_observed = Some((spu.retired, spu.pc));
        }
        let view = spu.view(&*self.shared, self.image.as_ref());
        for &index in &self.instruction_observers {
            self.observers[index].blocks(&view, trace);
        }
    }

    #[inline]
    pub(super) fn has_observed(&self, spu: &Spu) -> bool {
        self.last_observed == Some((spu.retired, spu.pc))
    }

    /// Converts a time that an observer has chosen, which without a clock is a count of instructions.
    fn simulated_time(&self, chosen: u64) -> u64 {
        if self.has_clock() { chosen } else { chosen.saturating_add(self.idle_cycles) }
    }

    pub(super) fn site(&self, address: u32) -> Site {
        Site::new(self.image.as_ref(), |at| self.shared.ls.fetch(at), address)
    }

    pub(super) fn fault_at(&self, address: u32, kind: FaultKind) -> Fault {
        Fault { spe: self.shared.id, site: self.site(address), kind }
    }

    pub(super) fn take_fault(&mut self) -> Option<Stop> {
        self.fault.take().map(|fault| Stop::Fault(Box::new(fault)))
    }

    /// Whether a fault or an observer is about to end the run.
    pub(super) fn is_stopping(&self) -> bool {
        self.fault.is_some() || self.observer_wants_stop
    }

    pub(super) fn take_stop(&mut self) -> Option<Stop> {
        let observer_wants_stop = std::mem::take(&mut self.observer_wants_stop);
        self.take_fault().or(observer_wants_stop.then_some(Stop::Observer))
    }
}

// The methods that seem to call themselves call the inherent ones of the same names, above and in `time.rs`.
impl MfcContext for Context {
    #[inline]
    fn needs_elements(&self, list: &DmaCommand) -> bool {
        self.observers.iter().any(|observer| observer.needs_elements(list))
    }

    fn is_main_storage(&self, ea: spe_isa::Ea) -> bool {
        self.shared.environment.memory.spe_at(ea).is_none()
    }

    #[inline]
    fn emit<'a>(&mut self, spu: &Spu, event: impl FnOnce() -> Event<'a>) {
        self.emit(spu, event);
    }

    fn now(&self, spu: &Spu) -> u64 {
        self.now(spu)
    }

    fn has_clock(&self) -> bool {
        self.has_clock()
    }

    fn allows_late_dma(&self) -> bool {
        self.clock_observer.is_some_and(|index| self.observers[index].allows_late_dma())
    }

    fn idle_until(&mut self, spu: &Spu, cycle: u64) {
        self.idle_until(spu, cycle);
    }

    #[inline]
    fn yield_to_earlier_spes(&self) {
        self.yield_to_earlier_spes();
    }

    fn completion_time(&mut self, spu: &Spu, command: &DmaCommand) -> Option<u64> {
        let view = spu.view(&*self.shared, self.image.as_ref());
        let chosen =
            self.observers.iter_mut().filter_map(|tool| tool.completion_time(&view, command)).max()?;
        Some(self.simulated_time(chosen))
    }

    #[inline(always)]
    fn announce(&mut self, spu: &Spu, word: u32, command: &DmaCommand) -> Option<u64> {
        let mut chosen = None;
        if self.is_observed() {
            self.tell_each(spu, |observer, view| {
                let (flow, time) = observer.command_issued(view, word, command);
                chosen = chosen.max(time);
                flow
            });
        }
        chosen.map(|time| self.simulated_time(time))
    }

    #[inline(always)]
    fn announce_finished_transfer(&mut self, spu: &Spu, command: &DmaCommand) {
        if self.is_observed() {
            self.tell_each(spu, |observer, view| observer.transfer_finished(view, command));
        }
    }

    fn request_exit(&self) {
        self.shared.request_exit();
    }

    #[cold]
    fn raise_fault(&mut self, command: DmaCommand, element: Option<ListElement>, error: DmaError) {
        if self.fault.is_none() {
            self.fault = Some(self.fault_at(command.pc.0, FaultKind::Dma { command, element, error }));
        }
        self.shared.request_exit();
    }

    fn has_fault(&self) -> bool {
        self.fault.is_some()
    }
}
