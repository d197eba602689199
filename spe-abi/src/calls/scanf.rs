//! `scanf`, with the SPU's argument sizes and the behaviour of glibc in the C locale.

use std::iter::Fuse;

use rustix::io::Errno;

use super::call::{VaList, room, store};
use super::directive::{Format, Length};
use super::host_libc;

/// The longest spelling of a float that is read.
const MAX_FLOAT_LEN: u32 = 1 << 16;

pub(super) struct Scanned {
    /// The number of values stored; `None` if the input ended before the first.
    pub(super) assigned: Option<u32>,
    /// A byte that was taken from the input but belongs to the next reader.
    pub(super) unused: Option<u8>,
    /// `ERANGE` if a number did not fit.
    pub(super) error: Option<Errno>,
}

pub(super) fn scan(
    format: &[u8],
    arguments: &mut VaList<'_>,
    input: &mut dyn Iterator<Item = u8>,
) -> Scanned {
    let mut scanner = Scanner {
        input: input.fuse(),
        ahead: None,
        consumed: 0,
        width: None,
        assigned: 0,
        is_out_of_range: false,
    };
    let ended = scanner.run(&mut Format(format), arguments) == Err(Failure::Input);
    Scanned {
        assigned: Some(scanner.assigned).filter(|&count| count > 0 || !ended),
        unused: scanner.ahead,
        error: scanner.is_out_of_range.then_some(Errno::RANGE),
    }
}

/// C's two ways for a directive to fail.
#[derive(PartialEq, Eq)]
enum Failure {
    Input,
    Matching,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Signedness {
    Signed,
    Unsigned,
}

type Step<T> = Result<T, Failure>;

struct Scanner<'a> {
    input: Fuse<&'a mut dyn Iterator<Item = u8>>,
    ahead: Option<u8>,
    consumed: u64,
    /// The bytes that the current field may still take.
    width: Option<u32>,
    assigned: u32,
    is_out_of_range: bool,
}

/// Unlike Rust's own test, C's includes the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

