//! The checker: an observer that finds DMA races, stack overflows and other mistakes that the chip ignores.
//!
//! A transfer counts as unfinished until the program has *observed* its completion, for example by reading a
//! tag status, no matter when its data really moved. So the findings for one SPE do not depend on timing.
//!
//! Each rule is a method of [`Checker`] that calls [`Checker::report`], in the file for what it inspects:
//! `loads`, `access` (stores and fetches), `stack`, `channels`, `rules` (MFC commands), `variables`,
//! `updates` (of shared values) or `sharing` (with other SPEs and the host). `finding` lists the kinds of finding.

mod access;
mod allow;
mod backtrace;
mod channels;
mod commands;
mod definedness;
mod finding;
mod happens_before;
mod instructions;
mod loads;
mod log;
mod lookahead;
mod queue;
mod rules;
mod shadow;
mod sharing;
mod slices;
mod spans;
mod stack;
mod transfer;
mod updates;
mod variables;

use std::ops::ControlFlow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spe_abi::calls::LibraryCall;
use spe_isa::channel::MFC_CMD;
use spe_isa::{Instruction, LsAddr};
use spe_sim::internal::ProbeSet;
use spe_sim::{DmaCommand, Event, Observer, Spe, Stop, View};

pub use self::allow::Allowance;
pub use self::backtrace::FindingSite;
use self::backtrace::{Place, Side};
pub(crate) use self::definedness::Definedness;
use self::finding::Finding;
pub use self::finding::{FindingSummary, Kind};
pub(crate) use self::happens_before::HappensBefore;
use self::happens_before::Timeline;
pub use self::happens_before::{HostAccess, HostMonitor, HostOperation, Outbox};
use self::loads::Loads;
pub use self::log::FindingCounts;
pub(crate) use self::log::Log;
use self::queue::Queue;
use self::shadow::Shadow;
pub use self::slices::Share;
use self::stack::Stack;
use self::updates::Updates;
use self::variables::Variables;

/// How many instructions a transfer is delayed by, if no option decides. With no delay, a tag status of kind
/// "any" or "immediate" would show every tag complete, and hide a missing wait.
const TRANSFER_DELAY: u64 = 200;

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

/// Calls `listener` with each new finding of `spe` as it is made, whatever else becomes of it.
pub fn listen_for_findings(spe: &mut Spe, listener: impl Fn(&FindingSummary) + Send + 'static) {
    if let Some(checker) = spe.observer_mut::<Checker>() {
        checker.listener = Some(Box::new(listener));
    }
}

/// The first finding of an SPE that pauses for one.
pub struct Pause {
    /// The instruction at which it was found.
    pub address: u32,
    /// Its message.
    pub report: String,
    /// Whether the run would have gone on.
    pub is_only_pause: bool,
}

/// Has the next finding of `spe` stop the run with [`Stop::Observer`], whatever else becomes of it.
pub fn pause_at_findings(spe: &mut Spe) {
    if let Some(checker) = spe.observer_mut::<Checker>() {
        checker.wants_pause = true;
    }
}

/// The finding that `spe` has paused for.
pub fn take_pause(spe: &mut Spe) -> Option<Pause> {
    spe.observer_mut::<Checker>()?.pause.take()
}

type Listener = Box<dyn Fn(&FindingSummary) + Send>;

/// Takes the findings held since the last call. A mistake that is then made again is held again, except under
/// [`Delivery::HoldAndStop`].
pub fn take_findings(spe: &mut Spe) -> Vec<FindingSummary> {
    let Some(checker) = spe.observer_mut::<Checker>() else { return Vec::new() };
    checker.collect_host_races();
    checker.stop_requested = false;
    if checker.delivery == Delivery::Hold {
        checker.reported.clear();
    }
    checker.held.drain(..).map(|(_, summary)| summary).collect()
}

/// Records that the host starts `spe` now, though its run may begin later. What other SPEs do in between does
/// not happen before that run.
pub fn note_start(spe: &mut Spe) {
    if let Some(checker) = spe.observer_mut::<Checker>() {
        checker.timeline.acquire_start();
        checker.start_is_noted = true;
    }
}

/// Identifies a mistake cheaply: its kind, the address of its instruction, and that of the other one if it
/// has two.
type FindingKey = (Kind, LsAddr, Option<LsAddr>);

