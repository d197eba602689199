//! Finishes compiling units on another thread, while the SPE goes on in the interpreter.
//!
//! The front end reads the SPE's state, so it stays on the SPE's thread. The passes and the back end take four
//! fifths of the time, and need only its output.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::budget::Budget;
use super::unit::{Translated, Unit};
use crate::cpu::jit::Settings;
use crate::threads;

/// How long a compiler thread waits for more work before it ends.
const IDLE_TIMEOUT: Duration = Duration::from_millis(20);

/// The number of [`BusyCore`]s in the process.
static BUSY_CORES: AtomicUsize = AtomicUsize::new(0);

/// Counts a thread that runs an SPE or compiles for one, for as long as this lives.
pub(super) struct BusyCore(());

impl BusyCore {
    pub(super) fn take() -> BusyCore {
        BUSY_CORES.fetch_add(1, Ordering::Relaxed);
        BusyCore(())
    }
}

impl Drop for BusyCore {
    fn drop(&mut self) {
        BUSY_CORES.fetch_sub(1, Ordering::Relaxed);
    }
}

fn has_spare_core() -> bool {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    BUSY_CORES.load(Ordering::Relaxed) < *CORES
}

/// The outcome of one job, or the panic that it ended in.
type Finished = thread::Result<io::Result<Unit>>;

/// One SPE's compiler thread, which exists only while it has work.
pub(super) struct Background {
    queue: Arc<Queue>,
    finished: Receiver<Finished>,
    /// The entry of each unit that has been submitted and not collected, oldest first.
    pending: VecDeque<u32>,
    /// Under [`Settings::lockstep`], the polls so far. Every third waits for a job.
    #[cfg(test)]
    lockstep_polls: Option<u32>,
}

struct Queue {
    state: Mutex<State>,
    has_jobs: Condvar,
    finished: Sender<Finished>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Translated>,
    has_thread: bool,
}

impl Background {
    pub(super) fn new(#[cfg_attr(not(test), expect(unused_variables))] settings: &Settings) -> Background {
        let (sender, finished) = mpsc::channel();
        Background {
            queue: Arc::new(Queue { state: Mutex::default(), has_jobs: Condvar::new(), finished: sender }),
            finished,
            pending: VecDeque::new(),
            #[cfg(test)]
            lockstep_polls: settings.lockstep.then_some(0),
        }
    }

    /// Whether the program is large, and a job would run without taking a core from an SPE.
    pub(super) fn suits(&self, budget: &Budget) -> bool {
        #[cfg(test)]
        if self.lockstep_polls.is_some() {
            return true;
        }
        budget.is_large() && (has_spare_core() || self.queue.lock().has_thread)
    }

    pub(super) fn submit(&mut self, job: Translated) {
        self.pending.push_back(job.entry());
        let mut state = self.queue.lock();
        state.jobs.push_back(job);
        let has_thread = std::mem::replace(&mut state.has_thread, true);
        drop(state);
        if has_thread {
            return self.queue.has_jobs.notify_one();
        }
        let (queue, core) = (self.queue.clone(), BusyCore::take());
        let work = move || {
            queue.work(IDLE_TIMEOUT);
            drop(core);
        };
        if threads::spawn("jit", work).is_err() {
            self.queue.work(Duration::ZERO);
        }
    }

    /// The entry of the oldest job, if that is done, and its unit unless there was no memory for one.
    #[inline]
    pub(super) fn collect(&mut self) -> Option<(u32, Option<Unit>)> {
        let &entry = self.pending.front()?;
        let unit = self.poll()?.unwrap_or_else(|panic| resume_unwind(panic));
        self.pending.pop_front();
        Some((entry, unit.ok()))
    }

    fn poll(&mut self) -> Option<Finished> {
        #[cfg(test)]
        if let Some(polls) = &mut self.lockstep_polls {
            *polls += 1;
            return polls.is_multiple_of(3).then(|| self.finished.recv().unwrap());
        }
        self.finished.try_recv().ok()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.queue.lock().jobs.clear();
    }
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs jobs until none has come for `timeout`.
    fn work(&self, timeout: Duration) {
        loop {
            let waited =
                self.has_jobs.wait_timeout_while(self.lock(), timeout, |state| state.jobs.is_empty());
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.jobs.pop_front() else { return state.has_thread = false };
            drop(state);
            // The SPE may have been dropped.
            _ = self.finished.send(catch_unwind(AssertUnwindSafe(|| job.finish())));
        }
    }
}
