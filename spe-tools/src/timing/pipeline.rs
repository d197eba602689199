//! When each instruction issues: the two pipes, operand latencies, branches and hints.

use spe_isa::{Class, Cpu, Instruction, LS_SIZE, Op, Operand, Pipe, Quad};

use super::fetch::Fetch;
use super::ledger::{Entry, Ledger, Pairing, Stall};

const PC_MASK: u32 = LS_SIZE - 4;
/// The cycles lost when the instruction that runs next is not the one that was fetched.
const REFETCH: u64 = 18;
/// The cycles after a double-precision instruction in which the Cell BE issues nothing.
const DOUBLE_STALL: u64 = 6;
/// A hint has no effect on a branch that follows it by fewer instructions than this.
const HINT_DISTANCE: u64 = 8;

/// Added to a register's number, these give places in [`Pipeline::ready`] that are always 0, and never read.
const UNREAD: u16 = 128;
const UNWRITTEN: u16 = 256;
const PLACES: usize = 512;

/// What timing needs of an operation, in a form that takes no branch to apply.
#[derive(Clone, Copy)]
struct Row {
    class: Class,
    even: bool,
    latency: u8,
    /// 0 or [`UNREAD`] for RA, RB and the field that is RC or RT.
    reads: [u16; 3],
    /// 0 or [`UNWRITTEN`].
    writes: u16,
}

impl Row {
    fn of(op: Op, cpu: Cpu) -> Row {
        use Operand::*;
        let spec = op.spec();
        let has = |wanted: &[Operand]| spec.operands.iter().any(|operand| wanted.contains(operand));
        Row {
            class: spec.class,
            even: spec.class.pipe() == Pipe::Even,
            latency: spec.class.latency(cpu) as u8,
            reads: [has(&[Ra, ByteOffset, QuadOffset]), has(&[Rb]), has(&[Rc, RtIn, RtInOut])]
                .map(|read| if read { 0 } else { UNREAD }),
            writes: if has(&[Rt, RtInOut]) { 0 } else { UNWRITTEN },
        }
    }
}

struct Hint {
    branch: u32,
    target: u32,
    /// The count of instructions when it issued.
    instruction: u64,
    /// The cycle from which its branch can issue.
    ready: u64,
}

pub(crate) struct Pipeline {
    rows: [Row; 256],
    stalls_on_double: bool,
    /// The cycle from which each register can be read.
    ready: [u64; PLACES],
    /// The cycle after the last issue.
    now: u64,
    /// The cycle at which the last double-precision stall ends.
    double_until: u64,
    instructions: u64,
    /// The last instruction's address and destination.
    last: (u32, usize),
    /// Whether that went to the even pipe and left the odd one free.
    odd_pipe_free: bool,
    /// The address that was fetched to run next, if any, and what is to blame if that is wrong.
    predicted: (Option<u32>, Stall),
    hint: Option<Hint>,
    fetch: Fetch,
    /// Whether nothing has issued since [`Self::restart`].
    fresh: bool,
}

impl Pipeline {
    pub(crate) fn new(cpu: Cpu) -> Pipeline {
        Pipeline {
            rows: std::array::from_fn(|index| Row::of(*Op::ALL.get(index).unwrap_or(&Op::Nop), cpu)),
            stalls_on_double: cpu == Cpu::Cell,
            ready: [0; PLACES],
            now: 0,
            double_until: 0,
            instructions: 0,
            last: (0, UNWRITTEN.into()),
            odd_pipe_free: false,
            predicted: (None, Stall::Refetch),
            hint: None,
            fetch: Fetch::default(),
            fresh: true,
        }
    }

    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    pub(crate) fn instructions(&self) -> u64 {
        self.instructions
    }

    pub(crate) fn is_fresh(&self) -> bool {
        self.fresh
    }

    /// Prepares for a new program, whose first instruction is at hand.
    pub(crate) fn restart(&mut self) {
        (self.hint, self.predicted.0, self.fresh) = (None, None, true);
    }

    /// The last instruction waits until `cycle`, and its result is late by as much. Gives the wait.
    pub(crate) fn block_until(&mut self, cycle: u64) -> u64 {
        let wait = cycle.saturating_sub(self.now);
        if wait != 0 {
            self.ready[self.last.1] += wait;
            (self.now, self.odd_pipe_free) = (cycle, false);
        }
        wait
    }

