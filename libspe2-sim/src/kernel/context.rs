//! SPE contexts, as the kernel holds them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use rustix::io::Errno;
use spe_sim::internal::Change;
use spe_sim::{Spe, SpeHandle};

use super::{Kernel, Scheduling};
use crate::event_count::EventCount;
use crate::{Result, lock};

/// What threads wait on for one context.
pub(crate) struct Wakeups {
    pub(crate) inbound_room: EventCount,
    pub(crate) interrupt_word: EventCount,
    pub(crate) proxy_tag: EventCount,
    /// Notified when the run-control register starts the SPU, and when the queue of stop records gains room.
    pub(crate) run: EventCount,
}

impl Wakeups {
    pub(crate) fn notify_all(&self) {
        let Wakeups { inbound_room, interrupt_word, proxy_tag, run } = self;
        [inbound_room, interrupt_word, proxy_tag, run].into_iter().for_each(EventCount::notify_all);
    }
}

/// The [`Wakeups`] of contexts that are gone. They are reused and never freed, so a sleeping thread holds no
/// reference to a context and can be cancelled.
#[derive(Default)]
pub(super) struct WakeupPool(Mutex<Vec<&'static Wakeups>>);

impl WakeupPool {
    fn take(&self) -> &'static Wakeups {
        lock(&self.0).pop().unwrap_or_else(|| {
            let [inbound_room, interrupt_word, proxy_tag, run] = [const { EventCount::new() }; _];
            Box::leak(Box::new(Wakeups { inbound_room, interrupt_word, proxy_tag, run }))
        })
    }
}

/// How the program learns of an SPE's fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FaultDelivery {
    /// The thread that runs it gets a signal.
    Signal,
    /// The run returns an event.
    Event,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) fault_delivery: FaultDelivery,
    pub(crate) scheduling: Scheduling,
}

pub(crate) struct Context {
    pub(crate) handle: SpeHandle,
    /// Locked while the SPU runs.
    pub(crate) spe: Mutex<Spe>,
    pub(crate) settings: Settings,
    pub(crate) wakeups: &'static Wakeups,
    /// Set by a write of 1 to the run-control register.
    pub(super) start_requested: Arc<AtomicBool>,
    /// The number of the SPE whose registers a transfer of this one has failed to reach, and has yet to try again.
    pub(crate) page_fault: Arc<Mutex<Option<u32>>>,
    kernel: &'static Kernel,
    stats_printed: AtomicBool,
    /// The process that created it. Only that one prints its totals, not a child of `fork`.
    creator: u32,
}

impl Kernel {
    /// Creates a context. `provide_local_store` must give the address space a spare local store, and `listener`
    /// is called after each change to the context's mailboxes and queues.
    pub(crate) fn create_context(
        &'static self,
        settings: Settings,
        provide_local_store: impl FnOnce() -> Result<()>,
        listener: impl Fn(&SpeHandle) + Send + Sync + 'static,
    ) -> Result<Arc<Context>> {
        let _creating = lock(&self.creating);
        provide_local_store()?;
        let mut spe = self.system.create_spe().map_err(|_| Errno::NOMEM)?;
        self.session.attach(&mut spe);
        let (handle, wakeups) = (spe.handle(), self.wakeups.take());
        let start_requested = Arc::new(AtomicBool::new(false));
        let started = start_requested.clone();
        handle.listen(move |spe, change| {
            listener(spe);
            match change {
                Change::InboundRead => wakeups.inbound_room.notify_one(),
                Change::InterruptWritten => wakeups.interrupt_word.notify_one(),
                Change::ProxyFinished => wakeups.proxy_tag.notify_all(),
                Change::StartRequested => {
                    started.store(true, SeqCst);
                    wakeups.run.notify_all();
                }
                _ => {}
            }
        });
        let context = Arc::new(Context {
            handle,
            spe: Mutex::new(spe),
            settings,
            wakeups,
            start_requested,
            page_fault: Arc::default(),
            kernel: self,
            stats_printed: false.into(),
            creator: std::process::id(),
        });
        let mut contexts = lock(&self.contexts);
        contexts.retain(|context| context.strong_count() != 0);
        contexts.push(Arc::downgrade(&context));
        Ok(context)
    }
}

impl Context {
    /// The SPE, unless it is running.
    pub(crate) fn stopped_spe(&self) -> Option<MutexGuard<'_, Spe>> {
        match self.spe.try_lock() {
            Ok(spe) => Some(spe),
            Err(TryLockError::Poisoned(spe)) => Some(spe.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Returns the address of local store, and tells the JIT and the tools that the program may now write it
    /// at any time.
    pub(crate) fn share_local_store(&self) -> u64 {
        self.handle.ls_ptr();
        self.kernel.session.note_shared_local_store(self.handle.id());
        self.handle.ls_ea().0
    }

    pub(super) fn print_stats(&self) {
        if let Some(spe) = self.stopped_spe()
            && self.creator == std::process::id()
            && !self.stats_printed.swap(true, SeqCst)
        {
            self.kernel.session.print_stats(&spe);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.print_stats();
        self.kernel.scheduler.remove(self.handle.id());
        lock(&self.kernel.wakeups.0).push(self.wakeups);
    }
}
