//! The rules for MFC commands: their parameters, their order, the memory that they send, and what is left at exit.

use spe_isa::mfc::DmaOrder;
use spe_isa::{LS_SIZE, LsAddr};
use spe_sim::internal::Area;
use spe_sim::{DmaCommand, Ea, View};

use super::Checker;
use super::finding::{Finding, Kind, local_range};
use super::spans::{Span, Spans, local};
use super::transfer::{Footprint, LINE, Origin, Transfer};

/// Finds memory on which `part` of a new transfer conflicts with an older transfer of the same SPE.
fn conflict(new: &Transfer, part: &Footprint, old: &Transfer, spe: &View<'_>) -> Option<(Kind, Span)> {
    let (new_gets, old_gets, theirs) = (new.origin.is_get(), old.origin.is_get(), &old.footprint);
    let overlap = |kind, a: &Spans, b: &Spans| Some((kind, a.overlap(b)?));
    if (new_gets || old_gets)
        && let Some(found) = overlap(Kind::LocalOverlap, &part.data, &theirs.data)
    {
        return Some(found);
    }
    if new_gets && let Some(found) = overlap(Kind::ListChanged, &part.data, &theirs.list) {
        return Some(found);
    }
    if old_gets && let Some(found) = overlap(Kind::ListChanged, &part.list, &theirs.data) {
        return Some(found);
    }
    if new_gets && old_gets || new.origin.is_atomic() || old.origin.is_atomic() {
        return None;
    }
    overlap(Kind::MainOverlap, &part.main, &theirs.main).filter(|(_, span)| !is_register(spe, Ea(span.start)))
}

fn is_register(spe: &View<'_>, ea: Ea) -> bool {
    matches!(spe.spe_at(ea), Some((_, Area::ProblemState, _)))
}

/// Adds why nothing orders the two commands, and how to order them. `between` is a later command that is
/// fenced after `old`.
fn advise(finding: Finding, new: &Transfer, old: &Transfer, between: Option<&Transfer>) -> Finding {
    let (wait, tag) = (old.origin.wait(), old.command().tag);
    if new.tag_bit == 0 || old.tag_bit == 0 {
        return finding
            .note("atomic commands bypass the queue, so no fence orders them")
            .help(format!("{wait} first"));
    }
    let finding = match between {
        _ if new.tag_bit != old.tag_bit && new.command().opcode.order() != DmaOrder::Unordered => {
            finding.note("a fence or barrier orders only commands with the same tag")
        }
        Some(fenced) => finding.note(format!(
            "the {} between them waits for the earlier one, but a fence holds back no later command",
            fenced.command().opcode
        )),
        None if new.tag_bit == old.tag_bit => {
            finding.note("commands may run in any order, even with the same tag")
        }
        None => finding,
    };
    finding.help(format!("{wait} first, or issue the later command with tag {tag} and a fence or barrier"))
}

/// Whether `unwritten` bytes in a row, of the `size` that `put` sends, are a mistake. Correct programs send padding
/// that nothing wrote, so a run of under 128 bytes is allowed unless it is the whole transfer.
pub(super) fn exceeds_padding(put: &DmaCommand, unwritten: usize, size: usize) -> bool {
    unwritten >= LINE as usize || (unwritten == size && !put.opcode.is_list())
}

impl Checker {
    /// Reports parameters that the MFC accepts but that are almost surely mistakes.
    #[inline]
    pub(super) fn check_parameters(&mut self, spe: &View<'_>, new: &Origin) {
        if new.is_atomic() || new.command.ls.0.saturating_add(new.command.size) > LS_SIZE {
            self.check_unusual_parameters(spe, new);
        }
    }

