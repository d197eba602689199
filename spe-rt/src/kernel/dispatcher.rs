//! Gives launches to idle SPEs, and ends their events when the SPEs have answered.
//!
//! The SPEs of a launch claim its groups from a shared counter, so a fast one does more of them. An SPE that
//! finds none left goes on to the next launch, while the others finish theirs.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crossbeam_channel::TryRecvError;
use ppu_host::internal::{Receipt, Receipts, address};

use super::fault;
use super::launch::Launch;
use crate::resident::Resident;
use crate::service_thread::Inbox;
use crate::{Buffer, Error, Event, Machine, Program, Result, Status};

/// A flag in the low bit of a launch block's address. It asks the SPE to answer through the interrupt
/// mailbox.
const ANSWER_BY_INTERRUPT: u32 = 1;

/// A launch that SPEs have begun.
struct Job {
    event: Event,
    launch: Box<Launch>,
    block: Buffer<u8>,
    address: u32,
    /// How many more SPEs could find a group to run.
    spes_wanted: usize,
}

#[derive(Default)]
struct Spe {
    /// None until it is needed, and again after a fault.
    resident: Option<Resident>,
    /// The key of the job that it is running.
    job: Option<u64>,
}

pub(crate) struct Dispatcher {
    machine: Machine,
    receipts: Arc<Receipts>,
    /// Declared first, so that the SPEs are dropped before the memory that they use.
    spes: Vec<Spe>,
    /// The running launches, keyed by the ordinals of their events.
    jobs: BTreeMap<u64, Job>,
    waiting: VecDeque<(Event, Box<Launch>)>,
    /// Launch blocks kept for reuse, since mapping a new one takes longer than a small launch.
    spare_blocks: Vec<Buffer<u8>>,
}

enum Message {
    Launch((Event, Box<Launch>)),
    Answer(usize, ppu_host::Result<u32>),
    Closed,
}

impl Dispatcher {
    pub(crate) fn new(machine: &Machine, spe_count: usize, receipts: &Arc<Receipts>) -> Dispatcher {
        Dispatcher {
            machine: machine.clone(),
            receipts: receipts.clone(),
            spes: std::iter::repeat_with(Spe::default).take(spe_count).collect(),
            jobs: BTreeMap::new(),
            waiting: VecDeque::new(),
            spare_blocks: Vec::new(),
        }
    }

    /// The body of a device's thread for launches.
    pub(crate) fn serve(mut self, mut launches: Inbox<(Event, Box<Launch>)>) {
        loop {
            match self.next_message(&mut launches) {
                Message::Launch(launch) => self.waiting.push_back(launch),
                Message::Answer(spe, answer) => self.handle_answer(spe, answer),
                Message::Closed => return self.abandon(),
            }
            self.schedule();
        }
    }

    fn next_message(&self, launches: &mut Inbox<(Event, Box<Launch>)>) -> Message {
        if self.jobs.is_empty() {
            return launches.next().map_or(Message::Closed, Message::Launch);
        }
        let answer =
            |(index, spe): (_, &Spe)| Some(Message::Answer(index, spe.resident.as_ref()?.try_answer()?));
        let message = || {
            self.spes.iter().enumerate().find_map(answer).or_else(|| match launches.try_next() {
                Ok(launch) => Some(Message::Launch(launch)),
                Err(TryRecvError::Disconnected) => Some(Message::Closed),
                Err(TryRecvError::Empty) => None,
            })
        };
        loop {
            // A deadlock ends the runs of the jobs' SPEs, and so arrives as their answer.
            if let Ok(Some(message)) = self.machine.wait_until(None, String::new, message) {
                return message;
            }
        }
    }

    fn schedule(&mut self) {
        while self.spes.iter().any(|spe| spe.job.is_none()) {
            if let Some((&key, _)) = self.jobs.iter().find(|(_, job)| job.spes_wanted != 0) {
                self.assign_spe(key).unwrap_or_else(|error| self.fail(key, error.into(), None));
            } else if let Some((event, launch)) = self.waiting.pop_front() {
                event.advance(Status::Running);
                self.begin(&event, launch).unwrap_or_else(|error| event.end(Err(error)));
            } else {
                return;
            }
        }
    }

