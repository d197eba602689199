//! What the host sees of a command: its status, its times and its outcome.

pub(crate) mod graph;
pub(crate) mod list;
pub(crate) mod user;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ppu_host::internal::lock;

use self::graph::{Failure, Links};
use crate::device::DeviceThreads;
use crate::{Error, Machine, Result, waiting};

/// What a command does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CommandType {
    /// [`Queue::write`](crate::Queue::write).
    Write,
    /// [`Queue::read`](crate::Queue::read).
    Read,
    /// [`Queue::copy`](crate::Queue::copy).
    Copy,
    /// [`Queue::fill`](crate::Queue::fill).
    Fill,
    /// [`Queue::launch`](crate::Queue::launch).
    Launch,
    /// [`Queue::marker`](crate::Queue::marker).
    Marker,
    /// [`Queue::barrier`](crate::Queue::barrier).
    Barrier,
    /// Whatever a [`UserEvent`](crate::UserEvent) stands for.
    User,
}

impl fmt::Display for CommandType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            CommandType::Write => "write",
            CommandType::Read => "read",
            CommandType::Copy => "copy",
            CommandType::Fill => "fill",
            CommandType::Launch => "launch",
            CommandType::Marker => "marker",
            CommandType::Barrier => "barrier",
            CommandType::User => "user event",
        })
    }
}

/// How far a command has got. It only ever goes up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Status {
    /// It waits for other events, or for a flush.
    Queued,
    /// It waits only for the device.
    Submitted,
    /// It is being done.
    Running,
    /// It has ended without an error.
    Complete,
    /// It has ended with an [error](Event::error).
    Failed,
}

/// When a command reached each [`Status`], by the host's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Times {
    /// When it was enqueued.
    pub queued: Instant,
    /// When it had nothing left to wait for. Never, if something that it waited for failed.
    pub submitted: Option<Instant>,
    /// When the device began it.
    pub started: Option<Instant>,
    /// When it completed or failed.
    pub ended: Option<Instant>,
}

impl Times {
    /// How long it ran, once it has.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.ended? - self.started?)
    }
}

/// One command. Clones refer to the same one, from any thread; dropping them all does not stop it.
#[derive(Clone)]
pub struct Event(Arc<Inner>);

/// Where a command comes from.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) threads: Arc<DeviceThreads>,
    /// The queue's name. Its address tells queues of one name apart.
    pub(crate) queue: Arc<str>,
}

struct Inner {
    command_type: CommandType,
    origin: Origin,
    /// Shared with its failure, which may come before the user has named it.
    name: Arc<Mutex<String>>,
    /// Its number in the process-wide sequence of enqueues and failure reports.
    ordinal: u64,
    /// In a batched queue, the event that a flush completes.
    batch: Option<Event>,
    state: Mutex<State>,
    /// Whether the status is `Complete` or `Failed`, for polling without the lock.
    has_ended: AtomicBool,
}

type Callback = Box<dyn FnOnce(&Event) + Send>;

struct State {
    status: Status,
    times: Times,
    failure: Option<Arc<Failure>>,
    callbacks: Vec<(Status, Callback)>,
    waiters: usize,
    links: Links,
}

impl Event {
    /// What the command does.
    pub fn command_type(&self) -> CommandType {
        self.0.command_type
    }

    /// Its name in errors and [profiles](crate::Profile): at first the kernel's, or the command type's.
    pub fn name(&self) -> String {
        lock(&self.0.name).clone()
    }

    /// Renames it, for all its clones, and gives it back.
    pub fn named(self, name: impl Into<String>) -> Event {
        *lock(&self.0.name) = name.into();
        self
    }

    /// How far it has got.
    pub fn status(&self) -> Status {
        self.machine().note_caller();
        lock(&self.0.state).status
    }

    /// When it reached each status.
    pub fn times(&self) -> Times {
        lock(&self.0.state).times
    }

    /// Why it failed, if it has. Like [`wait`](Self::wait), this marks the failure as reported to the host.
    pub fn error(&self) -> Option<Error> {
        let failure = self.failure()?;
        let cause = failure.report();
        Some(if Arc::ptr_eq(&failure.name, &self.0.name) {
            cause
        } else {
            Error::Dependency { event: lock(&failure.name).clone(), cause: Box::new(cause) }
        })
    }

    /// Waits for it to end, after flushing it if it is in a batch.
    pub fn wait(&self) -> Result<()> {
        self.await_end(None)?;
        self.error().map_or(Ok(()), Err)
    }

    /// [`wait`](Self::wait), but fails with [`Error::TimedOut`] after `timeout`. The command goes on.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        if self.await_end(waiting::deadline(timeout))? {
            self.wait()
        } else {
            Err(Error::TimedOut(self.name()))
        }
    }

    /// Has `callback` called once, when the command is at `status` or past it, as it may be already. So one
    /// for [`Status::Complete`] is called on a failure too, and one for [`Status::Failed`] only then.
    ///
    /// A device's callbacks are called one at a time, on a thread that does nothing else. They may enqueue
    /// and wait. A wait for the event does not wait for them.
    pub fn on(&self, status: Status, callback: impl FnOnce(&Event) + Send + 'static) {
        let mut state = lock(&self.0.state);
        state.callbacks.push((status, Box::new(callback)));
        self.dispatch_callbacks(state);
    }

    /// Flushes its batch and waits for it to end. Gives `false` if `deadline` came first.
    pub(crate) fn await_end(&self, deadline: Option<Instant>) -> Result<bool> {
        self.machine().note_caller();
        self.flush();
        if self.has_ended() {
            return Ok(true);
        }
        lock(&self.0.state).waiters += 1;
        let what = || format!("`{}`, which cannot end; is a `UserEvent` incomplete?", self.name());
        let ended = self.machine().wait_until(deadline, what, || self.has_ended().then_some(()));
        lock(&self.0.state).waiters -= 1;
        Ok(ended?.is_some())
    }

    fn machine(&self) -> &Machine {
        &self.0.origin.threads.machine
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.has_ended.load(Ordering::Acquire)
    }

    pub(crate) fn queue_name(&self) -> &Arc<str> {
        &self.0.origin.queue
    }

    pub(crate) fn ordinal(&self) -> u64 {
        self.0.ordinal
    }
}

impl AsRef<Event> for Event {
    fn as_ref(&self) -> &Event {
        self
    }
}

/// Events are equal if they are clones.
impl PartialEq for Event {
    fn eq(&self, other: &Event) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Event {}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("name", &self.name())
            .field("command_type", &self.command_type())
            .field("status", &self.status())
            .finish()
    }
}
