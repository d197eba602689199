//! Names in ELF files are bytes, such as a source file's in Latin-1, but goblin takes only UTF-8.

use std::borrow::Cow;

use goblin::container::Ctx;
use goblin::elf::section_header::SHT_STRTAB;
use goblin::elf::{Elf, SectionHeader};

/// A linker makes three. The limit keeps the work linear when a damaged file's tables overlap.
const MAX_TABLES: usize = 8;

/// Any ELF file, with `?` for each byte of its string tables that is not UTF-8.
pub fn with_utf8_names(file: &[u8]) -> Cow<'_, [u8]> {
    let sections = Elf::parse_header(file).and_then(|header| {
        let format = Ctx::new(header.container()?, header.endianness()?);
        SectionHeader::parse(file, header.e_shoff as usize, header.e_shnum.into(), format)
    });
    let tables = sections.iter().flatten().filter(|section| section.sh_type == SHT_STRTAB);
    let mut cleaned = Cow::Borrowed(file);
    for range in tables.take(MAX_TABLES).filter_map(SectionHeader::file_range) {
        let mut at = range.start;
        for chunk in file.get(range).unwrap_or_default().utf8_chunks() {
            at += chunk.valid().len();
            for _ in chunk.invalid() {
                cleaned.to_mut()[at] = b'?';
                at += 1;
            }
        }
    }
    cleaned
}
