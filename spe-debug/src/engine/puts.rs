//! The transfers that have written main storage, from all threads in one order. Watchpoints on main storage need them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use spe_sim::{Direction, DmaCommand, Ea, Event, View};

use super::{Access, Cause, Point, SpeState, ThreadId, Watch, WatchHit};
use crate::dwarf::{Address, Program};
use crate::lock;

/// The most memory for the log. Beyond that the oldest puts are dropped.
const MAX_BYTES: usize = 256 << 20;

/// A put, or one element of a list.
#[derive(Clone)]
pub(super) struct Put {
    pub(super) thread: ThreadId,
    pub(super) spe: u32,
    /// The index of the program in [`Points::programs`](super::points::Points::programs).
    pub(super) program: usize,
    /// The thread's instruction count before it issued the command.
    pub(super) issued_at: u64,
    pub(super) command: DmaCommand,
    pub(super) ls: u32,
    pub(super) ea: u64,
    /// The bytes that it replaced, and then as many that it wrote.
    pub(super) bytes: Box<[u8]>,
}

impl Put {
    fn old_and_new(&self) -> [&[u8]; 2] {
        self.bytes.split_at(self.bytes.len() / 2).into()
    }

    /// The bytes that it shares with `watch`, as offsets in itself and in the watch.
    fn overlap(&self, watch: &Watch) -> Option<[Range<usize>; 2]> {
        let Address::Main(watched) = watch.address else { return None };
        let start = watched.max(self.ea);
        let end =
            watched.saturating_add(watch.len.into()).min(self.ea.saturating_add(self.bytes.len() as u64 / 2));
        (start < end).then(|| [self.ea, watched].map(|base| (start - base) as usize..(end - base) as usize))
    }

    /// Whether it writes watched bytes. An atomic command stores a whole line, so it counts only where it changes them.
    pub(super) fn triggers(&self, watch: &Watch) -> bool {
        let [old, new] = self.old_and_new();
        self.overlap(watch)
            .is_some_and(|[own, _]| !self.command.opcode.is_immediate() || old[own.clone()] != new[own])
    }

    /// Copies what `side` of it, old or new, has of the watched bytes into `watched`.
    fn overlay(&self, side: usize, watch: &Watch, watched: &mut [u8]) {
        if let Some([own, theirs]) = self.overlap(watch) {
            watched[theirs].copy_from_slice(&self.old_and_new()[side][own]);
        }
    }

    /// Its hit of `point`. `later` are the puts since, latest first, which give the bytes that it left alone.
    pub(super) fn hit<'a>(
        &self,
        (point, error): (Point, Option<String>),
        later: impl Iterator<Item = &'a Put>,
        state: &SpeState,
        program: &Program,
    ) -> Option<WatchHit> {
        let watch = point.watch()?;
        let mut old = vec![0; watch.len as usize];
        // If the memory has been freed, the put still tells its own part.
        let _ = state.handle.read_ea(Ea(watch.address.number()), &mut old);
        later.for_each(|put| put.overlay(0, watch, &mut old));
        let mut new = old.clone();
        self.overlay(0, watch, &mut old);
        self.overlay(1, watch, &mut new);
        let Put { command, ls, spe, .. } = *self;
        let site =
            if state.id == spe { state.site(command.pc.0) } else { program.image().site(command.pc.0, None) };
        let cause = Cause::Dma {
            spe: Some(spe),
            command,
            site,
            ls,
            ea: Ea(self.ea),
            size: self.bytes.len() as u32 / 2,
        };
        Some(WatchHit { point, access: Access::Write, old, new, cause, error })
    }
}

/// Oldest first. An index stays valid for as long as the program is stopped.
#[derive(Default)]
pub(super) struct PutLog {
    pub(super) puts: VecDeque<Put>,
    bytes: usize,
}

impl PutLog {
    pub(super) fn push(&mut self, put: Put) {
        let size = |put: &Put| size_of::<Put>() + put.bytes.len();
        self.bytes += size(&put);
        self.puts.push_back(put);
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.puts.pop_front()
        {
            self.bytes -= size(&oldest);
        }
    }

    /// The index of the first put that `thread` had not yet issued at instruction count `count`, or else the length.
    pub(super) fn first_after(&self, thread: ThreadId, count: u64) -> usize {
        self.puts
            .iter()
            .position(|put| put.thread == thread && put.issued_at >= count)
            .unwrap_or(self.puts.len())
    }
}

/// Follows the puts of one thread, as part of its recorder.
pub(super) struct PutRecorder {
    thread: ThreadId,
    pub(super) program: usize,
    /// `None` while recording is off.
    pub(super) log: Option<Arc<Mutex<PutLog>>>,
    pub(super) watches: Vec<Watch>,
    /// The puts that have triggered those.
    pub(super) watched: Vec<Put>,
    /// The id of each unfinished put, and the instruction count before it was issued.
    issues: Vec<(u64, u64)>,
    /// The address of the put that is about to move its data, and the bytes there.
    overwritten: Option<(Ea, Vec<u8>)>,
}

impl PutRecorder {
    pub(super) fn new(thread: ThreadId) -> PutRecorder {
        PutRecorder {
            thread,
            program: 0,
            log: None,
            watches: Vec::new(),
            watched: Vec::new(),
            issues: Vec::new(),
            overwritten: None,
        }
    }

    pub(super) fn is_needed(&self) -> bool {
        self.log.is_some() || !self.watches.is_empty()
    }

    /// Returns whether a watchpoint was triggered.
    #[inline]
    pub(super) fn follow(&mut self, spe: &View<'_>, event: &Event<'_>) -> bool {
        match *event {
            Event::DmaIssued(command) if command.opcode.direction() != Some(Direction::Get) => {
                self.issues.push((command.id, spe.instructions()))
            }
            Event::DmaCompleted(command) => self.issues.retain(|&(id, _)| id != command.id),
            Event::Loaded(_) => self.issues.clear(),
            Event::DmaOverwriting { ea, old } => self.overwritten = Some((ea, [old, old].concat())),
            Event::DmaMoved { command, ls, ea, .. } if self.overwritten.is_some() => {
                return self.record(spe, command, ls.0, ea);
            }
            _ => {}
        }
        false
    }

    fn record(&mut self, spe: &View<'_>, command: DmaCommand, ls: u32, ea: Ea) -> bool {
        // A `putllc` that has failed leaves its bytes here.
        let is_own = |it: &(Ea, _)| it.0 == ea && command.opcode.direction() != Some(Direction::Get);
        let Some((_, mut bytes)) = self.overwritten.take().filter(is_own) else { return false };
        let size = bytes.len() / 2;
        match command.opcode.direction() {
            Some(_) => spe.read_ls(ls, &mut bytes[size..]),
            None => bytes[size..].fill(0),
        }
        let issued_at =
            self.issues.iter().find(|it| it.0 == command.id).map_or(spe.instructions(), |it| it.1);
        let put = Put {
            thread: self.thread,
            spe: spe.id(),
            program: self.program,
            issued_at,
            command,
            ls,
            ea: ea.0,
            bytes: bytes.into(),
        };
        let is_watched = self.watches.iter().any(|watch| put.triggers(watch));
        self.watched.extend(is_watched.then(|| put.clone()));
        if let Some(log) = &self.log {
            lock(log).push(put);
        }
        is_watched
    }
}
