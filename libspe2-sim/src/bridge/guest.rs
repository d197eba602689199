//! The running guest: its greeting, and the doorbell with which it asks for attention.

use std::io::Read;
use std::num::NonZeroU32;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use spe_sim::Report;
use spe_tools::Session;
use spe_tools::internal::Termination;

use super::illegal::IllegalInstruction;
use super::{GUEST_BASE, supervise};
use crate::complain;
use crate::exchange::{CHANNELS, Channel, Doubleword, Exchange, Word};
use crate::host::emulator::Emulator;
use crate::host::memory::Memory;
use crate::host::{Abi, Ending, Helpers, Process};
use crate::library::Library;

/// `struct table` of `guest/shim.h`.
#[repr(C)]
struct Table {
    /// Advances after a channel's `wants_service` or `interrupted` is set, and after `fatal_signal` is.
    doorbell: Word,
    /// The signal by which the guest will end once its streams are flushed, or 0.
    fatal_signal: Word,
    /// Has a thread of the guest's flush them.
    flush_wanted: Word,
    sigaction: Doubleword,
    raise: Doubleword,
    flush: Doubleword,
    default_handlers: [Doubleword; 3],
    read: Doubleword,
    illegal: IllegalInstruction,
    channels: [Channel; CHANNELS],
}

pub(super) struct Guest {
    pub(super) process_id: libc::pid_t,
    abi: Abi,
    session: Session,
    spes: NonZeroU32,
    /// Set once the guest's libspe2 has started.
    connection: OnceLock<(&'static Table, &'static Library)>,
    /// When the guest was told to end, or was found to be ending.
    pub(super) ending_since: OnceLock<Instant>,
    /// The exit status, if we ended the program.
    pub(super) verdict: OnceLock<u8>,
}

impl Guest {
    pub(super) fn new(process_id: libc::pid_t, abi: Abi, session: Session, spes: NonZeroU32) -> Guest {
        Guest {
            process_id,
            abi,
            session,
            spes,
            connection: OnceLock::new(),
            ending_since: OnceLock::new(),
            verdict: OnceLock::new(),
        }
    }

    pub(super) fn send_signal(&self, signal: i32) {
        // SAFETY: it takes no pointer. The child is reaped only as this process ends, so its id is not given to another.
        unsafe { libc::kill(self.process_id, signal) };
    }

    pub(super) fn end(&self, ending: Ending) {
        self.verdict.get_or_init(|| match ending {
            Ending::Status(status) => status,
            Ending::Signal(_) => 125,
        });
        self.send_signal(libc::SIGKILL);
    }

    /// Stops the SPEs and has the guest flush its streams and end, unless a signal is ending it already.
    pub(super) fn time_out(&self) -> Option<Report> {
        let report = match self.connection.get() {
            Some((table, library)) if table.fatal_signal.change(0, libc::SIGKILL as u32) => {
                self.verdict.get_or_init(|| Ending::TIMEOUT.status());
                let report = library.stop_and_describe(Report::new(library.timed_out()));
                table.flush_wanted.replace(1);
                table.flush_wanted.wake_all();
                Some(report)
            }
            Some(_) => None,
            None => {
                self.end(Ending::TIMEOUT);
                Some(Report::new("timed out before the program had started"))
            }
        };
        self.ending_since.get_or_init(Instant::now);
        report
    }

    /// The signal that has begun to end the guest. An exit may have overtaken it.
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
    pub(super) fn finish(&self) -> Result<(), spe_tools::Error> {
        self.connection.get().map_or_else(|| self.session.finish(), |(_, library)| library.finish())
    }

    /// For a guest that has ended. Not every container has an init that would reap it.
    pub(super) fn reap(&self) {
        // SAFETY: the status is not asked for.
        unsafe { libc::waitpid(self.process_id, std::ptr::null_mut(), libc::WNOHANG) };
    }

    /// Returns only if the guest ends before its libspe2 has started, as when a library is missing.
    pub(super) fn serve(self: Arc<Guest>, mut socket: UnixStream) {
        let mut greeting = [0; 8];
        let Ok(()) = socket.read_exact(&mut greeting) else { return };
        let (address, abi) = (u64::from_be_bytes(greeting), self.abi);
        if address > abi.addresses() - size_of::<Table>() as u64 || address % align_of::<Table>() as u64 != 0
        {
            complain("the program has overwritten its connection to spe");
            return self.end(Ending::FAULT);
        }
        // SAFETY: the guest has mapped a table there for good, and it is made of atomic integers.
        let table: &'static Table =
            unsafe { &*std::ptr::with_exposed_provenance(GUEST_BASE + address as usize) };
        // SAFETY: QEMU has reserved the range for the guest, and our handler was installed before this thread began.
        let memory = unsafe {
            Memory::new(GUEST_BASE, abi.addresses(), Some(Emulator::new(self.process_id, table.read.get())))
        };
        let helpers = Helpers {
            sigaction: table.sigaction.get(),
            raise: table.raise.get(),
            flush: table.flush.get(),
            default_handlers: table.default_handlers.each_ref().map(Doubleword::get),
        };
        let (process, guest) = (Process::new(abi, memory, helpers), self.clone());
        let library = Library::new(process, self.session.clone(), self.spes, move |ending| guest.end(ending));
        self.connection.get_or_init(|| (table, library));
        let exchange = Exchange::new(&table.channels, library);
        loop {
            let rings = table.doorbell.get();
            if table.fatal_signal.get() != 0 && self.ending_since.set(Instant::now()).is_ok() {
                supervise::wake();
            }
            (0..CHANNELS).for_each(|index| exchange.attend(index));
            let _ = table.doorbell.sleep_while(rings, None);
        }
    }
}
