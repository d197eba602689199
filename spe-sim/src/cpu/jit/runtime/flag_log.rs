//! Recovers the FPSCR's flags, which compiled floating point does not set.
//!
//! Setting them would make floats several times slower, and few programs read them. A program with an
//! `fscrrd` in its file gets code that sets them. For any other, a log records a snapshot of the SPU before
//! its first compiled float, and every input since. If an `fscrrd` turns up later, in code that the program
//! loaded or generated, the interpreter replays the log to compute the flags.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use spe_isa::channel::SPU_WR_SRR0;
use spe_isa::internal::Fpscr;
use spe_isa::{Instruction, LS_SIZE, Quad};

use super::read_log::{ReadLog, Source};
use crate::cpu::interp;
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Exit, FAST_WRITES, PC_MASK, Recovery, Spu};
use crate::observe::instrumentation::Instrumentation;
use crate::observe::trace::BlockTrace;

/// The most bytes that a log takes.
const CAPACITY: usize = 16 << 20;
/// The instructions that are replayed between two polls of the exit request.
const REPLAY_SLICE: u64 = 1 << 20;

/// The SPU's control-flow state and instruction count.
#[derive(Clone, Copy, PartialEq)]
struct Control {
    pc: u32,
    srr0: u32,
    interrupts_enabled: bool,
    retired: u64,
}

impl Control {
    fn of(spu: &Spu) -> Control {
        let &Spu { pc, srr0, interrupts_enabled, retired, .. } = spu;
        Control { pc, srr0, interrupts_enabled, retired }
    }
}

/// A change made from outside the SPU: by DMA, the host, an interrupt or a tool.
enum Change {
    Control(Control),
    Register(u8, Quad),
    /// The bytes are the next in [`FlagLog::bytes`].
    LocalStore {
        address: u32,
        len: u32,
    },
}

pub(super) struct FlagLog {
    /// The state from which the replay continues. The local store is allocated when the replay begins.
    replay_spu: Spu,
    replay_ls: Option<LocalStore>,
    /// Each with the instruction count at which it happened.
    changes: VecDeque<(u64, Change)>,
    bytes: Vec<u8>,
    bytes_replayed: usize,
    reads: ReadLog,
    /// The SPU when the JIT last returned.
    last: (Control, [Quad; 128]),
}

impl FlagLog {
    pub(super) fn start(spu: &mut Spu, ls: &LocalStore) -> FlagLog {
        spu.inline.transfers.get.revoke();
        ls.start_journal();
        let mut log = FlagLog {
            replay_spu: spu.clone(),
            replay_ls: None,
            changes: VecDeque::new(),
            bytes: Vec::new(),
            bytes_replayed: 0,
            reads: ReadLog::start(spu),
            last: (Control::of(spu), spu.regs),
        };
        log.copy(spu.retired, ls, 0, LS_SIZE);
        log
    }

    fn is_full(&self) -> bool {
        let entries = self.changes.len() * size_of::<(u64, Change)>() + self.reads.size();
        entries + self.bytes.len() > CAPACITY
    }

    /// Whether the log holds every input. A write by another thread cannot be logged, because it happens at
    /// no known instruction count.
    pub(super) fn is_complete(&self, ls: &LocalStore) -> bool {
        !self.is_full() && !ls.sharing().is_shared()
    }

    fn copy(&mut self, at: u64, ls: &LocalStore, address: u32, len: u32) {
        if !self.is_full() {
            let start = self.bytes.len();
            self.bytes.resize(start + len as usize, 0);
            ls.read(address, &mut self.bytes[start..]);
            self.changes.push_back((at, Change::LocalStore { address, len }));
        }
    }

    fn copy_writes(&mut self, at: u64, ls: &LocalStore) {
        ls.read_journal(|address, len| self.copy(at, ls, address, len));
    }

    /// Logs the changes made to the SPU since [`Self::record_return`].
    pub(super) fn record_entry(&mut self, spu: &Spu, ls: &LocalStore) {
        let (control, at) = (Control::of(spu), self.last.0.retired);
        self.copy_writes(at, ls);
        // A tool has had the interpreter run instructions, which may have stored anywhere.
        if control.retired != at {
            self.copy(at, ls, 0, LS_SIZE);
        }
        if spu.regs != self.last.1 {
            let changed = (0..).zip(spu.regs).filter(|&(reg, value)| self.last.1[usize::from(reg)] != value);
            self.changes.extend(changed.map(|(reg, value)| (at, Change::Register(reg, value))));
        }
        if control != self.last.0 {
            self.changes.push_back((at, Change::Control(control)));
        }
    }

    pub(super) fn record_return(&mut self, spu: &Spu) {
        self.last = (Control::of(spu), spu.regs);
    }

