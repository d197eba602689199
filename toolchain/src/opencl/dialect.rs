//! Rewrites what OpenCL C says differently from C: `long`, vector literals, components and swizzles.

use std::ops::Range;

use super::outline::{Kind, Outline};
use super::tokens::{Diagnostic, Tokens};
use super::types;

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
/// Attributes that GCC does not know. The registry has taken what it needs from them.
const ATTRIBUTES: [&str; 3] = ["reqd_work_group_size", "work_group_size_hint", "vec_type_hint"];
/// The keywords that an expression can follow.
const KEYWORDS: [&str; 4] = ["return", "else", "do", "case"];
const PREFIXES: [&str; 9] = ["-", "+", "~", "!", "*", "&", "++", "--", "sizeof"];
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
        } else if text == "{" && previous == ")" && self.is_cast(self.tokens.partner(at - 1)) {
            // The built-in functions are macros, which would take a compound literal's commas for their own.
            self.tokens.prepend(self.tokens.partner(at - 1), "(");
            self.tokens.append(self.tokens.partner(at), ")");
        }
    }

    /// If `value` is a scalar made of literals alone: a list of `width` lanes that it and a `)` will complete.
    fn repeat_constant(&self, value: Range<usize>, lane: &str, width: usize) -> Option<String> {
        let is_literal = |at| !self.tokens.is_word(at) && self.tokens.text(at) != "{";
        let others = format!("({lane})({}), ", self.tokens.edited(value.clone()));
        (!value.is_empty() && value.clone().all(is_literal))
            .then(|| format!("{}({lane})(", others.repeat(width - 1)))
    }

    /// `v.x`, `p->s3` or `v.zyx`.
    fn component(&mut self, dot: usize) {
        let (name, is_arrow) = (self.tokens.text(dot + 1), self.tokens.text(dot) == "->");
        let Some((opening, closing)) = selection(name, self.outline.members.contains(name)) else { return };
        let Some(start) = self.postfix_start(dot) else { return };
        self.tokens.prepend(start, opening);
        self.tokens.replace(dot, if is_arrow { "[0]" } else { "" });
        self.tokens.replace(dot + 1, closing);
    }

    /// Where the postfix expression starts that ends just before `end`. A designator has none.
    fn postfix_start(&self, end: usize) -> Option<usize> {
        let (mut start, mut at) = (None, end);
        loop {
            match self.tokens.previous(at) {
                "]" => (start, at) = (None, self.tokens.partner(at - 1)),
                ")" => {
                    let open = self.tokens.partner(at - 1);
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

    /// Whether `open` starts a type in brackets that is neither a list of parameters nor the operand of `sizeof`.
    fn is_cast(&self, open: usize) -> bool {
        let follows_name =
            self.tokens.is_word(open.wrapping_sub(1)) && !KEYWORDS.contains(&self.tokens.previous(open));
        self.tokens.text(open) == "(" && !follows_name && self.outline.starts_type(self.tokens.text(open + 1))
    }

    /// The type of a lane and the number of lanes, if `open` starts a cast to a vector.
    fn vector_cast(&self, open: usize) -> Option<(&'static str, usize)> {
        if self.tokens.text(open + 2) != ")" || !self.is_cast(open) {
            return None;
        }
        let name = match self.outline.typedefs.get(self.tokens.text(open + 1)).map(|known| &known.kind) {
            Some(Kind::Number(canonical)) => canonical,
            _ => self.tokens.text(open + 1),
        };
        types::number(name).filter(|&(_, width)| width > 1)
    }

    /// The end of the operand that starts at `at`, with its prefixes, casts and suffixes.
    fn operand_end(&self, mut at: usize) -> usize {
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

    /// A constant expression that says whether the vector in `range` has three lanes. GCC forgets that in
    /// arithmetic, so this asks each operand: all the vectors of one expression have the same width.
    fn has_three_lanes(&self, range: Range<usize>) -> String {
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
                "(" if self.tokens.skip(open) == end && !names_its_type(self.tokens.text(at)) => {
                    self.tokens.list(open).into_iter().map(|part| self.has_three_lanes(part)).collect()
                }
                _ => Vec::new(),
            };
            tests.push(match &inner[..] {
                // A cast drops the mark of three lanes.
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
        let is_selected = self.tokens.text(at + 3) == "(" && self.tokens.skip(at + 3) != end;
        matches!(self.vector_cast(at), Some((_, 3))) && !is_selected
    }

    fn call_across_lanes(&mut self, at: usize) {
        if ACROSS_LANES.contains(&self.tokens.text(at))
            && !self.outline.signatures.contains_key(self.tokens.text(at))
            && self.tokens.text(at + 1) == "("
            && let Some(first) = self.tokens.list(at + 1).first()
        {
            self.tokens.append(at + 1, &format!("{}, ", self.has_three_lanes(first.clone())));
        }
    }

    /// `(float4)(a, b, c, d)`, `(float4)(v, w)` or `(float4)x`, which C would take for casts.
    fn vector_literal(&mut self, open: usize) -> Result<(), Diagnostic> {
        let (name, operand) = (self.tokens.text(open + 1), open + 3);
        let Some((lane, width)) = self.vector_cast(open) else { return Ok(()) };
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
            self.tokens.replace(self.tokens.partner(operand), "");
            (literal, self.tokens.partner(operand), closing)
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
                self.tokens.partner(operand),
                ")",
            )
        };
        self.edit_bracket(open, &opening);
        self.tokens.erase(open + 1..operand);
        self.tokens.append(last, closing);
        Ok(())
    }

    /// Replaces an opening bracket, and keeps what has been put before it.
    fn edit_bracket(&mut self, at: usize, text: &str) {
        let edited = self.tokens.edited(at..at + 1);
        self.tokens.replace(at, edited.strip_suffix('(').unwrap_or(&edited).to_owned() + text);
    }
}

/// Whether the type of a built-in function's result follows from its name, not from its arguments.
fn names_its_type(function: &str) -> bool {
    ["as_", "convert_", "vload"].iter().any(|prefix| function.starts_with(prefix))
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

/// What to put around a vector to select its component `name`. Of those that a struct has too, only single
/// lanes can be told from its member.
fn selection(name: &str, is_member: bool) -> Option<(&'static str, String)> {
    let halves = [("lo", "0, 0, 1"), ("hi", "1, 0, 1"), ("even", "0, 0, 2"), ("odd", "0, 1, 2")];
    if let Some((_, lanes)) = halves.iter().find(|(half, _)| *half == name && !is_member) {
        return Some(("__CL_HALF(", format!(", {lanes})")));
    }
    match (&lanes_named(name)?[..], is_member) {
        ([lane], false) => Some(("", format!("[{lane}]"))),
        ([lane], true) => Some(("__CL_COMPONENT(", format!(", {name}, {lane})"))),
        (lanes, false) if types::WIDTHS.contains(&lanes.len()) => {
            let picks: Vec<_> = lanes.iter().map(|lane| format!("__CL_PICK({lane})")).collect();
            Some(("__CL_SWIZZLE(", format!(", {}, {})", lanes.len(), picks.join(", "))))
        }
        _ => None,
    }
}

/// The lanes that a name such as `x`, `zyx` or `s07` picks.
fn lanes_named(name: &str) -> Option<Vec<usize>> {
    let lanes: Option<Vec<_>> = match name.strip_prefix(['s', 'S']) {
        Some(digits) => digits.chars().map(|digit| Some(digit.to_digit(16)? as usize)).collect(),
        None => name.chars().map(|letter| "xyzw".find(letter)).collect(),
    };
    lanes.filter(|lanes| !lanes.is_empty())
}
