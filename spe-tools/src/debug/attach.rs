//! Puts a debugger inside a host program, with its front end on a thread of its own.
//!
//! A process has at most one, whatever number of systems it simulates.

use std::ffi::c_int;
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::thread::JoinHandle;

use super::connection::{Listener, socket_address};
use super::console::{self, Console, Outcome, Step};
use super::dap::DapServer;
use super::gdb::GdbServer;
use super::{Debugger, Ending, Link};
use crate::{Error, lock, say};

/// The signals that a console takes for itself.
pub const CONSOLE_SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

const CONSOLE_OPTIONS: [&str; 3] = ["debug", "debug_ex", "debug_batch"];
/// What a shell reports for a process that was killed.
const KILLED: u8 = 137;

/// The options that attach a debugger.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Attaching (for the SPEs of a host program)")]
pub(crate) struct AttachArgs {
    /// Stop at the first SPE's first instruction, and take debugger commands from standard input
    #[arg(long)]
    debug: bool,
    /// Debug, and execute this command first; may be repeated
    #[arg(long, value_name = "COMMAND")]
    debug_ex: Vec<String>,
    /// Debug, and end the program once those commands are done
    #[arg(long)]
    debug_batch: bool,
    /// Wait for GDB on this TCP port of 127.0.0.1, or of the address given
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = socket_address, conflicts_with_all = CONSOLE_OPTIONS)]
    gdbserver: Option<SocketAddr>,
    /// Wait there for an editor, which speaks the Debug Adapter Protocol
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = socket_address, conflicts_with_all = CONSOLE_OPTIONS, conflicts_with = "gdbserver")]
    dap: Option<SocketAddr>,
}

impl AttachArgs {
    pub(crate) fn wants_console(&self) -> bool {
        self.debug || self.debug_batch || !self.debug_ex.is_empty()
    }

    /// One that has a client waits for it here, so that the host runs nothing unseen.
    fn front_end(&self) -> io::Result<FrontEnd> {
        let args = self.clone();
        let Some(address) = self.gdbserver.or(self.dap) else {
            return Ok(Box::new(move |debugger| converse(debugger, &args)));
        };
        let (input, output) = Listener::open(Some(address))?.accept()?;
        Ok(Box::new(move |debugger| {
            // A connection that fails is a client that has left.
            match args.dap {
                Some(_) => drop(DapServer::hosted(debugger).serve(input, output)),
                None => drop(GdbServer::start(debugger).map(|server| server.serve(input, output))),
            }
            KILLED
        }))
    }
}

/// Gives the status with which the process is to end, if it turns out to have been killed.
type FrontEnd = Box<dyn FnOnce(Debugger) -> u8 + Send>;

struct Attached {
    link: Link,
    /// A child of `fork` has no front end.
    process: u32,
    front_end: Option<JoinHandle<u8>>,
    /// Ends a host that is more than this process.
    killer: Option<Box<dyn FnOnce(u8) + Send>>,
}

static ATTACHED: Mutex<Option<Attached>> = Mutex::new(None);

/// The process's debugger, which is started if `args` are the first to ask for one.
pub(crate) fn attach(args: &AttachArgs) -> Result<Option<Link>, Error> {
    if !args.wants_console() && args.gdbserver.or(args.dap).is_none() {
        return Ok(None);
    }
    let mut attached = lock(&ATTACHED);
    if let Some(attached) = &*attached {
        return Ok((attached.process == std::process::id()).then(|| attached.link.clone()));
    }
    let front_end = args.front_end().map_err(Error::Debugger)?;
    let (debugger, link) = Debugger::hosted(args.dap.is_none());
    let its_link = link.clone();
    let signals = if args.wants_console() { &CONSOLE_SIGNALS[..] } else { &[] };
    let thread = spawn_taking(signals, move || {
        let status = front_end(debugger);
        if its_link.is_killing() {
            kill_host(status);
        }
        status
    });
    let front_end = Some(thread.map_err(Error::Debugger)?);
    *attached = Some(Attached { link: link.clone(), process: std::process::id(), front_end, killer: None });
    watch_for_exit();
    Ok(Some(link))
}

fn converse(mut debugger: Debugger, args: &AttachArgs) -> u8 {
    // Until an SPE starts, the terminal is the host's.
    if debugger.start().is_err() {
        say("The program has ended without running an SPE.");
        return 0;
    }
    let mut console = Console::new(debugger);
    let _signals =
        console.catch_signals().inspect_err(|error| say(format_args!("Cannot catch Ctrl-C: {error}.")));
    let commands = ["starti".into()].into_iter().chain(args.debug_ex.iter().cloned());
    match console.converse(&Vec::from_iter(commands.map(Step::Command)), args.debug_batch) {
        Err(console::Error::Quit(Some(status))) => status,
        _ => console.outcome().failure().filter(|_| args.debug_batch).unwrap_or(0),
    }
}

/// Starts a thread that is given none of the host's signals but `signals`.
fn spawn_taking(signals: &[c_int], work: impl FnOnce() -> u8 + Send + 'static) -> io::Result<JoinHandle<u8>> {
    /// Those of faults and of job control concern the thread that causes them.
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

/// Tells an attached debugger that the host has ended, and waits until its front end has said so. It is
/// called at `exit`; a process that ends in another way has to call it. It gives the status to exit with.
pub fn announce_exit(status: u8) -> u8 {
    let mut attached = lock(&ATTACHED);
    let Some(own) = attached.as_mut().filter(|attached| attached.process == std::process::id()) else {
        return status;
    };
    let (link, front_end) = (own.link.clone(), own.front_end.take());
    drop(attached);
    link.end(Ending { status, message: None });
    let verdict = front_end.and_then(|thread| thread.join().ok());
    verdict.filter(|&verdict| verdict == Outcome::TROUBLE).unwrap_or(status)
}

#[cfg(target_env = "gnu")]
fn watch_for_exit() {
    use std::ffi::c_void;
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        let verdict = announce_exit(status as u8);
        if verdict != status as u8 {
            // SAFETY: glibc lets a handler call `exit`, and goes on to the other handlers.
            unsafe { libc::exit(verdict.into()) };
        }
    }
    // SAFETY: the handler may run on any thread, and no library that holds this code is ever unloaded.
    unsafe { on_exit(exiting, std::ptr::null_mut()) };
}

/// Only glibc tells a handler the status.
#[cfg(not(target_env = "gnu"))]
fn watch_for_exit() {
    extern "C" fn exiting() {
        announce_exit(0);
    }
    // SAFETY: the handler may run on any thread, and the C library runs it before unloading this code.
    unsafe { libc::atexit(exiting) };
}
