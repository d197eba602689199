//! Supervises the guest: forwards signals to it, enforces the time-out, and waits for it to end.

use std::time::{Duration, Instant};

use libc::{SIGBUS, SIGCHLD, SIGCONT, SIGSEGV, SIGTSTP, SIGTTIN, SIGTTOU, siginfo_t, sigset_t};
use ppu_host::session::internal::{INTERRUPTS, Termination};
use spe_debug::internal::CONSOLE_SIGNALS;
use spe_sim::Report;
use spe_sim::internal::TimeLimit;

use super::guest::Guest;
use super::signal_probe::SignalProbe;
use crate::kernel::{FLUSH_LIMIT, OUTPUT_LOST};
use crate::{signals, threads};

pub(super) struct Supervisor {
    /// The signal mask that this process started with, which the guest inherits.
    pub(super) original_mask: sigset_t,
    watched: sigset_t,
    /// The last of the `INTERRUPTS` that arrived before any shutdown had begun, and when.
    interrupt: Option<(i32, Instant)>,
}

/// Who reads the terminal and acts on the signals that it generates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TerminalOwner {
    Guest,
    /// The debugger's console.
    Debugger,
}

/// How the guest has ended.
#[derive(Clone, Copy)]
pub(super) enum GuestExit {
    Exited(u8),
    Signalled(i32),
    /// A second interrupt killed it, and nothing more is to be saved.
    Aborted(i32),
}

impl Supervisor {
    /// Blocks the signals that are to be forwarded: all but our own faults and those of job control, which
    /// reach both processes anyway. If a debugger owns the terminal, the terminal's signals are left to it.
    pub(super) fn new(terminal: TerminalOwner) -> Supervisor {
        // SAFETY: the sets are plain data.
        unsafe {
            let [mut original_mask, mut watched] = std::mem::zeroed::<[sigset_t; 2]>();
            libc::sigfillset(&mut watched);
            for signal in [SIGSEGV, SIGBUS, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT] {
                libc::sigdelset(&mut watched, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &watched, &mut original_mask);
            if terminal == TerminalOwner::Debugger {
                CONSOLE_SIGNALS.iter().for_each(|&signal| _ = libc::sigdelset(&mut watched, signal));
                libc::sigaddset(&mut original_mask, libc::SIGINT);
            }
            // If `SIGCHLD` were ignored, the kernel would discard the guest's exit status.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            Supervisor { original_mask, watched, interrupt: None }
        }
    }

    /// Waits for the guest to end. Returns how it did, with a report unless it exited normally.
    pub(super) fn supervise(
        &mut self,
        guest: &Guest,
        probe: &SignalProbe,
        timeout: Option<Duration>,
    ) -> (GuestExit, Option<Report>) {
        let limit = TimeLimit::start(timeout);
        let (mut report, mut was_flushed) = (None, true);
        let ended = loop {
            if let Some(ended) = poll_exit(guest, libc::WNOHANG) {
                break ended;
            }
            let shutdown_start = guest.shutdown_start.get().copied();
            let deadline = shutdown_start.map(|since| since + FLUSH_LIMIT).or(limit.deadline());
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                if shutdown_start.is_some() {
                    was_flushed = false;
                    break kill(guest);
                }
                report = guest.time_out(limit);
            } else if let Some(info) = self.next_signal(deadline) {
                if self.is_repeated_interrupt(info.si_signo, guest.shutdown_start.get().copied()) {
                    kill(guest);
                    return (GuestExit::Aborted(info.si_signo), None);
                }
                forward_signal(&info, guest, probe);
            }
        };
        let forced = guest.forced_status.get().map(|&status| GuestExit::Exited(status));
        let guest_exit = forced.or(guest.fatal_signal().map(GuestExit::Signalled)).unwrap_or(ended);
        // `SIGPIPE` only means that the reader closed the pipe, which needs no report.
        if let GuestExit::Signalled(signal) = guest_exit
            && signal != libc::SIGPIPE
        {
            report = Some(guest.explain_signal(signal));
        }
        let note_lost_output = |report: Report| if was_flushed { report } else { report.note(OUTPUT_LOST) };
        (guest_exit, report.map(note_lost_output))
    }

    fn next_signal(&self, deadline: Option<Instant>) -> Option<siginfo_t> {
        let left = deadline
            .map(|deadline| crate::futex::timespec(deadline.saturating_duration_since(Instant::now())));
        let left = left.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the pointers are to plain data.
        unsafe {
            let mut info: siginfo_t = std::mem::zeroed();
            (libc::sigtimedwait(&self.watched, &mut info, left) > 0).then_some(info)
        }
    }

    /// Whether `signal` is a second interrupt, which ends the program at once. A shutdown that is under way
    /// does not prove that: the guest receives a group's signal when we do, and may act on it before we see
    /// it.
    fn is_repeated_interrupt(&mut self, signal: i32, shutdown_start: Option<Instant>) -> bool {
        match self.interrupt.zip(shutdown_start) {
            Some(((first, arrival), since)) => {
                let delay = arrival.max(since).elapsed();
                // An interrupt from before the shutdown may be one that the program handled, so it is not
                // compared with this one.
                Termination(if arrival < since { signal } else { first }).is_escalated_by(signal, delay)
            }
            None => {
                if INTERRUPTS.contains(&signal) {
                    self.interrupt = Some((signal, Instant::now()));
                }
                false
            }
        }
    }

    /// Starts a thread that ends this process on a second interrupt, while the reports are written.
    pub(super) fn end_at_second_interrupt(mut self, shutdown_start: Instant) {
        // Without the thread, the reports are still written.
        let _ = threads::spawn("interrupts", move || {
            loop {
                if let Some(info) = self
                    .next_signal(None)
                    .filter(|info| self.is_repeated_interrupt(info.si_signo, Some(shutdown_start)))
                {
                    die_without_core(info.si_signo);
                }
            }
        });
    }
}

/// Sends the guest a signal that we received, unless it has received that itself or sent it.
fn forward_signal(info: &siginfo_t, guest: &Guest, probe: &SignalProbe) {
    // SAFETY: the calls take no pointer but `info`, whose `si_pid` is an initialised integer for any signal.
    unsafe {
        let (signal, sender) = (info.si_signo, info.si_pid());
        let is_about_a_child = signal == SIGCHLD && info.si_code > 0;
        if is_about_a_child
            || (probe.group_received(signal, sender) && libc::getpgid(guest.process_id) == libc::getpgrp())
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

fn kill(guest: &Guest) -> GuestExit {
    guest.send_signal(libc::SIGKILL);
    poll_exit(guest, 0).unwrap_or(GuestExit::Signalled(libc::SIGKILL))
}

/// How the guest ended, if it has. It does not reap the guest.
fn poll_exit(guest: &Guest, options: i32) -> Option<GuestExit> {
    let options = options | libc::WEXITED | libc::WNOWAIT;
    // SAFETY: `info` is plain data. If `waitid` sets its process id, its other fields describe the child's
    // exit.
    unsafe {
        let mut info: siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, guest.process_id as libc::id_t, &mut info, options);
        let status = info.si_status();
        let guest_exit = if info.si_code == libc::CLD_EXITED {
            GuestExit::Exited(status as u8)
        } else {
            GuestExit::Signalled(status)
        };
        (info.si_pid() != 0).then_some(guest_exit)
    }
}

/// Ends this process by `signal` with no core file, which would say nothing about the guest.
pub(super) fn die_without_core(signal: i32) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    signals::die_of(signal)
}
