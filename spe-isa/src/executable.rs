//! Writing a linked program as an SPU executable, for the assembler and the compiler.

#![allow(missing_docs, reason = "the fields are ELF's, and only sibling crates see them")]

use object::elf;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SectionIndex, Sym, Writer};

/// Segments start on a cache line, for the DMA that loads them.
pub const SEGMENT_ALIGNMENT: u32 = 128;

/// The file offset of local-store address 0, which leaves room for the headers.
const IMAGE_OFFSET: u64 = 0x100;

/// What a section holds, in the order of local store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contents {
    Code,
    Constants,
    Data,
    Zeros,
    /// Comments and the compiler's debugging information, which the assembler drops.
    NotLoaded,
}

#[derive(Clone, Debug)]
pub struct OutputSection {
    pub name: String,
    pub contents: Contents,
    pub address: u32,
    pub size: u32,
    pub alignment: u32,
}

impl OutputSection {
    pub(crate) fn end(&self) -> u32 {
        self.address + self.size
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Unstated,
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Unstated,
    Function,
    Object,
}

#[derive(Clone, Debug)]
pub struct OutputSymbol {
    pub name: String,
    pub value: u32,
    pub size: u32,
    pub binding: Binding,
    pub kind: SymbolKind,
    /// An index into the output sections; a constant has none.
    pub section: Option<usize>,
}

pub struct Executable<'a> {
    /// What debuggers and profilers call the program.
    pub name: &'a str,
    /// Local store, from address 0.
    pub memory: &'a [u8],
    pub entry: u32,
    pub sections: &'a [OutputSection],
    pub symbols: &'a [OutputSymbol],
    /// The names and bytes of the sections of debugging information.
    pub unloaded: Vec<(&'static str, Vec<u8>)>,
}

impl Executable<'_> {
    pub fn write(self) -> Vec<u8> {
        try_write(self).expect("a program that fits local store is within the limits of ELF")
    }
}

fn try_write(program: Executable<'_>) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut unloaded = vec![(".note.spu_name", name_note(program.name))];
    unloaded.extend(program.unloaded);
    let mut segments = segments(program.sections);
    let stored = segments.iter().map(|segment| segment.p_vaddr + segment.p_filesz).max().unwrap_or(0);
    let mut symbols: Vec<_> = program.symbols.iter().collect();
    symbols.sort_by_key(|symbol| binding(symbol) != elf::STB_LOCAL);

    let mut file = Vec::new();
    let mut writer = Writer::new(object::Endianness::Big, false, &mut file);
    writer.reserve_file_header();
    writer.reserve_program_headers(segments.len() as u32 + 1);
    writer.reserve_until(IMAGE_OFFSET + stored);

    let mut has_symbols = vec![false; program.sections.len()];
    symbols.iter().filter_map(|symbol| symbol.section).for_each(|section| has_symbols[section] = true);
    let mut headers = Vec::new();
    let mut indexes: Vec<Option<SectionIndex>> = Vec::new();
    for (section, has_symbols) in program.sections.iter().zip(has_symbols) {
        indexes.push((section.size > 0 || has_symbols).then(|| {
            headers.push((writer.add_section_name(section.name.as_bytes()), loaded_header(section)));
            writer.reserve_section_index()
        }));
    }
    let mut offsets = Vec::new();
    for (name, bytes) in &unloaded {
        let (sh_type, sh_addralign) =
            if offsets.is_empty() { (elf::SHT_NOTE, 4) } else { (elf::SHT_PROGBITS, 1) };
        let sh_size = bytes.len() as u64;
        let sh_offset = writer.reserve(sh_size, sh_addralign);
        let header = SectionHeader { sh_type, sh_offset, sh_size, sh_addralign, ..SectionHeader::default() };
        headers.push((writer.add_section_name(name.as_bytes()), header));
        offsets.push(sh_offset);
        writer.reserve_section_index();
    }
    segments.push(ProgramHeader {
        p_type: elf::PT_NOTE,
        p_flags: elf::PF_R,
        p_offset: offsets[0],
        p_vaddr: 0,
        p_paddr: 0,
        p_filesz: unloaded[0].1.len() as u64,
        p_memsz: 0,
        p_align: 4,
    });
    let index_of = |symbol: &OutputSymbol| symbol.section.and_then(|section| indexes[section]);
    writer.reserve_null_symbol_index();
    writer.require_strtab();
    let mut names = Vec::new();
    for symbol in &symbols {
        names.push(writer.add_string(symbol.name.as_bytes()));
        writer.reserve_symbol_index(index_of(symbol));
    }
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_SPU,
        e_entry: program.entry.into(),
        ..FileHeader::default()
    })?;
    writer.write_align_program_headers();
    segments.iter().for_each(|segment| writer.write_program_header(segment));
    writer.pad_until(IMAGE_OFFSET);
    writer.write(&program.memory[..stored as usize]);
    for ((_, bytes), offset) in unloaded.iter().zip(offsets) {
        writer.pad_until(offset);
        writer.write(bytes);
    }
    writer.write_null_symbol();
    for (symbol, name) in symbols.iter().zip(names) {
        writer.write_symbol(&symbol_entry(symbol, writer.string_offset(Some(name)), index_of(symbol)));
    }
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for (name, header) in headers {
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(name)),
            ..header
        });
    }
    let locals = symbols.iter().filter(|symbol| binding(symbol) == elf::STB_LOCAL).count();
    writer.write_symtab_section_header(1 + locals as u32);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}

