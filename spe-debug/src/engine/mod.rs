//! The debugger's engine. It prints nothing: a front end calls a [`Debugger`] and is told of [`Event`]s.
//!
//! Each SPE is a thread, and all stop when one does. The engine owns none of them. An `agent` inside each
//! run decides on that SPE's own thread whether to stop, and leaves a copy of its registers in the `world`
//! whenever it stops or waits. The front end works on those copies, and on local store itself.
//!
//! A front end's loop is [`Debugger::start`], and then [`Debugger::resume`] and [`Debugger::wait`] in turn.

mod agent;
mod condition;
mod control;
mod error;
mod event;
mod history;
mod inspect;
mod line_step;
mod lookout;
mod plan;
mod points;
mod recorder;
mod state;
#[cfg(test)]
mod tests;
mod world;

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

pub(crate) use self::error::Error;
pub use self::event::Ending;
pub(crate) use self::event::{
    Access, Cause, Event, HistoryLimit, HostSignal, Reason, Trouble, TroubleKind, WatchHit,
};
pub(crate) use self::inspect::{Channels, ThreadInfo, ThreadStatus};
pub(crate) use self::plan::{Direction, Motion};
pub(crate) use self::points::{Location, Point, PointId, PointKind, PointOptions, Watch, WatchKind};
pub(crate) use self::state::SpeState;
pub use self::world::Link;
pub(crate) use self::world::ThreadId;
use self::world::World;

/// Runs a program to its end on the calling thread, with its SPEs attached through the link. It is given
/// the arguments of `Debugger::set_arguments`, if there were any.
pub type Launcher = dyn Fn(Link, Option<Vec<OsString>>) -> Ending + Send + Sync;

/// The debugger of one program, or of the SPEs in one host process.
///
/// Dropping it kills the program, unless that has been detached or is a host to which an editor attached.
pub struct Debugger {
    world: Arc<World>,
    /// Absent inside a host program.
    launcher: Option<Arc<Launcher>>,
    arguments: Option<Vec<OsString>>,
    /// The thread on which the launcher is running.
    launched: Option<JoinHandle<()>>,
    /// The thread that is being shown at an earlier point of its history.
    past: Option<history::Past>,
    /// The last motion, if it was one through history.
    errand: Option<(ThreadId, history::Errand)>,
    /// A host's first SPE may arrive before [`Self::start`], which is the one to announce it.
    has_started: bool,
    on_drop: OnDrop,
}

/// What becomes of the program when its [`Debugger`] is dropped.
#[derive(Clone, Copy)]
pub(crate) enum OnDrop {
    Kill,
    Detach,
}

/// Stops the program from any thread, or from a signal handler.
#[derive(Clone)]
pub(crate) struct Interrupter(Arc<World>);

impl Interrupter {
    /// Makes [`Debugger::wait`] give [`Reason::Interrupted`] within milliseconds, and cuts a reverse motion
    /// short. It does nothing while the program is stopped. It only stores to an atomic.
    pub(crate) fn interrupt(&self) {
        self.0.interrupt.store(true, Ordering::SeqCst);
    }
}
