//! Writes values in GDB's formats.

use std::cell::OnceCell;
use std::fmt::Write;

use super::number::{self, Number};
use super::rust::{self, View};
use super::text::Completeness;
use super::value::MAX_SIZE;
use super::{Error, Value, text, type_names};
use crate::dwarf::types::Signedness::Signed;
use crate::dwarf::types::{Encoding, Enum, Kind, Pointer, Record, Type};
use crate::dwarf::{Address, Corrections, Frame, Program, Target};

/// Structures nested deeper than this are shown as `{...}`.
const MAX_DEPTH: usize = 20;
/// Output longer than this ends in `...`. A value's size does not bound its text, since the members of unions
/// overlap.
const MAX_OUTPUT: usize = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Style {
    /// As `print`, `finish` and watchpoints show a value: a pointer has its type, `(int *) 0x1f00 <table>`.
    #[default]
    Print,
    /// As `info locals` shows a value: a pointer has no type.
    Variable,
    /// As a backtrace shows a value: anything but a scalar is `...`.
    Argument,
}

/// How to format a value. The default is that of GDB's `print`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub(crate) style: Style,
    /// One of `xduotzacfs`.
    pub(crate) letter: Option<char>,
    /// `set print pretty`.
    pub(crate) pretty: bool,
    /// `set print elements`, and `usize::MAX` for unlimited.
    pub(crate) elements: usize,
    /// `set print repeats`, and `usize::MAX` for unlimited.
    pub(crate) repeats: usize,
}

impl Default for Format {
    fn default() -> Format {
        Format { style: Style::Print, letter: None, pretty: false, elements: 200, repeats: 10 }
    }
}

pub(super) struct Printer<'a> {
    program: &'a Program,
    target: &'a dyn Target,
    /// If there is a frame, memory is read as the source would have it at the frame's line.
    frame: Option<&'a Frame>,
    corrections: OnceCell<Corrections>,
    format: Format,
    out: String,
    depth: usize,
}

