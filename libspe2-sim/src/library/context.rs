//! SPE contexts: their creation, and the parts of them that a program maps.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use libspe2_sys::*;
use rustix::io::Errno;
use spe_isa::LS_SIZE;
use spe_sim::internal::{Area, Change};
use spe_sim::{Ea, Signal, SignalMode, Spe, SpeHandle};
use spe_tools::Session;

use super::events::{self, Stops};
use super::gang::Gang;
use super::mailbox::Notice;
use super::{Library, mailbox};
use crate::futex::Bell;
use crate::host::Libc;
use crate::host::memory::WINDOW;
use crate::{Result, lock};

/// The offsets of the values of `enum ps_area`.
const AREAS: [u64; 5] = [0, 0x3000, 0x4000, 0x14000, 0x1C000];

/// What threads wait for. A local store keeps its bells for good, so that a sleeper holds nothing of a context.
pub(super) struct Bells {
    pub(super) inbound_room: Bell,
    pub(super) interrupt_word: Bell,
    /// For a start through the run-control register, and for room for a stop record.
    pub(super) run: Bell,
}

pub(super) struct Context {
    pub(super) flags: u32,
    pub(super) handle: SpeHandle,
    /// Locked while it runs.
    pub(super) spe: Mutex<Spe>,
    /// The entry point of the program that was loaded last.
    pub(super) entry: Mutex<u32>,
    pub(super) gang: Option<Arc<Gang>>,
    pub(super) bells: &'static Bells,
    pub(super) notice: Arc<Notice>,
    pub(super) stops: Mutex<Stops>,
    /// The program's `data` for each of the four events.
    pub(super) event_data: Mutex<[[u8; 8]; 4]>,
    /// Set by a write of 1 to the run-control register.
    pub(super) start_requested: Arc<AtomicBool>,
    session: Session,
    stats_printed: AtomicBool,
    /// The process that prints its totals. A child of `fork` has only a copy.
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

    /// The address of local store, for a program that may write there at any time from now on.
    pub(super) fn share_local_store(&self) -> u64 {
        self.handle.ls_ptr();
        self.session.note_shared_local_store(self.handle.id());
        self.handle.ls_ea().0
    }

    fn window(&self) -> Option<Ea> {
        (self.flags & SPE_MAP_PS != 0).then(|| self.handle.ls_ea().offset(LS_SIZE.into()))
    }

