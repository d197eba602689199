//! What each MFC command does when its turn comes.

use std::sync::atomic::{Ordering, fence};

use spe_isa::LS_SIZE;

use super::command::{Direction, DmaCommand, DmaError, Kind, MAX_SIZE, check_transfer};
use super::{Entry, Mfc};
use crate::local_store::LocalStore;
use crate::machine::hook::Hook;
use crate::spu::Spu;
use crate::{Ea, Event, ListElement};

const STALL_AND_NOTIFY: u32 = 0x8000_0000;
const ELEMENT_SIZE: u32 = 0x7FFF;
/// How many elements of a list are prefetched together.
const PREFETCHED: u32 = 16;

/// Values of `MFC_RdAtomicStat`.
const PUTLLC_FAILED: u32 = 1;
const PUTLLUC_DONE: u32 = 2;
const GETLLAR_DONE: u32 = 4;

pub(super) enum Progress {
    Finished,
    Stalled,
}

type Failure = (Option<ListElement>, DmaError);

impl Mfc {
    pub(super) fn execute(
        &mut self,
        spu: &Spu,
        hook: &mut Hook,
        entry: &mut Entry,
    ) -> Result<Progress, Failure> {
        hook.wait_for_earlier();
        let command = entry.command;
        if let Kind::List(way) = entry.kind {
            return self.run_list(spu, hook, entry, way);
        }
        if let Some(moved) = self.run_single(entry.kind, &command).map_err(|error| (None, error))? {
            self.moved(spu, hook, command, moved);
        }
        Ok(Progress::Finished)
    }

    /// Gives the addresses and size of what moved.
    fn run_single(&mut self, kind: Kind, command: &DmaCommand) -> Result<Option<(u32, Ea, u32)>, DmaError> {
        let &DmaCommand { ls, ea, size, .. } = command;
        let (line_ls, line_ea) = (ls & !127, Ea(ea.0 & !127));
        let line = Some((line_ls, line_ea, 128));
        match kind {
            Kind::Transfer(way) | Kind::TransferAndStart(way) => self.mover.transfer(way, ls, ea, size)?,
            Kind::Signal => self.mover.transfer(Direction::Put, ls, ea, size)?,
            Kind::Zero => self.mover.zero(ea, size)?,
            Kind::NoData | Kind::List(_) => {
                // `mfcsync` orders earlier puts even for a host that reads through a raw pointer.
                fence(Ordering::SeqCst);
                return Ok(None);
            }
            Kind::GetLine => {
                self.mover.get_line(line_ls, line_ea)?;
                self.patience.wear();
                self.atomic_status = Some(GETLLAR_DONE);
                return Ok(line);
            }
            Kind::PutLineConditional => {
                // Trying to take a lock that is held stores what was there.
                let is_news = !self.mover.is_unmodified(line_ls);
                let stored = self.mover.put_line_conditional(line_ls, line_ea)?;
                if stored && is_news {
                    self.patience.restore();
                }
                self.atomic_status = Some(if stored { 0 } else { PUTLLC_FAILED });
                return Ok(line.filter(|_| stored));
            }
            Kind::PutLine | Kind::PutLineQueued => {
                self.mover.put_line(line_ls, line_ea)?;
                if kind == Kind::PutLine {
                    self.atomic_status = Some(PUTLLUC_DONE);
                }
                return Ok(line);
            }
        }
        Ok(Some((ls, ea, size)))
    }

    /// Runs elements up to the end or the next stall. Each is read only when its turn comes.
    fn run_list(
        &mut self,
        spu: &Spu,
        hook: &mut Hook,
        entry: &mut Entry,
        way: Direction,
    ) -> Result<Progress, Failure> {
        let command = entry.command;
        let count = command.size / 8;
        loop {
            if !hook.is_observed() {
                entry.cursor = self.run_usual_elements(&hook.port.ls, &command, way, entry.cursor);
            }
            let (index, next_ls) = entry.cursor;
            if index == count {
                return Ok(Progress::Finished);
            }
            let (head, ea) = list_element(&hook.port.ls, &command, index);
            let (size, low) = (head & ELEMENT_SIZE, ea.0 as u32);
            let ls = next_ls & !15 | if size < 16 { low & 15 } else { 0 };
            let checked = if index == 0 && size <= 16 && next_ls % 16 != 0 {
                Err(DmaError::LsAlignment { ls: next_ls, alignment: 16 })
            } else if u64::from(low) + u64::from(size) > 1 << 32 {
                Err(DmaError::Crosses4GiB { ea, size })
            } else {
                check_transfer(ls, ea, size)
            };
            checked
                .and_then(|()| self.mover.transfer(way, ls, ea, size))
                .map_err(|error| (Some(ListElement { index, ls, ea, size }), error))?;
            self.moved(spu, hook, command, (ls, ea, size));
            entry.cursor = (index + 1, (next_ls & !15).wrapping_add(size.next_multiple_of(16)));
            if head & STALL_AND_NOTIFY != 0 && index + 1 < count {
                return Ok(Progress::Stalled);
            }
        }
    }

    /// Moves the cursor past elements of whole quadwords that can neither fail, stall nor wait.
    #[inline(never)]
    fn run_usual_elements(
        &mut self,
        store: &LocalStore,
        command: &DmaCommand,
        way: Direction,
        (mut index, first_ls): (u32, u32),
    ) -> (u32, u32) {
        let (mut ls, count) = (first_ls, command.size / 8);
        while index < count {
            let (size, ea) = list_element(store, command, index);
            if index.is_multiple_of(PREFETCHED) {
                // Lists scatter, so without this the host would wait for one cache miss after another.
                let coming = index..count.min(index + PREFETCHED);
                self.mover.mmu.prefetch(ea, coming.map(|index| list_element(store, command, index).1));
            }
            let is_usual = size <= MAX_SIZE
                && (ls | ea.0 as u32 | size).is_multiple_of(16)
                && (ea.0 as u32).checked_add(size).is_some();
            if !is_usual || !self.mover.try_transfer(way, ls, ea, size) {
                break;
            }
            (index, ls) = (index + 1, ls.wrapping_add(size));
        }
        self.bytes_moved += u64::from(ls.wrapping_sub(first_ls));
        (index, ls)
    }

    fn moved(&mut self, spu: &Spu, hook: &mut Hook, command: DmaCommand, (ls, ea, size): (u32, Ea, u32)) {
        if size != 0 {
            self.bytes_moved += u64::from(size);
            hook.emit(spu, || Event::DmaMoved { command, ls: ls % LS_SIZE, ea, size });
        }
    }
}

/// The first word and the address of one of a list's elements.
#[inline(always)]
fn list_element(store: &LocalStore, list: &DmaCommand, index: u32) -> (u32, Ea) {
    let address = (list.ea.0 as u32).wrapping_add(index * 8);
    let low = store.fetch(address.wrapping_add(4));
    (store.fetch(address), Ea(list.ea.0 & !0xFFFF_FFFF | u64::from(low)))
}
