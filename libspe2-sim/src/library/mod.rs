//! libspe2's rules: what each of its functions does, for any kind of program.
//!
//! No function here but `spe_context_run` blocks. One that has to wait says what for, and its front end
//! calls it again afterwards.

mod callbacks;
mod context;
pub(crate) mod cpu_info;
mod events;
mod gang;
mod image;
mod mailbox;
mod proxy;
mod run;
mod situation;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustix::io::Errno;
use spe_isa::LS_SIZE;
use spe_sim::internal::Opcode;
use spe_sim::{Ea, Host, SpeHandle, System};
use spe_tools::Session;

use self::callbacks::Callbacks;
use self::context::{Bells, Context};
use self::events::Handler;
use self::gang::Gang;
use self::situation::BlockedCalls;
pub(crate) use self::situation::{FLUSH_LIMIT, OUTPUT_LOST};
use crate::futex::Wait;
use crate::host::services::Resources;
use crate::host::{Arg, Ending, Libc, Process, Returned, Thread};
use crate::{Result, lock};

/// One call of a function, with its progress between attempts.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    name: &'a str,
    arguments: [u64; 7],
    /// What the caller's `errno` is to be if the call succeeds.
    errno: i32,
    /// Whether a signal has ended a wait.
    pub(crate) interrupted: bool,
    words_moved: u32,
    deadline: Option<Instant>,
}

impl Call<'_> {
    pub(crate) fn new(name: &str, arguments: [u64; 7], errno: i32) -> Call<'_> {
        Call { name, arguments, errno, interrupted: false, words_moved: 0, deadline: None }
    }
}

/// Why an attempt gave no result.
enum Refusal {
    Error(Errno),
    NotYet(Wait),
}

impl From<Errno> for Refusal {
    fn from(error: Errno) -> Refusal {
        Refusal::Error(error)
    }
}

type Attempt = Result<u64, Refusal>;

/// Objects by the addresses of the structures that stand for them in the program.
struct Table<T>(Mutex<HashMap<u64, Arc<T>>>);

impl<T> Table<T> {
    fn new() -> Table<T> {
        Table(Mutex::default())
    }

    fn insert(&self, libc: Libc<'_>, object: Arc<T>) -> Result<u64> {
        /// The largest is a 64-bit `struct spe_context` with its notice.
        const SIZE: u64 = mailbox::NOTICE_OFFSET + 1;
        let address = libc.pointer("calloc", &mut [Arg::Word(1), Arg::Word(SIZE)])?;
        lock(&self.0).insert(address, object);
        Ok(address)
    }

    fn get(&self, address: u64) -> Result<Arc<T>> {
        lock(&self.0).get(&address).cloned().ok_or(Errno::SRCH)
    }

    fn remove(&self, libc: Libc<'_>, address: u64) -> Result<Arc<T>> {
        let object = lock(&self.0).remove(&address).ok_or(Errno::SRCH)?;
        libc.free(address);
        Ok(object)
    }

    fn all(&self) -> Vec<Arc<T>> {
        lock(&self.0).values().cloned().collect()
    }
}

/// All that libspe2 keeps for one program.
pub(crate) struct Library {
    pub(crate) process: Process,
    session: Session,
    system: System,
    /// The program's threads are unknown, so one of them may always act and no deadlock is certain.
    _threads: Host,
    /// The number of SPEs that the program is told of. It can create any number of contexts.
    spes: u32,
    contexts: Table<Context>,
    gangs: Table<Gang>,
    handlers: Table<Handler>,
    images: Table<image::Mapping>,
    callbacks: Callbacks,
    resources: Resources,
    pub(crate) blocked_calls: BlockedCalls,
    /// Held from providing a local store until an SPE has taken it.
    creating: Mutex<()>,
    /// By the address of each local store that has been used.
    bells: Mutex<HashMap<Ea, &'static Bells>>,
    /// A bit for each 256 KiB below 4 GiB, set if mapped registers have ever begun there.
    windows: [AtomicU64; 256],
    end_program: Box<dyn Fn(Ending) + Send + Sync>,
}

