//! Reports what a command conflicts with outside its SPE: another SPE, the host, or the end of a slice.

use std::sync::Arc;

use spe_isa::LsAddr;
use spe_sim::View;

use super::Checker;
use super::finding::{Finding, Kind};
use super::happens_before::{Conflict, HostRace};
use super::slices::SliceOverrun;
use super::spans::Span;
use super::transfer::{Footprint, Origin};

impl Checker {
    /// Checks and records `part`, the memory that `new` uses.
    #[inline(always)]
    pub(super) fn check_sharing(&mut self, spe: &View<'_>, new: &Arc<Origin>, part: &Footprint) {
        if self.timeline.is_recording() {
            self.record(spe, new, part);
        }
    }

    #[inline(never)]
    fn record(&mut self, spe: &View<'_>, new: &Arc<Origin>, part: &Footprint) {
        for conflict in self.timeline.record(spe, new, part) {
            match conflict {
                Conflict::Spe(other, span) => self.report_spe_race(new, &other, span),
                Conflict::Host(race) => self.report_host_race(race),
                Conflict::Slice(overrun) => self.report_slice_overrun(new, overrun),
            }
        }
    }

    /// Reports the races that the host's accesses have run into, on its own threads.
    #[inline(always)]
    pub(super) fn collect_host_races(&mut self) {
        if self.timeline.has_host_races() {
            self.report_host_races();
        }
    }

    #[cold]
    fn report_host_races(&mut self) {
        self.timeline.take_host_races().into_iter().for_each(|race| self.report_host_race(race));
    }

    #[cold]
    fn report_spe_race(&mut self, new: &Origin, other: &Origin, span: Span) {
        if new.is_flag()
            && let Some(get) = self.timeline.get_before(new, &span)
        {
            return self.report_lost_update(&get, new, other, span);
        }
        self.report((Kind::SpeOverlap, new.command.pc, Some(other.command.pc)), |_| {
            Finding::new(Kind::SpeOverlap, new.side(""))
                .and(other.side(&format!(" on SPE {}", other.place.spe)))
                .note(format!("both use EA {:#x}..{:#x}", span.start, span.end))
                .note("no mailbox, signal, flag or atomic command has passed between them since the earlier one was known to be over")
                .help("give each SPE its own part, or have the first wait for its tag and then tell the second")
        });
    }

    #[cold]
    fn report_host_race(&mut self, race: HostRace) {
        let HostRace { access, command, span, is_in_local_store, was_told_early } = race;
        // The host has no instruction, so its line stands in for one.
        self.report((Kind::HostRace, command.command.pc, Some(LsAddr(access.caller.line()))), |_| {
            let verb = if access.writes() { "writes" } else { "reads" };
            let (memory, space) = if is_in_local_store { ("local store", "local store") } else { ("a buffer", "EA") };
            let finding = Finding::new(Kind::HostRace, command.side(" may be unfinished"))
                .and_host(access.caller, format!("the host {verb} {memory}"))
                .note(format!("both use {space} {:#x}..{:#x}", span.start, span.end));
            match was_told_early {
                true => finding
                    .note("the SPE wrote its mailbox before it knew that the transfer was over")
                    .help(format!("have the SPE {} before it writes the mailbox", command.wait())),
                false => finding
                    .note("no wait for the run, mailbox word, signal or flag orders the two")
                    .help("wait for the run first, or for a word that the SPE sends once it has waited for the tag"),
            }
        });
    }

    #[cold]
    fn report_slice_overrun(&mut self, put: &Origin, overrun: SliceOverrun) {
        let SliceOverrun { slice, sliced_at, put: span } = overrun;
        self.report((Kind::SliceOverrun, put.command.pc, None), |_| {
            let made = format!(
                "the host made a slice of {} bytes, at EA {:#x}",
                slice.end - slice.start,
                slice.start
            );
            Finding::new(Kind::SliceOverrun, put.side(""))
                .and_host(sliced_at, made)
                .note(format!("the put ends {} bytes past the end of that slice", span.end - slice.end))
                .note("only the end of a whole buffer is padded")
                .help("put no more than the slice holds, or share a longer one")
        });
    }
}
