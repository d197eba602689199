//! One SPE, as the thread that runs it sees it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use spe_isa::Quad;

use super::channels::Channels;
use super::port::Port;
use super::random::Random;
use crate::assist::HostServices;
use crate::engine::Runner;
use crate::spu::{PC_MASK, Spu};
use crate::{Buffer, ChannelState, Observer, SpeHandle, StandardHost, View, lock};

/// Totals since an SPE was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Instructions completed.
    pub instructions: u64,
    /// MFC commands issued by the SPU.
    pub dma_commands: u64,
    /// The bytes that they moved.
    pub dma_bytes: u64,
    /// Library calls that the host served.
    pub host_calls: u64,
}

/// A Synergistic Processor Element. Load a program, start it, and call [`Spe::run`] on any thread.
pub struct Spe {
    pub(super) spu: Box<Spu>,
    pub(super) channels: Channels,
    pub(super) runner: Runner,
    pub(super) services: Option<Arc<dyn HostServices>>,
    /// The instruction count at which runs stop.
    pub(super) budget_end: Option<u64>,
    /// Under a seed, chooses the lengths of turns.
    pub(super) turns: Option<Random>,
    pub(super) host_calls: u64,
    pub(super) argument_block: Option<Buffer>,
    /// Present in a GameOS thread.
    pub(super) gameos: Option<super::gameos::Recipient>,
    pub(super) supervisor: Option<Box<dyn super::supervisor::Supervisor>>,
}

impl Spe {
    pub(super) fn new(port: Arc<Port>) -> Spe {
        let options = &port.system.options;
        Spe {
            spu: Box::new(Spu::new(options.cpu)),
            runner: Runner::new(options),
            services: None,
            budget_end: None,
            turns: options.seed.map(|seed| Random::new(seed, !u64::from(port.id))),
            host_calls: 0,
            argument_block: None,
            gameos: None,
            supervisor: None,
            channels: Channels::new(port),
        }
    }

    pub(super) fn port(&self) -> &Arc<Port> {
        &self.channels.hook.port
    }

    /// The side of this SPE that other threads can use.
    pub fn handle(&self) -> SpeHandle {
        SpeHandle(self.port().clone())
    }

    /// Has `host` serve the program's library calls. Without one, each ends the run with
    /// [`Stop::Call`](crate::Stop::Call).
    pub fn set_library_host(&mut self, host: Option<Arc<StandardHost>>) {
        self.services = host.map(|host| host as Arc<dyn HostServices>);
    }

    /// Lets this many more instructions run, in any number of runs, before
    /// [`Stop::BudgetSpent`](crate::Stop::BudgetSpent). A budget of 1 is a single step.
    pub fn set_budget(&mut self, instructions: Option<u64>) {
        self.budget_end = instructions.map(|more| self.spu.retired.saturating_add(more));
    }

    /// The registers, local store and program, for reading.
    pub fn view(&self) -> View<'_> {
        View { spu: &self.spu, port: self.port(), image: self.channels.hook.image.as_ref() }
    }

    /// The registers, for writing.
    pub fn registers_mut(&mut self) -> &mut [Quad; 128] {
        &mut self.spu.regs
    }

    /// The hardware's next-PC register: where the SPU resumes, plus 1 if interrupts are enabled.
    pub fn next_pc(&self) -> u32 {
        self.spu.pc | u32::from(self.spu.interrupts_enabled)
    }

    /// Writes [`Self::next_pc`].
    pub fn set_next_pc(&mut self, next_pc: u32) {
        self.spu.pc = next_pc & PC_MASK;
        self.spu.interrupts_enabled = next_pc & 1 != 0;
        let mut registers = lock(&self.port().registers);
        (registers.next_pc, registers.next_pc_written) = (self.next_pc(), false);
    }

    /// What it has done so far.
    pub fn stats(&self) -> Stats {
        Stats {
            instructions: self.spu.retired,
            dma_commands: self.channels.mfc.issued,
            dma_bytes: self.channels.mfc.bytes_moved,
            host_calls: self.host_calls,
        }
    }

    /// Counts this SPE as running from now on; [`Self::run`] must follow, or the SPE be dropped.
    ///
    /// Call it before handing the SPE to a new thread, so that the others are not taken to be deadlocked
    /// meanwhile. Under a seed or the timing model, SPEs that are all enlisted before any runs
    /// interleave reproducibly.
    pub fn enlist(&mut self) {
        self.port().system.scheduler.enlist(self.port().id, self.channels.hook.clock());
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Spe {
    /// Whether it takes turns with the others in a reproducible order: under a seed or an observer's clock.
    pub fn takes_turns(&self) -> bool {
        self.turns.is_some() || self.channels.hook.has_clock()
    }

    /// Attaches a tool.
    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.port().observed.store(true, Ordering::Relaxed);
        self.channels.hook.observers.push(observer);
        self.channels.hook.survey();
    }

    /// The first attached tool of this type.
    pub fn observer_mut<T: Observer>(&mut self) -> Option<&mut T> {
        self.channels.hook.observers.iter_mut().find_map(|tool| (&mut **tool as &mut dyn Any).downcast_mut())
    }

    /// Detaches the first tool of this type.
    pub fn take_observer<T: Observer>(&mut self) -> Option<Box<T>> {
        let hook = &mut self.channels.hook;
        let index = hook.observers.iter().position(|tool| (&**tool as &dyn Any).is::<T>())?;
        let tool: Box<dyn Any> = hook.observers.remove(index);
        hook.survey();
        hook.port.observed.store(hook.is_observed(), Ordering::Relaxed);
        tool.downcast().ok()
    }

    /// The mailboxes, signals, events and DMA queue.
    pub fn channel_state(&mut self) -> ChannelState {
        self.channels.state(&self.spu)
    }
}

/// Makes runs end with [`Stop::Observer`](crate::Stop::Observer) before any instruction at one of these
/// addresses, except the first of a run. From the first call on, all registers are exact at every stop.
pub fn set_breakpoints(spe: &mut Spe, addresses: &[u32]) {
    spe.spu.breakpoints.set(addresses);
    spe.runner.restarted();
}

impl Drop for Spe {
    fn drop(&mut self) {
        self.port().system.scheduler.leave(self.port().id, 0);
    }
}

impl fmt::Debug for Spe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spe").field("id", &self.port().id).field("pc", &self.spu.pc).finish_non_exhaustive()
    }
}
