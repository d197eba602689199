//! Reverse execution, by record and replay. The real SPE stays in the present, and a private one replays its
//! journal.
//!
//! A point in history is an instruction count. An interval of the journal is shown only after a replay of it
//! has ended with the registers that the real SPE had, so history may end early but is never wrong.

mod journal;
mod replayer;
mod rewind;
mod timeline;

pub(super) use self::journal::{Batch, Input, Journal};
use self::replayer::Replayer;
use self::timeline::Timeline;
use super::plan::{Plan, StopInfo};
use super::state::Focus;
use super::{Debugger, Error, Event, Motion, SpeState, ThreadId};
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
}

impl Debugger {
    /// Runs `thread` backward, while all others stay as they are. [`Self::wait`] then returns the outcome at
    /// once. `Until`, `UntilLocation` and `Advance` have no reverse, and `Finish` goes to the call.
    ///
    /// Breakpoints and watchpoints stop it if their conditions hold, but count no hits.
    pub(crate) fn reverse(&mut self, thread: ThreadId, motion: Motion) -> Result<(), Error> {
        self.inferior.interrupt.store(false, std::sync::atomic::Ordering::SeqCst);
        if !self.is_recording() {
            return Err(Error::NotRecording);
        }
        let from = self.state(thread)?;
        let reverse_goal = rewind::ReverseGoal::new(&motion, &from)?;
        self.move_in_history(thread, |timeline| ReplayMotion::Backward(timeline.goal(&reverse_goal, &from)))
    }

    pub(super) fn replay(&mut self, thread: ThreadId, replay_motion: ReplayMotion) -> Result<(), Error> {
        self.move_in_history(thread, |_| replay_motion)
    }

    /// Moves `thread` through its history. `replay_motion` works out where to, for which it may search the
    /// history.
    fn move_in_history(
        &mut self,
        thread: ThreadId,
        replay_motion: impl FnOnce(&mut Timeline<'_>) -> ReplayMotion,
    ) -> Result<(), Error> {
        let from = self.state(thread)?;
        let mut shared = self.inferior.lock();
        let mut replayer = match self.past.take().filter(|past| past.thread == thread) {
            Some(past) => past.replayer,
            None => {
                let snapshot = shared.snapshot(thread)?;
                let processor = snapshot.unedited.as_ref().unwrap_or(&snapshot.state.processor).clone();
                Replayer::new(SpeState { processor, ..snapshot.state.clone() })?
            }
        };
        let journal = shared.stopped_thread(thread)?.journal.clone();
        let (mut journal, interrupt) = (lock(&journal), &self.inferior.interrupt);
        let mut timeline = Timeline::new(thread, &mut replayer, &mut journal, &mut shared.points, interrupt);
        let mut replay_motion = replay_motion(&mut timeline);
        let (count, StopInfo { reason, focus }) = match &mut replay_motion {
            ReplayMotion::Forward(plan) => timeline.play(plan.as_mut(), &from),
            ReplayMotion::Backward(goal) => timeline.rewind(goal.clone(), from.instructions()),
        };
        self.replay_motion = Some((thread, replay_motion));
        if count < timeline.present() && timeline.seek(count) {
            self.past = Some(ReplayedThread { thread, replayer, focus });
        }
        self.inferior.post_event(&mut shared, Event::Stopped { thread, reason });
        Ok(())
    }
}
