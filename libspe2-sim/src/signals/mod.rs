//! The signal handler that this library chains in front of the program's.
//!
//! It recovers from the faults of DMA, emulates accesses to mapped registers, and passes every other signal
//! to the program's handler. It also replaces the default action of each fatal signal, so that output can be
//! saved. `interpose` keeps it installed when the program sets an action. A program that loads the library
//! with `dlopen` bypasses that, so [`install_fault_handler`] is called again wherever a fault is expected.

mod interpose;

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use libc::{__errno_location, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, sighandler_t, siginfo_t};
use ppu_host::session::internal::INTERRUPTS;

pub(crate) use self::interpose::exchange_action;
use crate::host::memory::guarded;
use crate::lock;

type Action = libc::sigaction;

/// The signals that a DMA or an access to a mapped register can raise.
const FAULT_SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
/// The highest signal that is intercepted. Real-time signals are left alone: programs search for one with no
/// handler, and those that use `dlopen` would find ours on all of them.
const LAST_SIGNAL: c_int = libc::SIGSYS;
// SAFETY: zeroes are the default action.
const DEFAULT: Action = unsafe { std::mem::zeroed() };

/// The program's own action for each intercepted signal. It is locked only with all signals blocked.
static PROGRAM_ACTIONS: Mutex<[Action; LAST_SIGNAL as usize]> = Mutex::new([DEFAULT; _]);
static HANDLES_FAULTS: AtomicBool = AtomicBool::new(false);
/// Set by the front end inside an x86-64 program. In `spe exec` itself, only faults are handled.
static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// What our handler asks of the front end.
pub(crate) struct Hooks {
    /// Emulates the instruction that faulted at an address, and returns whether it could.
    pub(crate) emulate_access: fn(&mut libc::ucontext_t, u64) -> bool,
    /// Called for a signal whose action is to end the program. Returns whether the handler is to end it now.
    pub(crate) on_fatal_signal: fn(c_int, InterruptedThread) -> bool,
}

/// What the thread that receives a fatal signal does while the program's output is saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InterruptedThread {
    /// It returns from the handler, since it may hold locks or be in the middle of writing a buffer.
    Resumes,
    /// It stays in the handler, since returning would repeat a fault or let the program see the signal's effect.
    Stays,
}

unsafe extern "C" {
    /// glibc's own `sigaction`, under a name that is not interposed.
    fn __sigaction(number: c_int, new: *const Action, old: *mut Action) -> c_int;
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
fn is_intercepted(number: c_int) -> bool {
    if FAULT_SIGNALS.contains(&number) {
        HANDLES_FAULTS.load(SeqCst)
    } else {
        HOOKS.get().is_some() && is_fatal(number)
    }
}

/// The action to install for an intercepted signal, or `None` if the program's own will do.
fn our_action(number: c_int, wanted: &Action) -> Option<Action> {
    let is_default = wanted.sa_sigaction == SIG_DFL;
    let becomes_default = wanted.sa_sigaction != SIG_IGN && wanted.sa_flags & SA_RESETHAND != 0;
    let sa_flags =
        wanted.sa_flags & !SA_RESETHAND | SA_SIGINFO | if is_default { libc::SA_RESTART } else { 0 };
    let ours = Action { sa_sigaction: on_signal as *const () as usize, sa_flags, ..*wanted };
    (FAULT_SIGNALS.contains(&number) || is_default || becomes_default).then_some(ours)
}

fn is_ours(action: &Action) -> bool {
    action.sa_sigaction == on_signal as *const () as usize
}

/// Returns the program's action for an intercepted signal, and replaces it with `new` if that is given. Our
/// handler is left installed if it is needed.
fn replace_action(number: c_int, new: Option<Action>) -> Action {
    let [mut all, mut mask] = [DEFAULT.sa_mask; 2];
    // SAFETY: the pointers are to locals, and our handler suits the flags that `our_action` gives it.
    unsafe {
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
        let mut actions = lock(&PROGRAM_ACTIONS);
        let kept = &mut actions[number as usize - 1];
        let old = Some(installed(number)).filter(|action| !is_ours(action)).unwrap_or(*kept);
        *kept = new.filter(|new| !is_ours(new)).unwrap_or(old);
        __sigaction(number, &our_action(number, kept).unwrap_or(*kept), null_mut());
        drop(actions);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, null_mut());
        old
    }
}

