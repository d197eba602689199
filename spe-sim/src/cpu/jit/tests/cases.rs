//! Single instructions, and the situations that a JIT in particular can get wrong.

use std::sync::atomic::Ordering;

use spe_isa::{Cpu, Quad};

use super::{Machine, agree, agree_under, assemble, eager};
use crate::cpu::interp::vectors;
use crate::cpu::jit::backend::x64::features::has_avx512;
use crate::cpu::jit::config::{Config, Pass};
use crate::cpu::jit::frontend::{MAX_INSTRUCTIONS, Outline, Request};
use crate::cpu::jit::runtime::cache::Cache;
use crate::cpu::jit::runtime::unit::Unit;
use crate::cpu::jit::speculation::{Blocklist, Speculation};
use crate::cpu::jit::{Jit, Settings};
use crate::cpu::skip::report_skip;
use crate::cpu::spu::{Exit, Spu};

fn words(machine: &Machine, reg: usize) -> [u32; 4] {
    machine.spu.regs[reg].words()
}

/// The passes whose guards could hand an instruction back to the interpreter.
const SPECULATIVE: [Pass; 3] = [Pass::Controls, Pass::FloatRanges, Pass::FloatFlag];

/// Checks every test vector with the passes `off` switched off, both with and without speculation.
fn check_every_vector(off: &[Pass]) {
    for speculative_off in [&SPECULATIVE[..], &[]] {
        let off = [off, speculative_off].concat();
        let (mut machine, mut jit) = (Machine::new(&[], &Spu::new(Cpu::Cell)), Jit::new(&eager(&off)));
        for vector in vectors::all() {
            // With the flags already lost, no vector starts a flag log, which would copy all of local store.
            machine.spu = Spu { lacks_flags: true, ..vector.spu() };
            machine.ls.write(0, &vector.instruction.word().to_be_bytes());
            assert_eq!(machine.run(Some(&mut jit), u64::MAX), Exit::Stop { code: 0 });
            assert!(jit.has_entry(0) || speculative_off.is_empty());
            assert_eq!(
                machine.spu.regs[vector.instruction.rt()],
                vector.expected,
                "{vector:x?} without {off:?}"
            );
        }
    }
}

#[test]
fn avx2_code_gives_the_bits_of_every_vector() {
    check_every_vector(&[Pass::Avx512]);
}

#[test]
fn avx512_code_gives_the_bits_of_every_vector() {
    if has_avx512() {
        check_every_vector(&[]);
    } else {
        report_skip("this test, and the AVX-512 runs of all other JIT tests", "AVX-512");
    }
}

#[test]
fn shuffle_fills_are_the_same_from_a_constant_and_from_data() {
    let source = "ilhu $3,0x5A00; ilhu $4,0x80C0; iohl $4,0xE000; shufb $5,$3,$3,$4
                  ila $6,control; rchcnt $7,$ch3; clgti $7,$7,5; lqx $7,$6,$7; shufb $8,$3,$6,$7; stop
                  .balign 16; control: .fill 4,4,0x80C0E000";
    let machine = agree(source);
    assert_eq!([words(&machine, 5), words(&machine, 8)], [[0x00FF_805A; 4]; 2]);
}

#[test]
fn floats_from_bug_reports_are_exact() {
    let result = |instruction: &str, inputs: [[u32; 4]; 3]| {
        let data = inputs.as_flattened().iter().map(|word| format!(".long {word:#x};")).collect::<String>();
        let source =
            format!("lqr $3,d; lqr $4,d+16; lqr $5,d+32; {instruction}; stop; .balign 16; d: {data}");
        words(&agree_under(&source, &[eager(&[]), eager(&[Pass::FloatRanges])]), 9)
    };
    let scalar = |instruction, inputs: [u32; 3]| result(instruction, inputs.map(|word| [word; 4]))[0];
    assert_eq!(
        result("fesd $9,$3", [[1f32, 2., 3., 4.].map(f32::to_bits); 3]),
        [0x3FF0_0000, 0, 0x4008_0000, 0]
    );
    assert_eq!(scalar("fms $9,$3,$4,$5", [0x3F80_0001, 0x3F80_0001, 0x3F80_0002]), 0x2880_0000);
    assert_eq!(scalar("fa $9,$3,$4", [0x3F80_0000, 0x33FF_FFFF, 0]), 0x3F80_0000);
    assert_eq!(scalar("fm $9,$3,$4", [0x7F80_0000, 0x3F00_0000, 0]), 0x7F00_0000);
    assert_eq!(scalar("fa $9,$3,$3", [1, 0, 0]), 0);
}

