//! Counts the host's threads for deadlock detection.
//!
//! The simulator reports no deadlock while any [`Host`] is outside a wait. Each thread that the user has
//! declared is represented by one, which the thread borrows whenever it waits or runs an SPE.

use std::sync::{Arc, Mutex};

use spe_sim::{Host, System};

use crate::lock;

type Pool = Arc<Mutex<Vec<Host>>>;

pub(super) struct HostThreads {
    system: System,
    /// One for each declared thread that is not waiting.
    pool: Pool,
    /// Present if no number was declared. It never waits, so no deadlock is ever reported.
    undeclared: Option<Host>,
}

impl HostThreads {
    pub(super) fn new(system: &System, declared: Option<usize>) -> HostThreads {
        HostThreads {
            system: system.clone(),
            pool: Arc::new(Mutex::new((0..declared.unwrap_or(0)).map(|_| system.host()).collect())),
            undeclared: declared.is_none().then(|| system.host()),
        }
    }

    pub(super) fn are_counted(&self) -> bool {
        self.undeclared.is_none()
    }

    /// Represents the calling thread: as one of the declared threads, or as an extra one if all are in use.
    pub(super) fn for_caller(&self) -> HostThread {
        match lock(&self.pool).pop() {
            Some(host) => HostThread { host: Some(host), pool: Some(self.pool.clone()) },
            None => self.extra(),
        }
    }

    /// Represents a thread that this crate spawns. It can unblock others, in a callback or by ending its run.
    pub(super) fn extra(&self) -> HostThread {
        HostThread { host: Some(self.system.host()), pool: None }
    }
}

/// One host thread. While it is neither waiting nor running an SPE, there is no deadlock.
pub(super) struct HostThread {
    host: Option<Host>,
    /// Where `host` returns when this is dropped.
    pool: Option<Pool>,
}

impl HostThread {
    pub(super) fn host(&mut self) -> &mut Host {
        self.host.as_mut().expect("only dropping takes it")
    }
}

impl Drop for HostThread {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            lock(pool).extend(self.host.take());
        }
    }
}
