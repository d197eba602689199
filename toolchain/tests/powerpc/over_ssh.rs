//! Running on `POWERPC_HOST`. Most tests call the runner as Cargo would, with a shell script as the program.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::sshd::{Kind, Sshd};
use crate::{assert_failed_with, cargo_powerpc, printed, probe, with_default_signals};

const RUNNER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/powerpc/run-over-ssh");
const TEXTS: [&str; 9] = ["", "two words", "it's", "\"", "$HOME `id`", "a\nb", "* ! ; \\", "-x", "é"];

/// A host, and a working folder with a program in it.
struct Setup {
    host: Sshd,
    folder: TempDir,
}

impl Setup {
    fn new(kind: Kind, script: &str) -> Setup {
        let setup = Setup {
            host: Sshd::start(kind),
            folder: tempfile::Builder::new().prefix("it's $here").tempdir().unwrap(),
        };
        setup.write("the program", script);
        if let Kind::OldAndBare = kind {
            setup.follow_the_advice();
        }
        setup
    }

    /// Adds to the client's settings the lines that a failed login suggests.
    fn follow_the_advice(&self) {
        let said = String::from_utf8(self.run().output().unwrap().stderr).unwrap();
        assert!(said.contains("no matching key exchange"), "{said}");
        let mut config = File::options().append(true).open(self.host.config()).unwrap();
        said.lines()
            .filter_map(|line| line.strip_prefix("  help:   "))
            .for_each(|line| writeln!(config, "{line}").unwrap());
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn run_with(&self, runner: &[&str]) -> Command {
        let mut command = with_default_signals(RUNNER);
        command.arg(self.folder.path()).arg(runner.len().to_string()).args(runner).arg("the program");
        self.host.serve(&mut command).current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    fn run(&self) -> Command {
        self.run_with(&["sh"])
    }

    /// Starts the program in a process group of its own, and returns the first line that it prints.
    fn start(&self) -> (Child, BufReader<ChildStdout>, String) {
        let mut command = self.run();
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        (child, output, line.trim_start_matches("Welcome").trim().into())
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert_eq!(self.host.leftovers(), Vec::<PathBuf>::new());
    }
}

fn signal(name: &str, process: impl ToString) {
    printed(Command::new("bash").args(["-c", "kill -s $0 -- $1", name, &process.to_string()]));
}

#[track_caller]
fn await_that(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120));
        thread::sleep(Duration::from_millis(20));
    }
}

fn has_ended(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/status")).ok().is_none_or(|status| status.contains("zombie"))
}

#[test]
fn cargo_run_and_cargo_test_work_on_the_host() {
    let (host, folder) = (Sshd::start(Kind::Usual), probe());
    let remotely = |arguments| {
        let mut command = cargo_powerpc(&folder, arguments);
        printed(host.serve(&mut command).env("POWERPC_RUNNER", "qemu-ppc -cpu 7450"))
    };
    assert_eq!(remotely("32-static run library"), "all is well\n");
    assert!(remotely("32-static test").contains("1 passed"));
    assert_eq!(host.leftovers().len(), 0);
}

#[test]
fn arguments_variables_input_output_and_status_pass_unchanged() {
    for kind in [Kind::Usual, Kind::OldAndBare] {
        let setup = Setup::new(kind, r#"printf '[%s]' "$@" "$RUST_LOG" "$PRIVATE" >&2; cat; exit 255"#);
        let input: Vec<u8> = (0..=255).chain(*b"\n~.\n").cycle().take(100_000).collect();
        let mut command = setup.run();
        command.args(TEXTS).env("RUST_LOG", TEXTS.concat()).env("PRIVATE", "secret");
        let output = assert_cmd::Command::from_std(command).write_stdin(input.clone()).output().unwrap();
        let expected = format!("[{}][{}][]", TEXTS.join("]["), TEXTS.concat());
        assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(255), expected));
        assert!(output.stdout.strip_prefix(b"Welcome").unwrap_or(&output.stdout) == input, "{kind:?}");
        setup.assert_clean();
    }
}

