//! Starting, resuming and ending the program.

use std::io::Write;

use super::stops::Halt;
use super::{Console, Error, Result, fail, required};
use crate::engine::{self, Motion, ThreadStatus};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// As `set exec-direction` says.
    AsSet,
    Forward,
    Backward,
}

#[derive(Clone, Copy)]
pub(super) enum Pace {
    Step,
    Next,
    Stepi,
    Nexti,
    Until,
}

impl Console {
    pub(super) fn is_backward(&self, way: Way) -> bool {
        way == Way::Backward || way == Way::AsSet && self.settings.backward
    }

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

    /// Leaves every SPE before its first instruction.
    fn launch(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        if !arguments.is_empty() {
            self.set_arguments(arguments)?;
        }
        if self.is_talkative() && !self.debugger.is_hosted() {
            let line =
                format!("{} {}", self.inferior, self.settings.arguments.as_deref().unwrap_or_default());
            writeln!(out, "Starting program: {}", line.trim_end())?;
        }
        out.flush()?;
        self.notes.leave_stop();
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
        self.travel(Motion::Continue, Way::Forward, out).map(drop)
    }

    pub(super) fn start(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        if self.program()?.function_places("main").is_err() {
            return self.starti(arguments, out);
        }
        self.launch(arguments, out)?;
        self.add_breakpoint("main", true, out)?;
        self.travel(Motion::Continue, Way::Forward, out).map(drop)
    }

    pub(super) fn starti(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        self.launch(arguments, out)?;
        writeln!(out, "\nProgram stopped.")?;
        self.print_stop(true, out)
    }

    pub(super) fn go_on(&mut self, count: &str, way: Way, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        if !count.is_empty() {
            let (count, points) = (self.count(count, 1)?, self.debugger.points());
            let Some(point) = points.iter().find(|point| self.notes.hit.contains(&point.id)) else {
                fail!("Not stopped at any breakpoint, so a count has no meaning.")
            };
            self.set_ignore_count(point.id, count.saturating_sub(1), out)?;
        }
        if self.is_talkative() {
            writeln!(out, "Continuing.")?;
        }
        self.travel(Motion::Continue, way, out).map(drop)
    }

    pub(super) fn pace(&mut self, count: &str, pace: Pace, way: Way, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        for left in (0..self.count(count, 1)?).rev() {
            self.heed_interrupt()?;
            let frame = if matches!(pace, Pace::Next | Pace::Until) { self.selection.level } else { 0 };
            let before = self.frames()?[frame].clone();
            let motion = match pace {
                Pace::Step => Motion::Step,
                Pace::Next => Motion::Next { frame },
                Pace::Until => Motion::Until { frame },
                Pace::Stepi => Motion::StepInstruction,
                Pace::Nexti => Motion::NextInstruction,
            };
            let by_instruction = matches!(pace, Pace::Stepi | Pace::Nexti);
            if !by_instruction && let (None, Some(name)) = (&before.line, &before.function) {
                writeln!(
                    out,
                    "Single stepping until exit from function {name},\nwhich has no line number information."
                )?;
            }
            let Halt::Arrived = self.travel(motion, way, out)? else { break };
            let after = self.frame()?;
            if left == 0 || !by_instruction {
                self.print_stop(after.id() != before.id(), out)?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, arguments: &str, way: Way, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        let (callee, frame, backward) = (self.frame()?, self.selection.level, self.is_backward(way));
        if !arguments.is_empty() {
            fail!("The \"finish\" command does not take any arguments.");
        } else if frame + 1 == self.frames()?.len() {
            return Err(engine::Error::OutermostFrame.into());
        }
        let goal = if backward { "Run back to call of" } else { "Run till exit from" };
        writeln!(out, "{goal} #{frame:<2} {}", self.describe_frame(&callee)?)?;
        let has_returned = match self.travel(Motion::Finish { frame }, way, out)? {
            Halt::Reported => return Ok(()),
            halt => matches!(halt, Halt::Returned),
        };
        self.print_stop(true, out)?;
        if !backward
            && has_returned
            && callee.inline_depth == 0
            && let Some(value) = self.with_context(|context| Ok(context.return_value(&callee)))?
        {
            let text = self.shown(&value, self.settings.format)?;
            writeln!(out, "Value returned is ${} = {text}", self.record(value))?;
        }
        Ok(())
    }

    pub(super) fn until(&mut self, text: &str, out: &mut dyn Write) -> Result {
        if text.is_empty() {
            return self.pace("", Pace::Until, Way::AsSet, out);
        }
        let motion = Motion::UntilLocation { frame: self.selection.level, location: self.location(text)? };
        self.reach(motion, out)
    }

    pub(super) fn advance(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let location = self.location(required(text, "a location")?)?;
        self.reach(Motion::Advance { frame: self.selection.level, location }, out)
    }

    fn reach(&mut self, motion: Motion, out: &mut dyn Write) -> Result {
        match self.travel(motion, Way::AsSet, out)? {
            Halt::Arrived | Halt::Returned => self.print_stop(true, out),
            Halt::Reported => Ok(()),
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
        self.travel(Motion::Continue, Way::Forward, out).map(drop)
    }

    pub(super) fn kill(&mut self, _: &str, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        self.debugger.kill();
        self.select_thread(None);
        writeln!(out, "[Inferior 1 ({}) killed]", self.inferior)?;
        if self.debugger.is_hosted() { Err(Error::Quit(None)) } else { Ok(()) }
    }

    pub(super) fn detach(&mut self, _: &str, out: &mut dyn Write) -> Result {
        self.live_thread()?;
        if self.debugger.is_hosted() {
            writeln!(out, "[Inferior 1 ({}) detached]", self.inferior)?;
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
                self.look_again();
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
        Ok(self.notes.hit.iter().try_for_each(|id| writeln!(out, "It stopped at breakpoint {id}."))?)
    }
}
