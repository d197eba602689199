//! When each instruction issues: the two pipes, operand latencies, branches and hints.

mod fetch;
mod state;

use spe_isa::{Class, Cpu, Instruction, LS_SIZE, LsAddr, Op, Operand, Pipe};

use self::fetch::Fetch;
pub(super) use self::state::State;
use super::cycle_log::{Issue, Pairing, Stall};

/// The cycles lost when the instruction that runs next is not the one that was fetched.
const REFETCH: u8 = 18;
/// The cycles after a double-precision instruction in which the Cell BE issues nothing.
pub(crate) const DOUBLE_STALL: u64 = 6;
/// A hint has no effect on a branch that follows it by fewer instructions than this.
const HINT_DISTANCE: u64 = 8;

/// Added to a register's number, these give an index into [`Pipeline::ready`] for a field that is no operand.
/// An [`UNREAD`] entry is always 0, and an [`UNWRITTEN`] entry is never read. So issue needs no branch on the
/// instruction's format.
const UNREAD: u16 = 128;
const UNWRITTEN: u16 = 256;
const READY_ENTRIES: usize = 512;

/// The timing of one operation, precomputed from the instruction table.
#[derive(Clone, Copy)]
struct OpTiming {
    class: Class,
    even: bool,
    latency: u8,
    /// For RA, RB, and the field that is RC or RT: 0 if it is read, or else [`UNREAD`].
    reads: [u16; 3],
    /// 0 if RT is written, or else [`UNWRITTEN`].
    writes: u16,
}

impl OpTiming {
    fn of(op: Op, cpu: Cpu) -> OpTiming {
        use Operand::{ByteOffset, QuadOffset, Ra, Rb, Rc, Rt, RtIn, RtInOut};
        let spec = op.spec();
        let has = |wanted: &[Operand]| spec.operands.iter().any(|operand| wanted.contains(operand));
        OpTiming {
            class: spec.class,
            even: spec.class.pipe() == Pipe::Even,
            latency: spec.class.latency(cpu) as u8,
            reads: [has(&[Ra, ByteOffset, QuadOffset]), has(&[Rb]), has(&[Rc, RtIn, RtInOut])]
                .map(|read| if read { 0 } else { UNREAD }),
            writes: if has(&[Rt, RtInOut]) { 0 } else { UNWRITTEN },
        }
    }
}

/// The instruction that `address` refers to: the chip ignores its low two bits, and those above local store.
fn instruction_address(address: u32) -> LsAddr {
    LsAddr(address & (LS_SIZE - 4))
}

struct Hint {
    branch: LsAddr,
    target: LsAddr,
    /// The instruction count when the hint issued.
    instruction: u64,
    /// The cycle from which its branch can issue.
    ready: u64,
}

pub(crate) struct Pipeline {
    timings: [OpTiming; 256],
    stalls_on_double: bool,
    /// The cycle from which each register can be read.
    ready: [u64; READY_ENTRIES],
    /// The cycle after the last issue.
    now: u64,
    /// The cycle at which the last double-precision stall ends.
    double_until: u64,
    instructions: u64,
    last_pc: LsAddr,
    /// The index in `ready` of the last instruction's result.
    last_result: usize,
    /// Whether the last instruction went to the even pipe, so that the next may pair with it.
    odd_pipe_free: bool,
    /// The address that was fetched to run next, if any.
    predicted: Option<LsAddr>,
    /// The kind of stall if that turns out to be wrong.
    misprediction: Stall,
    hint: Option<Hint>,
    fetch: Fetch,
    /// Whether nothing has issued since [`Self::restart`].
    is_at_start: bool,
}

impl Pipeline {
    pub(crate) fn new(cpu: Cpu) -> Pipeline {
        Pipeline {
            timings: std::array::from_fn(|index| OpTiming::of(*Op::ALL.get(index).unwrap_or(&Op::Nop), cpu)),
            stalls_on_double: cpu == Cpu::Cell,
            ready: [0; READY_ENTRIES],
            now: 0,
            double_until: 0,
            instructions: 0,
            last_pc: LsAddr(0),
            last_result: UNWRITTEN.into(),
            odd_pipe_free: false,
            predicted: None,
            misprediction: Stall::Refetch,
            hint: None,
            fetch: Fetch::default(),
            is_at_start: true,
        }
    }

    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    pub(crate) fn instructions(&self) -> u64 {
        self.instructions
    }

    pub(crate) fn is_at_start(&self) -> bool {
        self.is_at_start
    }

    /// Prepares for a new program, whose first instruction costs no refetch.
    pub(crate) fn restart(&mut self) {
        (self.hint, self.predicted, self.is_at_start) = (None, None, true);
    }

    /// Blocks the last instruction until the later `cycle`, which delays its result as well. Returns the cycles
    /// waited.
    pub(crate) fn block_until(&mut self, cycle: u64) -> u64 {
        let wait = cycle - self.now;
        self.ready[self.last_result] += wait;
        (self.now, self.odd_pipe_free) = (cycle, false);
        wait
    }

