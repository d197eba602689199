//! The debugger and the profile, on Rust.

use std::process::Command;

use crate::{assert_in_order, build, compile, marked_line};

fn spe(subcommand: &str, options: &[String]) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let program = compile(&build("debugged")).unwrap().write(&scratch).unwrap();
    let mut spe = Command::new(env!("CARGO_BIN_EXE_spe"));
    let output = spe.env("SPE_HISTORY", "").arg(subcommand).args(options).arg(program).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn the_debugger_shows_lines_inlined_frames_and_variables() {
    let line = |mark| marked_line("debugged", mark);
    let stop = format!("break {}", line("inner"));
    let commands = [
        "break measure",
        "run",
        "info args",
        &stop,
        "continue",
        "continue",
        "backtrace",
        "up",
        "print limit.Some.__0",
    ];
    let options =
        commands.into_iter().flat_map(|command| ["-ex".into(), command.into()]).chain(["--batch".into()]);
    let arguments = [
        "name = \"path\"",
        "points = {{x = 3, y = -4}, {x = -10, y = 20}}",
        "limit = Some {__0 = 9}",
        "scale = {1, 2.5, 3, 4}",
    ];
    let frames =
        ["#0", "length", &line("inner"), "#1", "measure", &line("outer"), "#2", "main", &line("call")];
    assert_in_order(
        &spe("debug", &Vec::from_iter(options)),
        &[&arguments[..], &frames, &["$1 = 9"]].concat(),
    );
}

#[test]
fn the_profile_names_functions_and_lines() {
    assert_in_order(
        &spe("profile", &[]),
        &["Hottest functions", "debugged::measure", "src/bin/debugged.rs:"],
    );
}
