//! Writes types as C declares them, for `whatis` and `ptype`.

use std::cell::Cell;
use std::fmt::Write;

use crate::dwarf::types::{Enum, Kind, Record, Signature, Type};

/// The most members that one definition lists. Damaged data could make an anonymous struct contain itself.
const MAX_MEMBERS: usize = 10_000;
const MAX_INDENT: usize = 20;

/// How much of a type is spelled out.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Name,
    /// The members are listed only for a type that has no name.
    Member,
    /// Typedefs are resolved, and the members are listed.
    Definition,
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    detail: Detail,
    indent: usize,
    members_left: &'a Cell<usize>,
}

fn write(ty: &Type, detail: Detail) -> String {
    Writer { detail, indent: 0, members_left: &Cell::new(MAX_MEMBERS) }.declare(ty, String::new())
}

pub(crate) fn name(ty: &Type) -> String {
    write(ty, Detail::Name)
}

pub(super) fn definition(ty: &Type) -> String {
    write(ty, Detail::Definition)
}

fn spaced(left: &str, right: &str) -> String {
    if left.is_empty() || right.is_empty() { format!("{left}{right}") } else { format!("{left} {right}") }
}

fn parameters(signature: &Signature) -> String {
    let mut names: Vec<String> = signature.parameters.iter().map(name).collect();
    if signature.is_variadic {
        names.push("...".into());
    } else if names.is_empty() && signature.is_prototyped {
        names.push("void".into());
    }
    names.join(", ")
}

impl Writer<'_> {
    fn resolved(self, ty: &Type) -> &Kind {
        match ty.kind() {
            Kind::Alias { target, .. } if self.detail == Detail::Definition => self.resolved(target),
            kind => kind,
        }
    }

    fn is_pointer(self, ty: &Type) -> bool {
        match self.resolved(ty) {
            Kind::Qualified { target, .. } => self.is_pointer(target),
            kind => matches!(kind, Kind::Pointer(_)),
        }
    }

    /// Writes the declaration of `inner`, which is the declarator built so far.
    fn declare(self, ty: &Type, inner: String) -> String {
        match self.resolved(ty) {
            Kind::Pointer(pointer) => {
                let inner = format!("{}{inner}", pointer.sign);
                let binds_tighter =
                    matches!(self.resolved(&pointer.target), Kind::Array { .. } | Kind::Function(_));
                let declared =
                    self.declare(&pointer.target, if binds_tighter { format!("({inner})") } else { inner });
                spaced(if pointer.is_ea { "__ea" } else { "" }, &declared)
            }
            Kind::Qualified { qualifier, target } if self.is_pointer(target) => {
                self.declare(target, format!(" {}", spaced(qualifier, inner.trim_start())))
            }
            Kind::Qualified { qualifier, target } => spaced(qualifier, &self.declare(target, inner)),
            Kind::Array { element, length, is_vector } => {
                let length = length.map(|length| length.to_string()).unwrap_or_default();
                if *is_vector {
                    self.declare(element, spaced(&inner, &format!("__attribute__ ((vector_size({length})))")))
                } else {
                    self.declare(element, format!("{inner}[{length}]"))
                }
            }
            Kind::Function(signature) => {
                self.declare(&signature.result, format!("{inner}({})", parameters(signature)))
            }
            Kind::Void => spaced("void", &inner),
            Kind::Opaque(description) => spaced(description, &inner),
            Kind::Base { name, .. } | Kind::Alias { name, .. } => spaced(name, &inner),
            Kind::Enum(enumeration) => spaced(&self.enumeration(enumeration), &inner),
            Kind::Record(record) => spaced(&self.record(record), &inner),
        }
    }

    /// The short form of a struct, union or enum, or `None` if its body is to be listed.
    /// A name is written after `prefix`, which is the keyword in C and empty in C++.
    fn short(self, keyword: &str, prefix: &str, name: Option<&String>) -> Option<String> {
        match (self.detail, name) {
            (Detail::Definition, _) => None,
            (_, Some(name)) => Some(spaced(prefix, name)),
            (Detail::Member, None) if self.indent < MAX_INDENT => None,
            (_, None) => Some(format!("{keyword} {{...}}")),
        }
    }

    fn enumeration(self, enumeration: &Enum) -> String {
        let prefix = if enumeration.is_cpp { "" } else { "enum" };
        self.short("enum", prefix, enumeration.name.as_ref()).unwrap_or_else(|| {
            let mut expected = 0;
            let listed = enumeration.enumerators().map(|(name, value)| {
                if std::mem::replace(&mut expected, value + 1) == value {
                    name
                } else {
                    format!("{name} = {value}")
                }
            });
            let head = spaced("enum", enumeration.name.as_deref().unwrap_or_default());
            format!("{head} {{{}}}", listed.collect::<Vec<_>>().join(", "))
        })
    }

    fn record(self, record: &Record) -> String {
        let prefix = if record.is_cpp { "" } else { record.keyword };
        if let Some(short) = self.short(record.keyword, prefix, record.name.as_ref()) {
            return short;
        }
        let (bases, fields): (Vec<_>, Vec<_>) = record.members().iter().partition(|member| member.is_base);
        let bases: Vec<_> = bases.iter().map(|base| spaced(base.access, &name(&base.ty))).collect();
        let mut text = spaced(record.keyword, record.name.as_deref().unwrap_or_default());
        text += &if bases.is_empty() { " {\n".into() } else { format!(" : {} {{\n", bases.join(", ")) };

        let inner = Writer { detail: Detail::Member, indent: self.indent + 1, ..self };
        let mut lines = Vec::new();
        for field in fields.iter().filter(|field| !field.name.starts_with("_vptr")) {
            let Some(left) = self.members_left.get().checked_sub(1) else { break };
            self.members_left.set(left);
            let width = field.width.map(|width| format!(" : {width}")).unwrap_or_default();
            lines.push((field.access, format!("{}{width};", inner.declare(&field.ty, field.name.clone()))));
        }
        let field_count = lines.len();
        for (name, access, signature) in record.methods() {
            let own_name =
                record.name.as_deref().and_then(|name| name.split('<').next()?.rsplit("::").next());
            let call = format!("{name}({})", parameters(&signature));
            let has_no_result = Some(name.trim_start_matches('~')) == own_name;
            lines.push((
                access,
                if has_no_result { call } else { inner.declare(&signature.result, call) } + ";",
            ));
        }
        let margin = "    ".repeat(self.indent);
        let mut access = if record.keyword == "class" { "private" } else { "public" };
        if lines.is_empty() {
            lines.push((
                access,
                String::from(if record.size.is_some() { "<no data fields>" } else { "<incomplete type>" }),
            ));
        }
        for (index, (own_access, line)) in lines.into_iter().enumerate() {
            if index != 0 && index == field_count {
                text.push('\n');
            }
            if std::mem::replace(&mut access, own_access) != own_access {
                let _ = writeln!(text, "{margin}  {own_access}:");
            }
            let _ = writeln!(text, "{margin}    {line}");
        }
        text + &margin + "}"
    }
}