    /// Replays the log on the interpreter, and adds the flags that this sets to those of `spu`.
    pub(super) fn replay(&mut self, spu: &mut Spu, ls: &LocalStore, exit_request: &AtomicBool) -> Recovery {
        self.record_entry(spu, ls);
        self.record_return(spu);
        if self.replay_ls.is_none() {
            self.replay_ls = LocalStore::new().ok();
        }
        let Some(store) = self.replay_ls.as_ref().filter(|_| self.is_complete(ls)) else {
            return Recovery::Impossible;
        };
        let (replay_spu, mut channels) =
            (&mut self.replay_spu, ReplayBus { words: &mut self.reads, no_exit_request: false.into() });
        loop {
            let until = self.changes.front().map_or(spu.retired, |&(at, _)| at);
            while replay_spu.retired < until {
                let limit = until.min(replay_spu.retired + REPLAY_SLICE);
                match interp::run(replay_spu, store, &mut channels, limit) {
                    Exit::Blocked { .. } | Exit::Invalid { .. } => return Recovery::Impossible,
                    _ if exit_request.load(Ordering::Relaxed) => return Recovery::Paused,
                    _ => {}
                }
            }
            match self.changes.pop_front() {
                Some((_, Change::Control(control))) => {
                    Control {
                        pc: replay_spu.pc,
                        srr0: replay_spu.srr0,
                        interrupts_enabled: replay_spu.interrupts_enabled,
                        retired: replay_spu.retired,
                    } = control;
                }
                Some((_, Change::Register(reg, value))) => replay_spu.regs[usize::from(reg)] = value,
                Some((_, Change::LocalStore { address, len })) => {
                    store.write(address, &self.bytes[self.bytes_replayed..][..len as usize]);
                    self.bytes_replayed += len as usize;
                }
                None => break,
            }
        }
        spu.fpscr = Fpscr::new(Quad::from_bits(spu.fpscr.value().bits() | replay_spu.fpscr.value().bits()));
        Recovery::Done
    }
}

/// A [`Bus`] that forwards to another, and logs the words read and the writes to local store.
pub(super) struct LoggingBus<'a> {
    pub(super) bus: &'a mut dyn Bus,
    pub(super) ls: &'a LocalStore,
    pub(super) log: &'a mut FlagLog,
}

impl LoggingBus<'_> {
    /// Logs the DMA writes during a channel instruction, which can complete even while it is
    /// blocked. A replay applies those writes at instruction count `at`.
    fn record(&mut self, at: u64) {
        self.log.copy_writes(at, self.ls);
        if self.log.is_full() {
            // The JIT drops the log when it next returns.
            self.bus.exit_request().store(true, Ordering::Relaxed);
        }
    }
}

impl Bus for LoggingBus<'_> {
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        let word = self.bus.read(spu, channel);
        word.inspect(|&word| self.log.reads.record(spu, Source::Read(channel), word));
        self.record(spu.retired + u64::from(word.is_some()));
        word
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        let written = self.bus.write(spu, channel, value);
        ReadLog::note_write(spu, channel, value);
        spu.inline.transfers.get.revoke();
        self.record(spu.retired + u64::from(written));
        written
    }

    fn try_fast(&mut self, spu: &mut Spu, channel: u8, written: u32) -> Option<u32> {
        let word = self.bus.try_fast(spu, channel, written)?;
        if FAST_WRITES.contains(&channel) {
            ReadLog::note_write(spu, channel, written);
        } else {
            self.log.reads.record(spu, Source::Read(channel), word);
        }
        // The journal would miss the gets that compiled code ran by itself.
        spu.inline.transfers.get.revoke();
        self.record(spu.retired + 1);
        Some(word)
    }

    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        let count = self.bus.count(spu, channel);
        self.log.reads.record(spu, Source::Count(channel), count);
        self.record(spu.retired + 1);
        count
    }

    fn exit_request(&self) -> &AtomicBool {
        self.bus.exit_request()
    }

    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        self.bus.observe(spu, instruction)
    }

    fn instrumentation(&self) -> Instrumentation {
        self.bus.instrumentation()
    }

    fn observe_blocks(&mut self, spu: &Spu, trace: &BlockTrace<'_>) {
        self.bus.observe_blocks(spu, trace);
    }

    fn has_observed(&self, spu: &Spu) -> bool {
        self.bus.has_observed(spu)
    }
}

/// A [`Bus`] that replays the logged channel reads.
struct ReplayBus<'a> {
    words: &'a mut ReadLog,
    no_exit_request: AtomicBool,
}

impl Bus for ReplayBus<'_> {
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        Some(self.words.replay(spu, Source::Read(channel)))
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        if channel == SPU_WR_SRR0 {
            spu.srr0 = value & PC_MASK;
        }
        ReadLog::note_write(spu, channel, value);
        true
    }

    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        self.words.replay(spu, Source::Count(channel))
    }

    fn exit_request(&self) -> &AtomicBool {
        &self.no_exit_request
    }

    fn observe(&mut self, _: &Spu, _: Instruction) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}