/// Installs our handler for `SIGSEGV` and `SIGBUS`, unless it is installed already.
pub(crate) fn install_fault_handler() {
    HANDLES_FAULTS.store(true, SeqCst);
    for number in FAULT_SIGNALS.into_iter().filter(|&number| !is_ours(&installed(number))) {
        replace_action(number, None);
    }
}

/// Installs our handler wherever a signal's action would end the program.
pub(crate) fn install_fatal_handler(hooks: Hooks) {
    HOOKS.get_or_init(|| hooks);
    (1..=LAST_SIGNAL).filter(|&number| is_fatal(number)).for_each(|number| _ = replace_action(number, None));
}

/// Unblocks Ctrl-C and its relatives in a thread that stays in a fatal signal's handler, so that a second
/// signal can end the process.
pub(crate) fn unblock_interrupts() {
    let mut set = DEFAULT.sa_mask;
    let ends_program = |&number: &c_int| replace_action(number, None).sa_sigaction == SIG_DFL;
    // SAFETY: the pointers are to a local.
    unsafe {
        INTERRUPTS.into_iter().filter(ends_program).for_each(|number| _ = libc::sigaddset(&mut set, number));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
    }
}

/// Does `work` with our fault handler installed and its signals unblocked, since a fault whose signal is
/// blocked kills the process. They may be blocked inside a handler, or in a thread that leaves all signals to
/// another.
pub(crate) fn with_fault_recovery<T>(work: impl FnOnce() -> T) -> T {
    install_fault_handler();
    let [mut shared, mut mask] = [DEFAULT.sa_mask; 2];
    // SAFETY: the pointers are to locals. Neither call can fail, so `errno` is kept.
    unsafe {
        FAULT_SIGNALS.into_iter().for_each(|number| _ = libc::sigaddset(&mut shared, number));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &shared, &mut mask);
    }
    let result = work();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, null_mut()) };
    result
}

extern "C-unwind" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes its two structures, and the program's handler has the type that its flags say.
    unsafe {
        let registers = &mut *context.cast::<libc::ucontext_t>();
        let may_be_ours = FAULT_SIGNALS.contains(&number);
        let is_fault =
            may_be_ours || [libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS].contains(&number);
        let raised_by_cpu = is_fault && (*info).si_code > 0 && (*info).si_errno == 0;
        if may_be_ours {
            if raised_by_cpu
                && (guarded::recover(registers)
                    || HOOKS
                        .get()
                        .is_some_and(|hooks| (hooks.emulate_access)(registers, (*info).si_addr() as u64)))
            {
                return;
            }
            (*info).si_errno = 0;
        } else if !is_ours(&installed(number)) {
            // A program that uses `dlopen` has installed its own handler, which has chained to ours.
            return;
        }
        let saved_errno = *__errno_location();
        let action = replace_action(number, None);
        if action.sa_flags & SA_RESETHAND != 0 {
            replace_action(number, Some(DEFAULT));
        }
        *__errno_location() = saved_errno;
        match action.sa_sigaction {
            SIG_IGN if !raised_by_cpu => {}
            SIG_DFL | SIG_IGN => {
                let code = (*info).si_code;
                let sent_by_program =
                    code <= 0 && code != libc::SI_TIMER && (*info).si_pid() == libc::getpid();
                let interrupted_a_call =
                    registers.uc_mcontext.gregs[libc::REG_RAX as usize] == -i64::from(libc::EINTR);
                let stays = raised_by_cpu || sent_by_program || interrupted_a_call;
                let thread = if stays { InterruptedThread::Stays } else { InterruptedThread::Resumes };
                match HOOKS.get().is_none_or(|hooks| (hooks.on_fatal_signal)(number, thread)) {
                    false => *__errno_location() = saved_errno,
                    // The instruction runs again and faults with the default action, so that a debugger or a
                    // core file shows it.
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
pub(crate) extern "C-unwind" fn raise(number: c_int, code: c_int, address: u64) {
    unsafe extern "C-unwind" {
        fn syscall(number: libc::c_long, ...) -> libc::c_long;
    }
    // A nonzero `si_errno` tells our handler that the interrupted instruction did not cause the signal.
    let marker = u64::from(FAULT_SIGNALS.contains(&number));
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
