//! The commands that an SPE's program must take to be unfinished, and the ways in which it learns better.

use std::sync::Arc;

use spe_isa::mfc::{DmaOrder, TagRequest};
use spe_sim::{DmaCommand, Ea};

use super::Checker;
use super::shadow::{DMA_READS, DMA_WRITES, Shadow};
use super::spans::{Spans, local};
use super::transfer::{Cursor, Extent, Footprint, Origin, Transfer};

/// A program need never wait for a tag. Beyond this many, the oldest commands are taken to be over.
const MAX_TRANSFERS: usize = 64;
const SNDSIG: std::ops::RangeInclusive<u16> = 0xA0..=0xA2;

/// A write to `MFC_WrTagUpdate` whose answer has not been read.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// The answer may date from this moment, so it covers only the commands whose ids are below this.
    pub(super) before: u64,
    pub(super) is_for_all: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Oldest first.
    pub(super) transfers: Vec<Transfer>,
    pub(super) next_id: u64,
    tag_barriers: [u64; 32],
    queue_barrier: u64,
    pub(super) tag_mask: u32,
    pub(super) request: Option<Request>,
    /// The id of the next command when the program last asked which were over, rather than wait for all.
    pub(super) last_test: u64,
    /// The last read of `MFC_RdTagStat`: its address, the mask, and the id of the next command.
    pub(super) last_wait: Option<(u32, u32, u64)>,
    /// Where the last get came from. One that repeats it is polling.
    pub(super) last_get: Option<Ea>,
}

impl Queue {
    /// Gives a new command its place in the order.
    pub(super) fn admit(&mut self, origin: Arc<Origin>) -> Transfer {
        let DmaCommand { id, opcode, tag, .. } = origin.command;
        self.next_id = id + 1;
        let (mut after_in_tag, mut after_in_queue) = (0, 0);
        if !opcode.is_immediate() {
            let tag_barrier = &mut self.tag_barriers[tag.index()];
            match opcode.order() {
                DmaOrder::TagBarrier => *tag_barrier = id,
                DmaOrder::QueueBarrier => self.queue_barrier = id,
                _ => {}
            }
            after_in_tag = if opcode.order() == DmaOrder::Fence { id } else { *tag_barrier };
            after_in_queue = self.queue_barrier;
        }
        Transfer {
            cursor: Some(Cursor::new(&origin.command)),
            origin,
            footprint: Footprint::default(),
            extent: Extent::default(),
            tag_bit: if opcode.is_immediate() { 0 } else { tag.mask() },
            after_in_tag,
            after_in_queue,
            has_stalled: false,
            has_completed: false,
        }
    }

    pub(super) fn note_request(&mut self, condition: TagRequest) {
        let is_for_all = condition == TagRequest::All;
        if !is_for_all {
            self.last_test = self.next_id;
        }
        // An unread answer stays, so the next read may give that one. An immediate answer replaces it.
        let unread = self.request.filter(|_| condition != TagRequest::Immediate);
        self.request = Some(unread.unwrap_or(Request { before: self.next_id, is_for_all }));
    }

    pub(super) fn position(&self, command: &DmaCommand) -> Option<usize> {
        self.transfers.iter().rposition(|transfer| transfer.command().id == command.id)
    }

    pub(super) fn note_stall(&mut self, command: &DmaCommand) {
        if let Some(index) = self.position(command) {
            self.transfers[index].has_stalled = true;
        }
    }

    pub(super) fn note_completion(&mut self, command: &DmaCommand) {
        if let Some(index) = self.position(command) {
            self.transfers[index].has_completed = true;
        }
    }
}

/// Whether it is a put that tells its receiver something, so that a reply may vouch for it.
fn is_notice(transfer: &Transfer) -> bool {
    let opcode = transfer.command().opcode;
    transfer.tag_bit != 0
        && transfer.origin.is_flag()
        && !transfer.origin.is_get()
        && (SNDSIG.contains(&opcode.0) || opcode.order() != DmaOrder::Unordered)
}

