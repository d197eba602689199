//! Finds lost cycles whose cause is certain, and says what to do about each.

use std::cmp::Reverse;

use spe_isa::{Instruction, Op};

use super::idioms::{self, Idiom};
use super::{FunctionReport, Located, MIN_SHARE_DIVISOR, grouped, ratio};
use crate::profile::program::Slot;
use crate::timing::Stall;

/// An instruction that ran fewer times than this gets no advice, however short the program.
const MIN_EXECUTIONS: u64 = 16;
const MAX_ADVICE: usize = 10;

pub(super) struct Advice {
    /// Its name in JSON.
    pub(super) kind: &'static str,
    pub(super) address: u32,
    pub(super) place: String,
    pub(super) cycles: u64,
    pub(super) finding: String,
    pub(super) remedy: &'static str,
}

pub(super) fn find(functions: &[FunctionReport<'_>], total: u64) -> Vec<Advice> {
    let mut all = Vec::new();
    let dma_waits: u64 = functions.iter().map(|function| function.counts.stall(Stall::Dma)).sum();
    for function in functions {
        let mut add = |at: &Located<'_>, kind, cycles: u64, finding: String, remedy| {
            if cycles != 0 && cycles >= total / MIN_SHARE_DIVISOR {
                let (address, place) = (at.slot.address, function.place(at, at.slot.address));
                all.push(Advice { kind, address, place, cycles, finding, remedy });
            }
        };
        for at in &function.code {
            let counts = &at.slot.counts;
            let finding = "the SPU waits here for DMA to finish".into();
            let remedy = "start the transfer earlier and compute on another buffer meanwhile";
            add(at, "dma_wait", counts.stall(Stall::Dma), finding, remedy);
            if let Some(dma) =
                function.program.misaligned_dma.get(&at.slot.address).filter(|_| at.is_channel_write())
            {
                let [local, main] = dma.offsets;
                let finding = format!(
                    "transfers from here straddle 128-byte lines, {} times: the last began {local} bytes into one in local store, and {main} in main storage",
                    grouped(dma.transfers)
                );
                let remedy =
                    "align both buffers to 128 bytes, or at least give them the same remainder by 128";
                add(at, "misaligned_dma", dma.cycles.min(dma_waits), finding, remedy);
            }
            if counts.instructions < MIN_EXECUTIONS {
                continue;
            }
            let runs = grouped(counts.instructions);
            let finding = format!("this branch ran {runs} times, and had no hint when it was taken");
            let remedy =
                "hint it (hbrr or hbr; __builtin_expect in C), or do without it: unroll, inline or use selb";
            add(at, "unhinted_branch", counts.stall(Stall::NoHint), finding, remedy);
            let finding = format!("this branch ran {runs} times, and its hint came too late");
            let remedy =
                "put the hint 8 instructions and 15 cycles before the branch; for a loop, before the loop";
            add(
                at,
                "late_hint",
                counts.stall(Stall::LateHint) + counts.stall(Stall::HintWait),
                finding,
                remedy,
            );
        }

        // These costs are spread over many instructions, so each is summed for a function and shown where it is greatest.
        let roles = idioms::roles(function);
        let summed = |idiom, cost: fn(&Slot) -> u64| {
            let own = (0..roles.len()).filter(|&it| {
                roles[it].idiom == idiom && function.code[it].slot.counts.instructions >= MIN_EXECUTIONS
            });
            let cost = |&index: &usize| cost(function.code[index].slot);
            Some((own.clone().min_by_key(|it| Reverse(cost(it)))?, own.map(|it| cost(&it)).sum()))
        };
        if let Some((worst, cycles)) = summed(Some(Idiom::ScalarAccess), |slot| slot.counts.cycles()) {
            let finding = "this function loads and stores scalars: a load needs a rotation, and a store needs a load and a shuffle".into();
            let remedy = "work on whole vectors, or give each scalar a quadword of its own with aligned(16)";
            add(&function.code[worst], "scalar_access", cycles, finding, remedy);
        }
        if let Some((worst, cycles)) = summed(Some(Idiom::Multiply32), |slot| slot.counts.cycles()) {
            let finding = "this function multiplies 32-bit integers, each in five instructions, since the SPU multiplies only 16 bits".into();
            let remedy = "cast the factors to short if they fit, or use a shift, a running sum or a float";
            add(&function.code[worst], "multiply_32", cycles, finding, remedy);
        }
        if let Some((worst, cycles)) = summed(None, |slot| slot.counts.stall(Stall::Dependency)) {
            let (at, producer) =
                (&function.code[worst], roles[worst].producer.map(|index| &function.code[index]));
            let source = producer.and_then(|it| {
                Some(format!("the {} at {:#07x}", it.instruction?.op().spec().mnemonic, it.slot.address))
            });
            let wait = ratio(at.slot.counts.stall(Stall::Dependency), at.slot.counts.instructions);
            let finding = format!(
                "this function waits for operands, most of all here: {wait:.1} cycles each time, for {}",
                source.unwrap_or("the pass before".into())
            );
            let remedy = "put independent work in between: unroll the loop, keep several sums, and mark pointers restrict";
            add(at, "operand_stall", cycles, finding, remedy);
        }

        // Moving the code fixes all misaligned pairs of a loop at once, so a function gets one piece of
        // advice for them.
        let is_not_padding =
            |at: &Located<'_>| !matches!(at.instruction.map(Instruction::op), Some(Op::Nop | Op::Lnop));
        let pairs = function.code.iter().zip(function.code.iter().skip(1));
        let split: Vec<_> = pairs
            .filter(|(even, odd)| {
                odd.slot.misaligned >= MIN_EXECUTIONS && is_not_padding(even) && is_not_padding(odd)
            })
            .map(|(even, odd)| (even, odd.slot.misaligned))
            .collect();
        if let Some(&(worst, _)) = split.iter().min_by_key(|&&(_, misses)| Reverse(misses)) {
            let others = match split.len() {
                1 => String::new(),
                pairs => format!(" ({pairs} such pairs in the function)"),
            };
            let finding =
                format!("this instruction and the next miss dual issue only through alignment{others}");
            let remedy =
                "put the even-pipe instruction at a multiple of 8, with .balign 8 or an lnop before it";
            add(worst, "misaligned_pair", split.iter().map(|(_, misses)| misses).sum(), finding, remedy);
        }
    }
    all.sort_by_key(|advice| Reverse(advice.cycles));
    all.truncate(MAX_ADVICE);
    all
}
