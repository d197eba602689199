//! Detects writes to the parts of local store from which the JIT has compiled code.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{LocalStore, SIZE, spans};

/// The granularity, in bytes, at which writes to compiled code are detected.
pub(super) const LINE: usize = 128;
/// The value of [`LocalStore::written_quads`] that stands for an empty range.
pub(super) const NO_QUADS: u32 = 0xFFFF_0000;
const ALL_QUADS: u32 = SIZE as u32 / 16;
/// The bytes that one word of [`LocalStore::code_lines`] covers.
pub(super) const WORD_SPAN: usize = 32 * LINE;

impl LocalStore {
    /// Reports that these bytes have changed, so that the JIT revalidates any code compiled from them.
    #[inline(always)]
    pub(crate) fn note_change(&self, address: u32, len: usize) {
        // Fast path: most writes lie within one word of the bitmap, and most of its words are zero.
        let offset = address as usize % SIZE;
        if len > WORD_SPAN - offset % WORD_SPAN
            || self.code_lines[offset / WORD_SPAN].load(Ordering::Relaxed) != 0
        {
            self.note_write_near_code(offset, len);
        }
    }

    #[inline(never)]
    fn note_write_near_code(&self, offset: usize, len: usize) {
        let is_code = |(word, mask): (usize, u32)| self.code_lines[word].load(Ordering::Relaxed) & mask != 0;
        let written = if (1..=WORD_SPAN - offset % WORD_SPAN).contains(&len) {
            is_code((offset / WORD_SPAN, bits(offset / LINE % 32, (offset + len - 1) / LINE % 32)))
        } else {
            line_masks(offset as u32, len).any(is_code)
        };
        if written {
            let (first, end) = if len > SIZE - offset { (0, SIZE) } else { (offset, offset + len) };
            let (first, end) = ((first / 16) as u32, end.div_ceil(16) as u32);
            let widen = |quads: u32| first.min(quads >> 16) << 16 | end.max(quads & 0xFFFF);
            // A locked instruction would cost an overlay manager as much as its transfer does.
            if self.sharing.is_exclusive() {
                self.written_quads
                    .store(widen(self.written_quads.load(Ordering::Relaxed)), Ordering::Relaxed);
            } else {
                self.written_quads.update(Ordering::Release, Ordering::Relaxed, widen);
            }
            self.code_written.store(true, Ordering::Release);
        }
    }

    /// Clears [`Self::code_written`], and returns a range that covers all code written since the last call.
    #[inline]
    pub(crate) fn take_written_code(&self) -> std::ops::Range<u32> {
        let quads = if !self.code_written.load(Ordering::Relaxed) {
            return 0..0;
        } else if self.sharing.is_exclusive() {
            let quads = self.written_quads.load(Ordering::Relaxed);
            self.code_written.store(false, Ordering::Relaxed);
            self.written_quads.store(NO_QUADS, Ordering::Relaxed);
            quads
        } else {
            self.code_written.swap(false, Ordering::SeqCst);
            self.written_quads.swap(NO_QUADS, Ordering::SeqCst)
        };
        (quads >> 16) * 16..(quads & 0xFFFF) * 16
    }

    /// Called when the SPU reads a mailbox or signal, or runs `sync`. A host with a pointer from
    /// [`Self::expose`] may have written any code.
    #[inline]
    pub(crate) fn note_message(&self) {
        if self.is_exposed() {
            self.written_quads.store(ALL_QUADS, Ordering::Release);
            self.code_written.store(true, Ordering::Release);
        }
    }

    /// Whether the host can write without being detected.
    #[inline]
    pub(crate) fn is_exposed(&self) -> bool {
        self.is_exposed.load(Ordering::Relaxed)
    }

    /// Watches these bytes for writes, because code was compiled from them.
    pub(crate) fn watch_code(&self, address: u32, len: usize) {
        for (word, mask) in line_masks(address, len) {
            if self.code_lines[word].load(Ordering::Relaxed) & mask != mask {
                self.code_lines[word].fetch_or(mask, Ordering::SeqCst);
            }
        }
    }

    /// Forgets every [`Self::watch_code`].
    pub(crate) fn unwatch_code(&self) {
        self.code_lines.iter().for_each(|word| word.store(0, Ordering::Relaxed));
    }

    /// Set when watched code has been written to, or local store becomes shared. The JIT clears it.
    #[inline(always)]
    pub(crate) fn code_written(&self) -> &AtomicBool {
        &self.code_written
    }
}

/// The words of `code_lines`, and the bits in each, that cover `len` bytes at `address`.
fn line_masks(address: u32, len: usize) -> impl Iterator<Item = (usize, u32)> {
    spans(address, len).flat_map(|(offset, part)| {
        let (first, last) = (offset / LINE, (offset + part.len() - 1) / LINE);
        (first / 32..=last / 32).map(move |word| {
            let from = if word == first / 32 { first % 32 } else { 0 };
            let to = if word == last / 32 { last % 32 } else { 31 };
            (word, bits(from, to))
        })
    })
}

/// A mask of the bits `from..=to`.
fn bits(from: usize, to: usize) -> u32 {
    (u32::MAX << from) & (u32::MAX >> (31 - to))
}
