//! Splits an expression into tokens, and parses its literals.

use super::syntax::MAX_LENGTH;
use super::{Error, Value};
use crate::dwarf::types::Signedness::{Signed, Unsigned};
use crate::dwarf::types::Type;

/// The operators and punctuation, longest first.
const PUNCTUATORS: [&str; 48] = [
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=",
    "/=", "%=", "&=", "|=", "^=", "::", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "<", ">", "=", "?",
    ":", ",", ".", "(", ")", "[", "]", "{", "}", "@", ";",
];

#[derive(Clone, Debug)]
pub(super) enum Token<'a> {
    Punctuator(&'static str),
    /// An identifier or keyword, or any name in single quotes.
    Word(&'a str),
    /// What follows a `$`.
    Dollar(&'a str),
    Literal(Value),
    End,
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// Each token with its offset in `text`. The last is the end.
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>, Error> {
    if text.len() > MAX_LENGTH {
        return Err(Error::TooLong);
    }
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let word = &rest[..rest.find(|it| !is_word_character(it)).unwrap_or(rest.len())];
        let starts_number =
            rest.strip_prefix('.').unwrap_or(rest).starts_with(|it: char| it.is_ascii_digit());
        let (token, length) = match first {
            _ if starts_number => number(rest)?,
            '$' => (Token::Dollar(&word[1..]), word.len()),
            '"' | '\'' => quoted(rest, first)?,
            _ if !word.is_empty() => (Token::Word(word), word.len()),
            _ => {
                let sign = PUNCTUATORS.iter().find(|sign| rest.starts_with(**sign));
                sign.map(|sign| (Token::Punctuator(sign), sign.len()))
                    .ok_or(Error::InvalidCharacter(first))?
            }
        };
        tokens.push((text.len() - rest.len(), token));
        rest = rest[length..].trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

fn number(text: &str) -> Result<(Token<'_>, usize), Error> {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let bytes = text.as_bytes();
    let continues = |index: usize| match bytes[index] {
        b'+' | b'-' => !is_hex && bytes[index - 1].eq_ignore_ascii_case(&b'e'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_',
    };
    let length = (1..text.len()).find(|&index| !continues(index)).unwrap_or(text.len());
    let lower = text[..length].to_ascii_lowercase();
    let value = if !is_hex && lower.contains(['.', 'e']) { float(&lower) } else { integer(&lower) };
    Ok((Token::Literal(value.ok_or_else(|| Error::InvalidNumber(text[..length].into()))?), length))
}

fn float(text: &str) -> Option<Value> {
    let number = text.strip_suffix(['f', 'l']).unwrap_or(text).parse().ok()?;
    Some(Value::float(Type::float(if text.ends_with('f') { 4 } else { 8 }), number))
}

/// Parses an integer. Its type is the first that can hold it, as in C; a `long` has 32 bits on the SPU.
fn integer(text: &str) -> Option<Value> {
    let digits = text.trim_end_matches(['u', 'l']);
    let (unsigned, least_size) = match &text[digits.len()..] {
        "" | "l" => (false, 4),
        "u" | "ul" | "lu" => (true, 4),
        "ll" => (false, 8),
        "ull" | "llu" => (true, 8),
        _ => return None,
    };
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
    };
    let number = u128::from_str_radix(digits, radix).ok()?;
    let bits = u64::from(128 - number.leading_zeros());
    let mut types = [4, 8, 16].into_iter().flat_map(|size| [(size, Signed), (size, Unsigned)]);
    let (size, signedness) = types.find(|&(size, signedness)| {
        let signed = signedness == Signed;
        let allowed = if signed { !unsigned } else { unsigned || radix != 10 || size > 4 };
        allowed && size >= least_size && bits + u64::from(signed) <= 8 * size
    })?;
    Some(Value::integer(Type::integer(size, signedness), number as i128))
}

fn quoted(text: &str, quote: char) -> Result<(Token<'_>, usize), Error> {
    let unterminated = Error::Invalid(if quote == '"' {
        "Unterminated string in expression."
    } else {
        "Unmatched single quote."
    });
    let mut bytes = Vec::new();
    let mut rest = &text.as_bytes()[1..];
    loop {
        let (&byte, after) = rest.split_first().ok_or(unterminated.clone())?;
        rest = after;
        match byte {
            b'\\' => bytes.push(escape(&mut rest).ok_or(unterminated.clone())?),
            _ if char::from(byte) == quote => break,
            _ => bytes.push(byte),
        }
    }
    let length = text.len() - rest.len();
    let token = match bytes[..] {
        _ if quote == '"' => {
            bytes.push(0);
            Token::Literal(Value::constant(Type::char().array(Some(bytes.len() as u64)), bytes))
        }
        [] => return Err(Error::Invalid("Empty character constant.")),
        [_] => Token::Literal(Value::constant(Type::char(), bytes)),
        _ => Token::Word(&text[1..length - 1]),
    };
    Ok((token, length))
}

/// Consumes the escape sequence after a backslash, and returns its byte.
pub(crate) fn escape(rest: &mut &[u8]) -> Option<u8> {
    let (radix, skipped, most) = match *rest.first()? {
        b'0'..=b'7' => (8, 0, 3),
        b'x' => (16, 1, 2),
        letter => {
            *rest = &rest[1..];
            let named = super::text::ESCAPES.iter().find(|&&(_, name)| name == char::from(letter));
            return Some(named.map_or(if letter == b'e' { 0x1b } else { letter }, |&(byte, _)| byte));
        }
    };
    let digits: Vec<u32> =
        rest[skipped..].iter().take(most).map_while(|&it| char::from(it).to_digit(radix)).collect();
    *rest = &rest[skipped + digits.len()..];
    Some(digits.iter().fold(0, |number, digit| number * radix + digit) as u8)
}
