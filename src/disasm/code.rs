//! The code of an executable, and the names of its addresses.

use std::cmp::Reverse;

use goblin::elf::section_header::{SHN_UNDEF, SHT_NOBITS};
use goblin::elf::{Elf, program_header, sym};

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

pub(super) struct Symbol<'a> {
    pub name: &'a str,
    pub address: u32,
    pub size: u32,
    section: usize,
}

pub(super) struct Code<'a> {
    pub sections: Vec<Section<'a>>,
    /// By address, and at each address with the most telling name first.
    pub symbols: Vec<Symbol<'a>>,
}

impl<'a> Code<'a> {
    pub(super) fn read(file: &'a [u8]) -> goblin::error::Result<Code<'a>> {
        let elf = Elf::parse(file)?;
        Ok(Code { sections: sections(&elf, file)?, symbols: symbols(&elf) })
    }

    /// The symbols that lie in `section`, by address.
    pub(super) fn symbols_in(&self, section: &Section) -> Vec<&Symbol<'a>> {
        let inside = |symbol: &&Symbol| {
            Some(symbol.section) == section.index
                && (section.address..section.end()).contains(&symbol.address)
        };
        self.symbols.iter().filter(inside).collect()
    }

    /// An address as the code of `section`, whose symbols are `own`, means it: `1c4 <main+0x24>`.
    pub(super) fn describe(&self, address: u32, section: &Section, own: &[&Symbol]) -> String {
        let inside = (section.address..section.end()).contains(&address);
        let own = nearest(own, |symbol| symbol.address, address).filter(|_| inside).copied();
        let any = || nearest(&self.symbols, |symbol| symbol.address, address).or(self.symbols.first());
        match own.or_else(any) {
            Some(symbol) => format!("{address:x} <{}>", relative_name(symbol, address)),
            None => format!("{address:#x}"),
        }
    }
}

/// The first of the sorted `items` that have the greatest address not above `address`.
fn nearest<T>(items: &[T], address_of: impl Fn(&T) -> u32, address: u32) -> Option<&T> {
    let found = address_of(items[..items.partition_point(|item| address_of(item) <= address)].last()?);
    items.get(items.partition_point(|item| address_of(item) < found))
}

pub(super) fn relative_name(symbol: &Symbol, address: u32) -> String {
    match address.checked_sub(symbol.address) {
        Some(0) => symbol.name.into(),
        Some(after) => format!("{}+{after:#x}", symbol.name),
        None => format!("{}-{:#x}", symbol.name, symbol.address - address),
    }
}

/// The executable sections, or the executable segments of a file that has lost its section headers.
fn sections<'a>(elf: &Elf, file: &'a [u8]) -> goblin::error::Result<Vec<Section<'a>>> {
    let section = |index, name: String, address: u64, offset: u64, size: u64| match file
        .get(offset as usize..)
        .and_then(|rest| rest.get(..size as usize))
    {
        Some(bytes) => Ok(Section { index, name, address: address as u32, bytes }),
        None => Err(goblin::error::Error::Malformed(format!("{name} lies beyond the end of the file"))),
    };
    if elf.section_headers.is_empty() {
        let segments = elf.program_headers.iter().enumerate();
        return segments
            .filter(|(_, header)| header.p_type == program_header::PT_LOAD && header.is_executable())
            .map(|(number, at)| {
                section(None, format!("segment{number}"), at.p_vaddr, at.p_offset, at.p_filesz)
            })
            .collect();
    }
    let headers = elf.section_headers.iter().enumerate();
    headers
        .filter(|(_, header)| header.is_executable() && header.sh_type != SHT_NOBITS && header.sh_size > 0)
        .map(|(index, header)| {
            let name = elf.shdr_strtab.get_at(header.sh_name).unwrap_or("?").into();
            section(Some(index), name, header.sh_addr, header.sh_offset, header.sh_size)
        })
        .collect()
}

fn symbols<'a>(elf: &Elf<'a>) -> Vec<Symbol<'a>> {
    let is_place = |entry: &sym::Sym| {
        entry.st_shndx != SHN_UNDEF as usize && !matches!(entry.st_type(), sym::STT_SECTION | sym::STT_FILE)
    };
    let named =
        |entry: sym::Sym| Some((elf.strtab.get_at(entry.st_name).filter(|name| !name.is_empty())?, entry));
    let mut entries: Vec<_> = elf.syms.iter().filter(is_place).filter_map(named).collect();
    entries.sort_by_key(|&(name, entry)| {
        let kind = [sym::STT_FUNC, sym::STT_OBJECT].map(|kind| entry.st_type() != kind);
        let binding = (entry.st_bind() == sym::STB_LOCAL, entry.st_bind() != sym::STB_GLOBAL);
        (entry.st_value, kind, binding, Reverse(entry.st_size), name.starts_with('.'), name)
    });
    let symbol = |(name, entry): (&'a str, sym::Sym)| Symbol {
        name,
        address: entry.st_value as u32,
        size: entry.st_size as u32,
        section: entry.st_shndx,
    };
    entries.into_iter().map(symbol).collect()
}
