//! Yields the host thread when a program spins, since whoever it waits for may need that core.

use crate::cpu::spu::Spu;

/// The polls between yields. Together they take several times as long as a yield that finds no other thread.
const POLLS_PER_YIELD: u32 = 256;
/// A program that runs more instructions than this between two polls is taken to be working.
const LONGEST_SPIN: u64 = 256;

/// Counts a program's polls of things that only time or another thread can change.
#[derive(Default)]
pub(crate) struct SpinDetector {
    polls: u32,
    /// The instruction count at the last call of [`Self::record_possible_poll`].
    polled_at: u64,
    /// Set at each yield, for the channels to act on.
    pub(crate) has_spun: bool,
    #[cfg(test)]
    pub(crate) yields: u32,
}

impl SpinDetector {
    /// Records an operation that working programs use too. It counts as a poll only in a tight loop.
    #[inline]
    pub(crate) fn record_possible_poll(&mut self, spu: &Spu) {
        if spu.retired.wrapping_sub(std::mem::replace(&mut self.polled_at, spu.retired)) <= LONGEST_SPIN {
            self.record_poll();
        }
    }

    /// Records one poll. Every 256th yields the host thread.
    #[inline]
    pub(crate) fn record_poll(&mut self) {
        self.polls += 1;
        if self.polls == POLLS_PER_YIELD {
            self.yield_thread();
        }
    }

    /// Starts the count again, because the program has made progress.
    pub(crate) fn reset(&mut self) {
        self.polls = 0;
    }

    #[cold]
    fn yield_thread(&mut self) {
        self.reset();
        self.has_spun = true;
        #[cfg(test)]
        {
            self.yields += 1;
        }
        std::thread::yield_now();
    }
}
