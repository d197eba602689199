//! The store of `putllc`, in a line that the program's threads may be updating.
//!
//! x86-64 can compare and swap only 16 of the line's 128 bytes at once. So only the quadwords that change
//! are stored, each by its own swap, and the program can act between two of them.

use spe_sim::internal::{Inaccessible, LINE_SIZE, Line};

use super::guarded;
use super::memory::Memory;
use crate::{complain, lock};

type Quadword = [u8; 16];

/// One `putllc`.
struct Replacement<'a> {
    memory: &'a Memory,
    line: *mut u8,
    old: &'a [Quadword],
    new: &'a [Quadword],
}

impl Memory {
    /// # Safety
    /// `line` is an aligned line of this space.
    pub(super) unsafe fn store_conditionally(
        &self,
        line: *mut u8,
        old: &Line,
        new: &Line,
    ) -> Result<bool, Inaccessible> {
        let replacement = Replacement { memory: self, line, old: old.as_chunks().0, new: new.as_chunks().0 };
        let mut changed = replacement.changed();
        let (Some(emulator), Some(first), Some(_)) = (&self.emulator, changed.next(), changed.next()) else {
            return replacement.store(Replacement::swap);
        };
        // Pausing the program is slow, so it is kept for the lines that the program has been seen to compete for.
        if !lock(&self.contended_lines).contains(&line.addr()) {
            let stored = replacement.store(Replacement::swap)?;
            if !stored {
                lock(&self.contended_lines).insert(line.addr());
            }
            return Ok(stored);
        }
        // This has QEMU lift its protection of the page, which it cannot do while it is paused.
        replacement.swap(first, &replacement.old[first], &replacement.old[first])?;
        let _paused = emulator.pause();
        Ok(replacement.store(Replacement::swap_once) == Ok(true))
    }
}

impl Replacement<'_> {
    fn changed(&self) -> impl Iterator<Item = usize> {
        (0..self.old.len()).filter(|&index| self.old[index] != self.new[index])
    }

    fn load(&self) -> Result<Line, Inaccessible> {
        let mut now = [0; LINE_SIZE];
        // SAFETY: the line lies in the space, whose faults are recovered from.
        unsafe { guarded::copy(now.as_mut_ptr(), self.line, LINE_SIZE) }.map(|()| now)
    }

    fn swap_once(&self, index: usize, from: &Quadword, to: &Quadword) -> Result<bool, Inaccessible> {
        // SAFETY: it is an aligned quadword of the space.
        unsafe { guarded::swap(self.line.wrapping_add(16 * index), from, to) }
    }

    fn swap(&self, index: usize, from: &Quadword, to: &Quadword) -> Result<bool, Inaccessible> {
        let swap = || self.swap_once(index, from, to);
        swap().or_else(|_| self.memory.store_again(self.line.wrapping_add(16 * index), 16, swap))
    }

    /// Stores the words that differ between `from` and `to`, unless the program has changed one of those.
    fn swap_words(&self, index: usize, from: &Quadword, to: &Quadword) -> Result<bool, Inaccessible> {
        loop {
            let now: Quadword = self.load()?.as_chunks().0[index];
            let mut merged = now;
            let changes = from.as_chunks::<4>().0.iter().zip(to.as_chunks().0);
            for (word, (from, to)) in merged.as_chunks_mut().0.iter_mut().zip(changes) {
                if from != to && std::mem::replace(word, *to) != *from {
                    return Ok(false);
                }
            }
            if self.swap(index, &now, &merged)? {
                return Ok(true);
            }
        }
    }

    fn store(
        &self,
        swap: impl Fn(&Self, usize, &Quadword, &Quadword) -> Result<bool, Inaccessible>,
    ) -> Result<bool, Inaccessible> {
        if self.load()? != self.old.as_flattened() {
            return Ok(false);
        }
        for (done, index) in self.changed().enumerate() {
            let (old, new) = (&self.old[index], &self.new[index]);
            // After the first swap, a store of the program's to other words counts as following the `putllc`.
            if !(swap(self, index, old, new)? || (done != 0 && self.swap_words(index, old, new)?)) {
                return self.take_back(done).map(|()| false);
            }
        }
        Ok(true)
    }

    fn take_back(&self, swaps: usize) -> Result<(), Inaccessible> {
        for index in self.changed().take(swaps) {
            if !self.swap_words(index, &self.new[index], &self.old[index])? {
                complain(
                    "a putllc can be neither completed nor undone\n  \
                     note: it changes several quadwords, and the host has changed two of the same words meanwhile\n  \
                     help: keep the words that both sides update in one quadword of the line",
                );
                return Err(Inaccessible);
            }
        }
        Ok(())
    }
}