#[test]
fn the_working_folder_goes_with_the_program_and_what_it_writes_comes_back() {
    for kind in [Kind::Usual, Kind::OldAndBare] {
        let script =
            "find . -type f; echo more >>'data/a log'; mkdir new; cat 'data/-it'\\''s' >new/copy; exit 3";
        let setup = Setup::new(kind, script);
        for name in ["data/a log", "data/-it's", ".secret", "target/CACHEDIR.TAG"] {
            setup.write(name, "text ");
        }
        let unchanged = || setup.folder.path().join("data/-it's").metadata().unwrap().modified().unwrap();
        let (before, output) = (unchanged(), setup.run().output().unwrap());
        assert_eq!(output.status.code(), Some(3), "{output:?}");
        let listing = String::from_utf8(output.stdout).unwrap();
        let mut listed = Vec::from_iter(listing.trim_start_matches("Welcome").lines());
        listed.sort();
        assert_eq!(listed, ["./data/-it's", "./data/a log", "./the program"]);
        assert_eq!([setup.read("data/a log"), setup.read("new/copy")], ["text more\n", "text "]);
        assert_eq!(unchanged(), before);
        setup.assert_clean();
    }
}

#[test]
fn files_come_back_whatever_their_names_and_modes() {
    let script = r"echo 1 >'a\nb'; mkdir shut; echo 2 >shut/file; chmod 0 shut/file shut";
    let setup = Setup::new(Kind::Usual, script);
    printed(&mut setup.run());
    assert_eq!([setup.read(r"a\nb"), setup.read("shut/file")], ["1\n", "2\n"]);
    setup.assert_clean();
}

#[test]
fn files_come_back_from_a_host_whose_find_runs_a_command_for_each() {
    let setup = Setup::new(Kind::OldAndBare, "echo 1 >first; echo 2 >second");
    let find = setup.host.home().with_file_name("bin/find");
    fs::remove_file(&find).unwrap();
    fs::write(&find, "#!/bin/sh\ncase $* in *+) exit 1;; esac\nexec busybox find \"$@\"").unwrap();
    fs::set_permissions(&find, fs::Permissions::from_mode(0o755)).unwrap();
    printed(&mut setup.run());
    assert_eq!([setup.read("first"), setup.read("second")], ["1\n", "2\n"]);
}

#[test]
fn a_file_that_is_written_outside_the_working_folder_is_named_in_a_warning() {
    let setup = Setup::new(Kind::Usual, "echo >kept; echo >../stray");
    let output = setup.run().output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && said.contains("/stray, which is outside"), "{said}");
    assert!(!said.contains("kept"), "{said}");
}

#[test]
fn a_large_folder_is_copied_only_as_far_as_it_is_named() {
    let setup = Setup::new(Kind::Usual, "find . -type f; cat ../outside/file");
    setup.write("inside/the program", &setup.read("the program"));
    setup.write("outside/file", "text");
    let inside = setup.folder.path().join("inside");
    File::create(inside.join("large")).unwrap().set_len(65 << 20).unwrap();
    assert_failed_with(setup.run().output().unwrap(), "holds over 64 MiB");
    assert_eq!(printed(setup.run().current_dir(inside).env("POWERPC_FILES", ":outside")), "text");
    assert_failed_with(
        setup.run().env("POWERPC_FILES", "outside:absent").output().unwrap(),
        "absent, which does not exist",
    );
}

#[test]
fn ctrl_c_reaches_the_program_and_what_it_then_prints_and_writes_arrives() {
    for kind in [Kind::Usual, Kind::OldAndBare] {
        let setup = Setup::new(
            kind,
            "trap 'echo bye; echo saved >state; exit' INT; echo $$; while :; do sleep 1; done",
        );
        let (mut child, mut output, program) = setup.start();
        signal("INT", format!("-{}", child.id()));
        let mut rest = String::new();
        output.read_to_string(&mut rest).unwrap();
        assert_eq!((child.wait().unwrap().code(), rest.as_str()), (Some(130), "bye\n"));
        assert_eq!(setup.read("state"), "saved\n");
        assert!(has_ended(&program));
        setup.assert_clean();
    }
}

