//! The engine's side of one SPE, which runs on that SPE's thread.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use spe_isa::LS_SIZE;
use spe_sim::internal::gameos::GROUP_EXIT;
use spe_sim::internal::{Processor, Supervisor};
use spe_sim::{Site, Spe, Stop};

use super::history::Journal;
use super::lookout::Lookout;
use super::plan::Arrival;
use super::recorder::Recorder;
use super::state::Focus;
use super::world::{Guard, Mode, Presence, Shared, Snapshot, Thread, World};
use super::{Event, Link, Reason, SpeState, ThreadId, Trouble, TroubleKind};
use crate::dwarf::Program;
use crate::lock;
use spe_tools::internal::{Delivery, deliver_findings, take_findings};

/// The codes of a zero word and of a stack overflow, which no host means.
const FATAL_SIGNALS: [u16; 2] = [0, 0x3FFE];

struct Agent {
    link: Link,
    id: ThreadId,
    journal: Arc<Mutex<Journal>>,
    /// Present once it has run a program.
    program: Option<Program>,
    lookout: Lookout,
    breakpoints: Vec<u32>,
    /// Whether the stop with which the run is ending has been shown.
    has_reported: bool,
    /// The checker's report of a stack overflow. It stops the run for a repeated one too, but in silence.
    overflow: Option<String>,
}

pub(super) fn attach(link: &Link, spe: &mut Spe) {
    let mut shared = link.world.lock();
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
        lookout: Lookout::new(id, 0),
        breakpoints: Vec::new(),
        has_reported: false,
        overflow: None,
    };
    shared.threads.insert(id, thread);
    spe.supervise(Box::new(agent));
}

