//! The places inside an SPU file that are to hold addresses in the host program.

use goblin::elf::Elf;
use spe_abi::image::with_utf8_names;
use spe_sim::Image;

use super::Error;

const R_SPU_PPU32: u32 = 15;
const R_SPU_PPU64: u32 = 16;

/// A field in the file that is to hold a big-endian effective address.
pub(super) struct Reference {
    pub(super) offset: u64,
    /// 4 or 8 bytes.
    pub(super) size: u64,
    pub(super) target: Target,
    pub(super) addend: i64,
}

#[derive(PartialEq)]
pub(super) enum Target {
    Symbol(String),
    /// The file itself.
    Image,
    /// The file itself, by a relocation that libspe2 applies when it loads the program.
    ImageAtLoad,
}

/// Finds the `_EAR_` variables outside `.toe`, and the relocations of `__ea` pointers.
pub(super) fn find(image: &Image) -> Result<Vec<Reference>, Error> {
    let named = with_utf8_names(image.bytes());
    let elf = Elf::parse(&named)?;
    let place = |section: usize, address: u64, size: u64, name: &str| {
        let offset = image.sections().get(section).and_then(|found| {
            let within = address.checked_sub(elf.section_headers[section].sh_addr)?;
            (within + size <= found.size.into()).then_some(u64::from(found.file_offset?) + within)
        });
        offset.ok_or_else(|| Error::Misplaced(name.into()))
    };
    let name_of = |symbol: &goblin::elf::Sym| elf.strtab.get_at(symbol.st_name).unwrap_or_default();

    let mut references = Vec::new();
    for symbol in elf.syms.iter().filter(|symbol| symbol.st_shndx != 0) {
        let in_toe = image.sections().get(symbol.st_shndx).is_some_and(|section| section.name == ".toe");
        if let Some(name) = name_of(&symbol).strip_prefix("_EAR_").filter(|_| !in_toe) {
            let target = if name.is_empty() { Target::Image } else { Target::Symbol(name.into()) };
            let offset = place(symbol.st_shndx, symbol.st_value, 8, name)?;
            references.push(Reference { offset, size: 8, target, addend: 0 });
        }
    }
    for (index, table) in &elf.shdr_relocs {
        let section = elf.section_headers[*index].sh_info as usize;
        for relocation in table {
            let size = match relocation.r_type {
                R_SPU_PPU32 => 4,
                R_SPU_PPU64 => 8,
                _ => continue,
            };
            let name = elf.syms.get(relocation.r_sym).map_or("", |symbol| name_of(&symbol));
            let target = if name.is_empty() { Target::ImageAtLoad } else { Target::Symbol(name.into()) };
            let offset = place(section, relocation.r_offset, size, name)?;
            references.push(Reference { offset, size, target, addend: relocation.r_addend.unwrap_or(0) });
        }
    }
    Ok(references)
}
