//! What the computing instructions give.

use spe_isa::internal::Fpscr;
use spe_isa::internal::lanes::splat;
use spe_isa::{Cpu, Instruction, Quad};

use super::{Rig, TestBus, result};
use crate::cpu::interp::host::{self, Portable};
use crate::cpu::interp::{BlockEnd, PLAIN, compute, execute, run, vectors};
use crate::cpu::local_store::LocalStore;
use crate::cpu::skip::report_skip;
use crate::cpu::spu::Exit;

#[test]
fn every_vector_gives_its_result_in_both_loops_and_in_compute() {
    if !host::has_avx2() {
        report_skip("the AVX2 loop", "AVX2 or FMA");
    }
    let (ls, mut bus) = (LocalStore::new().unwrap(), TestBus::default());
    for vector in vectors::all() {
        let i = vector.instruction;
        let mut expected = vector.spu();
        let (a, b, c) = (expected.regs[i.ra()], expected.regs[i.rb()], expected.regs[i.rc()]);
        assert_eq!(compute(i, a, b, c, &mut expected.fpscr), Some(vector.expected), "{vector:?}");
        (expected.regs[i.rt()], expected.pc, expected.retired) = (vector.expected, 4, 1);

        ls.write(0, &i.word().to_be_bytes());
        let (mut best, mut portable) = (vector.spu(), vector.spu());
        assert_eq!(run(&mut best, &ls, &mut bus, 1), Exit::Limit);
        assert_eq!(
            execute::<Portable, PLAIN>(&mut portable, &ls, &mut bus, 1, &mut []),
            BlockEnd::Exit(Exit::Limit)
        );
        assert!(best == expected && portable == expected, "{vector:?}");
    }
}

fn doubles(left: f64, right: f64) -> Quad {
    Quad::from_bits(u128::from(left.to_bits()) << 64 | u128::from(right.to_bits()))
}

const LEFT: Quad = Quad::from_words([!0, !0, 0, 0]);
const RIGHT: Quad = Quad::from_words([0, 0, !0, !0]);

#[test]
fn compute_answers_for_exactly_the_instructions_that_only_compute() {
    let others = ["lqd", "lqx", "lqa", "lqr", "brsl", "brasl", "bisl", "bisled", "rdch", "rchcnt", "fscrrd"];
    for i in (0..2048).filter_map(|opcode| Instruction::decode(opcode << 21, Cpu::Edp)) {
        let computes = i.writes().is_some() && !others.contains(&i.op().spec().mnemonic);
        let result = compute(i, Quad::ZERO, Quad::ZERO, Quad::ZERO, &mut Fpscr::default());
        assert_eq!(result.is_some(), computes, "{i:?}");
    }
}

#[test]
fn shufb_makes_constants_from_its_control() {
    let sources = [Quad::from_preferred(0x5a00_0000), Quad::ZERO, splat(0x80c0_e000u32)];
    assert_eq!(result("shufb $9, $1, $2, $3", &sources), splat(0x00ff_805au32));
    assert_eq!(
        result("ilhu $4, 0x80c0; iohl $4, 0xe000; shufb $9, $1, $2, $4", &sources),
        splat(0x00ff_805au32)
    );
}

#[test]
fn fesd_reads_the_even_words() {
    let singles = Quad::from_words([1.0, 2.0, 3.0, 4.0].map(f32::to_bits));
    assert_eq!(result("fesd $9, $1", &[singles]), doubles(1.0, 3.0));
}

#[test]
fn singles_are_fused_and_cut_and_have_no_infinity_or_denormal() {
    let cases: [(&str, u32, u32, u32); 4] = [
        ("fms $9, $1, $1, $2", 0x3f80_0001, 0x3f80_0002, 0x2880_0000),
        ("fa $9, $1, $2", 0x3f80_0000, 0x33ff_ffff, 0x3f80_0000),
        ("fm $9, $1, $2", 0x7f80_0000, 0x3f00_0000, 0x7f00_0000),
        ("fa $9, $1, $1", 1, 0, 0),
    ];
    for (source, a, b, expected) in cases {
        assert_eq!(result(source, &[splat(a), splat(b)]), splat(expected), "{source}");
    }
}

