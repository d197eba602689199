//! The ways to name a place in the program: `weigh`, `40`, `a.c:40`, `a.c:weigh`, `+2` and `*0x1a4`.

use spe_abi::image::lines::code_at;

use super::arguments::unquoted;
use super::{Console, Result, fail};
use crate::dwarf::{BreakPlace, Line, PlaceError};
use crate::engine::Location;

/// Splits `FILE:REST` at a colon that is no part of a `::`.
fn split_file(text: &str) -> (Option<&str>, &str) {
    let is_single = |&at: &usize| !text[..at].ends_with(':') && !text[at + 1..].starts_with(':');
    match text.rmatch_indices(':').map(|(at, _)| at).find(is_single) {
        Some(at) => (Some(unquoted(text[..at].trim())), unquoted(text[at + 1..].trim())),
        None => (None, text),
    }
}

impl Console {
    /// Parses a location. Empty text means the next instruction of the selected frame.
    pub(super) fn location(&mut self, text: &str) -> Result<Location> {
        if text.is_empty() {
            let Ok(frame) = self.frame() else { fail!("No default breakpoint location now.") };
            return Ok(Location::Address(frame.call.pc));
        } else if let Some(expression) = text.strip_prefix('*') {
            return Ok(Location::Address(self.code_place(expression)?));
        }
        let (file, rest) = split_file(unquoted(text));
        let line = match rest.parse::<i64>() {
            Ok(offset) if rest.starts_with(['+', '-']) => {
                offset.saturating_add(self.current_line()?.number.into())
            }
            Ok(line) => line,
            Err(_) if rest.starts_with('$') => self.count(rest, 0)?.into(),
            Err(_) => return self.function_location(file, rest),
        };
        let file = match file {
            Some(file) => file.into(),
            None => self.current_line()?.file.name,
        };
        Ok(Location::Line { file, line: line.clamp(1, u32::MAX.into()) as u32 })
    }

    fn function_location(&self, file: Option<&str>, name: &str) -> Result<Location> {
        let name = name.split_once('(').map_or(name, |(name, _parameters)| name.trim_end());
        let Some(file) = file else { return Ok(Location::Function(name.into())) };
        let places = self.program()?.function_places(name)?;
        let in_file =
            |place: &&BreakPlace| place.line.as_ref().is_some_and(|line| line.file.matches_name(file));
        match places.iter().find(in_file).and_then(|place| place.line.as_ref()) {
            _ if places.iter().all(|place| in_file(&place)) => Ok(Location::Function(name.into())),
            Some(line) => Ok(Location::Line { file: file.into(), line: line.number }),
            None => fail!("Function \"{name}\" not defined in \"{file}\"."),
        }
    }

    /// Where a breakpoint at `text` would be.
    pub(super) fn places(&mut self, text: &str) -> Result<Vec<BreakPlace>> {
        Ok(self.location(text)?.places_in(&self.program()?)?)
    }

    /// The line that `text` names, whether or not it has code. For a function, it is the line of its
    /// declaration.
    pub(super) fn line_of(&mut self, text: &str) -> Result<Line> {
        let program = self.program()?;
        let line = match self.location(text)? {
            Location::Line { file, line } => {
                let found = program.source_files().into_iter().find(|known| known.matches_name(&file));
                Some(Line { file: found.ok_or(PlaceError::NoFile(file))?, number: line })
            }
            location => location.places_in(&program)?.into_iter().next().and_then(
                |BreakPlace { place, line, .. }| {
                    let code = code_at(program.image(), place.address, place.overlay);
                    let declared = code.and_then(|code| code.function).filter(|function| {
                    matches!(&location, Location::Function(name) if function.own.name.as_ref() == Some(name))
                });
                    line.map(|line| Line {
                        number: declared.map_or(line.number, |it| it.own.position.1 as u32),
                        ..line
                    })
                },
            ),
        };
        line.map_or_else(|| fail!("No line number is known for {text}."), Ok)
    }
}
