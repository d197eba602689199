//! One SPE's side of the happens-before order: what it releases and acquires, and what its commands race with.

use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard};

use spe_isa::channel::{SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2};
use spe_isa::problem_state;
use spe_sim::internal::Area;
use spe_sim::{Ea, View};

use super::clock::{Clock, HOST, Slot, Times};
use super::history::{History, Transfer, pages};
use super::host_accesses::HostRace;
use super::host_mail::Outbox;
use super::{HappensBefore, HostKind, Progress, SpeState, State};
use crate::check::slices::SliceOverrun;
use crate::check::spans::{Span, common, overlap, span};
use crate::check::transfer::{Footprint, Origin};
use crate::lock;

/// With more transfers than this on record, all are forgotten.
const MAX_TRANSFERS: usize = 1 << 18;
/// How many of an SPE's commands the host's accesses to its local store are checked against.
const RECENT_COMMANDS: usize = 64;
/// The channels that DMA can write to, and their registers' offsets in the problem-state area.
const REGISTERS: [(u8, u32); 3] = [
    (SPU_RD_IN_MBOX, problem_state::IN_MBOX),
    (SPU_RD_SIG_NOTIFY_1, problem_state::SIGNAL_1),
    (SPU_RD_SIG_NOTIFY_2, problem_state::SIGNAL_2),
];

/// What a get is likely to be for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::check) enum GetPurpose {
    /// Polling a flag, which any put or the host may have set.
    Poll,
    /// Reading data, so only puts small enough to be flags synchronise with it.
    Data,
}

/// Something outside its SPE that a new command conflicts with.
pub(in crate::check) enum Conflict {
    /// Another SPE's command, and the bytes in common.
    Spe(Arc<Origin>, Span),
    Host(HostRace),
    Slice(SliceOverrun),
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

impl SpeState {
    /// Acquires what the writers of the mailbox or signal `channel` knew. Gives the place of the last word that an
    /// SPE wrote there, or `None` for any other channel.
    fn acquire_register(&mut self, channel: u8) -> Option<&mut Option<u32>> {
        let (clock, unread) =
            &mut self.registers[REGISTERS.iter().position(|&(known, _)| known == channel)?];
        Arc::make_mut(&mut self.acquired).join(clock);
        Some(unread)
    }
}

/// One SPE's place in a [`HappensBefore`].
pub(in crate::check) struct Timeline {
    shared: Arc<HappensBefore>,
    slot: Slot,
    progress: Arc<Progress>,
}

impl Timeline {
    pub(in crate::check) fn new(shared: Arc<HappensBefore>, id: u32) -> Timeline {
        let mut state = lock(&shared.state);
        if !state.spes.is_empty() {
            shared.is_recording.store(true, Ordering::Release);
        }
        let vacant = state.spes.iter().position(|spe| spe.id.is_none());
        let slot = Slot(vacant.unwrap_or(state.spes.len()));
        if vacant.is_none() {
            state.spes.push(SpeState::default());
        }
        let spe = &mut state.spes[slot.0];
        let (progress, time) = (spe.progress.clone(), spe.time());
        spe.id = Some(id);
        spe.clock_mut().advance(slot.awaited(), time);
        drop(state);
        Timeline { shared, slot, progress }
    }

    /// Whether there is anyone to race with.
    #[inline]
    pub(in crate::check) fn is_recording(&self) -> bool {
        self.shared.is_recording.load(Ordering::Acquire)
    }

    #[inline]
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        self.is_recording().then(|| lock(&self.shared.state))
    }

    /// Calls `stamp` with the next time, and only then lets others acquire that time.
    #[inline]
    fn tick<T>(&self, stamp: impl FnOnce(u64) -> T) -> T {
        let time = self.progress.time.load(Ordering::Relaxed) + 1;
        let result = stamp(time);
        self.progress.time.store(time, Ordering::Release);
        result
    }

