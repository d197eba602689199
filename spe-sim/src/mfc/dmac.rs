//! The DMA controller, which moves the data of transfers and atomic commands.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use spe_isa::mfc::{Direction, DmaCommand, DmaError, MAX_SIZE};
use spe_isa::{Ea, LS_SIZE, LsAddr};

use super::ListCursor;
use crate::cpu::local_store::LocalStore;
use crate::memory::coherence::kept::KeptLocks;
use crate::memory::coherence::{self, GranuleLock, ReservationHolder};
use crate::memory::map::{Mmu, Window};
use crate::memory::{LINE_SIZE, Line};

/// How many elements ahead a list prefetches.
const PREFETCH_DISTANCE: u32 = 16;

/// The line that `getllar` last read.
struct Reserved {
    ea: Ea,
    host: usize,
    contents: Line,
}

/// What `getllar` found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineRead {
    /// The line that was reserved already, so that nothing has stored to it.
    Unchanged,
    New,
}

/// The part of an MFC that touches memory.
pub(crate) struct Dmac {
    ls: Arc<LocalStore>,
    pub(crate) mmu: Mmu,
    holder: Arc<dyn ReservationHolder>,
    /// The reservation is still held only while `holder` says so.
    reserved: Option<Reserved>,
    /// The reference to `holder` from the last reservation. Using it again saves two atomic operations.
    spare_holder: Option<Arc<dyn ReservationHolder>>,
    pub(crate) kept_locks: KeptLocks,
}

