//! Attaches the checker and the timing model to the SPEs of one system.

use std::sync::{Arc, Mutex};

use spe_sim::Spe;
use spe_sim::internal::StartBarrier;

use crate::check::{Allowance, Checker, Definedness, HappensBefore, HostMonitor};
use crate::reports::Reports;
use crate::timing::{Bus, CycleCounter, Model};

/// Which tools to attach.
#[derive(Clone)]
pub struct ToolOptions {
    /// Attach the checker.
    pub check: bool,
    /// Have the checker find values that nothing wrote, too.
    pub check_values: bool,
    /// The findings to let pass.
    pub allowances: Vec<Allowance>,
    /// Attach the timing model, even if no report needs it.
    pub timing: bool,
    /// The user has chosen when DMA completes, so the checker must not delay it.
    pub has_dma_timing: bool,
}

/// The state that the tools of one system share. Clones refer to the same state.
#[derive(Clone)]
pub struct Tools {
    options: ToolOptions,
    reports: Arc<Reports>,
    /// The system's number among those that share `reports`, from 1.
    number: u32,
    bus: Arc<Mutex<Bus>>,
    start_barrier: Arc<StartBarrier>,
    happens_before: Arc<HappensBefore>,
}

impl Tools {
    /// The tools of a new system, which add their results to `reports`.
    pub fn new(options: ToolOptions, reports: Arc<Reports>) -> Tools {
        Tools {
            options,
            number: reports.add_system(),
            reports,
            bus: Arc::default(),
            start_barrier: Arc::default(),
            happens_before: Arc::default(),
        }
    }

    /// The reports that they add to.
    pub fn reports(&self) -> &Arc<Reports> {
        &self.reports
    }

    /// Attaches the chosen tools to a new SPE.
    pub fn attach(&self, spe: &mut Spe) {
        if self.options.check {
            let mut checker = Checker::new(spe, self.happens_before.clone(), self.reports.findings.clone());
            checker.delays_transfers = !self.options.has_dma_timing && !spe.takes_turns();
            checker.definedness = self.options.check_values.then(Definedness::new);
            checker.allowances = self.options.allowances.clone();
            spe.observe(Box::new(checker));
        }
        if self.options.timing || self.reports.need_timing() {
            self.count_cycles(spe);
        }
    }

    /// Attaches the timing model unless the SPE has it already, and returns its counter.
    pub fn count_cycles(&self, spe: &mut Spe) -> CycleCounter {
        if let Some(model) = spe.observer_mut::<Model>() {
            return model.counter.clone();
        }
        if let Some(checker) = spe.observer_mut::<Checker>() {
            checker.delays_transfers = false;
        }
        let name = match (spe.view().id(), self.number) {
            (id, 1) => format!("SPE {id}"),
            (id, system) => format!("SPE {id} of system {system}"),
        };
        // Only a report shows the SPEs side by side, so only then need they start together.
        let start_barrier = self.reports.need_timing().then(|| self.start_barrier.clone());
        let model = Model::new(
            &spe.view(),
            self.bus.clone(),
            self.reports.listeners(&name, self.number),
            start_barrier,
        );
        let counter = model.counter.clone();
        spe.observe(Box::new(model));
        counter
    }

    /// The barrier at which the system's SPEs wait to begin together.
    pub fn start_barrier(&self) -> &StartBarrier {
        &self.start_barrier
    }

    /// Tells the checker that the host starts all SPEs together, and passes nothing from one to another.
    pub fn assume_passive_host(&self) {
        self.happens_before.assume_passive_host();
    }

    /// If there is a checker, has it rely on the host to report all that it does to the monitor returned.
    pub fn monitor_host(&self) -> Option<HostMonitor> {
        self.options.check.then(|| HostMonitor::new(self.happens_before.clone()))
    }

    /// Tells the checker that the host may write the local store of SPE `id` through a pointer.
    pub fn note_shared_local_store(&self, id: u32) {
        self.happens_before.share_with_host(id);
    }
}
