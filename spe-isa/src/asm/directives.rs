//! Labels, assignments, and the directives for symbols, sections and line numbers.

use super::Assembler;
use super::data::byte_alignment;
use super::error::{Cause, Result, excerpt};
use super::expr::Term;
use super::scan::Scanner;
use super::symbols::Mutability;
use crate::executable::{Binding, Contents, SymbolKind};

impl Assembler {
    pub(super) fn label(&mut self, name: &str) -> Result<()> {
        let here = self.sections.here();
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            let number = name.parse().map_err(|_| Cause::BadNumber(excerpt(name), 32))?;
            self.symbols.define_numbered(number, here);
            return Ok(());
        }
        self.symbols.define_label(name, here, self.location)
    }

    pub(super) fn assign(&mut self, name: &str, mutability: Mutability, text: &mut Scanner) -> Result<()> {
        if name == "." {
            return self.org(text);
        }
        let expr = self.expression(text)?;
        self.symbols.define(name, expr, mutability, self.location)
    }

    pub(super) fn directive(&mut self, name: &str, text: &mut Scanner) -> Result<()> {
        match name {
            ".bss" if text.rest().contains(',') => self.common(Binding::Local, text)?,
            ".text" | ".data" | ".bss" => self.subsection(name, text)?,
            ".subsection" => self.subsection(&self.sections.section().name.clone(), text)?,
            ".section" => self.section(text)?,
            ".pushsection" => {
                self.sections.push();
                self.section(text)?;
            }
            ".popsection" => self.sections.pop()?,
            ".previous" => self.sections.enter_previous(),

            ".set" | ".equ" | ".equiv" => {
                let symbol = text.name()?;
                text.comma()?;
                self.assign(
                    symbol,
                    if name == ".equiv" { Mutability::Constant } else { Mutability::Variable },
                    text,
                )?;
            }
            ".global" | ".globl" => self.bind(Binding::Global, text)?,
            ".local" => self.bind(Binding::Local, text)?,
            ".weak" => self.bind(Binding::Weak, text)?,
            ".comm" | ".lcomm" => {
                self.common(if name == ".lcomm" { Binding::Local } else { Binding::Global }, text)?
            }
            ".type" => self.symbol_kind(text)?,
            ".size" => {
                let symbol = text.name()?;
                text.comma()?;
                self.symbols.get(symbol).size = Some((self.expression(text)?, self.location));
            }

            // Without a number, `.file` only names the compiler's input.
            ".file" if !text.at_string() => {
                let number = self.count("file number", text)?;
                let mut path = text.text()?;
                if text.at_string() {
                    path = text.text()?;
                }
                self.lines.name_file(number, &path);
                text.take_rest();
            }
            ".loc" => {
                let (file, line) = (self.count("file number", text)?, self.count("line", text)?);
                self.lines.set_origin(file, line);
                text.take_rest();
            }

            ".error" | ".err" | ".abort" => {
                let message = if text.is_empty() { format!("`{name}` was reached") } else { text.text()? };
                return Err(Cause::Requested(excerpt(&message)));
            }
            ".include" | ".incbin" => return Err(Cause::OtherFile(name.into())),
            _ if has_no_effect(name) => {
                text.take_rest();
            }
            _ => self.data_directive(name, text)?,
        }
        Ok(())
    }

    fn subsection(&mut self, section: &str, text: &mut Scanner) -> Result<()> {
        let number = if text.is_empty() { 0 } else { self.count("subsection", text)? };
        self.sections.enter(section, None, number)
    }

    fn section(&mut self, text: &mut Scanner) -> Result<()> {
        let name =
            if text.at_string() { text.text()? } else { text.take_while(|c| c != ',' && c != ' ').into() };
        if name.is_empty() {
            return Err(text.expected("the name of a section"));
        }
        if !text.eat(",") {
            return self.sections.enter(&name, None, 0);
        }
        let flags = text.quoted()?;
        let kind = if text.eat(",") { text.take_while(|c| c != ',') } else { "" };
        let contents = match flags {
            _ if !flags.contains('a') => Contents::NotLoaded,
            _ if kind.contains("nobits") => Contents::Zeros,
            _ if flags.contains('x') => Contents::Code,
            _ if flags.contains('w') => Contents::Data,
            _ => Contents::Constants,
        };
        self.sections.enter(&name, Some(contents), 0)?;
        if flags == "aM" && text.eat(",") {
            let entry_size = self.count("entry size", text)?;
            self.sections.allow_merging(entry_size);
        }
        // What remains names a group, which matters only between files.
        text.take_rest();
        Ok(())
    }

    fn bind(&mut self, binding: Binding, text: &mut Scanner) -> Result<()> {
        text.list(|text| {
            self.symbols.get(text.name()?).binding = binding;
            Ok(())
        })
    }

    fn symbol_kind(&mut self, text: &mut Scanner) -> Result<()> {
        let symbol = self.symbols.get(text.name()?);
        text.eat(",");
        let start = *text;
        symbol.kind = match text.take_rest().trim_matches(['@', '%', '"']).to_ascii_lowercase().as_str() {
            "function" | "stt_func" => SymbolKind::Function,
            "object" | "stt_object" | "gnu_unique_object" => SymbolKind::Object,
            "notype" | "stt_notype" => SymbolKind::Unstated,
            _ => return Err(start.expected("`@function`, `@object` or `@notype`")),
        };
        Ok(())
    }

    fn common(&mut self, binding: Binding, text: &mut Scanner) -> Result<()> {
        let name = text.name()?;
        text.comma()?;
        let size = self.count("size", text)?;
        let alignment = match self.optional_constant(text)? {
            Some(bytes) => byte_alignment(bytes)?,
            None if binding == Binding::Local => 1 << size.clamp(1, 8).ilog2(),
            None => size.min(16).next_power_of_two(),
        };
        let symbol = self.symbols.get(name);
        let binding = if symbol.binding == Binding::Local { Binding::Local } else { binding };
        if binding != Binding::Local {
            symbol.binding = Binding::Global;
        }
        symbol.kind = SymbolKind::Object;
        symbol.size = Some((vec![Term::Value(i64::from(size).into())], self.location));
        let address = self.sections.add_common(size, alignment, binding)?;
        self.symbols.define_label(name, address, self.location)
    }
}

/// Whether a directive is only for listings, for unwinding, or for linking with other files.
fn has_no_effect(name: &str) -> bool {
    const NAMES: &[&str] = &[
        ".brinfo",
        ".eject",
        ".extern",
        ".file",
        ".hidden",
        ".ident",
        ".internal",
        ".list",
        ".nolist",
        ".print",
        ".protected",
        ".psize",
        ".sbttl",
        ".title",
        ".warning",
    ];
    NAMES.contains(&name) || name.starts_with(".cfi_")
}
