//! Liveness analysis of guest registers, which also records how each live value will be used.
//!
//! Nothing is assumed about code outside the unit, so every register is fully demanded at every exit.

use spe_isa::{Class, Instruction, Op};

use super::block::{Flow, GuestBlock, SyntheticTest, Target};
use super::effects::{may_stop, observed, reads, writes};
use super::loops::Graph;
use super::reg_set::{RegSet, bit, passed_regs};
use crate::cpu::jit::config::Config;

/// The registers whose current values later code demands, by kind of use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Demand {
    /// Read by this unit, or passed on in a host register.
    pub(super) used: RegSet,
    /// Observed by something other than single-precision arithmetic, which ignores the sign of a zero.
    pub(super) exact_zeros: RegSet,
    /// Observed by something other than double-precision arithmetic, which treats all NaNs alike.
    pub(super) exact_nans: RegSet,
    /// Read as the control of a shuffle.
    pub(super) control: RegSet,
}

impl Demand {
    pub(super) const EVERYTHING: Demand = Demand { used: 0, exact_zeros: !0, exact_nans: !0, control: 0 };

    fn read_exactly(regs: RegSet) -> Demand {
        Demand { used: regs, exact_zeros: regs, exact_nans: regs, control: 0 }
    }

    /// The registers that anything may observe.
    pub(super) fn live(self) -> RegSet {
        self.exact_zeros | self.exact_nans
    }

    fn union(self, other: Demand) -> Demand {
        Demand {
            used: self.used | other.used,
            exact_zeros: self.exact_zeros | other.exact_zeros,
            exact_nans: self.exact_nans | other.exact_nans,
            control: self.control | other.control,
        }
    }

    fn without(self, regs: RegSet) -> Demand {
        Demand {
            used: self.used & !regs,
            exact_zeros: self.exact_zeros & !regs,
            exact_nans: self.exact_nans & !regs,
            control: self.control & !regs,
        }
    }

    /// The demand before `instruction`, given that `self` is the demand after it.
    pub(super) fn before(self, instruction: Instruction, config: Config) -> Demand {
        let (op, read) = (instruction.op(), reads(instruction) | observed(instruction, config));
        let own = Demand {
            used: read,
            exact_zeros: if op.spec().class == Class::Single { 0 } else { read },
            exact_nans: if op.spec().class == Class::Double && op != Op::Fesd { 0 } else { read },
            control: if op == Op::Shufb { bit(instruction.rc()) } else { 0 },
        };
        let demand = self.without(writes(instruction)).union(own);
        if may_stop(instruction, config) { demand.union(Demand::EVERYTHING) } else { demand }
    }

    /// The demand after `block`, given the demand at the start of each block.
    pub(super) fn after(block: &GuestBlock, at_start: &[Demand]) -> Demand {
        let of = |target| match target {
            Target::Block(id) => at_start[id],
            Target::Outside(_) | Target::Indirect => Demand { used: passed_regs(), ..Demand::EVERYTHING },
        };
        // A hoisted loop test adds no demand, because the loop's body repeats its instructions.
        let tested = match block.synthetic_test {
            Some(SyntheticTest::JumpTarget { reg, .. }) => Demand::read_exactly(bit(reg)),
            _ => Demand::default(),
        };
        match block.flow {
            Flow::Jump(to) | Flow::Call { callee: to, .. } => of(to),
            Flow::Branch { taken, next } => of(taken).union(of(next)).union(tested),
            Flow::Interpret => Demand::EVERYTHING,
        }
    }

    /// The demand at the start of each block.
    pub(super) fn of_blocks(graph: &Graph, config: Config) -> Vec<Demand> {
        let blocks = &graph.blocks;
        let summarise = |block: &GuestBlock| {
            let own = block
                .code
                .iter()
                .rev()
                .fold(Demand::default(), |demand, &instruction| demand.before(instruction, config));
            (own, block.code.iter().fold(0, |set, &instruction| set | writes(instruction)))
        };
        let mut summaries: Vec<(Demand, RegSet)> = blocks.iter().map(summarise).collect();
        // A running loop can be stopped at its header. If it is endless, any register may be read there, so
        // all are demanded. An interrupt handler or a debugger may also read them all, but only after the
        // interpreter has run the header block. So those that the block writes are exempt, unless a channel
        // could block it midway.
        for (id, can_leave) in graph.blocks_that_can_exit().into_iter().enumerate() {
            if graph.header[id] == Some(id) && (config.interruptible || !can_leave) {
                let runs_whole =
                    can_leave && blocks[id].code.iter().all(|i| i.op().spec().class != Class::Channel);
                let (own, written) = &mut summaries[id];
                *own = own.union(Demand::EVERYTHING.without(if runs_whole { *written } else { 0 }));
            }
        }
        let mut at_start = vec![Demand::default(); blocks.len()];
        let mut changed = true;
        while changed {
            changed = false;
            for (id, &(own, written)) in summaries.iter().enumerate().rev() {
                let demand = Demand::after(&blocks[id], &at_start).without(written).union(own);
                changed |= std::mem::replace(&mut at_start[id], demand) != demand;
            }
        }
        at_start
    }
}
