//! Reverse execution, by record and replay. The real SPE stays in the present, and a private one replays its
//! journal.
//!
//! A point in history is an instruction count. An interval of the journal is shown only after a replay of it
//! has ended with the registers that the real SPE had, so history may end early but is never wrong.

mod journal;
mod main_storage;
mod replayer;
mod rewind;
mod timeline;

pub(super) use self::journal::{Batch, Input, Journal};
pub(super) use self::main_storage::PutCursor;
use self::replayer::Replayer;
use self::timeline::Timeline;
use super::plan::{Plan, StopInfo};
use super::state::Focus;
use super::{Debugger, Error, Event, Motion, Reason, SpeState, ThreadId};
use crate::lock;

/// A thread that is shown at an earlier point of its history.
pub(super) struct ReplayedThread {
    pub(super) thread: ThreadId,
    replayer: Replayer,
    pub(super) focus: Focus,
}

impl ReplayedThread {
    pub(super) fn state(&self) -> SpeState {
        SpeState { focus: self.focus.clone(), ..self.replayer.state() }
    }

    /// How many instructions it is behind the present.
    pub(super) fn age(&self) -> u64 {
        self.replayer.present.instructions() - self.replayer.now()
    }
}

/// A motion through history.
pub(super) enum ReplayMotion {
    Forward(Option<Plan>),
    /// To this instruction count, or for `None` to the beginning.
    Backward(Option<(u64, Focus)>),
    /// `reverse-continue`, which alone follows a watched put to another thread.
    BackToStop,
}

impl Debugger {
    /// Runs `thread` backward, while all others stay as they are. [`Self::wait`] then returns the outcome at
    /// once. `Until`, `UntilLocation` and `Advance` have no reverse, and `Finish` goes to the call.
    ///
    /// Breakpoints and watchpoints stop it if their conditions hold, but count no hits.
    pub(crate) fn reverse(&mut self, thread: ThreadId, motion: Motion) -> Result<(), Error> {
        self.check_not_core_file()?;
        self.inferior.interrupt.store(false, std::sync::atomic::Ordering::SeqCst);
        if !self.is_recording() {
            return Err(Error::NotRecording);
        }
        let from = self.state(thread)?;
        let replay_motion = match rewind::ReverseGoal::new(&motion, &from)? {
            rewind::ReverseGoal::Continue => ReplayMotion::BackToStop,
            goal => {
                let goal = self.with_timeline(thread, |timeline| {
                    (timeline.goal(&goal, &from), from.instructions(), from.focus.clone())
                })?;
                ReplayMotion::Backward(goal)
            }
        };
        self.replay(thread, replay_motion)
    }

    /// Moves `thread` through its history. A watched put may lead to another thread instead.
    pub(super) fn replay(&mut self, thread: ThreadId, mut replay_motion: ReplayMotion) -> Result<(), Error> {
        let (thread, reason) = loop {
            let from = self.state(thread)?;
            let put = self.next_watched_put(thread, &from, &replay_motion);
            let reason = self.with_timeline(thread, |timeline| {
                let (count, StopInfo { reason, focus }) = match (&mut replay_motion, &put) {
                    (ReplayMotion::Forward(plan), _) => {
                        timeline.play(plan.as_mut(), &from, put.as_ref().map_or(u64::MAX, |it| it.count))
                    }
                    (_, Some(put)) => {
                        timeline.rewind(Some((put.count, Focus::Innermost)), from.instructions())
                    }
                    (ReplayMotion::Backward(goal), None) => {
                        timeline.rewind(goal.clone(), from.instructions())
                    }
                    (ReplayMotion::BackToStop, None) => timeline.rewind(None, from.instructions()),
                };
                (reason, count, focus)
            })?;
            let has_reached_put = match replay_motion {
                ReplayMotion::Forward(_) => matches!(reason, Reason::HistoryEnds),
                _ => matches!(reason, Reason::Stepped),
            };
            match put
                .filter(|_| has_reached_put)
                .map(|put| self.stop_at_put(thread, &from, put, &replay_motion))
                .transpose()?
            {
                None => break (thread, reason),
                Some(Some(stop)) => break stop,
                Some(None) => {}
            }
        };
        self.replay_motion = Some((thread, replay_motion));
        self.inferior.post_event(&mut self.inferior.lock(), Event::Stopped { thread, reason });
        Ok(())
    }

    /// Lets `search` use the history of `thread`, which may have exited. The thread is then shown at the instruction count
    /// and with the focus that `search` gives.
    fn with_timeline<T>(
        &mut self,
        thread: ThreadId,
        search: impl FnOnce(&mut Timeline<'_>) -> (T, u64, Focus),
    ) -> Result<T, Error> {
        let shared = &mut *self.inferior.lock();
        shared.check_stopped()?;
        let record = shared.threads.get(&thread).ok_or(Error::NoThread(thread))?;
        let snapshot = record.snapshot.as_ref().ok_or(Error::NoThread(thread))?;
        let mut replayer = match self.past.take().filter(|past| past.thread == thread) {
            Some(past) => past.replayer,
            None => {
                let processor = snapshot.unedited.as_ref().unwrap_or(&snapshot.state.processor).clone();
                Replayer::new(SpeState { processor, ..snapshot.state.clone() })?
            }
        };
        let (mut journal, interrupt) = (lock(&record.journal), &self.inferior.interrupt);
        let mut timeline = Timeline::new(thread, &mut replayer, &mut journal, &mut shared.points, interrupt);
        let (found, count, focus) = search(&mut timeline);
        let count = timeline.shown(count);
        if count < timeline.present() && timeline.seek(count) {
            self.past = Some(ReplayedThread { thread, replayer, focus });
        }
        Ok(found)
    }
}
