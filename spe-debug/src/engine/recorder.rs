//! The observer that feeds a thread's journal and its watchpoints.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use spe_isa::Instruction;
use spe_sim::internal::ProbeSet;
use spe_sim::{Direction, Event, Observer, SpeHandle, View};

use super::access::{Accessor, MemoryAccess};
use super::history::{Batch, Input, Journal};
use super::puts::PutRecorder;
use super::{Access, Watch};
use crate::lock;

pub(super) struct Recorder {
    pub(super) handle: SpeHandle,
    /// `None` while recording is off.
    pub(super) journal: Option<Arc<Mutex<Journal>>>,
    pub(super) batch: Batch,
    pub(super) watches: Vec<Watch>,
    pub(super) probes: Option<ProbeSet>,
    /// The transfers and outside writes that have triggered those watches.
    pub(super) accesses: Vec<MemoryAccess>,
    /// Whether it has stopped the run before a load or store that triggers one.
    pub(super) has_stopped: bool,
    /// The instruction count before the latest `wrch`. An access that the `wrch` causes is recorded as coming
    /// after it.
    pub(super) channel_write: Option<u64>,
    pub(super) put_recorder: PutRecorder,
}

impl Recorder {
    #[inline(always)]
    fn is_watched(&self, access: &MemoryAccess) -> bool {
        self.watches.iter().any(|watch| access.triggers(watch))
    }

    /// Brings the journal up to date.
    pub(super) fn flush(&mut self) {
        if !self.batch.is_empty() {
            self.record(|_| {});
        }
    }

    fn record(&mut self, add: impl FnOnce(&mut Journal)) {
        if let Some(journal) = &self.journal {
            let mut journal = lock(journal);
            journal.record_batch(&mut self.batch);
            add(&mut journal);
            if journal.is_interval_full() {
                self.handle.request_supervisor();
            }
        }
    }

    fn on_input(&mut self, input: Input) {
        if self.journal.is_some() {
            self.batch.push_input(input);
            if self.batch.is_full() {
                self.flush();
            }
        }
    }

    #[inline(always)]
    fn on_access(&mut self, spe: &View<'_>, access: MemoryAccess) {
        let at = spe.instructions() + u64::from(self.channel_write == Some(spe.instructions()));
        if self.journal.is_some() {
            self.batch.push_access(spe, at, access);
            if matches!(access.accessor, Accessor::Outside) {
                self.record(|journal| journal.note_outside_write(at));
            } else if self.batch.is_full() {
                self.flush();
            }
        }
        if self.is_watched(&access) {
            self.accesses.push(access);
            self.handle.request_supervisor();
        }
    }
}

impl Observer for Recorder {
    fn needs_instructions(&self) -> bool {
        self.probes.is_some()
    }

    fn probes(&self) -> Option<ProbeSet> {
        self.probes
    }

    fn instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        let access = MemoryAccess::of(instruction, spe.pc(), spe.registers());
        self.has_stopped = access.is_some_and(|access| self.is_watched(&access));
        if self.has_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    #[inline(always)]
    fn event(&mut self, spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        if self.put_recorder.follow(spe, event) {
            self.handle.request_supervisor();
        }
        let at = spe.instructions();
        let write = |ls, size, accessor| MemoryAccess { kind: Access::Write, ls, size, accessor };
        match *event {
            Event::ChannelRead { channel, value } => {
                self.on_input(Input { at, source: Input::read(channel), value })
            }
            Event::ChannelCounted { channel, count } => {
                self.on_input(Input { at, source: Input::count(channel), value: count })
            }
            Event::ChannelWritten { .. } => self.channel_write = Some(at),
            Event::Interrupted { .. } | Event::CallFinished => {
                self.record(|journal| journal.record_jump(spe))
            }
            Event::DmaMoved { command, ls, ea, size } => {
                let accessor = Accessor::Dma(command, ea);
                match command.opcode.direction() {
                    Some(Direction::Get) => self.on_access(spe, write(ls.0, size, accessor)),
                    Some(_) => {
                        self.on_access(spe, MemoryAccess { kind: Access::Read, ls: ls.0, size, accessor })
                    }
                    None => {}
                }
            }
            Event::WrittenByCall { ls, size } => {
                self.on_access(spe, write(ls.0, size, Accessor::LibraryCall))
            }
            Event::WrittenFromOutside { ls, size } => {
                self.on_access(spe, write(ls.0, size, Accessor::Outside))
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
