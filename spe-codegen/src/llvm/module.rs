//! Parses, links and optimises modules.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::path::Path;
use std::ptr;
use std::rc::Rc;

use super::api::{self, Ref, WHOLE_FUNCTION, linkage, list, llvm, owned, value_kind};
use crate::Error;
use crate::legalise::Builtin;

/// The SPU lays data out as 32-bit PowerPC does.
const TRIPLE: &CStr = c"powerpc-unknown-linux-gnu";
const LAYOUT: &CStr = c"E-m:e-p:32:32-Fn32-i64:64-n32";

/// The optimiser judges costs by this processor, whose 128-bit vectors are most like the SPU's.
const COST_MODEL: &CStr = c"970";

/// As on the SPU, these give vectors doubles and a multiply of words, and move lanes without memory.
const FEATURES: &CStr = c"+vsx,+power8-vector,+power8-altivec,+direct-move";

/// The end of a short loop is a wrong guess, so unrolling it wholly is worth more than on PowerPC, where this is 300.
const OPTIONS: &[&CStr] = &[c"-unroll-threshold-aggressive=400"];

const PASSES: &CStr = c"function(lower-atomic),default<O3>,function(scalarize-masked-mem-intrin,loop(loop-reduce),early-cse,simplifycfg)";

/// Whether LLVM may unroll and vectorise where it sees fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Widening {
    Free,
    /// The code is as wide as it should be.
    Done,
}

/// Owns modules and all that is in them.
pub(super) struct Context {
    pub raw: Ref,
    /// The errors that LLVM has reported through its handler.
    errors: Rc<RefCell<String>>,
}

extern "C" fn record_error(diagnostic: Ref, errors: Ref) {
    const ERROR: i32 = 0;
    if llvm!(GetDiagInfoSeverity(diagnostic)) == ERROR {
        // SAFETY: `Context::new` gave this pointer, and the context keeps the cell while LLVM can call.
        let errors = unsafe { &*errors.cast::<RefCell<String>>() };
        errors.borrow_mut().push_str(&owned(llvm!(GetDiagInfoDescription(diagnostic))));
    }
}

impl Context {
    pub(super) fn new() -> Result<Context, Error> {
        api::open(OPTIONS)?;
        let context = Context { raw: llvm!(ContextCreate()), errors: Rc::default() };
        let errors = Rc::as_ptr(&context.errors).cast_mut().cast();
        llvm!(ContextSetDiagnosticHandler(context.raw, record_error, errors));
        Ok(context)
    }

