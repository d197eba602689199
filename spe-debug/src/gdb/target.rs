//! The engine as gdbstub's target, with each SPE a thread.

use std::collections::BTreeMap;
use std::time::Duration;

use gdbstub::common::{Signal, Tid};
use gdbstub::stub::MultiThreadStopReason;
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::*;
use gdbstub::target::ext::base::reverse_exec::*;
use gdbstub::target::ext::base::single_register_access::*;
use gdbstub::target::ext::breakpoints::{self, *};
use gdbstub::target::ext::thread_extra_info::*;
use gdbstub::target::{Target, TargetError, TargetResult};
use spe_isa::LS_SIZE;

use super::arch::{Register, RegisterFile, Spu};
use super::parking::Parked;
use super::wire::{self, Replies};
use crate::dwarf::{Place, Special, Target as _};
use crate::engine::{
    Cause, Debugger, Direction, Ending, Error, Event, ExceptionKind, HostSignal, Location, Motion, PointId,
    Reason, ThreadId, Watch, WatchHit, WatchKind,
};

pub(super) type StopReason = MultiThreadStopReason<u64>;

/// The most watchpoints that a client may set. Breakpoints need no limit, since there is at most one for each
/// address.
const MAX_WATCHPOINTS: usize = 256;

struct Breakpoint {
    id: PointId,
    /// Whether GDB has it inserted. GDB removes every breakpoint at each stop and inserts it again, and a
    /// change discards compiled code, so deletion waits until the next resume.
    is_inserted: bool,
}

pub(super) struct GdbTarget {
    pub(super) debugger: Debugger,
    pub(super) replies: Replies,
    /// The thread that stopped last, or that GDB has chosen since.
    pub(super) current: ThreadId,
    /// What GDB's console is to show at the next stop.
    pub(super) messages: Vec<String>,
    pub(super) ending: Option<Ending>,
    breakpoints: BTreeMap<u32, Breakpoint>,
    /// A thread that stopped at a breakpoint. Its PC is reported 4 too high, since GDB expects a trap
    /// instruction to have run.
    trapped: Option<ThreadId>,
    /// The thread that GDB has named for the next resume, and its motion.
    action: Option<(ThreadId, Motion)>,
    /// Whether GDB wants that thread alone to run.
    is_locked: bool,
    parked: Parked,
    direction: Direction,
}

impl From<Error> for TargetError<Error> {
    fn from(_: Error) -> TargetError<Error> {
        TargetError::NonFatal
    }
}

fn thread_of(tid: Tid) -> ThreadId {
    ThreadId(tid.get().try_into().unwrap_or(0))
}

fn tid_of(thread: ThreadId) -> Tid {
    Tid::new(thread.0 as usize).unwrap_or(Tid::MIN)
}

fn local(address: u64) -> u32 {
    address as u32 % LS_SIZE
}

fn signal_for(kind: ExceptionKind) -> Signal {
    match (kind.host_signal(), kind) {
        (Some(HostSignal::Trap), _) => Signal::SIGTRAP,
        (Some(HostSignal::SegmentationFault), _) => Signal::SIGSEGV,
        (Some(HostSignal::BusError), _) => Signal::SIGBUS,
        (Some(HostSignal::IllegalInstruction), _) | (_, ExceptionKind::Signal(_)) => Signal::SIGILL,
        (_, ExceptionKind::Fault(_)) => Signal::SIGABRT,
        // Not SIGTRAP: after that, GDB would move the PC back if there were a breakpoint before it.
        _ => Signal::SIGSTOP,
    }
}

impl GdbTarget {
    pub(super) fn new(debugger: Debugger, current: ThreadId) -> GdbTarget {
        GdbTarget {
            debugger,
            replies: Replies::default(),
            current,
            messages: Vec::new(),
            ending: None,
            breakpoints: BTreeMap::new(),
            trapped: None,
            action: None,
            is_locked: false,
            parked: Parked::default(),
            direction: Direction::Forward,
        }
    }

