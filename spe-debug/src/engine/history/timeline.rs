//! Seeks in one thread's history, and searches it.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, Ordering};

use super::super::plan::{Plan, StopInfo};
use super::super::point_checker::{HitCounting, PointChecker};
use super::super::points::Points;
use super::super::state::CheckedBreakpoints;
use super::super::{HistoryLimit, Reason, SpeState, ThreadId};
use super::journal::Journal;
use super::replayer::{InstructionRecord, Replayer};

/// How many instructions are single-stepped into the trace cache at a time. It grows while a backward step
/// keeps going.
const TRACE_CACHE_LENGTH: RangeInclusive<u64> = 2048..=1 << 20;

pub(super) struct Timeline<'a> {
    replayer: &'a mut Replayer,
    journal: &'a mut Journal,
    points: &'a mut Points,
    point_checker: PointChecker,
    interrupt: &'a AtomicBool,
    /// Whether the interval that is still being recorded has been verified.
    latest_verified: bool,
    /// An instruction count, and a record of each instruction from there on.
    trace_cache: (u64, Vec<InstructionRecord>),
}

impl<'a> Timeline<'a> {
    pub(super) fn new(
        thread: ThreadId,
        replayer: &'a mut Replayer,
        journal: &'a mut Journal,
        points: &'a mut Points,
        interrupt: &'a AtomicBool,
    ) -> Timeline<'a> {
        let point_checker = PointChecker::new(thread, points.add_program(replayer.present.program.image()));
        // A replayer that has run has come back from the present, so it has verified the latest interval.
        let latest_verified = replayer.now() != 0;
        Timeline {
            replayer,
            journal,
            points,
            point_checker,
            interrupt,
            latest_verified,
            trace_cache: (0, Vec::new()),
        }
    }

    pub(super) fn present(&self) -> u64 {
        self.replayer.present.instructions()
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    /// The oldest recorded instruction count, and why history begins there.
    pub(super) fn beginning(&self) -> (u64, HistoryLimit) {
        let first = self.journal.intervals.front();
        (first.map_or(self.present(), |interval| interval.start.instructions), self.journal.limit)
    }

    /// The index and the range of counts of the interval in which instruction `count` ran. It is verified
    /// first; if that fails, it and all older intervals are dropped.
    fn interval_of(&mut self, count: u64) -> Option<(usize, Range<u64>)> {
        let intervals = &mut self.journal.intervals;
        let index =
            intervals.partition_point(|interval| interval.start.instructions <= count).checked_sub(1)?;
        let interval = &intervals[index];
        let end = interval.end.clone().unwrap_or_else(|| self.replayer.present.processor.clone());
        let counts = interval.start.instructions..end.instructions;
        let is_verified = if interval.end.is_some() { interval.verified } else { self.latest_verified };
        if !(is_verified || self.replayer.seek(interval, counts.end) && self.replayer.has_registers_of(&end))
        {
            (0..=index).for_each(|_| drop(self.journal.drop_oldest(HistoryLimit::OutsideWrite)));
            return None;
        }
        self.latest_verified |= interval.end.is_none();
        intervals[index].verified = intervals[index].end.is_some();
        counts.contains(&count).then_some((index, counts))
    }

    /// The counts of the interval of instruction `count`, if that is hidden.
    fn hidden_at(&self, count: u64) -> Option<Range<u64>> {
        let intervals = &self.journal.intervals;
        let interval =
            &intervals[intervals.partition_point(|it| it.start.instructions <= count).checked_sub(1)?];
        let end = interval.end.as_ref().map_or(self.present(), |end| end.instructions);
        Some(interval.start.instructions..end).filter(|counts| interval.is_hidden && counts.contains(&count))
    }

    /// The program's own last instruction before `count`.
    pub(super) fn before(&self, count: u64) -> Option<u64> {
        let mut previous = count.checked_sub(1)?;
        while let Some(hidden) = self.hidden_at(previous) {
            previous = hidden.start.checked_sub(1)?;
        }
        Some(previous)
    }

    /// The program's own first instruction from `count` on.
    pub(super) fn shown(&self, mut count: u64) -> u64 {
        while let Some(hidden) = self.hidden_at(count) {
            count = hidden.end;
        }
        count
    }

    /// Replays up to instruction `count`. Returns `false` if that is outside the history.
    pub(super) fn seek(&mut self, count: u64) -> bool {
        self.interval_of(count)
            .is_some_and(|(index, _)| self.replayer.seek(&self.journal.intervals[index], count))
    }

    pub(super) fn state_at(&mut self, count: u64) -> Option<SpeState> {
        self.seek(count).then(|| self.replayer.state())
    }

    /// The record of instruction `count`. Earlier ones are cached with it, so a walk backward is quick.
    pub(super) fn record(&mut self, count: u64) -> Option<InstructionRecord> {
        let (start, known) = (self.trace_cache.0, self.trace_cache.1.len() as u64);
        if !(start..start + known).contains(&count) {
            let (index, counts) = self.interval_of(count)?;
            let length = if count + 1 == start { known * 4 } else { 0 }
                .clamp(*TRACE_CACHE_LENGTH.start(), *TRACE_CACHE_LENGTH.end());
            let first = counts.start.max(count.saturating_sub(length));
            let interval = &self.journal.intervals[index];
            self.replayer.seek(interval, first);
            self.replayer.save_checkpoint();
            let records =
                (first..=count).map(|at| self.replayer.seek(interval, at).then(|| self.replayer.record()));
            self.trace_cache = (first, records.collect::<Option<_>>()?);
        }
        Some(self.trace_cache.1[(count - self.trace_cache.0) as usize])
    }

    /// Returns the latest result of `search` among `counts`. It is called for each interval, latest first,
    /// with the interval's index, the count to stop at, and the replayer at the count to start from.
    fn search_back<T>(
        &mut self,
        counts: Range<u64>,
        mut search: impl FnMut(&mut Self, usize, u64) -> Option<T>,
    ) -> Option<T> {
        let mut end = counts.end;
        while let Some(last) = self.before(end).filter(|&last| last >= counts.start && !self.is_interrupted())
        {
            end = last + 1;
            let (index, interval) = self.interval_of(last)?;
            let start = interval.start.max(counts.start);
            self.replayer.seek(&self.journal.intervals[index], start);
            if let Some(found) = search(self, index, end) {
                return Some(found);
            }
            end = start;
        }
        None
    }

    /// The last count before `before` at which the PC was one of `addresses`, and `is_wanted` held.
    pub(super) fn last_visit(
        &mut self,
        addresses: &[u32],
        mut before: u64,
        is_wanted: impl Fn(&InstructionRecord) -> bool,
    ) -> Option<u64> {
        let is_wanted = |record: &InstructionRecord| addresses.contains(&record.pc) && is_wanted(record);
        let (start, trace_cache) = &self.trace_cache;
        if let Some(near) =
            before.checked_sub(*start).and_then(|length| trace_cache.get(..usize::try_from(length).ok()?))
        {
            if let Some(index) = near.iter().rposition(is_wanted) {
                return Some(start + index as u64);
            }
            before = *start;
        }
        self.search_back(0..before, |this, index, end| {
            let mut found = None;
            this.replayer.set_breakpoints(addresses.to_vec());
            while this.replayer.now() < end {
                if is_wanted(&this.replayer.record()) {
                    found = Some(this.replayer.now());
                }
                if !this.replayer.advance(&this.journal.intervals[index], end, &[], &mut |_| {}) {
                    break;
                }
            }
            found
        })
    }

    /// The first of `counts` at which the PC was one of `addresses`, and the stack pointer at least `sp`.
    pub(super) fn first_visit(&mut self, addresses: &[u32], mut counts: Range<u64>, sp: u32) -> Option<u64> {
        while counts.contains(&self.shown(counts.start)) {
            counts.start = self.shown(counts.start);
            let (index, interval) = self.interval_of(counts.start)?;
            let (interval, end) = (&self.journal.intervals[index], interval.end.min(counts.end));
            self.replayer.seek(interval, counts.start);
            self.replayer.set_breakpoints(addresses.to_vec());
            while self.replayer.now() < end {
                let at = self.replayer.record();
                if addresses.contains(&at.pc) && at.sp >= sp {
                    return Some(self.replayer.now());
                }
                self.replayer.advance(interval, end, &[], &mut |_| {}).then_some(())?;
            }
            counts.start = end;
        }
        None
    }

    /// Replays towards `end` until a point or the plan may have to stop it.
    fn advance(&mut self, index: usize, end: u64, plan: Option<&Plan>, state: &SpeState) -> bool {
        let limit = self.point_checker.next_deadline(plan, state).min(end);
        self.replayer.set_breakpoints(self.point_checker.breakpoints(plan));
        let PointChecker { watches, accesses, .. } = &mut self.point_checker;
        self.replayer
            .advance(&self.journal.intervals[index], limit, watches, &mut |access| accesses.push(access))
    }

    fn reset_point_checker(&mut self) -> SpeState {
        let state = self.replayer.state();
        self.point_checker.forget_watched_values();
        self.point_checker.update(self.points, &state);
        state
    }

    /// The last of `counts` at which a breakpoint or watchpoint stops a thread that is going backward.
    pub(super) fn last_stop(&mut self, counts: Range<u64>) -> Option<(u64, StopInfo)> {
        self.search_back(counts, |this, index, end| {
            let (mut found, mut state) = (None, this.reset_point_checker());
            while state.instructions() < end && !this.is_interrupted() {
                if let Some(stop_info) =
                    this.point_checker.breakpoint_hits(this.points, &state, None, HitCounting::Skip)
                {
                    found = Some((state.instructions(), stop_info));
                }
                if !this.advance(index, end, None, &state) {
                    break;
                }
                state = this.replayer.state();
                if let Some(mut stop_info) =
                    this.point_checker.watch_hits(this.points, &state, HitCounting::Skip)
                {
                    if let Reason::Watchpoint(hits) = &mut stop_info.reason {
                        hits.iter_mut().for_each(|hit| std::mem::swap(&mut hit.old, &mut hit.new));
                    }
                    found = Some((state.instructions() - 1, stop_info));
                }
            }
            found.filter(|_| !this.is_interrupted())
        })
    }

    /// Replays forward with the same stops as the real thread would have, at most to `end`. There, and at the present, the
    /// reason is [`Reason::HistoryEnds`].
    pub(super) fn play(&mut self, mut plan: Option<&mut Plan>, from: &SpeState, end: u64) -> (u64, StopInfo) {
        let (mut now, mut checked) = (
            from.instructions(),
            Some(CheckedBreakpoints { moment: from.moment(), rank: from.rank(&from.focus) }),
        );
        if let Some(stop_info) = plan.as_mut().and_then(|plan| plan.advance(from)) {
            return (now, stop_info);
        }
        while let Some((index, mut counts)) = self.interval_of(now).filter(|_| now < end) {
            counts.end = counts.end.min(end);
            self.replayer.seek(&self.journal.intervals[index], now);
            let mut state = self.reset_point_checker();
            while now < counts.end && self.advance(index, counts.end, plan.as_deref(), &state) {
                state = self.replayer.state();
                now = state.instructions();
                let stop_info =
                    self.point_checker.check_stop(self.points, &mut checked, plan.as_deref_mut(), &state);
                if let Some(stop_info) =
                    stop_info.or_else(|| self.is_interrupted().then(|| Reason::Interrupted.into()))
                {
                    return (now, stop_info);
                }
            }
            now = self.shown(counts.end);
        }
        (self.present().min(end), Reason::HistoryEnds.into())
    }
}
