//! The DMA controller, which moves the data of transfers and atomic commands.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use spe_isa::mfc::{Direction, DmaCommand, DmaError, MAX_SIZE};
use spe_isa::{Ea, LS_SIZE, LsAddr};

use super::ListCursor;
use super::execute::list_element;
use crate::cpu::local_store::LocalStore;
use crate::memory::coherence::fast::copy_nonoverlapping;
use crate::memory::coherence::kept::KeptLocks;
use crate::memory::coherence::{self, GranuleLock, ReservationHolder};
use crate::memory::map::{Mmu, Window};
use crate::memory::{AddressSpace, Inaccessible, LINE_SIZE, Line};

/// The line that `getllar` last read.
#[derive(Clone, Copy)]
struct Reserved {
    ea: Ea,
    host: usize,
}

/// Compares in place, and without a call.
///
/// # Safety
/// `line` is valid for reads.
#[inline(always)]
unsafe fn holds(line: *const Line, contents: &Line) -> bool {
    // SAFETY: each index below gives a word within the line.
    let word = |line: *const Line, index: usize| unsafe { line.cast::<u64>().add(index).read_unaligned() };
    let mut differences = 0;
    for index in 0..LINE_SIZE / 8 {
        differences |= word(line, index) ^ word(contents, index);
    }
    differences == 0
}

/// # Safety
/// The lines are valid, and not the same.
#[inline(always)]
unsafe fn copy_line(to: *mut Line, from: *const Line) {
    // SAFETY: the caller's promise.
    unsafe { copy_nonoverlapping(to.cast(), from.cast(), LINE_SIZE) }
}

/// What `getllar` found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineRead {
    /// The line that was reserved already, so that nothing has stored to it.
    Unchanged,
    New,
}

/// Elements of a list that have one size and lie in one window. The first goes to the quadword `first` of the local
/// store at `store`.
struct Run<'a> {
    window: Window,
    list: &'a DmaCommand,
    indices: Range<u32>,
    store: *mut u8,
    first: u32,
    kept: &'a mut KeptLocks,
}

impl Run<'_> {
    /// Moves the elements up to the first that does not belong or has to wait, and gives their number.
    ///
    /// # Safety
    /// The window is up to date, `size` is valid, and local store has room for all the elements.
    #[inline(always)]
    unsafe fn transfer(&mut self, direction: Direction, size: u32) -> u32 {
        let Run { window, store, .. } = *self;
        let (table, high) = (self.list.ea.0 as u32, self.list.ea.0 & !0xFFFF_FFFF);
        let mut quadword = store.wrapping_add(self.first as usize);
        for index in self.indices.clone() {
            let place = table.wrapping_add(8 * index) & (LS_SIZE - 8);
            // SAFETY: the mask keeps the element aligned and inside local store.
            let element = u64::from_be(unsafe { store.add(place as usize).cast::<u64>().read_volatile() });
            let (head, low) = ((element >> 32) as u32, element as u32);
            let local = quadword.wrapping_add(if size < 16 { low as usize % 16 } else { 0 });
            let is_like = head == size && low & (size.min(16) - 1) == 0 && low.checked_add(size).is_some();
            let ea = Ea(high | u64::from(low));
            // SAFETY: the caller's promise.
            if !is_like || !unsafe { window.try_transfer(direction, local, ea, size, self.kept) } {
                return index - self.indices.start;
            }
            quadword = quadword.wrapping_add(size.max(16) as usize);
        }
        self.indices.len() as u32
    }
}

/// The part of an MFC that touches memory.
pub(crate) struct Dmac {
    ls: Arc<LocalStore>,
    pub(crate) mmu: Mmu,
    holder: Arc<dyn ReservationHolder>,
    /// The reservation is still held only while `holder` says so.
    reserved: Option<Reserved>,
    /// What `getllar` read there.
    contents: Line,
    /// The reference to `holder` from the last reservation. Using it again saves two atomic operations.
    spare_holder: Option<Arc<dyn ReservationHolder>>,
    pub(crate) kept_locks: KeptLocks,
}

