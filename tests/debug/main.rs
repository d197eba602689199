//! `spe debug` as a user meets it. Each snapshot is a session, as it would look at a terminal.

mod altering;
#[cfg(feature = "toolchain-tests")]
mod compiled;
mod core_files;
mod overlay_history;
mod scripts;
mod sessions;
mod several_spes;
mod stops;
mod terminal;

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

/// `spe debug`, in the folder of the test programs.
fn debugger() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/debug")).arg("debug");
    command.env("SPE_HISTORY", "").env_remove("SPE_SIM");
    command
}

/// The exit status, and both output streams in the order written.
fn converse(arguments: &[&str], input: &str) -> (i32, String) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = debugger()
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    (child.wait().unwrap().code().unwrap(), output)
}

fn transcript(arguments: &str, commands: &str) -> String {
    let input: String = commands.lines().map(|line| format!("{}\n", line.trim())).collect();
    let (status, output) = converse(&arguments.split(' ').collect::<Vec<_>>(), &input);
    assert_eq!(status, 0, "{output}");
    output
}

#[track_caller]
fn assert_in_order(session: &str, parts: &[&str]) {
    let rest = parts.iter().try_fold(session, |rest, part| Some(rest.split_once(part)?.1));
    assert!(rest.is_some(), "{session}");
}

#[test]
fn the_sessions_in_the_manual_are_true() {
    let manual = include_str!("../../docs/guide/debug.md");
    let sessions: Vec<_> = manual.split("```console\n$ spe debug ").skip(1).collect();
    assert!(!sessions.is_empty());
    for session in sessions {
        let (arguments, shown) = session.split_once("```").unwrap().0.split_once('\n').unwrap();
        let typed = shown.lines().filter_map(|line| line.strip_prefix("(spe)").or(line.strip_prefix('>')));
        assert_eq!(transcript(arguments, &typed.collect::<Vec<_>>().join("\n")), shown);
    }
}
