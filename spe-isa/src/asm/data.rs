//! The directives that add data or padding to a section.

use std::str::FromStr;

use super::Assembler;
use super::error::{Cause, Result, excerpt, in_range};
use super::link::Slot;
use super::scan::{Scanner, integer};
use crate::LS_SIZE;
use crate::executable::Contents;

/// The last `width` bytes of `value`, which must fit them as a signed or an unsigned number.
pub(super) fn integer_bytes(value: i64, width: usize) -> Result<Vec<u8>> {
    if width < 8 {
        in_range("the value", value, -1 << (8 * width - 1), (1 << (8 * width)) - 1)?;
    }
    Ok(i128::from(value).to_be_bytes()[16 - width..].to_vec())
}

/// Checks an alignment that is given in bytes. Zero asks for none.
pub(super) fn byte_alignment(bytes: i64) -> Result<u32> {
    let alignment = in_range("alignment", bytes, 0, LS_SIZE.into())?.max(1) as u32;
    if alignment.is_power_of_two() { Ok(alignment) } else { Err(Cause::BadAlignment(bytes)) }
}

impl Assembler {
    pub(super) fn data_directive(&mut self, name: &str, text: &mut Scanner) -> Result<()> {
        match name {
            ".byte" => self.integers(1, text),
            ".short" | ".hword" | ".half" | ".2byte" => self.integers(2, text),
            ".int" | ".long" | ".word" | ".4byte" => self.integers(4, text),
            ".quad" | ".8byte" => self.integers(8, text),
            ".octa" => text.list(|text| self.octa(text)),
            ".uleb128" | ".sleb128" => text.list(|text| self.leb128(name, text)),
            ".float" | ".single" => {
                text.list(|text| self.sections.emit(&float(text, |x: f32| (x.into(), x.to_be_bytes()))?))
            }
            ".double" => text.list(|text| self.sections.emit(&float(text, |x: f64| (x, x.to_be_bytes()))?)),
            ".ascii" => self.strings(&[], text),
            ".asciz" | ".string" => self.strings(&[0], text),
            ".space" | ".skip" | ".zero" => {
                let size = self.count("size", text)?;
                self.pad(size.into(), text)
            }
            ".fill" => self.fill(text),
            ".org" => self.org(text),
            ".align" | ".p2align" | ".balign" => self.align(name, 1, text),
            ".p2alignw" | ".balignw" => self.align(name, 2, text),
            ".p2alignl" | ".balignl" => self.align(name, 4, text),
            _ => Err(Cause::UnknownDirective(excerpt(name))),
        }
    }

    fn integers(&mut self, width: usize, text: &mut Scanner) -> Result<()> {
        text.list(|text| self.integer(width, text))
    }

    fn integer(&mut self, width: usize, text: &mut Scanner) -> Result<()> {
        let expr = self.expression(text)?;
        let position = self.sections.position();
        self.sections.fill(&[0], width as u64)?;
        self.store(position, Slot::Integer(width), expr)
    }

    /// Expressions have 64 bits, so only a plain number can fill all 128.
    fn octa(&mut self, text: &mut Scanner) -> Result<()> {
        let mut after = *text;
        match integer(after.word()) {
            Some(number) if after.is_empty() || after.rest().starts_with(',') => {
                *text = after;
                self.sections.emit(&number.to_be_bytes())
            }
            // As in GNU as, a value is negative only if its own text makes it so.
            _ if !text.rest().split(',').next().unwrap_or_default().contains(['-', '~']) => {
                self.sections.fill(&[0], 8)?;
                self.integer(8, text)
            }
            _ => self.integer(16, text),
        }
    }

    fn leb128(&mut self, directive: &str, text: &mut Scanner) -> Result<()> {
        if self.sections.section().contents == Contents::NotLoaded {
            return self.expression(text).map(drop);
        }
        let value = self.constant(text)?;
        let mut bytes = Vec::new();
        let written = match directive {
            ".sleb128" => gimli::leb128::write::signed(&mut bytes, value),
            _ => gimli::leb128::write::unsigned(&mut bytes, value as u64),
        };
        written.expect("writing to a vector cannot fail");
        self.sections.emit(&bytes)
    }

    fn strings(&mut self, terminator: &[u8], text: &mut Scanner) -> Result<()> {
        text.list(|text| {
            self.sections.emit(&text.string()?)?;
            while text.at_string() {
                self.sections.emit(&text.string()?)?;
            }
            self.sections.emit(terminator)
        })
    }

    /// Adds `size` copies of the byte that the next argument gives, or of zero.
    fn pad(&mut self, size: u64, text: &mut Scanner) -> Result<()> {
        let byte = integer_bytes(self.optional_constant(text)?.unwrap_or(0), 1)?;
        self.sections.fill(&byte, size)
    }

    fn fill(&mut self, text: &mut Scanner) -> Result<()> {
        let count = self.count("count", text)?;
        let width = in_range("size", if text.eat(",") { self.constant(text)? } else { 1 }, 0, 8)? as usize;
        let value = self.optional_constant(text)?.unwrap_or(0);
        // GNU as takes at most four bytes of the value, and puts zeros after them.
        let mut pattern = value.to_be_bytes()[8 - width.min(4)..].to_vec();
        pattern.resize(width, 0);
        self.sections.fill(&pattern, u64::from(count) * width as u64)
    }

    pub(super) fn org(&mut self, text: &mut Scanner) -> Result<()> {
        let target = self.known_value(text)?;
        let (piece, from) = self.sections.position();
        if target.piece.is_some_and(|other| other != piece) {
            return Err(Cause::NotConstant);
        }
        // A plain number counts from the start of the section, and an address from that of the subsection.
        let from = if target.piece.is_some() { from } else { self.sections.offset_in_section() };
        if target.number < from.into() {
            return Err(Cause::Backwards { from, to: target.number });
        }
        self.pad(target.number as u64 - u64::from(from), text)
    }

    fn align(&mut self, name: &str, width: usize, text: &mut Scanner) -> Result<()> {
        let alignment = match self.constant(text)? {
            bytes if name.starts_with(".balign") => byte_alignment(bytes)?,
            power => 1 << in_range("the power of two", power, 0, LS_SIZE.ilog2().into())?,
        };
        let pattern = self.optional_constant(text)?.map(|value| integer_bytes(value, width)).transpose()?;
        let most = self.optional_constant(text)?.and_then(|most| u32::try_from(most).ok());
        self.sections.align(alignment, pattern.as_deref(), most.filter(|&most| most > 0).unwrap_or(u32::MAX))
    }
}

/// Reads a decimal number, which may follow a prefix such as `0f`, and rounds it as IEEE 754 does.
fn float<F: FromStr, const N: usize>(text: &mut Scanner, split: fn(F) -> (f64, [u8; N])) -> Result<[u8; N]> {
    let start = *text;
    ["0f", "0d", "0r"].iter().any(|prefix| text.eat(prefix));
    let digits = text.take_while(|c| c != ',').replace(' ', "");
    let (value, mut bytes) =
        split(digits.parse().map_err(|_| start.expected("a decimal floating-point number"))?);
    if value.is_infinite() && digits.contains(|c: char| c.is_ascii_digit()) {
        return Err(Cause::BadNumber(excerpt(&digits), 8 * N as u32));
    }
    // GNU as sets every bit of a NaN's fraction.
    if value.is_nan() {
        bytes[1..].fill(0xff);
    }
    Ok(bytes)
}
