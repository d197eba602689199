//! Limits how many commands of a queue are unfinished.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::{Machine, Result};

/// A counting semaphore, whose wait the simulator can see.
pub(super) struct Capacity {
    machine: Machine,
    free: AtomicUsize,
    waiters: AtomicUsize,
}

/// One command's share of its queue's capacity.
pub(crate) struct Permit(Arc<Capacity>);

impl Capacity {
    pub(super) fn new(machine: &Machine, commands: usize) -> Arc<Capacity> {
        Arc::new(Capacity { machine: machine.clone(), free: commands.into(), waiters: 0.into() })
    }

    pub(super) fn free(&self) -> usize {
        self.free.load(SeqCst)
    }

    /// Waits for room, and calls `flush` whenever it finds none. It fails only on a deadlock.
    pub(super) fn acquire(self: &Arc<Self>, flush: impl Fn()) -> Result<Permit> {
        let take = || {
            let taken = self.free.fetch_update(SeqCst, SeqCst, |free| free.checked_sub(1));
            taken.inspect_err(|_| flush()).ok().map(|_| Permit(self.clone()))
        };
        if let Some(permit) = take() {
            return Ok(permit);
        }
        self.waiters.fetch_add(1, SeqCst);
        let permit = self.machine.wait_until(None, || "room in a full queue".into(), take);
        self.waiters.fetch_sub(1, SeqCst);
        Ok(permit?.expect("only a deadline ends a wait with nothing"))
    }

    pub(super) fn wake_waiters(&self) {
        if self.waiters.load(SeqCst) != 0 {
            self.machine.notify();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.free.fetch_add(1, SeqCst);
        self.0.wake_waiters();
    }
}
