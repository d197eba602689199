//! The commands whose completion the program has not observed, and how they are retired once it has.

use std::sync::Arc;

use spe_isa::LsAddr;
use spe_isa::mfc::{CommandKind, DmaOrder, Tag, TagRequest};
use spe_sim::{DmaCommand, Ea, Image, View};

use super::Checker;
use super::shadow::Shadow;
use super::spans::{Span, Spans, local, overlap};
use super::transfer::{Bounds, Extent, Footprint, Origin, Transfer};
use crate::dma_list::ListCursor;

/// A program need never wait for a tag. Beyond this many transfers, the oldest are assumed to be complete.
const MAX_TRANSFERS: usize = 64;
/// Delaying is slow, so only this many commands are delayed: the first of a program, and those after each poll.
const DELAYED_AT_START: u64 = 32;
const DELAYED_AFTER_POLL: u64 = 256;
/// A set of transfers, with a bit for each index in the queue.
type TransferSet = u64;

/// A read of `MFC_RdTagStat`.
#[derive(Clone, Copy)]
pub(super) struct TagWait {
    pub(super) pc: LsAddr,
    pub(super) mask: u32,
    /// The id of the first command after it.
    pub(super) next_id: u64,
}

/// A write to `MFC_WrTagUpdate` whose status has not been read.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// The status may be computed at once, so it covers only the commands whose ids are below this.
    pub(super) before: u64,
    pub(super) is_for_all: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Oldest first.
    #[allow(clippy::vec_box, reason = "they are large, and move between here and `spare` at every command")]
    pub(super) transfers: Vec<Box<Transfer>>,
    /// For each tag, the extent of its transfers. Streams seldom overlap these, which saves comparing a new command
    /// with each transfer.
    extents: [Extent; Tag::COUNT],
    /// A bit for each extent that is not empty.
    busy_tags: u32,
    /// How many transfers bypass the queue. They count in the extent of the tag in their parameters.
    atomics: u32,
    /// Retired records, to be used again if nothing else refers to them. A program with overlays has none, since
    /// only a new record looks for the overlay.
    #[allow(clippy::vec_box, reason = "as for `transfers`")]
    spare: Option<Vec<Box<Transfer>>>,
    /// Room for `clear_footprints` to work in.
    cleared: Spans,
    pub(super) next_id: u64,
    tag_barriers: [u64; Tag::COUNT],
    queue_barrier: u64,
    pub(super) tag_mask: u32,
    pub(super) request: Option<Request>,
    /// The commands whose ids are below this are [delayed](super::TRANSFER_DELAY).
    pub(super) delay_until: u64,
    pub(super) last_wait: Option<TagWait>,
    /// The source of the last get. A get from the same address again is taken to be polling.
    pub(super) last_get: Option<Ea>,
}

impl Queue {
    /// Gives a new command the fences and barriers that order it.
    #[inline]
    fn order(&mut self, transfer: &mut Transfer) {
        let DmaCommand { id, opcode, tag, .. } = transfer.origin.command;
        self.next_id = id + 1;
        (transfer.tag_bit, transfer.after_in_tag, transfer.after_in_queue) = (0, 0, 0);
        if !transfer.origin.is_immediate() {
            let (tag_barrier, order) = (&mut self.tag_barriers[tag.index()], opcode.order());
            match order {
                DmaOrder::TagBarrier => *tag_barrier = id,
                DmaOrder::QueueBarrier => self.queue_barrier = id,
                _ => {}
            }
            transfer.tag_bit = tag.mask();
            transfer.after_in_tag = if order == DmaOrder::Fence { id } else { *tag_barrier };
            transfer.after_in_queue = self.queue_barrier;
        }
    }

    /// Whether the part of `new` within `bounds` may conflict with any transfer that it does not wait for.
    #[inline(always)]
    pub(super) fn may_conflict(&self, new: &Transfer, bounds: &Bounds) -> bool {
        let follows_its_tag = new.after_in_tag + 1 == self.next_id && self.atomics == 0;
        let mut tags = if follows_its_tag { self.busy_tags & !new.tag_bit } else { self.busy_tags };
        while tags != 0 {
            if self.extents[tags.trailing_zeros() as usize].may_conflict(&new.origin, bounds) {
                return true;
            }
            tags &= tags - 1;
        }
        false
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, transfer: Box<Transfer>) {
        let &DmaCommand { id, tag, .. } = transfer.command();
        self.extents[tag.index()].add(&transfer.origin, &transfer.bounds);
        self.busy_tags |= tag.mask();
        self.atomics += u32::from(transfer.tag_bit == 0);
        if id + 1 == self.next_id {
            return self.transfers.push(transfer);
        }
        self.transfers.insert(self.transfers.partition_point(|other| other.command().id < id), transfer);
    }

