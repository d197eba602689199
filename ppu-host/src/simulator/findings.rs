//! Collects the findings of one SPE as they are made.
//!
//! The host gets them when the run ends, even if a debugger has shown them already. A mistake may also keep the run
//! from ever ending, so the first finding starts a time limit, and the process does not exit without printing them.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{mem, process};

use spe_sim::Spe;
use spe_tools::internal::{Delivery, FindingSummary, deliver_findings, listen_for_findings, take_findings};

use super::alarm;
use crate::lock;
use crate::worker::Worker;

/// The runs that have made findings, each with the id of its process.
static RUNS: Mutex<Vec<(u32, Weak<Mutex<Pending>>)>> = Mutex::new(Vec::new());

pub(super) struct RunFindings {
    delivery: Delivery,
    pending: Arc<Mutex<Pending>>,
}

#[derive(Default)]
struct Pending {
    findings: Vec<FindingSummary>,
    /// Stops the SPE when its time is up.
    alarm: Option<Worker>,
}

impl RunFindings {
    /// A run goes on for at most `limit` after its first finding.
    pub(super) fn attach(spe: &mut Spe, delivery: Delivery, limit: Option<Duration>) -> RunFindings {
        let (pending, handle) = (Arc::<Mutex<Pending>>::default(), spe.handle());
        let shared = Arc::downgrade(&pending);
        deliver_findings(spe, delivery);
        listen_for_findings(spe, move |finding| {
            let Some(pending) = shared.upgrade() else { return };
            if lock(&pending).findings.is_empty() {
                let mut runs = lock(&RUNS);
                runs.retain(|(_, run)| run.strong_count() != 0 && !run.ptr_eq(&shared));
                runs.push((process::id(), shared.clone()));
                let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
                let alarm = deadline.map(|deadline| alarm::stop_at(&handle, deadline));
                // With no thread to spare, the run merely has no limit.
                lock(&pending).alarm = alarm.and_then(Result::ok);
            }
            lock(&pending).findings.push(finding.clone());
        });
        RunFindings { delivery, pending }
    }

    /// The findings of the run that has just ended.
    pub(super) fn take(&self, spe: &mut Spe) -> Vec<FindingSummary> {
        // A debugger changes the delivery for each run, and the checker must forget this run's mistakes.
        deliver_findings(spe, self.delivery);
        take_findings(spe);
        let pending = mem::take(&mut *lock(&self.pending));
        pending.findings
    }
}

/// Takes the findings of the runs that are still under way, as the process ends.
pub(crate) fn take_unfinished() -> Vec<FindingSummary> {
    let runs = mem::take(&mut *lock(&RUNS));
    let own =
        runs.iter().filter(|(process, _)| *process == process::id()).filter_map(|(_, run)| run.upgrade());
    own.flat_map(|run| mem::take(&mut lock(&run).findings)).collect()
}
