//! Writes the host's structs as C.

use super::layout::{Field, Shape, Type};

/// The declarations that `described` needs, innermost first.
pub(super) fn of(described: &Type) -> String {
    let mut declarations = Vec::new();
    collect(described, &mut declarations);
    declarations.join("\n")
}

fn collect(described: &Type, declarations: &mut Vec<String>) {
    let described = described.split_array().0;
    let Shape::Struct(name, fields) = &described.shape else { return };
    fields.iter().for_each(|field| collect(&field.of, declarations));

    let mut text =
        format!("#ifndef SPE_RT_STRUCT_{name}\n#define SPE_RT_STRUCT_{name}\ntypedef struct {name} {{\n");
    for field in fields {
        let (element, lengths) = field.of.split_array();
        text += &format!("    {} {}{lengths};\n", spelling(element), field.name);
    }
    text += &format!("}} {name};\n#endif\n");
    // The assertion is outside the include guard, so that two different structs of one name are noticed.
    text += &format!("_Static_assert(sizeof({name}) == {}", described.size);
    for Field { name: field, offset, .. } in fields {
        text += &format!("\n    && __builtin_offsetof({name}, {field}) == {offset}");
    }
    text += &format!(", \"{name} has another layout on the host\");\n");
    if !declarations.contains(&text) {
        declarations.push(text);
    }
}

/// Scalars are spelt so that plain SPU C, where `char` is unsigned and `long` has 32 bits, agrees with OpenCL C.
fn spelling(element: &Type) -> String {
    let name = element.to_string();
    String::from(match name.as_str() {
        "char" => "signed char",
        "uchar" => "unsigned char",
        "ushort" => "unsigned short",
        "uint" => "unsigned int",
        "long" => "__INT64_TYPE__",
        "ulong" => "__UINT64_TYPE__",
        _ => return name,
    })
}
