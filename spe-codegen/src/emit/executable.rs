//! Links a program, and writes it as an executable.

use spe_isa::internal::{Binding, Executable, OutputSection, OutputSymbol, SectionContents, SymbolKind};

use super::Module;
use super::encode::{Contents, Field, Target};
use super::sections::{Item, Layout, Section};

/// Fills in the addresses of a section that begins at `start`.
fn relocate(layout: &Layout, start: u64, Contents { mut bytes, relocations }: Contents) -> Vec<u8> {
    for relocation in relocations {
        // What is not defined here is weak, and its address is zero.
        let base = if let Target::Section(section) = relocation.target { layout.start(section) } else { 0 };
        let value = base.wrapping_add_signed(relocation.addend) as u32;
        let bits = match relocation.field {
            Field::Address32 => value,
            Field::Address18 => (value & 0x3ffff) << 7,
            Field::Address16 => (value >> 2 & 0xffff) << 7,
            Field::Relative16 => (value.wrapping_sub((start + relocation.offset) as u32) >> 2 & 0xffff) << 7,
        };
        bytes[relocation.offset as usize..]
            .iter_mut()
            .zip(bits.to_be_bytes())
            .for_each(|(byte, bits)| *byte |= bits);
    }
    bytes
}

pub(super) fn write(
    module: &Module<'_>,
    layout: &Layout,
    contents: [Contents; 4],
    debug: Vec<(&'static str, Contents)>,
) -> Vec<u8> {
    let mut memory = Vec::new();
    for (section, contents) in Section::ALL.into_iter().zip(contents) {
        memory.resize(layout.start(section) as usize, 0);
        memory.extend(relocate(layout, layout.start(section), contents));
    }
    let kinds =
        [SectionContents::Code, SectionContents::Constants, SectionContents::Data, SectionContents::Zeros];
    let sections = Section::ALL.map(|section| OutputSection {
        name: section.name().into(),
        contents: kinds[section as usize],
        address: layout.start(section) as u32,
        size: layout.size(section) as u32,
        alignment: layout.alignments[section as usize] as u32,
    });
    let mut symbols = Vec::new();
    for &(item, position, size) in &layout.items {
        let (name, binding) = match item {
            Item::Symbol(symbol) => match &module.program.symbols[symbol] {
                declaration if declaration.is_anonymous => continue,
                declaration if declaration.is_public => (declaration.name.as_str(), Binding::Global),
                declaration => (declaration.name.as_str(), Binding::Local),
            },
            Item::Table(..) | Item::Pool(_) => continue,
        };
        let kind = if position.section == Section::Text { SymbolKind::Function } else { SymbolKind::Object };
        let value = (layout.start(position.section) + position.offset) as u32;
        let section = Some(position.section as usize);
        symbols.push(OutputSymbol {
            name: format!("{:#}", rustc_demangle::demangle(name)).replace('\0', " "),
            value,
            size: size as u32,
            binding,
            kind,
            section,
        });
    }
    let unloaded = debug.into_iter().map(|(name, contents)| (name, relocate(layout, 0, contents))).collect();
    Executable {
        name: &module.name,
        memory: &memory,
        entry: 0,
        sections: &sections,
        symbols: &symbols,
        unloaded,
    }
    .write()
}
