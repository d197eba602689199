//! An event count: a condition variable with no mutex, whose waits report signals and survive cancellation.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

use crate::futex::{self, Interrupted};

/// Wakes the threads that wait for some condition to change.
pub(crate) struct EventCount {
    /// The number of notifications so far.
    epoch: AtomicU32,
    /// Lets a notification skip the system call. A thread that is cancelled in its sleep stays counted, which
    /// only costs needless calls.
    sleepers: AtomicU32,
}

impl EventCount {
    pub(crate) const fn new() -> EventCount {
        EventCount { epoch: AtomicU32::new(0), sleepers: AtomicU32::new(0) }
    }

    pub(crate) fn notify_all(&self) {
        self.notify(i32::MAX);
    }

    pub(crate) fn notify_one(&self) {
        self.notify(1);
    }

    fn notify(&self, most: i32) {
        self.epoch.fetch_add(1, SeqCst);
        if self.sleepers.load(SeqCst) != 0 {
            futex::wake(&self.epoch, most);
        }
    }

    /// Returns a wait that ends at the next notification. Call it before testing the condition, so that no
    /// notification is missed.
    pub(crate) fn prepare_wait(&'static self) -> Wait {
        Wait { source: self, epoch: self.epoch.load(SeqCst), deadline: None }
    }
}

/// A prepared wait on an [`EventCount`]. It owns nothing, so a thread may be cancelled while it sleeps.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) source: &'static EventCount,
    epoch: u32,
    deadline: Option<Instant>,
}

impl Wait {
    pub(crate) fn until(self, deadline: Option<Instant>) -> Wait {
        Wait { deadline, ..self }
    }

    /// Sleeps until a notification, the deadline or a signal. It may also return early.
    pub(crate) fn sleep(self) -> Result<(), Interrupted> {
        if self.source.sleepers.load(SeqCst) == 0
            && futex::spin(|| self.source.epoch.load(SeqCst) != self.epoch)
        {
            return Ok(());
        }
        self.source.sleepers.fetch_add(1, SeqCst);
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let result = futex::wait(&self.source.epoch, self.epoch, left);
        self.source.sleepers.fetch_sub(1, SeqCst);
        result
    }
}
