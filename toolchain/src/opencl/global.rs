//! Steers GCC round its faults with `__ea`, the address space behind `__global`.
//!
//! GCC treats a unit that is wider than its alignment as a bit-field. It then reads local store in place of
//! main storage, and writes by rewriting whole quadwords, which can undo another SPE's stores. That happens to
//! a struct that goes to or from registers, to a packed member, and to narrower accesses that it has merged.

use super::outline::Outline;
use super::tokens::{Diagnostic, Tokens};

/// They follow the user's flags.
pub(super) const FLAGS: [&str; 5] = [
    // These merge accesses, or make a struct argument out of a pointer.
    "-fdisable-tree-bswap",
    "-fno-store-merging",
    "-fno-tree-vectorize",
    "-fno-ipa-sra",
    // This loses the address space of `p[i] = (struct s){...}` in a loop, and so stores to local store.
    "-fno-ivopts",
];
/// What GCC says of the first flag.
pub(super) const ACKNOWLEDGEMENT: &str = "disable pass tree-bswap";
/// Followed by `=` and a path, this has GCC list its instructions before it optimises them.
pub(super) const LISTING_FLAG: &str = "-fdump-rtl-vregs";

/// Passes each struct that a call takes or gives through a private variable.
pub(super) fn stage_structs(tokens: &mut Tokens<'_>, outline: &Outline<'_>) {
    for name in outline.functions.iter().flat_map(|function| function.body.clone()) {
        let Some(signature) = outline.signatures.get(tokens.text(name)) else { continue };
        let (open, previous) = (name + 1, tokens.previous(name));
        if tokens.text(open) != "(" || matches!(previous, "." | "->") || outline.starts_type(previous) {
            continue;
        }
        for (argument, &is_struct) in tokens.list(open).into_iter().zip(&signature.takes_struct) {
            // A call's result is private already, and the macro would repeat the text of nested calls.
            let is_call =
                tokens.text(argument.start + 1) == "(" && tokens.skip(argument.start + 1) == argument.end;
            if is_struct && argument.len() > 1 && !(tokens.is_word(argument.start) && is_call) {
                tokens.append(argument.start - 1, "__CL_PRIVATE_ARGUMENT(");
                tokens.prepend(argument.end, ")");
            }
        }
        if signature.gives_struct {
            tokens.prepend(name, "__CL_PRIVATE_RESULT(");
            tokens.append(tokens.partner(open), ")");
        }
    }
}

/// C that refuses a packed `field` of the struct at `place`, since a store to one leaves no trace in the listing.
pub(super) fn refuse_packed(place: &str, field: &str) -> String {
    format!(
        "_Static_assert(__alignof__({place}.{field}) >= __alignof__(__typeof__({place}.{field})), \
         \"a struct in __global memory cannot be packed, as {field} is\"); "
    )
}

/// Refuses any misdirected read that is left in GCC's `listing`. A proper access reaches the cache, so none of its
/// operands is in `__ea`'s address space.
pub(super) fn check(listing: &str) -> Result<(), Diagnostic> {
    let mut instructions = listing.split("\n(").filter(|text| text.starts_with("insn"));
    let Some((_, rest)) = instructions.find_map(|text| text.split_once(" AS1]")) else { return Ok(()) };
    // The place follows, as `"file":line:column`.
    let place = rest.split_once(" \"").and_then(|(_, rest)| rest.split_once("\":"));
    let place = place.map(|(file, rest)| format!("{file}:{}: ", rest.split([':', ' ']).next().unwrap_or("")));
    Err(format!(
        "{}error: GCC cannot read __global memory that may be misaligned, such as a packed member\n\
         help: read it byte by byte, or copy the whole struct to a private variable first",
        place.unwrap_or_default()
    ))
}
