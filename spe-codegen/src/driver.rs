//! Takes each function that a program uses through the pipeline.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use crate::allocate::{Frame, allocate};
use crate::call_graph::CallGraph;
use crate::emit::{self, Compiled, Module};
use crate::ir::{Data, Symbol};
use crate::legalise::legalise;
use crate::llvm::{Definition, Hook, Program, Widening};
use crate::machine::{Function, Label};
use crate::schedule::{arrange, order};
use crate::select::select;
use crate::{Error, Input, Output, Site};

/// Links modules of IR, optimises them as a whole, and gives the ELF file.
pub fn compile(inputs: &[Input], output: Output) -> Result<Vec<u8>, Error> {
    let mut program = Program::link(inputs, output)?;
    program.optimise(Widening::Free, |_| output == Output::Object)?;
    generate(program, inputs, Vec::new())
}

/// Gives the ELF file of an optimised program, with more sections that are not loaded.
pub(crate) fn generate(
    mut program: Program,
    inputs: &[Input],
    unloaded: Vec<(&'static str, Vec<u8>)>,
) -> Result<Vec<u8>, Error> {
    let mut collector = Collector::default();
    let (mut start, mut end, mut exports) = (None, None, Vec::new());
    let output = program.output;
    match output {
        Output::Executable => {
            let (symbol, function) = emit::start_code(&mut program)?;
            collector.add_function(&program, symbol, function);
            (start, end) = (Some(symbol), Some(program.symbol_named("_end")));
            collector.requested.extend(end);
        }
        Output::Object
            if [Hook::Constructors, Hook::Destructors]
                .into_iter()
                .any(|hook| !program.hooked(hook).is_empty()) =>
        {
            let path = inputs[0].path.clone();
            return Err(Error::Input {
                path,
                cause: "an object file cannot have constructors or destructors".into(),
            });
        }
        Output::Object => {
            exports = program.exports();
            exports.iter().for_each(|(_, symbol, _)| collector.request(*symbol, Site::default));
        }
    }
    program.retained().into_iter().for_each(|symbol| collector.request(symbol, Site::default));
    collector.collect(&mut program)?;

    let Collector { functions, variables, .. } = collector;
    let pointed_to = variables.iter().flat_map(|(_, data)| &data.pointers).map(|pointer| pointer.symbol);
    let graph = CallGraph::new(&functions, pointed_to.chain(exports.iter().map(|(_, symbol, _)| *symbol)));
    let finish = |(symbol, mut function): (Symbol, Function)| {
        let mut frame = Frame::default();
        if Some(symbol) != start {
            order(&mut function);
            frame = allocate(&mut function, graph.stack_check(symbol));
        }
        Compiled { symbol, words: arrange(&mut function, graph.is_recursive(symbol)), function, frame }
    };
    let functions: Vec<_> = functions.into_iter().map(finish).collect();
    let name =
        inputs.first().and_then(|input| input.path.file_stem()).unwrap_or_default().to_string_lossy().into();
    emit::emit(&Module { name, program: &program, functions, variables, exports, graph, end, unloaded })
}

/// Finds all that a program uses, and selects its instructions.
#[derive(Default)]
struct Collector {
    functions: Vec<(Symbol, Function)>,
    variables: Vec<(Symbol, Data)>,
    /// Each with a place that uses it.
    pending: VecDeque<(Symbol, Site)>,
    requested: FxHashSet<Symbol>,
}

impl Collector {
    fn request(&mut self, symbol: Symbol, site: impl FnOnce() -> Site) {
        if self.requested.insert(symbol) {
            self.pending.push_back((symbol, site()));
        }
    }

    fn add_function(&mut self, program: &Program, symbol: Symbol, function: Function) {
        for inst in function.instructions() {
            if let Some(Label::Symbol(used)) = inst.kind.label() {
                self.request(used, || {
                    program.debug.site(&program.symbols[symbol].name, inst.location.or(function.scope))
                });
            }
        }
        self.functions.push((symbol, function));
    }

    fn collect(&mut self, program: &mut Program) -> Result<(), Error> {
        while let Some((symbol, site)) = self.pending.pop_front() {
            match program.definition(symbol)? {
                Some(Definition::Function(source)) => {
                    let mut function = legalise(program, symbol, &source)?;
                    select(&mut function, &program.symbols);
                    self.add_function(program, symbol, function);
                }
                Some(Definition::Data(data)) => {
                    for pointer in &data.pointers {
                        self.request(pointer.symbol, || {
                            program.debug.site(&program.symbols[symbol].name, data.variable)
                        });
                    }
                    self.variables.push((symbol, data));
                }
                None if program.output == Output::Object || program.symbols[symbol].is_weak => {}
                None => {
                    let name = format!("{:#}", rustc_demangle::demangle(&program.symbols[symbol].name));
                    return Err(Error::Undefined { name, site });
                }
            }
        }
        Ok(())
    }
}
