//! Reads calls, parameters and results, with what their attributes say.

use super::api::{self, Ref, llvm, value_kind};
use super::constants::small_integer;
use super::function::{Reader, Result};
use super::instructions::scope_numbers;
use super::metadata;
use crate::Output;
use crate::error::unsupported;
use crate::ir::{Access, Aliasing, Call, Callee, Local, Operation, Passed, Sign, Type};
use crate::legalise::Builtin;

/// Intrinsics that only inform the optimiser.
const IGNORED: [&str; 10] = [
    "lifetime.",
    "assume",
    "invariant.end",
    "donothing",
    "sideeffect",
    "prefetch",
    "var.annotation",
    "fake.use",
    "va_end",
    "pseudoprobe",
];

/// Where the attributes of a function or a call are.
#[derive(Clone, Copy)]
enum Attributes {
    OfFunction(Ref),
    OfCall(Ref),
}

impl Attributes {
    /// An attribute of the result, if `index` is 0, or else of a parameter.
    fn get(self, index: u32, name: &str) -> Option<Ref> {
        let kind = api::attribute_kind(name);
        match self {
            Attributes::OfFunction(function) => {
                api::some(llvm!(GetEnumAttributeAtIndex(function, index, kind)))
            }
            Attributes::OfCall(call) => api::some(llvm!(GetCallSiteEnumAttribute(call, index, kind)))
                .or_else(|| {
                    let callee = llvm!(GetCalledValue(call));
                    let is_direct = llvm!(GetValueKind(callee)) == value_kind::FUNCTION;
                    is_direct.then(|| Attributes::OfFunction(callee).get(index, name))?
                }),
        }
    }

    fn alignment(self, index: u32) -> u32 {
        self.get(index, "align")
            .map_or(1, |attribute| llvm!(GetEnumAttributeValue(attribute)).min(1 << 18) as u32)
    }

    fn describe(self, index: u32, locals: Vec<Local>) -> impl Iterator<Item = Passed> {
        let extension = [("signext", Sign::Signed), ("zeroext", Sign::Unsigned)];
        let extension =
            extension.into_iter().find(|(name, _)| self.get(index, name).is_some()).map(|it| it.1);
        let (alignment, is_copy) = (self.alignment(index), self.get(index, "byval").is_some());
        locals.into_iter().map(move |local| Passed { local, extension, alignment, is_copy })
    }

    /// Refuses a signature that the front end has lowered by PowerPC's rules, which GCC's SPU code does not follow.
    fn check_for_gcc(self, name: &str, signature: Ref, values: &[Ref]) -> Result<()> {
        let is_indirect = |index| ["byval", "sret"].iter().any(|name| self.get(index, name).is_some());
        let is_unfit = |&value: &Ref| {
            let raw = llvm!(TypeOf(value));
            super::types::is_aggregate(raw) || super::types::simple(raw).is_ok_and(|of| !fits_gcc(of))
        };
        if llvm!(IsFunctionVarArg(signature)) != 0 {
            unsupported!("`{name}` is variadic, so it cannot be called to or from code that GCC compiled")
        } else if (1..=values.len() as u32).any(is_indirect) || values.iter().any(is_unfit) {
            unsupported!(
                "`{name}` crosses to code that GCC compiled, so it can take and return only scalars, pointers and 16-byte vectors"
            )
        } else {
            Ok(())
        }
    }
}

fn fits_gcc(of: Type) -> bool {
    if of.count == 1 {
        of.bits() <= 32 || matches!(of.bits(), 64 | 128)
    } else {
        of.size() == 16 && of.bits() >= 8
    }
}

