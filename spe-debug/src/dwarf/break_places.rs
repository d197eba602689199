//! Chooses the instructions at which a breakpoint on a function or a line stops.

use std::collections::{BTreeMap, BTreeSet};

use spe_abi::image::SymbolKind;
use spe_abi::image::lines::{Code, Position, Row, Scope, code_at, units};
use spe_isa::LS_SIZE;

use super::lines::line_of;
use super::{Line, Place, Program, SourceFile};

/// An instruction to stop at, and how it is named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BreakPlace {
    pub(crate) place: Place,
    pub(crate) function: Option<String>,
    pub(crate) line: Option<Line>,
    /// The [`Frame::inline_depth`](super::Frame::inline_depth) of the frame to show on stopping there.
    pub(crate) inline_depth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PlaceError {
    #[error("Function \"{0}\" not defined.")]
    NoFunction(String),
    #[error("No source file named {0}.")]
    NoFile(String),
    #[error("No line {line} in file \"{file}\".")]
    NoLine { file: String, line: u32 },
    #[error("The program has no line numbers. Compile it with -g.")]
    WithoutDebugData,
}

/// A function that the linker kept, or a sequence of assembly code.
#[derive(Clone, Copy)]
struct Body<'a> {
    code: Code<'a>,
    overlay: Option<u32>,
}

impl<'a> Body<'a> {
    fn statements(self) -> impl Iterator<Item = &'a Row> {
        let rows = self.code.rows.split_last().map_or(&[][..], |(_end, rows)| rows);
        let from = self.code.function.and_then(|it| it.own.ranges.iter().map(|range| range.start).min());
        let to = self.code.function.and_then(|it| it.own.ranges.iter().map(|range| range.end).max());
        let rows = &rows[rows.partition_point(|row| Some(row.address) < from)..];
        let within = rows.iter().take_while(move |row| row.address < to.unwrap_or(LS_SIZE.into()));
        within.filter(|row| row.is_statement)
    }

    /// The address after the prologue. In unoptimised code, GCC begins a second line-table row once the
    /// arguments are in their stack slots. With location lists they are valid from the entry.
    fn after_prologue(self, entry: u64) -> u64 {
        let is_unoptimised = !self.code.unit.assembled && !self.code.unit.tracks_variables;
        self.statements().nth(1).filter(|_| is_unoptimised).map_or(entry, |row| row.address)
    }

    fn place(self, address: u64) -> Place {
        Place { address: address as u32 & (LS_SIZE - 4), overlay: self.overlay }
    }
}

fn entry(scope: &Scope) -> u64 {
    scope.ranges[0].start
}

/// Whether `name` matches a function: `area` matches `Shape::area`, and `larger` matches `larger<int>`.
fn matches_name(full_name: &str, name: &str) -> bool {
    let plain = if full_name.ends_with('>') { full_name.split('<').next() } else { None };
    let ends_with_name =
        |own: &str| own.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
    ends_with_name(full_name) || plain.is_some_and(ends_with_name)
}

