//! The `info` commands about names, lines and addresses, which need no running program.

use std::collections::BTreeSet;
use std::io::Write;

use spe_abi::image::SymbolKind;
use spe_abi::image::lines::{Function, units};
use spe_sim::Symbol;

use super::{Console, Result, pattern, required};
use crate::dwarf::{Address, BreakPlace, Place};
use crate::engine::Location;
use crate::expr::type_name;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NameKind {
    Functions,
    Variables,
}

/// Inserts `name` into a type's name to make a declaration: `int (*)(void)` gives `int (*name)(void)`.
fn declaration(kind: &str, name: &str) -> String {
    let closes = |&(at, letter): &(usize, char)| {
        "[)".contains(letter) || letter == '(' && !kind[at + 1..].starts_with('*')
    };
    let found = kind.char_indices().find(closes).filter(|&(at, _)| !kind[..at].ends_with("__attribute__ "));
    let (before, after) = kind.split_at(found.map_or(kind.len(), |(at, _)| at));
    format!("{before}{}{name}{after};", if before.ends_with([' ', '*']) { "" } else { " " })
}

impl Console {
    pub(super) fn info_line(&mut self, text: &str, out: &mut dyn Write) -> Result {
        let program = self.program()?;
        let location = match text {
            "" => {
                self.current_line().map(|line| Location::Line { file: line.file.name, line: line.number })?
            }
            _ => self.location(text)?,
        };
        let asked = if let Location::Line { line, .. } = location { Some(line) } else { None };
        let places = match program.image().symbol(text).filter(|symbol| symbol.kind == SymbolKind::Function) {
            Some(symbol) => {
                vec![program.describe(Place { address: symbol.address, overlay: symbol.overlay })]
            }
            None => location.places_in(&program)?,
        };
        for BreakPlace { place, line, .. } in places {
            let at = |address: u32| format!("{address:#x}{}", self.label(Place { address, ..place }));
            let Some((line, span)) = line.zip(program.line_at(place)) else {
                writeln!(out, "No line number information available for address {}", at(place.address))?;
                continue;
            };
            let (file, start, end) = (&line.file.name, at(span.range.start), at(span.range.end));
            match asked.filter(|&asked| asked < line.number) {
                Some(asked) => {
                    writeln!(out, "Line {asked} of \"{file}\" is at address {start} but contains no code.")?
                }
                None if text.starts_with('*') && place.address != span.range.start => writeln!(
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
            self.examine_defaults.next = Some(Address::Local(span.range.start));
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
    pub(super) fn info_names(&mut self, filter: &str, kind: NameKind, out: &mut dyn Write) -> Result {
        let (pattern, program) = (pattern(filter)?, self.program()?);
        let (noun, kinds) = match kind {
            NameKind::Functions => ("functions", &[SymbolKind::Function, SymbolKind::Label][..]),
            NameKind::Variables => ("variables", &[SymbolKind::Object][..]),
        };
        match filter {
            "" => writeln!(out, "All defined {noun}:")?,
            _ => writeln!(out, "All {noun} matching regular expression \"{filter}\":")?,
        }
        let mut described = BTreeSet::new();
        for unit in units(program.image()) {
            let entries: Vec<_> = if kind == NameKind::Functions {
                let named = |it: &Function| Some((it.own.full_name()?, program.entry_at(it.own.offset)?));
                unit.functions.iter().filter_map(named).collect()
            } else {
                program.scope_called(&unit.name).map(|scope| scope.globals()).unwrap_or_default()
            };
            let names: BTreeSet<_> = (entries.into_iter().filter(|(name, _)| pattern.is_match(name)))
                .map(|(name, entry)| {
                    (name, entry.declared_line().unwrap_or(0), type_name(&entry.value_type(None)))
                })
                .collect();
            if !names.is_empty() {
                writeln!(out, "\nFile {}:", unit.name)?;
            }
            for (name, line, type_name) in names {
                let is_static = program.image().symbol(&name).is_some_and(|symbol| !symbol.global);
                let text = declaration(&type_name, &name);
                writeln!(out, "{line}:\t{}{text}", if is_static { "static " } else { "" })?;
                described.insert(name);
            }
        }
        let is_other = |symbol: &&Symbol| {
            kinds.contains(&symbol.kind)
                && pattern.is_match(&symbol.demangled())
                && !described.contains(&*symbol.demangled())
        };
        let others: Vec<_> = program.image().symbols().iter().filter(is_other).collect();
        if !others.is_empty() {
            writeln!(out, "\nNon-debugging symbols:")?;
        }
        Ok(others
            .iter()
            .try_for_each(|symbol| writeln!(out, "{:#010x}  {}", symbol.address, symbol.demangled()))?)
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
