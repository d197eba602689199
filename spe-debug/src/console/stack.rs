//! Frames: naming them, listing them and choosing one.

use std::io::Write;

use super::listing::language;
use super::{Console, Result, fail, first_word, pattern, required};
use crate::dwarf::{Frame, Saved};
use crate::expr::{Format, Style};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum VariableKind {
    Arguments,
    Locals,
}

impl Console {
    /// The names and formatted values of a frame's arguments or locals.
    fn variables_of(
        &mut self,
        frame: &Frame,
        names: VariableKind,
        format: Format,
    ) -> Result<Vec<(String, String)>> {
        self.in_frame(Some(frame), |context| {
            let variables =
                if names == VariableKind::Locals { context.locals() } else { context.arguments() };
            Ok(variables.into_iter().map(|(name, value)| (name, context.show(&value, format))).collect())
        })
    }

    fn argument_list(&mut self, frame: &Frame) -> Result<String> {
        let format = Format { style: Style::Argument, ..self.settings.format };
        let arguments = self.variables_of(frame, VariableKind::Arguments, format)?;
        Ok(arguments.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", "))
    }

    /// Such as `0x000001a4 in weigh (p=0x0) at particles.c:41`.
    pub(super) fn describe_frame(&mut self, frame: &Frame) -> Result<String> {
        let address = if frame.shows_address { format!("{:#010x} in ", frame.pc()) } else { String::new() };
        let line = frame.line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default();
        Ok(format!(
            "{address}{} ({}){line}",
            frame.function.as_deref().unwrap_or("??"),
            self.argument_list(frame)?
        ))
    }

    /// Prints the selected frame with its number, and its line of source.
    pub(super) fn print_frame(&mut self, out: &mut dyn Write) -> Result {
        let frame = self.frame()?;
        let level = self.selection.level;
        writeln!(out, "#{level:<2} {}", self.describe_frame(&frame)?)?;
        self.print_source_of(&frame, out)
    }

    pub(super) fn print_source_of(&mut self, frame: &Frame, out: &mut dyn Write) -> Result {
        frame.line.as_ref().map_or(Ok(()), |line| self.print_line(line, out))
    }

    pub(super) fn backtrace(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let is_full =
            |word: &&str| "full".starts_with(&word.strip_prefix('-').unwrap_or(word).to_ascii_lowercase());
        let (full, count): (Vec<_>, Vec<_>) =
            arguments.split_whitespace().partition(|word| word.len() > 1 && is_full(word));
        let frames = self.frames()?.to_vec();
        let count = if count.is_empty() { i128::MAX } else { self.integer(&count.join(" "))? };
        let wanted = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX).min(frames.len());
        let levels = if count < 0 {
            frames.len() - wanted..frames.len()
        } else {
            0..wanted.min(self.settings.backtrace_limit)
        };
        for level in levels.clone() {
            self.check_interrupt()?;
            writeln!(out, "#{level:<2} {}", self.describe_frame(&frames[level])?)?;
            if !full.is_empty() {
                self.print_variables(&frames[level], VariableKind::Locals, "", "        ", out)?;
            }
        }
        match self.selection.stack_error {
            Some(error) if levels.end == frames.len() => writeln!(out, "Backtrace stopped: {error}")?,
            _ if levels.end < frames.len() && self.is_from_prompt() => {
                writeln!(out, "(More stack frames follow...)")?
            }
            _ => {}
        }
        Ok(())
    }

    fn print_variables(
        &mut self,
        frame: &Frame,
        names: VariableKind,
        filter: &str,
        indent: &str,
        out: &mut dyn Write,
    ) -> Result {
        let pattern = pattern(filter)?;
        let mut variables =
            self.variables_of(frame, names, Format { style: Style::Variable, ..self.settings.format })?;
        variables.retain(|(name, _)| pattern.is_match(name));
        for (name, value) in &variables {
            writeln!(out, "{indent}{name} = {}", value.replace('\n', &format!("\n{indent}")))?;
        }
        let matching = if filter.is_empty() { "" } else { "matching " };
        match names {
            _ if !variables.is_empty() => {}
            _ if frame.scope.is_none() => writeln!(out, "No symbol table info available.")?,
            VariableKind::Locals => writeln!(out, "No {matching}locals.")?,
            VariableKind::Arguments => writeln!(out, "No {matching}arguments.")?,
        }
        Ok(())
    }

    pub(super) fn info_variables_of_frame(
        &mut self,
        names: VariableKind,
        filter: &str,
        out: &mut dyn Write,
    ) -> Result {
        let Ok(frame) = self.frame() else { fail!("No frame selected.") };
        self.print_variables(&frame, names, filter, "", out)
    }

    /// Parses `N`, `level N` or `function NAME` as a frame level. Empty text means the selected frame.
    fn level_of(&mut self, arguments: &str) -> Result<usize> {
        let (word, rest) = first_word(arguments);
        let level = match word.to_ascii_lowercase().as_str() {
            "function" => {
                let name = required(rest, "a function's name")?;
                let found = self.frames()?.iter().position(|frame| frame.function.as_deref() == Some(name));
                let Some(level) = found else { fail!("No frame for function \"{name}\".") };
                level
            }
            "level" => self.count(required(rest, "a frame's level")?, 0)? as usize,
            _ => self.count(arguments, self.selection.level as u32)? as usize,
        };
        if level < self.frames()?.len() { Ok(level) } else { fail!("No frame at level {level}.") }
    }

    pub(super) fn select_frame(&mut self, arguments: &str, _: &mut dyn Write) -> Result {
        self.level_of(arguments).map(|level| self.select_level(level))
    }

    pub(super) fn frame_command(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        self.select_frame(arguments, out)?;
        self.print_frame(out)
    }

    /// `direction` is 1 for `up` and -1 for `down`.
    pub(super) fn move_through_frames(
        &mut self,
        count: &str,
        direction: i128,
        out: &mut dyn Write,
    ) -> Result {
        let outermost = self.frames()?.len() as i128 - 1;
        let distance = if count.is_empty() { 1 } else { self.integer(count)?.clamp(-outermost, outermost) };
        match self.selection.level as i128 + direction * distance {
            -1 if count.is_empty() => fail!("Bottom (innermost) frame selected; you cannot go down."),
            level if level > outermost && count.is_empty() => {
                fail!("Initial frame selected; you cannot go up.")
            }
            level => self.select_level(level.clamp(0, outermost) as usize),
        }
        self.print_frame(out)
    }

    pub(super) fn info_frame(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let level = self.level_of(arguments)?;
        let frames = self.frames()?.to_vec();
        let (frame, call) = (&frames[level], &frames[level].call);
        writeln!(out, "Stack level {level}, frame at {:#x}:", call.cfa)?;
        write!(out, " pc = {:#x} in {}", frame.pc(), frame.function.as_deref().unwrap_or("??"))?;
        frame.line.iter().try_for_each(|line| write!(out, " ({line})"))?;
        let caller = frames[level..].iter().find(|other| other.call.depth > call.depth);
        match caller.map(Frame::pc).or(call.link.read(&*self.target()?).map(|link| link.preferred())) {
            Some(saved) => writeln!(out, "; saved pc = {saved:#x}")?,
            None => writeln!(out, "; saved pc = <not saved>")?,
        }
        let mut relatives = Vec::new();
        if frame.inline_depth != 0 {
            relatives.push(format!("inlined into frame {}", level + 1));
        } else {
            relatives.extend(caller.map(|caller| format!("called by frame at {:#x}", caller.call.cfa)));
        }
        relatives.extend(
            level.checked_sub(1).map(|inner| format!("caller of frame at {:#x}", frames[inner].call.cfa)),
        );
        if !relatives.is_empty() {
            writeln!(out, " {}", relatives.join(", "))?;
        }
        frame.line.iter().try_for_each(|line| writeln!(out, " source language {}.", language(&line.file)))?;
        if let Some(pointer) = call.register(1).read(&*self.target()?).map(|pointer| pointer.preferred()) {
            writeln!(out, " Arglist at {pointer:#x}, args: {}", self.argument_list(frame)?)?;
            writeln!(out, " Locals at {pointer:#x}, Previous frame's sp is {:#x}", call.cfa)?;
        }
        let moved = (2..128).filter_map(|number| Some((number, caller?.call.register(number))));
        let saved: Vec<_> = std::iter::once((0, call.link))
            .chain(moved.filter(|&(number, place)| place != call.register(number)))
            .filter_map(|(number, place)| match place {
                Saved::Memory(address) => Some(format!("r{number} at {address:#x}")),
                _ => None,
            })
            .collect();
        if saved.is_empty() {
            Ok(())
        } else {
            Ok(writeln!(out, " Saved registers:\n  {}", saved.join(", "))?)
        }
    }
}
