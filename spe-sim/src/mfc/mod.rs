//! The memory flow controller: the SPU's command queue, its ordering rules and its tag groups.
//!
//! [`Mfc::issue`] checks a command and queues it. [`Mfc::run_due`] runs it when its time and order allow, or
//! [`Mfc::run_next_while_idle`] does if the SPU blocks first. Both call `execute`, which moves the data through
//! the [`Dmac`]. Before all that comes one fast case, [`Mfc::try_fast_transfer`], for a plain transfer that
//! nothing could delay or observe.
//!
//! As on the chip, `getllar`, `putllc` and `putlluc` skip the queue, and a host's proxy commands have a way of
//! their own, in `spe/problem_state.rs`, to a [`Dmac`].

pub(crate) mod dmac;
mod execute;
mod spin;

use spe_isa::mfc::{
    CommandKind, Direction, DmaCommand, DmaError, DmaErrorClass, DmaOrder, QUEUE_DEPTH, Queue, Tag,
    TagRequest, check_transfer,
};
use spe_isa::{Ea, LsAddr, event};

use self::dmac::Dmac;
use self::execute::Progress;
use self::spin::SpinDetector;
use crate::cpu::spu::Spu;
use crate::observe::event::Event;
use crate::observe::fault::ListElement;
use crate::random::Random;

/// How many instructions a late command takes if nothing waits for it.
const LATE_DELAY: u64 = 50_000;
/// A random delay is below 2 to this power.
const RANDOM_DELAY_BITS: u64 = 14;

/// When a queued MFC command moves its data. Fences and barriers hold under each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completion {
    /// As it is issued.
    Immediate,
    /// When the SPU waits for its tag, blocks on another channel or stops, or else 50,000 instructions later.
    Late,
    /// After a delay that the seed chooses.
    Random,
}

/// What an MFC needs from the rest of its SPE.
pub(crate) trait MfcContext {
    /// Whether any observer is attached.
    fn is_observed(&self) -> bool;

    /// Tells the observers, if there are any.
    fn emit<'a>(&mut self, spu: &Spu, event: impl FnOnce() -> Event<'a>);

    /// Simulated time, in cycles.
    fn now(&self, spu: &Spu) -> u64;

    /// Whether an observer keeps that time.
    fn has_clock(&self) -> bool;

    /// Moves that time on to `cycle`.
    fn idle_until(&mut self, spu: &Spu, cycle: u64);

    /// Lets SPEs that are behind in time run, before this one does something that they could see.
    fn yield_to_earlier_spes(&self);

    /// When an observer wants `command` to move its data, if one has a view on that.
    fn completion_time(&mut self, spu: &Spu, command: &DmaCommand) -> Option<u64>;

    /// Makes the engine return to the run loop, which then works out its next deadline.
    fn request_exit(&self);

    /// Makes the run end with the fault of `command`, unless there is a fault already.
    fn raise_fault(&mut self, command: DmaCommand, element: Option<ListElement>, error: DmaError);

    /// Whether a fault is about to end the run.
    fn has_fault(&self) -> bool;
}

/// A command that has not finished.
pub(crate) struct Entry {
    pub(crate) command: DmaCommand,
    kind: CommandKind,
    /// It waits for the commands with its tag whose ids are below this.
    after_in_tag: u64,
    /// It waits for all commands whose ids are below this.
    after_in_queue: u64,
    /// The time at which it runs, if its order allows.
    due: u64,
    /// How far it has got, if it has a list.
    cursor: ListCursor,
    pub(crate) stalled: bool,
}

/// The next element of a list, and the local-store address for its data.
#[derive(Clone, Copy)]
struct ListCursor {
    index: u32,
    ls: LsAddr,
}

pub(crate) struct Mfc {
    pub(crate) dmac: Dmac,
    /// In order of id.
    pub(crate) queue: Vec<Entry>,
    completion: Completion,
    random: Random,
    /// Commands issued, which is also the next id.
    pub(crate) issued: u64,
    pub(crate) bytes_moved: u64,
    /// The id of the latest barrier of each tag group, and of the whole queue.
    tag_barriers: [u64; Tag::COUNT],
    queue_barrier: u64,
    pub(crate) tag_mask: u32,
    pub(crate) tag_request: Option<TagRequest>,
    pub(crate) tag_status: Option<u32>,
    pub(crate) stalled_tags: u32,
    pub(crate) atomic_status: Option<u32>,
    /// A multisource synchronisation waits for the commands whose ids are below this.
    pub(crate) sync_before: Option<u64>,
    /// Events that the channels have yet to collect.
    pub(crate) raised: u32,
    pub(crate) spin: SpinDetector,
    /// The effective address of the latest command.
    last_ea: Ea,
}

