//! Starting, resuming and ending the program.

use std::io::Write;

use spe_sim::internal::Processor;

use super::breakpoints::Disposition;
use super::stops::{ResumeOutcome, StopDetail};
use super::{Console, Error, Result, fail, required};
use crate::dwarf::{FIRST_PRESERVED, SP};
use crate::engine::{self, Direction, Motion, ThreadStatus};
use crate::expr::RESULT_REGISTERS;

#[derive(Clone, Copy)]
pub(super) enum StepKind {
    Step,
    Next,
    Stepi,
    Nexti,
    Until,
}

impl Console {
    pub(super) fn set_arguments(&mut self, text: &str) -> Result {
        let Some(words) = shlex::split(text) else { fail!("A quotation in the arguments is not closed.") };
        let is_redirection =
            |word: &&str| word.trim_start_matches(['1', '2', '&']).starts_with(['<', '>', '|']);
        if let Some(word) =
            super::split_outside_brackets(text, char::is_whitespace).iter().copied().find(is_redirection)
        {
            fail!(
                "No shell starts the program, so \"{word}\" cannot redirect it. \
                 Redirect spe debug itself, with -x or -ex for the commands."
            );
        }
        self.debugger.set_arguments(words.into_iter().map(Into::into).collect());
        self.settings.arguments = Some(text.into());
        Ok(())
    }

    /// Starts the program afresh, and leaves every SPE stopped before its first instruction.
    fn launch(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        self.debugger.check_not_core_file()?;
        if !arguments.is_empty() {
            self.set_arguments(arguments)?;
        }
        if self.is_from_prompt() && !self.debugger.is_hosted() {
            let line =
                format!("{} {}", self.program_name, self.settings.arguments.as_deref().unwrap_or_default());
            writeln!(out, "Starting program: {}", line.trim_end())?;
        }
        out.flush()?;
        self.point_state.forget_stop();
        self.reported.clear();
        self.time_run = Default::default();
        self.sources.forget();
        let (points, old) = (self.debugger.points(), self.program().ok());
        let started = self.debugger.start();
        self.select_thread(started.as_ref().ok().copied());
        if old.zip(self.program().ok()).is_some_and(|(old, new)| old.image().bytes() != new.image().bytes()) {
            for point in points.iter().filter(|point| point.watch().is_some() && !self.debugger.is_hosted()) {
                writeln!(out, "Watchpoint {} deleted because the program's file has changed.", point.id)?;
            }
        }
        Ok(started.map(drop)?)
    }

    pub(super) fn run(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        self.launch(arguments, out)?;
        self.resume_and_wait(Motion::Continue, Direction::Forward, out).map(drop)
    }

    pub(super) fn start(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        if self.program()?.function_places("main").is_err() {
            return self.starti(arguments, out);
        }
        self.launch(arguments, out)?;
        self.add_breakpoint("main", Disposition::Delete, out)?;
        self.resume_and_wait(Motion::Continue, Direction::Forward, out).map(drop)
    }

    pub(super) fn starti(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        self.launch(arguments, out)?;
        writeln!(out, "\nProgram stopped.")?;
        self.print_stop(StopDetail::Frame, out)
    }

    pub(super) fn continue_command(
        &mut self,
        count: &str,
        direction: Direction,
        out: &mut dyn Write,
    ) -> Result {
        self.live_thread()?;
        if !count.is_empty() {
            let (count, points) = (self.count(count, 1)?, self.debugger.points());
            let Some(point) = points.iter().find(|point| self.point_state.hit.contains(&point.id)) else {
                fail!("Not stopped at any breakpoint, so a count has no meaning.")
            };
            self.set_ignore_count(point.id, count.saturating_sub(1), out)?;
        }
        if self.is_from_prompt() {
            writeln!(out, "Continuing.")?;
        }
        self.resume_and_wait(Motion::Continue, direction, out).map(drop)
    }

