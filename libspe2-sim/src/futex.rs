//! Sleeping on a word. Unlike a condition variable, it tells of signals, and a PowerPC guest can take part.

use std::ffi::c_long;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// About what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(20);

unsafe extern "C-unwind" {
    // A thread may be cancelled while it sleeps, which the `libc` crate's declaration does not allow.
    fn syscall(number: c_long, ...) -> c_long;
}

/// A signal's handler ran. With `SA_RESTART`, only a sleep with a time-out says so.
#[derive(Clone, Copy)]
pub(crate) struct Interrupted;

pub(crate) fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() }
}

/// Sleeps if `word` holds `expected`. It may return early.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) -> Result<(), Interrupted> {
    let timeout = timeout.map(timespec);
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads the word and the time-out.
    let result = unsafe { syscall(libc::SYS_futex, word.as_ptr(), operation, expected, timeout) };
    let interrupted = result < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EINTR);
    if interrupted { Err(Interrupted) } else { Ok(()) }
}

pub(crate) fn wake_all(word: &AtomicU32) {
    wake(word, i32::MAX);
}

fn wake(word: &AtomicU32, most: i32) {
    // SAFETY: the kernel only compares the address.
    unsafe { syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, most) };
}

/// Says whether `ready` comes true sooner than a sleep would end.
pub(crate) fn spin(ready: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !ready() {
        if start.elapsed() > SPIN {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

/// Tells waiting threads that something has changed.
pub(crate) struct Bell {
    rings: AtomicU32,
    /// A thread that is cancelled in its sleep stays counted, which only costs needless wakings.
    sleepers: AtomicU32,
}

impl Bell {
    pub(crate) const fn new() -> Bell {
        Bell { rings: AtomicU32::new(0), sleepers: AtomicU32::new(0) }
    }

    pub(crate) fn ring(&self) {
        self.ring_for(i32::MAX);
    }

    /// Wakes no more sleepers than the change can satisfy.
    pub(crate) fn ring_for(&self, most: i32) {
        self.rings.fetch_add(1, SeqCst);
        if self.sleepers.load(SeqCst) != 0 {
            wake(&self.rings, most);
        }
    }

    /// A wait that any later ring ends. Take it before testing the condition.
    pub(crate) fn next_ring(&'static self) -> Wait {
        Wait { bell: self, rings: self.rings.load(SeqCst), deadline: None }
    }
}

/// It holds nothing that must be released, so a thread may be cancelled in it.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) bell: &'static Bell,
    rings: u32,
    deadline: Option<Instant>,
}

impl Wait {
    pub(crate) fn until(self, deadline: Option<Instant>) -> Wait {
        Wait { deadline, ..self }
    }

    pub(crate) fn sleep(self) -> Result<(), Interrupted> {
        if self.bell.sleepers.load(SeqCst) == 0 && spin(|| self.bell.rings.load(SeqCst) != self.rings) {
            return Ok(());
        }
        self.bell.sleepers.fetch_add(1, SeqCst);
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let result = wait(&self.bell.rings, self.rings, left);
        self.bell.sleepers.fetch_sub(1, SeqCst);
        result
    }
}