#[test]
fn the_fpscr_keeps_its_defined_bits_and_gathers_flags() {
    assert_eq!(result("fscrwr $1; fscrrd $9", &[splat(-1)]).words(), [0xf07, 0x3f07, 0x3f07, 0xf07]);
    let operands = [Quad::from_words([0x7f00_0000, 0x0080_0000, 1, 0x3f80_0000])];
    assert_eq!(result("fm $2, $1, $1; fa $2, $3, $3; fscrrd $9", &operands).words(), [5, 3, 1, 0]);
    assert_eq!(result("fm $2, $1, $1; fscrwr $3; fscrrd $9", &operands), Quad::ZERO);
}

#[test]
fn dfnms_rounds_before_it_negates() {
    let inputs = [Quad::from_preferred(0xa00), doubles(1.0, 1.0), doubles(-1e-30, 1.0)];
    let negated = result("fscrwr $1; ori $9, $3, 0; dfnms $9, $2, $2", &inputs);
    assert_eq!(negated, doubles(-1f64.next_up(), -0.0));
}

#[test]
fn the_optional_compares_are_ieee_and_flag_a_nan() {
    let inputs = [doubles(-2.0, 0.0), doubles(2.0, -0.0), doubles(1.0, f64::NAN)];
    assert_eq!(result("dfceq $9, $1, $2", &inputs), RIGHT);
    assert_eq!(result("dfcmeq $9, $1, $2", &inputs), splat(-1));
    assert_eq!(result("dfcgt $9, $2, $1", &inputs), LEFT);
    assert_eq!(result("dfcgt $9, $1, $3", &inputs), Quad::ZERO);
    assert_eq!(result("dfcmgt $9, $1, $3", &inputs), LEFT);
    assert_eq!(result("dfceq $9, $3, $3", &inputs), LEFT);
    assert_eq!(result("dfceq $9, $3, $3; fscrrd $9", &inputs).words(), [0, 0, 0x400, 0]);
}

#[test]
fn dftsv_has_a_bit_for_each_special_value() {
    let by_bit = [-1e-310, 1e-310, -0.0, 0.0, f64::NEG_INFINITY, f64::INFINITY, f64::NAN];
    for (bit, value) in by_bit.into_iter().enumerate() {
        let test = |mask: u32| result(&format!("dftsv $9, $1, {mask}"), &[doubles(value, 1.0)]);
        assert_eq!([test(1 << bit), test(127 ^ 1 << bit)], [LEFT, Quad::ZERO], "{value}");
    }
}

#[test]
fn a_cell_has_no_optional_instructions() {
    let mut rig = Rig::new("nop; dfceq $9, $1, $2", &[]);
    rig.spu.cpu = Cpu::Cell;
    assert_eq!(rig.run(9), (Exit::Invalid { word: rig.ls.fetch(4) }, 4, 1));
}

#[test]
fn special_purpose_registers_read_as_zero() {
    assert_eq!(result("il $9, 1; mtspr $sp1, $9; mfspr $9, $sp1", &[]), Quad::ZERO);
}

#[test]
fn each_form_of_load_and_store_aligns_and_wraps() {
    let value = Quad::from_bytes(*b"sixteen bytes...");
    let inputs = [value, Quad::from_preferred(0xfff4_0007), Quad::from_preferred(0x3ffe8)];
    let forms = [("d", "-32($2)"), ("x", "$2, $3"), ("a", "-20"), ("r", ".-32")];
    for (form, address) in forms {
        let mut store = Rig::new(&format!("stq{form} $1, {address}"), &inputs);
        store.run(1);
        assert_eq!(store.ls.load(0x3ffe0), value, "stq{form}");

        let mut load = Rig::new(&format!("lq{form} $9, {address}"), &inputs);
        load.ls.store(0x3ffe0, value);
        load.run(1);
        assert_eq!(load.spu.regs[9], value, "lq{form}");
    }
}
