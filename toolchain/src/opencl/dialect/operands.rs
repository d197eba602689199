//! Finds casts, and where operands start and end, with no full parse.

use super::Rewriter;
use crate::opencl::outline::{Kind, is_qualifier};
use crate::opencl::types;

/// The keywords that an expression can follow.
const KEYWORDS: [&str; 4] = ["return", "else", "do", "case"];
const PREFIXES: [&str; 9] = ["-", "+", "~", "!", "*", "&", "++", "--", "sizeof"];

impl<'a> Rewriter<'_, 'a> {
    /// Where the postfix expression starts that ends just before `end`. A designator has none.
    pub(super) fn postfix_start(&self, end: usize) -> Option<usize> {
        let (mut start, mut at) = (None, end);
        loop {
            match self.tokens.previous(at) {
                "]" => (start, at) = (None, self.tokens.matching_bracket(at - 1)),
                ")" => {
                    let open = self.tokens.matching_bracket(at - 1);
                    let is_condition =
                        matches!(self.tokens.previous(open), "if" | "while" | "for" | "switch");
                    if self.vector_cast(open).is_some() && start == Some(at) {
                        return Some(open);
                    } else if is_condition || self.is_cast(open) {
                        return start;
                    }
                    (start, at) = (Some(open), open);
                }
                "sizeof" => return start,
                word if !self.tokens.is_word(at.wrapping_sub(1)) || KEYWORDS.contains(&word) => return start,
                _ if matches!(self.tokens.previous(at - 1), "." | "->") => (start, at) = (None, at - 2),
                _ => return Some(at - 1),
            }
        }
    }

    /// The end of the operand that starts at `at`, with its prefixes, casts and suffixes.
    pub(super) fn operand_end(&self, mut at: usize) -> usize {
        while PREFIXES.contains(&self.tokens.text(at)) || self.is_cast(at) {
            at = self.tokens.skip(at);
        }
        at = self.tokens.skip(at);
        loop {
            match self.tokens.text(at) {
                "[" | "(" | "++" | "--" => at = self.tokens.skip(at),
                "." | "->" => at += 2,
                _ => return at.min(self.tokens.len()),
            }
        }
    }

    /// The end of the value of an assignment, which starts at `at`.
    pub(super) fn assignment_end(&self, mut at: usize) -> usize {
        let mut open_conditionals = 0;
        loop {
            match self.tokens.text(at) {
                "?" => open_conditionals += 1,
                ":" if open_conditionals > 0 => open_conditionals -= 1,
                "," if open_conditionals > 0 => {}
                ":" | "," | ";" | ")" | "]" | "}" | "" => return at,
                _ => {}
            }
            at = self.tokens.skip(at);
        }
    }

    /// Whether a unary `&` comes before the operand that starts at `start`.
    pub(super) fn is_addressed(&self, start: usize) -> bool {
        self.tokens.ampersand_before(start).is_some_and(|at| match self.tokens.previous(at) {
            ")" => self.is_cast(self.tokens.matching_bracket(at - 1)),
            before => {
                before == "return"
                    || "( [ { , ; = ? : + - * == != < > <= >=".split(' ').any(|sign| sign == before)
            }
        })
    }

    /// Whether `open` starts a type in brackets that is neither a list of parameters nor the operand of `sizeof`.
    pub(super) fn is_cast(&self, open: usize) -> bool {
        let follows_name =
            self.tokens.is_word(open.wrapping_sub(1)) && !KEYWORDS.contains(&self.tokens.previous(open));
        self.tokens.text(open) == "(" && !follows_name && self.starts_type(open + 1)
    }

    fn starts_type(&self, at: usize) -> bool {
        let word = self.tokens.text(at);
        self.outline.starts_type(word) || self.outline.typedef(word, at).is_some()
    }

    /// The type in the brackets at `open`, if it is a single word apart from qualifiers.
    pub(super) fn type_name(&self, open: usize) -> Option<&'a str> {
        let words = (open + 1..self.tokens.matching_bracket(open)).map(|at| self.tokens.text(at));
        let mut names = words.filter(|word| !is_qualifier(word));
        names.next().filter(|_| names.next().is_none())
    }

    /// The type of a lane and the number of lanes, if `open` starts a cast to a vector.
    pub(super) fn vector_cast(&self, open: usize) -> Option<(&'static str, usize)> {
        let word = self.is_cast(open).then(|| self.type_name(open))??;
        let name = match self.outline.typedef(word, open) {
            Some(Kind::Number(canonical)) => canonical,
            _ => word,
        };
        types::number(name).filter(|&(_, width)| width > 1)
    }
}
