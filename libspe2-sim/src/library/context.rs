//! SPE contexts: their state, creation and destruction.

use std::sync::{Arc, Mutex};

use libspe2_sys::{
    SPE_AFFINITY_MEMORY, SPE_CFG_SIGNOTIFY1_OR, SPE_CFG_SIGNOTIFY2_OR, SPE_EVENTS_ENABLE, SPE_ISOLATE,
    SPE_ISOLATE_EMULATE, SPE_NOSCHED,
};
use rustix::io::Errno;
use spe_sim::{Signal, SignalMode, SpeHandle};

use super::Library;
use super::gang::{Affinity, Gang};
use super::poll_flags::PollFlags;
use super::stop_info::StopQueue;
use crate::Result;
use crate::event_count::EventCount;
use crate::host::Libc;
use crate::kernel::{self, FaultDelivery, Scheduling, Settings, Wakeups};

/// Notified whenever an event of any context may have become pending.
pub(super) static EVENTS_CHANGED: EventCount = EventCount::new();

pub(super) struct Context {
    pub(super) flags: u32,
    /// The kernel's part. `handle` and `wakeups` are those of it.
    pub(super) core: Arc<kernel::Context>,
    pub(super) handle: SpeHandle,
    pub(super) wakeups: &'static Wakeups,
    /// The entry point of the program that was loaded last.
    pub(super) entry: Mutex<u32>,
    pub(super) gang: Option<Arc<Gang>>,
    pub(super) poll_flags: Arc<PollFlags>,
    pub(super) stops: Mutex<StopQueue>,
    /// The program's `data` for each of the four events.
    pub(super) event_data: Mutex<[[u8; 8]; 4]>,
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
        let has_events = flags & SPE_EVENTS_ENABLE != 0;
        let settings = Settings {
            fault_delivery: if has_events { FaultDelivery::Event } else { FaultDelivery::Signal },
            scheduling: if flags & SPE_NOSCHED == 0 { Scheduling::Concurrent } else { Scheduling::Pinned },
        };
        let poll_flags = Arc::new(PollFlags::default());
        let listener_flags = poll_flags.clone();
        let listener = move |spe: &SpeHandle| {
            listener_flags.update(self.process, spe);
            if has_events {
                EVENTS_CHANGED.notify_all();
            }
        };
        let core = self.kernel.create_context(settings, || libc.provide_local_store(), listener)?;
        let handle = core.handle.clone();
        if let Some(gang) = &gang {
            let neighbor = neighbor.as_ref().map(|context| (context.handle.id(), context.gang.as_deref()));
            let affinity = Affinity { near_memory: flags & SPE_AFFINITY_MEMORY != 0, neighbor };
            gang.add(handle.id(), affinity, self.kernel.spes)?;
        }
        for (flag, signal) in [(SPE_CFG_SIGNOTIFY1_OR, Signal::One), (SPE_CFG_SIGNOTIFY2_OR, Signal::Two)] {
            if flags & flag != 0 {
                handle.set_signal_mode(signal, SignalMode::Or);
            }
        }
        let context = Context {
            flags,
            wakeups: core.wakeups,
            core,
            handle,
            entry: Mutex::default(),
            gang,
            poll_flags: poll_flags.clone(),
            stops: Mutex::default(),
            event_data: Mutex::default(),
        };
        self.map_problem_state(&context)?;
        self.contexts
            .insert(libc, Arc::new(context))
            .inspect(|&address| poll_flags.attach(self.process, address))
    }

    /// As on Linux, a run that is under way continues, and keeps the SPE alive until it ends.
    pub(super) fn destroy_context(&self, libc: Libc<'_>, address: u64) -> Result<u64> {
        self.contexts.get(address)?.poll_flags.detach(self.process);
        let context = self.contexts.remove(libc, address)?;
        if let Some(gang) = &context.gang {
            gang.remove(context.handle.id());
        }
        context.wakeups.notify_all();
        Ok(0)
    }
}
