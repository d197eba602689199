//! The types of a kernel's arguments, from its debugging information, as the registry of an image gives them.

use crate::debug::{DebugInfo, Node, NodeId};
use crate::error::{Unsupported, unsupported};

/// The most members that the types of one kernel may have, counting those of nested structs.
const MAX_MEMBERS: usize = 2048;
/// How deep `spe-rt` lets types be nested.
const MAX_DEPTH: usize = 64;

/// A stream of big-endian words and C strings.
#[derive(Default)]
pub(super) struct Stream(pub Vec<u8>);

impl Stream {
    pub(super) fn words(&mut self, words: &[u32]) {
        self.0.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    }

    pub(super) fn text(&mut self, text: &str) {
        self.0.extend(text.bytes().chain([0]));
    }
}

pub(super) struct Described {
    size: u32,
    alignment: u32,
    name: String,
    shape: Shape,
}

enum Shape {
    Void,
    Number,
    Struct(Vec<Field>),
    Union(Vec<Field>),
    Array(Box<Described>, u32),
}

struct Field {
    name: String,
    offset: u32,
    of: Described,
}

impl Described {
    fn void() -> Described {
        Described { size: 1, alignment: 1, name: String::new(), shape: Shape::Void }
    }

    fn number(name: String, size: u32) -> Described {
        Described { size, alignment: size.max(1).next_power_of_two(), name, shape: Shape::Number }
    }

    pub(super) fn write(&self, stream: &mut Stream) {
        let kind = match self.shape {
            Shape::Void => 0,
            Shape::Number => 1,
            Shape::Struct(_) => 2,
            Shape::Union(_) => 3,
            Shape::Array(..) => 4,
        };
        stream.words(&[kind, self.size, self.alignment]);
        stream.text(&self.name);
        match &self.shape {
            Shape::Void | Shape::Number => {}
            Shape::Struct(fields) | Shape::Union(fields) => {
                stream.words(&[fields.len() as u32]);
                for field in fields {
                    stream.text(&field.name);
                    stream.words(&[field.offset]);
                    field.of.write(stream);
                }
            }
            Shape::Array(element, length) => {
                stream.words(&[*length]);
                element.write(stream);
            }
        }
    }
}

pub(super) struct Describer<'a> {
    pub debug: &'a DebugInfo,
    pub members: usize,
}

fn bytes(node: &Node, field: &str) -> u32 {
    (node.number(field).unwrap_or(0) / 8) as u32
}

impl Describer<'_> {
    /// The type of a parameter's value, or of what it points to.
    pub(super) fn parameter(&mut self, id: NodeId) -> Result<Described, Unsupported> {
        let node = &self.debug[id];
        match (node.text("tag"), node.link("baseType")) {
            (Some("DW_TAG_pointer_type"), target) => self.describe(target, 0),
            (_, Some(base)) if node.kind == "DIDerivedType" && self.is_pointer(base) => self.parameter(base),
            _ => self.describe(Some(id), 0),
        }
    }

    fn is_pointer(&self, id: NodeId) -> bool {
        let node = &self.debug[id];
        node.text("tag") == Some("DW_TAG_pointer_type")
            || node.kind == "DIDerivedType" && node.link("baseType").is_some_and(|it| self.is_pointer(it))
    }

    fn describe(&mut self, id: Option<NodeId>, depth: usize) -> Result<Described, Unsupported> {
        let Some(node) = id.map(|id| &self.debug[id]) else { return Ok(Described::void()) };
        let (size, name, base) =
            (bytes(node, "size"), node.text("name").unwrap_or_default(), node.link("baseType"));
        let elements = node.link("elements").map_or(&[][..], |list| &self.debug[list].items);
        let mut described = match node.text("tag").unwrap_or_default() {
            _ if self.members > MAX_MEMBERS => return unsupported!("has more than {MAX_MEMBERS} members"),
            _ if depth > MAX_DEPTH => return unsupported!("is nested more than {MAX_DEPTH} deep"),
            _ if name.starts_with("opencl_") => {
                return unsupported!("is an image or a sampler, and those are not supported");
            }
            _ if node.kind == "DIBasicType" => {
                Described::number(number_name(node.text("encoding").unwrap_or_default(), size), size)
            }
            // The host can only pass it through.
            "DW_TAG_pointer_type" => Described::number("uint".into(), 4),
            "DW_TAG_enumeration_type" => Described::number(number_name("DW_ATE_signed", size), size),
            "DW_TAG_array_type" => {
                let lengths: Vec<_> =
                    elements.iter().map(|&it| self.debug[it].number("count").unwrap_or(0) as u32).collect();
                let element = self.describe(base, depth + lengths.len())?;
                match node.text("flags") {
                    Some("DIFlagVector") => {
                        Described::number(format!("{}{}", element.name, lengths[0]), size)
                    }
                    _ => lengths.into_iter().rev().fold(element, |of, length| Described {
                        size: of.size.saturating_mul(length),
                        alignment: of.alignment,
                        name: String::new(),
                        shape: Shape::Array(Box::new(of), length),
                    }),
                }
            }
            "DW_TAG_structure_type" | "DW_TAG_union_type" if size == 0 => Described::void(),
            tag @ ("DW_TAG_structure_type" | "DW_TAG_union_type") => {
                let (fields, alignment) = self.fields(elements, size, depth)?;
                let shape =
                    if tag == "DW_TAG_union_type" { Shape::Union(fields) } else { Shape::Struct(fields) };
                Described { size, alignment, name: name.into(), shape }
            }
            _ => {
                let mut described = self.describe(base, depth)?;
                if described.name.is_empty() && matches!(described.shape, Shape::Struct(_) | Shape::Union(_))
                {
                    described.name = name.into();
                }
                described
            }
        };
        described.alignment = described.alignment.max(bytes(node, "align"));
        Ok(described)
    }

    /// The fields, and the alignment that they give the whole. Those of a struct without a name count as its parent's.
    fn fields(
        &mut self,
        members: &[NodeId],
        size: u32,
        depth: usize,
    ) -> Result<(Vec<Field>, u32), Unsupported> {
        let (mut fields, mut alignment, mut is_packed) = (Vec::new(), 1, false);
        for member in
            members.iter().map(|&it| &self.debug[it]).filter(|it| it.text("tag") == Some("DW_TAG_member"))
        {
            self.members += 1;
            let (offset, of) = (bytes(member, "offset"), self.describe(member.link("baseType"), depth + 1)?);
            alignment = alignment.max(of.alignment).max(bytes(member, "align"));
            is_packed |= !offset.is_multiple_of(of.alignment);
            match (member.text("name"), of) {
                (None, Described { shape: Shape::Struct(inner), .. }) => {
                    fields.extend(inner.into_iter().map(|it| Field { offset: offset + it.offset, ..it }))
                }
                (name, of) => fields.push(Field { name: name.unwrap_or_default().into(), offset, of }),
            }
        }
        Ok((fields, if is_packed || !size.is_multiple_of(alignment) { 1 } else { alignment }))
    }
}

/// The host has a `bool` as a `uchar`, and the bits of a `half` as a `ushort`.
fn number_name(encoding: &str, size: u32) -> String {
    let width = size.clamp(1, 8).ilog2() as usize;
    match encoding {
        "DW_ATE_float" => ["", "ushort", "float", "double"][width].into(),
        "DW_ATE_signed" | "DW_ATE_signed_char" => ["char", "short", "int", "long"][width].into(),
        _ => ["uchar", "ushort", "uint", "ulong"][width].into(),
    }
}
