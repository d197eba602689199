//! Replays a journal on a private SPE, which nothing else can see.

use spe_isa::{Instruction, Quad};
use spe_sim::internal::{Processor, Script, prepare_replay, replay, set_breakpoints, system_of};
use spe_sim::{Spe, System};

use super::super::lookout::Touch;
use super::super::{Access, Error, SpeState, Watch};
use super::journal::{Chapter, Effect, Input, PAGE};

pub(super) struct Player {
    spe: Spe,
    /// The real thread as it is now.
    pub(super) present: SpeState,
    /// The count at which the chapter being played starts.
    chapter: Option<u64>,
    /// How much of its inputs, effects and data has been used.
    inputs: usize,
    effects: usize,
    data: usize,
    answers: [u32; 256],
    breakpoints: Vec<u32>,
}

struct Cues<'a> {
    inputs: &'a [Input],
    next: &'a mut usize,
    answers: &'a mut [u32; 256],
    watches: &'a [Watch],
}

impl Cues<'_> {
    fn answer(&mut self, now: u64, source: u8) -> u32 {
        while let Some(input) = self.inputs.get(*self.next).filter(|input| input.at <= now) {
            self.answers[usize::from(input.source)] = input.value;
            *self.next += 1;
        }
        self.answers[usize::from(source)]
    }
}

impl Script for Cues<'_> {
    fn read(&mut self, instructions: u64, channel: u8) -> u32 {
        self.answer(instructions, Input::read(channel))
    }

    fn count(&mut self, instructions: u64, channel: u8) -> u32 {
        self.answer(instructions, Input::count(channel))
    }

    fn needs_instructions(&self) -> bool {
        !self.watches.is_empty()
    }

    fn stops_before(&mut self, instruction: Instruction, pc: u32, registers: &[Quad; 128]) -> bool {
        Touch::of(instruction, pc, registers)
            .is_some_and(|touch| self.watches.iter().any(|it| touch.concerns(it)))
    }
}

impl Player {
    pub(super) fn new(present: SpeState) -> Result<Player, Error> {
        let system = System::new(system_of(&present.handle).options().clone());
        let mut spe =
            system.create_spe().map_err(|error| Error::System(format!("Cannot replay: {error}")))?;
        prepare_replay(&mut spe, present.program.image());
        set_breakpoints(&mut spe, &[]);
        let (inputs, effects, data, breakpoints) = Default::default();
        Ok(Player { spe, present, chapter: None, inputs, effects, data, answers: [0; 256], breakpoints })
    }

    /// Instructions completed.
    pub(super) fn now(&self) -> u64 {
        self.spe.view().instructions()
    }

    pub(super) fn state(&self) -> SpeState {
        SpeState { handle: self.present.handle.clone(), ..SpeState::of(&self.spe, &self.present.program) }
    }

    pub(super) fn pc_and_sp(&self) -> (u32, u32) {
        (self.spe.view().pc(), self.spe.view().registers()[1].preferred())
    }

    pub(super) fn has_registers_of(&self, processor: &Processor) -> bool {
        self.now() == processor.instructions && *self.spe.view().registers() == processor.registers
    }

    pub(super) fn set_breakpoints(&mut self, addresses: Vec<u32>) {
        if addresses != self.breakpoints {
            set_breakpoints(&mut self.spe, &addresses);
            self.breakpoints = addresses;
        }
    }

    /// Goes to `count`, which lies in `chapter`. Says `false` if the replay cannot get there.
    pub(super) fn seek(&mut self, chapter: &Chapter, count: u64) -> bool {
        if self.chapter != Some(chapter.start.instructions) || self.now() > count {
            let handle = self.spe.handle();
            for (index, page) in chapter.pages.iter().enumerate() {
                handle.write_ls((index * PAGE) as u32, page);
            }
            chapter.start.install(&mut self.spe);
            self.chapter = Some(chapter.start.instructions);
            (self.inputs, self.effects, self.data) = (0, 0, 0);
            self.apply_effects(chapter, &mut |_| {});
        }
        self.set_breakpoints(Vec::new());
        while self.now() < count && self.advance(chapter, count, &[], &mut |_| {}) {}
        self.now() == count
    }

    /// Runs towards `limit`, and returns early at a breakpoint, before a load or store that concerns
    /// `watches`, and after whatever came from outside. Says whether it got anywhere.
    pub(super) fn advance(
        &mut self,
        chapter: &Chapter,
        limit: u64,
        watches: &[Watch],
        touched: &mut dyn FnMut(Touch),
    ) -> bool {
        let next_effect = chapter.effects.get(self.effects).map_or(u64::MAX, |&(at, _)| at);
        let mut cues =
            Cues { inputs: &chapter.inputs, next: &mut self.inputs, answers: &mut self.answers, watches };
        let before = self.spe.view().instructions();
        let is_valid = replay(&mut self.spe, &mut cues, limit.min(next_effect));
        self.apply_effects(chapter, touched);
        is_valid || self.now() != before
    }

    fn apply_effects(&mut self, chapter: &Chapter, touched: &mut dyn FnMut(Touch)) {
        while let Some((_, effect)) = chapter.effects.get(self.effects).filter(|&&(at, _)| at <= self.now()) {
            match *effect {
                Effect::Touch(touch) => {
                    if touch.access == Access::Write {
                        let bytes = &chapter.data[self.data..][..touch.size as usize];
                        self.spe.handle().write_ls(touch.ls, bytes);
                        self.data += bytes.len();
                    }
                    touched(touch);
                }
                Effect::Jump { pc, srr0, interrupts_enabled } => {
                    Processor { pc, srr0, interrupts_enabled, ..Processor::of(&self.spe) }
                        .install(&mut self.spe);
                }
            }
            self.effects += 1;
        }
    }
}
