//! Queues of commands, and the order among those.

pub(crate) mod builder;
pub(crate) mod capacity;
pub(crate) mod transfer;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use ppu_host::internal::lock;

use self::capacity::Capacity;
use crate::event::Origin;
use crate::event::graph::{DependencyKind, Work};
use crate::kernel::launch::Launch;
use crate::{Args, CommandType, Device, Event, Kernel, NdRange, QueueBuilder, Result, WaitList};

/// A stream of commands for a [`Device`]. Clones refer to the same one, from any thread.
///
/// Each command is checked, takes a copy of its values, keeps its buffers alive, and gives an [`Event`] at
/// once. Only when the queue is [full](Self::room) does it first wait for another to end.
///
/// A failure propagates to the commands that wait for it, which then do not run. In an in-order queue those
/// are all that follow, until the failure has been reported to the host by [`Event::wait`], [`Event::error`]
/// or [`finish`](Self::finish). What is enqueued after that runs as usual.
#[derive(Clone)]
pub struct Queue {
    shared: Arc<Shared>,
    awaited: WaitList,
}

struct Shared {
    origin: Origin,
    capacity: Arc<Capacity>,
    state: Mutex<State>,
    settings: QueueBuilder,
}

#[derive(Default)]
struct State {
    /// What the next command follows: the last command if they are in order, or else the last barrier.
    fence: Option<Event>,
    /// The last marker or barrier that waits for all the commands before it.
    checkpoint: Option<Event>,
    /// Every command that is unfinished or has an unreported failure. Others remain until the list is pruned.
    open: Vec<Event>,
    /// The length at which `open` is next pruned.
    prune_at: usize,
    batch: Option<Event>,
    recorded: WaitList,
}

impl Queue {
    fn new(settings: QueueBuilder) -> Queue {
        let origin =
            Origin { threads: settings.device.threads().clone(), queue: settings.name.as_str().into() };
        let capacity = Capacity::new(settings.device.machine(), settings.capacity);
        let shared = Arc::new(Shared { origin, capacity, state: Mutex::default(), settings });
        Queue { shared, awaited: WaitList::new() }
    }

    /// The device that it feeds.
    pub fn device(&self) -> &Device {
        &self.shared.settings.device
    }

    /// The same queue, with a wait list: every command enqueued through the result also waits for `events`,
    /// which may be of any queue, and fails if one of them does.
    #[must_use = "only commands that are enqueued through the result wait"]
    pub fn after(&self, events: impl IntoIterator<Item: AsRef<Event>>) -> Queue {
        let mut queue = self.clone();
        queue.awaited.extend(events);
        queue
    }

    /// Runs `kernel` once for each item of `range`, on as many SPEs as it has groups.
    ///
    /// `range` is a number, an array of up to three, or an [`NdRange`]. `args` is a tuple of what converts to
    /// an [`Arg`](crate::Arg). Nothing is enqueued if they do not suit the kernel, or do not fit in local store.
    pub fn launch<const D: usize>(
        &self,
        kernel: &Kernel,
        range: impl Into<NdRange<D>>,
        args: impl Into<Args>,
    ) -> Result<Event> {
        let launch = Launch::new(self.device(), kernel, range.into().widen(), args.into())?;
        Ok(self.enqueue(CommandType::Launch, Work::Launch(Box::new(launch))))
    }

    /// An event that ends after its [wait list](Self::after), or with none, after all earlier commands.
    pub fn marker(&self) -> Event {
        self.enqueue(CommandType::Marker, Work::Nothing)
    }

    /// A [`marker`](Self::marker) that all later commands wait for.
    pub fn barrier(&self) -> Event {
        self.enqueue(CommandType::Barrier, Work::Nothing)
    }

    /// Submits the commands that a [batched](QueueBuilder::batched) queue holds back; on other queues it does
    /// nothing. It never waits.
    pub fn flush(&self) {
        self.shared.flush();
    }