    pub(super) fn step(
        &mut self,
        count: &str,
        kind: StepKind,
        direction: Direction,
        out: &mut dyn Write,
    ) -> Result {
        self.live_thread()?;
        for left in (0..self.count(count, 1)?).rev() {
            self.check_interrupt()?;
            let frame =
                if matches!(kind, StepKind::Next | StepKind::Until) { self.selection.level } else { 0 };
            let before = self.frames()?[frame].clone();
            let motion = match kind {
                StepKind::Step => Motion::Step,
                StepKind::Next => Motion::Next { frame },
                StepKind::Until => Motion::Until { frame },
                StepKind::Stepi => Motion::StepInstruction,
                StepKind::Nexti => Motion::NextInstruction,
            };
            let by_instruction = matches!(kind, StepKind::Stepi | StepKind::Nexti);
            if !by_instruction && let (None, Some(name)) = (&before.line, &before.function) {
                writeln!(
                    out,
                    "Single stepping until exit from function {name},\nwhich has no line number information."
                )?;
            }
            let ResumeOutcome::Arrived = self.resume_and_wait(motion, direction, out)? else { break };
            let after = self.frame()?;
            if left == 0 || !by_instruction {
                let detail = if after.id() == before.id() { StopDetail::Line } else { StopDetail::Frame };
                self.print_stop(detail, out)?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, arguments: &str, direction: Direction, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        let (callee, frame, backward) =
            (self.frame()?, self.selection.level, direction == Direction::Backward);
        if !arguments.is_empty() {
            fail!("The \"finish\" command does not take any arguments.");
        } else if frame + 1 == self.frames()?.len() {
            return Err(engine::Error::OutermostFrame.into());
        }
        let goal = if backward { "Run back to call of" } else { "Run till exit from" };
        writeln!(out, "{goal} #{frame:<2} {}", self.describe_frame(&callee)?)?;
        let has_returned = match self.resume_and_wait(Motion::Finish { frame }, direction, out)? {
            ResumeOutcome::Reported => return Ok(()),
            outcome => matches!(outcome, ResumeOutcome::Returned),
        };
        self.print_stop(StopDetail::Frame, out)?;
        if !backward
            && has_returned
            && callee.inline_depth == 0
            && let Some(value) = self.with_context(|context| Ok(context.return_value(&callee)))?
        {
            let text = self.show_value(&value, self.settings.format)?;
            writeln!(out, "Value returned is ${} = {text}", self.record(value))?;
        }
        Ok(())
    }

    pub(super) fn until(&mut self, text: &str, out: &mut dyn Write) -> Result {
        if text.is_empty() {
            return self.step("", StepKind::Until, self.settings.direction, out);
        }
        let motion = Motion::UntilLocation { frame: self.selection.level, location: self.location(text)? };
        self.run_to(motion, out)
    }

    pub(super) fn advance(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let location = self.location(required(text, "a location")?)?;
        self.run_to(Motion::Advance { frame: self.selection.level, location }, out)
    }

    fn run_to(&mut self, motion: Motion, out: &mut dyn Write) -> Result {
        match self.resume_and_wait(motion, self.settings.direction, out)? {
            ResumeOutcome::Arrived | ResumeOutcome::Returned => self.print_stop(StopDetail::Frame, out),
            ResumeOutcome::Reported => Ok(()),
        }
    }

    pub(super) fn jump(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let thread = self.live_thread()?;
        let [found] = &self.places(required(text, "a location")?)?[..] else {
            fail!("{text} has several addresses; choose one with \"jump *ADDRESS\".")
        };
        let state = self.debugger.state(thread)?;
        if !state.has_mapped(found.place) {
            fail!("The overlay of {text} is not in local store.");
        }
        let mut processor = state.processor().clone();
        processor.pc = found.place.address;
        self.debugger.set_processor(thread, &processor)?;
        writeln!(out, "Continuing at {:#x}.", processor.pc)?;
        self.resume_and_wait(Motion::Continue, Direction::Forward, out).map(drop)
    }

    /// `return`: pops the selected frame and those inside it, and runs no more of them.
    pub(super) fn return_command(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let (thread, frame) = (self.live_thread()?, self.frame()?);
        let state = self.debugger.state(thread)?;
        if frame.inline_depth != 0 {
            fail!("Can not force return from an inlined function.");
        }
        let Some(caller) = state.program().calls(&state).nth(frame.call.depth + 1) else {
            fail!("The outermost frame has nowhere to return to.")
        };
        if !state.has_mapped(caller.pc) {
            fail!("The overlay of the caller is not in local store.");
        }
        let result = if text.is_empty() {
            Vec::new()
        } else {
            self.with_context(|context| context.result_registers(&frame, text))?
        };
        let mut processor = Processor { pc: caller.pc.address, ..state.processor().clone() };
        for number in [SP].into_iter().chain(FIRST_PRESERVED..processor.registers.len()) {
            let Some(value) = caller.register(number).read(&state) else {
                fail!("The caller's register {number} was not saved.")
            };
            processor.registers[number] = value;
        }
        processor.registers[RESULT_REGISTERS][..result.len()].copy_from_slice(&result);
        self.debugger.set_processor(thread, &processor)?;
        self.select_thread(Some(thread));
        self.print_frame(out)
    }

    pub(super) fn kill(&mut self, _: &str, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        self.debugger.check_not_core_file()?;
        self.debugger.kill();
        self.select_thread(None);
        writeln!(out, "[Inferior 1 ({}) killed]", self.program_name)?;
        if self.debugger.is_hosted() { Err(Error::Quit(None)) } else { Ok(()) }
    }

    pub(super) fn detach(&mut self, _: &str, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        if self.debugger.is_hosted() {
            writeln!(out, "[Inferior 1 ({}) detached]", self.program_name)?;
            self.debugger.detach();
            return Err(Error::Quit(None));
        }
        fail!("The program runs inside the debugger. To let it finish, use \"delete\" and \"continue\".")
    }

    pub(super) fn record_command(&mut self, what: &str, out: &mut dyn Write) -> Result {
        match what.to_ascii_lowercase().as_str() {
            "" | "full" => self.debugger.set_recording(true),
            "stop" | "s" => {
                self.debugger.set_recording(false);
                self.refresh_selection();
                writeln!(out, "Process record is stopped and all execution logs are deleted.")?;
            }
            _ => fail!("Undefined record command: \"{what}\".  Try \"help record\"."),
        }
        Ok(())
    }

    pub(super) fn info_record(&mut self, _: &str, out: &mut dyn Write) -> Result {
        if !self.debugger.is_recording() {
            return Ok(writeln!(out, "No recording is currently active.")?);
        }
        let selected =
            self.debugger.threads().into_iter().find(|thread| Some(thread.id) == self.selection.thread);
        match selected.map(|thread| thread.status) {
            Some(ThreadStatus::InThePast { instructions }) => {
                writeln!(out, "Replay mode: {instructions} instructions before the present.")?
            }
            _ => writeln!(out, "Record mode: history is being kept.")?,
        }
        Ok(())
    }

    pub(super) fn info_program(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let Some(thread) = self.selection.thread else {
            return Ok(writeln!(out, "The program being debugged is not being run.")?);
        };
        let (pc, count) =
            self.debugger.state(thread).map(|state| (state.processor().pc, state.instructions()))?;
        writeln!(
            out,
            "Program stopped at {pc:#x}.\nThread {} has run {count} instructions.",
            self.thread_name(thread)
        )?;
        Ok(self.point_state.hit.iter().try_for_each(|id| writeln!(out, "It stopped at breakpoint {id}."))?)
    }
}