impl<'a> Printer<'a> {
    pub(super) fn new(
        program: &'a Program,
        target: &'a dyn Target,
        frame: Option<&'a Frame>,
        format: Format,
    ) -> Printer<'a> {
        let format = Format { letter: format.letter.filter(|&letter| letter != 's'), ..format };
        Printer { program, target, frame, corrections: OnceCell::new(), format, out: String::new(), depth: 0 }
    }

    /// Reads a value, unless it has been read.
    pub(super) fn fetch(&self, value: Value) -> Result<Value, Error> {
        match self.frame.filter(|_| !value.is_fetched() && value.is_in_local_store()) {
            Some(frame) => {
                let corrections =
                    self.corrections.get_or_init(|| self.program.corrections(self.target, frame));
                value.corrected(self.program, self.target, corrections)
            }
            None => value.fetched(self.program, self.target),
        }
    }

    pub(super) fn byte_at(&self, address: Address) -> Result<u8, Error> {
        Ok(self.fetch(Value::at(Type::char(), address))?.known_bytes()?[0])
    }

    pub(super) fn whole(mut self, value: &Value) -> String {
        if let Kind::Pointer(pointer) = value.ty.underlying()
            && self.format.style == Style::Print
            && self.format.letter.is_none()
            && value.missing().is_none()
            && !is_plain_string(&value.ty, pointer)
        {
            self.out = format!("({}) ", value.type_name());
        }
        self.value(value);
        if self.is_full() { self.out + "..." } else { self.out }
    }

    fn is_full(&self) -> bool {
        self.out.len() > MAX_OUTPUT
    }

    fn value(&mut self, value: &Value) {
        if let Err(error) = self.try_value(value) {
            let _ = write!(self.out, "<error: {error}>");
        }
    }

    fn try_value(&mut self, value: &Value) -> Result<(), Error> {
        let is_aggregate = matches!(value.ty.underlying(), Kind::Array { .. } | Kind::Record(_));
        if is_aggregate && self.format.style == Style::Argument {
            self.out += "...";
            return Ok(());
        }
        let missing = |value: &Value| value.missing().filter(|_| !is_aggregate || value.is_all_missing());
        // An array too large to read whole is read one element at a time.
        let is_huge = is_aggregate && value.ty.size() > MAX_SIZE;
        let value =
            &if is_huge || missing(value).is_some() { value.clone() } else { self.fetch(value.clone())? };
        if let Some(why) = missing(value) {
            let _ = write!(self.out, "<{why}>");
            return Ok(());
        }
        let text = match value.ty.underlying() {
            _ if self.depth >= MAX_DEPTH => "{...}".into(),
            Kind::Array { element, length: Some(length @ 1..), .. } if element.size() != 0 => {
                self.array(value, element, *length);
                return Ok(());
            }
            Kind::Array { element, .. } => {
                value.address().map_or("{}".into(), |it| self.pointer(element, it))
            }
            Kind::Record(record) => {
                match rust::view(value, record, |part| self.fetch(part))? {
                    Some(View::Variant(name, fields)) => self.variant(&name, &fields),
                    Some(View::Array(array)) => self.nested_value(&array),
                    None => self.record(value, record),
                }
                return Ok(());
            }
            Kind::Pointer(reference) if reference.sign != "*" => {
                let address = value.to_address()?;
                let _ = write!(self.out, "@{address}: ");
                self.nested_value(&Value::at(reference.target.clone(), address));
                return Ok(());
            }
            Kind::Function(_) => {
                let address = value.to_address()?;
                match self.format.letter {
                    Some(_) => self.scalar(&super::operators::pointer_to(&value.ty, address))?,
                    None => format!("{{{}}} {}", value.type_name(), self.symbolic(address)),
                }
            }
            Kind::Void => "void".into(),
            Kind::Opaque(description) => String::from(*description),
            _ => self.scalar(value)?,
        };
        self.out += &text;
        Ok(())
    }

    fn nested_value(&mut self, value: &Value) {
        self.depth += 1;
        self.value(value);
        self.depth -= 1;
    }

    fn scalar(&self, value: &Value) -> Result<String, Error> {
        let bytes = value.known_bytes()?;
        if value.ty.encoding() == Some(Encoding::Complex) {
            let (real, imaginary) = bytes.split_at(bytes.len() / 2);
            return Ok(format!("{} + {}i", text::float(real), text::float(imaginary)));
        }
        let number = Number::of(value)?.integer();
        Ok(match (self.format.letter, value.ty.underlying()) {
            (Some('c'), _) => {
                text::character(if value.ty.is_character() { number } else { (number as i8).into() })
            }
            (Some(letter), _) if letter != 'f' || matches!(bytes.len(), 4 | 8) => {
                self.formatted(bytes, letter)
            }
            (_, Kind::Pointer(pointer)) => self.pointer(&pointer.target, value.to_address()?),
            (_, Kind::Enum(enumeration)) => enumerator(enumeration, number),
            (_, Kind::Base { encoding: Encoding::Float, .. }) => text::float(bytes),
            (_, Kind::Base { encoding: Encoding::Boolean, .. }) if number < 2 => (number == 1).to_string(),
            (None, Kind::Base { encoding: Encoding::Character(_), .. }) => text::character(number),
            (_, Kind::Base { name, .. }) if name == "uint128_t" => self.formatted(bytes, 'z'),
            _ => self.formatted(bytes, if value.ty.signedness() == Signed { 'd' } else { 'u' }),
        })
    }

    /// Formats at most 16 bytes as the format `letter` says.
    pub(super) fn formatted(&self, bytes: &[u8], letter: char) -> String {
        let bits = number::unsigned(bytes);
        match letter {
            'x' => format!("{bits:#x}"),
            'z' => format!("0x{bits:0width$x}", width = 2 * bytes.len()),
            'o' if bits != 0 => format!("0{bits:o}"),
            'o' | 'u' => bits.to_string(),
            't' => format!("{bits:b}"),
            'c' => text::character((bits as i8).into()),
            'a' => u32::try_from(bits).map_or(format!("{bits:#x}"), |it| self.symbolic(Address::Local(it))),
            'f' if matches!(bytes.len(), 4 | 8) => text::float(bytes),
            _ => number::narrowed(bits as i128, 8 * bytes.len() as u32, Signed).to_string(),
        }
    }

    /// An address with its symbol, such as `0x1f00 <table+4>`.
    fn symbolic(&self, address: Address) -> String {
        let symbol = match address {
            Address::Local(address @ 1..) => self.program.symbolic(self.program.place(self.target, address)),
            _ => None,
        };
        symbol.map_or_else(|| address.to_string(), |symbol| format!("{address} <{symbol}>"))
    }

    fn pointer(&self, target: &Type, address: Address) -> String {
        let text = self.symbolic(address);
        if !target.is_character() || address.number() == 0 {
            return text;
        }
        match self.string_at(address) {
            Ok((string, _)) => format!("{text} {string}"),
            Err(Error::OptimisedOut) => format!("{text} <optimized out>"),
            Err(error) => format!("{text} <error: {error}>"),
        }
    }

    /// Formats the string at `address`. Also returns how many bytes it took.
    pub(super) fn string_at(&self, address: Address) -> Result<(String, u64), Error> {
        let mut bytes = Vec::new();
        loop {
            match self.byte_at(address.offset(bytes.len() as i64)) {
                Err(error) if bytes.is_empty() => return Err(error),
                Err(error) => {
                    return Ok((
                        format!("{}<error: {error}>", text::string(&bytes, Completeness::Whole, self.format)),
                        bytes.len() as u64,
                    ));
                }
                Ok(byte) if byte == 0 || bytes.len() >= self.format.elements.min(MAX_SIZE as usize) => {
                    let is_whole = byte == 0;
                    let completeness = if is_whole { Completeness::Whole } else { Completeness::Truncated };
                    return Ok((
                        text::string(&bytes, completeness, self.format),
                        bytes.len() as u64 + u64::from(is_whole),
                    ));
                }
                Ok(byte) => bytes.push(byte),
            }
        }
    }

    fn array(&mut self, array: &Value, element: &Type, length: u64) {
        let is_vector = array.ty.as_vector().is_some();
        if element.is_character()
            && !is_vector
            && self.format.letter.is_none()
            && let Some(bytes) = array.bytes()
        {
            self.out +=
                &text::string(bytes.strip_suffix(&[0]).unwrap_or(bytes), Completeness::Whole, self.format);
            return;
        }
        let element = &if is_vector { lane_type(element) } else { element.clone() };
        let is_same = |a: &Value, b: &Value| match (a.bytes(), b.bytes()) {
            (Some(a), Some(b)) => a == b,
            _ => a.is_all_missing() && b.is_all_missing(),
        };
        self.out.push('{');
        let (mut index, mut shown) = (0, 0usize);
        // Where the current run of equal elements ends, so that a run too short to fold is scanned only once.
        let mut run_end = 0;
        while index < length && shown < self.format.elements && !self.is_full() {
            self.out += if index == 0 { "" } else { ", " };
            let value = array.element(element, index);
            if index >= run_end {
                let later = index + 1..length.min(index + MAX_SIZE);
                run_end = index
                    + 1
                    + later.take_while(|&it| is_same(&value, &array.element(element, it))).count() as u64;
            }
            self.nested_value(&value);
            if run_end - index > self.format.repeats as u64 {
                let _ = write!(self.out, " <repeats {} times>", run_end - index);
                (index, shown) = (run_end, shown.saturating_add(self.format.repeats));
            } else {
                (index, shown) = (index + 1, shown + 1);
            }
        }
        self.out += if index < length { "...}" } else { "}" };
    }

    fn new_line(&mut self, depth: usize) {
        if self.format.pretty {
            let _ = write!(self.out, "\n{:1$}", "", 2 * depth);
        }
    }

    /// A variant of a Rust enum, such as `None` or `Some {__0 = 3}`.
    fn variant(&mut self, name: &str, fields: &Value) {
        self.out += name;
        if !matches!(fields.ty.underlying(), Kind::Record(record) if record.members().is_empty()) {
            self.out.push(' ');
            self.nested_value(fields);
        }
    }

    fn record(&mut self, value: &Value, record: &Record) {
        if record.size.is_none() || record.members().is_empty() {
            self.out += if record.size.is_none() { "<incomplete type>" } else { "{<No data fields>}" };
            return;
        }
        self.out.push('{');
        for (index, member) in record.members().iter().enumerate() {
            if self.is_full() {
                break;
            }
            if index != 0 {
                self.out += if self.format.pretty { "," } else { ", " };
            }
            self.new_line(self.depth + 1);
            if member.is_base {
                let _ = write!(self.out, "<{}> = ", type_names::name(&member.ty));
            } else if !member.name.is_empty() {
                let _ = write!(self.out, "{} = ", member.name);
            }
            self.nested_value(&value.member(member));
        }
        self.new_line(self.depth);
        self.out.push('}');
    }
}

