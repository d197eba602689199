//! The rules that C++ adds to conversions and calls: base classes, references and overloads.

use super::evaluate::{Evaluated, Evaluator};
use super::operators::pointer_to;
use super::syntax::Node;
use super::{Error, Value, number, type_names};
use crate::dwarf::Entry;
use crate::dwarf::types::{Kind, Pointer, Signature, Type};

/// The most classes that are searched for a base.
const MAX_BASES: usize = 256;

/// How well an argument suits a parameter, the best first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    Exact,
    /// Another name for the same bits, as `long` is for `int`.
    SameRepresentation,
    Promotion,
    Conversion,
    Ellipsis,
}

/// Whether two types are one, typedefs and qualifiers aside.
fn is_same(a: &Type, b: &Type) -> bool {
    match (a.underlying(), b.underlying()) {
        (Kind::Base { .. }, Kind::Base { .. }) => (a.encoding(), a.size()) == (b.encoding(), b.size()),
        (Kind::Enum(a), Kind::Enum(b)) => a.name == b.name,
        (Kind::Record(a), Kind::Record(b)) => a.name == b.name,
        (Kind::Pointer(a), Kind::Pointer(b)) => is_same(&a.target, &b.target),
        (Kind::Array { element: x, .. }, Kind::Array { element: y, .. }) => {
            a.size() == b.size() && is_same(x, y)
        }
        (Kind::Void, Kind::Void) | (Kind::Function(_), Kind::Function(_)) => true,
        _ => false,
    }
}

/// The bases of `derived`, direct or not, each with its offset in bytes unless it is virtual.
fn bases(derived: &Type) -> Vec<(Type, Option<u64>)> {
    let mut classes = vec![(derived.clone(), Some(0))];
    for index in 0..MAX_BASES {
        let Some((class, start)) = classes.get(index).cloned() else { break };
        let Kind::Record(record) = class.underlying() else { continue };
        let direct = record.members().iter().filter(|member| member.is_base);
        classes.extend(
            direct.map(|base| {
                (base.ty.clone(), start.zip(base.position).map(|(start, bits)| start + bits / 8))
            }),
        );
    }
    classes.split_off(1)
}

/// Where `base` begins in `derived`, in bytes. `None` if it is no base of it.
fn base_offset(derived: &Type, base: &Type) -> Result<Option<u64>, Error> {
    let found = bases(derived).into_iter().find(|(class, _)| is_same(class, base));
    found
        .map(|(_, offset)| offset.ok_or(Error::Invalid("The debugger cannot find a virtual base class.")))
        .transpose()
}

pub(super) fn has_method(class: &Type, name: &str) -> bool {
    bases(class).iter().map(|(base, _)| base).chain([class]).any(|class| {
        matches!(class.underlying(), Kind::Record(record) if record.methods().iter().any(|(own, ..)| own == name))
    })
}

/// What to add to the address of a `from` to get that of the `to` which it has as a base, or is a base of.
pub(super) fn class_adjustment(from: &Type, to: &Type) -> Result<i64, Error> {
    Ok(match base_offset(from, to)? {
        Some(offset) => offset as i64,
        None => -(base_offset(to, from)?.unwrap_or(0) as i64),
    })
}

/// The part of `value` that is its base class `base`, or else all of it.
pub(super) fn as_base(value: Value, base: &Type) -> Evaluated {
    Ok(base_offset(&value.ty, base)?.map_or(value.clone(), |offset| value.part(offset, base.clone())))
}

/// The address that `reference` takes when it is bound to `value`. `None` if that needs a temporary.
pub(super) fn bound(value: &Value, reference: &Pointer) -> Result<Option<Value>, Error> {
    let value = as_base(value.clone(), &reference.target)?;
    let address = value.address().filter(|_| value.bits.is_none() && is_same(&value.ty, &reference.target));
    if address.is_none() && reference.sign == "&" && !is_const(&reference.target) {
        return Err(Error::Invalid("A reference that is not const needs a variable of its type, in memory."));
    }
    Ok(address.map(|address| pointer_to(&reference.target, address)))
}