    /// Issues the instruction at `pc`, which has yet to change `registers`.
    #[inline]
    pub(crate) fn issue(
        &mut self,
        pc: u32,
        instruction: Instruction,
        registers: &[Quad; 128],
        ledger: &mut Ledger,
    ) {
        let row = self.rows[instruction.op() as usize];
        if pc != self.last.0 + 4 || self.predicted.0 != Some(pc) {
            self.change_course(pc, registers, ledger);
        }
        self.predicted = (Some((pc + 4) & PC_MASK), Stall::Refetch);
        let hinted = if row.class == Class::Branch { self.predict(pc, instruction.op()) } else { 0 };
        let fetched = self.fetch.reach(pc, self.now);
        let place = |register: usize, offset: u16| (register + usize::from(offset)) % PLACES;
        let operands = self.ready[place(instruction.ra(), row.reads[0])]
            .max(self.ready[place(instruction.rb(), row.reads[1])])
            .max(self.ready[place(instruction.rc(), row.reads[2])]);
        let earliest = operands.max(hinted.max(fetched).max(self.double_until));
        let follows_even = self.odd_pipe_free & !row.even;
        let cycle = earliest.max(self.now - u64::from(follows_even & (pc & 4 != 0)));

        if ledger.is_enabled() {
            let pairing = match cycle < self.now {
                true => Pairing::Dual,
                false if follows_even & (earliest < self.now) => Pairing::Misaligned,
                false => Pairing::Alone,
            };
            ledger.push(Entry::Instruction { pc, word: instruction.word(), pairing });
            if cycle > self.now {
                self.explain_wait(fetched, operands, hinted, ledger);
            }
        }

        let written = place(instruction.rt(), row.writes);
        self.ready[written] = cycle + u64::from(row.latency);
        (self.now, self.last, self.odd_pipe_free) = (cycle + 1, (pc, written), row.even);
        self.instructions += 1;
        if row.class == Class::LoadStore {
            self.fetch.yield_port(cycle);
        } else if row.class == Class::Hint {
            self.take_hint(pc, instruction, registers, cycle + u64::from(row.latency));
        } else if row.class == Class::Double && self.stalls_on_double {
            self.double_until = self.now + DOUBLE_STALL;
        }
    }

    /// Each cycle of a wait goes to the first of these causes that still holds in it.
    #[inline(never)]
    fn explain_wait(&self, fetched: u64, operands: u64, hinted: u64, ledger: &mut Ledger) {
        let mut explained = self.now;
        let causes = [
            (Stall::Double, self.double_until),
            (Stall::Fetch, fetched),
            (Stall::Dependency, operands),
            (Stall::HintWait, hinted),
        ];
        for (stall, until) in causes {
            if until > explained {
                ledger.push(Entry::Before(stall, (until - explained) as u32));
                explained = until;
            }
        }
    }

    /// The instruction at `pc` does not follow the last one, or was not expected to.
    #[inline(never)]
    fn change_course(&mut self, pc: u32, registers: &[Quad; 128], ledger: &mut Ledger) {
        let (predicted, stall) = self.predicted;
        if !std::mem::take(&mut self.fresh) && predicted != Some(pc) {
            ledger.push(Entry::After(stall, REFETCH));
            self.now += REFETCH;
        }
        if pc != self.last.0 + 4 {
            ledger.push(Entry::Jump { to: pc, stack: registers[1].preferred() });
        }
        self.odd_pipe_free = false;
        self.fetch = Fetch::default();
    }

    /// Guesses what follows the branch at `pc`, and gives the first cycle in which it can issue.
    #[inline(never)]
    fn predict(&mut self, pc: u32, op: Op) -> u64 {
        match (op, self.hint.as_ref().filter(|hint| hint.branch == pc)) {
            (Op::Sync, _) => (self.hint, self.predicted.0) = (None, None),
            (Op::Stop | Op::Stopd, _) => self.predicted.0 = None,
            (Op::Dsync, _) => {}
            (_, None) => self.predicted.1 = Stall::NoHint,
            (_, Some(hint)) if self.instructions + 1 - hint.instruction < HINT_DISTANCE => {
                self.predicted.1 = Stall::LateHint;
            }
            (_, Some(hint)) => {
                self.predicted = (Some(hint.target), Stall::WrongHint);
                return hint.ready;
            }
        }
        0
    }

    #[inline(never)]
    fn take_hint(&mut self, pc: u32, instruction: Instruction, registers: &[Quad; 128], ready: u64) {
        let target = match instruction.op() {
            // `hbrp` only leaves the local store's port free for a cycle.
            Op::Hbr if instruction.feature_bit() => return,
            Op::Hbr => registers[instruction.ra()].preferred(),
            Op::Hbra => (instruction.i16() * 4) as u32,
            _ => pc.wrapping_add_signed(instruction.i16() * 4),
        };
        let branch = pc.wrapping_add_signed(instruction.hinted_branch_offset()) & PC_MASK;
        self.hint = Some(Hint { branch, target: target & PC_MASK, instruction: self.instructions, ready });
    }
}