    /// Removes the transfers in `chosen`, and shrinks their tags' extents.
    fn remove(&mut self, chosen: TransferSet) {
        let (mut bits, mut tags) = (chosen, 0);
        let is_chosen = |_: &mut _| {
            let bit = bits & 1;
            bits >>= 1;
            bit != 0
        };
        for retired in self.transfers.extract_if(.., is_chosen) {
            let tag = retired.command().tag;
            tags |= tag.mask();
            self.extents[tag.index()] = Extent::default();
            self.atomics -= u32::from(retired.tag_bit == 0);
            if let Some(spare) = &mut self.spare {
                spare.push(retired);
            }
        }
        self.busy_tags &= !tags;
        for kept in self.transfers.iter().filter(|kept| kept.command().tag.mask() & tags != 0) {
            self.extents[kept.command().tag.index()].add(&kept.origin, &kept.bounds);
            self.busy_tags |= kept.command().tag.mask();
        }
    }

    /// The program polls for completion, rather than waiting for all tags.
    pub(super) fn note_poll(&mut self) {
        self.delay_until = self.next_id + DELAYED_AFTER_POLL;
    }

    pub(super) fn note_request(&mut self, condition: TagRequest) {
        let is_for_all = condition == TagRequest::All;
        if !is_for_all {
            self.note_poll();
        }
        // An unread status stays in the channel, so the next read may return it. Only an immediate request
        // replaces it.
        let unread = self.request.filter(|_| condition != TagRequest::Immediate);
        self.request = Some(unread.unwrap_or(Request { before: self.next_id, is_for_all }));
    }

    #[inline]
    pub(super) fn position(&self, command: &DmaCommand) -> Option<usize> {
        self.transfers.iter().rposition(|transfer| transfer.command().id == command.id)
    }

    pub(super) fn note_stall(&mut self, command: &DmaCommand) {
        if let Some(index) = self.position(command) {
            self.transfers[index].has_stalled = true;
        }
    }

    /// Whether the elements of `list` are recorded only as they move.
    pub(super) fn follows_elements(&self, list: &DmaCommand) -> bool {
        self.position(list).is_some_and(|index| self.transfers[index].cursor.is_none())
    }

    #[inline]
    pub(super) fn note_completion(&mut self, command: &DmaCommand) {
        if let Some(index) = self.position(command) {
            self.transfers[index].has_completed = true;
        }
    }
}

/// Whether it is a signal or a small ordered put. A reply from its receiver shows that such a put is
/// complete.
fn is_notification(transfer: &Transfer) -> bool {
    let opcode = transfer.command().opcode;
    transfer.tag_bit != 0
        && transfer.origin.is_flag()
        && !transfer.origin.is_get()
        && (opcode.kind() == Some(CommandKind::Signal) || opcode.order() != DmaOrder::Unordered)
}

#[inline(always)]
pub(super) fn mark_in_shadow(shadow: &Shadow, transfer: &Transfer) {
    for span in transfer.footprint.data.iter() {
        if transfer.origin.is_get() { shadow.mark_get(local(span)) } else { shadow.mark_put(local(span)) }
    }
    transfer.footprint.list.iter().for_each(|span| shadow.mark_put(local(span)));
}

impl Checker {
    /// The record of a command that is being issued, with an empty footprint.
    #[inline(always)]
    pub(super) fn new_transfer(&mut self, spe: &View<'_>, command: &DmaCommand) -> Box<Transfer> {
        let mut transfer = match self.queue.spare.as_mut().and_then(Vec::pop) {
            Some(mut spare) => {
                if let Some(origin) = Arc::get_mut(&mut spare.origin) {
                    origin.reuse(command, self.timeline.issue());
                    origin.place.move_to(command.pc, self.shadow.calls().return_addresses());
                } else {
                    spare.origin = self.new_origin(spe, command);
                }
                spare.footprint.clear();
                (spare.has_stalled, spare.has_completed) = (false, false);
                spare
            }
            None => Box::new(Transfer::new(self.new_origin(spe, command))),
        };
        transfer.cursor = Some(ListCursor::new(command));
        self.queue.order(&mut transfer);
        transfer
    }

    #[inline(never)]
    fn new_origin(&self, spe: &View<'_>, command: &DmaCommand) -> Arc<Origin> {
        Origin::new(*command, self.place(spe, command.pc), self.timeline.issue())
    }

