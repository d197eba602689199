//! A signal that asks `spe` to end loses nothing that a time-out keeps.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use crate::Folder;

/// Leaves a line in the buffers of standard output and of a file, has a DMA race, says so and spins.
const PROGRAM: &str = r#"
    .macro call opcode, first, second
    stqa \first, block; stqa \second, block + 16; stop 0x2100; .long \opcode << 24 | 0x8000; lqa $3, block
    .endm
    .set block, 0x8000
    _start: rotqbyi $20, $4, 4
    ila $10, name; ila $11, mode; call 10, $10, $11
    call 12, $10, $3
    call 25, $10, $10
    ila $5, 0x9000; wrch $MFC_LSA, $5; wrch $MFC_EAL, $20; il $6, 16; wrch $MFC_Size, $6
    il $6, 0x40; wrch $MFC_Cmd, $6; stqa $6, 0x9000
    wrch $SPU_WrOutMbox, $6
    spin: br spin
    name: .asciz "log"; mode: .asciz "w"
"#;

/// Starts `spe` with `signal` set to `action`, and waits until every SPE spins.
fn spinning(folder: &Folder, arguments: &str, signal: i32, action: usize) -> (Child, BufReader<ChildStderr>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spe"));
    command.current_dir(&folder.0).args(arguments.split(' ')).args(["p.s", "--argp", "p.s"]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: the closure makes only a system call, and installs no function.
    unsafe { command.pre_exec(move || Ok(_ = libc::signal(signal, action))) };
    let mut child = command.spawn().unwrap();
    let mut errors = BufReader::new(child.stderr.take().unwrap());
    assert!((&mut errors).lines().any(|line| line.unwrap().contains("mailbox")));
    (child, errors)
}

fn send(folder: &Folder, child: &Child, signal: i32) {
    assert_eq!(folder.shell(&format!("kill -{signal} {}", child.id())).0, 0);
}

#[test]
fn output_files_and_reports_are_kept_and_the_signal_ends_the_command() {
    let signals = [(libc::SIGINT, "SIGINT"), (libc::SIGTERM, "SIGTERM"), (libc::SIGHUP, "SIGHUP")];
    for (signal, name) in signals {
        for command in
            ["run --check-json findings --trace trace", "profile --check-json findings --trace trace"]
        {
            let folder = Folder::with(PROGRAM);
            let (child, mut errors) = spinning(&folder, command, signal, libc::SIG_DFL);
            send(&folder, &child, signal);
            let (output, mut message) = (child.wait_with_output().unwrap(), String::new());
            errors.read_to_string(&mut message).unwrap();
            assert_eq!(output.status.signal(), Some(signal), "{message}");
            assert!(message.contains(&format!("error: interrupted by {name}\n  --> p.s:13")), "{message}");
            let printed = String::from_utf8(output.stdout).unwrap();
            assert!(
                printed.starts_with("log\n") && printed.contains("cycles") == command.starts_with("profile")
            );
            assert_eq!(folder.read("log"), "log");
            assert!(folder.read("findings").contains("race") && folder.read("trace").contains("SPE 0"));
        }
    }
}

#[test]
fn a_second_signal_ends_the_command_while_a_report_is_stuck() {
    let folder = Folder::with(PROGRAM);
    folder.shell("mkfifo pipe");
    // The pipe is open but full, so writing the report waits for ever.
    let pipe = std::fs::File::options().read(true).write(true).open(folder.0.path().join("pipe")).unwrap();
    rustix::io::ioctl_fionbio(&pipe, true).unwrap();
    while rustix::io::write(&pipe, &[0; 4096]).is_ok() {}
    let (mut child, _errors) = spinning(&folder, "run --trace pipe", libc::SIGTERM, libc::SIG_DFL);
    send(&folder, &child, libc::SIGTERM);
    std::thread::sleep(Duration::from_millis(300));
    assert!(child.try_wait().unwrap().is_none());
    while child.try_wait().unwrap().is_none() {
        send(&folder, &child, libc::SIGTERM);
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let folder = Folder::with(PROGRAM);
    let (mut child, _errors) = spinning(&folder, "run", libc::SIGHUP, libc::SIG_IGN);
    send(&folder, &child, libc::SIGHUP);
    send(&folder, &child, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}
