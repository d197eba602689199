//! What can be wrong with a source file, and where.

use std::path::PathBuf;

use super::line_map::LineMap;
use super::source;
use crate::{EncodeError, LS_SIZE};

/// The first mistake in a source file. Its text gives the cause, the place and the line itself.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct AsmError {
    message: String,
    line: u32,
}

impl AsmError {
    /// `text` is what was assembled, whose lines `map` traces.
    pub(super) fn new(Failure { cause, location }: Failure, map: &LineMap, text: &[u8]) -> AsmError {
        let mut place = map.place(location.line);
        if !matches!(*cause, Cause::NotText(_)) {
            place += &format!("  {}", excerpt(&String::from_utf8_lossy(source::line(text, location.line))));
        }
        if let Some(line) = location.macro_call {
            place += &format!("\n  note: in a macro used at {}", map.place(line));
        }
        if let Cause::Redefined { line, .. } = *cause {
            place += &format!("\n  note: its first definition is at {}", map.place(line));
        }
        AsmError { line: map.origin(location.line).1, ..AsmError::of_file(&cause, &place) }
    }

    /// A mistake that belongs to no one line.
    pub(super) fn of_file(cause: &Cause, place: &str) -> AsmError {
        let help = cause.help().map(|help| format!("\n  help: {help}")).unwrap_or_default();
        AsmError { message: format!("{cause}\n  --> {place}{help}"), line: 1 }
    }

    /// The line of the mistake, counted from 1. That of a mistake in the file as a whole is 1.
    pub fn line(&self) -> u32 {
        self.line
    }
}

/// Source text made fit for a message: short, and with no control characters.
pub(super) fn excerpt(text: &str) -> String {
    let mut characters = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = characters.by_ref().take(100).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Location {
    pub line: u32,
    /// The line that used the outermost macro being expanded.
    pub macro_call: Option<u32>,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub cause: Box<Cause>,
    pub location: Location,
}

pub(super) type Result<T, E = Cause> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("this is {0}, not assembly text")]
    NotText(&'static str),
    #[error("expected {wanted}, found {found}")]
    Expected { wanted: &'static str, found: String },
    #[error("{0} has no end")]
    Unterminated(&'static str),
    #[error("`{0}` has no `{1}`")]
    Unmatched(String, &'static str),
    #[error("`{0}` is not a number that fits in {1} bits")]
    BadNumber(String, u32),
    #[error("unknown instruction `{0}`")]
    UnknownInstruction(String),
    #[error("unknown directive `{0}`")]
    UnknownDirective(String),
    #[error("`{0}` is not supported: the program must be one file")]
    OtherFile(String),
    #[error("`{0}` is an optional instruction that only the PowerXCell 8i has")]
    NeedsEdp(&'static str),
    #[error("`{mnemonic}` takes {wanted}, but the number of operands here is {given}")]
    OperandCount { mnemonic: String, wanted: String, given: usize },
    #[error(transparent)]
    Encode(#[from] EncodeError),
    #[error("{what} {value} is out of range: it must be {min} to {max}")]
    OutOfRange { what: &'static str, value: i64, min: i64, max: i64 },
    #[error("alignment {0} is not a power of two")]
    BadAlignment(i64),
    #[error("this instruction is at offset {0:#x} of its section, which is not a multiple of 4")]
    Misaligned(u32),
    #[error("undefined symbol `{0}`")]
    Undefined(String),
    #[error("`{name}` is already defined")]
    Redefined { name: String, line: u32 },
    #[error("`{0}` is defined in terms of itself")]
    Circular(String),
    #[error("this value must be known here, but `{0}` is not defined yet")]
    NotYetDefined(String),
    #[error("this value must be a constant, but it depends on an address")]
    NotConstant,
    #[error("division by zero")]
    DivisionByZero,
    #[error("`.org` cannot move back from offset {from:#x} to {to:#x}")]
    Backwards { from: u32, to: i64 },
    #[error("section `{0}` can hold only zeros")]
    DataInBss(String),
    #[error("section `{0}` is not loaded into local store")]
    NotLoaded(String),
    #[error("the program is too large for local store: it needs at least {0} bytes, of {LS_SIZE}")]
    TooLarge(u64),
    #[error("macro `{name}` {problem}")]
    Macro { name: String, problem: String },
    #[error("{0} nest more than {1} deep")]
    TooDeep(&'static str, usize),
    #[error("there are more than {0} {1}")]
    TooMany(usize, &'static str),
    #[error("{0}")]
    Requested(String),
    #[error("this line is for the C preprocessor, which runs only on a file whose name ends in `.S`")]
    NotPreprocessed,
    #[error("a `.S` file needs a C preprocessor, but neither spu-elf-gcc nor cc was found")]
    NoPreprocessor,
    #[error("SPU_CC is {0:?}, and there is no such program")]
    NoSuchCompiler(PathBuf),
    #[error("the preprocessor of {} failed:\n{reason}", compiler.display())]
    Preprocessor { compiler: PathBuf, reason: String },
    #[error("there is no `_start` or `main`, and {0}")]
    NoEntry(&'static str),
    #[error("there is no `_start`, and only the C library's runs what is in `{0}`")]
    Constructors(String),
    #[error("`{0}` is the name of register {1}, but also a symbol with another value")]
    RegisterName(String, i64),
}

impl Cause {
    pub(super) fn at(self, location: Location) -> Failure {
        Failure { cause: Box::new(self), location }
    }

    fn help(&self) -> Option<&'static str> {
        match self {
            Cause::NeedsEdp(_) => Some("select that chip with `--cpu edp`"),
            Cause::Misaligned(_) => Some("put `.balign 4` after the data before it"),
            Cause::NotPreprocessed => {
                Some("use such a file; or if the line is a comment, begin it with `##`")
            }
            Cause::NoPreprocessor => {
                Some("install a C compiler for this machine or the SPU; a `.s` file needs none")
            }
            Cause::NoEntry(_) => Some(
                "put the label `_start` where the program begins, and end it with `stop 0x2000`; \
                 or call a function `main`",
            ),
            Cause::Constructors(_) => Some("link the file with spu-elf-gcc"),
            Cause::RegisterName(..) => Some("rename the symbol"),
            Cause::NotLoaded(_) => {
                Some("give it flags: \"ax\" for code, \"a\" for constants, \"aw\" for data")
            }
            _ => None,
        }
    }
}

/// Checks that `value` lies in `min..=max`.
pub(super) fn in_range(what: &'static str, value: i64, min: i64, max: i64) -> Result<i64> {
    if (min..=max).contains(&value) { Ok(value) } else { Err(Cause::OutOfRange { what, value, min, max }) }
}
