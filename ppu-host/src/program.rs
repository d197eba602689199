//! SPU executables, checked so that no back end's loader can leave the file or local store.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::{Elf, header, sym};

use crate::{Error, LOCAL_STORE_SIZE, Result};

const EM_SPU: u16 = 23;
/// Longer names are left out, so that many entries sharing one huge string cannot exhaust memory.
const MAX_NAME: usize = 1024;

/// A place in local store that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// Its local-store address.
    pub address: u32,
    /// Its size in bytes, or 0 if the program does not say.
    pub size: u32,
}

/// What the host needs to know of a file.
struct Layout {
    symbols: HashMap<String, Symbol>,
    end: u32,
    toe_entries: usize,
}

#[cfg(feature = "simulator")]
use spe_sim::Image as File;

/// Without the simulator, an image is only its bytes.
#[cfg(not(feature = "simulator"))]
struct File(Vec<u8>);

#[cfg(not(feature = "simulator"))]
impl File {
    fn from_bytes(bytes: &[u8]) -> std::io::Result<File> {
        Ok(File(bytes.into()))
    }

    fn open(path: &Path) -> std::io::Result<File> {
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        std::fs::read(path).map(File)
    }

    fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// An SPU executable, which any number of contexts of any machine can load. Clones share one copy.
#[derive(Clone)]
pub struct Program(Arc<(File, Layout)>);

/// Tells one program from another without keeping it.
pub(crate) type WeakProgram = Weak<dyn Any + Send + Sync>;

impl Program {
    /// Takes an ELF file that is in memory, such as one from `include_bytes!`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Program> {
        Program::new(File::from_bytes(bytes))
    }

    /// Reads an ELF file. With the `simulator` feature, it also assembles a file whose name ends in `.s`.
    pub fn open(path: impl AsRef<Path>) -> Result<Program> {
        Program::new(File::open(path.as_ref())).map_err(|error| match error {
            Error::Program { cause, .. } => Error::Program { path: Some(path.as_ref().into()), cause },
            other => other,
        })
    }

    /// Assembles a whole program in GNU syntax. It needs the `simulator` feature, but runs anywhere.
    #[cfg(feature = "simulator")]
    pub fn from_assembly(source: &str) -> Result<Program> {
        Program::new(File::from_assembly(source))
    }

    fn new(file: Result<File, impl ToString>) -> Result<Program> {
        let file = file.map_err(Error::program)?;
        let layout = Layout::of(file.bytes())?;
        Ok(Program(Arc::new((file, layout))))
    }

    /// The ELF file.
    pub fn bytes(&self) -> &[u8] {
        self.0.0.bytes()
    }

    /// The symbol called `name`; a global one if there is a choice.
    pub fn symbol(&self, name: &str) -> Result<Symbol> {
        self.0.1.symbols.get(name).copied().ok_or_else(|| Error::NoSymbol(name.into()))
    }

    /// The address at which its code and data end. The heap and the stack share the rest of local store.
    pub fn end(&self) -> u32 {
        self.0.1.end
    }

    /// Names the instruction at a local-store address, for a message. With the `simulator` feature and debug
    /// data that is its source line, as in `sum.c:12 in main`; otherwise it is the address.
    pub fn locate(&self, address: u32) -> String {
        #[cfg(feature = "simulator")]
        return self.image().site(address, None).to_string();
        #[cfg(not(feature = "simulator"))]
        format!("{address:#07x}")
    }

    pub(crate) fn downgrade(&self) -> WeakProgram {
        Arc::<(File, Layout)>::downgrade(&self.0)
    }

    /// The slots of `.toe`. Each stands for the file's own effective address.
    pub(crate) fn toe_entries(&self) -> usize {
        self.0.1.toe_entries
    }

    #[cfg(feature = "simulator")]
    pub(crate) fn image(&self) -> &spe_sim::Image {
        &self.0.0
    }
}

impl Layout {
    fn of(bytes: &[u8]) -> Result<Layout> {
        let elf =
            Elf::parse(bytes).map_err(|error| Error::program(format!("it is no valid ELF file: {error}")))?;
        if elf.is_64
            || elf.little_endian
            || (elf.header.e_machine, elf.header.e_type) != (EM_SPU, header::ET_EXEC)
        {
            return Err(Error::program(
                "it is not an SPU executable\n  help: build and link it with spu-elf-gcc",
            ));
        }
        let mut end = 0;
        for segment in elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD) {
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
        let toe = elf
            .section_headers
            .iter()
            .find(|section| elf.shdr_strtab.get_at(section.sh_name) == Some(".toe"));
        let toe_entries = toe.map_or(0, |toe| toe.sh_size.min(end).div_ceil(16) as usize);
        Ok(Layout { symbols: symbols(&elf)?, end: end as u32, toe_entries })
    }
}

fn symbols(elf: &Elf<'_>) -> Result<HashMap<String, Symbol>> {
    let mut symbols = HashMap::new();
    // Local symbols come first in a file, so global ones replace them.
    for symbol in
        elf.syms.iter().filter(|symbol| ![sym::STT_FILE, sym::STT_SECTION].contains(&symbol.st_type()))
    {
        let in_local_store =
            elf.section_headers.get(symbol.st_shndx).is_none_or(|section| section.is_alloc());
        let name = elf.strtab.get_at(symbol.st_name).filter(|name| in_local_store && name.len() <= MAX_NAME);
        let Some(name) = name else { continue };
        if let Some(host) = name.strip_prefix("_EAR_").filter(|host| !host.is_empty()) {
            return Err(Error::program(format!(
                "it expects a linker to give it the address of the host's `{host}`\n  \
                 help: keep that data in a buffer, and pass its address as an argument"
            )));
        }
        symbols.insert(name.into(), Symbol { address: symbol.st_value as u32, size: symbol.st_size as u32 });
    }
    Ok(symbols)
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("len", &self.bytes().len()).finish_non_exhaustive()
    }
}
