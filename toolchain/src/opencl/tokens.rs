//! Preprocessed C as tokens that can be edited, and printed again on their original lines.

use std::ops::Range;

/// Deeper brackets are refused, which bounds every recursion of the pass.
const MAX_NESTING: usize = 256;

/// A mistake in a kernel's source, worded as GCC would.
pub(crate) type Diagnostic = String;

struct Token<'a> {
    /// The spaces and directives before it.
    gap: String,
    text: &'a str,
    file: &'a str,
    line: usize,
    /// For a bracket, the index of the matching one.
    matching_bracket: usize,
    /// What is printed for it.
    output: String,
}

/// One translation unit. Edits change only what is printed; look-ups such as `text` still see the original.
pub(super) struct Tokens<'a>(Vec<Token<'a>>);

impl<'a> Tokens<'a> {
    /// Splits the output of `gcc -E`.
    pub(super) fn new(source: &'a str) -> Result<Tokens<'a>, Diagnostic> {
        let mut tokens = Tokens(Vec::new());
        let (mut gap, mut file, mut line) = (String::new(), "", 1);
        for mut rest in source.lines() {
            if let Some((number, name)) = line_marker(rest) {
                (file, line) = (name, number);
                gap += &format!("#line {line} \"{file}\"\n");
                continue;
            } else if rest.starts_with('#') {
                gap += if is_opencl_pragma(rest) { "" } else { rest };
                rest = "";
            }
            while let Some(start) = rest.find(|c: char| !c.is_ascii_whitespace()) {
                gap += &rest[..start];
                let text;
                (text, rest) = rest[start..].split_at(token_length(&rest[start..]));
                let gap = std::mem::take(&mut gap);
                tokens.0.push(Token { gap, text, file, line, matching_bracket: 0, output: text.into() });
            }
            gap.push('\n');
            line += 1;
        }
        tokens.match_brackets()?;
        Ok(tokens)
    }

    fn match_brackets(&mut self) -> Result<(), Diagnostic> {
        let mut open = Vec::new();
        for at in 0..self.len() {
            match self.text(at) {
                "(" | "[" | "{" if open.len() == MAX_NESTING => {
                    return Err(self.error(at, format!("brackets are nested more than {MAX_NESTING} deep")));
                }
                "(" | "[" | "{" => open.push(at),
                closer @ (")" | "]" | "}") => {
                    let opener = open.pop().ok_or_else(|| self.error(at, format!("stray '{closer}'")))?;
                    if !matches!((self.text(opener), closer), ("(", ")") | ("[", "]") | ("{", "}")) {
                        let message = format!("this '{}' is closed by '{closer}'", self.text(opener));
                        return Err(self.error(opener, format!("{message} on line {}", self.0[at].line)));
                    }
                    (self.0[opener].matching_bracket, self.0[at].matching_bracket) = (at, opener);
                }
                _ => {}
            }
        }
        open.pop()
            .map_or(Ok(()), |at| Err(self.error(at, format!("this '{}' is never closed", self.text(at)))))
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// The token at `at`, or nothing if there is none.
    pub(super) fn text(&self, at: usize) -> &'a str {
        self.0.get(at).map_or("", |token| token.text)
    }

    pub(super) fn previous(&self, at: usize) -> &'a str {
        self.text(at.wrapping_sub(1))
    }

    pub(super) fn is_word(&self, at: usize) -> bool {
        self.text(at).starts_with(|c| is_word_character(c) && !c.is_ascii_digit())
    }

    /// The `&` that comes before this token, with at most opening brackets between.
    pub(super) fn ampersand_before(&self, at: usize) -> Option<usize> {
        (0..at).rev().find(|&at| self.text(at) != "(").filter(|&at| self.text(at) == "&")
    }

    pub(super) fn matching_bracket(&self, bracket: usize) -> usize {
        self.0[bracket].matching_bracket
    }

    /// The index of the next token. From an opening bracket, it skips past the matching one.
    pub(super) fn skip(&self, at: usize) -> usize {
        if matches!(self.text(at), "(" | "[" | "{") { self.matching_bracket(at) + 1 } else { at + 1 }
    }

    /// The comma-separated items inside the brackets that open at `open`.
    pub(super) fn list(&self, open: usize) -> Vec<Range<usize>> {
        let (mut items, mut start, mut at) = (Vec::new(), open + 1, open + 1);
        let close = self.matching_bracket(open);
        while at <= close && close > open + 1 {
            if at == close || self.text(at) == "," {
                items.push(start..at);
                start = at + 1;
            }
            at = self.skip(at);
        }
        items
    }

    pub(super) fn replace(&mut self, at: usize, text: impl Into<String>) {
        self.0[at].output = text.into();
    }

    pub(super) fn erase(&mut self, range: Range<usize>) {
        self.0[range].iter_mut().for_each(|token| token.output.clear());
    }

    pub(super) fn prepend(&mut self, at: usize, text: &str) {
        self.0[at].output.insert_str(0, text);
    }

    pub(super) fn append(&mut self, at: usize, text: &str) {
        self.0[at].output += text;
    }

    /// Some tokens as they would be printed now, on one line.
    pub(super) fn edited(&self, range: Range<usize>) -> String {
        self.0[range].iter().map(|token| &token.output[..]).collect::<Vec<_>>().join(" ")
    }

    /// The whole unit, with its edits.
    pub(super) fn print(&self) -> String {
        self.0.iter().flat_map(|token| [&token.gap[..], &token.output]).chain(["\n"]).collect()
    }

    /// The directive that puts the next line of output on the line of this token.
    pub(super) fn line_directive(&self, at: usize) -> String {
        format!("#line {} \"{}\"\n", self.0[at].line, self.0[at].file)
    }

    pub(super) fn error(&self, at: usize, message: impl std::fmt::Display) -> Diagnostic {
        let Token { file, line, .. } = self.0[at.min(self.len() - 1)];
        format!("{file}:{line}: error: {message}")
    }
}

/// Reads `# 12 "file" flags`. The name keeps its escapes.
fn line_marker(text: &str) -> Option<(usize, &str)> {
    let (number, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}

/// Whether this is a pragma that GCC would warn of. Unrolling is only a hint, and would multiply the values
/// that each work-item keeps on its stack.
fn is_opencl_pragma(directive: &str) -> bool {
    let name = directive.strip_prefix("#pragma ").and_then(|rest| rest.split([' ', '(']).next());
    matches!(name, Some("OPENCL" | "unroll" | "nounroll"))
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii()
}

/// The length of the token that `text` starts with.
fn token_length(text: &str) -> usize {
    const OPERATORS: [&str; 22] = [
        "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=",
        "*=", "/=", "%=", "&=", "|=", "^=",
    ];
    let bytes = text.as_bytes();
    let mut at = 1;
    match bytes {
        [quote @ (b'"' | b'\''), ..] => {
            while bytes.get(at).is_some_and(|byte| byte != quote) {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            bytes.len().min(at + 1)
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let is_sign = |at: usize| b"+-".contains(&bytes[at]) && b"eEpP".contains(&bytes[at - 1]);
            while at < bytes.len() && (bytes[at].is_ascii_alphanumeric() || bytes[at] == b'.' || is_sign(at))
            {
                at += 1;
            }
            at
        }
        _ if text.starts_with(is_word_character) => {
            text.find(|c| !is_word_character(c)).unwrap_or(text.len())
        }
        _ => OPERATORS
            .iter()
            .find(|operator| text.starts_with(**operator))
            .map_or(1, |operator| operator.len()),
    }
}
