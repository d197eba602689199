//! Inspects an entry's location attribute statically, without a frame.

use std::ops::Range;

use gimli::{AttributeValue, DW_AT_location, DwAt, Operation, RawLocListEntry, Reader as _, ValueType};
use spe_abi::image::lines::Reader;

use super::location::Expression;
use super::{Entry, Program};

/// An entry of a location list. Each end of its range is an address and a location view.
type Span = (Range<(u64, u64)>, Expression);

/// The views at which the entries of a location list begin and end.
const DW_AT_GNU_LOCVIEWS: DwAt = DwAt(0x2137);

impl Entry {
    /// Whether the variable has one location for all its life.
    pub(crate) fn has_fixed_location(&self) -> bool {
        !matches!(self.attribute(DW_AT_location), Some((_, AttributeValue::LocationListsRef(_))))
    }

    /// The variable's offset from the canonical frame address, if it is on the stack for all its life.
    pub(super) fn stack_offset(&self) -> Option<i64> {
        match self.only_operation(self.own_attribute(DW_AT_location)?.exprloc_value()?)? {
            Operation::FrameOffset { offset } => Some(offset),
            _ => None,
        }
    }

    pub(super) fn stack_range(&self) -> Option<Range<i64>> {
        let start = self.stack_offset()?;
        Some(start..start.saturating_add_unsigned(self.value_type(None).size()))
    }

    /// The register in which an argument is passed, and the addresses at which it is still there.
    pub(super) fn entry_range(&self) -> Option<(u16, Range<u64>)> {
        let list =
            self.own_attribute(DW_AT_location).filter(|_| self.tag() == gimli::DW_TAG_formal_parameter)?;
        let first = self.unit().attr_locations(list).ok()??.next().ok()??;
        let start = self.parent().filter(Entry::is_function)?.own_attribute(gimli::DW_AT_low_pc)?;
        match self.only_operation(first.data)? {
            Operation::Register { register } if start == AttributeValue::Addr(first.range.begin) => {
                Some((register.0, first.range.begin..first.range.end))
            }
            _ => None,
        }
    }

    /// Whether it is a function's variable that is not static.
    pub(crate) fn is_automatic(&self) -> bool {
        let expression = self.attribute(DW_AT_location).and_then(|(_, value)| value.exprloc_value());
        self.tag() != gimli::DW_TAG_enumerator
            && !matches!(expression.and_then(|it| self.only_operation(it)), Some(Operation::Address { .. }))
    }

    pub(super) fn operations(
        &self,
        expression: &Expression,
    ) -> impl Iterator<Item = Operation<Reader>> + use<> {
        let mut operations = expression.clone().operations(self.unit().encoding());
        std::iter::from_fn(move || operations.next().ok().flatten())
    }

    /// The entry's location list, if that has views. A range that covers no instruction may still cover a
    /// view.
    pub(super) fn spans(&self, program: &Program) -> Option<Vec<Span>> {
        let unit = self.unit();
        let value = self.own_attribute(DW_AT_GNU_LOCVIEWS).filter(|_| unit.encoding().version < 5)?;
        let offset = value.offset_value().or(value.udata_value().map(|it| it as usize))?;
        let views = program.image().section_data(".debug_loc")?.get(offset..)?;
        let mut views = gimli::EndianSlice::new(views, gimli::BigEndian);
        let mut entries = unit
            .raw_locations(unit.attr_locations_offset(self.own_attribute(DW_AT_location)?).ok()??)
            .ok()?;
        let (mut base, mut spans) = (unit.low_pc, Vec::new());
        while let Some(entry) = entries.next().ok()? {
            match entry {
                RawLocListEntry::BaseAddress { addr } => base = addr,
                RawLocListEntry::AddressOrOffsetPair { begin, end, data } => {
                    let (first, last) = (views.read_uleb128().ok()?, views.read_uleb128().ok()?);
                    spans.push(((base.wrapping_add(begin), first)..(base.wrapping_add(end), last), data));
                }
                _ => return None,
            }
        }
        Some(spans)
    }