impl Scanner<'_> {
    fn peek(&mut self) -> Option<u8> {
        if self.ahead.is_none() {
            self.ahead = self.input.next();
        }
        self.ahead
    }

    fn take_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        if self.width == Some(0) || !wanted(self.peek()?) {
            return None;
        }
        self.width = self.width.map(|width| width - 1);
        self.consumed += 1;
        self.ahead.take()
    }

    /// Takes `letter` in either case.
    fn eat(&mut self, letter: u8) -> bool {
        self.take_if(|byte| byte.eq_ignore_ascii_case(&letter)).is_some()
    }

    fn expect(&mut self, word: &[u8]) -> Step<()> {
        word.iter().all(|&letter| self.eat(letter)).then_some(()).ok_or(Failure::Matching)
    }

    fn skip_spaces(&mut self) {
        while self.take_if(is_space).is_some() {}
    }

    fn literal(&mut self, expected: u8) -> Step<()> {
        self.peek().ok_or(Failure::Input)?;
        self.take_if(|byte| byte == expected).map(drop).ok_or(Failure::Matching)
    }

    fn run(&mut self, format: &mut Format<'_>, arguments: &mut VaList<'_>) -> Step<()> {
        while let Some(byte) = format.take() {
            self.width = None;
            match byte {
                b'%' => self.directive(format, arguments)?,
                _ if is_space(byte) => self.skip_spaces(),
                _ => self.literal(byte)?,
            }
        }
        Ok(())
    }

    fn directive(&mut self, format: &mut Format<'_>, arguments: &mut VaList<'_>) -> Step<()> {
        let position = format.position();
        let suppressed = format.take_while(|byte| b"*'I".contains(&byte)).contains(&b'*');
        let width = format.number().filter(|&width| width > 0);
        let mut length = format.length();
        let conversion = format.take().ok_or(Failure::Matching)?;
        if !b"[cCn".contains(&conversion) {
            self.skip_spaces();
        }
        if conversion == b'%' {
            return self.literal(b'%');
        }
        let target = (!suppressed).then(|| arguments.word(position));
        if conversion == b'n' {
            target.inspect(|&address| length.store(arguments.ls, address, self.consumed));
            return Ok(());
        }
        // A malformed set fails to match even where the input has ended.
        let set = if conversion == b'[' { parse_set(format)? } else { [false; 256] };
        self.peek().ok_or(Failure::Input)?;
        self.width = width;
        let capacity = target.map_or(0, room);
        let wide = length.is_long() || conversion.is_ascii_uppercase();
        let number = |value: u64, length: Length| value.to_be_bytes()[8 - length.bytes()..].to_vec();
        let bytes = match conversion {
            b'd' => number(self.integer(Some(10), Signedness::Signed, length)?, length),
            b'i' => number(self.integer(None, Signedness::Signed, length)?, length),
            b'u' => number(self.integer(Some(10), Signedness::Unsigned, length)?, length),
            b'o' => number(self.integer(Some(8), Signedness::Unsigned, length)?, length),
            b'x' | b'X' => number(self.integer(Some(16), Signedness::Unsigned, length)?, length),
            b'p' => number(self.pointer()?, Length::Int),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                length = if length.is_long() { Length::LongLong } else { Length::Int };
                number(self.float(length == Length::LongLong)?, length)
            }
            b'c' | b'C' => {
                self.width = width.or(Some(1));
                encode(self.text(capacity, |_| true)?, wide)
            }
            b's' | b'S' => encode(terminated(self.text(capacity, |byte| !is_space(byte))?), wide),
            b'[' => encode(terminated(self.text(capacity, |byte| set[usize::from(byte)])?), wide),
            _ => return Err(Failure::Matching),
        };
        if let Some(address) = target {
            store(arguments.ls, address, &bytes);
            self.assigned += 1;
        }
        Ok(())
    }

    /// Takes one or more `wanted` bytes, and keeps the first `capacity`.
    fn text(&mut self, capacity: usize, wanted: impl Fn(u8) -> bool) -> Step<Vec<u8>> {
        let mut text = vec![self.take_if(&wanted).ok_or(Failure::Matching)?];
        while let Some(byte) = self.take_if(&wanted) {
            if text.len() < capacity {
                text.push(byte);
            }
        }
        Ok(text)
    }

    fn sign(&mut self) -> Option<u8> {
        self.take_if(|byte| byte == b'+' || byte == b'-')
    }

    /// Saturates as `strtol` and its kin do: at 32 bits, or 64 for a `long long`.
    fn integer(&mut self, radix: Option<u32>, signedness: Signedness, length: Length) -> Step<u64> {
        let signed = signedness == Signedness::Signed;
        let negative = self.sign() == Some(b'-');
        let zero = self.eat(b'0');
        let hexadecimal = zero && radix.is_none_or(|radix| radix == 16) && self.eat(b'x');
        let radix = if hexadecimal { 16 } else { radix.unwrap_or(if zero { 8 } else { 10 }) };
        let mut magnitude = zero.then_some(0i128);
        let digit = |byte: u8| char::from(byte).to_digit(radix);
        while let Some(digit) = self.take_if(|byte| digit(byte).is_some()).and_then(digit) {
            magnitude = Some((magnitude.unwrap_or(0) * i128::from(radix) + i128::from(digit)).min(1 << 64));
        }
        let magnitude = magnitude.ok_or(Failure::Matching)?;
        let value = if negative { -magnitude } else { magnitude };
        let range: i128 = if length == Length::LongLong { 1 << 64 } else { 1 << 32 };
        self.is_out_of_range |=
            if signed { !(-range / 2..range / 2).contains(&value) } else { magnitude >= range };
        Ok(match signed {
            true => value.clamp(-range / 2, range / 2 - 1) as u64,
            false if magnitude >= range => u64::MAX,
            false => value as u64,
        })
    }

    fn pointer(&mut self) -> Step<u64> {
        match self.peek() {
            Some(b'(') => self.expect(b"(nil)").map(|()| 0),
            _ => self.integer(Some(16), Signedness::Unsigned, Length::Int),
        }
    }

    fn float(&mut self, double: bool) -> Step<u64> {
        self.width = Some(self.width.map_or(MAX_FLOAT_LEN, |width| width.min(MAX_FLOAT_LEN)));
        let mut text = Vec::from_iter(self.sign());
        if self.eat(b'n') {
            self.expect(b"an")?;
            text.extend(b"nan");
        } else if self.eat(b'i') {
            self.expect(b"nf")?;
            if self.eat(b'i') {
                self.expect(b"nity")?;
            }
            text.extend(b"inf");
        } else {
            self.finite_float(&mut text)?;
        }
        let (bits, is_out_of_range) = host_libc::parse_float(text, double).ok_or(Failure::Matching)?;
        self.is_out_of_range |= is_out_of_range;
        Ok(bits)
    }

    fn finite_float(&mut self, text: &mut Vec<u8>) -> Step<()> {
        let mut has_digits = self.eat(b'0');
        text.extend(has_digits.then_some(b'0'));
        let hexadecimal = has_digits && self.width > Some(1) && self.eat(b'x');
        let (radix, marker) = if hexadecimal { (16, b'p') } else { (10, b'e') };
        if hexadecimal {
            text.push(b'x');
            has_digits = false;
        }
        has_digits |= self.digits(radix, text);
        if self.eat(b'.') {
            text.push(b'.');
            has_digits |= self.digits(radix, text);
        }
        if has_digits && self.eat(marker) {
            text.push(marker);
            text.extend(self.sign());
            self.digits(10, text);
        }
        if text.ends_with(b"x") { Err(Failure::Matching) } else { Ok(()) }
    }

    /// Moves digits to `text`, and says whether there were any.
    fn digits(&mut self, radix: u32, text: &mut Vec<u8>) -> bool {
        let before = text.len();
        text.extend(std::iter::from_fn(|| self.take_if(|byte| char::from(byte).is_digit(radix))));
        text.len() > before
    }
}

fn terminated(mut text: Vec<u8>) -> Vec<u8> {
    text.push(0);
    text
}

fn encode(text: Vec<u8>, wide: bool) -> Vec<u8> {
    if wide { text.into_iter().flat_map(|byte| [0, 0, 0, byte]).collect() } else { text }
}

/// The bytes that a `%[` directive accepts; `format` starts after the bracket.
fn parse_set(format: &mut Format<'_>) -> Step<[bool; 256]> {
    let inverted = format.eat(b'^');
    let mut set = [inverted; 256];
    // A bracket in first place is a member, not the end.
    let mut previous = format.take().ok_or(Failure::Matching)?;
    set[usize::from(previous)] = !inverted;
    loop {
        let byte = format.take().ok_or(Failure::Matching)?;
        let members = match (byte, format.0.first()) {
            (b']', _) => return Ok(set),
            (b'-', Some(&last)) if last != b']' && previous <= last => previous..=last,
            _ => byte..=byte,
        };
        members.for_each(|member| set[usize::from(member)] = !inverted);
        previous = byte;
    }
}
