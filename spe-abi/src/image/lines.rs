//! Finds source lines in DWARF.
//!
//! Overlays share addresses, and DWARF does not say which is which. So an address is not enough, as it is
//! for `addr2line`: the symbol table names the function, and that picks the unit and the line sequence.

use std::ops::Range;

use gimli::{AttributeValue, BigEndian, EndianArcSlice, Reader as _, UnitOffset};

use super::Image;
use super::site::SourceLine;

/// A part of the file.
pub type Reader = EndianArcSlice<BigEndian>;
type UnitRef<'a> = gimli::UnitRef<'a, Reader>;
type Entry = gimli::DebuggingInformationEntry<Reader>;

/// Longer names and paths are cut, since any number of entries may share one.
const MAX_TEXT: usize = 4096;
/// The most rows, ranges, attributes and bytes of text that are read. Damaged entries can share their
/// lists, so the size of the file is no bound.
const BUDGET: usize = 1 << 24;

/// An index into [`Unit::files`], and a line.
pub type Position = (u64, u64);

pub(super) struct Index(Vec<Unit>);

/// What was compiled from one source file.
#[derive(Default)]
pub struct Unit {
    /// The place of its first entry in `.debug_info`.
    pub offset: usize,
    /// The source file.
    pub name: String,
    /// Where the compiler ran.
    pub directory: String,
    /// The files that positions name.
    pub files: Vec<String>,
    /// The sequences of the line table. Each is in order of address, and its last row marks its end.
    pub sequences: Vec<Vec<Row>>,
    /// Those that have code.
    pub functions: Vec<Function>,
    /// Whether it was written in assembly language, where code need not lie in a function.
    pub assembled: bool,
    /// Whether it has location lists, and so describes its variables even in a prologue.
    pub tracks_variables: bool,
    /// Whether `spe-codegen` wrote it. That marks a statement in each copy of a line, as in a pipelined loop.
    pub marks_each_copy: bool,
}

/// A row of a line table.
#[derive(Clone, Copy)]
pub struct Row {
    /// The first instruction.
    pub address: u64,
    /// Its source.
    pub position: Position,
    /// Its column in that line, or 0.
    pub column: u64,
    /// Whether it is a place to stop at.
    pub is_statement: bool,
}

/// A function's code.
pub struct Function {
    /// The whole.
    pub own: Scope,
    /// Outer ones come before those within them.
    pub inlined: Vec<Scope>,
}

/// A function, or an inlined copy of one.
pub struct Scope {
    /// The place of its entry in `.debug_info`.
    pub offset: usize,
    /// The function's plain name.
    pub name: Option<String>,
    linkage_name: Option<String>,
    /// Never empty.
    pub ranges: Vec<Range<u64>>,
    /// Where a function is declared, or where an inlined one is called.
    pub position: Position,
}

impl Scope {
    /// The function's name with its namespaces and class, if the debug data has its symbol.
    pub fn full_name(&self) -> Option<String> {
        self.linkage_name.as_deref().and_then(super::demangle::demangle).or_else(|| self.name.clone())
    }

    /// Whether the instruction at `address` is one of its own.
    pub fn contains(&self, address: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&address))
    }
}

/// The debug data that describes an instruction.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    /// Its unit.
    pub unit: &'a Unit,
    /// Its function, unless it is bare assembly code.
    pub function: Option<&'a Function>,
    /// The line sequence that covers it, or nothing.
    pub rows: &'a [Row],
}

impl<'a> Code<'a> {
    /// The inlined scopes that hold `address`, innermost first, and then the function's own.
    pub fn scopes(self, address: u64) -> impl Iterator<Item = &'a Scope> {
        self.function.into_iter().flat_map(move |function| {
            function.inlined.iter().rev().filter(move |scope| scope.contains(address)).chain([&function.own])
        })
    }

    /// The index of the row that the instruction at `address` belongs to.
    pub fn row_at(self, address: u64) -> Option<usize> {
        let next = self.rows.partition_point(|row| row.address <= address);
        (next != 0 && next < self.rows.len()).then(|| next - 1)
    }
}

/// The debug sections of `image`. A missing one is empty.
pub fn sections(image: &Image) -> gimli::Dwarf<Reader> {
    let file = Reader::new(image.0.bytes.clone(), BigEndian);
    let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(section(image, &file, id)));
    dwarf
}

fn section(image: &Image, file: &Reader, id: gimli::SectionId) -> Reader {
    let section = image.sections().iter().find(|section| section.name == id.name());
    let range = section.and_then(|section| Some((section.file_offset? as usize, section.size as usize)));
    file.range(range.map_or(0..0, |(start, size)| start..start + size))
}

/// The units of `image` that could be read.
pub fn units(image: &Image) -> &[Unit] {
    &image.0.lines.get_or_init(|| Index::new(image)).0
}

