//! SPU executables.

mod demangle;
mod elf;
mod extent;
mod identify;
pub mod lines;
mod names;
mod site;

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use memmap2::Mmap;
use spe_isa::{AsmOptions, Cpu, Ea};

pub use self::extent::file_extent;
pub use self::identify::{FileKind, ImageError};
pub use self::names::with_utf8_names;
pub use self::site::{Site, SourceLine, is_compilers_header, resident_overlay};

/// The largest file taken. Only debug data and `._ea` can make one larger than local store.
const MAX_FILE_SIZE: usize = 1 << 30;
/// The most that is read from a pipe or device.
const MAX_STREAM_SIZE: u64 = 64 << 20;
/// The second instruction of newlib's argc and argv start code: `wrch MFC_LSA, $4`.
const ARGV_SIGNATURE: u32 = 0x21A0_0804;

/// How a program expects to be given its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Convention {
    /// `main(speid, argp, envp)`.
    Argp,
    /// `main(argc, argv)`, linked with `-mstdmain`.
    Argv,
}

/// A part of the file that belongs in local store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// Its local-store address.
    pub address: u32,
    /// Its size there. What the file does not hold is zero.
    pub size: u32,
    /// Its place in the file.
    pub file_offset: u32,
    /// Its size in the file.
    pub file_size: u32,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether it is marked writable, which nothing enforces.
    pub writable: bool,
    /// Its number, from 1, if it is an overlay, which the program loads by itself.
    pub overlay: Option<u32>,
}

impl Segment {
    /// Its bytes in the file.
    pub fn file_range(&self) -> Range<usize> {
        self.file_offset as usize..self.file_offset as usize + self.file_size as usize
    }

    pub(crate) fn contains(&self, address: u32) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

/// A section of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    /// Its name.
    pub name: String,
    /// Its local-store address, if it has one.
    pub address: Option<u32>,
    /// Its size in bytes.
    pub size: u32,
    /// Its place in the file, unless it is only zeroes.
    pub file_offset: Option<u32>,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether it is marked writable.
    pub writable: bool,
    /// The overlay that it belongs to.
    pub overlay: Option<u32>,
}

/// What a [`Symbol`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SymbolKind {
    /// A function.
    Function,
    /// A variable or constant.
    Object,
    /// A label in code.
    Label,
    /// Any other address or number.
    Other,
}

/// An entry of the symbol table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// Its local-store address.
    pub address: u32,
    /// Its size in bytes, or 0 if unknown.
    pub size: u32,
    /// What it names.
    #[doc(hidden)]
    pub kind: SymbolKind,
    /// Whether other files could see it.
    #[doc(hidden)]
    pub global: bool,
    /// Whether another file could have replaced it.
    #[doc(hidden)]
    pub weak: bool,
    /// Its index among [`Image::sections`].
    #[doc(hidden)]
    pub section: Option<usize>,
    /// The overlay that it lies in.
    pub overlay: Option<u32>,
}

/// A slot of `.toe`, which the loader fills with an effective address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToeEntry {
    /// Its local-store address.
    pub address: u32,
    /// The host's symbol that it stands for, or `None` for the image itself.
    pub host_symbol: Option<String>,
}

/// A place in the file that is to hold the file's own effective address plus `addend`.
pub struct Relocation {
    /// Four or eight bytes.
    pub place: Range<usize>,
    /// The offset in the file of what it points to.
    pub addend: i64,
}

/// The places in `image` that point to its `__ea` variables.
pub fn relocations(image: &Image) -> &[Relocation] {
    &image.0.relocations
}

struct Contents {
    bytes: Arc<[u8]>,
    entry: u32,
    segments: Vec<Segment>,
    sections: Vec<Section>,
    /// Sorted by address.
    symbols: Vec<Symbol>,
    toe: Vec<ToeEntry>,
    relocations: Vec<Relocation>,
    lines: OnceLock<lines::Index>,
}

/// A checked SPU executable. Clones share one copy.
#[derive(Clone)]
pub struct Image(Arc<Contents>);

/// Tells one [`Image`] from another without keeping it alive.
#[derive(Debug)]
pub struct WeakImage(Weak<Contents>);

impl WeakImage {
    /// The one that stands for `image` and its clones.
    pub fn of(image: &Image) -> WeakImage {
        WeakImage(Arc::downgrade(&image.0))
    }

    /// Whether it stands for `image`.
    pub fn is(&self, image: &Image) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&image.0)
    }

    /// Whether any clone of its image is left.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() != 0
    }
}

impl Image {
    /// Reads an ELF file, or assembles one whose name ends in `.s` or `.S`. The latter needs a C compiler,
    /// whose preprocessor it goes through.
    pub fn open(path: impl AsRef<Path>) -> Result<Image, ImageError> {
        Image::open_for(path.as_ref(), Cpu::default())
    }

