//! The side of a host that reports what it does: its messages, and its accesses to memory.
//!
//! Its own locks and joins cannot be seen, so all its threads share one clock.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use spe_sim::Signal;

use super::clock::{Clock, HOST, Slot};
use super::history::{PAGE_SIZE, Transfer};
use super::spe::GetPurpose;
use super::{HappensBefore, HostKind, State};
use crate::check::slices::Share;
use crate::check::spans::{Span, common, overlap};
use crate::check::transfer::Origin;
use crate::lock;

/// The largest access that may be to flags: a line for each of the 16 SPEs of a blade.
const MAX_FLAGS_SIZE: usize = 2048;
/// The largest write that is taken to set one flag, even while a get of it is known to be under way.
const MAX_FLAG_SIZE: usize = 16;
const INBOUND_DEPTH: usize = 4;
/// The most that is kept for each SPE of: bulk accesses to its local store, its unread words, and the races that it
/// has yet to report.
const MAX_LOCAL_ACCESSES: usize = 8;
const MAX_UNREAD: usize = 64;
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

/// Which of an SPE's two outbound mailboxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Outbox {
    Plain,
    Interrupt,
}

#[derive(Default)]
pub(super) struct Host {
    /// What it has acquired from SPEs.
    pub(super) clock: Clock,
    time: u64,
    /// Its time when an SPE last could acquire it.
    published: u64,
}

impl Host {
    pub(super) fn publish_time(&mut self) -> u64 {
        self.published = self.time;
        self.time
    }

    fn publish(&mut self) -> Clock {
        let mut clock = self.clock.clone();
        clock.advance(HOST, self.publish_time());
        clock
    }

    /// Completes `news`, which has the time at which the host set a flag, with what the host has acquired.
    pub(super) fn publish_up_to(&mut self, news: &mut Clock) {
        self.publish_time();
        news.join(&self.clock);
    }
}

struct InboundWord {
    word: u32,
    sent: Clock,
    /// The SPE's clock when it read the word.
    read: Option<Clock>,
}

#[derive(Default)]
struct OutboxState {
    /// The words that the host has not reported reading, with the SPE's clock at each.
    unread: VecDeque<(u32, Clock)>,
    /// The host's clock when it last read one.
    emptied: Clock,
}

/// What has passed between the host and one SPE.
#[derive(Default)]
pub(super) struct HostLink {
    has_unseen_run: bool,
    /// The host's latest words, oldest first.
    inbound: VecDeque<InboundWord>,
    /// The words that have left `inbound` before the SPE reported reading them.
    taken_inbound: usize,
    outboxes: [OutboxState; 2],
    /// The SPE's time at the latest word that the host has read.
    told_at: u64,
    /// The host's latest bulk accesses to its local store, with their times.
    local_accesses: VecDeque<(HostAccess, Span, u64)>,
    pub(super) races: Vec<HostRace>,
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
    pub(super) fn acquire_from_host(&mut self, slot: Slot) {
        let clock = self.host.publish();
        self.acquire(slot, &clock);
    }

    fn acquire_from_spe(&mut self, slot: Slot) {
        let spe = &self.spes[slot.0];
        self.host.clock.join(&spe.acquired);
        self.host.clock.advance(slot.awaited(), spe.time());
    }

    /// Returns whether there was a run whose end the host had not seen.
    pub(super) fn see_stop(&mut self, slot: Slot, shared: &HappensBefore) -> bool {
        self.acquire_from_spe(slot);
        let is_news = std::mem::take(&mut self.spes[slot.0].host.has_unseen_run);
        shared.unseen_runs.fetch_sub(is_news.into(), Ordering::Release);
        is_news
    }

    pub(super) fn read_inbound(&mut self, slot: Slot, word: u32) {
        let spe = &mut self.spes[slot.0];
        if spe.host.taken_inbound != 0 {
            return spe.host.taken_inbound -= 1;
        }
        let oldest = spe.host.inbound.iter().position(|sent| sent.read.is_none());
        if let Some(index) = oldest.filter(|&index| spe.host.inbound[index].word == word) {
            Arc::make_mut(&mut spe.acquired).join(&spe.host.inbound[index].sent);
            spe.host.inbound[index].read = Some(spe.present(slot));
        }
    }

    pub(super) fn count_inbound(&mut self, slot: Slot, count: u32) {
        let spe = &mut self.spes[slot.0];
        for unread in spe.host.inbound.iter().filter(|sent| sent.read.is_none()).take(count as usize) {
            Arc::make_mut(&mut spe.acquired).join(&unread.sent);
        }
    }

