//! The recording of one thread: checkpoints, and all its inputs between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use spe_isa::LS_SIZE;
use spe_sim::internal::Processor;
use spe_sim::{Spe, View};

use super::super::access::MemoryAccess;
use super::super::{Access, HistoryLimit};

/// The most memory for the history of one SPE, and of all together. Beyond that the oldest is dropped.
const MAX_BYTES: usize = 64 << 20;
const MAX_TOTAL_BYTES: usize = 512 << 20;
/// The most instructions between checkpoints, and so the most that one step back has to replay.
const MAX_INTERVAL_INSTRUCTIONS: u64 = 1 << 22;
/// The log of one interval may take one part in this many of an SPE's memory limit.
const MIN_INTERVALS: usize = 16;
/// A write from outside may make its interval impossible to replay, so a new interval is started soon after:
/// at once if the current one is this old, and otherwise after this many instructions.
const AFTER_OUTSIDE_WRITE: (Duration, u64) = (Duration::from_micros(500), 1 << 18);
/// A [`Batch`] of this size stays in the host's cache.
const BATCH_BYTES: usize = 64 << 10;
/// The unit in which checkpoints share the parts of local store that have not changed.
pub(super) const PAGE: usize = 4096;

/// From instruction count `at` on, reading or counting a channel returned `value`. Only changes are logged,
/// which keeps polling loops small.
#[derive(Clone, Copy)]
pub(in super::super) struct Input {
    pub(in super::super) at: u64,
    /// The channel and the operation, from [`Input::read`] or [`Input::count`].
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
    /// An access by anything but a load or store. A write's bytes are the next in [`Interval::data`].
    MemoryAccess(MemoryAccess),
    /// An interrupt was taken, or a library call ended.
    Jump { pc: u32, srr0: u32, interrupts_enabled: bool },
}

/// A checkpoint, and the log that is needed to replay from it up to the next checkpoint.
pub(super) struct Interval {
    pub(super) start: Processor,
    pub(super) pages: Vec<Arc<[u8]>>,
    pub(super) inputs: Vec<Input>,
    /// Each effect, with the instruction count at which it happened.
    pub(super) effects: Vec<(u64, Effect)>,
    pub(super) data: Vec<u8>,
    /// The registers at the end, or `None` while the interval is being recorded.
    pub(super) end: Option<Processor>,
    /// Whether a replay has been seen to end with those registers.
    pub(super) verified: bool,
    /// Whether it belongs to a call that the debugger made, which motions pass over.
    pub(super) is_hidden: bool,
    /// The bytes of the pages that the next interval does not share.
    own_pages: usize,
}

/// Frees a log's spare capacity only if it is mostly empty. Otherwise a later interval will reuse it.
fn trim<T>(log: &mut Vec<T>) {
    if log.len() < log.capacity() / 4 {
        log.shrink_to_fit();
    }
}

fn emptied<T>(mut log: Vec<T>) -> Vec<T> {
    log.clear();
    log
}

impl Interval {
    fn log_bytes(&self) -> usize {
        size_of_val(&self.inputs[..]) + size_of_val(&self.effects[..]) + self.data.len()
    }

    fn bytes(&self) -> usize {
        size_of::<Interval>() + size_of_val(&self.pages[..]) + self.own_pages + self.log_bytes()
    }
}

pub(in super::super) struct Journal {
    pub(super) intervals: VecDeque<Interval>,
    /// Why there is no history before the first interval.
    pub(super) limit: HistoryLimit,
    /// The memory used by all intervals but the last.
    bytes: usize,
    /// The last value logged for each [`Input::source`] in this interval.
    latest: [Option<u32>; 256],
    /// The instruction count at which the next checkpoint is due, and the time of the last.
    due: u64,
    begun: Instant,
    /// This SPE's share of [`MAX_TOTAL_BYTES`].
    memory_limit: usize,
}

impl Default for Journal {
    fn default() -> Journal {
        Journal {
            intervals: VecDeque::new(),
            limit: HistoryLimit::Start,
            bytes: 0,
            latest: [None; 256],
            due: 0,
            begun: Instant::now(),
            memory_limit: MAX_BYTES,
        }
    }
}

impl Journal {
    pub(in super::super) fn clear(&mut self) {
        *self = Journal::default();
    }

    fn open_interval(&mut self) -> Option<&mut Interval> {
        self.intervals.back_mut().filter(|interval| interval.end.is_none())
    }

    /// Ends the current interval, because the state is about to change in a way that is not logged.
    pub(in super::super) fn close(&mut self, spe: &Spe) {
        if let Some(interval) = self.open_interval() {
            interval.end = Some(Processor::of(spe));
            trim(&mut interval.inputs);
            trim(&mut interval.effects);
            trim(&mut interval.data);
        }
    }

    /// Hides all that has run since the instruction count `count`, at which an interval begins.
    pub(in super::super) fn hide_since(&mut self, count: u64) {
        self.intervals
            .iter_mut()
            .rev()
            .take_while(|it| it.start.instructions >= count)
            .for_each(|it| it.is_hidden = true);
    }

    pub(in super::super) fn is_interval_full(&mut self) -> bool {
        let most = self.memory_limit / MIN_INTERVALS;
        self.open_interval().is_some_and(|interval| interval.log_bytes() > most)
    }

