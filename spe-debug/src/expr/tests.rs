//! Expressions that need no debug data: literals, operators, registers, the history, and bad input.

use super::syntax::MAX_NESTING;
use crate::dwarf::tests::Machine;

fn machine() -> Machine {
    let mut machine = Machine::assembled("_start: il $3, -2\n here: stop 0x2000\n .data\n table: .long 7, 8");
    machine.run_to("here");
    machine
}

fn assert_answers(lines: &str) {
    let mistakes = machine().mistakes(lines.lines());
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

#[test]
fn operators_follow_the_rules_of_c() {
    assert_answers(
        r#"1 + 2 * 3 - 8 / 3 % 2 << 1 => 14
        -7 / 2 * 10 + -7 % 2 => -31
        -1 < 1u => 0
        -1 < 1ll && 6 & 3 ^ 1 | 8 => 1
        0 && 1 / 0 => 0
        0 ? 1 : 2 ? 3 : 4 => 3
        0x7fffffff + 1 => -2147483648
        (-2147483647 - 1) / -1 => -2147483648
        ~0u >> 4 => 268435455
        1 << 99 => 0
        whatis 0x80000000 => unsigned int
        whatis 2147483648 => long long
        whatis 'a' + 1.f => float
        (char) 200 + (signed char) 200 => 144
        010 + 0b11 + 1e1 => 21
        sizeof(long) + sizeof "ab" + sizeof(1 / 0) => 11
        (short *) 16 + 2 => (short *) 0x14
        whatis (int (*[2])(char *, ...)) {0, 0} => int (*[2])(char *, ...)
        {1, 2.5} => {1, 2.5}
        (vector short) {1, 2} - 1 => {0, 1, -1, -1, -1, -1, -1, -1}"#,
    );
}

#[test]
fn formats_are_those_of_gdb() {
    assert_answers(
        r#"'\n' => 10 '\n'
        "a\033\x80'" => "a\033\200'"
        "aaaaaaaaaaaabc" => 'a' <repeats 12 times>, "bc"
        1.0f / 3 => 0.333333313
        1e-5 => 1.0000000000000001e-05
        1e20f => 9.99999932e+19
        -1.0 / 0 => -inf
        /x -1 => 0xffffffff
        /x 1.5f => 0x3fc00000
        /o 8 => 010
        /t 10 => 1010
        /z (short) 3 => 0x0003
        /c 321 => 65 'A'
        /u (signed char) -1 => 255
        /d "a" => {97, 0}
        /a $pc => 0x? <here>"#,
    );
}

#[test]
fn single_precision_has_the_range_of_the_spu() {
    assert_answers("/f 0x7fffffff => 6.80564693e+38\n /x 1.f / 0 => 0x7fffffff\n /x 2e38f * 2 => 0x7f967699");
}

#[test]
fn a_register_is_all_its_lanes_and_in_arithmetic_its_preferred_word() {
    assert_answers(
        "$r3.v4_int32 => {-2, -2, -2, -2}
        $r3 + 1 => -1
        $r4 = 5, $r4.v8_int16[7] = 1, $r4.uint128 => 0x00000005000000000000000000000001
        $r5.v4_float = {1, 2, 3, 4} => {1, 2, 3, 4}
        $r6 = $r5, (vector float) $r6 => {1, 2, 3, 4}
        (char) $r4 => 5 '\\005'
        $sp = 0x100 => (void *) 0x100
        $pc -= 4, $pc == _start => 1
        complete $r3.v4 => v4_float v4_int32",
    );
}

#[test]
fn the_history_and_convenience_variables_keep_their_values() {
    assert_answers(
        "$ => void
        *(int *) &table@2 => {7, 8}
        {int} &table = 9 => 9
        $2[0] + $ + $$[1] => 24
        $2[0] = 1 => Left operand of assignment is not a modifiable lvalue.
        $n = 1, $n++ + ++$n => 4
        $list = {1, 2}, $list[1] = 5, $list => {1, 5}
        $unset => void
        $99 => History has not yet reached $99.
        table => 'table' has unknown type; cast it to its declared type
        (int) table => 9",
    );
}

#[test]
fn mistakes_are_named() {
    assert_answers(
        r#"1 + => A syntax error in expression, near `'.
        1 2 => A syntax error in expression, near `2'.
        08 => Invalid number "08".
        1 # 2 => Invalid character '#' in expression.
        "abc => Unterminated string in expression.
        5 % 2.0 => Integer-only operation on floating point number.
        1 = 2 => Left operand of assignment is not an lvalue.
        {1, 2}[2] => no such vector element
        (struct none *) 0 => No struct type named none.
        *(int *) 0@0x7fffffff => The value requires 8589934588 bytes, which is more than the limit of 262144."#,
    );
}

#[test]
fn nesting_works_up_to_its_limit_and_is_refused_beyond() {
    let mut machine = machine();
    let shapes = [
        ("(", "1", ")"),
        ("- ", "1", ""),
        ("", "1", "+1"),
        ("{", "1", "}"),
        ("$a=", "1", ""),
        ("(int)", "1", ""),
        ("1?1:", "1", ""),
    ];
    for (before, middle, after) in shapes {
        let mut answer =
            |depth| machine.ask(&format!("{}{middle}{}", before.repeat(depth), after.repeat(depth)));
        assert!(!answer(MAX_NESTING - 3).contains("expression"), "{before}{middle}{after}");
        assert_eq!(answer(10_000), "The expression is nested more than 100 deep.");
    }
    assert_eq!(machine.ask(&"1".repeat(70_000)), "The expression is longer than 65536 bytes.");
}

#[test]
fn random_expressions_cause_no_panic() {
    const OPERANDS: &str = "0;1;-1;0xffffffffffffffffffffffffffffffff;1e308;2.f;'a';\"é\";$;$$;$v;$r3;$pc;$sp;$fpscr;\
        $r1.v16_int8;$r3.uint128;here;table;{1,2};*(char(*)[0])0;*(__ea int*)-1;*(char*)0x3ffff";
    const SHAPES: &str = "#+#;#-#;#*#;#/#;#%#;#<<#;#>>#;#<#;#==#;#@#;#=#;#+=#;#[#];#?#:#;{#,#};-#;~#;*#;&#;#++;\
        sizeof #;(char)#;(double)#;(void)#;(__int128)#;(int*)#;(int&)#;(qword)#;(vector void)#;(int[2])#;\
        (char[0xffffffffffffffff][9])#;(char(*)[0xffffffffffffffff])#;(int())#;#.v2_double;#é;#'";
    fn expression(state: &mut u64, depth: u32) -> String {
        *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let choices: Vec<_> = if depth == 0 { OPERANDS } else { SHAPES }.split(';').collect();
        let shape = choices[(*state >> 33) as usize % choices.len()];
        let mut expand =
            |it: char| if it == '#' { expression(state, (*state >> 60) as u32 % depth) } else { it.into() };
        format!("({})", shape.chars().map(&mut expand).collect::<String>())
    }
    let (mut machine, mut state) = (machine(), 1);
    let rounds = std::env::var("SPE_TEST_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    let mut numbers = 0;
    for command in ["", "", "/x ", "ptype ", "children ", "complete "].iter().cycle().take(30 * rounds) {
        numbers += usize::from(
            machine.ask(&format!("{command}{}", expression(&mut state, 3))).parse::<f64>().is_ok(),
        );
    }
    assert!(numbers > rounds);
}