    /// Issues the instruction at `pc`. If it is an `hbr`, `hint_register` is the preferred word of its register.
    #[inline(always)]
    pub(crate) fn issue(&mut self, pc: LsAddr, instruction: Instruction, hint_register: u32) -> Issue {
        let timing = self.timings[instruction.op() as usize];
        let (follows_jump, refetch) = (pc != self.last_pc.offset(4), self.misprediction);
        let refetch_cycles =
            if follows_jump || self.predicted != Some(pc) { self.redirect_fetch(pc) } else { 0 };
        (self.predicted, self.misprediction) = (Some(pc.offset(4).wrapped()), Stall::Refetch);
        let hinted = if timing.class == Class::Branch { self.predict(pc, instruction.op()) } else { 0 };
        let fetched = self.fetch.available_at(pc, self.now);
        let ready_index = |register: usize, offset: u16| (register + usize::from(offset)) % READY_ENTRIES;
        let operands = self.ready[ready_index(instruction.ra(), timing.reads[0])]
            .max(self.ready[ready_index(instruction.rb(), timing.reads[1])])
            .max(self.ready[ready_index(instruction.rc(), timing.reads[2])]);
        let earliest = operands.max(hinted.max(fetched).max(self.double_until));
        let follows_even = self.odd_pipe_free && !timing.even;
        // The second word of an aligned pair can issue in the cycle of the first, which is `now - 1`.
        let can_pair = follows_even && pc.0 % 8 == 4;
        let cycle = earliest.max(self.now - u64::from(can_pair));

        let pairing = match cycle < self.now {
            true => Pairing::Dual,
            false if follows_even && earliest < self.now => Pairing::Misaligned,
            false => Pairing::Alone,
        };
        let waits = if cycle > self.now {
            self.waits([self.double_until, fetched, operands, hinted])
        } else {
            [0; 4]
        };

        let written = ready_index(instruction.rt(), timing.writes);
        self.ready[written] = cycle + u64::from(timing.latency);
        (self.last_pc, self.last_result) = (pc, written);
        (self.now, self.odd_pipe_free) = (cycle + 1, timing.even);
        self.instructions += 1;
        if timing.class == Class::LoadStore {
            self.fetch.yield_port(cycle);
        } else if timing.class == Class::Hint {
            self.set_hint(pc, instruction, hint_register, cycle + u64::from(timing.latency));
        } else if timing.class == Class::Double && self.stalls_on_double {
            self.double_until = self.now + DOUBLE_STALL;
        }
        Issue { pc, word: instruction.word(), follows_jump, refetch, refetch_cycles, waits, pairing }
    }

    /// Divides the cycles before an issue among [`Issue::WAITS`], given the cycle at which each ends. A cycle
    /// is attributed to the first cause that still holds in it.
    #[inline(always)]
    fn waits(&self, ends: [u64; 4]) -> [u8; 4] {
        let mut explained = self.now;
        ends.map(|end| {
            let cycles = end.saturating_sub(explained);
            explained += cycles;
            cycles as u8
        })
    }

    /// Handles an instruction at `pc` that is not the next in sequence, or is not the predicted one. Returns the
    /// cycles lost.
    #[inline(never)]
    fn redirect_fetch(&mut self, pc: LsAddr) -> u8 {
        let is_mispredicted = !std::mem::take(&mut self.is_at_start) && self.predicted != Some(pc);
        let lost = if is_mispredicted { REFETCH } else { 0 };
        self.now += u64::from(lost);
        self.odd_pipe_free = false;
        self.fetch = Fetch::default();
        lost
    }

    /// Predicts the instruction after the branch at `pc`. Returns the first cycle in which the branch can
    /// issue.
    #[inline(never)]
    fn predict(&mut self, pc: LsAddr, op: Op) -> u64 {
        match (op, self.hint.as_ref().filter(|hint| hint.branch == pc)) {
            (Op::Sync, _) => (self.hint, self.predicted) = (None, None),
            (Op::Stop | Op::Stopd, _) => self.predicted = None,
            (Op::Dsync, _) => {}
            (_, None) => self.misprediction = Stall::NoHint,
            (_, Some(hint)) if self.instructions + 1 - hint.instruction < HINT_DISTANCE => {
                self.misprediction = Stall::LateHint;
            }
            (_, Some(hint)) => {
                (self.predicted, self.misprediction) = (Some(hint.target), Stall::WrongHint);
                return hint.ready;
            }
        }
        0
    }

    #[inline(never)]
    fn set_hint(&mut self, pc: LsAddr, instruction: Instruction, register: u32, ready: u64) {
        let target = match instruction.op() {
            // `hbrp` hints no branch. It only leaves the local store's port free for a cycle.
            Op::Hbr if instruction.feature_bit() => return,
            Op::Hbr => register,
            Op::Hbra => (instruction.i16() * 4) as u32,
            _ => pc.0.wrapping_add_signed(instruction.i16() * 4),
        };
        let branch = instruction_address(pc.0.wrapping_add_signed(instruction.hinted_branch_offset()));
        self.hint =
            Some(Hint { branch, target: instruction_address(target), instruction: self.instructions, ready });
    }
}
