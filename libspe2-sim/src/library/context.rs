//! SPE contexts: their state, creation and destruction.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use libspe2_sys::{
    SPE_AFFINITY_MEMORY, SPE_CFG_SIGNOTIFY1_OR, SPE_CFG_SIGNOTIFY2_OR, SPE_EVENTS_ENABLE, SPE_ISOLATE,
    SPE_ISOLATE_EMULATE,
};
use ppu_host::session::Session;
use rustix::io::Errno;
use spe_sim::internal::Change;
use spe_sim::{Signal, SignalMode, Spe, SpeHandle};

use super::Library;
use super::gang::{Affinity, Gang};
use super::poll_flags::PollFlags;
use super::stop_info::StopQueue;
use crate::event_count::EventCount;
use crate::host::Libc;
use crate::{Result, lock};

/// Notified whenever an event of any context may have become pending.
pub(super) static EVENTS_CHANGED: EventCount = EventCount::new();

/// What threads wait on for one context. These are never freed, so a sleeping thread holds no reference to
/// the context and can be cancelled. The next context with the same local store reuses them.
pub(super) struct Wakeups {
    pub(super) inbound_room: EventCount,
    pub(super) interrupt_word: EventCount,
    /// Notified when the run-control register starts the SPU, and when the queue of stop records gains room.
    pub(super) run: EventCount,
}

pub(super) struct Context {
    pub(super) flags: u32,
    pub(super) handle: SpeHandle,
    /// Locked for the whole of a run.
    pub(super) spe: Mutex<Spe>,
    /// The entry point of the program that was loaded last.
    pub(super) entry: Mutex<u32>,
    pub(super) gang: Option<Arc<Gang>>,
    pub(super) wakeups: &'static Wakeups,
    pub(super) poll_flags: Arc<PollFlags>,
    pub(super) stops: Mutex<StopQueue>,
    /// The program's `data` for each of the four events.
    pub(super) event_data: Mutex<[[u8; 8]; 4]>,
    /// Set by a write of 1 to the run-control register.
    pub(super) start_requested: Arc<AtomicBool>,
    session: Session,
    stats_printed: AtomicBool,
    /// The process that created it. Only that one prints its totals, not a child of `fork`.
    creator: u32,
}

impl Context {
    /// The SPE, unless it is running.
    pub(super) fn stopped_spe(&self) -> Option<MutexGuard<'_, Spe>> {
        match self.spe.try_lock() {
            Ok(spe) => Some(spe),
            Err(TryLockError::Poisoned(spe)) => Some(spe.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Returns the address of local store, and tells the JIT and the tools that the program may now write it
    /// at any time.
    pub(super) fn share_local_store(&self) -> u64 {
        self.handle.ls_ptr();
        self.session.note_shared_local_store(self.handle.id());
        self.handle.ls_ea().0
    }

    pub(super) fn print_stats(&self) {
        if let Some(spe) = self.stopped_spe()
            && self.creator == std::process::id()
            && !self.stats_printed.swap(true, SeqCst)
        {
            self.session.print_stats(&spe);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.print_stats();
    }
}

impl Library {
    /// `neighbor` and `gang` may be null.
    pub(super) fn create_context(
        &'static self,
        libc: Libc<'_>,
        flags: u32,
        neighbor: u64,
        gang: u64,
    ) -> Result<u64> {
        if flags & SPE_ISOLATE != 0 {
            return Err(Errno::NODEV);
        }
        if flags & SPE_ISOLATE_EMULATE != 0 || (flags & SPE_AFFINITY_MEMORY != 0 && gang == 0) {
            return Err(Errno::INVAL);
        }
        let gang = (gang != 0).then(|| self.gangs.get(gang)).transpose()?;
        let neighbor = (neighbor != 0).then(|| self.contexts.get(neighbor)).transpose()?;
        let mut spe = {
            let _creating = lock(&self.creating);
            libc.provide_local_store()?;
            self.system.create_spe().map_err(|_| Errno::NOMEM)?
        };
        let handle = spe.handle();
        if let Some(gang) = &gang {
            let neighbor = neighbor.as_ref().map(|context| (context.handle.id(), context.gang.as_deref()));
            let affinity = Affinity { near_memory: flags & SPE_AFFINITY_MEMORY != 0, neighbor };
            gang.add(handle.id(), affinity, self.spes)?;
        }
        self.session.attach(&mut spe);
        for (flag, signal) in [(SPE_CFG_SIGNOTIFY1_OR, Signal::One), (SPE_CFG_SIGNOTIFY2_OR, Signal::Two)] {
            if flags & flag != 0 {
                handle.set_signal_mode(signal, SignalMode::Or);
            }
        }
        let start_requested = Arc::new(AtomicBool::new(false));
        let started = start_requested.clone();
        let wakeups = *lock(&self.wakeups).entry(handle.ls_ea()).or_insert_with(|| {
            Box::leak(Box::new(Wakeups {
                inbound_room: EventCount::new(),
                interrupt_word: EventCount::new(),
                run: EventCount::new(),
            }))
        });
        let poll_flags = Arc::new(PollFlags::default());
        let listener_flags = poll_flags.clone();
        handle.listen(move |spe, change| {
            listener_flags.update(&self.process, spe);
            match change {
                Change::InboundRead => wakeups.inbound_room.notify_one(),
                Change::InterruptWritten => wakeups.interrupt_word.notify_one(),
                Change::StartRequested => {
                    started.store(true, SeqCst);
                    wakeups.run.notify_all();
                }
                _ => {}
            }
            if flags & SPE_EVENTS_ENABLE != 0 {
                EVENTS_CHANGED.notify_all();
            }
        });
        let context = Context {
            flags,
            handle,
            spe: Mutex::new(spe),
            entry: Mutex::default(),
            gang,
            wakeups,
            poll_flags: poll_flags.clone(),
            stops: Mutex::default(),
            event_data: Mutex::default(),
            start_requested,
            session: self.session.clone(),
            stats_printed: false.into(),
            creator: std::process::id(),
        };
        self.map_problem_state(&context)?;
        self.contexts
            .insert(libc, Arc::new(context))
            .inspect(|&address| poll_flags.attach(&self.process, address))
    }

    /// As on Linux, a run that is under way continues, and keeps the SPE alive until it ends.
    pub(super) fn destroy_context(&self, libc: Libc<'_>, address: u64) -> Result<u64> {
        self.contexts.get(address)?.poll_flags.detach(&self.process);
        let context = self.contexts.remove(libc, address)?;
        if let Some(gang) = &context.gang {
            gang.remove(context.handle.id());
        }
        let Wakeups { inbound_room, interrupt_word, run } = context.wakeups;
        [inbound_room, interrupt_word, run].into_iter().for_each(EventCount::notify_all);
        Ok(0)
    }
}
