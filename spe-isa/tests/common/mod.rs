//! Seeded random instructions, for the tests of the assembler and disassembler.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use spe_isa::{AsmOptions, Assembly, Cpu, Op, assemble_with, encode};

pub(crate) fn random() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

/// Every operation `rounds` times: with its least operands, its greatest, and then random ones.
pub(crate) fn every_instruction(rounds: usize) -> Vec<(Op, u32)> {
    let mut random = random();
    let mut instructions = Vec::new();
    for &op in Op::ALL {
        for round in 0..rounds {
            let pick = |range: std::ops::RangeInclusive<i32>| match round {
                0 => *range.start(),
                1 => *range.end(),
                _ => {
                    let span = u64::from(range.end().abs_diff(*range.start())) + 1;
                    range.start().wrapping_add((random.next_u64() % span) as i32)
                }
            };
            let values: Vec<i32> = op.value_ranges().map(pick).collect();
            instructions.push((op, encode(op, &values).unwrap()));
        }
    }
    instructions
}

pub(crate) fn assemble_for_edp(source: &str) -> Assembly {
    assemble_with(source.as_bytes(), &AsmOptions::new("test.s", Cpu::Edp))
        .unwrap_or_else(|error| panic!("{error}"))
}
