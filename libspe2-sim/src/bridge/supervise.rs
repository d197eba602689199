//! Stands in for the guest: passes signals on to it, and ends as it ends.

use std::time::{Duration, Instant};

use libc::{SIGBUS, SIGCHLD, SIGCONT, SIGSEGV, SIGTSTP, SIGTTIN, SIGTTOU, sigset_t};
use spe_tools::internal::CONSOLE_SIGNALS;

use super::guest::Guest;
use crate::host::Ending;
use crate::{complain, native};

pub(super) struct Signals {
    /// The guest's mask: the one that the process started with.
    pub(super) original: sigset_t,
    watched: sigset_t,
}

impl Signals {
    /// Holds back all signals but those of our own faults and those of job control, which reach both
    /// processes by themselves. With a debugger's `console`, the terminal's signals are for that alone.
    pub(super) fn block(console: bool) -> Signals {
        // SAFETY: the sets are plain data.
        unsafe {
            let mut signals: Signals = std::mem::zeroed();
            libc::sigfillset(&mut signals.watched);
            for signal in [SIGSEGV, SIGBUS, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT] {
                libc::sigdelset(&mut signals.watched, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals.watched, &mut signals.original);
            if console {
                CONSOLE_SIGNALS.iter().for_each(|&signal| _ = libc::sigdelset(&mut signals.watched, signal));
                libc::sigaddset(&mut signals.original, libc::SIGINT);
            }
            // If it were ignored, the status of any child would be thrown away.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            signals
        }
    }

    /// Gives the guest's exit status, or the signal that ended it.
    pub(super) fn supervise(&self, guest: &Guest, timeout: Option<Duration>) -> Result<u8, i32> {
        let mut deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        loop {
            if let Some(ended) = poll_end(guest) {
                return guest.verdict.get().map_or(ended, |&status| Ok(status));
            }
            if deadline.take_if(|deadline| Instant::now() >= *deadline).is_some() {
                match guest.library.get() {
                    Some(library) => library.explain_timeout(),
                    None => complain("timed out before the program had started"),
                }
                guest.end(Ending::TIMEOUT);
            }
            self.pass_on_next(guest, deadline);
        }
    }

    fn pass_on_next(&self, guest: &Guest, deadline: Option<Instant>) {
        let left = deadline
            .map(|deadline| crate::futex::timespec(deadline.saturating_duration_since(Instant::now())));
        // SAFETY: the pointers are to plain data, and a signal that a process sent has a sender.
        let (signal, sender) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigtimedwait(
                &self.watched,
                &mut info,
                left.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
            );
            (signal, (info.si_code <= 0).then(|| info.si_pid()))
        };
        // The terminal signals the whole process group, and so may the guest; it has those already.
        let own = [guest.process_id, std::process::id() as libc::pid_t];
        if signal > 0 && sender.is_some_and(|sender| !own.contains(&sender)) {
            guest.send_signal(signal);
        }
    }
}

fn poll_end(guest: &Guest) -> Option<Result<u8, i32>> {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: the pointer is to plain data, whose fields are those of a child's end if they are not zero.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, guest.process_id as libc::id_t, &mut info, options);
        let status = info.si_status();
        (info.si_pid() != 0).then_some(if info.si_code == libc::CLD_EXITED {
            Ok(status as u8)
        } else {
            Err(status)
        })
    }
}

/// A core file of this process would say nothing about the guest.
pub(super) fn die_like_guest(signal: i32) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    native::signals::die_of(signal)
}
