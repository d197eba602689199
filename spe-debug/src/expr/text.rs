//! Numbers, characters and strings as GDB writes them.

use std::fmt::Write;

use super::{Format, number};

/// The control characters that have a letter.
pub(super) const ESCAPES: [(u8, char); 7] =
    [(7, 'a'), (8, 'b'), (9, 't'), (10, 'n'), (11, 'v'), (12, 'f'), (13, 'r')];

/// Formats a float with enough digits to tell it from any other of its size.
pub(super) fn float(bytes: &[u8]) -> String {
    let value = number::float(bytes);
    if value.is_nan() {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return format!("{sign}nan({:#x})", value.to_bits() & ((1 << 52) - 1));
    }
    let digits: i32 = if bytes.len() == 4 { 9 } else { 17 };
    let scientific = format!("{value:.*e}", digits as usize - 1);
    let Some((mantissa, Ok(exponent))) =
        scientific.split_once('e').map(|(it, power)| (it, power.parse::<i32>()))
    else {
        return scientific;
    };
    let trimmed = |text: &str| {
        String::from(if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text })
    };
    if (-4..digits).contains(&exponent) {
        trimmed(&format!("{value:.*}", (digits - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}

fn escaped(byte: u8, quote: char) -> String {
    match (char::from(byte), ESCAPES.iter().find(|(own, _)| *own == byte)) {
        (_, Some((_, letter))) => format!("\\{letter}"),
        (character, _) if character == quote || character == '\\' => format!("\\{character}"),
        (character @ ' '..='~', _) => character.into(),
        _ => format!("\\{byte:03o}"),
    }
}

/// Formats a character as `65 'A'`.
pub(super) fn character(number: i128) -> String {
    format!("{number} '{}'", escaped(number as u8, '\''))
}

/// A printable non-ASCII character of a string, or any other byte.
#[derive(Clone, Copy, PartialEq)]
enum StringChar {
    Byte(u8),
    Wide(char),
}

impl StringChar {
    fn escaped_in(self, quote: char) -> String {
        match self {
            StringChar::Byte(byte) => escaped(byte, quote),
            StringChar::Wide(character) => character.into(),
        }
    }
}

fn string_chars(bytes: &[u8]) -> Vec<StringChar> {
    let mut string_chars = Vec::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_ascii() || character.is_control() {
                string_chars.extend(character.to_string().bytes().map(StringChar::Byte));
            } else {
                string_chars.push(StringChar::Wide(character));
            }
        }
        string_chars.extend(chunk.invalid().iter().copied().map(StringChar::Byte));
    }
    string_chars
}

/// Whether the bytes of a string are all of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Completeness {
    Whole,
    Truncated,
}

/// Formats a string as `"abc", '\000' <repeats 12 times>`, with `...` if it is truncated or exceeds the limit on elements.
pub(super) fn string(bytes: &[u8], completeness: Completeness, format: Format) -> String {
    let string_chars = string_chars(bytes);
    let mut runs = string_chars.chunk_by(|a, b| a == b).peekable();
    let (mut text, mut shown, mut is_open) = (String::new(), 0, false);
    while let Some(run) = runs.next_if(|_| shown < format.elements) {
        let is_folded = run.len() > format.repeats;
        if is_open && is_folded {
            text.push('"');
        }
        if !text.is_empty() && (is_folded || !is_open) {
            text += ", ";
        }
        if is_folded {
            let _ = write!(text, "'{}' <repeats {} times>", run[0].escaped_in('\''), run.len());
        } else {
            text += if is_open { "" } else { "\"" };
            text += &run[0].escaped_in('"').repeat(run.len());
        }
        is_open = !is_folded;
        shown += run.len();
    }
    text += if text.is_empty() {
        "\"\""
    } else if is_open {
        "\""
    } else {
        ""
    };
    if completeness == Completeness::Truncated || runs.peek().is_some() { text + "..." } else { text }
}
