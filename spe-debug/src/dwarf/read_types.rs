//! Builds types from their debugging entries.

use std::sync::OnceLock;

use gimli::{AttributeValue, DW_AT_byte_size, DW_AT_type};

use super::types::Signedness::{Signed, Unsigned};
use super::types::{Encoding, Enum, Kind, Member, Pointer, Record, Signature, Type};
use super::{Entry, Locator};

/// The most entries that one type is built from, without its members. Damaged data could have a cycle.
const MAX_ENTRIES: u32 = 128;
/// The address class that GCC gives a pointer into main storage.
const EA_ADDRESS_CLASS: i128 = 1;

struct TypeReader<'a> {
    entries_left: u32,
    /// Evaluates the lengths of variable-length arrays.
    locator: Option<&'a Locator<'a>>,
}

/// Whether a method's signature includes its implicit `this`.
#[derive(Clone, Copy, PartialEq)]
enum ThisParameter {
    Listed,
    Omitted,
}

fn unknown() -> Type {
    Kind::Opaque("<unknown type>").into()
}

impl Entry {
    /// The type that this entry describes. That of a function is its signature.
    pub(crate) fn as_type(&self, locator: Option<&Locator<'_>>) -> Type {
        TypeReader { entries_left: MAX_ENTRIES, locator }.read(self)
    }

    /// The type of a variable, function or enumerator.
    pub(crate) fn value_type(&self, locator: Option<&Locator<'_>>) -> Type {
        match self.tag() {
            gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => self.as_type(locator),
            gimli::DW_TAG_enumerator => self.parent().map_or_else(unknown, |parent| parent.as_type(locator)),
            _ => self.reference(DW_AT_type).map_or_else(unknown, |entry| entry.as_type(locator)),
        }
    }

    fn size(&self) -> Option<u64> {
        self.number(DW_AT_byte_size).and_then(|size| size.try_into().ok())
    }

    /// The definition of a type that this entry may only declare. It can be in another file.
    fn definition(&self) -> Entry {
        let name = self.full_name().filter(|_| self.is_declaration());
        let definition = name.and_then(|name| {
            self.tree().named(&name).find(|other| other.is_record() && !other.is_declaration())
        });
        definition.unwrap_or_else(|| self.clone())
    }

    fn access(&self, record: &Record) -> &'static str {
        match self.own_attribute(gimli::DW_AT_accessibility) {
            Some(AttributeValue::Accessibility(gimli::DW_ACCESS_private)) => "private",
            Some(AttributeValue::Accessibility(gimli::DW_ACCESS_protected)) => "protected",
            None if record.keyword == "class" && self.unit().header.version() > 2 => "private",
            _ => "public",
        }
    }
}