    /// Follows an `Hg` packet. "Any thread" leaves the choice as it is.
    pub(super) fn note_selection(&mut self, packet: &[u8]) {
        let chosen = packet.strip_prefix(b"Hg").and_then(wire::hex);
        let thread = self.debugger.threads().into_iter().find(|thread| Some(thread.id.0.into()) == chosen);
        self.current = thread.map_or(self.current, |thread| thread.id);
    }

    /// Waits up to `timeout` for the program to stop.
    pub(super) fn poll(&mut self, timeout: Duration) -> Option<StopReason> {
        match self.debugger.wait(Some(timeout)) {
            Some(Event::Stopped { thread, reason }) => {
                self.parked.release(&mut self.debugger);
                self.current = thread;
                Some(self.stop_reason(reason))
            }
            // If the only thread that may run has exited, GDB would wait for ever, so interrupt the others.
            // Any other thread's exit began before the last stop, and is ignored.
            Some(Event::ThreadExited { thread, .. }) if self.parked.waits_for(thread) => {
                self.debugger.interrupter().interrupt();
                None
            }
            Some(Event::Exited(ending)) => {
                self.messages.extend(ending.message.iter().map(|message| format!("error: {message}")));
                Some(StopReason::Exited(self.ending.insert(ending).status))
            }
            None if !self.debugger.is_running() => Some(StopReason::Signal(Signal::SIGSTOP)),
            _ => None,
        }
    }

    fn stop_reason(&mut self, reason: Reason) -> StopReason {
        let tid = tid_of(self.current);
        let signal = match reason {
            Reason::Breakpoint { .. } if self.direction == Direction::Forward => {
                self.trapped = Some(self.current);
                Signal::SIGTRAP
            }
            Reason::Watchpoint(hits) => return self.watch_stop_reason(tid, &hits),
            Reason::HistoryBegins(_) | Reason::HistoryEnds => {
                let pos = if self.direction == Direction::Backward {
                    ReplayLogPosition::Begin
                } else {
                    ReplayLogPosition::End
                };
                return StopReason::ReplayLog { tid: Some(tid), pos };
            }
            Reason::Interrupted => Signal::SIGINT,
            Reason::Exception(exception) => {
                if exception.kind != ExceptionKind::Trap {
                    self.messages.push(format!("error: {}", exception.report));
                }
                signal_for(exception.kind)
            }
            _ => Signal::SIGTRAP,
        };
        StopReason::SignalWithThread { tid, signal }
    }

    fn watch_stop_reason(&mut self, tid: Tid, hits: &[WatchHit]) -> StopReason {
        let not_by_instructions = hits.iter().filter(|hit| !matches!(hit.cause, Cause::Instruction(_)));
        self.messages
            .extend(not_by_instructions.map(|hit| format!("The watchpoint was hit by: {}", hit.cause)));
        let Some(watch) = hits.first().and_then(|hit| hit.point.watch()) else {
            return StopReason::SignalWithThread { tid, signal: Signal::SIGTRAP };
        };
        let kind = match watch.kind {
            WatchKind::Write => breakpoints::WatchKind::Write,
            WatchKind::Read => breakpoints::WatchKind::Read,
            WatchKind::Access => breakpoints::WatchKind::ReadWrite,
        };
        StopReason::Watch { tid, kind, addr: watch.address.number() }
    }

    fn prepare_motion(&mut self, direction: Direction) {
        (self.trapped, self.direction) = (None, direction);
        for (_, removed) in self.breakpoints.extract_if(.., |_, point| !point.is_inserted) {
            let _ = self.debugger.delete_point(removed.id);
        }
    }

    fn reverse(&mut self, motion: Motion) -> Result<(), Error> {
        self.prepare_motion(Direction::Backward);
        self.debugger.reverse(self.current, motion)
    }

    fn register_file(&self, thread: ThreadId) -> Result<RegisterFile, Error> {
        let state = self.debugger.state(thread)?;
        let mut processor = state.processor().clone();
        if self.trapped == Some(thread) {
            processor.pc = (processor.pc + 4) % LS_SIZE;
        }
        Ok(RegisterFile::of(&processor, state.special(Special::Id).map_or(0, |id| id.preferred())))
    }

