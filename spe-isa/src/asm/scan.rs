//! Reading the tokens of one statement.

use super::error::{Cause, Result, excerpt};

/// The part of a statement that has not been read.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a>(&'a str);

/// Whether `c` can be part of a name or number.
pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// Takes one byte of a string, which may be written as an escape.
pub(super) fn unescape(text: &[u8]) -> Option<(u8, &[u8])> {
    fn digits(text: &[u8], radix: u32, most: usize) -> (u8, &[u8]) {
        // GNU as takes 8 and 9 as digits of an octal escape too.
        let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix.max(10)));
        let (value, count) =
            digits.fold((0, 0), |(value, count), digit| ((value * radix + digit) & 0xff, count + 1));
        (value as u8, &text[count..])
    }
    Some(match text {
        [] => return None,
        [b'\\', b'0'..=b'9', ..] => digits(&text[1..], 8, 3),
        [b'\\', b'x' | b'X', rest @ ..] => digits(rest, 16, usize::MAX),
        [b'\\', b'b', rest @ ..] => (8, rest),
        [b'\\', b't', rest @ ..] => (9, rest),
        [b'\\', b'n', rest @ ..] => (10, rest),
        [b'\\', b'v', rest @ ..] => (11, rest),
        [b'\\', b'f', rest @ ..] => (12, rest),
        [b'\\', b'r', rest @ ..] => (13, rest),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
    })
}

/// The value of an integer in C's notation, or in binary after `0b`.
pub(super) fn integer(word: &str) -> Option<u128> {
    let (radix, prefix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', ..] => (8, 0),
        _ => (10, 0),
    };
    u128::from_str_radix(word[prefix..].trim_end_matches(['u', 'U', 'l', 'L']), radix).ok()
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Scanner<'a> {
        Scanner(text.trim_ascii_start())
    }

    pub(super) fn rest(&self) -> &'a str {
        self.0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(length);
        *self = Scanner::new(rest);
        taken
    }

    /// Takes `token` if it comes next, in any letter case.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.0.get(..token.len()).is_some_and(|next| next.eq_ignore_ascii_case(token));
        if found {
            self.advance(token.len());
        }
        found
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()))
    }

    pub(super) fn take_rest(&mut self) -> &'a str {
        self.advance(self.0.len())
    }

    /// Takes a name or number, which is empty if something else comes next.
    pub(super) fn word(&mut self) -> &'a str {
        self.take_while(is_word)
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        if self.0.starts_with(|c: char| is_word(c) && !c.is_ascii_digit()) {
            Ok(self.word())
        } else {
            Err(self.expected("a name"))
        }
    }

    /// Takes a string, and gives the text between its quotes as it is written.
    pub(super) fn quoted(&mut self) -> Result<&'a str> {
        let inside = self.0.strip_prefix('"').ok_or_else(|| self.expected("a string in double quotes"))?;
        let mut rest = inside.as_bytes();
        while !rest.starts_with(b"\"") {
            rest = unescape(rest).ok_or(Cause::Unterminated("this string"))?.1;
        }
        let length = inside.len() - rest.len();
        self.advance(length + 2);
        Ok(&inside[..length])
    }

    /// Takes a string, and gives the bytes that it stands for.
    pub(super) fn string(&mut self) -> Result<Vec<u8>> {
        let first = unescape(self.quoted()?.as_bytes());
        Ok(std::iter::successors(first, |(_, rest)| unescape(rest)).map(|(byte, _)| byte).collect())
    }

    /// Takes a string that is a name or message.
    pub(super) fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).replace('\0', ""))
    }

    pub(super) fn at_string(&self) -> bool {
        self.0.starts_with('"')
    }

    pub(super) fn comma(&mut self) -> Result<()> {
        if self.eat(",") { Ok(()) } else { Err(self.expected("a comma")) }
    }

    pub(super) fn close(&mut self) -> Result<()> {
        if self.eat(")") { Ok(()) } else { Err(self.expected("`)`")) }
    }

    pub(super) fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// Calls `item` for each part of a list with commas, which may be empty.
    pub(super) fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = !self.is_empty();
        while more {
            item(self)?;
            more = self.eat(",");
        }
        Ok(())
    }

    pub(super) fn expected(&self, wanted: &'static str) -> Cause {
        let found = if self.is_empty() { "nothing".into() } else { format!("`{}`", excerpt(self.0)) };
        Cause::Expected { wanted, found }
    }
}
