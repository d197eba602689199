//! Evaluates a parsed expression against a stopped SPE.

use spe_abi::image::SymbolKind;
use spe_isa::Quad;

use super::number::{self, Number};
use super::operators::{self, array_of, convert, decayed, pointer_to};
use super::syntax::{Binary, Name, Node, Unary};
use super::value::{member_path, read};
use super::{Context, Error, Value};
use crate::dwarf::types::{Kind, Type};
use crate::dwarf::{Address, Entry, Piece, Saved, Storage};

type Outcome = Result<Value, Error>;

pub(super) struct Evaluator<'c, 'a> {
    context: &'c mut Context<'a>,
    /// For `sizeof` and `whatis`: nothing is changed, and what cannot be read is zero.
    wants_only_type: bool,
    /// The memory that has been read, or `None` once the result depends on something else.
    pub(super) inputs: Option<Vec<(Address, u64)>>,
}

impl<'c, 'a> Evaluator<'c, 'a> {
    pub(super) fn new(context: &'c mut Context<'a>) -> Self {
        Evaluator { context, wants_only_type: false, inputs: Some(Vec::new()) }
    }

    pub(super) fn fetch(&mut self, value: Value) -> Outcome {
        if value.is_fetched() {
            return Ok(value);
        }
        for piece in &value.pieces {
            match (&piece.storage, &mut self.inputs) {
                (Storage::Memory(address), Some(inputs)) if !inputs.contains(&(*address, piece.size)) => {
                    inputs.push((*address, piece.size));
                }
                (Storage::Register(..) | Storage::Special(..) | Storage::Pc, _) => self.inputs = None,
                _ => {}
            }
        }
        if self.wants_only_type && value.ty.size() <= super::value::MAX_SIZE {
            let zeroes = vec![0; value.ty.size() as usize];
            let found = value.clone().fetched(self.context.program, self.context.target).ok();
            return Ok(found.filter(|it| it.bytes().is_some()).unwrap_or(Value::constant(value.ty, zeroes)));
        }
        self.context.fetch(value)
    }

    pub(super) fn type_of(&mut self, node: &Node) -> Result<Type, Error> {
        let before = (std::mem::replace(&mut self.wants_only_type, true), self.inputs.clone());
        let result = self.evaluate(node);
        (self.wants_only_type, self.inputs) = before;
        Ok(result?.ty)
    }

    /// What a reference refers to, and anything else as it is.
    fn referent(&mut self, value: Value) -> Outcome {
        match value.ty.clone().plain() {
            Kind::Pointer(reference) if reference.sign != "*" => {
                Ok(Value::at(reference.target.clone(), self.fetch(value)?.to_address()?))
            }
            _ => Ok(value),
        }
    }

    fn object(&mut self, node: &Node) -> Outcome {
        let value = self.evaluate(node)?;
        match (node, value.ty.plain()) {
            (Node::Name(Name::Symbol(symbol)), Kind::Opaque(_)) => {
                Err(Error::UnknownType(symbol.name.clone()))
            }
            _ => self.referent(value),
        }
    }

    fn operand_of(&mut self, value: Value) -> Outcome {
        decayed(&value).map_or_else(|| self.fetch(value), Ok)
    }

    fn operand(&mut self, node: &Node) -> Outcome {
        let value = self.object(node)?;
        self.operand_of(value)
    }

    pub(super) fn truth(&mut self, node: &Node) -> Result<bool, Error> {
        Ok(Number::of(&self.operand(node)?)?.is_true())
    }

    /// The result may not have been fetched yet.
    pub(super) fn evaluate(&mut self, node: &Node) -> Outcome {
        match node {
            Node::Literal(value) => Ok(value.clone().literal_if(true)),
            Node::Name(name) => self.name(name),
            Node::Register(register) => {
                Ok(register.value(&self.context.frame.ok_or(Error::NO_REGISTERS)?.call))
            }
            Node::History(number) => self.context.variables.history(*number),
            Node::HistoryBack(back) => self.context.variables.history_back(*back),
            Node::Variable(name) => Ok(self.context.variables.get(name)),
            Node::Unary(operator, operand) => self.unary(*operator, operand),
            Node::Binary(operator, both) => self.binary(*operator, &both[0], &both[1]),
            Node::Assign(operator, both) => {
                self.assignment(*operator, &both[0], &both[1]).map(|(_, new)| new)
            }
            Node::Postfix(step, place) => {
                self.assignment(Some(*step), place, &Node::Literal(Value::int(1))).map(|(old, _)| old)
            }
            Node::Conditional(all) => self.conditional(all),
            Node::Member(record, name) => self.member(record, name),
            Node::Cast(ty, operand) => self.cast(ty, operand),
            Node::Array(elements) => {
                let is_literal = |(node, _): (&Node, _)| {
                    matches!(node, Node::Array(_) | Node::Literal(_) | Node::Unary(Unary::Negate, _))
                };
                Ok(self.array(elements)?.literal_if(node.descendants().all(is_literal)))
            }
        }
    }

