//! The types of C, and those of C++ that describe data.

use std::sync::{Arc, OnceLock};

use self::Signedness::{Signed, Unsigned};
use super::Entry;

/// A type. It is cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Type(Arc<Kind>);

#[derive(Debug)]
pub(crate) enum Kind {
    Void,
    Base {
        name: String,
        size: u64,
        encoding: Encoding,
    },
    Enum(Enum),
    Pointer(Pointer),
    /// Without a length, it is a flexible member or a declaration.
    Array {
        element: Type,
        length: Option<u64>,
        is_vector: bool,
    },
    Record(Record),
    Function(Signature),
    Alias {
        name: String,
        target: Type,
    },
    Qualified {
        qualifier: &'static str,
        target: Type,
    },
    /// Something of which only a description is known, such as a variable without debug data.
    Opaque(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signedness {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Integer(Signedness),
    Character(Signedness),
    Boolean,
    Float,
    Complex,
}

#[derive(Debug)]
pub(crate) struct Enum {
    pub(crate) name: Option<String>,
    pub(crate) is_cpp: bool,
    pub(crate) size: u64,
    pub(crate) signedness: Signedness,
    pub(super) entry: Entry,
}

#[derive(Clone, Debug)]
pub(crate) struct Pointer {
    pub(crate) target: Type,
    /// `*`, `&` or `&&`.
    pub(crate) sign: &'static str,
    pub(crate) size: u64,
    /// Whether it points into main storage.
    pub(crate) is_ea: bool,
}

#[derive(Debug)]
pub(crate) struct Record {
    /// `struct`, `class` or `union`.
    pub(crate) keyword: &'static str,
    pub(crate) name: Option<String>,
    pub(crate) is_cpp: bool,
    /// `None` if the program has only its declaration.
    pub(crate) size: Option<u64>,
    /// `None` for the union that shows a register's lanes.
    pub(super) entry: Option<Entry>,
    /// Read on first use, since types refer to each other in cycles.
    pub(super) members: OnceLock<Vec<Member>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    /// Empty for an anonymous struct or union.
    pub(crate) name: String,
    pub(crate) ty: Type,
    /// The offset in bits from the record's start, most significant bit first. `None` for a virtual base.
    pub(crate) position: Option<u64>,
    /// The width in bits of a bit field.
    pub(crate) width: Option<u32>,
    pub(crate) is_base: bool,
    /// `public`, `protected` or `private`.
    pub(crate) access: &'static str,
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub(crate) result: Type,
    pub(crate) parameters: Vec<Type>,
    pub(crate) is_prototyped: bool,
    pub(crate) is_variadic: bool,
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Type {
        Type(Arc::new(kind))
    }
}

impl Record {
    pub(crate) fn is_register(&self) -> bool {
        self.entry.is_none()
    }
}

impl Type {
    pub(crate) fn void() -> Type {
        Kind::Void.into()
    }

    pub(crate) fn base(name: &str, size: u64, encoding: Encoding) -> Type {
        Kind::Base { name: name.into(), size, encoding }.into()
    }

    /// The C type of that size.
    pub(crate) fn integer(size: u64, signedness: Signedness) -> Type {
        let name = match size {
            1 if signedness == Signed => "signed char",
            1 => "char",
            2 => "short",
            4 => "int",
            8 => "long long",
            _ => "__int128",
        };
        let encoding =
            if size == 1 { Encoding::Character(signedness) } else { Encoding::Integer(signedness) };
        Type::base(&format!("{}{name}", if signedness == Signed { "" } else { "unsigned " }), size, encoding)
    }

    pub(crate) fn int() -> Type {
        Type::integer(4, Signed)
    }

    /// Plain `char` is unsigned on the SPU.
    pub(crate) fn char() -> Type {
        Type::base("char", 1, Encoding::Character(Unsigned))
    }

    pub(crate) fn float(size: u64) -> Type {
        Type::base(if size == 4 { "float" } else { "double" }, size, Encoding::Float)
    }

    /// The type of a function with no debug data.
    pub(crate) fn code() -> Type {
        let parameters = Vec::new();
        Kind::Function(Signature {
            result: Type::void(),
            parameters,
            is_prototyped: false,
            is_variadic: false,
        })
        .into()
    }

    /// A union of `lanes`, which all fill a register.
    pub(crate) fn register(lanes: impl Iterator<Item = (&'static str, Type)>) -> Type {
        let member = |(name, ty): (&str, Type)| Member {
            name: name.into(),
            ty,
            position: Some(0),
            width: None,
            is_base: false,
            access: "public",
        };
        let members = OnceLock::from(lanes.map(member).collect::<Vec<_>>());
        let name = Some("__spu_builtin_type_vec128".into());
        Kind::Record(Record { keyword: "union", name, is_cpp: false, size: Some(16), entry: None, members })
            .into()
    }

    pub(crate) fn pointer(&self) -> Type {
        Kind::Pointer(Pointer { target: self.clone(), sign: "*", size: 4, is_ea: false }).into()
    }

    /// A pointer to this type in main storage, wide enough for either `-mea32` or `-mea64`.
    pub(crate) fn ea_pointer(&self) -> Type {
        Kind::Pointer(Pointer { target: self.clone(), sign: "*", size: 8, is_ea: true }).into()
    }

    pub(crate) fn array(&self, length: Option<u64>) -> Type {
        Kind::Array { element: self.clone(), length, is_vector: false }.into()
    }

    /// A vector of as many elements of this type as fill a quadword.
    pub(crate) fn vector(&self) -> Type {
        Kind::Array { element: self.clone(), length: Some(16 / self.size().max(1)), is_vector: true }.into()
    }

    /// The type as it was written, with its typedefs and qualifiers.
    pub(crate) fn kind(&self) -> &Kind {
        &self.0
    }

    /// Without the typedefs and qualifiers at the top.
    pub(crate) fn underlying(&self) -> &Kind {
        match self.kind() {
            Kind::Alias { target, .. } | Kind::Qualified { target, .. } => target.underlying(),
            kind => kind,
        }
    }

    /// The size in bytes. As in GDB, `void` and functions have size 1.
    pub(crate) fn size(&self) -> u64 {
        match self.kind() {
            Kind::Void | Kind::Function(_) => 1,
            Kind::Base { size, .. } | Kind::Enum(Enum { size, .. }) | Kind::Pointer(Pointer { size, .. }) => {
                *size
            }
            Kind::Array { element, length, .. } => element.size().saturating_mul(length.unwrap_or(0)),
            Kind::Record(record) => record.size.unwrap_or(0),
            Kind::Alias { target, .. } | Kind::Qualified { target, .. } => target.size(),
            Kind::Opaque(_) => 0,
        }
    }

    /// How many pointers, arrays and typedefs deep it is.
    pub(crate) fn depth(&self) -> usize {
        match self.kind() {
            Kind::Pointer(Pointer { target, .. })
            | Kind::Array { element: target, .. }
            | Kind::Alias { target, .. }
            | Kind::Qualified { target, .. } => 1 + target.depth(),
            _ => 0,
        }
    }

    /// How a scalar's bytes are read.
    pub(crate) fn encoding(&self) -> Option<Encoding> {
        match self.underlying() {
            Kind::Base { encoding, .. } => Some(*encoding),
            Kind::Enum(Enum { signedness, .. }) => Some(Encoding::Integer(*signedness)),
            Kind::Pointer(_) => Some(Encoding::Integer(Unsigned)),
            _ => None,
        }
    }

    /// Every type but a signed integer or character counts as unsigned.
    pub(crate) fn signedness(&self) -> Signedness {
        match self.encoding() {
            Some(Encoding::Integer(signedness) | Encoding::Character(signedness)) => signedness,
            _ => Unsigned,
        }
    }

    pub(crate) fn is_float(&self) -> bool {
        self.encoding() == Some(Encoding::Float)
    }

    pub(crate) fn is_character(&self) -> bool {
        matches!(self.encoding(), Some(Encoding::Character(_))) && self.size() == 1
    }

    pub(crate) fn is_register(&self) -> bool {
        matches!(self.underlying(), Kind::Record(record) if record.is_register())
    }

    /// A pointer, but not a reference.
    pub(crate) fn as_pointer(&self) -> Option<&Pointer> {
        if let Kind::Pointer(pointer @ Pointer { sign: "*", .. }) = self.underlying() {
            Some(pointer)
        } else {
            None
        }
    }

    pub(crate) fn as_reference(&self) -> Option<&Pointer> {
        match self.underlying() {
            Kind::Pointer(reference) if reference.sign != "*" => Some(reference),
            _ => None,
        }
    }

    /// The type and number of a vector's elements.
    pub(crate) fn as_vector(&self) -> Option<(&Type, u64)> {
        match self.underlying() {
            Kind::Array { element, length: Some(length), is_vector: true } => Some((element, *length)),
            _ => None,
        }
    }
}
