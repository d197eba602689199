//! The memory flow controller: the SPU's command queue, its ordering rules and its tag groups.

pub(crate) mod command;
mod execute;
pub(crate) mod transfer;

use std::sync::Arc;

use command::{Direction, DmaCommand, DmaErrorClass, DmaOrder, Kind, Queue, check_transfer};
use execute::Progress;
use transfer::Mover;

use crate::machine::events;
use crate::machine::hook::Hook;
use crate::machine::patience::Patience;
use crate::machine::port::Port;
use crate::machine::random::Random;
use crate::spu::Spu;
use crate::{Completion, Ea, Event};

/// How many commands the SPU's queue holds.
pub const QUEUE_DEPTH: usize = 16;
/// How many instructions a late command takes if nothing waits for it.
const LATE: u64 = 50_000;

/// The condition under which `MFC_RdTagStat` gets its next value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TagRequest {
    /// At once.
    Immediate,
    /// When any tag in the mask is idle.
    Any,
    /// When all of them are.
    All,
}

impl TagRequest {
    /// What writing `value` to `MFC_WrTagUpdate` asks for, if anything.
    #[inline(always)]
    pub fn of(value: u32) -> Option<TagRequest> {
        match value {
            0 => Some(TagRequest::Immediate),
            1 => Some(TagRequest::Any),
            2 => Some(TagRequest::All),
            _ => None,
        }
    }
}

/// A command that has not finished.
pub(crate) struct Entry {
    pub(crate) command: DmaCommand,
    kind: Kind,
    /// It waits for the commands with its tag whose ids are below this.
    after_in_tag: u64,
    /// It waits for all commands whose ids are below this.
    after_in_queue: u64,
    /// The time at which it runs, if its order allows.
    due: u64,
    /// For a list: the number of elements done, and the local-store address for the next.
    cursor: (u32, u32),
    pub(crate) stalled: bool,
}

pub(crate) struct Mfc {
    pub(crate) mover: Mover,
    pub(crate) queue: Vec<Entry>,
    completion: Completion,
    random: Random,
    /// Commands issued, which is also the next id.
    pub(crate) issued: u64,
    pub(crate) bytes_moved: u64,
    tag_barriers: [u64; 32],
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
    pub(crate) patience: Patience,
    /// The effective address of the latest command.
    last_ea: Ea,
}

impl Mfc {
    pub(crate) fn new(port: &Arc<Port>) -> Mfc {
        let options = &port.system.options;
        Mfc {
            mover: Mover::new(port),
            queue: Vec::new(),
            completion: options.completion(),
            random: Random::new(options.seed.unwrap_or(0), u64::from(port.id) + 1),
            issued: 0,
            bytes_moved: 0,
            tag_barriers: [0; 32],
            queue_barrier: 0,
            tag_mask: 0,
            tag_request: None,
            tag_status: None,
            stalled_tags: 0,
            atomic_status: None,
            sync_before: None,
            raised: 0,
            patience: Patience::default(),
            last_ea: Ea(0),
        }
    }

    #[inline]
    pub(crate) fn free_slots(&self) -> u32 {
        (QUEUE_DEPTH - self.queue.len()) as u32
    }

    /// Runs a plain transfer on the spot if nothing about it is unusual; otherwise it is still to be
    /// issued. The queue is empty and there is no observer.
    #[inline(always)]
    pub(crate) fn issue_at_once(&mut self, spu: &Spu, command: &DmaCommand) -> bool {
        let &DmaCommand { opcode, ls, ea, size, tag, .. } = command;
        let Some(way) = opcode.plain_direction() else { return false };
        let done = self.completion == Completion::Immediate
            && tag < 32
            && check_transfer(ls, ea, size).is_ok()
            && self.mover.try_transfer(way, ls, ea, size);
        if done {
            self.bytes_moved += u64::from(size);
            self.count_issue(spu, command);
        }
        done
    }

    #[inline(always)]
    fn count_issue(&mut self, spu: &Spu, command: &DmaCommand) {
        self.issued += 1;
        // Getting the same few bytes over and over is how a program waits for a flag.
        if std::mem::replace(&mut self.last_ea, command.ea) == command.ea
            && command.opcode.plain_direction() == Some(Direction::Get)
            && command.size <= 128
        {
            self.patience.poll(spu);
        }
    }

