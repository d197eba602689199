//! Shadow memory: a byte of flags for each quadword of local store.

use std::ops::Range;

use spe_isa::{Cpu, Instruction, LS_SIZE, LsAddr, Op};
use spe_sim::Image;

const QUADS: usize = LS_SIZE as usize / 16;
/// The most bytes of code that are scanned for branches. Overlays can make code far larger than local store.
const MAX_SEARCHED: u64 = 16 << 20;

/// A bit for each word that a store may have changed since the last `sync`; bit 0 is the first word's.
const UNSYNCED: u8 = 0x0F;
/// An unfinished transfer may write part of the quadword.
pub(super) const DMA_WRITES: u8 = 0x10;
/// An unfinished transfer may read part of the quadword.
pub(super) const DMA_READS: u8 = 0x20;
/// Something has written the quadword.
const INITIALISED: u8 = 0x40;
/// The quadword is part of the program's code.
const CODE: u8 = 0x80;

pub(super) struct Shadow {
    flags: Box<[u8; QUADS]>,
    /// For each quadword, the address in words of the last store instruction that changed it.
    writers: Box<[u16; QUADS]>,
    has_unsynced: bool,
    /// Whether a store or a get has written the code since the last `sync`.
    code_is_dirty: bool,
    /// Whether the code has a direct branch to an address that is not code.
    branches_outside_code: bool,
}

#[inline(always)]
fn quad(LsAddr(address): LsAddr) -> usize {
    address as usize / 16 % QUADS
}

#[inline(always)]
fn word_bit(LsAddr(address): LsAddr) -> u8 {
    1 << (address / 4 % 4)
}

fn direct_target(word: u32, pc: u32) -> Option<LsAddr> {
    let branch = Instruction::decode(word, Cpu::Cell)?;
    let base = match branch.op() {
        Op::Br | Op::Brsl | Op::Brz | Op::Brnz | Op::Brhz | Op::Brhnz => pc,
        Op::Bra | Op::Brasl => 0,
        _ => return None,
    };
    Some(LsAddr(base.wrapping_add_signed(branch.i16() << 2)))
}

impl Shadow {
    pub(super) fn new() -> Shadow {
        Shadow {
            flags: Box::new([0; QUADS]),
            writers: Box::new([0; QUADS]),
            has_unsynced: false,
            code_is_dirty: false,
            branches_outside_code: false,
        }
    }

    /// Resets the flags for a new program. Initialised memory stays so, since a program may use what the host
    /// or an earlier program left.
    pub(super) fn load(&mut self, image: &Image) {
        self.change(0..LS_SIZE, !INITIALISED, 0);
        for segment in image.segments() {
            self.mark_initialised(segment.address..segment.address.saturating_add(segment.size));
        }
        let sections = image.sections().iter().filter(|section| section.executable);
        let mut code: Vec<_> =
            sections.filter_map(|code| Some((code.address?, code.size, code.file_offset?))).collect();
        if code.is_empty() {
            let segments = image.segments().iter().filter(|segment| segment.executable);
            code.extend(segments.map(|code| (code.address, code.file_size, code.file_offset)));
        }
        code.iter().for_each(|&(start, size, _)| self.change(start..start.saturating_add(size), 0, CODE));
        self.code_is_dirty = false;
        let is_too_long = code.iter().map(|&(_, size, _)| u64::from(size)).sum::<u64>() > MAX_SEARCHED;
        self.branches_outside_code = is_too_long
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

    /// Clears and sets flags of every quadword that `range` overlaps.
    pub(super) fn change(&mut self, range: Range<u32>, clear: u8, set: u8) {
        self.quads(range).iter_mut().for_each(|flags| *flags = *flags & !clear | set);
    }

    pub(super) fn mark_initialised(&mut self, range: Range<u32>) {
        self.change(range, 0, INITIALISED);
    }

    pub(super) fn mark_uninitialised(&mut self, range: Range<u32>) {
        self.change(range, INITIALISED, 0);
    }

    /// Marks the destination of a get, which overwrites any unsynchronised stores there.
    pub(super) fn begin_get(&mut self, range: Range<u32>) {
        self.code_is_dirty |= self.has_code(range.clone());
        self.change(range, UNSYNCED, INITIALISED | DMA_WRITES);
    }

    fn has_code(&mut self, range: Range<u32>) -> bool {
        self.quads(range).iter().fold(0, |any, flags| any | flags) & CODE != 0
    }

    /// The longest uninitialised part of `range`.
    pub(super) fn longest_uninitialised(&mut self, range: Range<u32>) -> Option<Range<u32>> {
        let quads = self.quads(range.clone());
        if quads.iter().fold(INITIALISED, |all, flags| all & flags) != 0 {
            return None;
        }
        let mut next = range.start & !15;
        let runs = quads.chunk_by(|a, b| (a ^ b) & INITIALISED == 0).filter_map(|run| {
            let start = next;
            next += 16 * run.len() as u32;
            (run[0] & INITIALISED == 0).then(|| start.max(range.start)..next.min(range.end))
        });
        runs.max_by_key(|run| run.len())
    }

    #[inline(always)]
    pub(super) fn has(&self, address: LsAddr, flags: u8) -> bool {
        self.flags[quad(address)] & flags != 0
    }

    /// Whether fetches need no check from `pc` up to the next indirect branch, store or MFC command.
    #[inline(always)]
    pub(super) fn is_clean_code(&self, pc: LsAddr) -> bool {
        self.has(pc, CODE) && !self.code_is_dirty && !self.branches_outside_code
    }

    /// If the instruction at `pc` has been modified since the last `sync`, returns the address of the store.
    /// Each modification is returned once.
    pub(super) fn fetch(&mut self, pc: LsAddr) -> Option<LsAddr> {
        let flags = &mut self.flags[quad(pc)];
        let is_stale = *flags & word_bit(pc) != 0;
        *flags &= !word_bit(pc);
        is_stale.then(|| LsAddr(u32::from(self.writers[quad(pc)]) * 4))
    }

    /// Records a store by the instruction at `pc`, and returns whether it modified code. Only `changed_words`
    /// count, since a variable may share a quadword with instructions.
    #[inline(always)]
    pub(super) fn store(&mut self, address: LsAddr, pc: LsAddr, changed_words: u8) -> bool {
        let (flags, writer) = (&mut self.flags[quad(address)], &mut self.writers[quad(address)]);
        *flags |= INITIALISED | changed_words;
        if changed_words != 0 {
            *writer = (pc.0 / 4) as u16;
        }
        self.has_unsynced = true;
        let changes_code = *flags & CODE != 0 && changed_words != 0;
        self.code_is_dirty |= changes_code;
        changes_code
    }

    pub(super) fn synchronise(&mut self, mut unfinished_gets: impl Iterator<Item = Range<u32>>) {
        if std::mem::take(&mut self.has_unsynced) {
            self.change(0..LS_SIZE, UNSYNCED, 0);
        }
        self.code_is_dirty = self.code_is_dirty && unfinished_gets.any(|range| self.has_code(range));
    }
}
