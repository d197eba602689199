//! Calls that wait: on FIFOs, which stand in for any pipe, and in a sleep.

use std::fs::File;
use std::io::{Read, Write};

use rustix::io::Errno;
use spe_abi::calls::{FileAccess, Outcome};
use tempfile::{TempDir, tempdir};

use super::{BUFFER, Spe};

/// An SPE with a FIFO open as stream 4, and the test's own handle on both its ends.
fn with_fifo(mode: &str) -> (Spe, File, TempDir) {
    let directory = tempdir().unwrap();
    let spe = Spe::below(&directory);
    spe.ok("mknod", args!["fifo", 0o10600, 0]);
    let fifo = File::options().read(true).write(true).open(directory.path().join("fifo")).unwrap();
    assert_eq!(spe.ok("fopen", args!["fifo", mode]), 4);
    (spe, fifo, directory)
}

#[test]
fn an_interrupted_read_starts_again_with_nothing_lost() {
    let (spe, mut fifo, _directory) = with_fifo("r");
    spe.stop.set(true);
    fifo.write_all(b"12").unwrap();
    assert_eq!(spe.outcome("fgets", args![BUFFER, 99, 4]), Outcome::Interrupted);
    assert_eq!(spe.outcome("fread", args![BUFFER, 1, 99, 4]), Outcome::Interrupted);
    assert_eq!(spe.outcome("fscanf", args![4, "%d", BUFFER]), Outcome::Interrupted);
    assert_eq!(spe.outcome("read", args![3, BUFFER, 1]), Outcome::Interrupted);
    fifo.write_all(b"3\n").unwrap();
    assert_eq!((spe.ok("fscanf", args![4, "%d", BUFFER]), spe.word(BUFFER)), (1, 123));
    assert_eq!(spe.ok("ferror", args![4]), 0);
}

#[test]
fn output_that_a_stop_kept_from_a_full_pipe_is_written_later() {
    let (spe, mut fifo, _directory) = with_fifo("w");
    spe.stop.set(true);
    assert_eq!(spe.ok("fprintf", args![4, "%500000d\n%540000d", 1, 2]), 1_040_001);
    assert_eq!(spe.flush().unwrap_err().kind(), std::io::ErrorKind::Interrupted);
    spe.stop.set(false);
    let mut text = vec![0; 1_040_001];
    std::thread::scope(|scope| {
        scope.spawn(|| fifo.read_exact(&mut text).unwrap());
        spe.flush().unwrap();
    });
    assert_eq!(String::from_utf8(text).unwrap().replace(' ', ""), "1\n2");
}

#[test]
fn one_spe_waiting_for_input_holds_up_no_other() {
    let (spe, _fifo, _directory) = with_fifo("r");
    let host = spe.host.clone();
    let reader = std::thread::spawn(move || Spe::on(host).ok("fgetc", args![4]));
    spe.stop.set(true);
    assert_eq!(spe.outcome("fgetc", args![4]), Outcome::Interrupted);
    let writer = spe.ok("fopen", args!["fifo", "w"]);
    spe.ok("fputc", args![7, writer]);
    spe.ok("fflush", args![0]);
    assert_eq!(reader.join().unwrap(), 7);
}

#[test]
fn a_pipe_that_nobody_reads_ends_the_run() {
    let (spe, fifo, _directory) = with_fifo("w");
    drop(fifo);
    assert_eq!(spe.outcome("write", args![3, "x", 1]), Outcome::BrokenPipe);
    assert_eq!(spe.outcome("fprintf", args![4, "%9000d", 1]), Outcome::BrokenPipe);
    spe.stop.set(true);
    assert_eq!(spe.outcome("fopen", args!["fifo", "w"]), Outcome::Interrupted);
}

#[test]
fn a_stop_request_ends_a_sleep_as_a_signal_does() {
    let spe = Spe::sandboxed();
    spe.set_words(BUFFER, &[0, 1000, 0, 1_000_000_000, 1_000_000, 500_000_000]);
    assert_eq!(spe.call("nanosleep", args![BUFFER, 0]), Ok(0));
    assert_eq!(spe.call("nanosleep", args![BUFFER + 8, 0]), Err(Errno::INVAL));
    spe.stop.set(true);
    assert_eq!(spe.call("nanosleep", args![BUFFER + 16, BUFFER]), Err(Errno::INTR));
    assert!(spe.word(BUFFER) > 999_000);
}

#[test]
fn a_stop_request_ends_a_scan_of_endless_input_and_a_print_of_gigabytes() {
    let spe = Spe::new("", FileAccess::Everywhere);
    let zeros = spe.ok("fopen", args!["/dev/zero", "r"]);
    spe.stop.set(true);
    assert_eq!(spe.call("fscanf", args![zeros, "%*s"]), Err(Errno::INTR));
    assert_eq!(spe.call("printf", args!["%2000000000d", 1]), Err(Errno::INTR));
}
