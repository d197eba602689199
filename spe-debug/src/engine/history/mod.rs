//! Reverse execution. The real SPE stays in the present, and a private one replays its journal.
//!
//! A point in history is a count of instructions. No chapter of the journal is shown until a replay of it
//! has ended with the registers that the real SPE had, so history may end early but is never made up.

mod journal;
mod player;
mod rewind;
mod timeline;

pub(super) use self::journal::{Input, Journal};
use self::player::Player;
use self::timeline::Timeline;
use super::plan::{Arrival, Plan};
use super::state::Focus;
use super::{Debugger, Error, Event, Motion, SpeState, ThreadId};
use crate::lock;

/// A thread that is shown as it once was.
pub(super) struct Past {
    pub(super) thread: ThreadId,
    player: Player,
    pub(super) focus: Focus,
}

impl Past {
    pub(super) fn state(&self) -> SpeState {
        SpeState { focus: self.focus.clone(), ..self.player.state() }
    }

    /// Instructions from here to the present.
    pub(super) fn age(&self) -> u64 {
        self.player.present.instructions() - self.player.now()
    }
}

/// A motion through history.
pub(super) enum Errand {
    Forward(Option<Plan>),
    /// To this count, or to the beginning.
    Backward(Option<(u64, Focus)>),
}

impl Debugger {
    /// Takes `thread` backward, while all others stay as they are. [`Self::wait`] then gives the outcome
    /// at once. `Until`, `UntilLocation` and `Advance` have no reverse, and `Finish` goes to the call.
    ///
    /// Breakpoints and watchpoints stop it, if their conditions hold, but count no hits.
    pub(crate) fn reverse(&mut self, thread: ThreadId, motion: Motion) -> Result<(), Error> {
        self.world.interrupt.store(false, std::sync::atomic::Ordering::SeqCst);
        if !self.is_recording() {
            return Err(Error::NotRecording);
        }
        let from = self.state(thread)?;
        let course = rewind::Course::new(&motion, &from)?;
        self.travel(thread, |timeline| Errand::Backward(timeline.goal(&course, &from)))
    }

    pub(super) fn run_errand(&mut self, thread: ThreadId, errand: Errand) -> Result<(), Error> {
        self.travel(thread, |_| errand)
    }

    /// Moves `thread` through its history, which may have to be searched to work out the errand.
    fn travel(
        &mut self,
        thread: ThreadId,
        errand: impl FnOnce(&mut Timeline<'_>) -> Errand,
    ) -> Result<(), Error> {
        let from = self.state(thread)?;
        let mut shared = self.world.lock();
        let mut player = match self.past.take().filter(|past| past.thread == thread) {
            Some(past) => past.player,
            None => {
                let snapshot = shared.snapshot(thread)?;
                let processor = snapshot.unedited.as_ref().unwrap_or(&snapshot.state.processor).clone();
                Player::new(SpeState { processor, ..snapshot.state.clone() })?
            }
        };
        let journal = shared.stopped_thread(thread)?.journal.clone();
        let (mut journal, interrupt) = (lock(&journal), &self.world.interrupt);
        let mut timeline = Timeline::new(thread, &mut player, &mut journal, &mut shared.points, interrupt);
        let mut errand = errand(&mut timeline);
        let (count, Arrival { reason, focus }) = match &mut errand {
            Errand::Forward(plan) => timeline.play(plan.as_mut(), &from),
            Errand::Backward(goal) => timeline.rewind(goal.clone(), from.instructions()),
        };
        self.errand = Some((thread, errand));
        if count < timeline.present() && timeline.seek(count) {
            self.past = Some(Past { thread, player, focus });
        }
        self.world.tell(&mut shared, Event::Stopped { thread, reason });
        Ok(())
    }
}