    /// Takes a command, for which there is a free slot.
    #[inline]
    pub(crate) fn issue(&mut self, spu: &Spu, hook: &mut Hook, command: DmaCommand) {
        self.count_issue(spu, &command);
        let kind = match command.validate(Queue::Spu) {
            Ok(kind) => kind,
            Err(error) => return hook.dma_fault(command, None, error),
        };
        // With nothing before it and nobody watching, a transfer need not pass through the queue. If it
        // fails, the queue repeats it and deals with the error.
        if let Kind::Transfer(way) = kind
            && self.queue.is_empty()
            && self.completion == Completion::Immediate
            && !hook.is_observed()
            && self.mover.transfer(way, command.ls, command.ea, command.size).is_ok()
        {
            self.bytes_moved += u64::from(command.size);
            return;
        }
        self.enqueue(spu, hook, command, kind);
    }

    fn enqueue(&mut self, spu: &Spu, hook: &mut Hook, command: DmaCommand, kind: Kind) {
        hook.emit(spu, || Event::DmaIssued(command));
        let mut entry = Entry {
            command,
            kind,
            after_in_tag: 0,
            after_in_queue: 0,
            due: 0,
            cursor: (0, command.ls),
            stalled: false,
        };
        if command.opcode.is_immediate() {
            match self.execute(spu, hook, &mut entry) {
                Ok(_) => hook.emit(spu, || Event::DmaCompleted(command)),
                Err((element, error)) => hook.dma_fault(command, element, error),
            }
            return;
        }
        let order = command.opcode.order_on_chip();
        let tag_barrier = &mut self.tag_barriers[command.tag as usize];
        match order {
            DmaOrder::TagBarrier => *tag_barrier = command.id,
            DmaOrder::QueueBarrier => self.queue_barrier = command.id,
            DmaOrder::Fence | DmaOrder::Unordered => {}
        }
        entry.after_in_tag = if order == DmaOrder::Fence { command.id } else { *tag_barrier };
        entry.after_in_queue = self.queue_barrier;
        entry.due = self.choose_time(spu, hook, &command);
        if self.queue.is_empty() && entry.due == 0 && !hook.has_fault() {
            return self.run_entry(spu, hook, entry, 0);
        }
        self.queue.push(entry);
        self.advance(spu, hook);
    }

    fn choose_time(&mut self, spu: &Spu, hook: &mut Hook, command: &DmaCommand) -> u64 {
        let due = hook.completion_time(spu, command).unwrap_or_else(|| match self.completion {
            Completion::Immediate => 0,
            Completion::Late => hook.now(spu) + LATE,
            Completion::Random => hook.now(spu) + self.random.of_any_magnitude(14),
        });
        if due != 0 {
            // The engine must come back by then.
            hook.port.call_attention();
        }
        due
    }

    /// The commands that their order allows to run, with their places in the queue.
    fn runnable(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.queue.iter().enumerate().filter(|&(index, entry)| {
            let holds_back = |earlier: &Entry| {
                let DmaCommand { id, tag, .. } = earlier.command;
                id < entry.after_in_queue || (tag == entry.command.tag && id < entry.after_in_tag)
            };
            // The queue is in order of id, so an unordered command needs no search.
            let unordered = entry.after_in_queue.max(entry.after_in_tag) <= self.queue[0].command.id;
            !entry.stalled && (unordered || !self.queue[..index].iter().any(holds_back))
        })
    }

    fn earliest(&self) -> Option<(usize, u64)> {
        self.runnable().map(|(index, entry)| (index, entry.due)).min_by_key(|&(_, due)| due)
    }

    /// When the next command is due.
    pub(crate) fn next_due(&self) -> Option<u64> {
        self.earliest().map(|(_, due)| due)
    }

    /// Runs the commands that are due. A fault suspends the queue.
    pub(crate) fn advance(&mut self, spu: &Spu, hook: &mut Hook) {
        while let Some((index, due)) = self.earliest()
            && !hook.has_fault()
            && due <= hook.now(spu)
        {
            self.run_queued(spu, hook, index);
        }
    }

