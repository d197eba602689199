//! `spu-gcc` and `spe doctor` with a GCC that lacks our repairs. The installed one plays that part by hiding the
//! macro that marks it. With `SPU_CC` set to an unrepaired GCC, these tests meet the real faults.

/// Runs a script in a copy of `tests/compiled`, with that compiler.
fn succeeds(script: &str) -> String {
    let hide = r#"real=$($SPE doctor | sed -n 's/.* compiler  *GCC .* at //p'); mkdir old
        for tool in gcc g++; do
          printf '#!/bin/sh\nexec "%s" -U__SPU_REPAIRED__ "$@"\n' "${real%gcc}$tool" >old/$tool; chmod +x old/$tool
        done
        export SPU_CC=$PWD/old/gcc"#;
    super::succeeds("../compiled", &format!("{hide}\n{script}"))
}

#[test]
fn doctor_tells_the_two_kinds_apart() {
    assert!(succeeds("$SPE doctor").contains("missing  repairs       this GCC is unrepaired"));
    assert!(
        super::succeeds("references", "$SPE doctor").contains("ok       repairs       this GCC is repaired")
    );
}

#[test]
fn the_pass_that_merges_constants_is_off_whatever_the_flags_and_the_input() {
    let script = "spu-gcc -O3 -g -fgcse same_constant.c -o a.elf; $SPE run a.elf; grep -c -e -fno-gcse a.elf
                  spu-gcc -O2 -pipe -x c - -o b.elf <same_constant.c; $SPE run b.elf";
    assert_eq!(succeeds(script), "3 3\n1\n3 3\n");
}

#[test]
fn constructors_run_and_the_faulty_library_functions_are_replaced() {
    let script = "spu-g++ constructors.cc -o a.elf; $SPE run a.elf
                  spu-gcc -mea64 ea/library.c -o b.elf -Wl,-Map,map; $SPE run b.elf
                  grep -q crtbegin1.o map; grep -q 'librepairs.a(libea-memory.o)' map
                  spu-gcc -mstdmain ea/at_exit.c -o c.elf; printf '??' >text; $SPE run c.elf -- text; cat text";
    let expected = "+a +b +c main -c -b -a aligned 0 0 7 5\nrefused 1 1\nmoved 8\nremapped 9\nok";
    assert_eq!(succeeds(script), expected);
}

#[test]
fn scalars_in_ea_memory_agree_with_local_store() {
    let cases = include_str!("../compiled/ea/scalars.h").matches("\nCASE(").count();
    let script = "for flags in '-O3 -mea32' '-O2 -mea64'; do
                    spu-gcc $flags -DSCALARS_ONLY ea/differential.c -o a.elf; $SPE run a.elf
                  done";
    assert_eq!(succeeds(script), format!("{cases} cases agree\n").repeat(2));
}

#[test]
fn other_uses_of_ea_are_refused() {
    let types = "typedef struct { int a; } record; typedef int row[5], loose __attribute__((aligned(1)));";
    let sources = [
        ("__ea struct s *p;", "a.c:2"),
        ("struct { int a; } __ea variable;", "a.c:2"),
        ("extern const record __ea *p;", "a.c:2"),
        ("__ea row *p;", "a.c:2"),
        ("__ea loose *p;", "a.c:2"),
        ("__ea int (*p)[5];", "a.c:2"),
        ("__ea _Complex float *p;", "a.c:2"),
        ("__ea __typeof__(row) *p;", "a.c:2"),
        ("int f(__ea vector int *p) { return *&p[1][2] + (int)&p[1][2]; }", "in function f"),
    ];
    let script = sources.map(|(source, _)| {
        format!("printf '%s\\n' '{types}' '{source}' >a.c; if spu-gcc -c a.c 2>&1; then exit 1; fi\n")
    });
    let said = succeeds(&script.concat());
    let places: Vec<_> =
        said.lines().filter_map(|line| line.split_once(": error: this GCC is unrepaired")).collect();
    assert!(places.iter().map(|(place, _)| *place).eq(sources.map(|(_, place)| place)), "{said}");
}
