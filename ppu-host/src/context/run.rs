//! Starting, resuming and cancelling a run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, io, thread};

use super::{Context, Core, Phase};
use crate::backend::{Start, Thread, Token};
use crate::buffer::Region;
use crate::{Buffer, Ea, Error, Plain, Result, lock};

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

/// What a program is started with, as in `main(speid, argp, envp)`. `speid` is an opaque number.
///
/// | Pass | `argp` | `envp` |
/// |---|---|---|
/// | `()` | 0 | 0 |
/// | A `u64` or an [`Ea`] | that | 0 |
/// | A `&Buffer`, which is thereby [shared](Context::share) | its address | 0 |
/// | A pair of these | the first | the second |
#[derive(Clone)]
pub struct Args {
    start: Start,
    buffers: Vec<Region>,
}

impl Args {
    /// The bytes of registers 3, 4 and 5, in place of the usual arguments. This is `SPE_RUN_USER_REGS`.
    pub fn registers(registers: [[u8; 16]; 3]) -> Args {
        Args { start: Start::Registers(registers), buffers: Vec::new() }
    }
}

mod sealed {
    /// A single argument.
    pub trait Pointer: Into<super::Args> {}
    impl Pointer for u64 {}
    impl Pointer for crate::Ea {}
    impl<T: crate::Plain> Pointer for &crate::Buffer<T> {}
}

impl From<u64> for Args {
    fn from(argp: u64) -> Args {
        Args { start: Start::Pointers { argp, envp: 0 }, buffers: Vec::new() }
    }
}

impl From<()> for Args {
    fn from((): ()) -> Args {
        Args::from(0)
    }
}

impl From<Ea> for Args {
    fn from(argp: Ea) -> Args {
        Args::from(argp.get())
    }
}

impl<T: Plain> From<&Buffer<T>> for Args {
    fn from(buffer: &Buffer<T>) -> Args {
        Args { buffers: vec![buffer.region.clone()], ..buffer.region.ea().into() }
    }
}

impl<A: sealed::Pointer, E: sealed::Pointer> From<(A, E)> for Args {
    fn from((argp, envp): (A, E)) -> Args {
        let (mut args, second): (Args, Args) = (argp.into(), envp.into());
        if let (Start::Pointers { envp, .. }, Start::Pointers { argp, .. }) = (&mut args.start, second.start)
        {
            *envp = argp;
        }
        args.buffers.extend(second.buffers);
        args
    }
}

impl fmt::Debug for Args {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Args").finish_non_exhaustive()
    }
}

impl Context {
    /// Runs the program from its entry point, on this thread, until it stops.
    ///
    /// A second start finds the program's variables as the first left them, unless it is loaded again.
    pub fn run(&self, args: impl Into<Args>) -> Result<Stop> {
        let token = self.core.begin(Some(args.into()), Thread::Caller)?;
        self.core.execute(token, Thread::Caller)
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
    pub fn cancel(&self) {
        let state = lock(&self.core.state);
        if matches!(state.phase, Phase::Running) {
            self.core.device.request_stop();
        }
    }

    fn spawn(&self, args: Option<Args>) -> Result<()> {
        let mut slot = lock(&self.thread);
        let token = self.core.begin(args, Thread::Own)?;
        let core = self.core.clone();
        let builder = thread::Builder::new().name(format!("SPE {}", self.id()));
        match builder.spawn(move || _ = core.execute(token, Thread::Own)) {
            Ok(thread) => {
                if let Some(previous) = slot.replace(thread) {
                    crate::join(previous);
                }
                Ok(())
            }
            Err(cause) => {
                let error = Error::system("start a thread for an SPE")(cause);
                self.core.publish(&Err(error.clone()), true);
                Err(error)
            }
        }
    }
}

impl Core {
    /// Claims the SPE for a run: a start with `args`, or else a resumption.
    fn begin(&self, args: Option<Args>, thread: Thread) -> Result<Token> {
        self.while_stopped(|state| {
            if state.program.is_none() {
                return Err(Error::NoProgram(self.device.id()));
            } else if args.is_none() && matches!(state.phase, Phase::Fresh) {
                return Err(Error::NotStarted(self.device.id()));
            }
            for buffer in args.iter().flat_map(|args| &args.buffers) {
                self.keep(buffer)?;
            }
            let token = self.device.prepare(args.map(|args| args.start), thread)?;
            if let Some(gang) = &self.gang {
                gang.note_run();
            }
            state.phase = Phase::Running;
            Ok(token)
        })
    }

    fn execute(&self, mut token: Token, thread: Thread) -> Result<Stop> {
        let run = || self.device.run(&mut token, &|code, operand| self.serve(code, operand));
        // Whoever waits for this run must hear of its end, whatever happens.
        let outcome = catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(Error::system("run an SPE")(io::Error::other("the back end panicked"))));
        self.publish(&outcome, thread == Thread::Caller);
        drop(token);
        outcome
    }

    fn publish(&self, outcome: &Result<Stop>, seen: bool) {
        let mut state = lock(&self.state);
        // Under the lock, so that whoever receives the event finds the context stopped.
        if let Some(feed) = self.feed.get() {
            feed.stopped(outcome.clone());
        }
        state.phase = Phase::Ended { outcome: outcome.clone(), seen };
        drop(state);
        self.machine.backend.notify();
    }
}