impl Reader<'_> {
    /// Whether code from GCC may call the function being read.
    fn is_exported(&mut self) -> bool {
        let symbol = self.program.symbol(self.raw);
        self.program.output == Output::Object && self.program.symbols[symbol].is_public
    }

    pub(super) fn read_parameters(&mut self) -> Result<()> {
        let attributes = Attributes::OfFunction(self.raw);
        let parameters: Vec<_> =
            (0..llvm!(CountParams(self.raw))).map(|it| llvm!(GetParam(self.raw, it))).collect();
        if self.is_exported() {
            attributes.check_for_gcc(
                &api::name(self.raw),
                llvm!(GlobalGetValueType(self.raw)),
                &parameters,
            )?;
        }
        for (parameter, index) in parameters.into_iter().zip(1..) {
            let locals = self.declare(parameter)?;
            self.function.parameters.extend(attributes.describe(index, locals));
        }
        Ok(())
    }

    pub(super) fn read_results(&mut self, end: Ref) -> Result<Vec<Passed>> {
        let attributes = Attributes::OfFunction(self.raw);
        let Some(&value) = api::operands(end).first() else { return Ok(Vec::new()) };
        if self.is_exported() {
            attributes.check_for_gcc(&api::name(self.raw), llvm!(GlobalGetValueType(self.raw)), &[value])?;
        }
        Ok(attributes.describe(0, self.value(value)?).collect())
    }

    pub(super) fn read_call(&mut self, call: Ref) -> Result<Vec<Local>> {
        let target = llvm!(GetCalledValue(call));
        let operands: Vec<_> =
            (0..llvm!(GetNumArgOperands(call))).map(|it| llvm!(GetOperand(call, it))).collect();
        match llvm!(GetValueKind(target)) {
            value_kind::INLINE_ASM => return self.read_assembly(call, target, &operands),
            value_kind::FUNCTION if let Some(name) = api::name(target).strip_prefix("llvm.") => {
                return self.read_intrinsic(call, name, &operands);
            }
            _ => {}
        }
        let (attributes, signature) = (Attributes::OfCall(call), llvm!(GetCalledFunctionType(call)));
        let callee = match self.program.address(target) {
            Some((symbol, 0)) => Callee::Direct(symbol),
            _ => Callee::Indirect(self.one(target)?),
        };
        if let Callee::Direct(symbol) = callee {
            let declaration = &self.program.symbols[symbol];
            let is_foreign = !declaration.is_defined && Builtin::named(&declaration.name).is_none();
            if self.program.output == Output::Object && is_foreign {
                attributes.check_for_gcc(&declaration.name, signature, &[&operands[..], &[call]].concat())?;
            }
        }
        let is_variadic = llvm!(IsFunctionVarArg(signature)) != 0;
        let mut may_be_tail = !is_variadic
            && llvm!(GetInstructionOpcode(call)) == api::opcode::CALL
            && llvm!(IsTailCall(call)) != 0;
        let (mut arguments, mut named) = (Vec::new(), is_variadic.then_some(0));
        for (&operand, index) in operands.iter().zip(1..) {
            let mut locals = self.value(operand)?;
            if let Some(by_value) = attributes.get(index, "byval") {
                let size = self.program.size_of(llvm!(GetTypeAttributeValue(by_value)));
                locals = vec![self.copy_to_stack(locals[0], size, attributes.alignment(index))];
                may_be_tail = false;
            }
            arguments.extend(attributes.describe(index, locals));
            if index <= llvm!(CountParamTypes(signature)) {
                named = named.map(|_| arguments.len());
            }
        }
        let results = self.declare(call)?;
        self.push(results.clone(), Operation::Call(Call { callee, arguments, named, may_be_tail }));
        Ok(results)
    }

    /// A struct that is passed by value is passed as a pointer to a copy.
    fn copy_to_stack(&mut self, address: Local, size: u32, alignment: u32) -> Local {
        let copy = self.compute(Type::WORD, Operation::Allocate { size, alignment, count: None });
        let access = |address| Access { address, alignment: 1, aliasing: Aliasing::default() };
        let size = self.word(size);
        self.perform(Operation::CopyBytes {
            to: access(copy),
            from: access(address),
            size,
            may_overlap: false,
        });
        copy
    }

    fn read_intrinsic(&mut self, call: Ref, name: &str, operands: &[Ref]) -> Result<Vec<Local>> {
        let access = |reader: &mut Self, index: usize| {
            let mut access =
                reader.access(call, operands[index], Attributes::OfCall(call).alignment(index as u32 + 1))?;
            access.aliasing.is_volatile = operands.get(3).is_some_and(|&flag| small_integer(flag) != Some(0));
            Ok(access)
        };
        let operation = match name.split('.').next() {
            // What LLVM says of two variables' accesses no longer holds once they share a place.
            Some("lifetime") if self.shared.contains_key(&operands[0]) => Operation::Fence,
            _ if IGNORED.iter().any(|prefix| name.starts_with(prefix)) => return Ok(Vec::new()),
            _ if name == "experimental.noalias.scope.decl" => {
                Operation::DeclareScopes(scope_numbers(metadata::items(operands[0])))
            }
            Some(kind @ ("memcpy" | "memmove")) => Operation::CopyBytes {
                to: access(self, 0)?,
                from: access(self, 1)?,
                size: self.one(operands[2])?,
                may_overlap: kind == "memmove",
            },
            Some("memset") => Operation::FillBytes {
                to: access(self, 0)?,
                byte: self.one(operands[1])?,
                size: self.one(operands[2])?,
            },
            _ if operands.iter().any(|&it| llvm!(GetValueKind(it)) == value_kind::METADATA) => {
                return unsupported!("the SPU back end has no `llvm.{name}`");
            }
            _ => {
                let arguments = operands.iter().map(|&it| self.value(it)).collect::<Result<Vec<_>>>()?;
                Operation::Intrinsic(name.into(), arguments.concat())
            }
        };
        let results = self.declare(call)?;
        self.push(results.clone(), operation);
        Ok(results)
    }

    /// Empty assembly text only hides values from the optimiser. An output is then the input that is tied to it.
    fn read_assembly(&mut self, call: Ref, assembly: Ref, operands: &[Ref]) -> Result<Vec<Local>> {
        if !api::counted(|length| llvm!(GetInlineAsmAsmString(assembly, length))).trim().is_empty() {
            return unsupported!(
                "inline assembly is for PowerPC here, so it cannot be compiled; call `__spu_MNEMONIC` instead"
            );
        }
        self.perform(Operation::Fence);
        let constraints = api::counted(|length| llvm!(GetInlineAsmConstraintString(assembly, length)));
        let has_operand = |it: &&str| !it.starts_with('~') && (!it.starts_with('=') || it.contains('*'));
        let inputs: Vec<_> = constraints.split(',').filter(has_operand).zip(operands).collect();
        let outputs =
            constraints.split(',').zip(0..).filter(|(it, _)| it.starts_with('=') && !it.contains('*'));
        let mut results = Vec::new();
        for ((_, number), (_, of)) in outputs.zip(self.program.fields(llvm!(TypeOf(call)))?) {
            let tied = inputs.iter().find(|(constraint, _)| constraint.parse() == Ok(number));
            let input = tied.map(|(_, operand)| self.one(**operand)).transpose()?;
            results.push(match input {
                Some(input) if self.type_of(input) == of => input,
                Some(_) => return unsupported!("inline assembly ties operands of different types"),
                None => self.compute(of, Operation::Undefined),
            });
        }
        Ok(results)
    }
}
