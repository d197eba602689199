//! Reads an outline from tokens.
//!
//! It skips whatever it cannot parse, and leaves GCC to diagnose that.

use std::rc::Rc;

use super::{
    BASIC_TYPES, Declared, Function, Kind, Outline, Parameter, QUALIFIERS, Record, Signature, Space, Type,
    space_named,
};
use crate::opencl::tokens::{Diagnostic, Tokens};
use crate::opencl::types;

pub(super) fn read<'a>(tokens: &Tokens<'a>) -> Result<Outline<'a>, Diagnostic> {
    let mut reader = Reader { tokens, at: 0, outline: Outline::default(), global_array: None };
    while reader.at < tokens.len() {
        reader.external_declaration()?;
    }
    let Some(at) = reader.global_array else { return Ok(reader.outline) };
    let name = tokens.text(at);
    Err(tokens.error(
        at,
        format!("the array type '{name}' cannot be made __global\nhelp: put __global in its typedef"),
    ))
}

/// Where a variable is declared.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Kernel,
    Other,
}

struct Declaration<'a> {
    storage: Storage,
    names: Vec<Declared<'a>>,
}

#[derive(Default)]
struct Storage {
    is_typedef: bool,
    is_kernel: bool,
    is_static: bool,
}

struct Reader<'t, 'a> {
    tokens: &'t Tokens<'a>,
    at: usize,
    outline: Outline<'a>,
    /// Where `__global` qualifies the name of an array type. GCC would make a pointer to that type point into
    /// local store.
    global_array: Option<usize>,
}

