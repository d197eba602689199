//! Sessions on programs that are compiled for the test.

use tempfile::TempDir;

use crate::{assert_in_order, transcript};

fn session_on(file: &str, commands: &str) -> String {
    let mut build = spe_build::Build::new("program.elf");
    build.folder(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debug")).file(file).flag("-O0");
    let folder = TempDir::new().unwrap();
    build.compile().unwrap().write(&folder).unwrap();
    transcript(folder.path().join("program.elf").to_str().unwrap(), commands)
}

#[test]
fn next_stops_at_the_line_after_a_longjmp() {
    let session = session_on("jumps.c", "tbreak 23\nrun\nnext\nnext");
    assert_in_order(&session, &["next\n21\t", "next\n22\t"]);
}

#[test]
fn finish_shows_no_result_of_a_call_that_longjmp_ended() {
    let session = session_on("jumps.c", "tbreak attempt\nrun\nfinish");
    assert_in_order(&session, &["Run till exit", "main () at ", "jumps.c:20\n"]);
    assert!(!session.contains("Value returned"), "{session}");
}

#[test]
fn a_watchpoint_ends_when_longjmp_leaves_its_frame() {
    let session = session_on("jumps.c", "tbreak 9\nrun\nwatch kept\ncontinue");
    assert_in_order(&session, &["Watchpoint 2 deleted", "jumps.c:20\n"]);
}

#[test]
fn an_expression_rounds_as_the_program_does() {
    let output = session_on("floats.c", "run");
    let results: Vec<_> = output.lines().filter_map(|line| line.split_once(" => ")).collect();
    assert_eq!(results.len(), 13, "{output}");
    let commands: String = results.iter().map(|(text, _)| format!("print/z {text}\n")).collect();
    let session = session_on("floats.c", &format!("start\n{commands}"));
    for ((text, bits), number) in results.iter().zip(1..) {
        assert!(session.contains(&format!("${number} = {bits}\n")), "{text} is {bits}:\n{session}");
    }
}
