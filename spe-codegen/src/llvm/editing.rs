//! What a pass can do to a whole module: list and add its globals, ask for layouts, and run LLVM's own passes.

use std::ffi::{CStr, CString};

use super::Program;
use super::api::{self, llvm};
use super::handles::{Place, Type, Value};
use super::metadata::items;
use super::module::{Context, Widening, globals};
use crate::Error;
use crate::debug::NodeId;

fn c_name(name: &str) -> CString {
    CString::new(name).expect("no name has a zero")
}

impl Program {
    pub(crate) fn globals(&self) -> Vec<Value> {
        globals(self.module).map(Value).collect()
    }

    /// Those that it defines.
    pub(crate) fn functions(&self) -> Vec<Value> {
        self.globals().into_iter().filter(|it| it.is_function() && it.is_defined()).collect()
    }

    pub(crate) fn function_named(&self, name: &str) -> Option<Value> {
        api::some(llvm!(GetNamedFunction(self.module, c_name(name).as_ptr()))).map(Value)
    }

    /// Declares a function. LLVM changes a name that is taken.
    pub(crate) fn add_function(&self, name: &str, result: Type, parameters: &[Type]) -> Value {
        let signature = llvm!(FunctionType(result.0, parameters.as_ptr().cast(), parameters.len() as u32, 0));
        Value(llvm!(AddFunction(self.module, c_name(name).as_ptr(), signature)))
    }

    /// The function of this name, which takes more arguments after these.
    pub(crate) fn variadic_function(&self, name: &str, result: Type, parameters: &[Type]) -> Value {
        let signature = llvm!(FunctionType(result.0, parameters.as_ptr().cast(), parameters.len() as u32, 1));
        self.function_named(name)
            .unwrap_or_else(|| Value(llvm!(AddFunction(self.module, c_name(name).as_ptr(), signature))))
    }

    /// A pointer in `space` to so many bytes past the start of a variable.
    pub(crate) fn constant_address(&self, variable: Value, offset: u32, space: u32) -> Value {
        let (start, offset) = (
            llvm!(ConstAddrSpaceCast(variable.0, self.pointer(space).0)),
            self.int(32).constant(offset.into()),
        );
        Value(llvm!(ConstGEP2(self.int(8).0, start, &raw const offset.0, 1)))
    }

    /// A variable of unknown size that another module defines, and aligns to 16 bytes.
    pub(crate) fn external(&self, name: &str) -> Value {
        let (name, bytes) = (c_name(name), self.int(8).array(0));
        let known = api::some(llvm!(GetNamedGlobal(self.module, name.as_ptr())));
        Value(known.unwrap_or_else(|| llvm!(AddGlobal(self.module, bytes.0, name.as_ptr())))).aligned(16)
    }

    pub(crate) fn add_constant(&self, name: &str, contents: Value) -> Value {
        let global = llvm!(AddGlobal(self.module, contents.of().0, c_name(name).as_ptr()));
        llvm!(SetInitializer(global, contents.0));
        llvm!(SetGlobalConstant(global, 1));
        Value(global).aligned(16)
    }

    /// A constant array of these bytes and a zero.
    pub(crate) fn string(&self, bytes: &[u8]) -> Value {
        Value(llvm!(ConstStringInContext2(self.context.raw, bytes.as_ptr(), bytes.len(), 0)))
    }

    pub(crate) fn structure(&self, constants: &[Value]) -> Value {
        Value(llvm!(ConstStructInContext(
            self.context.raw,
            constants.as_ptr().cast(),
            constants.len() as u32,
            0
        )))
    }

    pub(crate) fn int(&self, bits: u32) -> Type {
        Type(llvm!(IntTypeInContext(self.context.raw, bits)))
    }

    pub(crate) fn double(&self) -> Type {
        Type(llvm!(DoubleTypeInContext(self.context.raw)))
    }

    pub(crate) fn void(&self) -> Type {
        Type(llvm!(VoidTypeInContext(self.context.raw)))
    }

    pub(crate) fn pointer(&self, space: u32) -> Type {
        Type(llvm!(PointerTypeInContext(self.context.raw, space)))
    }

    /// The bytes that a store of any type writes.
    pub(crate) fn stored_size(&self, of: Type) -> u32 {
        if of.is_aggregate() { self.size_of(of.0) } else { of.size() }
    }

    /// The bytes of a variable or an `alloca`, unless they depend on a value.
    pub(crate) fn object_size(&self, object: Value) -> Option<u32> {
        if object.is_variable() {
            return Some(self.size_of(llvm!(GlobalGetValueType(object.0))));
        }
        let count = u32::try_from(object.operand(0).number()?).ok()?;
        Some(self.size_of(llvm!(GetAllocatedType(object.0))).saturating_mul(count))
    }

    /// The bytes that a parameter points to, if the source passes them by value.
    pub(crate) fn copied_size(&self, function: Value, index: usize) -> Option<u32> {
        Some(
            self.size_of(llvm!(GetTypeAttributeValue(function.attribute(Place::Parameter(index), "byval")?))),
        )
    }

    /// What a `getelementptr` adds to its pointer: a constant, and each other index times its stride.
    pub(crate) fn address_terms(&self, instruction: Value) -> (i32, Vec<(Value, u32)>) {
        let (constant, variable) = self.offsets(instruction.0);
        (constant, variable.into_iter().map(|(index, stride)| (Value(index), stride)).collect())
    }

    /// The numbers that are attached to a function under this name.
    pub(crate) fn attached_numbers(&self, function: Value, kind: &str) -> Option<Vec<i64>> {
        let node = self.attached_to_global(function.0, kind)?;
        items(llvm!(MetadataAsValue(self.context.raw, node)))
            .into_iter()
            .map(|it| Value(it).number())
            .collect()
    }

    /// A function's `DISubprogram`.
    pub(crate) fn subprogram(&mut self, function: Value) -> Option<NodeId> {
        self.node(llvm!(GetSubprogram(function.0)))
    }

    pub(crate) fn strip_debug_data(&self) {
        llvm!(StripModuleDebugInfo(self.module));
    }

    /// Runs a pipeline in the syntax of `opt -passes`.
    pub(crate) fn run_passes(&self, passes: &CStr) -> Result<(), Error> {
        self.globals()
            .into_iter()
            .filter(|it| it.is_function())
            .for_each(|it| self.context.prepare_function(it.0));
        self.context.run_passes(self.module, passes, Widening::Done)
    }

    pub(crate) fn run_passes_on(&self, function: Value, passes: &CStr) -> Result<(), Error> {
        Context::with_machine(Widening::Done, |machine, options| {
            llvm!(RunPassesOnFunction(function.0, passes.as_ptr(), machine, options))
        })
    }
}
