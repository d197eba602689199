//! Notices a program that spins, and yields the host thread, since whoever it waits for may need that core.

use super::dmac::LineRead;
use crate::cpu::spu::Spu;

/// The polls between yields. Together they take several times as long as a yield that finds no other thread.
const POLLS_PER_YIELD: u32 = 256;
/// A program that runs more instructions than this between two polls is taken to be working.
const LONGEST_SPIN: u64 = 256;

/// Counts polls up to the next test for an idle loop. The test is costly, so it comes later after each failure.
pub(crate) struct IdleTest<const FIRST: u32, const LAST: u32> {
    polls: u32,
    threshold: u32,
}

impl<const FIRST: u32, const LAST: u32> Default for IdleTest<FIRST, LAST> {
    fn default() -> Self {
        IdleTest { polls: 0, threshold: FIRST }
    }
}

impl<const FIRST: u32, const LAST: u32> IdleTest<FIRST, LAST> {
    #[inline(always)]
    pub(crate) fn add(&mut self, polls: u32) {
        self.polls = self.polls.saturating_add(polls);
    }

    #[inline(always)]
    pub(crate) fn restart(&mut self) {
        self.polls = 0;
    }

    #[inline(always)]
    pub(crate) fn is_due(&self) -> bool {
        self.polls >= self.threshold
    }

    /// Whether it would be due even after many failures.
    #[inline(always)]
    pub(crate) fn is_overdue(&self) -> bool {
        self.polls >= LAST
    }

    /// Follows a test that found a loop to be idle.
    pub(crate) fn passed(&mut self) {
        *self = Self::default();
    }

    pub(crate) fn failed(&mut self) {
        if self.is_due() {
            *self = IdleTest { polls: 0, threshold: LAST.min(2 * self.threshold) };
        }
    }
}

/// Counts a program's polls of things that only time or another thread can change.
#[derive(Default)]
pub(crate) struct SpinDetector {
    polls: u32,
    /// The instruction count at the last call of [`Self::record_possible_polls`].
    polled_at: u64,
    /// Set at each yield, for the channels to act on.
    pub(crate) has_spun: bool,
    /// Counts the `getllar`s in a row that have found their line unchanged.
    pub(crate) line_test: IdleTest<1, { 1 << 14 }>,
    #[cfg(test)]
    pub(crate) yields: u32,
}

impl SpinDetector {
    /// Records operations that working programs use too. They count as polls only in a tight loop.
    #[inline]
    pub(crate) fn record_possible_polls(&mut self, spu: &Spu, count: u32) {
        let instructions = spu.retired.wrapping_sub(std::mem::replace(&mut self.polled_at, spu.retired));
        if instructions <= LONGEST_SPIN * u64::from(count) {
            self.record_polls(count);
        }
    }

    /// Records a `getllar`.
    #[inline]
    pub(super) fn record_line_poll(&mut self, read: LineRead) {
        match read {
            LineRead::Unchanged => self.line_test.add(1),
            LineRead::New => self.line_test.restart(),
        }
        self.record_polls(1);
    }

    /// Every 256th poll yields the host thread.
    #[inline]
    pub(crate) fn record_polls(&mut self, count: u32) {
        self.polls += count;
        if self.polls >= POLLS_PER_YIELD {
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
