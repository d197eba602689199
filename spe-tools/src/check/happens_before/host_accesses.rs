//! Finds races between the transfers and a monitored host's accesses to main storage and local store.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::State;
use super::clock::{Clock, HOST, Slot};
use super::history::{PAGE_SIZE, Transfer};
use super::host::{HostLink, HostMonitor};
use super::spe::GetPurpose;
use crate::check::spans::{Span, common, overlap};
use crate::check::transfer::Origin;
use crate::lock;

/// The largest access that may be to flags: a line for each of the 16 SPEs of a blade.
const MAX_FLAGS_SIZE: usize = 2048;
/// The largest write that is taken to set one flag, even while a get of it is known to be under way.
const MAX_FLAG_SIZE: usize = 16;
/// The most that is kept for each SPE of: bulk accesses to its local store, and the races that it has yet to report.
const MAX_LOCAL_ACCESSES: usize = 8;
const MAX_RACES: usize = 64;

/// What the host does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum HostOperation {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

/// One access of the host, without its address.
#[derive(Clone, Copy)]
pub struct HostAccess {
    /// What it does.
    pub operation: HostOperation,
    /// Its size in bytes.
    pub size: usize,
    /// The line of the host program that makes it.
    pub caller: &'static Location<'static>,
}

impl HostAccess {
    #[inline(always)]
    pub(in crate::check) fn writes(&self) -> bool {
        matches!(self.operation, HostOperation::Write | HostOperation::AtomicWrite)
    }

    fn is_atomic(&self) -> bool {
        matches!(self.operation, HostOperation::AtomicRead | HostOperation::AtomicWrite)
    }

    #[inline(always)]
    fn is_bulk(&self) -> bool {
        self.size > MAX_FLAGS_SIZE
    }

    #[inline(always)]
    pub(super) fn is_like(&self, other: &HostAccess) -> bool {
        std::ptr::eq(self.caller, other.caller)
            && self.operation as u8 == other.operation as u8
            && self.is_bulk() == other.is_bulk()
    }

    pub(super) fn may_set_flag_for(&self, purpose: GetPurpose) -> bool {
        self.writes() && (purpose == GetPurpose::Poll || self.is_atomic())
    }

    /// Whether it must be ordered with a command on the same bytes of main storage. One side may poll a flag
    /// that the other sets.
    pub(super) fn races_with(&self, command: &Origin) -> bool {
        match (self.writes(), command.is_get()) {
            _ if self.is_atomic() || command.is_atomic() => false,
            (false, true) => false,
            (true, false) => true,
            _ => self.is_bulk() || !command.is_flag(),
        }
    }

    /// Whether it is a race even though it could be a poll, because the host has had a mailbox word that the SPE
    /// wrote while the command was unfinished. `told_at` is the SPE's time at that word.
    fn trusts_early_word(&self, command: &Origin, told_at: u64) -> bool {
        let may_be_flag = match command.is_get() {
            true => self.writes() && self.size <= MAX_FLAG_SIZE,
            false => command.is_fenced(),
        };
        command.times.issued_at <= told_at
            && !(self.is_atomic() || command.is_atomic() || (command.is_flag() && may_be_flag))
    }
}

/// An access of the host and a command that nothing orders.
pub(in crate::check) struct HostRace {
    pub(in crate::check) access: HostAccess,
    pub(in crate::check) command: Arc<Origin>,
    /// The bytes in common.
    pub(in crate::check) span: Span,
    pub(in crate::check) is_in_local_store: bool,
    /// Whether the host had received a mailbox word that was written while the command was unfinished.
    pub(in crate::check) was_told_early: bool,
}

impl HostRace {
    pub(super) fn in_main_storage(access: HostAccess, command: &Arc<Origin>, span: Span) -> HostRace {
        HostRace { access, command: command.clone(), span, is_in_local_store: false, was_told_early: false }
    }
}

impl HostLink {
    /// An earlier access of the host that races with `new`, which uses `local`. The SPE has acquired `known`.
    pub(super) fn race_in_local_store(
        &self,
        new: &Arc<Origin>,
        local: &Span,
        known: &Clock,
    ) -> Option<HostRace> {
        self.local_accesses.iter().find_map(|&(access, ref span, time)| {
            let both = common(span, local)
                .filter(|_| time > known.get(HOST) && (access.writes() || new.is_get()))?;
            Some(HostRace { is_in_local_store: true, ..HostRace::in_main_storage(access, new, both) })
        })
    }
}

impl State {
    fn add_race(&mut self, race: HostRace) {
        let spe = &mut self.spes[race.command.times.slot.0];
        let is_same = |known: &HostRace| {
            known.access.is_like(&race.access) && known.command.command.pc == race.command.command.pc
        };
        if spe.host.races.len() < MAX_RACES && !spe.host.races.iter().any(is_same) {
            spe.host.races.push(race);
            spe.progress.has_host_races.store(true, Ordering::Release);
        }
    }

