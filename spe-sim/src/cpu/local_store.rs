//! The 256 KiB of local store, shared between its SPU, DMA and the host.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use spe_isa::{LS_SIZE, LsAddr, Quad};

use super::sharing::Sharing;
use crate::cpu::spu::{PC_MASK, QUAD_MASK};
use crate::memory::Block;
use crate::sync::lock;

const SIZE: usize = LS_SIZE as usize;
/// The granule in which compiled code is watched.
const LINE: usize = 128;
const NO_LINES: u32 = 0xFFFF_0000;
/// The bytes that one word of [`LocalStore::code_lines`] covers.
const WORD_SPAN: usize = 32 * LINE;

/// A local store. Every address wraps.
///
/// Several threads reach the bytes at once, as several devices do on the chip, so no reference to
/// them is ever made: all access is through raw pointers, and every bit pattern is a valid value.
pub(crate) struct LocalStore {
    block: Block,
    /// One bit for each line from which code was compiled.
    code_lines: [AtomicU32; SIZE / WORD_SPAN],
    code_written: AtomicBool,
    /// The lines that those writes lay within: the first in the upper half, and the end in the lower.
    written_lines: AtomicU32,
    sharing: Sharing,
    /// Whether [`Self::write`] adds its address and length to `listed`.
    listing: AtomicBool,
    listed: Mutex<Vec<(u32, u32)>>,
    keeps_journal: AtomicBool,
    journal_has_writes: AtomicBool,
    journal: Mutex<Vec<(u32, u32)>>,
    /// Whether the host has a pointer to the bytes, and so writes them unnoticed.
    is_exposed: AtomicBool,
}

impl LocalStore {
    /// A zeroed local store.
    pub(crate) fn new() -> std::io::Result<LocalStore> {
        Block::anonymous(spe_isa::Ea(0), SIZE).map(LocalStore::within)
    }

    /// The local store that lies in a freshly allocated block.
    pub(crate) fn within(block: Block) -> LocalStore {
        assert!(block.len >= SIZE as u64 && block.host.addr().is_multiple_of(LINE));
        LocalStore {
            block,
            code_lines: std::array::from_fn(|_| AtomicU32::new(0)),
            code_written: AtomicBool::new(false),
            written_lines: AtomicU32::new(NO_LINES),
            sharing: Sharing::default(),
            listing: AtomicBool::new(false),
            listed: Mutex::default(),
            keeps_journal: AtomicBool::new(false),
            journal_has_writes: AtomicBool::new(false),
            journal: Mutex::default(),
            is_exposed: AtomicBool::new(false),
        }
    }

