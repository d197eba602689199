//! Compiles OpenCL C, as clang gives it, to an image of kernels for `spe-rt`. `spe-build` drives this, and has the
//! built-in functions and the runtime that it needs; it is no stable interface.

mod analysis;
mod barriers;
mod entry;
mod lower;
mod prepare;
mod printf;
mod signature;
mod stage;
mod state;
mod variants;
mod vectorise;

use std::collections::BTreeSet;

use self::signature::{Describer, Stream};
use self::state::{MAP, Query, space};
use self::variants::{Code, Variants};
use crate::legalise::Builtin;
use crate::llvm::{Place, Program, Value, Widening, opcode};
use crate::{Error, Input, Output, Site, driver};

/// The section that the host reads the kernels' records from.
pub const REGISTRY: &str = ".spe_kernels";
/// The section of remarks for the profile. Each is a kernel, a file, a line and a text, each ended by a zero.
const NOTES: &str = ".spe_notes";
/// The format of an image, which `spe-rt` checks.
const FORMAT: u32 = 2;
/// The most arguments of a kernel. The runtime's `state.h` and `spe-rt` have the same limit.
const MAX_ARGUMENTS: usize = 128;

/// How much room the code may take for its speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Wide chunks, and a variant for each common case.
    Fastest,
    /// Wide chunks where rows are aligned, and narrow ones elsewhere.
    Fast,
    /// Four lanes, and one staged variant.
    Compact,
    /// One work-item at a time, through the cache.
    Smallest,
}

impl Effort {
    /// The next that takes less room.
    pub fn lower(self) -> Option<Effort> {
        [Effort::Fast, Effort::Compact, Effort::Smallest].get(self as usize).copied()
    }
}

/// What to compile.
#[derive(Clone, Copy, Debug)]
pub struct Sources<'a> {
    /// The kernels and the built-in functions, with debugging information and unoptimised.
    pub kernels: &'a [Input],
    /// What they call, and `main`.
    pub runtime: &'a [Input],
    /// Whether the image keeps the debugging information.
    pub has_debug_data: bool,
}

/// An image whose records still lack what only the linked program shows.
#[derive(Debug)]
pub struct Image {
    /// The executable or the object file.
    pub elf: Vec<u8>,
    /// Its kernels.
    pub kernels: Vec<Record>,
}

/// A kernel's place in the registry.
#[derive(Debug)]
pub struct Record {
    /// The kernel's name. The symbols of its code begin with this and a dot, as `blur.staged` does.
    pub name: String,
    /// The symbols of the functions that the runtime calls to run it.
    pub entries: Vec<String>,
    /// The bytes of its `__local` variables.
    pub locals: u32,
    /// The offset in the registry of three words: the local store that every launch takes, the bytes of `__local`
    /// variables, and the kernel's stack. The first and the last are filled in after linking.
    pub offset: usize,
}

/// The symbols that modules of OpenCL C define and need.
#[derive(Debug)]
pub struct Symbols {
    /// How many kernels they define.
    pub kernel_count: usize,
    /// The functions that they use and do not define.
    pub undefined: Vec<String>,
}

/// Links the modules, and lists their symbols.
pub fn symbols(inputs: &[Input]) -> Result<Symbols, Error> {
    let program = Program::link(inputs, Output::Executable)?;
    let undefined = program
        .globals()
        .into_iter()
        .filter(|it| it.is_function() && !it.is_defined())
        .map(Value::name)
        .collect();
    Ok(Symbols {
        kernel_count: program.functions().into_iter().filter(|it| it.is_kernel()).count(),
        undefined,
    })
}

