//! Starts QEMU as `execve` would, but in a child that goes on sharing our memory.

use std::arch::asm;
use std::ffi::{CString, OsStr, OsString, c_int, c_void};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::{fs, io, ptr};

use super::loader::{build_stack, load, pin_program_break};
use super::seccomp::FILTER_FLAGS;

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
    /// With a filter, the child shares our descriptors until it has installed that and set `listener`.
    filter: Option<Vec<libc::sock_filter>>,
    /// [`PENDING`], and then the listener's descriptor or a negated error number.
    listener: AtomicI32,
}

const PENDING: c_int = c_int::MIN;

/// What differs for a static guest.
pub(super) struct StaticGuest {
    pub(super) copy: RawFd,
    pub(super) filter: Vec<libc::sock_filter>,
}

/// The child's process id, and the listener of its seccomp filter if it has one.
pub(super) struct Child {
    pub(super) process_id: libc::pid_t,
    pub(super) listener: Option<io::Result<OwnedFd>>,
}

/// Installs `filter` in the child, leaves its listener to the parent, and returns whether that worked.
///
/// # Safety
/// The parent is waiting, so the `errno` that the two share is the child's.
unsafe fn install_filter(launch: &Launch, filter: &[libc::sock_filter]) -> bool {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program, and the descriptor that is closed is the child's own copy.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        let listener =
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, FILTER_FLAGS, &program) as c_int;
        let is_done = listener >= 0 && libc::unshare(libc::CLONE_FILES) == 0 && libc::close(listener) == 0;
        launch.listener.store(if is_done { listener } else { -*libc::__errno_location() }, SeqCst);
        is_done
    }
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
        if launch.filter.as_ref().is_some_and(|filter| !install_filter(launch, filter)) {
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

/// Starts `command`. The child keeps the descriptors in `inherited`, and any without `FD_CLOEXEC`.
pub(super) fn start(
    command: &[OsString],
    name: &OsStr,
    inherited: &[RawFd],
    signal_mask: libc::sigset_t,
    static_guest: Option<StaticGuest>,
) -> io::Result<Child> {
    let program = load(command[0].as_ref())?;
    let interpreter = program.interpreter.as_ref().map(|path| load(path.as_ref())).transpose()?;
    let stack = build_stack(
        command,
        &program,
        interpreter.as_ref().map_or(0, |loaded| loaded.bias),
        static_guest.as_ref().map(|guest| guest.copy),
    )?;
    let mut to_close = open_descriptors(|flags| flags == libc::FD_CLOEXEC)?;
    to_close.retain(|fd| !inherited.contains(fd));
    pin_program_break()?;
    let (entry, parent) = (interpreter.unwrap_or(program).entry, std::process::id() as libc::pid_t);
    let name = CString::new(name.as_bytes())?;
    let filter = static_guest.map(|guest| guest.filter);
    let flags = libc::CLONE_VM | libc::SIGCHLD | if filter.is_some() { libc::CLONE_FILES } else { 0 };
    let launch = &*Box::leak(Box::new(Launch {
        entry,
        stack,
        parent,
        name,
        to_close,
        signal_mask,
        filter,
        listener: PENDING.into(),
    }));
    // SAFETY: the child has a stack of its own, and touches nothing of ours but `launch`.
    let process_id = unsafe {
        libc::clone(become_qemu, stack as *mut c_void, flags, ptr::from_ref(launch).cast_mut().cast())
    };
    if process_id < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(Child { process_id, listener: launch.filter.as_ref().map(|_| await_listener(launch)) })
}

fn await_listener(launch: &Launch) -> io::Result<OwnedFd> {
    // It spins, since a futex wait could set the `errno` that the child is about to read.
    while launch.listener.load(SeqCst) == PENDING {
        std::thread::yield_now();
    }
    match launch.listener.load(SeqCst) {
        error @ ..0 => Err(io::Error::from_raw_os_error(-error)),
        // SAFETY: the child has opened it in the table that we shared, and nothing else here owns it.
        fd => Ok(unsafe { OwnedFd::from_raw_fd(fd) }),
    }
}
