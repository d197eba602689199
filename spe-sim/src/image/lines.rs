//! Finds source lines in DWARF.
//!
//! Overlays share addresses, and DWARF does not say which is which. So an address is not enough, as it is
//! for `addr2line`: the symbol table names the function, and that picks the unit and the line sequence.

use std::ops::Range;

use gimli::{AttributeValue, BigEndian, EndianSlice, UnitOffset};

use super::Image;
use super::site::SourceLine;

type Reader<'a> = EndianSlice<'a, BigEndian>;
type UnitRef<'a, 'b> = gimli::UnitRef<'b, Reader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// An index into [`Unit::files`], and a line.
type Position = (u64, u64);

#[derive(Default)]
pub(super) struct Index(Vec<Unit>);

#[derive(Default)]
struct Unit {
    directory: String,
    files: Vec<String>,
    /// Each is in order of address, and its last row is its end.
    sequences: Vec<Vec<(u64, Position)>>,
    functions: Vec<Function>,
}

struct Function {
    own: Scope,
    linkage_name: Option<String>,
    /// Outer ones come before those within them.
    inlined: Vec<Scope>,
}

struct Scope {
    name: Option<String>,
    ranges: Vec<Range<u64>>,
    /// Where a function is declared, or where an inlined one is called.
    position: Position,
}

impl Scope {
    fn contains(&self, address: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&address))
    }
}

impl Image {
    /// The source lines of the instruction at `address` while `overlay` is resident: first its own, then
    /// those of the calls through which it was inlined. Empty without usable debug data.
    pub fn source_frames(&self, address: u32, overlay: Option<u32>) -> Vec<SourceLine> {
        let Index(units) = self.0.lines.get_or_init(|| Index::new(self));
        let symbol = self.function_at(address, overlay);
        let address = u64::from(address);
        let is_symbol = |function: &Function| {
            // GCC's copies of a function have names such as `f.constprop.0`.
            let name = symbol.and_then(|symbol| symbol.name.split('.').next());
            name.is_some()
                && [&function.own.name, &function.linkage_name].iter().any(|own| own.as_deref() == name)
        };
        // The linker leaves the debug data of discarded functions at address 0.
        let is_ambiguous = |start: u64| overlay.is_some() || start == 0;
        let functions =
            units.iter().flat_map(|unit| unit.functions.iter().map(move |function| (unit, function)));
        let found = functions
            .filter(|(_, function)| function.own.contains(address))
            .filter(|(_, function)| is_symbol(function) || !is_ambiguous(function.own.ranges[0].start))
            .max_by_key(|(_, function)| is_symbol(function));
        match found {
            Some((unit, function)) => unit.frames(address, Some(function)),
            None if overlay.is_some() => Vec::new(),
            None => {
                let assembled = units.iter().filter(|unit| unit.functions.is_empty());
                assembled
                    .map(|unit| unit.frames(address, None))
                    .find(|frames| !frames.is_empty())
                    .unwrap_or_default()
            }
        }
    }
}

fn position_in(sequence: &[(u64, Position)], address: u64) -> Option<Position> {
    let next = sequence.partition_point(|&(start, _)| start <= address);
    (next != 0 && next < sequence.len()).then(|| sequence[next - 1].1)
}

impl Unit {
    fn frames(&self, address: u64, function: Option<&Function>) -> Vec<SourceLine> {
        // Of sequences that overlap, the function's own has a row at its entry near its declaration.
        let distance = |sequence: &&Vec<(u64, Position)>| {
            let Scope { ranges, position: (file, line), .. } = &function?.own;
            let at_entry = sequence.iter().filter(|row| row.0 == ranges[0].start && row.1.0 == *file);
            Some(at_entry.map(|row| row.1.1.abs_diff(*line)).min().unwrap_or(u64::MAX))
        };
        let covering = self.sequences.iter().filter(|sequence| position_in(sequence, address).is_some());
        let mut position = covering.min_by_key(distance).and_then(|sequence| position_in(sequence, address));
        let inlined = function.into_iter().flat_map(|function| function.inlined.iter().rev());
        let scopes = inlined.filter(|scope| scope.contains(address)).map(Some);
        let mut frames = Vec::new();
        for scope in scopes.chain([function.map(|function| &function.own)]) {
            frames.extend(position.and_then(|(file, line)| {
                Some(SourceLine {
                    function: scope.and_then(|scope| scope.name.clone()),
                    file: self.files.get(file as usize).filter(|_| line != 0)?.clone(),
                    directory: self.directory.clone(),
                    line: line as u32,
                })
            }));
            position = scope.map(|scope| scope.position);
        }
        frames
    }

    fn read_lines(&mut self, unit: UnitRef<'_, '_>) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let mut rows = program.rows();
        let mut sequence = Vec::new();
        while let Some((_, row)) = rows.next_row()? {
            sequence.push((row.address(), (row.file_index(), row.line().map_or(0, u64::from))));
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
            self.files.push(path.unwrap_or_default());
        }
        Ok(())
    }

    fn read_functions(&mut self, unit: UnitRef<'_, '_>) -> gimli::Result<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let (file, line) = match entry.tag() {
                gimli::DW_TAG_subprogram => (gimli::DW_AT_decl_file, gimli::DW_AT_decl_line),
                gimli::DW_TAG_inlined_subroutine => (gimli::DW_AT_call_file, gimli::DW_AT_call_line),
                _ => continue,
            };
            let mut ranges = Vec::new();
            let mut listed = unit.die_ranges(entry)?;
            while let Some(range) = listed.next()? {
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
            let scope =
                Scope { name: string(gimli::DW_AT_name), ranges, position: (number(file), number(line)) };
            if entry.tag() == gimli::DW_TAG_subprogram {
                let linkage_name =
                    string(gimli::DW_AT_linkage_name).or_else(|| string(gimli::DW_AT_MIPS_linkage_name));
                self.functions.push(Function { own: scope, linkage_name, inlined: Vec::new() });
            } else if let Some(function) = self.functions.last_mut() {
                function.inlined.push(scope);
            }
        }
        Ok(())
    }
}

fn text<'a>(unit: UnitRef<'a, '_>, value: AttributeValue<Reader<'a>>) -> Option<String> {
    Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned())
}

/// An attribute of `entry`, or of the declaration that it completes.
fn inherited<'a>(
    unit: UnitRef<'a, '_>,
    entry: &Entry<'a>,
    name: gimli::DwAt,
) -> Option<AttributeValue<Reader<'a>>> {
    let origin = |entry: &Entry<'a>| -> Option<UnitOffset> {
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
        let section = |id: gimli::SectionId| {
            Ok::<_, std::convert::Infallible>(Reader::new(
                image.section_data(id.name()).unwrap_or_default(),
                BigEndian,
            ))
        };
        let Ok(dwarf) = gimli::Dwarf::load(section);
        let mut headers = dwarf.units();
        let units = std::iter::from_fn(|| headers.next().ok().flatten()).filter_map(|header| {
            let parsed = dwarf.unit(header).ok()?;
            let directory =
                parsed.comp_dir.map(|path| path.to_string_lossy().into_owned()).unwrap_or_default();
            let mut unit = Unit { directory, ..Unit::default() };
            unit.read_lines(parsed.unit_ref(&dwarf)).ok()?;
            unit.read_functions(parsed.unit_ref(&dwarf)).ok()?;
            Some(unit)
        });
        Index(units.collect())
    }
}
