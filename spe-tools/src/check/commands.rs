//! Checks a new MFC command against the unfinished ones, its own SPE's and the others'.

use spe_isa::LS_SIZE;
use spe_isa::mfc::DmaOrder;
use spe_sim::internal::Area;
use spe_sim::{DmaCommand, Ea, View};

use super::Checker;
use super::finding::{Finding, Kind, local_range};
use super::queue::mark;
use super::spans::{Span, Spans, local};
use super::transfer::{Footprint, LINE, Origin, Transfer};

/// How two commands of one SPE collide.
fn collision(new: &Transfer, part: &Footprint, old: &Transfer, spe: &View<'_>) -> Option<(Kind, Span)> {
    let (new_gets, old_gets, theirs) = (new.origin.is_get(), old.origin.is_get(), &old.footprint);
    let overlap = |applies: bool, kind, a: &Spans, b| Some((kind, applies.then(|| a.overlap(b))??));
    let shares_main = !(new_gets && old_gets || new.origin.is_atomic() || old.origin.is_atomic());
    overlap(new_gets || old_gets, Kind::LocalOverlap, &part.data, &theirs.data)
        .or_else(|| overlap(new_gets, Kind::ListChanged, &part.data, &theirs.list))
        .or_else(|| overlap(old_gets, Kind::ListChanged, &part.list, &theirs.data))
        .or_else(|| {
            let shared = overlap(shares_main, Kind::MainOverlap, &part.main, &theirs.main);
            shared.filter(|(_, span)| !is_register(spe, Ea(span.start)))
        })
}

fn is_register(spe: &View<'_>, ea: Ea) -> bool {
    matches!(spe.spe_at(ea), Some((_, Area::ProblemState)))
}

/// Why the order of two commands is open, and how to settle it.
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

impl Checker {
    pub(super) fn issue(&mut self, spe: &View<'_>, command: DmaCommand) {
        self.make_room();
        let origin = Origin::new(command, self.place(spe, command.pc.0));
        self.check_parameters(spe, &origin);
        let transfer = self.queue.admit(origin);
        if !transfer.origin.is_get() && transfer.after_in_tag | transfer.after_in_queue != 0 {
            // Whoever sees this put has seen all that it waits for.
            let earlier = self.queue.transfers.iter().filter(|earlier| transfer.follows(earlier));
            earlier.for_each(|earlier| self.traffic.vouch_for(&earlier.origin));
        }
        if command.opcode.is_list() {
            return self.read_list(spe, transfer);
        }
        let footprint = Footprint::of(&transfer.origin);
        self.begin(spe, transfer, footprint);
    }

    pub(super) fn resume_list(&mut self, spe: &View<'_>, command: DmaCommand) {
        self.learn_of_stalls(command.tag.mask());
        if let Some(index) = self.queue.position(&command) {
            let list = self.queue.transfers.remove(index);
            let origin = Origin::new(command, list.origin.place.clone());
            self.read_list(spe, Transfer { origin, has_stalled: false, ..list });
        }
    }

    /// Begins the elements of a list up to its next stall.
    fn read_list(&mut self, spe: &View<'_>, mut list: Transfer) {
        let command = *list.command();
        let mut footprint = Footprint::default();
        if let Some(mut cursor) = list.cursor {
            let remainder = cursor.remainder(&command);
            let is_on_its_way = self.queue.transfers.iter().any(|get| {
                get.origin.is_get()
                    && !get.has_completed
                    && list.follows(get)
                    && get.footprint.data.within(remainder.clone()).next().is_some()
            });
            if !is_on_its_way {
                let overwritten;
                (footprint, overwritten) = cursor.advance(spe, &command);
                if let Some(address) = overwritten {
                    self.report((Kind::ListChanged, command.pc.0, command.pc.0), |_| {
                        Finding::new(Kind::ListChanged, list.origin.side(""))
                            .note(format!(
                                "its own data overwrites the element at {address:#x} before that is read"
                            ))
                            .help("move the list out of the buffer, or nearer to its end")
                    });
                }
            }
            list.cursor = (!is_on_its_way).then_some(cursor);
        }
        self.begin(spe, list, footprint);
    }

    pub(super) fn moved(&mut self, spe: &View<'_>, command: DmaCommand, ls: u32, ea: Ea, size: u32) {
        let Some(index) = self.queue.position(&command) else { return };
        let transfer = &self.queue.transfers[index];
        if transfer.origin.is_get() && !command.opcode.is_list() {
            let repeats = self.queue.last_get.replace(ea) == Some(ea);
            let is_flag = transfer.origin.is_flag();
            self.traffic.look_at(self.id, ea, size, is_flag || repeats);
            if repeats || transfer.origin.is_atomic() {
                self.accept_reply();
            }
        } else if transfer.cursor.is_none() {
            let mut element = Footprint::default();
            element.add(ls, ea, size);
            let list = self.queue.transfers.remove(index);
            self.begin(spe, list, element);
        }
    }

