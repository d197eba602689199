//! Finds races between the transfers of different SPEs, and between transfers and the host, by tracking what
//! happens before what.
//!
//! Each SPE has a logical time, and a vector [`Clock`] of the others' times that it has *acquired*: by
//! receiving a message, or by reading a flag. A command happens before an access if its SPE knew it to be over
//! at a time that the accessor has acquired. So a race is found whichever side really came first.
//!
//! `spe` is the side of one SPE, and the `host` modules that of a host which reports what it does. `history`
//! holds the accesses that new ones are compared with.

mod clock;
mod history;
mod host;
mod host_accesses;
mod host_mail;
mod spe;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use portable_atomic::AtomicU64;

pub(super) use self::clock::Times;
use self::clock::{Clock, HOST, Slot};
use self::history::History;
pub use self::host::HostMonitor;
use self::host::{Host, HostLink};
pub(super) use self::host_accesses::HostRace;
pub use self::host_accesses::{HostAccess, HostOperation};
pub use self::host_mail::Outbox;
pub(super) use self::spe::{Conflict, GetPurpose, Timeline};
use super::slices::Slices;
use super::spans::Span;
use super::transfer::Origin;
use crate::lock;

/// How much the checker can tell of what the host does.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum HostKind {
    /// Nothing, as with a C program. Whatever may come from it acquires every SPE's present time. That can hide
    /// a race, but never reports a false one.
    #[default]
    Opaque,
    /// It starts all SPEs together, and passes nothing from one to another.
    Passive,
    /// It reports its messages and accesses through a [`HostMonitor`].
    Monitored,
}

/// The part of an SPE's state that needs no lock.
#[derive(Default)]
struct Progress {
    /// It advances whenever the SPE issues a command, or learns that one is over.
    time: AtomicU64,
    has_host_races: AtomicBool,
}

#[derive(Default)]
struct SpeState {
    /// `None` once the SPE has been dropped, until another takes its slot.
    id: Option<u32>,
    progress: Arc<Progress>,
    /// Shared with the puts issued since it last changed.
    acquired: Arc<Clock>,
    /// For the inbound mailbox and the two signals: what their writers knew, and the last word that an SPE
    /// wrote if it is unread.
    registers: [(Clock, Option<u32>); 3],
    is_shared_with_host: bool,
    is_written_by_spes: bool,
    /// Its latest commands, with the local store that each uses, if the host is monitored.
    recent: VecDeque<(Span, Arc<Origin>)>,
    host: HostLink,
}

impl SpeState {
    fn time(&self) -> u64 {
        self.progress.time.load(Ordering::Acquire)
    }

    fn clock_mut(&mut self) -> &mut Clock {
        Arc::make_mut(&mut self.acquired)
    }

    /// What a message that it sent now, other than by DMA, would carry.
    fn present(&self, slot: Slot) -> Clock {
        let mut clock = Clock::clone(&self.acquired);
        clock.advance(slot.awaited(), self.time());
        clock
    }
}

#[derive(Default)]
struct State {
    host_kind: HostKind,
    host: Host,
    /// By slot.
    spes: Vec<SpeState>,
    history: History,
    /// What had happened when the history last grew too large, and was cleared.
    forgotten: Clock,
    slices: Slices,
}

impl State {
    fn slot_of(&self, id: u32) -> Option<Slot> {
        self.spes.iter().position(|spe| spe.id == Some(id)).map(Slot)
    }

    /// The present time of the host, and of every SPE but `except`.
    fn everything(&mut self, except: Option<Slot>) -> Clock {
        let mut clock = Clock::default();
        clock.advance(HOST, self.host.publish_time());
        for (index, spe) in self.spes.iter().enumerate().filter(|&(index, _)| Some(Slot(index)) != except) {
            clock.advance(Slot(index).fenced(), spe.time());
            clock.advance(Slot(index).awaited(), spe.time());
        }
        clock
    }

    fn acquire(&mut self, slot: Slot, clock: &Clock) {
        self.spes[slot.0].clock_mut().join(clock);
    }

    fn acquire_all(&mut self, slot: Slot) {
        let everything = self.everything(Some(slot));
        self.acquire(slot, &everything);
    }
}

/// What the checkers of one system share.
#[derive(Default)]
pub(crate) struct HappensBefore {
    /// Nothing needs recording until there is a second SPE or a monitored host.
    is_recording: AtomicBool,
    /// The runs that a monitored host has started, and has not seen end.
    unseen_runs: AtomicUsize,
    state: Mutex<State>,
}

impl HappensBefore {
    /// Assumes that the host starts all SPEs together, and passes nothing from one to another.
    pub(crate) fn assume_passive_host(&self) {
        lock(&self.state).host_kind = HostKind::Passive;
    }

    /// Records that the host has a pointer to this SPE's local store.
    pub(crate) fn share_with_host(&self, id: u32) {
        let mut state = lock(&self.state);
        if let Some(slot) = state.slot_of(id) {
            state.spes[slot.0].is_shared_with_host = true;
        }
    }
}
