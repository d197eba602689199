//! What is recorded of a thread: checkpoints, and all that came from outside in between.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use spe_isa::LS_SIZE;
use spe_sim::internal::Processor;
use spe_sim::{Spe, View};

use super::super::lookout::{Touch, Toucher};
use super::super::{Access, HistoryLimit};

/// The memory that the history of one SPE may take, and that of all together. The oldest is dropped beyond that.
const MAX_BYTES: usize = 64 << 20;
const MAX_TOTAL_BYTES: usize = 512 << 20;
/// The most instructions between checkpoints, and so the most that one step back has to replay.
const CHAPTER_INSTRUCTIONS: u64 = 1 << 22;
/// The log between two checkpoints may take this part of that memory.
const CHAPTERS: usize = 16;
/// A write from outside may spoil the replay of its chapter, so a new one follows: at once if the last
/// began this long ago, and otherwise after that many instructions.
const AFTER_OUTSIDE_WRITE: (Duration, u64) = (Duration::from_micros(500), 1 << 18);
/// Checkpoints share the pages of local store that have not changed.
pub(super) const PAGE: usize = 4096;

/// From instruction `at` on, a channel's read or count gave `value`. A loop that polls logs only changes.
#[derive(Clone, Copy)]
pub(in super::super) struct Input {
    pub(in super::super) at: u64,
    pub(in super::super) source: u8,
    pub(in super::super) value: u32,
}

impl Input {
    pub(in super::super) fn read(channel: u8) -> u8 {
        channel % 128
    }

    pub(in super::super) fn count(channel: u8) -> u8 {
        channel | 128
    }
}

/// Something that happened between two instructions.
pub(super) enum Effect {
    /// The bytes of a write are the next in [`Chapter::data`].
    Touch(Touch),
    /// An interrupt was taken, or a library call ended.
    Jump { pc: u32, srr0: u32, interrupts_enabled: bool },
}

/// A checkpoint, and what is needed to run on from it.
pub(super) struct Chapter {
    pub(super) start: Processor,
    pub(super) pages: Vec<Arc<[u8]>>,
    pub(super) inputs: Vec<Input>,
    /// Each with the count of instructions before it.
    pub(super) effects: Vec<(u64, Effect)>,
    pub(super) data: Vec<u8>,
    /// Absent from the chapter that is being written.
    pub(super) end: Option<Processor>,
    /// Whether a replay has been seen to reach that end.
    pub(super) verified: bool,
    /// The bytes of the pages that the next chapter does not share.
    own_pages: usize,
}

/// A log that is mostly full keeps its memory, for the chapter that is to reuse it.
fn trim<T>(log: &mut Vec<T>) {
    if log.len() < log.capacity() / 4 {
        log.shrink_to_fit();
    }
}

fn emptied<T>(mut log: Vec<T>) -> Vec<T> {
    log.clear();
    log
}

impl Chapter {
    fn log_bytes(&self) -> usize {
        size_of_val(&self.inputs[..]) + size_of_val(&self.effects[..]) + self.data.len()
    }

    fn bytes(&self) -> usize {
        size_of::<Chapter>() + size_of_val(&self.pages[..]) + self.own_pages + self.log_bytes()
    }
}

pub(in super::super) struct Journal {
    pub(super) chapters: VecDeque<Chapter>,
    /// Why the first chapter is the first.
    pub(super) limit: HistoryLimit,
    /// Those of all chapters but the last.
    bytes: usize,
    /// The last value logged for each source in this chapter.
    latest: [Option<u32>; 256],
    /// The count at which the next checkpoint is due, and when the last was taken.
    due: u64,
    begun: Instant,
    /// This SPE's share of the memory.
    allowance: usize,
}

impl Default for Journal {
    fn default() -> Journal {
        Journal {
            chapters: VecDeque::new(),
            limit: HistoryLimit::Start,
            bytes: 0,
            latest: [None; 256],
            due: 0,
            begun: Instant::now(),
            allowance: MAX_BYTES,
        }
    }
}

impl Journal {
    pub(in super::super) fn clear(&mut self) {
        *self = Journal::default();
    }

    fn open_chapter(&mut self) -> Option<&mut Chapter> {
        self.chapters.back_mut().filter(|chapter| chapter.end.is_none())
    }