    /// The times of a command that is being issued.
    #[inline]
    pub(in crate::check) fn issue(&self) -> Times {
        self.tick(|time| Times::new(self.slot, time))
    }

    /// The program knows `command` to be over, so whoever hears from it later may rely on that.
    #[inline]
    pub(in crate::check) fn release(&self, command: &Origin) {
        self.tick(|time| command.times.note_awaited(time));
    }

    /// `put` waits for `earlier`, so whoever sees its data may rely on that being over.
    pub(in crate::check) fn release_behind(&self, earlier: &Origin, put: &Origin) {
        earlier.times.note_fenced(put.times.issued_at);
    }

    pub(in crate::check) fn has_monitored_host(&self) -> bool {
        lock(&self.shared.state).host_kind == HostKind::Monitored
    }

    pub(in crate::check) fn is_shared_with_host(&self) -> bool {
        lock(&self.shared.state).spes[self.slot.0].is_shared_with_host
    }

    /// Whether the host or another SPE may write this SPE's local store before any event reports it.
    pub(in crate::check) fn may_be_written_silently(&self) -> bool {
        let spe = &lock(&self.shared.state).spes[self.slot.0];
        spe.is_shared_with_host || spe.is_written_by_spes
    }

    /// Acquires every present time, since the SPE may have synchronised with anything.
    pub(in crate::check) fn acquire_all(&self) {
        if let Some(mut state) = self.state() {
            state.acquire_all(self.slot);
        }
    }

    /// The host starts or resumes the SPE.
    pub(in crate::check) fn acquire_start(&self) {
        let Some(mut state) = self.state() else { return };
        match state.host_kind {
            HostKind::Opaque => state.acquire_all(self.slot),
            HostKind::Passive => {}
            HostKind::Monitored => state.acquire_from_host(self.slot),
        }
    }

    /// Something has written its local store. Another SPE or a monitored host has passed on its clock already.
    pub(in crate::check) fn acquire_outside_write(&self) {
        if let Some(mut state) = self.state().filter(|state| state.host_kind == HostKind::Opaque) {
            state.acquire_all(self.slot);
        }
    }

    /// The SPE has read `word` from its mailbox or a signal register.
    pub(in crate::check) fn acquire_message(&self, channel: u8, word: u32) {
        let Some(mut state) = self.state() else { return };
        let Some(unread) = state.spes[self.slot.0].acquire_register(channel) else { return };
        let is_from_spe = unread.take() == Some(word);
        match state.host_kind {
            HostKind::Opaque if !is_from_spe => state.acquire_all(self.slot),
            HostKind::Monitored if channel == SPU_RD_IN_MBOX => state.read_inbound(self.slot, word),
            _ => {}
        }
    }

    /// The SPE has counted `count` words, which is not 0, in its mailbox or a signal register.
    pub(in crate::check) fn acquire_waiting(&self, channel: u8, count: u32) {
        let Some(mut state) = self.state() else { return };
        if state.spes[self.slot.0].acquire_register(channel).is_none() {
            return;
        }
        match state.host_kind {
            HostKind::Opaque => state.acquire_all(self.slot),
            HostKind::Monitored if channel == SPU_RD_IN_MBOX => state.count_inbound(self.slot, count),
            _ => {}
        }
    }

    /// The SPE has found room in an outbound mailbox, which shows that the host has read the previous word. It
    /// now writes `word` there, if any.
    pub(in crate::check) fn acquire_room(&self, outbox: Outbox, word: Option<u32>) {
        let Some(mut state) = self.state() else { return };
        match state.host_kind {
            HostKind::Opaque => state.acquire_all(self.slot),
            HostKind::Passive => {}
            HostKind::Monitored => state.use_outbox(self.slot, outbox, word),
        }
    }

