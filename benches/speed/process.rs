//! Runs a process to its end, and measures its time and memory.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// More output than this is not read: an emulator may be tracing.
const OUTPUT_LIMIT: u64 = 1 << 20;

/// A process that exited with status 0.
pub(crate) struct Finished {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    pub(crate) elapsed_seconds: f64,
    /// In user and kernel mode, over all threads and children.
    pub(crate) processor_seconds: f64,
    /// Linux starts this figure from the parent's, so it is never less than the benchmark's own.
    pub(crate) peak_bytes: f64,
}

pub(crate) fn run(command: &mut Command, timeout: Duration) -> Result<Finished, String> {
    spawn_and_wait(command, timeout).map_err(|error| format!("{}: {error}", command.get_program().display()))
}

fn spawn_and_wait(command: &mut Command, timeout: Duration) -> io::Result<Finished> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let started = Instant::now();
    let mut child = command.spawn()?;
    let id = child.id();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send((wait(id), started.elapsed())).is_ok());
    let Ok((ended, elapsed)) = receiver.recv_timeout(timeout) else {
        child.kill()?;
        return Err(io::Error::other(format!("still running after {timeout:?}")));
    };
    let (status, usage) = ended?;
    let (stdout, stderr) = (contents(stdout)?, contents(stderr)?);
    if !status.success() {
        return Err(io::Error::other(format!("{status}\n{stderr}").trim_end()));
    }
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Finished {
        stdout,
        stderr,
        elapsed_seconds: elapsed.as_secs_f64(),
        processor_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as f64 * if cfg!(target_os = "macos") { 1.0 } else { 1024.0 },
    })
}

/// The standard library's `wait` does not give the resources used.
fn wait(id: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is all integers, for which zero is valid.
    let mut usage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live variables of the right types.
    if unsafe { libc::wait4(id.cast_signed(), &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), usage))
}

fn contents(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(OUTPUT_LIMIT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
