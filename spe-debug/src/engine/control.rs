//! Starting, resuming, waiting for and ending the program.

use std::ffi::OsString;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use spe_sim::Image;
use spe_sim::internal::Activity;

use super::history::ReplayMotion;
use super::plan::{Plan, Start};
use super::scheduler_lock::{Purpose, SchedulerLock, SchedulerLocking};
use super::state::{CheckedBreakpoints, Focus};

use super::inferior::{Inferior, InferiorState, Mode, Origin, RunState, Snapshot};
use super::{
    Debugger, Direction, Ending, Error, Event, Interrupter, Launcher, Link, Motion, OnDrop, Point, Reason,
    ThreadId,
};
use crate::lock;

/// How often a waiting front end checks for an interrupt. A signal handler sets that, so it cannot notify a
/// condition variable.
const INTERRUPT_POLL: Duration = Duration::from_millis(10);

impl Debugger {
    pub(super) fn new(launcher: Option<Arc<Launcher>>, on_drop: OnDrop) -> Debugger {
        Debugger {
            inferior: Inferior::new(if launcher.is_some() { Origin::Launcher } else { Origin::Host }),
            launcher,
            arguments: None,
            launched: None,
            past: None,
            replay_motion: None,
            put_cursor: None,
            has_started: false,
            on_drop,
            scheduler_locking: SchedulerLocking::Step,
            saved_failure: None,
        }
    }

    /// The debugger of a program that `launcher` runs. Nothing runs until it is started.
    pub fn launching(image: &Image, launcher: Arc<Launcher>) -> Debugger {
        let debugger = Debugger::new(Some(launcher), OnDrop::Kill);
        debugger.inferior.lock().points.replace_programs(image);
        debugger
    }

    /// The debugger of whichever SPEs a host attaches through the link.
    pub(crate) fn hosted(on_drop: OnDrop) -> (Debugger, Link) {
        let debugger = Debugger::new(None, on_drop);
        let link = Link { inferior: debugger.inferior.clone(), epoch: 0 };
        (debugger, link)
    }

    /// Whether the SPEs belong to a host program, which cannot be started again from here.
    pub(crate) fn is_hosted(&self) -> bool {
        self.inferior.hosted && self.saved_failure.is_none()
    }

    /// Whether a program is under way, stopped or not.
    pub(crate) fn is_alive(&self) -> bool {
        matches!(self.inferior.lock().mode, Mode::Running | Mode::Stopped)
    }

    /// Whether [`Self::wait`] still has a stop or an exit to report.
    pub(crate) fn is_running(&self) -> bool {
        let shared = self.inferior.lock();
        let is_outcome = |event: &Event| matches!(event, Event::Stopped { .. } | Event::Exited(_));
        self.has_started && (shared.mode == Mode::Running || shared.events.iter().any(is_outcome))
    }

    /// A handle with which any thread can stop the program.
    pub(crate) fn interrupter(&self) -> Interrupter {
        Interrupter(self.inferior.clone())
    }

    /// Replaces the program's arguments from the next start on.
    pub(crate) fn set_arguments(&mut self, arguments: Vec<OsString>) {
        self.arguments = Some(arguments);
    }

    /// Starts the program afresh, killing it first if it is alive, and returns the first thread. Every SPE is
    /// then stopped before its first instruction, as for [`Reason::Entry`], and no event is pending.
    /// Breakpoints remain, with their hit counts cleared, and so do watchpoints unless the file has changed.
    ///
    /// Inside a host, it waits until the first SPE starts. It fails once that SPE has been resumed.
    pub(crate) fn start(&mut self) -> Result<ThreadId, Error> {
        if let Some((thread, _)) = self.saved_failure {
            return Ok(thread);
        }
        if let Some(launcher) = self.launcher.clone() {
            self.launch(launcher)?;
        }
        let mut shared = self.inferior.lock();
        let all_have_entered = |shared: &InferiorState| {
            self.is_hosted() || shared.live_threads().count() == shared.threads.len()
        };
        while shared.mode == Mode::Starting || shared.mode == Mode::Stopped && !all_have_entered(&shared) {
            shared = self.inferior.wait_for_change(shared);
        }
        if shared.mode != Mode::Stopped || shared.last_stopped.is_some() {
            return Err(match shared.events.pop_back_if(|event| matches!(event, Event::Exited(_))) {
                Some(Event::Exited(ending)) => Error::Launch(ending),
                _ => Error::Hosted,
            });
        }
        shared.events.clear();
        self.has_started = true;
        shared.live_threads().map(|(id, _)| id).next().ok_or(Error::NotStarted)
    }

