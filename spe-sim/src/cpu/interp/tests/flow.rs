//! Branches, halts and channels, and when each form of the loop returns.

use std::sync::atomic::Ordering;

use spe_isa::{Cpu, Instruction, LS_SIZE, Quad};

use super::{Rig, STOPPED, result};
use crate::cpu::interp::{BlockEnd, run_block, run_observed};
use crate::cpu::spu::Exit;

/// A rig whose registers from 1 onward hold `words` in the preferred slot, and ones elsewhere.
fn rig(source: &str, words: &[u32]) -> Rig {
    Rig::new(source, &words.iter().map(|&word| Quad::from_words([word, !0, !0, !0])).collect::<Vec<_>>())
}

#[test]
fn every_instruction_runs() {
    let mut rig = rig("nop", &[]);
    for i in (0..2048).filter_map(|opcode| Instruction::decode(opcode << 21, Cpu::Edp)) {
        rig.ls.write(0, &i.word().to_be_bytes());
        rig.bus.inbound.push_back(0);
        (rig.spu.pc, rig.spu.retired) = (0, 0);
        assert_eq!(rig.run(1).2, 1, "{i:?}");
    }
}

#[test]
fn conditional_branches_test_the_preferred_word_or_its_low_half() {
    let conditions = [("z", [true, false, false]), ("nz", [false, true, true])];
    let halfword_conditions = [("hz", [true, true, false]), ("hnz", [false, false, true])];
    for (condition, taken) in conditions.into_iter().chain(halfword_conditions) {
        for source in [format!("br{condition} $1, .+0x100"), format!("bi{condition} $1, $2")] {
            let next = [0, 0x10000, 1].map(|word| rig(&source, &[word, 0x40103]).run(1).1);
            assert_eq!(next, taken.map(|taken| if taken { 0x100 } else { 4 }), "{source}");
        }
    }
}

#[test]
fn calls_read_their_target_before_they_link() {
    for call in ["brsl $1, .+0xfc", "brasl $1, 0x100", "bisl $1, $1", "bisled $1, $1"] {
        let mut rig = rig(&format!("nop; {call}"), &[0x100]);
        rig.bus.inbound.push_back(0);
        assert_eq!((rig.run(2).1, rig.spu.regs[1]), (0x100, Quad::from_preferred(8)), "{call}");
    }
}

#[test]
fn bisled_links_even_without_an_event() {
    let mut rig = rig("bislede $1, $1", &[0x100]);
    assert_eq!(rig.run(1), (Exit::Limit, 4, 1));
    assert_eq!((rig.spu.regs[1], rig.spu.interrupts_enabled), (Quad::from_preferred(4), false));
}

#[test]
fn targets_links_and_the_next_instruction_wrap() {
    assert_eq!(rig("br .-4", &[]).run(1).1, LS_SIZE - 4);
    assert_eq!(rig("bra -8", &[]).run(1).1, LS_SIZE - 8);
    for (source, link) in [("brsl $1, .+4", Quad::ZERO), ("il $1, -1", Quad::from_bits(!0))] {
        let mut rig = rig(source, &[1]);
        rig.ls.write(LS_SIZE - 4, &rig.ls.fetch(0).to_be_bytes());
        rig.spu.pc = LS_SIZE - 4;
        assert_eq!((rig.run(1).1, rig.spu.regs[1]), (0, link));
    }
}

#[test]
fn only_a_taken_branch_switches_interrupts() {
    let cases = [
        ("bie $1", false, (Exit::Requested, 0x100, true)),
        ("irete", false, (Exit::Requested, 0x200, true)),
        ("iret", true, (Exit::Limit, 0x200, true)),
        ("bid $1", true, (Exit::Limit, 0x100, false)),
        ("bize $1, $1", false, (Exit::Limit, 4, false)),
        ("bizd $1, $1", true, (Exit::Limit, 4, true)),
    ];
    for (source, enabled, expected) in cases {
        let mut rig = rig(source, &[0x100]);
        (rig.spu.interrupts_enabled, rig.spu.srr0) = (enabled, 0x200);
        let (exit, pc, _) = rig.run(1);
        assert_eq!((exit, pc, rig.spu.interrupts_enabled), expected, "{source}");
    }
}

#[test]
fn halts_compare_the_preferred_word() {
    for (halt, holds) in
        [("heq", [false, true, false]), ("hgt", [false, false, true]), ("hlgt", [true, false, true])]
    {
        for source in [format!("{halt} $1, $2"), format!("{halt}i $1, 5")] {
            let ends = [!0, 5, 6].map(|word| rig(&source, &[word, 5]).run(9));
            assert_eq!(
                ends,
                holds.map(|holds| if holds { (Exit::Halt, 4, 1) } else { (STOPPED, 8, 2) }),
                "{source}"
            );
        }
    }
    assert_eq!(rig("hlgti $1, -2", &[0x10000]).run(9).0, STOPPED);
}

