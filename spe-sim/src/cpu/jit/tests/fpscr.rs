//! Compiled floats must raise the interpreter's flags, in every rounding mode.

use spe_isa::internal::Fpscr;
use spe_isa::{Cpu, Quad};

use super::random::float_blocklist;
use super::{Machine, assemble, eager};
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::speculation::{Blocklist, Speculation};
use crate::cpu::jit::{FpscrUse, Jit, Settings};
use crate::cpu::spu::{Exit, Spu};
use crate::random::Random;

/// Blocks the first `count` of the speculations on the flags, everywhere.
pub(super) fn with_flag_failures(blocklist: Blocklist, count: usize) -> Blocklist {
    let kinds = [Speculation::OrdinaryFloats { pc: 1 }, Speculation::NoNewFlags { pc: 1 }];
    kinds[..count]
        .repeat(Blocklist::MAX_FAILURES_PER_KIND)
        .into_iter()
        .fold(blocklist, |list, kind| list.with(kind))
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len() as u64) as usize]
}

/// Mostly ordinary numbers, so that a guard's verdict depends on the one that lies at the edge of a zone.
fn operand(random: &mut Random, is_double: bool) -> Quad {
    let (fraction_bits, bias, count) = if is_double { (52, 1023, 2) } else { (23, 127, 4) };
    let edges: &[u64] = match is_double {
        true => &[
            0, 0, 1, 2, 480, 512, 572, 573, 873, 896, 897, 1149, 1150, 1151, 1522, 1523, 1536, 2046, 2047,
            2047,
        ],
        false => &[0, 0, 1, 2, 23, 60, 64, 86, 87, 190, 192, 226, 232, 253, 254, 255],
    };
    let numbers = (0..count).map(|_| {
        let exponent =
            if random.below(2 * count) == 0 { pick(random, edges) } else { bias + random.below(3) };
        let (all, any) = ((1 << fraction_bits) - 1, random.below(1 << fraction_bits));
        let fraction = pick(random, &[0, 0, 0, 1, all, 1 << (fraction_bits - 1), any]);
        random.below(2) << (128 / count - 1) | exponent << fraction_bits | fraction
    });
    Quad::from_bits(numbers.fold(0, |bits, number| bits << (128 / count) | u128::from(number)))
}

#[test]
fn floats_at_the_edges_of_their_range_raise_the_same_flags_in_every_mode() {
    let singles = "fa $6,$3,$4|fs $6,$3,$4|fm $6,$3,$4|fma $6,$3,$4,$5|fms $6,$3,$4,$5|fnms $6,$3,$4,$5|frest $6,$3|\
        frsqest $6,$3|fi $6,$3,$4|fesd $6,$3|csflt $6,$3,126|fm $6,$3,$4; fs $6,$6,$5; fma $6,$6,$6,$6|\
        fm $6,$3,$4; il $6,0|fscrrd $7; fm $6,$3,$4; fscrwr $7; fa $6,$6,$3";
    let doubles = "dfa $6,$3,$4|dfs $6,$3,$4|dfm $6,$3,$4|dfma $5,$3,$4|dfms $5,$3,$4|dfnma $5,$3,$4|dfnms $5,$3,$4|\
        frds $6,$3|dfm $6,$3,$4; dfms $6,$3,$4|fscrrd $7; dfa $6,$3,$4; fscrrd $8; fscrwr $7; dfs $6,$6,$4";
    let mut random = Random::new(1, 0);
    let cases =
        singles.split('|').map(|code| (code, false)).chain(doubles.split('|').map(|code| (code, true)));
    for (code, is_double) in cases {
        let memory = assemble(&format!("{code}; stop"));
        let [mut actual, mut expected] = [(); 2].map(|()| Machine::new(&memory, &Spu::new(Cpu::Cell)));
        for (failures, off) in [(0, &[][..]), (1, &[]), (0, &[Pass::Avx512]), (1, &[Pass::Avx512])] {
            let mut jit = Jit::new(&eager(off));
            jit.program_loaded(&mut actual.spu, FpscrUse::Read);
            jit.selection.history.entry(0).or_default().blocklist =
                with_flag_failures(Blocklist::default(), failures);
            for round in 0..1500 {
                // With few flags clear, the guard often passes. The instruction count keeps its failures apart, so that
                // the unit is not deoptimised.
                let clear =
                    pick(&mut random, &[0, 1, 2, 4, 0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000, !0, !0x800]);
                let flags = [(round / 94) << 8 | 7 & !clear, !clear, !clear, !clear];
                let mut spu = Spu::new(Cpu::Cell);
                (spu.fpscr, spu.retired) = (Fpscr::new(Quad::from_words(flags)), u64::from(round) << 20);
                spu.regs[3..6].fill_with(|| operand(&mut random, is_double));
                (actual.spu, expected.spu) = (spu.clone(), spu.clone());
                assert_eq!(actual.run(Some(&mut jit), u64::MAX), expected.run(None, u64::MAX));
                assert!(
                    (actual.spu.regs, actual.spu.fpscr) == (expected.spu.regs, expected.spu.fpscr),
                    "{code} of {:?} from {:?} without {off:?}, after {failures}: {:?}",
                    &spu.regs[3..6],
                    spu.fpscr,
                    actual.difference(&expected)
                );
            }
        }
    }
}

