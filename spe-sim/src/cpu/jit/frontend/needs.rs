//! What later code needs of each guest register: liveness, and its finer kinds.
//!
//! Nothing is assumed of code outside the unit, so wherever control leaves, every bit counts.

use spe_isa::{Class, Instruction, Op};

use super::discover::{Flow, GuestBlock, Question, Target, enables_if_taken};
use super::loops::Graph;
use crate::cpu::jit::config::Config;
use crate::cpu::jit::ir::PASSED;
use crate::cpu::spu::FIRST_MFC_PARAMETER;

/// One bit for each guest register.
pub(super) type RegSet = u128;

pub(super) fn bit(reg: usize) -> RegSet {
    1 << reg
}

pub(super) fn members(mut set: RegSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let reg = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        reg
    })
}

pub(super) fn passed() -> RegSet {
    PASSED.iter().fold(0, |set, &reg| set | bit(reg.into()))
}

pub(super) fn reads(instruction: Instruction) -> RegSet {
    // A hint has no effect on results.
    if instruction.op() == Op::Hbr { 0 } else { instruction.reads().fold(0, |set, reg| set | bit(reg)) }
}

pub(super) fn writes(instruction: Instruction) -> RegSet {
    instruction.writes().map_or(0, bit)
}

/// Which of `Spu::mfc_parameters` the instruction writes.
pub(super) fn mfc_parameter(instruction: Instruction) -> Option<u8> {
    let index = (instruction.ra() as u8).wrapping_sub(FIRST_MFC_PARAMETER);
    (instruction.op() == Op::Wrch && index < 5).then_some(index)
}

pub(super) fn is_store(instruction: Instruction) -> bool {
    instruction.op().spec().class == Class::LoadStore && instruction.writes().is_none()
}

/// Whether the run can end, wait or go on with other code at this instruction, so that any register
/// may be seen.
pub(super) fn may_stop(instruction: Instruction, config: Config) -> bool {
    use Op::*;
    if is_store(instruction) {
        return config.strict_code;
    }
    matches!(instruction.op(), Heq | Heqi | Hgt | Hgti | Hlgt | Hlgti | Rdch | Rchcnt | Wrch)
        && mfc_parameter(instruction).is_none()
        || enables_if_taken(instruction)
}

/// The registers whose present values matter, by what they matter to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Needs {
    /// Read by this unit, or passed on in a host register.
    pub(super) used: RegSet,
    /// Seen by something other than single-precision arithmetic, which ignores a zero's sign.
    pub(super) beyond_singles: RegSet,
    /// Seen by something other than double-precision arithmetic, which takes all NaNs alike.
    pub(super) beyond_doubles: RegSet,
    /// Read as the control of a shuffle.
    pub(super) control: RegSet,
}

impl Needs {
    pub(super) const EVERYTHING: Needs =
        Needs { used: 0, beyond_singles: !0, beyond_doubles: !0, control: 0 };

    fn read_exactly(regs: RegSet) -> Needs {
        Needs { used: regs, beyond_singles: regs, beyond_doubles: regs, control: 0 }
    }

    /// Seen by anything.
    pub(super) fn live(self) -> RegSet {
        self.beyond_singles | self.beyond_doubles
    }

    fn union(self, other: Needs) -> Needs {
        Needs {
            used: self.used | other.used,
            beyond_singles: self.beyond_singles | other.beyond_singles,
            beyond_doubles: self.beyond_doubles | other.beyond_doubles,
            control: self.control | other.control,
        }
    }

    fn without(self, regs: RegSet) -> Needs {
        Needs {
            used: self.used & !regs,
            beyond_singles: self.beyond_singles & !regs,
            beyond_doubles: self.beyond_doubles & !regs,
            control: self.control & !regs,
        }
    }

    /// What is needed before `instruction`, given that `self` is needed after it.
    pub(super) fn before(self, instruction: Instruction, config: Config) -> Needs {
        let (op, read) = (instruction.op(), reads(instruction));
        let own = Needs {
            used: read,
            beyond_singles: if op.spec().class == Class::Single { 0 } else { read },
            beyond_doubles: if op.spec().class == Class::Double && op != Op::Fesd { 0 } else { read },
            control: if op == Op::Shufb { bit(instruction.rc()) } else { 0 },
        };
        let needs = self.without(writes(instruction)).union(own);
        if may_stop(instruction, config) { needs.union(Needs::EVERYTHING) } else { needs }
    }

    /// What is needed after `block`, given what each block needs at its start.
    pub(super) fn after(block: &GuestBlock, at_start: &[Needs]) -> Needs {
        let of = |target| match target {
            Target::Block(id) => at_start[id],
            Target::Outside(_) | Target::Indirect => Needs { used: passed(), ..Needs::EVERYTHING },
        };
        // The instructions of any other question follow in the program.
        let asked = match block.question {
            Some(Question::Address { reg, .. }) => Needs::read_exactly(bit(reg)),
            _ => Needs::default(),
        };
        match block.flow {
            Flow::Jump(to) | Flow::Call { callee: to, .. } => of(to),
            Flow::Branch { taken, next } => of(taken).union(of(next)).union(asked),
            Flow::Interpret => Needs::EVERYTHING,
        }
    }

    /// What each block needs at its start.
    pub(super) fn of_blocks(graph: &Graph, config: Config) -> Vec<Needs> {
        let blocks = &graph.blocks;
        let summarise = |block: &GuestBlock| {
            let own = block
                .code
                .iter()
                .rev()
                .fold(Needs::default(), |needs, &instruction| needs.before(instruction, config));
            (own, block.code.iter().fold(0, |set, &instruction| set | writes(instruction)))
        };
        let mut summaries: Vec<(Needs, RegSet)> = blocks.iter().map(summarise).collect();
        // A loop stops at its header. Any register may matter there to whoever stops a loop that would never
        // have overwritten it. An interrupt handler or a debugger sees them all, but only once the interpreter
        // has run the header, which a channel could cut short.
        for (id, can_leave) in graph.ways_out().into_iter().enumerate() {
            if graph.header[id] == Some(id) && (config.interruptible || !can_leave) {
                let runs_whole =
                    can_leave && blocks[id].code.iter().all(|i| i.op().spec().class != Class::Channel);
                let (own, written) = &mut summaries[id];
                *own = own.union(Needs::EVERYTHING.without(if runs_whole { *written } else { 0 }));
            }
        }
        let mut at_start = vec![Needs::default(); blocks.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (id, &(own, written)) in summaries.iter().enumerate().rev() {
                let needs = Needs::after(&blocks[id], &at_start).without(written).union(own);
                changed |= std::mem::replace(&mut at_start[id], needs) != needs;
            }
        }
        at_start
    }
}
