//! Expressions, data, sections, macros, and the forms that a source file comes in.

use spe_isa::{AsmOptions, assemble, assemble_with};

use crate::{assert_same, bytes};

#[test]
fn operators_have_the_precedence_of_gnu_as() {
    assert_same(".int 1 + 1 << 4, 6 & 3 + 1, 8 - 2 - 1, 2 == 1 + 1, 1 || 0 && 0", ".int 17, 3, 5, -1, 1");
    assert_same(
        ".int -7 / 2, -7 % 2, ~5, !5, !0, 1 << 64, 010, 0b11, 'a, '\\n'",
        ".int -3,-1,-6,0,1,0,8,3,97,10",
    );
}

#[test]
fn a_use_of_a_symbol_keeps_the_value_that_it_had() {
    assert_same(
        "n = 1; .byte n + far; n = n + 1; .byte n + far; far = b - a; a: .byte 0; b:",
        ".byte 2, 3, 0",
    );
}

#[test]
fn a_counter_may_start_from_a_later_symbol() {
    assert_same("n = base; .rept 1000; n = n + 1; .endr; .int n; base = 5", ".int 1005");
}

#[test]
fn data_is_big_endian() {
    assert_eq!(
        bytes(".byte 1; .short 0x203; .word 0x4050607; .quad -2")[..9],
        [1, 2, 3, 4, 5, 6, 7, 255, 255]
    );
    assert_eq!(bytes(".octa 0x0102030405060708090a0b0c0d0e0f10"), (1..=16).collect::<Vec<u8>>());
    assert_same(".float 1.5, -0.25; .double 0d1e0", ".int 0x3fc00000, 0xbe800000, 0x3ff00000, 0");
    assert_eq!(bytes(r##".ascii "a#;\"", "\x41\101"; .asciz "\n""##), b"a#;\"AA\n\0");
    assert_eq!(
        bytes(".space 2, 7; .fill 2, 2, 0x102; .org 7, 9; .uleb128 300"),
        [7, 7, 1, 2, 1, 2, 9, 0xac, 2]
    );
}

#[test]
fn code_is_padded_with_the_no_operation_of_each_pipe() {
    assert_same(".byte 1; .align 4", ".byte 1,0,0,0; lnop; nop; lnop");
    assert_same("sync; .balignl 8, 0x1020304; .balign 16,,4", "sync; .byte 1,2,3,4");
}

#[test]
fn sections_lie_in_the_order_of_the_gnu_linker() {
    let program = assemble(
        ".comm shared,4,4; .lcomm own,4; .data; data: .int _end; .section .rodata; constant: .int 1
         .text; code: lnop; .section .interrupt; handler: iret",
    )
    .unwrap();
    let addresses =
        ["handler", "code", "constant", "data", "own", "shared"].map(|name| program.symbol(name).unwrap());
    assert_eq!(addresses, [0, 4, 8, 0x80, 0x84, 0x88]);
    assert_eq!(program.memory()[0x80..0x84], [0, 0, 0, 0x90]);
    assert_eq!(program.entry(), 4);
    assert_eq!(assemble("lnop; _start: lnop").unwrap().entry(), 4);
}

#[test]
fn equal_constants_in_a_mergeable_section_are_kept_once() {
    let source = r#".section .rodata.cst4,"aM",@progbits,4; a: .int 1; b: .int 1; c: .int 2"#;
    let program = assemble(source).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| program.symbol(name).unwrap()), [0, 0, 4]);
    assert_eq!(program.memory()[..12], [0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0]);
}

#[test]
fn macros_take_arguments_by_position_name_and_default() {
    let define = ".macro put a:req, b=9, rest:vararg; .byte \\a, \\b; .byte \\rest; .endm\n";
    assert_same(
        &format!("{define} put 1; PUT 1 + 1 3; put b=5, a=4; put 6,,7,8"),
        ".byte 1,9, 2,3, 4,5, 6,9,7,8",
    );
    assert_same(".macro m n; \\n\\()_\\@: .endm; m x; m x; .byte x_1 - x_0", ".byte 0");
}

