//! The thread that ends an x86-64 program when the time of `--timeout` is up.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::exchange::{self, IDLE_LIFE};
use crate::host::Ending;
use crate::library::Library;

/// A child of `fork` keeps its parent's.
static DEADLINE: OnceLock<Instant> = OnceLock::new();
/// The process that has the thread.
static WATCHED: AtomicU32 = AtomicU32::new(0);

pub(super) fn start(library: &'static Library, timeout: Duration) {
    if let Some(deadline) = Instant::now().checked_add(timeout) {
        DEADLINE.get_or_init(|| deadline);
        watch_this_process(library);
    }
}

/// Starts the thread unless it is there already, as it is not in a child of `fork`.
pub(super) fn watch_this_process(library: &'static Library) {
    let process = std::process::id();
    if let Some(&deadline) = DEADLINE.get()
        && WATCHED.swap(process, SeqCst) != process
        && let Err(error) = exchange::spawn("time-out", move || watch(library, deadline))
    {
        crate::complain(format_args!("cannot start a thread for the time-out: {error}"));
        super::exit(Ending::FAULT);
    }
}

fn watch(library: &Library, deadline: Instant) {
    while !is_last_thread() {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            library.explain_timeout();
            library.end(Ending::TIMEOUT)
        };
        std::thread::sleep(left.min(IDLE_LIFE));
    }
}

/// Whether only this thread keeps the process alive. A main thread that has ended is still counted.
fn is_last_thread() -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    status.contains("\nState:\tZ") && status.contains("\nThreads:\t2\n")
}