    /// Like [`Image::open`], but a `.S` file gets the predefined macros of `cpu`.
    #[doc(hidden)]
    pub fn open_for(path: &Path, cpu: Cpu) -> Result<Image, ImageError> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(ImageError::WrongKind(FileKind::Directory));
        }
        // SAFETY: the mapping is only read, and is copied before this function returns. That way a large
        // file of another kind is never read, and a later rebuild cannot change a program that is running.
        if let Some(map) = (metadata.len() != 0).then(|| unsafe { Mmap::map(&file) }).and_then(Result::ok) {
            return Image::from_file_contents(path, &map, cpu);
        }
        let mut bytes = Vec::new();
        if file.take(MAX_STREAM_SIZE).read_to_end(&mut bytes)? as u64 == MAX_STREAM_SIZE {
            return Err(
                io::Error::new(io::ErrorKind::FileTooLarge, "it is a stream of 64 MiB or more").into()
            );
        }
        Image::from_file_contents(path, &bytes, cpu)
    }

    fn from_file_contents(path: &Path, bytes: &[u8], cpu: Cpu) -> Result<Image, ImageError> {
        let is_assembly = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("s"));
        match FileKind::of(path, bytes) {
            Some(FileKind::Text) if is_assembly => Image::assemble(bytes, AsmOptions::for_file(path, cpu)),
            Some(kind) => Err(ImageError::WrongKind(kind)),
            None => Image::from_bytes(bytes),
        }
    }

    /// Takes an ELF file that is already in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Image, ImageError> {
        identify::check(bytes)?;
        if bytes.len() > MAX_FILE_SIZE {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than 1 GiB").into());
        }
        elf::parse(bytes.into()).map(|contents| Image(Arc::new(contents)))
    }

    /// Assembles a program in GNU syntax.
    pub fn from_assembly(source: &str) -> Result<Image, ImageError> {
        Image::assemble(source.as_bytes(), AsmOptions::default())
    }

    /// Allows the instructions of every chip, since which one will run them is not yet known.
    fn assemble(source: &[u8], mut options: AsmOptions) -> Result<Image, ImageError> {
        options.cpu = Cpu::Edp;
        let program = spe_isa::assemble_with(source, &options).map_err(Box::new)?;
        program.check_entry().map_err(Box::new)?;
        if program.memory().is_empty() {
            return Err(ImageError::WrongKind(FileKind::Empty));
        }
        Image::from_bytes(&program.elf())
    }

    /// The ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The address of the first instruction.
    pub fn entry(&self) -> u32 {
        self.0.entry
    }

    /// The symbols, in order of address.
    pub fn symbols(&self) -> &[Symbol] {
        &self.0.symbols
    }

    /// The symbol called `name`; a global one if there is a choice.
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols().iter().filter(|symbol| symbol.name == name).max_by_key(|symbol| symbol.global)
    }

    /// The convention that the start code follows. No header records it, so this looks at the code.
    pub fn convention(&self) -> Convention {
        let second = self.entry() + 4;
        let segment =
            self.segments().iter().find(|segment| segment.overlay.is_none() && segment.contains(second));
        let code = segment.and_then(|segment| {
            self.bytes()[segment.file_range()].get((second - segment.address) as usize..)
        });
        let fetches_arguments = code.is_some_and(|code| code.starts_with(&ARGV_SIGNATURE.to_be_bytes()));
        // Assembly code may begin with a transfer of its own, but has no `main` beside its symbols.
        let is_c = self.symbols().is_empty() || self.symbol("main").is_some();
        if fetches_arguments && is_c { Convention::Argv } else { Convention::Argp }
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Image {
    /// The loadable segments, in the file's order.
    pub fn segments(&self) -> &[Segment] {
        &self.0.segments
    }

    /// The first address past its code and data, where the heap begins.
    pub fn end(&self) -> u32 {
        self.segments().iter().map(|segment| segment.address.saturating_add(segment.size)).max().unwrap_or(0)
    }

    /// The sections, in the file's order.
    pub fn sections(&self) -> &[Section] {
        &self.0.sections
    }

    /// The contents of the section called `name`.
    pub fn section_data(&self, name: &str) -> Option<&[u8]> {
        let section = self.sections().iter().find(|section| section.name == name)?;
        Some(&self.bytes()[section.file_offset? as usize..][..section.size as usize])
    }

    /// The function that holds `address` while `overlay` is resident, or else the last label before it.
    pub fn function_at(&self, address: u32, overlay: Option<u32>) -> Option<&Symbol> {
        let here = |found: Option<u32>| found.is_none() || found == overlay;
        let section = self.sections().iter().find(|section| {
            here(section.overlay)
                && section.address.is_some_and(|start| address.wrapping_sub(start) < section.size)
        })?;
        let before = &self.symbols()[..self.symbols().partition_point(|symbol| symbol.address <= address)];
        let nearby = || {
            let within = before.iter().rev().take_while(|symbol| Some(symbol.address) >= section.address);
            within.filter(|symbol| symbol.overlay == section.overlay)
        };
        let function = nearby().find(|symbol| symbol.kind == SymbolKind::Function);
        function.filter(|function| address - function.address < function.size).or_else(|| {
            let label =
                nearby().find(|symbol| matches!(symbol.kind, SymbolKind::Function | SymbolKind::Label));
            label.filter(|label| label.size == 0)
        })
    }

    /// Whether the program fetches from its own file, for overlays or `__ea` variables.
    pub fn needs_main_storage(&self) -> bool {
        !self.0.relocations.is_empty() || self.toe().iter().any(|entry| entry.host_symbol.is_none())
    }

    /// The table of effective addresses.
    pub fn toe(&self) -> &[ToeEntry] {
        &self.0.toe
    }

    /// The file as it must be when it lies at `ea`.
    pub fn relocated(&self, ea: Ea) -> Cow<'_, [u8]> {
        let mut bytes = Cow::Borrowed(self.bytes());
        for Relocation { place, addend } in &self.0.relocations {
            let value = ea.0.wrapping_add_signed(*addend).to_be_bytes();
            bytes.to_mut()[place.clone()].copy_from_slice(&value[8 - place.len()..]);
        }
        bytes
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("len", &self.bytes().len()).finish_non_exhaustive()
    }
}
