//! SPU executables, as the host holds them.

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};

use crate::layout::{self, Layout};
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

    /// Reads an ELF file. With the `simulator` feature, it also assembles a file whose name ends in `.s`,
    /// or in `.S` for one that needs the preprocessor of a C compiler.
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

/// The contents of the section called `name`.
pub fn section_data<'a>(program: &'a Program, name: &str) -> Option<&'a [u8]> {
    layout::section_data(program.bytes(), name)
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("len", &self.bytes().len()).finish_non_exhaustive()
    }
}