impl Dmac {
    pub(crate) fn new(ls: Arc<LocalStore>, mmu: Mmu, holder: Arc<dyn ReservationHolder>) -> Dmac {
        Dmac {
            ls,
            mmu,
            kept_locks: KeptLocks::new(&holder),
            holder,
            reserved: None,
            contents: [0; LINE_SIZE],
            spare_holder: None,
        }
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

    /// Runs elements of `list` from `cursor` up to the index `end`, for as long as they are like the first: of the
    /// same size, in the same window, and neither failing, stalling nor waiting. Gives the bytes moved.
    pub(super) fn run_like_elements(
        &mut self,
        list: &DmaCommand,
        direction: Direction,
        cursor: &mut ListCursor,
        end: u32,
    ) -> u32 {
        let (size, ea) = list_element(&self.ls, list, cursor.index);
        // A stall flag makes the size too large.
        let is_plain =
            matches!(size, 1 | 2 | 4 | 8) || size.is_multiple_of(16) && (1..=MAX_SIZE).contains(&size);
        let Some(&window) = self.mmu.window(ea).filter(|_| is_plain && cursor.ls.0.is_multiple_of(16)) else {
            return 0;
        };
        let (first, span) = (cursor.ls.wrapped().0, size.max(16));
        let indices = cursor.index..end.min(cursor.index + (LS_SIZE - first) / span);
        let mut run =
            Run { window, list, indices, store: self.ls.as_ptr(), first, kept: &mut self.kept_locks };
        // The loop has only a few instructions for an element, so it pays to make one for each usual case.
        // SAFETY: the window is the MMU's, and `indices` ends before local store does.
        let count = unsafe {
            match (direction, size) {
                _ if !window.is_ordinary() => run.transfer(direction, size),
                (Direction::Get, 16) => run.transfer(Direction::Get, 16),
                (Direction::Put, 16) => run.transfer(Direction::Put, 16),
                (Direction::Get, 128) => run.transfer(Direction::Get, 128),
                (Direction::Put, 128) => run.transfer(Direction::Put, 128),
                (Direction::Get, _) => run.transfer(Direction::Get, size),
                (Direction::Put, _) => run.transfer(Direction::Put, size),
            }
        };
        if direction == Direction::Get && count != 0 {
            self.ls.note_write(first, (count * span) as usize);
        }
        *cursor = ListCursor { index: cursor.index + count, ls: cursor.ls.offset(count * span) };
        count * size
    }

    pub(crate) fn zero(&mut self, ea: Ea, size: u32) -> Result<(), DmaError> {
        self.mmu.write(ea, &vec![0; size as usize])
    }

    /// The line of local store that holds `ls`.
    #[inline(always)]
    fn local_line(&self, ls: LsAddr) -> *mut Line {
        self.ls.as_ptr().wrapping_add(ls.wrapped().0 as usize & !(LINE_SIZE - 1)).cast()
    }

    /// `getllar`.
    #[inline]
    pub(super) fn get_line(&mut self, ls: LsAddr, ea: Ea) -> Result<LineRead, DmaError> {
        let unchanged = self.reserved.is_some_and(|held| held.ea == ea) && self.check_reservation();
        if !unchanged {
            self.release_reservation();
            let holder = self.spare_holder.take().unwrap_or_else(|| self.holder.clone());
            if let Some(line) = self.mmu.ordinary_line(ea) {
                let mut granule = GranuleLock::for_reading(line.addr());
                self.reserved = Some(Reserved { ea, host: line.addr() });
                // SAFETY: the line is ordinary memory, which the MMU keeps alive.
                unsafe { copy_line(&raw mut self.contents, line) };
                granule.reserve(line.addr(), holder, None);
            } else {
                self.reserve_any_line(ea, holder)?;
            }
        }
        // SAFETY: the line lies in local store.
        unsafe { copy_line(self.local_line(ls), &raw const self.contents) };
        self.ls.note_write(ls.0, LINE_SIZE);
        Ok(if unchanged { LineRead::Unchanged } else { LineRead::New })
    }

    fn reserve_any_line(&mut self, ea: Ea, holder: Arc<dyn ReservationHolder>) -> Result<(), DmaError> {
        let mut taken = Reserved { ea, host: 0 };
        self.mmu.with_line(Direction::Get, ea, |space, line| {
            let mut granule = GranuleLock::for_reading(line.addr());
            // SAFETY: `with_line` gives a whole line of this space.
            unsafe { space.copy(self.contents.as_mut_ptr(), line, LINE_SIZE) }?;
            taken.host = line.addr();
            granule.reserve(taken.host, holder, space.has_untracked_writers().then_some(&self.contents));
            Ok(false)
        })?;
        self.reserved = Some(taken);
        Ok(())
    }

    /// Whether local store holds a copy of the reserved line at `ls`.
    #[inline(always)]
    pub(crate) fn is_unmodified(&self, ls: LsAddr) -> bool {
        // SAFETY: the line lies in local store.
        self.reserved.is_some() && unsafe { holds(self.local_line(ls), &self.contents) }
    }

    /// `putllc`. Says whether it stored.
    #[inline]
    pub(crate) fn put_line_conditional(&mut self, ls: LsAddr, ea: Ea) -> Result<bool, DmaError> {
        let Some(held) = self.reserved.filter(|held| held.ea == ea) else {
            self.release_reservation();
            return self.mmu.with_line(Direction::Put, ea, |_, _| Ok(false));
        };
        let local = self.local_line(ls);
        // `space` is `None` for ordinary memory, which nothing writes without the lock.
        let mut store = |space: Option<&dyn AddressSpace>, line: *mut Line| -> Result<bool, Inaccessible> {
            let mut granule = GranuleLock::for_writing(line.addr());
            if line.addr() != held.host {
                return Ok(false);
            }
            let Some(holder) = granule.release_reservation(&self.holder) else { return Ok(false) };
            self.spare_holder = Some(holder);
            // SAFETY: `local` lies in local store, and `line` is ordinary memory or a whole line of `space`.
            let stored = unsafe {
                match space {
                    Some(space) => space.replace_line(line.cast(), &self.contents, &local.read())?,
                    None => holds(line, &self.contents).then(|| copy_line(line, local)).is_some(),
                }
            };
            if stored {
                granule.stored(line.addr(), LINE_SIZE);
            } else {
                granule.found_changed(line.addr(), &self.contents);
            }
            Ok(stored)
        };
        let stored = match self.mmu.ordinary_line(ea) {
            Some(line) => Ok(store(None, line) == Ok(true)),
            None => {
                let stored =
                    self.mmu.with_line(Direction::Put, ea, |space, line| store(Some(space), line.cast()));
                // As in `coherence::write`.
                fence(Ordering::SeqCst);
                stored
            }
        };
        self.release_reservation();
        stored
    }

    /// `putlluc` and `putqlluc`.
    pub(crate) fn put_line(&mut self, ls: LsAddr, ea: Ea) -> Result<(), DmaError> {
        if self.reserved.is_some_and(|held| held.ea == ea) {
            self.release_reservation();
        }
        self.transfer(Direction::Put, ls, ea, LINE_SIZE as u32)
    }

    /// The line on which a reservation is held.
    pub(crate) fn reservation(&self) -> Option<Ea> {
        self.reserved.filter(|_| self.holder.is_reserved().load(Ordering::Acquire)).map(|held| held.ea)
    }

    /// Whether the reservation holds. It compares the line, and so also notices stores that went through
    /// neither DMA nor a buffer.
    pub(crate) fn check_reservation(&mut self) -> bool {
        let (Some(_), Some(held)) = (self.reservation(), self.reserved) else { return false };
        let mut now = [0; LINE_SIZE];
        let read = self.mmu.with_line(Direction::Get, held.ea, |space, line| {
            // SAFETY: `with_line` gives a whole line of this space.
            unsafe { coherence::poll_line(space, line, &mut now) }.map(|()| false)
        });
        let same = read.is_ok() && now == self.contents;
        if !same {
            let mut granule = GranuleLock::for_reading(held.host);
            if granule.release_reservation(&self.holder).is_some() {
                self.holder.lose_reservation();
                granule.found_changed(held.host, &self.contents);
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
    #[inline(always)]
    pub(crate) fn release_reservation(&mut self) -> bool {
        let host = self.reservation().and(self.reserved).map(|held| held.host);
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