    #[inline(always)]
    fn access_main_storage(&mut self, ea: u64, access: &HostAccess) {
        let (mut start, end) = (ea, ea + access.size as u64);
        while start < end {
            let (number, offset) = (start / PAGE_SIZE, start % PAGE_SIZE);
            let size = if end - start < PAGE_SIZE - offset { end - start } else { PAGE_SIZE - offset };
            let page = self.history.page(number);
            if !matches!(access.operation, HostOperation::AtomicRead) {
                let bytes = (offset as usize, (offset + size) as usize);
                page.add_host_access(access, bytes, &mut self.host.time, self.host.published);
            }
            if !(if access.writes() { page.host_follows_all } else { page.host_follows_puts }) {
                self.compare_with_transfers(number, &(ea..end), access);
            }
            start += size;
        }
    }

    /// Finds the races of an access with the transfers on one page. A read then acquires any flag that it covers.
    fn compare_with_transfers(&mut self, number: u64, span: &Span, access: &HostAccess) {
        let page = self.history.page(number);
        let (mut races, mut flags) = (Vec::new(), Vec::new());
        (page.host_follows_puts, page.host_follows_all) = (true, true);
        for Transfer { span: theirs, origin } in &page.transfers {
            if self.host.clock.follows(&origin.times) {
                continue;
            }
            page.host_follows_all = false;
            page.host_follows_puts &= origin.is_get();
            if !overlap(theirs, span) || (origin.is_get() && !access.writes()) {
                continue;
            }
            let both = theirs.start.max(span.start)..theirs.end.min(span.end);
            let was_told_early =
                access.trusts_early_word(origin, self.spes[origin.times.slot.0].host.told_at);
            if (was_told_early || access.races_with(origin)) && !self.slices.is_overfetch(origin, &both) {
                races.push(HostRace { was_told_early, ..HostRace::in_main_storage(*access, origin, both) });
            }
            if !access.writes() && (origin.is_flag() || access.is_atomic()) {
                flags.push(origin);
            }
        }
        if access.writes() {
            // Only a read acquires what was evicted, so the next one must not be skipped.
            page.host_follows_puts = false;
        } else {
            flags.iter().for_each(|put| self.host.clock.join_put(&put.times));
            self.host.clock.join(&page.evicted);
        }
        races.into_iter().for_each(|race| self.add_race(race));
    }

    fn access_local_store(&mut self, slot: Slot, span: Span, access: &HostAccess) {
        let spe = &mut self.spes[slot.0];
        let mut races = Vec::new();
        for (local, command) in &spe.recent {
            if overlap(local, &span)
                && (access.writes() || command.is_get())
                && !self.host.clock.follows(&command.times)
            {
                // The SPU's own stores may have made a flag of any part of local store.
                let was_told_early = command.times.issued_at <= spe.host.told_at
                    && (command.is_get() || !command.is_flag() || !command.is_fenced());
                if was_told_early || access.is_bulk() {
                    let race =
                        HostRace::in_main_storage(*access, command, common(local, &span).unwrap_or(0..0));
                    races.push(HostRace { is_in_local_store: true, was_told_early, ..race });
                }
            }
        }
        if access.is_bulk() {
            if spe.host.local_accesses.len() == MAX_LOCAL_ACCESSES {
                spe.host.local_accesses.pop_front();
            }
            self.host.time += 1;
            spe.host.local_accesses.push_back((*access, span, self.host.time));
        }
        races.into_iter().for_each(|race| self.add_race(race));
        // Either side may be polling a flag there, and the SPU's loads and stores cause no event.
        if !access.writes() {
            self.acquire_from_spe(slot);
        } else if !access.is_bulk() {
            self.acquire_from_host(slot);
        }
    }
}

impl HostMonitor {
    /// Whether the host has seen every run end. Its accesses then follow all transfers, and precede any more.
    #[inline(always)]
    fn is_alone(&self) -> bool {
        self.0.unseen_runs.load(Ordering::Acquire) == 0
    }

    /// The host accesses main storage from `ea` onward.
    #[inline(always)]
    pub fn access(&self, ea: u64, access: &HostAccess) {
        if !self.is_alone() {
            lock(&self.0.state).access_main_storage(ea, access);
        }
    }

    /// The host accesses an SPE's local store from `address` onward. `ls_ea` is where other SPEs reach that store.
    pub fn access_local_store(&self, id: u32, ls_ea: u64, address: u32, access: &HostAccess) {
        if !self.is_alone() {
            self.with_spe(id, |state, slot| {
                state.access_main_storage(ls_ea + u64::from(address), access);
                state.access_local_store(
                    slot,
                    address.into()..u64::from(address) + access.size as u64,
                    access,
                );
            });
        }
    }
}