    fn set_register_file(&mut self, thread: ThreadId, file: &RegisterFile) -> Result<(), Error> {
        let old = self.debugger.state(thread)?.processor().clone();
        let mut new = old.clone();
        file.apply_to(&mut new);
        new.pc %= LS_SIZE;
        if self.trapped.take_if(|trapped| *trapped == thread).is_some() && new.pc == (old.pc + 4) % LS_SIZE {
            (self.trapped, new.pc) = (Some(thread), old.pc);
        }
        // GDB moves the PC back after a breakpoint. That is no real change, and must not disturb the history.
        if RegisterFile::of(&new, 0) == RegisterFile::of(&old, 0) {
            Ok(())
        } else {
            self.debugger.set_processor(thread, &new)
        }
    }

    fn watchpoints(&self) -> impl Iterator<Item = (PointId, Watch)> + use<> {
        self.debugger.points().into_iter().filter_map(|point| Some((point.id, point.watch()?.clone())))
    }
}

fn watch(address: u64, len: u64, kind: breakpoints::WatchKind) -> Watch {
    let kind = match kind {
        breakpoints::WatchKind::Write => WatchKind::Write,
        breakpoints::WatchKind::Read => WatchKind::Read,
        breakpoints::WatchKind::ReadWrite => WatchKind::Access,
    };
    Watch {
        expression: String::new(),
        address: crate::dwarf::Address::Local(local(address)),
        len: len.try_into().unwrap_or(0),
        kind,
    }
}

/// Defines the methods with which a target says that it has an extension.
macro_rules! supports {
    ($($method:ident: $ops:ty,)*) => {$(
        fn $method(&mut self) -> Option<$ops> {
            Some(self)
        }
    )*};
}

impl Target for GdbTarget {
    type Arch = Spu;
    type Error = Error;

    fn base_ops(&mut self) -> BaseOps<'_, Spu, Error> {
        BaseOps::MultiThread(self)
    }

    fn use_no_ack_mode(&self) -> bool {
        false
    }

    /// Not every client decodes run-length encoding.
    fn use_rle(&self) -> bool {
        false
    }

    supports! { support_breakpoints: BreakpointsOps<'_, Self>, }
}

impl MultiThreadBase for GdbTarget {
    fn read_registers(&mut self, file: &mut RegisterFile, tid: Tid) -> TargetResult<(), Self> {
        *file = self.register_file(thread_of(tid))?;
        Ok(())
    }

    fn write_registers(&mut self, file: &RegisterFile, tid: Tid) -> TargetResult<(), Self> {
        Ok(self.set_register_file(thread_of(tid), file)?)
    }

    fn read_addrs(&mut self, address: u64, bytes: &mut [u8], tid: Tid) -> TargetResult<usize, Self> {
        self.debugger.state(thread_of(tid))?.read_ls(local(address), bytes);
        Ok(bytes.len())
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8], tid: Tid) -> TargetResult<(), Self> {
        // GDB sends an empty write only to probe whether the packet is supported.
        if !bytes.is_empty() {
            self.debugger.write_memory(thread_of(tid), local(address), bytes)?;
        }
        Ok(())
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Error> {
        self.debugger.threads().iter().for_each(|thread| list(tid_of(thread.id)));
        Ok(())
    }

    supports! {
        support_single_register_access: SingleRegisterAccessOps<'_, Tid, Self>,
        support_resume: MultiThreadResumeOps<'_, Self>,
        support_thread_extra_info: ThreadExtraInfoOps<'_, Self>,
    }
}

impl SingleRegisterAccess<Tid> for GdbTarget {
    fn read_register(
        &mut self,
        tid: Tid,
        Register(place): Register,
        bytes: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let file = self.register_file(thread_of(tid))?;
        bytes.get_mut(..place.len()).ok_or(())?.copy_from_slice(&file.0[place.clone()]);
        Ok(place.len())
    }

    fn write_register(
        &mut self,
        tid: Tid,
        Register(place): Register,
        bytes: &[u8],
    ) -> TargetResult<(), Self> {
        let mut file = self.register_file(thread_of(tid))?;
        if bytes.len() != place.len() {
            return Err(TargetError::NonFatal);
        }
        file.0[place].copy_from_slice(bytes);
        self.write_registers(&file, tid)
    }
}

