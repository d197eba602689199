//! The memory flow controller: the SPU's command queue, its ordering rules and its tag groups.
//!
//! [`Mfc::issue`] checks a command, and queues it unless it can run at once. [`Mfc::run_due`] runs it when its time
//! and order allow, or [`Mfc::run_next_while_idle`] does if the SPU blocks first. All call `execute`, which moves the
//! data through the [`Dmac`]. Before all that comes the fast case of `fast.rs`, for a command that
//! nothing could delay or observe.
//!
//! As on the chip, `getllar`, `putllc` and `putlluc` skip the queue, and a host's proxy commands have a way of
//! their own, in `spe/problem_state.rs`, to a [`Dmac`].

mod context;
pub(crate) mod deadline;
pub(crate) mod dmac;
mod execute;
mod fast;
pub(crate) mod perturbation;
pub(crate) mod spin;
pub(crate) mod spurious;
mod status;

use std::sync::atomic::Ordering;

use spe_isa::channel::MFC_CMD;
use spe_isa::mfc::{
    CommandKind, Direction, DmaCommand, DmaErrorClass, DmaOrder, QUEUE_DEPTH, Queue, Tag, TagRequest,
};
use spe_isa::{LsAddr, event};

pub(crate) use self::context::MfcContext;
use self::dmac::Dmac;
pub(crate) use self::execute::GETLLAR_DONE;
use self::execute::Progress;
pub(crate) use self::fast::is_atomic;
use self::perturbation::Perturbation;
use self::spin::SpinDetector;
use self::spurious::SpuriousFailures;
use crate::cpu::spu::Spu;
use crate::observe::event::Event;

/// How many instructions a late command takes if nothing waits for it.
const LATE_DELAY: u64 = 50_000;

/// When a queued MFC command moves its data. Fences and barriers hold under each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completion {
    /// As it is issued.
    Immediate,
    /// When the SPU waits for its tag, blocks on another channel or stops, or else 50,000 instructions later.
    Late,
    /// After a delay that the seed chooses. A program that does little but issue commands has only some delayed.
    Random,
}

/// A command that has not finished.
#[derive(Clone, Copy)]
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
    /// See [`Mfc::is_urgent`].
    is_urgent: bool,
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
    /// The place and time of the command that runs next.
    earliest: Option<(usize, u64)>,
    urgent_entries: u32,
    /// The instruction count at which the run loop must call [`Self::check_queue`].
    pub(crate) check_at: u64,
    /// Whether the event mask has any of the queue's events.
    pub(crate) is_awaited_by_event: bool,
    completion: Completion,
    /// Whether every command may take the fast case.
    pub(crate) is_undisturbed: bool,
    /// Present under a seed, and with [`Completion::Random`].
    pub(crate) perturbation: Option<Perturbation>,
    spurious_failures: Option<SpuriousFailures>,
    /// The id of the program's first command.
    first_id: u64,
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
    /// `MFC_EAL` of the latest command.
    pub(crate) last_address: u32,
    /// How far the fast case got with the list that is being issued.
    begun_list: Option<ListCursor>,
    /// Present if observers are to see what each put replaces: room for those bytes.
    pub(crate) overwritten: Option<Vec<u8>>,
}

impl Mfc {
    pub(crate) fn new(
        dmac: Dmac,
        completion: Completion,
        perturbation: Option<Perturbation>,
        spurious_failures: Option<SpuriousFailures>,
    ) -> Mfc {
        Mfc {
            dmac,
            queue: Vec::new(),
            earliest: None,
            urgent_entries: 0,
            check_at: u64::MAX,
            is_awaited_by_event: false,
            completion,
            is_undisturbed: completion == Completion::Immediate
                && perturbation.is_none()
                && spurious_failures.is_none(),
            perturbation,
            spurious_failures,
            first_id: 0,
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
            last_address: 0,
            begun_list: None,
            overwritten: None,
        }
    }

    /// Takes over the totals of the MFC that ran the SPE's last program.
    pub(crate) fn continue_totals(&mut self, earlier: &Mfc) {
        (self.first_id, self.issued, self.bytes_moved) =
            (earlier.issued, earlier.issued, earlier.bytes_moved);
    }

    /// Whether a seed leaves `command` alone.
    #[inline(always)]
    pub(crate) fn spares(&self, spu: &Spu, command: &DmaCommand) -> bool {
        match &self.perturbation {
            Some(perturbation) => perturbation.spares(spu, command),
            None => false,
        }
    }