impl<'a> Reader<'_, 'a> {
    fn peek(&self) -> &'a str {
        self.tokens.text(self.at)
    }

    fn advance(&mut self) {
        self.at = self.tokens.skip(self.at);
    }

    fn skip_attributes(&mut self) {
        while matches!(self.peek(), "__attribute__" | "__attribute" | "_Alignas") {
            self.at = self.tokens.skip(self.at + 1);
        }
    }

    fn external_declaration(&mut self) -> Result<(), Diagnostic> {
        let start = self.at;
        let Declaration { storage, names } = self.declaration();
        for Declared { name, of } in names {
            let Some(name) = name.filter(|_| !storage.is_typedef) else { continue };
            match of.kind {
                Kind::Function { open, returns_struct } => {
                    let parameters = self.parameters(open);
                    let kinds = parameters.iter().map(|(_, declared)| &declared.of.kind);
                    let takes_struct = kinds.map(|kind| matches!(kind, Kind::Record(_))).collect();
                    self.outline
                        .signatures
                        .insert(self.tokens.text(name), Signature { takes_struct, returns_struct });
                    if self.peek() == "{" {
                        return self.function(start, name, parameters, storage.is_kernel);
                    }
                }
                _ => self.check_space(name, &of, Scope::Other)?,
            }
        }
        self.advance();
        Ok(())
    }

    fn check_space(&self, name: usize, of: &Type<'a>, scope: Scope) -> Result<(), Diagnostic> {
        let problem = match of.space {
            Space::Local if scope != Scope::Kernel => "is __local, so it must be declared inside a kernel",
            Space::Global => "is __global, as only what a pointer points to can be",
            _ => return Ok(()),
        };
        Err(self.tokens.error(name, format!("the variable '{}' {problem}", self.tokens.text(name))))
    }

    /// Reads the parameter list that starts at `open`, and restores the position afterwards.
    fn parameters(&mut self, open: usize) -> Vec<Parameter<'a>> {
        let (resume, mut parameters) = (self.at, Vec::new());
        for range in self.tokens.list(open) {
            self.at = range.start;
            let (_, base) = self.specifiers();
            let declared = self.declarator(base);
            if !matches!(declared.of.kind, Kind::Void) {
                parameters.push((range, declared));
            }
        }
        self.at = resume;
        parameters
    }

    fn function(
        &mut self,
        start: usize,
        name: usize,
        parameters: Vec<Parameter<'a>>,
        is_kernel: bool,
    ) -> Result<(), Diagnostic> {
        let body = self.at..self.tokens.skip(self.at);
        let mut function = Function {
            name,
            is_kernel,
            head: start..body.start,
            body: body.clone(),
            parameters,
            local_variables: Vec::new(),
            constants: Vec::new(),
        };
        let outer_names = (self.outline.typedefs.clone(), self.outline.tags.clone());
        self.at = body.start + 1;
        while self.at < body.end {
            let start = self.at;
            let starts_statement = matches!(self.tokens.previous(start), "{" | "}" | ";");
            if starts_statement && (self.outline.starts_type(self.peek()) || self.peek() == "__attribute__") {
                self.variables(&mut function)?;
            }
            self.at = self.at.max(start + 1);
        }
        (self.outline.typedefs, self.outline.tags) = outer_names;
        self.outline.functions.push(function);
        self.at = body.end;
        Ok(())
    }

    fn variables(&mut self, function: &mut Function<'a>) -> Result<(), Diagnostic> {
        let start = self.at;
        let Declaration { storage, names } = self.declaration();
        for Declared { name, of } in names.iter().filter(|_| storage.is_typedef) {
            let typedef = name.map(|at| (self.tokens.text(at), of.kind.clone(), at..function.body.end));
            self.outline.local_typedefs.extend(typedef);
        }
        if storage.is_typedef || names.iter().all(|declared| declared.name.is_none()) {
            return Ok(());
        }
        let scope = if function.is_kernel { Scope::Kernel } else { Scope::Other };
        for Declared { name, of } in &names {
            self.check_space(name.unwrap_or(start), of, scope)?;
        }
        let count = |space| names.iter().filter(|declared| declared.of.space == space).count();
        if storage.is_static || count(Space::Constant) > 0 {
            self.outline.statics.push(start..self.at);
        }
        let refuse = |message| Err(self.tokens.error(start, message));
        if count(Space::Constant) == names.len() && !storage.is_static {
            function.constants.push(start);
        } else if count(Space::Local) == 0 {
            return Ok(());
        } else if count(Space::Local) != names.len() {
            return refuse("declare __local variables and pointers to __local memory separately");
        } else if (start..self.at).any(|at| self.tokens.text(at) == "=") {
            return refuse("a __local variable cannot have an initialiser");
        } else if storage.is_static {
            return refuse("a __local variable cannot be static");
        } else {
            function.local_variables.push(start);
        }
        Ok(())
    }

    /// Reads up to the semicolon, or the body of a function.
    fn declaration(&mut self) -> Declaration<'a> {
        let (storage, base) = self.specifiers();
        let mut names = Vec::new();
        loop {
            let mut declared = self.declarator(base.clone());
            if self.peek() == ":" {
                declared.of.kind = Kind::Other("a bit-field");
            }
            if matches!(self.peek(), "=" | ":") {
                let start = self.at + 1;
                while !matches!(self.peek(), "," | ";" | "}" | "") {
                    self.advance();
                }
                if let Kind::Number(name) = declared.of.kind {
                    self.outline.initialisers.push((start..self.at, name));
                }
            }
            if let Some(name) = declared.name.filter(|_| storage.is_typedef).map(|at| self.tokens.text(at)) {
                if let Kind::Record(index) = declared.of.kind
                    && self.outline.records[index].name.is_empty()
                {
                    self.outline.records[index].name = name;
                }
                self.outline.typedefs.insert(name, declared.of.clone());
            }
            names.push(declared);
            if self.peek() != "," {
                return Declaration { storage, names };
            }
            self.advance();
        }
    }

    fn specifiers(&mut self) -> (Storage, Type<'a>) {
        let (mut storage, mut space, mut kind, mut basics) =
            (Storage::default(), Space::Private, None, Vec::new());
        let mut plain_array = None;
        loop {
            self.skip_attributes();
            match self.peek() {
                "typedef" => storage.is_typedef = true,
                "static" => storage.is_static = true,
                "__kernel" | "kernel" => storage.is_kernel = true,
                "struct" | "union" | "enum" => {
                    kind = Some(self.tagged_type());
                    continue;
                }
                word if QUALIFIERS.contains(&word) => {}
                word if BASIC_TYPES.contains(&word) => basics.push(word),
                word if let Some(named) = space_named(word) => space = named,
                _ if kind.is_some() || !basics.is_empty() || !self.tokens.is_word(self.at) => break,
                word if let Some(known) = self.outline.typedefs.get(word) => {
                    kind = Some(known.kind.clone());
                    plain_array = (known.kind.rank() > 0 && known.space != Space::Global).then_some(self.at);
                    space = if known.space == Space::Private { space } else { known.space };
                }
                word if types::number(word).is_some() => kind = Some(Kind::Number(word)),
                word => kind = Some(Kind::Other(word)),
            }
            self.advance();
        }
        self.global_array = self.global_array.or(plain_array.filter(|_| space == Space::Global));
        (storage, Type { kind: kind.unwrap_or_else(|| basic_type(&basics)), space })
    }

    fn tagged_type(&mut self) -> Kind<'a> {
        let keyword = self.peek();
        self.advance();
        self.skip_attributes();
        let name = if self.tokens.is_word(self.at) { self.peek() } else { "" };
        self.at += usize::from(!name.is_empty());
        let body = (self.peek() == "{").then(|| self.at + 1..self.tokens.matching_bracket(self.at));
        if keyword == "enum" {
            let items = body.iter().flat_map(|body| self.tokens.list(body.start - 1));
            self.outline.enumerators.extend(items.map(|item| self.tokens.text(item.start)));
            self.at = body.map_or(self.at, |body| body.end + 1);
            return Kind::Number("int");
        }
        let Outline { records, tags, .. } = &mut self.outline;
        let known =
            tags.get(name).copied().filter(|&index| body.is_none() || records[index].fields.is_empty());
        let index = known.unwrap_or_else(|| {
            records.push(Record { name, is_union: keyword == "union", fields: Vec::new() });
            records.len() - 1
        });
        tags.extend((!name.is_empty()).then_some((name, index)));
        if let Some(body) = body {
            self.at = body.start;
            while self.at < body.end {
                for Declared { name, of } in self.declaration().names {
                    let field = match name {
                        Some(name) => (self.tokens.text(name), of.kind),
                        None => ("", Kind::Other("a member without a name")),
                    };
                    let rank = self.outline.members.entry(field.0).or_default();
                    *rank = field.1.rank().max(*rank);
                    self.outline.records[index].fields.push(field);
                }
                self.advance();
            }
            self.at = body.end + 1;
        }
        Kind::Record(index)
    }

    fn declarator(&mut self, mut of: Type<'a>) -> Declared<'a> {
        loop {
            self.skip_attributes();
            match self.peek() {
                "*" => of = Type { kind: Kind::Pointer(Rc::new(of)), space: Space::Private },
                word if let Some(space) = space_named(word) => of.space = space,
                word if QUALIFIERS.contains(&word) => {}
                _ => break,
            }
            self.advance();
        }
        let name = self.tokens.is_word(self.at).then_some(self.at);
        let inner = (self.peek() == "(").then_some(self.at + 1);
        if name.or(inner).is_some() {
            self.advance();
        }
        while matches!(self.peek(), "[" | "(") {
            of.kind = match self.peek() {
                "[" => Kind::Array(Rc::new(of.kind)),
                _ => Kind::Function { open: self.at, returns_struct: matches!(of.kind, Kind::Record(_)) },
            };
            self.advance();
        }
        self.skip_attributes();
        let Some(inner) = inner else { return Declared { name, of } };
        let end = std::mem::replace(&mut self.at, inner);
        let declared = self.declarator(of);
        self.at = end;
        declared
    }
}

/// The type that C's keywords name.
fn basic_type<'a>(words: &[&str]) -> Kind<'a> {
    let integers = [("char", "uchar"), ("short", "ushort"), ("long", "ulong")];
    let (signed, unsigned) =
        integers.into_iter().find(|(word, _)| words.contains(word)).unwrap_or(("int", "uint"));
    match ["void", "float", "double"].into_iter().find(|word| words.contains(word)) {
        Some("void") => Kind::Void,
        Some(floating) => Kind::Number(floating),
        None => Kind::Number(if words.contains(&"unsigned") { unsigned } else { signed }),
    }
}