impl TypeReader<'_> {
    fn target(&mut self, entry: &Entry) -> Type {
        entry.reference(DW_AT_type).map_or_else(Type::void, |target| self.read(&target))
    }

    fn count_entry(&mut self) -> bool {
        self.entries_left = self.entries_left.saturating_sub(1);
        self.entries_left != 0
    }

    fn read(&mut self, entry: &Entry) -> Type {
        if !self.count_entry() {
            return unknown();
        }
        let kind = match entry.tag() {
            gimli::DW_TAG_base_type => return base(entry).unwrap_or_else(unknown),
            gimli::DW_TAG_array_type => return self.array(entry),
            gimli::DW_TAG_pointer_type => self.pointer(entry, "*"),
            gimli::DW_TAG_reference_type => self.pointer(entry, "&"),
            gimli::DW_TAG_rvalue_reference_type => self.pointer(entry, "&&"),
            gimli::DW_TAG_const_type => return qualified("const", self.target(entry)),
            gimli::DW_TAG_volatile_type => return qualified("volatile", self.target(entry)),
            gimli::DW_TAG_restrict_type => return qualified("restrict", self.target(entry)),
            gimli::DW_TAG_atomic_type => return qualified("_Atomic", self.target(entry)),
            gimli::DW_TAG_typedef => {
                Kind::Alias { name: entry.full_name().unwrap_or_default(), target: self.target(entry) }
            }
            gimli::DW_TAG_structure_type => record(entry, "struct"),
            gimli::DW_TAG_class_type => record(entry, "class"),
            gimli::DW_TAG_union_type => record(entry, "union"),
            gimli::DW_TAG_enumeration_type => enumeration(entry),
            gimli::DW_TAG_subroutine_type | gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => {
                Kind::Function(self.signature(entry, ThisParameter::Listed))
            }
            // The type of `nullptr`.
            gimli::DW_TAG_unspecified_type => return Type::void().pointer(),
            _ => return unknown(),
        };
        kind.into()
    }

    fn pointer(&mut self, entry: &Entry, sign: &'static str) -> Kind {
        let is_ea = entry.number(gimli::DW_AT_address_class) == Some(EA_ADDRESS_CLASS);
        let size = if entry.size() == Some(8) { 8 } else { 4 };
        Kind::Pointer(Pointer { target: self.target(entry), sign, size, is_ea })
    }

    fn array(&mut self, entry: &Entry) -> Type {
        let is_vector = entry.flag(gimli::DW_AT_GNU_vector);
        let mut ty = self.target(entry);
        for range in entry.children_with(gimli::DW_TAG_subrange_type).rev() {
            let bound = |name| range.number(name).or_else(|| self.locator?.computed(&range, name));
            let last = bound(gimli::DW_AT_upper_bound).map(|last| (last as u32).wrapping_add(1).into());
            let length = bound(gimli::DW_AT_count).map(|count| count as u64).or(last);
            if !self.count_entry() {
                return unknown();
            }
            ty = Kind::Array { element: ty, length, is_vector }.into();
        }
        ty
    }

    fn signature(&mut self, entry: &Entry, this: ThisParameter) -> Signature {
        let declaration = entry.origin().unwrap_or_else(|| entry.clone());
        let parameters = declaration.children_with(gimli::DW_TAG_formal_parameter);
        let parameters =
            parameters.filter(|it| this == ThisParameter::Listed || !it.flag(gimli::DW_AT_artificial));
        let is_prototyped = entry.flag(gimli::DW_AT_prototyped) || entry.is_cpp();
        Signature {
            result: self.target(entry),
            parameters: parameters.take(MAX_ENTRIES as usize).map(|it| self.target(&it)).collect(),
            is_prototyped,
            is_variadic: is_prototyped
                && declaration.children_with(gimli::DW_TAG_unspecified_parameters).next().is_some(),
        }
    }
}

/// Applies a qualifier. In C, qualifying an array qualifies its elements.
fn qualified(qualifier: &'static str, target: Type) -> Type {
    match target.kind() {
        Kind::Array { element, length, is_vector: false } => {
            qualified(qualifier, element.clone()).array(*length)
        }
        Kind::Qualified { qualifier: same, .. } if *same == qualifier => target,
        _ => Kind::Qualified { qualifier, target }.into(),
    }
}

/// Respells a type as GDB does: GCC's `long unsigned int` becomes `unsigned long`.
fn gdb_spelling(name: String) -> String {
    let words: Vec<&str> = name.split(' ').collect();
    if !matches!(words[..], ["short" | "long", .., "int"]) {
        return name;
    }
    let sign = words.iter().filter(|word| **word == "unsigned");
    let size = words.iter().filter(|word| matches!(**word, "short" | "long"));
    sign.chain(size).copied().collect::<Vec<_>>().join(" ")
}

fn base(entry: &Entry) -> Option<Type> {
    let AttributeValue::Encoding(encoding) = entry.own_attribute(gimli::DW_AT_encoding)? else { return None };
    let size = entry.size()?;
    let encoding = match (encoding, size) {
        (gimli::DW_ATE_float, 4 | 8) => Encoding::Float,
        (gimli::DW_ATE_complex_float, 8 | 16) => Encoding::Complex,
        (_, 0 | 17..) => return None,
        (gimli::DW_ATE_boolean, _) => Encoding::Boolean,
        (gimli::DW_ATE_signed_char, 1) => Encoding::Character(Signed),
        (gimli::DW_ATE_unsigned_char, 1) => Encoding::Character(Unsigned),
        (gimli::DW_ATE_signed, _) => Encoding::Integer(Signed),
        _ => Encoding::Integer(Unsigned),
    };
    Some(Type::base(&gdb_spelling(entry.name().unwrap_or_default()), size, encoding))
}

fn record(entry: &Entry, keyword: &'static str) -> Kind {
    let entry = entry.definition();
    let (name, is_cpp, size) = (entry.full_name(), entry.is_cpp(), entry.size());
    Kind::Record(Record { keyword, name, is_cpp, size, entry: Some(entry), members: OnceLock::new() })
}

