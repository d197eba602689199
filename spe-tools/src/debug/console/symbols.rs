//! Questions about names, lines and addresses that need no running program.

use std::collections::BTreeMap;
use std::io::Write;

use spe_sim::SymbolKind;

use super::{Console, Result, pattern, required};
use crate::dwarf::{BreakPlace, Place};

/// Puts `name` where a declarator has it in the name of a type: `int (*)(void)` gives `int (*name)(void)`.
fn declaration(kind: &str, name: &str) -> String {
    let closes = |&(at, letter): &(usize, char)| {
        "[)".contains(letter) || letter == '(' && !kind[at + 1..].starts_with('*')
    };
    let found = kind.char_indices().find(closes).filter(|&(at, _)| !kind[..at].ends_with("__attribute__ "));
    let (before, after) = kind.split_at(found.map_or(kind.len(), |(at, _)| at));
    format!("{before}{}{name}{after};", if before.ends_with([' ', '*']) { "" } else { " " })
}

impl Console {
    pub(super) fn info_line(&mut self, location: &str, out: &mut dyn Write) -> Result {
        let (program, asked) = (self.program()?, self.line_of(location));
        let places =
            match self.program()?.image().symbol(location).filter(|it| it.kind == SymbolKind::Function) {
                Some(symbol) => {
                    vec![program.describe(Place { address: symbol.address, overlay: symbol.overlay })]
                }
                None if location.is_empty() && self.frame().is_err() => {
                    self.places(&asked.as_ref().map(ToString::to_string).unwrap_or_default())?
                }
                None => self.places(location)?,
            };
        for BreakPlace { place, line, .. } in places {
            let at = |address: u32| format!("{address:#x}{}", self.label(Place { address, ..place }));
            let Some((line, span)) = line.zip(program.line_at(place)) else {
                writeln!(out, "No line number information available for address {}", at(place.address))?;
                continue;
            };
            let (file, start, end) = (&line.file.name, at(span.range.start), at(span.range.end));
            match asked.as_ref().ok().filter(|asked| asked.number < line.number) {
                Some(asked) => writeln!(
                    out,
                    "Line {} of \"{file}\" is at address {start} but contains no code.",
                    asked.number
                )?,
                None if location.starts_with('*') && place.address != span.range.start => writeln!(
                    out,
                    "Address {} is within line {} of \"{file}\", which starts at {start} and ends at {end}.",
                    at(place.address),
                    line.number
                )?,
                None => writeln!(
                    out,
                    "Line {} of \"{file}\" starts at address {start} and ends at {end}.",
                    line.number
                )?,
            }
            self.examined.next = Some(crate::dwarf::Address::Local(span.range.start));
        }
        Ok(())
    }

    pub(super) fn info_symbol(&mut self, expression: &str, out: &mut dyn Write) -> Result {
        let (place, program) = (self.code_place(required(expression, "address")?)?, self.program()?);
        let section = program.image().sections().iter().find(|section| {
            section.overlay.is_none_or(|overlay| Some(overlay) == place.overlay)
                && section.address.is_some_and(|start| place.address.wrapping_sub(start) < section.size)
        });
        match program.symbolic(place).zip(section) {
            Some((name, section)) => {
                Ok(writeln!(out, "{} in section {}", name.replace('+', " + "), section.name)?)
            }
            None => Ok(writeln!(out, "No symbol matches {expression}.")?),
        }
    }

    pub(super) fn info_address(&mut self, name: &str, out: &mut dyn Write) -> Result {
        let symbol = self.program()?.image().symbol(required(name, "a name")?).cloned();
        let is_local = self.with_context(|context| context.parse(name)).is_ok_and(|it| it.uses_frame());
        let place = match symbol.filter(|_| !is_local) {
            Some(symbol) if symbol.kind == SymbolKind::Function => {
                format!("a function at address {:#x}", symbol.address)
            }
            Some(symbol) => format!("static storage at address {:#x}", symbol.address),
            None => match (self.value_of(name)?.address(), is_local) {
                (Some(address), true) => format!("a variable at address {address} in this frame"),
                (Some(address), false) => format!("static storage at address {address}"),
                (None, true) => "a variable that is not in memory here".into(),
                (None, false) => "a constant".into(),
            },
        };
        Ok(writeln!(out, "Symbol \"{name}\" is {place}.")?)
    }

    /// `info functions` and `info variables`.
    pub(super) fn info_names(&mut self, filter: &str, functions: bool, out: &mut dyn Write) -> Result {
        let (pattern, program) = (pattern(filter)?, self.program()?);
        let (noun, kinds) = match functions {
            true => ("functions", &[SymbolKind::Function, SymbolKind::Label][..]),
            false => ("variables", &[SymbolKind::Object][..]),
        };
        match filter {
            "" => writeln!(out, "All defined {noun}:")?,
            _ => writeln!(out, "All {noun} matching regular expression \"{filter}\":")?,
        }
        let (mut files, mut others) = (BTreeMap::<_, BTreeMap<_, _>>::new(), Vec::new());
        for symbol in program
            .image()
            .symbols()
            .iter()
            .filter(|it| kinds.contains(&it.kind) && pattern.is_match(&it.name))
        {
            let place = Place { address: symbol.address, overlay: symbol.overlay };
            let line = program.line_at(place).map(|span| span.line);
            let kind = self
                .with_context(|context| context.whatis(&symbol.name))
                .ok()
                .filter(|kind| !kind.starts_with('<'));
            match line.zip(kind) {
                Some((line, kind)) => {
                    let text = format!(
                        "{}{}",
                        if symbol.global { "" } else { "static " },
                        declaration(&kind, &symbol.name)
                    );
                    files.entry(line.file.name).or_default().insert(&symbol.name, (line.number, text));
                }
                None => others.push(symbol),
            }
        }
        for (file, declarations) in files {
            writeln!(out, "\nFile {file}:")?;
            declarations.values().try_for_each(|(line, text)| writeln!(out, "{line}:\t{text}"))?;
        }
        if !others.is_empty() {
            writeln!(out, "\nNon-debugging symbols:")?;
        }
        Ok(others.iter().try_for_each(|symbol| writeln!(out, "{:#010x}  {}", symbol.address, symbol.name))?)
    }

    pub(super) fn info_files(&mut self, _: &str, out: &mut dyn Write) -> Result {
        let program = self.program()?;
        writeln!(out, "\tEntry point: {:#x}", program.image().entry())?;
        for section in program.image().sections() {
            let Some(start) = section.address else { continue };
            write!(
                out,
                "\t{start:#010x} - {:#010x} is {}",
                start.saturating_add(section.size),
                section.name
            )?;
            writeln!(
                out,
                "{}",
                section.overlay.map(|number| format!(" (overlay {number})")).unwrap_or_default()
            )?;
        }
        Ok(())
    }
}
