//! C's operators and conversions, on values that have been fetched.

use super::number::{self, Number};
use super::syntax::{Binary, MAX_NESTING, Unary};
use super::value::MAX_SIZE;
use super::{Error, Value};
use crate::dwarf::Address;
use crate::dwarf::types::Signedness::Signed;
use crate::dwarf::types::{Kind, Type};

/// The most elements that an operator works on. The SPU's vectors have at most 16.
const MAX_LANES: u64 = 256;

pub(super) fn pointer_to(ty: &Type, address: Address) -> Value {
    let pointer = if matches!(address, Address::Main(_)) { ty.ea_pointer() } else { ty.pointer() };
    Value::integer(pointer, address.number().into())
}

/// The pointer that an array or function in memory decays to.
pub(super) fn decayed(value: &Value) -> Option<Value> {
    match value.ty.underlying() {
        Kind::Array { element, is_vector: false, .. } => Some(pointer_to(element, value.address()?)),
        Kind::Function(_) => Some(pointer_to(&value.ty, value.address()?)),
        _ => None,
    }
}

/// An array type, with a limit on its depth: through the history, expressions could otherwise nest arrays
/// without end.
pub(super) fn array_of(element: &Type, length: u64) -> Result<Type, Error> {
    if element.depth() > MAX_NESTING { Err(Error::TooDeep) } else { Ok(element.array(Some(length))) }
}

pub(super) fn joined(ty: Type, parts: impl Iterator<Item = Result<Value, Error>>) -> Result<Value, Error> {
    if ty.size() > MAX_SIZE {
        return Err(Error::TooLarge(ty.size()));
    }
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend(part?.known_bytes()?);
    }
    bytes.resize(ty.size() as usize, 0);
    Ok(Value::constant(ty, bytes))
}

/// One lane of a vector. A scalar is broadcast to all lanes.
fn lane(value: &Value, index: u64) -> Value {
    value.ty.as_vector().map_or_else(|| value.clone(), |(element, _)| value.element(element, index))
}

fn lanes(vector: &Type) -> Option<(&Type, u64)> {
    vector.as_vector().filter(|(element, length)| *length <= MAX_LANES && element.encoding().is_some())
}

pub(super) fn unary(operator: Unary, value: &Value) -> Result<Value, Error> {
    if operator == Unary::Not {
        return Ok(Value::int((!Number::of(value)?.is_true()).into()));
    }
    let apply = |value: &Value, ty: Type| match (operator, Number::of(value)?) {
        (Unary::Negate, Number::Float(number)) => Ok(Value::float(ty, -number)),
        (Unary::Negate, Number::Integer(number)) => Ok(Value::integer(ty, number.wrapping_neg())),
        (Unary::Complement, number) => number::apply(Binary::BitXor, number, Number::Integer(-1), ty),
        (_, number) => Ok(number.to_value(ty)),
    };
    match lanes(&value.ty) {
        Some((element, length)) => {
            joined(value.ty.clone(), (0..length).map(|index| apply(&lane(value, index), element.clone())))
        }
        None => Ok(apply(value, number::promoted(&value.ty))?.with_is_literal(value.is_literal)),
    }
}

pub(super) fn binary(operator: Binary, a: &Value, b: &Value) -> Result<Value, Error> {
    if let Some(vector) = [a, b].into_iter().find(|value| lanes(&value.ty).is_some()) {
        return on_vectors(operator, a, b, &vector.ty);
    }
    let is_equality = matches!(operator, Binary::Equal | Binary::NotEqual);
    if is_equality && [a, b].iter().all(|it| matches!(it.ty.underlying(), Kind::Record(_))) {
        let is_same = a.known_bytes()? == b.known_bytes()?;
        return Ok(Value::int((is_same == (operator == Binary::Equal)).into()));
    }
    let (x, y) = (Number::of(a)?, Number::of(b)?);
    let stride = |target: &Type| i128::from(target.size().max(1));
    let moved = |pointer: &Value, target, count: i128| {
        Ok(Value::integer(
            pointer.ty.clone(),
            pointer.to_integer()?.wrapping_add(count.wrapping_mul(stride(target))),
        ))
    };
    match (operator, a.ty.as_pointer(), b.ty.as_pointer(), x, y) {
        (Binary::Subtract, Some(left), Some(right), ..) if stride(&left.target) == stride(&right.target) => {
            let ty = Type::integer(a.ty.size(), Signed);
            Ok(Value::integer(ty, (x.integer() - y.integer()) / stride(&left.target)))
        }
        (Binary::Add, Some(to), None, _, Number::Integer(count)) => moved(a, &to.target, count),
        (Binary::Subtract, Some(to), None, _, Number::Integer(count)) => {
            moved(a, &to.target, count.wrapping_neg())
        }
        (Binary::Add, None, Some(to), Number::Integer(count), _) => moved(b, &to.target, count),
        (Binary::Add | Binary::Subtract, Some(_), ..) | (Binary::Add | Binary::Subtract, _, Some(_), ..) => {
            Err(Error::Invalid(
                "A pointer takes only an integer, or in a subtraction a pointer to the same type.",
            ))
        }
        (Binary::ShiftLeft | Binary::ShiftRight, ..) => {
            number::apply(operator, x, y, number::promoted(&a.ty))
        }
        _ => number::apply(operator, x, y, number::common_type(&a.ty, &b.ty))
            .map(|result| result.with_is_literal(a.is_literal && b.is_literal)),
    }
}

