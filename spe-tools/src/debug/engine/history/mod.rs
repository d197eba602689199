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
        SpeState { focus: self.focus, ..self.player.state() }
    }

    /// Instructions from here to the present.
    pub(super) fn age(&self) -> u64 {
        self.player.present.instructions() - self.player.now()
    }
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
        self.travel(thread, |timeline| timeline.rewind(&course, &from))
    }

    /// Takes the thread that is in the past forward.
    pub(super) fn move_through_past(&mut self, thread: ThreadId, plan: Option<Plan>) -> Result<(), Error> {
        self.travel(thread, |timeline| timeline.play(plan))
    }

    /// `journey` gives the count at which it ends.
    fn travel(
        &mut self,
        thread: ThreadId,
        journey: impl FnOnce(&mut Timeline<'_>) -> (u64, Arrival),
    ) -> Result<(), Error> {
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
        let (count, Arrival { reason, focus }) = journey(&mut timeline);
        if count < timeline.present() && timeline.seek(count) {
            self.past = Some(Past { thread, player, focus });
        }
        self.world.tell(&mut shared, Event::Stopped { thread, reason });
        Ok(())
    }
}
