//! Source files, and the line that an instruction belongs to.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use spe_abi::image::is_compilers_header;
use spe_abi::image::lines::{Position, Scope, Unit, code_at, units};

use super::{Place, Program};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SourceFile {
    /// The path as the compiler was given it.
    pub(crate) name: String,
    /// The compiler's working directory.
    pub(crate) directory: String,
}

impl SourceFile {
    pub(super) fn of(unit: &Unit, name: &str) -> SourceFile {
        SourceFile { name: name.into(), directory: unit.directory.clone() }
    }

    /// Where the file was when it was compiled.
    pub(crate) fn path(&self) -> PathBuf {
        normalised(&Path::new(&self.directory).join(&self.name))
    }

    /// Whether the user means this file by `name`: any tail of its path, or another way to the same file.
    pub(crate) fn matches_name(&self, name: &str) -> bool {
        let (own, name) = (self.path(), normalised(Path::new(name)));
        let is_same_file =
            || own.canonicalize().is_ok_and(|own| name.canonicalize().is_ok_and(|it| it == own));
        own.file_name() == name.file_name()
            && (own.ends_with(&name)
                || own.is_relative() && name.ends_with(&own)
                || name == normalised(Path::new(&self.name))
                || is_same_file())
    }
}

fn normalised(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => _ = result.pop(),
            _ => result.push(component),
        }
    }
    result
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Line {
    pub(crate) file: SourceFile,
    /// From 1.
    pub(crate) number: u32,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.number)
    }
}

pub(super) fn line_of(unit: &Unit, (file, number): Position) -> Option<Line> {
    let name = unit.files.get(usize::try_from(file).ok()?).filter(|_| number != 0)?;
    Some(Line { file: SourceFile::of(unit, name), number: number as u32 })
}

fn is_header(unit: &Unit, (file, _): Position) -> bool {
    usize::try_from(file)
        .ok()
        .and_then(|file| unit.files.get(file))
        .is_some_and(|name| is_compilers_header(name))
}

/// The line at an instruction, and what stepping needs to know of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LineSpan {
    pub(crate) line: Line,
    /// The instructions around it in which no other line begins.
    pub(crate) range: Range<u32>,
    /// Whether a statement begins at the instruction. A step ends only where one does.
    pub(crate) is_statement: bool,
    /// Whether a row of the line table begins at it.
    pub(crate) starts_row: bool,
}

impl Program {
    /// The line at `place`. Where several lines share an address, as in optimised code, it is the last
    /// statement to begin there.
    pub(crate) fn line_at(&self, place: Place) -> Option<LineSpan> {
        let code = code_at(self.image(), place.address, place.overlay)?;
        let address = u64::from(place.address);
        let (before, after) = code.rows.split_at(code.row_at(address)? + 1);
        let last = before.last()?;
        let mut here = before.iter().rev().take_while(|row| row.address == address);
        // A statement of an inlined intrinsic may begin at an instruction of its caller. That is no place to
        // stop.
        let is_in_intrinsic =
            || code.scopes(address).next().is_none_or(|it| self.is_in_header(code.unit, it));
        let statement =
            here.find(|row| row.is_statement && (!is_header(code.unit, row.position) || is_in_intrinsic()));
        let position = statement.unwrap_or(last).position;
        let first = before.iter().rev().take_while(|row| row.position == position).last().unwrap_or(last);
        let next = after.iter().find(|row| row.position != position).or(after.last())?;
        let function = code.function.and_then(|it| it.own.ranges.iter().find(|it| it.contains(&address)));
        let bounds = function.cloned().unwrap_or(0..u64::MAX);
        Some(LineSpan {
            line: line_of(code.unit, position)?,
            range: first.address.max(bounds.start) as u32..next.address.min(bounds.end) as u32,
            is_statement: statement.is_some(),
            starts_row: last.address == address,
        })
    }

    /// The line-table row of a stop at `place`: the first statement of `line` that begins there, or else the
    /// last statement that does. Its index orders such stops as the source does.
    pub(crate) fn statement_row(&self, place: Place, line: Option<&Line>) -> Option<usize> {
        let code = code_at(self.image(), place.address, place.overlay)?;
        let address = u64::from(place.address);
        let here = code.rows.partition_point(|row| row.address < address)..=code.row_at(address)?;
        let mut statements = here.filter(|&index| code.rows[index].is_statement);
        let is_of_line = |&index: &usize| line_of(code.unit, code.rows[index].position).as_ref() == line;
        statements.clone().find(is_of_line).or(statements.next_back())
    }

    /// GCC's location view number for that stop: how many line-table rows at the same address come before it.
    pub(super) fn view(&self, place: Place, line: Option<&Line>) -> Option<u64> {
        let rows =
            &code_at(self.image(), place.address, place.overlay)?.rows[..self.statement_row(place, line)?];
        Some(rows.iter().rev().take_while(|row| row.address == u64::from(place.address)).count() as u64)
    }

    /// The line that the instruction was compiled from, which is the one to report for a fault.
    pub(crate) fn instruction_line(&self, place: Place) -> Option<Line> {
        let code = code_at(self.image(), place.address, place.overlay)?;
        line_of(code.unit, code.rows[code.row_at(place.address.into())?].position)
    }

    /// The file and line at which the function of `scope` is declared.
    pub(super) fn declaration_of(&self, scope: &Scope) -> Option<Position> {
        let function = self.entry_at(scope.offset)?;
        Some((function.number(gimli::DW_AT_decl_file)?.try_into().ok()?, function.declared_line()?.into()))
    }

    /// Whether the function of `scope` is declared in one of the compiler's headers.
    pub(super) fn is_in_header(&self, unit: &Unit, scope: &Scope) -> bool {
        self.declaration_of(scope).is_some_and(|position| is_header(unit, position))
    }

    /// The function's name, qualified with its classes and namespaces.
    pub(super) fn function_name(&self, scope: &Scope) -> Option<String> {
        self.entry_at(scope.offset).and_then(|entry| entry.full_name()).or_else(|| scope.name.clone())
    }

    /// Every file that the line tables name, in order.
    pub(crate) fn source_files(&self) -> Vec<SourceFile> {
        let named = units(self.image()).iter().flat_map(|unit| {
            let names = unit.files.iter().filter(|name| !name.is_empty() && !name.ends_with("<built-in>"));
            names.map(|name| SourceFile::of(unit, name))
        });
        named.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Where `list` and `break LINE` start before the program has run: the first line of `main`, or of the
    /// start code.
    pub(crate) fn first_line(&self) -> Option<Line> {
        let main = self.function_places("main").ok().and_then(|places| places.into_iter().next()?.line);
        main.or_else(|| self.instruction_line(Place { address: self.image().entry(), overlay: None }))
    }
}
