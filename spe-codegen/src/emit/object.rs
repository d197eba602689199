//! Writes an object file for GCC's linker.

use object::write::{Object, Relocation, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};
use rustc_hash::FxHashMap;

use super::Module;
use super::encode::{Contents, Target};
use super::sections::{Item, Layout, Section};

/// The offset of `e_machine` in an ELF header.
const MACHINE_OFFSET: usize = 18;

pub(super) fn write(
    module: &Module<'_>,
    layout: &Layout,
    contents: [Contents; 4],
    debug: Vec<(&'static str, Contents)>,
) -> Vec<u8> {
    // The library knows no SPU. PowerPC's files have the same form, but for the number of the machine.
    let mut file = Object::new(BinaryFormat::Elf, Architecture::PowerPc, Endianness::Big);
    let kinds =
        [SectionKind::Text, SectionKind::ReadOnlyData, SectionKind::Data, SectionKind::UninitializedData];
    let loaded = Section::ALL
        .into_iter()
        .zip(contents)
        .map(|(it, contents)| (it.name(), kinds[it as usize], layout.alignments[it as usize], contents));
    let (mut ids, mut relocations) = (FxHashMap::default(), Vec::new());
    for (name, kind, alignment, contents) in
        loaded.chain(debug.into_iter().map(|(name, it)| (name, SectionKind::Debug, 1, it)))
    {
        let id = file.add_section(Vec::new(), name.into(), kind);
        match kind {
            SectionKind::UninitializedData => {
                _ = file.append_section_bss(id, contents.bytes.len() as u64, alignment)
            }
            _ => file.set_section_data(id, contents.bytes, alignment),
        }
        ids.insert(name, id);
        relocations.extend(contents.relocations.into_iter().map(|relocation| (id, relocation)));
    }

    let symbols = &module.program.symbols;
    let symbol = |name: &str, symbol, offset: i32, scope| {
        let (position, declaration) = (layout.position(Item::Symbol(symbol)), &symbols[symbol]);
        let size =
            layout.items.iter().find(|it| it.0 == Item::Symbol(symbol) && offset == 0).map_or(0, |it| it.2);
        Symbol {
            name: name.replace('\0', " ").into(),
            value: position.map_or(0, |position| position.offset.wrapping_add_signed(offset.into())),
            size,
            kind: if position.is_some_and(|it| it.section == Section::Text) {
                SymbolKind::Text
            } else {
                SymbolKind::Data
            },
            scope,
            weak: declaration.is_weak && scope != SymbolScope::Compilation,
            section: position
                .map_or(SymbolSection::Undefined, |it| SymbolSection::Section(ids[it.section.name()])),
            flags: SymbolFlags::None,
        }
    };
    for &(item, ..) in &layout.items {
        if let Item::Symbol(private) = item
            && !symbols[private].is_public
        {
            file.add_symbol(symbol(&symbols[private].name, private, 0, SymbolScope::Compilation));
        }
    }
    for (name, exported, offset) in &module.exports {
        file.add_symbol(symbol(name, *exported, *offset, SymbolScope::Dynamic));
    }
    let mut undefined = FxHashMap::default();
    for (section, relocation) in relocations {
        let symbol = match relocation.target {
            Target::Section(section) => file.section_symbol(ids[section.name()]),
            Target::Unloaded(name) => file.section_symbol(ids[name]),
            Target::Undefined(it) => *undefined
                .entry(it)
                .or_insert_with(|| file.add_symbol(symbol(&symbols[it].name, it, 0, SymbolScope::Dynamic))),
        };
        let flags = RelocationFlags::Elf { r_type: elf::RelocationType(relocation.field as u32) };
        let relocation = Relocation { offset: relocation.offset, symbol, addend: relocation.addend, flags };
        file.add_relocation(section, relocation).expect("ELF takes a relocation of any number");
    }
    let mut bytes = file.write().expect("the sections are far smaller than ELF allows");
    bytes[MACHINE_OFFSET..][..2].copy_from_slice(&elf::EM_SPU.0.to_be_bytes());
    bytes
}
