//! The checker: an observer that finds DMA races, stack overflows and other mistakes that the chip lets pass.
//!
//! A transfer counts as unfinished until the program has *learnt* that it is over, whenever its data really
//! moved. So what one SPE's program is told does not depend on luck.

mod access;
mod channels;
mod commands;
mod finding;
mod instructions;
mod loads;
mod log;
mod queue;
mod shadow;
mod spans;
mod stack;
mod traffic;
mod transfer;

use std::ops::ControlFlow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spe_abi::calls::LibraryCall;
use spe_isa::Instruction;
use spe_sim::internal::InstructionFilter;
use spe_sim::{DmaCommand, Event, Observer, Spe, Stop, View};

use self::finding::{Finding, Place, Side};
pub use self::finding::{FindingSite, FindingSummary, Kind};
use self::loads::Loads;
pub use self::log::FindingCounts;
pub(crate) use self::log::Log;
use self::queue::Queue;
use self::shadow::Shadow;
use self::stack::Stack;
pub(crate) use self::traffic::Traffic;
use crate::profile::calls;

/// How many instructions a transfer takes if nothing else decides. Were it none, a test of "any" or of the
/// immediate status would vouch for every tag.
const TRANSFER_TIME: u64 = 200;
/// That is slow, so it stops for a program that has issued this many commands since it last made such a test.
const TIMED_TRANSFERS: u64 = 256;

/// What becomes of an SPE's findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Each is printed as it is found, and finishing the session fails.
    Print,
    /// They are kept for [`take_findings`]. Any that nobody takes are printed when the SPE is dropped.
    Hold,
    /// They are kept, and each ends the run with [`Stop::Observer`]: before a load, store or fetch, and just
    /// after a channel instruction.
    HoldAndStop,
}

/// Chooses what becomes of the findings of `spe`, if it is being checked.
pub fn deliver_findings(spe: &mut Spe, delivery: Delivery) {
    if let Some(checker) = spe.observer_mut::<Checker>() {
        checker.delivery = delivery;
    }
}

/// The findings held since the last call. Once taken, a mistake that is made again is held again, except
/// under [`Delivery::HoldAndStop`].
pub fn take_findings(spe: &mut Spe) -> Vec<FindingSummary> {
    let Some(checker) = spe.observer_mut::<Checker>() else { return Vec::new() };
    if checker.delivery == Delivery::Hold {
        checker.seen.clear();
    }
    checker.held.drain(..).map(|(_, summary)| summary).collect()
}

/// Says that the host starts `spe` now, though its run may begin later: whatever other SPEs do meanwhile does
/// not come before it.
pub fn note_start(spe: &mut Spe) {
    if let Some(checker) = spe.observer_mut::<Checker>() {
        checker.traffic.hear_host(checker.id);
        checker.start_is_noted = true;
    }
}

/// A kind of mistake, with the addresses of its two instructions.
type Key = (Kind, u32, u32);

pub(crate) struct Checker {
    id: u32,
    shadow: Shadow,
    queue: Queue,
    loads: Loads,
    stack: Stack,
    calls: calls::Stack,
    traffic: Arc<Traffic>,
    log: Arc<Log>,
    delivery: Delivery,
    /// Whether it chooses when transfers finish.
    pub(crate) delays_transfers: bool,
    /// Whether every instruction needs examining.
    is_wary: bool,
    interest: InstructionFilter,
    start_is_noted: bool,
    /// Whether the library call under way can bring news of other SPEs.
    is_in_informative_call: bool,
    /// The place in the log of each mistake so far.
    seen: FxHashMap<Key, usize>,
    held: Vec<(usize, FindingSummary)>,
    must_stop: bool,
}

impl Checker {
    pub(crate) fn new(id: u32, traffic: Arc<Traffic>, log: Arc<Log>) -> Checker {
        traffic.join(id);
        Checker {
            id,
            shadow: Shadow::new(),
            queue: Queue::default(),
            loads: Loads::default(),
            stack: Stack::default(),
            calls: calls::Stack::default(),
            traffic,
            log,
            delivery: Delivery::Print,
            delays_transfers: false,
            is_wary: true,
            interest: instructions::interest(),
            start_is_noted: false,
            is_in_informative_call: false,
            seen: FxHashMap::default(),
            held: Vec::new(),
            must_stop: false,
        }
    }

    /// The instruction at `pc`, in the calls that are under way.
    fn place(&self, spe: &View<'_>, pc: u32) -> Place {
        Place::new(spe.id(), spe.site(pc), self.calls.return_addresses())
    }

