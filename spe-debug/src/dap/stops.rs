//! Tells the editor when and why the program stops or ends, and which threads it has.

use std::time::{Duration, Instant};

use super::protocol::events::{Event, StopCause, StopReason, ThreadReason};
use super::protocol::requests::SetExceptionBreakpoints;
use super::protocol::responses::Body;
use super::{Result, Session, refuse};
use crate::dwarf::{Frame, FrameId};
use crate::engine::{self, Ending, Exception, ExceptionKind, HistoryLimit, Reason, ThreadId};
use crate::expr::Value;

/// The exception filter with which the user chooses whether to stop at the checker's findings.
pub(super) const FINDINGS_FILTER: &str = "findings";

#[derive(Default)]
pub(super) struct RunState {
    pub(super) stops_on_entry: bool,
    /// The editor's "run without debugging".
    pub(super) never_stops: bool,
    pub(super) ignores_findings: bool,
    /// The innermost frame when the program was last resumed.
    pub(super) resumed_from: Option<Frame>,
    /// The fault, deadlock or finding at which the program is stopped.
    pub(super) exception: Option<Exception>,
    /// What a function has just returned, and in which thread.
    pub(super) returned: Option<(ThreadId, Value)>,
    /// The threads that the editor has been told of.
    pub(super) threads: Vec<ThreadId>,
}

#[derive(PartialEq)]
struct Position {
    instructions: u64,
    frame: FrameId,
    pc: u32,
}

/// Where each thread is. Comparing two of these shows whether a command has moved the program.
#[derive(PartialEq)]
pub(super) struct ThreadPositions(Vec<(ThreadId, Option<Position>)>);

impl Session {
    pub(super) fn set_exception_breakpoints(&mut self, arguments: SetExceptionBreakpoints) -> Body {
        self.run.ignores_findings = !arguments.filters.iter().any(|filter| filter == FINDINGS_FILTER);
        Body::None
    }

    /// Drops what is valid only until the program moves.
    pub(super) fn forget_stop(&mut self) {
        self.handles.clear();
        (self.run.exception, self.run.returned) = (None, None);
    }

    /// Reports what happens within `time`, and returns whether the program is still running.
    pub(super) fn poll(&mut self, time: Duration) -> bool {
        let deadline = Instant::now() + time;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Some(event) = self.debugger().wait(Some(left))
        {
            match event {
                engine::Event::ThreadStarted { .. } | engine::Event::ThreadExited { .. } => {
                    self.report_changes()
                }
                engine::Event::Stopped { thread, reason } => self.stopped(thread, reason),
                engine::Event::Exited(ending) => self.report_end(Some(ending)),
            }
            self.send_pending_events();
        }
        self.debugger().is_running()
    }

    /// Reports a stop, or resumes the program if the user does not want to stop for this reason.
    fn stopped(&mut self, thread: ThreadId, reason: Reason) {
        self.console.focus(thread, 0);
        let can_skip = matches!(
            reason,
            Reason::Breakpoint { .. }
                | Reason::Watchpoint(_)
                | Reason::WatchOutOfScope(_)
                | Reason::Exception(_)
        );
        let mut is_wanted = !self.run.never_stops;
        let cause = match reason {
            Reason::Breakpoint { points, error } => {
                let cause = self.breakpoints_hit(&points, error);
                is_wanted &= cause.hit_breakpoint_ids.as_ref().is_some_and(|ids| !ids.is_empty());
                cause
            }
            Reason::Watchpoint(hits) => self.watchpoints_hit(&hits),
            Reason::WatchOutOfScope(_) => {
                StopReason::DataBreakpoint.described("The watched variable's function has returned")
            }
            Reason::Entry => StopReason::Entry.into(),
            Reason::Interrupted => StopReason::Pause.into(),
            Reason::Stepped => StopReason::Step.into(),
            Reason::Finished => {
                let callee = self.run.resumed_from.take();
                let value = callee
                    .and_then(|callee| self.console.evaluate(|it| Ok(it.return_value(&callee))).ok()?);
                self.run.returned = value.map(|value| (thread, value));
                StopReason::Step.into()
            }
            Reason::HistoryEnds => {
                self.at_history_limit("This is the present: the program runs on from here")
            }
            Reason::HistoryBegins(limit) => self.at_history_limit(match limit {
                HistoryLimit::Start => "The recorded history begins here",
                HistoryLimit::Memory => "Older history was dropped to save memory",
                HistoryLimit::OutsideWrite => "History begins here, after a write from outside the SPE",
            }),
            Reason::Exception(Exception { kind: ExceptionKind::Trap, .. }) => {
                StopReason::Breakpoint.described("The program ran a stop instruction")
            }
            Reason::Exception(exception) => {
                is_wanted &= !(exception.kind == ExceptionKind::Finding && self.run.ignores_findings);
                self.say_error(&exception.report);
                let summary = exception.report.lines().next().map(String::from);
                self.run.exception = Some(exception);
                StopCause { description: summary.clone(), text: summary, ..StopReason::Exception.into() }
            }
        };
        if can_skip && !is_wanted && self.debugger().continue_motion(thread).is_ok() {
            self.forget_stop();
        } else {
            self.report_stop(thread, cause);
        }
    }

