//! The running guest: its greeting, and the doorbell with which it asks for attention.

use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};

use spe_tools::Session;

use super::GUEST_BASE;
use super::program::Program;
use crate::complain;
use crate::exchange::{CHANNELS, Channel, Doubleword, Exchange, Word};
use crate::host::memory::Memory;
use crate::host::{Ending, Helpers, Process};
use crate::library::Library;

/// `struct table` of `guest/shim.h`.
#[repr(C)]
struct Table {
    /// Advances after a channel's `wants_service` or `interrupted` is set.
    doorbell: Word,
    sigaction: Doubleword,
    raise: Doubleword,
    default_handlers: [Doubleword; 3],
    read: Doubleword,
    channels: [Channel; CHANNELS],
}

pub(super) struct Guest {
    pub(super) process_id: libc::pid_t,
    program: Program,
    session: Session,
    spes: NonZeroU32,
    pub(super) library: OnceLock<&'static Library>,
    /// The exit status, if we ended the program.
    pub(super) verdict: OnceLock<u8>,
}

impl Guest {
    pub(super) fn new(
        process_id: libc::pid_t,
        program: Program,
        session: Session,
        spes: NonZeroU32,
    ) -> Guest {
        Guest { process_id, program, session, spes, library: OnceLock::new(), verdict: OnceLock::new() }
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

    /// Writes the reports, and reaps the guest, which has ended. Not every container has an init that would.
    pub(super) fn finish(&self) -> Result<(), spe_tools::Error> {
        let finished = self.library.get().map_or_else(|| self.session.finish(), |library| library.finish());
        // SAFETY: the status is not asked for.
        unsafe { libc::waitpid(self.process_id, std::ptr::null_mut(), libc::WNOHANG) };
        finished
    }

    /// Returns only if the guest ends before its libspe2 has started, as when a library is missing.
    pub(super) fn serve(self: Arc<Guest>, socket: UnixStream) {
        let Ok(address) = self.greet(socket) else { return };
        let abi = self.program.abi;
        if address > abi.addresses() - size_of::<Table>() as u64 || address % align_of::<Table>() as u64 != 0
        {
            complain("the program has overwritten its connection to spe");
            return self.end(Ending::FAULT);
        }
        // SAFETY: the guest has mapped a table there for good, and it is made of atomic integers.
        let table: &'static Table =
            unsafe { &*std::ptr::with_exposed_provenance(GUEST_BASE + address as usize) };
        // SAFETY: QEMU has reserved the range for the guest, and our handler was installed before this thread began.
        let memory = unsafe { Memory::new(GUEST_BASE, abi.addresses(), Some(table.read.get())) };
        let helpers = Helpers {
            sigaction: table.sigaction.get(),
            raise: table.raise.get(),
            default_handlers: table.default_handlers.each_ref().map(Doubleword::get),
        };
        let (process, guest) = (Process::new(abi, memory, helpers), self.clone());
        let library = Library::new(process, self.session.clone(), self.spes, move |ending| guest.end(ending));
        let exchange = Exchange::new(&table.channels, self.library.get_or_init(|| library));
        loop {
            let rings = table.doorbell.get();
            (0..CHANNELS).for_each(|index| exchange.attend(index));
            let _ = table.doorbell.sleep_while(rings, None);
        }
    }

    /// Tells the guest which instructions are to trap, and gives the address of its table.
    fn greet(&self, mut socket: UnixStream) -> io::Result<u64> {
        let mut addresses = [[0; 8]; 2];
        socket.read_exact(addresses.as_flattened_mut())?;
        let [table, headers] = addresses.map(u64::from_be_bytes);
        for address in self.program.traps.iter().map(|distance| headers.wrapping_add(*distance)).chain([0]) {
            socket.write_all(&address.to_be_bytes())?;
        }
        Ok(table)
    }
}
