//! `printf` and `echo`.

use std::io::Write;

use spe_abi::calls::{Printed, format_value};

use super::{Console, Result, fail, split_outside_brackets};
use crate::expr::escape;

/// Decodes C's escapes, up to an unescaped `closing` or the end. Also returns the text after `closing`, if it
/// was found.
fn unescape(text: &str, closing: Option<u8>) -> (Vec<u8>, Option<&str>) {
    let (mut result, mut rest) = (Vec::new(), text.as_bytes());
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            _ if Some(byte) == closing => return (result, Some(&text[text.len() - rest.len()..])),
            b'\\' => result.extend(escape(&mut rest)),
            _ => result.push(byte),
        }
    }
    (result, None)
}

/// A format, cut into literal text and directives, with one expression for each directive.
pub(super) struct Request<'a> {
    pieces: Vec<(Vec<u8>, Option<&'a str>)>,
}

impl<'a> Request<'a> {
    pub(super) fn parse(arguments: &'a str) -> Result<Request<'a>> {
        let Some(quoted) = arguments.strip_prefix('"') else { fail!("Bad format string: it needs quotes.") };
        let (format, Some(rest)) = unescape(quoted, Some(b'"')) else {
            fail!("Bad format string: the closing '\"' is missing.")
        };
        let mut expressions = split_outside_brackets(rest, |letter| letter == ',').into_iter();
        if expressions.next().is_some_and(|between| !between.trim().is_empty()) {
            fail!("A comma must follow the format string.");
        }
        let mut pieces = Vec::new();
        let mut format = &format[..];
        while let Some(start) = format.iter().position(|&byte| byte == b'%') {
            pieces.push((format[..start].to_vec(), None));
            let details =
                format[start + 1..].iter().take_while(|byte| b"-+ #.0123456789hlLzjt".contains(byte));
            let Some((directive, rest)) = format[start..].split_at_checked(details.count() + 2) else {
                fail!("The format string ends inside a directive.")
            };
            pieces.push(match directive[directive.len() - 1] {
                b'%' => (b"%".to_vec(), None),
                letter if b"diuoxXcspeEfFgGaA".contains(&letter) => match expressions.next() {
                    Some(expression) => (directive.to_vec(), Some(expression.trim())),
                    None => fail!("Wrong number of arguments for specified format-string."),
                },
                letter => fail!("Unrecognized format specifier '{}' in printf.", letter.escape_ascii()),
            });
            format = rest;
        }
        if expressions.next().is_some() {
            fail!("Wrong number of arguments for specified format-string.");
        }
        pieces.push((format.to_vec(), None));
        Ok(Request { pieces })
    }
}

impl Console {
    pub(super) fn echo(&mut self, text: &str, out: &mut dyn Write) -> Result {
        // Quotes protect spaces at either end.
        let text = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text);
        Ok(out.write_all(&unescape(text, None).0)?)
    }

    pub(super) fn printf(&mut self, arguments: &str, out: &mut dyn Write) -> Result {
        let mut text = Vec::new();
        for (piece, expression) in Request::parse(arguments)?.pieces {
            let Some(expression) = expression else {
                text.extend(piece);
                continue;
            };
            let string;
            let value = match piece[piece.len() - 1].to_ascii_lowercase() {
                b's' => {
                    string = self.string(expression)?;
                    Printed::Text(&string)
                }
                b'e' | b'f' | b'g' | b'a' => Printed::Float(self.float(expression)?),
                _ => Printed::Integer(self.integer(expression)? as u64),
            };
            match format_value(&piece, value) {
                Ok(formatted) => text.extend(formatted),
                Err(error) => fail!("Cannot print {expression} as {}: {error}.", piece.escape_ascii()),
            }
        }
        Ok(out.write_all(&text)?)
    }
}
