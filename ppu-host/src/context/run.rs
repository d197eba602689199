//! Starting, resuming and cancelling a run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::{fmt, io, thread};

use super::{Context, Core, RunState};
use crate::backend::{Guard, RunThread};
use crate::{Args, Error, FaultKind, Result, lock};

/// How a run ended, when nothing went wrong. [`Context::resume`] continues after a signal or a cancellation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "the program may have failed; `success` checks that"]
pub enum Stop {
    /// The program exited with this status.
    Exit(u8),
    /// It ran `stop` with this code, which has no fixed meaning and no callback.
    Signal(u16),
    /// [`Context::cancel`] ended it.
    Cancelled,
}

impl Stop {
    /// Fails unless the program exited with status 0.
    pub fn success(self) -> Result<()> {
        if self == Stop::Exit(0) { Ok(()) } else { Err(Error::Stopped(self)) }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stop::Exit(status) => write!(f, "exited with status {status}"),
            Stop::Signal(code) => write!(f, "stopped with signal code {code:#x}"),
            Stop::Cancelled => f.write_str("was cancelled"),
        }
    }
}

impl Context {
    /// Runs the program from its entry point, on this thread, until it stops.
    ///
    /// A second start finds the program's variables as the first left them, unless it is loaded again. After a
    /// DMA fault the context cannot run again.
    pub fn run(&self, args: impl Into<Args>) -> Result<Stop> {
        let guard = self.core.begin(Some(args.into()), RunThread::Caller)?;
        let outcome = self.core.execute(guard, RunThread::Caller).expect("the caller is given the outcome");
        outcome.inspect_err(|error| self.core.acknowledge(error))
    }

    /// Runs the program from its entry point, on a thread of its own. [`wait`](Self::wait) gives the outcome.
    pub fn start(&self, args: impl Into<Args>) -> Result<()> {
        self.spawn(Some(args.into()))
    }

    /// Continues from where the last run stopped, on a thread of its own.
    pub fn resume(&self) -> Result<()> {
        self.spawn(None)
    }

    /// Makes the run end soon with [`Stop::Cancelled`], whether the SPU is busy or blocked. A callback that
    /// is under way finishes first. Without a run, it does nothing.
    ///
    /// A library call that is waiting for a file is made again on resuming. A `nanosleep` ends early.
    pub fn cancel(&self) {
        self.machine().note_caller();
        let state = lock(&self.core.state);
        if matches!(state.run_state, RunState::Running) {
            self.core.device.request_stop();
        }
    }

    fn spawn(&self, args: Option<Args>) -> Result<()> {
        let mut slot = lock(&self.thread);
        let guard = self.core.begin(args, RunThread::Spawned)?;
        let core = self.core.clone();
        let builder = thread::Builder::new().name(format!("SPE {}", self.id()));
        let run = move || {
            core.machine.note_service_thread();
            core.execute(guard, RunThread::Spawned);
        };
        match builder.spawn(run) {
            Ok(thread) => {
                if let Some(previous) = slot.replace(thread) {
                    crate::join(previous);
                }
                Ok(())
            }
            Err(cause) => {
                let error = Error::system("start a thread for an SPE")(cause);
                self.core.publish(Err(error.clone()), RunThread::Caller);
                Err(error)
            }
        }
    }
}

fn is_dma_fault(error: &Error) -> bool {
    match error {
        Error::Fault { kind, .. } => {
            matches!(kind, FaultKind::DmaAlignment | FaultKind::DmaAddress | FaultKind::DmaCommand)
        }
        Error::Finding(findings) => findings.later_error.as_deref().is_some_and(is_dma_fault),
        _ => false,
    }
}

impl Core {
    /// Claims the SPE for a run: a start with `args`, or else a resumption.
    fn begin(&self, args: Option<Args>, thread: RunThread) -> Result<Guard> {
        self.while_stopped(|state| {
            if state.program.is_none() {
                return Err(Error::NoProgram(self.device.id()));
            } else if args.is_none() && matches!(state.run_state, RunState::NotStarted) {
                return Err(Error::NotStarted(self.device.id()));
            }
            self.return_ignored_findings(state)?;
            if self.has_dma_fault.load(Ordering::Relaxed) {
                return Err(Error::Invalid(format!(
                    "SPE {} cannot run again after its DMA fault\n  \
                     note: on a Cell its DMA queue stays suspended, even if a program is loaded\n  \
                     help: create a new context",
                    self.device.id()
                )));
            }
            for buffer in args.iter().flat_map(|args| &args.buffers) {
                self.keep_alive(buffer)?;
            }
            let guard = self.device.prepare(args.map(|args| args.start), thread)?;
            if let Some(gang) = &self.gang {
                gang.mark_started();
            }
            state.run_state = RunState::Running;
            state.acknowledged_at_start = self.machine.recipient.acknowledged();
            Ok(guard)
        })
    }

    /// Runs the SPE, and keeps `guard` until the outcome has been published.
    fn execute(&self, mut guard: Guard, thread: RunThread) -> Option<Result<Stop>> {
        let run = || self.device.run(&mut guard, &|code, operand| self.handle_stop(code, operand));
        // A panic becomes an error, so that threads which wait for this run are still woken.
        let mut outcome = catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(Error::system("run an SPE")(io::Error::other("the back end panicked"))));
        if outcome.as_ref().is_err_and(is_dma_fault) {
            self.has_dma_fault.store(true, Ordering::Relaxed);
        }
        self.issue_receipt(&mut outcome, lock(&self.state).acknowledged_at_start);
        self.publish(outcome, thread)
    }

    /// Records the outcome, and wakes the threads that wait for it. On the caller's thread, it counts as
    /// reported, and is returned. A spawned thread keeps no copy, which would pass for one that the host holds.
    fn publish(&self, mut outcome: Result<Stop>, thread: RunThread) -> Option<Result<Stop>> {
        let mut state = lock(&self.state);
        // Nothing shows when an event is received, so the host counts as knowing from now on.
        if thread == RunThread::Caller || self.event_queue.get().is_some() {
            self.device.note_stop_seen(&mut outcome);
            self.issue_receipt(&mut outcome, state.acknowledged_at_start);
        }
        // The event is sent under the lock, so that its receiver finds the context stopped.
        if let Some(event_queue) = self.event_queue.get() {
            event_queue.stopped(outcome.clone());
        }
        let reported = (thread == RunThread::Caller).then(|| outcome.clone());
        state.run_state = RunState::Ended { outcome, is_reported: reported.is_some() };
        drop(state);
        self.machine.backend.notify();
        reported
    }
}
