//! The engine's agent in one SPE: a supervisor that runs on the SPE's own thread, and decides when it stops.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use spe_isa::LS_SIZE;
use spe_sim::internal::gameos::GROUP_EXIT;
use spe_sim::internal::{Processor, Supervisor};
use spe_sim::{Site, Spe, Stop};

use super::access::mark_watches;
use super::history::Journal;
use super::inferior::{Guard, Inferior, InferiorState, Mode, RunState, Snapshot, Thread};
use super::plan::StopInfo;
use super::point_checker::PointChecker;
use super::puts::{PutLog, PutRecorder};
use super::recorder::Recorder;
use super::scheduler_lock::{Purpose, Stage};
use super::state::Focus;
use super::{Event, Exception, ExceptionKind, Link, Reason, SpeState, ThreadId};
use crate::dwarf::Program;
use crate::lock;
use spe_tools::internal::{Delivery, FindingKind, deliver_findings, take_findings};

/// The stop codes of a zero word and of a stack overflow. No host expects these.
pub(crate) const FATAL_STOP_CODES: [u16; 2] = [0, 0x3FFE];

struct Agent {
    link: Link,
    id: ThreadId,
    journal: Arc<Mutex<Journal>>,
    /// `None` until the SPE has run a program.
    program: Option<Program>,
    point_checker: PointChecker,
    breakpoints: Vec<u32>,
    /// Whether the stop that is ending the run has been reported to the front end.
    has_reported: bool,
    /// The checker's report of a stack overflow. For a repeated overflow, the checker stops the run without a
    /// new report.
    overflow: Option<String>,
}

pub(super) fn attach(link: &Link, spe: &mut Spe) {
    let mut shared = link.inferior.lock();
    if shared.epoch != link.epoch || shared.mode == Mode::Detached {
        return;
    }
    shared.created += 1;
    let (id, thread) = (ThreadId(shared.created), Thread::new(spe.handle()));
    let agent = Agent {
        link: link.clone(),
        id,
        journal: thread.journal.clone(),
        program: None,
        point_checker: PointChecker::new(id, 0),
        breakpoints: Vec::new(),
        has_reported: false,
        overflow: None,
    };
    shared.threads.insert(id, thread);
    spe.supervise(Box::new(agent));
}

