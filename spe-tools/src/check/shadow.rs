//! What the checker knows of each quadword of local store.

use std::ops::Range;

use spe_isa::LS_SIZE;
use spe_sim::Image;

const QUADS: usize = LS_SIZE as usize / 16;

/// A bit for each word that a store may have changed since the last `sync`; bit 0 is the first word's.
const UNSYNCED: u8 = 0x0F;
/// An unfinished transfer may write some of it.
pub(super) const DMA_WRITES: u8 = 0x10;
/// An unfinished transfer may read some of it.
pub(super) const DMA_READS: u8 = 0x20;
/// Something has given it a value.
const WRITTEN: u8 = 0x40;
/// It is in a section of code, or has been executed.
const CODE: u8 = 0x80;

pub(super) struct Shadow {
    flags: Box<[u8; QUADS]>,
    /// The address, in words, of the last store.
    writers: Box<[u16; QUADS]>,
    has_unsynced: bool,
}

#[inline(always)]
fn quad(address: u32) -> usize {
    address as usize / 16 % QUADS
}

#[inline(always)]
fn word_bit(address: u32) -> u8 {
    1 << (address / 4 % 4)
}

impl Shadow {
    pub(super) fn new() -> Shadow {
        Shadow { flags: Box::new([0; QUADS]), writers: Box::new([0; QUADS]), has_unsynced: false }
    }

    /// Keeps what was written, since a program may use what the host or an earlier program left.
    pub(super) fn load(&mut self, image: &Image) {
        self.change(0..LS_SIZE, !WRITTEN, 0);
        for segment in image.segments() {
            self.set_written(segment.address..segment.address.saturating_add(segment.size), true);
        }
        for section in image.sections().iter().filter(|section| section.executable) {
            if let Some(start) = section.address {
                self.change(start..start.saturating_add(section.size), 0, CODE);
            }
        }
    }

    fn quads(&mut self, range: Range<u32>) -> &mut [u8] {
        let end = if range.is_empty() { 0 } else { (range.end.div_ceil(16) as usize).min(QUADS) };
        &mut self.flags[(range.start as usize / 16).min(end)..end]
    }

    /// Changes every quadword that `range` touches.
    pub(super) fn change(&mut self, range: Range<u32>, clear: u8, set: u8) {
        self.quads(range).iter_mut().for_each(|flags| *flags = *flags & !clear | set);
    }

    pub(super) fn set_written(&mut self, range: Range<u32>, is_written: bool) {
        self.change(range, WRITTEN, if is_written { WRITTEN } else { 0 });
    }

    /// A get replaces whatever stores left there.
    pub(super) fn expect_get(&mut self, range: Range<u32>) {
        self.change(range, UNSYNCED, WRITTEN | DMA_WRITES);
    }

    /// The longest part of `range` that has no value.
    pub(super) fn longest_unwritten(&mut self, range: Range<u32>) -> Option<Range<u32>> {
        let quads = self.quads(range.clone());
        if quads.iter().fold(WRITTEN, |all, flags| all & flags) != 0 {
            return None;
        }
        let mut next = range.start & !15;
        let runs = quads.chunk_by(|a, b| (a ^ b) & WRITTEN == 0).filter_map(|run| {
            let start = next;
            next += 16 * run.len() as u32;
            (run[0] & WRITTEN == 0).then(|| start.max(range.start)..next.min(range.end))
        });
        runs.max_by_key(|run| run.len())
    }

    #[inline(always)]
    pub(super) fn has(&self, address: u32, flags: u8) -> bool {
        self.flags[quad(address)] & flags != 0
    }

    /// Whether the instruction at `pc` can be fetched with no more thought.
    #[inline(always)]
    pub(super) fn is_plain_code(&self, pc: u32) -> bool {
        self.flags[quad(pc)] & (CODE | DMA_WRITES | word_bit(pc)) == CODE
    }

    /// Notes that `pc` is executed, and gives the store that changed it since the last `sync`, once.
    pub(super) fn fetch(&mut self, pc: u32) -> Option<u32> {
        let flags = &mut self.flags[quad(pc)];
        let is_stale = *flags & word_bit(pc) != 0;
        *flags = *flags & !word_bit(pc) | CODE;
        is_stale.then(|| u32::from(self.writers[quad(pc)]) * 4)
    }

    /// Notes a store by the instruction at `pc`. `changed_words` is asked only about code, which may share
    /// its quadword with a variable.
    #[inline(always)]
    pub(super) fn store(&mut self, address: u32, pc: u32, changed_words: impl FnOnce() -> u8) {
        let flags = &mut self.flags[quad(address)];
        let changed = if *flags & CODE == 0 { UNSYNCED } else { changed_words() };
        *flags |= WRITTEN | changed;
        if changed != 0 {
            self.writers[quad(address)] = (pc / 4) as u16;
            self.has_unsynced = true;
        }
    }

    pub(super) fn synchronise(&mut self) {
        if std::mem::take(&mut self.has_unsynced) {
            self.change(0..LS_SIZE, UNSYNCED, 0);
        }
    }
}
