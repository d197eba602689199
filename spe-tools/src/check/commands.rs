//! Keeps track of the memory that MFC commands use, as they are issued and as lists proceed.

use spe_isa::LsAddr;
use spe_sim::{DmaCommand, Ea, View};

use super::Checker;
use super::finding::{Finding, Kind};
use super::happens_before::GetPurpose;
use super::queue::mark_in_shadow;
use super::spans::local;
use super::transfer::{Bounds, Footprint, Origin, Transfer, unread_elements};

impl Checker {
    #[inline(never)]
    pub(super) fn issue(&mut self, spe: &View<'_>, command: &DmaCommand) {
        self.evict_if_full();
        let mut transfer = self.new_transfer(spe, command);
        self.check_parameters(spe, &transfer.origin);
        if self.updates.concerns(&transfer.origin) {
            self.check_update(spe, &transfer.origin);
        }
        if !transfer.origin.is_get() && transfer.is_ordered() {
            // This put is fenced, so an SPE that sees its data may rely on every command that it waits for.
            let earlier = self.queue.transfers.iter().filter(|earlier| transfer.follows(earlier));
            earlier.for_each(|earlier| self.timeline.release_behind(&earlier.origin, &transfer.origin));
        }
        if transfer.origin.is_list() {
            return self.read_list(spe, transfer);
        }
        transfer.footprint.add_command(&transfer.origin);
        self.begin(spe, transfer);
    }

    pub(super) fn resume_list(&mut self, spe: &View<'_>, command: DmaCommand) {
        self.retire_until_stalls(command.tag.mask());
        if let Some(index) = self.queue.position(&command) {
            let mut list = self.queue.transfers.remove(index);
            list.origin = Origin::new(command, list.origin.place.clone(), self.timeline.issue());
            list.has_stalled = false;
            self.read_list(spe, list);
        }
    }

    /// Reads a list's elements up to its next stall, and starts to track their memory.
    #[inline(never)]
    fn read_list(&mut self, spe: &View<'_>, mut list: Box<Transfer>) {
        let command = *list.command();
        list.footprint.clear();
        if let Some(mut cursor) = list.cursor {
            let remainder = unread_elements(&cursor, &command);
            let list_is_being_fetched = self.queue.transfers.iter().any(|get| {
                get.origin.is_get()
                    && !get.has_completed
                    && list.follows(get)
                    && get.footprint.data.within(remainder.clone()).next().is_some()
            });
            if !list_is_being_fetched
                && let Some(address) = list.footprint.add_list(spe, &command, &mut cursor)
            {
                self.report((Kind::ListChanged, command.pc, Some(command.pc)), |_| {
                    Finding::new(Kind::ListChanged, list.origin.side(""))
                        .note(format!(
                            "its own data overwrites the element at {address:#x} before that is read"
                        ))
                        .help("move the list out of the buffer, or nearer to its end")
                });
            }
            list.cursor = (!list_is_being_fetched).then_some(cursor);
        }
        self.begin(spe, list);
    }

    #[inline]
    pub(super) fn moved(&mut self, spe: &View<'_>, command: &DmaCommand, ls: LsAddr, ea: Ea, size: u32) {
        let Some(index) = self.queue.position(command) else { return };
        let transfer = &self.queue.transfers[index];
        // All that a put or a list uses was recorded when it was issued.
        let Transfer { origin, cursor, .. } = &**transfer;
        if origin.is_atomic() || cursor.is_none() || (origin.is_get() && !origin.is_list()) {
            self.follow_move(spe, index, ls, ea, size);
        }
    }

    #[inline(never)]
    fn follow_move(&mut self, spe: &View<'_>, index: usize, ls: LsAddr, ea: Ea, size: u32) {
        let transfer = &self.queue.transfers[index];
        if transfer.origin.is_atomic() {
            self.updates.note_atomic_move(spe, &transfer.origin);
        }
        if transfer.origin.is_get() && !transfer.origin.is_list() {
            let repeats = self.queue.last_get.replace(ea) == Some(ea);
            let purpose =
                if repeats || transfer.origin.is_flag() { GetPurpose::Poll } else { GetPurpose::Data };
            if let Some(put) = self.timeline.acquire_flags(spe, (ea, size), purpose)
                && transfer.origin.is_flag()
                && !transfer.origin.is_atomic()
            {
                self.updates.note_unordered_get(&transfer.origin, put);
            }
            if repeats || transfer.origin.is_atomic() {
                self.retire_acknowledged();
            }
        } else if transfer.cursor.is_none() {
            let mut element = Footprint::default();
            element.add(ls, ea, size);
            let mut list = self.queue.transfers.remove(index);
            self.check_part(spe, &list, &element, &element.bounds());
            list.footprint.add(ls, ea, size);
            list.bounds = list.footprint.bounds();
            mark_in_shadow(&self.shadow, &list);
            self.queue.insert(list);
        }
    }

    /// Checks the footprint of `transfer`, and inserts the transfer into the queue.
    #[inline(always)]
    fn begin(&mut self, spe: &View<'_>, mut transfer: Box<Transfer>) {
        transfer.bounds = transfer.footprint.bounds();
        self.check_part(spe, &transfer, &transfer.footprint, &transfer.bounds);
        mark_in_shadow(&self.shadow, &transfer);
        self.queue.insert(transfer);
    }

    /// Checks `part`, memory within `bounds` that `transfer` uses from now on.
    #[inline(always)]
    fn check_part(&mut self, spe: &View<'_>, transfer: &Transfer, part: &Footprint, bounds: &Bounds) {
        if self.queue.may_conflict(transfer, bounds) {
            self.check_order(spe, transfer, part);
        }
        self.check_sharing(spe, &transfer.origin, part);
        self.check_variable(spe, &transfer.origin, &bounds.data);
        for span in part.data.iter() {
            if transfer.origin.is_get() {
                self.shadow.begin_get(local(span));
            } else if !transfer.origin.is_atomic() {
                self.check_initialised(spe, &transfer.origin, span);
            }
        }
    }
}
