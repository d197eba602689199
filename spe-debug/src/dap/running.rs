//! The requests that start, resume and end the program.

use super::protocol::events::{Event, StopReason};
use super::protocol::requests::{Disconnect, Granularity, Resume};
use super::protocol::responses::Body;
use super::{Result, Session};
use crate::engine::{Direction, Error, Motion, ThreadId};

/// How far a request resumes the program.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Continue,
    Over,
    In,
    Out,
}

impl Session {
    pub(super) fn configuration_done(&mut self) -> Result {
        // A command of the launch request may have started the program already.
        if self.run.threads.is_empty() { self.start() } else { Ok(Body::None) }
    }

    pub(super) fn start(&mut self) -> Result {
        let thread = match self.debugger().start() {
            Ok(thread) => thread,
            Err(error @ Error::Hosted) => return Err(error.into()),
            Err(error) => {
                self.say_error(&error);
                self.report_end(None);
                return Err(error.into());
            }
        };
        self.forget_stop();
        self.report_changes();
        if let Some((_, report)) = self.debugger().saved_failure() {
            self.say_error(&report);
            self.report_stop(
                thread,
                StopReason::Exception.described(report.lines().next().unwrap_or_default()),
            );
        } else if self.run.stops_on_entry && !self.run.never_stops {
            self.report_stop(thread, StopReason::Entry.into());
        } else {
            self.debugger().resume(thread, Motion::Continue)?;
            self.pending_events.push(Event::Continued { thread_id: thread.0, all_threads_continued: true });
        }
        Ok(Body::None)
    }

    pub(super) fn terminate(&mut self) -> Body {
        self.debugger().kill();
        self.report_end(None);
        Body::None
    }

    pub(super) fn disconnect(&mut self, arguments: Disconnect) -> Body {
        if arguments.terminate_debuggee || !self.debugger().is_hosted() {
            self.debugger().kill();
        }
        Body::None
    }

    pub(super) fn pause(&mut self) -> Body {
        self.debugger().interrupter().interrupt();
        Body::None
    }

    pub(super) fn resume(&mut self, arguments: Resume, step: Step, direction: Direction) -> Result {
        let thread = ThreadId(arguments.thread_id);
        let frame = self.debugger().state(thread).ok().map(|state| state.backtrace().frames.swap_remove(0));
        let by_instruction = arguments.granularity == Some(Granularity::Instruction)
            || frame.as_ref().is_some_and(|it| it.line.is_none());
        let motion = match step {
            Step::Continue => Motion::Continue,
            Step::Over if by_instruction => Motion::NextInstruction,
            Step::Over => Motion::Next { frame: 0 },
            Step::In if by_instruction => Motion::StepInstruction,
            Step::In => Motion::Step,
            Step::Out => Motion::Finish { frame: 0 },
        };
        self.debugger().resume_in(direction, thread, motion)?;
        self.forget_stop();
        self.run.resumed_from = frame;
        Ok(match (step, direction) {
            (Step::Continue, Direction::Forward) => Body::Continue { all_threads_continued: true },
            _ => Body::None,
        })
    }
}
