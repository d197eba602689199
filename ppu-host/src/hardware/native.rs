//! What differs between libspe2 and spufs.

use std::any::Any;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::memory::LowMemory;
use super::outcome::Return;
use crate::backend::{OutboundMailbox, Register, Settings};
use crate::{Ea, Program, Signal};

pub(super) type Gang = Arc<dyn Any + Send + Sync>;

/// The source of contexts.
pub(super) trait Provider: Send + Sync {
    fn spe_count(&self) -> io::Result<usize>;

    fn create_gang(&self) -> io::Result<Gang>;

    /// A gang in `settings` that this provider did not make is left out.
    fn create_context(
        &self,
        settings: &Settings<'_>,
        neighbour: Option<&dyn Spu>,
    ) -> io::Result<NativeContext>;
}

pub(super) struct NativeContext {
    pub(super) ports: Arc<dyn Ports>,
    pub(super) spu: Arc<dyn Spu>,
}

/// Loads and runs a context. The caller does one of those at a time.
pub(super) trait Spu: Any + Send + Sync {
    /// `image` holds the program's file, relocated.
    fn load(&self, program: &Program, image: &LowMemory, local_store: &LowMemory) -> io::Result<()>;

    /// Runs the SPU from `pc` until it stops or the thread catches a signal, and serves no library call.
    /// `pc` is never the program's entry point, at which libspe2 would set the registers.
    fn run(&self, pc: &mut u32) -> Return;
}

/// Waits at most the given time for a word in the interrupt mailbox, and does not take it.
pub(super) type InterruptWaiter = Box<dyn Fn(Duration) -> io::Result<()> + Send>;

/// A context's local store, mailboxes and signals. No method blocks, whether or not the context has an SPE.
pub(super) trait Ports: Send + Sync {
    fn local_store(&self) -> &LowMemory;
    fn register_ea(&self, register: Register) -> io::Result<Ea>;

    /// Returns whether there was room.
    fn write_inbound(&self, word: u32) -> io::Result<bool>;
    fn inbound_free(&self) -> io::Result<usize>;
    fn read_outbound(&self, mailbox: OutboundMailbox) -> io::Result<Option<u32>>;
    fn signal(&self, signal: Signal, word: u32) -> io::Result<()>;

    fn interrupt_waiter(self: Arc<Self>) -> io::Result<InterruptWaiter>;
}

/// Turns the -1 of a failed C call into an error. Call it straight after that call, before `errno` changes.
pub(super) fn checked(result: i32) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