impl Agent {
    /// This SPE's record, or `None` if the debugger has detached or has started the program again.
    fn thread<'a>(&self, shared: &'a mut InferiorState) -> Option<&'a mut Thread> {
        let is_current = shared.epoch == self.link.epoch && shared.mode != Mode::Detached;
        shared.threads.get_mut(&self.id).filter(|_| is_current && self.program.is_some())
    }

    /// Saves a snapshot of the SPE's state for the front end.
    fn save_snapshot(
        &mut self,
        shared: &mut InferiorState,
        spe: &mut Spe,
        run_state: RunState,
        focus: Focus,
    ) {
        self.apply_edits(shared, spe);
        let (Some(thread), Some(program)) = (self.thread(shared), &self.program) else { return };
        let channels = spe.channel_state();
        let decrementer = Some((channels.decrementer, channels.decrementer_running));
        let state = SpeState { decrementer, focus, ..SpeState::of(spe, program) };
        thread.snapshot = Some(Snapshot { state, channels, unedited: None });
        thread.run_state = run_state;
        if shared.mode != Mode::Running {
            self.link.inferior.front_end_wakeup.notify_all();
        }
    }

    /// Brings the journal up to date, and applies to the SPE the changes that the user has made to its snapshot.
    fn apply_edits(&mut self, shared: &mut InferiorState, spe: &mut Spe) {
        spe.observer_mut::<Recorder>().into_iter().for_each(Recorder::flush);
        let Some(thread) = shared.threads.get_mut(&self.id).filter(|_| shared.epoch == self.link.epoch)
        else {
            return;
        };
        let edits = thread.snapshot.as_mut().and_then(|it| Some((it.unedited.take()?, &it.state.processor)));
        let memory_edited = std::mem::take(&mut thread.memory_edited);
        if memory_edited {
            // Discard the events of the debugger's own writes, so that they hit no watchpoint.
            spe.report_outside_writes();
            spe.observer_mut::<Recorder>().into_iter().for_each(|recorder| recorder.accesses.clear());
            self.point_checker.forget_watched_values();
        }
        if edits.is_some() || memory_edited {
            lock(&self.journal).close(spe);
        }
        if let Some(channels) = thread.channels_before_call.take() {
            spe.restore_tag_status(&channels);
        }
        if let Some((unedited, edited)) = edits {
            // Unless the user set the PC, keep the current one: a library call may have advanced it since the
            // snapshot.
            let pc = if edited.pc == unedited.pc { spe.view().pc() } else { edited.pc };
            Processor { pc, ..edited.clone() }.install(spe);
        }
    }

    /// Blocks this thread for as long as the program is stopped, or a scheduler lock holds it.
    fn wait_while_stopped<'a>(
        &mut self,
        inferior: &'a Inferior,
        shared: Guard<'a>,
        spe: &mut Spe,
        focus: Focus,
    ) -> Guard<'a> {
        self.wait_for_stage(inferior, shared, spe, focus, Stage::Quiet)
    }

    /// Blocks this thread until the program runs, and any scheduler lock has loosened to `needed`.
    fn wait_for_stage<'a>(
        &mut self,
        inferior: &'a Inferior,
        mut shared: Guard<'a>,
        spe: &mut Spe,
        focus: Focus,
        needed: Stage,
    ) -> Guard<'a> {
        let (epoch, id) = (self.link.epoch, self.id);
        let must_wait = |shared: &mut InferiorState| match shared.mode {
            _ if shared.epoch != epoch => false,
            Mode::Running => shared.scheduler_lock.as_ref().is_some_and(|lock| lock.holds_back(id, needed)),
            // While a host process is being killed its SPEs stay blocked, so that it does not act on their stops.
            Mode::Killing => inferior.hosted,
            mode => mode == Mode::Stopped,
        };
        if must_wait(&mut shared) {
            drop(shared);
            let _ = spe.flush_without_waiting();
            shared = inferior.lock();
            self.save_snapshot(&mut shared, spe, RunState::Waiting, focus);
            self.thread(&mut shared).into_iter().for_each(|thread| thread.is_parked = true);
            shared =
                inferior.spe_wakeup.wait_while(shared, must_wait).unwrap_or_else(PoisonError::into_inner);
        }
        self.apply_edits(&mut shared, spe);
        if let Some(thread) = self.thread(&mut shared) {
            (thread.run_state, thread.is_parked) = (RunState::Executing, false);
        }
        shared
    }

    /// Stops the program, and waits until it is resumed.
    fn report<'a>(
        &mut self,
        inferior: &'a Inferior,
        mut shared: Guard<'a>,
        spe: &mut Spe,
        stop_info: StopInfo,
    ) -> Guard<'a> {
        if shared.mode == Mode::Running {
            inferior.stop(&mut shared, self.id, stop_info.reason);
        }
        self.wait_while_stopped(inferior, shared, spe, stop_info.focus)
    }

    /// Stops the program for `exception`, which also involves the SPEs `others`. Returns whether the user has
    /// changed something, so that the SPE should run on.
    fn report_exception(&mut self, spe: &mut Spe, exception: Exception, others: &[u32]) -> bool {
        let inferior = self.link.inferior.clone();
        let mut shared = self.wait_while_stopped(&inferior, inferior.lock(), spe, Focus::Innermost);
        let Some(thread) = self.thread(&mut shared) else { return false };
        if thread.runs_on.is_none() {
            let own = spe.handle();
            let is_involved = |thread: &&mut Thread| {
                others.contains(&thread.handle.id()) && thread.handle.is_in_system_of(&own)
            };
            thread.runs_on = Some(false);
            shared.threads.values_mut().filter(is_involved).for_each(|thread| thread.runs_on = Some(false));
            let is_previous = (exception.site.address + 4) % LS_SIZE == spe.view().pc();
            let focus = if is_previous { Focus::Previous } else { Focus::Innermost };
            shared =
                self.report(&inferior, shared, spe, StopInfo { reason: Reason::Exception(exception), focus });
        }
        self.thread(&mut shared).and_then(|thread| thread.runs_on.take()).unwrap_or(false)
    }

    /// Stops the program for each new finding of the checker. Returns whether there were any.
    fn report_findings(&mut self, spe: &mut Spe) -> bool {
        let findings = take_findings(spe);
        for finding in &findings {
            let report = finding.to_string();
            // A finding about a channel instruction arrives just after it has run, so pick whichever of the
            // two sites the report names first.
            let [here, previous] =
                [0, 4].map(|back| spe.view().site(spe.view().pc().wrapping_sub(back) % LS_SIZE));
            let mention = |site: &Site| report.find(&format!("{site} ")).unwrap_or(usize::MAX);
            let site = if mention(&previous) < mention(&here) { previous } else { here };
            if finding.kind == FindingKind::StackOverflow {
                self.overflow = Some(report.clone());
            }
            self.report_exception(spe, Exception { kind: ExceptionKind::Finding, report, site }, &[]);
        }
        !findings.is_empty()
    }

    fn exception(&self, spe: &Spe, stop: &Stop) -> Option<Exception> {
        let view = spe.view();
        let (here, previous) = (view.pc(), view.pc().wrapping_sub(4) % LS_SIZE);
        let is_expected =
            |code| code == GROUP_EXIT || self.link.inferior.hosted && !FATAL_STOP_CODES.contains(&code);
        let (kind, site) = match stop {
            Stop::Fault(fault) => (ExceptionKind::Fault(fault.kind), fault.site.clone()),
            Stop::Deadlock(_) => (ExceptionKind::Deadlock, view.site(here)),
            Stop::Observer if self.overflow.is_some() => return None,
            Stop::Observer => (ExceptionKind::Finding, view.site(here)),
            Stop::BudgetSpent => (ExceptionKind::BudgetSpent, view.site(here)),
            Stop::Breakpoint => (ExceptionKind::Trap, view.site(previous)),
            Stop::Exit(_) => return None,
            _ => {
                (ExceptionKind::Signal(stop.code().filter(|&code| !is_expected(code))?), view.site(previous))
            }
        };
        Some(Exception { kind, report: stop.report(&view).to_string(), site })
    }

    /// Attaches the recorder only while it is needed, since any observer slows DMA.
    fn update_recorder(&mut self, spe: &mut Spe, put_log: Option<Arc<Mutex<PutLog>>>) {
        let old = spe.take_observer::<Recorder>().map(|old| (old.accesses, old.put_recorder));
        let (accesses, mut put_recorder) = old.unwrap_or_else(|| (Vec::new(), PutRecorder::new(self.id)));
        let (journal, probes) =
            (put_log.is_some().then(|| self.journal.clone()), mark_watches(spe, &self.point_checker.watches));
        (put_recorder.log, put_recorder.program) = (put_log, self.point_checker.program());
        put_recorder.watches.clone_from(&self.point_checker.main_watches);
        if put_recorder.is_needed() || probes.is_some() {
            spe.observe(Box::new(Recorder {
                handle: spe.handle(),
                journal,
                batch: Default::default(),
                watches: self.point_checker.watches.clone(),
                probes,
                accesses,
                has_stopped: false,
                channel_write: None,
                put_recorder,
            }));
        }
    }

    fn set_breakpoints(&mut self, spe: &mut Spe, addresses: Vec<u32>) {
        if addresses != self.breakpoints {
            spe.set_breakpoints(&addresses);
            self.breakpoints = addresses;
        }
    }
}

