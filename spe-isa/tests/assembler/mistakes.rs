//! Errors name their cause and place, and no input makes the assembler hang or panic.

use proptest::prelude::Rng;
use spe_isa::assemble;

#[track_caller]
fn assert_refused(source: &str, cause: &str) {
    let message = assemble(source).map(drop).expect_err(cause).to_string();
    assert!(message.contains(cause), "`{cause}` is not in: {message}");
}

#[test]
fn an_error_gives_the_cause_the_line_and_its_text() {
    let error = assemble(".macro add n\n  ai $3, $3, \\n\n.endm\nadd far\nfar = 600").unwrap_err();
    assert_eq!(error.line(), 2);
    assert_eq!(
        error.to_string(),
        "immediate 600 is out of range: `ai` takes -512 to 511\n  --> input.s:2  ai $3, $3, \\n\n  \
         note: in a macro used at input.s:4"
    );
}

#[test]
fn each_mistake_is_named() {
    for (source, cause) in [
        ("add $1,$2,$3", "unknown instruction `add`"),
        (".bogus", "unknown directive `.bogus`"),
        ("a $1,$2", "takes `register, register, register`"),
        ("a $1,$2,$128", "register 128 is out of range"),
        ("ai $1,$2,$3", "expected a number or symbol, found `$3`"),
        ("wrch $3,$ch28", "expected a register"),
        ("rdch $3,$SPU_RdMbox", "expected a channel"),
        (".float 1e40", "`1e40` is not a number that fits in 32 bits"),
        ("lqd $3,16", "expected a base register"),
        ("il $3,1 2", "expected the end of the statement"),
        ("il $3,0x100000001", "out of range"),
        ("il $3,09", "`09` is not a number"),
        ("dfceq $1,$2,$3", "only the PowerXCell 8i"),
        ("hbrr far,far; .space 2000; far:", "distance to the branch 2004 is out of range"),
        ("br nowhere", "undefined symbol `nowhere`"),
        ("br 1f", "undefined symbol `1f`"),
        ("x:\nx:", "first definition is at input.s:1"),
        ("a = b; b = a", "in terms of itself"),
        (".space n; n = 1", "`n` is not defined yet"),
        (".int 1/0", "division by zero"),
        (".byte 256", "must be -128 to 255"),
        (".byte 1; lnop", "not a multiple of 4"),
        (".balign 3", "not a power of two"),
        (".int 0; .org 2", "cannot move back"),
        (".bss; .int 1", "only zeros"),
        (".section .mine; lnop", "`.mine` is not loaded"),
        (".int x; .section .mine; x:", "`.mine` is not loaded"),
        (".ascii \"open", "string has no end"),
        ("/* open", "comment has no end"),
        (".if 1", "has no `.endif`"),
        (".if 1; .else; .else; .endif", "`.else` has no `.if`"),
        (".rept 2", "has no `.endr`"),
        (".macro m a; .endm; m 1,2", "too many arguments"),
        (".include \"other.s\"", "must be one file"),
        (".error \"too old\"", "too old"),
        ("\x7fELF", "an ELF file"),
    ] {
        assert_refused(source, cause);
    }
}

#[test]
fn a_program_may_fill_local_store_but_no_more() {
    assert_eq!(assemble(".rept 65536; lnop; .endr").unwrap().memory().len(), 0x40000);
    for source in
        [".space 0x40001", ".fill 0xffffffff, 8", ".comm x, 0xffffffff", "lnop; .data; .align 18; .byte 1"]
    {
        assert_refused(source, "too large for local store");
    }
}

#[test]
fn runaway_input_meets_a_limit() {
    assert_refused(".macro m; m; .endm; m", "nest more than 100 deep");
    assert_refused(".macro m x; m \\x\\x\\x\\x; .endm; m a", "MiB of text");
    assert_refused(".rept 0xffffffff; .rept 0xffffffff; .endr; .endr", "MiB of text");
    assert_refused(&format!(".int {}1", "-(".repeat(100_000)), "nest more than 100 deep");
    let chain: String = (0..10_000).map(|n| format!("s{n} = s{}\n", n + 1)).collect();
    assert_refused(&chain, "nest more than 200 deep");
    assert_eq!(assemble(&format!("n = 0{}", "+1".repeat(100_000))).unwrap().symbol("n"), Some(100_000));
}

#[test]
fn damaged_source_gives_a_program_or_an_error_on_one_of_its_lines() {
    let original: Vec<char> = include_str!("../programs/syntax.s").chars().collect();
    let mut random = crate::common::random();
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    for _ in 0..1500 {
        let mut damaged = original.clone();
        for _ in 0..=below(2) {
            let other = if below(8) == 0 { 'é' } else { original[below(original.len())] };
            damaged[below(original.len())] = other;
        }
        let source = String::from_iter(damaged);
        match assemble(&source) {
            Ok(program) => assert!(program.elf().starts_with(b"\x7fELF")),
            Err(error) => assert!((1..=source.lines().count()).contains(&(error.line() as usize)), "{error}"),
        }
    }
}

#[test]
fn a_preprocessor_line_is_refused_in_text_that_is_not_preprocessed() {
    for lines in [
        "#ifdef DEBUG\nstop 1\n#endif",
        "  #  ifndef debug /* why */\nstop 1\n#  endif",
        "#if 0\nstop 1\n#else\nstop 2\n#endif",
        "#if(level > 1)\nstop 1\n#endif // level",
        "# if LEVEL > 1 && defined(FAST)\nstop 1\n# endif",
        "# if debug\nstop 1\n# endif",
        "#define count $3",
        "# define SIZE 0x10",
        "#include \"registers.h\"",
        "# include <registers.h>",
    ] {
        assert_refused(&format!("lnop\n{lines}"), "ends in `.S`\n  --> input.s:2 ");
    }
}

#[test]
fn what_gnu_as_would_read_otherwise_is_refused() {
    assert_refused("fp = 126; a fp, 3, 3", "`fp` is the name of register 127");
    assert_refused(".fill 2,,7", "expected a number");
    assert_refused(
        "main: bi $0; .section .ctors; .int main",
        "only the C library's runs what is in `.ctors`",
    );
}

#[test]
fn a_file_with_no_entry_is_a_program_unless_it_would_return() {
    let problem = |source| assemble(source).unwrap().check_entry().err().map(|error| error.to_string());
    for source in [
        "double: a $3, $3, $3; bi $lr",
        "f: stqd $0, 16($1); brsl $0, g; brsl $0, g; lqd $0, 16($1); bi $0; g: bi $0",
        "brz $3, 1f; stop 0x2000; 1: binz $4, $0; stop 0x2000",
        ".data; .int 1",
    ] {
        assert!(problem(source).is_some_and(|it| it.contains("no `_start` or `main`")), "{source}");
    }
    for source in ["brsl $0, f; stop 0x2000; f: bi $0", "brsl $0, g; f: bi $0; g: stop 0x2000", "1: br 1b"] {
        assert_eq!(problem(source), None, "{source}");
    }
}
