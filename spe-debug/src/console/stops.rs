//! Waits for the program to stop, and prints why it did.

use std::io::Write;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::breakpoints::title;
use super::{Console, Error, Result};
use crate::engine::{
    Direction, Ending, Event, Exception, ExceptionKind, HistoryLimit, HostSignal, Motion, Point, Reason,
    ThreadId,
};
use crate::expr::Value;
use crate::lock;

/// How resuming the program ended.
pub(super) enum ResumeOutcome {
    /// The motion is complete, and nothing has been printed.
    Arrived,
    /// A `finish` is complete and its function has returned. Nothing has been printed.
    Returned,
    /// The program stopped or ended for another reason, which has been printed.
    Reported,
}

/// How much of a stop's location is printed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StopDetail {
    /// The function with its arguments, and then the source line.
    Frame,
    /// Only the source line, if there is one, since the thread is still in the same frame.
    Line,
}

fn signal_name(signal: HostSignal) -> &'static str {
    match signal {
        HostSignal::IllegalInstruction => "SIGILL, Illegal instruction",
        HostSignal::SegmentationFault => "SIGSEGV, Segmentation fault",
        HostSignal::BusError => "SIGBUS, Bus error",
        HostSignal::Trap => "SIGTRAP, Trace/breakpoint trap",
    }
}

impl Console {
    /// Resumes the selected thread, and waits.
    pub(super) fn resume_and_wait(
        &mut self,
        motion: Motion,
        direction: Direction,
        out: &mut dyn Write,
    ) -> Result<ResumeOutcome> {
        let thread = self.live_thread()?;
        if direction == Direction::Backward {
            self.check_reversible()?;
        }
        out.flush()?;
        self.point_state.forget_stop();
        self.refresh_computed_watches();
        self.has_several_threads |= self.debugger.threads().len() > 1;
        self.debugger.resume_in(direction, thread, motion)?;
        while let Some((stopped, reason)) = self.await_stop(out)? {
            self.select_thread(Some(stopped));
            match &reason {
                Reason::Breakpoint { points, error: None } if self.run_dprintfs(points, out)? => {
                    out.flush()?;
                    self.debugger.continue_motion(stopped)?;
                }
                Reason::Stepped => return Ok(ResumeOutcome::Arrived),
                Reason::Finished => return Ok(ResumeOutcome::Returned),
                _ => {
                    if stopped != thread {
                        writeln!(out, "[Switching to thread {}]", self.thread_name(stopped))?;
                    }
                    return self.report(reason, out).map(|()| ResumeOutcome::Reported);
                }
            }
        }
        if self.debugger.is_hosted() { Err(Error::Quit(None)) } else { Ok(ResumeOutcome::Reported) }
    }

    /// Runs the `dprintf`s among `points`. Returns whether there were no other points.
    fn run_dprintfs(&mut self, points: &[Point], out: &mut dyn Write) -> Result<bool> {
        let mut shown = None;
        for point in points {
            match self.point_state.prints.get(&point.id).cloned() {
                Some(arguments) => {
                    self.select_point(point, points);
                    self.printf(&arguments, out)?;
                }
                None => shown = shown.or(Some(point)),
            }
        }
        shown.inspect(|point| self.select_point(point, points));
        Ok(shown.is_none())
    }

    /// Waits for a stop. Returns `None` if the program ended instead.
    fn await_stop(&mut self, out: &mut dyn Write) -> Result<Option<(ThreadId, Reason)>> {
        // Resuming clears the engine's interrupt flag, so pass on a Ctrl-C that came just before.
        if self.interrupted.load(Ordering::SeqCst) {
            self.debugger.interrupter().interrupt();
        }
        // A write error is returned only after the stop, so that the program is not left running.
        let mut written = Ok(());
        let stop = loop {
            let message = match self.next_event() {
                Some(Event::Stopped { thread, reason }) => break Some((thread, reason)),
                Some(Event::ThreadStarted { thread, spe }) => {
                    self.has_several_threads = true;
                    format!("[New thread {thread} (SPE {spe})]")
                }
                Some(Event::ThreadExited { thread, spe, .. }) => {
                    format!("[Thread {thread} (SPE {spe}) exited]")
                }
                Some(Event::Exited(ending)) => {
                    written = written.and(self.report_ending(&ending, out));
                    break None;
                }
                None => break None,
            };
            if (self.has_several_threads || self.debugger.is_hosted()) && self.settings.thread_events {
                written = written.and_then(|()| Ok(writeln!(out, "{message}").and_then(|()| out.flush())?));
            }
        };
        // After any other stop a Ctrl-C stays pending, so that it ends the commands that would resume the
        // program.
        match stop {
            Some((_, Reason::Interrupted)) => self.interrupted.store(false, Ordering::SeqCst),
            Some(_) => {}
            None => self.select_thread(None),
        }
        written.map(|()| stop)
    }

    /// Waits for an event, and interrupts the program when its time limit is reached.
    fn next_event(&mut self) -> Option<Event> {
        let left = self.time_limit.map(|limit| limit.saturating_sub(self.time_run));
        let since = Instant::now();
        let event = if left == Some(Duration::ZERO) { None } else { self.debugger.wait(left) };
        self.time_run += since.elapsed();
        event.or_else(|| {
            self.debugger.interrupter().interrupt();
            self.debugger.wait(None)
        })
    }

