//! `printf`, with the SPU's argument sizes and the output of glibc in the C locale.

use std::cell::Cell;

use rustix::io::Errno;
use spe_isa::LsAddr;

use super::Result;
use super::call::{VaList, load, load_string, room};
use super::directive::{Format, Length};
use super::host_libc::{self, MAX_PRECISION};
use crate::LocalStore;

/// The result is an `int`, so neither a field nor the whole output can be longer than this.
const MAX_COUNT: usize = i32::MAX as usize;

type Spill<'a> = &'a dyn Fn(&[u8]) -> Result<()>;

/// Counts all the output, and holds a bounded part of it.
pub(super) struct Output<'a> {
    bytes: Vec<u8>,
    capacity: usize,
    spill: Option<Spill<'a>>,
    count: usize,
}

impl<'a> Output<'a> {
    /// Keeps the first `capacity` bytes.
    pub(super) fn keeping(capacity: usize) -> Output<'a> {
        Output { bytes: Vec::with_capacity(128), capacity, spill: None, count: 0 }
    }

    /// Hands long output to `spill` in parts, and keeps the last.
    pub(super) fn spilling(spill: Spill<'a>) -> Output<'a> {
        Output { spill: Some(spill), ..Output::keeping(1 << 20) }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds `len` bytes, of which `append` supplies any range that is wanted.
    fn add(&mut self, len: usize, append: impl Fn(&mut Vec<u8>, std::ops::Range<usize>)) -> Result<()> {
        self.count =
            self.count.checked_add(len).filter(|&count| count <= MAX_COUNT).ok_or(Errno::OVERFLOW)?;
        let mut done = 0;
        loop {
            let end = len.min(done + self.capacity - self.bytes.len());
            append(&mut self.bytes, done..end);
            done = end;
            let Some(spill) = self.spill.filter(|_| done < len) else { return Ok(()) };
            let spilled = spill(&self.bytes);
            self.bytes.clear();
            spilled?;
        }
    }

    fn put(&mut self, text: &[u8]) -> Result<()> {
        self.add(text.len(), |bytes, range| bytes.extend_from_slice(&text[range]))
    }

    fn repeat(&mut self, byte: u8, len: usize) -> Result<()> {
        self.add(len, |bytes, range| bytes.resize(bytes.len() + range.len(), byte))
    }
}

/// Gives the length of the whole output.
pub(super) fn print(format: &[u8], arguments: &mut VaList<'_>, output: &mut Output<'_>) -> Result<u64> {
    let mut format = Format(format);
    loop {
        output.put(format.take_while(|byte| byte != b'%'))?;
        if !format.eat(b'%') {
            return Ok(output.count as u64);
        }
        Directive::parse(&mut format, arguments)?.print(arguments, output)?;
    }
}

/// A value for [`format_value`].
#[derive(Clone, Copy)]
pub enum Printed<'a> {
    /// For an integer, character or pointer conversion.
    Integer(u64),
    /// For a floating-point conversion.
    Float(f64),
    /// For `%s`.
    Text(&'a [u8]),
}

/// A local store that holds nothing but a doubleword at address 0.
#[derive(Default)]
struct OneArgument(Cell<u64>);

impl LocalStore for OneArgument {
    fn read(&self, address: LsAddr, bytes: &mut [u8]) {
        let held = self.0.get().to_be_bytes().into_iter().skip(address.0 as usize);
        bytes.iter_mut().zip(held.chain(std::iter::repeat(0))).for_each(|(to, byte)| *to = byte);
    }

    fn write(&self, _: LsAddr, _: &[u8]) {}
}

/// What an SPU program's `printf` makes of one `%` directive, up to 64 KiB of it.
pub fn format_value(directive: &[u8], value: Printed<'_>) -> std::io::Result<Vec<u8>> {
    let ls = OneArgument::default();
    let mut arguments = VaList::of_slots(&ls, 0);
    let directive = Directive::parse(&mut Format(directive.get(1..).unwrap_or_default()), &mut arguments)?;
    let mut output = Output::keeping(1 << 16);
    let slot = match value {
        Printed::Integer(value) if directive.length == Length::LongLong => value,
        Printed::Integer(value) => value << 32,
        Printed::Float(value) => value.to_bits(),
        Printed::Text(text) => {
            directive
                .text(&text[..text.len().min(directive.precision.unwrap_or(usize::MAX))], &mut output)?;
            return Ok(output.bytes);
        }
    };
    ls.0.set(slot);
    directive.print(&mut arguments, &mut output)?;
    Ok(output.bytes)
}

struct Directive<'a> {
    position: Option<u32>,
    flags: &'a [u8],
    left_aligned: bool,
    width: usize,
    precision: Option<usize>,
    length: Length,
    conversion: u8,
}

