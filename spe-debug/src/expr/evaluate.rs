//! Evaluates a parsed expression against a stopped SPE.

use spe_abi::image::SymbolKind;

use super::number::{self, Number};
use super::operators::{self, array_of, convert, decayed, pointer_to};
use super::syntax::{Binary, Name, Node, Unary};
use super::value::member_path;
use super::{Context, Error, Value, cpp};
use crate::dwarf::types::{Kind, Type};
use crate::dwarf::{Address, Entry, Storage};

pub(super) type Evaluated = Result<Value, Error>;

pub(super) struct Evaluator<'c, 'a> {
    pub(super) context: &'c mut Context<'a>,
    /// Set for `sizeof` and `whatis`: assignments have no effect, and unreadable values are zero.
    pub(super) wants_only_type: bool,
    /// The memory that has been read, or `None` once the result depends on something else.
    pub(super) inputs: Option<Vec<(Address, u64)>>,
}

impl<'c, 'a> Evaluator<'c, 'a> {
    pub(super) fn new(context: &'c mut Context<'a>) -> Self {
        Evaluator { context, wants_only_type: false, inputs: Some(Vec::new()) }
    }

    pub(super) fn fetch(&mut self, value: Value) -> Evaluated {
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

    /// Dereferences a C++ reference. Any other value is returned as it is.
    pub(super) fn referent(&mut self, value: Value) -> Evaluated {
        match value.ty.clone().as_reference() {
            Some(reference) => Ok(Value::at(reference.target.clone(), self.fetch(value)?.to_address()?)),
            None => Ok(value),
        }
    }

    /// Evaluates `node` as an lvalue: references are followed, and arrays do not decay.
    pub(super) fn lvalue(&mut self, node: &Node) -> Evaluated {
        let value = self.evaluate(node)?;
        match (node, value.ty.underlying()) {
            (Node::Name(Name::Symbol(symbol)), Kind::Opaque(_)) => {
                Err(Error::UnknownType(symbol.name.clone()))
            }
            _ => self.referent(value),
        }
    }

    /// Converts an lvalue to an rvalue: arrays and functions decay, and anything else is fetched.
    pub(super) fn rvalue(&mut self, value: Value) -> Evaluated {
        decayed(&value).map_or_else(|| self.fetch(value), Ok)
    }

    fn operand(&mut self, node: &Node) -> Evaluated {
        let value = self.lvalue(node)?;
        self.rvalue(value)
    }

    pub(super) fn truth(&mut self, node: &Node) -> Result<bool, Error> {
        Ok(Number::of(&self.operand(node)?)?.is_true())
    }

    /// Evaluates `node`. The result may not have been fetched yet.
    pub(super) fn evaluate(&mut self, node: &Node) -> Evaluated {
        match node {
            Node::Literal(value) => Ok(value.clone().with_is_literal(true)),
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
            Node::Call(operands) => self.call(operands, None),
            Node::Array(elements) => {
                let is_literal = |(node, _): (&Node, _)| {
                    matches!(node, Node::Array(_) | Node::Literal(_) | Node::Unary(Unary::Negate, _))
                };
                Ok(self.array(elements)?.with_is_literal(node.descendants().all(is_literal)))
            }
        }
    }

    fn name(&mut self, name: &Name) -> Evaluated {
        let Context { program, frame, .. } = *self.context;
        match name {
            Name::Global(entry) => Ok(self.context.variable(entry, frame)),
            Name::Local(name) => {
                let scopes = program.scopes_of(frame);
                let entry = scopes.iter().find_map(|scope| scope.local(name));
                Ok(self.automatic(&entry.ok_or_else(|| Error::NoSymbol(name.clone()))?, frame))
            }
            Name::InFunction(function, name) => {
                let depth = frame.ok_or(Error::Invalid("No frame selected."))?.call.depth;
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

    fn conditional(&mut self, [condition, then, otherwise]: &[Node; 3]) -> Evaluated {
        let chosen = if self.truth(condition)? { then } else { otherwise };
        self.evaluate(chosen)
    }

    fn unary(&mut self, operator: Unary, operand: &Node) -> Evaluated {
        match operator {
            Unary::SizeOf => {
                let ty = self.type_of(operand)?;
                Ok(Value::size_of(ty.as_reference().map_or(&ty, |reference| &reference.target)))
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
                let value = self.lvalue(operand)?;
                self.dereference(value)
            }
            _ => operators::unary(operator, &self.operand(operand)?),
        }
    }

    fn dereference(&mut self, value: Value) -> Evaluated {
        if let Kind::Array { element, .. } = value.ty.underlying() {
            return Ok(value.element(element, 0));
        }
        let pointer = self.rvalue(value)?;
        let target = match pointer.ty.as_pointer() {
            Some(to) if matches!(to.target.underlying(), Kind::Void) => {
                return Err(Error::Invalid("Attempt to dereference a generic pointer."));
            }
            Some(to) => to.target.clone(),
            // GDB takes a bare number for the address of an `int`.
            None if matches!(Number::of(&pointer), Ok(Number::Integer(_))) => Type::int(),
            None => return Err(Error::Invalid("Attempt to take contents of a non-pointer value.")),
        };
        Ok(Value::at(target, pointer.to_address()?))
    }

    fn binary(&mut self, operator: Binary, left: &Node, right: &Node) -> Evaluated {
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

    pub(super) fn arithmetic(&self, operator: Binary, left: &Value, right: &Value) -> Evaluated {
        match operators::binary(operator, left, right) {
            Err(Error::DivisionByZero) if self.wants_only_type => {
                Ok(Value::integer(number::common_type(&left.ty, &right.ty), 0))
            }
            result => result,
        }
    }

    fn index(&mut self, array: &Node, index: &Node) -> Evaluated {
        let (array, index) = (self.lvalue(array)?, self.operand(index)?);
        match array.ty.underlying() {
            Kind::Array { element, length, is_vector } => {
                let index = index.to_integer()?;
                let is_within = u64::try_from(index).is_ok_and(|index| Some(index) < *length);
                match array.address() {
                    _ if is_within => Ok(array.element(element, index as u64)),
                    Some(address) if !is_vector => Ok(Value::at(
                        element.clone(),
                        address.offset((index as i64).wrapping_mul(element.size() as i64)),
                    )),
                    _ => Err(Error::Invalid("no such vector element")),
                }
            }
            _ if array.ty.as_pointer().is_some() || index.ty.as_pointer().is_some() => {
                let sum = operators::binary(Binary::Add, &self.fetch(array)?, &index)?;
                self.dereference(sum)
            }
            _ => Err(Error::NotSubscriptable(array.type_name())),
        }
    }

    fn repeat(&mut self, first: &Node, count: &Node) -> Evaluated {
        let (first, count) = (self.lvalue(first)?, self.operand(count)?.to_integer()?);
        let address =
            first.address().ok_or(Error::Invalid("Only values in memory can be extended with '@'."))?;
        let count = u64::try_from(count).ok().filter(|&count| count != 0);
        Ok(Value::at(
            array_of(&first.ty, count.ok_or(Error::Invalid("Non-positive repeat count."))?)?,
            address,
        ))
    }

    /// Selects a member. As in GDB, `.` and `->` are the same.
    fn member(&mut self, record: &Node, name: &str) -> Evaluated {
        let mut value = self.lvalue(record)?;
        if value.ty.as_pointer().is_some() || matches!(value.ty.underlying(), Kind::Array { .. }) {
            value = self.dereference(value)?;
        }
        let Kind::Record(record) = value.ty.underlying() else {
            return Err(Error::Invalid("Attempt to extract a component of a value that is not a structure."));
        };
        let Some(path) = member_path(record, name) else {
            return Err(if cpp::has_method(&value.ty, name) {
                Error::Invalid("The debugger cannot call a method.")
            } else {
                Error::NoMember(name.into())
            });
        };
        Ok(path.iter().fold(value, |value, member| value.member(member)))
    }

    fn cast(&mut self, ty: &Type, operand: &Node) -> Evaluated {
        let value = match operand {
            Node::Call(operands) => self.call(operands, Some(ty))?,
            _ => self.evaluate(operand)?,
        };
        let value = cpp::as_base(self.referent(value)?, ty)?;
        let is_aggregate = matches!(ty.underlying(), Kind::Record(_) | Kind::Array { is_vector: false, .. });
        match (value.address(), ty.underlying()) {
            (Some(address), Kind::Pointer(reference)) if reference.sign != "*" => {
                let adjustment = cpp::class_adjustment(&value.ty, &reference.target)?;
                Ok(Value::at(reference.target.clone(), address.offset(adjustment)))
            }
            (Some(address), _) if is_aggregate || matches!(value.ty.underlying(), Kind::Opaque(_)) => {
                Ok(Value::at(ty.clone(), address))
            }
            _ => self.converted(value, ty),
        }
    }

    pub(super) fn converted(&mut self, value: Value, ty: &Type) -> Evaluated {
        let value = if ty.encoding().is_some() { self.rvalue(value)? } else { self.fetch(value)? };
        if let (Some(from), Some(to)) = (value.ty.as_pointer(), ty.as_pointer())
            && let adjustment = cpp::class_adjustment(&from.target, &to.target)?
            && adjustment != 0
            && value.to_integer()? != 0
        {
            return convert(&pointer_to(&to.target, value.to_address()?.offset(adjustment)), ty);
        }
        convert(&cpp::as_base(value, ty)?, ty)
    }

    fn array(&mut self, nodes: &[Node]) -> Evaluated {
        let mut elements: Vec<Value> = Vec::new();
        for node in nodes {
            let element = self.lvalue(node)?;
            let size = element.ty.size().saturating_mul(nodes.len() as u64);
            if size > super::value::MAX_SIZE {
                return Err(Error::TooLarge(size));
            }
            elements.push(self.fetch(element)?);
        }
        // The element type is the common type of the numbers.
        let wider = |a: Type, b: Type| match (a.underlying(), b.underlying()) {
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
}