    fn begin(&mut self, event: &Event, launch: Box<Launch>) -> Result<()> {
        let spes_wanted = self.spes.len().min(launch.grid.group_count() as usize);
        if spes_wanted == 0 {
            event.end(Ok(()));
            return Ok(());
        }
        let block = match self.spare_blocks.pop().filter(|block| block.len() >= launch.block_len()) {
            Some(block) => block,
            None => self.machine.buffer(launch.block_len().next_multiple_of(4096))?,
        };
        let address = address(&self.machine, &block)?.low();
        launch.write_block(&block, address, spes_wanted)?;
        self.jobs.insert(event.ordinal(), Job { event: event.clone(), launch, block, address, spes_wanted });
        Ok(())
    }

    /// Assigns one idle SPE to a job. It prefers one that has the job's program loaded, and then one with no
    /// program.
    fn assign_spe(&mut self, key: u64) -> ppu_host::Result<()> {
        let Some(job) = self.jobs.get_mut(&key) else { return Ok(()) };
        let program = &job.launch.kernel.program;
        let cost = |spe: &&mut Spe| {
            spe.resident.as_ref().map_or(1, |resident| 2 * u8::from(!resident.runs(program)))
        };
        let Some(spe) = self.spes.iter_mut().filter(|spe| spe.job.is_none()).min_by_key(cost) else {
            return Ok(());
        };
        job.spes_wanted -= 1;
        spe.job = Some(key);
        spe.prepare(&self.machine, &self.receipts, program)?.send(job.address | ANSWER_BY_INTERRUPT)
    }

    fn handle_answer(&mut self, index: usize, answer: ppu_host::Result<u32>) {
        let spe = &mut self.spes[index];
        let (Some(key), Some(resident)) = (spe.job, &spe.resident) else {
            // Something has ended an idle SPE's run, such as the simulator's time-out.
            spe.resident = None;
            return;
        };
        let Some(job) = self.jobs.get_mut(&key) else { return };
        if let Err(cause) = answer {
            let error = fault::explain(&job.launch, &resident.context, &cause);
            return self.fail(key, error, Receipt::of(&cause).cloned());
        }
        spe.job = None;
        job.spes_wanted = 0;
        if self.spes.iter().all(|spe| spe.job != Some(key)) {
            self.retire(key).inspect(|event| event.end(Ok(())));
        }
    }

    /// Fails a job. All its SPEs are stopped first, since they may be waiting for the one that failed.
    fn fail(&mut self, key: u64, error: Error, receipt: Option<Receipt>) {
        self.spes.iter_mut().filter(|spe| spe.job == Some(key)).for_each(|spe| *spe = Spe::default());
        if let Some(event) = self.retire(key) {
            event.fail(error, receipt);
        }
    }

    /// Frees what a job holds, and gives its event.
    fn retire(&mut self, key: u64) -> Option<Event> {
        let Job { event, block, .. } = self.jobs.remove(&key)?;
        self.spare_blocks.push(block);
        Some(event)
    }

    fn abandon(mut self) {
        self.spes.iter().flat_map(|spe| &spe.resident).for_each(|resident| resident.context.cancel());
        self.spes.clear();
        let running = self.jobs.into_values().map(|job| job.event);
        running
            .chain(self.waiting.into_iter().map(|(event, _)| event))
            .for_each(|event| event.end(Err(Error::Abandoned)));
    }
}

impl Spe {
    fn prepare(
        &mut self,
        machine: &Machine,
        receipts: &Arc<Receipts>,
        program: &Program,
    ) -> ppu_host::Result<&Resident> {
        let reused =
            self.resident.take().filter(|resident| resident.context.is_running()).and_then(|mut resident| {
                (resident.runs(program) || resident.switch_to(program).is_ok()).then_some(resident)
            });
        Ok(self.resident.insert(reused.map_or_else(|| Resident::start(machine, receipts, program, ()), Ok)?))
    }
}
