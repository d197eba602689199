//! Distinguishes a signal sent to our whole process group from one sent to this process alone.
//!
//! Linux does not report which it was. So a third process in the group blocks every signal, and is asked
//! whether it has the same one pending. Linux signals a group's newest members first, so the probe has it
//! before we do.

use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::ptr;

use super::launch::open_descriptors;

const STACK_SIZE: usize = 64 << 10;
/// The answer when no such signal is pending. Otherwise it is the sender's id, which is 0 for the kernel.
const NOT_PENDING: libc::pid_t = -1;

pub(super) struct SignalProbe {
    process_id: libc::pid_t,
    socket: UnixStream,
}

struct Descriptors {
    socket: RawFd,
    to_close: Vec<RawFd>,
}

impl SignalProbe {
    pub(super) fn start() -> io::Result<SignalProbe> {
        let (socket, child_socket) = UnixStream::pair()?;
        let mut to_close = open_descriptors(|_| true)?;
        to_close.retain(|&fd| fd != child_socket.as_raw_fd());
        let descriptors = Box::into_raw(Box::new(Descriptors { socket: child_socket.as_raw_fd(), to_close }));
        let stack = vec![0_u128; STACK_SIZE / 16].leak().as_mut_ptr_range().end;
        // SAFETY: the child has a stack of its own, and touches nothing of ours but `descriptors`.
        let process_id =
            unsafe { libc::clone(answer, stack.cast(), libc::CLONE_VM | libc::SIGCHLD, descriptors.cast()) };
        if process_id < 0 { Err(io::Error::last_os_error()) } else { Ok(SignalProbe { process_id, socket }) }
    }

    /// Whether the whole group received `signal` from `sender`. Call it for every signal that we receive,
    /// since that consumes the probe's copy.
    pub(super) fn group_received(&self, signal: c_int, sender: libc::pid_t) -> bool {
        let (mut socket, mut answer) = (&self.socket, [0; 4]);
        let asked = socket.write_all(&signal.to_ne_bytes()).and_then(|()| socket.read_exact(&mut answer));
        asked.is_ok() && libc::pid_t::from_ne_bytes(answer) == sender
    }
}

impl Drop for SignalProbe {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        // SAFETY: the status is not asked for.
        unsafe { libc::waitpid(self.process_id, ptr::null_mut(), 0) };
    }
}

/// The probe's entry point. It shares its parent's thread-local storage, so it must not allocate or lock. It
/// changes `errno` only while its parent waits for an answer.
extern "C" fn answer(descriptors: *mut c_void) -> c_int {
    use libc::{SYS_close, SYS_read, SYS_rt_sigprocmask, SYS_rt_sigtimedwait, SYS_write, syscall};
    const SET_SIZE: usize = size_of::<u64>();
    // SAFETY: `start` passed `Descriptors` that are never freed, and the other pointers are to locals.
    unsafe {
        let Descriptors { socket, to_close } = &*descriptors.cast();
        syscall(SYS_rt_sigprocmask, libc::SIG_SETMASK, &u64::MAX, 0_usize, SET_SIZE);
        // A name of its own, so that a signal sent to every process called `spe` is not mistaken for the
        // group's.
        libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
        to_close.iter().for_each(|&fd| _ = syscall(SYS_close, fd));
        let mut signal: c_int = 0;
        while syscall(SYS_read, *socket, &raw mut signal, size_of::<c_int>()) > 0 {
            let (set, no_wait) = (1_u64 << (signal - 1), libc::timespec { tv_sec: 0, tv_nsec: 0 });
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let is_pending = syscall(SYS_rt_sigtimedwait, &set, &raw mut info, &no_wait, SET_SIZE) > 0;
            let sender = if is_pending { info.si_pid() } else { NOT_PENDING };
            syscall(SYS_write, *socket, &sender, size_of_val(&sender));
        }
    }
    0
}