    fn at_history_limit(&mut self, description: &str) -> StopCause {
        self.say(&format!("{description}.\n"));
        StopReason::Step.described(description)
    }

    pub(super) fn exception_info(&self) -> Result {
        let Some(Exception { kind, report, .. }) = &self.run.exception else {
            return refuse("Nothing has gone wrong.");
        };
        let exception_id = match kind {
            ExceptionKind::Finding => "finding",
            ExceptionKind::Deadlock => "deadlock",
            _ => "fault",
        };
        Ok(Body::ExceptionInfo { exception_id, description: report.clone(), break_mode: "always" })
    }

    pub(super) fn report_stop(&mut self, thread: ThreadId, cause: StopCause) {
        self.report_changes();
        self.console.focus(thread, 0);
        self.pending_events.push(Event::Stopped { thread_id: thread.0, all_threads_stopped: true, cause });
    }

    /// Reports the threads that have started or exited, and the breakpoints that their programs have changed.
    pub(super) fn report_changes(&mut self) {
        let now: Vec<_> = self.debugger().threads().iter().map(|thread| thread.id).collect();
        let before = std::mem::replace(&mut self.run.threads, now.clone());
        for (reason, these, those) in
            [(ThreadReason::Exited, &before, &now), (ThreadReason::Started, &now, &before)]
        {
            let changed = these.iter().filter(|thread| !those.contains(thread));
            self.pending_events.extend(changed.map(|thread| Event::Thread { reason, thread_id: thread.0 }));
        }
        self.report_breakpoint_changes();
    }

    pub(super) fn report_end(&mut self, ending: Option<Ending>) {
        if let Some(message) = ending.as_ref().and_then(|ending| ending.message.as_ref()) {
            // A fault's full report was shown when the program stopped at it.
            let summary = message.lines().next().unwrap_or_default();
            self.say(&format!("The program has ended: {summary}\n"));
        }
        self.forget_stop();
        self.report_changes();
        self.pending_events.extend(ending.map(|ending| Event::Exited { exit_code: ending.status }));
        self.pending_events.push(Event::Terminated);
    }

    pub(super) fn thread_positions(&mut self) -> ThreadPositions {
        let debugger = self.debugger();
        let position = |thread| {
            let state = debugger.state(thread).ok()?;
            let frame = state.backtrace().frames.swap_remove(0);
            Some(Position { instructions: state.instructions(), frame: frame.id(), pc: frame.pc() })
        };
        ThreadPositions(debugger.threads().iter().map(|thread| (thread.id, position(thread.id))).collect())
    }

    /// Brings the editor up to date after a typed command, before which the threads were at `before`.
    pub(super) fn report_command(&mut self, before: &ThreadPositions) {
        let now = self.thread_positions();
        match self.console.focused_thread() {
            _ if now == *before => self.report_breakpoint_changes(),
            Some(thread) if self.debugger().is_alive() => {
                self.forget_stop();
                self.report_stop(thread, StopReason::Step.into());
            }
            _ => self.report_end(
                self.console.outcome().program_status.map(|status| Ending { status, message: None }),
            ),
        }
    }
}