    fn launch(&mut self, launcher: Arc<Launcher>) -> Result<(), Error> {
        self.kill();
        let mut shared = self.inferior.lock();
        shared.points.clear_hits();
        let link = Link { inferior: self.inferior.clone(), epoch: shared.epoch };
        let arguments = self.arguments.clone();
        let host = move || link.end(launcher(link.clone(), arguments));
        let thread = std::thread::Builder::new().name("host".into()).spawn(host);
        self.launched =
            Some(thread.map_err(|error| Error::System(format!("Cannot start a thread: {error}")))?);
        shared.mode = Mode::Starting;
        Ok(())
    }

    /// Ends the program, stopped or running, and drops all pending events. Inside a host, the process ends
    /// once the debugger is dropped.
    pub(crate) fn kill(&mut self) {
        self.past = None;
        let mut shared = self.inferior.lock();
        shared.events.clear();
        if self.saved_failure.is_some() {
            return;
        }
        if !matches!(shared.mode, Mode::NoProgram | Mode::Detached) {
            self.inferior.set_mode(&mut shared, Mode::Killing);
        }
        let Some(launched) = self.launched.take() else { return };
        shared.threads.values().for_each(|thread| thread.handle.request_stop());
        drop(shared);
        let _ = launched.join();
        let mut shared = self.inferior.lock();
        shared.forget_program();
        shared.events.clear();
        shared.mode = Mode::NoProgram;
    }

    /// Lets the program run on without the debugger. If the debugger launched it, waits for it and returns
    /// how it ended.
    pub(crate) fn detach(&mut self) -> Option<Ending> {
        self.past = None;
        let mut shared = self.inferior.lock();
        if matches!(shared.mode, Mode::NoProgram | Mode::Killing) {
            return None;
        }
        self.inferior.set_mode(&mut shared, Mode::Detached);
        drop(shared);
        let _ = self.launched.take()?.join();
        let mut shared = self.inferior.lock();
        shared.mode = Mode::NoProgram;
        std::mem::take(&mut shared.events).into_iter().find_map(|event| match event {
            Event::Exited(ending) => Some(ending),
            _ => None,
        })
    }

    pub(crate) fn set_scheduler_locking(&mut self, locking: SchedulerLocking) {
        self.scheduler_locking = locking;
    }

    /// Has `thread` make `motion`, while the others run as far as scheduler locking lets them. [`Self::wait`] returns
    /// the outcome.
    ///
    /// A stop in any thread ends the motion. A thread that is in the past replays its history while the
    /// others stay stopped. Resuming any other thread first returns it to the present.
    pub(crate) fn resume(&mut self, thread: ThreadId, motion: Motion) -> Result<(), Error> {
        self.check_not_core_file()?;
        self.inferior.interrupt.store(false, Ordering::SeqCst);
        let start = match motion {
            // `continue` needs no state of the thread, which may have exited.
            Motion::Continue => Start::Run(None),
            _ => Plan::begin(&motion, &self.state(thread)?)?,
        };
        self.past.take_if(|past| past.thread != thread);
        let plan = match start {
            Start::Run(plan) if self.past.is_some() => {
                return self.replay(thread, ReplayMotion::Forward(plan));
            }
            Start::Run(plan) => plan,
            Start::Refocus(focus) if self.past.is_none() && self.has_later_breakpoint(thread)? => {
                Some(Plan::refocusing(focus, &self.state(thread)?))
            }
            Start::Refocus(focus) => {
                self.refocus(thread, focus)?;
                self.inferior.post_event(
                    &mut self.inferior.lock(),
                    Event::Stopped { thread, reason: Reason::Stepped },
                );
                return Ok(());
            }
        };
        let mut shared = self.inferior.lock();
        shared.check_stopped()?;
        shared.threads.values_mut().for_each(|record| record.plan = None);
        if let Some(record) = shared.threads.get_mut(&thread).filter(|_| plan.is_some()) {
            record.checked = record.snapshot.as_ref().map(|Snapshot { state, .. }| CheckedBreakpoints {
                moment: state.moment(),
                rank: state.rank(&state.focus),
            });
            record.plan = plan;
        }
        (shared.last_stopped, self.replay_motion, self.put_cursor) = (Some(thread), None, None);
        shared.scheduler_lock = match self.scheduler_locking {
            SchedulerLocking::On => Some(SchedulerLock::new(thread, Purpose::Exclusive)),
            SchedulerLocking::Step if motion != Motion::Continue => {
                Some(SchedulerLock::new(thread, Purpose::Step))
            }
            _ => None,
        };
        self.inferior.resume_all(&mut shared);
        Ok(())
    }