#[test]
fn a_folded_shuffle_control_follows_a_store_without_sync() {
    let source = "ila $3,0x10203; il $10,20; il $11,0; lqr $12,other
           again: lqr $4,control; shufb $5,$3,$3,$4; a $11,$11,$5
                  ceqi $6,$10,10; brz $6,same; stqr $12,control
            same: ai $10,$10,-1; brnz $10,again; stop
                  .balign 16; control: .fill 4,4,0x80808003; other: .fill 4,4,0x80808002";
    assert_eq!(words(&agree(source), 11), [11 * 3 + 9 * 2; 4]);
}

#[test]
fn a_folded_shuffle_control_follows_a_write_that_nothing_watches() {
    let memory = assemble("ila $3,0x10203; lqa $4,0x100; shufb $5,$3,$3,$4; stop");
    let (mut machine, mut jit) = (Machine::new(&memory, &Spu::new(Cpu::Cell)), Jit::new(&eager(&[])));
    for byte in [3, 3, 2, 1] {
        machine.ls.store(0x100, Quad::from_words([0x8080_8000 | byte; 4]));
        machine.spu.pc = 0;
        machine.run(Some(&mut jit), u64::MAX);
        assert_eq!(words(&machine, 5), [byte; 4]);
    }
}

#[test]
fn rewritten_code_runs_in_its_new_form_and_the_old_form_is_not_compiled_again() {
    let versions = [1, 7].map(|step| {
        assemble(&format!("il $4,1000; 1: ai $3,$3,{step}; ai $4,$4,-1; brnz $4,1b; stop 0x123"))
    });
    let (mut machine, mut jit) = (Machine::new(&[], &Spu::new(Cpu::Cell)), Jit::new(&Settings::default()));
    for version in versions.iter().cycle().take(40) {
        machine.ls.write(0, version);
        machine.spu.pc = 0;
        machine.run(Some(&mut jit), u64::MAX);
    }
    assert_eq!(words(&machine, 3), [20 * 8000; 4]);
    assert!(jit.has_entry(4));
    assert!(
        jit.selection.history[&4].compilations <= 4,
        "{} compilations",
        jit.selection.history[&4].compilations
    );
}

#[test]
fn a_loop_that_keeps_overflowing_is_compiled_again_with_checks() {
    let source = "ila $10,50000; ilhu $3,0x7E00; ilhu $4,0x3FC1; stqa $3,0x1000
               1: lqa $5,0x1000; fma $5,$5,$4,$3; stqa $5,0x1000; ai $10,$10,-1; brnz $10,1b; stop";
    let (mut machine, mut jit) =
        (Machine::new(&assemble(source), &Spu::new(Cpu::Cell)), Jit::new(&Settings::default()));
    machine.run(Some(&mut jit), u64::MAX);
    assert_eq!(words(&machine, 5), [0x7FFF_FFFF; 4]);
    assert!(
        jit.has_entry(16)
            && !jit.selection.history[&16].blocklist.allows(Speculation::FloatRange { pc: 16, exponent: 42 })
    );
}

#[test]
fn a_loop_that_patches_itself_at_a_fixed_address_needs_no_sync() {
    let source = "il $10,50; lqa $4,patched; lqa $5,step; .balign 16
         patched: ai $3,$3,0; a $4,$4,$5; stqa $4,patched; ai $10,$10,-1; brnz $10,patched; stop
                  .balign 16; step: .long 1 << 14, 0, 0, 0";
    assert_eq!(words(&agree(source), 3), [49 * 50 / 2; 4]);
}

#[test]
fn a_paused_loop_shows_its_registers_to_an_interrupt_handler() {
    for (source, interrupts_enabled) in
        [("ai $10,$10,1; br .", false), ("ai $10,$10,1; brz $3,.; il $10,0; stop", true)]
    {
        let mut machine = Machine::new(&assemble(source), &Spu { interrupts_enabled, ..Spu::new(Cpu::Cell) });
        assert_eq!(machine.run(Some(&mut Jit::new(&eager(&[]))), 100_000), Exit::Limit);
        assert_eq!(words(&machine, 10), [1; 4], "{source}");
    }
}