impl Dmac {
    pub(crate) fn new(ls: Arc<LocalStore>, mmu: Mmu, holder: Arc<dyn ReservationHolder>) -> Dmac {
        Dmac { ls, mmu, kept_locks: KeptLocks::new(&holder), holder, reserved: None, spare_holder: None }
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

    /// [`Self::transfer`], if [`Window::try_transfer`] can do it and local store does not wrap.
    #[inline(always)]
    pub(super) fn try_fast_transfer(&mut self, direction: Direction, ls: LsAddr, ea: Ea, size: u32) -> bool {
        let LsAddr(start) = ls.wrapped();
        let local = self.ls.as_ptr().wrapping_add(start as usize);
        let Some(window) = self.mmu.window(ea) else { return false };
        // SAFETY: `size` bytes remain in local store.
        let is_done = size <= LS_SIZE - start
            && unsafe { window.try_transfer(direction, local, ea, size, &mut self.kept_locks) };
        if is_done && direction == Direction::Get {
            self.ls.note_write(start, size as usize);
        }
        is_done
    }

    /// Runs elements of `list` from `cursor`, for as long as they lie in the window of `near` and none fails,
    /// stalls or waits. Gives the bytes moved.
    pub(super) fn run_plain_elements(
        &mut self,
        list: &DmaCommand,
        direction: Direction,
        near: Ea,
        cursor: &mut ListCursor,
    ) -> u32 {
        let Some(&window) = self.mmu.window(near) else { return 0 };
        let first = cursor.ls.wrapped().0;
        // The loop is made for each case that matters, since it has only a few instructions for an element.
        // SAFETY: the window is the MMU's, which nothing here changes.
        let (moved, span) = unsafe {
            match (direction, window.is_ordinary()) {
                (Direction::Get, true) => self.run_elements_in(window, list, Direction::Get, cursor),
                (Direction::Put, true) => self.run_elements_in(window, list, Direction::Put, cursor),
                (_, false) => self.run_elements_in(window, list, direction, cursor),
            }
        };
        if direction == Direction::Get && span != 0 {
            self.ls.note_write(first, span as usize);
        }
        moved
    }

    /// The loop of [`Self::run_plain_elements`]. Gives the bytes moved, and those passed in local store.
    ///
    /// # Safety
    /// `window` is one of the MMU's.
    #[inline(always)]
    unsafe fn run_elements_in(
        &mut self,
        window: Window,
        list: &DmaCommand,
        direction: Direction,
        cursor: &mut ListCursor,
    ) -> (u32, u32) {
        let (store, count, high) = (self.ls.as_ptr(), list.size / 8, list.ea.0 & !0xFFFF_FFFF);
        let (first, table) = (cursor.ls.wrapped().0, list.ea.0 as u32);
        let (mut index, mut ls, mut unused) = (cursor.index, first, 0);
        let element_at = |index: u32| {
            let place = table.wrapping_add(8 * index) & (LS_SIZE - 8);
            // SAFETY: the mask keeps the element aligned and inside local store.
            u64::from_be(unsafe { store.add(place as usize).cast::<u64>().read_volatile() })
        };
        let prefetch = |index: u32| window.prefetch(Ea(high | element_at(index) & 0xFFFF_FFFF));
        // The host overlaps the cache misses of small elements by itself, unless it has to take locks.
        let prefetches =
            element_at(index) >> 32 > 32 || direction == Direction::Put && self.kept_locks.is_empty();
        if prefetches {
            (index..count.min(index + PREFETCH_DISTANCE)).for_each(prefetch);
        }
        while index < count && first.is_multiple_of(16) {
            if prefetches && index + PREFETCH_DISTANCE < count {
                prefetch(index + PREFETCH_DISTANCE);
            }
            let element = element_at(index);
            // A stall flag makes the size too large.
            let (size, low) = ((element >> 32) as u32, element as u32);
            let (start, span) = if (size | low).is_multiple_of(16) && size <= MAX_SIZE {
                (ls, size)
            } else if matches!(size, 1 | 2 | 4 | 8) && low & (size - 1) == 0 {
                (ls + low % 16, 16)
            } else {
                break;
            };
            if ls + span > LS_SIZE || low.checked_add(size).is_none() {
                break;
            }
            let (local, ea) = (store.wrapping_add(start as usize), Ea(high | u64::from(low)));
            // SAFETY: the bytes lie in local store, and the caller vouches for the window.
            if !unsafe { window.try_transfer(direction, local, ea, size, &mut self.kept_locks) } {
                break;
            }
            (index, ls, unused) = (index + 1, ls + span, unused + span - size);
        }
        *cursor = ListCursor { index, ls: cursor.ls.offset(ls - first) };
        (ls - first - unused, ls - first)
    }

    pub(crate) fn zero(&mut self, ea: Ea, size: u32) -> Result<(), DmaError> {
        self.mmu.write(ea, &vec![0; size as usize])
    }

    /// `getllar`.
    pub(super) fn get_line(&mut self, ls: LsAddr, ea: Ea) -> Result<LineRead, DmaError> {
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
                    self.spare_holder.take().unwrap_or_else(|| self.holder.clone()),
                    space.has_untracked_writers().then_some(&taken.contents),
                );
                Ok(false)
            })?;
            self.reserved = Some(taken);
        }
        if let Some(held) = &self.reserved {
            self.ls.write(ls.0, &held.contents);
        }
        Ok(if unchanged { LineRead::Unchanged } else { LineRead::New })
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
            if line.addr() != held.host {
                return Ok(false);
            }
            let Some(holder) = granule.release_reservation(&self.holder) else { return Ok(false) };
            self.spare_holder = Some(holder);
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
        if !self.mmu.window(ea).is_some_and(Window::is_ordinary) {
            // As in `coherence::write`.
            fence(Ordering::SeqCst);
        }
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
            if granule.release_reservation(&self.holder).is_some() {
                self.holder.lose_reservation();
                granule.found_changed(held.host, &held.contents);
                self.holder.wake();
            }
            self.reserved = None;
        }
        same
    }

    /// Ends the reservation as another's store to its line would.
    pub(super) fn lose_reservation(&mut self) {
        if self.release_reservation() {
            self.holder.lose_reservation();
            self.holder.wake();
        }
    }

    /// Ends the reservation without an event, and says whether it was still held.
    pub(crate) fn release_reservation(&mut self) -> bool {
        let host = self.reservation().and(self.reserved.as_ref()).map(|held| held.host);
        self.reserved = None;
        let released = host.and_then(|host| GranuleLock::for_reading(host).release_reservation(&self.holder));
        released.map(|holder| self.spare_holder = Some(holder)).is_some()
    }
}

impl Drop for Dmac {
    fn drop(&mut self) {
        self.kept_locks.release();
        self.release_reservation();
    }
}
