//! Writes DWARF: lines, frames, inlined calls, variables and their types.

mod frames;
mod lines;
mod scopes;
mod types;
mod variables;

use gimli::write::{
    self, Address, AttributeValue, DwarfUnit, EndianVec, FileId, Range, RangeList, RelocateWriter,
    RelocationTarget, Sections, UnitEntryId,
};
use gimli::{BigEndian, Encoding, Format};
use rustc_hash::FxHashMap;

use super::encode::{Contents, Field, Relocation, Target};
use super::sections::{Item, Layout, Position, Section};
use super::{Compiled, Module};
use crate::debug::{DebugInfo, NodeId};
use crate::ir::Symbol;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 4 };

/// The one compilation unit, since the program is optimised as a whole.
struct Unit<'a> {
    dwarf: DwarfUnit,
    debug: &'a DebugInfo,
    layout: &'a Layout,
    files: FxHashMap<NodeId, FileId>,
    /// The entries for types, namespaces, and functions as they are before inlining.
    entries: FxHashMap<NodeId, UnitEntryId>,
    /// Types whose entries are still empty.
    pending: Vec<(NodeId, UnitEntryId)>,
}

/// For gimli, a symbol is the number of a section.
fn address(layout: &Layout, symbol: Symbol, offset: usize) -> Address {
    let Position { section, offset: start } = layout.position(Item::Symbol(symbol)).expect("it is defined");
    Address::Symbol { symbol: section as usize, addend: start as i64 + offset as i64 }
}

impl Unit<'_> {
    fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: impl Into<Option<AttributeValue>>) {
        value.into().into_iter().for_each(|value| self.dwarf.unit.get_mut(entry).set(name, value));
    }

    /// Gives an entry the name of a node, and the place where the source declares it.
    fn declare(&mut self, entry: UnitEntryId, node: NodeId) {
        let name =
            self.debug[node].text("name").map(|name| AttributeValue::StringRef(self.dwarf.strings.add(name)));
        self.set(entry, gimli::DW_AT_name, name);
        if let (Some(file), line @ 1..) = (self.file(node), self.debug[node].line()) {
            self.set(entry, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
            self.set(entry, gimli::DW_AT_decl_line, AttributeValue::Udata(line.into()));
        }
    }

    /// Gives an entry these ranges of a function's words.
    fn cover(&mut self, entry: UnitEntryId, compiled: &Compiled, words: &[std::ops::Range<usize>]) {
        let start = |words: &std::ops::Range<usize>| address(self.layout, compiled.symbol, 4 * words.start);
        if let [only] = words {
            let start = start(only);
            self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(start));
            self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(4 * only.len() as u64));
        } else {
            let ranges =
                words.iter().map(|it| Range::StartLength { begin: start(it), length: 4 * it.len() as u64 });
            let list = self.dwarf.unit.ranges.add(RangeList(ranges.collect()));
            self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
    }

    fn describe(&mut self, module: &Module<'_>, source: NodeId) {
        let root = self.dwarf.unit.root();
        self.start_lines(source);
        let is_rust = self.debug[source].text("language") == Some("DW_LANG_Rust");
        let is_cpp = self.debug[source].text("language").is_some_and(|language| language.contains("plus"));
        let language = if is_rust {
            gimli::DW_LANG_Rust
        } else if is_cpp {
            gimli::DW_LANG_C_plus_plus
        } else {
            gimli::DW_LANG_C99
        };
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(language));
        self.set(root, gimli::DW_AT_producer, AttributeValue::String("spe-codegen".into()));
        // The addresses in lists are then whole, and not offsets.
        self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        let mut ranges = Vec::new();
        for compiled in module.functions.iter().filter(|compiled| compiled.function.scope.is_some()) {
            ranges.push(Range::StartLength {
                begin: address(self.layout, compiled.symbol, 0),
                length: 4 * compiled.words.len() as u64,
            });
            let locations = lines::locations(self.debug, compiled);
            self.add_lines(compiled, &locations);
            self.add_function(compiled, &locations);
        }
        let ranges = self.dwarf.unit.ranges.add(RangeList(ranges));
        self.set(root, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        for (symbol, variable) in
            module.variables.iter().filter_map(|(symbol, data)| Some((*symbol, data.variable?)))
        {
            self.add_global(symbol, variable);
        }
        self.finish_types();
    }
}

/// A section, with the addresses in it that the linker fills in.
#[derive(Clone)]
struct Output(EndianVec<BigEndian>, Vec<write::Relocation>);

impl RelocateWriter for Output {
    type Writer = EndianVec<BigEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.1.push(relocation);
    }
}

pub(super) fn sections(module: &Module<'_>, layout: &Layout) -> Vec<(&'static str, Contents)> {
    let debug = &module.program.debug;
    let mut sections = Sections::new(Output(EndianVec::new(BigEndian), Vec::new()));
    let mut written = frames::table(module, layout).write_debug_frame(&mut sections.debug_frame);
    if let Some(source) =
        module.functions.iter().find_map(|compiled| debug[compiled.function.scope?].link("unit"))
    {
        let dwarf = DwarfUnit::new(ENCODING);
        let mut unit = Unit {
            dwarf,
            debug,
            layout,
            files: FxHashMap::default(),
            entries: FxHashMap::default(),
            pending: Vec::new(),
        };
        unit.describe(module, source);
        written = written.and(unit.dwarf.write(&mut sections));
    }
    let mut output = Vec::new();
    let collected = sections.for_each_mut(|id, Output(bytes, relocations)| {
        let convert = |relocation: &write::Relocation| {
            let target = match relocation.target {
                RelocationTarget::Symbol(section) => Target::Section(Section::ALL[section]),
                RelocationTarget::Section(id) => Target::Unloaded(id.name()),
            };
            Relocation {
                offset: relocation.offset as u64,
                field: Field::Address32,
                target,
                addend: relocation.addend,
            }
        };
        output.push((
            id.name(),
            Contents { bytes: bytes.take(), relocations: relocations.iter().map(convert).collect() },
        ));
        Ok(())
    });
    written.and(collected).expect("a program that fits local store is within the limits of DWARF");
    output.retain(|(_, contents)| !contents.bytes.is_empty());
    output
}
