//! Shares signals with the program.
//!
//! Our handler takes the faults of DMA and of mapped registers, and passes the rest to the program's. It also
//! takes the place of the default action wherever that would end the program. To stay in front, the library
//! has its own `sigaction` and `signal`. A program that opens it with `dlopen` does not use those, so
//! [`take_over`] is also called wherever faults are about to matter.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use libc::{SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, sighandler_t, siginfo_t};
use spe_tools::internal::INTERRUPTS;

use super::ending::{self, Interrupted};
use super::{errno, instruction};
use crate::host::guarded;
use crate::lock;

type Action = libc::sigaction;

/// The signals of the faults that may be ours.
const SHARED: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
/// Real-time signals are left alone. Programs look for one without a handler, and those that use `dlopen` would
/// see ours.
const LAST_SIGNAL: c_int = libc::SIGSYS;
// SAFETY: zeroes are the default action.
const DEFAULT: Action = unsafe { std::mem::zeroed() };

/// What the program has asked for, wherever our handler is installed. It is locked only with all signals blocked.
static ACTIONS: Mutex<[Action; LAST_SIGNAL as usize]> = Mutex::new([DEFAULT; _]);
static TAKES_FAULTS: AtomicBool = AtomicBool::new(false);
static TAKES_FATAL: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// glibc's own, under other names.
    fn __sigaction(number: c_int, new: *const Action, old: *mut Action) -> c_int;
    fn bsd_signal(number: c_int, handler: sighandler_t) -> sighandler_t;
    fn sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t;
}

fn installed(number: c_int) -> Action {
    let mut action = DEFAULT;
    // SAFETY: the pointer is to a local.
    unsafe { __sigaction(number, null(), &mut action) };
    action
}

/// Whether a signal can be caught, and ends the process if it is not.
fn is_fatal(number: c_int) -> bool {
    use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    let others = [SIGKILL, SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH];
    (1..=LAST_SIGNAL).contains(&number) && !others.contains(&number)
}

/// Whether our handler may be installed for a signal.
fn is_shared(number: c_int) -> bool {
    if SHARED.contains(&number) {
        TAKES_FAULTS.load(SeqCst)
    } else {
        TAKES_FATAL.load(SeqCst) && is_fatal(number)
    }
}

/// What to install for a shared signal, if not the program's own action.
fn our_action(number: c_int, wanted: &Action) -> Option<Action> {
    let is_default = wanted.sa_sigaction == SIG_DFL;
    let becomes_default = wanted.sa_sigaction != SIG_IGN && wanted.sa_flags & SA_RESETHAND != 0;
    let sa_flags =
        wanted.sa_flags & !SA_RESETHAND | SA_SIGINFO | if is_default { libc::SA_RESTART } else { 0 };
    let ours = Action { sa_sigaction: on_signal as *const () as usize, sa_flags, ..*wanted };
    (SHARED.contains(&number) || is_default || becomes_default).then_some(ours)
}

fn is_ours(action: &Action) -> bool {
    action.sa_sigaction == on_signal as *const () as usize
}

/// Gives the program's action for a shared signal, replaces it with `new` if there is one, and leaves our
/// handler installed if it is needed.
fn replace_action(number: c_int, new: Option<Action>) -> Action {
    let [mut all, mut mask] = [DEFAULT.sa_mask; 2];
    // SAFETY: the pointers are to locals, and our handler suits the flags that `our_action` gives it.
    unsafe {
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
        let mut actions = lock(&ACTIONS);
        let kept = &mut actions[number as usize - 1];
        let old = Some(installed(number)).filter(|action| !is_ours(action)).unwrap_or(*kept);
        *kept = new.filter(|new| !is_ours(new)).unwrap_or(old);
        __sigaction(number, &our_action(number, kept).unwrap_or(*kept), null_mut());
        drop(actions);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, null_mut());
        old
    }
}

pub(crate) fn take_over() {
    TAKES_FAULTS.store(true, SeqCst);
    for number in SHARED.into_iter().filter(|&number| !is_ours(&installed(number))) {
        replace_action(number, None);
    }
}

pub(super) fn take_over_fatal() {
    TAKES_FATAL.store(true, SeqCst);
    (1..=LAST_SIGNAL).filter(|&number| is_fatal(number)).for_each(|number| _ = replace_action(number, None));
}

/// Lets a second signal reach a thread that stays in the handler of the first.
pub(super) fn unblock_interrupts() {
    let mut set = DEFAULT.sa_mask;
    let ends_program = |&number: &c_int| replace_action(number, None).sa_sigaction == SIG_DFL;
    // SAFETY: the pointers are to a local.
    unsafe {
        INTERRUPTS.into_iter().filter(ends_program).for_each(|number| _ = libc::sigaddset(&mut set, number));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
    }
}

/// Does `work` with our handler in place and its signals unblocked, for a fault whose signal is blocked ends
/// the process. They are blocked inside the handler, and in a thread that leaves all signals to another.
pub(super) fn expecting_faults<T>(work: impl FnOnce() -> T) -> T {
    take_over();
    let [mut shared, mut mask] = [DEFAULT.sa_mask; 2];
    // SAFETY: the pointers are to locals. Neither call can fail, so `errno` is kept.
    unsafe {
        SHARED.into_iter().for_each(|number| _ = libc::sigaddset(&mut shared, number));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &shared, &mut mask);
    }
    let result = work();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, null_mut()) };
    result
}

