//! Holds back SPEs that take turns until the host has started them all, so that their order is reproducible.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::lock;

/// How long after the last start they go anyway, since the host may be waiting where that cannot be seen.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Gate {
    closed_until: Mutex<Option<Instant>>,
    opened: Condvar,
}

impl Gate {
    pub(super) fn close(&self) {
        *lock(&self.closed_until) = Some(Instant::now() + PATIENCE);
    }

    pub(super) fn open(&self) {
        if lock(&self.closed_until).take().is_some() {
            self.opened.notify_all();
        }
    }

    pub(super) fn pass(&self) {
        let mut closed_until = lock(&self.closed_until);
        while let Some(left) = closed_until.and_then(|until| until.checked_duration_since(Instant::now())) {
            closed_until =
                self.opened.wait_timeout(closed_until, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