    pub(super) fn problem_state_area(&self, area: u32) -> Result<u64> {
        let offset = AREAS.get(area as usize).ok_or(Errno::INVAL)?;
        Ok(self.window().ok_or(Errno::ACCESS)?.0 + offset)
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
            self.process.memory.provide_local_store(libc)?;
            self.system.create_spe().map_err(|_| Errno::NOMEM)?
        };
        let handle = spe.handle();
        if let Some(gang) = &gang {
            gang.admit(handle.id(), flags & SPE_AFFINITY_MEMORY != 0, neighbor.as_deref(), self.spes)?;
        }
        self.session.attach(&mut spe);
        for (flag, signal) in [(SPE_CFG_SIGNOTIFY1_OR, Signal::One), (SPE_CFG_SIGNOTIFY2_OR, Signal::Two)] {
            if flags & flag != 0 {
                handle.set_signal_mode(signal, SignalMode::Or);
            }
        }
        let start_requested = Arc::new(AtomicBool::new(false));
        let started = start_requested.clone();
        let bells = *lock(&self.bells).entry(handle.ls_ea()).or_insert_with(|| {
            Box::leak(Box::new(Bells {
                inbound_room: Bell::new(),
                interrupt_word: Bell::new(),
                run: Bell::new(),
            }))
        });
        let notice = Arc::new(Notice::default());
        let shown = notice.clone();
        handle.listen(move |spe, change| {
            shown.update(&self.process, spe);
            match change {
                Change::InboundRead => bells.inbound_room.ring_for(1),
                Change::InterruptWritten => bells.interrupt_word.ring_for(1),
                Change::StartRequested => {
                    started.store(true, SeqCst);
                    bells.run.ring();
                }
                _ => {}
            }
            if flags & SPE_EVENTS_ENABLE != 0 {
                events::BELL.ring();
            }
        });
        let context = Context {
            flags,
            handle,
            spe: Mutex::new(spe),
            entry: Mutex::default(),
            gang,
            bells,
            notice: notice.clone(),
            stops: Mutex::default(),
            event_data: Mutex::default(),
            start_requested,
            session: self.session.clone(),
            stats_printed: false.into(),
            creator: std::process::id(),
        };
        if let Some(window) = context.window() {
            context.handle.map(Area::ProblemState, window);
            let place = window.0 / u64::from(LS_SIZE);
            self.windows.get(place as usize / 64).ok_or(Errno::NOMEM)?.fetch_or(1 << (place % 64), SeqCst);
        }
        self.contexts
            .insert(libc, Arc::new(context))
            .inspect(|&address| notice.put_up(&self.process, address))
    }

    /// As on Linux, a run that is under way goes on; it keeps the SPE until it ends.
    pub(super) fn destroy_context(&self, libc: Libc<'_>, address: u64) -> Result<u64> {
        self.contexts.get(address)?.notice.take_down(&self.process);
        let context = self.contexts.remove(libc, address)?;
        if let Some(gang) = &context.gang {
            gang.dismiss(context.handle.id());
        }
        let Bells { inbound_room, interrupt_word, run } = context.bells;
        [inbound_room, interrupt_word, run].into_iter().for_each(Bell::ring);
        Ok(0)
    }

    /// Whether `address` may be a mapped register's. It takes no lock, so any signal handler can ask.
    pub(crate) fn is_register(&self, address: u64) -> bool {
        let (place, offset) = (address / u64::from(LS_SIZE), address % u64::from(LS_SIZE));
        let places = self.windows.get(place as usize / 64).map_or(0, |places| places.load(SeqCst));
        offset < WINDOW && places >> (place % 64) & 1 != 0
    }

    /// Runs `access` on the SPE whose mapped registers hold `address`, with the offset there.
    fn at_register<T>(
        &self,
        address: u64,
        size: usize,
        access: impl FnOnce(&SpeHandle, u32) -> T,
    ) -> Result<T> {
        let found = self.contexts.all().into_iter().find_map(|context| {
            let offset = address.checked_sub(context.window()?.0).filter(|&offset| offset < WINDOW)?;
            Some((context, offset as u32))
        });
        let (context, offset) = found.filter(|_| address.is_multiple_of(size as u64)).ok_or(Errno::FAULT)?;
        context.handle.await_reaction();
        let result = access(&context.handle, offset);
        context.notice.update(&self.process, &context.handle);
        Ok(result)
    }

    /// A load of 1, 2, 4 or 8 bytes. Of two registers, the first gives the upper half.
    pub(super) fn load_register(&self, address: u64, size: usize) -> Result<u64> {
        self.at_register(address, size, |spe, offset| {
            let word = spe.read_register(offset & !3);
            if size == 8 {
                return u64::from(word) << 32 | u64::from(spe.read_register(offset + 4));
            }
            let mut bytes = [0; 4];
            self.process.abi.encode(word.into(), &mut bytes);
            mailbox::give_way();
            self.process.abi.decode(&bytes[offset as usize % 4..][..size])
        })
    }

    pub(super) fn store_register(&self, address: u64, size: usize, value: u64) -> Result<u64> {
        self.at_register(address, size, |spe, offset| {
            match size {
                4 => spe.write_register(offset, value as u32),
                8 => {
                    spe.write_register(offset, (value >> 32) as u32);
                    spe.write_register(offset + 4, value as u32);
                }
                _ => return Err(Errno::FAULT),
            }
            Ok(0)
        })?
    }
}
