//! Reads an SPU ELF file, and checks every offset and address that is later relied on.

use std::io;
use std::sync::{Arc, OnceLock};

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::{SHT_NOBITS, SHT_NULL, SHT_REL, SHT_RELA, SHT_SYMTAB};
use goblin::elf::{Elf, Header, ProgramHeader, SectionHeader, sym};
use spe_isa::LS_SIZE;

use super::names::with_utf8_names;
use super::{Contents, ImageError, Relocation, Section, Segment, Symbol, SymbolKind, ToeEntry};

const PF_OVERLAY: u32 = 0x0800_0000;
const R_SPU_PPU32: u32 = 15;
const R_SPU_PPU64: u32 = 16;
/// Longer names are cut, so that many entries sharing one huge string cannot exhaust memory.
const MAX_NAME: usize = 1024;
const MAX_SEGMENTS: u64 = 4096;
const MAX_SECTIONS: u64 = 65_536;
/// The bytes of all symbols, and of all names. Each table grows many times over when it is read.
const MAX_TABLE: u64 = 16 << 20;

fn malformed(cause: impl ToString) -> ImageError {
    ImageError::Malformed(cause.to_string())
}

fn in_file(bytes: &[u8], part: &'static str, offset: u64, size: u64) -> Result<(), ImageError> {
    match offset + size {
        needed if size != 0 && needed > bytes.len() as u64 => {
            Err(ImageError::Truncated { part, needed, len: bytes.len() })
        }
        _ => Ok(()),
    }
}

fn in_local_store(address: u64, size: u64) -> Result<(), ImageError> {
    if address + size > LS_SIZE.into() { Err(ImageError::TooLarge { address, size }) } else { Ok(()) }
}

fn name(text: Option<&str>) -> String {
    text.map_or_else(String::new, |text| text[..text.floor_char_boundary(MAX_NAME)].into())
}

fn at_most(count: u64, limit: u64, what: &str) -> Result<(), ImageError> {
    let refusal = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it has more than {limit} {what}"));
    if count > limit { Err(refusal().into()) } else { Ok(()) }
}

fn check_table_sizes(bytes: &[u8], header: &Header) -> Result<(), ImageError> {
    let format = Ctx::new(Container::Little, Endian::Big);
    let sections = SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), format);
    let sections = sections.map_err(malformed)?;
    at_most(header.e_phnum.into(), MAX_SEGMENTS, "segments")?;
    at_most(sections.len() as u64, MAX_SECTIONS, "sections")?;
    let of_types = |types: &'static [u32]| sections.iter().filter(|section| types.contains(&section.sh_type));
    let names = of_types(&[SHT_SYMTAB]).map(|table| table.sh_link).chain([header.e_shstrndx.into()]);
    let names = names.filter_map(|index| sections.get(index as usize));
    let size = |section: &SectionHeader| section.sh_size.min(bytes.len() as u64);
    at_most(names.map(size).sum(), MAX_TABLE, "bytes of names")?;
    at_most(of_types(&[SHT_SYMTAB]).map(size).sum(), MAX_TABLE, "bytes of symbols")?;
    at_most(of_types(&[SHT_REL, SHT_RELA]).map(size).sum(), 4 * MAX_TABLE, "bytes of relocations")
}

pub(super) fn parse(bytes: Arc<[u8]>) -> Result<Contents, ImageError> {
    let header = Elf::parse_header(&bytes).map_err(malformed)?;
    in_file(&bytes, "the program header table", header.e_phoff, u64::from(header.e_phnum) * 32)?;
    in_file(&bytes, "the section header table", header.e_shoff, u64::from(header.e_shnum) * 40)?;
    check_table_sizes(&bytes, &header)?;
    let named = with_utf8_names(&bytes);
    let elf = Elf::parse(&named).map_err(malformed)?;
    let name_lengths = elf.syms.iter().filter_map(|symbol| elf.strtab.get_at(symbol.st_name)).map(str::len);
    at_most(name_lengths.map(|len| len.min(MAX_NAME) as u64).sum(), MAX_TABLE, "bytes of names")?;
    let segments = segments(&bytes, &elf.program_headers)?;
    let entry = elf.entry as u32;
    if !entry.is_multiple_of(4) || entry >= LS_SIZE {
        return Err(malformed(format!("its entry point {entry:#x} is not a word of local store")));
    }
    let sections = elf.section_headers.iter().map(|header| section(&bytes, &elf, header, &segments));
    let sections = sections.collect::<Result<Vec<_>, _>>()?;
    let symbols = symbols(&elf, &sections);
    let toe = toe(&sections, &symbols)?;
    let relocations = relocations(&elf, &sections)?;
    Ok(Contents { bytes, entry, segments, sections, symbols, toe, relocations, lines: OnceLock::new() })
}