#[test]
fn a_unit_does_not_outlast_the_instruction_that_it_leaves_to_the_interpreter() {
    let machine = Machine::new(&assemble("iret"), &Spu::new(Cpu::Cell));
    let (config, blocklist) = (Config::default(), &Blocklist::default());
    let unit = Unit::compile(Request {
        entry: 0,
        ls: &machine.ls,
        spu: &machine.spu,
        config,
        blocklist,
        left_out: &[],
    })
    .unwrap();
    assert!(unit.matches(&machine.ls));
    machine.ls.write(0, &assemble("br ."));
    assert!(!unit.matches(&machine.ls));
}

#[test]
fn many_registers_through_many_merges_and_nested_loops_make_little_code() {
    let each_register: String = (6..126).map(|reg| format!("ai ${reg},${reg},1;")).collect();
    let cases: String = (0..800).map(|n| format!("brnz $3,case{n};")).collect();
    let falls: String = (0..800).map(|n| format!("case{n}: ai $4,$4,1;")).collect();
    let (tops, bottoms): (String, String) =
        (0..600).map(|n| (format!("top{n}: ai $4,$4,1;"), format!("brnz $3,top{};", 599 - n))).unzip();
    for source in [
        format!("{cases} {each_register} {falls} {each_register} stop"),
        format!("{tops} {each_register} {bottoms} stop"),
    ] {
        let machine = agree(&source);
        let (config, blocklist) = (Config::default(), &Blocklist::default());
        let unit = Unit::compile(Request {
            entry: 0,
            ls: &machine.ls,
            spu: &machine.spu,
            config,
            blocklist,
            left_out: &[],
        })
        .unwrap();
        assert!(unit.size < 2 << 20, "{} bytes", unit.size);
    }
}

#[test]
fn a_huge_constant_is_checked_on_the_way_back_from_a_call() {
    let source = "il $10,9; 1: brsl $0,leaf; il $4,-8; fm $9,$3,$4; ai $10,$10,-1; brnz $10,1b; stop; leaf: sync; bi $0";
    assert_eq!(words(&agree(source), 9), [0; 4]);
}

#[test]
fn an_endless_loop_stops_when_asked() {
    for source in ["br .", "ila $3,0; bi $3", "1: brsl $0,1b", "1: ila $0,1b; bi $0"] {
        let (mut machine, mut jit) =
            (Machine::new(&assemble(source), &Spu::new(Cpu::Cell)), Jit::new(&eager(&[])));
        assert_eq!((machine.run(Some(&mut jit), 1_000_001), machine.spu.retired), (Exit::Limit, 1_000_001));
        machine.bus.exit_request.store(true, Ordering::Relaxed);
        assert_eq!(jit.run(&mut machine.spu, &machine.ls, &mut machine.bus, u64::MAX), Exit::Requested);
        assert!(machine.spu.retired < 1_020_000);
    }
}

#[test]
fn recursion_deeper_than_the_host_stack_allows_returns_properly() {
    let source = "ila $1,0x3FFF0; il $3,10000; brsl $0,sum; stop
             sum: biz $3,$0; stqd $0,-16($1); ai $1,$1,-16; a $4,$4,$3; ai $3,$3,-1; brsl $0,sum
                  ai $1,$1,16; lqd $0,-16($1); ai $5,$5,1; bi $0";
    let machine = agree(source);
    assert_eq!([words(&machine, 4), words(&machine, 5)], [[50_005_000; 4], [10_000; 4]]);
}

#[test]
fn code_longer_than_a_unit_and_code_that_wraps_both_run() {
    let count = 2 * MAX_INSTRUCTIONS as u32 + 3;
    let long = format!(".rept {count}; ai $3,$3,1; brsl $0,leaf; .endr; stop; leaf: bi $0");
    assert_eq!(words(&agree(&long), 3), [count; 4]);
    let wrapping = "brnz $3,1f; bra 0x3FFFC; 1: stop; .org 0x3FFFC; il $3,9";
    assert_eq!(words(&agree(wrapping), 3), [9; 4]);
}