    /// Takes a checkpoint if one is due, and returns the instruction count at which the next is. `spes` is
    /// how many SPEs share the memory.
    pub(in super::super) fn checkpoint_if_due(&mut self, spe: &Spe, spes: usize) -> u64 {
        self.memory_limit = MAX_BYTES.min(MAX_TOTAL_BYTES / spes);
        let now = spe.view().instructions();
        if now >= self.due || self.is_interval_full() || self.open_interval().is_none() {
            self.close(spe);
            self.begin_interval(spe);
            (self.due, self.begun, self.latest) =
                (now + MAX_INTERVAL_INSTRUCTIONS, Instant::now(), [None; 256]);
        }
        self.due
    }

    fn begin_interval(&mut self, spe: &Spe) {
        let (mut page, mut changed) = ([0; PAGE], 0);
        let previous = self.intervals.back().map_or(&[][..], |interval| &interval.pages);
        let pages = (0..LS_SIZE as usize / PAGE).map(|index| {
            spe.view().read_ls((index * PAGE) as u32, &mut page);
            previous.get(index).filter(|old| old[..] == page).cloned().unwrap_or_else(|| {
                changed += PAGE;
                page.into()
            })
        });
        let (pages, start) = (pages.collect(), Processor::of(spe));
        // An interval without instructions has no state to go back to, so it is replaced.
        let empty = self.intervals.pop_back_if(|last| last.start.instructions == start.instructions);
        if let (None, Some(last)) = (empty, self.intervals.back_mut()) {
            last.own_pages = changed;
            self.bytes += last.bytes();
        }
        // Reuse the logs of a dropped interval: page faults in new memory would dominate the cost of
        // recording DMA.
        let (mut inputs, mut effects, mut data) = Default::default();
        while self.bytes > self.memory_limit
            && let Some(old) = self.drop_oldest(HistoryLimit::Memory)
        {
            (inputs, effects, data) = (emptied(old.inputs), emptied(old.effects), emptied(old.data));
        }
        self.intervals.push_back(Interval {
            start,
            pages,
            inputs,
            effects,
            data,
            end: None,
            verified: false,
            is_hidden: false,
            own_pages: 0,
        });
    }

    pub(super) fn drop_oldest(&mut self, why: HistoryLimit) -> Option<Interval> {
        let dropped = self.intervals.pop_front()?;
        (self.bytes, self.limit) = (self.bytes.saturating_sub(dropped.bytes()), why);
        Some(dropped)
    }

    fn record_input(&mut self, input: Input) {
        if self.latest[usize::from(input.source)].replace(input.value) != Some(input.value)
            && let Some(interval) = self.open_interval()
        {
            interval.inputs.push(input);
        }
    }

    pub(in super::super) fn record_jump(&mut self, spe: &View<'_>) {
        let jump =
            Effect::Jump { pc: spe.pc(), srr0: spe.srr0(), interrupts_enabled: spe.interrupts_enabled() };
        if let Some(interval) = self.open_interval() {
            interval.effects.push((spe.instructions(), jump));
        }
    }

    /// Brings the next checkpoint forward, because something wrote from outside at instruction count `at`.
    pub(in super::super) fn note_outside_write(&mut self, at: u64) {
        let (age, instructions) = AFTER_OUTSIDE_WRITE;
        self.due = self.due.min(if self.begun.elapsed() >= age { at } else { at + instructions });
    }

    /// Records what is in `batch`, and empties it.
    pub(in super::super) fn record_batch(&mut self, batch: &mut Batch) {
        batch.inputs.drain(..).for_each(|input| self.record_input(input));
        if let Some(interval) = self.open_interval() {
            interval.effects.append(&mut batch.effects);
            interval.data.extend_from_slice(&batch.data[..batch.data_len]);
        }
        batch.effects.clear();
        batch.data_len = 0;
    }
}

/// Inputs and accesses on their way to a journal. Locking that for each small transfer would cost more than the transfer.
#[derive(Default)]
pub(in super::super) struct Batch {
    inputs: Vec<Input>,
    effects: Vec<(u64, Effect)>,
    /// The bytes written are the first `data_len`.
    data: Vec<u8>,
    data_len: usize,
}

impl Batch {
    pub(in super::super) fn push_input(&mut self, input: Input) {
        self.inputs.push(input);
    }

    /// Adds an access, which takes effect once `at` instructions are complete.
    #[inline(always)]
    pub(in super::super) fn push_access(&mut self, spe: &View<'_>, at: u64, access: MemoryAccess) {
        self.effects.push((at, Effect::MemoryAccess(access)));
        if access.kind == Access::Write {
            let part = self.data_len..self.data_len + access.size as usize;
            self.data.resize(self.data.len().max(part.end), 0);
            self.data_len = part.end;
            spe.read_ls(access.ls, &mut self.data[part]);
        }
    }

    pub(in super::super) fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.effects.is_empty()
    }

    pub(in super::super) fn is_full(&self) -> bool {
        size_of_val(&self.inputs[..]) + size_of_val(&self.effects[..]) + self.data_len >= BATCH_BYTES
    }
}