impl Mfc {
    pub(crate) fn new(dmac: Dmac, completion: Completion, random: Random) -> Mfc {
        Mfc {
            dmac,
            queue: Vec::new(),
            completion,
            random,
            issued: 0,
            bytes_moved: 0,
            tag_barriers: [0; Tag::COUNT],
            queue_barrier: 0,
            tag_mask: 0,
            tag_request: None,
            tag_status: None,
            stalled_tags: 0,
            atomic_status: None,
            sync_before: None,
            raised: 0,
            spin: SpinDetector::default(),
            last_ea: Ea(0),
        }
    }

    #[inline]
    pub(crate) fn free_slots(&self) -> u32 {
        (QUEUE_DEPTH - self.queue.len()) as u32
    }

    /// The fast case: finishes a plain, valid transfer to or from ordinary memory at once. If this gives
    /// `false`, the command is still to be issued. The queue must be empty, and no observer attached.
    #[inline(always)]
    pub(crate) fn try_fast_transfer(&mut self, spu: &Spu, command: &DmaCommand) -> bool {
        let &DmaCommand { opcode, ls, ea, size, tag, .. } = command;
        let Some(direction) = opcode.plain_direction() else { return false };
        let is_done = self.completion == Completion::Immediate
            && tag.is_valid()
            && check_transfer(ls, ea, size).is_ok()
            && self.dmac.try_fast_transfer(direction, ls, ea, size);
        if is_done {
            self.bytes_moved += u64::from(size);
            self.count_issue(spu, command);
        }
        is_done
    }

    #[inline(always)]
    fn count_issue(&mut self, spu: &Spu, command: &DmaCommand) {
        self.issued += 1;
        // Getting the same few bytes over and over is how a program waits for a flag.
        if std::mem::replace(&mut self.last_ea, command.ea) == command.ea
            && command.opcode.plain_direction() == Some(Direction::Get)
            && command.size <= 128
        {
            self.spin.record_possible_poll(spu);
        }
    }

    /// Takes a command, for which there is a free slot.
    pub(crate) fn issue(&mut self, spu: &Spu, context: &mut impl MfcContext, command: DmaCommand) {
        self.count_issue(spu, &command);
        let kind = match command.validate(Queue::Spu) {
            Ok(kind) => kind,
            Err(error) => return context.raise_fault(command, None, error),
        };
        context.emit(spu, || Event::DmaIssued(command));
        let cursor = ListCursor { index: 0, ls: command.ls };
        let mut entry =
            Entry { command, kind, after_in_tag: 0, after_in_queue: 0, due: 0, cursor, stalled: false };
        // As on the chip, `getllar`, `putllc` and `putlluc` never enter the queue.
        if command.opcode.is_immediate() {
            return match self.execute(spu, context, &mut entry) {
                Ok(_) => context.emit(spu, || Event::DmaCompleted(command)),
                Err((element, error)) => context.raise_fault(command, element, error),
            };
        }
        let order = command.opcode.order_on_chip();
        let tag_barrier = &mut self.tag_barriers[command.tag.index()];
        match order {
            DmaOrder::TagBarrier => *tag_barrier = command.id,
            DmaOrder::QueueBarrier => self.queue_barrier = command.id,
            DmaOrder::Fence | DmaOrder::Unordered => {}
        }
        entry.after_in_tag = if order == DmaOrder::Fence { command.id } else { *tag_barrier };
        entry.after_in_queue = self.queue_barrier;
        entry.due = self.choose_time(spu, context, &command);
        self.queue.push(entry);
        self.run_due(spu, context);
    }

    /// When `command` is to run; 0 is at once.
    fn choose_time(&mut self, spu: &Spu, context: &mut impl MfcContext, command: &DmaCommand) -> u64 {
        let due = context.completion_time(spu, command).unwrap_or_else(|| match self.completion {
            Completion::Immediate => 0,
            Completion::Late => context.now(spu) + LATE_DELAY,
            Completion::Random => context.now(spu) + self.random.log_uniform(RANDOM_DELAY_BITS),
        });
        if due != 0 {
            context.request_exit();
        }
        due
    }

    /// The commands that their order allows to run, with their places in the queue.
    fn runnable(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.queue.iter().enumerate().filter(|&(index, entry)| {
            let must_precede = |earlier: &Entry| {
                let DmaCommand { id, tag, .. } = earlier.command;
                id < entry.after_in_queue || (tag == entry.command.tag && id < entry.after_in_tag)
            };
            // The queue is in order of id, so an unordered command needs no search.
            let is_unordered = entry.after_in_queue.max(entry.after_in_tag) <= self.queue[0].command.id;
            !entry.stalled && (is_unordered || !self.queue[..index].iter().any(must_precede))
        })
    }

    /// The place and time of the command that runs next.
    fn earliest(&self) -> Option<(usize, u64)> {
        self.runnable().map(|(index, entry)| (index, entry.due)).min_by_key(|&(_, due)| due)
    }