    /// Reads IR as text or bitcode.
    pub(super) fn parse(&self, path: &Path, contents: &[u8]) -> Result<Ref, Error> {
        let fail = |cause: &str| Err(Error::Input { path: path.into(), cause: cause.trim_end().into() });
        let contents = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents);
        let name = CString::new(path.as_os_str().as_encoded_bytes()).unwrap_or_default();
        let buffer =
            llvm!(CreateMemoryBufferWithMemoryRangeCopy(contents.as_ptr(), contents.len(), name.as_ptr()));
        let (mut module, mut message) = (ptr::null_mut(), ptr::null());
        let failed = llvm!(ParseIRInContext2(self.raw, buffer, &raw mut module, &raw mut message)) != 0;
        llvm!(DisposeMemoryBuffer(buffer));
        if failed {
            return fail(&format!("it is not LLVM IR that this version reads\n{}", owned(message)));
        }
        const RETURN_STATUS: i32 = 2;
        let is_broken = llvm!(VerifyModule(module, RETURN_STATUS, &raw mut message)) != 0;
        let message = owned(message);
        if is_broken {
            return fail(&format!("the IR is not valid\n{message}"));
        }
        let triple = api::borrowed(llvm!(GetTarget(module)));
        if !triple.is_empty() && !triple.starts_with("powerpc-") {
            let wanted = TRIPLE.to_string_lossy();
            return fail(&format!(
                "it was compiled for {triple}\n  help: compile it with `--target={wanted}`"
            ));
        }
        if !api::counted(|length| llvm!(GetModuleInlineAsm(module, length))).trim().is_empty() {
            return fail("it has assembly text outside any function");
        }
        llvm!(SetTarget(module, TRIPLE.as_ptr()));
        llvm!(SetDataLayout(module, LAYOUT.as_ptr()));
        Ok(module)
    }

    /// Moves the contents of `module`, which came from `path`, into `whole`.
    pub(super) fn link(&self, whole: Ref, module: Ref, path: &Path) -> Result<(), Error> {
        match llvm!(LinkModules2(whole, module)) {
            0 => Ok(()),
            _ => Err(Error::Input { path: path.into(), cause: self.errors.take() }),
        }
    }

    /// Optimises a module, of whose definitions only those that `is_exported` names are used from outside.
    pub(super) fn optimise(
        &self,
        module: Ref,
        widening: Widening,
        is_exported: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        for global in globals(module) {
            let is_defined = llvm!(IsDeclaration(global)) == 0;
            let is_special =
                matches!(llvm!(GetLinkage(global)), linkage::APPENDING | linkage::AVAILABLE_EXTERNALLY);
            if is_defined && !is_special && !is_private(global) && !is_exported(&api::name(global)) {
                llvm!(SetLinkage(global, linkage::INTERNAL));
            }
            match llvm!(GetValueKind(global)) {
                value_kind::FUNCTION => self.prepare_function(global),
                value_kind::VARIABLE if is_defined && !is_special && llvm!(IsGlobalConstant(global)) == 0 => {
                    llvm!(SetAlignment(global, llvm!(GetAlignment(global)).max(16)));
                }
                _ => {}
            }
        }
        self.run_passes(module, PASSES, widening)
    }

    /// Runs a pipeline in the syntax of `opt -passes` on `module`.
    pub(super) fn run_passes(&self, module: Ref, passes: &CStr, widening: Widening) -> Result<(), Error> {
        Context::with_machine(widening, |machine, options| {
            llvm!(RunPasses(module, passes.as_ptr(), machine, options))
        })
    }

    /// Gives `run` the target and the options. What it returns is LLVM's error, if any.
    pub(super) fn with_machine(widening: Widening, run: impl FnOnce(Ref, Ref) -> Ref) -> Result<(), Error> {
        let (mut target, mut message) = (ptr::null_mut(), ptr::null());
        if llvm!(GetTargetFromTriple(TRIPLE.as_ptr(), &raw mut target, &raw mut message)) != 0 {
            return Err(Error::NoLlvm(owned(message)));
        }
        const AGGRESSIVE: i32 = 3;
        const STATIC: i32 = 1;
        let machine = llvm!(CreateTargetMachine(
            target,
            TRIPLE.as_ptr(),
            COST_MODEL.as_ptr(),
            FEATURES.as_ptr(),
            AGGRESSIVE,
            STATIC,
            0
        ));
        let options = llvm!(CreatePassBuilderOptions());
        let is_free = (widening == Widening::Free).into();
        llvm!(PassBuilderOptionsSetLoopVectorization(options, is_free));
        llvm!(PassBuilderOptionsSetSLPVectorization(options, is_free));
        llvm!(PassBuilderOptionsSetLoopUnrolling(options, is_free));
        let error = run(machine, options);
        llvm!(DisposePassBuilderOptions(options));
        llvm!(DisposeTargetMachine(machine));
        if !error.is_null() {
            let message = llvm!(GetErrorMessage(error));
            let cause = api::borrowed(message);
            llvm!(DisposeErrorMessage(message));
            return Err(Error::NoLlvm(cause));
        }
        Ok(())
    }

    /// Forgets the processor that the front end chose, and says which calls are only instructions.
    pub(super) fn prepare_function(&self, function: Ref) {
        for name in ["target-cpu", "target-features", "tune-cpu"] {
            llvm!(RemoveStringAttributeAtIndex(function, WHOLE_FUNCTION, name.as_ptr(), name.len() as u32));
        }
        let Some(builtin) = Builtin::named(&api::name(function)) else { return };
        // The value 0 of `memory` is "none".
        let pure = ["memory", "speculatable", "willreturn", "nosync"];
        // Merging two calls would make a variable of an immediate.
        for name in
            ["nounwind", "nocallback", "nomerge"].iter().chain(pure.iter().filter(|_| builtin.is_pure()))
        {
            let attribute = llvm!(CreateEnumAttribute(self.raw, api::attribute_kind(name), 0));
            llvm!(AddAttributeAtIndex(function, WHOLE_FUNCTION, attribute));
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        llvm!(ContextDispose(self.raw));
    }
}

/// The functions, variables and aliases of a module.
pub(super) fn globals(module: Ref) -> impl Iterator<Item = Ref> {
    list(llvm!(GetFirstFunction(module)), |it| llvm!(GetNextFunction(it)))
        .chain(list(llvm!(GetFirstGlobal(module)), |it| llvm!(GetNextGlobal(it))))
        .chain(list(llvm!(GetFirstGlobalAlias(module)), |it| llvm!(GetNextGlobalAlias(it))))
}

pub(super) fn is_private(global: Ref) -> bool {
    matches!(llvm!(GetLinkage(global)), linkage::INTERNAL | linkage::PRIVATE)
}

/// Whether this module gives the global its contents.
pub(super) fn is_defined(global: Ref) -> bool {
    llvm!(IsDeclaration(global)) == 0 && llvm!(GetLinkage(global)) != linkage::AVAILABLE_EXTERNALLY
}
