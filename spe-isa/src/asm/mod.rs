//! An assembler for single files in GNU syntax, which also does the linker's work.
//!
//! `source` cuts the text into statements, and `expand` applies macros and conditions to them. Each
//! directive or instruction then adds bytes to a section, leaving a fixup for any value not yet known.
//! `link` gives the sections addresses and applies the fixups, and `elf` writes the result.

mod data;
mod directives;
mod dwarf;
mod elf;
mod error;
mod expand;
mod expr;
mod instructions;
mod link;
mod macros;
mod merge;
mod scan;
mod sections;
mod source;
mod symbols;

use crate::Cpu;
pub use error::AsmError;
use error::{Failure, Location};
pub use source::MAX_SOURCE_SIZE;

/// Choices for [`assemble_with`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AsmOptions {
    /// The name of the source, for errors and line information.
    pub file_name: String,
    /// The chip whose instructions are allowed.
    pub cpu: Cpu,
}

impl AsmOptions {
    /// Options for a source file of this name, to run on `cpu`.
    pub fn new(file_name: impl Into<String>, cpu: Cpu) -> AsmOptions {
        AsmOptions { file_name: file_name.into(), cpu }
    }
}

impl Default for AsmOptions {
    fn default() -> AsmOptions {
        AsmOptions::new("input.s", Cpu::default())
    }
}

/// Assembles and links a program for the Cell's SPU.
///
/// ```
/// let program = spe_isa::assemble("
///     _start: lqr  $3, answer
///             wrch $SPU_WrOutMbox, $3
///             stop 0x2000
///             .balign 16
///     answer: .int 6 * 7
/// ")?;
/// assert_eq!(program.symbol("answer"), Some(16));
/// assert_eq!(program.memory()[16..20], 42u32.to_be_bytes());
/// # Ok::<(), spe_isa::AsmError>(())
/// ```
pub fn assemble(source: &str) -> Result<Assembly, AsmError> {
    assemble_with(source.as_bytes(), &AsmOptions::default())
}

/// Like [`assemble`], with options. Comments and strings may be in any encoding that extends ASCII.
pub fn assemble_with(source: &[u8], options: &AsmOptions) -> Result<Assembly, AsmError> {
    let run = || -> Result<Assembly, Failure> {
        let mut assembler = Assembler::new(options);
        assembler.run_file(&source::statements(source)?)?;
        assembler.link()
    };
    run().map_err(|failure| AsmError::new(failure, &options.file_name, source))
}

/// An assembled and linked program.
#[derive(Clone, Debug)]
pub struct Assembly {
    memory: Vec<u8>,
    entry: u32,
    sections: Vec<link::OutputSection>,
    symbols: Vec<link::OutputSymbol>,
    lines: dwarf::LineTable,
}

impl Assembly {
    /// Local store as the program starts, from address 0 to the end of its last section.
    pub fn memory(&self) -> &[u8] {
        &self.memory
    }

    /// The address of `_start`, or else of `.text`.
    pub fn entry(&self) -> u32 {
        self.entry
    }

    /// The address of a label, or the value of a constant. Names that begin with `.L` are not kept.
    pub fn symbol(&self, name: &str) -> Option<u32> {
        self.symbols.iter().find(|symbol| symbol.name == name).map(|symbol| symbol.value)
    }

    /// The program as an executable file, with symbols and line information.
    pub fn elf(&self) -> Vec<u8> {
        elf::write(self)
    }
}

/// Everything known part of the way through a file.
struct Assembler {
    cpu: Cpu,
    /// Where the current statement is.
    location: Location,
    expansion: expand::Expansion,
    sections: sections::Sections,
    symbols: symbols::Symbols,
    fixups: Vec<link::Fixup>,
    lines: dwarf::LineRecorder,
}

impl Assembler {
    fn new(options: &AsmOptions) -> Assembler {
        Assembler {
            cpu: options.cpu,
            location: Location::default(),
            expansion: Default::default(),
            sections: sections::Sections::new(),
            symbols: Default::default(),
            fixups: Vec::new(),
            lines: dwarf::LineRecorder::new(&options.file_name),
        }
    }
}
