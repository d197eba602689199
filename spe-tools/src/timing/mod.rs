//! The timing model: an observer that keeps an SPE's clock, and reports it to [listeners](Listener).

mod bus;
mod counter;
mod cycle_log;
mod dma;
mod listener;
mod memoised;
mod pipeline;
mod transitions;

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_MS_SYNC_REQ,
    SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX,
};
use spe_isa::{Class, Instruction, LsAddr};
use spe_sim::internal::{BlockTrace, StartBarrier};
use spe_sim::{DmaCommand, Event, Observer, View};

pub(crate) use self::bus::Bus;
pub use self::counter::CycleCounter;
use self::cycle_log::CycleLog;
pub(crate) use self::cycle_log::{Entry, Issue, Pairing, Stall};
use self::dma::Mfc;
pub(crate) use self::dma::misalignment_cycles;
pub(crate) use self::listener::{Batch, EventTiming, Listener};
use self::memoised::MemoisedPipeline;
pub(crate) use self::pipeline::DOUBLE_STALL;

/// The clock rate of the PS3 and the blades.
pub(crate) const CYCLES_PER_SECOND: f64 = 3.2e9;
/// The counter and the listeners are brought up to date after this many instructions.
const BATCH: u64 = 1024;
const STACK_POINTER: usize = 1;

pub(crate) struct Model {
    pipeline: MemoisedPipeline,
    mfc: Mfc,
    cycle_log: CycleLog,
    listeners: Vec<Box<dyn Listener>>,
    start_barrier: Option<Arc<StartBarrier>>,
    pub(crate) counter: CycleCounter,
    /// The kind of stall that idle time is attributed to, or `None` while the SPE is stopped.
    waiting_for: Option<Stall>,
    /// The cycle at which the last atomic command has its status.
    atomic_status: u64,
    /// The cycle at which the last command to finish or stall did so.
    dma_end: u64,
    /// The cycles for which the SPE was stopped.
    stopped: u64,
    /// The count of instructions at the end of the last batch.
    flushed: u64,
}

impl Model {
    pub(crate) fn new(
        spe: &View<'_>,
        bus: Arc<Mutex<Bus>>,
        listeners: Vec<Box<dyn Listener>>,
        start_barrier: Option<Arc<StartBarrier>>,
    ) -> Model {
        Model {
            pipeline: MemoisedPipeline::new(spe.cpu()),
            mfc: Mfc::new(spe.id(), bus),
            cycle_log: if listeners.iter().any(|listener| listener.needs_entries()) {
                CycleLog::enabled()
            } else {
                CycleLog::default()
            },
            listeners,
            start_barrier,
            counter: CycleCounter::default(),
            waiting_for: None,
            atomic_status: 0,
            dma_end: 0,
            stopped: 0,
            flushed: 0,
        }
    }

    #[inline(never)]
    fn flush_batch(&mut self, spe: &View<'_>) {
        let (now, instructions) = (self.pipeline.now(), self.pipeline.instructions());
        let batch = Batch {
            entries: &self.cycle_log.entries,
            transitions: self.pipeline.transitions(),
            instructions: instructions - std::mem::replace(&mut self.flushed, instructions),
            now,
        };
        self.counter.set(now - self.stopped, instructions);
        self.listeners.iter_mut().for_each(|listener| listener.batch(spe, &batch));
        self.cycle_log.entries.clear();
    }

    #[inline]
    fn flush_full_batch(&mut self, spe: &View<'_>) {
        if self.pipeline.instructions() - self.flushed >= BATCH {
            self.flush_batch(spe);
        }
    }

    fn wait_until(&mut self, cycle: u64, stall: Option<Stall>) {
        if cycle <= self.pipeline.now() {
            return;
        }
        let wait = self.pipeline.pipeline().block_until(cycle);
        match stall {
            Some(stall) => self.cycle_log.push(Entry::Wait(stall, wait)),
            None => {
                self.stopped += wait;
                self.cycle_log.push(Entry::Skip { to: cycle });
            }
        }
    }

