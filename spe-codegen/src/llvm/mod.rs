//! Reads a program through LLVM, and hands it on as [plain data](crate::ir).
//!
//! Functions and variables are read only when asked for, so what nothing uses is left out of the program. A name
//! that the program does not define is looked up in the runtime.

mod api;
mod calls;
mod constants;
mod function;
mod instructions;
mod lanes;
mod lifetimes;
mod metadata;
mod module;
mod types;

use std::path::Path;

use rustc_hash::FxHashMap;

use self::api::{Ref, linkage, llvm, value_kind};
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
    pub(crate) fn read(inputs: &[Input], output: Output) -> Result<Program, Error> {
        let context = Context::new()?;
        let module = context.parse(Path::new(""), b"")?;
        for Input { path, contents } in inputs {
            context.link(module, context.parse(path, contents)?, path)?;
        }
        context.link(
            module,
            context.parse(Path::new("lanes.ll"), lanes::definitions(module).as_bytes())?,
            Path::new("lanes.ll"),
        )?;
        let definitions = |module| {
            let public = globals(module).filter(|&global| is_defined(global) && !is_private(global));
            public.map(|global| (api::name(global), global))
        };
        let mut public: FxHashMap<_, _> =
            definitions(context.parse(Path::new("runtime.bc"), RUNTIME)?).collect();
        if output == Output::Object {
            public.retain(|name, _| name.starts_with("__spu_") || OWN_VARIADIC.contains(&name.as_str()));
        }
        context.optimise(module, |name| {
            output == Output::Object || name == "main" || public.contains_key(name)
        })?;
        public.extend(definitions(module));
        Ok(Program {
            symbols: Symbols::default(),
            debug: DebugInfo::default(),
            output,
            layout: llvm!(GetModuleDataLayout(module)),
            context,
            module,
            handles: Vec::new(),
            by_handle: FxHashMap::default(),
            by_name: FxHashMap::default(),
            public,
            nodes: FxHashMap::default(),
            labels: FxHashMap::default(),
        })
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
