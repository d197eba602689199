//! Replays a journal on a private SPE, which nothing else can see.

use spe_isa::{Instruction, LS_SIZE, Quad};
use spe_sim::internal::{Processor, Recording};
use spe_sim::{Spe, System};

use super::super::lookout::Touch;
use super::super::{Access, Error, SpeState, Watch};
use super::journal::{Chapter, Effect, Input, PAGE};

pub(super) struct Player {
    spe: Spe,
    /// The real thread as it is now.
    pub(super) present: SpeState,
    cursor: Cursor,
    bookmark: Option<Bookmark>,
    breakpoints: Vec<u32>,
}

/// A place in the journal.
#[derive(Clone, Copy)]
struct Cursor {
    /// The count at which its chapter starts.
    chapter: Option<u64>,
    /// How much of that chapter's inputs, effects and data has been used.
    inputs: usize,
    effects: usize,
    data: usize,
    answers: [u32; 256],
}

impl Cursor {
    const NOWHERE: Cursor = Cursor { chapter: None, inputs: 0, effects: 0, data: 0, answers: [0; 256] };
}

/// A checkpoint in the middle of a chapter.
struct Bookmark {
    processor: Processor,
    store: Vec<u8>,
    cursor: Cursor,
}

/// What a walk backward needs to know of one moment.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub(super) pc: u32,
    pub(super) sp: u32,
    /// The instruction at the PC, and the one at the address before.
    pub(super) word: u32,
    pub(super) word_before: u32,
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

impl Recording for Cues<'_> {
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
        let system = System::new(present.handle.options().clone());
        let mut spe =
            system.create_spe().map_err(|error| Error::System(format!("Cannot replay: {error}")))?;
        spe.prepare_replay(present.program.image());
        spe.set_breakpoints(&[]);
        Ok(Player { spe, present, cursor: Cursor::NOWHERE, bookmark: None, breakpoints: Vec::new() })
    }

    /// Instructions completed.
    pub(super) fn now(&self) -> u64 {
        self.spe.view().instructions()
    }

    pub(super) fn state(&self) -> SpeState {
        SpeState {
            handle: self.present.handle.clone(),
            is_past: true,
            ..SpeState::of(&self.spe, &self.present.program)
        }
    }

    pub(super) fn footprint(&self) -> Footprint {
        let view = self.spe.view();
        let (pc, sp) = (view.pc(), view.registers()[1].preferred());
        Footprint { pc, sp, word: view.word(pc), word_before: view.word(pc.wrapping_sub(4)) }
    }

    /// Makes this the place from which [`Self::seek`] starts again, where it can.
    pub(super) fn set_bookmark(&mut self) {
        let mut store = vec![0; LS_SIZE as usize];
        self.spe.view().read_ls(0, &mut store);
        self.bookmark = Some(Bookmark { processor: Processor::of(&self.spe), store, cursor: self.cursor });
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

    /// Goes to `count`, which lies in `chapter`. Says `false` if the replay cannot get there.
    pub(super) fn seek(&mut self, chapter: &Chapter, count: u64) -> bool {
        let wanted = Some(chapter.start.instructions);
        if self.cursor.chapter != wanted || self.now() > count {
            let handle = self.spe.handle();
            match &self.bookmark {
                Some(mark) if mark.cursor.chapter == wanted && mark.processor.instructions <= count => {
                    handle.write_ls(0, &mark.store);
                    mark.processor.install(&mut self.spe);
                    self.cursor = mark.cursor;
                }
                _ => {
                    (0..).step_by(PAGE).zip(&chapter.pages).for_each(|(at, page)| handle.write_ls(at, page));
                    chapter.start.install(&mut self.spe);
                    self.cursor = Cursor { chapter: wanted, ..Cursor::NOWHERE };
                    self.apply_effects(chapter, &mut |_| {});
                }
            }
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
        let next_effect = chapter.effects.get(self.cursor.effects).map_or(u64::MAX, |&(at, _)| at);
        let mut cues = Cues {
            inputs: &chapter.inputs,
            next: &mut self.cursor.inputs,
            answers: &mut self.cursor.answers,
            watches,
        };
        let before = self.spe.view().instructions();
        let is_valid = self.spe.replay(&mut cues, limit.min(next_effect));
        self.apply_effects(chapter, touched);
        is_valid || self.now() != before
    }

    fn apply_effects(&mut self, chapter: &Chapter, touched: &mut dyn FnMut(Touch)) {
        while let Some((_, effect)) =
            chapter.effects.get(self.cursor.effects).filter(|&&(at, _)| at <= self.now())
        {
            match *effect {
                Effect::Touch(touch) => {
                    if touch.access == Access::Write {
                        let bytes = &chapter.data[self.cursor.data..][..touch.size as usize];
                        self.spe.handle().write_ls(touch.ls, bytes);
                        self.cursor.data += bytes.len();
                    }
                    touched(touch);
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
