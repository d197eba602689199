//! `__ea` in plain C: every use gives the result that it would in local store, or is refused with advice.

use std::fs;

use tempfile::TempDir;

use crate::run;

#[test]
fn every_access_agrees_with_the_same_one_in_local_store() {
    let cases =
        [include_str!("ea/scalars.h"), include_str!("ea/aggregates.h")].concat().matches("\nCASE(").count();
    for flags in ["-O0 -mea32", "-O2 -mea64", "-O3 -mea32", "-Os -mea64"] {
        let outcome = run("ea/differential.c", &format!("{flags} -g0 -mcache-size=8"), &[]);
        assert_eq!(outcome, (0, format!("{cases} cases agree\n")), "{flags}");
    }
}

#[test]
fn memory_is_allocated_and_moved_with_what_the_cache_holds() {
    for width in ["-mea32", "-mea64"] {
        let expected = "aligned 0 0 7 5\nrefused 1 1\nmoved 8\nremapped 9\n";
        assert_eq!(run("ea/library.c", width, &[]), (0, expected.into()), "{width}");
    }
}

#[test]
fn the_cache_is_written_back_after_the_last_destructor() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("text");
    fs::write(&file, "??").unwrap();
    assert_eq!(run("ea/at_exit.c", "-mstdmain", &["--", file.to_str().unwrap()]), (0, String::new()));
    assert_eq!(fs::read_to_string(file).unwrap(), "ok");
}

#[test]
fn what_works_only_on_local_store_is_refused_with_advice() {
    let folder = TempDir::new().unwrap();
    for (function, advice) in [
        ("void f(__ea int *p) { __builtin_memset(p, 0, 64); }", "use the functions of <ea.h>"),
        ("int f(__ea int *p) { return __sync_fetch_and_add(p, 1); }", "to a local variable"),
        ("int f(__ea __builtin_va_list *p) { return __builtin_va_arg(*p, int); }", "to a local variable"),
        ("void f(__ea void *p, int n) { __ea struct { char a[n]; } *s = p; s[0] = s[1]; }", "memcpy_ea"),
        (r#"void f(__ea int *p) { __asm__("lqd $3, %0" : : "m"(*p)); }"#, "give this operand the constraint"),
    ] {
        fs::write(folder.path().join("a.c"), format!("int main(void) {{ return 0; }}\n{function}\n"))
            .unwrap();
        let error = spe_build::Build::new("a.elf").folder(folder.path()).file("a.c").compile().unwrap_err();
        let said = error.to_string();
        assert!(said.contains("a.c:2:") && said.contains(advice), "{function}\n{said}");
    }
}
