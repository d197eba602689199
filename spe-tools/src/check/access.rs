//! Checks the SPU's stores and instruction fetches against unfinished transfers, and its fetches against
//! earlier stores.

use spe_isa::{Instruction, LsAddr, Op, Quad};
use spe_sim::View;
use spe_sim::internal::{AccessKind, accessed_quad};

use super::Checker;
use super::backtrace::Place;
use super::finding::{Finding, Kind, local_quad, local_range};
use super::queue::TagWait;
use super::spans::local;
use super::transfer::Origin;

pub(super) const WHOLE_QUAD: u16 = u16::MAX;
/// Enough for several passes over the largest transfer, so that each function which races with it is found.
const MAX_COUNTED_ACCESSES: u64 = 4096;

/// A mask with a bit for each lane that differs. Bit 0 stands for the first lane.
#[inline(always)]
fn differences<T: PartialEq>(old: &[T], new: &[T]) -> u16 {
    old.iter().zip(new).rev().fold(0, |bits, (old, new)| bits << 1 | u16::from(old != new))
}

/// Whether the current store's value comes straight from a `selb`. `memcpy` and `memset` end like that, by merging
/// what may be no bytes at all into the quadword after their destination.
fn stores_selection(spe: &View<'_>) -> bool {
    const LOOKBEHIND: u32 = 8;
    let at = |back: u32| Instruction::decode(spe.word(spe.pc().wrapping_sub(4 * back)), spe.cpu());
    let writer = at(0).and_then(|store| {
        (1..=LOOKBEHIND).map_while(at).find(|earlier| earlier.writes() == Some(store.rt()))
    });
    writer.is_some_and(|writer| writer.op() == Op::Selb)
}

impl Checker {
    #[inline(always)]
    pub(super) fn check_store(&mut self, spe: &View<'_>, instruction: Instruction) {
        let quad = accessed_quad(instruction, spe.pc(), spe.registers());
        if self.shadow.is_marked(AccessKind::Store, quad) {
            let value = spe.registers()[instruction.rt()];
            self.check_racing_store(spe, quad, value);
            let changed_words = differences(&spe.load(quad.0).words(), &value.words()) as u8;
            if changed_words != 0 && self.shadow.is_code(quad) {
                self.shadow.patch(quad, LsAddr(spe.pc()), changed_words);
            }
        }
        if instruction.ra() == 1 && instruction.op() == Op::Stqd && instruction.i10() < 0 {
            self.check_stack_growth(spe, instruction.i10() << 4);
        }
    }

    #[cold]
    fn check_racing_store(&mut self, spe: &View<'_>, quad: LsAddr, value: Quad) {
        // Stores to code and watched stores come here too, and must change nothing.
        if self.queue.transfers.iter().any(|transfer| transfer.uses_quad(quad)) {
            self.retire_silently_acknowledged();
        }
        let changed = differences(&spe.load(quad.0).bytes(), &value.bytes());
        // A store to another scalar in the quadword rewrites these bytes unchanged, which cannot harm a put.
        let disturbs = |bytes: u16| bytes == WHOLE_QUAD || bytes & changed != 0;
        for index in 0..self.queue.transfers.len() {
            let transfer = &self.queue.transfers[index];
            let (data, is_get) = (transfer.data_bytes(quad), transfer.origin.is_get());
            let (kind, remark) = match data {
                1.. if is_get => (Kind::Store, " may still be writing it"),
                WHOLE_QUAD
                    if changed == 0
                        && transfer.bounds.data.start == u64::from(quad.0)
                        && stores_selection(spe) =>
                {
                    continue;
                }
                _ if disturbs(data) => (Kind::Store, " may still be reading it"),
                _ if disturbs(transfer.footprint.list.bytes_of_quad(quad)) => {
                    (Kind::ListChanged, " may still be reading it")
                }
                _ => continue,
            };
            let origin = transfer.origin.clone();
            self.report((kind, LsAddr(spe.pc()), Some(origin.command.pc)), |checker| {
                let action = format!("writes {}", local_quad(spe, quad));
                let finding = Finding::new(kind, checker.here(spe, action)).and(origin.side(remark));
                if kind != Kind::Store || !is_get || data == WHOLE_QUAD {
                    return checker.advise_wait(spe, finding, &origin);
                }
                let bytes = quad.0 + data.trailing_zeros()..quad.0 + 16 - data.leading_zeros();
                let wait = origin.wait();
                finding
                    .note(format!("the get writes only {}", local_range(spe, bytes)))
                    .note("the SPU stores a scalar by rewriting its whole quadword, so a store to a neighbour can undo the get")
                    .help(format!("give the get's destination a quadword of its own, or {wait} first"))
            });
            self.count_racing_access(&origin);
        }
    }

