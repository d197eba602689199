//! The passes that need a whole idiom of compiled code, which random programs seldom hold from end to end.

use spe_isa::Cpu;

use super::{Machine, agree, agree_under, assemble, eager};
use crate::cpu::jit::Settings;
use crate::cpu::jit::config::{Config, Pass};
use crate::cpu::jit::frontend::{self, Request};
use crate::cpu::jit::ir::Function;
use crate::cpu::jit::speculation::{Blocklist, Speculation};
use crate::cpu::spu::Spu;

/// The IR of the unit at the next instruction of `machine`, with the speculations `failed` ruled out.
fn translate(machine: &Machine, failed: &[Speculation]) -> Function {
    let blocklist = &failed.iter().fold(Blocklist::default(), |list, &one| list.with(one));
    let (ls, spu) = (&machine.ls, &machine.spu);
    frontend::translate(Request {
        entry: spu.pc,
        ls,
        spu,
        config: Config::default(),
        blocklist,
        left_out: &[],
    })
    .func
}

/// The interpreter's machine after `count` instructions of `source`.
fn after(source: &str, count: u64) -> Machine {
    let mut machine = Machine::new(&assemble(source), &Spu::new(Cpu::Edp));
    machine.run(None, count);
    machine
}

fn speculates(func: &Function, test: impl Fn(Speculation) -> bool) -> bool {
    func.exits.iter().filter_map(|exit| exit.speculation).any(test)
}

#[test]
fn a_constant_from_before_a_loop_may_change() {
    let source = "il $9,40; il $10,255
        again: il $11,3000
        loop: and $12,$11,$10; a $13,$13,$12; ai $11,$11,-1; brnz $11,loop
        ai $10,$10,77; ai $9,$9,-1; brnz $9,again; stop";
    let is_constant = |speculation| speculation == Speculation::Control { pc: 12, reg: 10 };
    assert!(speculates(&translate(&after(source, 3), &[]), is_constant));
    agree_under(source, &[Settings::default()]);
}

#[test]
fn an_early_exit_loads_only_what_may_have_been_overwritten() {
    for (between, loads) in [("lnop", 0), ("stqd $5,0($4)", 1), ("stqd $5,-16($1)", 0), ("wrch $ch28,$5", 1)]
    {
        let source = format!(
            "ila $1,0x8000; ila $4,0x7ff0; il $5,5; il $80,80; brsl $0,f; il $3,1; brsl $0,f; stop
             f: stqd $80,-16($1); {between}; lr $80,$3; brz $3,done
             lr $6,$0; brsl $0,leaf; lr $0,$6
             done: lqd $80,-16($1); bi $0
             leaf: bi $0"
        );
        let func = translate(&after(&source, 5), &[]);
        assert_eq!(func.insts.iter().filter(|inst| inst.op.reads_memory()).count(), 1 + loads, "{between}");
        agree(&source);
    }
}

/// A loop that overflows in its first word. Its other words start from `values`.
fn overflowing_loop(body: &str, values: [[u32; 3]; 2]) -> String {
    let [first, second] = values.map(|[a, b, c]| format!(".long 0x7e000000,{a:#x},{b:#x},{c:#x}"));
    format!(
        "lqr $10,first; lqr $11,second; ila $9,30000
         loop: fm $20,$10,$10; {body}; fcgt $21,$10,$11; a $22,$22,$21; stqa $12,0x8000; lqa $23,0x8000
         a $24,$24,$23; ai $9,$9,-1; brnz $9,loop; il $10,0; stop
         .balign 16; first: {first}; second: {second}"
    )
}

#[test]
fn halved_singles_are_exact_at_both_ends_of_the_range() {
    let failed = [
        Speculation::FloatRange { pc: 12, exponent: 16 },
        Speculation::FloatRange { pc: 12, exponent: 42 },
        Speculation::NoOverflow { pc: 12 },
        Speculation::RareOverflow { pc: 12 },
    ];
    let bodies = [
        "fma $12,$10,$10,$11; fa $10,$12,$11",
        "fnms $12,$10,$11,$11; fs $10,$11,$12",
        "fm $12,$10,$11; fms $12,$12,$11,$10; fm $10,$10,$11",
    ];
    // The top binade, values that shrink through the lowest, and ones that start there.
    let values = [
        [[0x7FC0_0001, 0xFF80_0000, 0xFFFF_FFFF], [0x3E80_0001, 0xBF00_0000, 0x7F80_0003]],
        [[0x7FFF_FFFF, 0x3F80_0001, 0x8000_0000], [0x3F7F_0000, 0xBF7F_0123, 0x0000_0005]],
        [[0x0080_0000, 0x80FF_FFFF, 0x0100_0000], [0x4000_0000, 0x3F80_0000, 0x0080_0000]],
    ];
    for body in bodies {
        let func = translate(&after(&overflowing_loop(body, values[0]), 3), &failed);
        assert!(speculates(&func, |speculation| speculation == Speculation::NoUnderflow { pc: 12 }));
        for values in values {
            // Without the other speculations, the loop soon comes to be halved.
            let settings = [&[Pass::FloatRanges, Pass::FloatFlag][..], &[Pass::Avx512]].map(eager);
            agree_under(&overflowing_loop(body, values), &settings);
        }
    }
}
