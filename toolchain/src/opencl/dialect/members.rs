//! Rewrites what follows a `.` or `->`: components, swizzles and arrays.

use std::iter::successors;

use super::Rewriter;
use crate::opencl::types;

impl Rewriter<'_, '_> {
    /// `v.x`, `p->s3` or `v.zyx`.
    pub(super) fn component(&mut self, dot: usize) {
        let (name, is_arrow) = (self.tokens.text(dot + 1), self.tokens.text(dot) == "->");
        let is_member = self.outline.members.contains_key(name);
        let Some((mut opening, mut closing)) = selection(name, is_member) else { return };
        let Some(start) = self.postfix_start(dot) else { return };
        if let Some([lane]) = lanes_named(name).as_deref()
            && self.is_addressed(start)
        {
            (opening, closing) = ("__CL_ADDRESSED(", format!(", {name}, {lane})"));
        }
        self.tokens.prepend(start, opening);
        self.tokens.replace(dot, if is_arrow { "[0]" } else { "" });
        self.tokens.replace(dot + 1, closing);
    }

    /// `p->matrix` or `&p->row`, which give a pointer to an array. GCC would leave `__global` out of its type.
    pub(super) fn array_member(&mut self, dot: usize) {
        let Some(&rank @ 1..) = self.outline.members.get(self.tokens.text(dot + 1)) else { return };
        let Some(start) = self.postfix_start(dot) else { return };
        let ends =
            successors(Some(dot + 2), |&at| (self.tokens.text(at) == "[").then(|| self.tokens.skip(at)));
        let subscripts = ends.count() - 1;
        if subscripts + 1 < rank + usize::from(self.is_addressed(start)) && self.outline.is_code(dot) {
            self.tokens.prepend(start, "__CL_ARRAY_MEMBER(");
            self.tokens.append(dot + 1, ")");
        }
    }
}

/// The text to put before and after a vector to select its component `name`. If some struct has a member of
/// that name (`is_member`), only a single lane is rewritten, by a macro that accepts both.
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