#[test]
fn a_program_that_ignores_signals_ends_however_the_runner_is_ended() {
    thread::scope(|scope| {
        for name in ["INT", "TERM", "KILL"] {
            scope.spawn(move || {
                let setup = Setup::new(Kind::Usual, "trap '' HUP INT TERM; echo $$; sleep 300");
                let (mut child, _output, program) = setup.start();
                let work = Path::new("/tmp")
                    .join(&setup.host.leftovers()[0].file_name().unwrap().to_str().unwrap()[1..]);
                signal(name, child.id());
                child.wait().unwrap();
                await_that(|| has_ended(&program) && setup.host.leftovers().is_empty() && !work.exists());
            });
        }
    });
}

#[test]
fn an_interrupted_copy_leaves_nothing() {
    let setup = Setup::new(Kind::OldAndBare, "");
    let tar = setup.host.home().with_file_name("bin/tar");
    fs::remove_file(&tar).unwrap();
    fs::write(&tar, "#!/bin/sh\necho >begun; while echo >&2; do sleep 1; done").unwrap();
    fs::set_permissions(&tar, fs::Permissions::from_mode(0o755)).unwrap();
    let mut child = setup.run().process_group(0).stderr(Stdio::null()).spawn().unwrap();
    await_that(|| setup.host.leftovers().iter().any(|folder| folder.join("begun").exists()));
    signal("INT", format!("-{}", child.id()));
    assert!(!child.wait().unwrap().success());
    setup.assert_clean();
}

#[test]
fn what_a_program_leaves_running_is_ended() {
    let setup =
        Setup::new(Kind::Usual, "trap '' TERM; sleep 300 & echo $!; mkdir locked; chmod 500 . locked");
    let child = printed(&mut setup.run());
    await_that(|| has_ended(child.trim()));
    setup.assert_clean();
}

#[test]
fn runs_at_the_same_time_have_their_own_folders() {
    let setup = Setup::new(Kind::Usual, "pwd; cat");
    let runs = [setup.start(), setup.start()];
    assert_ne!(runs[0].2, runs[1].2);
    for (index, (mut child, ..)) in runs.into_iter().enumerate() {
        assert_eq!(setup.host.leftovers().len(), 2 - index);
        assert!(child.wait().unwrap().success());
    }
    setup.assert_clean();
}

#[test]
fn failures_name_their_cause() {
    let setup = Setup::new(Kind::Usual, "kill -SEGV $$");
    let output = setup.run().output().unwrap();
    assert_eq!(output.status.code(), Some(139));
    assert_failed_with(output, "Segmentation fault");
    assert_failed_with(
        setup.run_with(&["absent"]).output().unwrap(),
        "console lacks the runner or a library",
    );
    assert_failed_with(setup.run_with(&[]).output().unwrap(), "console cannot run this form");
    assert_failed_with(setup.run().env("POWERPC_SSH", "absent").output().unwrap(), "there is no absent");
    assert_failed_with(
        setup.run().env("POWERPC_HOST", "stranger@console").output().unwrap(),
        "Permission denied",
    );
    setup.assert_clean();
    fs::set_permissions(setup.host.home(), fs::Permissions::from_mode(0o555)).unwrap();
    assert_failed_with(setup.run().output().unwrap(), "cannot make a folder in the home folder on console");
}

#[test]
fn a_lost_connection_is_reported_and_the_host_cleans_up() {
    // The program's parent is the session's shell, whose parent is the sshd of this connection.
    let setup = Setup::new(Kind::Usual, "read -r _ _ _ sshd _ </proc/$PPID/stat; echo $$ $sshd; sleep 300");
    let (child, _output, line) = setup.start();
    let (program, sshd) = line.split_once(' ').unwrap();
    assert_eq!(fs::read_to_string(format!("/proc/{sshd}/comm")).unwrap(), "sshd\n");
    signal("KILL", sshd);
    assert_failed_with(child.wait_with_output().unwrap(), "the connection to console was lost");
    await_that(|| has_ended(program) && setup.host.leftovers().is_empty());
}
