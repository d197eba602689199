//! The debugger inside a C host.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Output, Stdio};

use serde_json::json;

use super::PLATFORM;
use crate::support::{SPE, text};

/// It runs one SPE, which stops twice and exits, and then another that exits with status 77.
const TWO_SPES: &str = "a_run_resumes_after_each_stop_and_gives_the_exit_code";

fn debug(case: &str, options: &str, commands: &[&str]) -> Output {
    let mut spe = Command::new(SPE);
    spe.args(["debug", "--batch"]).args(options.split_whitespace()).stdin(Stdio::null());
    spe.args(commands.iter().flat_map(|command| ["-ex", command]));
    spe.arg(PLATFORM.program()).args(["--", case]).output().unwrap()
}

#[track_caller]
fn assert_in_order(output: &Output, status: i32, parts: &[&str]) {
    let all = format!("{}{}", text(&output.stdout), text(&output.stderr));
    let rest = parts.iter().try_fold(&all[..], |rest, part| Some(rest.split_once(part)?.1));
    assert!(rest.is_some() && output.status.code() == Some(status), "{}\n{all}", output.status);
}

#[test]
fn spe_debug_stops_in_each_spe_of_a_host_and_sees_the_host_exit() {
    for engine in ["--engine jit", "--engine interp"] {
        let commands =
            ["break main", "run", "continue", "print $id", "reverse-stepi", "continue", "delete", "continue"];
        let parts = ["Breakpoint 1, ", "Breakpoint 1, ", "$1 = 1", "Breakpoint 1, ", "exited normally"];
        assert_in_order(&debug(TWO_SPES, engine, &commands), 0, &parts);
    }
}

#[test]
fn a_change_reaches_the_host_whether_it_is_continued_or_detached() {
    for last in ["continue", "detach"] {
        let commands = ["break _exit", "ignore 1 1", "run", "set var $r3.v4_int32[0] = 5", last];
        let output = debug(TWO_SPES, "", &commands);
        assert!(!output.status.success() && text(&output.stderr).contains("== 77"), "{output:?}");
    }
}

#[test]
fn a_fault_stops_in_the_debugger_before_the_host_hears_of_it() {
    let output = debug("a_fault_signals_the_running_thread", "", &["run", "backtrace"]);
    assert_in_order(&output, 125, &["SPE 0", "main"]);
}

#[test]
fn a_batch_fails_after_a_fault_that_the_host_survives() {
    let output = debug(
        "with_events_a_fault_is_only_an_error",
        "",
        &["run"].into_iter().chain(["continue"; 20]).collect::<Vec<_>>(),
    );
    assert_in_order(&output, 125, &["exited normally"]);
}

#[test]
fn quitting_ends_the_host() {
    assert_in_order(&debug(TWO_SPES, "", &["break main", "run", "quit 9"]), 9, &["Breakpoint 1, "]);
}

/// Starts the host with an option that takes a port, and connects to that.
fn connect(option: &str) -> (Child, TcpStream, impl Sized) {
    let (mut command, folder) = PLATFORM.command(TWO_SPES, &[option, "0"]);
    let mut host = command.stderr(Stdio::piped()).spawn().unwrap();
    let (mut messages, mut line) = (BufReader::new(host.stderr.take().unwrap()), String::new());
    messages.read_line(&mut line).unwrap();
    let port = line.trim().strip_prefix("Listening on 127.0.0.1:").unwrap_or_else(|| panic!("{line}"));
    let client = TcpStream::connect(("127.0.0.1", port.parse().unwrap())).unwrap();
    client.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    (host, client, (messages, folder))
}

/// Reads until `wanted` has come.
fn expect(client: &mut TcpStream, wanted: &str) {
    let mut received = Vec::new();
    while !received.ends_with(wanted.as_bytes()) {
        let mut byte = [0];
        client.read_exact(&mut byte).unwrap_or_else(|_| panic!("no {wanted} in {}", text(&received)));
        received.extend(byte);
    }
}

#[test]
fn gdb_steps_an_spe_and_then_sees_the_host_exit_or_kills_it() {
    for (last, reply, status) in [("$c#63", "$W00", 0), ("$k#6b", "+", 137)] {
        let (mut host, mut client, _kept) = connect("--gdbserver");
        for (packet, reply) in [("$s#73", "$T05"), (last, reply)] {
            client.write_all(packet.as_bytes()).unwrap();
            expect(&mut client, reply);
        }
        assert_eq!(host.wait().unwrap().code(), Some(status));
    }
}

#[test]
fn an_editor_stops_an_spe_and_leaves_the_host_to_run_on() {
    let (mut host, mut client, _kept) = connect("--dap");
    let requests = [
        ("initialize", json!({}), "supportsConfigurationDoneRequest"),
        ("attach", json!({}), r#""initialized""#),
        ("setFunctionBreakpoints", json!({"breakpoints": [{"name": "main"}]}), "setFunctionBreakpoints"),
        ("configurationDone", json!({}), r#""stopped""#),
        ("stackTrace", json!({"threadId": 1}), r#""main""#),
        ("disconnect", json!({}), "disconnect"),
    ];
    for (seq, (command, arguments, reply)) in (1..).zip(requests) {
        let body =
            json!({"seq": seq, "type": "request", "command": command, "arguments": arguments}).to_string();
        write!(client, "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        expect(&mut client, reply);
    }
    assert_eq!(host.wait().unwrap().code(), Some(0));
}