    /// Follows something that another SPE or the host could notice, after which a seed may end the turn.
    #[inline]
    pub(crate) fn note_interaction(&mut self, spu: &Spu, context: &impl MfcContext) {
        if let Some(perturbation) = &mut self.perturbation
            && !context.has_clock()
            && perturbation.note_interaction(spu)
        {
            context.request_exit();
        }
    }

    #[inline]
    pub(crate) fn free_slots(&self) -> u32 {
        (QUEUE_DEPTH - self.queue.len()) as u32
    }

    #[inline(always)]
    fn count_issue(&mut self, spu: &Spu, command: &DmaCommand) {
        self.issued += 1;
        // Getting the same few bytes over and over is how a program waits for a flag.
        if std::mem::replace(&mut self.last_address, command.ea.0 as u32) == command.ea.0 as u32
            && command.opcode.plain_direction() == Some(Direction::Get)
            && command.size <= 128
        {
            self.spin.record_possible_polls(spu, 1);
            if !self.dmac.mmu.is_polled().load(Ordering::Relaxed) {
                self.dmac.mmu.is_polled().store(true, Ordering::Relaxed);
            }
        }
    }

    /// Takes the command that writing `word` issues, for which there is a free slot.
    pub(crate) fn issue(
        &mut self,
        spu: &Spu,
        context: &mut impl MfcContext,
        word: u32,
        command: &DmaCommand,
    ) {
        self.count_issue(spu, command);
        let kind = match command.validate(Queue::Spu) {
            Ok(kind) => kind,
            Err(error) => {
                context.emit(spu, || Event::ChannelWritten { channel: MFC_CMD, value: word });
                return context.raise_fault(*command, None, error);
            }
        };
        let chosen_time = context.announce(spu, word, command);
        // The fast case, for a transfer that is observed but that nothing delays.
        if let Some(direction) = command.opcode.plain_direction()
            && self.queue.is_empty()
            && chosen_time.is_none()
            && self.completion == Completion::Immediate
            && self.perturbation.is_none()
            && !context.has_clock()
            && !context.has_fault()
            && command.size != 0
            && (direction == spe_isa::mfc::Direction::Get || self.overwritten.is_none())
            && self.dmac.try_fast_transfer(direction, command.ls, command.ea, command.size)
        {
            self.bytes_moved += u64::from(command.size);
            return context.announce_finished_transfer(spu, command);
        }
        self.enqueue(spu, context, *command, kind, chosen_time);
    }

