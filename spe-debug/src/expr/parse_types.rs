//! Parses the name of a type, as in a cast.

use super::Error;
use super::lexer::Token;
use super::parser::Parser;
use crate::dwarf::TypeTag;
use crate::dwarf::types::Signedness::{Signed, Unsigned};
use crate::dwarf::types::{Encoding, Kind, Pointer, Signature, Type};

const BASIC_WORDS: [&str; 11] =
    ["void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Bool", "__int128"];

/// One step of a declarator, which derives a type from the one before it.
enum Derivation {
    Pointer(&'static str),
    Array(Option<u64>),
    Function(Signature),
}

fn basic(words: &[&str]) -> Type {
    let has = |word| words.contains(&word);
    let signedness = if has("unsigned") { Unsigned } else { Signed };
    match words.iter().filter(|word| **word == "long").count() {
        _ if has("void") => Type::void(),
        _ if has("_Bool") => Type::base("_Bool", 1, Encoding::Boolean),
        _ if has("float") => Type::float(4),
        _ if has("double") => Type::float(8),
        _ if words == ["char"] => Type::char(),
        _ if has("char") => Type::integer(1, signedness),
        _ if has("short") => Type::integer(2, signedness),
        _ if has("__int128") => Type::integer(16, signedness),
        0 => Type::integer(4, signedness),
        1 => Type::base(
            if signedness == Signed { "long" } else { "unsigned long" },
            4,
            Encoding::Integer(signedness),
        ),
        _ => Type::integer(8, signedness),
    }
}

/// The types of `stdint.h` and of the intrinsics, which GCC describes only if the program uses them.
fn standard(name: &str) -> Option<Type> {
    if let Some(bits) = name.strip_prefix('u').unwrap_or(name).strip_prefix("int") {
        let size = ["8_t", "16_t", "32_t", "64_t"].iter().position(|suffix| *suffix == bits)?;
        return Some(Type::integer(1 << size, if name.starts_with('u') { Unsigned } else { Signed }));
    }
    let element = match name {
        "qword" | "vec_char16" => Type::integer(1, Signed),
        "vec_uchar16" => Type::integer(1, Unsigned),
        "vec_short8" => Type::integer(2, Signed),
        "vec_ushort8" => Type::integer(2, Unsigned),
        "vec_int4" => Type::int(),
        "vec_uint4" => Type::integer(4, Unsigned),
        "vec_llong2" => Type::integer(8, Signed),
        "vec_ullong2" => Type::integer(8, Unsigned),
        "vec_float4" => Type::float(4),
        "vec_double2" => Type::float(8),
        _ => return None,
    };
    Some(element.vector())
}

impl Parser<'_> {
    /// Parses a type's name. If none comes next, consumes nothing and returns `None`.
    pub(super) fn type_name(&mut self) -> Result<Option<Type>, Error> {
        self.nested(|parser| {
            let Some((mut ty, mut is_ea)) = parser.specifiers()? else { return Ok(None) };
            for derivation in parser.declarator()? {
                ty = match derivation {
                    Derivation::Pointer(_) if std::mem::take(&mut is_ea) => ty.ea_pointer(),
                    Derivation::Pointer(sign) => {
                        Kind::Pointer(Pointer { target: ty, sign, size: 4, is_ea }).into()
                    }
                    Derivation::Array(length) => ty.array(length),
                    Derivation::Function(signature) => {
                        Kind::Function(Signature { result: ty, ..signature }).into()
                    }
                };
            }
            Ok(Some(ty))
        })
    }

    /// The type before any `*`, and whether it lies in main storage.
    fn specifiers(&mut self) -> Result<Option<(Type, bool)>, Error> {
        let start = self.next;
        let (mut words, mut qualifiers, mut named) = (Vec::new(), Vec::new(), None);
        let (mut is_vector, mut is_ea) = (false, false);
        while let Some(word) = self.word() {
            match word {
                "const" => qualifiers.push("const"),
                "volatile" => qualifiers.push("volatile"),
                "__ea" => is_ea = true,
                "vector" | "__vector" => is_vector = true,
                _ if named.is_some() => break,
                _ if BASIC_WORDS.contains(&word) => words.push(word),
                _ if !words.is_empty() => break,
                _ => match self.named_type(word)? {
                    Some(ty) => {
                        named = Some(ty);
                        continue;
                    }
                    None => break,
                },
            }
            self.next += 1;
            self.enter_level()?;
        }
        let Some(ty) = named.or_else(|| (!words.is_empty()).then(|| basic(&words))) else {
            self.next = start;
            return Ok(None);
        };
        let ty = if is_vector { ty.vector() } else { ty };
        let qualify = |target, qualifier| Kind::Qualified { qualifier, target }.into();
        Ok(Some((qualifiers.into_iter().fold(ty, qualify), is_ea)))
    }

    fn named_type(&mut self, word: &str) -> Result<Option<Type>, Error> {
        let tagged = [
            ("struct", TypeTag::Struct),
            ("class", TypeTag::Struct),
            ("union", TypeTag::Union),
            ("enum", TypeTag::Enum),
        ];
        if let Some((keyword, tag)) = tagged.into_iter().find(|(keyword, _)| *keyword == word) {
            self.next += 1;
            let name = self.path()?;
            return self.scopes[0]
                .type_called(&name, Some(tag))
                .map(Some)
                .ok_or(Error::NoType { keyword, name });
        }
        let start = self.next;
        let name = self.path()?;
        let is_hidden = self.is_local(&name) || self.scopes[0].global(&name).is_some();
        let found =
            self.scopes[0].type_called(&name, None).or_else(|| standard(&name)).filter(|_| !is_hidden);
        if found.is_none() {
            self.next = start;
        }
        Ok(found)
    }

    /// Parses an abstract declarator. Returns its derivations in the order in which they apply.
    fn declarator(&mut self) -> Result<Vec<Derivation>, Error> {
        let mut derivations = Vec::new();
        while let sign @ ("*" | "&") = self.punctuator() {
            self.next += 1;
            self.enter_level()?;
            derivations.push(Derivation::Pointer(sign));
            while self.eat("const") || self.eat("volatile") || self.eat("restrict") {}
        }
        let start = self.next;
        let mut inner = Vec::new();
        if self.eat("(") && matches!(self.punctuator(), "*" | "&") {
            inner = self.declarator()?;
            self.expect(")")?;
        } else {
            self.next = start;
        }
        let pointers = derivations.len();
        while let sign @ ("[" | "(") = self.punctuator() {
            self.next += 1;
            self.enter_level()?;
            derivations.insert(pointers, if sign == "[" { self.length()? } else { self.parameters()? });
        }
        derivations.extend(inner);
        Ok(derivations)
    }

    fn length(&mut self) -> Result<Derivation, Error> {
        let mut length = None;
        if let Token::Literal(value) = self.peek() {
            length = Some(value.to_integer()? as u64);
            self.next += 1;
        }
        self.expect("]").map(|()| Derivation::Array(length))
    }

    fn parameters(&mut self) -> Result<Derivation, Error> {
        let mut parameters = Vec::new();
        while let Some(parameter) = self.type_name()? {
            parameters.push(parameter);
            if !self.eat(",") {
                break;
            }
        }
        let (is_prototyped, is_variadic) = (!parameters.is_empty(), self.eat("..."));
        self.expect(")")?;
        Ok(Derivation::Function(Signature { result: Type::void(), parameters, is_prototyped, is_variadic }))
    }
}