fn segments(bytes: &[u8], headers: &[ProgramHeader]) -> Result<Vec<Segment>, ImageError> {
    let mut overlays = 1..;
    let mut segments = Vec::new();
    for header in headers.iter().filter(|header| header.p_type == PT_LOAD && header.p_memsz != 0) {
        in_file(bytes, "a segment", header.p_offset, header.p_filesz)?;
        in_local_store(header.p_vaddr, header.p_memsz)?;
        if header.p_filesz > header.p_memsz {
            return Err(malformed("a segment is larger in the file than in memory"));
        }
        segments.push(Segment {
            address: header.p_vaddr as u32,
            size: header.p_memsz as u32,
            file_offset: header.p_offset.min(bytes.len() as u64) as u32,
            file_size: header.p_filesz as u32,
            executable: header.is_executable(),
            writable: header.is_write(),
            overlay: if header.p_flags & PF_OVERLAY == 0 { None } else { overlays.next() },
        });
    }
    if segments.is_empty() { Err(malformed("it has nothing to load")) } else { Ok(segments) }
}

fn section(
    bytes: &[u8],
    elf: &Elf,
    header: &SectionHeader,
    segments: &[Segment],
) -> Result<Section, ImageError> {
    let has_bytes = ![SHT_NOBITS, SHT_NULL].contains(&header.sh_type) && header.sh_size != 0;
    if has_bytes {
        in_file(bytes, "a section", header.sh_offset, header.sh_size)?;
    }
    let holder = segments.iter().find(|segment| segment.file_range().contains(&(header.sh_offset as usize)));
    Ok(Section {
        name: name(elf.shdr_strtab.get_at(header.sh_name)),
        address: header.is_alloc().then_some(header.sh_addr as u32),
        size: header.sh_size as u32,
        file_offset: has_bytes.then_some(header.sh_offset as u32),
        executable: header.is_executable(),
        writable: header.is_writable(),
        overlay: holder.filter(|_| has_bytes).and_then(|segment| segment.overlay),
    })
}

fn symbols(elf: &Elf, sections: &[Section]) -> Vec<Symbol> {
    let symbols = elf.syms.iter().filter(|symbol| symbol.st_shndx != 0).filter_map(|symbol| {
        let section = sections.get(symbol.st_shndx);
        let kind = match symbol.st_type() {
            sym::STT_FILE | sym::STT_SECTION => return None,
            // Such as `__ea` variables, whose values are not local-store addresses.
            _ if section.is_some_and(|section| section.address.is_none()) => return None,
            sym::STT_FUNC => SymbolKind::Function,
            sym::STT_OBJECT => SymbolKind::Object,
            _ if section.is_some_and(|section| section.executable) => SymbolKind::Label,
            _ => SymbolKind::Other,
        };
        Some(Symbol {
            name: Some(name(elf.strtab.get_at(symbol.st_name))).filter(|name| !name.is_empty())?,
            address: symbol.st_value as u32,
            size: symbol.st_size as u32,
            kind,
            global: symbol.st_bind() != sym::STB_LOCAL,
            weak: symbol.st_bind() == sym::STB_WEAK,
            section: section.map(|_| symbol.st_shndx),
            overlay: section.and_then(|section| section.overlay),
        })
    });
    let mut symbols: Vec<_> = symbols.collect();
    symbols.sort_by_key(|symbol| (symbol.address, symbol.global));
    symbols
}

/// A slot without a symbol is the image's own, since a stripped program can have no other.
fn toe(sections: &[Section], symbols: &[Symbol]) -> Result<Vec<ToeEntry>, ImageError> {
    let Some(&Section { address: Some(start), size, .. }) =
        sections.iter().find(|section| section.name == ".toe")
    else {
        return Ok(Vec::new());
    };
    in_local_store(start.into(), size.into())?;
    let entry = |address| {
        let from = symbols.partition_point(|symbol| symbol.address < address);
        let mut here = symbols[from..].iter().take_while(|symbol| symbol.address == address);
        let name = here.find_map(|symbol| symbol.name.strip_prefix("_EAR_"));
        ToeEntry { address, host_symbol: name.filter(|name| !name.is_empty()).map(String::from) }
    };
    Ok((0..size / 16).map(|slot| entry(start + 16 * slot)).collect())
}

/// Those with a symbol are for the linker of a host program that embeds the file.
fn relocations(elf: &Elf, sections: &[Section]) -> Result<Vec<Relocation>, ImageError> {
    let mut relocations = Vec::new();
    for (index, table) in &elf.shdr_relocs {
        let target = elf.section_headers[*index].sh_info as usize;
        for relocation in table.iter().filter(|relocation| relocation.r_sym == 0) {
            let width = match relocation.r_type {
                R_SPU_PPU32 => 4,
                R_SPU_PPU64 => 8,
                _ => continue,
            };
            let start = sections.get(target).and_then(|section| {
                let within = relocation.r_offset.checked_sub(elf.section_headers[target].sh_addr)?;
                (within + width <= section.size.into()).then_some(u64::from(section.file_offset?) + within)
            });
            let start = start.ok_or_else(|| malformed("a relocation lies outside its section"))?;
            let place = start as usize..(start + width) as usize;
            relocations.push(Relocation { place, addend: relocation.r_addend.unwrap_or(0) });
        }
    }
    Ok(relocations)
}
