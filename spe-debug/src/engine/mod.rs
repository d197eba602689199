//! The debugger's engine. It prints nothing: a front end calls a [`Debugger`] and receives [`Event`]s.
//!
//! Each SPE is a thread, and all stop when one does. The engine owns none of them. An `agent` in each SPE
//! decides on that SPE's own thread whether to stop, and leaves a snapshot of its registers in the shared
//! `inferior` whenever it stops or waits. The front end works on those snapshots, and on local store itself.
//!
//! A front end's loop is [`Debugger::start`], and then [`Debugger::resume`] and [`Debugger::wait`] in turn.

mod access;
mod agent;
mod call;
mod condition;
mod control;
mod core_file;
mod error;
mod event;
mod history;
mod inferior;
mod inspect;
mod line_step;
mod link;
mod plan;
mod point_checker;
mod points;
mod puts;
mod recorder;
mod scheduler_lock;
mod state;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

pub(crate) use self::agent::FATAL_STOP_CODES;
pub(crate) use self::error::Error;
pub use self::event::Ending;
pub(crate) use self::event::{
    Access, Cause, Event, Exception, ExceptionKind, HistoryLimit, HostSignal, Reason, WatchHit,
};
use self::inferior::Inferior;
pub(crate) use self::inferior::ThreadId;
pub(crate) use self::inspect::{Channels, ThreadInfo, ThreadStatus};
pub use self::link::Link;
pub(crate) use self::plan::{Direction, Motion};
pub(crate) use self::points::{Location, Point, PointId, PointKind, PointOptions, Watch, WatchKind};
pub(crate) use self::scheduler_lock::SchedulerLocking;
pub(crate) use self::state::SpeState;

/// Runs a program to its end on the calling thread, with its SPEs attached through the link. It is given
/// the arguments of `Debugger::set_arguments`, if there were any.
pub type Launcher = dyn Fn(Link, Option<Vec<OsString>>) -> Ending + Send + Sync;

/// The debugger of one program, or of the SPEs in one host process.
///
/// Dropping it kills the program, unless that has been detached or is a host to which an editor attached.
pub struct Debugger {
    inferior: Arc<Inferior>,
    /// `None` inside a host program.
    launcher: Option<Arc<Launcher>>,
    arguments: Option<Vec<OsString>>,
    /// The thread on which the launcher is running.
    launched: Option<JoinHandle<()>>,
    /// The thread that is being shown at an earlier point of its history.
    past: Option<history::ReplayedThread>,
    /// The last motion, if it was one through history.
    replay_motion: Option<(ThreadId, history::ReplayMotion)>,
    put_cursor: Option<history::PutCursor>,
    /// Whether [`Self::start`] has returned. Until then [`Self::wait`] reports nothing, though a host's first
    /// SPE may have arrived.
    has_started: bool,
    on_drop: OnDrop,
    scheduler_locking: SchedulerLocking,
    /// If the threads come from a core file, the one that failed and the report of that.
    saved_failure: Option<(ThreadId, String)>,
}

/// What becomes of the program when its [`Debugger`] is dropped.
#[derive(Clone, Copy)]
pub(crate) enum OnDrop {
    Kill,
    Detach,
}

/// Stops the program from any thread, or from a signal handler.
#[derive(Clone)]
pub(crate) struct Interrupter(Arc<Inferior>);

impl Interrupter {
    /// Makes [`Debugger::wait`] return [`Reason::Interrupted`] within milliseconds, and ends a reverse motion
    /// early. It does nothing while the program is stopped. It only stores to an atomic, so it is
    /// async-signal-safe.
    pub(crate) fn interrupt(&self) {
        self.0.interrupt.store(true, Ordering::SeqCst);
    }
}
