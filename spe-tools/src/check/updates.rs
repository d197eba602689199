//! The rules for updating a shared value: a get and a put that are not atomic, and a `putllc` whose failure is
//! ignored.

use std::sync::Arc;

use spe_isa::LsAddr;
use spe_isa::mfc::CommandKind;
use spe_sim::View;

use super::Checker;
use super::finding::{Finding, Kind};
use super::lookahead::{leads_straight_to, result_is_unused};
use super::spans::{Span, common, span};
use super::transfer::{LINE, Origin};

/// A `putllc` that failed to store a changed line, with a status that nothing uses.
struct Ignored {
    putllc: Arc<Origin>,
    /// Whether the program has fetched the line again, perhaps to see whether the store was made.
    was_reread: bool,
}

#[derive(Default)]
pub(super) struct Updates {
    /// The latest small get that read another SPE's put, with nothing else to order the two.
    unordered_get: Option<(Arc<Origin>, Arc<Origin>)>,
    /// The latest `getllar`, and what it read.
    reservation: Option<(Arc<Origin>, [u8; LINE as usize])>,
    /// A `putllc` that has stored nothing, and whose status is unread.
    failed: Option<Arc<Origin>>,
    ignored: Option<Ignored>,
}

fn main_span(command: &Origin) -> Span {
    span(command.command.ea.0, command.command.size)
}

fn line_of(command: &Origin) -> u64 {
    command.command.ea.0 / u64::from(LINE)
}

fn read_line(spe: &View<'_>, command: &Origin) -> [u8; LINE as usize] {
    let mut line = [0; LINE as usize];
    spe.read_ls(command.command.ls.wrapped().0 & !(LINE - 1), &mut line);
    line
}

impl Updates {
    /// Whether [`Checker::check_update`] has anything to do for `new`.
    #[inline]
    pub(super) fn concerns(&self, new: &Origin) -> bool {
        self.unordered_get.is_some() || self.ignored.is_some() || new.is_atomic()
    }

    /// A small plain `get` has read what `put`, of another SPE, wrote.
    pub(super) fn note_unordered_get(&mut self, get: &Arc<Origin>, put: Arc<Origin>) {
        self.unordered_get = Some((get.clone(), put));
    }

    /// An atomic command has moved its line.
    pub(super) fn note_atomic_move(&mut self, spe: &View<'_>, command: &Arc<Origin>) {
        match command.command.opcode.kind() {
            Some(CommandKind::GetLine) => self.reservation = Some((command.clone(), read_line(spe, command))),
            Some(CommandKind::PutLineConditional) => self.failed = None,
            _ => {}
        }
    }

    /// Takes the `putllc` that has failed, unless it only stored back what was read, as a try-lock may.
    fn take_lost_store(&mut self, spe: &View<'_>) -> Option<Arc<Origin>> {
        let putllc = self.failed.take()?;
        self.reservation.as_ref().is_none_or(|(_, line)| *line != read_line(spe, &putllc)).then_some(putllc)
    }
}

impl Checker {
    /// Follows a new command's part in an update.
    pub(super) fn check_update(&mut self, spe: &View<'_>, new: &Arc<Origin>) {
        let kind = new.command.opcode.kind();
        if let Some(ignored) = &mut self.updates.ignored {
            let is_same_line = line_of(new) == line_of(&ignored.putllc);
            let getllar = self.updates.reservation.as_ref().map(|(getllar, _)| getllar);
            match kind {
                Some(CommandKind::GetLine) if is_same_line => ignored.was_reread = true,
                // A program that tested the line would not store again whatever it found.
                Some(CommandKind::PutLineConditional)
                    if getllar.is_some_and(|get| leads_straight_to(spe, get, new)) =>
                {
                    ignored.was_reread = false;
                    self.check_ignored_putllc();
                }
                _ => self.check_ignored_putllc(),
            }
        }
        if kind == Some(CommandKind::PutLineConditional) {
            self.updates.failed = Some(new.clone());
        }
        let is_written_back = |(get, _): &mut (Arc<Origin>, _)| {
            !new.is_get()
                && new.is_flag()
                && !new.is_atomic()
                && common(&main_span(get), &main_span(new)).is_some()
        };
        if let Some((get, other)) = self.updates.unordered_get.take_if(is_written_back)
            && let Some(both) = common(&main_span(new), &main_span(&other))
            && leads_straight_to(spe, &get, new)
        {
            self.report_lost_update(&get, new, &other, both);
        }
    }

    /// Reports that `put` writes back `span`, which `get` read, and that `other` may come between them.
    pub(super) fn report_lost_update(&mut self, get: &Origin, put: &Origin, other: &Origin, span: Span) {
        self.report((Kind::LostUpdate, put.command.pc, Some(other.command.pc)), |_| {
            Finding::new(Kind::LostUpdate, put.side(""))
                .and(other.side(&format!(" on SPE {}", other.place.spe)))
                .note(format!(
                    "this SPE read EA {:#x}..{:#x} with the get at {}, and writes it back",
                    span.start,
                    span.end,
                    get.side("").location()
                ))
                .note("nothing keeps the other SPE's put from landing between the two, and it is then overwritten")
                .help("update it atomically: getllar, change the line, putllc, and repeat if that fails; or hold a lock")
        });
    }

    /// The program is reading `MFC_RdAtomicStat`.
    pub(super) fn check_atomic_status(&mut self, spe: &View<'_>) {
        let pc = LsAddr(spe.pc());
        if let Some(putllc) = self.updates.take_lost_store(spe)
            && result_is_unused(spe, pc, &self.place(spe, pc))
        {
            self.updates.ignored = Some(Ignored { putllc, was_reread: false });
        }
    }

    /// The program goes on to other work, so it will not retry a `putllc` whose status it has ignored.
    pub(super) fn check_ignored_putllc(&mut self) {
        if let Some(Ignored { putllc, was_reread: false }) = self.updates.ignored.take() {
            self.report_ignored(&putllc, "the program reads MFC_RdAtomicStat, but nothing uses the value");
        }
    }

    pub(super) fn check_updates_at_exit(&mut self, spe: &View<'_>) {
        self.check_ignored_putllc();
        if let Some(putllc) = self.updates.take_lost_store(spe) {
            self.report_ignored(&putllc, "the program exits without reading MFC_RdAtomicStat");
        }
        self.updates = Updates::default();
    }

    fn report_ignored(&mut self, putllc: &Origin, reason: &str) {
        self.report((Kind::IgnoredPutllc, putllc.command.pc, None), |_| {
            Finding::new(Kind::IgnoredPutllc, putllc.side(" failed, and stored nothing"))
                .note(reason)
                .note(
                    "a putllc fails whenever its reservation is lost, which can happen with no other writer",
                )
                .help("repeat from the getllar while the status has MFC_PUTLLC_STATUS set")
        });
    }
}