/// The debug data for the instruction at `address` while `overlay` is resident.
pub fn code_at(image: &Image, address: u32, overlay: Option<u32>) -> Option<Code<'_>> {
    let units = units(image);
    let symbol = image.function_at(address, overlay);
    let address = u64::from(address);
    let is_symbol = |function: &Function| {
        // GCC's copies of a function have names such as `f.constprop.0`.
        let name = symbol.and_then(|symbol| symbol.name.split('.').next());
        name.is_some()
            && [&function.own.name, &function.own.linkage_name].iter().any(|own| own.as_deref() == name)
    };
    let has_its_size = |function: &Function| {
        symbol.is_some_and(|symbol| {
            function.own.ranges[0].end == u64::from(symbol.address) + u64::from(symbol.size)
        })
    };
    // The linker leaves the debug data of discarded functions at address 0.
    let is_ambiguous = |start: u64| overlay.is_some() || start == 0;
    let functions = units.iter().flat_map(|unit| unit.functions.iter().map(move |function| (unit, function)));
    let found = functions
        .filter(|(_, function)| function.own.contains(address))
        .filter(|(_, function)| is_symbol(function) || !is_ambiguous(function.own.ranges[0].start))
        .max_by_key(|(_, function)| (is_symbol(function), has_its_size(function)));
    match found {
        Some((unit, function)) => Some(unit.code(address, Some(function))),
        None if overlay.is_some() => None,
        None => {
            let assembled = units.iter().filter(|unit| unit.assembled);
            assembled.map(|unit| unit.code(address, None)).find(|code| !code.rows.is_empty())
        }
    }
}

impl Image {
    /// The source lines of the instruction at `address` while `overlay` is resident: first its own, then
    /// those of the calls through which it was inlined. Empty without usable debug data.
    pub fn source_frames(&self, address: u32, overlay: Option<u32>) -> Vec<SourceLine> {
        let Some(code) = code_at(self, address, overlay) else { return Vec::new() };
        let mut position = code.row_at(address.into()).map(|row| code.rows[row].position);
        let scopes = code.scopes(address.into()).map(Some).chain(code.function.is_none().then_some(None));
        let mut frames = Vec::new();
        for scope in scopes {
            frames.extend(position.and_then(|(file, line)| {
                Some(SourceLine {
                    function: scope.and_then(|scope| scope.name.clone()),
                    file: code.unit.files.get(file as usize).filter(|_| line != 0)?.clone(),
                    directory: code.unit.directory.clone(),
                    line: line as u32,
                })
            }));
            position = scope.map(|scope| scope.position);
        }
        frames
    }
}

/// How much more debug data may be read.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Budget {
        Budget(BUDGET)
    }
}

impl Budget {
    /// Fails once too much has been read.
    pub fn spend(&mut self, amount: usize) -> gimli::Result<()> {
        self.0 = self.0.saturating_sub(amount);
        if self.0 == 0 { Err(gimli::Error::TooManyIterations) } else { Ok(()) }
    }

    /// The units of `dwarf`, each with what is left for reading it. `read` may fail for one and go on.
    pub fn read_units(
        mut self,
        dwarf: &gimli::Dwarf<Reader>,
        mut read: impl FnMut(gimli::Unit<Reader>, &mut Budget),
    ) {
        let mut headers = dwarf.units();
        // Each unit parses a table of abbreviations and a list of files, which all of them may share.
        while let Ok(Some(header)) = headers.next()
            && self.spend(1024).is_ok()
        {
            if let Ok(unit) = dwarf.unit(header) {
                read(unit, &mut self);
            }
        }
    }
}