    /// A get has read `size` bytes at `ea`. Acquires what the writers of any flag among them knew. Returns a
    /// plain put of another SPE to those bytes that nothing else had ordered before the get.
    pub(in crate::check) fn acquire_flags(
        &self,
        spe: &View<'_>,
        (ea, size): (Ea, u32),
        purpose: GetPurpose,
    ) -> Option<Arc<Origin>> {
        let state = &mut *self.state()?;
        let (wanted, is_poll) = (span(ea.0, size), purpose == GetPurpose::Poll);
        let (mut news, mut unordered) = (Clock::default(), None);
        let known = &state.spes[self.slot.0].acquired;
        for number in pages(&wanted) {
            let page = state.history.page(number);
            for Transfer { span, origin: put } in &page.transfers {
                if overlap(span, &wanted)
                    && !put.is_get()
                    && put.place.spe != spe.id()
                    && (is_poll || put.is_flag())
                    && !known.has_seen(&put.times)
                {
                    news.join_put(&put.times);
                    if !put.is_atomic() && !known.follows(&put.times) {
                        unordered = Some(put.clone());
                    }
                }
            }
            for record in &page.host_records {
                if record.last_time > known.get(HOST)
                    && record.access.may_set_flag_for(purpose)
                    && record.overlap(number, &wanted).is_some()
                {
                    news.advance(HOST, record.last_time);
                }
            }
            if is_poll {
                news.join(&page.evicted);
            }
        }
        if news.get(HOST) > known.get(HOST) {
            state.host.publish_up_to(&mut news);
        }
        if is_poll {
            news.join(&state.forgotten);
            state.poll_peer(spe, self.slot, ea, &mut news);
        }
        if is_poll && state.host_kind == HostKind::Opaque {
            state.acquire_all(self.slot);
        } else if !news.is_empty() {
            state.acquire(self.slot, &news);
        }
        unordered
    }

    /// Records `part`, the memory that a new command uses, and returns what it conflicts with.
    #[inline]
    pub(in crate::check) fn record(
        &self,
        spe: &View<'_>,
        new: &Arc<Origin>,
        part: &Footprint,
    ) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        if let Some(mut state) = self.state() {
            state.record(spe, new, part, &mut conflicts);
        }
        conflicts
    }

    /// The latest get by which the SPE of `put` read any of `span`, if it is still on record.
    pub(in crate::check) fn get_before(&self, put: &Origin, span: &Span) -> Option<Arc<Origin>> {
        let mut state = self.state()?;
        let gets = state.history.page(pages(span).start).transfers.iter().filter(|get| {
            get.origin.is_get() && get.origin.place.spe == put.place.spe && common(&get.span, span).is_some()
        });
        gets.max_by_key(|get| get.origin.times.issued_at).map(|get| get.origin.clone())
    }

    /// Whether the host's accesses have run into races with this SPE's commands.
    #[inline(always)]
    pub(in crate::check) fn has_host_races(&self) -> bool {
        self.progress.has_host_races.load(Ordering::Acquire)
    }

    pub(in crate::check) fn take_host_races(&self) -> Vec<HostRace> {
        let mut state = lock(&self.shared.state);
        self.progress.has_host_races.store(false, Ordering::Release);
        std::mem::take(&mut state.spes[self.slot.0].host.races)
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.see_stop(self.slot, &self.shared);
        if let Some(id) = state.spes[self.slot.0].id {
            state.slices.remove_spe(id);
        }
        self.progress.has_host_races.store(false, Ordering::Release);
        state.spes[self.slot.0] = SpeState { progress: self.progress.clone(), ..SpeState::default() };
    }
}

