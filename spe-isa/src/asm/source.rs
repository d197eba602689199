//! Splitting a file into statements, with comments and line endings removed and character constants replaced.

use super::error::{Cause, Failure, Location};
use super::hash_lines::DirectiveFinder;
use super::scan::unescape;

/// The largest source taken. A compiler's output for a full local store, with debug data, is far smaller.
pub const MAX_SOURCE_SIZE: usize = 32 << 20;
const MAX_STATEMENTS: usize = 2_000_000;

/// A label, directive, instruction or use of a macro.
#[derive(Clone)]
pub(super) struct Statement {
    pub line: u32,
    pub text: String,
}

/// Whether the C preprocessor has had the text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Text {
    AsWritten,
    Preprocessed,
}

pub(super) fn without_byte_order_mark(source: &[u8]) -> &[u8] {
    source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source)
}

/// The lines of `source`, which may end in LF, CR LF or CR.
pub(super) fn lines(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    let source = without_byte_order_mark(source);
    let ending = if source.contains(&b'\n') { b'\n' } else { b'\r' };
    source.split(move |&byte| byte == ending)
}

/// The text of a line, counted from 1.
pub(super) fn line(source: &[u8], number: u32) -> &[u8] {
    lines(source).nth(number.saturating_sub(1) as usize).unwrap_or_default()
}

pub(super) fn check_is_text(source: &[u8]) -> Result<(), Cause> {
    match source {
        [0x7f, b'E', b'L', b'F', ..] => Err(Cause::NotText("an ELF file")),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Cause::NotText("UTF-16 (save it as UTF-8)")),
        _ if source.len() > MAX_SOURCE_SIZE => Err(Cause::TooMany(MAX_SOURCE_SIZE >> 20, "MiB of source")),
        // This catches UTF-16 with no byte-order mark, whose zero bytes the preprocessor would drop.
        _ if source.iter().take(4).any(|&byte| byte == 0) => Err(Cause::NotText("binary data")),
        _ => Ok(()),
    }
}

pub(super) fn statements(source: &[u8], kind: Text) -> Result<Vec<Statement>, Failure> {
    let at = |line| Location { line, macro_call: None };
    let (mut splitter, mut directives) = (Splitter::default(), DirectiveFinder::default());
    for (text, number) in lines(source).zip(1..) {
        if kind == Text::AsWritten
            && splitter.open_comment.is_none()
            && let Some(line) = directives.check(text, number)
        {
            return Err(Cause::NotPreprocessed.at(at(line)));
        }
        splitter.add_line(text, number).map_err(|cause| cause.at(at(number)))?;
    }
    match splitter.open_comment {
        Some(line) => Err(Cause::Unterminated("this comment").at(at(line))),
        None => Ok(splitter.statements),
    }
}

#[derive(Default)]
pub(super) struct Splitter {
    pub statements: Vec<Statement>,
    text: Vec<u8>,
    /// Whether `text` has more than one word, so that a colon cannot make it a label.
    past_first_word: bool,
    /// The line on which an unfinished `/*` began.
    open_comment: Option<u32>,
}

impl Splitter {
    pub(super) fn add_line(&mut self, mut rest: &[u8], line: u32) -> Result<(), Cause> {
        while !rest.is_empty() {
            if self.statements.len() > MAX_STATEMENTS {
                return Err(Cause::TooMany(MAX_STATEMENTS, "statements"));
            }
            rest = match (self.open_comment, rest) {
                (Some(_), [b'*', b'/', rest @ ..]) => {
                    self.open_comment = None;
                    rest
                }
                (Some(_), _) => &rest[1..],
                (None, [b'/', b'*', rest @ ..]) => {
                    self.open_comment = Some(line);
                    self.add_space();
                    rest
                }
                (None, [b'#', ..] | [b'/', b'/', ..]) => break,
                (None, [b'"', rest @ ..]) => self.add_string(rest)?,
                (None, [b'\'', rest @ ..]) => self.add_character(rest)?,
                // Text copied from a web page often has no-break spaces.
                (None, [b' ' | b'\t' | b'\r' | 0x0c, rest @ ..] | [0xc2, 0xa0, rest @ ..]) => {
                    self.add_space();
                    rest
                }
                (None, [0, ..]) => return Err(Cause::NotText("binary data")),
                (None, [b';', rest @ ..]) => {
                    self.finish(line);
                    rest
                }
                (None, _) => {
                    self.text.push(rest[0]);
                    if rest[0] == b':' && !self.past_first_word {
                        self.finish(line);
                    }
                    &rest[1..]
                }
            };
        }
        self.finish(line);
        Ok(())
    }

    fn add_space(&mut self) {
        if self.text.last().is_some_and(|&last| last != b' ') {
            self.text.push(b' ');
            self.past_first_word = true;
        }
    }

    /// Copies a string, with escapes for bytes outside ASCII so that any encoding survives.
    fn add_string<'a>(&mut self, mut rest: &'a [u8]) -> Result<&'a [u8], Cause> {
        self.text.push(b'"');
        loop {
            let length = match rest {
                [] => return Err(Cause::Unterminated("this string")),
                [b'\\', 0..0x80, ..] => 2,
                _ => 1,
            };
            let (taken, after) = rest.split_at(length);
            match taken {
                [byte @ 0x80..=0xff] => self.text.extend(format!("\\{byte:o}").bytes()),
                _ => self.text.extend(taken),
            }
            if taken == b"\"" {
                return Ok(after);
            }
            rest = after;
        }
    }

    /// Replaces `'c` or `'c'` by its number.
    fn add_character<'a>(&mut self, rest: &'a [u8]) -> Result<&'a [u8], Cause> {
        let (byte, rest) = unescape(rest).ok_or(Cause::Unterminated("this character constant"))?;
        self.text.extend(byte.to_string().bytes());
        Ok(rest.strip_prefix(b"'").unwrap_or(rest))
    }

    fn finish(&mut self, line: u32) {
        if !self.text.is_empty() {
            let text = String::from_utf8_lossy(self.text.trim_ascii_end()).into_owned();
            self.statements.push(Statement { line, text });
        }
        self.text.clear();
        self.past_first_word = false;
    }
}
