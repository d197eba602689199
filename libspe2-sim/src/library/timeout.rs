//! What happens to the SPEs, and to their output, when the time of `--timeout` is up.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use spe_sim::Report;
use spe_sim::internal::Activity;

use super::Library;
use crate::complain;
use crate::host::Libc;

/// How long SPEs get to stop after a time-out.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Timeout {
    has_passed: AtomicBool,
    output_flushed: AtomicBool,
}

impl Timeout {
    /// Called by a run that was asked to stop, since only a thread of the program's can reach its streams.
    pub(super) fn save_output(&self, libc: Libc<'_>) {
        if self.has_passed.load(SeqCst) {
            libc.flush_standard_output();
            self.output_flushed.store(true, SeqCst);
        }
    }
}

impl Library {
    /// Stops the SPEs, and says that the time is up and where each one was.
    pub(crate) fn explain_timeout(&self) {
        self.timeout.has_passed.store(true, SeqCst);
        let mut running = self.contexts.all();
        running.retain(|context| context.handle.activity() != Activity::Stopped);
        running.sort_by_key(|context| context.handle.id());
        running.iter().for_each(|context| context.handle.request_stop());

        let asked = Instant::now();
        let is_settled = || {
            self.timeout.output_flushed.load(SeqCst)
                && running.iter().all(|context| context.stopped_spe().is_some())
        };
        while !running.is_empty() && !is_settled() && asked.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
        }

        let seconds = self.session.timeout().unwrap_or_default().as_secs_f64();
        let mut report = Report::new(format!("timed out after {seconds} s"));
        if running.is_empty() {
            report = report.note("no SPE was running");
        }
        for context in running {
            let id = context.handle.id();
            report = match context.stopped_spe() {
                Some(spe) => report.at(&spe.view().site(spe.view().pc()), format_args!("SPE {id} was here")),
                None => report.note(format_args!("SPE {id} is waiting in a library call")),
            };
        }
        complain(report);
    }
}