    /// Ends the chapter, because the state is about to change in a way that is not logged.
    pub(in super::super) fn close(&mut self, spe: &Spe) {
        if let Some(chapter) = self.open_chapter() {
            chapter.end = Some(Processor::of(spe));
            trim(&mut chapter.inputs);
            trim(&mut chapter.effects);
            trim(&mut chapter.data);
        }
    }

    pub(in super::super) fn needs_attention(&mut self) -> bool {
        let most = self.allowance / CHAPTERS;
        self.open_chapter().is_some_and(|chapter| chapter.log_bytes() > most)
    }

    /// Takes a checkpoint if one is due, and gives the count at which the next is. `spes` is how many there are.
    pub(in super::super) fn keep_up(&mut self, spe: &Spe, spes: usize) -> u64 {
        self.allowance = MAX_BYTES.min(MAX_TOTAL_BYTES / spes);
        let now = spe.view().instructions();
        if now >= self.due || self.needs_attention() || self.open_chapter().is_none() {
            self.close(spe);
            self.begin_chapter(spe);
            (self.due, self.begun, self.latest) = (now + CHAPTER_INSTRUCTIONS, Instant::now(), [None; 256]);
        }
        self.due
    }

    fn begin_chapter(&mut self, spe: &Spe) {
        let (mut page, mut changed) = ([0; PAGE], 0);
        let previous = self.chapters.back().map_or(&[][..], |chapter| &chapter.pages);
        let pages = (0..LS_SIZE as usize / PAGE).map(|index| {
            spe.view().read_ls((index * PAGE) as u32, &mut page);
            previous.get(index).filter(|old| old[..] == page).cloned().unwrap_or_else(|| {
                changed += PAGE;
                page.into()
            })
        });
        let (pages, start) = (pages.collect(), Processor::of(spe));
        // A chapter without instructions holds no state that can be gone back to.
        let empty = self.chapters.pop_back_if(|last| last.start.instructions == start.instructions);
        if let (None, Some(last)) = (empty, self.chapters.back_mut()) {
            last.own_pages = changed;
            self.bytes += last.bytes();
        }
        // Fresh memory costs more than all else that is done for a transfer.
        let (mut inputs, mut effects, mut data) = Default::default();
        while self.bytes > self.allowance
            && let Some(old) = self.drop_oldest(HistoryLimit::Memory)
        {
            (inputs, effects, data) = (emptied(old.inputs), emptied(old.effects), emptied(old.data));
        }
        self.chapters.push_back(Chapter {
            start,
            pages,
            inputs,
            effects,
            data,
            end: None,
            verified: false,
            own_pages: 0,
        });
    }

    pub(super) fn drop_oldest(&mut self, why: HistoryLimit) -> Option<Chapter> {
        let dropped = self.chapters.pop_front()?;
        (self.bytes, self.limit) = (self.bytes.saturating_sub(dropped.bytes()), why);
        Some(dropped)
    }

    pub(in super::super) fn note_input(&mut self, input: Input) {
        if self.latest[usize::from(input.source)].replace(input.value) != Some(input.value)
            && let Some(chapter) = self.open_chapter()
        {
            chapter.inputs.push(input);
        }
    }

    pub(in super::super) fn note_jump(&mut self, spe: &View<'_>) {
        let jump =
            Effect::Jump { pc: spe.pc(), srr0: spe.srr0(), interrupts_enabled: spe.interrupts_enabled() };
        if let Some(chapter) = self.open_chapter() {
            chapter.effects.push((spe.instructions(), jump));
        }
    }

    /// It is seen once `at` instructions are complete.
    pub(in super::super) fn note_touch(&mut self, spe: &View<'_>, at: u64, touch: Touch) {
        if let Toucher::Outside = touch.by {
            let (interval, instructions) = AFTER_OUTSIDE_WRITE;
            self.due = self.due.min(if self.begun.elapsed() >= interval { at } else { at + instructions });
        }
        let Some(chapter) = self.open_chapter() else { return };
        chapter.effects.push((at, Effect::Touch(touch)));
        if touch.access == Access::Write {
            let start = chapter.data.len();
            chapter.data.resize(start + touch.size as usize, 0);
            spe.read_ls(touch.ls, &mut chapter.data[start..]);
        }
    }
}