    /// Each racing access leaves compiled code, so a missing wait could make a run a hundred times slower. After
    /// [`MAX_COUNTED_ACCESSES`], a transfer loses its marks at the first access that races with it.
    pub(super) fn count_racing_access(&mut self, command: &Origin) {
        self.racing_accesses += 1;
        if self.racing_accesses > MAX_COUNTED_ACCESSES
            && let Some(index) = self.queue.position(&command.command)
        {
            self.queue.transfers[index]
                .footprint
                .data
                .iter()
                .for_each(|span| self.shadow.clear_transfers(local(span)));
        }
    }

    pub(super) fn check_fetch(&mut self, spe: &View<'_>) {
        let pc = LsAddr(spe.pc());
        if let Some(store) = self.shadow.fetch(pc) {
            self.report((Kind::MissingSync, pc, Some(store)), |checker| {
                let store = Place::new(spe.id(), spe.site(store.0), [].into_iter());
                Finding::new(Kind::MissingSync, checker.here(spe, format!("runs the instruction at {pc:#x}")))
                    .and(store.with_action("stored it, and no `sync` has run since".into()))
                    .note("the SPU may have fetched the old instruction already")
                    .help("run `sync` (spu_sync) after the store; if no code was meant to change, look for a wild pointer")
            });
        }
        let quad = LsAddr(pc.0 & !15);
        // Code on the stack is a trampoline, which is about to be overwritten.
        let is_on_stack = self.stack.holds(spe, pc);
        if !is_on_stack && !self.shadow.is_code(pc) && self.get_into(quad, WHOLE_QUAD).is_none() {
            self.shadow.add_code(pc);
        } else if let Some((get, _)) = self.get_into(quad, 0xF << (pc.0 % 16)) {
            self.report((Kind::Fetch, pc, Some(get.command.pc)), |checker| {
                let finding =
                    Finding::new(Kind::Fetch, checker.here(spe, format!("runs the instruction at {pc:#x}")));
                checker.advise_wait(spe, finding.and(get.side(" may still be writing it")), &get)
            });
        }
    }

    /// Finds the latest unfinished get that writes any of `bytes`, a byte mask of the quadword at `quad`.
    /// Returns it with the mask of all the bytes that it writes there.
    pub(super) fn get_into(&self, quad: LsAddr, bytes: u16) -> Option<(std::sync::Arc<Origin>, u16)> {
        let gets = self.queue.transfers.iter().rev().filter(|transfer| transfer.origin.is_get());
        let (get, written) = gets.map(|get| (get, get.data_bytes(quad))).find(|(_, all)| all & bytes != 0)?;
        Some((get.origin.clone(), written))
    }

    /// Adds advice to wait for `awaited`. If the program has read a tag status since, says why that was not
    /// enough.
    pub(super) fn advise_wait(&self, spe: &View<'_>, finding: Finding, awaited: &Origin) -> Finding {
        let (command, help) = (&awaited.command, format!("{} first", awaited.wait()));
        let wait =
            self.queue.last_wait.filter(|wait| command.id < wait.next_id && !command.opcode.is_immediate());
        let Some(TagWait { pc, mask, .. }) = wait else { return finding.help(help) };
        let (site, tag) = (spe.site(pc.0), command.tag);
        if mask & tag.mask() != 0 {
            return finding.note(format!("the status read at {site} did not include tag {tag}")).help(help);
        }
        let finding =
            finding.note(format!("the wait at {site} had the mask {mask:#x}, which leaves out tag {tag}"));
        finding.help(if mask == tag.0 { format!("{help}; its bit in a mask is 1 << {tag}") } else { help })
    }
}
