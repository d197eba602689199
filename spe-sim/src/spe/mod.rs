//! One SPE: an SPU with its channels, mailboxes, events and problem-state registers, and the loop that runs it.
//!
//! [`Spe`] belongs to the thread that runs it. What other threads reach is in `shared`, behind a [`SpeHandle`].

pub(crate) mod channel_state;
mod channels;
mod context;
pub(crate) mod environment;
mod events;
mod fast_channels;
pub mod gameos;
pub(crate) mod handle;
mod idle_loop;
mod linux;
mod load;
pub(crate) mod mailbox;
pub(crate) mod options;
mod overlap;
mod page_fault;
mod personality;
mod problem_state;
mod reaction;
pub(crate) mod replay;
mod run;
pub(crate) mod shared;
pub(crate) mod supervisor;
#[cfg(test)]
mod tests;
mod time;
mod turn;
mod waiting;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{fmt, io};

use spe_abi::calls::StandardHost;
use spe_abi::calls::services::HostServices;
use spe_isa::Quad;

use self::channels::Channels;
use self::environment::{Environment, ThreadRole};
use self::handle::SpeHandle;
use self::linux::Linux;
use self::page_fault::PageFaultHandler;
use self::personality::Personality;
use self::shared::Shared;
use self::supervisor::Supervisor;
use crate::cpu::engine::Executor;
use crate::cpu::spu::{PC_MASK, Spu};
use crate::memory::Buffer;
use crate::observe::Observer;
use crate::observe::probes::Probes;
use crate::observe::view::View;
use crate::sync::lock;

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
    spu: Box<Spu>,
    channels: Channels,
    executor: Executor,
    services: Option<Arc<dyn HostServices>>,
    /// The instruction count at which runs stop.
    budget_end: Option<u64>,
    host_calls: u64,
    /// The `argv` that the program has yet to fetch.
    argument_block: Option<Buffer>,
    personality: Arc<dyn Personality>,
    supervisor: Option<Box<dyn Supervisor>>,
    page_fault_handler: Option<PageFaultHandler>,
}

impl Spe {
    pub(crate) fn new(environment: &Arc<Environment>, id: u32) -> io::Result<Spe> {
        let (shared, options) = (Shared::new(environment, id)?, &environment.options);
        environment.held_puts.spes.fetch_add(1, Ordering::Relaxed);
        Ok(Spe {
            spu: Box::new(Spu::new(options.cpu)),
            executor: Executor::new(options.engine, options.register_accuracy()),
            services: None,
            budget_end: None,
            host_calls: 0,
            argument_block: None,
            personality: Arc::new(Linux),
            supervisor: None,
            page_fault_handler: None,
            channels: Channels::new(shared),
        })
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.channels.context.shared
    }

    /// The side of this SPE that other threads can use.
    pub fn handle(&self) -> SpeHandle {
        SpeHandle(self.shared().clone())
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
        self.spu.view(&**self.shared(), self.channels.context.image.as_ref())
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
        let mut registers = lock(&self.shared().registers);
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
        self.shared().environment.scheduler.enlist(self.shared().id, self.channels.context.clock());
    }

    /// Whether it takes turns with the others in a reproducible order: under a seed or an observer's clock.
    #[doc(hidden)]
    pub fn takes_turns(&self) -> bool {
        self.channels.context.takes_turns()
    }

    /// Attaches a tool.
    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.shared().is_observed.store(true, Ordering::Relaxed);
        self.channels.context.observers.push(observer);
        self.channels.context.refresh_observers();
    }

    /// The probes that its tools share.
    #[doc(hidden)]
    pub fn probes(&self) -> Arc<Probes> {
        self.shared().ls.probes().clone()
    }

    /// The first attached tool of this type.
    pub fn observer_mut<T: Observer>(&mut self) -> Option<&mut T> {
        self.channels
            .context
            .observers
            .iter_mut()
            .find_map(|tool| (&mut **tool as &mut dyn Any).downcast_mut())
    }

    /// Detaches the first tool of this type.
    pub fn take_observer<T: Observer>(&mut self) -> Option<Box<T>> {
        let context = &mut self.channels.context;
        let index = context.observers.iter().position(|tool| (&**tool as &dyn Any).is::<T>())?;
        let tool: Box<dyn Any> = context.observers.remove(index);
        context.refresh_observers();
        context.shared.is_observed.store(context.is_observed(), Ordering::Relaxed);
        tool.downcast().ok()
    }
}

impl Drop for Spe {
    fn drop(&mut self) {
        self.shared().environment.scheduler.leave(self.shared().id, ThreadRole::Other);
    }
}

impl fmt::Debug for Spe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spe").field("id", &self.shared().id).field("pc", &self.spu.pc).finish_non_exhaustive()
    }
}
