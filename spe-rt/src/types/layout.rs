//! The description of a type, as the host or a program's registry gives it, and whether two agree.

use std::fmt;

use crate::Plain;

/// A type of OpenCL C.
#[derive(Clone, Debug)]
pub struct Type {
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) shape: Shape,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Void,
    /// A scalar or a vector, by its name in OpenCL.
    Number(String),
    Struct(String, Vec<Field>),
    Union(String),
    Array(Box<Type>, usize),
}

/// A member of a struct.
#[derive(Clone, Debug)]
pub struct Field {
    pub(crate) name: String,
    pub(crate) offset: usize,
    pub(crate) of: Type,
}

impl Field {
    /// `name` may be a raw identifier.
    pub fn new(name: &str, offset: usize, of: Type) -> Field {
        Field { name: name.trim_start_matches("r#").into(), offset, of }
    }
}

impl Type {
    pub(crate) fn of<T: Plain>(shape: Shape) -> Type {
        Type { size: size_of::<T>(), align: T::ALIGN, shape }
    }

    /// The struct `T`.
    pub fn structure<T: Plain>(name: &str, fields: Vec<Field>) -> Type {
        Type::of::<T>(Shape::Struct(name.into(), fields))
    }

    /// Says how the host's type `given` differs from this one, if it does. The names of structs do not count,
    /// and any type of the right size stands for a union.
    pub(crate) fn difference(&self, given: &Type) -> Option<String> {
        let mismatch = || format!("the kernel has `{self}` where the host has `{given}`");
        let by_shape = match (&self.shape, &given.shape) {
            (Shape::Void, _) => return None,
            (Shape::Union(_), _) => None,
            (Shape::Number(ours), Shape::Number(theirs)) => (ours != theirs).then(mismatch),
            (Shape::Array(ours, len), Shape::Array(theirs, given_len)) if len == given_len => {
                ours.difference(theirs)
            }
            (Shape::Struct(_, ours), Shape::Struct(_, theirs)) => fields_difference(ours, theirs),
            _ => Some(mismatch()),
        };
        by_shape.or_else(|| {
            (self.size != given.size).then(|| {
                format!("`{self}` has {} bytes, and the host's `{given}` has {}", self.size, given.size)
            })
        })
    }
}

/// Compares two structs' fields by offset. A field whose name begins with an underscore is explicit padding,
/// and needs no counterpart.
fn fields_difference(kernel: &[Field], host: &[Field]) -> Option<String> {
    let at = |fields: &[Field], offset| fields.iter().position(|field| field.offset == offset);
    let is_data = |field: &&Field| !field.name.starts_with('_');
    let missing_or_different = kernel.iter().filter(is_data).find_map(|Field { name, offset, of }| {
        if let Some(moved) = host.iter().find(|field| field.name == *name && field.offset != *offset) {
            return Some(format!(
                "the field `{name}` is at byte {offset} in the kernel, and at {} on the host",
                moved.offset
            ));
        }
        let Some(counterpart) = at(host, *offset) else {
            return Some(format!("the host has no field at byte {offset}, where the kernel has `{name}`"));
        };
        of.difference(&host[counterpart].of).map(|difference| format!("in the field `{name}`, {difference}"))
    });
    missing_or_different.or_else(|| {
        let Field { name, offset, .. } =
            host.iter().filter(is_data).find(|field| at(kernel, field.offset).is_none())?;
        Some(format!("the kernel has no field at byte {offset}, where the host has `{name}`"))
    })
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Void => f.write_str("void"),
            Shape::Struct(name, _) if name.is_empty() => f.write_str("struct"),
            Shape::Union(name) if name.is_empty() => f.write_str("union"),
            Shape::Number(name) | Shape::Struct(name, _) | Shape::Union(name) => f.write_str(name),
            Shape::Array(..) => {
                let (element, lengths) = self.split_array();
                write!(f, "{element}{lengths}")
            }
        }
    }
}

impl Type {
    /// The innermost element, and the brackets that follow a name in C.
    fn split_array(&self) -> (&Type, String) {
        let (mut element, mut lengths) = (self, String::new());
        while let Shape::Array(inner, len) = &element.shape {
            lengths += &format!("[{len}]");
            element = inner;
        }
        (element, lengths)
    }
}