    /// Checks `part` of a transfer that is out of the queue, and puts it in.
    fn begin(&mut self, spe: &View<'_>, mut transfer: Transfer, part: Footprint) {
        self.check_order(spe, &transfer, &part);
        self.check_others(spe, &transfer, &part);
        for span in part.data.iter() {
            if transfer.origin.is_get() {
                self.shadow.expect_get(local(span));
                self.set_wary(!self.shadow.is_trusted(spe.pc()) || self.is_wary);
            } else if !transfer.origin.is_atomic() {
                self.check_initialised(spe, &transfer.origin, span);
            }
        }
        if transfer.cursor.is_some() {
            transfer.footprint = part;
        } else {
            part.data.iter().for_each(|span| transfer.footprint.data.insert(span.clone()));
            part.main.iter().for_each(|span| transfer.footprint.main.insert(span.clone()));
        }
        transfer.extent = transfer.footprint.extent();
        mark(&mut self.shadow, &transfer);
        let id = transfer.command().id;
        let index = self.queue.transfers.partition_point(|other| other.command().id < id);
        self.queue.transfers.insert(index, transfer);
    }

    fn check_order(&mut self, spe: &View<'_>, new: &Transfer, part: &Footprint) {
        let extent = part.extent();
        let find = |checker: &Checker| -> Vec<_> {
            let unordered = checker.queue.transfers.iter().enumerate();
            let unordered = unordered
                .filter(|(_, old)| old.extent.meets(&extent) && !new.follows(old) && !old.follows(new));
            unordered.filter_map(|(index, old)| Some((index, collision(new, part, old, spe)?))).collect()
        };
        if find(self).is_empty() {
            return;
        }
        self.accept_unseen_reply();
        for (index, (kind, span)) in find(self) {
            let key = (kind, new.command().pc.0, self.queue.transfers[index].command().pc.0);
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
                advise(finding, new, old, fenced)
            });
        }
    }

    fn check_others(&mut self, spe: &View<'_>, new: &Transfer, part: &Footprint) {
        for (other, span) in self.traffic.record(spe, &new.origin, &part.main) {
            let pcs = [new.command().pc, other.command.pc];
            self.report((Kind::SpeOverlap, pcs[0].0, pcs[1].0), |_| {
                Finding::new(Kind::SpeOverlap, new.origin.side(""))
                    .and(other.side(&format!(" on SPE {}", other.place.spe)))
                    .note(format!("both use EA {:#x}..{:#x}", span.start, span.end))
                    .note("no mailbox, signal, flag or atomic command has passed between them since the earlier one was known to be over")
                    .help("give each SPE its own part, or have the first wait for its tag and then tell the second")
            });
        }
    }

    /// Padding is left unwritten in correct programs, so less than a line of it is let pass.
    fn check_initialised(&mut self, spe: &View<'_>, put: &Origin, span: &Span) {
        let is_notable = |run: &std::ops::Range<u32>| {
            run.len() >= LINE as usize || (*run == local(span) && !put.command.opcode.is_list())
        };
        if let Some(run) = self.shadow.longest_unwritten(local(span)).filter(is_notable)
            && !self.traffic.is_shared_with_host(self.id)
        {
            self.report((Kind::Uninitialised, put.command.pc.0, 0), |_| {
                Finding::new(Kind::Uninitialised, put.side(""))
                    .note(format!("nothing has written {}", local_range(spe, run)))
                    .help("fill the buffer first, or check the address and the size")
            });
        }
    }

    pub(super) fn check_exit(&mut self, spe: &View<'_>) {
        self.accept_unseen_reply();
        let is_open_put = |put: &&Transfer| {
            put.tag_bit != 0 && !put.origin.is_get() && put.footprint.main.iter().next().is_some()
        };
        let puts: Vec<_> =
            self.queue.transfers.iter().filter(is_open_put).map(|put| put.origin.clone()).collect();
        for put in puts {
            self.report((Kind::PutAtExit, put.command.pc.0, 0), |checker| {
                let exit = checker.place(spe, spe.pc().wrapping_sub(4) % LS_SIZE);
                let finding = Finding::new(Kind::PutAtExit, put.side(" may be unfinished"))
                    .and(exit.doing("the program exits".into()))
                    .note("the host may read the buffer, or destroy the context, before the data is there");
                checker.advise_wait(spe, finding, &put)
            });
        }
        self.forget_transfers();
    }
}
