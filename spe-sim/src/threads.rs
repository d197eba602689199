//! Starts our own threads inside a program that does not expect them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// How long a thread of ours may be idle before it ends, or checks whether it should. Otherwise it would keep
/// alive a process whose own threads have all ended.
pub const IDLE_TIMEOUT: Duration = Duration::from_millis(250);

const STACK_SIZE: usize = 8 << 20;

/// Starts a thread with every signal blocked but `SIGSEGV` and `SIGBUS`, so that the program's signals go to
/// its own threads. A panic aborts the process, since the program would otherwise wait for ever.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let builder = std::thread::Builder::new().name(name.into()).stack_size(STACK_SIZE);
    // SAFETY: the sets are plain data, and the calling thread gets its mask back.
    unsafe {
        let [mut blocked, mut before] = std::mem::zeroed::<[libc::sigset_t; 2]>();
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGSEGV);
        libc::sigdelset(&mut blocked, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        let spawned =
            builder.spawn(|| catch_unwind(AssertUnwindSafe(work)).map_err(|_| std::process::abort()));
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned.map(drop)
    }
}
