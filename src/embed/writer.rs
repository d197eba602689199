//! Lays out the host object: the image, the host's copy of its `.toe`, and the program handle.

use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endian, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};
use spe_sim::Image;

use super::references::{self, Reference, Target};
use super::{Error, Host};

/// Overlays are fetched from the image by DMA, which is fastest from the start of a line.
const LINE: u64 = 128;
const TOE_ENTRY: u64 = 16;

struct Writer {
    object: Object<'static>,
    host: Host,
    endian: Endianness,
}

pub(super) fn embed(image: &Image, name: &str, host: Host) -> Result<Vec<u8>, Error> {
    // The linker adds one entry, the image's own, to a program with overlays. Any other needs its name.
    let own_entries = usize::from(image.segments().iter().any(|segment| segment.overlay.is_some()));
    if image.toe().len() > own_entries && image.symbols().is_empty() {
        return Err(Error::StrippedToe);
    }
    let (architecture, endian) = match host {
        Host::X86_64 => (Architecture::X86_64, Endianness::Little),
        Host::Powerpc => (Architecture::PowerPc, Endianness::Big),
        Host::Powerpc64 => (Architecture::PowerPc64, Endianness::Big),
    };
    let mut writer = Writer { object: Object::new(BinaryFormat::Elf, architecture, endian), host, endian };
    let file = writer.file(image)?;
    let toe = writer.toe(image, file)?;
    writer.handle(image, name, file, toe)?;
    // Without this section the linker makes the stack executable.
    writer.section(".note.GNU-stack", SectionKind::Other, &[], 1);
    Ok(writer.object.write()?)
}

impl Writer {
    fn file(&mut self, image: &Image) -> Result<SymbolId, Error> {
        let mut references = references::find(image)?;
        let section = if references.is_empty() && image.section_data("._ea").is_none() {
            self.section(".rodata.speelf", SectionKind::ReadOnlyData, image.bytes(), LINE)
        } else {
            self.section(".data.speelf", SectionKind::Data, image.bytes(), LINE)
        };
        let file = self.object.section_symbol(section);
        if self.host == Host::X86_64 {
            // These relocations are left to libspe2. Most are 32 bits wide, which a position-independent
            // program cannot link.
            references.retain(|reference| reference.target != Target::ImageAtLoad);
            self.swap_at_start(file, &references)?;
        }
        for Reference { offset, size, target, addend } in references {
            let symbol = match target {
                Target::Symbol(name) => self.undefined(&name),
                Target::Image | Target::ImageAtLoad => file,
            };
            self.object.section_mut(section).data_mut()[offset as usize..][..size as usize].fill(0);
            self.address(section, offset, size, symbol, addend)?;
        }
        Ok(file)
    }

    /// Adds the table of effective addresses. Each entry starts with a 64-bit address in the host's byte
    /// order.
    fn toe(&mut self, image: &Image, file: SymbolId) -> Result<Option<SymbolId>, Error> {
        if image.toe().is_empty() {
            return Ok(None);
        }
        let zeroes = vec![0; image.toe().len() * TOE_ENTRY as usize];
        let section = self.section(".data.spetoe", SectionKind::Data, &zeroes, LINE);
        for (index, entry) in (0..).zip(image.toe()) {
            let symbol = entry.host_symbol.as_deref().map_or(file, |name| self.undefined(name));
            self.address(section, index * TOE_ENTRY, 8, symbol, 0)?;
        }
        Ok(Some(self.object.section_symbol(section)))
    }