impl Agent {
    /// `None` once the debugger has no more to do with this SPE.
    fn thread<'a>(&self, shared: &'a mut Shared) -> Option<&'a mut Thread> {
        let is_current = shared.epoch == self.link.epoch && shared.mode != Mode::Detached;
        shared.threads.get_mut(&self.id).filter(|_| is_current && self.program.is_some())
    }

    /// Leaves the registers where the front end can see them.
    fn publish(&mut self, shared: &mut Shared, spe: &mut Spe, presence: Presence, focus: Focus) {
        self.take_edits(shared, spe);
        let (Some(thread), Some(program)) = (self.thread(shared), &self.program) else { return };
        let channels = spe.channel_state();
        let decrementer = Some((channels.decrementer, channels.decrementer_running));
        let state = SpeState { decrementer, focus, ..SpeState::of(spe, program) };
        thread.snapshot = Some(Snapshot { state, channels, unedited: None });
        thread.presence = presence;
        if shared.mode != Mode::Running {
            self.link.world.news.notify_all();
        }
    }

    /// Makes the changes that the front end has made to the snapshot.
    fn take_edits(&mut self, shared: &mut Shared, spe: &mut Spe) {
        let Some(thread) = shared.threads.get_mut(&self.id).filter(|_| shared.epoch == self.link.epoch)
        else {
            return;
        };
        let edits = thread.snapshot.as_mut().and_then(|it| Some((it.unedited.take()?, &it.state.processor)));
        let memory_edited = std::mem::take(&mut thread.memory_edited);
        if memory_edited {
            // No watchpoint is to see the debugger's own writes.
            spe.report_outside_writes();
            spe.observer_mut::<Recorder>().into_iter().for_each(|recorder| recorder.touches.clear());
            self.lookout.forget_values();
        }
        if edits.is_some() || memory_edited {
            lock(&self.journal).close(spe);
        }
        if let Some((unedited, edited)) = edits {
            // A library call that was under way has moved the PC since.
            let pc = if edited.pc == unedited.pc { spe.view().pc() } else { edited.pc };
            Processor { pc, ..edited.clone() }.install(spe);
        }
    }

    /// Waits for as long as the program is stopped.
    fn hold<'a>(
        &mut self,
        world: &'a World,
        mut shared: Guard<'a>,
        spe: &mut Spe,
        focus: Focus,
    ) -> Guard<'a> {
        let epoch = self.link.epoch;
        // A host that is being killed must not see its SPEs stop.
        let is_held = |shared: &mut Shared| {
            (shared.mode == Mode::Stopped || shared.mode == Mode::Killing && world.hosted)
                && shared.epoch == epoch
        };
        if is_held(&mut shared) {
            drop(shared);
            let _ = spe.flush_without_waiting();
            shared = world.lock();
            self.publish(&mut shared, spe, Presence::Waiting, focus);
            shared = world.released.wait_while(shared, is_held).unwrap_or_else(PoisonError::into_inner);
        }
        self.take_edits(&mut shared, spe);
        if let Some(thread) = self.thread(&mut shared) {
            thread.presence = Presence::Executing;
        }
        shared
    }

    /// Stops the program, and waits until it is resumed.
    fn report<'a>(
        &mut self,
        world: &'a World,
        mut shared: Guard<'a>,
        spe: &mut Spe,
        arrival: Arrival,
    ) -> Guard<'a> {
        if shared.mode == Mode::Running {
            world.stop(&mut shared, self.id, arrival.reason);
        }
        self.hold(world, shared, spe, arrival.focus)
    }

    /// Says whether the user has made the SPE carry on in spite of it.
    fn report_trouble(&mut self, spe: &mut Spe, trouble: Trouble, others: &[u32]) -> bool {
        let world = self.link.world.clone();
        let mut shared = self.hold(&world, world.lock(), spe, Focus::Natural);
        let Some(thread) = self.thread(&mut shared) else { return false };
        if thread.carries_on.is_none() {
            let own = spe.handle();
            let is_involved = |thread: &&mut Thread| {
                others.contains(&thread.handle.id()) && thread.handle.is_in_system_of(&own)
            };
            thread.carries_on = Some(false);
            shared
                .threads
                .values_mut()
                .filter(is_involved)
                .for_each(|thread| thread.carries_on = Some(false));
            let is_previous = (trouble.site.address + 4) % LS_SIZE == spe.view().pc();
            let focus = if is_previous { Focus::Previous } else { Focus::Natural };
            shared = self.report(&world, shared, spe, Arrival { reason: Reason::Trouble(trouble), focus });
        }
        self.thread(&mut shared).and_then(|thread| thread.carries_on.take()).unwrap_or(false)
    }

    /// Says whether the checker had any.
    fn report_findings(&mut self, spe: &mut Spe) -> bool {
        let findings = take_findings(spe);
        for report in findings.iter().map(ToString::to_string) {
            // One about a channel instruction comes just after it.
            let [here, previous] =
                [0, 4].map(|back| spe.view().site(spe.view().pc().wrapping_sub(back) % LS_SIZE));
            let mention = |site: &Site| report.find(&format!("{site} ")).unwrap_or(usize::MAX);
            let site = if mention(&previous) < mention(&here) { previous } else { here };
            if report.starts_with("stack overflow") {
                self.overflow = Some(report.clone());
            }
            self.report_trouble(spe, Trouble { kind: TroubleKind::Finding, report, site }, &[]);
        }
        !findings.is_empty()
    }

    fn trouble(&self, spe: &Spe, stop: &Stop) -> Option<Trouble> {
        let view = spe.view();
        let (here, previous) = (view.pc(), view.pc().wrapping_sub(4) % LS_SIZE);
        let is_expected =
            |code| code == GROUP_EXIT || self.link.world.hosted && !FATAL_SIGNALS.contains(&code);
        let (kind, site) = match stop {
            Stop::Fault(fault) => (TroubleKind::Fault(fault.kind), fault.site.clone()),
            Stop::Deadlock(_) => (TroubleKind::Deadlock, view.site(here)),
            Stop::Observer if self.overflow.is_some() => return None,
            Stop::Observer => (TroubleKind::Finding, view.site(here)),
            Stop::BudgetSpent => (TroubleKind::BudgetSpent, view.site(here)),
            Stop::Breakpoint => (TroubleKind::Trap, view.site(previous)),
            Stop::Exit(_) => return None,
            _ => (TroubleKind::Signal(stop.code().filter(|&code| !is_expected(code))?), view.site(previous)),
        };
        Some(Trouble { kind, report: stop.report(&view).to_string(), site })
    }

    /// Gives the SPE an observer only while it needs one, since any observer slows DMA.
    fn equip(&mut self, spe: &mut Spe, recording: bool) {
        let touches = spe.take_observer::<Recorder>().map(|old| old.touches).unwrap_or_default();
        if recording || !self.lookout.watches.is_empty() {
            spe.observe(Box::new(Recorder {
                handle: spe.handle(),
                journal: recording.then(|| self.journal.clone()),
                watches: self.lookout.watches.clone(),
                touches,
                has_stopped: false,
                channel_write: None,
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
        let world = self.link.world.clone();
        let mut shared = world.lock();
        let Some(index) = spe.view().image().map(|image| shared.points.admit(image)) else { return };
        if self.program.is_none() || index != self.lookout.program() {
            self.program = Some(shared.points.programs[index].clone());
            self.lookout = Lookout::new(self.id, index);
            lock(&self.journal).clear();
        }
        self.has_reported = false;
        let Some(thread) = self.thread(&mut shared) else { return };
        deliver_findings(spe, Delivery::HoldAndStop);
        if thread.presence == Presence::Dormant {
            self.lookout.forget_values();
            world.tell(&mut shared, Event::ThreadStarted { thread: self.id, spe: spe.view().id() });
        }
        self.publish(&mut shared, spe, Presence::Waiting, Focus::Natural);
        if shared.mode == Mode::Starting {
            world.stop(&mut shared, self.id, Reason::Entry);
        }
    }

    fn before_instructions(&mut self, spe: &mut Spe) -> ControlFlow<Stop, u64> {
        let world = self.link.world.clone();
        let mut shared = self.hold(&world, world.lock(), spe, Focus::Natural);
        loop {
            if shared.mode == Mode::Killing {
                return ControlFlow::Break(Stop::Requested);
            }
            let (Some(_), Some(program)) = (self.thread(&mut shared), &self.program) else {
                spe.take_observer::<Recorder>();
                deliver_findings(spe, Delivery::Print);
                self.set_breakpoints(spe, Vec::new());
                return ControlFlow::Continue(u64::MAX);
            };
            let state = SpeState::of(spe, program);
            let Shared { threads, points, recording, .. } = &mut *shared;
            let spes = threads.len();
            let thread = threads.get_mut(&self.id).expect("it was just found");
            if self.lookout.update(points, &state) {
                self.equip(spe, *recording);
            }
            if let Some(recorder) = spe.observer_mut::<Recorder>() {
                self.lookout.touches.append(&mut recorder.touches);
            }
            let checkpoint = if *recording { lock(&self.journal).keep_up(spe, spes) } else { u64::MAX };
            match self.lookout.judge(points, &mut thread.passed, thread.plan.as_mut(), &state) {
                Some(arrival) => shared = self.report(&world, shared, spe, arrival),
                None => {
                    self.set_breakpoints(spe, self.lookout.breakpoints(thread.plan.as_ref()));
                    let appointment = self.lookout.appointment(thread.plan.as_ref(), &state);
                    return ControlFlow::Continue(appointment.min(checkpoint));
                }
            }
        }
    }

    fn before_wait(&mut self, spe: &mut Spe) {
        let world = self.link.world.clone();
        self.publish(&mut world.lock(), spe, Presence::Waiting, Focus::Natural);
    }

    fn filter_stop(&mut self, spe: &mut Spe, stop: Stop) -> Option<Stop> {
        let is_own = spe.observer_mut::<Recorder>().is_some_and(|it| std::mem::take(&mut it.has_stopped));
        if (self.report_findings(spe) || is_own) && matches!(stop, Stop::Observer) {
            return None;
        }
        let Some(trouble) = self.trouble(spe, &stop) else { return Some(stop) };
        let others: Vec<u32> = match &stop {
            Stop::Deadlock(deadlock) => deadlock.waiters.iter().map(|waiter| waiter.spe).collect(),
            _ => Vec::new(),
        };
        let is_trap = trouble.kind == TroubleKind::Trap;
        let carries_on = self.report_trouble(spe, trouble, &others);
        let is_debugged = self.thread(&mut self.link.world.lock()).is_some();
        self.has_reported = !(carries_on || is_trap && is_debugged);
        self.has_reported.then_some(stop)
    }

    fn run_finished(&mut self, spe: &mut Spe, stop: &Stop) {
        self.report_findings(spe);
        // Commands that were still queued may have failed since.
        if let Some(trouble) = self.trouble(spe, stop).filter(|_| !self.has_reported) {
            self.report_trouble(spe, trouble, &[]);
        }
        let world = self.link.world.clone();
        let mut shared = self.hold(&world, world.lock(), spe, Focus::Natural);
        if matches!(stop, Stop::Observer) {
            shared.fatal_finding = self.overflow.clone();
        }
        if !matches!(stop, Stop::Exit(_)) {
            lock(&self.journal).close(spe);
            return self.publish(&mut shared, spe, Presence::WithHost, Focus::Natural);
        }
        if let Some(thread) = self.thread(&mut shared) {
            *thread = Thread { journal: self.journal.clone(), ..Thread::new(spe.handle()) };
            lock(&self.journal).clear();
            let exited = Event::ThreadExited { thread: self.id, spe: spe.view().id() };
            world.tell(&mut shared, exited);
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let mut shared = self.link.world.lock();
        if shared.epoch == self.link.epoch
            && let Some(thread) = shared.threads.remove(&self.id)
            && thread.presence != Presence::Dormant
            && matches!(shared.mode, Mode::Running | Mode::Stopped)
        {
            let gone = Event::ThreadExited { thread: self.id, spe: thread.handle.id() };
            self.link.world.tell(&mut shared, gone);
        }
    }
}