#[test]
fn a_blocked_channel_and_a_halt_leave_every_register_exact() {
    assert_eq!(agree("il $3,5; ai $9,$3,1; rdch $9,$ch29; il $9,0").spu.pc, 8);
    assert_eq!(words(&agree("il $4,99; 1: ai $9,$4,1; ai $4,$4,-1; heqi $4,50; il $9,0; br 1b"), 9), [52; 4]);
}

#[test]
fn the_cache_drops_its_oldest_units_to_stay_in_bounds() {
    let machine = Machine::new(&assemble(".rept 8; bi $0; .endr"), &Spu::new(Cpu::Cell));
    let (config, mut cache) = (Config::default(), Cache::new(3 * 4096));
    for entry in (0..32).step_by(4) {
        let request = Request {
            entry,
            ls: &machine.ls,
            spu: &machine.spu,
            config,
            blocklist: &Blocklist::default(),
            left_out: &[],
        };
        cache.insert(&Unit::compile(request).unwrap().into());
    }
    let kept: Vec<u32> =
        (0..32).step_by(4).filter(|&pc| cache.find(pc, |unit| unit.matches(&machine.ls)).is_some()).collect();
    assert_eq!(kept, [20, 24, 28]);
}

#[test]
fn a_long_loop_is_compiled_once_however_many_loops_are_around_it() {
    let source = "il $9,3; 1: il $10,3; 2: .rept 600; ai $3,$3,1; .endr
                  ai $10,$10,-1; brnz $10,2b; ai $9,$9,-1; brnz $9,1b; stop";
    let machine = agree(source);
    assert_eq!(words(&machine, 3), [5400; 4]);
    let (config, blocklist) = (Config::default(), &Blocklist::default());
    let size = |entry| {
        Outline::of(Request { entry, ls: &machine.ls, spu: &machine.spu, config, blocklist, left_out: &[] })
            .instructions
    };
    assert_eq!([size(0), size(8)], [2, 604]);
}

#[test]
fn a_loop_that_waits_for_a_word_of_local_store_gives_up_the_core() {
    let yields = |body: &str| {
        let source = format!("1: lqa $3,0x1000; {body}; brz $3,1b; stop");
        let (mut machine, mut jit) =
            (Machine::new(&assemble(&source), &Spu::new(Cpu::Cell)), Jit::new(&eager(&[])));
        assert_eq!((machine.run(Some(&mut jit), 3_000_000), machine.spu.retired), (Exit::Limit, 3_000_000));
        jit.yields
    };
    assert!(yields("rotqbyi $3,$3,4") > 50);
    assert_eq!([yields("ai $4,$4,1"), yields("stqa $3,0x2000")], [0; 2]);
}

#[test]
fn a_function_without_loops_that_keeps_overflowing_is_compiled_for_it() {
    let source = "ila $9,100000; ilhu $6,0x7F00; 1: brsl $0,square; ai $9,$9,-1; brnz $9,1b; stop
                  square: fm $3,$6,$6; bi $0";
    let (mut machine, mut jit) =
        (Machine::new(&assemble(source), &Spu::new(Cpu::Cell)), Jit::new(&eager(&[])));
    assert_eq!(machine.run(Some(&mut jit), u64::MAX), Exit::Stop { code: 0 });
    assert_eq!(words(&machine, 3), [0x7FFF_FFFF; 4]);
    assert!(!jit.selection.history[&24].blocklist.allows(Speculation::RareOverflowOutsideLoops));
}

#[test]
fn a_debugger_sees_the_temporaries_of_a_loop_that_it_stops() {
    for work in ["a $5,$4,$4", "csflt $5,$4,0; fma $6,$5,$7,$6"] {
        let source = format!("ilhu $9,99; 1: ai $4,$4,1; {work}; ceq $8,$4,$9; brz $8,1b; stop");
        for (limit, exit_request) in [(100_001, false), (u64::MAX, true)] {
            let [mut actual, mut expected] =
                [(); 2].map(|()| Machine::new(&assemble(&source), &Spu::new(Cpu::Cell)));
            actual.spu.breakpoints.set(&[]);
            actual.bus.exit_request.store(exit_request, Ordering::Relaxed);
            let exit = Jit::new(&eager(&[])).run(&mut actual.spu, &actual.ls, &mut actual.bus, limit);
            assert_eq!(exit, if exit_request { Exit::Requested } else { Exit::Limit });
            expected.run(None, actual.spu.retired);
            assert_eq!(actual.difference(&expected), None, "{work}");
        }
    }
}
