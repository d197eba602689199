//! PPE-assisted calls: the library calls that an SPU program asks its host to make.
//!
//! `c99`, `posix`, `libea` and `syscall` decode one class each. They format and scan here, and hand
//! the rest to a [`HostServices`] as requests that hold no SPU pointer. `standard` is our own host.

mod c99;
mod call;
mod clock;
mod directive;
mod gameos;
mod host_libc;
mod libea;
pub mod memory;
mod posix;
mod printf;
mod scanf;
#[allow(missing_docs, reason = "the names are those of C's functions")]
pub mod services;
mod standard;
mod syscall;
mod transfer;

pub use rustix::io::Errno;
use spe_isa::LsAddr;

use self::call::{Call, load};
pub use self::clock::{SimulatedClock, pause};
pub use self::gameos::spu_printf;
use self::memory::{EaMemory, Mappings};
pub use self::printf::{Printed, format_value};
use self::services::HostServices;
pub use self::standard::{FileAccess, StandardHost, StandardStreams, with_terminal_input};
use crate::LocalStore;
use crate::stop::StopCode;

/// The SPU uses Linux's error numbers, so the host's pass through.
type Result<T> = std::result::Result<T, Errno>;

/// The handlers that libspe2 and Linux provide. Each has its number in [`StopCode::Call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallClass {
    /// The functions of `<stdio.h>`.
    C99 = 0,
    /// POSIX functions.
    Posix = 1,
    /// Linux system calls, which the kernel serves.
    SystemCall = 4,
    /// libea's heap.
    Libea = 5,
}

impl CallClass {
    /// The class that `stop code` calls, if any.
    pub fn of(code: u16) -> Option<CallClass> {
        let classes = [CallClass::C99, CallClass::Posix, CallClass::SystemCall, CallClass::Libea];
        classes.into_iter().find(|class| class.stop_code() == code)
    }

    /// The code of the `stop` that calls it.
    pub const fn stop_code(self) -> u16 {
        StopCode::Call(self as u8).encode()
    }
}

/// One call, as its `stop` and the operand after it name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LibraryCall {
    /// Its handler.
    pub class: CallClass,
    /// The function within the class.
    pub opcode: u8,
    /// The arguments, which the reply replaces.
    pub arguments: LsAddr,
}

impl LibraryCall {
    /// The call that `stop code` makes, if any, when `operand` is the word after it.
    pub fn decode(code: u16, operand: u32) -> Option<LibraryCall> {
        let (opcode, arguments) = ((operand >> 24) as u8, LsAddr(operand & 0x00FF_FFFF));
        Some(LibraryCall { class: CallClass::of(code)?, opcode, arguments })
    }

    /// Whether it only reads local store and writes a file, so that the program learns nothing from it about
    /// what other threads have done.
    pub fn only_writes_file(self) -> bool {
        match self.class {
            CallClass::C99 => c99::only_writes_file(self.opcode),
            CallClass::Posix => posix::only_writes_file(self.opcode),
            CallClass::SystemCall | CallClass::Libea => false,
        }
    }
}

/// What a call may ask of the SPE that makes it.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// Its main storage.
    pub memory: &'a dyn EaMemory,
    /// Its mappings.
    pub mappings: &'a dyn Mappings,
    /// Present if the SPE's time is not the host's.
    pub clock: Option<&'a SimulatedClock>,
    /// Polled every few milliseconds while a call waits. Must also turn true at a time-out.
    pub stop_requested: &'a dyn Fn() -> bool,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// The reply is in local store: resume after the operand.
    Done,
    /// A stop request came while the call waited, before it had any effect.
    /// To resume, run the `stop` again.
    Interrupted,
    /// The program wrote to a pipe that nobody reads. End the run, as `SIGPIPE` would.
    BrokenPipe,
}

/// Answers `stop code`, whose operand is the word at `operand_address`, just after the `stop`.
/// A code that is no [`CallClass`] has no effect.
pub fn serve(
    code: u16,
    operand_address: LsAddr,
    ls: &dyn LocalStore,
    host: &dyn HostServices,
    caller: Caller<'_>,
) -> Outcome {
    let operand = u32::from_be_bytes(load(ls, operand_address.0 & !3));
    let Some(LibraryCall { class, opcode, arguments }) = LibraryCall::decode(code, operand) else {
        return Outcome::Done;
    };
    let call = Call { ls, block: arguments.0, host, caller };
    let reply = match class {
        CallClass::C99 => c99::serve(&call, opcode),
        CallClass::Posix => posix::serve(&call, opcode),
        CallClass::SystemCall => syscall::serve(&call),
        CallClass::Libea => libea::serve(&call, opcode),
    };
    if reply.error == Some(Errno::RESTART) {
        return Outcome::Interrupted;
    }
    reply.store(&call);
    if reply.error == Some(Errno::PIPE) { Outcome::BrokenPipe } else { Outcome::Done }
}
