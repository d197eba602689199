//! Lays out and encodes a program, and writes it as an ELF file with its debugging information.

mod dwarf;
mod encode;
mod executable;
mod object;
mod sections;
mod start;

use rustc_hash::FxHashMap;
use spe_isa::LS_SIZE;

use self::sections::{Layout, Section};
pub(crate) use self::start::start_code;
use crate::allocate::{Frame, MARGIN};
use crate::call_graph::CallGraph;
use crate::ir::{Data, Symbol};
use crate::llvm::Program;
use crate::machine::Function;
use crate::schedule::Word;
use crate::{Error, Output};

pub(crate) struct Compiled {
    pub symbol: Symbol,
    pub words: Vec<Word>,
    /// Its code has moved to `words`.
    pub function: Function,
    pub frame: Frame,
}

/// All that goes into the file. An executable's first function is its entry.
pub(crate) struct Module<'a> {
    pub name: String,
    pub program: &'a Program,
    pub functions: Vec<Compiled>,
    pub variables: Vec<(Symbol, Data)>,
    /// The names that an object file offers, each with a symbol and an offset.
    pub exports: Vec<(String, Symbol, i32)>,
    pub graph: CallGraph,
    /// An executable's `_end`.
    pub end: Option<Symbol>,
    /// The names and contents of sections that only the host reads.
    pub unloaded: Vec<(&'static str, Vec<u8>)>,
}

/// What the checks of the stack are given.
struct Stacks {
    callees: FxHashMap<Symbol, u32>,
    free: u32,
}

pub(crate) fn emit(module: &Module<'_>) -> Result<Vec<u8>, Error> {
    let layout = Layout::new(module);
    let frames: FxHashMap<_, _> = module.functions.iter().map(|it| (it.symbol, it.frame.size)).collect();
    let callees = module.graph.callee_stacks(|function| frames[&function]);
    // Each function must be able to run from the top of the stack, at the least.
    let deepest = frames
        .iter()
        .map(|(function, &size)| u64::from(size) + u64::from(callees[function]))
        .max()
        .unwrap_or(0);
    let (code, end) = (layout.size(Section::Text), layout.end());
    let stack = deepest + u64::from(MARGIN + LS_SIZE - start::FIRST_FRAME);
    if end + stack >= LS_SIZE.into() {
        return Err(Error::TooLarge { code, data: end - code, stack });
    }
    let stacks = Stacks { callees, free: start::FIRST_FRAME - MARGIN - end as u32 };
    let (contents, mut debug) =
        (encode::contents(module, &layout, &stacks), dwarf::sections(module, &layout));
    let unloaded = module.unloaded.iter().cloned();
    debug.extend(unloaded.map(|(name, bytes)| (name, encode::Contents { bytes, relocations: Vec::new() })));
    Ok(match module.program.output {
        Output::Executable => executable::write(module, &layout, contents, debug),
        Output::Object => object::write(module, &layout, contents, debug),
    })
}
