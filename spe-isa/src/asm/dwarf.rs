//! Which source line each instruction came from, and that table as DWARF.

use std::collections::HashMap;

use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Sections};

use super::error::Location;
use super::line_map::{LineMap, Origin};
use super::sections::PieceId;

/// Notes the origin of each instruction: its own line, or the one that a compiler's `.loc` gave.
pub(super) struct LineRecorder {
    files: Vec<String>,
    numbered_files: HashMap<u32, usize>,
    stated_origin: Option<Origin>,
    /// With its line in the assembled text, and the origin that was stated for it.
    rows: Vec<(PieceId, u32, u32, Option<Origin>)>,
    is_recording: bool,
}

/// The origin of each instruction, in order of address. The first file is the assembly source.
#[derive(Clone, Debug)]
pub(super) struct LineTable {
    files: Vec<String>,
    rows: Vec<(u32, Origin)>,
}

/// DWARF has no way to write a name that is empty or holds a zero.
fn storable(name: &str) -> String {
    if name.is_empty() { "-".into() } else { name.replace('\0', " ") }
}

impl LineRecorder {
    pub(super) fn new(sources: &[String]) -> LineRecorder {
        let files = sources.iter().map(|name| storable(name)).collect();
        LineRecorder {
            files,
            numbered_files: HashMap::new(),
            stated_origin: None,
            rows: Vec::new(),
            is_recording: true,
        }
    }

    /// Leaves the instructions that follow, which are not the user's, without lines.
    pub(super) fn stop_recording(&mut self) {
        self.is_recording = false;
    }

    pub(super) fn name_file(&mut self, number: u32, name: &str) {
        self.numbered_files.insert(number, self.files.len());
        self.files.push(storable(name));
    }

    pub(super) fn set_origin(&mut self, file: u32, line: u32) {
        self.stated_origin = self.numbered_files.get(&file).map(|&file| (file, line));
    }

    pub(super) fn record(&mut self, piece: PieceId, offset: u32, location: Location) {
        if self.is_recording {
            self.rows.push((piece, offset, location.macro_call.unwrap_or(location.line), self.stated_origin));
        }
    }

    pub(super) fn finish(self, addresses: &[u32], map: &LineMap) -> LineTable {
        let mut rows: Vec<_> = self
            .rows
            .into_iter()
            .map(|(piece, offset, line, stated)| {
                (addresses[piece] + offset, stated.unwrap_or(map.origin(line)))
            })
            .collect();
        rows.sort_unstable();
        LineTable { files: self.files, rows }
    }
}

impl LineTable {
    pub(super) fn source_name(&self) -> &str {
        &self.files[0]
    }

    /// The names and contents of the DWARF sections: one compilation unit, and its line program.
    pub(super) fn sections(&self) -> gimli::write::Result<Vec<(&'static str, Vec<u8>)>> {
        let Some((&(first, _), &(last, _))) = self.rows.first().zip(self.rows.last()) else {
            return Ok(Vec::new());
        };
        let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 4 };
        let mut dwarf = DwarfUnit::new(encoding);
        dwarf.unit.line_program = self.program(encoding);
        let root = dwarf.unit.get_mut(dwarf.unit.root());
        root.set(gimli::DW_AT_name, AttributeValue::String(self.source_name().into()));
        root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_Mips_Assembler));
        root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(first.into())));
        root.set(gimli::DW_AT_high_pc, AttributeValue::Udata((last + 4 - first).into()));

        let mut sections = Sections::new(EndianVec::new(gimli::BigEndian));
        dwarf.write(&mut sections)?;
        let mut output = Vec::new();
        sections.for_each_mut(|id, bytes| {
            output.push((id.name(), bytes.take()));
            gimli::write::Result::Ok(())
        })?;
        output.retain(|(_, bytes)| !bytes.is_empty());
        Ok(output)
    }

    fn program(&self, encoding: gimli::Encoding) -> LineProgram {
        let string = |text: &str| LineString::String(text.into());
        let mut program = LineProgram::new(
            encoding,
            Default::default(),
            string("."),
            None,
            string(self.source_name()),
            None,
        );
        let directory = program.default_directory();
        let files: Vec<_> =
            self.files.iter().map(|name| program.add_file(string(name), directory, None)).collect();
        // Data and padding between instructions belong to no line.
        for run in self.rows.chunk_by(|a, b| a.0 + 4 == b.0) {
            let start = run[0].0;
            program.begin_sequence(Some(Address::Constant(start.into())));
            for same_line in run.chunk_by(|a, b| a.1 == b.1) {
                let (address, (file, line)) = same_line[0];
                let row = program.row();
                (row.address_offset, row.file, row.line) =
                    ((address - start).into(), files[file], line.into());
                program.generate_row();
            }
            program.end_sequence(4 * run.len() as u64);
        }
        program
    }
}
