//! Calls of the program's functions, and `return`: how the SPU's ABI puts values in registers.

use spe_abi::image::SymbolKind;
use spe_abi::image::lines::code_at;
use spe_isa::Quad;

use super::browse::RESULT_REGISTERS;
use super::evaluate::{Evaluated, Evaluator};
use super::operators::pointer_to;
use super::syntax::{Name, Node};
use super::{Context, Error, Value, cpp, number};
use crate::dwarf::types::{Kind, Signature, Type};
use crate::dwarf::{AccessError, Address, Frame, Piece, RED_ZONE, SP};

/// Where a value begins in its first register.
pub(super) fn register_offset(ty: &Type) -> u64 {
    if matches!(ty.underlying(), Kind::Record(_)) { 0 } else { Piece::preferred_offset(ty.size()) }
}

fn check_passable(ty: &Type) -> Result<(), Error> {
    match ty.underlying() {
        Kind::Record(record) if !record.is_trivial() => Err(Error::Invalid(
            "The debugger cannot pass or return an object that has a copy constructor or a destructor.",
        )),
        _ if ty.size() > 16 * RESULT_REGISTERS.len() as u64 => Err(TOO_LARGE),
        _ => Ok(()),
    }
}

const TOO_LARGE: Error = Error::Invalid("The debugger can pass or return only what fits in 72 registers.");

/// The registers that hold `value`. A narrow integer is extended to a word, as GCC expects.
fn to_registers(value: &Value) -> Result<Vec<Quad>, Error> {
    check_passable(&value.ty)?;
    if value.ty.encoding().is_some() && value.ty.size() < 4 {
        return Ok(vec![Quad::from_preferred(value.to_integer()? as u32)]);
    }
    let mut bytes = value.known_bytes()?.to_vec();
    bytes.resize(bytes.len().next_multiple_of(16), 0);
    Ok(bytes.as_chunks().0.iter().map(|&quad| Quad::from_bytes(quad)).collect())
}

/// An argument that has been converted to its parameter's type.
enum Argument {
    InRegisters(Value),
    /// It goes on the stack, and its address is passed.
    Temporary(Value),
}

impl Evaluator<'_, '_> {
    /// `cast` is the type that the result is cast to, which stands in for that of assembly code or of a function with no debug data.
    pub(super) fn call(&mut self, operands: &[Node], cast: Option<&Type>) -> Evaluated {
        let (function, arguments) = operands.split_first().expect("a call has a function");
        let (entry, mut signature) = self.callee(function, arguments)?;
        if let Node::Name(Name::Symbol(symbol)) = function {
            signature.result = cast.ok_or_else(|| Error::UnknownResult(symbol.name.clone()))?.clone();
        } else if let Some(cast) =
            cast.filter(|_| !signature.is_prototyped && matches!(signature.result.underlying(), Kind::Void))
        {
            signature.result = cast.clone();
        }
        let (result, fixed) = (signature.result.clone(), signature.parameters.len());
        if arguments.len() < fixed {
            return Err(Error::Invalid("Too few arguments in function call."));
        } else if arguments.len() > fixed && signature.is_prototyped && !signature.is_variadic {
            return Err(Error::Invalid("Too many arguments in function call."));
        }
        check_passable(&result)?;
        self.inputs = None;
        if self.wants_only_type {
            return Ok(Value::constant(result.clone(), vec![0; result.size() as usize]));
        }
        self.check_callable(entry)?;

        // All are evaluated before any goes on the stack, which a call among them would overwrite.
        let arguments: Vec<_> = (arguments.iter().enumerate())
            .map(|(index, node)| self.argument(node, signature.parameters.get(index)))
            .collect::<Result<_, _>>()?;
        let mut registers: [Quad; 128] = std::array::from_fn(|number| self.context.target.register(number));
        let caller = registers[SP];
        let (mut top, mut passed) = (caller.preferred().wrapping_sub(RED_ZONE), Vec::new());
        for argument in arguments {
            let value = match argument {
                Argument::InRegisters(value) => value,
                Argument::Temporary(value) => {
                    pointer_to(&value.ty, self.push(&mut top, value.known_bytes()?)?)
                }
            };
            passed.extend(to_registers(&value)?);
        }
        registers[RESULT_REGISTERS].get_mut(..passed.len()).ok_or(TOO_LARGE)?.copy_from_slice(&passed);
        // The back chain, and the slot for the callee's link.
        self.push(&mut top, [caller.bytes(), [0; 16]].as_flattened())?;
        // The register's second word is the room that is left, and shrinks alike.
        registers[SP] =
            Quad::from_words(caller.words().map(|word| word.wrapping_sub(caller.preferred() - top)));

        let returned = self.context.target.call(entry, registers)?;
        let bytes = returned[RESULT_REGISTERS]
            .iter()
            .flat_map(|quad| quad.bytes())
            .skip(register_offset(&result) as usize);
        Ok(Value::constant(result.clone(), bytes.take(result.size() as usize).collect()))
    }

