//! Counts the SPEs that pinned contexts hold. Once they hold all, Linux would keep any other run waiting for ever.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::backend::Settings;
use crate::{Error, Result, lock};

/// The SPEs of one machine.
pub(crate) struct SpePool {
    pub(crate) count: usize,
    pinned: Mutex<usize>,
}

impl SpePool {
    pub(crate) fn new(count: usize) -> Arc<SpePool> {
        Arc::new(SpePool { count, pinned: Mutex::new(0) })
    }
}

/// One context's need of an SPE. A pinned context holds its SPE from its first run until this is dropped.
pub(crate) struct SpeClaim {
    pool: Arc<SpePool>,
    is_pinned: bool,
    holds_spe: AtomicBool,
}

impl SpeClaim {
    pub(crate) fn new(pool: &Arc<SpePool>, settings: &Settings<'_>) -> SpeClaim {
        SpeClaim { pool: pool.clone(), is_pinned: settings.pinned, holds_spe: false.into() }
    }

    /// Fails if a run of the context, whose number is `id`, would never be given an SPE.
    pub(crate) fn begin_run(&self, id: u32) -> Result<()> {
        let mut pinned = lock(&self.pool.pinned);
        if self.holds_spe.load(Ordering::Relaxed) {
            return Ok(());
        } else if *pinned == self.pool.count {
            return Err(Error::Invalid(format!(
                "SPE {id} would never run, since pinned contexts hold all {pinned} of the machine's SPEs\n  \
                 note: a pinned context keeps its SPE from its first run until it and its peers are dropped\n  \
                 help: drop one of them first, or leave out `pinned`, so that the contexts take turns"
            )));
        }
        *pinned += usize::from(self.is_pinned);
        self.holds_spe.store(self.is_pinned, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for SpeClaim {
    fn drop(&mut self) {
        *lock(&self.pool.pinned) -= usize::from(*self.holds_spe.get_mut());
    }
}
