//! The semantics of libspe2's functions, for any kind of host program.
//!
//! Only `spe_context_run` blocks here. Any other function that has to wait returns a
//! [`Wait`](crate::event_count::Wait), on which its front end sleeps before it attempts the call again.

mod callbacks;
mod context;
pub(crate) mod cpu_info;
mod dispatch;
mod events;
mod gang;
mod handles;
mod image;
mod mailbox;
mod poll_flags;
mod problem_state;
mod proxy;
mod run;
mod stop_info;

use self::callbacks::Callbacks;
use self::context::Context;
use self::events::Handler;
use self::gang::Gang;
use self::handles::HandleTable;
use self::problem_state::MappedAreas;
use crate::host::Process;
use crate::kernel::Kernel;

/// The state of libspe2 for one program.
pub(crate) struct Library {
    pub(crate) kernel: &'static Kernel,
    process: &'static Process,
    contexts: HandleTable<Context>,
    gangs: HandleTable<Gang>,
    handlers: HandleTable<Handler>,
    images: HandleTable<image::Mapping>,
    callbacks: Callbacks,
    mapped_areas: MappedAreas,
}

impl Library {
    pub(crate) fn new(kernel: &'static Kernel) -> &'static Library {
        Box::leak(Box::new(Library {
            kernel,
            process: &kernel.process,
            contexts: HandleTable::new(),
            gangs: HandleTable::new(),
            handlers: HandleTable::new(),
            images: HandleTable::new(),
            callbacks: Callbacks::new(kernel.process.helpers.default_handlers),
            mapped_areas: MappedAreas::new(),
        }))
    }
}