/// One segment for what is read-only, one for what is writable, and one for `.toe`.
fn segments(sections: &[OutputSection]) -> Vec<ProgramHeader> {
    let flags = |section: &OutputSection| match section.contents {
        _ if section.name == ".toe" => elf::PF_R,
        Contents::Code | Contents::Constants => elf::PF_R | elf::PF_X,
        _ => elf::PF_R | elf::PF_W,
    };
    let used: Vec<_> = sections.iter().filter(|section| section.size > 0).collect();
    let segment = |group: &[&OutputSection]| {
        // A loader moves whole quadwords.
        let start = group[0].address & !15;
        let size =
            |last: Option<&&OutputSection>| last.map_or(0, |last| (last.end() - start).next_multiple_of(16));
        ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: flags(group[0]),
            p_offset: IMAGE_OFFSET + u64::from(start),
            p_vaddr: start.into(),
            p_paddr: start.into(),
            p_filesz: size(group.iter().rfind(|section| section.contents != Contents::Zeros)).into(),
            p_memsz: size(group.last()).into(),
            p_align: SEGMENT_ALIGNMENT.into(),
        }
    };
    used.chunk_by(|a, b| flags(a) == flags(b)).map(segment).collect()
}

fn loaded_header(section: &OutputSection) -> SectionHeader {
    SectionHeader {
        sh_type: if section.contents == Contents::Zeros { elf::SHT_NOBITS } else { elf::SHT_PROGBITS },
        sh_flags: match section.contents {
            Contents::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            Contents::Constants => elf::SHF_ALLOC,
            _ => elf::SHF_ALLOC | elf::SHF_WRITE,
        },
        sh_addr: section.address.into(),
        sh_offset: IMAGE_OFFSET + u64::from(section.address),
        sh_size: section.size.into(),
        sh_addralign: section.alignment.into(),
        ..SectionHeader::default()
    }
}

fn binding(symbol: &OutputSymbol) -> elf::SymbolBind {
    match symbol.binding {
        Binding::Global => elf::STB_GLOBAL,
        Binding::Weak => elf::STB_WEAK,
        Binding::Local | Binding::Unstated => elf::STB_LOCAL,
    }
}

fn symbol_entry(symbol: &OutputSymbol, st_name: u32, section: Option<SectionIndex>) -> Sym {
    let kind = match symbol.kind {
        SymbolKind::Function => elf::STT_FUNC,
        SymbolKind::Object => elf::STT_OBJECT,
        SymbolKind::Unstated => elf::STT_NOTYPE,
    };
    Sym {
        section: section.map(|index| index.0),
        st_name,
        st_info: elf::SymbolInfo::new(binding(symbol), kind),
        st_other: Default::default(),
        st_shndx: elf::SHN_ABS,
        st_value: symbol.value.into(),
        st_size: symbol.size.into(),
    }
}

/// The note that gives debuggers and profilers the program's name.
fn name_note(name: &str) -> Vec<u8> {
    const OWNER: &[u8; 8] = b"SPUNAME\0";
    const TYPE: u32 = 1;
    let mut name = name.as_bytes().to_vec();
    name.resize((name.len() + 1).next_multiple_of(4), 0);
    [[OWNER.len() as u32, name.len() as u32, TYPE].map(u32::to_be_bytes).as_flattened(), OWNER, &name]
        .concat()
}
