//! Finds and opens rustc's own LLVM, and declares the part of its C interface that is used.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, slice};

use libloading::Library;

use crate::Error;

/// Any of LLVM's objects. Null is "none".
pub(super) type Ref = *mut c_void;
type Text = *const c_char;

macro_rules! api {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "the names are LLVM's")]
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Api {
            fn new(library: Library) -> Result<Api, libloading::Error> {
                Ok(Api {
                    // SAFETY: the types are those of `llvm-c`, and the library stays open as long as the pointers.
                    $($name: *unsafe { library.get(concat!("LLVM", stringify!($name))) }?,)*
                    _library: library,
                })
            }
        }
    };
}

api! {
    InitializePowerPCTargetInfo();
    InitializePowerPCTarget();
    InitializePowerPCTargetMC();
    ParseCommandLineOptions(c_int, *const Text, Text);
    DisposeMessage(Text);
    GetErrorMessage(Ref) -> Text;
    DisposeErrorMessage(Text);
    ContextCreate() -> Ref;
    ContextDispose(Ref);
    ContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, Ref), Ref);
    GetDiagInfoDescription(Ref) -> Text;
    GetDiagInfoSeverity(Ref) -> c_int;
    CreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    DisposeMemoryBuffer(Ref);
    ParseIRInContext2(Ref, Ref, *mut Ref, *mut Text) -> c_int;
    VerifyModule(Ref, c_int, *mut Text) -> c_int;
    LinkModules2(Ref, Ref) -> c_int;
    GetModuleInlineAsm(Ref, *mut usize) -> Text;
    GetTarget(Ref) -> Text;
    SetTarget(Ref, Text);
    SetDataLayout(Ref, Text);
    GetModuleDataLayout(Ref) -> Ref;
    GetTargetFromTriple(Text, *mut Ref, *mut Text) -> c_int;
    CreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    DisposeTargetMachine(Ref);
    CreatePassBuilderOptions() -> Ref;
    DisposePassBuilderOptions(Ref);
    PassBuilderOptionsSetLoopVectorization(Ref, c_int);
    PassBuilderOptionsSetSLPVectorization(Ref, c_int);
    RunPasses(Ref, Text, Ref, Ref) -> Ref;

    GetTypeKind(Ref) -> c_int;
    PrintTypeToString(Ref) -> Text;
    GetIntTypeWidth(Ref) -> c_uint;
    IntTypeInContext(Ref, c_uint) -> Ref;
    GetElementType(Ref) -> Ref;
    GetVectorSize(Ref) -> c_uint;
    GetArrayLength2(Ref) -> u64;
    CountStructElementTypes(Ref) -> c_uint;
    StructGetTypeAtIndex(Ref, c_uint) -> Ref;
    CountParamTypes(Ref) -> c_uint;
    IsFunctionVarArg(Ref) -> c_int;
    GetReturnType(Ref) -> Ref;
    TypeIsSized(Ref) -> c_int;
    ABISizeOfType(Ref, Ref) -> u64;
    ABIAlignmentOfType(Ref, Ref) -> c_uint;
    OffsetOfElement(Ref, Ref, c_uint) -> u64;

    TypeOf(Ref) -> Ref;
    GetValueKind(Ref) -> c_int;
    GetValueName2(Ref, *mut usize) -> Text;
    PrintValueToString(Ref) -> Text;
    GetNumOperands(Ref) -> c_int;
    GetOperand(Ref, c_uint) -> Ref;
    IsNull(Ref) -> c_int;
    IsUndef(Ref) -> c_int;
    ConstIntGetZExtValue(Ref) -> u64;
    ConstIntGetSExtValue(Ref) -> i64;
    ConstBitCast(Ref, Ref) -> Ref;
    GetConstOpcode(Ref) -> c_int;
    GetAggregateElement(Ref, c_uint) -> Ref;
    GetBlockAddressBasicBlock(Ref) -> Ref;
    GetInlineAsmAsmString(Ref, *mut usize) -> Text;
    GetInlineAsmConstraintString(Ref, *mut usize) -> Text;

    GetFirstFunction(Ref) -> Ref;
    GetNextFunction(Ref) -> Ref;
    GetFirstGlobal(Ref) -> Ref;
    GetNextGlobal(Ref) -> Ref;
    GetFirstGlobalAlias(Ref) -> Ref;
    GetNextGlobalAlias(Ref) -> Ref;
    GetGlobalParent(Ref) -> Ref;
    GlobalGetValueType(Ref) -> Ref;
    GetInitializer(Ref) -> Ref;
    IsDeclaration(Ref) -> c_int;
    IsGlobalConstant(Ref) -> c_int;
    GetLinkage(Ref) -> c_int;
    SetLinkage(Ref, c_int);
    GetAlignment(Ref) -> c_uint;
    SetAlignment(Ref, c_uint);

    GetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    CreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    AddAttributeAtIndex(Ref, c_uint, Ref);
    RemoveStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint);
    GetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    GetCallSiteEnumAttribute(Ref, c_uint, c_uint) -> Ref;
    GetEnumAttributeValue(Ref) -> u64;
    GetTypeAttributeValue(Ref) -> Ref;

    CountParams(Ref) -> c_uint;
    GetParam(Ref, c_uint) -> Ref;
    GetEntryBasicBlock(Ref) -> Ref;
    GetBasicBlockTerminator(Ref) -> Ref;
    GetFirstInstruction(Ref) -> Ref;
    GetNextInstruction(Ref) -> Ref;
    GetInstructionOpcode(Ref) -> c_int;
    GetNumSuccessors(Ref) -> c_uint;
    GetSuccessor(Ref, c_uint) -> Ref;
    GetCondition(Ref) -> Ref;
    GetSwitchCaseValue(Ref, c_uint) -> Ref;
    CountIncoming(Ref) -> c_uint;
    GetIncomingValue(Ref, c_uint) -> Ref;
    GetIncomingBlock(Ref, c_uint) -> Ref;
    GetICmpPredicate(Ref) -> c_int;
    GetFCmpPredicate(Ref) -> c_int;
    GetIsDisjoint(Ref) -> c_int;
    GetVolatile(Ref) -> c_int;
    GetAllocatedType(Ref) -> Ref;
    GetGEPSourceElementType(Ref) -> Ref;
    GetNumIndices(Ref) -> c_uint;
    GetIndices(Ref) -> *const c_uint;
    GetNumMaskElements(Ref) -> c_uint;
    GetMaskValue(Ref, c_uint) -> c_int;
    GetCalledValue(Ref) -> Ref;
    GetCalledFunctionType(Ref) -> Ref;
    GetNumArgOperands(Ref) -> c_uint;
    IsTailCall(Ref) -> c_int;

    GetMDKindIDInContext(Ref, *const u8, c_uint) -> c_uint;
    GetMetadata(Ref, c_uint) -> Ref;
    IsAMDNode(Ref) -> Ref;
    IsAValueAsMetadata(Ref) -> Ref;
    GetMDNodeNumOperands(Ref) -> c_uint;
    GetMDNodeOperands(Ref, *mut Ref);
    MetadataAsValue(Ref, Ref) -> Ref;
    ValueAsMetadata(Ref) -> Ref;
    InstructionGetDebugLoc(Ref) -> Ref;
    GetSubprogram(Ref) -> Ref;
    GlobalCopyAllMetadata(Ref, *mut usize) -> Ref;
    ValueMetadataEntriesGetKind(Ref, c_uint) -> c_uint;
    ValueMetadataEntriesGetMetadata(Ref, c_uint) -> Ref;
    DisposeValueMetadataEntries(Ref);
    GetFirstDbgRecord(Ref) -> Ref;
    GetNextDbgRecord(Ref) -> Ref;
    DbgRecordGetKind(Ref) -> c_int;
    DbgRecordGetDebugLoc(Ref) -> Ref;
    DbgVariableRecordGetValue(Ref, c_uint) -> Ref;
    DbgVariableRecordGetVariable(Ref) -> Ref;
    DbgVariableRecordGetExpression(Ref) -> Ref;

    PassBuilderOptionsSetLoopUnrolling(Ref, c_int);
    RunPassesOnFunction(Ref, Text, Ref, Ref) -> Ref;
    VerifyFunction(Ref, c_int) -> c_int;
    StripModuleDebugInfo(Ref) -> c_int;
    GetTypeContext(Ref) -> Ref;
    FunctionType(Ref, *const Ref, c_uint, c_int) -> Ref;
    PointerTypeInContext(Ref, c_uint) -> Ref;
    VoidTypeInContext(Ref) -> Ref;
    DoubleTypeInContext(Ref) -> Ref;
    VectorType(Ref, c_uint) -> Ref;
    ArrayType2(Ref, u64) -> Ref;
    GetPointerAddressSpace(Ref) -> c_uint;
    ConstInt(Ref, u64, c_int) -> Ref;
    ConstNull(Ref) -> Ref;
    ConstAllOnes(Ref) -> Ref;
    GetPoison(Ref) -> Ref;
    ConstVector(*const Ref, c_uint) -> Ref;
    ConstStructInContext(Ref, *const Ref, c_uint, c_int) -> Ref;
    ConstStringInContext2(Ref, *const u8, usize, c_int) -> Ref;
    ConstAddrSpaceCast(Ref, Ref) -> Ref;
    ConstGEP2(Ref, Ref, *const Ref, c_uint) -> Ref;
    IsConstant(Ref) -> c_int;
    ReplaceAllUsesWith(Ref, Ref);
    SetOperand(Ref, c_uint, Ref);
    GetFirstUse(Ref) -> Ref;
    GetNextUse(Ref) -> Ref;
    GetUser(Ref) -> Ref;
    SetValueName2(Ref, *const u8, usize);
    AddFunction(Ref, Text, Ref) -> Ref;
    GetNamedFunction(Ref, Text) -> Ref;
    AddGlobal(Ref, Ref, Text) -> Ref;
    GetNamedGlobal(Ref, Text) -> Ref;
    SetInitializer(Ref, Ref);
    SetGlobalConstant(Ref, c_int);
    GetFunctionCallConv(Ref) -> c_uint;
    SetFunctionCallConv(Ref, c_uint);
    SetInstructionCallConv(Ref, c_uint);
    SetTailCallKind(Ref, c_int);
    RemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    AddCallSiteAttribute(Ref, c_uint, Ref);
    RemoveCallSiteEnumAttribute(Ref, c_uint, c_uint);
    SetSubprogram(Ref, Ref);
    InstructionSetDebugLoc(Ref, Ref);
    GetDebugLocLine(Ref) -> c_uint;
    GetDebugLocFilename(Ref, *mut c_uint) -> Text;
    InstructionClone(Ref) -> Ref;
    InstructionEraseFromParent(Ref);
    InstructionRemoveFromParent(Ref);
    GetInstructionParent(Ref) -> Ref;
    GetBasicBlockParent(Ref) -> Ref;
    GetFirstBasicBlock(Ref) -> Ref;
    GetNextBasicBlock(Ref) -> Ref;
    AppendBasicBlockInContext(Ref, Ref, Text) -> Ref;
    InsertBasicBlockInContext(Ref, Ref, Text) -> Ref;
    SetSuccessor(Ref, c_uint, Ref);
    AddIncoming(Ref, *const Ref, *const Ref, c_uint);
    AddCase(Ref, Ref, Ref);

    CreateBuilderInContext(Ref) -> Ref;
    DisposeBuilder(Ref);
    PositionBuilderAtEnd(Ref, Ref);
    PositionBuilderBefore(Ref, Ref);
    GetInsertBlock(Ref) -> Ref;
    SetCurrentDebugLocation2(Ref, Ref);
    InsertIntoBuilder(Ref, Ref);
    BuildBinOp(Ref, c_int, Ref, Ref, Text) -> Ref;
    BuildCast(Ref, c_int, Ref, Ref, Text) -> Ref;
    BuildFNeg(Ref, Ref, Text) -> Ref;
    BuildFreeze(Ref, Ref, Text) -> Ref;
    BuildICmp(Ref, c_int, Ref, Ref, Text) -> Ref;
    BuildFCmp(Ref, c_int, Ref, Ref, Text) -> Ref;
    BuildSelect(Ref, Ref, Ref, Ref, Text) -> Ref;
    BuildExtractElement(Ref, Ref, Ref, Text) -> Ref;
    BuildInsertElement(Ref, Ref, Ref, Ref, Text) -> Ref;
    BuildShuffleVector(Ref, Ref, Ref, Ref, Text) -> Ref;
    BuildAlloca(Ref, Ref, Text) -> Ref;
    BuildLoad2(Ref, Ref, Ref, Text) -> Ref;
    BuildStore(Ref, Ref, Ref) -> Ref;
    BuildGEP2(Ref, Ref, Ref, *const Ref, c_uint, Text) -> Ref;
    BuildCall2(Ref, Ref, Ref, *const Ref, c_uint, Text) -> Ref;
    BuildPhi(Ref, Ref, Text) -> Ref;
    BuildBr(Ref, Ref) -> Ref;
    BuildCondBr(Ref, Ref, Ref, Ref) -> Ref;
    BuildSwitch(Ref, Ref, Ref, c_uint) -> Ref;
    BuildRet(Ref, Ref) -> Ref;
    BuildUnreachable(Ref) -> Ref;
}