fn is_const(ty: &Type) -> bool {
    match ty.kind() {
        Kind::Qualified { qualifier: "const", .. } => true,
        Kind::Qualified { target, .. } | Kind::Alias { target, .. } => is_const(target),
        _ => false,
    }
}

/// `None` if `given` does not convert to `parameter`.
fn rank(given: &Type, parameter: &Type) -> Option<Rank> {
    let [given, parameter] = [given, parameter].map(|ty| ty.as_reference().map_or(ty, |it| &it.target));
    let is_derived = |derived, base| base_offset(derived, base) != Ok(None);
    match (given.underlying(), parameter.underlying()) {
        (Kind::Base { name, .. }, Kind::Base { name: other, .. }) if is_same(given, parameter) => {
            Some(if name == other { Rank::Exact } else { Rank::SameRepresentation })
        }
        _ if is_same(given, parameter) => Some(Rank::Exact),
        (Kind::Base { .. } | Kind::Enum(_), Kind::Base { .. }) => {
            let promoted = if given.is_float() { Type::float(8) } else { number::promoted(given) };
            Some(if is_same(&promoted, parameter) { Rank::Promotion } else { Rank::Conversion })
        }
        (
            Kind::Pointer(Pointer { target: from, .. }) | Kind::Array { element: from, is_vector: false, .. },
            Kind::Pointer(Pointer { target: to, .. }),
        ) => {
            let is_untyped = [from, to].iter().any(|it| matches!(it.underlying(), Kind::Void));
            if is_same(from, to) {
                Some(Rank::Exact)
            } else {
                (is_untyped || is_derived(from, to)).then_some(Rank::Conversion)
            }
        }
        (Kind::Function(_), Kind::Pointer(to)) => is_same(given, &to.target).then_some(Rank::Exact),
        _ => is_derived(given, parameter).then_some(Rank::Conversion),
    }
}

/// The rank of each argument, or `None` if the function cannot take them.
fn ranks(signature: &Signature, arguments: &[Type]) -> Option<Vec<Rank>> {
    let each = arguments.iter().enumerate().map(|(index, given)| match signature.parameters.get(index) {
        Some(parameter) => rank(given, parameter),
        None => signature.is_variadic.then_some(Rank::Ellipsis),
    });
    each.collect::<Option<_>>().filter(|_| arguments.len() >= signature.parameters.len())
}

impl Evaluator<'_, '_> {
    /// Of the functions with the name of `function`, the one that suits `arguments` best.
    pub(super) fn overload(&mut self, function: &Entry, arguments: &[Node]) -> Result<Entry, Error> {
        let mut overloads = std::collections::BTreeMap::new();
        for entry in function.namesakes() {
            let ty = entry.value_type(None);
            overloads.entry(type_names::name(&ty)).or_insert((entry, ty));
        }
        if overloads.len() < 2 {
            return Ok(function.clone());
        }
        let given: Vec<_> = arguments.iter().map(|node| self.type_of(node)).collect::<Result<_, _>>()?;
        let viable: Vec<_> = (overloads.values())
            .filter_map(|(entry, ty)| match ty.underlying() {
                Kind::Function(signature) => Some((entry, ranks(signature, &given)?)),
                _ => None,
            })
            .collect();
        let is_no_worse =
            |own: &[Rank], other: &[Rank]| own.iter().zip(other).all(|(own, other)| own <= other);
        let best: Vec<_> = viable
            .iter()
            .filter(|(_, own)| viable.iter().all(|(_, other)| is_no_worse(own, other)))
            .collect();
        match best[..] {
            [(entry, _)] => Ok((*entry).clone()),
            _ => Err(Error::Overloaded(overloads.into_keys().collect::<Vec<_>>().join("\n  "))),
        }
    }
}
