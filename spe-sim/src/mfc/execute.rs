//! What each MFC command does when its turn comes.

use std::sync::atomic::{Ordering, fence};

use spe_isa::mfc::{CommandKind, Direction, DmaCommand, DmaError, check_transfer};
use spe_isa::{Ea, LsAddr};

use super::{Entry, ListCursor, Mfc, MfcContext};
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::Spu;
use crate::observe::event::Event;
use crate::observe::fault::ListElement;

const STALL_AND_NOTIFY: u32 = 0x8000_0000;
const ELEMENT_SIZE: u32 = 0x7FFF;
/// How many elements of a list are prefetched together.
const PREFETCHED: u32 = 16;

/// Values of `MFC_RdAtomicStat`.
const PUTLLC_FAILED: u32 = 1;
const PUTLLUC_DONE: u32 = 2;
pub(crate) const GETLLAR_DONE: u32 = 4;

pub(super) enum Progress {
    Finished,
    Stalled,
}

type Failure = (Option<ListElement>, DmaError);

impl Mfc {
    pub(super) fn execute(
        &mut self,
        spu: &Spu,
        context: &mut impl MfcContext,
        entry: &mut Entry,
    ) -> Result<Progress, Failure> {
        if entry.is_urgent {
            context.yield_to_earlier_spes();
        }
        self.note_interaction(spu, context);
        let command = entry.command;
        if let CommandKind::List(direction) = entry.kind {
            return self.run_list(spu, context, entry, direction);
        }
        if self.overwritten.is_some() {
            match entry.kind {
                CommandKind::PutLine | CommandKind::PutLineConditional | CommandKind::PutLineQueued => {
                    self.report_overwritten(spu, context, Ea(command.ea.0 & !127), 128)
                }
                CommandKind::Transfer(Direction::Put) | CommandKind::Signal | CommandKind::Zero => {
                    self.report_overwritten(spu, context, command.ea, command.size)
                }
                _ => {}
            }
        }
        if let Some(moved) = self.run_single(context, entry.kind, &command).map_err(|error| (None, error))? {
            self.record_move(spu, context, command, moved);
        }
        Ok(Progress::Finished)
    }

