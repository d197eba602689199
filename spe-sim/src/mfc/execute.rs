//! What each MFC command does when its turn comes.

use spe_isa::LS_SIZE;

use super::command::{Direction, DmaCommand, DmaError, Kind, check_transfer};
use super::{Entry, Mfc};
use crate::machine::hook::Hook;
use crate::spu::Spu;
use crate::{Ea, Event, ListElement};

const STALL_AND_NOTIFY: u32 = 0x8000_0000;
const ELEMENT_SIZE: u32 = 0x7FFF;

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
            Kind::NoData | Kind::List(_) => return Ok(None),
            Kind::GetLine => {
                self.spins += u32::from(self.mover.get_line(line_ls, line_ea)?);
                if self.spins == 256 {
                    // Whoever is to change the line may be waiting for this core.
                    self.spins = 0;
                    std::thread::yield_now();
                }
                self.atomic_status = Some(GETLLAR_DONE);
                return Ok(line);
            }
            Kind::PutLineConditional => {
                let stored = self.mover.put_line_conditional(line_ls, line_ea)?;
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
        while entry.cursor.0 < count {
            let (index, next_ls) = entry.cursor;
            let address = (command.ea.0 as u32).wrapping_add(index * 8);
            let (head, low) = (hook.port.ls.fetch(address), hook.port.ls.fetch(address.wrapping_add(4)));
            let (size, ea) = (head & ELEMENT_SIZE, Ea(command.ea.0 & !0xFFFF_FFFF | u64::from(low)));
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
        Ok(Progress::Finished)
    }

    fn moved(&mut self, spu: &Spu, hook: &mut Hook, command: DmaCommand, (ls, ea, size): (u32, Ea, u32)) {
        if size != 0 {
            self.bytes_moved += u64::from(size);
            hook.emit(spu, || Event::DmaMoved { command, ls: ls % LS_SIZE, ea, size });
        }
    }
}
