//! The connection to the running guest: the table that it shares with us, and the thread that answers its
//! doorbell.

use std::io::{self, Read};
use std::num::NonZeroU32;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use ppu_host::session::Session;
use ppu_host::session::internal::Termination;
use spe_sim::Report;
use spe_sim::internal::TimeLimit;

use super::illegal::IllegalInstruction;
use super::seccomp::Listener;
use super::{InterfaceKind, static_thread};
use crate::host::memory::{Emulator, Memory};
use crate::host::{Abi, Exit, Helpers, Process};
use crate::kernel::{Interface, Kernel};
use crate::library::Library;
use crate::rpc::{Adapter, SLOTS, Server, SharedU32, SharedU64, Slot};
use crate::spufs::Spufs;
use crate::{print_error, threads};

/// The address in this process of the guest's address 0, far from where Linux places mappings by default.
pub(super) const GUEST_BASE: usize = 1 << 44;

impl Abi {
    /// The size of a guest's address space. QEMU reserves all of it, so a wild pointer cannot reach our
    /// memory.
    pub(super) fn address_limit(self) -> u64 {
        if self == Abi::PowerPc32 { 1 << 32 } else { 1 << 40 }
    }
}

/// `struct table` of `guest/shim.h`.
#[repr(C)]
struct SharedTable {
    /// The guest increments it after it sets `fatal_signal`, or a slot's `wants_server` or `interrupted`.
    doorbell: SharedU32,
    /// The signal by which the guest will end once its streams are flushed, or 0.
    fatal_signal: SharedU32,
    /// Set to make the guest's flusher thread flush the streams and end the guest.
    flush_wanted: SharedU32,
    sigaction: SharedU64,
    raise: SharedU64,
    flush: SharedU64,
    default_handlers: [SharedU64; 3],
    read: SharedU64,
    illegal: IllegalInstruction,
    slots: [Slot; SLOTS],
}

pub(super) struct Guest {
    pub(super) process_id: libc::pid_t,
    abi: Abi,
    session: Session,
    spes: NonZeroU32,
    interface: InterfaceKind,
    /// Set once a dynamic guest's preloaded library has started, and from the start for a static guest.
    kernel: OnceLock<&'static Kernel>,
    /// The table of that library, which can flush the guest's streams and explain its signals.
    table: OnceLock<&'static SharedTable>,
    /// When the guest was told to end, or was found to be ending.
    pub(super) shutdown_start: OnceLock<Instant>,
    /// The exit status, if we ended the program.
    pub(super) forced_status: OnceLock<u8>,
}

impl Guest {
    pub(super) fn new(
        process_id: libc::pid_t,
        abi: Abi,
        session: Session,
        spes: NonZeroU32,
        interface: InterfaceKind,
    ) -> Guest {
        Guest {
            process_id,
            abi,
            session,
            spes,
            interface,
            kernel: OnceLock::new(),
            table: OnceLock::new(),
            shutdown_start: OnceLock::new(),
            forced_status: OnceLock::new(),
        }
    }

    pub(super) fn send_signal(&self, signal: i32) {
        // SAFETY: it takes no pointer. The child is reaped only as this process ends, so its id is not given to another.
        unsafe { libc::kill(self.process_id, signal) };
    }

    /// Kills the guest, and records the status with which `spe exec` is to exit.
    pub(super) fn end(&self, exit: Exit) {
        self.forced_status.get_or_init(|| match exit {
            Exit::Status(status) => status,
            Exit::Signal(_) => 125,
        });
        self.send_signal(libc::SIGKILL);
    }

    /// Stops the SPEs and has the guest flush its streams and end, unless a signal is ending it already.
    pub(super) fn time_out(&self, limit: TimeLimit) -> Option<Report> {
        let report = match (self.kernel.get(), self.table.get()) {
            (Some(kernel), Some(table)) if table.fatal_signal.compare_and_set(0, libc::SIGKILL as u32) => {
                self.forced_status.get_or_init(|| Exit::TIMEOUT.status());
                let report = kernel.stop_and_describe(limit.report(), self.interface.run_function());
                table.flush_wanted.replace(1);
                table.flush_wanted.wake_all();
                Some(report)
            }
            (Some(_), Some(_)) => None,
            (Some(kernel), None) => {
                let report = kernel.stop_and_describe(limit.report(), self.interface.run_function());
                self.end(Exit::TIMEOUT);
                Some(report)
            }
            (None, _) => {
                self.end(Exit::TIMEOUT);
                Some(Report::new("timed out before the program had started"))
            }
        };
        self.shutdown_start.get_or_init(Instant::now);
        report
    }

    /// The signal that has begun to end the guest, even if the guest then exited before the signal took
    /// effect.
    pub(super) fn fatal_signal(&self) -> Option<i32> {
        self.table
            .get()
            .map(|table| table.fatal_signal.get() as i32)
            .filter(|signal| (1..=libc::SIGRTMAX()).contains(signal))
    }

