//! The output and reports that survive when a signal or a time-out ends a C host.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::time::Duration;

use libc::{SIGABRT, SIGHUP, SIGINT, SIGSEGV, SIGTERM, SIGUSR2};
use tempfile::TempDir;

use super::PLATFORM;
use crate::support::{c_cases, text};

c_cases! {
    the_program_sees_only_its_own_signal_actions
}

const REPORTS: [&str; 7] =
    ["--stats", "--trace", "trace", "--profile-json", "profile", "--check-json", "found"];
/// On a busy machine, the time may be up before the program is where a test wants it.
const TIME_LIMITS: [&str; 3] = ["1", "4", "16"];

/// A host in a process group of its own.
struct Host {
    child: Child,
    errors: BufReader<ChildStderr>,
    folder: TempDir,
}

impl Host {
    /// Its standard output goes to the file `out`.
    fn start(case: &str, argument: &str, options: &[&str]) -> Host {
        let (mut command, folder) = PLATFORM.command(case, options);
        command.arg(argument).stdout(File::create(folder.path().join("out")).unwrap());
        Host::spawn(command, folder)
    }

    fn spawn(mut command: Command, folder: TempDir) -> Host {
        let restore_defaults = || {
            for signal in [SIGINT, SIGHUP] {
                // SAFETY: the action is `SIG_DFL`, not a handler.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(())
        };
        // SAFETY: the closure makes only system calls.
        let mut child = unsafe { command.pre_exec(restore_defaults) }
            .process_group(0)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Host { errors: BufReader::new(child.stderr.take().unwrap()), child, folder }
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.errors.read_line(&mut line).unwrap();
        line
    }

    fn when_ready(mut self) -> Host {
        assert_eq!(self.next_line(), "ready\n");
        self
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the process is our child, and has not been waited for.
        unsafe { libc::kill(self.child.id() as i32, signal) };
    }

    fn signal_group(&self, signal: i32) {
        // SAFETY: the group is that child's.
        unsafe { libc::killpg(self.child.id() as i32, signal) };
    }

    /// Waits for it to end, and also returns the rest of its standard error.
    fn wait(&mut self) -> (ExitStatus, String) {
        let mut errors = String::new();
        self.errors.read_to_string(&mut errors).unwrap();
        (self.child.wait().unwrap(), errors)
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    #[track_caller]
    fn assert_files_and_reports_are_kept(&self, errors: &str) {
        assert_eq!([self.file("host.txt"), self.file("spu.txt")], ["host file", "spu file"], "{errors}");
        for report in ["trace", "profile", "found"] {
            assert!(
                serde_json::from_str::<serde_json::Value>(&self.file(report)).is_ok(),
                "{report}: {errors}"
            );
        }
        assert!(errors.contains("SPE 1: "), "{errors}");
    }
}

#[test]
fn a_fatal_signal_keeps_output_files_and_reports_and_says_where_the_spes_were() {
    for (state, signal, title) in [
        ("paused", SIGINT, "interrupted by SIGINT"),
        ("joining", SIGTERM, "interrupted by SIGTERM"),
        ("polling", SIGHUP, "interrupted by SIGHUP"),
        ("allocating", SIGUSR2, "ended by SIGUSR2"),
        ("idle", SIGTERM, "interrupted by SIGTERM"),
        ("handler", SIGINT, "interrupted by SIGINT"),
        ("one-shot handler", SIGINT, "interrupted by SIGINT"),
        ("abort", SIGABRT, "ended by SIGABRT"),
        ("crash", SIGSEGV, "ended by SIGSEGV"),
    ] {
        let mut host = Host::start("leave_output_buffered", state, &REPORTS).when_ready();
        if ![SIGABRT, SIGSEGV].contains(&signal) {
            host.signal(signal);
        }
        let (status, errors) = host.wait();
        assert_eq!(
            (status.signal(), &*host.file("out")),
            (Some(signal), "host\nspu 0\n"),
            "{state}: {errors}"
        );
        host.assert_files_and_reports_are_kept(&errors);
        let place = if state == "idle" { "no SPE was running" } else { "SPE 2 was here" };
        assert!(errors.contains(&format!("error: {title}\n")) && errors.contains(place), "{state}: {errors}");
    }
}

#[test]
fn a_time_out_keeps_output_files_and_reports_whether_or_not_an_spe_runs() {
    for state in ["idle", "polling"] {
        let hosts = TIME_LIMITS.into_iter().map(|limit| {
            let mut host =
                Host::start("leave_output_buffered", state, &[&REPORTS[..], &["--timeout", limit]].concat());
            (host.wait(), host)
        });
        let ((status, errors), host) =
            { hosts }.find(|((_, errors), _)| errors.starts_with("ready\nerror: timed out")).unwrap();
        assert_eq!((status.code(), &*host.file("out")), (Some(124), "host\nspu 0\n"), "{errors}");
        host.assert_files_and_reports_are_kept(&errors);
    }
}

#[test]
fn a_signal_neither_repeats_nor_skips_what_the_program_is_printing() {
    for _ in 0..3 {
        let mut host = Host::start("print_numbers_for_ever", "", &[]).when_ready();
        host.signal_group(SIGINT);
        assert_eq!(host.wait().0.signal(), Some(SIGINT));
        let printed = host.file("out");
        let whole_lines = printed.rsplit_once('\n').unwrap().0.lines();
        assert!(whole_lines.clone().count() > 5000);
        assert!(whole_lines.zip(0..).all(|(line, number)| line.parse() == Ok(number)));
    }
}

fn host_with_a_full_pipe() -> Host {
    let (mut command, folder) = PLATFORM.command("fill_the_pipe", &REPORTS);
    command.stdout(Stdio::piped());
    Host::spawn(command, folder).when_ready()
}

#[test]
fn a_stream_that_takes_nothing_is_given_up_with_a_note() {
    let mut host = host_with_a_full_pipe();
    host.signal(SIGTERM);
    let (status, errors) = host.wait();
    assert!(
        status.signal() == Some(SIGTERM) && errors.contains("buffered output is lost"),
        "{status}: {errors}"
    );
    host.assert_files_and_reports_are_kept(&errors);
}

#[test]
fn a_second_signal_ends_at_once() {
    let mut host = host_with_a_full_pipe();
    let status = loop {
        host.signal(SIGINT);
        std::thread::sleep(Duration::from_millis(20));
        if let Some(status) = host.child.try_wait().unwrap() {
            break status;
        }
    };
    assert_eq!(
        (status.signal(), host.next_line(), host.file("profile")),
        (Some(SIGINT), String::new(), String::new())
    );
}

#[test]
fn a_signal_reaches_the_program_once_whether_it_is_sent_to_the_process_or_to_its_group() {
    let mut host = Host::start("list_signals", "", &[]).when_ready();
    for send in [Host::signal_group, Host::signal].repeat(5) {
        send(&host, SIGINT);
        assert_eq!(host.next_line(), format!("{SIGINT}\n"));
        // Two copies of a signal that are pending at once merge, so this leaves time for a duplicate to
        // arrive separately.
        std::thread::sleep(Duration::from_millis(20));
    }
    host.signal(SIGTERM);
    let (status, errors) = host.wait();
    assert_eq!((status.code(), &*errors), (Some(0), ""));
}

#[test]
fn a_time_out_names_the_calls_in_which_the_host_blocks_and_the_mail_that_waits() {
    let expected = [
        "SPE 2 was here, waiting for signal 1\n",
        "a host thread waits in spe_context_run\n",
        "a host thread waits in spe_out_intr_mbox_read for SPE 0\n",
        "a host thread waits in spe_in_mbox_write for SPE 1\n",
        "a host thread waits in spe_event_wait\n",
        "the outbound mailbox of SPE 0 holds 0x2a (42)\n",
        "the inbound mailbox of SPE 1 holds 0x1 (1), 0x2 (2), 0x3 (3), 0x4 (4)\n",
        "help: spe_out_mbox_read reads",
    ];
    let mut errors = String::new();
    let is_complete = TIME_LIMITS.into_iter().any(|limit| {
        errors = text(&PLATFORM.run("block_in_each_call", &["--timeout", limit]).stderr).into();
        expected.iter().all(|line| errors.matches(line).count() == 1)
    });
    assert!(is_complete, "{errors}");
}
