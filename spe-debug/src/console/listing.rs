//! `list`, `search`, `directory`, and the source line that follows a frame.

use std::io::Write;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::sources::Text;
use super::{Console, Result, fail, file_name, pattern, required};
use crate::dwarf::{Line, SourceFile};
use crate::engine::Direction;

/// Where the user is in the source.
#[derive(Default)]
pub(super) struct Listing {
    /// The line last stopped at or listed.
    line: Option<Line>,
    /// What `list` has shown since the last stop.
    shown: Option<RangeInclusive<u32>>,
}

impl Listing {
    pub(super) fn has_listed(&self) -> bool {
        self.shown.is_some()
    }

    pub(super) fn move_to(&mut self, line: Line) {
        *self = Listing { line: Some(line), shown: None };
    }
}

impl Console {
    pub(super) fn current_line(&self) -> Result<Line> {
        match self.listing.line.clone().or_else(|| self.program().ok()?.first_line()) {
            Some(line) => Ok(line),
            None => fail!("The program has no line numbers. Compile it with -g."),
        }
    }

    pub(super) fn source_text(&mut self, file: &SourceFile) -> Option<Arc<Text>> {
        self.sources.text(file, &self.settings.substitutions)
    }

    fn needed_text(&mut self, file: &SourceFile) -> Result<Arc<Text>> {
        match self.source_text(file) {
            Some(text) => Ok(text),
            None => fail!("{}: No such file. Say where it is with \"directory FOLDER\".", file.name),
        }
    }

    pub(super) fn print_line(&mut self, line: &Line, out: &mut dyn Write) -> Result {
        let text = self.source_text(&line.file);
        match text.as_ref().and_then(|text| text.lines.get((line.number as usize).wrapping_sub(1))) {
            Some(text) => Ok(writeln!(out, "{}\t{text}", line.number)?),
            None => Ok(writeln!(out, "{}\tin {}", line.number, line.file.name)?),
        }
    }

    pub(super) fn list(&mut self, range: &str, out: &mut dyn Write) -> Result {
        let size = u32::try_from(self.settings.list_size).unwrap_or(u32::MAX);
        let from = |first: u32| first..=first.saturating_add(size - 1);
        let up_to = |last: u32| last.saturating_sub(size - 1).max(1)..=last;
        let around = |line: Line| (line.file, from(line.number.saturating_sub(size / 2).max(1)));
        let Line { file, number } = self.current_line()?;
        let (file, lines) = match (range, self.listing.shown.clone()) {
            ("" | "+", Some(shown)) => (file, from(shown.end().saturating_add(1))),
            ("-", Some(shown)) if *shown.start() == 1 => fail!("Already at the start of {}.", file.name),
            ("-", Some(shown)) => (file, up_to(shown.start() - 1)),
            ("" | "+" | "-", None) => around(Line { file, number }),
            (".", _) => {
                around(self.frame().ok().and_then(|frame| frame.line).unwrap_or(Line { file, number }))
            }
            _ => match range.split_once(',').map(|(first, last)| (first.trim(), last.trim())) {
                None => around(self.line_of(range)?),
                Some(("", last)) => self.line_of(last).map(|last| (last.file, up_to(last.number)))?,
                Some((first, "")) => self.line_of(first).map(|first| (first.file, from(first.number)))?,
                Some((first, last)) => {
                    // The second location is resolved relative to the first, so that `a.c:5,9` stays in a.c.
                    let first = self.line_of(first)?;
                    self.listing.move_to(first.clone());
                    let last = self.line_of(last)?;
                    if last.file != first.file {
                        fail!("Specified first and last lines are in different files.");
                    }
                    (first.file, first.number..=last.number)
                }
            },
        };
        let length = self.needed_text(&file)?.lines.len() as u32;
        let (first, last) = (*lines.start().max(&1), *lines.end().min(&length));
        if first > length {
            fail!("Line number {first} out of range; \"{}\" has {length} lines.", file.name);
        }
        let mut line = Line { file, number: first };
        for number in first..=last {
            line.number = number;
            self.print_line(&line, out)?;
        }
        self.listing = Listing { shown: Some(first..=line.number), line: Some(line) };
        Ok(())
    }

    pub(super) fn search(&mut self, text: &str, direction: Direction, out: &mut dyn Write) -> Result {
        let pattern = pattern(required(text, "a regular expression")?)?;
        let Line { file, number } = self.current_line()?;
        let text = self.needed_text(&file)?;
        let mut matches =
            text.lines.iter().zip(1..).filter(|(line, _)| pattern.is_match(line)).map(|(_, at)| at);
        let found = if direction == Direction::Forward {
            matches.find(|&at| at > number)
        } else {
            matches.filter(|&at| at < number).last()
        };
        let Some(number) = found else { fail!("Expression not found") };
        let line = Line { file, number };
        self.listing.move_to(line.clone());
        self.print_line(&line, out)
    }

    pub(super) fn directory(&mut self, folders: &str, out: &mut dyn Write) -> Result {
        let whole = file_name(folders);
        let added =
            if whole.is_dir() { vec![whole] } else { folders.split([':', ' ']).map(file_name).collect() };
        if folders.is_empty() {
            self.sources.folders.clear();
        } else if let Some(missing) = added.iter().find(|folder| !folder.is_dir()) {
            fail!("{}: No such folder.", missing.display());
        } else {
            self.sources.folders.splice(..0, added);
        }
        self.sources.forget();
        let searched = self.sources.folders.iter().map(|folder| format!("{}:", folder.display()));
        Ok(writeln!(out, "Source directories searched: {}$cdir:$cwd", searched.collect::<String>())?)
    }

    pub(super) fn info_source(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let file = self.current_line()?.file;
        writeln!(out, "Current source file is {}", file.name)?;
        if !file.directory.is_empty() {
            writeln!(out, "Compilation directory is {}", file.directory)?;
        }
        if let Some(text) = self.source_text(&file) {
            writeln!(out, "Located in {}\nContains {} lines.", text.path.display(), text.lines.len())?;
        }
        Ok(writeln!(out, "Source language is {}.", language(&file))?)
    }

    pub(super) fn info_sources(&mut self, filter: &str, out: &mut dyn Write) -> Result {
        let pattern = pattern(filter)?;
        let paths = self.program()?.source_files().into_iter().map(|file| file.path().display().to_string());
        Ok(writeln!(out, "{}", paths.filter(|path| pattern.is_match(path)).collect::<Vec<_>>().join(", "))?)
    }
}

pub(super) fn language(file: &SourceFile) -> &'static str {
    match file.name.rsplit('.').next() {
        Some("s" | "S") => "asm",
        Some("cc" | "cpp" | "cxx" | "C" | "hpp" | "hh") => "c++",
        _ => "c",
    }
}