pub(crate) struct Checker {
    shadow: Shadow,
    queue: Queue,
    loads: Loads,
    stack: Stack,
    timeline: Timeline,
    updates: Updates,
    variables: Variables,
    /// Present at the deeper level, which must see every instruction.
    pub(crate) definedness: Option<Box<Definedness>>,
    pub(crate) allowances: Vec<Allowance>,
    log: Arc<Log>,
    delivery: Delivery,
    /// Whether the checker chooses when transfers complete; see [`TRANSFER_DELAY`].
    pub(crate) delays_transfers: bool,
    start_is_noted: bool,
    /// Whether the current library call could tell the program what other SPEs have done.
    call_may_synchronise: bool,
    /// The index in the log of each mistake so far, or `None` if it is allowed.
    reported: FxHashMap<FindingKey, Option<usize>>,
    /// How many loads and stores have raced with a transfer.
    racing_accesses: u64,
    held: Vec<(usize, FindingSummary)>,
    listener: Option<Listener>,
    stop_requested: bool,
    wants_pause: bool,
    pause: Option<Pause>,
}

impl Checker {
    pub(crate) fn new(spe: &Spe, happens_before: Arc<HappensBefore>, log: Arc<Log>) -> Checker {
        Checker {
            shadow: Shadow::new(spe.probes()),
            queue: Queue::default(),
            loads: Loads::default(),
            stack: Stack::default(),
            timeline: Timeline::new(happens_before, spe.view().id()),
            updates: Updates::default(),
            variables: Variables::default(),
            definedness: None,
            allowances: Vec::new(),
            log,
            delivery: Delivery::Print,
            delays_transfers: false,
            start_is_noted: false,
            call_may_synchronise: false,
            reported: FxHashMap::default(),
            racing_accesses: 0,
            held: Vec::new(),
            listener: None,
            stop_requested: false,
            wants_pause: false,
            pause: None,
        }
    }

    /// The instruction at `pc`, with the current call stack.
    fn place(&self, spe: &View<'_>, pc: LsAddr) -> Place {
        Place::new(spe.id(), spe.site(pc.0), self.shadow.calls().return_addresses())
    }

    /// The current instruction as one side of a finding.
    fn here(&self, spe: &View<'_>, action: String) -> Side {
        self.place(spe, LsAddr(spe.pc())).with_action(action)
    }

    /// Reports a mistake. `describe` is called only the first time; repeats are just counted.
    #[cold]
    fn report(&mut self, key: FindingKey, describe: impl FnOnce(&Checker) -> Finding) {
        match self.reported.get(&key) {
            Some(&Some(index)) => return self.log.repeat(index),
            Some(None) => return self.pass(key),
            None => {}
        }
        let finding = describe(self);
        if self.allowances.iter().any(|allowance| finding.is_allowed_by(allowance)) {
            self.reported.insert(key, None);
            return self.pass(key);
        }
        let summary = finding.summary(if self.timeline.has_monitored_host() {
            allow::as_call
        } else {
            allow::as_option
        });
        let index = self.log.add(finding);
        let is_new = self.reported.values().all(|&known| known != Some(index));
        if self.reported.len() < log::MAX_FINDINGS * 16 {
            self.reported.insert(key, Some(index));
        }
        if let Some(listener) =
            self.listener.as_ref().filter(|_| is_new && self.held.len() < log::MAX_FINDINGS)
        {
            listener(&summary);
        }
        if std::mem::take(&mut self.wants_pause) {
            let is_only_pause =
                !std::mem::replace(&mut self.stop_requested, true) && self.delivery != Delivery::HoldAndStop;
            self.pause = Some(Pause { address: key.1.0, report: summary.to_string(), is_only_pause });
        }
        match self.delivery {
            Delivery::Print => self.log.print(index, &summary.report),
            _ if is_new && self.held.len() < log::MAX_FINDINGS => {
                self.held.push((index, summary));
                self.stop_requested |= self.delivery == Delivery::HoldAndStop;
            }
            _ => {}
        }
    }

    /// Lets an allowed mistake pass. A stack overflow has already asked for the run to end.
    fn pass(&mut self, (kind, ..): FindingKey) {
        self.stop_requested &= kind != Kind::StackOverflow;
    }

