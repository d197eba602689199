//! What the host needs to know of an SPU executable, checked so that no back end's loader can leave the file
//! or local store.
//!
//! The tables are read one by one, since goblin refuses a whole file for one name that is not UTF-8.

use std::collections::HashMap;
use std::ffi::CStr;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::SHT_SYMTAB;
use goblin::elf::{Elf, Header, ProgramHeader, SectionHeader, Symtab, header, sym};

use crate::{Error, LOCAL_STORE_SIZE, Result, Symbol};

const EM_SPU: u16 = 23;
const FORMAT: Ctx = Ctx { container: Container::Little, le: Endian::Big };
/// Longer names are left out, so that many entries sharing one huge string cannot exhaust memory.
const MAX_NAME: usize = 1024;

pub(crate) struct Layout {
    pub(crate) symbols: HashMap<String, Symbol>,
    pub(crate) end: u32,
    pub(crate) toe_entries: usize,
}

fn invalid(cause: goblin::error::Error) -> Error {
    Error::program(format!("it is no valid ELF file: {cause}"))
}

impl Layout {
    pub(crate) fn of(bytes: &[u8]) -> Result<Layout> {
        let file = Tables::of(bytes)?;
        let segments =
            ProgramHeader::parse(bytes, file.header.e_phoff as usize, file.header.e_phnum.into(), FORMAT);
        let mut end = 0;
        for segment in segments.map_err(invalid)?.iter().filter(|segment| segment.p_type == PT_LOAD) {
            if segment.p_filesz != 0 && segment.p_offset + segment.p_filesz > bytes.len() as u64 {
                return Err(Error::program("it is truncated\n  help: copy or build it again"));
            }
            end = end.max(segment.p_vaddr + segment.p_memsz.max(segment.p_filesz));
        }
        if end == 0 || end > LOCAL_STORE_SIZE.into() {
            return Err(Error::program(format!(
                "it fills {end} of the {LOCAL_STORE_SIZE} bytes of local store"
            )));
        }
        let toe_entries = file.section(".toe").map_or(0, |toe| toe.sh_size.min(end).div_ceil(16) as usize);
        Ok(Layout { symbols: file.symbols()?, end: end as u32, toe_entries })
    }
}

/// The contents of the section called `name`.
pub(crate) fn section_data<'a>(bytes: &'a [u8], name: &str) -> Option<&'a [u8]> {
    bytes.get(Tables::of(bytes).ok()?.section(name)?.file_range()?)
}

struct Tables<'a> {
    bytes: &'a [u8],
    header: Header,
    sections: Vec<SectionHeader>,
}

impl<'a> Tables<'a> {
    fn of(bytes: &'a [u8]) -> Result<Tables<'a>> {
        let header = Elf::parse_header(bytes).map_err(invalid)?;
        let format = (header.e_ident[header::EI_CLASS], header.e_ident[header::EI_DATA]);
        if format != (header::ELFCLASS32, header::ELFDATA2MSB)
            || (header.e_machine, header.e_type) != (EM_SPU, header::ET_EXEC)
        {
            return Err(Error::program(
                "it is not an SPU executable\n  help: build and link it with spu-elf-gcc",
            ));
        }
        let sections = SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), FORMAT);
        Ok(Tables { bytes, header, sections: sections.map_err(invalid)? })
    }

    /// The name at `offset` in the section numbered `table`.
    fn name(&self, table: u32, offset: usize) -> Option<&'a str> {
        let rest = self.bytes.get(self.sections.get(table as usize)?.file_range()?)?.get(offset..)?;
        CStr::from_bytes_until_nul(&rest[..rest.len().min(MAX_NAME + 1)]).ok()?.to_str().ok()
    }

    fn section(&self, name: &str) -> Option<&SectionHeader> {
        self.sections
            .iter()
            .find(|section| self.name(self.header.e_shstrndx.into(), section.sh_name) == Some(name))
    }

    fn symbols(&self) -> Result<HashMap<String, Symbol>> {
        let mut symbols = HashMap::new();
        let Some(table) = self.sections.iter().rfind(|section| section.sh_type == SHT_SYMTAB) else {
            return Ok(symbols);
        };
        let count = table.sh_size as usize / sym::sym32::SIZEOF_SYM;
        let entries = Symtab::parse(self.bytes, table.sh_offset as usize, count, FORMAT).map_err(invalid)?;
        // Local symbols come first in a file, so global ones replace them.
        for symbol in
            entries.iter().filter(|symbol| ![sym::STT_FILE, sym::STT_SECTION].contains(&symbol.st_type()))
        {
            let in_local_store = self.sections.get(symbol.st_shndx).is_none_or(SectionHeader::is_alloc);
            let Some(name) = self.name(table.sh_link, symbol.st_name).filter(|_| in_local_store) else {
                continue;
            };
            if let Some(host) = name.strip_prefix("_EAR_").filter(|host| !host.is_empty()) {
                return Err(Error::program(format!(
                    "it expects a linker to give it the address of the host's `{host}`\n  \
                     help: keep that data in a buffer, and pass its address as an argument"
                )));
            }
            symbols
                .insert(name.into(), Symbol { address: symbol.st_value as u32, size: symbol.st_size as u32 });
        }
        Ok(symbols)
    }
}
