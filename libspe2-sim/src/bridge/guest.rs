//! The connection to the running guest: the table that it shares with us, and the thread that answers its
//! doorbell.

use std::io::Read;
use std::num::NonZeroU32;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use ppu_host::session::Session;
use ppu_host::session::internal::Termination;
use spe_sim::Report;
use spe_sim::internal::TimeLimit;

use super::illegal::IllegalInstruction;
use crate::host::memory::{Emulator, Memory};
use crate::host::{Abi, Exit, Helpers, Process};
use crate::library::Library;
use crate::print_error;
use crate::rpc::{SLOTS, Server, SharedU32, SharedU64, Slot};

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
    /// Set once the guest's libspe2 has started.
    connection: OnceLock<(&'static SharedTable, &'static Library)>,
    /// When the guest was told to end, or was found to be ending.
    pub(super) shutdown_start: OnceLock<Instant>,
    /// The exit status, if we ended the program.
    pub(super) forced_status: OnceLock<u8>,
}

impl Guest {
    pub(super) fn new(process_id: libc::pid_t, abi: Abi, session: Session, spes: NonZeroU32) -> Guest {
        Guest {
            process_id,
            abi,
            session,
            spes,
            connection: OnceLock::new(),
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
        let report = match self.connection.get() {
            Some((table, library)) if table.fatal_signal.compare_and_set(0, libc::SIGKILL as u32) => {
                self.forced_status.get_or_init(|| Exit::TIMEOUT.status());
                let report = library.stop_and_describe(limit.report());
                table.flush_wanted.replace(1);
                table.flush_wanted.wake_all();
                Some(report)
            }
            Some(_) => None,
            None => {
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
        self.connection
            .get()
            .map(|(table, _)| table.fatal_signal.get() as i32)
            .filter(|signal| (1..=libc::SIGRTMAX()).contains(signal))
    }

    pub(super) fn explain_signal(&self, signal: i32) -> Report {
        let report = Report::new(Termination(signal).to_string());
        let Some((table, library)) = self.connection.get() else { return report };
        let report = if signal == libc::SIGILL { table.illegal.explain(report, self.abi) } else { report };
        let report = library.stop_and_describe(report);
        if self.fatal_signal().is_some() {
            report
        } else {
            report.note("the program had no chance to flush its streams")
        }
    }

    /// Writes the reports.
    pub(super) fn finish(&self) -> Result<(), ppu_host::session::Error> {
        self.connection.get().map_or_else(|| self.session.finish(), |(_, library)| library.finish())
    }

    /// Reaps a guest that has ended. Not every container has an init process that would.
    pub(super) fn reap(&self) {
        // SAFETY: the status is not asked for.
        unsafe { libc::waitpid(self.process_id, std::ptr::null_mut(), libc::WNOHANG) };
    }

    /// Reads the address of the shared table from `socket`, and then answers the doorbell for ever. Returns
    /// only if the guest ends before its libspe2 has started, as when a library is missing.
    pub(super) fn serve(self: Arc<Guest>, mut socket: UnixStream) {
        let mut handshake = [0; 8];
        let Ok(()) = socket.read_exact(&mut handshake) else { return };
        let (address, abi) = (u64::from_be_bytes(handshake), self.abi);
        if address > abi.address_limit() - size_of::<SharedTable>() as u64
            || address % align_of::<SharedTable>() as u64 != 0
        {
            print_error("the program has overwritten its connection to spe");
            return self.end(Exit::FAULT);
        }
        // SAFETY: the guest has mapped the table there and never unmaps it, and it consists of atomic
        // integers.
        let table: &'static SharedTable =
            unsafe { &*std::ptr::with_exposed_provenance(GUEST_BASE + address as usize) };
        // SAFETY: QEMU has reserved the range for the guest, and our handler was installed before this thread began.
        let memory = unsafe {
            Memory::new(
                GUEST_BASE,
                abi.address_limit(),
                Some(Emulator::new(self.process_id, table.read.get())),
            )
        };
        let helpers = Helpers {
            sigaction: table.sigaction.get(),
            raise: table.raise.get(),
            flush: table.flush.get(),
            default_handlers: table.default_handlers.each_ref().map(SharedU64::get),
        };
        let (process, guest) = (Process::new(abi, memory, helpers), self.clone());
        let library = Library::new(process, self.session.clone(), self.spes, move |exit| guest.end(exit));
        self.connection.get_or_init(|| (table, library));
        let server = Server::new(&table.slots, library);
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