    pub(super) fn explain_signal(&self, signal: i32) -> Report {
        let report = Report::new(Termination(signal).to_string());
        let Some(kernel) = self.kernel.get() else { return report };
        let report = match (signal, self.table.get()) {
            (libc::SIGILL, Some(table)) => table.illegal.explain(report, self.abi),
            (libc::SIGBUS, None) => {
                report.note("here, a static program cannot load from or store to `psmap` itself")
            }
            _ => report,
        };
        let report = kernel.stop_and_describe(report, self.interface.run_function());
        if self.fatal_signal().is_some() {
            report
        } else {
            report.note("the program had no chance to flush its streams")
        }
    }

    /// Writes the reports.
    pub(super) fn finish(&self) -> Result<(), ppu_host::session::Error> {
        self.kernel.get().map_or_else(|| self.session.finish(), |kernel| kernel.finish())
    }

    /// Reaps a guest that has ended. Not every container has an init process that would.
    pub(super) fn reap(&self) {
        // SAFETY: the status is not asked for.
        unsafe { libc::waitpid(self.process_id, std::ptr::null_mut(), libc::WNOHANG) };
    }

    /// Serves a dynamic guest, whose library writes the address of its table to `socket`. Returns only if the
    /// guest ends before that, as when a library is missing.
    pub(super) fn serve_dynamic(self: Arc<Guest>, mut socket: UnixStream) {
        let mut handshake = [0; 8];
        let Ok(()) = socket.read_exact(&mut handshake) else { return };
        let Some(table) = self.table_at(u64::from_be_bytes(handshake)) else { return };
        let helpers = Helpers {
            sigaction: table.sigaction.get(),
            raise: table.raise.get(),
            flush: table.flush.get(),
            default_handlers: table.default_handlers.each_ref().map(SharedU64::get),
        };
        self.table.get_or_init(|| table);
        let kernel = self.start_kernel(helpers, table.read.get());
        let interface: &dyn Interface =
            match self.interface.mount_point().map(|path| Spufs::new(kernel, path.into())) {
                None => Library::new(kernel),
                Some(Ok(spufs)) => spufs,
                Some(Err(error)) => return self.fail(format_args!("cannot mount spufs: {error}")),
            };
        self.answer_doorbell(table, interface, |thread, _| thread);
    }

    /// Starts to serve a static guest, which makes its table at its first `spu_create`.
    pub(super) fn serve_static(self: Arc<Guest>, listener: OwnedFd, mount_point: &Path) -> io::Result<()> {
        let kernel = self.start_kernel(static_thread::helpers(), static_thread::address_of("read"));
        let spufs = Spufs::new(kernel, mount_point.into())?;
        Listener::start(listener, self.process_id, spufs, move |address| {
            let (guest, Some(table)) = (self.clone(), self.table_at(address)) else { return };
            if let Err(error) =
                threads::spawn("doorbell", move || guest.answer_doorbell(table, spufs, static_thread::adapt))
            {
                self.fail(format_args!("cannot start a thread: {error}"));
            }
        })
    }

    fn fail(&self, message: impl std::fmt::Display) {
        print_error(message);
        self.end(Exit::FAULT);
    }

    fn table_at(&self, address: u64) -> Option<&'static SharedTable> {
        if address > self.abi.address_limit() - size_of::<SharedTable>() as u64
            || !address.is_multiple_of(align_of::<SharedTable>() as u64)
        {
            self.fail("the program has overwritten its connection to spe");
            return None;
        }
        // SAFETY: the guest has mapped the table there and never unmaps it, and it consists of atomic
        // integers.
        Some(unsafe { &*std::ptr::with_exposed_provenance(GUEST_BASE + address as usize) })
    }

    /// `read` is the address of the guest's function of that name.
    fn start_kernel(self: &Arc<Guest>, helpers: Helpers, read: u64) -> &'static Kernel {
        let emulator = Emulator::new(self.process_id, read);
        // SAFETY: QEMU reserves the range for the guest, and our fault handler is installed.
        let memory = unsafe { Memory::new(GUEST_BASE, self.abi.address_limit(), Some(emulator)) };
        let (process, guest) = (Process::new(self.abi, memory, helpers), self.clone());
        self.kernel.get_or_init(|| {
            Kernel::new(process, self.session.clone(), self.spes, move |exit| guest.end(exit))
        })
    }

    fn answer_doorbell(
        &self,
        table: &'static SharedTable,
        interface: &'static dyn Interface,
        adapt: Adapter,
    ) {
        let server = Server::new(&table.slots, interface, adapt);
        loop {
            let doorbell = table.doorbell.get();
            if table.fatal_signal.get() != 0 && self.shutdown_start.set(Instant::now()).is_ok() {
                wake_supervisor();
            }
            (0..SLOTS).for_each(|index| server.handle_flags(index));
            let _ = table.doorbell.sleep_while(doorbell, None);
        }
    }
}

/// Makes the main thread, which waits for signals, check on the guest again.
fn wake_supervisor() {
    // SAFETY: it takes no pointer.
    unsafe { libc::kill(libc::getpid(), libc::SIGCHLD) };
}
