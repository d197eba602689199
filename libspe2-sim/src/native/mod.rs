//! The front end inside an x86-64 program.
//!
//! A thread can be cancelled, or leave by `longjmp`, while it waits or calls the program back. Neither runs
//! Rust destructors, so the functions that are then on its stack hold nothing that needs dropping. All other
//! work is done with cancellation disabled, in functions marked `#[inline(never)]` to keep their locals out
//! of those frames.

mod cancellation;
mod client;
mod exports;
mod instruction;
mod shutdown;
mod thread;

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use ppu_host::session::Session;

use self::cancellation::{Cancellation, with_cleanup};
use self::instruction::emulate_access;
use self::thread::{Current, errno};
use crate::call::{Call, Function};
use crate::event_count::Wait;
use crate::host::memory::Memory;
use crate::host::{Abi, Exit, Helpers, Process, Returned, Thread};
use crate::kernel::{Interface, Kernel};
use crate::library::{Library, cpu_info};
use crate::rpc::{SLOTS, Server, Slot};
use crate::{print_error, signals};

/// The size of a process's address space. An access beyond it faults without reporting its address.
const ADDRESS_LIMIT: u64 = 1 << 47;

static LIBRARY: LazyLock<&'static Library> = LazyLock::new(start);
/// Null until the first run, and in a new child of `fork`, which has none of our threads.
static SERVER: AtomicPtr<Server> = AtomicPtr::new(std::ptr::null_mut());

fn start() -> &'static Library {
    let fail = |message: String, status: u8| -> ! {
        print_error(message);
        shutdown::exit(Exit::Status(status))
    };
    let session = Session::from_env().unwrap_or_else(|error| fail(error.to_string(), error.exit_status()));
    let spes = cpu_info::spes_from_env(cpu_info::CELL_SPES).unwrap_or_else(|message| fail(message, 2));
    signals::install_fault_handler();
    let helpers = Helpers {
        sigaction: signals::exchange_action as *const () as u64,
        raise: signals::raise as *const () as u64,
        flush: shutdown::flush_streams as *const () as u64,
        default_handlers: exports::DEFAULT_HANDLERS.map(|handler| handler as *const () as u64),
    };
    // SAFETY: as on a Cell, the program is responsible for the addresses that it gives to SPEs. The fault
    // handler is installed.
    let memory = unsafe { Memory::new(0, ADDRESS_LIMIT, None) };
    let timeout = session.timeout();
    let kernel = Kernel::new(Process::new(Abi::X86_64, memory, helpers), session, spes, |how| {
        shutdown::write_reports(LIBRARY.kernel, how);
        shutdown::exit(how)
    });
    shutdown::start(kernel, timeout);
    signals::install_fatal_handler(signals::Hooks {
        emulate_access,
        on_fatal_signal: shutdown::on_fatal_signal,
    });
    extern "C" fn at_exit() {
        shutdown::block_exit_during_shutdown();
        LIBRARY.kernel.print_stats();
    }
    extern "C" fn forget_threads() {
        SERVER.store(std::ptr::null_mut(), SeqCst);
    }
    // SAFETY: the library is never unloaded.
    unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(forget_threads));
    }
    Library::new(kernel)
}

fn server() -> &'static Server {
    if SERVER.load(SeqCst).is_null() {
        // SAFETY: a slot consists of atomic integers, for which zeroes are valid.
        let slots = unsafe { Box::<[Slot; SLOTS]>::new_zeroed().assume_init() };
        let new = Box::into_raw(Box::new(Server::new(Box::leak(slots), *LIBRARY, |thread, _| thread)));
        let _ = SERVER.compare_exchange(std::ptr::null_mut(), new, SeqCst, SeqCst);
        shutdown::watch_this_process(LIBRARY.kernel);
    }
    // SAFETY: it is not null now, and is never freed.
    unsafe { &*SERVER.load(SeqCst) }
}

#[inline(never)]
fn attempt(call: &mut Call) -> Result<Returned, Wait> {
    static CURRENT: LazyLock<Arc<dyn Thread>> = LazyLock::new(|| Arc::new(Current));
    LIBRARY.attempt(call, &CURRENT)
}

/// Carries out `function` for the program. A failure's value is all ones.
fn enter(function: Function, given: &[u64]) -> u64 {
    let arguments = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: it is this thread's variable.
    let errno_before = unsafe { *errno() };
    let cancellation = Cancellation::disable();
    let returned = loop {
        let returned = if function == Function::ContextRun {
            // The SPU runs on a server thread while this one sleeps, since only a sleeping thread can tell
            // that a signal handler ran.
            client::call(server(), function, &arguments, errno_before, cancellation)
        } else {
            complete(Call::new(function, arguments, errno_before), cancellation)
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

/// [`enter`], for a function that accesses memory which may be unmapped.
fn enter_with_fault_recovery(function: Function, given: &[u64]) -> u64 {
    signals::with_fault_recovery(|| enter(function, given))
}

/// Attempts `call` on this thread until it has a result, sleeping between attempts.
fn complete(mut call: Call, cancellation: Cancellation) -> Returned {
    loop {
        match attempt(&mut call) {
            Ok(returned) => return returned,
            Err(wait) => {
                let key = std::ptr::without_provenance_mut(record_blocked(&call));
                let sleep = || cancellation.allow_asynchronously(|| wait.sleep());
                call.interrupted = with_cleanup(record_unblocked, key, sleep).is_err();
                record_unblocked(key);
            }
        }
    }
}

#[inline(never)]
fn record_blocked(call: &Call) -> usize {
    LIBRARY.kernel.blocked_calls.insert(call)
}

#[inline(never)]
extern "C" fn record_unblocked(key: *mut c_void) {
    LIBRARY.kernel.blocked_calls.remove(key.addr());
}