/// The type in which a vector's elements are shown: its bytes are numbers, not characters.
pub(super) fn lane_type(element: &Type) -> Type {
    let numeric = Encoding::Integer(element.signedness());
    if element.is_character() { Type::base(&type_names::name(element), 1, numeric) } else { element.clone() }
}

/// Whether it is a `char *`, whose type `print` leaves out since the string shows it.
fn is_plain_string(ty: &Type, pointer: &Pointer) -> bool {
    fn unqualified(ty: &Type) -> &Kind {
        if let Kind::Qualified { target, .. } = ty.kind() { unqualified(target) } else { ty.kind() }
    }
    matches!(unqualified(ty), Kind::Pointer(Pointer { sign: "*", .. }))
        && matches!(unqualified(&pointer.target), Kind::Base { name, .. } if name == "char")
}

/// Formats an enum's value. An enum whose values are all single bits is shown as a set of flags.
fn enumerator(enumeration: &Enum, number: i128) -> String {
    let all: Vec<_> = enumeration.enumerators().collect();
    if let Some((name, _)) = all.iter().find(|(_, value)| *value == number) {
        return name.clone();
    }
    if number == 0 || all.iter().any(|(_, value)| value.count_ones() > 1) {
        return number.to_string();
    }
    let known = all.iter().fold(0, |known, (_, value)| known | value);
    let mut names: Vec<_> =
        all.into_iter().filter(|(_, value)| number & value != 0).map(|(name, _)| name).collect();
    names.extend((number & !known != 0).then(|| format!("unknown: {:#x}", number & !known)));
    format!("({})", names.join(" | "))
}
