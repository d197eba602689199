//! The semantics of libspe2's functions, for any kind of host program.
//!
//! Only `spe_context_run` blocks here. Any other function that has to wait returns a
//! [`Wait`](crate::event_count::Wait), on which its front end sleeps before it attempts the call again.

mod call;
mod callbacks;
mod context;
pub(crate) mod cpu_info;
mod dispatch;
mod events;
mod function;
mod gang;
mod handles;
mod image;
mod mailbox;
mod poll_flags;
mod problem_state;
mod proxy;
mod run;
mod shutdown;
mod stop_info;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

use ppu_host::session::Session;
use spe_sim::{Ea, Host, System};

pub(crate) use self::call::Call;
use self::callbacks::Callbacks;
use self::context::{Context, Wakeups};
use self::events::Handler;
pub(crate) use self::function::Function;
use self::gang::Gang;
use self::handles::HandleTable;
use self::problem_state::MappedAreas;
use self::shutdown::BlockedCalls;
pub(crate) use self::shutdown::{FLUSH_LIMIT, OUTPUT_LOST};
use crate::Result;
use crate::host::services::Resources;
use crate::host::{Exit, Process};

/// The state of libspe2 for one program.
pub(crate) struct Library {
    pub(crate) process: Process,
    session: Session,
    system: System,
    /// Turns deadlock detection off. The program's threads cannot be counted, so one of them may always
    /// unblock an SPE.
    _threads: Host,
    /// The number of SPEs that `spe_cpu_info_get` reports. The program can create any number of contexts.
    spes: u32,
    /// The number of SPEs that are running.
    running: AtomicU32,
    contexts: HandleTable<Context>,
    gangs: HandleTable<Gang>,
    handlers: HandleTable<Handler>,
    images: HandleTable<image::Mapping>,
    callbacks: Callbacks,
    resources: Resources,
    pub(crate) blocked_calls: BlockedCalls,
    /// Held from providing a local store until an SPE has taken it.
    creating: Mutex<()>,
    /// The wake-ups of each local store that has been used, by its address.
    wakeups: Mutex<HashMap<Ea, &'static Wakeups>>,
    mapped_areas: MappedAreas,
    end_program: Box<dyn Fn(Exit) + Send + Sync>,
}

impl Library {
    pub(crate) fn new(
        process: Process,
        session: Session,
        spes: NonZeroU32,
        end_program: impl Fn(Exit) + Send + Sync + 'static,
    ) -> &'static Library {
        let system = System::with_address_space(session.options(), process.memory.clone());
        Box::leak(Box::new(Library {
            _threads: system.host(),
            system,
            session,
            spes: spes.get(),
            running: AtomicU32::new(0),
            contexts: HandleTable::new(),
            gangs: HandleTable::new(),
            handlers: HandleTable::new(),
            images: HandleTable::new(),
            callbacks: Callbacks::new(process.helpers.default_handlers),
            resources: Resources::default(),
            blocked_calls: BlockedCalls::default(),
            creating: Mutex::default(),
            wakeups: Mutex::default(),
            mapped_areas: MappedAreas::new(),
            end_program: Box::new(end_program),
            process,
        }))
    }

    /// Writes the tools' reports. SPEs may still be running.
    pub(crate) fn finish(&self) -> Result<(), ppu_host::session::Error> {
        self.print_stats();
        self.session.finish()
    }

    /// Prints the totals of the contexts that the program has not destroyed, if they were asked for.
    pub(crate) fn print_stats(&self) {
        self.contexts.all().iter().for_each(|context| context.print_stats());
    }

    /// Has the front end end the program, and blocks this thread until it has.
    pub(crate) fn end(&self, exit: Exit) -> ! {
        (self.end_program)(exit);
        loop {
            std::thread::park();
        }
    }
}
