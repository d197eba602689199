//! A set of SPEs that share an address space, and the host threads around them.

pub(crate) mod scheduler;
pub(crate) mod start_barrier;
pub(crate) mod time_limit;
mod turn_queue;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::{Duration, Instant};
use std::{fmt, io};

use self::scheduler::ThreadScheduler;
use self::scheduler::host_turns::Pause;
use crate::memory::map::Memory;
use crate::memory::{AddressSpace, Buffer, BufferSpace, LINE_SIZE};
use crate::observe::deadlock::Deadlock;
use crate::observe::stop::Stop;
use crate::spe::Spe;
use crate::spe::environment::{Environment, Scheduler, ThreadRole};
use crate::spe::options::Options;

/// A simulated Cell with any number of SPEs. Clones refer to the same one.
#[derive(Clone)]
pub struct System {
    environment: Arc<Environment>,
    scheduler: Arc<ThreadScheduler>,
    next_id: Arc<AtomicU32>,
}

impl System {
    /// A system whose DMA reaches only its own buffers and SPEs.
    pub fn new(options: Options) -> System {
        System::with_address_space(options, Arc::new(BufferSpace::default()))
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.environment.options
    }

    /// A stopped SPE with zeroed registers and local store.
    pub fn create_spe(&self) -> io::Result<Spe> {
        Spe::new(&self.environment, self.next_id.fetch_add(1, Ordering::Relaxed))
    }

    /// `len` zeroed bytes that SPEs can reach.
    pub fn allocate(&self, len: usize) -> io::Result<Buffer> {
        Buffer::new(&self.environment.memory.space, len, LINE_SIZE)
    }

    /// Waits until `ready` gives a value or `timeout` passes. `ready` is asked again after every change to
    /// a mailbox, signal or proxy tag, whenever an SPE stops, and on [`Self::notify`].
    pub fn wait_until<T>(&self, timeout: Option<Duration>, ready: impl FnMut() -> Option<T>) -> Option<T> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.scheduler.host_wait(ThreadRole::Other, deadline, ready).ok().flatten()
    }

    /// Declares a host thread that may yet act on the SPEs. With none declared, a deadlock is reported as
    /// soon as every running SPE is blocked.
    pub fn host(&self) -> Host {
        self.scheduler.add_host();
        Host(self.clone())
    }

    /// Makes waiting host threads test their conditions again.
    pub fn notify(&self) {
        fence(Ordering::SeqCst);
        self.scheduler.wake_hosts();
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl System {
    pub fn with_address_space(options: Options, space: Arc<dyn AddressSpace>) -> System {
        let memory = Arc::new(Memory::new(space, options.heap_limit));
        let scheduler = Arc::new(ThreadScheduler::new(options.seed));
        let environment = Arc::new(Environment::new(options, memory, scheduler.clone()));
        System { environment, scheduler, next_id: Arc::default() }
    }

    /// Declares host threads that prevent the report of a deadlock, but take no turns.
    pub fn bystander(&self) -> Bystander {
        let host = self.host();
        self.scheduler.add_bystanders(1);
        Bystander(host)
    }

    /// From now on, no SPE that takes turns begins one while a [`Host`] is awake.
    pub fn begin_host_turns(&self) {
        self.scheduler.set_host_turns(true);
    }

    /// Undoes [`Self::begin_host_turns`].
    pub fn end_host_turns(&self) {
        self.scheduler.set_host_turns(false);
    }

    /// For a thread that has one awake [`Host`]: waits until it may act. Returns `false` after `deadline`.
    pub fn await_pause(&self, pause: Pause, deadline: Option<Instant>) -> bool {
        self.scheduler.await_pause(pause, deadline)
    }

    /// Lets one turn begin although a [`Host`] is awake, and says whether any SPE wanted it.
    pub fn pass_host_turn(&self) -> bool {
        self.scheduler.pass_host_turn()
    }

    /// Whether an SPE could run, but waits for a [`Host`] to sleep.
    pub fn is_turn_withheld(&self) -> bool {
        self.scheduler.is_turn_withheld()
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("System").field(self.options()).finish()
    }
}

/// Stands for one host thread. No deadlock is reported while it lives, except while it is inside one of
/// its own methods. A front end that cannot know its host's threads keeps one for ever.
pub struct Host(System);

impl Host {
    /// [`System::wait_until`] with no time-out, which fails if nobody is left to make `ready` true.
    pub fn wait_until<T>(&mut self, ready: impl FnMut() -> Option<T>) -> Result<T, Deadlock> {
        Ok(self.wait_before(None, ready)?.expect("only a deadline ends a wait with nothing"))
    }

    /// [`Self::wait_until`], which gives `None` once `deadline` has passed.
    #[doc(hidden)]
    pub fn wait_before<T>(
        &mut self,
        deadline: Option<Instant>,
        ready: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>, Deadlock> {
        self.0.scheduler.host_wait(ThreadRole::DeclaredHost, deadline, ready)
    }

    /// [`Spe::run`], during which this thread can do nothing else.
    pub fn run(&mut self, spe: &mut Spe) -> Stop {
        let is_own = Arc::ptr_eq(&self.0.environment, &spe.shared().environment);
        spe.run_as(if is_own { ThreadRole::DeclaredHost } else { ThreadRole::Other })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.0.scheduler.remove_host();
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Host")
    }
}

/// See [`System::bystander`].
pub struct Bystander(Host);

impl Drop for Bystander {
    fn drop(&mut self) {
        self.0.0.scheduler.add_bystanders(-1);
    }
}
