//! The `/4xw` after `print`, `x` and `display`.

use std::fmt;

use super::{Result, fail, first_word};

const FORMATS: &str = "xduotacfsiz";
const SIZES: [(char, u32); 5] = [('b', 1), ('h', 2), ('w', 4), ('g', 8), ('q', 16)];

#[derive(Clone, Copy, Default)]
pub(super) struct FormatSpec {
    pub(super) count: Option<i32>,
    pub(super) format: Option<char>,
    /// The size of a unit in bytes.
    pub(super) size: Option<u32>,
}

impl FormatSpec {
    /// Parses the specification at the start of `text`, if there is one, and returns the rest too.
    pub(super) fn parse(text: &str) -> Result<(FormatSpec, &str)> {
        let mut spec = FormatSpec::default();
        let Some(text) = text.strip_prefix('/') else { return Ok((spec, text)) };
        let sign = usize::from(text.starts_with('-'));
        let (count, text) = text.split_at(sign + text[sign..].bytes().take_while(u8::is_ascii_digit).count());
        spec.count = match (count, count.parse()) {
            ("", _) => None,
            ("-", _) => Some(-1),
            (_, Ok(count)) => Some(count),
            (_, Err(_)) => fail!("The count {count} is too large."),
        };
        let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
        for letter in word.to_ascii_lowercase().chars() {
            match SIZES.iter().find(|(name, _)| *name == letter) {
                Some(&(_, size)) => spec.size = Some(size),
                None if FORMATS.contains(letter) => spec.format = Some(letter),
                // GDB's "raw" turns off pretty-printers, and there are none here.
                None if letter == 'r' => {}
                None => fail!("Undefined output format \"{letter}\"."),
            }
        }
        if count.is_empty() && word.is_empty() {
            fail!("Undefined output format \"{}\".", first_word(rest).0);
        }
        Ok((spec, rest.trim_start()))
    }
}

/// It ends with a space, unless it is empty.
impl fmt::Display for FormatSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.count.map(|count| count.to_string()).unwrap_or_default();
        text.extend(self.format);
        text.extend(SIZES.iter().find(|(_, size)| Some(*size) == self.size).map(|(name, _)| name));
        if text.is_empty() { Ok(()) } else { write!(f, "/{text} ") }
    }
}
