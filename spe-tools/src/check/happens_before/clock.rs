//! Vector clocks, and the times at which a command is known to be over.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use portable_atomic::AtomicU64;

/// An SPE's place in every [`Clock`]. A new SPE takes over the slot of one that was dropped, and goes on from
/// its time, so clocks are only as long as the number of SPEs that exist at once.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Slot(pub(super) usize);

/// One component of a [`Clock`].
#[derive(Clone, Copy)]
pub(super) struct Component(usize);

pub(super) const HOST: Component = Component(0);

impl Slot {
    /// The time up to which the commands that the SPE waited for are over.
    pub(super) fn awaited(self) -> Component {
        Component(1 + 2 * self.0)
    }

    /// The time up to which the commands that it fenced are over. Only a put carries this, since a fence does
    /// not hold back a write to a mailbox channel.
    pub(super) fn fenced(self) -> Component {
        Component(2 + 2 * self.0)
    }
}

/// The latest time of the host, and of each SPE, that happens before some point.
#[derive(Clone, Default)]
pub(super) struct Clock(Vec<u64>);

impl Clock {
    pub(super) fn get(&self, Component(index): Component) -> u64 {
        if index < self.0.len() { self.0[index] } else { 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn advance(&mut self, Component(index): Component, time: u64) {
        if index >= self.0.len() {
            self.0.resize(index + 1, 0);
        }
        self.0[index] = self.0[index].max(time);
    }

    pub(super) fn join(&mut self, other: &Clock) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        for (own, &time) in self.0.iter_mut().zip(&other.0) {
            *own = time.max(*own);
        }
    }

    /// Joins what seeing the data of a put proves.
    pub(super) fn join_put(&mut self, put: &Times) {
        if let Some(acquired) = put.acquired.get() {
            self.join(acquired);
        }
        self.advance(put.slot.awaited(), put.issued_at);
        self.advance(put.slot.fenced(), put.issued_at);
    }

    /// Whether [`Self::join_put`] would add nothing.
    pub(super) fn has_seen(&self, put: &Times) -> bool {
        self.get(put.slot.fenced()) >= put.issued_at
    }

    /// Whether the command is over by this point.
    pub(super) fn follows(&self, command: &Times) -> bool {
        command.awaited_at.load(Relaxed) <= self.get(command.slot.awaited())
            || command.fenced_at.load(Relaxed) <= self.get(command.slot.fenced())
    }
}

const NEVER: u64 = u64::MAX;

/// The times, on its own SPE, of one command's life. Only that SPE's thread sets them.
pub(in crate::check) struct Times {
    pub(super) slot: Slot,
    pub(super) issued_at: u64,
    /// When the program learnt that it was over.
    awaited_at: AtomicU64,
    /// When the program first issued a put whose arrival proves it to be over.
    fenced_at: AtomicU64,
    /// For a put, the clock of its SPE when it was issued.
    pub(super) acquired: OnceLock<Arc<Clock>>,
}

impl Times {
    pub(super) fn new(slot: Slot, issued_at: u64) -> Times {
        Times {
            slot,
            issued_at,
            awaited_at: NEVER.into(),
            fenced_at: NEVER.into(),
            acquired: OnceLock::new(),
        }
    }

    pub(super) fn note_awaited(&self, time: u64) {
        self.awaited_at.store(time.min(self.awaited_at.load(Relaxed)), Relaxed);
    }

    pub(super) fn note_fenced(&self, time: u64) {
        self.fenced_at.store(time.min(self.fenced_at.load(Relaxed)), Relaxed);
    }
}