    pub(super) fn use_outbox(&mut self, slot: Slot, outbox: Outbox, word: Option<u32>) {
        // A word that still counts as unread has only just been taken.
        if !self.spes[slot.0].host.outboxes[outbox as usize].unread.is_empty() {
            self.acquire_from_host(slot);
        }
        let spe = &mut self.spes[slot.0];
        Arc::make_mut(&mut spe.acquired).join(&spe.host.outboxes[outbox as usize].emptied);
        if let Some(word) = word {
            let (present, unread) = (spe.present(slot), &mut spe.host.outboxes[outbox as usize].unread);
            // Words that another SPE takes are never reported.
            if unread.len() == MAX_UNREAD {
                unread.pop_front();
            }
            unread.push_back((word, present));
        }
    }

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

/// How a host tells the checker what it does. SPEs are named by their numbers.
///
/// A write is reported before it is made and a read afterwards, so that whoever has seen a flag also finds its
/// record.
#[derive(Clone)]
pub struct HostMonitor(Arc<HappensBefore>);

impl HostMonitor {
    /// From now on, only what is reported here orders the host and the SPEs of `shared`.
    pub(crate) fn new(shared: Arc<HappensBefore>) -> HostMonitor {
        lock(&shared.state).host_kind = HostKind::Monitored;
        shared.is_recording.store(true, Ordering::Release);
        HostMonitor(shared)
    }

    fn with_spe(&self, id: u32, action: impl FnOnce(&mut State, Slot)) {
        let mut state = lock(&self.0.state);
        if let Some(slot) = state.slot_of(id) {
            action(&mut state, slot);
        }
    }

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

    /// The memory at these effective addresses is being freed.
    pub fn forget(&self, span: Span) {
        let mut state = lock(&self.0.state);
        state.history.forget(&span);
        state.slices.remove_buffer(span.start);
    }

    /// The host gives part of a buffer to one SPE, or with `None` to any.
    pub fn share(&self, id: Option<u32>, share: &Share) {
        lock(&self.0.state).slices.add(id, share);
    }

    /// The host is about to start or resume a run.
    pub fn start(&self, id: u32) {
        self.with_spe(id, |state, slot| {
            if !std::mem::replace(&mut state.spes[slot.0].host.has_unseen_run, true) {
                self.0.unseen_runs.fetch_add(1, Ordering::Release);
            }
        });
    }

    /// The host learns that a run has ended. Returns whether that is news.
    pub fn see_stop(&self, id: u32) -> bool {
        let mut state = lock(&self.0.state);
        state.slot_of(id).is_some_and(|slot| state.see_stop(slot, &self.0))
    }

    /// The host may have learnt how far an SPE has got, as in a callback.
    pub fn see_progress(&self, id: u32) {
        self.with_spe(id, State::acquire_from_spe);
    }

    /// The host may have learnt how far any SPE has got, as from their output.
    pub fn see_all_progress(&self) {
        let mut state = lock(&self.0.state);
        (0..state.spes.len()).for_each(|slot| state.acquire_from_spe(Slot(slot)));
    }

    /// The host is about to write a signal-notification register.
    pub fn signal(&self, id: u32, signal: Signal) {
        self.with_spe(id, |state, slot| {
            let sent = state.host.publish();
            state.spes[slot.0].registers[if signal == Signal::One { 1 } else { 2 }].0.join(&sent);
        });
    }

    /// Offers `word` to an inbound mailbox through `write`, which says whether there was room. Only one thread at a
    /// time may do so for an SPE.
    pub fn send_word(&self, id: u32, word: u32, write: impl FnOnce() -> bool) -> bool {
        self.with_spe(id, |state, slot| {
            let sent = state.host.publish();
            state.spes[slot.0].host.inbound.push_back(InboundWord { word, sent, read: None });
        });
        let had_room = write();
        self.finish_send(id, had_room);
        had_room
    }

    /// Room for a word shows that the SPE has read all but the last four.
    fn finish_send(&self, id: u32, had_room: bool) {
        self.with_spe(id, |state, slot| {
            let inbound = &mut state.spes[slot.0].host.inbound;
            if !had_room {
                inbound.pop_back();
            } else if inbound.len() > INBOUND_DEPTH {
                match inbound.pop_front() {
                    Some(InboundWord { read: Some(read), .. }) => state.host.clock.join(&read),
                    // The SPE has taken the word, and is about to report that.
                    Some(InboundWord { sent, .. }) => {
                        state.spes[slot.0].host.taken_inbound += 1;
                        state.acquire(slot, &sent);
                        state.acquire_from_spe(slot);
                    }
                    None => {}
                }
            }
        });
    }

    /// The host has read `word` from an outbound mailbox.
    pub fn receive(&self, id: u32, outbox: Outbox, word: u32) {
        self.with_spe(id, |state, slot| {
            let link = &mut state.spes[slot.0].host;
            let unread = &mut link.outboxes[outbox as usize].unread;
            let found = unread.iter().position(|&(known, _)| known == word);
            match found.and_then(|index| unread.drain(..=index).next_back()) {
                Some((_, clock)) => {
                    link.told_at = link.told_at.max(clock.get(slot.awaited()));
                    state.host.clock.join(&clock);
                }
                None => state.acquire_from_spe(slot),
            }
            state.spes[slot.0].host.outboxes[outbox as usize].emptied = state.host.publish();
        });
    }
}