/// `sigaction`, under a name that the dynamic linker cannot bind to another.
pub(super) unsafe extern "C" fn exchange_action(
    number: c_int,
    new: *const Action,
    old: *mut Action,
) -> c_int {
    // SAFETY: each pointer is null or valid, as `sigaction` asks.
    unsafe {
        if !is_shared(number) {
            return __sigaction(number, new, old);
        }
        let replaced = replace_action(number, new.as_ref().copied());
        if !old.is_null() {
            old.write(replaced);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(number: c_int, new: *const Action, old: *mut Action) -> c_int {
    // SAFETY: the conditions are the same.
    unsafe { exchange_action(number, new, old) }
}

/// Gives the program's old handler, if the signal is a shared one.
fn replace_handler(number: c_int, handler: sighandler_t, sa_flags: c_int) -> Option<sighandler_t> {
    let action = Action { sa_sigaction: handler, sa_flags, ..DEFAULT };
    is_shared(number).then(|| replace_action(number, Some(action)).sa_sigaction)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    if SHARED.contains(&number) || handler == SIG_DFL {
        // SAFETY: it is the function that the program meant to call.
        return replace_handler(number, handler, libc::SA_RESTART)
            .unwrap_or_else(|| unsafe { bsd_signal(number, handler) });
    }
    // Only the C library knows what `siginterrupt` has asked for.
    let shown = is_shared(number).then(|| replace_action(number, None).sa_sigaction);
    // SAFETY: as above.
    let old = unsafe { bsd_signal(number, handler) };
    shown.unwrap_or(old)
}

/// What `signal` means under `-std=c99`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    let shared = replace_handler(number, handler, SA_RESETHAND | libc::SA_NODEFER);
    // SAFETY: as above.
    shared.unwrap_or_else(|| unsafe { sysv_signal(number, handler) })
}

extern "C-unwind" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes its two structures, and the program's handler has the type that its flags say.
    unsafe {
        let registers = &mut *context.cast::<libc::ucontext_t>();
        let may_be_ours = SHARED.contains(&number);
        let is_fault =
            may_be_ours || [libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS].contains(&number);
        let raised_by_cpu = is_fault && (*info).si_code > 0 && (*info).si_errno == 0;
        if may_be_ours {
            if raised_by_cpu
                && (guarded::recover(registers) || instruction::emulate(registers, (*info).si_addr() as u64))
            {
                return;
            }
            (*info).si_errno = 0;
        } else if !is_ours(&installed(number)) {
            // A program that uses `dlopen` has installed a handler, which calls the one that it found.
            return;
        }
        let saved_errno = *errno();
        let action = replace_action(number, None);
        if action.sa_flags & SA_RESETHAND != 0 {
            replace_action(number, Some(DEFAULT));
        }
        *errno() = saved_errno;
        match action.sa_sigaction {
            SIG_IGN if !raised_by_cpu => {}
            SIG_DFL | SIG_IGN => {
                let code = (*info).si_code;
                let sent_by_program =
                    code <= 0 && code != libc::SI_TIMER && (*info).si_pid() == libc::getpid();
                let broke_a_call =
                    registers.uc_mcontext.gregs[libc::REG_RAX as usize] == -i64::from(libc::EINTR);
                let stays = raised_by_cpu || sent_by_program || broke_a_call;
                match ending::on_fatal_signal(
                    number,
                    if stays { Interrupted::Stays } else { Interrupted::GoesOn },
                ) {
                    false => *errno() = saved_errno,
                    // The instruction faults again, so that a debugger or a core file shows it.
                    true if raised_by_cpu && may_be_ours => _ = __sigaction(number, &DEFAULT, null_mut()),
                    true => die_of(number),
                }
            }
            handler => {
                type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);
                std::mem::transmute::<sighandler_t, Handler>(handler)(number, info, context);
            }
        }
    }
}

/// Sends this thread a signal as the kernel would after an SPE's fault.
pub(super) extern "C-unwind" fn raise(number: c_int, code: c_int, address: u64) {
    unsafe extern "C-unwind" {
        fn syscall(number: libc::c_long, ...) -> libc::c_long;
    }
    // `si_errno` tells our handler that the interrupted instruction is not the cause.
    let marker = u64::from(SHARED.contains(&number));
    let mut info = [0_u64; 16];
    info[..3].copy_from_slice(&[number as u64 | marker << 32, code as u64, address]);
    // SAFETY: the array has the size and layout of `siginfo_t`.
    unsafe { syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), libc::gettid(), number, info.as_ptr()) };
}

/// Ends the process as the signal's default action does.
pub(crate) fn die_of(number: c_int) -> ! {
    let mut set = DEFAULT.sa_mask;
    // SAFETY: the pointers are to a local and a constant, and nothing runs afterwards.
    unsafe {
        __sigaction(number, &DEFAULT, null_mut());
        libc::sigaddset(&mut set, number);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
        libc::raise(number);
        libc::_exit(128 + number)
    }
}