impl ThreadExtraInfo for GdbTarget {
    fn thread_extra_info(&self, tid: Tid, mut buffer: &mut [u8]) -> Result<usize, Error> {
        let threads = self.debugger.threads();
        let thread = threads.iter().find(|thread| thread.id == thread_of(tid));
        let text = thread.map(|thread| format!("SPE {}", thread.spe)).unwrap_or_default();
        Ok(std::io::Write::write(&mut buffer, text.as_bytes()).unwrap_or(0))
    }
}

/// An SPU takes no signals, so those that GDB passes on are dropped.
impl MultiThreadResume for GdbTarget {
    fn clear_resume_actions(&mut self) -> Result<(), Error> {
        (self.action, self.is_locked) = (None, false);
        Ok(())
    }

    fn set_resume_action_continue(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), Error> {
        self.action.get_or_insert((thread_of(tid), Motion::Continue));
        Ok(())
    }

    fn resume(&mut self) -> Result<(), Error> {
        self.prepare_motion(Direction::Forward);
        let (thread, motion) = self.action.clone().unwrap_or((self.current, Motion::Continue));
        let resumed =
            if self.is_locked { self.parked.park_all_but(&mut self.debugger, thread) } else { Ok(()) };
        let resumed = resumed.and_then(|()| self.debugger.resume(thread, motion));
        resumed.inspect_err(|_| self.parked.release(&mut self.debugger))
    }

    supports! {
        support_single_step: MultiThreadSingleStepOps<'_, Self>,
        support_scheduler_locking: MultiThreadSchedulerLockingOps<'_, Self>,
        support_reverse_step: ReverseStepOps<'_, Tid, Self>,
        support_reverse_cont: ReverseContOps<'_, Tid, Self>,
    }
}

impl MultiThreadSingleStep for GdbTarget {
    fn set_resume_action_step(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), Error> {
        self.action = Some((thread_of(tid), Motion::StepInstruction));
        Ok(())
    }
}

impl MultiThreadSchedulerLocking for GdbTarget {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Error> {
        self.is_locked = true;
        Ok(())
    }
}

impl ReverseStep<Tid> for GdbTarget {
    fn reverse_step(&mut self, _: Tid) -> Result<(), Error> {
        self.reverse(Motion::StepInstruction)
    }
}

impl ReverseCont<Tid> for GdbTarget {
    fn reverse_cont(&mut self) -> Result<(), Error> {
        self.reverse(Motion::Continue)
    }
}

impl Breakpoints for GdbTarget {
    supports! {
        support_sw_breakpoint: SwBreakpointOps<'_, Self>,
        support_hw_watchpoint: HwWatchpointOps<'_, Self>,
    }
}

impl SwBreakpoint for GdbTarget {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        let address = local(address);
        let id = match self.breakpoints.get(&address) {
            Some(known) => known.id,
            None => {
                let location = Location::Address(Place { address, overlay: None });
                self.debugger.add_breakpoint(location, Default::default())?.id
            }
        };
        self.breakpoints.insert(address, Breakpoint { id, is_inserted: true });
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        Ok(self.breakpoints.get_mut(&local(address)).map(|point| point.is_inserted = false).is_some())
    }
}

impl HwWatchpoint for GdbTarget {
    fn add_hw_watchpoint(
        &mut self,
        address: u64,
        len: u64,
        kind: breakpoints::WatchKind,
    ) -> TargetResult<bool, Self> {
        let has_room = self.watchpoints().count() < MAX_WATCHPOINTS;
        Ok(has_room
            && self.debugger.add_watchpoint(watch(address, len, kind), None, Default::default()).is_ok())
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        len: u64,
        kind: breakpoints::WatchKind,
    ) -> TargetResult<bool, Self> {
        let found = self.watchpoints().find(|(_, known)| *known == watch(address, len, kind));
        Ok(found.is_some_and(|(id, _)| self.debugger.delete_point(id).is_ok()))
    }
}