/// Compiles each kernel with its own effort.
pub fn compile(sources: Sources<'_>, efforts: &[Effort], output: Output) -> Result<Image, Error> {
    let mut program = Program::link(sources.kernels, output)?;
    let kernels: Vec<_> = program.functions().into_iter().filter(|it| it.is_kernel()).collect();
    if kernels.is_empty() {
        return Err(Error::Input {
            path: sources.kernels[0].path.clone(),
            cause: "no function is marked __kernel".into(),
        });
    }
    let signatures =
        kernels.iter().map(|&kernel| describe(&mut program, kernel)).collect::<Result<Vec<_>, _>>()?;
    let locals = prepare::place_local_variables(&program, &kernels)?;
    prepare::prepare_functions(&program, efforts.iter().any(|&it| it != Effort::Smallest))?;
    let calls_c = |&kernel: &Value| Ok(prepare::reachable(kernel)?.into_iter().any(prepare::is_foreign));
    let may_print = kernels.iter().map(calls_c).collect::<Result<Vec<_>, Error>>()?;
    program.run_passes(c"always-inline,function(sroa)")?;
    let names: Vec<_> = kernels.iter().map(|it| it.name()).collect();
    let bodies: Vec<_> =
        kernels.iter().map(|&kernel| [(); 2].map(|()| prepare::wrap(&program, kernel))).collect();
    let is_body = |function: &Value| bodies.iter().flatten().any(|body| body.function == *function);
    for function in program.functions().into_iter().filter(|it| !is_body(it)) {
        // Otherwise each work-item would get a copy of a struct that it only reads.
        (0..function.parameters().len())
            .filter(|_| kernels.contains(&function))
            .for_each(|index| function.remove_attribute(Place::Parameter(index), "byval"));
        function.make_private();
    }
    program.run_passes(c"always-inline,globaldce")?;
    let helpers: Vec<_> = program.functions().into_iter().filter(|it| !is_body(it)).collect();

    let (mut registry, mut remark_section, mut records, mut table) =
        (Stream::default(), Stream::default(), Vec::new(), Vec::new());
    for (index, (name, signature)) in names.iter().zip(signatures).enumerate() {
        let mut remarks = Remarks::default();
        let variants = variants::compile(&program, name, bodies[index], efforts[index], &mut remarks)?;
        for (file, line, text) in remarks.0 {
            [name, &file, &line.to_string(), &text].into_iter().for_each(|it| remark_section.text(it));
        }
        table.push(descriptor(&program, name, &variants, may_print[index]));
        registry.words(&[FORMAT]);
        registry.text(name);
        let entries = variants.codes().into_iter().flatten().map(|code| code.entry.name()).collect();
        records.push(Record {
            name: name.clone(),
            entries,
            locals: locals[index],
            offset: registry.0.len() + 4,
        });
        let Code { lanes, context_size, .. } = variants.cached;
        registry.words(&[
            index as u32,
            0,
            locals[index],
            0,
            u32::from(variants.has_barriers) | variants.axis << 1,
            lanes,
            context_size,
        ]);
        registry.0.extend(signature.0);
    }
    for helper in helpers {
        program.run_passes_on(helper, c"sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg")?;
        prepare::tidy(&program, helper, false);
        lower::lower(&program, helper, None);
        lower::lower_queries(&program, helper, &|build, query| query.load(build));
    }
    program.add_constant("__cl_kernels", program.structure(&table));
    lower::finish(&program);
    // Each entry keeps its symbol, by which its stack is measured.
    let entries: BTreeSet<_> = records.iter().flat_map(|it| &it.entries).collect();
    program.functions().into_iter().filter(|it| !entries.contains(&it.name())).for_each(Value::make_private);
    if !sources.has_debug_data {
        program.strip_debug_data();
    }
    program.add_modules(sources.runtime)?;
    program.optimise(Widening::Done, |name| name == "spe_kernel_fault" || name.ends_with(".entry"))?;
    Ok(Image {
        elf: driver::generate(
            program,
            sources.kernels,
            vec![(REGISTRY, registry.0), (NOTES, remark_section.0)],
        )?,
        kernels: records,
    })
}

