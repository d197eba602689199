//! Starts QEMU as `execve` would, but in a child that goes on sharing our memory.

use std::arch::asm;
use std::ffi::{CString, OsStr, OsString, c_int, c_void};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::{fs, io, ptr};

use super::loader::{build_stack, load, pin_program_break};

/// The open descriptors whose descriptor flags satisfy `wanted`.
pub(super) fn open_descriptors(wanted: impl Fn(c_int) -> bool) -> io::Result<Vec<RawFd>> {
    let open =
        fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    // Collecting first closes the listing's own descriptor, so that it is filtered out below.
    let mut open: Vec<RawFd> = open.collect();
    open.retain(|&fd| {
        // SAFETY: `F_GETFD` takes no pointer and changes nothing.
        let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
        flags >= 0 && wanted(flags)
    });
    Ok(open)
}

struct Launch {
    entry: u64,
    stack: u64,
    parent: libc::pid_t,
    /// The child's process name, as `ps` shows it.
    name: CString,
    to_close: Vec<RawFd>,
    signal_mask: libc::sigset_t,
}

/// The child's entry point. It shares its parent's thread-local storage, so it must not allocate or lock.
extern "C" fn become_qemu(launch: *mut c_void) -> c_int {
    // SAFETY: `start` passed a `Launch` that is never freed, which describes a loaded program and its stack.
    unsafe {
        let launch = &*launch.cast::<Launch>();
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if libc::getppid() != launch.parent {
            return 1;
        }
        libc::prctl(libc::PR_SET_NAME, launch.name.as_ptr());
        for &fd in &launch.to_close {
            libc::syscall(libc::SYS_close, fd);
        }
        // Rust's runtime sets `SIGPIPE` to be ignored, and the guest must not inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &launch.signal_mask, ptr::null_mut());
        // The ABI passes a function for `atexit` in rdx, so it must be 0.
        asm!("mov rsp, {}", "jmp {}", in(reg) launch.stack, in(reg) launch.entry, in("rdx") 0, options(noreturn))
    }
}

/// Starts `command`, and returns the child's process id. The child keeps the descriptors in `inherited`, and
/// any without `FD_CLOEXEC`.
pub(super) fn start(
    command: &[OsString],
    name: &OsStr,
    inherited: &[RawFd],
    signal_mask: libc::sigset_t,
) -> io::Result<libc::pid_t> {
    let program = load(command[0].as_ref())?;
    let interpreter = program.interpreter.as_ref().map(|path| load(path.as_ref())).transpose()?;
    let stack = build_stack(command, &program, interpreter.as_ref().map_or(0, |loaded| loaded.bias))?;
    let mut to_close = open_descriptors(|flags| flags == libc::FD_CLOEXEC)?;
    to_close.retain(|fd| !inherited.contains(fd));
    pin_program_break()?;
    let (entry, parent) = (interpreter.unwrap_or(program).entry, std::process::id() as libc::pid_t);
    let name = CString::new(name.as_bytes())?;
    let launch = Box::into_raw(Box::new(Launch { entry, stack, parent, name, to_close, signal_mask }));
    // SAFETY: the child has a stack of its own, and touches nothing of ours but `launch`.
    let child = unsafe {
        libc::clone(become_qemu, stack as *mut c_void, libc::CLONE_VM | libc::SIGCHLD, launch.cast())
    };
    if child < 0 { Err(io::Error::last_os_error()) } else { Ok(child) }
}