    /// Forgets the last program's transfers.
    pub(super) fn load_queue(&mut self, image: &Image) {
        self.forget_transfers();
        self.queue.spare = image.segments().iter().all(|segment| segment.overlay.is_none()).then(Vec::new);
    }

    /// Clears the shadow marks of the transfers in `chosen`, and releases them to other
    /// SPEs.
    fn clear_footprints(&mut self, chosen: TransferSet) {
        let mut cleared = std::mem::take(&mut self.queue.cleared);
        cleared.clear();
        for (index, transfer) in self.queue.transfers.iter_mut().enumerate() {
            if chosen >> index & 1 != 0 {
                let Transfer { footprint: Footprint { data, list, .. }, bounds, .. } = &mut **transfer;
                let mut clear = |span: &Span| cleared.insert(span.start & !15..(span.end + 15) & !15);
                data.iter().for_each(&mut clear);
                list.iter().for_each(&mut clear);
                *bounds = Bounds::default();
                self.timeline.release(&transfer.origin);
            }
        }
        cleared.iter().for_each(|span| self.shadow.clear_transfers(local(span)));
        // Other transfers may use the quadwords that were just cleared, so their marks are set again.
        for transfer in &self.queue.transfers {
            let Bounds { data, list, .. } = &transfer.bounds;
            if cleared.iter().any(|span| overlap(span, data) || overlap(span, list)) {
                mark_in_shadow(&self.shadow, transfer);
            }
        }
        self.queue.cleared = cleared;
    }

    /// Returns two sets: the transfers for which `is_known` holds, and those that any of them
    /// is ordered after.
    fn with_predecessors(&self, is_known: impl Fn(&Transfer) -> bool) -> (TransferSet, TransferSet) {
        let (mut known, mut before) = (0, 0);
        let transfers = &self.queue.transfers;
        for (index, transfer) in transfers.iter().enumerate().filter(|(_, transfer)| is_known(transfer)) {
            known |= 1 << index;
            if transfer.is_ordered() {
                for earlier in (0..index).filter(|&earlier| transfer.follows(&transfers[earlier])) {
                    before |= 1 << earlier;
                }
            }
        }
        (known, before)
    }

    fn remove(&mut self, chosen: TransferSet) {
        if chosen != 0 {
            self.clear_footprints(chosen);
            self.queue.remove(chosen);
        }
    }

    /// Retires the transfers whose completion the program has observed, and all that they were ordered after.
    pub(super) fn retire(&mut self, is_known: impl Fn(&Transfer) -> bool) {
        let (known, before) = self.with_predecessors(is_known);
        self.remove(known | before);
    }

    /// The program has seen the lists of `tags` stall, so every element up to each stall is complete.
    pub(super) fn retire_until_stalls(&mut self, tags: u32) {
        let (stalled, before) = self.with_predecessors(|list| list.has_stalled && list.tag_bit & tags != 0);
        self.clear_footprints(stalled);
        let lists =
            self.queue.transfers.iter_mut().enumerate().filter(|(index, _)| stalled >> index & 1 != 0);
        lists.for_each(|(_, list)| list.footprint.clear());
        self.remove(before);
    }

    /// Retires the [notifications](is_notification) that have arrived, since the SPE has received what may be
    /// a reply.
    pub(super) fn retire_acknowledged(&mut self) {
        self.retire(|transfer| transfer.has_completed && is_notification(transfer));
    }

    /// [`Self::retire_acknowledged`], if a reply could have been written to local store without an event.
    pub(super) fn retire_silently_acknowledged(&mut self) {
        if self.queue.transfers.iter().any(|transfer| is_notification(transfer))
            && self.timeline.may_be_written_silently()
        {
            self.retire_acknowledged();
        }
    }

    #[inline]
    pub(super) fn evict_if_full(&mut self) {
        if self.queue.transfers.len() >= MAX_TRANSFERS {
            let oldest = self.queue.transfers.iter().position(|transfer| transfer.has_completed);
            self.remove(1 << oldest.unwrap_or(0));
        }
    }

    /// The run was cut short, and the host may look at what it has left.
    pub(super) fn release_unfinished(&mut self) {
        self.queue.transfers.iter().for_each(|transfer| self.timeline.release(&transfer.origin));
    }

    pub(super) fn forget_transfers(&mut self) {
        self.retire(|_| true);
        let (next_id, spare) = (self.queue.next_id, self.queue.spare.take());
        self.queue = Queue { next_id, spare, delay_until: next_id + DELAYED_AT_START, ..Queue::default() };
    }
}
