//! `abort`, a failed `assert` and a trap name the SPE and give a backtrace.

use std::fs;

use ppu_host::{Error, FaultKind, Program, Simulator, Stop};

use crate::{marked_line, run_each};

#[test]
fn the_command_gives_a_backtrace_and_keeps_the_exit_status() {
    let place =
        |mark, function| format!("aborts.c:{} in {function}", marked_line(include_str!("aborts.c"), mark));
    let callers = format!(
        "\n        called from {}\n        called from {} (3 times)\n        called from {}\n  note: ",
        place("end", "descend"),
        place("recursion", "descend"),
        place("main", "main"),
    );
    let cases = [
        ("abort", 6, "aborted", place("abort", "give_up")),
        ("handled", 1, "aborted", place("abort", "give_up")),
        ("trap", 6, "aborted", place("trap", "trap")),
        ("bounds", 6, "aborted", place("bounds", "overrun")),
        ("assert", 6, "failed an assertion", place("assert", "insist")),
        ("divide", 125, "halted", place("divide", "divide")),
    ];
    for level in ["-O0", "-O2"] {
        let flags = format!("{level} -mstdmain -fsanitize=bounds -fsanitize-undefined-trap-on-error");
        let ways = cases.iter().map(|case| case.0).chain(["exit"]);
        let mut outcomes = run_each("aborts.c", &flags, &Vec::from_iter(ways.map(|way| ["--", way])));
        assert_eq!(outcomes.pop(), Some((6, String::new())));
        for ((way, expected, title, place), (status, text)) in cases.iter().zip(outcomes) {
            let heading = format!("error: SPE 0 {title}\n  --> {place}  ");
            assert!(
                status == *expected && text.contains(&heading) && text.contains(&callers),
                "{level} {way}: {text}"
            );
        }
    }
}

#[test]
fn the_rust_api_gives_an_abort_as_a_fault_and_an_exit_as_a_stop() -> ppu_host::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let source = "#include <stdlib.h>
        __attribute__((noipa)) void check(int mode) { if (mode) abort(); }
        int main(unsigned long long id, unsigned long long argp) { check(argp); return 6; }";
    fs::write(folder.path().join("a.c"), source).unwrap();
    let image = spe_build::Build::new("a.elf").folder(folder.path()).file("a.c").compile().unwrap();
    let (cell, program) = (Simulator::new()?, Program::from_bytes(image.bytes())?);
    let spes = [cell.load(&program)?, cell.load(&program)?];
    assert_eq!(spes[0].run(())?, Stop::Exit(6));
    let Err(Error::Fault { spe: 1, kind: FaultKind::Abort, report, .. }) = spes[1].run(1u64) else {
        panic!()
    };
    let expected = "SPE 1 aborted\n  --> a.c:2 in check  called `abort`\n        called from a.c:3 in main\n";
    assert!(report.starts_with(expected), "{report}");
    Ok(())
}
