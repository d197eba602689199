//! Moves the data of single transfers and atomic commands.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use spe_isa::LS_SIZE;

use super::command::{Direction, DmaError};
use crate::Ea;
use crate::machine::port::Port;
use crate::memory::coherence::{self, Exclusive};
use crate::memory::map::Mmu;
use crate::memory::{LINE_SIZE, Line};

/// The line that `getllar` last read.
struct Reserved {
    ea: Ea,
    host: usize,
    contents: Line,
}

/// The part of an MFC that touches memory.
pub(crate) struct Mover {
    port: Arc<Port>,
    pub(crate) mmu: Mmu,
    /// The reservation is still held only while [`Port::reserved`] says so.
    reserved: Option<Reserved>,
}

impl Mover {
    pub(crate) fn new(port: &Arc<Port>) -> Mover {
        Mover { port: port.clone(), mmu: Mmu::new(&port.system.memory), reserved: None }
    }

    /// Moves `size` bytes, which are no more than local store holds.
    #[inline(always)]
    pub(crate) fn transfer(&mut self, way: Direction, ls: u32, ea: Ea, size: u32) -> Result<(), DmaError> {
        if self.try_transfer(way, ls, ea, size) { Ok(()) } else { self.transfer_in_parts(way, ls, ea, size) }
    }

    /// See [`Mmu::try_transfer`].
    #[inline(always)]
    pub(crate) fn try_transfer(&self, way: Direction, ls: u32, ea: Ea, size: u32) -> bool {
        let (store, ls) = (&self.port.ls, ls % LS_SIZE);
        // SAFETY: `size` bytes remain in local store.
        let moved = size <= LS_SIZE - ls
            && unsafe { self.mmu.try_transfer(way, store.as_ptr().add(ls as usize), ea, size as usize) };
        if moved && way == Direction::Get {
            store.note_write(ls, size as usize);
        }
        moved
    }

    #[inline(never)]
    fn transfer_in_parts(&mut self, way: Direction, ls: u32, ea: Ea, size: u32) -> Result<(), DmaError> {
        let ls = ls % LS_SIZE;
        let before_wrap = size.min(LS_SIZE - ls);
        let local = self.port.ls.as_ptr().wrapping_add(ls as usize);
        // SAFETY: `before_wrap` bytes remain in local store.
        let moved = unsafe { self.mmu.transfer(way, local, ea, before_wrap as usize) };
        if way == Direction::Get {
            self.port.ls.note_write(ls, before_wrap as usize);
        }
        moved?;
        if before_wrap < size {
            self.transfer_in_parts(way, 0, ea.offset(before_wrap.into()), size - before_wrap)
        } else {
            Ok(())
        }
    }

    pub(crate) fn zero(&mut self, ea: Ea, size: u32) -> Result<(), DmaError> {
        self.mmu.write(ea, &vec![0; size as usize])
    }

    /// `getllar`.
    pub(crate) fn get_line(&mut self, ls: u32, ea: Ea) -> Result<(), DmaError> {
        let unchanged = self.reserved.as_ref().is_some_and(|held| held.ea == ea) && self.still_reserved();
        if !unchanged {
            self.give_up_reservation();
            let mut taken = Reserved { ea, host: 0, contents: [0; LINE_SIZE] };
            self.mmu.with_line(Direction::Get, ea, |space, line| {
                let mut exclusive = Exclusive::take_to_read(line.addr());
                // SAFETY: `with_line` gives a whole line of this space.
                unsafe { space.copy(taken.contents.as_mut_ptr(), line, LINE_SIZE) }?;
                taken.host = line.addr();
                exclusive.reserve(
                    taken.host,
                    &self.port,
                    space.has_unseen_writers().then_some(&taken.contents),
                );
                Ok(false)
            })?;
            self.reserved = Some(taken);
        }
        if let Some(held) = &self.reserved {
            self.port.ls.write(ls, &held.contents);
        }
        Ok(())
    }

    /// Whether local store holds a copy of the reserved line at `ls`.
    pub(crate) fn is_unmodified(&self, ls: u32) -> bool {
        self.reserved.as_ref().is_some_and(|held| self.port.ls.holds(ls, &held.contents))
    }

    /// `putllc`. Says whether it stored.
    pub(crate) fn put_line_conditional(&mut self, ls: u32, ea: Ea) -> Result<bool, DmaError> {
        let Some(held) = self.reserved.as_ref().filter(|held| held.ea == ea) else {
            self.give_up_reservation();
            return self.mmu.with_line(Direction::Put, ea, |_, _| Ok(false));
        };
        let mut new = [0; LINE_SIZE];
        self.port.ls.read(ls, &mut new);
        let stored = self.mmu.with_line(Direction::Put, ea, |space, line| {
            let mut exclusive = Exclusive::take(line.addr());
            if line.addr() != held.host || !exclusive.give_up(&self.port) {
                return Ok(false);
            }
            // SAFETY: `with_line` gives a whole line of this space.
            let stored = unsafe { space.replace_line(line, &held.contents, &new) }?;
            if stored {
                exclusive.stored(line.addr(), LINE_SIZE);
            } else {
                exclusive.found_changed(line.addr(), &held.contents);
            }
            Ok(stored)
        });
        self.give_up_reservation();
        // As in `coherence::write`.
        fence(Ordering::SeqCst);
        stored
    }

    /// `putlluc` and `putqlluc`.
    pub(crate) fn put_line(&mut self, ls: u32, ea: Ea) -> Result<(), DmaError> {
        if self.reserved.as_ref().is_some_and(|held| held.ea == ea) {
            self.give_up_reservation();
        }
        self.transfer(Direction::Put, ls, ea, LINE_SIZE as u32)
    }

    /// The line on which a reservation is held.
    pub(crate) fn reservation(&self) -> Option<Ea> {
        self.reserved.as_ref().filter(|_| self.port.reserved.load(Ordering::Acquire)).map(|held| held.ea)
    }

    /// Whether the reservation holds. It compares the line, and so also notices stores that went through
    /// neither DMA nor a buffer.
    pub(crate) fn still_reserved(&mut self) -> bool {
        let (Some(_), Some(held)) = (self.reservation(), &self.reserved) else { return false };
        let mut now = [0; LINE_SIZE];
        let read = self.mmu.with_line(Direction::Get, held.ea, |space, line| {
            // SAFETY: `with_line` gives a whole line of this space.
            unsafe { coherence::poll_line(space, line, &mut now) }.map(|()| false)
        });
        let same = read.is_ok() && now == held.contents;
        if !same {
            let mut exclusive = Exclusive::take_to_read(held.host);
            if exclusive.give_up(&self.port) {
                self.port.lose_reservation();
                exclusive.found_changed(held.host, &held.contents);
            }
            self.reserved = None;
        }
        same
    }

    /// Ends the reservation without an event, and says whether it was still held.
    pub(crate) fn give_up_reservation(&mut self) -> bool {
        self.reserved.take().is_some_and(|held| {
            self.port.reserved.load(Ordering::Acquire)
                && Exclusive::take_to_read(held.host).give_up(&self.port)
        })
    }
}

impl Drop for Mover {
    fn drop(&mut self) {
        self.give_up_reservation();
    }
}
