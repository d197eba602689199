//! Saves an x86-64 program's output and reports before a time-out or a signal ends it.
//!
//! Little of that is safe in a signal handler, so a watcher thread does it. `guest/shutdown.c` is the PowerPC
//! counterpart.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use libc::FILE;
use ppu_host::session::internal::Termination;
use spe_sim::Report;
use spe_sim::internal::TimeLimit;

use super::cancellation::Cancellation;
use crate::call::Function;
use crate::host::Exit;
use crate::kernel::{FLUSH_LIMIT, Kernel, OUTPUT_LOST};
use crate::signals::{self, InterruptedThread};
use crate::threads::{self, IDLE_TIMEOUT};
use crate::{futex, print_error};

/// How long a thread that has crashed waits for the reports. It may hold a lock that they need.
const REPORT_LIMIT: Duration = Duration::from_secs(10);

/// A child of `fork` keeps its parent's deadline.
static TIME_LIMIT: OnceLock<TimeLimit> = OnceLock::new();
/// The id of the process in which the watcher thread runs.
static WATCHED_PROCESS: AtomicU32 = AtomicU32::new(0);
/// The signal that is ending the program, or 0. `SIGKILL` stands for the time-out.
static FATAL_SIGNAL: AtomicU32 = AtomicU32::new(0);
static SHUTDOWN_START: OnceLock<Instant> = OnceLock::new();
/// Set if the thread that received the signal flushes the streams and ends the process itself, so that a core
/// file shows that thread.
static HANDLER_WAITS: AtomicBool = AtomicBool::new(false);
static FLUSHED: Latch = Latch::new();
static REPORTED: Latch = Latch::new();

/// A one-shot event that a signal handler may set or wait for.
struct Latch(AtomicU32);

impl Latch {
    const fn new() -> Latch {
        Latch(AtomicU32::new(0))
    }

    fn set(&self) {
        self.0.store(1, SeqCst);
        futex::wake_all(&self.0);
    }

    /// Waits for up to `limit`, and returns whether it was set.
    fn wait(&self, limit: Duration) -> bool {
        let start = Instant::now();
        while self.0.load(SeqCst) == 0 {
            let Some(left) = limit.checked_sub(start.elapsed()) else { return false };
            let _ = futex::wait(&self.0, 0, Some(left));
        }
        true
    }
}

pub(super) fn start(kernel: &'static Kernel, timeout: Option<Duration>) {
    TIME_LIMIT.get_or_init(|| TimeLimit::start(timeout));
    watch_this_process(kernel);
}

/// Starts the watcher thread, unless this process has one. A child of `fork` does not inherit it.
pub(super) fn watch_this_process(kernel: &'static Kernel) {
    let process = std::process::id();
    if WATCHED_PROCESS.swap(process, SeqCst) != process
        && let Err(error) = threads::spawn("shutdown", move || watch(kernel))
    {
        print_error(format_args!("cannot start a thread for signals and the time-out: {error}"));
        exit(Exit::FAULT);
    }
}

fn is_watched() -> bool {
    WATCHED_PROCESS.load(SeqCst) == std::process::id()
}

/// Begins the shutdown. If another signal has already begun it, fails with that signal.
fn begin(signal: c_int, thread: InterruptedThread) -> Result<(), c_int> {
    FATAL_SIGNAL.compare_exchange(0, signal as u32, SeqCst, SeqCst).map_err(|first| first as c_int)?;
    HANDLER_WAITS.store(thread == InterruptedThread::Stays, SeqCst);
    SHUTDOWN_START.get_or_init(Instant::now);
    futex::wake_all(&FATAL_SIGNAL);
    Ok(())
}

