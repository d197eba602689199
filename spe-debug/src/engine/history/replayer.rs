//! Replays a journal on a private SPE, which nothing else can see.

use spe_isa::{Instruction, LS_SIZE, Quad};
use spe_sim::internal::{ProbeSet, Processor, Recording};
use spe_sim::{Spe, System};

use super::super::access::{MemoryAccess, mark_watches};
use super::super::{Access, Error, SpeState, Watch};
use super::journal::{Effect, Input, Interval, PAGE};

pub(super) struct Replayer {
    spe: Spe,
    /// The real thread as it is now.
    pub(super) present: SpeState,
    cursor: Cursor,
    checkpoint: Option<SeekCheckpoint>,
    breakpoints: Vec<u32>,
}

/// A position in the journal.
#[derive(Clone, Copy)]
struct Cursor {
    /// The instruction count at which its interval starts.
    interval: Option<u64>,
    /// How much of that interval's inputs, effects and data has been replayed.
    inputs: usize,
    effects: usize,
    data: usize,
    answers: [u32; 256],
}

impl Cursor {
    const UNSET: Cursor = Cursor { interval: None, inputs: 0, effects: 0, data: 0, answers: [0; 256] };
}

/// A checkpoint that the replay makes within an interval, to shorten repeated seeks.
struct SeekCheckpoint {
    processor: Processor,
    store: Vec<u8>,
    cursor: Cursor,
}

/// What reverse stepping needs to know of one executed instruction.
#[derive(Clone, Copy)]
pub(super) struct InstructionRecord {
    pub(super) pc: u32,
    pub(super) sp: u32,
    /// The instruction word at the PC, and the one at the address before.
    pub(super) word: u32,
    pub(super) word_before: u32,
}

struct RecordedInputs<'a> {
    inputs: &'a [Input],
    next: &'a mut usize,
    answers: &'a mut [u32; 256],
    watches: &'a [Watch],
    probes: Option<ProbeSet>,
}

impl RecordedInputs<'_> {
    fn answer(&mut self, now: u64, source: u8) -> u32 {
        while let Some(input) = self.inputs.get(*self.next).filter(|input| input.at <= now) {
            self.answers[usize::from(input.source)] = input.value;
            *self.next += 1;
        }
        self.answers[usize::from(source)]
    }
}

impl Recording for RecordedInputs<'_> {
    fn read(&mut self, instructions: u64, channel: u8) -> u32 {
        self.answer(instructions, Input::read(channel))
    }

    fn count(&mut self, instructions: u64, channel: u8) -> u32 {
        self.answer(instructions, Input::count(channel))
    }

    fn probes(&self) -> Option<ProbeSet> {
        self.probes
    }

    fn stops_before(&mut self, instruction: Instruction, pc: u32, registers: &[Quad; 128]) -> bool {
        MemoryAccess::of(instruction, pc, registers)
            .is_some_and(|access| self.watches.iter().any(|it| access.triggers(it)))
    }
}

impl Replayer {
    pub(super) fn new(present: SpeState) -> Result<Replayer, Error> {
        let system = System::new(present.handle.options().clone());
        let mut spe =
            system.create_spe().map_err(|error| Error::System(format!("Cannot replay: {error}")))?;
        spe.prepare_replay(present.program.image());
        spe.set_breakpoints(&[]);
        Ok(Replayer { spe, present, cursor: Cursor::UNSET, checkpoint: None, breakpoints: Vec::new() })
    }

    /// The instruction count that the replay has reached.
    pub(super) fn now(&self) -> u64 {
        self.spe.view().instructions()
    }

    pub(super) fn state(&self) -> SpeState {
        SpeState {
            id: self.present.id,
            handle: self.present.handle.clone(),
            is_past: true,
            ..SpeState::of(&self.spe, &self.present.program)
        }
    }