impl Program {
    fn bodies(&self) -> Vec<Body<'_>> {
        let (assembled, compiled): (Vec<_>, Vec<_>) =
            units(self.image()).iter().partition(|unit| unit.assembled);
        let stretches = assembled
            .into_iter()
            .flat_map(|unit| unit.sequences.iter().map(move |rows| Code { unit, function: None, rows }));
        let mut bodies: Vec<_> = stretches.map(|code| Body { code, overlay: None }).collect();
        // Any number of discarded functions lie at address 0, so each address is looked up only once.
        let entries = compiled.iter().flat_map(|unit| &unit.functions).map(|function| entry(&function.own));
        for address in entries.filter(|&address| address < LS_SIZE.into()).collect::<BTreeSet<_>>() {
            for overlay in self.overlays_at(address as u32) {
                let code = code_at(self.image(), address as u32, overlay);
                let starts_here = |code: &Code<'_>| code.function.is_some_and(|it| entry(&it.own) == address);
                bodies.extend(code.filter(starts_here).map(|code| Body { code, overlay }));
            }
        }
        bodies
    }

    /// The function and line of an instruction, as `break *ADDRESS` reports them.
    pub(crate) fn describe(&self, place: Place) -> BreakPlace {
        let code = code_at(self.image(), place.address, place.overlay);
        let scopes: Vec<_> = code.iter().flat_map(|code| code.scopes(place.address.into())).collect();
        let symbol = || Some(self.image().function_at(place.address, place.overlay)?.demangled().into());
        let mut line = self.line_at(place).map(|span| span.line);
        // An inlined call that begins here has not been entered yet.
        let mut scopes = &scopes[..];
        while let [inner, _, ..] = scopes
            && entry(inner) == u64::from(place.address)
        {
            line = code.and_then(|code| line_of(code.unit, inner.position));
            scopes = &scopes[1..];
        }
        let function = scopes.first().and_then(|scope| self.function_name(scope)).or_else(symbol);
        BreakPlace { place, function, line, inline_depth: scopes.len().saturating_sub(1) }
    }

    /// Where `step` stops in the function that begins at `place`.
    pub(crate) fn after_prologue(&self, place: Place) -> Place {
        let address = u64::from(place.address);
        let code = code_at(self.image(), place.address, place.overlay);
        let code = code.filter(|code| code.function.is_some_and(|function| entry(&function.own) == address));
        let body = code.map(|code| Body { code, overlay: place.overlay });
        body.map_or(place, |body| body.place(body.after_prologue(address)))
    }

    /// Resolves `break FUNCTION`: past the prologue of each function of that name, and at each inlined copy,
    /// or else at a label. The result is never empty.
    pub(crate) fn function_places(&self, name: &str) -> Result<Vec<BreakPlace>, PlaceError> {
        let mut found = BTreeMap::new();
        for body in self.bodies() {
            let Some(function) = body.code.function else { continue };
            for scope in std::iter::once(&function.own).chain(&function.inlined) {
                let Some(full_name) = self.function_name(scope).filter(|own| matches_name(own, name)) else {
                    continue;
                };
                let is_own = std::ptr::eq(scope, &function.own);
                let address = if is_own { body.after_prologue(entry(scope)) } else { entry(scope) };
                let scopes: Vec<_> = body.code.scopes(address).collect();
                let Some(index) = scopes.iter().position(|it| std::ptr::eq(*it, scope)) else { continue };
                let place = body.place(address);
                let line = match index.checked_sub(1) {
                    Some(inner) => line_of(body.code.unit, scopes[inner].position),
                    None => self.line_at(place).map(|span| span.line),
                };
                let inline_depth = scopes.len() - 1 - index;
                found.entry(place).or_insert(BreakPlace {
                    place,
                    function: Some(full_name),
                    line,
                    inline_depth,
                });
            }
        }
        if found.is_empty() {
            for symbol in self
                .image()
                .symbols()
                .iter()
                .filter(|it| it.name == name || matches_name(&it.demangled(), name))
            {
                if matches!(symbol.kind, SymbolKind::Function | SymbolKind::Label) {
                    let place = Place { address: symbol.address & (LS_SIZE - 4), overlay: symbol.overlay };
                    found.insert(place, self.describe(self.after_prologue(place)));
                }
            }
        }
        if found.is_empty() {
            Err(PlaceError::NoFunction(name.into()))
        } else {
            Ok(found.into_values().collect())
        }
    }

    /// Resolves `break FILE:LINE`: the first statement of that line in each function and inlined copy that
    /// has one. A line without code stands for the next that has some. The result is never empty.
    pub(crate) fn line_places(&self, file: &str, line: u32) -> Result<Vec<BreakPlace>, PlaceError> {
        let files = self.source_files();
        if files.is_empty() {
            return Err(PlaceError::WithoutDebugData);
        }
        let files: BTreeSet<SourceFile> = files.into_iter().filter(|it| it.matches_name(file)).collect();
        if files.is_empty() {
            return Err(PlaceError::NoFile(file.into()));
        }
        let mut candidates = Vec::new();
        for body in self.bodies() {
            let in_file =
                |row: &Row| line_of(body.code.unit, row.position).is_some_and(|it| files.contains(&it.file));
            let rows = body.statements().filter(|row| row.position.1 >= line.into() && in_file(row));
            candidates.extend(rows.map(|row| (body, row)));
        }
        let best = candidates.iter().map(|(_, row)| row.position.1).min();
        let mut seen = BTreeSet::new();
        let mut found = BTreeMap::new();
        for (body, row) in candidates.into_iter().filter(|(_, row)| Some(row.position.1) == best) {
            let scopes: Vec<_> = body.code.scopes(row.address).collect();
            // The line of an inlined call may begin with the callee's first instruction.
            let called_here = scopes.iter().rposition(|it| {
                it.position == row.position && Some(it.offset) != scopes.last().map(|own| own.offset)
            });
            let scopes = &scopes[called_here.map_or(0, |index| index + 1)..];
            let scopes = &scopes[self.declaring_scope(row.position, scopes).unwrap_or(0)..];
            // Each use of a macro in assembly code is a place of its own.
            if !body.code.unit.marks_each_copy
                && scopes.first().is_some_and(|scope| !seen.insert(scope.offset))
            {
                continue;
            }
            let place = body.place(row.address);
            let moved = self.after_prologue(place);
            let mut named = self.describe(moved);
            if moved == place {
                named.line = line_of(body.code.unit, row.position);
                named.function =
                    scopes.first().and_then(|scope| self.function_name(scope)).or(named.function);
                named.inline_depth = scopes.len().saturating_sub(1);
            }
            let follows_its_own_line = scopes.is_empty()
                && self.line_at(place).is_some_and(|span| span.range.start != place.address);
            if !follows_its_own_line {
                found.entry(moved).or_insert(named);
            }
        }
        if found.is_empty() {
            return Err(PlaceError::NoLine { file: file.into(), line });
        }
        Ok(found.into_values().collect())
    }

    /// The index in `scopes` of the function whose source contains a line: the last one declared above it.
    /// The line's first instruction may belong to another function that was inlined nearby.
    pub(super) fn declaring_scope(&self, (file, line): Position, scopes: &[&Scope]) -> Option<usize> {
        let distances = scopes.iter().enumerate().filter_map(|(index, scope)| {
            let (_, first_line) = self.declaration_of(scope).filter(|&(own, _)| own == file)?;
            Some((line.checked_sub(first_line)?, index))
        });
        distances.min().map(|(_, index)| index)
    }

    /// The names that `break` takes, in order.
    pub(crate) fn function_names(&self) -> Vec<String> {
        let functions = self.bodies().into_iter().filter_map(|body| body.code.function);
        let scopes = functions.flat_map(|function| function.inlined.iter().chain([&function.own]));
        let symbols = self.image().symbols().iter();
        let code = symbols.filter(|symbol| matches!(symbol.kind, SymbolKind::Function | SymbolKind::Label));
        let names =
            scopes.filter_map(|scope| self.function_name(scope)).chain(code.map(|it| it.demangled().into()));
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