/// Applies an operator lane by lane. A comparison holds if it holds in all lanes, as in IBM's language
/// extensions.
fn on_vectors(operator: Binary, a: &Value, b: &Value, vector: &Type) -> Result<Value, Error> {
    let (element, length) = lanes(vector).ok_or(Error::NOT_A_NUMBER)?;
    let fits = |(other, count): (&Type, u64)| count == length && other.is_float() == element.is_float();
    if ![a, b].iter().all(|value| value.ty.as_vector().is_none_or(fits)) {
        return Err(Error::Invalid("Cannot perform operation on vectors with different types"));
    }
    let each = |operator| {
        (0..length).map(move |index| {
            number::apply(
                operator,
                Number::of(&lane(a, index))?,
                Number::of(&lane(b, index))?,
                element.clone(),
            )
        })
    };
    if operator.compares(None).is_none() {
        return joined(vector.clone(), each(operator));
    }
    let negated = operator == Binary::NotEqual;
    let mut truths = each(if negated { Binary::Equal } else { operator });
    let all = truths.try_fold(true, |all, truth| Ok::<_, Error>(all && truth?.to_integer()? != 0))?;
    Ok(Value::int((all != negated).into()))
}

/// Converts as an assignment or a cast does.
pub(super) fn convert(value: &Value, ty: &Type) -> Result<Value, Error> {
    let is_quadword = value.ty.is_register() || value.ty.as_vector().is_some();
    match (ty.underlying(), value.ty.underlying()) {
        (Kind::Void, _) => Ok(Value::void()),
        // The preferred slot of a register.
        _ if ty.encoding().is_some() && value.ty.is_register() => {
            Ok(value.part(crate::dwarf::Piece::preferred_offset(ty.size()), ty.clone()))
        }
        _ if ty.encoding().is_some() && value.ty.encoding().is_some() => match Number::of(value) {
            Err(_) if ty.encoding() == value.ty.encoding() && ty.size() == value.ty.size() => {
                Ok(value.part(0, ty.clone()))
            }
            Ok(_) if ty.encoding() == Some(crate::dwarf::types::Encoding::Complex) => {
                Err(Error::INVALID_CAST)
            }
            Ok(Number::Float(number))
                if ty.is_float() && (value.ty.size(), ty.size()) == (8, 4) && !value.is_literal =>
            {
                Ok(Value::integer(ty.clone(), number::rounded_to_single(number).into()))
            }
            number => Ok(number?.to_value(ty.clone()).with_is_literal(value.is_literal)),
        },
        // A list in braces, or a string.
        (
            Kind::Array { element, length: Some(room), .. },
            Kind::Array { element: given, length: Some(length), is_vector: false },
        ) => {
            let ends_string = given.is_character() && length.checked_sub(1) == Some(*room);
            if length > room && !ends_string {
                return Err(Error::Invalid("Too many array elements"));
            }
            let count = *length.min(room).min(&MAX_SIZE);
            joined(
                ty.clone(),
                (0..count).map(|index| {
                    convert(&value.element(given, index).with_is_literal(value.is_literal), element)
                }),
            )
        }
        (Kind::Array { element, length: Some(length), is_vector: true }, Kind::Base { .. })
            if ty.size() != value.ty.size() =>
        {
            joined(ty.clone(), (0..*length.min(&MAX_LANES)).map(|_| convert(value, element)))
        }
        (Kind::Array { .. } | Kind::Record(_), _) if ty.size() == value.ty.size() && value.bits.is_none() => {
            Ok(value.part(0, ty.clone()))
        }
        _ if is_quadword && ty.size() == value.ty.size() => Ok(value.part(0, ty.clone())),
        (Kind::Pointer(_), Kind::Array { .. }) => Err(Error::Invalid(
            "The debugger does not allocate memory in the program, so it has no address for this.",
        )),
        _ => Err(Error::INVALID_CAST),
    }
}