fn enumeration(entry: &Entry) -> Kind {
    let has_negative =
        entry.children().any(|it| it.number(gimli::DW_AT_const_value).is_some_and(|value| value < 0));
    let signedness = if has_negative { Signed } else { Unsigned };
    let size = entry.size().filter(|size| (1..=8).contains(size)).unwrap_or(4);
    Kind::Enum(Enum {
        name: entry.full_name(),
        is_cpp: entry.is_cpp(),
        size,
        signedness,
        entry: entry.clone(),
    })
}

impl Enum {
    pub(crate) fn enumerators(&self) -> impl Iterator<Item = (String, i128)> {
        self.entry.children().filter_map(|it| Some((it.full_name()?, it.number(gimli::DW_AT_const_value)?)))
    }
}

/// A member's offset in bytes. DWARF 2 gives it as an expression that adds to the record's address.
fn member_offset(entry: &Entry) -> Option<u64> {
    let Some(value) = entry.own_attribute(gimli::DW_AT_data_member_location) else { return Some(0) };
    let Some(expression) = value.exprloc_value() else { return value.udata_value() };
    match expression.operations(entry.unit().encoding()).next() {
        Ok(Some(gimli::Operation::PlusConstant { value })) => Some(value),
        _ => None,
    }
}

impl Record {
    /// The bases and data members that lie in an object.
    pub(crate) fn members(&self) -> &[Member] {
        self.members.get_or_init(|| {
            let children = self.entry.iter().flat_map(Entry::children);
            let stored =
                children.filter(|it| matches!(it.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance));
            let variants = self.variants().map(|(_, member)| member);
            stored
                .filter(|entry| !entry.is_declaration())
                .map(|entry| self.member(&entry))
                .chain(variants)
                .collect()
        })
    }

    fn variant_part(&self) -> Option<Entry> {
        self.entry.as_ref()?.children_with(gimli::DW_TAG_variant_part).next()
    }

    /// The member of a Rust enum that says which variant it is.
    pub(crate) fn discriminant(&self) -> Option<Member> {
        Some(self.member(&self.variant_part()?.reference(gimli::DW_AT_discr)?))
    }

    /// The variants of a Rust enum, each with its discriminant. One may have none, and stand for all the others.
    pub(crate) fn variants(&self) -> impl Iterator<Item = (Option<i128>, Member)> {
        let variants: Vec<_> =
            self.variant_part().iter().flat_map(|part| part.children_with(gimli::DW_TAG_variant)).collect();
        variants.into_iter().filter_map(|variant| {
            Some((variant.number(gimli::DW_AT_discr_value), self.member(&variant.children().next()?)))
        })
    }

    fn member(&self, entry: &Entry) -> Member {
        let bits =
            entry.number(gimli::DW_AT_bit_offset).or_else(|| entry.number(gimli::DW_AT_data_bit_offset));
        let position = member_offset(entry).map(|bytes| 8 * i128::from(bytes) + bits.unwrap_or(0));
        Member {
            name: entry.name().unwrap_or_default(),
            ty: entry.value_type(None),
            position: position.and_then(|position| u32::try_from(position).ok()).map(u64::from),
            width: entry.number(gimli::DW_AT_bit_size).map(|width| width.clamp(1, 64) as u32),
            is_base: entry.tag() == gimli::DW_TAG_inheritance,
            access: entry.access(self),
        }
    }

    /// The methods that the source declares, with their names and access.
    pub(crate) fn methods(&self) -> Vec<(String, &'static str, Signature)> {
        let methods = self.entry.iter().flat_map(|entry| entry.children_with(gimli::DW_TAG_subprogram));
        let describe = |method: Entry| {
            let signature = TypeReader { entries_left: MAX_ENTRIES, locator: None }
                .signature(&method, ThisParameter::Omitted);
            Some((method.name()?, method.access(self), signature))
        };
        methods.filter(|method| !method.flag(gimli::DW_AT_artificial)).filter_map(describe).collect()
    }

    /// Whether it is trivially copyable. C++ passes and returns any other object by its address.
    pub(crate) fn is_trivial(&self) -> bool {
        let mut methods = self.entry.iter().flat_map(|entry| entry.children_with(gimli::DW_TAG_subprogram));
        !methods.any(|it| {
            it.own_attribute(gimli::DW_AT_virtuality).is_some()
                || it.name().is_some_and(|it| it.starts_with('~'))
        })
    }
}