    /// [`Self::resume`] or [`Self::reverse`], as `direction` says.
    pub(crate) fn resume_in(
        &mut self,
        direction: Direction,
        thread: ThreadId,
        motion: Motion,
    ) -> Result<(), Error> {
        match direction {
            Direction::Forward => self.resume(thread, motion),
            Direction::Backward => self.reverse(thread, motion),
        }
    }

    /// Continues the last motion, as if the thread `stopped` had not just stopped at a point or an exception.
    pub(crate) fn continue_motion(&mut self, stopped: ThreadId) -> Result<(), Error> {
        let mut shared = self.inferior.lock();
        shared.check_stopped()?;
        if self.inferior.interrupt.load(Ordering::SeqCst) {
            self.inferior
                .post_event(&mut shared, Event::Stopped { thread: stopped, reason: Reason::Interrupted });
        } else if let Some((thread, replay_motion)) = self.replay_motion.take() {
            drop(shared);
            self.replay(thread, replay_motion)?;
        } else {
            self.inferior.resume_all(&mut shared);
        }
        Ok(())
    }

    /// Whether a breakpoint is on a later line that begins at the thread's current instruction.
    fn has_later_breakpoint(&self, thread: ThreadId) -> Result<bool, Error> {
        let (state, points) = (self.state(thread)?, self.points());
        let mut places = points.iter().filter(|point| point.applies_to(thread)).flat_map(Point::places);
        Ok(places.any(|at| state.is_at(at.place) && state.rank(&Focus::on(at)) > state.rank(&state.focus)))
    }

    fn refocus(&mut self, thread: ThreadId, focus: Focus) -> Result<(), Error> {
        match &mut self.past {
            Some(past) => past.focus = focus,
            None => self.inferior.lock().snapshot(thread)?.state.focus = focus,
        }
        Ok(())
    }

    /// Shows a thread in the frame and at the line of `point`, one of the breakpoints that it has stopped at.
    pub(crate) fn focus_on_point(&mut self, thread: ThreadId, point: &Point) -> Result<(), Error> {
        let state = self.state(thread)?;
        let here = point.places().iter().find(|at| state.is_at(at.place));
        here.map_or(Ok(()), |at| self.refocus(thread, Focus::on(at)))
    }

    /// Returns the next event. It waits for at most `timeout`, and not at all if nothing is running.
    pub(crate) fn wait(&mut self, timeout: Option<Duration>) -> Option<Event> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut shared = self.inferior.lock();
        loop {
            if shared.mode == Mode::Running
                && self.inferior.interrupt.load(Ordering::SeqCst)
                && let Some(thread) = shared.thread_to_interrupt()
            {
                self.inferior.stop(&mut shared, thread, Reason::Interrupted);
            }
            if shared.mode == Mode::Running {
                self.inferior.review_scheduler_lock(&mut shared);
            }
            match shared.events.front() {
                _ if !self.has_started => return None,
                Some(Event::Stopped { .. }) if !shared.no_thread_is_executing() => {}
                Some(_) => return shared.events.pop_front(),
                None if matches!(shared.mode, Mode::Starting | Mode::Running) => {}
                None => return None,
            }
            let left = deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return None;
            }
            let woken = self.inferior.front_end_wakeup.wait_timeout(shared, left.min(INTERRUPT_POLL));
            shared = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Whether history is kept for [`Self::reverse`]. It is, unless [`Self::set_recording`] says otherwise.
    pub(crate) fn is_recording(&self) -> bool {
        self.inferior.lock().recording
    }

    /// Switches the recording of history. Switching it off drops all history, and lets DMA run at full speed.
    pub(crate) fn set_recording(&mut self, recording: bool) {
        let mut shared = self.inferior.lock();
        shared.recording = recording;
        shared.points.generation += 1;
        if !recording {
            (self.past, *lock(&shared.put_log)) = Default::default();
            shared.threads.values().for_each(|thread| lock(&thread.journal).clear());
        }
        shared.notify_threads();
    }
}

impl InferiorState {
    /// The thread in which to report an interrupt: a running one if possible, and among those the one last
    /// resumed.
    fn thread_to_interrupt(&self) -> Option<ThreadId> {
        let priority = |id, run_state, activity| {
            (
                run_state != RunState::ReturnedToHost,
                activity == Activity::Running,
                Some(id) == self.last_stopped,
            )
        };
        let ranked = self.live_threads().map(|(id, thread)| {
            (priority(id, thread.run_state, thread.handle.activity()), std::cmp::Reverse(id))
        });
        ranked.max().map(|(_, id)| id.0)
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        match self.on_drop {
            OnDrop::Kill => self.kill(),
            OnDrop::Detach => drop(self.detach()),
        }
    }
}
