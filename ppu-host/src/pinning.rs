//! Counts the SPEs that pinned contexts hold. Once they hold all, Linux would keep any other run waiting for ever.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::backend::Settings;
use crate::{Error, Result, lock};

/// The SPEs of one machine.
pub(crate) struct SpePool {
    pub(crate) count: usize,
    demand: Mutex<Demand>,
}

#[derive(Default)]
struct Demand {
    /// The pinned contexts that hold an SPE.
    pinned: usize,
    /// The other contexts that are in a run.
    time_sliced: usize,
}

impl SpePool {
    pub(crate) fn new(count: usize) -> Arc<SpePool> {
        Arc::new(SpePool { count, demand: Mutex::default() })
    }
}

/// One context's need of an SPE. A pinned context has it from its first run until this is dropped, and any other
/// during each run.
pub(crate) struct SpeClaim {
    pool: Arc<SpePool>,
    is_pinned: bool,
    /// Whether the pool's demand includes it.
    is_counted: AtomicBool,
}

impl SpeClaim {
    pub(crate) fn new(pool: &Arc<SpePool>, settings: &Settings<'_>) -> SpeClaim {
        SpeClaim { pool: pool.clone(), is_pinned: settings.pinned, is_counted: false.into() }
    }

    /// Fails if a run of the context, whose number is `id`, would never be given an SPE, or would take the last one
    /// from the runs that share it.
    pub(crate) fn begin_run(&self, id: u32) -> Result<()> {
        let (mut demand, count) = (lock(&self.pool.demand), self.pool.count);
        if self.is_counted.load(Ordering::Relaxed) {
            return Ok(());
        } else if demand.pinned == count {
            return Err(Error::Invalid(format!(
                "SPE {id} would never run, since pinned contexts hold all {count} of the machine's SPEs\n  \
                 note: a pinned context keeps its SPE from its first run until it and its peers are dropped\n  \
                 help: drop one of them first, or leave out `pinned`, so that the contexts take turns"
            )));
        } else if self.is_pinned && demand.pinned + 1 == count && demand.time_sliced != 0 {
            return Err(Error::Invalid(format!(
                "SPE {id} would pin the last of the machine's {count} SPEs, and a run that is under way would \
                 never go on\n  \
                 help: wait for the contexts that are not pinned to stop, or leave out `pinned`"
            )));
        }
        *self.share_of(&mut demand) += 1;
        self.is_counted.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Must come before the host can learn that the run has ended.
    pub(crate) fn end_run(&self) {
        if !self.is_pinned {
            self.release();
        }
    }

    fn release(&self) {
        let mut demand = lock(&self.pool.demand);
        if self.is_counted.swap(false, Ordering::Relaxed) {
            *self.share_of(&mut demand) -= 1;
        }
    }

    fn share_of<'a>(&self, demand: &'a mut Demand) -> &'a mut usize {
        if self.is_pinned { &mut demand.pinned } else { &mut demand.time_sliced }
    }
}

impl Drop for SpeClaim {
    fn drop(&mut self) {
        self.release();
    }
}
