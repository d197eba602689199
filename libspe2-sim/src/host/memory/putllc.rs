//! The conditional store of `putllc`, to a line that the program's threads may be updating at the same time.
//!
//! x86-64 can compare and swap only 16 of the line's 128 bytes at once. So each quadword that changes is
//! stored by a swap of its own, and the program may store between two of them.

use spe_sim::internal::{Inaccessible, LINE_SIZE, Line};

use super::{Memory, guarded};
use crate::{lock, print_error};

type Quadword = [u8; 16];

/// One `putllc`.
struct ConditionalStore<'a> {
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
        let putllc = ConditionalStore { memory: self, line, old: old.as_chunks().0, new: new.as_chunks().0 };
        let mut changed = putllc.changed();
        let (Some(emulator), Some(first), Some(_)) = (&self.emulator, changed.next(), changed.next()) else {
            return putllc.store(ConditionalStore::swap);
        };
        // Pausing QEMU makes the whole store atomic. That is slow, so it is done only for lines that have had
        // a conflict.
        if !lock(&self.contended_lines).contains(&line.addr()) {
            let stored = putllc.store(ConditionalStore::swap)?;
            if !stored {
                lock(&self.contended_lines).insert(line.addr());
            }
            return Ok(stored);
        }
        // A swap that changes nothing makes QEMU lift any write protection of the page, which it cannot do
        // while paused.
        putllc.swap(first, &putllc.old[first], &putllc.old[first])?;
        let _paused = emulator.pause();
        Ok(putllc.store(ConditionalStore::swap_once) == Ok(true))
    }
}

impl ConditionalStore<'_> {
    /// The indices of the quadwords that the `putllc` changes.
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

    /// [`Self::swap_once`], retried if QEMU has write-protected the page.
    fn swap(&self, index: usize, from: &Quadword, to: &Quadword) -> Result<bool, Inaccessible> {
        let swap = || self.swap_once(index, from, to);
        swap().or_else(|_| self.memory.retry_store(self.line.wrapping_add(16 * index), 16, swap))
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
            // Once the first swap is done, a store by the program to other words is ordered after the
            // `putllc`, so it is no conflict.
            if !(swap(self, index, old, new)? || (done != 0 && self.swap_words(index, old, new)?)) {
                return self.roll_back(done).map(|()| false);
            }
        }
        Ok(true)
    }

    /// Undoes the first `swaps` swaps, after a conflict.
    fn roll_back(&self, swaps: usize) -> Result<(), Inaccessible> {
        for index in self.changed().take(swaps) {
            if !self.swap_words(index, &self.new[index], &self.old[index])? {
                print_error(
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
