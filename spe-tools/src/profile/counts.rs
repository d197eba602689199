//! Counts of instructions, operations and stalls, for one instruction or summed over many.

use std::ops::AddAssign;

use spe_isa::Op;

use crate::timing::Stall;

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) instructions: u64,
    /// The instructions that issued as the second of a pair.
    pub(crate) dual: u64,
    pub(crate) flops: u64,
    pub(crate) stalls: [u64; Stall::ALL.len()],
}

impl Counts {
    /// The cycles in which something issued.
    pub(crate) fn issuing(&self) -> u64 {
        self.instructions - self.dual
    }

    pub(crate) fn cycles(&self) -> u64 {
        self.issuing() + self.stalls.iter().sum::<u64>()
    }

    pub(crate) fn stall(&self, stall: Stall) -> u64 {
        self.stalls[stall as usize]
    }

    /// The stalls that happened, the costliest first.
    pub(crate) fn ranked_stalls(&self) -> Vec<(Stall, u64)> {
        let mut stalls: Vec<_> =
            Stall::ALL.into_iter().zip(self.stalls).filter(|&(_, cycles)| cycles != 0).collect();
        stalls.sort_by_key(|&(_, cycles)| std::cmp::Reverse(cycles));
        stalls
    }
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        self.instructions += other.instructions;
        self.dual += other.dual;
        self.flops += other.flops;
        self.stalls.iter_mut().zip(other.stalls).for_each(|(own, other)| *own += other);
    }
}

/// The floating-point operations of an instruction in all lanes, as the chip's peak rates count them.
pub(super) fn flops(op: Op) -> u8 {
    match op {
        Op::Fma | Op::Fms | Op::Fnms => 8,
        Op::Fa | Op::Fs | Op::Fm | Op::Dfma | Op::Dfms | Op::Dfnma | Op::Dfnms => 4,
        Op::Dfa | Op::Dfs | Op::Dfm => 2,
        _ => 0,
    }
}
