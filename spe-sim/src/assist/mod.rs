//! PPE-assisted calls: the library calls that an SPU program asks its host to make.
//!
//! `c99`, `posix`, `libea` and `syscall` decode one class each. They format and scan here, and put
//! the rest to a [`HostServices`] as requests that hold no SPU pointer. `standard` is our own host.

mod c99;
mod call;
mod clock;
mod directive;
pub(crate) mod gameos;
mod host_libc;
mod libea;
mod posix;
mod printf;
mod scanf;
#[doc(hidden)]
pub mod services;
mod standard;
mod syscall;
#[cfg(test)]
mod tests;
mod transfer;

use std::sync::Mutex;

use rustix::io::Errno;

use self::call::Call;
pub(crate) use self::clock::{SimulatedClock, pause};
pub use self::printf::{Printed, format_value};
pub(crate) use self::services::HostServices;
pub use self::standard::{FileAccess, StandardHost, StandardStreams, with_terminal_input};
use crate::local_store::LocalStore;
use crate::memory::heap::Heap;

/// The SPU uses Linux's error numbers, so the host's pass through.
type Result<T> = std::result::Result<T, Errno>;

const C99: u16 = 0x2100;
const POSIX: u16 = 0x2101;
const SYSTEM_CALL: u16 = 0x2104;
const LIBEA: u16 = 0x2105;

/// Whether `stop code` asks for one of the calls that [`serve`] answers.
pub(crate) fn is_library_call(code: u16) -> bool {
    matches!(code, C99 | POSIX | SYSTEM_CALL | LIBEA)
}

/// The memory that effective addresses name.
pub trait EaMemory {
    /// `size` zeroed bytes (at least one), aligned to the power of two `align`.
    /// `None` when the program's allowance would be exceeded.
    fn allocate(&self, size: u64, align: u64) -> Option<u64>;

    /// The size of the block that [`Self::allocate`] returned at exactly `ea`, if it is still held.
    fn allocated_size(&self, ea: u64) -> Option<u64>;

    /// Moves or resizes a block from [`Self::allocate`], to at least one byte. Any other address is refused.
    fn reallocate(&self, ea: u64, size: u64) -> Result<u64> {
        libea::move_block(self, ea, size)
    }

    /// Releases a block from [`Self::allocate`]. Any other address is refused with `false`.
    fn free(&self, ea: u64) -> bool;

    /// `false` if any byte is unmapped.
    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool;

    /// `false` if any byte is unmapped or read-only.
    fn write(&self, ea: u64, bytes: &[u8]) -> bool;

    /// The bytes in an address that `posix_memalign` stores. The call does not say how wide the
    /// program's `__ea` pointers are, and GCC's default is a word.
    fn pointer_size(&self) -> usize {
        4
    }
}

/// What a call may ask of the SPE that makes it.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub(crate) memory: &'a dyn EaMemory,
    /// Where [`StandardHost`] makes mappings.
    pub(crate) heap: &'a Mutex<Heap>,
    /// Present if the SPE's time is not the host's.
    pub(crate) clock: Option<&'a SimulatedClock>,
    /// Polled every few milliseconds while a call waits. Must also turn true at a time-out.
    pub(crate) stop_requested: &'a dyn Fn() -> bool,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Outcome {
    /// The reply is in local store: resume after the operand.
    Done,
    /// A stop request came while the call waited, before it had any effect.
    /// To resume, run the `stop` again.
    Interrupted,
    /// The program wrote to a pipe that nobody reads. End the run, as `SIGPIPE` would.
    BrokenPipe,
}

/// Answers `stop code`, whose operand is the word at `operand_address`, just after the `stop`.
pub(crate) fn serve(
    code: u16,
    operand_address: u32,
    ls: &LocalStore,
    host: &dyn HostServices,
    caller: Caller<'_>,
) -> Outcome {
    let operand = ls.fetch(operand_address);
    let opcode = (operand >> 24) as u8;
    let call = Call { ls, block: operand & 0x00FF_FFFF, host, caller };
    let reply = match code {
        C99 => c99::serve(&call, opcode),
        POSIX => posix::serve(&call, opcode),
        LIBEA => libea::serve(&call, opcode),
        SYSTEM_CALL => syscall::serve(&call),
        _ => call::Reply::int(Err(Errno::NOSYS)),
    };
    if reply.error == Some(Errno::RESTART) {
        return Outcome::Interrupted;
    }
    reply.store(&call);
    if reply.error == Some(Errno::PIPE) { Outcome::BrokenPipe } else { Outcome::Done }
}
