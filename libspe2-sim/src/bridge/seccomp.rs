//! Intercepts the file operations of a static program, as the system calls that QEMU makes for it.
//!
//! A seccomp filter holds each call that may concern spufs until we answer it, or let it continue.

use std::mem::offset_of;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, io};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, SYS_fsync,
    SYS_openat, SYS_pread64, SYS_pwrite64, SYS_read, SYS_write, seccomp_data, seccomp_notif, sock_filter,
};
use rustix::io::Errno;

use super::guest::GUEST_BASE;
use crate::call::{Call, Function};
use crate::host::{Abi, Returned, Thread};
use crate::kernel::Interface;
use crate::spufs::{NOT_SPUFS, Opened, Spufs};
use crate::{Result, print_error, threads};

/// `guest/static.c` writes to this descriptor to tell us where its table lies.
const HANDSHAKE_FD: i32 = -278;
/// How often a thread that is blocked in a file is examined for signals, which do not wake it.
const SIGNAL_POLL: Duration = Duration::from_millis(2);
/// Has the kernel, or else QEMU, deliver any signal and then restart the call or fail it with `EINTR`.
const ERESTARTSYS: i32 = 512;

/// The flags with which [`filter`] is installed. Without the second, a signal could abandon a read whose word we
/// have already taken.
pub(super) const FILTER_FLAGS: libc::c_ulong =
    libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

/// Matches calls on any descriptor but the standard streams whose buffer or path is the guest's. So QEMU's own
/// calls pass, as do those of programs that the guest starts.
pub(super) fn filter(abi: Abi) -> Vec<sock_filter> {
    let instruction = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip_if_equal =
        |value: u32, then: u8, otherwise: u8| instruction(BPF_JMP | BPF_JEQ | BPF_K, value, then, otherwise);
    let (first, second) = (offset_of!(seccomp_data, args), offset_of!(seccomp_data, args) + 8);
    vec![
        load(first),
        instruction(BPF_JMP | BPF_JGE | BPF_K, 3, 0, 11),
        load(offset_of!(seccomp_data, nr)),
        skip_if_equal(SYS_fsync as u32, 8, 0),
        skip_if_equal(SYS_read as u32, 4, 0),
        skip_if_equal(SYS_write as u32, 3, 0),
        skip_if_equal(SYS_pread64 as u32, 2, 0),
        skip_if_equal(SYS_pwrite64 as u32, 1, 0),
        skip_if_equal(SYS_openat as u32, 0, 4),
        load(second + 4),
        instruction(BPF_ALU | BPF_AND | BPF_K, !((abi.address_limit() - 1) >> 32) as u32, 0, 0),
        skip_if_equal((GUEST_BASE >> 32) as u32, 0, 1),
        instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
        instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
    ]
}

/// Answers the filter's notifications.
pub(super) struct Listener {
    fd: OwnedFd,
    guest: libc::pid_t,
    spufs: &'static Spufs,
    /// Called with the address of the guest's table.
    connect: Box<dyn Fn(u64) + Send + Sync>,
    /// How many of our threads wait for a notification.
    idle: AtomicUsize,
}

/// A thread that is held in a system call, and so can do nothing for us.
struct HeldThread;

impl Thread for HeldThread {
    fn look_up(&self, _: &str) -> u64 {
        0
    }

    fn invoke(&self, _: u64, _: &[u64]) -> Returned {
        Returned::failure(Errno::NOSYS)
    }
}

impl Listener {
    pub(super) fn start(
        fd: OwnedFd,
        guest: libc::pid_t,
        spufs: &'static Spufs,
        connect: impl Fn(u64) + Send + Sync + 'static,
    ) -> io::Result<()> {
        Arc::new(Listener { fd, guest, spufs, connect: Box::new(connect), idle: AtomicUsize::new(0) })
            .add_thread()
    }

    fn add_thread(self: Arc<Self>) -> io::Result<()> {
        self.idle.fetch_add(1, SeqCst);
        threads::spawn("seccomp", move || {
            while let Some(notification) = self.receive() {
                // A call may block, so another thread must be left to receive.
                if self.idle.fetch_sub(1, SeqCst) == 1
                    && let Err(error) = self.clone().add_thread()
                {
                    print_error(format_args!("cannot start a thread for spufs: {error}"));
                }
                self.answer(&notification);
                self.idle.fetch_add(1, SeqCst);
            }
        })
    }