/// A converted value. Runs of zeros are counted rather than held, since a precision can ask for 2 GiB.
#[derive(Default)]
struct Field<'a> {
    sign: &'a [u8],
    base_prefix: &'a [u8],
    leading_zeros: usize,
    body: &'a [u8],
    trailing_zeros: usize,
    exponent: &'a [u8],
    /// Whether the `0` flag applies.
    numeric: bool,
}

impl<'a> Directive<'a> {
    fn parse(format: &mut Format<'a>, arguments: &mut VaList<'_>) -> Result<Directive<'a>> {
        let mut amount = |format: &mut Format<'_>| {
            let amount = match format.eat(b'*') {
                true => i64::from(arguments.word(format.position()) as i32),
                false => format.number().unwrap_or(0).into(),
            };
            if amount > MAX_COUNT as i64 { Err(Errno::OVERFLOW) } else { Ok(amount) }
        };
        let position = format.position();
        let flags = format.take_while(|byte| b"-+ #0'I".contains(&byte));
        let width = amount(format)?;
        let precision = if format.eat(b'.') { usize::try_from(amount(format)?).ok() } else { None };
        Ok(Directive {
            position,
            flags,
            left_aligned: width < 0 || flags.contains(&b'-'),
            width: width.unsigned_abs() as usize,
            precision,
            length: format.length(),
            conversion: format.take().ok_or(Errno::INVAL)?,
        })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn print(&self, arguments: &mut VaList<'_>, output: &mut Output<'_>) -> Result<()> {
        let ls = arguments.ls;
        let wide = self.length.is_long() || self.conversion.is_ascii_uppercase();
        let limit = self.precision.unwrap_or(usize::MAX);
        // The value lies at the start of its slot; `char` and `short` have been promoted to a word.
        let unused_bits = 64 - 8 * self.length.bytes() as u32;
        let promotion_bits = unused_bits.saturating_sub(32);
        match self.conversion {
            b'd' | b'i' => {
                let value = (arguments.doubleword(self.position) << promotion_bits) as i64 >> unused_bits;
                self.integer(value.unsigned_abs(), self.sign(value < 0), output)
            }
            b'u' | b'o' | b'x' | b'X' | b'b' | b'B' => self.integer(
                arguments.doubleword(self.position) << promotion_bits >> unused_bits,
                b"",
                output,
            ),
            b'p' => match arguments.word(self.position) {
                0 => self.text(b"(nil)", output),
                address => self.integer(address.into(), self.sign(false), output),
            },
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                self.float(arguments.doubleword(self.position), output)
            }
            b'c' | b'C' => {
                let character = arguments.word(self.position);
                self.text(&[if wide { narrow(character)? } else { character as u8 }], output)
            }
            b's' | b'S' => match arguments.word(self.position) {
                0 => self.text(if limit < 6 { b"" } else { b"(null)" }, output),
                address if wide => self.text(&load_wide_string(ls, address, limit)?, output),
                address => self.text(&load_string(ls, address, limit), output),
            },
            // The call does not carry the SPU's `errno`, and libspe2 clears the host's before it.
            b'm' => self.text(&b"Success"[..limit.min(7)], output),
            b'n' => {
                self.length.store(ls, arguments.word(self.position), output.count as u64);
                Ok(())
            }
            b'%' => output.put(b"%"),
            _ => output.put(&self.spelling()),
        }
    }

    /// How glibc shows a directive that it does not know.
    fn spelling(&self) -> Vec<u8> {
        let flags = [
            (b'#', self.has(b'#')),
            (b'\'', self.has(b'\'')),
            (b'+', self.has(b'+')),
            (b' ', self.has(b' ') && !self.has(b'+')),
            (b'-', self.left_aligned),
            (b'0', self.has(b'0') && !self.has(b'-')),
            (b'I', self.has(b'I')),
        ];
        let mut text = vec![b'%'];
        text.extend(flags.iter().filter(|(_, present)| *present).map(|(flag, _)| flag));
        if self.width != 0 {
            text.extend(self.width.to_string().bytes());
        }
        if let Some(precision) = self.precision {
            text.extend(format!(".{precision}").bytes());
        }
        text.push(self.conversion);
        text
    }

    fn sign(&self, negative: bool) -> &'static [u8] {
        match (negative, self.has(b'+'), self.has(b' ')) {
            (true, ..) => b"-",
            (_, true, _) => b"+",
            (.., true) => b" ",
            _ => b"",
        }
    }

    fn text(&self, body: &[u8], output: &mut Output<'_>) -> Result<()> {
        self.pad(Field { body, ..Field::default() }, output)
    }

    fn integer(&self, value: u64, sign: &[u8], output: &mut Output<'_>) -> Result<()> {
        let (digits, prefix) = match self.conversion {
            b'o' => (format!("{value:o}"), ""),
            b'x' | b'p' => (format!("{value:x}"), "0x"),
            b'X' => (format!("{value:X}"), "0X"),
            b'b' => (format!("{value:b}"), "0b"),
            b'B' => (format!("{value:b}"), "0B"),
            _ => (value.to_string(), ""),
        };
        let alternate = self.has(b'#') || self.conversion == b'p';
        let body = if value == 0 { &[] } else { digits.as_bytes() };
        let octal_zero = usize::from(alternate && self.conversion == b'o');
        let field = Field {
            sign,
            base_prefix: if alternate && value != 0 { prefix.as_bytes() } else { b"" },
            leading_zeros: self.precision.unwrap_or(1).saturating_sub(body.len()).max(octal_zero),
            body,
            numeric: self.precision.is_none(),
            ..Field::default()
        };
        self.pad(field, output)
    }

    fn float(&self, bits: u64, output: &mut Output<'_>) -> Result<()> {
        let magnitude = f64::from_bits(bits).abs();
        let text = host_libc::format_float(magnitude, self.conversion, self.has(b'#'), self.precision);
        let mut field = Field { sign: self.sign(bits >> 63 != 0), body: &text, ..Field::default() };
        if magnitude.is_finite() {
            let style = self.conversion.to_ascii_lowercase();
            let (prefix_len, marker) = if style == b'a' { (2, b'p') } else { (0, b'e') };
            let end = text.iter().position(|byte| byte.eq_ignore_ascii_case(&marker)).unwrap_or(text.len());
            (field.body, field.exponent) = text.split_at(end);
            (field.base_prefix, field.body) = field.body.split_at(prefix_len.min(end));
            field.numeric = true;
            if style != b'g' || self.has(b'#') {
                field.trailing_zeros = self.precision.unwrap_or(0).saturating_sub(MAX_PRECISION);
            }
        }
        self.pad(field, output)
    }

    fn pad(&self, field: Field<'_>, output: &mut Output<'_>) -> Result<()> {
        let texts = field.sign.len() + field.base_prefix.len() + field.body.len() + field.exponent.len();
        let padding = self.width.saturating_sub(texts + field.leading_zeros + field.trailing_zeros);
        let (before, zeros, after) = match (self.left_aligned, field.numeric && self.has(b'0')) {
            (true, _) => (0, 0, padding),
            (false, true) => (0, padding, 0),
            (false, false) => (padding, 0, 0),
        };
        output.repeat(b' ', before)?;
        output.put(field.sign)?;
        output.put(field.base_prefix)?;
        output.repeat(b'0', zeros + field.leading_zeros)?;
        output.put(field.body)?;
        output.repeat(b'0', field.trailing_zeros)?;
        output.put(field.exponent)?;
        output.repeat(b' ', after)
    }
}

/// The C locale can encode nothing but ASCII.
fn narrow(character: u32) -> Result<u8> {
    u8::try_from(character).ok().filter(u8::is_ascii).ok_or(Errno::ILSEQ)
}

fn load_wide_string(ls: &dyn LocalStore, address: u32, limit: usize) -> Result<Vec<u8>> {
    (0..limit.min(room(address) / 4) as u32)
        .map(|index| u32::from_be_bytes(load(ls, address.wrapping_add(4 * index))))
        .take_while(|&character| character != 0)
        .map(narrow)
        .collect()
}
