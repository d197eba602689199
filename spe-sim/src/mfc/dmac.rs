//! The DMA controller, which moves the data of transfers and atomic commands.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use spe_isa::mfc::{Direction, DmaError};
use spe_isa::{Ea, LS_SIZE, LsAddr};

use crate::cpu::local_store::LocalStore;
use crate::memory::coherence::{self, GranuleLock, ReservationHolder};
use crate::memory::map::Mmu;
use crate::memory::{LINE_SIZE, Line};

/// The line that `getllar` last read.
struct Reserved {
    ea: Ea,
    host: usize,
    contents: Line,
}

/// The part of an MFC that touches memory.
pub(crate) struct Dmac {
    ls: Arc<LocalStore>,
    pub(crate) mmu: Mmu,
    holder: Arc<dyn ReservationHolder>,
    /// The reservation is still held only while `holder` says so.
    reserved: Option<Reserved>,
}

impl Dmac {
    pub(crate) fn new(ls: Arc<LocalStore>, mmu: Mmu, holder: Arc<dyn ReservationHolder>) -> Dmac {
        Dmac { ls, mmu, holder, reserved: None }
    }

    #[inline(always)]
    pub(super) fn ls(&self) -> &LocalStore {
        &self.ls
    }

    /// Moves `size` bytes, which are no more than local store holds.
    pub(crate) fn transfer(
        &mut self,
        direction: Direction,
        ls: LsAddr,
        ea: Ea,
        size: u32,
    ) -> Result<(), DmaError> {
        if self.try_fast_transfer(direction, ls, ea, size) {
            return Ok(());
        }
        let LsAddr(start) = ls.wrapped();
        let before_wrap = size.min(LS_SIZE - start);
        let local = self.ls.as_ptr().wrapping_add(start as usize);
        // SAFETY: `before_wrap` bytes remain in local store.
        let result = unsafe { self.mmu.transfer(direction, local, ea, before_wrap as usize) };
        if direction == Direction::Get {
            self.ls.note_write(start, before_wrap as usize);
        }
        result?;
        match size - before_wrap {
            0 => Ok(()),
            rest => self.transfer(direction, LsAddr(0), ea.offset(before_wrap.into()), rest),
        }
    }

    /// [`Self::transfer`], if [`Mmu::try_fast_transfer`] can do it and local store does not wrap.
    #[inline(always)]
    pub(super) fn try_fast_transfer(&self, direction: Direction, ls: LsAddr, ea: Ea, size: u32) -> bool {
        let LsAddr(start) = ls.wrapped();
        let local = self.ls.as_ptr().wrapping_add(start as usize);
        // SAFETY: `size` bytes remain in local store.
        let is_done = size <= LS_SIZE - start
            && unsafe { self.mmu.try_fast_transfer(direction, local, ea, size as usize) };
        if is_done && direction == Direction::Get {
            self.ls.note_write(start, size as usize);
        }
        is_done
    }

    pub(crate) fn zero(&mut self, ea: Ea, size: u32) -> Result<(), DmaError> {
        self.mmu.write(ea, &vec![0; size as usize])
    }

    /// `getllar`.
    pub(crate) fn get_line(&mut self, ls: LsAddr, ea: Ea) -> Result<(), DmaError> {
        let unchanged = self.reserved.as_ref().is_some_and(|held| held.ea == ea) && self.check_reservation();
        if !unchanged {
            self.release_reservation();
            let mut taken = Reserved { ea, host: 0, contents: [0; LINE_SIZE] };
            self.mmu.with_line(Direction::Get, ea, |space, line| {
                let mut granule = GranuleLock::for_reading(line.addr());
                // SAFETY: `with_line` gives a whole line of this space.
                unsafe { space.copy(taken.contents.as_mut_ptr(), line, LINE_SIZE) }?;
                taken.host = line.addr();
                granule.reserve(
                    taken.host,
                    &self.holder,
                    space.has_untracked_writers().then_some(&taken.contents),
                );
                Ok(false)
            })?;
            self.reserved = Some(taken);
        }
        if let Some(held) = &self.reserved {
            self.ls.write(ls.0, &held.contents);
        }
        Ok(())
    }

    /// Whether local store holds a copy of the reserved line at `ls`.
    pub(crate) fn is_unmodified(&self, ls: LsAddr) -> bool {
        self.reserved.as_ref().is_some_and(|held| self.ls.holds(ls.0, &held.contents))
    }

    /// `putllc`. Says whether it stored.
    pub(crate) fn put_line_conditional(&mut self, ls: LsAddr, ea: Ea) -> Result<bool, DmaError> {
        let Some(held) = self.reserved.as_ref().filter(|held| held.ea == ea) else {
            self.release_reservation();
            return self.mmu.with_line(Direction::Put, ea, |_, _| Ok(false));
        };
        let mut new = [0; LINE_SIZE];
        self.ls.read(ls.0, &mut new);
        let stored = self.mmu.with_line(Direction::Put, ea, |space, line| {
            let mut granule = GranuleLock::for_writing(line.addr());
            if line.addr() != held.host || !granule.release_reservation(&self.holder) {
                return Ok(false);
            }
            // SAFETY: `with_line` gives a whole line of this space.
            let stored = unsafe { space.replace_line(line, &held.contents, &new) }?;
            if stored {
                granule.stored(line.addr(), LINE_SIZE);
            } else {
                granule.found_changed(line.addr(), &held.contents);
            }
            Ok(stored)
        });
        self.release_reservation();
        // As in `coherence::write`.
        fence(Ordering::SeqCst);
        stored
    }

    /// `putlluc` and `putqlluc`.
    pub(crate) fn put_line(&mut self, ls: LsAddr, ea: Ea) -> Result<(), DmaError> {
        if self.reserved.as_ref().is_some_and(|held| held.ea == ea) {
            self.release_reservation();
        }
        self.transfer(Direction::Put, ls, ea, LINE_SIZE as u32)
    }

    /// The line on which a reservation is held.
    pub(crate) fn reservation(&self) -> Option<Ea> {
        self.reserved
            .as_ref()
            .filter(|_| self.holder.is_reserved().load(Ordering::Acquire))
            .map(|held| held.ea)
    }

    /// Whether the reservation holds. It compares the line, and so also notices stores that went through
    /// neither DMA nor a buffer.
    pub(crate) fn check_reservation(&mut self) -> bool {
        let (Some(_), Some(held)) = (self.reservation(), &self.reserved) else { return false };
        let mut now = [0; LINE_SIZE];
        let read = self.mmu.with_line(Direction::Get, held.ea, |space, line| {
            // SAFETY: `with_line` gives a whole line of this space.
            unsafe { coherence::poll_line(space, line, &mut now) }.map(|()| false)
        });
        let same = read.is_ok() && now == held.contents;
        if !same {
            let mut granule = GranuleLock::for_reading(held.host);
            if granule.release_reservation(&self.holder) {
                self.holder.lose_reservation();
                granule.found_changed(held.host, &held.contents);
            }
            self.reserved = None;
        }
        same
    }

    /// Ends the reservation as another's store to its line would.
    pub(super) fn lose_reservation(&mut self) {
        if self.release_reservation() {
            self.holder.lose_reservation();
        }
    }

    /// Ends the reservation without an event, and says whether it was still held.
    pub(crate) fn release_reservation(&mut self) -> bool {
        self.reserved.take().is_some_and(|held| {
            self.holder.is_reserved().load(Ordering::Acquire)
                && GranuleLock::for_reading(held.host).release_reservation(&self.holder)
        })
    }
}

impl Drop for Dmac {
    fn drop(&mut self) {
        self.release_reservation();
    }
}
