//! Mnemonics and operands, in both directions.

use spe_isa::{Cpu, EncodeError, Instruction, Op, channel_name, disassemble, encode};

use crate::common::every_instruction;
use crate::{assert_same, bytes};

fn word(source: &str) -> u32 {
    u32::from_be_bytes(bytes(source).try_into().unwrap())
}

#[test]
fn every_instruction_decodes_and_survives_a_round_trip_through_text() {
    for (op, encoded) in every_instruction(12) {
        assert_eq!(Instruction::decode(encoded, Cpu::Edp).map(Instruction::op), Some(op));
        let text = format!("{:#}", disassemble(encoded, 0, Cpu::Edp));
        assert_eq!(word(&text), encoded, "{text}");
    }
}

#[test]
fn feature_bits_survive_a_round_trip() {
    for text in ["bid $3", "bie $3", "irete $0", "bisledd $1,$2", "bihnze $4,$5", "syncc", "hbrp"] {
        assert_eq!(format!("{:#}", disassemble(word(text), 0, Cpu::Cell)), text);
    }
    let switch = |text| Instruction::decode(word(text), Cpu::Cell).unwrap().interrupt_switch();
    assert_eq!([switch("bi $3"), switch("bie $3"), switch("bid $3")], [None, Some(true), Some(false)]);
}

#[test]
fn aliases_and_short_forms_mean_the_full_instruction() {
    assert_same("lr $3,$4", "ori $3,$4,0");
    assert_same(
        "bit $1,$2; bifd $1,$2; bihte $1,$2; bihf $1,$2",
        "binz $1,$2; bizd $1,$2; bihnze $1,$2; bihz $1,$2",
    );
    assert_same("nop; stop; iret; stopd", "nop $0; stop 0; iret $0; stopd $0,$0,$0");
    assert_same("heq $1,$2; hgti $1,5; fscrwr $3", "heq $0,$1,$2; hgti $0,$1,5; fscrwr $0,$3");
    assert_same("lqd $3,($4)", "lqd $3,0($4)");
}

#[test]
fn registers_may_be_named_or_computed() {
    assert_same("a $LR,$sp,$fp", "a $0,$1,$127");
    assert_same("base = 10; a base, $base+1, $(base*2); a later,1,2; later = 7", "a $10,$11,$20; a $7,$1,$2");
}

#[test]
fn channels_may_be_named() {
    assert_eq!([channel_name(29), channel_name(5)], [Some("SPU_RdInMbox"), None]);
    assert_same(
        "wrch $MFC_Cmd,$3; rdch $3,$spu_rdinmbox; rchcnt $3,4",
        "wrch $ch21,$3; rdch $3,$ch29; rchcnt $3,$ch4",
    );
}

#[test]
fn halves_split_a_word() {
    assert_same(
        "x = 0x1234fedc; ilhu $3,x@h; iohl $3,x@l; il $3,x@l",
        "ilhu $3,0x1234; iohl $3,0xfedc; il $3,-0x124",
    );
    assert_same("ilhu $3,-70000 >> 16; il $3,0xffffffff", "ilhu $3,0xfffe; il $3,-1");
}

#[test]
fn a_label_is_a_target_and_a_number_is_a_distance() {
    assert_same("lnop; br there; br 8; lnop; there: bra there", "lnop; br .+12; br .+8; lnop; bra 16");
    assert_same("1: br 1f; 1: br 1b; br 1f; 1:", "br .+4; br .; br .+4");
}

#[test]
fn the_default_text_is_that_of_objdump() {
    let text = |source, cpu| disassemble(word(source), 0x100, cpu).to_string();
    assert_eq!(text("lqd $3,320($sp)", Cpu::Cell), "lqd\t$3,320($1)\t# 140");
    assert_eq!(text("hbrr .+8,.+32", Cpu::Cell), "hbrr\t0x108,0x120\t# 120");
    assert_eq!(text("stop 0x2000", Cpu::Cell), "stop");
    assert_eq!(text("dfceq $0,$0,$0", Cpu::Edp), "dfceq\t$0,$0,$0");
    assert_eq!(text("dfceq $0,$0,$0", Cpu::Cell), ".long 0x78600000");
}

#[test]
fn the_encoder_refuses_values_that_do_not_fit() {
    assert_eq!(encode(Op::Lqd, &[3, 0]), Err(EncodeError::ValueCount { op: Op::Lqd, given: 2 }));
    assert!(matches!(encode(Op::Ai, &[3, 3, 512]), Err(EncodeError::OutOfRange { value: 512, .. })));
}