impl Unit {
    fn code<'a>(&'a self, address: u64, function: Option<&'a Function>) -> Code<'a> {
        // Of sequences that overlap, the function's own has a row at its entry near its declaration.
        let distance = |code: &Code<'_>| {
            let Scope { ranges, position: (file, line), .. } = &function?.own;
            let from = code.rows.partition_point(|row| row.address < ranges[0].start);
            let at_entry = code.rows[from..].iter().take_while(|row| row.address == ranges[0].start);
            let in_file = at_entry.filter(|row| row.position.0 == *file);
            Some(in_file.map(|row| row.position.1.abs_diff(*line)).min().unwrap_or(u64::MAX))
        };
        let choices = self.sequences.iter().map(|rows| Code { unit: self, function, rows });
        let covering = choices.filter(|code| code.row_at(address).is_some());
        covering.min_by_key(distance).unwrap_or(Code { unit: self, function, rows: &[] })
    }

    fn read_lines(&mut self, unit: UnitRef<'_>, budget: &mut Budget) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let mut rows = program.rows();
        let mut sequence = Vec::new();
        while let Some((_, row)) = rows.next_row()? {
            budget.spend(4)?;
            let position = (row.file_index(), row.line().map_or(0, u64::from));
            let column = match row.column() {
                gimli::ColumnType::LeftEdge => 0,
                gimli::ColumnType::Column(column) => column.get(),
            };
            sequence.push(Row { address: row.address(), position, column, is_statement: row.is_stmt() });
            if row.end_sequence() {
                self.sequences.push(std::mem::take(&mut sequence));
            }
        }
        let header = rows.header();
        for index in 0..=header.file_names().len() as u64 {
            let path = header.file(index).and_then(|file| {
                let name = text(unit, file.path_name())?;
                let directory =
                    file.directory(header).filter(|_| file.directory_index() != 0 && !name.starts_with('/'));
                Some(
                    directory
                        .and_then(|path| text(unit, path))
                        .map_or(name.clone(), |path| format!("{path}/{name}")),
                )
            });
            budget.spend(4 + path.as_ref().map_or(0, String::len) / 8)?;
            self.files.push(path.unwrap_or_default());
        }
        Ok(())
    }

    fn read_functions(&mut self, unit: UnitRef<'_>, budget: &mut Budget) -> gimli::Result<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            budget.spend(entry.attrs().len())?;
            self.tracks_variables |=
                matches!(entry.attr_value(gimli::DW_AT_location), Some(AttributeValue::LocationListsRef(_)));
            let (file, line) = match entry.tag() {
                gimli::DW_TAG_subprogram => (gimli::DW_AT_decl_file, gimli::DW_AT_decl_line),
                gimli::DW_TAG_inlined_subroutine => (gimli::DW_AT_call_file, gimli::DW_AT_call_line),
                gimli::DW_TAG_compile_unit => {
                    let assembler = AttributeValue::Language(gimli::DW_LANG_Mips_Assembler);
                    self.assembled = entry.attr_value(gimli::DW_AT_language) == Some(assembler);
                    let producer = entry.attr_value(gimli::DW_AT_producer).and_then(|it| text(unit, it));
                    self.marks_each_copy = producer.as_deref() == Some("spe-codegen");
                    continue;
                }
                _ => continue,
            };
            let mut ranges = Vec::new();
            let mut listed = unit.die_ranges(entry)?;
            while let Some(range) = listed.next()? {
                budget.spend(2)?;
                ranges.push(range.begin..range.end);
            }
            if ranges.is_empty() {
                continue;
            }
            let string = |name| inherited(unit, entry, name).and_then(|value| text(unit, value));
            let number = |name| match inherited(unit, entry, name) {
                Some(AttributeValue::FileIndex(index)) => index,
                value => value.and_then(|value| value.udata_value()).unwrap_or(0),
            };
            let offset = entry.offset().to_unit_section_offset(&unit.header).0;
            let position = (number(file), number(line));
            let name = string(gimli::DW_AT_name);
            let linkage_name =
                string(gimli::DW_AT_linkage_name).or_else(|| string(gimli::DW_AT_MIPS_linkage_name));
            budget.spend(16 + name.iter().chain(&linkage_name).map(String::len).sum::<usize>() / 8)?;
            let scope = Scope { offset, name, linkage_name, ranges, position };
            if entry.tag() == gimli::DW_TAG_subprogram {
                self.functions.push(Function { own: scope, inlined: Vec::new() });
            } else if let Some(function) = self.functions.last_mut() {
                function.inlined.push(scope);
            }
        }
        self.assembled |= self.functions.is_empty();
        Ok(())
    }
}

fn shortened(text: &Reader) -> String {
    String::from_utf8_lossy(&text.bytes()[..text.len().min(MAX_TEXT)]).into_owned()
}

/// The string that an attribute holds or refers to.
pub fn text(unit: UnitRef<'_>, value: AttributeValue<Reader>) -> Option<String> {
    Some(shortened(&unit.attr_string(value).ok()?))
}

/// An attribute of `entry`, or of the declaration that it completes.
fn inherited(unit: UnitRef<'_>, entry: &Entry, name: gimli::DwAt) -> Option<AttributeValue<Reader>> {
    let origin = |entry: &Entry| -> Option<UnitOffset> {
        match entry
            .attr_value(gimli::DW_AT_abstract_origin)
            .or(entry.attr_value(gimli::DW_AT_specification))?
        {
            AttributeValue::UnitRef(offset) => Some(offset),
            _ => None,
        }
    };
    let chain = std::iter::successors(Some(entry.clone()), |entry| unit.entry(origin(entry)?).ok());
    // Damaged data could make the chain a circle.
    chain.take(8).find_map(|entry| entry.attr_value(name))
}

impl Index {
    /// Damaged debug data costs only the lines that it describes.
    fn new(image: &Image) -> Index {
        let dwarf = sections(image);
        let mut units = Vec::new();
        Budget::default().read_units(&dwarf, |parsed, budget| {
            let [name, directory] =
                [&parsed.name, &parsed.comp_dir].map(|text| text.as_ref().map(shortened).unwrap_or_default());
            let offset = parsed.header.root_offset().to_unit_section_offset(&parsed.header).0;
            let mut unit = Unit { offset, name, directory, ..Unit::default() };
            let parsed = parsed.unit_ref(&dwarf);
            if unit.read_lines(parsed, budget).and_then(|()| unit.read_functions(parsed, budget)).is_ok() {
                units.push(unit);
            }
        });
        Index(units)
    }
}