#[test]
fn conditions_and_repetition_nest() {
    assert_same(
        ".macro down n; .ifeq \\n; .exitm; .endif; .byte \\n; down (\\n-1); .endm; down 3",
        ".byte 3,2,1",
    );
    assert_same(
        ".irp x,1,2; .rept \\x; .byte \\x; .endr; .endr; .irpc c,45; .byte \\c; .endr",
        ".byte 1,2,2,4,5",
    );
    assert_same(
        ".if 0; .if junk; bad; .else; bad; .endif; .elseif 1; .byte 1; .else; bad; .endif",
        ".byte 1",
    );
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let clean = "start:  il $3, 0xab  # note\n  br start /* two\nlines */\n  .ascii \"Ab\"\n";
    let memory = |source: &[u8]| assemble_with(source, &AsmOptions::default()).unwrap().memory().to_vec();
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace(' ', "\t").into_bytes(),
        clean.replace(' ', "\u{a0}").into_bytes(),
        clean.replace("note", "l'été \"à").into_bytes(),
        clean.to_uppercase().replace("\"AB", "\"Ab").into_bytes(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}").into_bytes(),
        [b"# caf\xe9\n", clean.as_bytes()].concat(),
    ];
    for variant in variants {
        assert_eq!(memory(&variant), memory(clean.as_bytes()), "{}", variant.escape_ascii());
    }
    assert_eq!(memory(b".ascii \"\xe9\xc3\xa9\"")[..3], *b"\xe9\xc3\xa9");
}

#[test]
fn bss_with_a_name_reserves_zeros_and_stays_in_the_section() {
    let program = assemble("lnop; .bss first, 5, 16; .bss second, 300, 256; after: sync").unwrap();
    assert_eq!(["first", "second", "after"].map(|name| program.symbol(name).unwrap()), [0x100, 0x200, 4]);
    assert!(program.memory().len() >= 0x200 + 300 && program.memory()[8..].iter().all(|&byte| byte == 0));
}

#[test]
fn a_numbered_subsection_follows_the_one_before_without_a_gap() {
    let image = |source: &str| assemble(source).unwrap().memory().to_vec();
    assert_eq!(
        image(".text 2; .byte 4; .balign 8, 9; .byte 5; .text 1; .byte 2; .org 6; .byte 3; .text; .byte 1"),
        image(".byte 1, 2; .org 6; .byte 3, 4; .balign 8, 9; .byte 5")
    );
    assert_eq!(
        image(".data 1; b: .int b; .balign 16; .int 3; .data; .int 1"),
        image(".data; .int 1; b: .int b; .balign 16; .int 3")
    );
}

#[test]
fn exitm_leaves_only_the_innermost_repetition() {
    assert_same(
        ".macro m; .irp x,1,2; .byte \\x; .if 1; .exitm; .endif; .endr; .byte 7; .endm; m",
        ".byte 1,7",
    );
}

#[test]
fn arguments_lose_the_spaces_around_their_operators() {
    assert_same(r#".macro m a, b; .ascii "\a|\b"; .endm; m 1 + 2, "3 + 4""#, r#".ascii "1+2|3 + 4""#);
    assert_same(".ifc a + b, a+b; .byte 1; .endif", ".byte 1");
    assert_same(r#".irpc c, 1,2; .ascii "\c"; .endr"#, r#".ascii "1,2""#);
}

#[test]
fn numbers_are_read_as_gnu_as_reads_them() {
    assert_same("a 010, sp, lr", "a $10, $1, $0");
    assert_same(r#".ascii "\18""#, ".byte 16");
    assert_same("top = 1 << 63; .octa top | 1, -2", ".quad 0, 0x8000000000000001, -1, -2");
    assert_same(".if .gasversion. >= 22100; .byte 1; .endif", ".byte 1");
}

#[test]
fn comments_and_the_compilers_markers_are_not_taken_for_preprocessor_lines() {
    let comments = "#APP\n# 12 \"f.c\" 1\n# if the count is 0, skip\n# else go on\n# endif\n#if it fails, stop
        # define the table\n#define the next table\n# define DMA buffers\n# include the tail\n# if $3 > 0
        # ifdef is no help here\n##ifdef DEBUG\n/*\n#ifdef DEBUG\n#endif\n*/ lnop #ifdef\n# 0 \"\" 2\n#NO_APP";
    assert_same(comments, "lnop");
}