    pub(super) fn record(&self) -> InstructionRecord {
        let view = self.spe.view();
        let (pc, sp) = (view.pc(), view.registers()[1].preferred());
        InstructionRecord { pc, sp, word: view.word(pc), word_before: view.word(pc.wrapping_sub(4)) }
    }

    /// Makes a checkpoint here, from which [`Self::seek`] replays when it can.
    pub(super) fn save_checkpoint(&mut self) {
        let mut store = vec![0; LS_SIZE as usize];
        self.spe.view().read_ls(0, &mut store);
        self.checkpoint =
            Some(SeekCheckpoint { processor: Processor::of(&self.spe), store, cursor: self.cursor });
    }

    pub(super) fn has_registers_of(&self, processor: &Processor) -> bool {
        self.now() == processor.instructions && *self.spe.view().registers() == processor.registers
    }

    pub(super) fn set_breakpoints(&mut self, addresses: Vec<u32>) {
        if addresses != self.breakpoints {
            self.spe.set_breakpoints(&addresses);
            self.breakpoints = addresses;
        }
    }

    /// Replays up to instruction `count`, which lies in `interval`. Returns `false` if the replay cannot get
    /// there.
    pub(super) fn seek(&mut self, interval: &Interval, count: u64) -> bool {
        let wanted = Some(interval.start.instructions);
        if self.cursor.interval != wanted || self.now() > count {
            let handle = self.spe.handle();
            match &self.checkpoint {
                Some(mark) if mark.cursor.interval == wanted && mark.processor.instructions <= count => {
                    handle.write_ls(0, &mark.store);
                    mark.processor.install(&mut self.spe);
                    self.cursor = mark.cursor;
                }
                _ => {
                    (0..).step_by(PAGE).zip(&interval.pages).for_each(|(at, page)| handle.write_ls(at, page));
                    interval.start.install(&mut self.spe);
                    self.cursor = Cursor { interval: wanted, ..Cursor::UNSET };
                    self.apply_effects(interval, &mut |_| {});
                }
            }
        }
        self.set_breakpoints(Vec::new());
        while self.now() < count && self.advance(interval, count, &[], &mut |_| {}) {}
        self.now() == count
    }

    /// Replays towards instruction `limit`. It returns early at a breakpoint, before a load or store that
    /// triggers one of `watches`, and after each recorded effect. Returns whether it made progress.
    pub(super) fn advance(
        &mut self,
        interval: &Interval,
        limit: u64,
        watches: &[Watch],
        on_access: &mut dyn FnMut(MemoryAccess),
    ) -> bool {
        let next_effect = interval.effects.get(self.cursor.effects).map_or(u64::MAX, |&(at, _)| at);
        let mut inputs = RecordedInputs {
            inputs: &interval.inputs,
            next: &mut self.cursor.inputs,
            answers: &mut self.cursor.answers,
            watches,
            probes: mark_watches(&self.spe, watches),
        };
        let before = self.spe.view().instructions();
        let is_valid = self.spe.replay(&mut inputs, limit.min(next_effect));
        self.apply_effects(interval, on_access);
        is_valid || self.now() != before
    }

    fn apply_effects(&mut self, interval: &Interval, on_access: &mut dyn FnMut(MemoryAccess)) {
        while let Some((_, effect)) =
            interval.effects.get(self.cursor.effects).filter(|&&(at, _)| at <= self.now())
        {
            match *effect {
                Effect::MemoryAccess(access) => {
                    if access.kind == Access::Write {
                        let bytes = &interval.data[self.cursor.data..][..access.size as usize];
                        self.spe.handle().write_ls(access.ls, bytes);
                        self.cursor.data += bytes.len();
                    }
                    on_access(access);
                }
                Effect::Jump { pc, srr0, interrupts_enabled } => {
                    Processor { pc, srr0, interrupts_enabled, ..Processor::of(&self.spe) }
                        .install(&mut self.spe);
                }
            }
            self.cursor.effects += 1;
        }
    }
}
