//! The interpreter: the plain, portable definition of every instruction, one file per chapter of the manual.
//!
//! The chapters whose instructions only compute a register are lists of [`definitions!`](table::definitions),
//! which both [`compute`] and the loop in this file use. The loop fetches each instruction from local store,
//! so self-modifying code needs no special handling.

mod branch;
mod compare;
mod constant;
mod control;
mod dispatch;
mod float;
mod host;
mod integer;
mod memory;
mod shift;
mod table;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub(crate) mod vectors;

use std::sync::atomic::Ordering;

use spe_isa::internal::Fpscr;
use spe_isa::{Instruction, LS_SIZE, Quad};

use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Exit, PC_MASK, Spu};
use crate::observe::instrumentation::Instrumentation;
use crate::observe::probes::ProbeSet;
use host::Host;

/// Why [`run_block`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockEnd {
    /// A branch was taken, or `sync`, `syncc` or `dsync` ran.
    Branch,
    /// A channel instruction completed.
    Channel,
    /// `fscrrd` or `fscrwr` ran.
    Fpscr,
    /// [`run`] would have returned too.
    Exit(Exit),
}

/// Runs until `spu.retired` is `limit`, or until some other exit. Delivers no interrupt.
pub(crate) fn run(spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
    match host::execute::<PLAIN>(spu, ls, bus, limit, &mut []) {
        BlockEnd::Exit(exit) => exit,
        _ => unreachable!("this mode does not stop at the end of a block"),
    }
}

/// Like [`run`], but calls [`Bus::observe`] before each instruction, and again when a blocked one is retried.
/// If [`Bus::instrumentation`] asks only for probes, that is each instruction that hits one.
pub(crate) fn run_observed(spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
    loop {
        if let BlockEnd::Exit(exit) = host::execute::<OBSERVED_BLOCK>(spu, ls, bus, limit, &mut []) {
            return exit;
        }
    }
}

/// Like [`run`], or [`run_observed`] under any [`Bus::instrumentation`]. It also returns at the end of each
/// basic block, where compiled code may take over, unless it can take one from the `passes` of the next
/// instruction. Those are indexed by word.
pub(crate) fn run_block(
    spu: &mut Spu,
    ls: &LocalStore,
    bus: &mut dyn Bus,
    limit: u64,
    passes: &mut [u8],
) -> BlockEnd {
    match bus.instrumentation().is_none() {
        true => host::execute::<ONE_BLOCK>(spu, ls, bus, limit, passes),
        false => host::execute::<OBSERVED_BLOCK>(spu, ls, bus, limit, passes),
    }
}

/// The result of an instruction that only computes from registers and immediates; `None` for any other,
/// `fscrrd` among them. `c` is the register that [`Instruction::rc`] names.
/// Like all Rust code it needs the default MXCSR, so compiled code must restore that before it calls.
pub(crate) fn compute(
    instruction: Instruction,
    a: Quad,
    b: Quad,
    c: Quad,
    fpscr: &mut Fpscr,
) -> Option<Quad> {
    table::row(instruction.op()).map(|row| (row.result)(instruction, a, b, c, fpscr))
}

// The modes of the loop. Each is compiled separately, so that it pays nothing for the others.
const PLAIN: u8 = 0;
const ONE_BLOCK: u8 = 1;
const OBSERVED_BLOCK: u8 = 2;

/// Where control goes after an instruction.
enum Flow {
    /// The next instruction.
    Next,
    /// The next instruction, in a new block.
    EndBlock(BlockEnd),
    /// The instruction at this address.
    Jump(u32),
    /// The instruction at this address, after the run loop has had a chance to deliver an interrupt.
    JumpAndEnable(u32),
    /// The instruction has not run. The engine exits for this reason, and retries it later.
    Retry(Exit),
}

/// The fetch, decode and execute loop.
#[inline(always)]
fn execute<H: Host, const MODE: u8>(
    spu: &mut Spu,
    ls: &LocalStore,
    bus: &mut dyn Bus,
    limit: u64,
    passes: &mut [u8],
) -> BlockEnd {
    let cpu = spu.cpu;
    // Kept in host registers, and written back before any call that can read them.
    let (mut pc, mut retired) = (spu.pc & PC_MASK, spu.retired);
    // Code with no branch wraps around local store for ever, so the exit request is also polled after as many
    // instructions as local store holds.
    let next_poll = |retired: u64| limit.min(retired.saturating_add(u64::from(LS_SIZE / 4)));
    let mut poll_at = next_poll(retired);
    let exit_is_requested = |bus: &dyn Bus| bus.exit_request().load(Ordering::Acquire);
    let wanted = if MODE == OBSERVED_BLOCK { bus.instrumentation() } else { Instrumentation::default() };
    let probes = wanted.probes.map(|set| (set, &**ls.probes()));
    let observes_all = wanted.every_instruction || wanted.blocks || probes.is_none();

    let end = loop {
        if retired >= poll_at {
            if retired >= limit {
                break BlockEnd::Exit(Exit::Limit);
            } else if exit_is_requested(bus) {
                break BlockEnd::Exit(Exit::Requested);
            }
            poll_at = next_poll(retired);
        }
        let word = ls.fetch(pc);
        let Some(instruction) = Instruction::decode(word, cpu) else {
            break BlockEnd::Exit(Exit::Invalid { word });
        };
        if MODE == OBSERVED_BLOCK {
            if observes_all
                || matches!(probes, Some((set, probes)) if probes.is_hit(set, instruction, pc, &spu.regs))
            {
                (spu.pc, spu.retired) = (pc, retired);
                if bus.observe(spu, instruction).is_break() {
                    break BlockEnd::Exit(Exit::Observer);
                }
            }
            if let Some((ProbeSet::All, probes)) = probes {
                probes.follow(instruction, pc, &spu.regs);
            }
        }

        let next = (pc + 4) & PC_MASK;
        let flow = match dispatch::execute::<H>(instruction, pc, spu, ls) {
            // Handled first, so that the common case skips the second `match`.
            Some(Flow::Next) => {
                (pc, retired) = (next, retired + 1);
                continue;
            }
            Some(flow) => flow,
            None => {
                (spu.pc, spu.retired) = (pc, retired);
                control::execute(instruction, spu, ls, bus)
            }
        };
        let end;
        (pc, end) = match flow {
            Flow::Next => (next, None),
            Flow::EndBlock(end) => (next, Some(end)),
            Flow::Jump(target) => (target & PC_MASK, Some(BlockEnd::Branch)),
            Flow::JumpAndEnable(target) => (target & PC_MASK, Some(BlockEnd::Exit(Exit::Requested))),
            Flow::Retry(exit) => break BlockEnd::Exit(exit),
        };
        retired += 1;
        let Some(end) = end else { continue };
        match end {
            BlockEnd::Exit(_) => break end,
            BlockEnd::Branch | BlockEnd::Channel if exit_is_requested(bus) => {
                break BlockEnd::Exit(Exit::Requested);
            }
            _ if MODE == PLAIN => {}
            BlockEnd::Fpscr => break end,
            _ => match passes.get_mut(pc as usize / 4) {
                Some(left @ 1..) => *left -= 1,
                _ => break end,
            },
        }
    };
    (spu.pc, spu.retired) = (pc, retired);
    end
}
