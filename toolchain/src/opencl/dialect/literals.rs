//! Rewrites vector literals.

use std::ops::Range;

use super::Rewriter;
use crate::opencl::tokens::Diagnostic;

impl Rewriter<'_, '_> {
    /// `(float4)(a, b, c, d)`, `(float4)(v, w)` or `(float4)x`, which C would take for casts.
    pub(super) fn vector_literal(&mut self, open: usize) -> Result<(), Diagnostic> {
        let Some((lane, width)) = self.vector_cast(open) else { return Ok(()) };
        let (name, operand) = (self.type_name(open).unwrap_or_default(), self.tokens.skip(open));
        let parts = if self.tokens.text(operand) == "(" { self.tokens.list(operand) } else { Vec::new() };
        if matches!(self.tokens.text(operand), "{" | ";" | "," | ")" | "") {
            return Ok(());
        } else if parts.len() > width {
            return Err(self.tokens.error(open, format!("a {name} cannot have {} parts", parts.len())));
        }

        // GCC takes a literal for the value of a `__constant` variable only if it is `const` too.
        let literal = format!("(({}{name}){{", if self.tokens.previous(open) == "=" { "const " } else { "" });
        let (opening, last, closing) = if parts.len() <= 1 {
            let end = if parts.is_empty() { self.operand_end(operand) } else { self.tokens.skip(operand) };
            match self.repeat_constant(operand..end, lane, width) {
                // Only this form can initialise a variable outside a function.
                Some(lanes) => (literal + &lanes, end - 1, ")})"),
                None => (format!("__CL_SPLAT({name}, {lane}, "), end - 1, ")"),
            }
        } else if parts.len() == width {
            // Dividing by a zero in the spare lane would halt.
            let closing = if width == 3 { ", 1})" } else { "})" };
            self.edit_bracket(operand, "");
            self.tokens.replace(self.tokens.matching_bracket(operand), "");
            (literal, self.tokens.matching_bracket(operand), closing)
        } else {
            let mut widths = Vec::new();
            for part in parts {
                let three = self.has_three_lanes(part.clone());
                widths.push(format!("__CL_WIDTH({three}, {})", self.tokens.edited(part.clone())));
                self.tokens.prepend(part.start, &format!("__CL_APPEND({three}, "));
                self.tokens.replace(part.end, ")");
            }
            self.edit_bracket(operand, "");
            (
                format!("__CL_JOIN({name}, {width}, {}, ", widths.join(" + ")),
                self.tokens.matching_bracket(operand),
                ")",
            )
        };
        self.edit_bracket(open, &opening);
        self.tokens.erase(open + 1..operand);
        self.tokens.append(last, closing);
        Ok(())
    }

    /// If `value` is a constant scalar expression, gives the start of a list of `width` copies of it, each
    /// cast to `lane`. The list stops inside the last cast: the original `value` and a `)` must follow.
    pub(super) fn repeat_constant(&self, value: Range<usize>, lane: &str, width: usize) -> Option<String> {
        let is_literal = |at| match self.tokens.text(at) {
            // In a function's code, a variable could shadow an enumerator.
            word if self.tokens.is_word(at) => {
                self.outline.enumerators.contains(word) && !self.outline.is_code(at)
            }
            sign => sign != "{",
        };
        let others = format!("({lane})({}), ", self.tokens.edited(value.clone()));
        (!value.is_empty() && value.clone().all(is_literal))
            .then(|| format!("{}({lane})(", others.repeat(width - 1)))
    }

    /// Replaces an opening bracket, and keeps what has been put before it.
    fn edit_bracket(&mut self, at: usize, text: &str) {
        let edited = self.tokens.edited(at..at + 1);
        self.tokens.replace(at, edited.strip_suffix('(').unwrap_or(&edited).to_owned() + text);
    }
}
