//! The fast case: a valid command for main storage, which finishes as it is issued.
//!
//! The queue must be empty, and no observer attached. Nothing here waits for an SPE's compiled code, except to get
//! a lock that it keeps. The caller must release the [kept locks](crate::memory::coherence::kept) before it waits.

use spe_isa::mfc::{CommandKind, Direction, DmaCommand, Queue, check_transfer};

use super::{Completion, ListCursor, Mfc, MfcContext};
use crate::cpu::spu::Spu;

/// Whether it is one of the commands that skip the queue.
#[inline(always)]
pub(crate) fn is_atomic(kind: CommandKind) -> bool {
    matches!(kind, CommandKind::GetLine | CommandKind::PutLineConditional | CommandKind::PutLine)
}

impl Mfc {
    /// Whether `command` has no delay, and ends no turn.
    #[inline(always)]
    fn is_prompt(&self, spu: &Spu, command: &DmaCommand) -> bool {
        self.is_undisturbed || (self.completion != Completion::Late && self.spares(spu, command))
    }

    /// Runs a plain get or put. If this gives `false`, the command is still to be issued.
    #[inline(always)]
    pub(crate) fn try_fast_transfer(
        &mut self,
        spu: &Spu,
        command: &DmaCommand,
        direction: Direction,
    ) -> bool {
        let &DmaCommand { ls, ea, size, tag, .. } = command;
        self.dmac.kept_locks.allow();
        let is_done = self.is_prompt(spu, command)
            && tag.is_valid()
            && check_transfer(ls, ea, size).is_ok()
            && self.dmac.try_fast_transfer(direction, ls, ea, size);
        if is_done {
            self.bytes_moved += u64::from(size);
            self.count_issue(spu, command);
        }
        is_done
    }

    /// Runs a list, an atomic command or a barrier. If this gives `false`, the command must be issued next, and a
    /// list then goes on from where it has got to.
    #[inline(always)]
    pub(crate) fn try_fast(
        &mut self,
        spu: &Spu,
        context: &mut impl MfcContext,
        command: &DmaCommand,
        kind: CommandKind,
    ) -> bool {
        // An atomic command has nothing to validate.
        match if is_atomic(kind) { Ok(kind) } else { command.validate(Queue::Spu) } {
            Ok(CommandKind::List(direction)) if self.is_prompt(spu, command) => {
                let mut cursor = self.begun_list.take().unwrap_or(ListCursor { index: 0, ls: command.ls });
                self.dmac.kept_locks.allow();
                self.run_plain_elements(command, direction, &mut cursor);
                if cursor.index < command.size / 8 {
                    self.begun_list = Some(cursor);
                    return false;
                }
            }
            Ok(CommandKind::NoData) if self.is_undisturbed => self.run_now(context, kind, command),
            Ok(_) if is_atomic(kind) && self.is_undisturbed && self.dmac.mmu.window(command.ea).is_some() => {
                self.dmac.kept_locks.release();
                self.run_now(context, kind, command);
            }
            _ => return false,
        }
        self.count_issue(spu, command);
        true
    }

    #[inline(always)]
    fn run_now(&mut self, context: &mut impl MfcContext, kind: CommandKind, command: &DmaCommand) {
        match self.run_single(context, kind, command) {
            Ok(moved) => self.bytes_moved += moved.map_or(0, |(_, _, size)| u64::from(size)),
            Err(error) => context.raise_fault(*command, None, error),
        }
    }
}