    fn report_ending(&mut self, Ending { status, message }: &Ending, out: &mut dyn Write) -> Result {
        self.outcome.program_status = Some(*status);
        lock(&self.variables).set("_exitcode", Value::int((*status).into()));
        if let Some(message) = message {
            self.outcome.exception = true;
            // Only the first line of a report is repeated if it was printed when the program stopped.
            let is_known = self.reported.iter().any(|report| message.starts_with(report));
            writeln!(
                out,
                "error: {}",
                if is_known { message.lines().next().unwrap_or_default() } else { message }
            )?;
        }
        match status {
            0 => Ok(writeln!(out, "[Inferior 1 ({}) exited normally]", self.program_name)?),
            // As in GDB, the code is octal.
            _ => Ok(writeln!(out, "[Inferior 1 ({}) exited with code 0{status:o}]", self.program_name)?),
        }
    }

    fn report(&mut self, reason: Reason, out: &mut dyn Write) -> Result {
        let thread = self.selection.thread.filter(|_| self.has_several_threads);
        let subject = thread.map(|thread| format!("Thread {}", self.thread_name(thread)));
        let hit = subject.as_ref().map(|thread| format!("{thread} hit ")).unwrap_or_default();
        let subject = subject.unwrap_or("Program".into());
        match reason {
            Reason::Breakpoint { points, error } => {
                if let Some(error) = error {
                    writeln!(out, "Error in testing the condition of breakpoint {}:\n{error}", points[0].id)?;
                }
                if self.note_hits(&points)? {
                    return Ok(());
                }
                let shown = points.iter().find(|point| !self.point_state.prints.contains_key(&point.id));
                write!(out, "\n{hit}{}, ", title(shown.unwrap_or(&points[0])))?;
            }
            Reason::Watchpoint(hits) => {
                if self.note_hits(&Vec::from_iter(hits.iter().map(|hit| hit.point.clone())))? {
                    return Ok(());
                }
                hits.iter().try_for_each(|each| self.report_watch(each, &hit, out))?;
            }
            Reason::WatchOutOfScope(ended) => ended.iter().try_for_each(|id| {
                writeln!(
                    out,
                    "\nWatchpoint {id} deleted because the program has left the block in\n\
                     which its expression is valid."
                )
            })?,
            Reason::Interrupted => {
                if let Some(limit) = self.time_limit.filter(|&limit| self.time_run >= limit) {
                    (self.time_run, self.outcome.timed_out) = (Duration::ZERO, true);
                    writeln!(out, "\n{subject} stopped.\nerror: timed out after {} s", limit.as_secs_f64())?;
                } else {
                    writeln!(out, "\n{subject} received signal SIGINT, Interrupt.")?;
                }
                self.print_stop(StopDetail::Frame, out)?;
                // Fail inside a script, so that a loop cannot resume the program at once.
                return if self.nesting > 1 { Err(Error::Interrupted) } else { Ok(()) };
            }
            Reason::Exception(Exception { kind, report, .. }) => {
                match kind.host_signal().map(signal_name) {
                    Some(signal) => writeln!(out, "\n{subject} received signal {signal}.")?,
                    None => writeln!(out, "\n{subject} stopped.")?,
                }
                if kind != ExceptionKind::Trap {
                    writeln!(out, "error: {report}")?;
                    self.outcome.exception = true;
                    self.reported.push(report);
                }
            }
            Reason::HistoryBegins(limit) => {
                writeln!(out, "\nNo more reverse-execution history.")?;
                match limit {
                    HistoryLimit::Start => {}
                    HistoryLimit::Memory => writeln!(out, "Older history was dropped to save memory.")?,
                    HistoryLimit::OutsideWrite => writeln!(
                        out,
                        "Before this, local store was written from outside as the SPU read it."
                    )?,
                }
            }
            Reason::HistoryEnds => writeln!(out, "\nNo more reverse-execution history.")?,
            Reason::Entry | Reason::Stepped | Reason::Finished => writeln!(out, "\n{subject} stopped.")?,
        }
        self.print_stop(StopDetail::Frame, out)
    }

    /// Queues the commands of `points`, and returns whether every list begins with `silent`.
    fn note_hits(&mut self, points: &[Point]) -> Result<bool> {
        let mut silent = true;
        for Point { id, .. } in points {
            self.point_state.hit.push(*id);
            if self.point_state.once.remove(id) {
                self.debugger.change_point(*id, |options| options.disabled = true)?;
            }
            let commands = self.point_state.commands.get(id).cloned().unwrap_or_default();
            let is_silent = commands.first().is_some_and(|line| line.eq_ignore_ascii_case("silent"));
            self.point_state.pending_commands.push(if is_silent { commands[1..].into() } else { commands });
            silent &= is_silent;
        }
        Ok(silent)
    }

    /// Prints where the selected thread is, and then the displays.
    pub(super) fn print_stop(&mut self, detail: StopDetail, out: &mut dyn Write) -> Result {
        let frame = self.frame()?;
        if detail == StopDetail::Frame || frame.line.is_none() {
            writeln!(out, "{}", self.describe_frame(&frame)?)?;
        } else if frame.shows_address {
            write!(out, "{:#010x}\t", frame.pc())?;
        }
        self.print_source_of(&frame, out)?;
        self.show_displays(out)
    }

    /// Runs the commands of the breakpoints that were hit.
    ///
    /// A command that resumes the program ends its list. The lists of the next stop run in this same loop,
    /// not recursively, so a list that ends in `continue` can run any number of times.
    pub(super) fn run_breakpoint_commands(&mut self, out: &mut dyn Write) -> Result {
        if self.point_state.resumed.is_some() {
            return Ok(());
        }
        let mut result = Ok(());
        while result.is_ok() && !self.point_state.pending_commands.is_empty() {
            let lists = std::mem::take(&mut self.point_state.pending_commands);
            self.point_state.resumed = Some(false);
            result = lists.iter().try_for_each(|lines| self.run_lines(lines, out));
        }
        self.point_state.resumed = None;
        self.point_state.pending_commands.clear();
        result
    }
}