pub(super) fn mark(shadow: &mut Shadow, transfer: &Transfer) {
    let flag = if transfer.origin.is_get() { DMA_WRITES } else { DMA_READS };
    transfer.footprint.data.iter().for_each(|span| shadow.change(local(span), 0, flag));
    transfer.footprint.list.iter().for_each(|span| shadow.change(local(span), 0, DMA_READS));
}

impl Checker {
    /// Takes the footprints of these transfers out of the shadow, and lets other SPEs rely on them.
    fn release(&mut self, is_chosen: u128) {
        let mut cleared = Spans::default();
        for (index, transfer) in self.queue.transfers.iter_mut().enumerate() {
            if is_chosen >> index & 1 != 0 {
                let footprint = std::mem::take(&mut transfer.footprint);
                for span in footprint.data.iter().chain(footprint.list.iter()) {
                    cleared.insert(span.start & !15..span.end.next_multiple_of(16));
                }
                transfer.extent = Extent::default();
                self.traffic.vouch_for(&transfer.origin);
            }
        }
        cleared.iter().for_each(|span| self.shadow.change(local(span), DMA_READS | DMA_WRITES, 0));
        // Others may share those quadwords.
        for transfer in &self.queue.transfers {
            let Extent { data, list, .. } = &transfer.extent;
            if [data, list].into_iter().any(|bounds| cleared.within(bounds.clone()).next().is_some()) {
                mark(&mut self.shadow, transfer);
            }
        }
    }

    /// A bit for each transfer that `is_known` names, and one for each that any of those had to wait for.
    fn with_predecessors(&self, is_known: impl Fn(&Transfer) -> bool) -> (u128, u128) {
        let (mut known, mut before, mut has_order) = (0u128, 0, false);
        let transfers = &self.queue.transfers;
        for (index, transfer) in transfers.iter().enumerate().filter(|(_, transfer)| is_known(transfer)) {
            known |= 1 << index;
            has_order |= transfer.after_in_tag | transfer.after_in_queue != 0;
        }
        let is_known = |index: &usize| known >> index & 1 != 0;
        for index in (0..transfers.len()).filter(|_| has_order) {
            let mut later = (index + 1..transfers.len()).filter(is_known);
            before |= u128::from(later.any(|later| transfers[later].follows(&transfers[index]))) << index;
        }
        (known, before)
    }

    fn remove(&mut self, is_chosen: u128) {
        if is_chosen != 0 {
            self.release(is_chosen);
            let mut bits = (0..).map(|index| is_chosen >> index & 1);
            self.queue.transfers.retain(|_| bits.next() == Some(0));
        }
    }

    /// The program has learnt that these commands are over, and so are all that they waited for.
    pub(super) fn retire(&mut self, is_known: impl Fn(&Transfer) -> bool) {
        let (known, before) = self.with_predecessors(is_known);
        self.remove(known | before);
    }

    /// It has learnt that the lists of these tags have done every element up to their stalls.
    pub(super) fn learn_of_stalls(&mut self, tags: u32) {
        let (stalled, before) = self.with_predecessors(|list| list.has_stalled && list.tag_bit & tags != 0);
        self.release(stalled);
        self.remove(before);
    }

    /// It has heard from outside, which may be the answer to any notice that has arrived.
    pub(super) fn accept_reply(&mut self) {
        self.retire(|transfer| transfer.has_completed && is_notice(transfer));
    }

    /// [`Self::accept_reply`], if a reply can come into local store with no event to tell of it.
    pub(super) fn accept_unseen_reply(&mut self) {
        if self.queue.transfers.iter().any(is_notice) && self.traffic.is_written_unseen(self.id) {
            self.accept_reply();
        }
    }

    pub(super) fn make_room(&mut self) {
        if self.queue.transfers.len() >= MAX_TRANSFERS {
            let oldest = self.queue.transfers.iter().position(|transfer| transfer.has_completed);
            self.remove(1 << oldest.unwrap_or(0));
        }
    }

    pub(super) fn forget_transfers(&mut self) {
        self.retire(|_| true);
        let next_id = self.queue.next_id;
        self.queue = Queue { next_id, last_test: next_id, ..Queue::default() };
    }
}
