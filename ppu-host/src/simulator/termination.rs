//! Stops a machine's SPEs when a signal asks the process to end, so that their output is saved.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::session::internal::{Termination, TerminationGuard};
use crossbeam_channel::RecvTimeoutError;
use spe_sim::{Report, Spe, SpeHandle};

use crate::worker::Worker;
use crate::{Result, lock};

/// How long SPEs get to stop once asked.
const STOP_LIMIT: Duration = Duration::from_millis(500);

/// The SPEs that are running, and the thread that waits for a signal.
pub(super) struct TerminationWatch {
    running: Arc<Mutex<Vec<SpeHandle>>>,
    _worker: Worker,
}

impl TerminationWatch {
    pub(super) fn new() -> Result<TerminationWatch> {
        let running = Arc::<Mutex<Vec<SpeHandle>>>::default();
        let (spes, guard) = (running.clone(), TerminationGuard::install());
        let worker = Worker::spawn("SPE signals".into(), move |closed| {
            while Termination::requested().is_none()
                && closed.recv_timeout(TerminationGuard::POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
            {
            }
            let asked = Instant::now();
            while Termination::requested().is_some()
                && !lock(&spes).is_empty()
                && asked.elapsed() < STOP_LIMIT
            {
                lock(&spes).iter().for_each(SpeHandle::request_stop);
                std::thread::sleep(Duration::from_millis(1));
            }
            drop(guard);
        })?;
        Ok(TerminationWatch { running, _worker: worker })
    }

    /// Calls `run`. If a signal has asked the process to end, it then prints where the SPE was and never
    /// returns, because the host program must not continue as if the run had been cancelled.
    pub(super) fn during<T>(&self, spe: &mut Spe, run: impl FnOnce(&mut Spe) -> T) -> T {
        let id = spe.handle().id();
        lock(&self.running).push(spe.handle());
        let outcome = run(spe);
        let termination = Termination::requested();
        if let Some(termination) = termination {
            let report = Report::new(termination.to_string()).stopped_spe(&spe.view(), "");
            // `eprint!` would be captured by a test harness, and lost with it.
            let _ = io::stderr().write_all(format!("error: {report}\n").as_bytes());
        }
        lock(&self.running).retain(|running| running.id() != id);
        if termination.is_none() {
            return outcome;
        }
        loop {
            std::thread::park();
        }
    }
}
