//! The recent transfers of all the SPEs of a system, and what orders one SPE's against another's.
//!
//! Everything is numbered by one clock. Each SPE has a horizon: the latest time of which it can have had news.
//! Another SPE's transfer comes before its own if that was [reliable](Origin::reliable_from) by then. A message
//! from an SPE brings the time at which it was sent. What a host thread knows cannot be seen, so anything that
//! may come from one brings the present. That can hide a race, but never invents one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::FxHashMap;
use spe_isa::channel::{SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2};
use spe_sim::internal::Area;
use spe_sim::{Ea, View};

use super::spans::{Span, Spans, common, span};
use super::transfer::Origin;
use crate::lock;

const PAGE_SIZE: u64 = 16384;
const ACCESSES_PER_PAGE: usize = 32;
/// With more than this many on record, all are forgotten.
const MAX_ACCESSES: usize = 1 << 18;
/// The channels that DMA can write to, and their registers' offsets in the problem-state area.
const REGISTERS: [(u8, u64); 3] =
    [(SPU_RD_IN_MBOX, 0x400C), (SPU_RD_SIG_NOTIFY_1, 0x1400C), (SPU_RD_SIG_NOTIFY_2, 0x1C00C)];
const PROBLEM_STATE_SIZE: u64 = 0x20000;

struct Access {
    span: Span,
    time: u64,
    origin: Arc<Origin>,
}

#[derive(Default)]
struct Page {
    /// Oldest first.
    accesses: Vec<Access>,
    /// The time of the latest put that was dropped for room.
    forgotten: u64,
}

#[derive(Default)]
struct Member {
    horizon: u64,
    /// For each of [`REGISTERS`], when an SPE last wrote to it, and the word if that is unread.
    messages: [(u64, Option<u32>); 3],
    is_shared_with_host: bool,
    is_written_by_spes: bool,
}

#[derive(Default)]
struct State {
    now: u64,
    has_had_member: bool,
    host_is_passive: bool,
    members: FxHashMap<u32, Member>,
    pages: FxHashMap<u64, Page>,
    accesses: usize,
    forgotten: u64,
}

#[derive(Default)]
pub(crate) struct Traffic {
    /// Until there is a second SPE, nothing needs recording.
    has_company: AtomicBool,
    state: Mutex<State>,
}

fn pages(span: &Span) -> std::ops::RangeInclusive<u64> {
    span.start / PAGE_SIZE..=span.end.saturating_sub(1) / PAGE_SIZE
}

/// Whether two SPEs' commands on the same bytes need an order. Lines move whole, so flags need none to be read.
fn can_race(a: &Origin, b: &Origin) -> bool {
    match (a.is_get(), b.is_get()) {
        (true, true) => false,
        (false, false) => !a.is_atomic() && !b.is_atomic(),
        _ => !a.is_flag() && !b.is_flag(),
    }
}

impl State {
    fn member(&mut self, id: u32) -> &mut Member {
        self.members.entry(id).or_default()
    }

    fn hear(&mut self, id: u32, time: u64) {
        let member = self.member(id);
        member.horizon = member.horizon.max(time);
    }

    /// Notes a put to the registers or the local store of an SPE, and says whether it was to registers.
    fn send(&mut self, spe: &View<'_>, put: &Origin, ea: Ea) -> bool {
        let Some((id, area)) = spe.spe_at(ea) else { return false };
        let now = self.now;
        let Some(receiver) = self.members.get_mut(&id) else { return area == Area::ProblemState };
        match REGISTERS.iter().position(|&(_, offset)| ea.0 % PROBLEM_STATE_SIZE == offset) {
            Some(index) if area == Area::ProblemState => {
                receiver.messages[index] = (now, Some(spe.word(put.command.ls.0)));
            }
            // The receiver may be polling, with no channel instruction to show it.
            _ => (receiver.horizon, receiver.is_written_by_spes) = (now, true),
        }
        area == Area::ProblemState
    }

    fn remember(&mut self, page: u64, new: Access) {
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
        } else if let Some(put) = Some(page.accesses.remove(0)).filter(|old| !old.origin.is_get()) {
            page.forgotten = put.time;
        }
        page.accesses.push(new);
    }
}

