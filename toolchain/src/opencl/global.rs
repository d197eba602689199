//! Works round GCC's bugs with `__ea`, the address space behind `__global`.
//!
//! GCC treats a unit that is wider than its alignment as a bit-field. It then reads local store in place of
//! main storage, and writes by rewriting whole quadwords, which can undo another SPE's stores. That happens to
//! a struct that goes to or from registers, to a packed member, and to narrower accesses that it has merged.
//!
//! It also leaves the address space out of some types: the members of a struct literal, arrays, and lanes. A
//! pointer that is made from one of those points into local store. `dialect::members` fixes the last two.

use super::outline::{Kind, Outline};
use super::tokens::{Diagnostic, Tokens};

/// The flags that turn off the passes with these bugs. They follow the user's flags, and so override them.
pub(super) const FLAGS: [&str; 8] = [
    // These merge accesses, or make a struct argument out of a pointer.
    "-fdisable-tree-bswap",
    "-fno-store-merging",
    "-fno-tree-loop-vectorize",
    "-fno-tree-slp-vectorize",
    "-fno-ipa-sra",
    // This loses the address space of `p[i] = (struct s){...}` in a loop, and so stores to local store.
    "-fno-ivopts",
    // This delays a load until a call's argument registers are being filled, and a software cache miss then
    // overwrites them. Dividing or multiplying `long`s is such a call.
    "-fno-tree-ter",
    // -Ofast would store a value back unchanged, over another SPE's.
    "--param=allow-store-data-races=0",
];
/// The note that GCC prints for `-fdisable-tree-bswap`, which is kept from the user.
pub(super) const DISABLED_PASS_NOTE: &str = "disable pass tree-bswap";
/// Followed by `=` and a path, this has GCC dump its RTL before optimising it.
pub(super) const LISTING_FLAG: &str = "-fdump-rtl-vregs";
/// An access that GCC moves, such as out of the loop over work-items, loses its source line. These flags turn
/// that code motion off, so that a diagnostic can give the line.
pub(super) const LOCATING_FLAGS: [&str; 3] = ["-fno-tree-loop-im", "-fno-tree-pre", "-fno-tree-cselim"];

/// Passes each struct that a call takes or returns through a private variable.
pub(super) fn stage_structs(tokens: &mut Tokens<'_>, outline: &Outline<'_>) {
    for name in outline.bodies() {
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
        if signature.returns_struct {
            tokens.prepend(name, "__CL_PRIVATE_RESULT(");
            tokens.append(tokens.matching_bracket(open), ")");
        }
    }
}

/// Builds each struct literal in a private variable. GCC would assign it member by member, and leave the address
/// space out of the members' types.
pub(super) fn stage_literals(tokens: &mut Tokens<'_>, outline: &Outline<'_>) {
    for brace in outline.bodies() {
        if tokens.text(brace) != "{" || tokens.previous(brace) != ")" {
            continue;
        }
        let (open, end) = (tokens.matching_bracket(brace - 1), tokens.skip(brace));
        let mut words = (open + 1..brace - 1).map(|at| tokens.text(at));
        let names_struct = |word| {
            matches!(word, "struct" | "union") || matches!(outline.typedef(word, open), Some(Kind::Record(_)))
        };
        let is_struct = words.clone().any(names_struct) && words.all(|word| !matches!(word, "[" | "*" | "("));
        let is_value = tokens.ampersand_before(open).is_none() && tokens.text(end) != ".";
        if is_struct && is_value && outline.is_code(brace) && !tokens.is_word(open - 1) {
            tokens.prepend(open, "__CL_PRIVATE_RESULT((");
            tokens.append(end - 1, "))");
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

/// Rejects code that still triggers these bugs, as far as GCC's RTL `listing` and its `warnings` show.
pub(super) fn check(listing: &str, warnings: &str) -> Result<(), Diagnostic> {
    // GCC makes the result of such a cast a null pointer.
    if let Some(line) = warnings.lines().find(|line| line.contains("address space pointer from disjoint")) {
        let place = line.split_once("warning: ").map_or("", |(place, _)| place);
        return Err(format!("{place}error: a cast cannot add __global to a pointer, or take it away"));
    }
    let is_instruction = |text: &&str| text.starts_with("insn") || text.starts_with("call_insn");
    let mut inserts_bits = false;
    for instruction in listing.split("\n(").filter(is_instruction) {
        // A correctly compiled access goes through the software cache, so none of its operands is in `__ea`'s
        // address space.
        if let Some((_, rest)) = instruction.split_once(" AS1]") {
            return Err(format!(
                "{}error: GCC cannot read __global memory that may be misaligned, such as a packed member\n\
                 help: read it byte by byte, or copy the whole struct to a private variable first",
                location_in(rest)
            ));
        } else if inserts_bits && instruction.contains("\"__cache_") {
            return Err(format!(
                "{}error: GCC would store this with its neighbours in __global memory, which other SPEs may own\n\
                 help: assign a whole struct from a private variable, and avoid bit-fields",
                location_in(instruction)
            ));
        }
        // To store a bit-field, GCC shifts a mask with this pattern, and then loads the quadword.
        inserts_bits =
            instruction.contains("{rotqmby_ti}") || (inserts_bits && !instruction.contains("(mem:TI"));
    }
    Ok(())
}

/// The start of a diagnostic, from the `"file":line:column` that follows an instruction's operands.
fn location_in(instruction: &str) -> String {
    let place = instruction.split_once(" \"").and_then(|(_, rest)| rest.split_once("\":"));
    place.map_or(String::new(), |(file, rest)| {
        format!("{file}:{}: ", rest.split([':', ' ']).next().unwrap_or(""))
    })
}
