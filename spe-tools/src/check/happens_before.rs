//! Finds races between the transfers of different SPEs, by tracking what happens before what.
//!
//! This is a happens-before detector with one logical clock for the whole system, in place of vector clocks.
//! An SPE *releases* a transfer when it observes its completion, which stamps it with the current time. An
//! SPE *acquires* a time when it receives a message or reads a flag that was sent then. Another SPE's
//! transfer happens before its own if it was [released](Origin::released_at) no later than the time acquired.
//!
//! Host threads cannot be observed, so whatever may come from one acquires the current time. That can hide a
//! race, but never reports a false one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::FxHashMap;
use spe_isa::channel::{SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2};
use spe_isa::problem_state;
use spe_sim::internal::Area;
use spe_sim::{Ea, View};

use super::spans::{Span, Spans, common, span};
use super::transfer::Origin;
use crate::lock;

const PAGE_SIZE: u64 = 16384;
const ACCESSES_PER_PAGE: usize = 32;
/// With more accesses than this on record, all are evicted.
const MAX_ACCESSES: usize = 1 << 18;
/// The channels that DMA can write to, and their registers' offsets in the problem-state area.
const REGISTERS: [(u8, u32); 3] = [
    (SPU_RD_IN_MBOX, problem_state::IN_MBOX),
    (SPU_RD_SIG_NOTIFY_1, problem_state::SIGNAL_1),
    (SPU_RD_SIG_NOTIFY_2, problem_state::SIGNAL_2),
];

/// What a get is likely to be for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum GetPurpose {
    /// Polling a flag, which any put or the host may have set.
    Poll,
    /// Reading data, so only puts small enough to be flags synchronise with it.
    Data,
}

struct Access {
    span: Span,
    time: u64,
    origin: Arc<Origin>,
}

#[derive(Default)]
struct Page {
    /// Oldest first.
    accesses: Vec<Access>,
    /// The time of the latest put that was evicted from `accesses`.
    evicted_at: u64,
}

#[derive(Default)]
struct SpeState {
    /// The latest time that it has acquired.
    acquired: u64,
    /// For each of [`REGISTERS`], the time at which an SPE last wrote it, and the word if it is still unread.
    messages: [(u64, Option<u32>); 3],
    is_shared_with_host: bool,
    is_written_by_spes: bool,
}

#[derive(Default)]
struct State {
    now: u64,
    has_had_spe: bool,
    host_is_passive: bool,
    spes: FxHashMap<u32, SpeState>,
    pages: FxHashMap<u64, Page>,
    accesses: usize,
    /// The time at which all accesses were last evicted.
    evicted_at: u64,
}

#[derive(Default)]
pub(crate) struct HappensBefore {
    /// Until there is a second SPE, nothing needs recording.
    has_several_spes: AtomicBool,
    state: Mutex<State>,
}

fn pages(span: &Span) -> std::ops::RangeInclusive<u64> {
    span.start / PAGE_SIZE..=span.end.saturating_sub(1) / PAGE_SIZE
}

/// Whether two SPEs' commands on the same bytes must be ordered. A line moves atomically, so a flag may be
/// read while it is written.
fn can_race(a: &Origin, b: &Origin) -> bool {
    match (a.is_get(), b.is_get()) {
        (true, true) => false,
        (false, false) => !a.is_atomic() && !b.is_atomic(),
        _ => !a.is_flag() && !b.is_flag(),
    }
}

impl State {
    fn spe_state(&mut self, id: u32) -> &mut SpeState {
        self.spes.entry(id).or_default()
    }

    fn acquire(&mut self, id: u32, time: u64) {
        let spe_state = self.spe_state(id);
        spe_state.acquired = spe_state.acquired.max(time);
    }

    /// Records a put to the registers or the local store of an SPE. Returns whether it was to registers.
    fn record_put_to_spe(&mut self, spe: &View<'_>, put: &Origin, ea: Ea) -> bool {
        let Some((id, area)) = spe.spe_at(ea) else { return false };
        let now = self.now;
        let Some(receiver) = self.spes.get_mut(&id) else { return area == Area::ProblemState };
        match REGISTERS.iter().position(|&(_, offset)| ea.0 as u32 % problem_state::SIZE == offset) {
            Some(index) if area == Area::ProblemState => {
                receiver.messages[index] = (now, Some(spe.word(put.command.ls.0)));
            }
            // The receiver may be polling its local store, which causes no event, so it acquires at once.
            _ => (receiver.acquired, receiver.is_written_by_spes) = (now, true),
        }
        area == Area::ProblemState
    }

    fn add_access(&mut self, page: u64, new: Access) {
        let page = self.pages.entry(page).or_default();
        let is_repeated = |old: &Access| {
            old.span == new.span
                && old.origin.place.spe == new.origin.place.spe
                && old.origin.is_get() == new.origin.is_get()
        };
        if let Some(index) = page.accesses.iter().position(is_repeated) {
            page.accesses.remove(index);
        } else if page.accesses.len() < ACCESSES_PER_PAGE {
            self.accesses += 1;
        } else {
            let oldest = page.accesses.remove(0);
            if !oldest.origin.is_get() {
                page.evicted_at = oldest.time;
            }
        }
        page.accesses.push(new);
    }
}