    /// The ranges of addresses and views in which part of the variable is in `register`.
    pub(super) fn ranges_in_register(
        &self,
        register: gimli::Register,
        program: &Program,
    ) -> Vec<Range<(u64, u64)>> {
        let is_there = |it: &Expression| self.operations(it).any(|it| it == Operation::Register { register });
        let Some(location) = self.own_attribute(DW_AT_location) else { return Vec::new() };
        let without_views = || match location.exprloc_value() {
            Some(expression) => vec![((0, 0)..(u64::MAX, 0), expression)],
            None => {
                let mut list = self.unit().attr_locations(location).ok().flatten();
                let entries = std::iter::from_fn(|| list.as_mut()?.next().ok().flatten());
                entries.map(|it| ((it.range.begin, 0)..(it.range.end, 0), it.data)).collect()
            }
        };
        let spans = self.spans(program).unwrap_or_else(without_views);
        spans.into_iter().filter(|span| is_there(&span.1)).map(|span| span.0).collect()
    }

    /// Whether `expression` does single-precision arithmetic, which gimli would round differently from the
    /// SPU.
    pub(super) fn rounds_floats(&self, expression: &Expression) -> bool {
        let is_single = |operation| match operation {
            Operation::RegisterOffset { base_type, .. }
            | Operation::Deref { base_type, .. }
            | Operation::TypedLiteral { base_type, .. }
            | Operation::Convert { base_type }
            | Operation::Reinterpret { base_type } => self.base_type(base_type) == Some(ValueType::F32),
            _ => false,
        };
        let uses_singles = self.operations(expression).any(|operation| match operation {
            Operation::EntryValue { expression } => {
                self.operations(&gimli::Expression(expression)).any(is_single)
            }
            operation => is_single(operation),
        });
        let rounds = |operation: Operation<Reader>| {
            matches!(operation, Operation::Plus | Operation::Minus | Operation::Mul | Operation::Div)
                || matches!(operation, Operation::Convert { .. }) && is_single(operation)
        };
        uses_singles && self.operations(expression).any(rounds)
    }

    /// Whether `expression` uses the result of a comparison. GCC describes that as the SPU's all-ones mask,
    /// even where C has 1.
    pub(super) fn uses_comparison(&self, expression: &Expression) -> bool {
        use Operation::{Eq, Ge, Gt, Le, Lt, Mul, Ne, SignedConstant};
        let operations = Vec::from_iter(self.operations(expression));
        operations
            .windows(3)
            .any(|it| matches!(it, [Eq | Ne | Lt | Le | Gt | Ge, SignedConstant { value: -1 }, Mul]))
    }

    /// Whether `expression` may convert a signed integer to a `double`, which gimli does as if it were
    /// unsigned.
    pub(super) fn converts_to_double(&self, expression: &Expression) -> bool {
        let is_of = |base_type, wanted| self.base_type(base_type) == Some(wanted);
        Vec::from_iter(self.operations(expression)).windows(2).any(|pair| match *pair {
            [Operation::RegisterOffset { base_type, .. }, _] if is_of(base_type, ValueType::F32) => false,
            [_, Operation::Convert { base_type }] => is_of(base_type, ValueType::F64),
            _ => false,
        })
    }

    pub(super) fn only_operation(&self, expression: Expression) -> Option<Operation<Reader>> {
        let mut operations = expression.operations(self.unit().encoding());
        operations.next().ok()?.filter(|_| matches!(operations.next(), Ok(None)))
    }

    pub(super) fn base_type(&self, offset: gimli::UnitOffset) -> Option<ValueType> {
        if offset.0 == 0 {
            return Some(ValueType::Generic);
        }
        ValueType::from_entry(&self.unit().entry(offset).ok()?).ok()?
    }
}
