//! Shows what Rust's enums, strings, slices and vectors hold, and not how they are laid out.

use super::value::MAX_SIZE;
use super::{Error, Value, number};
use crate::dwarf::types::Signedness::{Signed, Unsigned};
use crate::dwarf::types::{Encoding, Kind, Record, Type};

pub(super) enum View {
    /// The name and fields of the variant that an enum is.
    Variant(String, Value),
    Array(Value),
}

/// What to show in place of a struct, if it is one of those. `fetch` reads a part of it.
pub(super) fn view(
    value: &Value,
    record: &Record,
    fetch: impl Fn(Value) -> Result<Value, Error>,
) -> Result<Option<View>, Error> {
    let name = record.name.as_deref().unwrap_or_default();
    let read = |member| fetch(value.member(member)).map(|part| part.missing().is_none().then_some(part));
    if let Some(discriminant) = record.discriminant() {
        let Some(tag) = read(&discriminant)? else { return Ok(None) };
        let (bits, tag) = (8 * tag.size() as u32, number::unsigned(tag.known_bytes()?) as i128);
        let with = |wanted| {
            record.variants().find(|(it, _)| it.map(|it| number::narrowed(it, bits, Unsigned)) == wanted)
        };
        let variant = with(Some(tag)).or_else(|| with(None));
        return Ok(variant.map(|(_, member)| View::Variant(member.name.clone(), value.member(&member))));
    }
    if let [start, length] = record.members()
        && name.starts_with('&')
        && (start.name.as_str(), length.name.as_str()) == ("data_ptr", "length")
        && let (Kind::Pointer(pointer), Some(start), Some(length)) =
            (start.ty.underlying(), read(start)?, read(length)?)
    {
        let element = if matches!(name, "&str" | "&mut str") { Type::char() } else { pointer.target.clone() };
        let length = (length.to_integer()? as u64).min(MAX_SIZE);
        let array = Value::at(element.array(Some(length)), start.to_address()?);
        return Ok(Some(View::Array(array)).filter(|_| length > 0));
    }
    let is_wrapper = matches!(record.members(), [only] if only.name == "__0" && only.ty.size() == 16);
    Ok(lanes(name).filter(|_| is_wrapper).map(|lanes| View::Array(value.part(0, lanes))))
}

/// The array that one of `spu-std`'s vectors, such as `F32x4`, stands for.
fn lanes(name: &str) -> Option<Type> {
    let (kind, shape) = name.split_at_checked(1)?;
    let count: u64 = shape.split_once('x')?.1.parse().ok().filter(|count| [2, 4, 8, 16].contains(count))?;
    let encoding = match kind {
        "F" if count <= 4 => Encoding::Float,
        "I" => Encoding::Integer(Signed),
        "U" => Encoding::Integer(Unsigned),
        _ => return None,
    };
    Some(Type::base("lane", 16 / count, encoding).array(Some(count)))
}