    /// The first of the `LS_SIZE` bytes; page-aligned, and fixed for the life of `self`.
    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.block.host
    }

    /// The instruction word at `address`.
    #[inline(always)]
    pub(crate) fn fetch(&self, address: u32) -> u32 {
        // SAFETY: the mask keeps the word aligned and inside the mapping.
        u32::from_be(unsafe { self.as_ptr().add((address & PC_MASK) as usize).cast::<u32>().read_volatile() })
    }

    /// What the SPU's load from `address` gives.
    #[inline(always)]
    pub(crate) fn load(&self, address: u32) -> Quad {
        // SAFETY: the mask keeps the quadword inside the mapping.
        Quad::from_bytes(unsafe {
            self.as_ptr().add((address & QUAD_MASK) as usize).cast::<[u8; 16]>().read()
        })
    }

    /// The interpreter's store.
    #[inline(always)]
    pub(crate) fn store(&self, address: u32, value: Quad) {
        // SAFETY: the mask keeps the quadword inside the mapping.
        unsafe { self.as_ptr().add((address & QUAD_MASK) as usize).cast::<[u8; 16]>().write(value.bytes()) }
        self.note_change(address & QUAD_MASK, 16);
    }

    /// Copies from `address` onward into `bytes`.
    pub(crate) fn read(&self, address: u32, bytes: &mut [u8]) {
        for (offset, part) in spans(address, bytes.len()) {
            let part = &mut bytes[part];
            // SAFETY: `spans` stays inside the mapping, to which no reference such as `part` exists.
            unsafe { self.as_ptr().add(offset).copy_to_nonoverlapping(part.as_mut_ptr(), part.len()) }
        }
    }

    /// Copies `bytes` to `address` onward, for DMA or the host.
    pub(crate) fn write(&self, address: u32, bytes: &[u8]) {
        for (offset, part) in spans(address, bytes.len()) {
            let part = &bytes[part];
            // SAFETY: `spans` stays inside the mapping, to which no reference such as `part` exists.
            unsafe { self.as_ptr().add(offset).copy_from_nonoverlapping(part.as_ptr(), part.len()) }
        }
        self.note_write(address, bytes.len());
        if self.listing.load(Ordering::Relaxed) && !bytes.is_empty() {
            add_write(&mut lock(&self.listed), address, bytes.len());
        }
    }

    /// Begins or ends a list of the calls of [`Self::write`], and gives the one so far.
    pub(crate) fn list_writes(&self, listing: bool) -> Vec<(u32, u32)> {
        let was_listing = self.listing.load(Ordering::Relaxed);
        self.listing.store(listing, Ordering::Relaxed);
        if was_listing { std::mem::take(&mut lock(&self.listed)) } else { Vec::new() }
    }

    /// Begins or ends a journal of the writes by DMA and the host.
    pub(crate) fn keep_journal(&self, keeps: bool) {
        self.keeps_journal.store(keeps, Ordering::Relaxed);
        self.read_journal(|_, _| {});
    }

    /// Empties the journal, and calls `visit` with the address and length of each write.
    #[inline]
    pub(crate) fn read_journal(&self, mut visit: impl FnMut(u32, u32)) {
        if self.journal_has_writes.load(Ordering::Relaxed) {
            let mut journal = lock(&self.journal);
            self.journal_has_writes.store(false, Ordering::Relaxed);
            journal.drain(..).for_each(|(address, len)| visit(address, len));
        }
    }

    #[inline(never)]
    fn add_to_journal(&self, address: u32, len: usize) {
        let mut journal = lock(&self.journal);
        add_write(&mut journal, address, len);
        self.journal_has_writes.store(true, Ordering::Relaxed);
    }

    /// Must follow every write through [`Self::as_ptr`] by DMA or the host.
    #[inline(always)]
    pub(crate) fn note_write(&self, address: u32, len: usize) {
        if self.keeps_journal.load(Ordering::Relaxed) {
            self.add_to_journal(address, len);
        }
        self.note_change(address, len);
    }

    /// Has the code that was compiled from these bytes checked again.
    #[inline(always)]
    pub(crate) fn note_change(&self, address: u32, len: usize) {
        // Most writes lie within one word of the map, and most such words are empty.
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
            let (first, end) = ((first / LINE) as u32, end.div_ceil(LINE) as u32);
            self.written_lines.update(Ordering::Release, Ordering::Relaxed, |lines| {
                first.min(lines >> 16) << 16 | end.max(lines & 0xFFFF)
            });
            self.code_written.store(true, Ordering::Release);
        }
    }

    /// Clears [`Self::code_written`], and gives addresses that include all code written since the last call.
    pub(crate) fn take_written_code(&self) -> std::ops::Range<u32> {
        if !self.code_written.load(Ordering::Relaxed) || !self.code_written.swap(false, Ordering::SeqCst) {
            return 0..0;
        }
        let lines = self.written_lines.swap(NO_LINES, Ordering::SeqCst);
        (lines >> 16) * LINE as u32..(lines & 0xFFFF) * LINE as u32
    }

    /// Must come before another thread writes while the SPU may be running.
    pub(crate) fn share(&self) {
        self.sharing.share(|| self.code_written.store(true, Ordering::Release));
    }

    /// The first byte, for a host that may write through the pointer at any time.
    pub(crate) fn expose(&self) -> *mut u8 {
        self.share();
        self.is_exposed.store(true, Ordering::Relaxed);
        self.as_ptr()
    }

    /// The SPU has had a message from its host, which may be announcing code that it has written.
    #[inline]
    pub(crate) fn note_message(&self) {
        if self.is_exposed.load(Ordering::Relaxed) {
            self.note_change(0, SIZE);
        }
    }

    #[inline(always)]
    pub(crate) fn sharing(&self) -> &Sharing {
        &self.sharing
    }

    /// Whether these bytes are at `address`.
    pub(crate) fn holds(&self, address: u32, bytes: &[u8]) -> bool {
        spans(address, bytes.len()).all(|(offset, part)| {
            let part = &bytes[part];
            // SAFETY: `spans` stays inside the mapping, and `part` is as long.
            unsafe { libc::memcmp(self.as_ptr().add(offset).cast(), part.as_ptr().cast(), part.len()) == 0 }
        })
    }

    /// Records that code was compiled from these bytes. Tells whether any of them was not watched yet.
    pub(crate) fn watch_code(&self, address: u32, len: usize) -> bool {
        let mut is_new = false;
        for (word, mask) in line_masks(address, len) {
            if self.code_lines[word].load(Ordering::Relaxed) & mask != mask {
                self.code_lines[word].fetch_or(mask, Ordering::SeqCst);
                is_new = true;
            }
        }
        is_new
    }

    /// Forgets every [`Self::watch_code`].
    pub(crate) fn unwatch_code(&self) {
        self.code_lines.iter().for_each(|word| word.store(0, Ordering::Relaxed));
    }

    /// Set when watched code has been written to. The JIT clears it.
    #[inline(always)]
    pub(crate) fn code_written(&self) -> &AtomicBool {
        &self.code_written
    }
}

impl spe_abi::LocalStore for LocalStore {
    fn read(&self, address: LsAddr, bytes: &mut [u8]) {
        self.read(address.0, bytes);
    }

    fn write(&self, address: LsAddr, bytes: &[u8]) {
        self.write(address.0, bytes);
    }
}

/// Adds to a list of addresses and lengths. A long list is replaced by one write of all local store, which
/// keeps memory bounded while nobody collects it.
pub(crate) fn add_write(writes: &mut Vec<(u32, u32)>, address: u32, len: usize) {
    if writes.len() == 4096 {
        *writes = vec![(0, LS_SIZE)];
    }
    writes.push((address % LS_SIZE, len.min(SIZE) as u32));
}

/// Cuts `len` bytes at `address` where they wrap: the offset in local store, and the range of the bytes.
fn spans(address: u32, len: usize) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let offset = (address as usize).wrapping_add(done) % SIZE;
        let part = done..len.min(done + SIZE - offset);
        done = part.end;
        (!part.is_empty()).then_some((offset, part))
    })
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