impl State {
    fn record(&mut self, spe: &View<'_>, new: &Arc<Origin>, part: &Footprint, found: &mut Vec<Conflict>) {
        let slot = new.times.slot;
        if self.spes[slot.0].is_shared_with_host {
            self.acquire_all(slot);
        }
        if self.history.transfers > MAX_TRANSFERS {
            (self.history, self.forgotten) = (History::default(), self.everything(None));
            self.host.clock.join(&self.forgotten);
        }
        let own = &mut self.spes[slot.0];
        if !new.is_get() {
            new.times.acquired.get_or_init(|| own.acquired.clone());
            if new.is_flag() {
                // A flag is written atomically, so whoever sees it may rely on all of it.
                new.times.note_fenced(new.times.issued_at);
            }
        }
        if self.host_kind == HostKind::Monitored && !new.is_atomic() {
            let local = part.data.bounds();
            found.extend(own.host.race_in_local_store(new, &local, &own.acquired).map(Conflict::Host));
            if own.recent.len() == RECENT_COMMANDS {
                own.recent.pop_front();
            }
            own.recent.push_back((local, new.clone()));
        }
        for span in part.main.iter() {
            if !new.is_get() {
                if self.record_put_to_spe(spe, new, Ea(span.start)) {
                    continue;
                } else if !new.is_atomic() {
                    found.extend(self.slices.overrun(spe.id(), span).map(Conflict::Slice));
                }
            }
            pages(span).for_each(|page| self.record_on_page(page, new, span, found));
        }
    }

    fn record_on_page(&mut self, number: u64, new: &Arc<Origin>, span: &Span, found: &mut Vec<Conflict>) {
        let (known, page) = (&self.spes[new.times.slot.0].acquired, self.history.page(number));
        let mut repeated = None;
        for (index, old) in page.transfers.iter().enumerate() {
            if !overlap(&old.span, span) {
                continue;
            }
            let is_listed = |conflict: &Conflict| matches!(conflict, Conflict::Spe(listed, _) if listed.command.pc == old.origin.command.pc);
            if old.origin.place.spe == new.place.spe {
                repeated = repeated.or((old.span == *span && old.origin.is_like(new)).then_some(index));
            } else if can_race(&old.origin, new)
                && !known.follows(&old.origin.times)
                && !found.iter().any(is_listed)
            {
                found.extend(common(&old.span, span).map(|both| Conflict::Spe(old.origin.clone(), both)));
            }
        }
        for record in &page.host_records {
            if record.first_time > known.get(HOST)
                && record.access.races_with(new)
                && let Some(both) = record.overlap(number, span)
                && !self.slices.is_overfetch(new, &both)
            {
                found.push(Conflict::Host(HostRace::in_main_storage(record.access, new, both)));
            }
        }
        let has_grown = page.add_transfer(Transfer { span: span.clone(), origin: new.clone() }, repeated);
        self.history.transfers += usize::from(has_grown);
    }

    /// Records a put to the registers or the local store of an SPE. Returns whether it was to registers.
    fn record_put_to_spe(&mut self, spe: &View<'_>, put: &Origin, ea: Ea) -> bool {
        let Some((id, area, offset)) = spe.spe_at(ea) else { return false };
        let Some(slot) = self.slot_of(id) else { return area == Area::ProblemState };
        let receiver = &mut self.spes[slot.0];
        match REGISTERS.iter().position(|&(_, register)| register == offset) {
            Some(index) if area == Area::ProblemState => {
                let (clock, word) = &mut receiver.registers[index];
                clock.join_put(&put.times);
                *word = Some(spe.word(put.command.ls.0));
            }
            // The receiver may be polling its local store, which causes no event, so it acquires at once.
            _ => {
                receiver.clock_mut().join_put(&put.times);
                receiver.is_written_by_spes = true;
            }
        }
        area == Area::ProblemState
    }

    /// If `ea` lies in another SPE, adds its present clock to `news`, since its stores cause no event.
    fn poll_peer(&mut self, spe: &View<'_>, slot: Slot, ea: Ea, news: &mut Clock) {
        let Some((id, area, _)) = spe.spe_at(ea) else { return };
        let Some(peer) = self.slot_of(id) else { return };
        news.join(&self.spes[peer.0].present(peer));
        if area == Area::ProblemState {
            // This may have emptied the peer's outbound mailbox, which it can see.
            let present = self.spes[slot.0].present(slot);
            self.acquire(peer, &present);
        }
    }
}