    /// Adds the program handle, and after it a word `NAME_x` with the local-store address of each
    /// `_SPUEAR_x`.
    fn handle(
        &mut self,
        image: &Image,
        name: &str,
        file: SymbolId,
        toe: Option<SymbolId>,
    ) -> Result<(), Error> {
        let pointer = self.host.pointer_size();
        let mut handle = self.endian.write_u32(3 * pointer as u32).to_vec();
        handle.resize(3 * pointer as usize, 0);
        let section = self.section(".data.spehandle", SectionKind::Data, &[], pointer);
        self.define(section, name, &handle);
        self.address(section, pointer, pointer, file, 0)?;
        if let Some(toe) = toe {
            self.address(section, 2 * pointer, pointer, toe, 0)?;
        }
        for symbol in image.symbols().iter().filter(|symbol| symbol.global) {
            if let Some(suffix) = symbol.name.strip_prefix("_SPUEAR_") {
                self.define(section, &format!("{name}_{suffix}"), &self.endian.write_u32(symbol.address));
            }
        }
        Ok(())
    }

    /// Adds a constructor that byte-swaps each reference, since an x86-64 linker writes addresses
    /// little-endian.
    fn swap_at_start(&mut self, file: SymbolId, references: &[Reference]) -> Result<(), Error> {
        const REX_W: u8 = 0x48;
        const LEA_RDX_FROM_RIP: [u8; 3] = [REX_W, 0x8D, 0x15];
        const LOAD_FROM_RDX: [u8; 2] = [0x8B, 0x02];
        const BSWAP: [u8; 2] = [0x0F, 0xC8];
        const STORE_TO_RDX: [u8; 2] = [0x89, 0x02];
        const ENDBR64: [u8; 4] = [0xF3, 0x0F, 0x1E, 0xFA];
        const RET: u8 = 0xC3;

        if references.is_empty() {
            return Ok(());
        }
        let text = self.section(".text", SectionKind::Text, &ENDBR64, 16);
        for reference in references {
            let mut code = [&LEA_RDX_FROM_RIP[..], &[0; 4]].concat();
            for instruction in [LOAD_FROM_RDX, BSWAP, STORE_TO_RDX] {
                code.extend((reference.size == 8).then_some(REX_W));
                code.extend(instruction);
            }
            let offset = self.object.append_section_data(text, &code, 1) + LEA_RDX_FROM_RIP.len() as u64;
            // The displacement counts from its own end.
            let addend = reference.offset as i64 - 4;
            let flags = generic(RelocationKind::Relative, 4);
            self.object.add_relocation(text, Relocation { offset, symbol: file, addend, flags })?;
        }
        self.object.append_section_data(text, &[RET], 1);

        // The priority in the name makes it run before the program's own constructors.
        let array = self.section(".init_array.00100", SectionKind::Data, &[0; 8], 8);
        self.object.section_mut(array).flags =
            SectionFlags::Elf { sh_type: elf::SHT_INIT_ARRAY, sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE };
        let constructor = self.object.section_symbol(text);
        self.address(array, 0, 8, constructor, 0)
    }

    fn section(&mut self, name: &str, kind: SectionKind, data: &[u8], align: u64) -> SectionId {
        let section = self.object.add_section(Vec::new(), name.into(), kind);
        self.object.append_section_data(section, data, align);
        section
    }

    fn define(&mut self, section: SectionId, name: &str, data: &[u8]) {
        let symbol = self.undefined(name);
        self.object.add_symbol_data(symbol, section, data, 4);
    }

    fn undefined(&mut self, name: &str) -> SymbolId {
        self.object.symbol_id(name.as_bytes()).unwrap_or_else(|| {
            self.object.add_symbol(Symbol {
                name: name.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Data,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    /// Adds a relocation for an address field of `size` bytes. A 32-bit host fills only the low half of 8.
    fn address(
        &mut self,
        section: SectionId,
        offset: u64,
        size: u64,
        symbol: SymbolId,
        addend: i64,
    ) -> Result<(), Error> {
        let filled = size.min(self.host.pointer_size());
        let flags = generic(RelocationKind::Absolute, filled);
        Ok(self
            .object
            .add_relocation(section, Relocation { offset: offset + size - filled, symbol, addend, flags })?)
    }
}

fn generic(kind: RelocationKind, bytes: u64) -> RelocationFlags {
    RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: 8 * bytes as u8 }
}
