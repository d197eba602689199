//! Keeps the spare fourth lane of a vector of three out of results.

use std::ops::Range;

use super::Rewriter;
use crate::opencl::types;

/// The functions that look at all of a vector's lanes together, and so must know whether it has three.
const ACROSS_LANES: [&str; 9] = [
    "any",
    "all",
    "dot",
    "length",
    "distance",
    "normalize",
    "fast_length",
    "fast_distance",
    "fast_normalize",
];
/// A divisor with more divisions inside it than this is not rewritten. The macro triples its argument's text,
/// so nesting, as in a continued fraction, grows exponentially.
const MAX_INNER_DIVISIONS: usize = 4;

impl Rewriter<'_, '_> {
    /// A constant expression that says whether the vector in `range` has three lanes. GCC drops the attribute
    /// that marks such a type from the result of arithmetic, so this tests each operand: all the vectors of
    /// one expression have the same width.
    pub(super) fn has_three_lanes(&self, range: Range<usize>) -> String {
        let (mut tests, mut at) = (vec!["0".to_owned()], range.start);
        while at < range.end {
            while matches!(self.tokens.text(at), "-" | "+" | "~" | "!") {
                at += 1;
            }
            let end = self.operand_end(at).min(range.end);
            let operand = self.tokens.edited(at.min(end)..end);
            let is_built_in =
                self.tokens.is_word(at) && !self.outline.signatures.contains_key(self.tokens.text(at));
            let open = at + usize::from(is_built_in);
            let inner = match self.tokens.text(open) {
                "(" if self.tokens.skip(open) == end && !has_type_in_name(self.tokens.text(at)) => {
                    self.tokens.list(open).into_iter().map(|part| self.has_three_lanes(part)).collect()
                }
                _ => Vec::new(),
            };
            tests.push(match &inner[..] {
                // A cast drops the attribute that marks three lanes.
                _ if self.is_three_lane_literal(at, end) => "1".into(),
                [] => format!("__CL_HAS_THREE_LANES({operand})"),
                _ => format!("(__CL_IS_VECTOR({operand}) && ({}))", inner.join(" || ")),
            });
            at = end + 1;
        }
        tests.join(" || ")
    }

    /// Whether the operand from `at` to `end` is such as `(float3)(x)`, with no component selected.
    fn is_three_lane_literal(&self, at: usize, end: usize) -> bool {
        let operand = self.tokens.skip(at);
        let is_selected = self.tokens.text(operand) == "(" && self.tokens.skip(operand) != end;
        matches!(self.vector_cast(at), Some((_, 3))) && !is_selected
    }

    pub(super) fn call_across_lanes(&mut self, at: usize) {
        if ACROSS_LANES.contains(&self.tokens.text(at))
            && !self.outline.signatures.contains_key(self.tokens.text(at))
            && self.tokens.text(at + 1) == "("
            && let Some(first) = self.tokens.list(at + 1).first()
        {
            self.tokens.append(at + 1, &format!("{}, ", self.has_three_lanes(first.clone())));
        }
    }

    /// If the operator at `at` is a division or a remainder, keeps a zero out of the spare lane of its
    /// divisor.
    pub(super) fn divisor(&mut self, at: usize) {
        let end = match self.tokens.text(at) {
            "/" | "%" => self.operand_end(at + 1),
            "/=" | "%=" => self.assignment_end(at + 1),
            _ => return,
        };
        let has_name = (at + 1..end).any(|at| self.tokens.is_word(at));
        let inner = (at + 1..end).filter(|&at| matches!(self.tokens.text(at), "/" | "%" | "/=" | "%="));
        if has_name && inner.count() <= MAX_INNER_DIVISIONS && self.outline.is_code(at) {
            self.tokens.append(at, " __CL_DIVISOR(");
            self.tokens.prepend(end.min(self.tokens.len() - 1), ")");
        }
    }
}

/// Whether the type of a built-in function's result follows from its name, not from its arguments.
fn has_type_in_name(function: &str) -> bool {
    ["as_", "convert_", "vload"].iter().any(|prefix| function.starts_with(prefix))
}

/// Whether `word` names a vector of integers that has three lanes, or that a swizzle could take three from.
pub(super) fn may_give_three_integers(word: &str) -> bool {
    let name = word.trim_start_matches("as_").trim_start_matches("convert_").split('_').next();
    word == "vload3"
        || name
            .and_then(types::number)
            .is_some_and(|(lane, width)| width > 1 && !matches!(lane, "float" | "double"))
}
