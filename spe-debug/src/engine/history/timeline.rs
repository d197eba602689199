//! Moves about in one thread's history, and searches it.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, Ordering};

use super::super::lookout::{Counting, Lookout};
use super::super::plan::{Arrival, Plan};
use super::super::points::Points;
use super::super::state::Passed;
use super::super::{HistoryLimit, Reason, SpeState, ThreadId};
use super::journal::Journal;
use super::player::{Footprint, Player};

/// How many instructions are replayed one by one at a time, for a walk backward. It grows as the walk goes on.
const TRAIL: RangeInclusive<u64> = 2048..=1 << 20;

pub(super) struct Timeline<'a> {
    player: &'a mut Player,
    journal: &'a mut Journal,
    points: &'a mut Points,
    lookout: Lookout,
    interrupt: &'a AtomicBool,
    /// Whether the chapter that is still being written has been verified.
    latest_verified: bool,
    /// A count, and the footprints from there on.
    trail: (u64, Vec<Footprint>),
}

impl<'a> Timeline<'a> {
    pub(super) fn new(
        thread: ThreadId,
        player: &'a mut Player,
        journal: &'a mut Journal,
        points: &'a mut Points,
        interrupt: &'a AtomicBool,
    ) -> Timeline<'a> {
        let lookout = Lookout::new(thread, points.admit(player.present.program.image()));
        // A player that has run is in the past already, which it reached through that chapter.
        let latest_verified = player.now() != 0;
        Timeline { player, journal, points, lookout, interrupt, latest_verified, trail: (0, Vec::new()) }
    }

    pub(super) fn present(&self) -> u64 {
        self.player.present.instructions()
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    /// The oldest count that is known, and why.
    pub(super) fn beginning(&self) -> (u64, HistoryLimit) {
        let first = self.journal.chapters.front();
        (first.map_or(self.present(), |chapter| chapter.start.instructions), self.journal.limit)
    }

    /// The index and the counts of the chapter in which instruction `count` ran, once that is verified.
    fn chapter_of(&mut self, count: u64) -> Option<(usize, Range<u64>)> {
        let chapters = &mut self.journal.chapters;
        let index = chapters.partition_point(|chapter| chapter.start.instructions <= count).checked_sub(1)?;
        let chapter = &chapters[index];
        let end = chapter.end.clone().unwrap_or_else(|| self.player.present.processor.clone());
        let counts = chapter.start.instructions..end.instructions;
        let is_verified = if chapter.end.is_some() { chapter.verified } else { self.latest_verified };
        if !(is_verified || self.player.seek(chapter, counts.end) && self.player.has_registers_of(&end)) {
            (0..=index).for_each(|_| drop(self.journal.drop_oldest(HistoryLimit::OutsideWrite)));
            return None;
        }
        self.latest_verified |= chapter.end.is_none();
        chapters[index].verified = chapters[index].end.is_some();
        counts.contains(&count).then_some((index, counts))
    }

    /// Says `false` if `count` is outside history.
    pub(super) fn seek(&mut self, count: u64) -> bool {
        self.chapter_of(count)
            .is_some_and(|(index, _)| self.player.seek(&self.journal.chapters[index], count))
    }

    pub(super) fn state_at(&mut self, count: u64) -> Option<SpeState> {
        self.seek(count).then(|| self.player.state())
    }

    /// It is quick for a walk backward.
    pub(super) fn footprint(&mut self, count: u64) -> Option<Footprint> {
        let (start, known) = (self.trail.0, self.trail.1.len() as u64);
        if !(start..start + known).contains(&count) {
            let (index, counts) = self.chapter_of(count)?;
            let length = if count + 1 == start { known * 4 } else { 0 }.clamp(*TRAIL.start(), *TRAIL.end());
            let first = counts.start.max(count.saturating_sub(length));
            let chapter = &self.journal.chapters[index];
            self.player.seek(chapter, first);
            self.player.set_bookmark();
            let footprints =
                (first..=count).map(|at| self.player.seek(chapter, at).then(|| self.player.footprint()));
            self.trail = (first, footprints.collect::<Option<_>>()?);
        }
        Some(self.trail.1[(count - self.trail.0) as usize])
    }

    /// The latest finding among `counts`. `search` is given the part of them in each chapter, latest first,
    /// with the player at its start.
    fn search_back<T>(
        &mut self,
        counts: Range<u64>,
        mut search: impl FnMut(&mut Self, usize, u64) -> Option<T>,
    ) -> Option<T> {
        let mut end = counts.end;
        while end > counts.start && !self.is_interrupted() {
            let (index, chapter) = self.chapter_of(end - 1)?;
            let start = chapter.start.max(counts.start);
            self.player.seek(&self.journal.chapters[index], start);
            if let Some(found) = search(self, index, end) {
                return Some(found);
            }
            end = start;
        }
        None
    }

    /// The last count before `before` at which the PC was `address`, and `is_wanted` held.
    pub(super) fn last_visit(
        &mut self,
        address: u32,
        mut before: u64,
        is_wanted: impl Fn(&Footprint) -> bool,
    ) -> Option<u64> {
        let is_wanted = |footprint: &Footprint| footprint.pc == address && is_wanted(footprint);
        let (start, trail) = &self.trail;
        if let Some(near) =
            before.checked_sub(*start).and_then(|length| trail.get(..usize::try_from(length).ok()?))
        {
            if let Some(index) = near.iter().rposition(is_wanted) {
                return Some(start + index as u64);
            }
            before = *start;
        }
        self.search_back(0..before, |this, index, end| {
            let mut found = None;
            this.player.set_breakpoints(vec![address]);
            while this.player.now() < end {
                if is_wanted(&this.player.footprint()) {
                    found = Some(this.player.now());
                }
                if !this.player.advance(&this.journal.chapters[index], end, &[], &mut |_| {}) {
                    break;
                }
            }
            found
        })
    }

    /// Runs towards `end` until the lookout or the plan has something to judge.
    fn advance(&mut self, index: usize, end: u64, plan: Option<&Plan>, state: &SpeState) -> bool {
        let limit = self.lookout.appointment(plan, state).min(end);
        self.player.set_breakpoints(self.lookout.breakpoints(plan));
        let Lookout { watches, touches, .. } = &mut self.lookout;
        self.player.advance(&self.journal.chapters[index], limit, watches, &mut |touch| touches.push(touch))
    }

    fn look_afresh(&mut self) -> SpeState {
        let state = self.player.state();
        self.lookout.forget_values();
        self.lookout.update(self.points, &state);
        state
    }

    /// The last of `counts` at which a breakpoint or watchpoint stops a thread that is going backward.
    pub(super) fn last_stop(&mut self, counts: Range<u64>) -> Option<(u64, Arrival)> {
        self.search_back(counts, |this, index, end| {
            let (mut found, mut state) = (None, this.look_afresh());
            while state.instructions() < end && !this.is_interrupted() {
                if let Some(arrival) = this.lookout.breakpoint_hits(this.points, &state, None, Counting::No) {
                    found = Some((state.instructions(), arrival));
                }
                if !this.advance(index, end, None, &state) {
                    break;
                }
                state = this.player.state();
                if let Some(mut arrival) = this.lookout.watch_hits(this.points, &state, Counting::No) {
                    if let Reason::Watchpoint(hits) = &mut arrival.reason {
                        hits.iter_mut().for_each(|hit| std::mem::swap(&mut hit.old, &mut hit.new));
                    }
                    found = Some((state.instructions() - 1, arrival));
                }
            }
            found.filter(|_| !this.is_interrupted())
        })
    }

    /// Goes forward as the real thread would, as far as the present.
    pub(super) fn play(&mut self, mut plan: Option<&mut Plan>, from: &SpeState) -> (u64, Arrival) {
        let (mut now, mut passed) =
            (from.instructions(), Some(Passed { moment: from.moment(), rank: from.rank(&from.focus) }));
        if let Some(arrival) = plan.as_mut().and_then(|plan| plan.advance(from)) {
            return (now, arrival);
        }
        while let Some((index, counts)) = self.chapter_of(now) {
            self.player.seek(&self.journal.chapters[index], now);
            let mut state = self.look_afresh();
            while now < counts.end && self.advance(index, counts.end, plan.as_deref(), &state) {
                state = self.player.state();
                now = state.instructions();
                let arrival = self.lookout.judge(self.points, &mut passed, plan.as_deref_mut(), &state);
                if let Some(arrival) =
                    arrival.or_else(|| self.is_interrupted().then(|| Reason::Interrupted.into()))
                {
                    return (now, arrival);
                }
            }
            now = counts.end;
        }
        (self.present(), Reason::HistoryEnds.into())
    }
}
