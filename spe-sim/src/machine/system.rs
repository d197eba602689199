//! A set of SPEs that share an address space, and the host threads around them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::{Duration, Instant};
use std::{fmt, io};

use spe_isa::Cpu;

use super::load::PlacedImages;
use super::port::Port;
use super::scheduler::Scheduler;
use crate::memory::map::{Memory, Mmu};
use crate::memory::{AddressSpace, LINE_SIZE, Registered};
use crate::{Buffer, Deadlock, DmaError, Ea, Engine, Spe, Stop};

/// When a queued MFC command moves its data. Fences and barriers hold under each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completion {
    /// As it is issued.
    Immediate,
    /// When the SPU waits for it, or else tens of thousands of instructions later.
    Late,
    /// After a delay that the seed chooses.
    Random,
}

/// How a [`System`] simulates.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What executes instructions.
    pub engine: Engine,
    /// Which chip's SPU is simulated.
    pub cpu: Cpu,
    /// With a seed, SPEs take turns in a reproducible order, and their clocks follow simulated time, in
    /// which an instruction takes one cycle.
    pub seed: Option<u64>,
    /// By default [`Completion::Random`] with a seed and [`Completion::Immediate`] without.
    pub completion: Option<Completion>,
    /// The most main storage that programs may allocate through libea; 1 GiB by default.
    pub heap_limit: u64,
    /// Makes the JIT keep every register exact at every store. That matters only to a function that, with no
    /// `sync`, rewrites itself to read a register which it would otherwise have overwritten first.
    pub strict_code: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            engine: Engine::default(),
            cpu: Cpu::default(),
            seed: None,
            completion: None,
            heap_limit: 1 << 30,
            strict_code: false,
        }
    }
}

impl Options {
    pub(crate) fn completion(&self) -> Completion {
        self.completion.unwrap_or(if self.seed.is_some() {
            Completion::Random
        } else {
            Completion::Immediate
        })
    }
}

pub(crate) struct Shared {
    pub(crate) options: Options,
    pub(crate) memory: Arc<Memory>,
    pub(crate) scheduler: Scheduler,
    pub(crate) images: PlacedImages,
    next_id: AtomicU32,
}

/// A simulated Cell with any number of SPEs. Clones refer to the same one.
#[derive(Clone)]
pub struct System(pub(super) Arc<Shared>);

impl System {
    /// A system whose DMA reaches only its own buffers and SPEs.
    pub fn new(options: Options) -> System {
        System::with_address_space(options, Arc::new(Registered::default()))
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// A stopped SPE with zeroed registers and local store.
    pub fn create_spe(&self) -> io::Result<Spe> {
        Ok(Spe::new(Port::new(&self.0, self.0.next_id.fetch_add(1, Ordering::Relaxed))?))
    }

    /// `len` zeroed bytes that SPEs can reach.
    pub fn allocate(&self, len: usize) -> io::Result<Buffer> {
        Buffer::new(&self.0.memory.space, len, LINE_SIZE)
    }

    /// Waits until `ready` gives a value or `timeout` passes. `ready` is asked again after every change to
    /// a mailbox, signal or proxy tag, whenever an SPE stops, and on [`Self::notify`].
    pub fn wait_until<T>(&self, timeout: Option<Duration>, ready: impl FnMut() -> Option<T>) -> Option<T> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.0.scheduler.host_wait(false, deadline, ready).ok().flatten()
    }

    /// Declares a host thread that may yet act on the SPEs. With none declared, a deadlock is reported as
    /// soon as every running SPE is blocked.
    pub fn host(&self) -> Host {
        self.0.scheduler.add_host();
        Host(self.0.clone())
    }

    /// Makes waiting host threads test their conditions again.
    pub fn notify(&self) {
        fence(Ordering::SeqCst);
        self.0.scheduler.wake_hosts();
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl System {
    pub fn with_address_space(options: Options, space: Arc<dyn AddressSpace>) -> System {
        System(Arc::new(Shared {
            memory: Arc::new(Memory::new(space, options.heap_limit)),
            scheduler: Scheduler::new(options.seed),
            images: PlacedImages::default(),
            next_id: 0.into(),
            options,
        }))
    }

    /// Reads whatever DMA would find at `ea`.
    pub fn read(&self, ea: Ea, bytes: &mut [u8]) -> Result<(), DmaError> {
        Mmu::new(&self.0.memory).read(ea, bytes)
    }

    /// Writes whatever DMA would find at `ea`.
    pub fn write(&self, ea: Ea, bytes: &[u8]) -> Result<(), DmaError> {
        Mmu::new(&self.0.memory).write(ea, bytes)
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("System").field(self.options()).finish()
    }
}

/// Stands for one host thread. No deadlock is reported while it lives, except while it is inside one of
/// its own methods. A front end that cannot know its host's threads keeps one for ever.
pub struct Host(Arc<Shared>);

impl Host {
    /// [`System::wait_until`] with no time-out, which fails if nobody is left to make `ready` true.
    pub fn wait_until<T>(&mut self, ready: impl FnMut() -> Option<T>) -> Result<T, Deadlock> {
        Ok(self.0.scheduler.host_wait(true, None, ready)?.expect("only a deadline ends a wait with nothing"))
    }

    /// [`Spe::run`], during which this thread can do nothing else.
    pub fn run(&mut self, spe: &mut Spe) -> Stop {
        spe.run_for_hosts(usize::from(Arc::ptr_eq(&self.0, &spe.port().system)))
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
