//! Puts a debugger inside a host program, with its front end on a thread of its own.
//!
//! A process has at most one, whatever number of systems it simulates.

use std::ffi::c_int;
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::thread::JoinHandle;

use super::connection::Listener;
use super::console::{self, Console, Interaction, Outcome, Step};
use super::dap::DapServer;
use super::gdb::GdbServer;
use crate::engine::{Debugger, Ending, Link, OnDrop};
use crate::{lock, say};

/// The signals that a console takes for itself.
pub const CONSOLE_SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// What a shell reports for a process that was killed.
const KILLED: u8 = 137;

/// How the user is to reach a debugger inside a host program.
pub enum FrontEnd {
    /// The console, on the process's standard streams.
    Console {
        /// The commands to run first.
        commands: Vec<String>,
        /// Whether more are read after those.
        interaction: Interaction,
    },
    /// GDB's remote protocol, on this TCP address.
    Gdb(SocketAddr),
    /// The Debug Adapter Protocol, on this TCP address.
    Dap(SocketAddr),
}

impl FrontEnd {
    /// Waits for a remote client to connect, so that the host runs nothing before it can be debugged.
    fn connect(self) -> io::Result<FrontEndMain> {
        let accept = |address| Listener::open(Some(address))?.accept();
        // A failed connection means that the client has left, so a server's errors are dropped.
        Ok(match self {
            FrontEnd::Console { commands, interaction } => {
                Box::new(move |debugger| run_console(debugger, commands, interaction))
            }
            FrontEnd::Gdb(address) => {
                let (input, output) = accept(address)?;
                Box::new(move |debugger| {
                    drop(GdbServer::start(debugger).map(|server| server.serve(input, output)));
                    KILLED
                })
            }
            FrontEnd::Dap(address) => {
                let (input, output) = accept(address)?;
                Box::new(move |debugger| {
                    drop(DapServer::hosted(debugger).serve(input, output));
                    KILLED
                })
            }
        })
    }
}

/// Runs a front end until the user leaves. Returns the process's exit status, in case it was killed.
type FrontEndMain = Box<dyn FnOnce(Debugger) -> u8 + Send>;

struct Attached {
    link: Link,
    /// The id of the process that runs the front end. A child of `fork` has none.
    process: u32,
    front_end: Option<JoinHandle<u8>>,
    /// Ends a host that has more processes than this one, as under `spe exec`.
    killer: Option<Box<dyn FnOnce(u8) + Send>>,
}

static ATTACHED: Mutex<Option<Attached>> = Mutex::new(None);

/// Returns the process's debugger, and starts it with `front_end` on the first call. A child of `fork` has none.
pub fn attach(front_end: FrontEnd) -> io::Result<Option<Link>> {
    let mut attached = lock(&ATTACHED);
    if let Some(attached) = &*attached {
        return Ok((attached.process == std::process::id()).then(|| attached.link.clone()));
    }
    let signals = if matches!(front_end, FrontEnd::Console { .. }) { &CONSOLE_SIGNALS[..] } else { &[] };
    let on_drop = if matches!(front_end, FrontEnd::Dap(_)) { OnDrop::Detach } else { OnDrop::Kill };
    let front_end = front_end.connect()?;
    let (debugger, link) = Debugger::hosted(on_drop);
    let thread_link = link.clone();
    let thread = spawn_with_signals(signals, move || {
        let status = front_end(debugger);
        if thread_link.is_killing() {
            kill_host(status);
        }
        status
    });
    let front_end = Some(thread?);
    *attached = Some(Attached { link: link.clone(), process: std::process::id(), front_end, killer: None });
    watch_for_exit();
    Ok(Some(link))
}

fn run_console(mut debugger: Debugger, commands: Vec<String>, interaction: Interaction) -> u8 {
    // The host keeps the terminal until an SPE starts.
    if debugger.start().is_err() {
        say("The program has ended without running an SPE.");
        return 0;
    }
    let mut console = Console::new(debugger);
    let _signals =
        console.catch_signals().inspect_err(|error| say(format_args!("Cannot catch Ctrl-C: {error}.")));
    let commands = ["starti".into()].into_iter().chain(commands);
    match console.run_on_terminal(&Vec::from_iter(commands.map(Step::Command)), interaction) {
        Err(console::Error::Quit(Some(status))) => status,
        _ => console.outcome().failure().filter(|_| interaction == Interaction::Batch).unwrap_or(0),
    }
}

/// Starts a thread with every signal blocked but `signals`, so that it takes none of the host's.
fn spawn_with_signals(
    signals: &[c_int],
    work: impl FnOnce() -> u8 + Send + 'static,
) -> io::Result<JoinHandle<u8>> {
    /// Faults and job control concern the thread that causes them, so these stay unblocked.
    const OWN: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGTTIN, libc::SIGTTOU];
    // SAFETY: the sets are plain data, and the calling thread gets its mask back.
    unsafe {
        let [mut blocked, mut before] = std::mem::zeroed::<[libc::sigset_t; 2]>();
        libc::sigfillset(&mut blocked);
        signals.iter().chain(&OWN).for_each(|&signal| _ = libc::sigdelset(&mut blocked, signal));
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        let thread = std::thread::Builder::new().name("debugger".into()).stack_size(8 << 20).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        thread
    }
}

fn kill_host(status: u8) {
    let killer = lock(&ATTACHED).as_mut().and_then(|attached| attached.killer.take());
    match killer {
        Some(kill) => kill(status),
        // SAFETY: it only ends the process. The host's own exit handlers might wait for its SPEs.
        None => unsafe { libc::_exit(status.into()) },
    }
}

/// Has an attached debugger call `killer`, with an exit status, in place of ending the process itself.
pub fn set_host_killer(killer: impl FnOnce(u8) + Send + 'static) {
    if let Some(attached) = &mut *lock(&ATTACHED) {
        attached.killer = Some(Box::new(killer));
    }
}

/// Tells an attached debugger that the host has ended, and waits until its front end has reported that.
/// Returns the status to exit with.
///
/// `exit` calls this. A process that ends in another way must call it itself.
pub fn announce_exit(status: u8) -> u8 {
    let mut attached = lock(&ATTACHED);
    let Some(own) = attached.as_mut().filter(|attached| attached.process == std::process::id()) else {
        return status;
    };
    let (link, front_end) = (own.link.clone(), own.front_end.take());
    drop(attached);
    link.end(Ending { status, message: None });
    let front_end_status = front_end.and_then(|thread| thread.join().ok());
    front_end_status
        .filter(|&front_end_status| front_end_status == Outcome::EXCEPTION_STATUS)
        .unwrap_or(status)
}

#[cfg(target_env = "gnu")]
fn watch_for_exit() {
    use std::ffi::c_void;
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        let front_end_status = announce_exit(status as u8);
        if front_end_status != status as u8 {
            // SAFETY: glibc lets a handler call `exit`, and goes on to the other handlers.
            unsafe { libc::exit(front_end_status.into()) };
        }
    }
    // SAFETY: the handler may run on any thread, and no library that holds this code is ever unloaded.
    unsafe { on_exit(exiting, std::ptr::null_mut()) };
}

/// Other C libraries do not pass the status to an exit handler.
#[cfg(not(target_env = "gnu"))]
fn watch_for_exit() {
    extern "C" fn exiting() {
        announce_exit(0);
    }
    // SAFETY: the handler may run on any thread, and the C library runs it before unloading this code.
    unsafe { libc::atexit(exiting) };
}