    /// Gives the addresses and size of what moved.
    #[inline(always)]
    pub(super) fn run_single(
        &mut self,
        context: &impl MfcContext,
        kind: CommandKind,
        command: &DmaCommand,
    ) -> Result<Option<(LsAddr, Ea, u32)>, DmaError> {
        let &DmaCommand { ls, ea, size, .. } = command;
        let (line_ls, line_ea) = (LsAddr(ls.0 & !127), Ea(ea.0 & !127));
        let line = Some((line_ls, line_ea, 128));
        match kind {
            CommandKind::Transfer(direction) | CommandKind::TransferAndStart(direction) => {
                self.dmac.transfer(direction, ls, ea, size)?
            }
            CommandKind::Signal => self.dmac.transfer(Direction::Put, ls, ea, size)?,
            CommandKind::Zero => self.dmac.zero(ea, size)?,
            CommandKind::NoData | CommandKind::List(_) => {
                // `mfcsync` orders earlier puts even for a host that reads through a raw pointer.
                fence(Ordering::SeqCst);
                return Ok(None);
            }
            CommandKind::GetLine => {
                let read = self.dmac.get_line(line_ls, line_ea)?;
                self.spin.record_line_poll(read);
                self.atomic_status = Some(GETLLAR_DONE);
                return Ok(line);
            }
            CommandKind::PutLineConditional => {
                // A program that spins on a held lock stores back what it read, which is no progress.
                let is_changed = !self.dmac.is_unmodified(line_ls);
                if let Some(failures) = &mut self.spurious_failures
                    && !context.has_clock()
                    && self.dmac.reservation() == Some(line_ea)
                    && failures.strikes(command.pc)
                {
                    self.dmac.lose_reservation();
                }
                let stored = self.dmac.put_line_conditional(line_ls, line_ea)?;
                if stored && is_changed {
                    self.spin.reset();
                }
                self.atomic_status = Some(if stored { 0 } else { PUTLLC_FAILED });
                return Ok(line.filter(|_| stored));
            }
            CommandKind::PutLine | CommandKind::PutLineQueued => {
                self.dmac.put_line(line_ls, line_ea)?;
                if kind == CommandKind::PutLine {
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
        context: &mut impl MfcContext,
        entry: &mut Entry,
        direction: Direction,
    ) -> Result<Progress, Failure> {
        let command = entry.command;
        let count = command.size / 8;
        let reports_elements = context.needs_elements(&command);
        loop {
            if !reports_elements {
                self.run_plain_elements(&command, direction, &mut entry.cursor);
            }
            let ListCursor { index, ls: next_ls } = entry.cursor;
            if index == count {
                return Ok(Progress::Finished);
            }
            let (head, ea) = list_element(self.dmac.ls(), &command, index);
            self.prefetch(&command, index, ea);
            let (size, low) = (head & ELEMENT_SIZE, ea.0 as u32);
            let quadword = LsAddr(next_ls.0 & !15);
            let ls = quadword.offset(if size < 16 { low & 15 } else { 0 });
            let checked = if index == 0 && size <= 16 && next_ls != quadword {
                Err(DmaError::LsAlignment { ls: next_ls, alignment: 16 })
            } else if u64::from(low) + u64::from(size) > 1 << 32 {
                Err(DmaError::Crosses4GiB { ea, size })
            } else {
                check_transfer(ls, ea, size)
            };
            if direction == Direction::Put && checked.is_ok() {
                self.report_overwritten(spu, context, ea, size);
            }
            checked
                .and_then(|()| self.dmac.transfer(direction, ls, ea, size))
                .map_err(|error| (Some(ListElement { index, ls, ea, size }), error))?;
            self.record_move(spu, context, command, (ls, ea, size));
            entry.cursor = ListCursor { index: index + 1, ls: quadword.offset(size.next_multiple_of(16)) };
            if head & STALL_AND_NOTIFY != 0 && index + 1 < count {
                return Ok(Progress::Stalled);
            }
        }
    }

    /// The fast case within a list: runs elements for as long as none fails, stalls or waits.
    #[inline(never)]
    pub(super) fn run_plain_elements(
        &mut self,
        list: &DmaCommand,
        direction: Direction,
        cursor: &mut ListCursor,
    ) {
        let count = list.size / 8;
        while cursor.index < count {
            let (size, ea) = list_element(self.dmac.ls(), list, cursor.index);
            // The host overlaps the cache misses of small elements by itself, unless it has to take locks.
            let end = if size > 32 || direction == Direction::Put && self.dmac.kept_locks.is_empty() {
                self.prefetch(list, cursor.index, ea);
                count.min((cursor.index + 1).next_multiple_of(PREFETCHED))
            } else {
                count
            };
            match self.dmac.run_like_elements(list, direction, cursor, end) {
                0 => return,
                moved => self.bytes_moved += u64::from(moved),
            }
        }
    }

    /// Lists scatter, so without this the host would wait for one cache miss after another. `ea` is the address of
    /// the element at `index`.
    #[inline(always)]
    fn prefetch(&self, list: &DmaCommand, index: u32, ea: Ea) {
        if index.is_multiple_of(PREFETCHED)
            && let Some(&window) = self.dmac.mmu.window(ea)
        {
            let coming = index..(list.size / 8).min(index + PREFETCHED);
            coming.for_each(|index| window.prefetch(list_element(self.dmac.ls(), list, index).1));
        }
    }

    /// Shows the observers what a put is about to replace, if they have asked for that.
    #[inline]
    fn report_overwritten(&mut self, spu: &Spu, context: &mut impl MfcContext, ea: Ea, size: u32) {
        let Some(old) = self.overwritten.as_mut().filter(|_| context.is_main_storage(ea)) else { return };
        old.resize(size as usize, 0);
        if self.dmac.mmu.read(ea, old).is_ok() {
            context.emit(spu, || Event::DmaOverwriting { ea, old });
        }
    }

    #[inline]
    fn record_move(
        &mut self,
        spu: &Spu,
        context: &mut impl MfcContext,
        command: DmaCommand,
        (ls, ea, size): (LsAddr, Ea, u32),
    ) {
        if size != 0 {
            self.bytes_moved += u64::from(size);
            context.emit(spu, || Event::DmaMoved { command, ls: ls.wrapped(), ea, size });
        }
    }
}

/// The first word and the address of one of a list's elements.
#[inline(always)]
pub(super) fn list_element(store: &LocalStore, list: &DmaCommand, index: u32) -> (u32, Ea) {
    let address = (list.ea.0 as u32).wrapping_add(index * 8);
    let low = store.fetch(address.wrapping_add(4));
    (store.fetch(address), Ea(list.ea.0 & !0xFFFF_FFFF | u64::from(low)))
}
