//! The timing model: an observer that keeps an SPE's clock, and reports it to [listeners](Listener).

mod bus;
mod counter;
mod cycle_log;
mod dma;
mod fetch;
mod listener;
mod pipeline;

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_MS_SYNC_REQ,
    SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX,
};
use spe_isa::{Instruction, LsAddr};
use spe_sim::internal::StartBarrier;
use spe_sim::{DmaCommand, Event, Observer, View};

pub(crate) use self::bus::Bus;
pub use self::counter::CycleCounter;
use self::cycle_log::CycleLog;
pub(crate) use self::cycle_log::{Entry, Pairing, Stall};
use self::dma::Mfc;
pub(crate) use self::listener::{Batch, EventTiming, Listener};
use self::pipeline::Pipeline;

/// The clock rate of the PS3 and the blades.
pub(crate) const CYCLES_PER_SECOND: f64 = 3.2e9;
/// The most instructions between updates of the counter and the listeners.
const BATCH: u64 = 1024;

pub(crate) struct Model {
    pipeline: Pipeline,
    mfc: Mfc,
    cycle_log: CycleLog,
    listeners: Vec<Box<dyn Listener>>,
    start_barrier: Option<Arc<StartBarrier>>,
    pub(crate) counter: CycleCounter,
    /// The kind of stall that idle time is attributed to, or `None` while the SPE is stopped.
    waiting_for: Option<Stall>,
    /// The cycle at which the last atomic command has its status.
    atomic_status: u64,
    /// The cycles for which the SPE was stopped.
    stopped: u64,
}

impl Model {
    pub(crate) fn new(
        spe: &View<'_>,
        bus: Arc<Mutex<Bus>>,
        listeners: Vec<Box<dyn Listener>>,
        start_barrier: Option<Arc<StartBarrier>>,
    ) -> Model {
        Model {
            pipeline: Pipeline::new(spe.cpu()),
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
            stopped: 0,
        }
    }

    #[inline(never)]
    fn flush_batch(&mut self, spe: &View<'_>) {
        let (now, instructions) = (self.pipeline.now(), self.pipeline.instructions());
        let batch = Batch {
            entries: &self.cycle_log.entries,
            instructions: instructions - self.counter.instructions(),
            now,
        };
        self.counter.set(now - self.stopped, instructions);
        self.listeners.iter_mut().for_each(|listener| listener.batch(spe, &batch));
        self.cycle_log.entries.clear();
    }

    fn wait_until(&mut self, cycle: u64, stall: Option<Stall>) {
        let wait = self.pipeline.block_until(cycle);
        match stall {
            _ if wait == 0 => {}
            Some(stall) => self.cycle_log.push(Entry::After(stall, wait)),
            None => {
                self.stopped += wait;
                self.cycle_log.push(Entry::Skip { to: cycle });
            }
        }
    }

    fn apply_event(&mut self, event: &Event<'_>) {
        match *event {
            Event::Loaded(_) => {
                self.pipeline.restart();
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
            Event::DmaCompleted(command) => self.mfc.completed(&command),
            _ => {}
        }
    }
}

impl Observer for Model {
    fn needs_instructions(&self) -> bool {
        true
    }

    fn instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        self.pipeline.issue(LsAddr(spe.pc()), instruction, spe.registers(), &mut self.cycle_log);
        if self.pipeline.instructions().is_multiple_of(BATCH) {
            self.flush_batch(spe);
        }
        ControlFlow::Continue(())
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

        if let (Event::Started, true, Some(start_barrier)) =
            (event, self.pipeline.is_at_start(), &self.start_barrier)
        {
            start_barrier.begin_program(before);
        }
        let timing = EventTiming {
            cycles: before..self.pipeline.now(),
            atomic_end: self.atomic_status,
            yields_to_host,
        };
        self.listeners.iter_mut().for_each(|listener| listener.event(spe, event, &timing));
        ControlFlow::Continue(())
    }

    fn clock(&self) -> Option<u64> {
        Some(self.pipeline.now())
    }

    fn completion_time(&mut self, spe: &View<'_>, command: &DmaCommand) -> Option<u64> {
        Some(self.mfc.schedule(spe, command, self.pipeline.now()))
    }
}
