//! Values that nothing wrote, in what compiled C seldom does. `tests/compiled/values.rs` has the rest.

use crate::{assert_one, findings};

/// The findings at the deeper level, of a program with a stack and a subroutine `leaf`.
fn deep(source: &str) -> Vec<String> {
    findings("--check-values", &format!("ila $1, 0x3f000; br 9f; leaf: bi $0; 9: {source}"))
}

#[test]
fn a_branch_is_a_finding_only_if_the_undefined_bits_could_change_it() {
    assert_eq!(
        deep("lqa $5, 0x20000; ori $6, $5, 1; brz $6, .+4; andi $6, $5, 3; clgti $6, $6, 3; brz $6, .+4"),
        [""; 0]
    );
    assert_one(
        &deep("lqa $5, 0x20000; andi $6, $5, 3; clgti $6, $6, 2; brz $6, .+4"),
        &["a branch", "outside the program"],
    );
    assert_one(&deep("lqa $5, 0x20000; heqi $5, 1"), &["a halt"]);
    assert_one(&deep("lqa $5, 0x20000; ila $6, 1f; a $6, $6, $5; bi $6; 1:"), &["the target of a branch"]);
}

#[test]
fn a_call_ends_the_frames_of_its_own_stack_but_not_those_of_another() {
    let program = |leave| {
        deep(&format!(
            "ori $80, $1, 0; ai $1, $1, -64; il $5, 1; stqd $5, 32($1); {leave}
             brsl $0, leaf; lqd $5, -32($80); brz $5, .+4"
        ))
    };
    assert_one(&program("ai $1, $1, 64"), &["a stack frame that has ended"]);
    assert_eq!(program("ori $1, $80, 0"), [""; 0]);
}

#[test]
fn the_hosts_write_defines_just_its_bytes() {
    for (address, expected) in [(0x20000, 0), (0x20004, 1)] {
        let mut machine = crate::Machine::new("--check-values", &["lqa $5, 0x20000; brz $5, .+4"]);
        machine.spes[0].handle().write_ls(address, &[0; 4]);
        assert_eq!(machine.run_together().len(), expected);
    }
}

#[test]
fn the_elements_after_a_stall_are_checked_when_the_list_resumes() {
    let program = |fill| {
        deep(&format!(
            "ila $10, a; ila $11, b; ilhu $5, 0x8000; iohl $5, 16; il $6, 16
             fsmbi $7, 0xf000; selb $5, $3, $5, $7; rotqbyi $8, $3, 12; fsmbi $7, 0x0f00; selb $5, $5, $8, $7
             fsmbi $7, 0x00f0; selb $5, $5, $6, $7; ai $8, $3, 16; rotqbyi $8, $8, 4; fsmbi $7, 0x000f
             selb $5, $5, $8, $7; stqd $5, 0($11)
             wrch $MFC_LSA, $10; wrch $MFC_EAL, $11; wrch $MFC_Size, $6; il $7, 0; wrch $MFC_TagID, $7
             il $8, 0x24; wrch $MFC_Cmd, $8; rdch $8, $MFC_RdListStallStat
             {fill}; ai $5, $5, 1; stqd $5, 16($10); wrch $MFC_WrListStallAck, $7
             il $8, 1; wrch $MFC_WrTagMask, $8; il $8, 2; wrch $MFC_WrTagUpdate, $8; rdch $8, $MFC_RdTagStat"
        ))
    };
    assert_eq!(program("il $5, 0"), [""; 0]);
    assert_one(&program("lqa $5, 0x20000"), &["putl sends local store 0x110..0x120"]);
}
