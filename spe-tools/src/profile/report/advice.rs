//! Finds lost cycles whose cause is certain, and says what to do about each.

use std::cmp::Reverse;

use spe_isa::{Instruction, Op};

use super::{FunctionReport, Located, grouped};
use crate::profile::program::Slot;
use crate::timing::Stall;

/// A loss gets advice if it is at least one part in this many of all cycles.
const MIN_LOSS_DIVISOR: u64 = 100;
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
    for function in functions {
        let mut add = |at: &Located<'_>, kind, cycles: u64, finding: String, remedy| {
            if cycles != 0 && cycles >= total / MIN_LOSS_DIVISOR {
                let (address, name) = (at.slot.address, &function.name);
                let place = match &at.line {
                    Some(line) => format!("{}:{} in {name}, at {address:#07x}", line.file, line.line),
                    None => format!("{address:#07x} in {name}"),
                };
                all.push(Advice { kind, address, place, cycles, finding, remedy });
            }
        };
        for at in &function.code {
            let counts = &at.slot.counts;
            let finding = "the SPU waits here for DMA to finish".into();
            let remedy = "start the transfer earlier and compute on another buffer meanwhile";
            add(at, "dma_wait", counts.stall(Stall::Dma), finding, remedy);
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

        // Moving the code fixes all misaligned pairs of a loop at once, so a function gets one piece of
        // advice for them.
        let is_not_padding = |slot: &Slot| {
            let op = Instruction::decode(slot.word, function.program.cpu).map(Instruction::op);
            !matches!(op, Some(Op::Nop | Op::Lnop))
        };
        let pairs = function.code.iter().zip(function.code.iter().skip(1));
        let split: Vec<_> = pairs
            .filter(|(even, odd)| {
                odd.slot.misaligned >= MIN_EXECUTIONS && is_not_padding(even.slot) && is_not_padding(odd.slot)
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
