//! The addresses at which a debugger wants the run to stop. Local store is left as it is.

use super::interp;
use super::local_store::LocalStore;
use super::spu::Spu;
use crate::cpu::interp::BlockEnd;
use crate::cpu::spu::{Bus, Exit, PC_MASK};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Breakpoints {
    /// Sorted.
    addresses: Vec<u32>,
    /// The instruction count and address at which the current run began. A breakpoint there is skipped, so
    /// that a stopped program can resume.
    resumed: (u64, u32),
    /// Whether a debugger has ever set breakpoints. If so, it may read any register at any stop.
    pub(crate) in_use: bool,
}

impl Breakpoints {
    pub(crate) fn set(&mut self, addresses: &[u32]) {
        self.addresses = addresses.iter().map(|address| address & PC_MASK).collect();
        self.addresses.sort_unstable();
        self.in_use = true;
    }

    pub(crate) fn addresses(&self) -> &[u32] {
        &self.addresses
    }

    #[inline]
    pub(crate) fn contains(&self, address: u32) -> bool {
        !self.addresses.is_empty() && self.addresses.binary_search(&address).is_ok()
    }
}

impl Spu {
    /// Skips a breakpoint at the current instruction, once. Called when a run begins.
    pub(crate) fn pass_breakpoint(&mut self) {
        self.breakpoints.resumed = (self.retired, self.pc);
    }

    #[inline]
    pub(crate) fn is_at_breakpoint(&self) -> bool {
        self.breakpoints.contains(self.pc) && self.breakpoints.resumed != (self.retired, self.pc)
    }
}

/// Like [`interp::run_block`], and a block also ends before a breakpoint. With any, it uses no `passes`.
#[inline]
pub(crate) fn run_block(
    spu: &mut Spu,
    ls: &LocalStore,
    bus: &mut dyn Bus,
    limit: u64,
    passes: &mut [u8],
) -> BlockEnd {
    let addresses = spu.breakpoints.addresses();
    let Some(first) = addresses.first() else { return interp::run_block(spu, ls, bus, limit, passes) };
    if spu.retired < limit && spu.is_at_breakpoint() {
        return BlockEnd::Exit(Exit::Observer);
    }
    let next = addresses.get(addresses.partition_point(|&address| address <= spu.pc)).unwrap_or(first);
    let distance = (next.wrapping_sub(spu.pc + 4) & PC_MASK) / 4 + 1;
    match interp::run_block(spu, ls, bus, limit.min(spu.retired + u64::from(distance)), &mut []) {
        BlockEnd::Exit(Exit::Limit) if spu.retired < limit => BlockEnd::Branch,
        end => end,
    }
}

/// Like [`interp::run`], but stops before a breakpoint, and obeys [`Bus::instrumentation`].
pub(crate) fn interpret(spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
    if spu.breakpoints.addresses.is_empty() && bus.instrumentation().is_none() {
        return interp::run(spu, ls, bus, limit);
    }
    loop {
        if let BlockEnd::Exit(exit) = run_block(spu, ls, bus, limit, &mut []) {
            return exit;
        }
    }
}