fn watch(kernel: &Kernel) {
    let limit = *TIME_LIMIT.wait();
    while SHUTDOWN_START.get().is_none() {
        match limit.next_wait(IDLE_TIMEOUT) {
            _ if is_last_thread() => return,
            Some(wait) => _ = futex::wait(&FATAL_SIGNAL, 0, Some(wait)),
            None => _ = begin(libc::SIGKILL, InterruptedThread::Resumes),
        }
    }
    let signal = FATAL_SIGNAL.load(SeqCst) as c_int;
    let (report, how) = match signal {
        libc::SIGKILL => (limit.report(), Exit::TIMEOUT),
        _ => (Report::new(Termination(signal).to_string()), Exit::Signal(signal)),
    };
    let report = kernel.stop_and_describe(report, Function::ContextRun);
    if !HANDLER_WAITS.load(SeqCst) {
        // Flushing can block for ever, so it gets its own thread. If that cannot start, the report says that
        // output is lost.
        let _ = threads::spawn("flush", flush_and_notify);
    }
    let was_flushed = FLUSHED.wait(FLUSH_LIMIT);
    let report = if was_flushed { report } else { report.note(OUTPUT_LOST) };
    // `SIGPIPE` only means that the reader closed the pipe, which needs no report.
    if signal != libc::SIGPIPE {
        print_error(report);
    }
    write_reports(kernel, how);
    REPORTED.set();
    if HANDLER_WAITS.load(SeqCst) && was_flushed {
        std::thread::sleep(REPORT_LIMIT);
    }
    exit(how);
}

/// Whether only this thread keeps the process alive. A main thread that has ended is still counted.
fn is_last_thread() -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    status.contains("\nState:\tZ") && status.contains("\nThreads:\t2\n")
}

/// Called by the handler of a signal whose action is to end the program. Returns whether the handler should
/// now carry that action out.
pub(super) fn on_fatal_signal(signal: c_int, thread: InterruptedThread) -> bool {
    if !is_watched() {
        return true;
    }
    let stays = thread == InterruptedThread::Stays;
    if stays {
        Cancellation::disable();
    }
    if let Err(first) = begin(signal, thread) {
        let age = SHUTDOWN_START.get().map(Instant::elapsed).unwrap_or_default();
        if Termination(first).is_escalated_by(signal, age) {
            return true;
        }
        if stays {
            signals::unblock_interrupts();
            std::thread::sleep(REPORT_LIMIT);
        }
        return stays;
    }
    if stays {
        signals::unblock_interrupts();
        flush_and_notify();
        REPORTED.wait(REPORT_LIMIT);
    }
    stays
}

/// Blocks a program that calls `exit` during a shutdown, so that the signal or the time-out decides its
/// status.
pub(super) fn block_exit_during_shutdown() {
    while is_watched() && FATAL_SIGNAL.load(SeqCst) != 0 {
        std::thread::sleep(IDLE_TIMEOUT);
    }
}

fn flush_and_notify() {
    flush_streams();
    FLUSHED.set();
}

/// Flushes every stream. Unlike `fflush(NULL)`, it does not wait for a thread that is blocked reading one. It
/// keeps the streams locked, so nothing more is written.
pub(super) extern "C-unwind" fn flush_streams() {
    unsafe extern "C-unwind" {
        fn _IO_list_lock();
        fn _IO_iter_begin() -> *mut FILE;
        fn _IO_iter_next(stream: *mut FILE) -> *mut FILE;
        fn __fpending(stream: *mut FILE) -> usize;
        fn __fwriting(stream: *mut FILE) -> c_int;
        fn flockfile(stream: *mut FILE);
        fn ftrylockfile(stream: *mut FILE) -> c_int;
        fn fflush(stream: *mut FILE) -> c_int;
    }
    // SAFETY: while the list is locked, glibc closes none of its streams.
    unsafe {
        _IO_list_lock();
        let mut stream = _IO_iter_begin();
        while !stream.is_null() {
            let has_output = __fpending(stream) != 0;
            if has_output {
                flockfile(stream);
            }
            if has_output || (__fwriting(stream) != 0 && ftrylockfile(stream) == 0) {
                fflush(stream);
            }
            stream = _IO_iter_next(stream);
        }
    }
}

/// Writes the tools' reports and tells any debugger of the exit, since [`exit`] skips the `atexit` handlers
/// that would.
pub(super) fn write_reports(kernel: &Kernel, how: Exit) {
    kernel.finish().unwrap_or_else(print_error);
    spe_debug::internal::announce_exit(how.status());
}

pub(super) fn exit(how: Exit) -> ! {
    match how {
        Exit::Signal(number) => signals::die_of(number),
        // SAFETY: it only ends the process. It skips the program's `atexit` handlers, which might wait for
        // its SPEs.
        Exit::Status(status) => unsafe { libc::_exit(status.into()) },
    }
}
