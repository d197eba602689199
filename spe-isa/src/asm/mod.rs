//! An assembler for single files in GNU syntax, which also does the linker's work.
//!
//! `preprocess` runs the C preprocessor if the file asks for it. `source` splits the text into statements, and
//! `expand` applies macros and conditions to them. Each directive or instruction then adds bytes to a
//! section, leaving a fixup for any value not yet known. `link` gives the sections addresses and applies the
//! fixups.

mod data;
mod directives;
mod dwarf;
mod entry;
mod error;
mod expand;
mod expr;
mod hash_lines;
mod instructions;
mod line_map;
mod link;
mod macros;
mod merge;
mod preprocess;
mod scan;
mod sections;
mod source;
mod symbols;

use std::path::{Path, PathBuf};

use crate::Cpu;
use crate::executable::{Executable, OutputSection, OutputSymbol};
pub use error::AsmError;
use error::{Cause, Failure, Location};
use line_map::LineMap;
use preprocess::Preprocessor;
pub use preprocess::{SPU_MACROS, find_spu_compiler};
use sections::SubsectionStarts;
pub use source::MAX_SOURCE_SIZE;
use source::{Statement, Text};

/// The most passes over a file. Each settles at least one more numbered subsection of every section.
const MAX_PASSES: usize = 32;

/// Choices for [`assemble_with`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AsmOptions {
    /// The name of the source, for errors and line information.
    pub file_name: String,
    /// The chip whose instructions are allowed.
    pub cpu: Cpu,
    preprocessor: Option<Preprocessor>,
}

impl AsmOptions {
    /// Options for a source file of this name, to run on `cpu`.
    pub fn new(file_name: impl Into<String>, cpu: Cpu) -> AsmOptions {
        AsmOptions { file_name: file_name.into(), cpu, preprocessor: None }
    }

    /// Options for the text of the file at `path`. If its name ends in `.S`, the text first goes through the
    /// preprocessor of GCC for the SPU, or else that of the host's `cc`, with the predefined macros of `cpu`.
    pub fn for_file(path: impl AsRef<Path>, cpu: Cpu) -> AsmOptions {
        let path = path.as_ref();
        let is_preprocessed = path.extension().is_some_and(|extension| extension == "S");
        let preprocessor = is_preprocessed.then(|| Preprocessor { path: path.into(), cpu });
        AsmOptions { file_name: path.to_string_lossy().into(), cpu, preprocessor }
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
    let of_file = |cause| AsmError::of_file(&cause, &options.file_name);
    let mut map = LineMap::new(&options.file_name);
    source::check_is_text(source).map_err(of_file)?;
    let preprocessed;
    let (text, kind) = match &options.preprocessor {
        Some(preprocessor) => {
            preprocessed = preprocessor.run(source).map_err(of_file)?;
            source::check_is_text(&preprocessed).map_err(of_file)?;
            map.read_markers(&preprocessed, preprocessor);
            (&preprocessed[..], Text::Preprocessed)
        }
        None => (source, Text::AsWritten),
    };
    let located = |failure| AsmError::new(failure, &map, text);
    let statements = source::statements(text, kind).map_err(located)?;
    let program = build(&statements, &[], options.cpu, &map).map_err(located)?;
    if !program.needs_start_code().map_err(of_file)? {
        return Ok(program);
    }
    let start_code = source::statements(entry::START_CODE.as_bytes(), Text::AsWritten).map_err(located)?;
    let program = build(&statements, &start_code, options.cpu, &map).map_err(|it| of_file(*it.cause))?;
    Ok(Assembly { has_start_code: true, ..program })
}

/// A numbered subsection is padded according to where it starts, which depends on the text after it. So the
/// file is assembled again until those offsets hold.
fn build(
    statements: &[Statement],
    start_code: &[Statement],
    cpu: Cpu,
    map: &LineMap,
) -> Result<Assembly, Failure> {
    let mut starts = SubsectionStarts::new();
    for _ in 0..MAX_PASSES {
        let mut assembler = Assembler::new(cpu, map, starts);
        assembler.run_file(statements)?;
        assembler.expansion = Default::default();
        assembler.lines.stop_recording();
        assembler.run_file(start_code)?;
        match assembler.sections.corrected_starts() {
            Some(corrected) => starts = corrected,
            None => return assembler.link(map),
        }
    }
    let last_line = statements.last().map_or(1, |statement| statement.line);
    let cause = Cause::TooMany(MAX_PASSES, "subsections whose padding depends on one another");
    Err(cause.at(Location { line: last_line, macro_call: None }))
}

/// An assembled and linked program.
#[derive(Clone, Debug)]
pub struct Assembly {
    memory: Vec<u8>,
    entry: u32,
    sections: Vec<OutputSection>,
    symbols: Vec<OutputSymbol>,
    lines: dwarf::LineTable,
    headers: Vec<PathBuf>,
    has_start_code: bool,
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

    /// Whether the assembler added a `_start` that calls the file's `main`.
    pub fn has_start_code(&self) -> bool {
        self.has_start_code
    }

    /// Fails if this is not a whole program, but data or functions that have nowhere to return to.
    pub fn check_entry(&self) -> Result<(), AsmError> {
        self.entry_problem().map_or(Ok(()), |cause| Err(AsmError::of_file(&cause, self.lines.source_name())))
    }

    /// The files that the preprocessor included.
    pub fn headers(&self) -> &[PathBuf] {
        &self.headers
    }

    /// The address of a label, or the value of a constant. Names that begin with `.L` are not kept.
    pub fn symbol(&self, name: &str) -> Option<u32> {
        self.symbols.iter().find(|symbol| symbol.name == name).map(|symbol| symbol.value)
    }

    /// The program as an executable file, with symbols and line information.
    pub fn elf(&self) -> Vec<u8> {
        let name = &Path::new(self.lines.source_name()).file_stem().unwrap_or_default().to_string_lossy();
        let unloaded = self.lines.sections().expect("the assembler's limits are within those of DWARF");
        let Assembly { memory, sections, symbols, .. } = self;
        Executable { name, memory, entry: self.entry, sections, symbols, unloaded }.write()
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
    fn new(cpu: Cpu, map: &LineMap, starts: SubsectionStarts) -> Assembler {
        Assembler {
            cpu,
            location: Location::default(),
            expansion: Default::default(),
            sections: sections::Sections::new(starts),
            symbols: symbols::Symbols::new(),
            fixups: Vec::new(),
            lines: dwarf::LineRecorder::new(&map.files),
        }
    }
}