#[test]
fn a_loop_with_junk_in_its_unused_slots_stays_compiled() {
    let source = "ila $9,20000; lqr $3,data; lqr $4,data+16; fscrrd $7
               1: fma $5,$3,$4,$3; fscrrd $8; dfa $6,$4,$4; dfa $6,$6,$3; fscrwr $8; ai $9,$9,-1; brnz $9,1b; stop
                  .balign 16; data: .long 0x3FC00001, 5, -1, 0, 0x40000000, 0x7FFFFFF, 0, 9";
    let [mut actual, mut expected] = [(); 2].map(|()| Machine::new(&assemble(source), &Spu::new(Cpu::Cell)));
    let mut jit = Jit::new(&Settings::default());
    // The first flags of the doubles are raised before the loop saves and restores them.
    for machine in [&mut actual, &mut expected] {
        machine.spu.fpscr = Fpscr::new(Quad::from_words([0, 0, 0x300, 0]));
    }
    assert_eq!(
        (actual.run(Some(&mut jit), u64::MAX), expected.run(None, u64::MAX)),
        (Exit::Stop { code: 0 }, Exit::Stop { code: 0 })
    );
    assert_eq!(actual.difference(&expected), None);
    let blocklist = &jit.selection.history[&16].blocklist;
    assert!(!blocklist.allows(Speculation::OrdinaryFloats { pc: 16 }), "{blocklist:?}");
    assert!(blocklist.allows(Speculation::NoNewFlags { pc: 16 }) && jit.has_entry(16), "{blocklist:?}");
}

#[test]
fn a_function_that_changes_the_rounding_modes_leaves_its_caller_compiled() {
    // As in newlib, setting a mode also clears the inexact flags.
    for modes in ["0x400, 0x800, 0xC00, 0", "0x500, 0xA00, 0xF00, 0", "0x100, 0xE00, 0x700, 0xB00"] {
        let source = format!(
            "ila $9,3000; lqr $3,data; lqr $10,data+16; fsmbi $11,0xF000
          1: brsl $0,set; dfma $4,$3,$3; dfa $5,$5,$4; frds $6,$5; fscrrd $7; a $8,$8,$7; a $8,$8,$6
             ai $9,$9,-1; brnz $9,1b; stop
        set: rotqbyi $10,$10,4; and $12,$10,$11; fscrwr $12; bi $0
             .balign 16; data: .long 0x3FF55555, 0x55555555, 0xBFE33333, 0x33333333, {modes}"
        );
        for off in [&[][..], &[Pass::Avx512]] {
            let [mut actual, mut expected] =
                [(); 2].map(|()| Machine::new(&assemble(&source), &Spu::new(Cpu::Cell)));
            let mut jit = Jit::new(&eager(off)).without_image();
            assert_eq!(actual.run(Some(&mut jit), u64::MAX), expected.run(None, u64::MAX));
            assert_eq!(actual.difference(&expected), None, "{modes}");
            let allows = |blocklist: &Blocklist| blocklist.allows(Speculation::NoNewFlags { pc: 16 });
            assert!(jit.selection.history.values().all(|history| allows(&history.blocklist)), "{modes}");
        }
    }
}

#[test]
fn a_denormal_raises_its_flag_in_a_loop_that_holds_singles_as_doubles_or_halved() {
    let memory = assemble(
        "il $9,3; ilhu $3,0x4000; 1: fa $4,$4,$3; lqr $3,data; ai $9,$9,-1; brnz $9,1b; stop
         .balign 16; data: .long 1, 0, 2, 0",
    );
    for off in [&[][..], &[Pass::HalvedFloats], &[Pass::HalvedFloats, Pass::LastIteration]] {
        let [mut actual, mut expected] = [(); 2].map(|()| Machine::new(&memory, &Spu::new(Cpu::Cell)));
        let mut jit = Jit::new(&eager(off)).without_image();
        for entry in [0, 8] {
            jit.selection.history.entry(entry).or_default().blocklist = float_blocklist();
        }
        assert_eq!(actual.run(Some(&mut jit), u64::MAX), expected.run(None, u64::MAX));
        assert_ne!(expected.spu.fpscr, Fpscr::default());
        assert_eq!(actual.difference(&expected), None, "without {off:?}");
    }
}
