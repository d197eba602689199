//! SPU executables, as the host holds them.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};

use spe_abi::image::{Image, ImageError};

use crate::{Error, Result};

/// A place in local store that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// Its local-store address.
    pub address: u32,
    /// Its size in bytes, or 0 if the program does not say.
    pub size: u32,
}

/// An SPU executable, which any number of contexts of any machine can load. Clones share one copy.
#[derive(Clone)]
pub struct Program(Arc<Contents>);

struct Contents {
    image: Image,
    /// By name, since hosts look symbols up while SPEs wait.
    symbols: HashMap<String, Symbol>,
}

/// Tells one program from another without keeping it.
pub(crate) type WeakProgram = Weak<dyn Any + Send + Sync>;

impl Program {
    /// Takes an ELF file that is in memory, such as one from `include_bytes!`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Program> {
        Program::new(Image::from_bytes(bytes))
    }

    /// Reads an ELF file. It also assembles a file whose name ends in `.s`, or in `.S` for one that needs the
    /// preprocessor of a C compiler.
    pub fn open(path: impl AsRef<Path>) -> Result<Program> {
        Program::new(Image::open(&path)).map_err(|error| match error {
            Error::Program { cause, .. } => Error::Program { path: Some(path.as_ref().into()), cause },
            other => other,
        })
    }

    /// Assembles a whole program in GNU syntax.
    pub fn from_assembly(source: &str) -> Result<Program> {
        Program::new(Image::from_assembly(source))
    }

    fn new(image: Result<Image, ImageError>) -> Result<Program> {
        let image = image.map_err(Error::program)?;
        let mut host_symbols = image.symbols().iter().filter_map(|symbol| symbol.name.strip_prefix("_EAR_"));
        if let Some(host) = host_symbols.find(|host| !host.is_empty()) {
            return Err(Error::program(format!(
                "it expects a linker to give it the address of the host's `{host}`\n  \
                 help: keep that data in a buffer, and pass its address as an argument"
            )));
        }
        // A global symbol comes last, and so replaces any local one of its name.
        let (global, local): (Vec<_>, Vec<_>) = image.symbols().iter().partition(|symbol| symbol.global);
        let symbols = local
            .into_iter()
            .chain(global)
            .map(|symbol| (symbol.name.clone(), Symbol { address: symbol.address, size: symbol.size }));
        Ok(Program(Arc::new(Contents { symbols: symbols.collect(), image })))
    }

    /// The ELF file.
    pub fn bytes(&self) -> &[u8] {
        self.image().bytes()
    }

    /// The symbol called `name`; a global one if there is a choice.
    pub fn symbol(&self, name: &str) -> Result<Symbol> {
        self.0.symbols.get(name).copied().ok_or_else(|| Error::NoSymbol(name.into()))
    }

    /// The address at which its code and data end. The heap and the stack share the rest of local store.
    pub fn end(&self) -> u32 {
        self.image().end()
    }

    /// Names the instruction at a local-store address, for a message. With debug data that is its source line,
    /// as in `sum.c:12 in main`; otherwise it is the address.
    pub fn locate(&self, address: u32) -> String {
        self.image().site(address, None).to_string()
    }

    pub(crate) fn downgrade(&self) -> WeakProgram {
        Arc::<Contents>::downgrade(&self.0)
    }

    /// The slots of `.toe`. Each stands for the file's own effective address.
    pub(crate) fn toe_entries(&self) -> usize {
        self.image().toe().len()
    }

    pub(crate) fn image(&self) -> &Image {
        &self.0.image
    }
}

/// The contents of the section called `name`.
pub fn section_data<'a>(program: &'a Program, name: &str) -> Option<&'a [u8]> {
    program.image().section_data(name)
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("len", &self.bytes().len()).finish_non_exhaustive()
    }
}