impl Traffic {
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        self.has_company.load(Ordering::Acquire).then(|| lock(&self.state))
    }

    pub(super) fn join(&self, id: u32) {
        let mut state = lock(&self.state);
        state.member(id);
        self.has_company.store(std::mem::replace(&mut state.has_had_member, true), Ordering::Release);
    }

    pub(super) fn leave(&self, id: u32) {
        lock(&self.state).members.remove(&id);
    }

    /// The host passes nothing from one SPE to another, and starts them all together.
    pub(crate) fn assume_passive_host(&self) {
        lock(&self.state).host_is_passive = true;
    }

    /// The host has a pointer to this SPE's local store.
    pub(crate) fn share_with_host(&self, id: u32) {
        if let Some(member) = lock(&self.state).members.get_mut(&id) {
            member.is_shared_with_host = true;
        }
    }

    pub(super) fn is_shared_with_host(&self, id: u32) -> bool {
        lock(&self.state).member(id).is_shared_with_host
    }

    /// Whether a word can appear in its local store before any event tells of it.
    pub(super) fn is_written_unseen(&self, id: u32) -> bool {
        let mut state = lock(&self.state);
        let member = state.member(id);
        member.is_shared_with_host || member.is_written_by_spes
    }

    /// From now on, news from its SPE vouches for this command.
    pub(super) fn vouch_for(&self, origin: &Origin) {
        if origin.reliable_from.get().is_none()
            && let Some(mut state) = self.state()
        {
            state.now += 1;
            origin.reliable_from.get_or_init(|| state.now);
        }
    }

    pub(super) fn hear_everything(&self, id: u32) {
        if let Some(mut state) = self.state() {
            let now = state.now;
            state.hear(id, now);
        }
    }

    /// The SPE may have had news from the host, or noticed that an SPE's message is waiting.
    pub(super) fn hear_host(&self, id: u32) {
        if let Some(mut state) = self.state() {
            let latest_message = state.member(id).messages.iter().map(|&(time, _)| time).max().unwrap_or(0);
            let time = if state.host_is_passive { latest_message } else { state.now };
            state.hear(id, time);
        }
    }

    /// The SPE has read `word` from its mailbox or a signal.
    pub(super) fn receive(&self, id: u32, channel: u8, word: u32) {
        let Some(mut state) = self.state() else { return };
        let Some(index) = REGISTERS.iter().position(|&(known, _)| known == channel) else { return };
        let (sent, unread) = &mut state.member(id).messages[index];
        let (sent, is_from_spe) = (*sent, unread.take() == Some(word));
        let time = if is_from_spe || state.host_is_passive { sent } else { state.now };
        state.hear(id, time);
    }

    /// A get has brought these bytes, among which there may be a flag. With `is_poll` that is likely.
    pub(super) fn look_at(&self, id: u32, ea: Ea, size: u32, is_poll: bool) {
        let Some(mut state) = self.state() else { return };
        let wanted = span(ea.0, size);
        let mut time = 0;
        if is_poll {
            time = if state.host_is_passive { state.forgotten } else { state.now };
        }
        for page in pages(&wanted).filter_map(|page| state.pages.get(&page)) {
            let flags = page.accesses.iter().filter(|put| {
                !put.origin.is_get()
                    && put.origin.place.spe != id
                    && (is_poll || put.origin.is_flag())
                    && common(&put.span, &wanted).is_some()
            });
            time = flags.map(|put| put.time).chain(is_poll.then_some(page.forgotten)).fold(time, u64::max);
        }
        state.hear(id, time);
    }

    /// Records what a command touches, and gives the commands of other SPEs that it races with, and where.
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
        let member = state.member(spe.id());
        let horizon = if member.is_shared_with_host { time } else { member.horizon };
        if !new.is_get() && new.is_flag() {
            // Whoever sees it has all of it.
            new.reliable_from.get_or_init(|| time);
        }
        if state.accesses > MAX_ACCESSES {
            (state.pages, state.accesses, state.forgotten) = (FxHashMap::default(), 0, time);
        }
        for span in spans.iter() {
            if !new.is_get() && state.send(spe, new, Ea(span.start)) {
                continue;
            }
            for page in pages(span) {
                for old in state.pages.get(&page).into_iter().flat_map(|page| &page.accesses) {
                    if let Some(shared) = common(&old.span, span)
                        && old.origin.place.spe != spe.id()
                        && old.origin.reliable_from.get().is_none_or(|&from| from > horizon)
                        && can_race(&old.origin, new)
                        && races.iter().all(|(known, _)| known.command.pc != old.origin.command.pc)
                    {
                        races.push((old.origin.clone(), shared));
                    }
                }
                state.remember(page, Access { span: span.clone(), time, origin: new.clone() });
            }
        }
        races
    }
}