impl Supervisor for Agent {
    fn run_starting(&mut self, spe: &mut Spe) {
        let inferior = self.link.inferior.clone();
        let mut shared = inferior.lock();
        let Some(index) = spe.view().image().map(|image| shared.points.add_program(image)) else { return };
        if self.program.is_none() || index != self.point_checker.program() {
            self.program = Some(shared.points.programs[index].clone());
            self.point_checker = PointChecker::new(self.id, index);
            lock(&self.journal).clear();
        }
        self.has_reported = false;
        let Some(thread) = self.thread(&mut shared) else { return };
        deliver_findings(spe, Delivery::HoldAndStop);
        if thread.run_state == RunState::NotStarted {
            self.point_checker.forget_watched_values();
            lock(&self.journal).clear();
            inferior.post_event(&mut shared, Event::ThreadStarted { thread: self.id, spe: spe.view().id() });
        }
        self.save_snapshot(&mut shared, spe, RunState::Waiting, Focus::Innermost);
        if shared.mode == Mode::Starting {
            inferior.stop(&mut shared, self.id, Reason::Entry);
        }
    }

    fn before_instructions(&mut self, spe: &mut Spe) -> ControlFlow<Stop, u64> {
        let inferior = self.link.inferior.clone();
        let mut shared = self.wait_while_stopped(&inferior, inferior.lock(), spe, Focus::Innermost);
        loop {
            if shared.mode == Mode::Killing {
                return ControlFlow::Break(Stop::Requested);
            }
            let (Some(_), Some(program)) = (self.thread(&mut shared), &self.program) else {
                spe.take_observer::<Recorder>();
                spe.report_overwritten(false);
                deliver_findings(spe, Delivery::Print);
                self.set_breakpoints(spe, Vec::new());
                return ControlFlow::Continue(u64::MAX);
            };
            let state = SpeState::of(spe, program);
            let InferiorState { threads, points, recording, put_log, scheduler_lock, .. } = &mut *shared;
            let spes = threads.len();
            let thread = threads.get_mut(&self.id).expect("it was just found");
            if self.point_checker.update(points, &state) {
                self.update_recorder(spe, recording.then(|| put_log.clone()));
            }
            spe.report_overwritten(*recording || !self.point_checker.main_watches.is_empty());
            if let Some(recorder) = spe.observer_mut::<Recorder>() {
                self.point_checker.accesses.append(&mut recorder.accesses);
                self.point_checker.puts.append(&mut recorder.put_recorder.watched);
            }
            let mut is_calling = false;
            if let Some(scheduler_lock) = scheduler_lock {
                scheduler_lock.note_progress(self.id, &state);
                is_calling = scheduler_lock.purpose == Purpose::Call;
                if scheduler_lock.holds_back(self.id, Stage::Free)
                    && (thread.plan.is_some() || self.point_checker.may_stop(thread.checked, &state))
                {
                    shared = self.wait_for_stage(&inferior, shared, spe, Focus::Innermost, Stage::Free);
                    continue;
                }
            }
            let checkpoint =
                if *recording { lock(&self.journal).checkpoint_if_due(spe, spes) } else { u64::MAX };
            let stop = match is_calling {
                true => thread.plan.as_mut().and_then(|plan| plan.advance(&state)),
                false => {
                    self.point_checker.check_stop(points, &mut thread.checked, thread.plan.as_mut(), &state)
                }
            };
            match stop {
                Some(stop_info) => shared = self.report(&inferior, shared, spe, stop_info),
                None => {
                    self.set_breakpoints(spe, self.point_checker.breakpoints(thread.plan.as_ref()));
                    let next_deadline = self.point_checker.next_deadline(thread.plan.as_ref(), &state);
                    return ControlFlow::Continue(next_deadline.min(checkpoint));
                }
            }
        }
    }