    /// Flushes, and waits until all the commands enqueued so far have ended. It gives the first failure among
    /// them that had not been reported to the host, and marks them all as reported.
    pub fn finish(&self) -> Result<()> {
        let open = {
            let mut state = lock(&self.shared.state);
            state.prune();
            state.open.clone()
        };
        // The newest command is likely to end last, so waiting for it first makes this thread sleep only
        // once.
        open.iter().rev().try_for_each(|event| event.await_end(None).map(drop))?;
        let unreported =
            open.iter().filter(|event| event.failure().is_some_and(|failure| !failure.is_reported()));
        unreported.map(Event::wait).fold(Ok(()), Result::and)
    }

    /// How many more commands it would take without waiting.
    pub fn room(&self) -> usize {
        self.shared.capacity.free()
    }

    /// The events of its commands since the last call, if it [records](QueueBuilder::record) them.
    pub fn take_events(&self) -> WaitList {
        mem::take(&mut lock(&self.shared.state).recorded)
    }

    fn enqueue(&self, command_type: CommandType, work: Work) -> Event {
        let Shared { origin, settings, state, capacity } = &*self.shared;
        self.device().machine().note_caller();
        let (permit, deadlock) = match capacity.acquire(|| self.shared.flush()) {
            Ok(permit) => (Some(permit), None),
            Err(deadlock) => (None, Some(deadlock)),
        };
        let mut state = lock(state);
        let batch = settings.batched.then(|| state.current_batch(origin));
        let event = Event::new(origin.clone(), command_type, work, permit, batch.clone());
        batch.iter().chain(&state.fence).for_each(|earlier| event.depend_on(earlier, DependencyKind::Order));
        let is_barrier = command_type == CommandType::Barrier;
        let waits_for_all = (is_barrier || command_type == CommandType::Marker) && self.awaited.is_empty();
        if waits_for_all && !settings.in_order {
            state.make_checkpoint(&event);
        }
        if is_barrier || settings.in_order {
            state.fence = Some(event.clone());
        }
        if state.open.len() >= state.prune_at {
            state.prune();
        }
        state.open.push(event.clone());
        if settings.records {
            state.recorded.push(&event);
        }
        drop(state);
        self.awaited.iter().for_each(|earlier| event.depend_on(earlier, DependencyKind::WaitList));
        match deadlock {
            None => event.release(),
            Some(deadlock) => event.end(Err(deadlock)),
        }
        if settings.batched {
            // A thread that waits for room must flush the new batch.
            capacity.wake_waiters();
        }
        event
    }
}

impl Shared {
    fn flush(&self) {
        let batch = lock(&self.state).batch.take();
        batch.inspect(|batch| batch.end(Ok(())));
    }
}

impl State {
    fn current_batch(&mut self, origin: &Origin) -> Event {
        self.batch.take_if(|batch| batch.has_ended());
        let begin = || Event::new(origin.clone(), CommandType::User, Work::Nothing, None, None);
        self.batch.get_or_insert_with(begin).clone()
    }

    /// Makes `event` wait for every earlier command. The last checkpoint stands for the unfinished ones before
    /// it, or a queue full of markers would need a link for every pair.
    fn make_checkpoint(&mut self, event: &Event) {
        let covered = self.checkpoint.replace(event.clone()).map_or(0, |last| last.ordinal());
        let uncovered = self.open.iter().filter(|open| open.ordinal() >= covered || open.has_ended());
        uncovered.for_each(|earlier| event.depend_on(earlier, DependencyKind::Order));
    }

    /// Keeps the unfinished commands, and for each unreported failure the first command that has it.
    fn prune(&mut self) {
        let mut failures = HashSet::new();
        self.open.retain(|event| {
            !event.has_ended()
                || event
                    .failure()
                    .is_some_and(|failure| !failure.is_reported() && failures.insert(Arc::as_ptr(&failure)))
        });
        self.prune_at = 2 * self.open.len() + 16;
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.flush();
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.shared.settings.name;
        f.debug_struct("Queue").field("name", name).field("room", &self.room()).finish_non_exhaustive()
    }
}
