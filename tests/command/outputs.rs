//! A full disk, a closed pipe or a signal leaves every file whole, and nothing beside it.
//!
//! A limit on the size of files stands in for the disk. With its signal ignored the write fails half-way,
//! and otherwise the process is killed there, as by a Ctrl-C at the worst moment.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use crate::Folder;
use crate::signals::interruptible;

const REPORTS: [&str; 7] = ["trace", "profile", "profile-json", "html", "folded", "lcov", "check-json"];

/// Every way to write the file `name`.
fn writers(name: &str) -> Vec<String> {
    let others = ["asm p.s -o", "embed x p.s", "run p.s --argp p.s --argp-out"].map(String::from);
    let reports = REPORTS.map(|option| format!("run p.s --{option}"));
    others.iter().chain(&reports).map(|start| format!("{start} {name}")).collect()
}

fn spe_in(folder: &Folder) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
    command.current_dir(&folder.0).stdin(Stdio::null());
    command
}

/// Runs `spe` where no file can be longer than `room`. Gives its status or signal, and its message.
fn with_room(folder: &Folder, arguments: &str, room: u64, on_excess: libc::sighandler_t) -> (i32, String) {
    let restrict = move || {
        // SAFETY: the limits are plain data, and neither action is a function.
        unsafe {
            libc::signal(libc::SIGXFSZ, on_excess);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: room, rlim_max: room });
        }
        Ok(())
    };
    let mut command = spe_in(folder);
    // SAFETY: the closure makes only system calls.
    let output = unsafe { command.pre_exec(restrict) }.args(arguments.split(' ')).output().unwrap();
    (output.status.code().or(output.status.signal()).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_file_and_no_other() {
    let folder = Folder::with("_start: stop 0x2000");
    folder.write("out", "old");
    for arguments in writers("out") {
        let (status, message) = with_room(&folder, &arguments, 4, libc::SIG_IGN);
        assert!(status == 126 && message.contains("cannot write out"), "{arguments}: {status} {message}");
        assert_eq!(with_room(&folder, &arguments, 4, libc::SIG_DFL).0, libc::SIGXFSZ, "{arguments}");
        assert_eq!(folder.shell("ls -A; cat out").1, "out\np.s\nold", "{arguments}");
    }
}

#[test]
fn no_output_replaces_the_program_or_its_input() {
    let folder = Folder::with("_start: stop 0x2000");
    folder.write("data", "old");
    let others = ["run p.s --argp data --trace ./data", "exec --trace p.s ./p.s"].map(String::from);
    for arguments in writers("./p.s").iter().chain(&others) {
        let (status, _, message) = folder.spe(arguments);
        assert!(status == 126 && message.contains("would replace its source"), "{arguments}: {message}");
    }
    assert_eq!([folder.read("p.s"), folder.read("data")], ["_start: stop 0x2000", "old"]);
}

#[test]
fn an_unfinished_sdk_is_taken_back() {
    let folder = Folder::with("");
    folder.shell("mkdir empty");
    for (name, room) in [("new", 4), ("new", 16 << 10), ("empty", 16 << 10)] {
        assert_eq!(with_room(&folder, &format!("sdk {name} --no-library"), room, libc::SIG_IGN).0, 126);
        assert_eq!(folder.shell("find . | sort").1, ".\n./empty\n./p.s\n");
    }
}

#[test]
fn a_closed_pipe_ends_every_subcommand_quietly() {
    let folder = Folder::with("_start: stop 0x2000");
    let printers = [
        "--help",
        "run --help",
        "--version",
        "profile p.s",
        "profile --json p.s",
        "disasm p.s",
        "info p.s",
        "doctor",
        "debug p.s --batch -ex run",
    ];
    for arguments in writers("/dev/stdout").iter().map(String::as_str).chain(printers) {
        let (_, pipe) = std::io::pipe().unwrap();
        let output = spe_in(&folder).args(arguments.split(' ')).stdout(pipe).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &[][..]), "{arguments}");
    }
}

#[test]
fn a_report_on_standard_output_follows_what_is_there() {
    let folder = Folder::with("_start: stop 0x2000");
    let script = "{ echo before; $SPE run p.s --folded /dev/stdout; echo after; } > log; cut -d ' ' -f 1 log";
    assert_eq!(folder.shell(script).1, "before\n_start\nafter\n");
}

#[test]
fn ctrl_c_while_the_sdk_builds_its_library_leaves_nothing() {
    let folder = Folder::with("");
    // This Cargo presses Ctrl-C for the process group.
    folder.write("cargo", "#!/bin/sh\nfor target; do :; done; mkdir \"$target\"; kill -INT 0");
    folder.shell("chmod +x cargo; mkdir tmp");
    let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
    command.current_dir(&folder.0).args(["sdk", "sdk", "--build-library"]).process_group(0);
    command
        .env("TMPDIR", folder.0.path().join("tmp"))
        .env("PATH", format!("{}:/usr/bin:/bin", folder.0.path().display()));
    assert_eq!(interruptible(&mut command).output().unwrap().status.signal(), Some(libc::SIGINT));
    assert_eq!(folder.shell("ls -A . tmp").1, ".:\ncargo\np.s\ntmp\n\ntmp:\n");
}