    fn before_wait(&mut self, spe: &mut Spe) {
        let inferior = self.link.inferior.clone();
        self.save_snapshot(&mut inferior.lock(), spe, RunState::Waiting, Focus::Innermost);
    }

    fn filter_stop(&mut self, spe: &mut Spe, stop: Stop) -> Option<Stop> {
        let is_own = spe.observer_mut::<Recorder>().is_some_and(|it| std::mem::take(&mut it.has_stopped));
        if (self.report_findings(spe) || is_own) && matches!(stop, Stop::Observer) {
            return None;
        }
        let Some(exception) = self.exception(spe, &stop) else { return Some(stop) };
        let others: Vec<u32> = match &stop {
            Stop::Deadlock(deadlock) => deadlock.waiters.iter().map(|waiter| waiter.spe).collect(),
            _ => Vec::new(),
        };
        let is_trap = exception.kind == ExceptionKind::Trap;
        let runs_on = self.report_exception(spe, exception, &others);
        let is_debugged = self.thread(&mut self.link.inferior.lock()).is_some();
        self.has_reported = !(runs_on || is_trap && is_debugged);
        self.has_reported.then_some(stop)
    }

    fn run_finished(&mut self, spe: &mut Spe, stop: &Stop) {
        self.report_findings(spe);
        // A DMA command that was still queued may have faulted since the stop was filtered.
        if let Some(exception) = self.exception(spe, stop).filter(|_| !self.has_reported) {
            self.report_exception(spe, exception, &[]);
        }
        let inferior = self.link.inferior.clone();
        let mut shared = self.wait_while_stopped(&inferior, inferior.lock(), spe, Focus::Innermost);
        if matches!(stop, Stop::Observer) {
            shared.fatal_finding = self.overflow.clone();
        }
        let has_exited = matches!(stop, Stop::Exit(_));
        self.save_snapshot(
            &mut shared,
            spe,
            if has_exited { RunState::NotStarted } else { RunState::ReturnedToHost },
            Focus::Innermost,
        );
        lock(&self.journal).close(spe);
        if let Some(thread) = self.thread(&mut shared).filter(|_| has_exited) {
            *thread = Thread {
                journal: self.journal.clone(),
                snapshot: thread.snapshot.take(),
                ..Thread::new(spe.handle())
            };
            let exited = Event::ThreadExited { thread: self.id, spe: spe.view().id() };
            inferior.post_event(&mut shared, exited);
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let mut shared = self.link.inferior.lock();
        if shared.epoch == self.link.epoch
            && let Some(thread) = shared.threads.remove(&self.id)
            && thread.run_state != RunState::NotStarted
            && matches!(shared.mode, Mode::Running | Mode::Stopped)
        {
            let gone = Event::ThreadExited { thread: self.id, spe: thread.handle.id() };
            self.link.inferior.post_event(&mut shared, gone);
        }
    }
}
