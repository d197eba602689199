//! What the checker knows of each quadword of local store.

use std::ops::Range;

use spe_isa::{Cpu, Instruction, LS_SIZE, Op};
use spe_sim::Image;

const QUADS: usize = LS_SIZE as usize / 16;
/// Overlays can make code larger than local store. Beyond this many bytes, it is not searched for branches.
const MAX_SEARCHED: u64 = 16 << 20;

/// A bit for each word that a store may have changed since the last `sync`; bit 0 is the first word's.
const UNSYNCED: u8 = 0x0F;
/// An unfinished transfer may write some of it.
pub(super) const DMA_WRITES: u8 = 0x10;
/// An unfinished transfer may read some of it.
pub(super) const DMA_READS: u8 = 0x20;
/// Something has given it a value.
const WRITTEN: u8 = 0x40;
/// It is part of the program's code.
const CODE: u8 = 0x80;

pub(super) struct Shadow {
    flags: Box<[u8; QUADS]>,
    /// The address, in words, of the last store.
    writers: Box<[u16; QUADS]>,
    has_unsynced: bool,
    /// Whether a store or a get has touched the code since the last `sync`.
    code_is_in_doubt: bool,
    /// Whether the code has a direct branch to something else.
    code_leads_out: bool,
}

#[inline(always)]
fn quad(address: u32) -> usize {
    address as usize / 16 % QUADS
}

#[inline(always)]
fn word_bit(address: u32) -> u8 {
    1 << (address / 4 % 4)
}

fn direct_target(word: u32, pc: u32) -> Option<u32> {
    let branch = Instruction::decode(word, Cpu::Cell)?;
    let base = match branch.op() {
        Op::Br | Op::Brsl | Op::Brz | Op::Brnz | Op::Brhz | Op::Brhnz => pc,
        Op::Bra | Op::Brasl => 0,
        _ => return None,
    };
    Some(base.wrapping_add_signed(branch.i16() << 2))
}

impl Shadow {
    pub(super) fn new() -> Shadow {
        Shadow {
            flags: Box::new([0; QUADS]),
            writers: Box::new([0; QUADS]),
            has_unsynced: false,
            code_is_in_doubt: false,
            code_leads_out: false,
        }
    }

    /// Keeps what was written, since a program may use what the host or an earlier program left.
    pub(super) fn load(&mut self, image: &Image) {
        self.change(0..LS_SIZE, !WRITTEN, 0);
        for segment in image.segments() {
            self.set_written(segment.address..segment.address.saturating_add(segment.size), true);
        }
        let sections = image.sections().iter().filter(|section| section.executable);
        let mut code: Vec<_> =
            sections.filter_map(|code| Some((code.address?, code.size, code.file_offset?))).collect();
        if code.is_empty() {
            let segments = image.segments().iter().filter(|segment| segment.executable);
            code.extend(segments.map(|code| (code.address, code.file_size, code.file_offset)));
        }
        code.iter().for_each(|&(start, size, _)| self.change(start..start.saturating_add(size), 0, CODE));
        self.code_is_in_doubt = false;
        let is_too_long = code.iter().map(|&(_, size, _)| u64::from(size)).sum::<u64>() > MAX_SEARCHED;
        self.code_leads_out = is_too_long
            || code.iter().any(|&(start, size, offset)| {
                let (words, _) = image.bytes().get(offset as usize..).unwrap_or_default().as_chunks();
                let mut instructions =
                    words.iter().zip((start..start.saturating_add(size).min(LS_SIZE)).step_by(4));
                instructions.any(|(word, pc)| {
                    direct_target(u32::from_be_bytes(*word), pc).is_some_and(|to| !self.has(to, CODE))
                })
            });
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
        self.code_is_in_doubt |= self.has_code(range.clone());
        self.change(range, UNSYNCED, WRITTEN | DMA_WRITES);
    }

    fn has_code(&mut self, range: Range<u32>) -> bool {
        self.quads(range).iter().fold(0, |any, flags| any | flags) & CODE != 0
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

    /// Whether no fetch can be wrong from `pc` up to the next indirect branch, store or command.
    #[inline(always)]
    pub(super) fn is_trusted(&self, pc: u32) -> bool {
        self.has(pc, CODE) && !self.code_is_in_doubt && !self.code_leads_out
    }

    /// The store that has changed the instruction at `pc` since the last `sync`, once.
    pub(super) fn fetch(&mut self, pc: u32) -> Option<u32> {
        let flags = &mut self.flags[quad(pc)];
        let is_stale = *flags & word_bit(pc) != 0;
        *flags &= !word_bit(pc);
        is_stale.then(|| u32::from(self.writers[quad(pc)]) * 4)
    }

    /// Notes a store by the instruction at `pc`, and says whether it changed code. Only `changed_words` count,
    /// since a variable may share a quadword with instructions.
    #[inline(always)]
    pub(super) fn store(&mut self, address: u32, pc: u32, changed_words: u8) -> bool {
        let (flags, writer) = (&mut self.flags[quad(address)], &mut self.writers[quad(address)]);
        *flags |= WRITTEN | changed_words;
        *writer = std::hint::select_unpredictable(changed_words == 0, *writer, (pc / 4) as u16);
        self.has_unsynced = true;
        let changes_code = *flags & CODE != 0 && changed_words != 0;
        self.code_is_in_doubt |= changes_code;
        changes_code
    }

    pub(super) fn synchronise(&mut self, mut unfinished_gets: impl Iterator<Item = Range<u32>>) {
        if std::mem::take(&mut self.has_unsynced) {
            self.change(0..LS_SIZE, UNSYNCED, 0);
        }
        self.code_is_in_doubt = self.code_is_in_doubt && unfinished_gets.any(|range| self.has_code(range));
    }
}