    /// Follows any event but the four that every command has. Keeping these out of line makes those cheap.
    #[inline(never)]
    fn follow_event(&mut self, spe: &View<'_>, event: &Event<'_>) {
        match *event {
            Event::Loaded(image) => {
                self.load_queue(image);
                self.shadow.load(image);
                (self.stack, self.loads) = (Stack::new(image), Loads::default());
                self.shadow.set_stack_floor(self.stack.program_end);
                self.shadow.calls().clear();
                (self.updates, self.variables) = Default::default();
                self.reported.clear();
                self.racing_accesses = 0;
            }
            Event::Started => {
                self.shadow.set_hits_everything(self.needs_every_instruction());
                if spe.image().is_some_and(|image| image.entry() == spe.pc()) {
                    self.shadow.calls().clear();
                }
                if !std::mem::take(&mut self.start_is_noted) {
                    self.timeline.acquire_start();
                }
            }
            Event::Stopped(Stop::Exit(_)) => {
                self.check_exit(spe);
                self.synchronise();
            }
            // The host runs now and may reply to the SPE. The SPU refetches its instructions when it resumes.
            Event::Stopped(stop) if stop.code().is_some() => {
                self.synchronise();
                self.retire_acknowledged();
            }
            Event::Stopped(_) if self.timeline.has_monitored_host() => self.release_unfinished(),
            Event::CallStarted { code } => self.call_may_synchronise = !only_writes_file(spe, code),
            Event::WrittenByCall { ls, size } => {
                self.shadow.mark_initialised(ls.0..ls.0.saturating_add(size))
            }
            Event::CallFinished => {
                self.synchronise();
                if std::mem::take(&mut self.call_may_synchronise) {
                    self.timeline.acquire_all();
                }
            }
            // When a handler pops its frame, that unwrites the live red zone of the code that it interrupted.
            Event::Interrupted { .. } => self.shadow.history_end = self.stack.program_end,
            Event::WrittenFromOutside { ls, size } => {
                self.shadow.mark_initialised(ls.0..ls.0 + size);
                self.timeline.acquire_outside_write();
                self.retire_acknowledged();
            }
            Event::ChannelRead { channel, value } => self.read_channel(spe, channel, value),
            Event::ChannelCounted { channel, count } => self.count_channel(spe, channel, count),
            Event::ChannelWritten { channel, value } => self.write_channel(spe, channel, value),
            Event::ListStalled(command) => self.queue.note_stall(&command),
            Event::ListResumed(command) => self.resume_list(spe, command),
            _ => {}
        }
    }

    fn take_stop_request(&mut self) -> ControlFlow<()> {
        if std::mem::take(&mut self.stop_requested) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// Whether the library call that has just been made with `stop code` only writes to a file.
fn only_writes_file(spe: &View<'_>, code: u16) -> bool {
    LibraryCall::decode(code, spe.word(spe.pc())).is_some_and(LibraryCall::only_writes_file)
}

impl Observer for Checker {
    fn needs_instructions(&self) -> bool {
        true
    }

    fn probes(&self) -> Option<ProbeSet> {
        Some(ProbeSet::All)
    }

    fn instruction(&mut self, spe: &View<'_>, instruction: Instruction) -> ControlFlow<()> {
        if self.definedness.is_some() {
            self.check_values(spe, instruction);
        }
        self.check_instruction(spe, instruction)
    }

    #[inline(always)]
    fn event(&mut self, spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        match *event {
            Event::ChannelWritten { channel: MFC_CMD, .. } => {}
            Event::DmaIssued(ref command) => self.issue(spe, command),
            Event::DmaMoved { ref command, ls, ea, size } => self.moved(spe, command, ls, ea, size),
            Event::DmaCompleted(ref command) => self.queue.note_completion(command),
            _ => self.follow_event(spe, event),
        }
        self.collect_host_races();
        if self.definedness.is_some() {
            self.check_values_of_event(spe, event);
        }
        self.take_stop_request()
    }

    fn needs_elements(&self, list: &DmaCommand) -> bool {
        self.definedness.is_some() || self.queue.follows_elements(list)
    }

    fn completion_time(&mut self, spe: &View<'_>, command: &DmaCommand) -> Option<u64> {
        (self.delays_transfers && command.id < self.queue.delay_until)
            .then(|| spe.instructions() + TRANSFER_DELAY)
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        self.forget_transfers();
        self.collect_host_races();
        self.held.iter().for_each(|(index, summary)| self.log.print(*index, &summary.report));
    }
}