    /// # Safety
    /// `argument` has the type that `request` takes.
    unsafe fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: the caller guarantees the type.
        let result = unsafe { libc::ioctl(self.fd.as_raw_fd(), request, std::ptr::from_mut(argument)) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// The next notification, or `None` once no process has the filter.
    fn receive(&self) -> Option<seccomp_notif> {
        loop {
            // SAFETY: the structure is plain data, which the request wants zeroed.
            unsafe {
                let mut notification: seccomp_notif = std::mem::zeroed();
                if self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification).is_ok() {
                    return Some(notification);
                }
            }
            let mut state = [rustix::event::PollFd::new(&self.fd, rustix::event::PollFlags::IN)];
            if rustix::event::poll(&mut state, None).is_ok()
                && state[0].revents().contains(rustix::event::PollFlags::HUP)
            {
                return None;
            }
        }
    }

    fn answer(&self, notification: &seccomp_notif) {
        let (mut response, id) =
            (libc::seccomp_notif_resp { id: notification.id, val: 0, error: 0, flags: 0 }, notification.id);
        match self.serve(notification) {
            Ok(Answer::Value(value)) => response.val = value as i64,
            Ok(Answer::File(opened)) => match self.send_file(id, &opened) {
                Ok(()) => return,
                Err(error) => response.error = -error.raw_os_error(),
            },
            Err(NOT_SPUFS) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Err(Errno::INTR) => response.error = -ERESTARTSYS,
            Err(error) => response.error = -error.raw_os_error(),
        }
        // SAFETY: it is the request's structure. The call fails only if the thread has been killed.
        let _ = unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    /// Ends an `openat` with a new descriptor.
    fn send_file(&self, id: u64, opened: &Opened) -> Result<()> {
        let file = opened.reopen()?;
        let mut addition = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if opened.closes_on_exec() { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: it is the request's structure.
        let sent = unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) };
        sent.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }

    #[expect(non_upper_case_globals, reason = "the C library's names for the calls are used as patterns")]
    fn serve(&self, notification: &seccomp_notif) -> Result<Answer> {
        let (thread_id, [fd, pointer, len, offset, ..]) = (notification.pid as i32, notification.data.args);
        // SAFETY: it takes no pointer, and signal 0 is not sent.
        if unsafe { libc::syscall(libc::SYS_tgkill, self.guest, thread_id, 0) } != 0 {
            // A child of the guest has memory of its own, and no SPEs.
            return Err(NOT_SPUFS);
        }
        let address = pointer.wrapping_sub(GUEST_BASE as u64);
        let (function, offset) = match notification.data.nr.into() {
            SYS_write if fd as i32 == HANDSHAKE_FD => {
                (self.connect)(address);
                return Ok(Answer::Value(0));
            }
            SYS_openat => {
                return self.spufs.open(thread_id, fd as i32, address, len as u32).map(Answer::File);
            }
            SYS_read => (Function::Read, u64::MAX),
            SYS_write => (Function::Write, u64::MAX),
            SYS_pread64 => (Function::Read, offset),
            SYS_pwrite64 => (Function::Write, offset),
            _ => (Function::Fsync, 0),
        };
        self.complete(thread_id, Call::new(function, [thread_id as u64, fd, address, len, offset, 0, 0], 0))
    }

    /// Attempts `call` until it has a result, or the thread has a signal to take.
    fn complete(&self, thread_id: i32, mut call: Call) -> Result<Answer> {
        let (thread, blocked_calls) =
            (Arc::new(HeldThread) as Arc<dyn Thread>, &self.spufs.kernel().blocked_calls);
        let mut key = None;
        let returned = loop {
            match self.spufs.attempt(&mut call, &thread) {
                Ok(returned) => break returned,
                Err(wait) => {
                    key.get_or_insert_with(|| blocked_calls.insert(&call));
                    let _ = wait.until(Some(Instant::now() + SIGNAL_POLL)).sleep();
                    call.interrupted = has_signal(thread_id);
                }
            }
        };
        key.inspect(|&key| blocked_calls.remove(key));
        if returned.value == u64::MAX { Err(returned.error()) } else { Ok(Answer::Value(returned.value)) }
    }
}

enum Answer {
    Value(u64),
    File(Opened),
}

/// Whether a signal that the thread does not block is pending, or the thread is gone.
fn has_signal(thread_id: i32) -> bool {
    let Ok(status) = fs::read(format!("/proc/{thread_id}/status")) else { return true };
    let status = String::from_utf8_lossy(&status);
    let set =
        |name| status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix(name)?.trim(), 16).ok());
    let [own, shared, blocked] = ["SigPnd:", "ShdPnd:", "SigBlk:"].map(|name| set(name).unwrap_or(0));
    (own | shared) & !blocked != 0
}
