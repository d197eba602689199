//! The QEMU process in which a PowerPC program runs.

use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::lock;

/// How long to wait for QEMU to stop. `waitid` does not report the stop of a process that a debugger is
/// tracing.
const STOP_LIMIT: Duration = Duration::from_secs(2);

pub(crate) struct Emulator {
    /// QEMU is our child and is reaped only as this process ends, so the id cannot be reused.
    process_id: libc::pid_t,
    /// The address of the program's `read`.
    pub(super) read: u64,
    pausing: Mutex<()>,
}

/// None of the program's threads runs until this is dropped.
pub(super) struct Paused<'a> {
    emulator: &'a Emulator,
    _pausing: MutexGuard<'a, ()>,
}

impl Emulator {
    pub(crate) fn new(process_id: libc::pid_t, read: u64) -> Emulator {
        Emulator { process_id, read, pausing: Mutex::default() }
    }

    /// Opens the file that is the program's descriptor `fd`, for writing too if that is allowed.
    pub(super) fn reopen(&self, fd: i32) -> io::Result<File> {
        let path = format!("/proc/{}/fd/{fd}", self.process_id);
        File::options().read(true).write(true).open(&path).or_else(|_| File::open(&path))
    }

    pub(super) fn pause(&self) -> Paused<'_> {
        let (paused, start) = (Paused { emulator: self, _pausing: lock(&self.pausing) }, Instant::now());
        // The signal is repeated, because a `SIGCONT` from any process cancels it.
        while !self.is_stopped() && start.elapsed() < STOP_LIMIT {
            self.send(libc::SIGSTOP);
            std::thread::sleep(Duration::from_micros(10));
        }
        paused
    }

    fn is_stopped(&self) -> bool {
        let options = libc::WSTOPPED | libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: `info` is plain data. Its process id stays 0 if the child has neither stopped nor ended.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.process_id as libc::id_t, &mut info, options) != 0
                || info.si_pid() != 0
        }
    }

    fn send(&self, signal: i32) {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(self.process_id, signal) };
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.emulator.send(libc::SIGCONT);
    }
}
