//! The observer that feeds a thread's journal and its watchpoints.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use spe_isa::Instruction;
use spe_sim::{Direction, Event, Observer, SpeHandle, View};

use super::history::{Input, Journal};
use super::lookout::{Touch, Toucher};
use super::{Access, Watch};
use crate::lock;

pub(super) struct Recorder {
    pub(super) handle: SpeHandle,
    /// Absent while nothing is recorded.
    pub(super) journal: Option<Arc<Mutex<Journal>>>,
    pub(super) watches: Vec<Watch>,
    /// Transfers and outside writes that concern them.
    pub(super) touches: Vec<Touch>,
    /// Whether it has stopped the run before a load or store that does.
    pub(super) has_stopped: bool,
    /// The count before the latest `wrch`. What that sets off is seen only after it.
    pub(super) channel_write: Option<u64>,
}

impl Recorder {
    fn is_watched(&self, touch: &Touch) -> bool {
        self.watches.iter().any(|watch| touch.concerns(watch))
    }

    fn record(&self, add: impl FnOnce(&mut Journal)) {
        if let Some(journal) = &self.journal {
            let mut journal = lock(journal);
            add(&mut journal);
            if journal.needs_attention() {
                self.handle.request_supervisor();
            }
        }
    }

    fn touched(&mut self, spe: &View<'_>, touch: Touch) {
        let at = spe.instructions() + u64::from(self.channel_write == Some(spe.instructions()));
        self.record(|journal| journal.note_touch(spe, at, touch));
        if self.is_watched(&touch) {
            self.touches.push(touch);
            self.handle.request_supervisor();
        }
    }
}

impl Observer for Recorder {
    fn needs_instructions(&self) -> bool {
        !self.watches.is_empty()
    }

    fn instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        let touch = Touch::of(instruction, spe.pc(), spe.registers());
        self.has_stopped = touch.is_some_and(|touch| self.is_watched(&touch));
        if self.has_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn event(&mut self, spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        let at = spe.instructions();
        let write = |ls, size, by| Touch { access: Access::Write, ls, size, by };
        match *event {
            Event::ChannelRead { channel, value } => {
                self.record(|journal| journal.note_input(Input { at, source: Input::read(channel), value }));
            }
            Event::ChannelCounted { channel, count } => {
                let input = Input { at, source: Input::count(channel), value: count };
                self.record(|journal| journal.note_input(input));
            }
            Event::ChannelWritten { .. } => self.channel_write = Some(at),
            Event::Interrupted { .. } | Event::CallFinished => self.record(|journal| journal.note_jump(spe)),
            Event::DmaMoved { command, ls, ea, size } => {
                let by = Toucher::Dma(command, ea);
                match command.opcode.direction() {
                    Some(Direction::Get) => self.touched(spe, write(ls.0, size, by)),
                    Some(_) => self.touched(spe, Touch { access: Access::Read, ls: ls.0, size, by }),
                    None => {}
                }
            }
            Event::WrittenByCall { ls, size } => self.touched(spe, write(ls.0, size, Toucher::LibraryCall)),
            Event::WrittenFromOutside { ls, size } => self.touched(spe, write(ls.0, size, Toucher::Outside)),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