    fn name(&mut self, name: &Name) -> Outcome {
        let Context { program, frame, .. } = *self.context;
        match name {
            Name::Global(entry) => Ok(self.context.variable(entry, frame)),
            Name::Local(name) => {
                let scopes = program.scopes_of(frame);
                let entry = scopes.iter().find_map(|scope| scope.local(name));
                Ok(self.automatic(&entry.ok_or_else(|| Error::NoSymbol(name.clone()))?, frame))
            }
            Name::InFunction(function, name) => {
                let depth = frame.ok_or(Error::Misuse("No frame selected."))?.call.depth;
                let frames = program.frames(self.context.target).filter(|it| it.call.depth >= depth);
                let found = frames.into_iter().find_map(|frame| {
                    let scope = program.scopes_of(Some(&frame)).swap_remove(0);
                    scope.function().filter(|own| own.name() == function.name())?;
                    Some((scope.local(name)?, frame))
                });
                let (entry, frame) =
                    found.ok_or_else(|| Error::NotExecuting(function.name().unwrap_or_default()))?;
                Ok(self.automatic(&entry, Some(&frame)))
            }
            Name::Symbol(symbol) => {
                let is_code = matches!(symbol.kind, SymbolKind::Function | SymbolKind::Label);
                let ty = if is_code {
                    Type::code()
                } else {
                    Kind::Opaque("<data variable, no debug info>").into()
                };
                Ok(Value::at(ty, Address::Local(symbol.address)))
            }
        }
    }

