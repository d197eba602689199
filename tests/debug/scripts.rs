//! Batch mode, command files and exit statuses.

use std::process::Stdio;

use crate::{converse, debugger};

fn batch(arguments: &str, commands: &[&str]) -> (i32, String) {
    let commands = commands.iter().flat_map(|&command| ["-ex", command]);
    converse(&Vec::from_iter(arguments.split(' ').chain(["--batch"]).chain(commands)), "")
}

fn run_script(text: &[u8]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("défaut.gdb");
    std::fs::write(&path, text).unwrap();
    let (status, output) = converse(&["-batch", "-x", path.to_str().unwrap(), "particles-O0.elf"], "");
    (status, output.replace(path.to_str().unwrap(), "SCRIPT"))
}

#[test]
fn the_status_of_a_batch_says_what_went_wrong() {
    let status = |arguments, commands| batch(arguments, commands).0;
    assert_eq!(status("particles-O2.elf", &["break weigh", "run", "bt"]), 0);
    assert_eq!(status("particles-O2.elf", &["break nowhere", "run"]), 1);
    assert_eq!(status("particles-O2.elf", &["while 1"]), 1);
    assert_eq!(status("particles-O2.elf", &["run", "quit $_exitcode + 6", "quit 1"]), 6);
    assert_eq!(status("workers-O2.elf --argp input.txt --mbox 2", &["run", "bt"]), 125);
    assert_eq!(status("workers-O2.elf --argp input.txt --mbox 3 --check", &["run"]), 125);
    assert_eq!(status("workers-O2.elf", &["run"]), 125);
    assert_eq!(status("missing.elf", &["run"]), 126);
    assert_eq!(status("particles-O2.elf -x missing.gdb", &["run"]), 126);
    let spoil = &["start", "set var cloud[0].mass = 0", "continue"];
    assert_eq!(status("particles-O2.elf", spoil), 0);
    assert_eq!(status("particles-O2.elf -return-child-result", spoil), 9);
}

#[test]
fn a_time_out_shows_where_the_program_hangs() {
    let commands = ["run", "backtrace 1"];
    let (status, output) = batch("workers-O2.elf --argp input.txt --mbox 4 --timeout 1", &commands);
    assert!(status == 124 && output.contains("error: timed out after 1 s\n"), "{output}");
    assert!(
        output.lines().last().is_some_and(|frame| frame.starts_with("#0") && frame.contains("work (")),
        "{output}"
    );
}

#[test]
fn commands_and_files_run_in_the_order_given() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "echo b").unwrap();
    let path = file.path().to_str().unwrap();
    let arguments = [
        "-q",
        "-nx",
        "-ex",
        "echo a",
        "-x",
        path,
        "--ex=echo c",
        "-ex",
        &format!("source {path}"),
        "particles-O2.elf",
    ];
    assert_eq!(converse(&arguments, "echo d\n"), (0, "abcb(spe) echo d\nd".into()));
}

#[test]
fn a_script_means_the_same_however_it_was_saved() {
    let clean = "# Pesé\nset pagination off\nbreak weigh if p == 0\ncommands\n\
                 silent\n bt 1\n whatis $pc\n continue\nend\nrun\nprint/x 26\n";
    let expected = run_script(clean.as_bytes());
    assert!(
        expected.0 == 0 && expected.1.contains("#0  weigh (p=0x0)") && expected.1.ends_with("$1 = 0x1a\n")
    );
    let upper_case = clean.to_uppercase().replace("WEIGH", "weigh").replace("P ==", "p ==");
    let crlf = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for text in
        [upper_case, crlf, clean.replace('\n', "\r"), clean.replace(' ', "\t"), clean.trim_end().into()]
    {
        assert_eq!(run_script(text.as_bytes()), expected, "{text:?}");
    }
    let latin_1: Vec<_> = clean.chars().map(|letter| letter as u8).collect();
    assert_eq!(run_script(&latin_1), expected);
    let utf_16: Vec<_> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(run_script(&utf_16), (1, "The script SCRIPT is binary or UTF-16; save it as UTF-8.\n".into()));
}

#[test]
fn a_script_ends_at_its_first_error_and_names_the_line() {
    let message = "a\nSCRIPT:3: Error in sourced command file:\nFunction \"nowhere\" not defined.\n";
    assert_eq!(run_script(b"echo a\\n\n\nbreak nowhere\necho b\n"), (1, message.into()));
}

#[test]
fn endless_recursion_is_refused() {
    let (status, output) = run_script(b"define again\nagain\nend\nagain\n");
    assert!(status == 1 && output.ends_with("nested more than 64 deep.\n"), "{output}");
}

#[test]
fn commands_that_continue_can_run_any_number_of_times() {
    let commands =
        ["break 28", "commands", "silent", "if spins < 300", "continue", "end", "end", "run", "print spins"];
    let (status, output) = batch("workers-O0.elf --mbox 4 --argp input.txt", &commands);
    assert!(status == 0 && output.ends_with("$1 = 300\n"), "{output}");
}

#[test]
fn a_condition_that_cannot_be_evaluated_stops_and_says_why() {
    for point in ["break weigh if 1 / total", "watch total if 1 / (total - 25)"] {
        let (_, output) = batch("particles-O2.elf", &[point, "run"]);
        assert!(
            output.contains("Error in testing the condition") && output.contains("Division by zero"),
            "{output}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_the_session_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let arguments = ["particles-O2.elf", "--batch", "-ex", "while 1", "-ex", "print 1", "-ex", "end"];
    let output = debugger().args(arguments).stdin(Stdio::null()).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
}