impl HappensBefore {
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        self.has_several_spes.load(Ordering::Acquire).then(|| lock(&self.state))
    }

    pub(super) fn add_spe(&self, id: u32) {
        let mut state = lock(&self.state);
        state.spe_state(id);
        self.has_several_spes.store(state.has_had_spe, Ordering::Release);
        state.has_had_spe = true;
    }

    pub(super) fn remove_spe(&self, id: u32) {
        lock(&self.state).spes.remove(&id);
    }

    /// Assumes that the host starts all SPEs together, and passes nothing from one to another.
    pub(crate) fn assume_passive_host(&self) {
        lock(&self.state).host_is_passive = true;
    }

    /// Records that the host has a pointer to this SPE's local store.
    pub(crate) fn share_with_host(&self, id: u32) {
        if let Some(spe_state) = lock(&self.state).spes.get_mut(&id) {
            spe_state.is_shared_with_host = true;
        }
    }

    pub(super) fn is_shared_with_host(&self, id: u32) -> bool {
        lock(&self.state).spe_state(id).is_shared_with_host
    }

    /// Whether the host or another SPE may write this SPE's local store before any event reports it.
    pub(super) fn may_be_written_silently(&self, id: u32) -> bool {
        let mut state = lock(&self.state);
        let spe_state = state.spe_state(id);
        spe_state.is_shared_with_host || spe_state.is_written_by_spes
    }

    /// Releases a command: an SPE that acquires this time or a later one may rely on its completion.
    pub(super) fn release(&self, origin: &Origin) {
        if origin.released_at.get().is_none()
            && let Some(mut state) = self.state()
        {
            state.now += 1;
            origin.released_at.get_or_init(|| state.now);
        }
    }

    /// Acquires the current time, since the SPE may have synchronised with anything.
    pub(super) fn acquire_all(&self, id: u32) {
        if let Some(mut state) = self.state() {
            let now = state.now;
            state.acquire(id, now);
        }
    }

    /// The SPE may have synchronised with the host, or seen that another SPE's message is waiting.
    pub(super) fn acquire_from_host(&self, id: u32) {
        if let Some(mut state) = self.state() {
            let latest_message =
                state.spe_state(id).messages.iter().map(|&(time, _)| time).max().unwrap_or(0);
            let time = if state.host_is_passive { latest_message } else { state.now };
            state.acquire(id, time);
        }
    }

    /// The SPE has read `word` from its mailbox or a signal register.
    pub(super) fn acquire_message(&self, id: u32, channel: u8, word: u32) {
        let Some(mut state) = self.state() else { return };
        let Some(index) = REGISTERS.iter().position(|&(known, _)| known == channel) else { return };
        let (sent, unread) = &mut state.spe_state(id).messages[index];
        let (sent, is_from_spe) = (*sent, unread.take() == Some(word));
        let time = if is_from_spe || state.host_is_passive { sent } else { state.now };
        state.acquire(id, time);
    }

    /// A get has read `size` bytes at `ea`. Acquires the times of the puts that may have set a flag among
    /// them.
    pub(super) fn acquire_flags(&self, id: u32, ea: Ea, size: u32, purpose: GetPurpose) {
        let Some(mut state) = self.state() else { return };
        let is_poll = purpose == GetPurpose::Poll;
        let wanted = span(ea.0, size);
        let mut time = 0;
        if is_poll {
            time = if state.host_is_passive { state.evicted_at } else { state.now };
        }
        for page in pages(&wanted).filter_map(|page| state.pages.get(&page)) {
            let flags = page.accesses.iter().filter(|put| {
                !put.origin.is_get()
                    && put.origin.place.spe != id
                    && (is_poll || put.origin.is_flag())
                    && common(&put.span, &wanted).is_some()
            });
            time = flags.map(|put| put.time).chain(is_poll.then_some(page.evicted_at)).fold(time, u64::max);
        }
        state.acquire(id, time);
    }

    /// Records the memory of a new command. Returns the commands of other SPEs that it races with, each with
    /// the bytes in common.
    pub(super) fn record(
        &self,
        spe: &View<'_>,
        new: &Arc<Origin>,
        spans: &Spans,
    ) -> Vec<(Arc<Origin>, Span)> {
        let mut races: Vec<(Arc<Origin>, Span)> = Vec::new();
        let Some(mut state) = self.state() else { return races };
        state.now += 1;
        let time = state.now;
        let spe_state = state.spe_state(spe.id());
        let acquired = if spe_state.is_shared_with_host { time } else { spe_state.acquired };
        if !new.is_get() && new.is_flag() {
            // A flag is written atomically, so an SPE that sees it may rely on all of it.
            new.released_at.get_or_init(|| time);
        }
        if state.accesses > MAX_ACCESSES {
            (state.pages, state.accesses, state.evicted_at) = (FxHashMap::default(), 0, time);
        }
        for span in spans.iter() {
            if !new.is_get() && state.record_put_to_spe(spe, new, Ea(span.start)) {
                continue;
            }
            for page in pages(span) {
                for old in state.pages.get(&page).into_iter().flat_map(|page| &page.accesses) {
                    if let Some(shared) = common(&old.span, span)
                        && old.origin.place.spe != spe.id()
                        && old.origin.released_at.get().is_none_or(|&from| from > acquired)
                        && can_race(&old.origin, new)
                        && races.iter().all(|(known, _)| known.command.pc != old.origin.command.pc)
                    {
                        races.push((old.origin.clone(), shared));
                    }
                }
                state.add_access(page, Access { span: span.clone(), time, origin: new.clone() });
            }
        }
        races
    }
}