    /// Runs a valid command at once if its time and order allow, and otherwise queues it.
    #[inline(never)]
    fn enqueue(
        &mut self,
        spu: &Spu,
        context: &mut impl MfcContext,
        command: DmaCommand,
        kind: CommandKind,
        chosen_time: Option<u64>,
    ) {
        let cursor = self.begun_list.take().unwrap_or(ListCursor { index: 0, ls: command.ls });
        let is_urgent =
            (context.has_clock() || self.perturbation.is_some()) && self.is_urgent(kind, &command);
        let mut entry = Entry {
            command,
            kind,
            after_in_tag: 0,
            after_in_queue: 0,
            due: 0,
            cursor,
            stalled: false,
            is_urgent,
        };
        let delay = self.choose_delay(spu, &command);
        // As on the chip, `getllar`, `putllc` and `putlluc` never enter the queue.
        if is_atomic(kind) {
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
        entry.due = Self::due_time(spu, context, chosen_time, delay);
        if entry.due == 0 && self.queue.is_empty() && !context.has_fault() {
            return self.run_entry(spu, context, &mut entry, 0);
        }
        let (index, due) = (self.queue.len(), entry.due);
        self.urgent_entries += u32::from(is_urgent);
        self.queue.push(entry);
        if self.earliest.is_none_or(|(_, earliest)| due < earliest) && self.is_runnable(index) {
            self.earliest = Some((index, due));
        }
        self.run_due(spu, context);
        self.plan_check(spu, context);
    }

    /// The delay that [`Completion`] gives `command`.
    #[inline]
    fn choose_delay(&mut self, spu: &Spu, command: &DmaCommand) -> u64 {
        let drawn = match &mut self.perturbation {
            Some(perturbation) if !perturbation.spares(spu, command) => perturbation.disturb(spu, command),
            _ => 0,
        };
        match self.completion {
            Completion::Immediate => 0,
            Completion::Late => LATE_DELAY,
            Completion::Random => drawn,
        }
    }

    /// When a command is to run; 0 is at once. It takes `delay` unless an observer has chosen.
    #[inline]
    fn due_time(spu: &Spu, context: &impl MfcContext, chosen_time: Option<u64>, delay: u64) -> u64 {
        match chosen_time {
            Some(due) => due,
            None if delay == 0 => 0,
            None => context.now(spu) + delay,
        }
    }

    /// Whether its order allows the command at `index` to run.
    #[inline]
    fn is_runnable(&self, index: usize) -> bool {
        let entry = &self.queue[index];
        let must_precede = |earlier: &Entry| {
            let DmaCommand { id, tag, .. } = earlier.command;
            id < entry.after_in_queue || (tag == entry.command.tag && id < entry.after_in_tag)
        };
        // The queue is in order of id, so an unordered command needs no search.
        let is_unordered = entry.after_in_queue.max(entry.after_in_tag) <= self.queue[0].command.id;
        !entry.stalled && (is_unordered || !self.queue[..index].iter().any(must_precede))
    }

    /// Brings [`Self::earliest`] up to date.
    #[inline]
    fn find_earliest(&mut self) {
        let mut earliest: Option<(usize, u64)> = None;
        for (index, entry) in self.queue.iter().enumerate() {
            if earliest.is_none_or(|(_, due)| entry.due < due) && self.is_runnable(index) {
                earliest = Some((index, entry.due));
            }
        }
        self.earliest = earliest;
    }

    /// When the next command is due.
    #[inline]
    pub(crate) fn next_due(&self) -> Option<u64> {
        self.earliest.map(|(_, due)| due)
    }

    /// Runs the commands that are due. A fault suspends the queue.
    #[inline]
    pub(crate) fn run_due(&mut self, spu: &Spu, context: &mut impl MfcContext) {
        while let Some((index, due)) = self.earliest
            && !context.has_fault()
            && due <= context.now(spu)
        {
            self.run_queued(spu, context, index);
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
        let Some((mut index, due)) = self.earliest.filter(|_| !context.has_fault()) else { return false };
        if context.has_clock() {
            context.idle_until(spu, due);
        } else {
            let is_awaited = |index: usize| awaited_tags & self.queue[index].command.tag.mask() != 0;
            let awaited = (0..self.queue.len()).filter(|&index| is_awaited(index) && self.is_runnable(index));
            index = awaited.min_by_key(|&index| self.queue[index].due).unwrap_or(index);
        }
        self.run_queued(spu, context, index);
        true
    }

    fn run_queued(&mut self, spu: &Spu, context: &mut impl MfcContext, index: usize) {
        let mut entry = self.queue.remove(index);
        self.urgent_entries -= u32::from(entry.is_urgent);
        self.run_entry(spu, context, &mut entry, index);
        self.find_earliest();
    }

    fn put_back(&mut self, index: usize, entry: Entry) {
        self.urgent_entries += u32::from(entry.is_urgent);
        self.queue.insert(index, entry);
        self.find_earliest();
    }

    /// Runs a command. It goes into the queue at `index` if its list stalls, or if it can be retried.
    #[inline]
    fn run_entry(&mut self, spu: &Spu, context: &mut impl MfcContext, entry: &mut Entry, index: usize) {
        match self.execute(spu, context, entry) {
            Ok(Progress::Finished) => context.emit(spu, || Event::DmaCompleted(entry.command)),
            Ok(Progress::Stalled) => {
                if self.stalled_tags == 0 {
                    self.raised |= event::LIST_STALL;
                }
                self.stalled_tags |= entry.command.tag.mask();
                self.put_back(index, Entry { stalled: true, ..*entry });
                return context.emit(spu, || Event::ListStalled(entry.command));
            }
            Err((element, error)) => {
                context.raise_fault(entry.command, element, error);
                if error.class() == DmaErrorClass::Storage {
                    return self.put_back(index, *entry);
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
                let delay = self.choose_delay(spu, &command);
                let chosen_time = context.completion_time(spu, &command);
                self.queue[index].due = Self::due_time(spu, context, chosen_time, delay);
                self.queue[index].stalled = false;
            }
        }
        self.find_earliest();
        self.run_due(spu, context);
        self.plan_check(spu, context);
    }
}
