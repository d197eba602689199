//! Starts, moves and ends the program, and tells the editor why it stopped.

use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::wire::Fields;
use super::{Result, Session, refuse};
use crate::debug::{
    Debugger, Ending, Error, Event, HistoryLimit, Motion, Reason, ThreadId, Trouble, TroubleKind,
};
use crate::dwarf::Frame;
use crate::expr::Value;

#[derive(Default)]
pub(super) struct Run {
    stops_on_entry: bool,
    /// The editor's "run without debugging".
    never_stops: bool,
    passes_findings: bool,
    /// The innermost frame when the last motion began.
    start: Option<Frame>,
    /// What the program is stopped for.
    trouble: Option<Trouble>,
    /// What a function has just returned, and in which thread.
    pub(super) returned: Option<(ThreadId, Value)>,
    /// The threads that the editor knows.
    threads: Vec<ThreadId>,
}

impl Run {
    pub(super) fn new(arguments: &Json) -> Run {
        let [stops_on_entry, never_stops] = ["stopOnEntry", "noDebug"].map(|name| arguments[name] == true);
        Run { stops_on_entry, never_stops, ..Run::default() }
    }
}

/// Where each thread is, which tells whether a command has moved the program.
pub(super) type Whereabouts = Vec<(ThreadId, Option<(u64, crate::dwarf::FrameId, u32)>)>;

impl Session {
    pub(super) fn configuration_done(&mut self) -> Result {
        // A command of the launch request may have started it.
        if self.run.threads.is_empty() { self.start() } else { Ok(Json::Null) }
    }

    pub(super) fn start(&mut self) -> Result {
        let thread = match self.debugger().start() {
            Ok(thread) => thread,
            Err(error @ Error::Hosted) => return Err(error.into()),
            Err(error) => {
                self.news
                    .push(("output", json!({"category": "stderr", "output": format!("error: {error}\n")})));
                self.report_end(None);
                return Err(error.into());
            }
        };
        self.leave_stop();
        self.report_changes();
        if self.run.stops_on_entry && !self.run.never_stops {
            self.report_stop(thread, json!({"reason": "entry"}));
        } else {
            self.debugger().resume(thread, Motion::Continue)?;
            self.news.push(("continued", json!({"threadId": thread.0, "allThreadsContinued": true})));
        }
        Ok(Json::Null)
    }

    pub(super) fn terminate(&mut self) -> Json {
        self.debugger().kill();
        self.report_end(None);
        Json::Null
    }

    pub(super) fn disconnect(&mut self, arguments: &Json) -> Json {
        if arguments["terminateDebuggee"] == true || !self.debugger().is_hosted() {
            self.debugger().kill();
        }
        Json::Null
    }

    pub(super) fn pause(&mut self) -> Json {
        self.debugger().interrupter().interrupt();
        Json::Null
    }

    pub(super) fn set_exception_breakpoints(&mut self, arguments: &Json) -> Result {
        self.run.passes_findings = !arguments.list("filters")?.iter().any(|filter| filter == "findings");
        Ok(Json::Null)
    }

    pub(super) fn travel(&mut self, command: &str, arguments: &Json) -> Result {
        let thread = ThreadId(arguments.number("threadId")?);
        let start = self.debugger().state(thread).ok().map(|state| state.backtrace().frames.swap_remove(0));
        let by_instruction =
            arguments["granularity"] == "instruction" || start.as_ref().is_some_and(|it| it.line.is_none());
        let motion = match command {
            "next" | "stepBack" if by_instruction => Motion::NextInstruction,
            "next" | "stepBack" => Motion::Next { frame: 0 },
            "stepIn" if by_instruction => Motion::StepInstruction,
            "stepIn" => Motion::Step,
            "stepOut" => Motion::Finish { frame: 0 },
            _ => Motion::Continue,
        };
        let is_backward = matches!(command, "stepBack" | "reverseContinue");
        let resume = if is_backward { Debugger::reverse } else { Debugger::resume };
        resume(self.debugger(), thread, motion)?;
        self.leave_stop();
        self.run.start = start;
        Ok(if command == "continue" { json!({"allThreadsContinued": true}) } else { Json::Null })
    }

    fn leave_stop(&mut self) {
        self.handles.clear();
        (self.run.trouble, self.run.returned) = (None, None);
    }

    /// Reports what happens within `time`, and tells whether the program is still running.
    pub(super) fn follow(&mut self, time: Duration) -> bool {
        let deadline = Instant::now() + time;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Some(event) = self.debugger().wait(Some(left))
        {
            match event {
                Event::ThreadStarted { .. } | Event::ThreadExited { .. } => self.report_changes(),
                Event::Stopped { thread, reason } => self.stopped(thread, reason),
                Event::Exited(ending) => self.report_end(Some(ending)),
            }
            self.send_news();
        }
        self.debugger().is_running()
    }

