//! Watchpoints on main storage in the past. They search the log of puts, since a replay moves no data there.

use super::super::point_checker::{HitCounting, put_hits};
use super::super::state::Focus;
use super::super::{Debugger, Error, Reason, SpeState, ThreadId};
use super::ReplayMotion;
use crate::lock;

/// A watched put that lies on the way of a motion.
pub(super) struct PutOnTheWay {
    /// Its index in the log.
    index: usize,
    /// How far the moving thread goes before it gets there.
    pub(super) count: u64,
}

/// Where going back has stopped in the log of puts, so that it can go on from there.
#[derive(Clone, Copy)]
pub(in super::super) struct PutCursor {
    /// The thread that is shown, and its instruction count.
    thread: ThreadId,
    count: u64,
    /// The put's index in the log.
    index: usize,
}

impl Debugger {
    /// The first watched put that `thread` meets, if it makes `motion` from the state `from`.
    pub(super) fn next_watched_put(
        &self,
        thread: ThreadId,
        from: &SpeState,
        motion: &ReplayMotion,
    ) -> Option<PutOnTheWay> {
        let shared = self.inferior.lock();
        let (log, now) = (lock(&shared.put_log), from.instructions());
        let is_watched = |index: &usize| shared.points.triggered_by(&log.puts[*index]).next().is_some();
        let own =
            |index: usize| Some(&log.puts[index]).filter(|put| put.thread == thread).map(|put| put.issued_at);
        let (all, cursor) =
            (0..log.puts.len(), self.put_cursor.filter(|it| it.thread == thread && it.count == now));
        let (index, count) = match motion {
            ReplayMotion::Forward(_) => all
                .filter(is_watched)
                .find_map(|index| Some((index, own(index).filter(|&at| at >= now)? + 1)))?,
            ReplayMotion::Backward(goal) => {
                let passed = goal.as_ref().map_or(0, |it| it.0)..now;
                all.rev()
                    .filter(is_watched)
                    .find_map(|index| Some((index, own(index).filter(|at| passed.contains(at))?)))?
            }
            ReplayMotion::BackToStop => {
                let index = (0..cursor.map_or_else(|| log.first_after(thread, now), |it| it.index))
                    .rev()
                    .find(is_watched)?;
                // Threads are known to be in order only at their puts.
                (index, own(index).or_else(|| (index..log.puts.len()).find_map(own)).unwrap_or(now).min(now))
            }
        };
        Some(PutOnTheWay { index, count })
    }

    /// Shows the thread that made `put` at its command, or if it has no such history, leaves `thread` where it is. Gives
    /// the stop, or `None` if no watchpoint's condition holds there.
    pub(super) fn stop_at_put(
        &mut self,
        thread: ThreadId,
        from: &SpeState,
        put: PutOnTheWay,
        motion: &ReplayMotion,
    ) -> Result<Option<(ThreadId, Reason)>, Error> {
        let log = self.inferior.lock().put_log.clone();
        let (found, is_forward) =
            (lock(&log).puts[put.index].clone(), matches!(motion, ReplayMotion::Forward(_)));
        let visit = |debugger: &mut Debugger, thread, count| {
            debugger.with_timeline(thread, |it| (it.seek(count), count, Focus::Innermost))
        };
        let is_shown = found.thread != thread && visit(self, found.thread, found.issued_at).unwrap_or(false);
        if found.thread != thread && !is_shown {
            visit(self, thread, put.count)?;
        }
        let shown = if is_shown { found.thread } else { thread };
        let state = self.state(shown).unwrap_or_else(|_| from.clone());

        let mut shared = self.inferior.lock();
        let points = put_hits(&mut shared.points, &found, &state, HitCounting::Skip);
        let (log, program) =
            (lock(&log), shared.points.programs.get(found.program).unwrap_or(&state.program));
        let hit = |point| found.hit(point, log.puts.range(put.index + 1..).rev(), &state, program);
        let mut hits: Vec<_> = points.into_iter().filter_map(hit).collect();
        drop((log, shared));
        if hits.is_empty() {
            visit(self, thread, put.count)?;
            self.put_cursor = Some(PutCursor { thread, count: put.count, index: put.index });
            return Ok(None);
        }
        if !is_forward {
            hits.iter_mut().for_each(|hit| std::mem::swap(&mut hit.old, &mut hit.new));
            self.put_cursor =
                Some(PutCursor { thread: shown, count: state.instructions(), index: put.index });
        }
        Ok(Some((shown, Reason::Watchpoint(hits))))
    }
}
