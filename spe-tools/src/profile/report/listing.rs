//! The rows of a function's annotated listing, for text and for the web page.

use spe_isa::{Pipe, disassemble};

use super::{FunctionReport, Located, Report, ratio};
use crate::profile::program::Slot;

pub(super) enum ListingRow<'a> {
    /// The rows before and after are not adjacent in memory.
    Gap,
    /// The file and line of the instructions that follow, and its text.
    Source(String, String),
    Code(CodeRow<'a>),
}

pub(super) struct CodeRow<'a> {
    pub(super) slot: &'a Slot,
    /// `even` or `odd`, with a `+` if it mostly issued in a pair.
    pub(super) pipe: String,
    pub(super) text: String,
    /// Each kind of stall, with its average cycles for one execution.
    pub(super) waits: String,
}

pub(super) fn rows<'a>(report: &Report<'_>, function: &FunctionReport<'a>) -> Vec<ListingRow<'a>> {
    let cpu = function.program.cpu;
    let mostly_second = |slot: &Slot| 2 * slot.counts.dual > slot.counts.instructions;
    let mut rows = Vec::new();
    let mut shown_line = None;
    for (index, Located { slot, instruction, line, .. }) in function.code.iter().enumerate() {
        if index != 0 && function.code[index - 1].slot.address + 4 < slot.address {
            rows.push(ListingRow::Gap);
        }
        if let Some(line) = line.as_ref().filter(|&line| shown_line.replace(line) != Some(line)) {
            rows.push(ListingRow::Source(format!("{}:{}", line.file, line.line), report.sources.text(line)));
        }
        let even = instruction.is_some_and(|decoded| decoded.op().spec().class.pipe() == Pipe::Even);
        let next = function.code.get(index + 1).filter(|next| next.slot.address == slot.address + 4);
        let paired = mostly_second(slot) || next.is_some_and(|next| mostly_second(next.slot));
        let pipe = format!("{}{}", if even { "even" } else { "odd" }, if paired { "+" } else { "" });
        let text = disassemble(slot.word, slot.address, cpu).to_string();
        let text = text.split("\t#").next().unwrap_or_default().replace('\t', " ");
        let waits = slot
            .counts
            .ranked_stalls()
            .into_iter()
            .map(|(stall, cycles)| (stall, ratio(cycles, slot.counts.instructions)));
        let waits: Vec<_> = waits
            .filter(|&(_, each)| each >= 0.05)
            .map(|(stall, each)| format!("{each:.1} {}", stall.names().1))
            .collect();
        rows.push(ListingRow::Code(CodeRow { slot, pipe, text, waits: waits.join("; ") }));
    }
    rows
}
