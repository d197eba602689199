//! The table of source lines.

use gimli::write::{AttributeValue, FileId, LineProgram, LineString};
use rustc_hash::FxHashSet;

use super::{ENCODING, Unit, address};
use crate::debug::{DebugInfo, NodeId};
use crate::emit::Compiled;
use crate::schedule::Word;

/// DWARF has no way to write a name that is empty.
fn name(text: Option<&str>) -> Vec<u8> {
    text.filter(|text| !text.is_empty()).unwrap_or(".").into()
}

/// The location of each word of a function that has debugging information. A word without a line has that of the next
/// one in its block, or else of the one before.
pub(super) fn locations(debug: &DebugInfo, compiled: &Compiled) -> Vec<NodeId> {
    let Some(mut last) = compiled.function.scope else { return Vec::new() };
    let mut locations = Vec::new();
    for block in compiled.words.chunk_by(|_, next| next.labels.is_empty()) {
        let own = |word: &Word| word.inst.location.filter(|&it| debug[it].line() != 0);
        // The first word is at the line of the function itself.
        last = block.iter().find_map(own).filter(|_| !locations.is_empty()).unwrap_or(last);
        for word in block {
            last = own(word).filter(|_| !locations.is_empty()).unwrap_or(last);
            locations.push(last);
        }
    }
    locations
}

impl Unit<'_> {
    /// `source` is the `DICompileUnit` that names the unit.
    pub(super) fn start_lines(&mut self, source: NodeId) {
        let field = |field| name(self.debug.file(source).and_then(|file| self.debug[file].text(field)));
        let (directory, file, root) = (field("directory"), field("filename"), self.dwarf.unit.root());
        self.set(root, gimli::DW_AT_comp_dir, AttributeValue::String(directory.clone()));
        self.set(root, gimli::DW_AT_name, AttributeValue::String(file.clone()));
        let [directory, file] = [directory, file].map(LineString::String);
        self.dwarf.unit.line_program =
            LineProgram::new(ENCODING, Default::default(), directory, None, file, None);
    }

    /// The file that a node lies in.
    pub(super) fn file(&mut self, node: NodeId) -> Option<FileId> {
        let (file, program) = (self.debug.file(node)?, &mut self.dwarf.unit.line_program);
        Some(*self.files.entry(file).or_insert_with(|| {
            let [directory, name] =
                ["directory", "filename"].map(|it| LineString::String(name(self.debug[file].text(it))));
            let directory = program.add_directory(directory);
            program.add_file(name, directory, None)
        }))
    }

    pub(super) fn add_lines(&mut self, compiled: &Compiled, locations: &[NodeId]) {
        self.dwarf.unit.line_program.begin_sequence(Some(address(self.layout, compiled.symbol, 0)));
        // Scheduling scatters a line's instructions. A debugger should stop only at the first in each block.
        let (mut begun, mut last) = (FxHashSet::default(), None);
        for (index, (word, &location)) in compiled.words.iter().zip(locations).enumerate() {
            if !word.labels.is_empty() {
                begun.clear();
            }
            let (Some(file), line) = (self.file(location), self.debug[location].line()) else { continue };
            let is_statement = begun.insert((file, line, self.debug[location].link("inlinedAt")));
            if last.replace((file, line)) != Some((file, line)) || is_statement {
                let row = self.dwarf.unit.line_program.row();
                (row.address_offset, row.file, row.line, row.is_statement) =
                    (4 * index as u64, file, line.into(), is_statement);
                self.dwarf.unit.line_program.generate_row();
            }
        }
        self.dwarf.unit.line_program.end_sequence(4 * compiled.words.len() as u64);
    }
}
