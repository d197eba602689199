//! The length of an SPU executable that lies inside other data. ELF records none.

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::EM_SPU;
use goblin::elf::section_header::SHT_NOBITS;
use goblin::elf::{Elf, ProgramHeader, SectionHeader};

/// The end of the last thing that the headers mention. If that lies beyond `start`, more bytes may tell of
/// a still greater length. `None` if these bytes do not begin an SPU file.
pub fn file_extent(start: &[u8]) -> Option<u64> {
    let header = Elf::parse_header(start).ok()?;
    if header.e_machine != EM_SPU || header.container().ok()? != Container::Little {
        return None;
    }
    let end = |parts: &mut dyn Iterator<Item = (u64, u64)>| {
        parts.filter(|&(_, size)| size != 0).map(|(offset, size)| offset + size).max()
    };
    let (segments, sections) = (usize::from(header.e_phnum), usize::from(header.e_shnum));
    let tables = [(header.e_phoff, 32 * segments as u64), (header.e_shoff, 40 * sections as u64)];
    if let Some(needed) = end(&mut tables.into_iter()).filter(|&needed| needed > start.len() as u64) {
        return Some(needed);
    }
    let format = Ctx::new(Container::Little, Endian::Big);
    let segments = ProgramHeader::parse(start, header.e_phoff as usize, segments, format).ok()?;
    let sections = SectionHeader::parse(start, header.e_shoff as usize, sections, format).ok()?;
    let segments = segments.iter().map(|segment| (segment.p_offset, segment.p_filesz));
    let stored = sections.iter().filter(|section| section.sh_type != SHT_NOBITS);
    end(&mut segments.chain(stored.map(|section| (section.sh_offset, section.sh_size))).chain(tables))
}