    /// When the next command is due.
    pub(crate) fn next_due(&self) -> Option<u64> {
        self.earliest().map(|(_, due)| due)
    }

    /// Runs the commands that are due. A fault suspends the queue.
    #[inline]
    pub(crate) fn run_due(&mut self, spu: &Spu, context: &mut impl MfcContext) {
        while !self.queue.is_empty()
            && let Some((index, due)) = self.earliest()
            && !context.has_fault()
            && due <= context.now(spu)
        {
            self.run_entry(spu, context, index);
        }
    }

    /// Runs one queued command while the SPU is blocked or stopped, and says whether there was one.
    ///
    /// Under an observer's clock, time moves on to the earliest command. Otherwise a command runs before its time,
    /// and those in the mask `awaited_tags` go first, so that a wait for the wrong tag leaves the data unmoved.
    pub(crate) fn run_next_while_idle(
        &mut self,
        spu: &Spu,
        context: &mut impl MfcContext,
        awaited_tags: u32,
    ) -> bool {
        let is_timed = context.has_clock();
        let goes_last = |entry: &Entry| !is_timed && awaited_tags & entry.command.tag.mask() == 0;
        let next = self.runnable().min_by_key(|(_, entry)| (goes_last(entry), entry.due));
        let Some((index, entry)) = next.filter(|_| !context.has_fault()) else { return false };
        if is_timed {
            context.idle_until(spu, entry.due);
        }
        self.run_entry(spu, context, index);
        true
    }

    /// Runs the command at `index`. It stays in the queue if its list stalls, or if it can be retried.
    fn run_entry(&mut self, spu: &Spu, context: &mut impl MfcContext, index: usize) {
        let mut entry = self.queue.remove(index);
        let command = entry.command;
        match self.execute(spu, context, &mut entry) {
            Ok(Progress::Finished) => context.emit(spu, || Event::DmaCompleted(command)),
            Ok(Progress::Stalled) => {
                if self.stalled_tags == 0 {
                    self.raised |= event::LIST_STALL;
                }
                self.stalled_tags |= command.tag.mask();
                self.queue.insert(index, Entry { stalled: true, ..entry });
                return context.emit(spu, || Event::ListStalled(command));
            }
            Err((element, error)) => {
                context.raise_fault(command, element, error);
                if error.class() == DmaErrorClass::Storage {
                    return self.queue.insert(index, entry);
                }
            }
        }
        if self.free_slots() == 1 {
            self.raised |= event::QUEUE_SPACE;
        }
        self.update_tag_status();
        self.update_sync();
    }

    /// `MFC_WrListStallAck`.
    pub(crate) fn acknowledge_stall(&mut self, spu: &Spu, context: &mut impl MfcContext, tag: Tag) {
        for index in 0..self.queue.len() {
            let Entry { command, stalled, .. } = self.queue[index];
            if stalled && command.tag.index() == tag.index() {
                context.emit(spu, || Event::ListResumed(command));
                self.queue[index].due = self.choose_time(spu, context, &command);
                self.queue[index].stalled = false;
            }
        }
        self.run_due(spu, context);
    }

    /// `MFC_WrTagMask`.
    #[inline(always)]
    pub(crate) fn set_tag_mask(&mut self, mask: u32) {
        self.tag_mask = mask;
        self.update_tag_status();
    }

    /// `MFC_WrTagUpdate`.
    #[inline(always)]
    pub(crate) fn request_tag_status(&mut self, condition: u32) {
        let Some(request) = TagRequest::of(condition) else { return };
        self.tag_request = Some(request);
        self.update_tag_status();
    }

    /// Answers the pending request for a tag status, if its condition now holds.
    #[inline(always)]
    fn update_tag_status(&mut self) {
        let Some(request) = self.tag_request else { return };
        let idle = self.queue.iter().fold(self.tag_mask, |idle, entry| idle & !entry.command.tag.mask());
        let met = match request {
            TagRequest::Immediate => true,
            TagRequest::Any => idle != 0,
            TagRequest::All => idle == self.tag_mask,
        };
        if met {
            self.tag_request = None;
            if self.tag_status.replace(idle).is_none() {
                self.raised |= event::TAG_STATUS;
            }
        }
    }

    /// `MFC_WrMSSyncReq`.
    pub(crate) fn request_sync(&mut self) {
        self.sync_before = Some(self.issued);
        self.update_sync();
    }

    /// Ends the multisource synchronisation, if the commands before it have finished.
    fn update_sync(&mut self) {
        if self.sync_before.is_some_and(|id| self.queue.iter().all(|entry| entry.command.id >= id)) {
            self.sync_before = None;
            self.raised |= event::MULTISOURCE_SYNC;
        }
    }
}
