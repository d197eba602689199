//! Gives launches to idle SPEs, and ends their events when the SPEs have answered.
//!
//! The SPEs of a launch claim its groups from a shared counter, so a fast one does more of them. An SPE that
//! finds none left goes on to the next launch, while the others finish theirs.

use std::collections::{BTreeMap, VecDeque};

use crossbeam_channel::{Receiver, TryRecvError};
use ppu_host::internal::address;

use super::fault;
use super::launch::Launch;
use crate::resident::{self, Resident};
use crate::{Buffer, Error, Event, Machine, Program, Result, Status, waiting};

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

struct Dispatcher {
    machine: Machine,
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

/// The body of a device's thread for launches.
pub(crate) fn serve(machine: Machine, spe_count: usize, launches: &Receiver<(Event, Box<Launch>)>) {
    let mut dispatcher = Dispatcher {
        machine,
        spes: std::iter::repeat_with(Spe::default).take(spe_count).collect(),
        jobs: BTreeMap::new(),
        waiting: VecDeque::new(),
        spare_blocks: Vec::new(),
    };
    loop {
        match dispatcher.next_message(launches) {
            Some(Message::Launch(launch)) => dispatcher.waiting.push_back(launch),
            Some(Message::Answer(spe, answer)) => dispatcher.handle_answer(spe, answer),
            Some(Message::Closed) | None => return dispatcher.abandon(),
        }
        dispatcher.schedule();
    }
}

impl Dispatcher {
    fn next_message(&self, launches: &Receiver<(Event, Box<Launch>)>) -> Option<Message> {
        let channels = || {
            let mut channels = resident::channels(self.spes.iter().flat_map(|spe| &spe.resident));
            channels.recv(launches);
            channels
        };
        waiting::receive(channels, None, || {
            let answer =
                |(index, spe): (_, &Spe)| Some(Message::Answer(index, spe.resident.as_ref()?.try_answer()?));
            self.spes.iter().enumerate().find_map(answer).or_else(|| match launches.try_recv() {
                Ok(launch) => Some(Message::Launch(launch)),
                Err(TryRecvError::Disconnected) => Some(Message::Closed),
                Err(TryRecvError::Empty) => None,
            })
        })
    }

    fn schedule(&mut self) {
        while self.spes.iter().any(|spe| spe.job.is_none()) {
            if let Some((&key, _)) = self.jobs.iter().find(|(_, job)| job.spes_wanted != 0) {
                self.assign_spe(key).unwrap_or_else(|error| self.fail(key, error.into()));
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
        spe.prepare(&self.machine, program)?.send(job.address | ANSWER_BY_INTERRUPT)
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
            return self.fail(key, error);
        }
        spe.job = None;
        job.spes_wanted = 0;
        if self.spes.iter().all(|spe| spe.job != Some(key)) {
            self.end(key, Ok(()));
        }
    }

    /// Fails a job. All its SPEs are stopped first, since they may be waiting for the one that failed.
    fn fail(&mut self, key: u64, error: Error) {
        self.spes.iter_mut().filter(|spe| spe.job == Some(key)).for_each(|spe| *spe = Spe::default());
        self.end(key, Err(error));
    }

    fn end(&mut self, key: u64, outcome: Result<()>) {
        if let Some(Job { event, launch, block, .. }) = self.jobs.remove(&key) {
            drop(launch);
            self.spare_blocks.push(block);
            event.end(outcome);
        }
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
    fn prepare(&mut self, machine: &Machine, program: &Program) -> ppu_host::Result<&Resident> {
        let reused =
            self.resident.take().filter(|resident| resident.context.is_running()).and_then(|mut resident| {
                (resident.runs(program) || resident.switch_to(program).is_ok()).then_some(resident)
            });
        Ok(self.resident.insert(reused.map_or_else(|| Resident::start(machine, program, ()), Ok)?))
    }
}