    /// Runs one command early because the SPU waits, and says whether there was one. Commands outside
    /// `awaited_tags` stay unfinished if they can, so that waiting for the wrong tag shows.
    pub(crate) fn hurry(&mut self, spu: &Spu, hook: &mut Hook, awaited_tags: u32) -> bool {
        let timed = hook.has_clock();
        let unawaited = |entry: &Entry| !timed && awaited_tags >> entry.command.tag & 1 == 0;
        let next = self.runnable().min_by_key(|(_, entry)| (unawaited(entry), entry.due));
        let Some((index, entry)) = next.filter(|_| !hook.has_fault()) else { return false };
        if timed {
            hook.idle_until(spu, entry.due);
        }
        self.run_queued(spu, hook, index);
        true
    }

    fn run_queued(&mut self, spu: &Spu, hook: &mut Hook, index: usize) {
        let entry = self.queue.remove(index);
        self.run_entry(spu, hook, entry, index);
    }

    /// Runs a command that is out of the queue, and puts it at `index` if it does not finish.
    fn run_entry(&mut self, spu: &Spu, hook: &mut Hook, mut entry: Entry, index: usize) {
        let command = entry.command;
        match self.execute(spu, hook, &mut entry) {
            Ok(Progress::Finished) => hook.emit(spu, || Event::DmaCompleted(command)),
            Ok(Progress::Stalled) => {
                if self.stalled_tags == 0 {
                    self.raised |= events::LIST_STALL;
                }
                self.stalled_tags |= 1 << command.tag;
                self.queue.insert(index, Entry { stalled: true, ..entry });
                return hook.emit(spu, || Event::ListStalled(command));
            }
            Err((element, error)) => {
                hook.dma_fault(command, element, error);
                if error.class() == DmaErrorClass::Storage {
                    return self.queue.insert(index, entry);
                }
            }
        }
        if self.free_slots() == 1 {
            self.raised |= events::QUEUE_SPACE;
        }
        self.test_tag_request();
        self.test_sync();
    }

    /// `MFC_WrListStallAck`.
    pub(crate) fn acknowledge_stall(&mut self, spu: &Spu, hook: &mut Hook, tag: u32) {
        for index in 0..self.queue.len() {
            let Entry { command, stalled, .. } = self.queue[index];
            if stalled && command.tag == tag % 32 {
                hook.emit(spu, || Event::ListResumed(command));
                self.queue[index].due = self.choose_time(spu, hook, &command);
                self.queue[index].stalled = false;
            }
        }
        self.advance(spu, hook);
    }

    /// `MFC_WrTagMask`.
    #[inline(always)]
    pub(crate) fn set_tag_mask(&mut self, mask: u32) {
        self.tag_mask = mask;
        self.test_tag_request();
    }

    /// `MFC_WrTagUpdate`.
    #[inline(always)]
    pub(crate) fn request_tag_status(&mut self, condition: u32) {
        let Some(request) = TagRequest::of(condition) else { return };
        self.tag_request = Some(request);
        self.test_tag_request();
    }

    #[inline(always)]
    fn test_tag_request(&mut self) {
        let Some(request) = self.tag_request else { return };
        let idle = self.queue.iter().fold(self.tag_mask, |idle, entry| idle & !(1 << entry.command.tag));
        let met = match request {
            TagRequest::Immediate => true,
            TagRequest::Any => idle != 0,
            TagRequest::All => idle == self.tag_mask,
        };
        if met {
            self.tag_request = None;
            if self.tag_status.replace(idle).is_none() {
                self.raised |= events::TAG_STATUS;
            }
        }
    }

    /// `MFC_WrMSSyncReq`.
    pub(crate) fn request_sync(&mut self) {
        self.sync_before = Some(self.issued);
        self.test_sync();
    }

    fn test_sync(&mut self) {
        if self.sync_before.is_some_and(|id| self.queue.iter().all(|entry| entry.command.id >= id)) {
            self.sync_before = None;
            self.raised |= events::MULTISOURCE_SYNC;
        }
    }
}
