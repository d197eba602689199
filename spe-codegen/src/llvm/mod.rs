//! Reads a program through LLVM, and hands it on as [plain data](crate::ir).
//!
//! Functions and variables are read only when asked for, so what nothing uses is left out of the program. A name
//! that the program does not define is looked up in the runtime.

mod api;
mod builder;
mod calls;
mod constants;
mod editing;
mod function;
mod handles;
mod instructions;
mod lanes;
mod lifetimes;
mod metadata;
mod module;
mod types;

use std::path::Path;

use rustc_hash::FxHashMap;

use self::api::{Ref, linkage, llvm, value_kind};
pub(crate) use self::api::{opcode, predicate};
pub(crate) use self::builder::Builder;
pub(crate) use self::handles::{Block, Place, Type, Value};
pub(crate) use self::module::Widening;
use self::module::{Context, globals, is_defined, is_private};
use crate::debug::{DebugInfo, NodeId};
use crate::ir::{Data, Declaration, Function, Symbol, Symbols};
use crate::{Error, Input, Output};

/// The bitcode of the C in `runtime/`.
const RUNTIME: &[u8] = include_bytes!("../../runtime/runtime.bc");

/// The functions that an object file takes from our runtime and not from GCC's library, besides those whose names
/// begin with `__spu_`. They are variadic, and the two compilers pass such arguments differently.
const OWN_VARIADIC: [&str; 6] = ["printf", "sprintf", "snprintf", "vprintf", "vsprintf", "vsnprintf"];

pub(crate) struct Program {
    pub symbols: Symbols,
    pub debug: DebugInfo,
    pub output: Output,
    context: Context,
    module: Ref,
    layout: Ref,
    /// For each symbol, its global, unless no module even declares it.
    handles: Vec<Option<Ref>>,
    by_handle: FxHashMap<Ref, Symbol>,
    by_name: FxHashMap<String, Symbol>,
    /// The definitions that any module can name.
    public: FxHashMap<String, Ref>,
    nodes: FxHashMap<Ref, NodeId>,
    /// The number that stands for each block whose address is taken.
    labels: FxHashMap<Ref, u32>,
}

pub(crate) enum Definition {
    Function(Function),
    Data(Data),
}

/// Which of a program's lists of functions is meant.
#[derive(Clone, Copy)]
pub(crate) enum Hook {
    Constructors,
    Destructors,
}

impl Hook {
    /// The name of the function that calls all of the list.
    pub(crate) fn function_name(self) -> &'static str {
        match self {
            Hook::Constructors => "__spu_construct",
            Hook::Destructors => "__spu_destroy",
        }
    }
}

impl Program {
    /// Links modules. Their definitions can be read once the program is [optimised](Program::optimise).
    pub(crate) fn link(inputs: &[Input], output: Output) -> Result<Program, Error> {
        let context = Context::new()?;
        let module = context.parse(Path::new(""), b"")?;
        let program = Program {
            symbols: Symbols::default(),
            debug: DebugInfo::default(),
            output,
            layout: llvm!(GetModuleDataLayout(module)),
            context,
            module,
            handles: Vec::new(),
            by_handle: FxHashMap::default(),
            by_name: FxHashMap::default(),
            public: FxHashMap::default(),
            nodes: FxHashMap::default(),
            labels: FxHashMap::default(),
        };
        program.add_modules(inputs)?;
        Ok(program)
    }

    pub(crate) fn add_modules(&self, inputs: &[Input]) -> Result<(), Error> {
        let add = |Input { path, contents }: &Input| {
            self.context.link(self.module, self.context.parse(path, contents)?, path)
        };
        inputs.iter().try_for_each(add)
    }

    /// Optimises the whole, of which `main` is used from outside, and the names that `is_exported` accepts.
    pub(crate) fn optimise(
        &mut self,
        widening: Widening,
        is_exported: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        self.add_modules(&[Input::new("lanes.ll", lanes::definitions(self.module))])?;
        let definitions = |module| {
            let public = globals(module).filter(|&global| is_defined(global) && !is_private(global));
            public.map(|global| (api::name(global), global))
        };
        self.public = definitions(self.context.parse(Path::new("runtime.bc"), RUNTIME)?).collect();
        if self.output == Output::Object {
            self.public.retain(|name, _| name.starts_with("__spu_") || OWN_VARIADIC.contains(&name.as_str()));
        }
        self.context.optimise(self.module, widening, |name| {
            name == "main" || is_exported(name) || self.public.contains_key(name)
        })?;
        self.public.extend(definitions(self.module));
        // LLVM may have freed nodes that were read before, and used their addresses again.
        self.nodes.clear();
        Ok(())
    }

    /// The public function or variable of this name, which need not be defined.
    pub(crate) fn symbol_named(&mut self, name: &str) -> Symbol {
        match self.public.get(name) {
            Some(&global) => self.symbol(global),
            None => self.by_name.get(name).copied().unwrap_or_else(|| {
                let declaration = Declaration {
                    name: name.into(),
                    is_public: true,
                    alignment: 1,
                    ..Declaration::default()
                };
                self.add(declaration, None)
            }),
        }
    }

    /// Each name that the program offers to other object files, with what it names and the offset in that.
    pub(crate) fn exports(&mut self) -> Vec<(String, Symbol, i32)> {
        let is_exported = |&global: &Ref| {
            is_defined(global) && !is_private(global) && llvm!(GetLinkage(global)) != linkage::APPENDING
        };
        let exported = globals(self.module).filter(is_exported);
        exported
            .filter_map(|it| self.address(it).map(|(symbol, offset)| (api::name(it), symbol, offset)))
            .collect()
    }

