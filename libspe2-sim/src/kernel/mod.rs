//! What Linux does for SPEs: contexts, their scheduling, `spu_run` and its faults.
//!
//! A program reaches it through one of two [`Interface`]s: our libspe2, or the simulated spufs.

mod context;
mod faults;
mod image;
pub(crate) mod proxy;
pub(crate) mod registers;
mod run;
mod scheduler;
mod shutdown;

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, Weak};

use ppu_host::session::Session;
use spe_sim::{FileAccess, Host, System};

use self::context::WakeupPool;
pub(crate) use self::context::{Context, FaultDelivery, Settings, Wakeups};
pub(crate) use self::run::{Run, RunEnd};
use self::scheduler::Scheduler;
pub(crate) use self::scheduler::{SCHEDULE_CHANGED, Scheduling};
use self::shutdown::BlockedCalls;
pub(crate) use self::shutdown::{FLUSH_LIMIT, OUTPUT_LOST};
use crate::call::{Attempt, Call};
use crate::event_count::Wait;
use crate::host::services::{Resources, Services};
use crate::host::{Exit, Process, Returned, Thread};
use crate::{Result, lock};

/// The functions through which a program uses the kernel.
pub(crate) trait Interface: Sync {
    fn kernel(&self) -> &'static Kernel;

    /// Carries out `call` as far as it can. Only a run blocks in here.
    fn dispatch(&'static self, call: &mut Call, thread: &Arc<dyn Thread>) -> Attempt;

    /// Carries out `call`, or returns what to wait for before the next attempt. A failed call's value is all
    /// ones.
    fn attempt(&'static self, call: &mut Call, thread: &Arc<dyn Thread>) -> Result<Returned, Wait> {
        let attempt = self.dispatch(call, thread);
        call.conclude(attempt)
    }
}

/// The SPEs of one program.
pub(crate) struct Kernel {
    pub(crate) process: Process,
    pub(crate) system: System,
    /// The number of SPEs in the machine. The program can create any number of contexts.
    pub(crate) spes: u32,
    pub(crate) scheduler: Scheduler,
    pub(crate) blocked_calls: BlockedCalls,
    session: Session,
    /// Turns deadlock detection off. The program's threads cannot be counted, so one of them may always
    /// unblock an SPE.
    _threads: Host,
    /// The number of SPEs that are running.
    running: AtomicU32,
    /// Held from providing a local store until an SPE has taken it. The program may die meanwhile.
    creating: Mutex<()>,
    /// In the order of their numbers.
    contexts: Mutex<Vec<Weak<Context>>>,
    wakeups: WakeupPool,
    resources: Resources,
    end_program: Box<dyn Fn(Exit) + Send + Sync>,
}

impl Kernel {
    pub(crate) fn new(
        process: Process,
        session: Session,
        spes: NonZeroU32,
        end_program: impl Fn(Exit) + Send + Sync + 'static,
    ) -> &'static Kernel {
        let system = System::with_address_space(session.options(), process.memory.clone());
        Box::leak(Box::new(Kernel {
            _threads: system.host(),
            system,
            session,
            spes: spes.get(),
            scheduler: Scheduler::new(spes.get() as usize),
            blocked_calls: BlockedCalls::default(),
            running: AtomicU32::new(0),
            creating: Mutex::default(),
            contexts: Mutex::default(),
            wakeups: WakeupPool::default(),
            resources: Resources::default(),
            end_program: Box::new(end_program),
            process,
        }))
    }

    fn contexts(&self) -> Vec<Arc<Context>> {
        lock(&self.contexts).iter().filter_map(Weak::upgrade).collect()
    }

    /// What serves an SPU's calls on `thread`. During a run, it serves those for which `serves` holds, given
    /// the code of the `stop` and the operand.
    pub(crate) fn services(
        &'static self,
        thread: &Arc<dyn Thread>,
        serves: impl Fn(u16, u32) -> bool + Send + Sync + 'static,
    ) -> Services {
        Services {
            process: &self.process,
            resources: &self.resources,
            thread: thread.clone(),
            sandboxed: matches!(self.session.file_access(), FileAccess::None),
            serves: Box::new(serves),
        }
    }

    /// Writes the tools' reports. SPEs may still be running.
    pub(crate) fn finish(&self) -> Result<(), ppu_host::session::Error> {
        self.print_stats();
        self.session.finish()
    }

    /// Prints the totals of the contexts that the program has not destroyed, if they were asked for.
    pub(crate) fn print_stats(&self) {
        self.contexts().iter().for_each(|context| context.print_stats());
    }

    /// Has the front end end the program, and blocks this thread until it has.
    pub(crate) fn end(&self, exit: Exit) -> ! {
        (self.end_program)(exit);
        loop {
            std::thread::park();
        }
    }
}