static API: OnceLock<Result<Api, String>> = OnceLock::new();

/// Calls a function of LLVM's, by its name without the prefix.
macro_rules! llvm {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::llvm::api::opened().$name;
        #[allow(unused_unsafe, reason = "an argument may be another call")]
        // SAFETY: only this folder can name the macro, and a `Ref` leaves it only inside a handle that a pass drops
        // before its `Program`. Each is owned by that program's `Context`, in a module that LLVM has verified, and
        // its kind is tested before a call that needs a certain one.
        unsafe { function($($argument),*) }
    }};
}
pub(super) use llvm;

pub(super) fn opened() -> &'static Api {
    API.get().and_then(|api| api.as_ref().ok()).expect("a `Context` exists only once LLVM is open")
}

/// Opens the library, once for the process, and gives it these options.
pub(super) fn open(options: &[&CStr]) -> Result<(), Error> {
    let api = API.get_or_init(|| {
        let path = find()?;
        let describe = |error: libloading::Error| {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            format!("{}: {cause}", path.display())
        };
        // SAFETY: LLVM's constructors only register its options.
        let api = Api::new(unsafe { Library::new(&path) }.map_err(describe)?).map_err(describe)?;
        let options: Vec<_> = [c"spe"].iter().chain(options).map(|option| option.as_ptr()).collect();
        // SAFETY: the strings are static, and no other thread has the library yet.
        unsafe {
            (api.InitializePowerPCTargetInfo)();
            (api.InitializePowerPCTarget)();
            (api.InitializePowerPCTargetMC)();
            (api.ParseCommandLineOptions)(options.len() as c_int, options.as_ptr(), c"".as_ptr());
        }
        Ok(api)
    });
    api.as_ref().map(drop).map_err(|cause| Error::NoLlvm(cause.clone()))
}