    /// What the source has marked as used, though nothing in the program may refer to it.
    pub(crate) fn retained(&mut self) -> Vec<Symbol> {
        let lists = ["llvm.used", "llvm.compiler.used"].into_iter().filter_map(|name| self.public.get(name));
        let marked: Vec<_> = lists.flat_map(|&list| api::operands(llvm!(GetInitializer(list)))).collect();
        marked.into_iter().filter_map(|global| Some(self.address(global)?.0)).collect()
    }

    /// The functions of a hook, in the order in which they must run.
    pub(crate) fn hooked(&mut self, hook: Hook) -> Vec<Symbol> {
        let name = match hook {
            Hook::Constructors => "llvm.global_ctors",
            Hook::Destructors => "llvm.global_dtors",
        };
        let Some(&global) = self.public.get(name) else { return Vec::new() };
        let mut entries = Vec::new();
        for entry in api::operands(llvm!(GetInitializer(global))) {
            let [priority, function] = [0, 1].map(|field| llvm!(GetAggregateElement(entry, field)));
            entries.extend(
                self.address(function).map(|(symbol, _)| (constants::small_integer(priority), symbol)),
            );
        }
        entries.sort_by_key(|&(priority, _)| priority);
        if let Hook::Destructors = hook {
            entries.reverse();
        }
        entries.into_iter().map(|(_, symbol)| symbol).collect()
    }

    /// The contents of a symbol, if it is defined.
    pub(crate) fn definition(&mut self, symbol: Symbol) -> Result<Option<Definition>, Error> {
        let Declaration { ref name, is_function, is_defined, .. } = self.symbols[symbol];
        let hook =
            [Hook::Constructors, Hook::Destructors].into_iter().find(|hook| hook.function_name() == name);
        Ok(Some(match (self.handles[symbol.0 as usize].filter(|_| is_defined), hook) {
            (Some(global), _) if is_function => Definition::Function(function::read(self, global)?),
            (Some(global), _) => Definition::Data(self.data(symbol, global)?),
            (None, Some(hook)) => Definition::Function(Function::calling(&self.hooked(hook))),
            (None, None) => return Ok(None),
        }))
    }

    /// Whether a function that is defined returns a value.
    pub(crate) fn has_result(&self, function: Symbol) -> bool {
        let result = |global| llvm!(GetReturnType(llvm!(GlobalGetValueType(global))));
        self.handles[function.0 as usize]
            .is_some_and(|it| llvm!(GetTypeKind(result(it))) != api::type_kind::VOID)
    }

    /// The symbol of a function or variable.
    fn symbol(&mut self, global: Ref) -> Symbol {
        if let Some(&symbol) = self.by_handle.get(&global) {
            return symbol;
        }
        if llvm!(GetValueKind(global)) == value_kind::ALIAS
            && let Some((symbol, 0)) = self.address(global)
        {
            return symbol;
        }
        let name = api::name(global);
        if !is_defined(global) {
            // With `-mlong-double-64`, glibc's headers rename `printf` and its kind.
            if let Some(&definition) = self.public.get(name.strip_prefix("__nldbl_").unwrap_or(&name)) {
                return self.symbol(definition);
            } else if let Some(&symbol) = self.by_name.get(&name) {
                let alignment = &mut self.symbols.0[symbol.0 as usize].alignment;
                *alignment = llvm!(GetAlignment(global)).max(*alignment);
                return symbol;
            }
        }
        let is_function = llvm!(GetValueKind(global)) == value_kind::FUNCTION;
        let is_variable = llvm!(GetValueKind(global)) == value_kind::VARIABLE;
        let contents = llvm!(GlobalGetValueType(global));
        let is_sized = is_variable && llvm!(TypeIsSized(contents)) != 0;
        let is_in_runtime = llvm!(GetGlobalParent(global)) != self.module;
        let mut declaration = Declaration {
            name,
            is_function,
            is_public: !is_defined(global) || !is_private(global) && !is_in_runtime,
            is_weak: !is_private(global)
                && !matches!(llvm!(GetLinkage(global)), linkage::EXTERNAL | linkage::AVAILABLE_EXTERNALLY),
            is_anonymous: is_variable && llvm!(GetLinkage(global)) == linkage::PRIVATE,
            is_defined: is_defined(global) && (is_function || is_variable),
            is_constant: is_variable && llvm!(IsGlobalConstant(global)) != 0,
            size: if is_sized { self.size_of(contents) } else { 0 },
            alignment: if is_sized { llvm!(GetAlignment(global)) } else { 1 },
        };
        if declaration.alignment == 0 {
            declaration.alignment = llvm!(ABIAlignmentOfType(self.layout, contents));
        }
        // Indexing a table is cheaper when it starts a quadword.
        if declaration.owns_quadwords() || declaration.is_defined && declaration.size >= 64 {
            declaration.alignment = declaration.alignment.max(16);
        }
        self.add(declaration, Some(global))
    }

    fn add(&mut self, declaration: Declaration, global: Option<Ref>) -> Symbol {
        let symbol = Symbol(self.handles.len() as u32);
        if !declaration.is_defined {
            self.by_name.insert(declaration.name.clone(), symbol);
        }
        self.by_handle.extend(global.map(|global| (global, symbol)));
        self.handles.push(global);
        self.symbols.0.push(declaration);
        symbol
    }
}