    fn automatic(&mut self, entry: &Entry, frame: Option<&crate::dwarf::Frame>) -> Value {
        if !entry.has_fixed_location() {
            self.inputs = None;
        }
        self.context.variable(entry, frame)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Node; 3]) -> Outcome {
        let chosen = if self.truth(condition)? { then } else { otherwise };
        self.evaluate(chosen)
    }

    fn unary(&mut self, operator: Unary, operand: &Node) -> Outcome {
        match operator {
            Unary::SizeOf => {
                let ty = self.type_of(operand)?;
                Ok(Value::size_of(match ty.plain() {
                    Kind::Pointer(reference) if reference.sign != "*" => &reference.target,
                    _ => &ty,
                }))
            }
            Unary::AddressOf => {
                let value = self.evaluate(operand)?;
                let value = self.referent(value)?;
                Ok(pointer_to(
                    &value.ty,
                    value.address().filter(|_| value.bits.is_none()).ok_or(Error::NOT_IN_MEMORY)?,
                ))
            }
            Unary::Dereference => {
                let value = self.object(operand)?;
                self.dereference(value)
            }
            _ => operators::unary(operator, &self.operand(operand)?),
        }
    }

    fn dereference(&mut self, value: Value) -> Outcome {
        if let Kind::Array { element, .. } = value.ty.plain() {
            return Ok(value.element(element, 0));
        }
        let pointer = self.operand_of(value)?;
        let target = match pointer.ty.as_pointer() {
            Some(to) if matches!(to.target.plain(), Kind::Void) => {
                return Err(Error::Misuse("Attempt to dereference a generic pointer."));
            }
            Some(to) => to.target.clone(),
            // GDB takes a bare number for the address of an `int`.
            None if matches!(Number::of(&pointer), Ok(Number::Integer(_))) => Type::int(),
            None => return Err(Error::Misuse("Attempt to take contents of a non-pointer value.")),
        };
        Ok(Value::at(target, pointer.to_address()?))
    }

    fn binary(&mut self, operator: Binary, left: &Node, right: &Node) -> Outcome {
        match operator {
            Binary::Comma => self.evaluate(left).and_then(|_| self.evaluate(right)),
            Binary::And => Ok(Value::int((self.truth(left)? && self.truth(right)?).into())),
            Binary::Or => Ok(Value::int((self.truth(left)? || self.truth(right)?).into())),
            Binary::Index => self.index(left, right),
            Binary::Repeat => self.repeat(left, right),
            _ => {
                let (left, right) = (self.operand(left)?, self.operand(right)?);
                self.arithmetic(operator, &left, &right)
            }
        }
    }

    fn arithmetic(&self, operator: Binary, left: &Value, right: &Value) -> Outcome {
        match operators::binary(operator, left, right) {
            Err(Error::DivisionByZero) if self.wants_only_type => {
                Ok(Value::integer(number::common_type(&left.ty, &right.ty), 0))
            }
            result => result,
        }
    }

    fn index(&mut self, array: &Node, index: &Node) -> Outcome {
        let (array, index) = (self.object(array)?, self.operand(index)?);
        match array.ty.plain() {
            Kind::Array { element, length, is_vector } => {
                let index = index.to_integer()?;
                let is_within = u64::try_from(index).is_ok_and(|index| Some(index) < *length);
                match array.address() {
                    _ if is_within => Ok(array.element(element, index as u64)),
                    Some(address) if !is_vector => Ok(Value::at(
                        element.clone(),
                        address.offset((index as i64).wrapping_mul(element.size() as i64)),
                    )),
                    _ => Err(Error::Misuse("no such vector element")),
                }
            }
            _ if array.ty.as_pointer().is_some() || index.ty.as_pointer().is_some() => {
                let sum = operators::binary(Binary::Add, &self.fetch(array)?, &index)?;
                self.dereference(sum)
            }
            _ => Err(Error::NotSubscriptable(array.type_name())),
        }
    }

    fn repeat(&mut self, first: &Node, count: &Node) -> Outcome {
        let (first, count) = (self.object(first)?, self.operand(count)?.to_integer()?);
        let address =
            first.address().ok_or(Error::Misuse("Only values in memory can be extended with '@'."))?;
        let count = u64::try_from(count).ok().filter(|&count| count != 0);
        Ok(Value::at(
            array_of(&first.ty, count.ok_or(Error::Misuse("Non-positive repeat count."))?)?,
            address,
        ))
    }

    /// As in GDB, `.` and `->` are the same.
    fn member(&mut self, record: &Node, name: &str) -> Outcome {
        let mut value = self.object(record)?;
        if value.ty.as_pointer().is_some() || matches!(value.ty.plain(), Kind::Array { .. }) {
            value = self.dereference(value)?;
        }
        let Kind::Record(record) = value.ty.plain() else {
            return Err(Error::Misuse("Attempt to extract a component of a value that is not a structure."));
        };
        let path = member_path(record, name).ok_or_else(|| Error::NoMember(name.into()))?;
        Ok(path.iter().fold(value, |value, member| value.member(member)))
    }

    fn cast(&mut self, ty: &Type, operand: &Node) -> Outcome {
        let value = self.evaluate(operand)?;
        let value = self.referent(value)?;
        let is_aggregate = matches!(ty.plain(), Kind::Record(_) | Kind::Array { is_vector: false, .. });
        match (value.address(), ty.plain()) {
            (Some(address), Kind::Pointer(reference)) if reference.sign != "*" => {
                Ok(Value::at(reference.target.clone(), address))
            }
            (Some(address), _) if is_aggregate || matches!(value.ty.plain(), Kind::Opaque(_)) => {
                Ok(Value::at(ty.clone(), address))
            }
            _ => self.converted(value, ty),
        }
    }

    fn converted(&mut self, value: Value, ty: &Type) -> Outcome {
        let value = if ty.encoding().is_some() { self.operand_of(value)? } else { self.fetch(value)? };
        convert(&value, ty)
    }

    fn array(&mut self, nodes: &[Node]) -> Outcome {
        let mut elements: Vec<Value> = Vec::new();
        for node in nodes {
            let element = self.object(node)?;
            let size = element.ty.size().saturating_mul(nodes.len() as u64);
            if size > super::value::MAX_SIZE {
                return Err(Error::TooLarge(size));
            }
            elements.push(self.fetch(element)?);
        }
        // Numbers take the widest of their types.
        let wider = |a: Type, b: Type| match (a.plain(), b.plain()) {
            (Kind::Base { .. }, Kind::Base { .. })
                if a.encoding() != b.encoding() || a.size() != b.size() =>
            {
                number::common_type(&a, &b)
            }
            _ => a,
        };
        let ty = elements.iter().map(|element| element.ty.clone()).reduce(wider).unwrap_or_else(Type::int);
        operators::joined(array_of(&ty, elements.len() as u64)?, elements.iter().map(|it| convert(it, &ty)))
    }

    /// The old value, if there is an operator, and the new.
    fn assignment(
        &mut self,
        operator: Option<Binary>,
        left: &Node,
        right: &Node,
    ) -> Result<(Value, Value), Error> {
        let place = self.object(left)?;
        let mut new = self.object(right)?;
        let mut old = Value::void();
        if let Some(operator) = operator {
            old = self.operand_of(place.clone())?;
            new = self.operand_of(new)?;
            new = self.arithmetic(operator, &old, &new)?;
        }
        if let Node::Variable(name) = left {
            let new = self.fetch(new)?;
            if !self.wants_only_type {
                self.context.variables.set(name, new.clone());
            }
            return Ok((old, new));
        }
        Ok((old, self.assign(place, new)?))
    }

    pub(super) fn assign(&mut self, mut place: Value, new: Value) -> Outcome {
        if place.is_frozen {
            return Err(Error::Misuse("Left operand of assignment is not a modifiable lvalue."));
        }
        place = place.in_its_place();
        // A scalar goes to the preferred slot of a register.
        if place.ty.is_register() && new.ty.encoding().is_some() {
            place = place.part(0, number::promoted(&new.ty));
        }
        let mut bytes = self.converted(new, &place.ty)?.known_bytes()?.to_vec();
        place.missing().map_or(Ok(()), |_| Err(Error::OptimisedOut))?;
        let is_fixed = |piece: &Piece| {
            matches!(piece.storage, Storage::Constant(_) | Storage::Register(Saved::StackPointer(_), _))
        };
        if place.pieces.is_empty() || place.pieces.iter().any(is_fixed) {
            return Err(Error::NOT_AN_LVALUE);
        }
        if let Some(bits) = &place.bits {
            let around = match &place.pieces[..] {
                [Piece { storage: Storage::Variable(name, offset), size }] => {
                    let holder = Type::char().array(Some(*size));
                    self.context.variables.get(name).part(*offset, holder).known_bytes()?.to_vec()
                }
                pieces => read(pieces, self.context.program, self.context.target)?,
            };
            let shift = 8 * around.len() as u32 - bits.end;
            let mask = ((1 << bits.len()) - 1) << shift;
            let merged = number::unsigned(&around) & !mask | number::unsigned(&bytes) << shift & mask;
            bytes = merged.to_be_bytes()[16 - around.len()..].to_vec();
        }
        let mut rest = &bytes[..];
        for piece in place.pieces.iter().filter(|_| !self.wants_only_type) {
            let part = rest.split_off(..piece.size as usize).ok_or(Error::INVALID_CAST)?;
            store(self.context, &piece.storage, part)?;
        }
        Ok(place.holding(bytes))
    }
}

fn store(context: &mut Context<'_>, storage: &Storage, bytes: &[u8]) -> Result<(), Error> {
    let target = &mut *context.target;
    let patched = |old: Quad, offset: u64| {
        let mut new = old.bytes();
        new[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Quad::from_bytes(new)
    };
    let result = match *storage {
        Storage::Memory(address) => context.program.write(target, address, bytes),
        Storage::Register(Saved::Register(number), offset) => {
            target.set_register(number.into(), patched(target.register(number.into()), offset))
        }
        Storage::Register(Saved::Memory(slot), offset) => {
            target.write_ls((slot & !15) + offset as u32, bytes)
        }
        Storage::Special(register, offset) => {
            target.set_special(register, patched(target.special(register).unwrap_or_default(), offset))
        }
        Storage::Pc => target.set_pc(number::unsigned(bytes) as u32 & (spe_isa::LS_SIZE - 4)),
        Storage::Variable(ref name, offset) => return context.variables.patch(name, offset, bytes),
        _ => return Err(Error::NOT_AN_LVALUE),
    };
    Ok(result?)
}
