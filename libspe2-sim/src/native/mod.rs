//! The front end inside an x86-64 program.
//!
//! A thread can be cancelled, or leave by `longjmp`, while it waits or calls the program back. The
//! functions that are on its stack then own nothing, and all others run with cancellation disabled.

mod caller;
mod ending;
mod exports;
mod instruction;
pub(crate) mod signals;

use std::ffi::{CString, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use spe_tools::Session;

use self::caller::Cancellation;
use crate::complain;
use crate::exchange::{CHANNELS, Channel, Exchange};
use crate::futex::Wait;
use crate::host::memory::Memory;
use crate::host::{Abi, Ending, Helpers, Process, Returned, Thread};
use crate::library::{Call, Library, cpu_info};

/// The end of a process's addresses. Beyond it, an access faults without saying where.
const ADDRESSES: u64 = 1 << 47;

static LIBRARY: LazyLock<&'static Library> = LazyLock::new(start);
/// Null until the first run, and in a new child of `fork`, which has none of our threads.
static EXCHANGE: AtomicPtr<Exchange> = AtomicPtr::new(std::ptr::null_mut());

fn start() -> &'static Library {
    let refuse = |message: String, status: u8| -> ! {
        complain(message);
        exit(Ending::Status(status))
    };
    let session = Session::from_env().unwrap_or_else(|error| refuse(error.to_string(), error.exit_status()));
    let spes = cpu_info::spes_from_env().unwrap_or_else(|message| refuse(message, 2));
    signals::take_over();
    let helpers = Helpers {
        sigaction: signals::exchange_action as *const () as u64,
        raise: signals::raise as *const () as u64,
        flush: ending::flush_streams as *const () as u64,
        default_handlers: exports::DEFAULT_HANDLERS.map(|handler| handler as *const () as u64),
    };
    // SAFETY: as on a Cell, the program answers for the addresses that it gives to SPEs. The handler is in place.
    let memory = unsafe { Memory::new(0, ADDRESSES, None) };
    let timeout = session.timeout();
    let library = Library::new(Process::new(Abi::X86_64, memory, helpers), session, spes, |ending| {
        conclude(ending);
        exit(ending)
    });
    ending::start(library, timeout);
    extern "C" fn at_exit() {
        ending::hold_exit();
        LIBRARY.print_stats();
    }
    extern "C" fn forget_threads() {
        EXCHANGE.store(std::ptr::null_mut(), SeqCst);
    }
    // SAFETY: the library is never unloaded.
    unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(forget_threads));
    }
    library
}

/// Writes the reports, and tells a debugger, in place of the handlers that `exit` would run.
fn conclude(ending: Ending) {
    LIBRARY.finish().unwrap_or_else(complain);
    spe_tools::internal::announce_exit(ending.status());
}

fn exit(ending: Ending) -> ! {
    match ending {
        Ending::Signal(number) => signals::die_of(number),
        // SAFETY: it only ends the process. The program's own handlers might wait for its SPEs.
        Ending::Status(status) => unsafe { libc::_exit(status.into()) },
    }
}

fn exchange() -> &'static Exchange {
    if EXCHANGE.load(SeqCst).is_null() {
        // SAFETY: a channel is made of atomic integers.
        let channels = unsafe { Box::<[Channel; CHANNELS]>::new_zeroed().assume_init() };
        let new = Box::into_raw(Box::new(Exchange::new(Box::leak(channels), *LIBRARY)));
        let _ = EXCHANGE.compare_exchange(std::ptr::null_mut(), new, SeqCst, SeqCst);
        ending::watch_this_process(*LIBRARY);
    }
    // SAFETY: it is not null now, and is never freed.
    unsafe { &*EXCHANGE.load(SeqCst) }
}

fn errno() -> *mut c_int {
    // SAFETY: it has no conditions.
    unsafe { libc::__errno_location() }
}

/// The thread that is executing.
struct Current;

impl Thread for Current {
    fn look_up(&self, name: &str) -> u64 {
        // SAFETY: the name is terminated.
        CString::new(name).map_or(0, |name| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as u64)
    }

    fn invoke(&self, function: u64, arguments: &[u64]) -> Returned {
        type Function = unsafe extern "C-unwind" fn(u64, ...) -> u64;
        let [a, b, c, d, e, f, g] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        // SAFETY: it is a C function of the program's, which takes what it needs of these arguments.
        unsafe {
            *errno() = 0;
            let value = std::mem::transmute::<u64, Function>(function)(a, b, c, d, e, f, g);
            Returned { value, errno: *errno() }
        }
    }
}

#[inline(never)]
fn attempt(call: &mut Call<'_>) -> Result<Returned, Wait> {
    static CURRENT: LazyLock<Arc<dyn Thread>> = LazyLock::new(|| Arc::new(Current));
    LIBRARY.attempt(call, &CURRENT)
}

/// Carries out the function `name` for the program. A failure's value is all ones.
fn enter(name: &'static str, given: &[u64]) -> u64 {
    let arguments = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: it is this thread's variable.
    let before = unsafe { *errno() };
    let cancellation = Cancellation::disable();
    let returned = loop {
        let returned = if name == "spe_context_run" {
            // The SPU gets a thread of ours, since only a sleeping thread learns that a signal came.
            caller::call(exchange(), name, &arguments, before, cancellation)
        } else {
            complete(Call::new(name, arguments, before), cancellation)
        };
        if returned.errno != libc::ERESTART || returned.value != u64::MAX {
            break returned;
        }
    };
    cancellation.restore();
    // SAFETY: as above.
    unsafe { *errno() = returned.errno };
    returned.value
}

/// [`enter`], for a function that reaches memory which may not be there.
fn enter_expecting_faults(name: &'static str, given: &[u64]) -> u64 {
    signals::expecting_faults(|| enter(name, given))
}

fn complete(mut call: Call<'_>, cancellation: Cancellation) -> Returned {
    loop {
        match attempt(&mut call) {
            Ok(returned) => return returned,
            Err(wait) => {
                let key = std::ptr::without_provenance_mut(note_blocked(&call));
                let sleep = || cancellation.allow_at_once(|| wait.sleep());
                call.interrupted = caller::with_cleanup(note_unblocked, key, sleep).is_err();
                note_unblocked(key);
            }
        }
    }
}

#[inline(never)]
fn note_blocked(call: &Call<'_>) -> usize {
    LIBRARY.blocked_calls.insert(call)
}

#[inline(never)]
extern "C" fn note_unblocked(key: *mut c_void) {
    LIBRARY.blocked_calls.remove(key.addr());
}