#[test]
fn stops_complete_and_invalid_words_do_not() {
    let mut rig = rig("stop 0x2107; stopd $0, $0, $0; .int 0x00800000", &[]);
    assert_eq!(rig.run(9), (Exit::Stop { code: 0x2107 }, 4, 1));
    assert_eq!(rig.run(9), (Exit::Stop { code: 0x3fff }, 8, 2));
    assert_eq!(rig.run(9), (Exit::Invalid { word: 0x0080_0000 }, 8, 2));
}

#[test]
fn the_limit_is_exact() {
    let mut rig = rig("again: ai $1, $1, 1; br again", &[0]);
    for limit in [0, 1, 1, 200_001] {
        assert_eq!(rig.run(limit), (Exit::Limit, limit as u32 % 2 * 4, limit));
    }
    assert_eq!(rig.spu.regs[1].preferred(), 100_001);
}

#[test]
fn a_blocked_channel_instruction_has_not_run() {
    let mut rig = rig("rdch $1, $ch29; wrch $ch16, $1; rchcnt $2, $ch29", &[5, 5]);
    assert_eq!(rig.run(9), (Exit::Blocked { channel: 29 }, 0, 0));
    (rig.bus.inbound, rig.bus.full) = ([7, 8].into(), true);
    assert_eq!(rig.run(9), (Exit::Blocked { channel: 16 }, 4, 1));
    rig.bus.full = false;
    assert_eq!(rig.run(9), (STOPPED, 16, 4));
    assert_eq!(rig.bus.written, [(16, 7, 4, 1)]);
    assert_eq!(rig.spu.regs[1..3], [7, 1].map(Quad::from_preferred));
}

#[test]
fn an_exit_request_is_honoured_after_channels_and_taken_branches() {
    let mut rig = rig("brnz $0, .; wrch $ch28, $0; nop; br .", &[]);
    rig.bus.exit_request.store(true, Ordering::Relaxed);
    assert_eq!([rig.run(9), rig.run(9)], [(Exit::Requested, 8, 2), (Exit::Requested, 12, 4)]);
}

#[test]
fn an_exit_request_is_honoured_by_code_without_any_branch() {
    let mut rig = rig("nop", &[]);
    rig.ls.write(0, &rig.ls.fetch(0).to_be_bytes().repeat(LS_SIZE as usize / 4));
    rig.bus.exit_request.store(true, Ordering::Relaxed);
    assert_eq!(rig.run(1_000_000).0, Exit::Requested);
}

#[test]
fn rewritten_code_runs() {
    let source =
        "lqr $1, new; stqr $1, old; sync; .balign 16; old: il $9, 1; stop; .balign 16; new: il $9, 2; stop";
    assert_eq!(result(source, &[]).preferred(), 2);
}

#[test]
fn the_observer_sees_each_instruction_first_and_can_stop_it() {
    let mut rig = rig("il $1, 1; br .+8; nop; il $1, 2", &[]);
    rig.bus.breakpoint = Some(12);
    assert_eq!(run_observed(&mut rig.spu, &rig.ls, &mut rig.bus, 9), Exit::Observer);
    assert_eq!((rig.spu.pc, rig.spu.regs[1].preferred()), (12, 1));
    assert_eq!(rig.run(9).0, STOPPED);
    assert_eq!(rig.bus.observed, [(0, 0), (4, 1), (12, 2)]);
}

#[test]
fn a_block_says_why_it_ended_even_at_the_limit_unless_an_exit_is_requested() {
    use BlockEnd::{Branch, Channel, Fpscr};
    let source =
        "brnz $0, .; br .+4; sync; syncc; dsync; rchcnt $1, $ch0; fscrrd $1; fscrwr $1; br .+4; br .";
    let mut rig = rig(source, &[]);
    let mut block = |limit, exit_request| {
        rig.bus.exit_request.store(exit_request, Ordering::Relaxed);
        (run_block(&mut rig.spu, &rig.ls, &mut rig.bus, limit, &mut []), rig.spu.retired)
    };
    for expected in [Branch, Branch, Branch, Branch, Channel, Fpscr, Fpscr, Branch].into_iter().zip(2..) {
        assert_eq!(block(9, false), expected);
    }
    assert_eq!(block(9, false), (BlockEnd::Exit(Exit::Limit), 9));
    assert_eq!(block(99, true), (BlockEnd::Exit(Exit::Requested), 10));
}