    fn callee(&mut self, function: &Node, arguments: &[Node]) -> Result<(u32, Signature), Error> {
        let function = match function {
            Node::Name(Name::Global(entry)) if entry.is_function() => {
                let chosen = self.overload(entry, arguments)?;
                self.lvalue(&Node::Name(Name::Global(chosen)))?
            }
            _ => self.lvalue(function)?,
        };
        let pointer = self.rvalue(function)?;
        match pointer.ty.as_pointer().map(|it| it.target.underlying()) {
            Some(Kind::Function(signature)) => Ok((pointer.to_address()?.number() as u32, signature.clone())),
            _ => Err(Error::Invalid("Only a function, or a pointer to one, can be called.")),
        }
    }

    /// Refuses code that need not take its arguments as its source says.
    fn check_callable(&self, entry: u32) -> Result<(), Error> {
        let (program, image) = (self.context.program, self.context.program.image());
        let symbol = image.function_at(entry, None).filter(|it| it.kind == SymbolKind::Function);
        Err(Error::Invalid(if program.overlays_at(entry) != [None] {
            "A function in an overlay cannot be called."
        } else if symbol.is_some_and(|it| it.name.contains('.'))
            || code_at(image, entry, None).is_some_and(|it| it.unit.marks_each_copy)
        {
            "The compiler has adapted this function to its callers, so it cannot be called."
        } else {
            return Ok(());
        }))
    }

    /// Converts an argument as C and C++ do.
    fn argument(&mut self, node: &Node, declared: Option<&Type>) -> Result<Argument, Error> {
        let value = self.lvalue(node)?;
        if let Some(reference) = declared.and_then(Type::as_reference) {
            return Ok(match cpp::bound(&value, reference)? {
                Some(address) => Argument::InRegisters(address),
                None => Argument::Temporary(self.converted(value, &reference.target)?),
            });
        }
        let value = self.rvalue(value)?;
        let promoted = match value.ty.underlying() {
            // An array that lies nowhere, such as a string, has not decayed.
            Kind::Array { is_vector: false, .. } if declared.is_none_or(|it| it.as_pointer().is_some()) => {
                return Ok(Argument::Temporary(value));
            }
            _ if value.ty.is_float() => Type::float(8),
            _ if value.ty.encoding().is_some() => number::promoted(&value.ty),
            _ => value.ty.clone(),
        };
        self.converted(value, declared.unwrap_or(&promoted)).map(Argument::InRegisters)
    }

    /// Puts `bytes` on the stack below `top`, and lowers that.
    fn push(&mut self, top: &mut u32, bytes: &[u8]) -> Result<Address, Error> {
        let Context { program, target, frame, .. } = &mut *self.context;
        frame.ok_or(AccessError::NotCallable)?;
        let room = top
            .checked_sub(bytes.len() as u32)
            .filter(|it| (program.image().end()..spe_isa::LS_SIZE).contains(it));
        *top = room.ok_or(Error::Invalid("The stack has no room for a call."))? & !15;
        target.write_ls(*top, bytes).map_err(|_| AccessError::NotCallable)?;
        Ok(Address::Local(*top))
    }
}

impl Context<'_> {
    /// The registers from 3 on with which the function of `frame` returns the value of `text`.
    pub(crate) fn result_registers(&mut self, frame: &Frame, text: &str) -> Result<Vec<Quad>, Error> {
        let value = self.value_of(text)?;
        let function =
            self.program.scopes_of(Some(frame)).swap_remove(0).function().map(|it| it.value_type(None));
        let result = match function.as_ref().map(Type::underlying) {
            Some(Kind::Function(signature)) => signature.result.clone(),
            _ => value.ty.clone(),
        };
        let value = Evaluator::new(self).referent(value)?;
        if let Some(reference) = result.as_reference() {
            return to_registers(&cpp::bound(&value, reference)?.ok_or(Error::NOT_IN_MEMORY)?);
        }
        match result.underlying() {
            Kind::Void => Ok(Vec::new()),
            _ => to_registers(&Evaluator::new(self).converted(value, &result)?),
        }
    }
}