    fn apply_event(&mut self, event: &Event<'_>) {
        match *event {
            Event::Loaded(_) => {
                self.pipeline.pipeline().restart();
                self.mfc.reset();
            }
            // A running SPE that is not blocked on a channel can only be waiting for its DMA queue to drain
            // before a library call.
            Event::Started | Event::Unblocked | Event::CallFinished => self.waiting_for = Some(Stall::Dma),
            Event::Stopped(_) => self.waiting_for = None,
            Event::Blocked { channel } => {
                let dma = matches!(
                    channel,
                    MFC_CMD | MFC_RD_TAG_STAT | MFC_RD_LIST_STALL_STAT | MFC_WR_MS_SYNC_REQ
                );
                self.waiting_for = Some(if dma { Stall::Dma } else { Stall::Channel });
            }
            Event::CallStarted { .. } => self.waiting_for = Some(Stall::Refetch),
            Event::IdleUntil { cycle } => self.wait_until(cycle, self.waiting_for),
            Event::DmaIssued(command) if command.opcode.is_immediate() => {
                self.atomic_status = Mfc::atomic(&command, self.pipeline.now().max(self.atomic_status));
            }
            Event::ChannelRead { channel: MFC_RD_ATOMIC_STAT, .. } => {
                self.wait_until(self.atomic_status, Some(Stall::Atomic));
            }
            Event::DmaCompleted(command) if command.opcode.is_immediate() => {
                self.dma_end = self.atomic_status
            }
            Event::DmaCompleted(command) => self.dma_end = self.mfc.completed(&command),
            Event::ListStalled(command) => self.dma_end = self.mfc.stopped_at(&command),
            _ => {}
        }
    }
}

impl Observer for Model {
    fn needs_instructions(&self) -> bool {
        true
    }

    fn follows_blocks(&self) -> bool {
        true
    }

    fn instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        let (pc, registers) = (LsAddr(spe.pc()), spe.registers());
        let issue = self.pipeline.pipeline().issue(pc, instruction, registers[instruction.ra()].preferred());
        if self.cycle_log.is_enabled() {
            self.cycle_log.push(Entry::Instruction(issue));
            if instruction.op().spec().class == Class::Branch {
                // The branch has yet to run, and may put its return address there.
                self.cycle_log.push(Entry::StackPointer(match instruction.writes() {
                    Some(STACK_POINTER) => pc.offset(4).wrapped(),
                    _ => LsAddr(registers[STACK_POINTER].preferred()),
                }));
            }
        }
        self.flush_full_batch(spe);
        ControlFlow::Continue(())
    }

    fn blocks(&mut self, spe: &View<'_>, trace: &BlockTrace<'_>) {
        let mut entries = trace.entries();
        loop {
            entries = self.pipeline.issue_blocks(entries, |id| trace.block(id), &mut self.cycle_log);
            if entries.is_empty() {
                return self.flush_full_batch(spe);
            }
            self.flush_batch(spe);
            self.listeners.iter_mut().for_each(|listener| listener.forget_transitions());
            self.pipeline.forget_transitions();
        }
    }

    fn event(&mut self, spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        let before = self.pipeline.now();
        self.apply_event(event);
        let sends_mail =
            matches!(event, Event::ChannelWritten { channel: SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX, .. });
        // The host may read the counts after these events, and this thread may never run again.
        let yields_to_host = sends_mail || matches!(event, Event::Stopped(_) | Event::CallStarted { .. });
        let is_needed = self.listeners.iter().any(|listener| listener.needs_batch_before(event));
        // A long sleep logs many short waits and no instruction, so the log's length is bounded here too.
        let is_long = self.cycle_log.entries.len() > 4 * BATCH as usize;
        if yields_to_host || is_needed || is_long || matches!(event, Event::Blocked { .. } | Event::Unblocked)
        {
            self.flush_batch(spe);
        }

        if let (Event::Started, Some(start_barrier)) = (event, &self.start_barrier)
            && self.pipeline.pipeline().is_at_start()
        {
            start_barrier.begin_program(before);
        }
        let timing =
            EventTiming { cycles: before..self.pipeline.now(), dma_end: self.dma_end, yields_to_host };
        self.listeners.iter_mut().for_each(|listener| listener.event(spe, event, &timing));
        ControlFlow::Continue(())
    }

    fn clock(&self) -> Option<u64> {
        Some(self.pipeline.now())
    }

    fn allows_late_dma(&self) -> bool {
        true
    }

    fn completion_time(&mut self, spe: &View<'_>, command: &DmaCommand) -> Option<u64> {
        Some(self.mfc.schedule(spe, command, self.pipeline.now()))
    }
}