    fn stopped(&mut self, thread: ThreadId, reason: Reason) {
        self.console.focus(thread, 0);
        let can_pass = matches!(
            reason,
            Reason::Breakpoint { .. }
                | Reason::Watchpoint(_)
                | Reason::WatchOutOfScope(_)
                | Reason::Trouble(_)
        );
        let (body, is_wanted) = match reason {
            Reason::Breakpoint { points, error } => self.breakpoints_hit(&points, error),
            Reason::Watchpoint(hits) => (self.watchpoints_hit(&hits), true),
            Reason::WatchOutOfScope(_) => (
                json!({"reason": "data breakpoint", "description": "The watched variable's function has returned"}),
                true,
            ),
            Reason::Entry => (json!({"reason": "entry"}), true),
            Reason::Interrupted => (json!({"reason": "pause"}), true),
            Reason::Stepped => (json!({"reason": "step"}), true),
            Reason::Finished => {
                let callee = self.run.start.take();
                let value = callee
                    .and_then(|callee| self.console.evaluate(|it| Ok(it.return_value(&callee))).ok()?);
                self.run.returned = value.map(|value| (thread, value));
                (json!({"reason": "step"}), true)
            }
            Reason::HistoryEnds => self.history_ends("This is the present: the program runs on from here"),
            Reason::HistoryBegins(limit) => self.history_ends(match limit {
                HistoryLimit::Start => "The recorded history begins here",
                HistoryLimit::Memory => "Older history was dropped to save memory",
                HistoryLimit::OutsideWrite => "History begins here, after a write from outside the SPE",
            }),
            Reason::Trouble(trouble) => self.in_trouble(trouble),
        };
        if can_pass && (!is_wanted || self.run.never_stops) && self.debugger().carry_on(thread).is_ok() {
            self.leave_stop();
        } else {
            self.report_stop(thread, body);
        }
    }

    fn history_ends(&mut self, description: &str) -> (Json, bool) {
        self.say(&format!("{description}.\n"));
        (json!({"reason": "step", "description": description}), true)
    }

    fn in_trouble(&mut self, trouble: Trouble) -> (Json, bool) {
        if trouble.kind == TroubleKind::Trap {
            return (
                json!({"reason": "breakpoint", "description": "The program ran a stop instruction"}),
                true,
            );
        }
        self.news.push((
            "output",
            json!({"category": "stderr", "output": format!("error: {}\n", trouble.report)}),
        ));
        let summary = trouble.report.lines().next();
        let body = json!({"reason": "exception", "description": summary, "text": summary});
        let is_wanted = !(trouble.kind == TroubleKind::Finding && self.run.passes_findings);
        self.run.trouble = Some(trouble);
        (body, is_wanted)
    }

    pub(super) fn exception_info(&self) -> Result {
        let Some(Trouble { kind, report, .. }) = &self.run.trouble else {
            return refuse("Nothing has gone wrong.");
        };
        let name = match kind {
            TroubleKind::Finding => "finding",
            TroubleKind::Deadlock => "deadlock",
            _ => "fault",
        };
        Ok(json!({"exceptionId": name, "description": report, "breakMode": "always"}))
    }

    fn report_stop(&mut self, thread: ThreadId, mut body: Json) {
        self.report_changes();
        self.console.focus(thread, 0);
        (body["threadId"], body["allThreadsStopped"]) = (thread.0.into(), true.into());
        self.news.push(("stopped", body));
    }

    /// Tells of the threads that have come and gone, and of what their programs mean for the breakpoints.
    fn report_changes(&mut self) {
        let now: Vec<_> = self.debugger().threads().iter().map(|thread| thread.id).collect();
        let before = std::mem::replace(&mut self.run.threads, now.clone());
        for (reason, these, those) in [("exited", &before, &now), ("started", &now, &before)] {
            let changed = these.iter().filter(|thread| !those.contains(thread));
            self.news
                .extend(changed.map(|thread| ("thread", json!({"reason": reason, "threadId": thread.0}))));
        }
        self.report_breakpoint_changes();
    }

    fn report_end(&mut self, ending: Option<Ending>) {
        if let Some(message) = ending.as_ref().and_then(|ending| ending.message.as_ref()) {
            // The whole of a fault's report came with its stop.
            let summary = message.lines().next().unwrap_or_default();
            self.say(&format!("The program has ended: {summary}\n"));
        }
        self.leave_stop();
        self.report_changes();
        self.news.extend(ending.map(|ending| ("exited", json!({"exitCode": ending.status}))));
        self.news.push(("terminated", Json::Null));
    }

    pub(super) fn whereabouts(&mut self) -> Whereabouts {
        let debugger = self.debugger();
        let moment = |thread| {
            let state = debugger.state(thread).ok()?;
            let frame = state.backtrace().frames.swap_remove(0);
            Some((state.instructions(), frame.id(), frame.pc()))
        };
        debugger.threads().iter().map(|thread| (thread.id, moment(thread.id))).collect()
    }

    /// Brings the editor up to date after a typed command, before which the threads were at `before`.
    pub(super) fn report_command(&mut self, before: &Whereabouts) {
        let now = self.whereabouts();
        match self.console.focused_thread() {
            _ if now == *before => self.report_breakpoint_changes(),
            Some(thread) if self.debugger().is_alive() => {
                self.leave_stop();
                self.report_stop(thread, json!({"reason": "step"}));
            }
            _ => self.report_end(
                self.console.outcome().program_status.map(|status| Ending { status, message: None }),
            ),
        }
    }
}
