//! Stands in for the guest: passes signals on to it, and ends as it ends.

use std::time::{Duration, Instant};

use libc::{SIGBUS, SIGCHLD, SIGCONT, SIGSEGV, SIGTSTP, SIGTTIN, SIGTTOU, siginfo_t, sigset_t};
use spe_sim::Report;
use spe_tools::internal::{CONSOLE_SIGNALS, INTERRUPTS, Termination};

use super::guest::Guest;
use super::witness::Witness;
use crate::library::{FLUSH_LIMIT, OUTPUT_LOST};
use crate::{exchange, native};

pub(super) struct Signals {
    /// The guest's mask: the one that the process started with.
    pub(super) original: sigset_t,
    watched: sigset_t,
    /// The latest of the `INTERRUPTS` that was not a second one, and when it came.
    interrupt: Option<(i32, Instant)>,
}

/// How the guest has ended.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    Exited(u8),
    Signalled(i32),
    /// A second signal has asked for no more to be saved.
    Abandoned(i32),
}

impl Signals {
    /// Holds back all signals but those of our own faults and those of job control, which reach both
    /// processes by themselves. With a debugger's `console`, the terminal's signals are for that alone.
    pub(super) fn block(console: bool) -> Signals {
        // SAFETY: the sets are plain data.
        unsafe {
            let [mut original, mut watched] = std::mem::zeroed::<[sigset_t; 2]>();
            libc::sigfillset(&mut watched);
            for signal in [SIGSEGV, SIGBUS, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT] {
                libc::sigdelset(&mut watched, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &watched, &mut original);
            if console {
                CONSOLE_SIGNALS.iter().for_each(|&signal| _ = libc::sigdelset(&mut watched, signal));
                libc::sigaddset(&mut original, libc::SIGINT);
            }
            // If it were ignored, the status of any child would be thrown away.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            Signals { original, watched, interrupt: None }
        }
    }

    /// Waits for the guest's end, and gives it with its explanation, if it needs one.
    pub(super) fn supervise(
        &mut self,
        guest: &Guest,
        witness: &Witness,
        timeout: Option<Duration>,
    ) -> (Fate, Option<Report>) {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (mut report, mut was_flushed) = (None, true);
        let ended = loop {
            if let Some(ended) = poll_end(guest, libc::WNOHANG) {
                break ended;
            }
            let ending_since = guest.ending_since.get().copied();
            let deadline = ending_since.map(|since| since + FLUSH_LIMIT).or(deadline);
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                if ending_since.is_some() {
                    was_flushed = false;
                    break kill(guest);
                }
                report = guest.time_out();
            } else if let Some(info) = self.next(deadline) {
                if self.is_second(info.si_signo, guest.ending_since.get().copied()) {
                    kill(guest);
                    return (Fate::Abandoned(info.si_signo), None);
                }
                pass_on(&info, guest, witness);
            }
        };
        let decided = guest.verdict.get().map(|&status| Fate::Exited(status));
        let fate = decided.or(guest.fatal_signal().map(Fate::Signalled)).unwrap_or(ended);
        // A reader that has had enough is no failure.
        if let Fate::Signalled(signal) = fate
            && signal != libc::SIGPIPE
        {
            report = Some(guest.explain_signal(signal));
        }
        let admit_loss = |report: Report| if was_flushed { report } else { report.note(OUTPUT_LOST) };
        (fate, report.map(admit_loss))
    }

    fn next(&self, deadline: Option<Instant>) -> Option<siginfo_t> {
        let left = deadline
            .map(|deadline| crate::futex::timespec(deadline.saturating_duration_since(Instant::now())));
        let left = left.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the pointers are to plain data.
        unsafe {
            let mut info: siginfo_t = std::mem::zeroed();
            (libc::sigtimedwait(&self.watched, &mut info, left) > 0).then_some(info)
        }
    }

    /// The guest gets a group's signal when we do, so it may have begun to end by the time that we see the first.
    fn is_second(&mut self, signal: i32, ending_since: Option<Instant>) -> bool {
        match self.interrupt.zip(ending_since) {
            Some(((first, came), since)) => {
                let delay = came.max(since).elapsed();
                // An earlier signal of another kind may be one that the program has survived.
                Termination(if came < since { signal } else { first }).is_cut_short_by(signal, delay)
            }
            None => {
                if INTERRUPTS.contains(&signal) {
                    self.interrupt = Some((signal, Instant::now()));
                }
                false
            }
        }
    }

    /// Leaves a thread to watch for a second signal while the reports are written.
    pub(super) fn end_at_second_interrupt(mut self, ending_since: Instant) {
        // Without the thread, the reports are still written.
        let _ = exchange::spawn("interrupts", move || {
            loop {
                if let Some(info) =
                    self.next(None).filter(|info| self.is_second(info.si_signo, Some(ending_since)))
                {
                    die_like_guest(info.si_signo);
                }
            }
        });
    }
}

/// Makes [`Signals::supervise`] look at the guest again.
pub(super) fn wake() {
    // SAFETY: it takes no pointer.
    unsafe { libc::kill(libc::getpid(), SIGCHLD) };
}

fn pass_on(info: &siginfo_t, guest: &Guest, witness: &Witness) {
    // SAFETY: the calls take no pointer but `info`, where the place of the sender holds an integer for any signal.
    unsafe {
        let (signal, sender) = (info.si_signo, info.si_pid());
        let is_about_a_child = signal == SIGCHLD && info.si_code > 0;
        if is_about_a_child
            || (witness.has_seen(signal, sender) && libc::getpgid(guest.process_id) == libc::getpgrp())
        {
            return;
        }
        match info.si_code {
            ..=0 if [guest.process_id, libc::getpid()].contains(&sender) => {}
            libc::SI_QUEUE => _ = libc::syscall(libc::SYS_rt_sigqueueinfo, guest.process_id, signal, info),
            _ => guest.send_signal(signal),
        }
    }
}

fn kill(guest: &Guest) -> Fate {
    guest.send_signal(libc::SIGKILL);
    poll_end(guest, 0).unwrap_or(Fate::Signalled(libc::SIGKILL))
}

/// It leaves the guest to be reaped.
fn poll_end(guest: &Guest, options: i32) -> Option<Fate> {
    let options = options | libc::WEXITED | libc::WNOWAIT;
    // SAFETY: the pointer is to plain data, whose fields are those of a child's end if they are not zero.
    unsafe {
        let mut info: siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, guest.process_id as libc::id_t, &mut info, options);
        let status = info.si_status();
        let fate = if info.si_code == libc::CLD_EXITED {
            Fate::Exited(status as u8)
        } else {
            Fate::Signalled(status)
        };
        (info.si_pid() != 0).then_some(fate)
    }
}

/// A core file of this process would say nothing about the guest.
pub(super) fn die_like_guest(signal: i32) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    native::signals::die_of(signal)
}
