//! Rewrites what OpenCL C says differently from C: `long`, vector literals, components and swizzles.

mod literals;
mod members;
mod operands;
mod three_lanes;

use self::three_lanes::may_give_three_integers;
use super::outline::Outline;
use super::tokens::{Diagnostic, Tokens};
use super::types;

/// Attributes that GCC does not know. The registry has taken what it needs from them.
const ATTRIBUTES: [&str; 3] = ["reqd_work_group_size", "work_group_size_hint", "vec_type_hint"];
/// The most text that one rewrite may insert. Copies of nested operands grow exponentially.
const MAX_GROWTH: usize = 1 << 18;

pub(super) fn rewrite<'a>(tokens: &mut Tokens<'a>, outline: &Outline<'a>) -> Result<(), Diagnostic> {
    let mut rewriter = Rewriter { tokens, outline };
    for at in 0..rewriter.tokens.len() {
        rewriter.word(at);
    }
    for (value, name) in &outline.initialisers {
        if let Some((lane, width @ 2..)) = types::number(name)
            && let Some(lanes) = rewriter.repeat_constant(value.clone(), lane, width)
        {
            rewriter.tokens.prepend(value.start, &format!("{{{lanes}"));
            rewriter.tokens.append(value.end - 1, ")}");
        }
    }
    // These copy the text of their operands, so inner ones go first.
    for at in (0..rewriter.tokens.len()).rev() {
        rewriter.vector_literal(at)?;
        rewriter.call_across_lanes(at);
        if rewriter.tokens.edited(at..rewriter.tokens.len().min(at + 2)).len() > MAX_GROWTH {
            return Err(rewriter
                .tokens
                .error(at, "vector expressions are nested too deeply: name some parts"));
        }
    }
    if (0..rewriter.tokens.len()).any(|at| may_give_three_integers(rewriter.tokens.text(at))) {
        outline.bodies().for_each(|at| rewriter.divisor(at));
    }
    Ok(())
}

struct Rewriter<'t, 'a> {
    tokens: &'t mut Tokens<'a>,
    outline: &'t Outline<'a>,
}

impl Rewriter<'_, '_> {
    fn word(&mut self, at: usize) {
        let (previous, text, next) =
            (self.tokens.previous(at), self.tokens.text(at), self.tokens.text(at + 1));
        if text == "long" && previous != "long" && !matches!(next, "long" | "double") {
            self.tokens.append(at, " long");
        } else if is_long_literal(text) {
            let (digits, suffix) = text.split_at(text.rfind(['l', 'L']).unwrap_or_default());
            self.tokens.replace(at, format!("{digits}{}{suffix}", &suffix[..1]));
        } else if text == "printf" && next == "(" {
            for piece in
                (at + 2..).take_while(|&at| self.tokens.text(at).starts_with('"')).collect::<Vec<_>>()
            {
                self.tokens.replace(piece, widen_format(self.tokens.text(piece)));
            }
        } else if ATTRIBUTES.contains(&text) && next == "(" {
            self.tokens.erase(at..self.tokens.skip(at + 1));
        } else if matches!(text, "." | "->") {
            self.component(at);
            self.array_member(at);
        } else if text == "__attribute__" && self.tokens.text(at + 3) == "opencl_unroll_hint" {
            self.tokens.erase(at..self.tokens.skip(at + 1));
        } else if text == "{" && previous == ")" && self.is_cast(self.tokens.matching_bracket(at - 1)) {
            // The built-in functions are macros, which would take a compound literal's commas for their own.
            self.tokens.prepend(self.tokens.matching_bracket(at - 1), "(");
            self.tokens.append(self.tokens.matching_bracket(at), ")");
        }
    }
}

/// Whether `text` is an integer with a single `L`.
fn is_long_literal(text: &str) -> bool {
    let digits = text.trim_end_matches(['l', 'L', 'u', 'U']);
    let is_hexadecimal = digits.contains(['x', 'X']);
    text.starts_with(|c: char| c.is_ascii_digit())
        && !digits.contains(if is_hexadecimal { ['.', 'p', 'P'] } else { ['.', 'e', 'E'] })
        && text[digits.len()..].matches(['l', 'L']).count() == 1
}

/// Turns `%ld` and its kind into `%lld`.
fn widen_format(format: &str) -> String {
    let (mut widened, mut rest) = (String::new(), format);
    while let Some((before, after)) = rest.split_once('%') {
        let conversion = after.trim_start_matches(|c: char| c.is_ascii_digit() || "-+ #.".contains(c));
        widened += &format!("{before}%{}", &after[..after.len() - conversion.len()]);
        rest = conversion;
        match conversion.as_bytes() {
            [b'%', ..] => (widened, rest) = (widened + "%", &rest[1..]),
            [b'l', letter, ..] if b"diouxX".contains(letter) => widened.push('l'),
            _ => {}
        }
    }
    widened + rest
}