    fn check_unusual_parameters(&mut self, spe: &View<'_>, new: &Origin) {
        let command @ DmaCommand { opcode, ls, ea, size, .. } = new.command;
        if opcode.direction().is_none() {
            return;
        }
        let size = if new.is_atomic() || opcode.is_list() { 1 } else { size };
        if size != 0 && ls.0.saturating_add(size) > LS_SIZE {
            let note = "local store ends at 0x40000, and the MFC wraps round to 0";
            self.misuse(
                spe,
                command.to_string(),
                note,
                "check the size, and that the two addresses are not swapped",
            );
        } else if new.is_atomic() && !ls.0.is_multiple_of(LINE) && ls.0 % LINE != ea.0 as u32 % LINE {
            let note =
                format!("the MFC drops the low 7 bits, and uses the line at {:#x}", ls.0 & !(LINE - 1));
            self.misuse(
                spe,
                command.to_string(),
                &note,
                "align the buffer with __attribute__((aligned(128)))",
            );
        }
        if opcode.is_immediate()
            && let Some(unread) = self.queue.transfers.iter().find(|transfer| transfer.tag_bit == 0)
        {
            let unread = unread.origin.clone();
            self.report((Kind::Channel, command.pc, Some(unread.command.pc)), |_| {
                Finding::new(Kind::Channel, new.side(""))
                    .and(unread.side(" has not had its status read"))
                    .note("only one atomic command may be under way")
                    .help("read MFC_RdAtomicStat after each getllar, putllc and putlluc")
            });
            self.retire(|transfer| transfer.tag_bit == 0);
        }
    }

    /// Reports each unfinished transfer of this SPE that conflicts with `part` of `new`, and is not ordered with it.
    pub(super) fn check_order(&mut self, spe: &View<'_>, new: &Transfer, part: &Footprint) {
        let bounds = part.bounds();
        let find = |checker: &Checker| -> Vec<_> {
            let unordered = checker.queue.transfers.iter().enumerate();
            let unordered = unordered
                .filter(|(_, old)| old.bounds.overlaps(&bounds) && !new.follows(old) && !old.follows(new));
            unordered.filter_map(|(index, old)| Some((index, conflict(new, part, old, spe)?))).collect()
        };
        if find(self).is_empty() {
            return;
        }
        self.retire_silently_acknowledged();
        for (index, (kind, span)) in find(self) {
            let key = (kind, new.command().pc, Some(self.queue.transfers[index].command().pc));
            self.report(key, |checker| {
                let (old, later) = (&checker.queue.transfers[index], &checker.queue.transfers[index + 1..]);
                let shared = match kind {
                    Kind::MainOverlap => format!("EA {:#x}..{:#x}", span.start, span.end),
                    _ => local_range(spe, local(&span)),
                };
                let finding = Finding::new(kind, new.origin.side(""))
                    .and(old.origin.side(" may be unfinished"))
                    .note(format!("both use {shared}"));
                let fenced = later.iter().find(|other| other.follows(old) && other.tag_bit == new.tag_bit);
                advise(finding, new, old, fenced.map(|fenced| &**fenced))
            });
        }
    }

    /// Reports a put of uninitialised memory.
    #[inline]
    pub(super) fn check_initialised(&mut self, spe: &View<'_>, put: &Origin, span: &Span) {
        let is_reportable =
            |run: &std::ops::Range<u32>| exceeds_padding(&put.command, run.len(), local(span).len());
        if let Some(run) = self.shadow.longest_uninitialised(local(span)).filter(is_reportable)
            && !self.timeline.is_shared_with_host()
        {
            self.report((Kind::Uninitialised, put.command.pc, None), |_| {
                Finding::new(Kind::Uninitialised, put.side(""))
                    .note(format!("nothing has written {}", local_range(spe, run)))
                    .help("fill the buffer first, or check the address and the size")
            });
        }
    }

    /// Reports each put that is unfinished when the program exits.
    pub(super) fn check_exit(&mut self, spe: &View<'_>) {
        self.retire_silently_acknowledged();
        let is_unfinished_put = |put: &Transfer| {
            put.tag_bit != 0 && !put.origin.is_get() && put.footprint.main.iter().next().is_some()
        };
        let puts: Vec<_> = self
            .queue
            .transfers
            .iter()
            .filter(|put| is_unfinished_put(put))
            .map(|put| put.origin.clone())
            .collect();
        for put in puts {
            self.report((Kind::PutAtExit, put.command.pc, None), |checker| {
                let exit = checker.place(spe, LsAddr(spe.pc().wrapping_sub(4)).wrapped());
                let finding = Finding::new(Kind::PutAtExit, put.side(" may be unfinished"))
                    .and(exit.with_action("the program exits".into()))
                    .note("the host may read the buffer, or destroy the context, before the data is there");
                checker.advise_wait(spe, finding, &put)
            });
        }
        self.check_updates_at_exit(spe);
        self.forget_transfers();
    }
}
