//! The code of an executable, and the names of its addresses.

use std::cmp::Reverse;

use spe_abi::image::SymbolKind;
use spe_sim::{Image, Symbol};

/// A section of code. Those of different overlays share addresses.
pub(super) struct Section<'a> {
    /// Its index in the file, by which symbols refer to it.
    pub index: Option<usize>,
    pub name: String,
    pub address: u32,
    pub bytes: &'a [u8],
}

impl Section<'_> {
    pub(super) fn end(&self) -> u32 {
        self.address.saturating_add(self.bytes.len() as u32)
    }
}

pub(super) struct Code<'a> {
    pub sections: Vec<Section<'a>>,
    /// Sorted by address, and at each address with the name that objdump prefers first.
    pub symbols: Vec<&'a Symbol>,
}

impl<'a> Code<'a> {
    pub(super) fn of(image: &'a Image) -> Code<'a> {
        let mut symbols: Vec<&Symbol> = image.symbols().iter().collect();
        symbols.sort_by_key(|&Symbol { name, address, size, kind, global, weak, .. }| {
            let kind = [SymbolKind::Function, SymbolKind::Object].map(|preferred| *kind != preferred);
            (address, kind, !global, weak, Reverse(size), name.starts_with('.'), name)
        });
        Code { sections: sections(image), symbols }
    }

    /// The symbols that lie in `section`, by address.
    pub(super) fn symbols_in(&self, section: &Section) -> Vec<&'a Symbol> {
        let inside = |symbol: &&Symbol| {
            symbol.section.is_some_and(|index| Some(index) == section.index)
                && (section.address..section.end()).contains(&symbol.address)
        };
        self.symbols.iter().copied().filter(inside).collect()
    }

    /// Formats an address that the code of `section` refers to, as `1c4 <main+0x24>`. `own` are the section's
    /// symbols.
    pub(super) fn describe(&self, address: u32, section: &Section, own: &[&Symbol]) -> String {
        let inside = (section.address..section.end()).contains(&address);
        let any = || nearest(&self.symbols, address).or(self.symbols.first().copied());
        match nearest(own, address).filter(|_| inside).or_else(any) {
            Some(symbol) => format!("{address:x} <{}>", relative_name(symbol, address)),
            None => format!("{address:#x}"),
        }
    }
}

/// The first of the sorted `symbols` that have the greatest address not above `address`.
fn nearest<'a>(symbols: &[&'a Symbol], address: u32) -> Option<&'a Symbol> {
    let found = symbols[..symbols.partition_point(|symbol| symbol.address <= address)].last()?.address;
    symbols.get(symbols.partition_point(|symbol| symbol.address < found)).copied()
}

pub(super) fn relative_name(symbol: &Symbol, address: u32) -> String {
    match address.checked_sub(symbol.address) {
        Some(0) => symbol.demangled().into(),
        Some(after) => format!("{}+{after:#x}", symbol.demangled()),
        None => format!("{}-{:#x}", symbol.demangled(), symbol.address - address),
    }
}

/// The executable sections, or the executable segments of a file that has lost its section headers.
fn sections(image: &Image) -> Vec<Section<'_>> {
    let bytes = |offset: u32, size: u32| &image.bytes()[offset as usize..][..size as usize];
    if image.sections().is_empty() {
        let code = image.segments().iter().enumerate().filter(|(_, segment)| segment.executable);
        return code
            .map(|(number, segment)| Section {
                index: None,
                name: format!("segment{number}"),
                address: segment.address,
                bytes: bytes(segment.file_offset, segment.file_size),
            })
            .collect();
    }
    let code = image.sections().iter().enumerate().filter(|(_, section)| section.executable);
    code.filter_map(|(index, section)| {
        let (address, bytes) = (section.address.unwrap_or(0), bytes(section.file_offset?, section.size));
        Some(Section { index: Some(index), name: section.name.clone(), address, bytes })
    })
    .collect()
}
