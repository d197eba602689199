//! What the vectors leave out: addresses, branches, rewritten code, and corners that nobody has measured.

use super::program::case;
use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    vec![
        case(
            "instructions/data_addresses_wrap",
            r#"load_quad $3, 1, 2, 3, 4
               load_word $4, 0xfffc0007+DATA
               stqd $3, 16($4)
               observe_local "stqd", DATA+16
               load_word $5, 0x40009
               lqx $6, $4, $5
               observe_quad "lqx", $6"#,
        ),
        case(
            "instructions/branches_wrap_and_link",
            r#"ila $3, 1f
               load_word $4, 0xfffc0003
               or $3, $3, $4
               bisl $3, $3
               stop 1
            1: observe_quad "link of bisl", $3
               il $4, -1
               brsl $4, 2f
            2: observe_quad "link of brsl", $4
               ilhu $5, 1
               brhz $5, 3f
               stop 2
            3:"#,
        ),
        case(
            "instructions/fpscr_and_special_registers",
            r#"il $3, -1
               fscrwr $3
               fscrrd $4
               observe_quad "FPSCR", $4
               mtspr $sp0, $3
               mfspr $3, $sp0
               observe_quad "special register", $3"#,
        ),
        // Each result is tiny before rounding, and normal after it. The ISA and other emulators disagree on the flag.
        case(
            "instructions/underflow_is_judged_before_rounding",
            r#"il $2, 0
               load_quad $3, 0x00100000, 1, 0x380fffff, 0xffffffff
               load_quad $4, 0x3fefffff, 0xfffffffe, 0, 0
               dfm $5, $3, $4
               fscrrd $6
               observe_quad "dfm", $5
               observe_quad "FPSCR of dfm", $6
               fscrwr $2
               shlqbyi $3, $3, 8
               frds $5, $3
               fscrrd $6
               observe_quad "frds", $5
               observe_quad "FPSCR of frds", $6"#,
        ),
        case("instructions/code_rewritten_before_sync", rewritten_code("sync")),
        case("instructions/code_rewritten_without_sync", rewritten_code("lnop")).informative(),
        // The assembler refuses these scales. The opcodes are those of cflts, cfltu, csflt and cuflt.
        case(
            "instructions/conversion_scales_out_of_range",
            r#"load_quad $3, 0x3f800000, 0x7f000000, 0x00800000, 0xc0490fdb
               .irp opcode, 0x3b0, 0x3b2, 0x3b4, 0x3b6
               .irp field, 0, 255
               .int (\opcode << 21) | (\field << 14) | (3 << 7) | 4
               observe_quad "opcode \opcode with I8 \field", $4
               .endr
               .endr"#,
        )
        .informative(),
        // The ISA asks for zeros in RB, which clz, fsm, frest and fesd do not use.
        case(
            "instructions/unused_fields_are_ignored",
            r#"load_quad $3, 0x3f800005, 0x100, 0x40490fdb, 0
               .irp opcode, 0x2a5, 0x1b4, 0x1b8, 0x3b8
               .int (\opcode << 21) | (127 << 14) | (3 << 7) | 4
               observe_quad "opcode \opcode", $4
               .endr"#,
        )
        .informative(),
    ]
}

/// Replaces `il $3, 1` with `il $3, 2` at several distances ahead, which shows how far the SPU has fetched.
fn rewritten_code(barrier: &str) -> String {
    format!(
        r#"br 2f
           .balign 16
        1: il $3, 2; lnop; nop; lnop
        2: lqa $4, 1b
           .irp distance, 4, 32, 64, 128
           .balign 128
           stqa $4, 3f
           {barrier}
           .rept \distance - 2; lnop; .endr
        3: il $3, 1; lnop; nop; lnop
           observe "\distance instructions ahead", $3
           .endr"#
    )
}