/// rustup keeps the library in the sysroot. A distribution's rustc uses the system's, of the version that it names.
fn find() -> Result<PathBuf, String> {
    if let Some(path) = env::var_os("SPE_LLVM") {
        return Ok(path.into());
    }
    let rustc = |arguments: &[&str]| {
        let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(arguments).output();
        let output = output.map_err(|error| format!("cannot run rustc: {error}"))?;
        Ok::<_, String>(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let folder = PathBuf::from(rustc(&["--print", "sysroot"])?).join("lib");
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut own = files.filter(|file| file.file_name().to_string_lossy().starts_with("libLLVM.so."));
    if let Some(file) = own.next() {
        return Ok(file.path());
    }
    let about = rustc(&["--version", "--verbose"])?;
    let version = about.split_once("LLVM version: ").ok_or("rustc names no version of LLVM")?.1;
    Ok(format!("libLLVM.so.{}", version.split('.').take(2).collect::<Vec<_>>().join(".")).into())
}

/// Copies a string that LLVM keeps.
pub(super) fn borrowed(text: Text) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: LLVM ends its strings with a zero.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Copies and frees a string that LLVM allocated.
pub(super) fn owned(text: Text) -> String {
    let copy = borrowed(text);
    llvm!(DisposeMessage(text));
    copy
}

/// Copies a string that `get` gives together with its length.
pub(super) fn counted(get: impl FnOnce(*mut usize) -> Text) -> String {
    let mut length = 0;
    let text = get(&raw mut length);
    // SAFETY: LLVM has just said that so many bytes lie there.
    let bytes = if length == 0 { &[] } else { unsafe { slice::from_raw_parts(text.cast(), length) } };
    String::from_utf8_lossy(bytes).into_owned()
}

/// The indices of an `extractvalue` or `insertvalue`.
pub(super) fn indices(instruction: Ref) -> Vec<u32> {
    let (first, count) = (llvm!(GetIndices(instruction)), llvm!(GetNumIndices(instruction)));
    // SAFETY: such an instruction has at least one, and keeps them in an array.
    unsafe { slice::from_raw_parts(first, count as usize) }.to_vec()
}

pub(super) fn some(object: Ref) -> Option<Ref> {
    (!object.is_null()).then_some(object)
}

/// The objects of one of LLVM's lists.
pub(super) fn list(first: Ref, next: impl Fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    std::iter::successors(some(first), move |&object| some(next(object)))
}

pub(super) fn name(value: Ref) -> String {
    // A leading 1 tells a back end to add no prefix.
    counted(|length| llvm!(GetValueName2(value, length))).trim_start_matches('\u{1}').to_owned()
}

pub(super) fn operands(value: Ref) -> Vec<Ref> {
    (0..llvm!(GetNumOperands(value)) as u32).map(|index| llvm!(GetOperand(value, index))).collect()
}

pub(super) fn attribute_kind(name: &str) -> c_uint {
    llvm!(GetEnumAttributeKindForName(name.as_ptr(), name.len()))
}

/// The index of a function's own attributes. Those of its result have 0, and its parameters count from 1.
pub(super) const WHOLE_FUNCTION: c_uint = c_uint::MAX;

/// Declares the members of one of `llvm-c`'s enums.
macro_rules! numbers {
    ($module:ident: $($name:ident $number:literal),*) => {
        pub(crate) mod $module {
            $(pub(crate) const $name: std::ffi::c_int = $number;)*
        }
    };
}

numbers!(predicate: EQ 32, NE 33, UGT 34, UGE 35, ULT 36, ULE 37, SGT 38, SGE 39, SLT 40, SLE 41);
numbers!(type_kind: VOID 0, HALF 1, FLOAT 2, DOUBLE 3, PPC_FP128 6, INTEGER 8, STRUCT 10, ARRAY 11, POINTER 12, VECTOR 13);
numbers!(value_kind: ARGUMENT 0, FUNCTION 5, ALIAS 6, VARIABLE 8, BLOCK_ADDRESS 9, EXPRESSION 10, INTEGER 18, FLOAT 19,
    METADATA 22, INLINE_ASM 23, INSTRUCTION 24);
numbers!(linkage: EXTERNAL 0, AVAILABLE_EXTERNALLY 1, APPENDING 7, INTERNAL 8, PRIVATE 9);
numbers!(opcode: RET 1, SWITCH 3, INDIRECT_BR 4, INVOKE 5, UNREACHABLE 7, ADD 8, FADD 9, SUB 10, FSUB 11, MUL 12, FMUL 13,
    UDIV 14, SDIV 15, FDIV 16, UREM 17, SREM 18, FREM 19, SHL 20, LSHR 21, ASHR 22, AND 23, OR 24, XOR 25, ALLOCA 26,
    LOAD 27, STORE 28, GET_ELEMENT_PTR 29, TRUNC 30, ZEXT 31, SEXT 32, FP_TO_UI 33, FP_TO_SI 34, UI_TO_FP 35,
    SI_TO_FP 36, FP_TRUNC 37, FP_EXT 38, PTR_TO_INT 39, INT_TO_PTR 40, BIT_CAST 41, ICMP 42, FCMP 43, PHI 44, CALL 45,
    SELECT 46, VA_ARG 49, EXTRACT_ELEMENT 50, INSERT_ELEMENT 51, SHUFFLE_VECTOR 52, EXTRACT_VALUE 53, INSERT_VALUE 54,
    FENCE 55, ATOMIC_CMP_XCHG 56, ATOMIC_RMW 57, ADDR_SPACE_CAST 60, FNEG 66, FREEZE 68, PTR_TO_ADDR 69, BR 2, UNCOND_BR 70, COND_BR 71);