/// The end of a kernel's record: the group that it requires, and its parameters.
fn describe(program: &mut Program, kernel: Value) -> Result<Stream, Error> {
    let (parameters, mut stream) = (kernel.parameters(), Stream::default());
    if parameters.len() > MAX_ARGUMENTS {
        return Err(refuse(
            kernel,
            format!("the kernel has {} arguments; the most is {MAX_ARGUMENTS}", parameters.len()),
        ));
    }
    let required = program.attached_numbers(kernel, "reqd_work_group_size").unwrap_or(vec![0; 3]);
    stream.words(
        &required.into_iter().map(|it| it as u32).chain([parameters.len() as u32]).collect::<Vec<_>>(),
    );
    let (subprogram, debug) = (program.subprogram(kernel), &program.debug);
    let types = subprogram
        .and_then(|it| debug[debug[it].link("type")?].link("types"))
        .map_or(&[][..], |list| &debug[list].items);
    let types = Some(types)
        .filter(|it| it.len() == parameters.len())
        .ok_or_else(|| refuse(kernel, "the kernel has no debugging information".into()))?;
    let mut describer = Describer { debug, members: 0 };
    for (parameter, &of) in parameters.into_iter().zip(types) {
        let name = parameter.name();
        stream.text(&name);
        stream.words(&[parameter.of().space().unwrap_or(space::PRIVATE)]);
        describer
            .parameter(of)
            .map_err(|cause| refuse(kernel, format!("the argument `{name}` {}", cause.0)))?
            .write(&mut stream);
    }
    Ok(stream)
}

/// The runtime's `struct kernel`.
fn descriptor(program: &Program, name: &str, variants: &Variants, may_print: bool) -> Value {
    let (word, null) =
        (|it: u32| program.int(32).constant(it.into()), program.pointer(space::PRIVATE).zero());
    let code = |code: Option<Code>| {
        code.map_or([null, word(0), word(0)], |it| [it.entry, word(it.lanes), word(it.context_size)])
    };
    let staging = variants.staged.as_ref().map(|it| &it.1);
    let uses = staging.map(|it| program.add_constant(&format!("{name}.uses"), program.string(&it.uses)));
    let codes = variants.codes().into_iter().flat_map(code);
    let pointers = [staging.map(|it| it.describe), variants.clip, uses].map(|it| it.unwrap_or(null));
    let numbers = [
        staging.map_or(0, |it| it.window_count as u32),
        variants.axis,
        variants.ignores_groups.into(),
        variants.reach,
        variants.has_loops.into(),
        may_print.into(),
    ];
    program.structure(&codes.chain(pointers).chain(numbers.map(word)).collect::<Vec<_>>())
}

/// What the compiler made of each line of a kernel.
#[derive(Default)]
struct Remarks(BTreeSet<(String, u32, String)>);

impl Remarks {
    /// `about` is an instruction or the function.
    fn add(&mut self, about: Value, text: String) {
        let line = about.line().or_else(|| function_of(about).line());
        self.0.extend(line.map(|(file, line)| (file, line, text)));
    }
}

fn function_of(value: Value) -> Value {
    if value.is_function() { value } else { value.block().function() }
}

/// An error about an instruction or a function.
fn refuse(blamed: Value, cause: String) -> Error {
    let symbol = function_of(blamed).name().trim_start_matches("__clang_ocl_kern_imp_").into();
    Error::Unsupported { cause, site: Site { symbol, line: blamed.line() } }
}

fn is_division(instruction: Value) -> bool {
    matches!(instruction.opcode(), opcode::UDIV | opcode::SDIV | opcode::UREM | opcode::SREM)
}

/// Whether an instruction only computes, and cannot fault.
fn is_speculatable(instruction: Value) -> bool {
    match instruction.opcode() {
        _ if is_division(instruction) => instruction.operand(1).number().is_some_and(|it| it > 0),
        opcode::ADD..=opcode::XOR | opcode::GET_ELEMENT_PTR..=opcode::FCMP | opcode::SELECT => true,
        opcode::EXTRACT_ELEMENT..=opcode::SHUFFLE_VECTOR
        | opcode::FNEG
        | opcode::FREEZE
        | opcode::PTR_TO_ADDR
        | opcode::ADDR_SPACE_CAST => true,
        opcode::CALL => instruction.callee().is_some_and(|callee| {
            let name = callee.name();
            Query::of(instruction).is_some()
                || name.starts_with(MAP)
                || Builtin::named(&name).is_some_and(Builtin::is_pure)
                || name.starts_with("llvm.") && callee.attribute_value(Place::Whole, "speculatable").is_some()
        }),
        _ => false,
    }
}