    /// The current instruction as one side of a finding.
    fn here(&self, spe: &View<'_>, action: String) -> Side {
        self.place(spe, spe.pc()).doing(action)
    }

    /// Counts a mistake, and has it described if it is new.
    #[cold]
    fn report(&mut self, key: Key, describe: impl FnOnce(&Checker) -> Finding) {
        if let Some(&index) = self.seen.get(&key) {
            return self.log.repeat(index);
        }
        let finding = describe(self);
        let summary = finding.summary();
        let index = self.log.add(finding);
        let is_new = self.seen.values().all(|&known| known != index);
        if self.seen.len() < log::MAX_FINDINGS * 16 {
            self.seen.insert(key, index);
        }
        match self.delivery {
            Delivery::Print => self.log.print(index, &summary.report),
            _ if is_new && self.held.len() < log::MAX_FINDINGS => {
                self.held.push((index, summary));
                self.must_stop |= self.delivery == Delivery::HoldAndStop;
            }
            _ => {}
        }
    }

    fn flow(&mut self) -> ControlFlow<()> {
        if std::mem::take(&mut self.must_stop) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Whether the library call `stop code`, which has just run, only writes to a file.
fn only_prints(spe: &View<'_>, code: u16) -> bool {
    LibraryCall::decode(code, spe.word(spe.pc())).is_some_and(LibraryCall::only_writes_file)
}

impl Observer for Checker {
    fn needs_instructions(&self) -> bool {
        true
    }

    fn instruction_filter(&self) -> Option<InstructionFilter> {
        Some(self.interest.clone())
    }

    fn instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        self.examine(spe, instruction)
    }

    fn event(&mut self, spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        match *event {
            Event::Loaded(image) => {
                self.forget_transfers();
                self.shadow.load(image);
                (self.stack, self.calls, self.loads) =
                    (Stack::new(image), Default::default(), Loads::default());
                self.seen.clear();
            }
            Event::Started => {
                self.set_wary(true);
                if spe.image().is_some_and(|image| image.entry() == spe.pc()) {
                    self.calls = calls::Stack::default();
                }
                if !std::mem::take(&mut self.start_is_noted) {
                    self.traffic.hear_host(self.id);
                }
            }
            Event::Stopped(Stop::Exit(_)) => {
                self.check_exit(spe);
                self.synchronise();
            }
            // The host gets its turn, and the SPU fetches afresh when it goes on.
            Event::Stopped(stop) if stop.code().is_some() => {
                self.synchronise();
                self.accept_reply();
            }
            Event::CallStarted { code } => self.is_in_informative_call = !only_prints(spe, code),
            Event::WrittenByCall { ls, size } => {
                self.shadow.set_written(ls.0..ls.0.saturating_add(size), true)
            }
            Event::CallFinished => {
                self.synchronise();
                if std::mem::take(&mut self.is_in_informative_call) {
                    self.traffic.hear_everything(self.id);
                }
            }
            Event::Interrupted { .. } => {
                self.stack.was_interrupted = true;
                self.set_wary(true);
            }
            Event::WrittenFromOutside { ls, size } => {
                self.shadow.set_written(ls.0..ls.0 + size, true);
                self.traffic.hear_host(self.id);
                self.accept_reply();
            }
            Event::ChannelRead { channel, value } => self.read_channel(spe, channel, value),
            Event::ChannelCounted { channel, count } => self.count_channel(spe, channel, count),
            Event::ChannelWritten { channel, value } => self.write_channel(spe, channel, value),
            Event::DmaIssued(command) => self.issue(spe, command),
            Event::DmaMoved { command, ls, ea, size } => self.moved(spe, command, ls.0, ea, size),
            Event::ListStalled(command) => self.queue.note_stall(&command),
            Event::ListResumed(command) => self.resume_list(spe, command),
            Event::DmaCompleted(command) => self.queue.note_completion(&command),
            _ => {}
        }
        self.flow()
    }

    fn completion_time(&mut self, spe: &View<'_>, command: &DmaCommand) -> Option<u64> {
        (self.delays_transfers && command.id < self.queue.last_test + TIMED_TRANSFERS)
            .then(|| spe.instructions() + TRANSFER_TIME)
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        self.forget_transfers();
        self.traffic.leave(self.id);
        self.held.iter().for_each(|(index, summary)| self.log.print(*index, &summary.report));
    }
}
