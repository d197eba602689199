//! Alias analysis: whether two accesses must keep their order.
//!
//! The SPU stores only whole quadwords, so a smaller store loads one, changes it and writes it back. Two such stores
//! conflict if they may share a quadword, even though their own bytes differ.

use spe_isa::Op;

use super::{Constant, Definitions, Effect, Function, Immediate, Inst, Kind, Label, Value};
use crate::ir::{Aliasing, Object, Scopes};

/// Which bytes a load needs, or a store changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// The quadword, all of which belongs to the source's access.
    Whole,
    /// Those of the source's access, which counts from this instruction's address.
    Bytes { start: i32, size: u32 },
    /// Any of the quadword, whoever they belong to.
    Shared,
}

/// A term of an address whose value is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Term {
    Value(Value),
    Label(Label),
    Slot(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub aliasing: Aliasing,
    pub extent: Extent,
    /// The address as a sum of terms and an offset, as [`locate_accesses`] last found it.
    address: Option<(Vec<Term>, i32)>,
}

impl Memory {
    pub(crate) fn new(aliasing: Aliasing, extent: Extent) -> Memory {
        Memory { aliasing, extent, address: None }
    }

    pub(crate) fn of(object: Object) -> Memory {
        Memory::new(Aliasing { object, ..Aliasing::default() }, Extent::Whole)
    }

    pub(crate) fn volatile() -> Memory {
        Memory::new(Aliasing { is_volatile: true, ..Aliasing::default() }, Extent::Whole)
    }

    /// How far `other`'s address lies above this one, if that is known.
    fn distance(&self, other: &Memory) -> Option<i64> {
        let ((terms, offset), (other_terms, other_offset)) =
            self.address.as_ref().zip(other.address.as_ref())?;
        (terms == other_terms).then_some(other_offset.wrapping_sub(*offset).into())
    }

    pub(crate) fn may_share_quadword(&self, other: &Memory) -> bool {
        use Object::*;
        let (a, b) = (self.aliasing.object, other.aliasing.object);
        let are_distinct = match (a, b) {
            (Constant, _) | (_, Constant) | (Stack(_), Parameter { .. }) | (Parameter { .. }, Stack(_)) => {
                true
            }
            (Spill(_), _) | (_, Spill(_)) | (Global(_) | Stack(_), Global(_) | Stack(_)) => a != b,
            _ => false,
        };
        !are_distinct && self.distance(other).is_none_or(|distance| distance.abs() < 16)
    }

    /// Whether the source's two accesses may have a byte in common.
    fn may_share_byte(&self, other: &Memory) -> bool {
        use Object::*;
        let (a, b) = (&self.aliasing, &other.aliasing);
        let is_restricted = |object| matches!(object, Parameter { is_restrict: true, .. });
        let are_distinct = (is_restricted(a.object) || is_restricted(b.object))
            && a.object != b.object
            && ![a.object, b.object].contains(&Unknown);
        let are_apart = match (self.extent, other.extent, self.distance(other)) {
            (
                Extent::Bytes { start, size },
                Extent::Bytes { start: other_start, size: other_size },
                Some(distance),
            ) => {
                let gap = distance + i64::from(other_start - start);
                gap >= size.into() || -gap >= other_size.into()
            }
            _ => false,
        };
        !(are_distinct
            || are_apart
            || excludes(&a.apart_from, &b.scopes)
            || excludes(&b.apart_from, &a.scopes))
    }
}

/// LLVM's rule: in some domain, an access has scopes, and all of them are among those excluded.
fn excludes(excluded: &Scopes, scopes: &Scopes) -> bool {
    let covers =
        |domain| scopes.iter().filter(|scope| scope.0 == domain).all(|scope| excluded.contains(scope));
    scopes.iter().any(|&(domain, _)| covers(domain))
}

impl Inst {
    /// Whether their effects, and not their registers, forbid exchanging two instructions.
    pub(crate) fn conflicts_with(&self, other: &Inst) -> bool {
        let effects = [self.effect(), other.effect()];
        let (least, most) = (effects[0].min(effects[1]), effects[0].max(effects[1]));
        if least == Effect::None || most == Effect::Read {
            return false;
        }
        let is_private = |inst: &Inst| {
            inst.memory
                .as_ref()
                .is_some_and(|it| matches!(it.aliasing.object, Object::Constant | Object::Spill(_)))
        };
        match (&self.memory, &other.memory) {
            (Some(a), Some(b)) if most == Effect::Write => {
                let extents = [a.extent, b.extent];
                let is_exact = extents == [Extent::Whole; 2]
                    || least == Effect::Read && !extents.contains(&Extent::Shared);
                a.may_share_quadword(b) && (!is_exact || a.may_share_byte(b))
            }
            _ => least >= Effect::Ordered || !is_private(self) && !is_private(other),
        }
    }
}

/// Works out the address of each quadword load and store in `code`, for comparison with the others there.
pub(crate) fn locate_accesses(function: &Function, definitions: &Definitions, code: &mut [Inst]) {
    for inst in code {
        let (Some(memory), Kind::Op(op, immediate)) = (&mut inst.memory, inst.kind) else { continue };
        let mut sum = Sum { function, definitions, terms: Vec::new(), offset: 0 };
        sum.add_immediate(immediate);
        let value_count = usize::from(Effect::of(op) == Effect::Write);
        inst.arguments[value_count..].iter().for_each(|&argument| sum.add(argument, MAX_DEPTH));
        sum.terms.sort_unstable();
        memory.address = Some((sum.terms, sum.offset));
    }
}

/// How many additions deep an address is taken apart.
const MAX_DEPTH: u32 = 6;

struct Sum<'a> {
    function: &'a Function,
    definitions: &'a Definitions,
    terms: Vec<Term>,
    offset: i32,
}

impl Sum<'_> {
    fn add_immediate(&mut self, immediate: Immediate) {
        let (Immediate::Number(offset) | Immediate::Linked(_, offset)) = immediate;
        self.offset = self.offset.wrapping_add(offset);
        if let Immediate::Linked(label, _) = immediate {
            self.terms.push(Term::Label(label));
        }
    }

    fn add(&mut self, value: Value, depth: u32) {
        match (self.function.constant(value), self.definitions.get(value)) {
            (Some(Constant::Bits(bits)), _) => self.add_immediate(Immediate::Number((bits >> 96) as i32)),
            (Some(Constant::Address(label, offset)), _) => {
                self.add_immediate(Immediate::Linked(label, offset))
            }
            (Some(Constant::Frame(slot, offset)), _) => {
                self.terms.push(Term::Slot(slot));
                self.add_immediate(Immediate::Number(offset));
            }
            (_, Some((Kind::Op(Op::A | Op::Ai | Op::Il | Op::Ila, immediate), arguments))) if depth > 0 => {
                self.add_immediate(immediate);
                arguments.iter().for_each(|&argument| self.add(argument, depth - 1));
            }
            _ => self.terms.push(Term::Value(value)),
        }
    }
}
