//! C programs that use newlib's library calls, compiled here and run by `spe run`.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// A compiled program in a directory of its own, in which it runs.
struct Program(TempDir);

impl Program {
    fn compile(source: &str) -> Program {
        let directory = TempDir::new().unwrap();
        let mut build = spe_build::Build::new("program.elf");
        build.folder(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/library_calls")).file(source);
        build.compile().unwrap().write(&directory).unwrap();
        Program(directory)
    }

    fn command(&self, options: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
        command.current_dir(&self.0).arg("run").args(options).arg("program.elf");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Makes the file `input`, and opens it.
    fn input(&self, text: &str) -> File {
        fs::write(self.0.path().join("input"), text).unwrap();
        File::open(self.0.path().join("input")).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

/// The exit status, standard output and standard error.
fn summary(output: &Output) -> (i32, &str, &str) {
    let text = |bytes| str::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(&output.stdout), text(&output.stderr))
}

const FORMATS_INPUT: &str = "-5 0x10 123456789abcdef 7 0.6666 wide\nrest\n";

#[test]
fn the_standard_streams_work_in_the_sandbox() {
    let program = Program::compile("formats.c");
    let output = program.command(&["--sandbox"]).stdin(program.input(FORMATS_INPUT)).output().unwrap();
    let expected = "-5 16 0x123456789abcdef 0x1.cp+2 0.667 wide 4\nbetween\n>rest\n";
    assert_eq!(summary(&output), (0, expected, "last: No such file or directory\n"));
}

#[test]
fn files_are_made_and_flushed_unless_the_sandbox_refuses_them() {
    let program = Program::compile("files.c");
    let output = program.command(&["--sandbox"]).output().unwrap();
    assert_eq!(summary(&output), (2, "", "numbers: Permission denied\n"));
    assert_eq!(fs::read_dir(&program.0).unwrap().count(), 1);

    assert_eq!(summary(&program.command(&[]).output().unwrap()), (0, "", ""));
    assert_eq!(program.read("folder/numbers"), "12 34");
    assert_eq!(program.read("folder/unclosed"), "never closed");
}

#[test]
fn dma_reaches_libea_blocks_and_mapped_files() {
    let program = Program::compile("memory.c");
    program.input("some text");
    assert_eq!(summary(&program.command(&[]).output().unwrap()), (0, "some text", ""));
    assert_eq!(program.read("output"), "SOME TEXT");
}

#[test]
fn a_time_out_ends_a_sleep_a_read_and_a_write() {
    let program = Program::compile("echo.c");
    let command = || program.command(&["--timeout", "0.2"]);
    let mut sleeping = command().spawn().unwrap();
    let mut reading = command().stdin(Stdio::piped()).spawn().unwrap();
    let _silent_input = reading.stdin.take();
    let mut writing = command().stdin(program.input("nobody reads this\n")).spawn().unwrap();
    for child in [&mut sleeping, &mut reading, &mut writing] {
        assert_eq!(child.wait().unwrap().code(), Some(124));
    }
    assert_eq!(sleeping.wait_with_output().unwrap().stdout, b"ready\n");
}

#[test]
fn a_closed_pipe_ends_a_program_that_prints_for_ever() {
    let program = Program::compile("echo.c");
    let mut child = program.command(&["--timeout", "60"]).stdin(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    // The program may be gone already, if it has tried to show its prompt.
    let _ = child.stdin.take().unwrap().write_all(b"line\n");
    let output = child.wait_with_output().unwrap();
    let (status, _, stderr) = summary(&output);
    assert!(![0, 124].contains(&status) && !stderr.contains("panicked"), "{status}: {stderr}");
}

#[test]
fn a_full_disk_fails_the_run() {
    let program = Program::compile("formats.c");
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = program.command(&[]).stdin(program.input(FORMATS_INPUT)).stdout(full).output().unwrap();
    let (status, _, stderr) = summary(&output);
    assert!(status != 0 && stderr.contains("No space left on device"), "{status}: {stderr}");
}