impl Library {
    pub(crate) fn new(
        process: Process,
        session: Session,
        spes: NonZeroU32,
        end_program: impl Fn(Ending) + Send + Sync + 'static,
    ) -> &'static Library {
        let system = System::with_address_space(session.options(), process.memory.clone());
        Box::leak(Box::new(Library {
            _threads: system.host(),
            system,
            session,
            spes: spes.get(),
            contexts: Table::new(),
            gangs: Table::new(),
            handlers: Table::new(),
            images: Table::new(),
            callbacks: Callbacks::new(process.helpers.default_handlers),
            resources: Resources::default(),
            blocked_calls: BlockedCalls::default(),
            creating: Mutex::default(),
            bells: Mutex::default(),
            windows: [const { AtomicU64::new(0) }; 256],
            end_program: Box::new(end_program),
            process,
        }))
    }

    /// Takes `call` as far as it can go without waiting. A failure's value is all ones.
    pub(crate) fn attempt(
        &'static self,
        call: &mut Call<'_>,
        thread: &Arc<dyn Thread>,
    ) -> Result<Returned, Wait> {
        match self.dispatch(call, thread) {
            Ok(value) => Ok(Returned { value, errno: call.errno }),
            Err(Refusal::Error(error)) => Ok(Returned::failure(error)),
            Err(Refusal::NotYet(wait)) => Err(wait),
        }
    }

    fn dispatch(&'static self, call: &mut Call<'_>, thread: &Arc<dyn Thread>) -> Attempt {
        let libc = Libc { process: &self.process, thread: &**thread };
        let [a, b, c, d, e, f, ..] = call.arguments;
        let context = || self.contexts.get(a);
        let arguments = call.arguments;
        let proxy_dma = |opcode| self.proxy_dma(&*context()?, opcode, arguments);
        let count =
            |of: fn(&SpeHandle) -> u32| context().map(|context| self.polled(&context, of(&context.handle)));
        if call.name.starts_with("spe_callback") || call.name == "spe_cpu_info_get" {
            call.errno = 0;
        }
        let result = match call.name {
            "spe_context_create" => self.create_context(libc, a as u32, 0, b),
            "spe_context_create_affinity" if c == 0 => Err(Errno::SRCH),
            "spe_context_create_affinity" => self.create_context(libc, a as u32, b, c),
            "spe_context_destroy" => self.destroy_context(libc, a),
            "spe_context_run" => return self.run(&*context()?, call, thread),
            "spe_gang_context_create" => self.gangs.insert(libc, Arc::default()),
            "spe_gang_context_destroy" => self.gangs.remove(libc, a).map(|_| 0),
            "spe_cpu_info_get" => self.cpu_info(a as u32, b as i32),

            "spe_image_open" => self.open_image(libc, a),
            "spe_image_close" => self.close_image(libc, a),
            "spe_program_load" => self.load_program(&*context()?, b),

            "spe_stop_info_read" => self.read_stop_info(&*context()?, b),
            "spe_event_handler_create" => self.handlers.insert(libc, Arc::default()),
            "spe_event_handler_destroy" => self.handlers.remove(libc, a).map(|_| 0),
            "spe_event_handler_register" => self.register_events(&*self.handlers.get(a)?, b),
            "spe_event_handler_deregister" => self.deregister_events(&*self.handlers.get(a)?, b),
            "spe_event_wait" => return self.wait_for_events(&*self.handlers.get(a)?, call),

            "spe_mfcio_put" => proxy_dma(Opcode::PUT),
            "spe_mfcio_putb" => proxy_dma(Opcode::PUT.with_barrier()),
            "spe_mfcio_putf" => proxy_dma(Opcode::PUT.fenced()),
            "spe_mfcio_get" => proxy_dma(Opcode::GET),
            "spe_mfcio_getb" => proxy_dma(Opcode::GET.with_barrier()),
            "spe_mfcio_getf" => proxy_dma(Opcode::GET.fenced()),
            "spe_mfcio_tag_status_read" => self.read_tag_status(&*context()?, b as u32, c as u32, d),
            // Whatever has been sent to an SPE has arrived.
            "spe_mssync_start" | "spe_mssync_status" => context().map(|_| 0),

            "spe_out_mbox_read" => return self.read_outbound(&*context()?, call),
            "spe_out_intr_mbox_read" => return self.read_interrupt(&*context()?, call),
            "spe_in_mbox_write" => return self.write_inbound(&*context()?, call),
            "spe_out_mbox_status" => count(|spe| mailbox::outbound_count(spe, SpeHandle::has_outbound)),
            "spe_out_intr_mbox_status" => count(|spe| mailbox::outbound_count(spe, SpeHandle::has_interrupt)),
            "spe_in_mbox_status" => count(SpeHandle::inbound_free_after_reaction),
            "spe_signal_write" => self.signal(&*context()?, b as u32, c as u32),

            "spe_ls_area_get" => Ok(context()?.share_local_store()),
            "spe_ls_size_get" => context().map(|_| LS_SIZE.into()),
            "spe_ps_area_get" => context()?.problem_state_area(b as u32),

            "spe_callback_handler_register" => self.callbacks.register(a, b as u32, c as u32),
            "spe_callback_handler_deregister" => self.callbacks.deregister(a as u32),
            "spe_callback_handler_query" => self.callbacks.query(a as u32),

            // The front ends' own: a default callback that the program has called, trapped accesses, and
            // what QEMU gets wrong.
            "default_handler" => self.serve_for_program(thread, a as u16, b, c as u32),
            "load_register" => self.load_register(a, b as usize),
            "store_register" => self.store_register(a, b as usize, c),
            "correct_mapping" => self.process.memory.correct_mapping([a, b, c, d, e, f]),
            _ => Err(Errno::NOSYS),
        };
        Ok(result?)
    }

    /// Has the tools report. SPEs may still be running.
    pub(crate) fn finish(&self) -> Result<(), spe_tools::Error> {
        self.print_stats();
        self.session.finish()
    }

    /// Prints the totals of the contexts that the program has not destroyed, if they were asked for.
    pub(crate) fn print_stats(&self) {
        self.contexts.all().iter().for_each(|context| context.print_stats());
    }

    pub(crate) fn end(&self, ending: Ending) -> ! {
        (self.end_program)(ending);
        loop {
            std::thread::park();
        }
    }
}
