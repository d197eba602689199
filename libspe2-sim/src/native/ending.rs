//! Saves an x86-64 program's output and reports before a time-out or a signal ends it.
//!
//! A signal's handler can do little of that safely, so a thread of ours waits to do it. `guest/ending.c` is
//! the PowerPC counterpart.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use libc::FILE;
use spe_sim::Report;
use spe_tools::internal::Termination;

use super::caller::Cancellation;
use super::signals;
use crate::exchange::{self, IDLE_LIFE};
use crate::host::Ending;
use crate::library::{FLUSH_LIMIT, Library, OUTPUT_LOST};
use crate::{complain, futex};

/// How long a thread that has crashed waits for the reports. It may hold a lock that they need.
const REPORT_LIMIT: Duration = Duration::from_secs(10);

/// A child of `fork` keeps its parent's.
static DEADLINE: OnceLock<Instant> = OnceLock::new();
/// The process that has the thread.
static WATCHED: AtomicU32 = AtomicU32::new(0);
/// The signal that is ending the program, or 0. `SIGKILL` stands for the time-out.
static FATAL_SIGNAL: AtomicU32 = AtomicU32::new(0);
static ENDING_SINCE: OnceLock<Instant> = OnceLock::new();
/// Set if the signal's own thread flushes the streams and ends the process, so that a core file shows it.
static HANDLER_WAITS: AtomicBool = AtomicBool::new(false);
static FLUSHED: Flag = Flag::new();
static REPORTED: Flag = Flag::new();

/// Something that happens once, and that a signal's handler may announce or wait for.
struct Flag(AtomicU32);

impl Flag {
    const fn new() -> Flag {
        Flag(AtomicU32::new(0))
    }

    fn set(&self) {
        self.0.store(1, SeqCst);
        futex::wake_all(&self.0);
    }

    /// Says whether it was set in time.
    fn wait(&self, limit: Duration) -> bool {
        let start = Instant::now();
        while self.0.load(SeqCst) == 0 {
            let Some(left) = limit.checked_sub(start.elapsed()) else { return false };
            let _ = futex::wait(&self.0, 0, Some(left));
        }
        true
    }
}

pub(super) fn start(library: &'static Library, timeout: Option<Duration>) {
    if let Some(deadline) = timeout.and_then(|timeout| Instant::now().checked_add(timeout)) {
        DEADLINE.get_or_init(|| deadline);
    }
    watch_this_process(library);
    signals::take_over_fatal();
}

/// Starts the thread unless it is there already, as it is not in a child of `fork`.
pub(super) fn watch_this_process(library: &'static Library) {
    let process = std::process::id();
    if WATCHED.swap(process, SeqCst) != process
        && let Err(error) = exchange::spawn("ending", move || watch(library))
    {
        complain(format_args!("cannot start a thread for signals and the time-out: {error}"));
        super::exit(Ending::FAULT);
    }
}

fn is_watched() -> bool {
    WATCHED.load(SeqCst) == std::process::id()
}

/// Begins the program's end, or fails with the signal that has begun it already.
fn begin(signal: c_int, thread: Interrupted) -> Result<(), c_int> {
    FATAL_SIGNAL.compare_exchange(0, signal as u32, SeqCst, SeqCst).map_err(|first| first as c_int)?;
    HANDLER_WAITS.store(thread == Interrupted::Stays, SeqCst);
    ENDING_SINCE.get_or_init(Instant::now);
    futex::wake_all(&FATAL_SIGNAL);
    Ok(())
}

fn watch(library: &Library) {
    while ENDING_SINCE.get().is_none() {
        match DEADLINE
            .get()
            .map_or(Some(IDLE_LIFE), |deadline| deadline.checked_duration_since(Instant::now()))
        {
            _ if is_last_thread() => return,
            Some(left) => _ = futex::wait(&FATAL_SIGNAL, 0, Some(left.min(IDLE_LIFE))),
            None => _ = begin(libc::SIGKILL, Interrupted::GoesOn),
        }
    }
    let signal = FATAL_SIGNAL.load(SeqCst) as c_int;
    let (title, ending) = match signal {
        libc::SIGKILL => (library.timed_out(), Ending::TIMEOUT),
        _ => (Termination(signal).to_string(), Ending::Signal(signal)),
    };
    let report = library.stop_and_describe(Report::new(title));
    if !HANDLER_WAITS.load(SeqCst) {
        // A stream can block for ever. If no thread can be had, the report says that output is lost.
        let _ = exchange::spawn("flush", flush_and_tell);
    }
    let was_flushed = FLUSHED.wait(FLUSH_LIMIT);
    let report = if was_flushed { report } else { report.note(OUTPUT_LOST) };
    // A reader that has had enough is no failure.
    if signal != libc::SIGPIPE {
        complain(report);
    }
    super::conclude(ending);
    REPORTED.set();
    if HANDLER_WAITS.load(SeqCst) && was_flushed {
        std::thread::sleep(REPORT_LIMIT);
    }
    super::exit(ending);
}

/// Whether only this thread keeps the process alive. A main thread that has ended is still counted.
fn is_last_thread() -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    status.contains("\nState:\tZ") && status.contains("\nThreads:\t2\n")
}

/// What is to become of the thread that a fatal signal has interrupted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interrupted {
    /// It returns from the handler, since it may hold locks or be in the middle of writing a buffer.
    GoesOn,
    /// It cannot return without the program's seeing that there was a signal.
    Stays,
}

/// Called by the handler of a signal whose action is to end the program. Says whether the handler is now to
/// carry that action out.
pub(super) fn on_fatal_signal(signal: c_int, thread: Interrupted) -> bool {
    if !is_watched() {
        return true;
    }
    let stays = thread == Interrupted::Stays;
    if stays {
        Cancellation::disable();
    }
    if let Err(first) = begin(signal, thread) {
        let age = ENDING_SINCE.get().map(Instant::elapsed).unwrap_or_default();
        if Termination(first).is_cut_short_by(signal, age) {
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
        flush_and_tell();
        REPORTED.wait(REPORT_LIMIT);
    }
    stays
}

/// Keeps a program that has reached `exit` from overtaking the signal or the time-out that is ending it.
pub(super) fn hold_exit() {
    while is_watched() && FATAL_SIGNAL.load(SeqCst) != 0 {
        std::thread::sleep(IDLE_LIFE);
    }
}

fn flush_and_tell() {
    flush_streams();
    FLUSHED.set();
}

/// Unlike `fflush(NULL)`, it does not wait for a thread that is reading. The locks stay held, so nothing more
/// is written.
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
