//! Core files: saved at a failure, and opened later.

use std::fs;
use std::process::Command;

use crate::{assert_in_order, converse, transcript};

/// The exit status of `spe run`, and a session on the core file that it saved.
fn after_run(arguments: &str, commands: &str) -> (i32, Option<String>) {
    let folder = tempfile::tempdir().unwrap();
    let core = folder.path().join("core");
    let mut spe = Command::new(env!("CARGO_BIN_EXE_spe"));
    spe.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debug")).env_remove("SPE_SIM");
    let output = spe.arg("run").args(arguments.split(' ')).arg("--save-core").arg(&core).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr).contains("saved a core file"), core.exists());
    (output.status.code().unwrap(), core.exists().then(|| transcript(core.to_str().unwrap(), commands)))
}

#[test]
fn a_fault_a_finding_and_a_deadlock_each_leave_a_core_file_and_the_same_status() {
    let cases = [
        ("--mbox 2", ["aligned", "fetch (from=268435464)", "$1 = 7\n"]),
        ("--mbox 3 --check", ["a store meets an unfinished transfer", "work (id=0, job=3,", "get      5"]),
        ("--spes 2", ["deadlock", " 2    SPE 1", "$1 = 0\n"]),
    ];
    for (level, (options, parts)) in
        ["O0", "O2"].into_iter().flat_map(|level| cases.map(|case| (level, case)))
    {
        let commands = "info threads\nprint block[0]\ninfo spu dma";
        let (status, session) =
            after_run(&format!("workers-{level}.elf --argp input.txt {options}"), commands);
        assert_eq!(status, 125);
        let parts = parts.map(|part| if level == "O2" { part.split('(').next().unwrap() } else { part });
        assert_in_order(&session.unwrap(), &parts);
    }
}

#[test]
fn a_run_that_goes_well_leaves_none() {
    assert_eq!(after_run("workers-O2.elf --argp input.txt --mbox 1 --check", ""), (0, None));
}

/// The file is frozen: `spe run workers-O0.elf --spes 2 --mbox 3 --argp input.txt --check` once saved it.
#[test]
fn a_file_of_version_1_opens_and_cannot_be_run() {
    let commands = "backtrace\nthread 2\nprint id\ninfo spu dma\nprint/c *(__ea char *) argp\nx 0x20000000\nnext\nrun\nset var job = 1\nprint job";
    let parts = [
        "DMA race on SPE 0",
        "in main (speid=0",
        "$1 = 1\n",
        "workers.c:11 in fetch",
        "48 '0'",
        "Cannot access",
    ];
    let refusals = ["This is a core file", "This is a core file", "can be changed only", "$3 = 3\n"];
    assert_in_order(&transcript("version-1.core", commands), &[&parts[..], &refusals].concat());
}

#[test]
fn a_later_or_damaged_file_is_refused_with_the_cause() {
    let (whole, file) = (include_str!("version-1.core"), tempfile::NamedTempFile::new().unwrap());
    let later = whole.replacen("version 1", "version 2", 1);
    for (text, cause) in
        [(&later[..], "of version 2, and this release reads version 1"), (&whole[..9000], "damaged")]
    {
        fs::write(&file, text).unwrap();
        let (status, output) = converse(&[file.path().to_str().unwrap()], "");
        assert!(status == 126 && output.contains(cause), "{output}");
    }
    fs::write(&file, whole.replace('\n', "\r\n")).unwrap();
    assert_eq!(converse(&[file.path().to_str().unwrap()], "").0, 0);
}

#[test]
fn a_debugger_refuses_to_save_one() {
    let (_, output) = converse(&["workers-O0.elf", "--save-core", "unwritten"], "run\n");
    assert!(output.contains("`--save-core` is for runs without one"), "{output}");
}
